"""The consolidated table's figures, and how each is written."""

import math
from typing import TYPE_CHECKING, Any

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.lines.consolidation import Line
from icpath.model.ramps import plain_unit
from icpath.model.records import Wording
from icpath.model.scores import Score
from icpath.model.terms import SECONDS_A_DAY, Linear

if TYPE_CHECKING:
    import polars as pl

_ROUNDING = 1e-12  # a share this near to 0 or 1 is what rounding left of a sum
COLLAR_LOW = "collar_low"
# Of the columns that may hold only nulls.
_TYPES = dict.fromkeys(["feature", "levels", "label", "code", "exposure"], str) | dict.fromkeys(
    ["share", "rate", "lower", "upper", "slope", COLLAR_LOW, "collar_high"], float
)


def lines_of(model: AdditiveModel, part: Score) -> list[Line]:
    """One score's lines, led by its intercept."""
    return [Line((), "intercept", part.base, model.training.tally), *part.lines]


def every_line(model: AdditiveModel) -> list[Line]:
    """Of all scores, without their intercepts."""
    return [line for part in model.parts for line in part.lines]


def points_of(model: AdditiveModel, line: Line) -> int:
    assert model.points is not None
    return round(line.score / model.points.unit) if line.features else model.base_points


def share_of(model: AdditiveModel, line: Line) -> float | None:
    return None if "rows" in model.lacks else line.tally.weight / model.training.tally.weight


def rate_of(model: AdditiveModel, part: Score, line: Line) -> float | None:
    return shown_rate(model, line.tally.rate(part.index))


def shown_rate(model: AdditiveModel, rate: float | None) -> float | None:
    """For ordered classes it is the mean rank, which counts from 1."""
    return rate + 1 if rate is not None and model.target.is_ordered else rate


def value_name(model: AdditiveModel) -> str:
    if model.points:
        return "points"
    if model.baselines:
        return "hazard ratio"
    return "multiplier" if model.target.link.multiplies else "score"


def rate_heading(model: AdditiveModel) -> str:
    if model.target.is_ordered:
        return "mean rank"
    if model.classes or model.baselines:
        return "event rate"
    return "rate" if model.offsets and model.target.link.multiplies else "mean"


def linear_fills(model: AdditiveModel) -> dict[str, float]:
    """What stands in for a missing value in each term per unit, where training met none and the line does not say."""
    linear = (term for term in model.terms if isinstance(term, Linear))
    unmet = {each.name for each in model.features if each.has_no_data(each.missing_slot)}
    return {term.feature: term.fill for term in linear if term.feature in unmet}


def has_thin_lines(model: AdditiveModel) -> bool:
    """Whether its table needs the column "evidence". Release 1.1 marked a code without rows in its text instead."""
    return any(line.evidence and model.feature(*line.features).neutral for line in every_line(model))


def is_date(model: AdditiveModel, line: Line) -> bool:
    return len(line.features) == 1 and model.feature(*line.features).kind == "date"


def records(model: AdditiveModel) -> list[dict[str, Any]]:
    rows, has_evidence = [], has_thin_lines(model)
    for part in model.parts:
        for line in lines_of(model, part):
            row: dict[str, Any] = {} if part.label is None else {"class": part.label}
            row |= {"feature": " & ".join(line.features) or None, "line": line_text(model, line), "score": line.score}
            if model.points:
                row["points"] = points_of(model, line)
            if model.target.link.multiplies:
                row["multiplier"] = multiplier(line.score)
            unit = SECONDS_A_DAY if is_date(model, line) else 1.0
            low, high = (None if end is None else end / unit for end in written_bounds(model, line))
            row |= {
                "share": share_of(model, line),
                "rate": rate_of(model, part, line),
                "takes_unseen": line.takes_unseen,
                "lower": low,
                "upper": high,
                "levels": ", ".join(map(level_text, line.levels)) or None,
            }
            if model.has_ramps:
                slope = 0.0 if low is None or high is None else line.rise / (high - low)
                row["slope"] = slope if line.slots else None
            words = words_of(part, line)
            row |= {kind: words[kind] or None for kind in model.presentation.kinds_of_wording}
            rows.append(row | {"evidence": line.evidence or None} if has_evidence else row)
    whole: dict[str, Any] = {"exposure": None} if model.is_tariff else {}  # of the model, on its first line
    whole |= {"exposure" if each.is_exposure else "offset": name_text(each.column) for each in model.offsets}
    if model.collar:
        whole |= {COLLAR_LOW: model.collar.low, "collar_high": model.collar.high}
    return [rows[0] | whole, *(row | dict.fromkeys(whole) for row in rows[1:])]


