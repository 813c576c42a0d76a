"""A model as one SELECT."""

from collections.abc import Sequence

from icpath.errors import InputError, check_choice, listed
from icpath.export.baselines import STRATUM_NUMBER
from icpath.export.dialects import DIALECTS, Dialect, dialect_for
from icpath.export.formulas import LARGEST_EXPONENT, formulas, has_long_levels, input_columns
from icpath.export.reasons import Ranking, Reason
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, Steps
from icpath.tables.columns import Level

_LONGEST_SUM = 100  # engines limit the depth of an expression, and a chain of sums is as deep as it is long


def to_sql(
    model: AdditiveModel, dialect: str, table: str, keep: Sequence[str] | None, ranking: Ranking | None = None
) -> str:
    check_choice("The dialect", dialect, DIALECTS)
    spelling = dialect_for(dialect, table)
    writer, (sums, following) = _Writer(model, spelling), formulas(model)
    ranker = ranking and _Ranker(ranking, writer, spelling)
    outputs = [*sums, *following, *(ranking.outputs if ranking else ())]
    for names in (input_columns(model), outputs):
        if len(set(map(spelling.as_stored, names))) < len(names):
            raise InputError(f"{dialect} cannot tell all of these names apart: {listed(names)}.")
    clashing = [
        name for name in (input_columns(model) if keep is None else keep) if name.lower() in map(str.lower, outputs)
    ]
    if keep is not None and clashing:
        raise InputError(f"The column {clashing[0]!r} cannot be kept, because an output has that name.")
    selects_all = keep is None and not clashing
    carried = [spelling.all_columns(outputs)] if selects_all else [writer.column(name) for name in keep or ()]
    source = f"FROM {spelling.table(table)} AS t"
    totals = [
        writer.named(writer.total(each, whole=name in ("points", STRATUM_NUMBER)), name) for name, each in sums.items()
    ]
    results = [writer.named(writer.formula(each), name) for name, each in following.items()]
    reasons = [writer.named(each, name) for name, each in ranker.outputs.items()] if ranker else []

    if not following and not ranker:
        return f"{_select(*carried, *totals)}\n{source}\n"
    # The table may have a score of its own, which s."score" must never mean. So s holds none of its columns.
    if selects_all and spelling.layout == "lateral":
        joined = f"{source}, LATERAL (\n{_select(*totals)}\n) AS s"
        if ranker:
            joined += f", LATERAL (\n{_select(*reasons)}\n{ranker.source()}\n) AS r"
        return f"{_select(*carried, 's.*', *results, *['r.*'] * bool(ranker))}\n{joined}\n"
    if selects_all and spelling.layout == "repeated":
        again = [(name, writer.formula(each), _from(_select(*totals))) for name, each in following.items()]
        again += [(name, each, ranker.source()) for name, each in ranker.outputs.items()] if ranker else []
        results = [writer.named(f"(SELECT {each} {own})", name) for name, each, own in again]
        return f"{_select(*carried, *totals, *results)}\n{source}\n"
    if not ranker:
        return f"{_select('s.*', *results)}\n{_from(_select(*carried, *totals), source)}\n"
    passed = [f"s.{spelling.name(name)}" for name in (*(keep or ()), *sums)]
    if selects_all:
        passed = [f"s.* EXCLUDE ({', '.join(ranker.helpers)})" if ranker.helpers else "s.*"]
    return f"{_select(*passed, *results, *reasons)}\n{ranker.source([*carried, *totals], source)}\n"


def _select(*items: str) -> str:
    return "SELECT\n  " + ",\n  ".join(items)


def _from(*lines: str) -> str:
    return "\n".join(["FROM (", *filter(None, lines), ") AS s"])


def _sum(terms: list[str], joint: str) -> str:
    while len(terms) > _LONGEST_SUM:
        terms = ["(" + joint.join(terms[at : at + _LONGEST_SUM]) + ")" for at in range(0, len(terms), _LONGEST_SUM)]
    return joint.join(terms)


