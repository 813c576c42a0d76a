"""A model's rules and its printed table, applied by hand as a reader would."""

import datetime as dt
import itertools
import math
import operator
import re

import numpy as np

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _seconds(value):
    return (dt.datetime.fromisoformat(str(value)) - dt.datetime(1970, 1, 1)).total_seconds()


def is_missing(value):
    return value is None or value != value


def line_holds(text, name, value, special):
    """Whether one printed line covers a value. The pool of rare levels is left to the caller."""
    if text == f"{name} is missing" or is_missing(value):
        return text == f"{name} is missing" and is_missing(value)
    if levels := re.fullmatch(rf"{name} in \{{(.*)\}}( \(special(, no data)?\))?", text):
        spelling = (
            value if isinstance(value, str) else str(value).lower() if isinstance(value, bool) else f"{value + 0:g}"
        )
        return spelling in levels[1].split(", ")
    if value in special:
        return False
    if text == f"{name} has a value":
        return True
    read = _seconds if isinstance(value, dt.date) else float
    if ends := re.match(rf"from {name} (\S+) to ([^\s,]+)", text):
        return read(ends[1]) < read(value) <= read(ends[2])
    low, first, second, bound = re.fullmatch(rf"(?:(.+) (<=?) )?{name} ([<>]=?) (.+)", text).groups()
    return (low is None or COMPARE[first](read(low), read(value))) and COMPARE[second](read(value), read(bound))


def score_by_table(model, row, special=None, rare=()):
    """For a model of single conditions: the intercept, plus the one line of each feature that applies."""
    lines = model.table().to_dicts()
    total = lines[0]["score"]
    for name in model.features:
        own = [line for line in lines if line["feature"] == name]
        matching = [line for line in own if line_holds(line["line"], name, row[name], (special or {}).get(name, ()))]
        matching = matching or [line for line in own if row[name] in rare and "(other)" in line["line"]]
        (line,) = matching or [line for line in own if line["takes_unseen"]]
        total += line["score"] + (line["slope"] * (row[name] - line["lower"]) if line.get("slope") else 0)
    if "collar_low" not in lines[0]:
        return total
    # The collar is in the table's own figures, each of which is a rising or falling function of the score.
    start, figures = lines[0], np.array([lines[0]["collar_low"], lines[0]["collar_high"]], dtype=float)
    ends = np.log(figures) if "multiplier" in start else figures
    ends = np.where(np.isnan(ends), [-np.inf, np.inf], ends)
    if "points" in start:
        unit = next(line["score"] / line["points"] for line in lines[1:] if line["points"])
        ends = np.sort(start["score"] + unit * (ends - start["points"]))
    return float(np.clip(total, *ends))


def condition_holds(condition, value, special=()):
    """For values that training met, and levels that were not pooled."""
    if is_missing(value):
        return condition.missing
    if condition.threshold is None:
        return value in condition.levels
    value = _seconds(value) if condition.is_date else value
    return value not in special and COMPARE[condition.operator](value, condition.threshold)


def around(cuts):
    return sorted({math.nextafter(cut, way) for cut in cuts for way in (-math.inf, cut, math.inf)})


def cuts_of(model, name):
    return sorted({cut for term in model.terms for cut in term.cuts(name)})


def follows(direction, curve):
    """Whether a sequence of scores has a shape. For "convex" and "concave" they must be evenly spaced."""
    if direction in ("convex", "concave"):
        bends = [a - 2 * b + c for a, b, c in zip(curve, curve[1:], curve[2:], strict=False)]
        return all(bend * (1 if direction == "convex" else -1) > -1e-9 for bend in bends)
    steps = "".join("u" if after > before else "d" for before, after in itertools.pairwise(curve) if after != before)
    return bool(
        re.fullmatch(
            {"increasing": "u*", "decreasing": "d*", "monotone": "u*|d*", "peak": "u*d*", "valley": "d*u*"}[direction],
            steps,
        )
    )