def written_bounds(model: AdditiveModel, line: Line) -> list[float | None]:
    return [None if end is None else model.feature(*line.features).written(end).value for end in line.bounds]


def words_of(part: Score, line: Line) -> dict[str, str]:
    """Its "label" and its "code", which are empty if it has none."""
    own = part.wording(line.features[0], line.text) if len(line.features) == 1 else Wording("")
    return {"label": own.label, "code": own.code}


def line_text(model: AdditiveModel, line: Line) -> str:
    """On a sloped line, with what each step along it adds."""
    low, high = line.bounds
    if not line.rise or low is None or high is None:
        return line.text
    unit, words = plain_unit(high - low, is_date(model, line))
    return f"{line.text}, {per_unit_text(line.rise / (high - low) * unit, model.target.link.multiplies, 3)} {words}"


def as_frame(model: AdditiveModel) -> "pl.DataFrame":
    import polars as pl

    rows = records(model)
    return pl.DataFrame(rows, {name: _TYPES.get(name) for name in rows[0]}, infer_schema_length=None)


def multiplier(score: float) -> float:
    """One that was typed, such as 1.15, reads as it did, though its logarithm was rounded."""
    exact = math.exp(min(score, 700))  # a little further, it would overflow
    short = float(f"{exact:.7g}")
    return short if math.isclose(short, exact, rel_tol=1e-11) else exact


def amount_text(value: float, scale: float, sign: str = "") -> str:
    """A number with as many decimals as suit the largest of its column. `sign` is "+" to show that too."""
    if not 1e-6 < scale < 1e15:
        return f"{value:{sign}.4g}"
    return f"{value:{sign},.{max(0, 4 - math.floor(math.log10(scale)))}f}"


def per_unit_text(score: float, multiplies: bool, digits: int = 5) -> str:
    """With so many significant digits of the effect, however small a unit is."""
    if not multiplies:
        return f"{score:+,.0f}" if 10**digits - 0.5 <= abs(score) < 1e15 else f"{score:+.{digits}g}"
    zeros = max(0, -math.floor(math.log10(abs(score) or 1)))
    return f"x {multiplier(score):.{min(17, digits + zeros)}g}"


def range_text(low: float | None, high: float | None, digits: int = 15) -> str:
    ends = {"at least": low, "at most": high}
    return " and ".join(f"{words} {end:,.{digits}g}" for words, end in ends.items() if end is not None)


def collar_text(model: AdditiveModel) -> str:
    assert model.collar is not None
    whole = "product" if model.is_tariff else "sum"
    return f"the {whole} of the base and the lines to {range_text(model.collar.low, model.collar.high)}"


def percent_text(share: float | None) -> str:
    """With one decimal, or as many as give two significant digits. Only everything reads as 100%."""
    if share is None:
        return ""
    small = share if share < 0.9995 else 1 - share
    return f"{share:.{-math.floor(math.log10(float(f'{small:.2g}'))) - 1 if _ROUNDING < small < 0.01 else 1}%}"


def rate_text(model: AdditiveModel, rate: float | None, greatest: float) -> str:
    if rate is not None and model.target.is_ordered:
        return f"{rate:.2f}"
    if rate is None or model.classes:
        return percent_text(rate)
    is_rare = model.target.link.multiplies and greatest * _ROUNDING < rate < greatest / 100
    return amount_text(rate, min(10 * greatest, 1000 * rate) if is_rare else 10 * greatest)
