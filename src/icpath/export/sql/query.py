"""A model as one SELECT."""

from collections.abc import Callable, Sequence
from typing import Any

from icpath.errors import InputError, check_choice, listed
from icpath.export.baselines import STRATUM_NUMBER
from icpath.export.formulas import LARGEST_EXPONENT, applied, formulas, has_long_levels, input_columns
from icpath.export.reasons import Ranking, Reason
from icpath.export.sql.dialects import DIALECTS, Dialect, dialect_for
from icpath.export.sql.sorting import SORTINGS, Candidates, Sorting
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, StepFunction
from icpath.tables.columns import Level

_LONGEST_SUM = 100  # engines limit the depth of an expression, and a chain of sums is as deep as it is long


def to_sql(
    model: AdditiveModel, dialect: str, table: str, keep: Sequence[str] | None, ranking: Ranking | None = None
) -> str:
    check_choice("The dialect", dialect, DIALECTS)
    spelling = dialect_for(dialect, table)
    writer = _Writer(model, spelling)
    sums, following = formulas(model)
    outputs = [*sums, *following, *(ranking.outputs if ranking else ())]
    for names in (input_columns(model), outputs):
        if len(set(map(spelling.as_stored, names))) < len(names):
            raise InputError(f"{dialect} cannot tell all of these names apart: {listed(names)}.")
    kept = _kept(keep, input_columns(model), outputs)
    sorting = _sorting(ranking, writer, spelling, spelling.table(table))

    carried = [spelling.all_columns(outputs)]
    if kept is not None:
        carried = [*map(writer.column, kept), *(f"t.{name}" for name in sorting.added)]
    source = f"FROM {sorting.source}"
    totals = writer.named(
        {name: writer.total(each, whole=name in ("points", STRATUM_NUMBER)) for name, each in sums.items()}
    )
    helpers = [f"{expression} AS {name}" for name, expression in sorting.helpers.items()]
    results = {name: writer.formula(each) for name, each in following.items()}
    reasons = {name: sorting.pick(kind, rank) for name, (rank, kind) in ranking.outputs.items()} if ranking else {}
    repeats_totals = spelling.layout == "repeated" and (kept is None or ranking)
    if repeats_totals:
        results = {name: f"(SELECT {each} {_from(_select(*totals))})" for name, each in results.items()}
    later = writer.named(results | reasons)

    if not later or repeats_totals:
        return f"{_select(*carried, *totals, *later)}\n{source}\n"
    # The table may have a score of its own, which s."score" must never mean. So s holds none of its columns.
    if spelling.layout == "lateral":
        sum_names = [spelling.name(name) for name in sums]
        joined = spelling.lateral.format(",\n  ".join([*totals, *helpers]), ", ".join([*sum_names, *sorting.helpers]))
        passed = [f"s.{name}" for name in sum_names]
        return f"{_select(*carried, *passed, *later)}\n{source}{joined}\n"
    query = f"{_select('s.*', *later)}\n{_from(_select(*carried, *totals, *helpers), source)}"
    if not helpers:
        return f"{query}\n"
    # Snowflake puts EXCLUDE after the star, and Redshift after the whole list. With only a star, both are met.
    return f"SELECT * EXCLUDE ({', '.join([*sorting.added, *sorting.helpers])})\n{_from(query)}{sorting.closing}\n"


def _kept(keep: Sequence[str] | None, inputs: Sequence[str], outputs: list[str]) -> Sequence[str] | None:
    """The columns to select beside the outputs, or None for all."""
    taken = {name.lower() for name in outputs}
    if keep is None:
        return () if any(name.lower() in taken for name in inputs) else None
    for name in keep:
        if name.lower() in taken:
            raise InputError(f"The column {name!r} cannot be kept, because an output has that name.")
    return keep


def _sorting(ranking: Ranking | None, writer: "_Writer", dialect: Dialect, table: str) -> Sorting:
    if ranking and ranking.reasons:
        return SORTINGS[dialect.sorting](writer.candidates(ranking), table, dialect)

    def no_reason(kind: str, rank: int) -> str:
        return f"CAST(NULL AS {dialect.double if kind == 'cost' else dialect.text_type})"

    return Sorting(f"{table} AS t", no_reason)


def _select(*items: str) -> str:
    return "SELECT\n  " + ",\n  ".join(items)


def _from(*lines: str) -> str:
    return "\n".join(["FROM (", *lines, ") AS s"])


def _sum(terms: list[str], joint: str) -> str:
    while len(terms) > _LONGEST_SUM:
        terms = ["(" + joint.join(terms[at : at + _LONGEST_SUM]) + ")" for at in range(0, len(terms), _LONGEST_SUM)]
    return joint.join(terms)


