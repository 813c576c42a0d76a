"""The workbook's calculator: a case is typed in, and formulas score it from the table's own cells."""

from collections.abc import Sequence

from icpath.export.formulas import collared, formulas, input_columns, input_features, offset_formula
from icpath.export.workbook.sheets import ALERT, HEADING, TITLE, TO_FILL, WRAPPED, Calculated, Sheet
from icpath.export.workbook.table import MULTIPLYING, ShownLine, value_heading
from icpath.export.workbook.workings import Workings, takes_text
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.features import Feature
from icpath.model.formulas import Result
from icpath.model.scores import Score

_GUIDE = "Type a case into the shaded cells. An empty cell is a missing value. Levels must be spelled exactly."
_NUMBER_FORMATS = {"points": "0", "probability": "0.00%", "risk": "0.00%", "prediction": "General", "stratum": "0"}
_WANTED = {"date": "Type a date, from March 1900 on.", "boolean": "Type TRUE or FALSE."}
_LINE_WIDTH = 52
_UNCOLLARED = "before the collar"
_UNREAD = "A value is needed, or cannot be read. See the remarks."
_STALE = "The lines of the table were edited. Import this workbook and export it again."


class Calculator:
    """From the top: the outputs; a row for each column of the model; a row for each term that stands by itself."""

    def __init__(self, sheet: Sheet, steps: Sheet, table: Sheet, model: AdditiveModel, lines: Sequence[ShownLine]):
        self._sheet, self._model, self._lines, self._heading = sheet, model, lines, value_heading(model)
        self._sums, self._following = formulas(model)
        self._features = {each.name: each for each in input_features(model)}
        self._header = 5 + len(self._sums) + len(self._following)
        self._rows = {name: row for row, name in enumerate(input_columns(model), self._header + 1)}
        self._free_row = self._header + 1 + len(self._rows)
        self.workings = Workings(steps, table, model, lines, {name: sheet.at(at, 1) for name, at in self._rows.items()})
        wrong = [Calculated(f"IF({each.is_wrong},1,0)") for each in self.workings.readings.values()]
        unread = self.workings.listed("values that cannot be read", wrong or [0])
        self._is_ready = self.workings.step("can be scored", f"AND({self.workings.has_same_lines},SUM({unread})=0)")

    def write(self) -> None:
        sheet, model, workings = self._sheet, self._model, self.workings
        sheet.page.set_landscape()
        sheet.widths(26, 20, *(_LINE_WIDTH, 12) * len(model.parts), 44)
        sheet.put(0, 0, "Calculator", **TITLE)
        sheet.put(1, 0, _GUIDE)
        status = f'IF({workings.has_same_lines},IF({self._is_ready},"","{_UNREAD}"),"{_STALE}")'
        sheet.put(2, 0, Calculated(status), **ALERT)
        titles = ["feature", "value"]
        for part in model.parts:
            titles += ["line" if part.label is None else f"line for {level_text(part.label)}", self._heading]
        for column, title in enumerate([*titles, "remark"]):
            is_amount = column > 2 and column % 2
            sheet.put(
                self._header, column, title, **HEADING, align="right" if is_amount else "left", indent=int(column > 1)
            )
        for name, row in self._rows.items():
            self._input(name, row)
        for name, part in zip(self._sums, model.parts, strict=False):
            amounts = workings.listed("amounts", list(map(Calculated, self._amounts(part))))
            workings.results[name] = workings.step(name_text(name), f"SUM({amounts})")
        for name, formula in [*self._sums.items(), *self._following.items()][len(model.parts) :]:
            workings.results[name] = workings.step(name_text(name), workings.spelled(formula))
        for row, (name, cell) in enumerate(workings.results.items(), 4):
            sheet.put(row, 0, name_text(name), bold=True)
            style = _NUMBER_FORMATS.get(name.partition("_")[0], "0.0000")
            shown = f'IF(ISNA({cell}),"unknown",{cell})' if model.baselines else cell
            sheet.put(row, 1, self._if_ready(shown), bold=True, num_format=style, align="right")
            if name == "probability":
                event = level_text(model.classes[model.target.events[0] or 0])
                sheet.put(row, 2, f"the risk of {name_text(model.target.name)} = {event}", indent=1)

    def _if_ready(self, formula: str) -> Calculated:
        return Calculated(f'IF({self._is_ready},{formula},"")')

    def _input(self, name: str, row: int) -> None:
        sheet, reading, feature = self._sheet, self.workings.readings[name], self._features.get(name)
        kind = feature.value_type if feature else "number"
        style = "yyyy-mm-dd" if kind == "date" else "General"
        wanted, remark = "Type a number. An exposure cannot be negative.", '""'
        if feature:
            wanted, remark = _WANTED.get(kind, "Type a number."), self._remark(feature)
            style = "@" if takes_text(feature) else style
        sheet.put(row, 0, name_text(name), valign="top")
        sheet.put(row, 1, None, **TO_FILL, num_format=style, align="right", valign="top")
        if reading.levels:  # a level that is not on the list may still be typed
            choices = ["TRUE", "FALSE"] if kind == "boolean" else f"={reading.levels}"
            sheet.page.data_validation(row, 1, row, 1, {"validate": "list", "source": choices, "show_error": False})
        remark = f'IF({reading.is_wrong},"{wanted}",{remark})'
        sheet.put(row, 2 + 2 * len(self._model.parts), Calculated(remark), **ALERT, valign="top", indent=1)

    def _remark(self, feature: Feature) -> str:
        slot = self.workings.readings[feature.name].slot
        is_unseen = ",".join(f"{slot}={each + 1}" for each in (-1, *feature.unmet))
        otherwise = '"In seconds."' if feature.stored_as == "duration" else '""'
        why = "training never met" if feature.missing_has_slot else "has no line of its own"
        words = f'IF({slot}={feature.missing_slot + 1},"Missing, which {why}.","Not in the table.")'
        return f"IF(OR({is_unseen}),{words},{otherwise})"

    def _amounts(self, part: Score) -> list[str]:
        """Show what each line adds to one score, and give the formulas of those amounts."""
        workings, found = self.workings, list[str]()

        def show(row: int, text: str | None, amount: str) -> None:
            found.append(amount)
            shown = f"EXP({amount})" if self._heading in MULTIPLYING else amount
            style = "0" if self._model.points else "0.0000"
            if text:
                self._sheet.put(row, 2 + 2 * part.index, self._if_ready(text), **WRAPPED, align="left", indent=1)
            self._sheet.put(
                row, 3 + 2 * part.index, self._if_ready(shown), num_format=style, valign="top", indent=1, align="right"
            )

        for name, shape in part.shapes.items():
            if shape.shift or any(each.slots and each.features == (name,) for each in part.lines):
                show(self._rows[name], *workings.feature_line(part, shape.feature))
        for shown in (each for each in self._lines if each.part is part and not each.line.slots):
            amount, term = workings.amount(shown), shown.line.term
            if term:
                amount = workings.step("adds", f"{amount}*{workings.spelled(term.formula(part.features))}")
            show(self._free_row, workings.cell(shown, "line"), amount)
            self._sheet.fit_height(self._free_row, [(shown.texts["line"], _LINE_WIDTH)])
            self._free_row += 1
        if self._model.collar:
            total = workings.step(_UNCOLLARED, f"SUM({workings.listed('lines', [*map(Calculated, found)])})")
            workings.results[_UNCOLLARED] = total
            held = workings.step("within the collar", workings.spelled(collared(self._model, Result(_UNCOLLARED))))
            del workings.results[_UNCOLLARED]  # which is no output
            show(self._free_row, '"collar"', f"{held}-{total}")
            found[:] = [held]
        for offset in self._model.offsets:
            show(self._rows[offset.column], None, workings.spelled(offset_formula(offset)))
        return found
