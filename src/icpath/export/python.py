"""A model as a Python module that needs only the standard library."""

from icpath.export.formulas import applied, formulas, has_long_levels, leaves, output_type
from icpath.export.reasons import Ranking
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import number_text
from icpath.model.formulas import Apply, Formula, Lookup, Number, Result, StepFunction

_HEAD = '''"""A rule model, exported by icpath. A row maps column names to values; None, NaN, NaT or NA is missing."""

import math
from datetime import datetime, time, timedelta, timezone


def _level(value):
    """The value, or None if it is missing."""
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant") or value != value:
        return None
    return value
'''
_FUNCTIONS = {"exp": "math.exp({})", "ln": "_log({})", "clip": "min(max({}, {}), {})"}
# A module holds only those of these that it calls.
_HELPERS = {
    "_number": '''
    """A number as a float64, a duration or a time of day in seconds, and NaN if it is missing."""
    if type(value) in (float, int):
        return float(value)
    if _level(value) is None:
        return math.nan
    if type(value).__name__ == "timedelta64":
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value, None) - datetime.min
    return value // timedelta(microseconds=1) / 1e6 if isinstance(value, timedelta) else float(value)
''',
    "_moment": '''
    """A date, a datetime or ISO text as seconds since 1970, in UTC unless it has a zone, and NaN if it is missing."""
    if _level(value) is None:
        return math.nan
    if type(value).__name__ == "datetime64":
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, datetime):
        value = datetime.fromisoformat(str(value))
    start = datetime(1970, 1, 1, tzinfo=timezone.utc if value.tzinfo else None)
    return (value - start) // timedelta(microseconds=1) / 1e6
''',
    "_text": '''
    """Text, or None if it is missing. In a column of text, the number 7.0 is "7"."""
    if isinstance(value, str):
        return value
    if _level(value) is None:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
''',
    "_log": """
    return -math.inf if value == 0 else math.log(value)
""",
}


def to_python(model: AdditiveModel, ranking: Ranking | None = None) -> str:
    sums, following = formulas(model)
    lines = ["def outputs(row):", '    """Everything that the model says of one row, by name."""', "    out = {}"]
    for name, formula in sums.items():
        lines += [*_total(formula), "", f"    out[{name!r}] = total"]
    lines += [f"    out[{name!r}] = {_expression(formula, {})}" for name, formula in following.items()]
    if len(model.parts) > 1:
        scores = ", ".join(f"{label!r}: out[{name!r}]" for label, name in zip(model.classes, sums, strict=True))
        lines += [f"    out['score'] = {{{scores}}}", "    out['prediction'] = max(out['score'], key=out['score'].get)"]
    elif model.classes and not model.thresholds and "scale" not in model.lacks:
        test = "<" if model.pos_label == model.classes[0] else ">"
        lines.append(f"    out['prediction'] = {model.classes[1]!r} if out['score'] {test} 0 else {model.classes[0]!r}")
    if ranking:
        lines.append("    out.update(reasons(row))")
    lines += ["    return out", "", "", "def score(row):", "    return outputs(row)['score']"]
    lines += _reasons(ranking) if ranking else []
    body = "\n".join(lines)
    helpers = [f"def {name}(value):{code}" for name, code in _HELPERS.items() if f"{name}(" in body]
    return "\n\n".join([_HEAD, *helpers, body]) + "\n"


def _total(formula: Apply) -> list[str]:
    """Statements that leave a sum in `total`."""
    first = formula.operands[0]
    lines = _total(first) if isinstance(first, Apply) else ["", f"    total = {first!r}"]
    for term in formula.operands[1:]:
        if formula.function != "+":  # an end of a collar
            lines += ["", f"    total = {formula.function}(total, {term!r})"]
        elif isinstance(term, Lookup):
            lines += _branches(term, "total +=")
        else:
            parts = (each for each in leaves(term) if isinstance(each, Lookup))
            lookups = {each: f"part_{number}" for number, each in enumerate(parts, 1)}
            lines += [line for each, name in lookups.items() for line in _branches(each, f"{name} =")] or [""]
            lines.append(f"    total += {_expression(term, lookups)}")
    return lines


def _reasons(ranking: Ranking) -> list[str]:
    about = '    """The features that cost one row the most, worst first. Ties go to the earlier feature."""'
    lines = ["", "", "def reasons(row):", about, "    found = []"]
    for reason in ranking.reasons:
        lines += _total(reason.cost)
        entry = f"'feature': {reason.feature.name!r}, 'cost': total"
        for kind in ranking.kinds:
            wording = reason.wording(kind)
            lines += _branches(wording, f"{kind} =") if isinstance(wording, Lookup) else [f"    {kind} = {wording!r}"]
            entry += f", {kind!r}: {kind}"
        lines.append(f"    found.append({{{entry}}})")
    return [
        *lines,
        "",
        "    worst = sorted((each for each in found if each['cost'] > 0), key=lambda each: -each['cost'])",
        f"    worst += [{{}}] * {ranking.count}",
        "    return {",
        *(f"        {name!r}: worst[{rank - 1}].get({kind!r})," for name, (rank, kind) in ranking.outputs.items()),
        "    }",
    ]


def _branches(lookup: Lookup, assignment: str) -> list[str]:
    feature = lookup.feature
    readers = {"number": "_number", "date": "_moment", "text": "_text", "boolean": "_level"}
    reader = "_level" if has_long_levels(feature) else readers[feature.value_type]
    tests = [("if x != x:" if reader in ("_number", "_moment") else "if x is None:", lookup.missing)]
    tests += [(f"elif x in {levels!r}:", score) for levels, score in lookup.sets]
    for cut, score in lookup.steps:
        remark = f"  # {number_text(cut.value, is_date=True)}" if feature.kind == "date" else ""
        tests.append((f"elif x {cut.below} {cut.value!r}:{remark}", score))
    lines = ["", f"    x = {reader}(row[{feature.name!r}])"]
    for test, score in [*tests, ("else:", lookup.otherwise)]:
        lines += [f"    {test}", f"        {assignment} {_expression(score, {})}"]
    return lines


def _expression(formula: Formula, variables: dict[Lookup, str]) -> str:
    match formula:
        case Lookup():
            return variables[formula]
        case Number(name, is_date):
            return f"{'_moment' if is_date else '_number'}(row[{name!r}])"
        case Result(name):
            return f"out[{name!r}]"
        case StepFunction(total, cuts, values):
            own, unknown = _expression(total, variables), "None" if output_type(formula) is not float else "math.nan"
            options = ", ".join(unknown if each is None else repr(each) for each in values)
            return f"([{options}][sum({own} > cut for cut in {cuts!r})] if {own} == {own} else {unknown})"
        case Apply(function, operands):
            return applied(function, (_expression(operand, variables) for operand in operands), _FUNCTIONS)
    return repr(formula)
