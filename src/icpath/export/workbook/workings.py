"""The sheet behind the calculator: the steps from a typed case, through the table's own cells, to the score."""

from collections.abc import Sequence
from dataclasses import dataclass

from icpath.export.formulas import applied, input_features
from icpath.export.workbook.sheets import HEADING, Calculated, Content, Sheet
from icpath.export.workbook.table import MULTIPLYING, ROUNDING, UPPER_END, ShownLine, headings, value_heading
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, StepFunction
from icpath.model.lines.consolidation import slots_text
from icpath.model.scores import Score

_DAY_OF_1970 = 25569
_FIRST_TRUE_DAY = 61  # 1 March 1900. Spreadsheets disagree on the days before it.
_UNKNOWN = Calculated("NA()")
# A cell cannot hold minus infinity, which is the score of no exposure.
_FUNCTIONS = {"exp": "EXP({0})", "ln": "IF({0}=0,-1E+300,LN({0}))", "clip": "MIN(MAX({},{}),{})"}
_FUNCTIONS |= {"max": "MAX({},{})", "min": "MIN({},{})"}
_DIGITS = 15  # that can be typed into a cell


def takes_text(feature: Feature) -> bool:
    """Long whole numbers are text too, since a cell would round them."""
    long = (isinstance(level, int) and abs(level) >= 10**_DIGITS for level in feature.slot_of_level)
    return feature.value_type == "text" or (not feature.is_numeric and any(long))


def _literal(value: float) -> str:
    return f"({float(value)!r})".upper()


def _is_still(cell: str, value: float) -> str:
    return f"ABS({cell}-{_literal(value)})<={_literal(ROUNDING * abs(value))}"


@dataclass(frozen=True)
class Reading:
    """The cells that hold what was made of a typed value. Slots count from 1, and `slot` is 0 for an unknown level."""

    is_wrong: str
    number: str
    slot: str = ""
    scored_slot: str = ""
    levels: str = ""


