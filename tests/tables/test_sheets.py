"""A sheet's cells are read by their own types."""

import datetime as dt
import io

import pytest
import xlsxwriter

from icpath import DataWarning, InputError


def workbook(cell_format=None, **columns):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet, shown = book.add_worksheet(), book.add_format({"num_format": cell_format or "General"})
        for place, (name, cells) in enumerate(columns.items()):
            sheet.write(0, place, name)
            sheet.write_column(1, place, cells, shown)
    return out.getvalue()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["250.10", "250.1", "038.9"], ["250.10", "250.1", "038.9"]),
        (["250.10", "250.1", "401.9"], ["250.10", "250.1", "401.9"]),
        (["250.10", 250.1, "038.9", 401], ["250.10", "250.1", "038.9", "401"]),
        (["250.10", 250.1, "V45.0", "E11.90"], ["250.10", "250.1", "V45.0", "E11.90"]),
        (["1.50", "2.25", "3.00"], [1.5, 2.25, 3]),
        (["1.50", 2.25, 3], [1.5, 2.25, 3]),
        (["1,083", "2,500.25", 3.5], [1083, 2500.25, 3.5]),
        ([1e-12, 3.0000000001, 0.1234567890123, 1e20], [1e-12, 3.0000000001, 0.1234567890123, 1e20]),
        ([True, False, "TRUE"], [True, False, True]),
    ],
)
def test_text_is_kept_as_typed_and_numbers_as_stored(cells, expected, read):
    assert read(workbook(a=cells, n=range(len(cells))))["a"].to_list() == expected


def test_codes_are_the_same_from_a_sheet_and_from_csv(read):
    codes = ["250.10", "250.1", "038.9"]
    assert read(workbook(a=codes, n=[1, 2, 3])).equals(read("a,n\n250.10,1\n250.1,2\n038.9,3\n"))


def test_text_among_numbers_that_merges_with_one_is_named(read):
    content = workbook(a=[250.1, "250.10", 401.9], n=[1, 2, 3])
    with pytest.warns(DataWarning, match="'250.1.*--text"):
        read(content)
    assert read(content, text="a")["a"].to_list() == ["250.1", "250.10", "401.9"]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_has_no_thousands_mark(decimal, read):
    frame = read(workbook(a=[1.234, 2.345], b=["1,5", "2,25"]), decimal=decimal)
    assert frame.rows() == [(1.234, 1.5), (2.345, 2.25)]


@pytest.mark.parametrize("cells", [[1.234, "2,5"], [1.5, "2,500"], ["1,234", "2,500"]])
def test_a_typed_comma_is_not_guessed_from_stored_numbers(cells, read):
    content = workbook(a=cells, b=[0.5, 0.25])
    with pytest.raises(InputError, match=r"Column 'a'.*row \d's.*--decimal"):
        read(content)
    assert read(content, decimal=",")["a"].to_list() == [float(str(cell).replace(",", ".")) for cell in cells]


def test_a_typed_number_with_both_marks_settles_the_other_columns(read):
    assert read(workbook(a=["2,500.25", 3.5], b=["86,055", 7])).rows() == [(2500.25, 86055), (3.5, 7)]


@pytest.mark.parametrize(("cell_format", "hours"), [("[h]:mm", [2, 26, 240]), ("hh:mm", [0, 9.5, 23])])
def test_durations_and_times_are_seconds(cell_format, hours, read):
    frame = read(workbook(cell_format, stay=[each / 24 for each in hours]))
    assert frame["stay"].to_list() == [3600 * each for each in hours]


def test_dates_with_and_without_a_time_share_a_column(read):
    moments = [dt.datetime(2020, 1, 2), dt.datetime(2020, 3, 4, 5, 6, 7)]
    assert read(workbook("dd/mm/yyyy hh:mm", seen=moments))["seen"].to_list() == moments
