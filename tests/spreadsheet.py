"""Type cases into workbooks in LibreOffice, and read what they then show."""

import datetime as dt
import subprocess
from xml.sax.saxutils import escape

import openpyxl
import xlsxwriter

# Each sheet of cases.xlsx is named for a workbook. Its first row says which of the calculator's rows each column is.
_MACRO = """
Sub Main(folder)
  On Error GoTo Done
  Dim hidden(0) As New com.sun.star.beans.PropertyValue, saved(0) As New com.sun.star.beans.PropertyValue
  hidden(0).Name = "Hidden" : hidden(0).Value = True
  saved(0).Name = "FilterName" : saved(0).Value = "Calc MS Excel 2007 XML"
  cases = StarDesktop.loadComponentFromURL(folder & "/cases.xlsx", "_blank", 0, hidden())
  For Each own In cases.Sheets
    book = StarDesktop.loadComponentFromURL(folder & "/" & own.Name & ".xlsx", "_blank", 0, hidden())
    book.storeToURL(folder & "/" & own.Name & " saved.xlsx", saved())
    calculator = book.Sheets.getByName("Calculator")
    used = own.createCursor() : used.gotoEndOfUsedArea(True)
    rows = used.getDataArray() : places = rows(0) : last = UBound(places)
    For row = 1 To UBound(rows)
      values = rows(row)
      For column = 1 To last
        cell = calculator.getCellByPosition(1, places(column))
        cell.clearContents(7)
        If VarType(values(column)) <> 8 Then
          cell.setValue(values(column))
        ElseIf values(column) <> "" Then
          cell.setString(values(column))
        End If
      Next
      shown = calculator.getCellRangeByPosition(0, 2, 1, 12).getDataArray()
      For at = 0 To 10
        If at = 0 Then found = shown(0)(0) Else found = shown(at)(1)
        own.getCellRangeByPosition(last + 1 + at, row, last + 1 + at, row).setDataArray(Array(Array(found)))
      Next
    Next
    book.close(True)
  Next
  cases.storeToURL(folder & "/results.xlsx", saved())
  cases.close(True)
Done:
End Sub
"""


def _labels(path):
    """The rows of the calculator's outputs by name, and that of its first input."""
    names = [cell.value for cell in openpyxl.load_workbook(path)["Calculator"]["A"]]
    header = names.index("feature")
    return {names[row]: row for row in range(4, header - 1)}, header + 1


def calculated(folder, cases):
    """`cases` maps the name of a workbook in the folder to rows of values, in the order of the model's columns.

    Gives each workbook's outputs and "status" by name, and leaves LibreOffice's own copy of it as "NAME saved.xlsx".
    """
    labels = {name: _labels(folder / f"{name}.xlsx") for name in cases}
    with xlsxwriter.Workbook(folder / "cases.xlsx") as book:
        for name, rows in cases.items():
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, [0, *range(labels[name][1], labels[name][1] + len(rows[0]))])
            for row, values in enumerate(rows, 1):
                for column, value in enumerate([row, *values]):
                    if value is not None and value == value:
                        write = {str: sheet.write_string, dt.date: sheet.write_datetime}.get(type(value), sheet.write)
                        write(row, column, value)
    office = ["soffice", f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    subprocess.run([*office, "--terminate_after_init"], check=True, capture_output=True, timeout=120)
    (folder / "profile/user/basic/Standard/Module1.xba").write_text(
        '<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1" '
        f'script:language="StarBasic">{escape(_MACRO)}</script:module>'
    )
    macro = f'macro:///Standard.Module1.Main("{folder.as_uri()}")'
    subprocess.run([*office, macro], check=True, capture_output=True, timeout=120)
    results, found = openpyxl.load_workbook(folder / "results.xlsx"), {}
    for name, rows in cases.items():
        found[name] = {
            label: [results[name].cell(row + 2, len(rows[0]) + at).value for row in range(len(rows))]
            for label, at in (labels[name][0] | {"status": 2}).items()
        }
    return found