class _Writer:
    def __init__(self, model: AdditiveModel, dialect: Dialect) -> None:
        self._dialect, self._features = dialect, model.by_name
        self._durations = {feature.name for feature in model.features if feature.stored_as == "duration"}
        self._durations |= {offset.column for offset in model.offsets if offset.is_duration}

    def named(self, expressions: dict[str, str]) -> list[str]:
        return [f"{expression} AS {self._dialect.name(name)}" for name, expression in expressions.items()]

    def column(self, name: str) -> str:
        return f"t.{self._dialect.name(name)}"  # qualified, or SQLite would take a misspelt column for a string

    def as_float(self, name: str, column: str, *, is_date: bool) -> str:
        """A column as the model reads it. A decimal or a float32 would otherwise be compared in its own type."""
        if is_date or name in self._durations:
            return (self._dialect.date if is_date else self._dialect.duration).format(column)
        return f"CAST({column} AS {self._dialect.double})"

    def number(self, value: float) -> str:
        return self._dialect.fraction(repr(float(value) + 0.0)) if isinstance(value, float) else repr(value)

    def level(self, level: Level) -> str:
        if not isinstance(level, str):
            return str(level).upper() if isinstance(level, bool) else self.number(level)
        if "\0" in level:
            raise InputError(f"SQL cannot hold the level {level!r}.")
        return self._dialect.text(level)

    def lookup(self, lookup: Lookup, spell: Callable[[Any], str]) -> str:
        """`spell` writes the value of a branch."""
        feature, dialect = lookup.feature, self._dialect
        kind, column = feature.value_type, self.column(feature.name)
        value, missing = column, f"{column if kind == 'text' else dialect.checked(column, feature.name, kind)} IS NULL"
        if kind in ("number", "date"):
            value = self.as_float(feature.name, column, is_date=kind == "date")
        if kind == "number" and dialect.nan:
            missing += f" OR {value} = {dialect.nan}"
        if kind == "text":
            dialect.check_levels(feature.name, list(map(str, feature.slot_of_level)))
        if has_long_levels(feature):
            value = dialect.whole(column)
        branches = [(missing, lookup.missing)]
        branches += [(f"{value} IN ({', '.join(map(self.level, levels))})", each) for levels, each in lookup.sets]
        for cut, each in lookup.steps:
            remark = f" /* {number_text(cut.value, is_date=True)} */" if kind == "date" else ""
            branches.append((f"{value} {cut.below} {self.number(cut.value)}{remark}", each))
        whens = "".join(f"\n        WHEN {test} THEN {spell(each)}" for test, each in branches)
        return f"CASE{whens}\n        ELSE {spell(lookup.otherwise)}\n      END"

    def steps(self, steps: StepFunction) -> str:
        total, unknown = self.formula(steps.of), f"CAST(NULL AS {self._dialect.double})"
        values = [unknown if each is None else self.level(each) for each in steps.values]
        if steps.of.name == STRATUM_NUMBER:  # named once, since an engine may put its long formula in each such place
            return f"CASE {total}{''.join(f' WHEN {number} THEN {each}' for number, each in enumerate(values))} END"
        tests = [*(f"<= {self.number(cut)}" for cut in steps.cuts), f"> {self.number(steps.cuts[-1])}"]
        whens = "".join(f" WHEN {total} {test} THEN {each}" for test, each in zip(tests, values, strict=True))
        return f"CASE{whens} END"

    def formula(self, formula: Formula) -> str:
        dialect = self._dialect
        match formula:
            case Lookup():
                return self.lookup(formula, self.formula)
            case StepFunction():
                return self.steps(formula)
            case Number(name, is_date) if name in self._features:
                return self.as_float(name, self.column(name), is_date=is_date)
            case Number(name):  # an offset, which no lookup has checked; NaN would count as the greatest number
                value = self.as_float(name, dialect.checked(self.column(name), name, "number"), is_date=False)
                return f"NULLIF({value}, {dialect.nan})" if dialect.nan else value
            case Result(name):
                return f"s.{dialect.name(name)}"
            case Apply("exp", (Apply("clip", (power, float(least), greatest)),)) if least < -LARGEST_EXPONENT:
                # PostgreSQL raises an error where exp underflows.
                value, low, high = map(self.formula, (power, -LARGEST_EXPONENT, greatest))
                return f"CASE WHEN {value} < {low} THEN 0 WHEN {value} > {high} THEN EXP({high}) ELSE EXP({value}) END"
            case Apply("+", operands):
                return f"({_sum(list(map(self.formula, operands)), ' + ')})"
            case Apply(function, operands):
                spellings = {
                    "exp": "EXP({0})",
                    "ln": f"CASE WHEN {{0}} = 0 THEN {dialect.minus_infinity} ELSE LN({{0}}) END",
                    # LEAST and GREATEST would pass over a NULL.
                    "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
                    "max": dialect.greatest + "({0}, {1})",
                    "min": dialect.least + "({0}, {1})",
                }
                return applied(function, map(self.formula, operands), spellings)
        return self.number(formula)

    def total(self, formula: Apply, *, whole: bool) -> str:
        terms = _sum(list(map(self.formula, formula.operands)), "\n    + ")
        return f"CAST(\n    {terms}\n  AS {'BIGINT' if whole else self._dialect.double})"

    def candidates(self, ranking: Ranking) -> Candidates:
        return {
            "cost": [self.total(reason.cost, whole=False) for reason in ranking.reasons],
            "place": [str(place) for place in range(1, len(ranking.reasons) + 1)],
            **{kind: [self.wording(each, kind) for each in ranking.reasons] for kind in ("feature", *ranking.kinds)},
        }

    def wording(self, reason: Reason, kind: str) -> str:
        wording = reason.wording(kind)
        return self.lookup(wording, self.level) if isinstance(wording, Lookup) else self.level(wording)