class Workings:
    """Each step is a row: what it is, its result, and any list that it reads.

    `typed` holds a reference to the calculator's cell for each of the model's input columns.
    """

    def __init__(
        self, sheet: Sheet, table: Sheet, model: AdditiveModel, lines: Sequence[ShownLine], typed: dict[str, str]
    ) -> None:
        self._sheet, self._table, self._lines, self._row = sheet, table, lines, 0
        self._columns = {heading: column for column, heading in enumerate(headings(model))}
        self._heading = value_heading(model)
        self.results: dict[str, str] = {}
        sheet.widths(44, 14)
        sheet.page.protect()
        self.has_same_lines, self.has_same_values = self._checks()
        self.readings = {feature.name: self._read(feature, typed[feature.name]) for feature in input_features(model)}
        for offset in model.offsets:
            cell = typed[offset.column]
            is_wrong = f"IF(ISNUMBER({cell}),{f'{cell}<0' if offset.is_exposure else 'FALSE'},TRUE)"
            wrong = self.step(f"{name_text(offset.column)}: cannot be read", is_wrong)
            self.readings[offset.column] = Reading(wrong, self.step("as a number", f"IF({wrong},1,{cell})"))

    def step(self, title: str, formula: str) -> str:
        self.listed(title, [Calculated(formula)])
        return self._sheet.at(self._row - 1, 1)

    def listed(self, title: str, contents: Sequence[Content]) -> str:
        self._sheet.put_row(self._row, [title, *contents])
        self._row += 1
        return self._sheet.span((self._row - 1, 1), (self._row - 1, len(contents)))

    def _block(self, titles: Sequence[str], rows: Sequence[Sequence[Content]]) -> list[str]:
        """A small table, and a reference to each of its columns."""
        first, self._row = self._row + 1, self._row + len(rows) + 2
        self._sheet.put_row(first - 1, titles, **HEADING)
        for row, contents in enumerate(rows, first):
            self._sheet.put_row(row, contents)
        return [self._sheet.span((first, at), (first + len(rows) - 1, at)) for at in range(len(titles))]

    def cell(self, shown: ShownLine, heading: str) -> str:
        return self._table.at(shown.row, self._columns[heading])

    def _checks(self) -> tuple[str, str]:
        """Whether the table's lines, and also their values, are those exported. The formulas follow only the values."""
        keys, rows = list(self._lines[0].texts)[::-1], list[list[Content]]()
        for row, shown in enumerate(self._lines, self._row + 1):
            texts = [f"EXACT({self.cell(shown, key)},{self._sheet.at(row, at)})" for at, key in enumerate(keys)]
            same = []
            for heading, value in ((self._heading, shown.value), (UPPER_END, shown.end)):
                if value is not None:
                    texts.append(f"ISNUMBER({self.cell(shown, heading)})")
                    same.append(_is_still(self.cell(shown, heading), value))
                elif heading in self._columns:
                    texts.append(f"ISBLANK({self.cell(shown, heading)})")
            tests = (Calculated(f"IFERROR(IF(AND({','.join(own)}),0,1),1)") for own in (texts, same))
            rows.append([*reversed(shown.texts.values()), *tests])
        *_, other_lines, other_values = self._block([*keys, "line edited", "value edited"], rows)
        column = self._table.span((self._lines[0].row - 1, self._columns["line"]), (50_000, self._columns["line"]))
        same_lines = f"IFERROR(AND(SUM({other_lines})=0,COUNTA({column})={len(rows) + 1}),FALSE)"
        lines = self.step("The table has the lines that were exported", same_lines)
        return lines, self.step("and their values", f"AND({lines},SUM({other_values})=0)")

    def _read(self, feature: Feature, cell: str) -> Reading:
        is_number, is_text = f"ISNUMBER({cell})", takes_text(feature)
        is_right = {
            "date": f"IF({is_number},{cell}>={_FIRST_TRUE_DAY},FALSE)",
            "boolean": f"IF(OR(ISLOGICAL({cell}),{is_number}),OR({cell}*1=0,{cell}*1=1),FALSE)",
        }.get(feature.value_type, "TRUE" if is_text else is_number)
        self._row += 1
        wrong = self.step(
            f"{name_text(feature.name)}: cannot be read", f"IFERROR(AND(LEN({cell})>0,NOT({is_right})),TRUE)"
        )
        missing = self.step("is missing", f"IF({wrong},TRUE,LEN({cell})=0)")
        value = f"ROUND(({cell}-{_DAY_OF_1970})*86400,3)" if feature.kind == "date" else f"{cell}*1"
        number = "" if is_text else self.step("as a number", f"IF({missing},0,{value})")
        slot, levels = self._interval(feature, number) if feature.is_numeric else "0", ""
        if feature.slot_of_level:
            texts = [slots_text(feature, [each]) for each in range(feature.missing_slot)]
            rows = [
                (str(level) if is_text else float(level), own + 1, texts[own] if len(texts[own]) < 100 else None)
                for level, own in sorted(feature.slot_of_level.items(), key=lambda pair: pair[1])
            ]
            levels, slots, _ = self._block(["level or code", "group", "of the levels"], rows)
            # MATCH and = would ignore letter case, and MATCH takes * and ? for wildcards.
            matches = f"EXACT({levels},{cell})" if is_text else f"({levels}={number})"
            found = self.step("group of the level", f"SUMPRODUCT({matches}*{slots})")
            slot = f"IF({found}>0,{found},{slot})"
        slot = self.step("group", f"IF({missing},{feature.missing_slot + 1},{slot})")
        scored = self.step("group that is scored", f"IF({slot}=0,{feature.fallback + 1},{slot})")
        return Reading(wrong, number, slot, scored, "" if feature.is_numeric else levels)

    def _interval(self, feature: Feature, number: str) -> str:
        """A cut with more digits than can be typed is rounded, and put on the side where that number belongs."""
        if not feature.cuts:
            return "1"
        typable = [float(f"{feature.written(cut).value:.{_DIGITS}g}") for cut in feature.cuts]
        cuts = self.listed("cuts", typable)
        sides = self.listed("1 if the cut itself is above", (typable > feature.edges).astype(int).tolist())
        return f"1+SUMPRODUCT(({cuts}<{number})+({cuts}={number})*{sides})"

    def _chosen(self, feature: Feature, title: str, by_slot: Sequence[Content]) -> str:
        options = self.listed(f"{name_text(feature.name)}: {title}, by group", by_slot)
        return self.step("for this case", f"INDEX({options},1,{self.readings[feature.name].scored_slot})")

    def amount(self, shown: ShownLine, heading: str | None = None) -> str:
        """A cell of the table, as something to add."""
        cell = self.cell(shown, heading or self._heading)
        if self._heading not in MULTIPLYING:
            return cell
        if shown.line.is_per_unit:  # a cell keeps too few digits of a number so near to 1
            return f"IF({_is_still(cell, shown.value)},{_literal(shown.line.score)},LN({cell}))"
        return f"LN({cell})"

    def feature_line(self, part: Score, feature: Feature) -> tuple[str, str]:
        """The text of the line that the case is on, and what that adds."""
        own = (each for each in self._lines if each.part is part and each.line.features == (feature.name,))
        by_slot = {slot: each for each in own for slot in each.line.slots}
        texts, amounts = list[Content](), list[Content]()
        for slot in range(feature.missing_slot + 1):
            shown = by_slot.get(feature.fallback if slot in feature.unseen else slot)
            texts.append(Calculated(self.cell(shown, "line") if shown else '""'))
            amounts.append(Calculated(self._along(shown, feature, slot)) if shown else -part.shifts[feature.name])
        return self._chosen(feature, "line", texts), self._chosen(feature, "amount", amounts)

    def _along(self, shown: ShownLine, feature: Feature, slot: int) -> str:
        start, (low, high) = self.amount(shown), shown.line.bounds
        if shown.end is None or low is None or high is None:
            return start
        at = _literal(feature.median or 0.0) if slot in feature.unseen else self.readings[feature.name].number
        return f"{start}+({self.amount(shown, UPPER_END)}-{start})*(({at}-{_literal(low)})/{_literal(high - low)})"

    def spelled(self, formula: Formula) -> str:
        match formula:
            case Lookup(feature, by_slot):
                own = [each if isinstance(each, int | float) else Calculated(self.spelled(each)) for each in by_slot]
                return self._chosen(feature, "factor", own)
            case StepFunction(total, cuts, values):
                labels = (str(each).upper() if isinstance(each, bool) else each for each in values)
                options = [_UNKNOWN if each is None else each for each in labels]
                place = f"1+SUMPRODUCT(({self.listed('steps', cuts)}<{self.spelled(total)})*1)"
                return self.step("for this case", f"INDEX({self.listed('their values', options)},1,{place})")
            case Number(name):
                return self.readings[name].number
            case Result(name):
                return self.results[name]
            case Apply(function, operands):
                return applied(function, map(self.spelled, operands), _FUNCTIONS).replace(" ", "")
        return _literal(formula)