class _Writer:
    def __init__(self, model: AdditiveModel, dialect: Dialect) -> None:
        self._dialect, self._features = dialect, model.by_name
        self._durations = {feature.name for feature in model.features if feature.stored_as == "duration"}
        self._durations |= {offset.column for offset in model.offsets if offset.is_duration}

    def named(self, expression: str, name: str) -> str:
        return f"{expression} AS {self._dialect.name(name)}"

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

    def lookup(self, lookup: Lookup) -> str:
        feature, dialect = lookup.feature, self._dialect
        kind, column = feature.value_type, self.column(feature.name)
        value, missing = column, f"{column if kind == 'text' else dialect.checked(column, feature.name, kind)} IS NULL"
        if kind in ("number", "date"):
            value = self.as_float(feature.name, column, is_date=kind == "date")
        if kind == "number" and dialect.nan:
            missing += f" OR {value} = {dialect.nan}"
        if has_long_levels(feature):
            value = dialect.whole(column)
        branches = [(missing, lookup.missing)]
        branches += [(f"{value} IN ({', '.join(map(self.level, levels))})", each) for levels, each in lookup.sets]
        for cut, each in lookup.steps:
            remark = f" /* {number_text(cut, is_date=True)} */" if kind == "date" else ""
            branches.append((f"{value} {feature.operators[0]} {self.number(cut)}{remark}", each))
        whens = "".join(f"\n        WHEN {test} THEN {self.formula(each)}" for test, each in branches)
        return f"CASE{whens}\n        ELSE {self.formula(lookup.otherwise)}\n      END"

    def steps(self, steps: Steps) -> str:
        total, unknown = self.formula(steps.of), f"CAST(NULL AS {self._dialect.double})"
        tests = [*(f"<= {self.number(cut)}" for cut in steps.cuts), f"> {self.number(steps.cuts[-1])}"]
        values = (unknown if each is None else self.level(each) for each in steps.values)
        return (
            f"CASE{''.join(f' WHEN {total} {test} THEN {each}' for test, each in zip(tests, values, strict=True))} END"
        )

    def formula(self, formula: Formula) -> str:
        dialect = self._dialect
        match formula:
            case Lookup():
                return self.lookup(formula)
            case Steps():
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
            case Apply("exp", (power,)):
                return f"EXP({self.formula(power)})"
            case Apply("ln", (operand,)):
                value = self.formula(operand)
                return f"CASE WHEN {value} = 0 THEN {dialect.minus_infinity} ELSE LN({value}) END"
            case Apply("clip", operands):  # LEAST and GREATEST would pass over a NULL
                value, low, high = map(self.formula, operands)
                return f"CASE WHEN {value} < {low} THEN {low} WHEN {value} > {high} THEN {high} ELSE {value} END"
            case Apply(function, operands):
                return "(" + f" {function} ".join(map(self.formula, operands)) + ")"
        return self.number(formula)

    def total(self, formula: Apply, *, whole: bool) -> str:
        terms = _sum(list(map(self.formula, formula.operands)), "\n    + ")
        return f"CAST(\n    {terms}\n  AS {'BIGINT' if whole else self._dialect.double})"


class _Ranker:
    """Reasons in three layers of plain SELECT, which every database has: each feature's cost, its rank, the outputs."""

    def __init__(self, ranking: Ranking, writer: _Writer, dialect: Dialect) -> None:
        self._writer, self._dialect, self._reasons = writer, dialect, dict(enumerate(ranking.reasons, 1))
        self._costs: dict[str, str] = {}
        for place, reason in self._reasons.items():
            self._costs[self._helper("cost", place)] = writer.total(reason.cost, whole=False)
            if isinstance(reason.wording, Lookup):
                self._costs[self._helper("wording", place)] = writer.lookup(reason.wording)
        self._ranks = {self._helper("rank", place): self._rank(place) for place in self._reasons}
        self.helpers = [*self._costs, *self._ranks]
        self.outputs = {name: self._output(*each) for name, each in ranking.outputs.items()}

    def source(self, carried: Sequence[str] = (), table: str = "") -> str:
        """The FROM clause of the outputs. Without a table, it refers to the row of an outer query."""
        costs, ranks = ([f"{each} AS {name}" for name, each in own.items()] for own in (self._costs, self._ranks))
        first = _select(*[*carried, *costs] or ["1 AS one"])
        inner = _from(f"{first}\n{table}".rstrip() + self._dialect.fence)
        return _from(_select("s.*", *ranks), inner + self._dialect.fence)

    def _helper(self, kind: str, place: int) -> str:
        return self._dialect.name(f"icpath {kind} {place}")

    def _rank(self, place: int) -> str:
        """One more than the number of features that come before it. NULL if it costs nothing."""
        own = f"s.{self._helper('cost', place)}"
        ahead = [
            f"CASE WHEN s.{self._helper('cost', other)} {'>=' if other < place else '>'} {own} THEN 1 ELSE 0 END"
            for other in self._reasons
            if other != place
        ]
        count = _sum(["1", *ahead], "\n    + ")
        return f"CASE WHEN {own} > 0 THEN {count}\n  END"

    def _output(self, rank: int, kind: str) -> str:
        if not self._reasons:
            return f"CAST(NULL AS {self._dialect.double if kind == 'cost' else self._dialect.text_type})"
        whens = (
            f"\n    WHEN s.{self._helper('rank', place)} = {rank} THEN {self._value(place, reason, kind)}"
            for place, reason in self._reasons.items()
        )
        return f"CASE{''.join(whens)}\n  END"

    def _value(self, place: int, reason: Reason, kind: str) -> str:
        if kind == "cost":
            return f"s.{self._helper('cost', place)}"
        texts = [self._writer.level(each.get(kind, reason.feature.name)) for each in reason.wordings]
        if len(set(texts)) == 1:
            return texts[0]
        whens = " ".join(f"WHEN {at} THEN {text}" for at, text in enumerate(texts))
        return f"CASE s.{self._helper('wording', place)} {whens} END"
