"""The risk that goes with each total of points."""

from typing import Any, NamedTuple

import numpy as np

from icpath.errors import check_number, warn
from icpath.model.additive import AdditiveModel

_NORMAL_95 = 1.959963984540054


class Risk(NamedTuple):
    """`low` and `high` bound a 95% interval, if the model has one."""

    total: int
    risk: float
    low: float | None
    high: float | None


def risks(model: AdditiveModel) -> list[Risk]:
    """For each total that the lines of a points model can reach, or lie between."""
    model.require("scale")
    scale, (part,), inverse = model.points, model.parts, model.target.link.inverse
    assert scale is not None
    ends: dict[Any, list[int]] = {}
    for line in part.lines:
        ends.setdefault(line.term or line.features, [0] if line.term else []).append(round(line.score / scale.unit))
    totals = np.arange(sum(map(min, ends.values())), sum(map(max, ends.values())) + 1)
    scores = part.base + scale.unit * totals
    columns = [inverse(scores).tolist(), [None] * len(totals), [None] * len(totals)]
    if scale.uncertainty:
        constant, mixed, squared = scale.uncertainty
        margins = _NORMAL_95 * np.sqrt(np.maximum(constant + 2 * mixed * scores + squared * scores**2, 0))
        columns[1:] = inverse(scores - margins).tolist(), inverse(scores + margins).tolist()
    return list(map(Risk, (totals + model.base_points).tolist(), *columns))


def check_cutoff(model: AdditiveModel, cutoff: float | None) -> None:
    """A risk that is given for a number of points would put every row on one side."""
    if cutoff is None or model.points is None:
        return
    options: dict[object, list[float]] = {}
    for line in model.parts[0].lines:  # a row is on one line of each feature, and a pair holds or not
        options.setdefault(line.term or line.features, [0.0] * bool(line.term)).append(line.score / model.points.unit)
    least, most = (model.base_points + round(sum(map(pick, options.values()))) for pick in (min, max))
    if not least <= check_number("cutoff", cutoff) <= most + 1 or 0 < cutoff < 1:
        warn(f"The cut-off is in points, which run from {least} to {most}. Check that {cutoff:g} is meant.")
