"""Quality corrected for optimism, by the .632+ bootstrap of Efron and Tibshirani (1997).

Harrell's correction measures each resample's model on the rows that it was fitted on. But there, copies of a row pass
for evidence, the screen admits noise, and the optimism found is that of a larger model than the user's. The rule used
here needs only the rows that each resample left out. `benchmarks/validation.py` measures both.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import stdtrit

from icpath.review.outcomes.base import Outcomes
from icpath.review.results import frame_of
from icpath.review.validate.resampling import Refit, measures

_DRAWN = 1 - 1 / math.e  # the share of the rows that a resample holds: .632
# A figure from the left-out 36.8% of the rows varies about that from all by e - 1 times the latter's own variance. The
# level varies more, since a resample that draws too many events also leaves out too few.
_SPREAD = dict.fromkeys(["calibration level", "actual over expected"], math.e + 2)
_RANGES = {  # any other metric is a loss, from 0 up
    **dict.fromkeys(["AUC", "KS", "accuracy", "Harrell's C", "Uno's C", "concordance"], (0.0, 1.0)),
    **dict.fromkeys(["Gini", "R²", "deviance explained"], (-math.inf, 1.0)),
    **dict.fromkeys(["calibration level", "calibration slope"], (-math.inf, math.inf)),
}
_PAIRS = 20_000
_LEAST_RESAMPLES = 5  # that must give a figure, for it to be corrected


def _without_information(outcomes: Outcomes) -> Outcomes:
    """Each outcome beside the score of a row drawn at random. The rows come many times over if they are few."""
    count = len(outcomes.target)
    repeated = outcomes.take(np.tile(np.arange(count), math.ceil(_PAIRS / count)))
    drawn = np.random.default_rng(0).choice(count, len(repeated.target), p=outcomes.weight / outcomes.weight.sum())
    return replace(repeated, scores=(outcomes.scores[drawn].T - outcomes.offset[drawn] + repeated.offset).T)


def corrected(apparent: float, left_out: float, uninformed: float) -> float:
    """The nearer the left-out figure is to that of no information, the more it counts."""
    if math.isnan(uninformed) or math.isclose(apparent, uninformed, rel_tol=1e-9, abs_tol=1e-12):
        return apparent
    overfit = (apparent - left_out) / (apparent - uninformed)
    if overfit >= 1:
        return uninformed
    return apparent + (left_out - apparent) * _DRAWN / (1 - (1 - _DRAWN) * max(overfit, 0.0))


def quality_table(outcomes: Outcomes, searched: Outcomes, refits: Sequence[Refit]) -> pl.DataFrame:
    """`searched` is the procedure's own model, from which that of `outcomes` may differ by edits.

    The resamples measure the optimism of the first. That is taken to be the second's too.
    """
    rows, apparent, unedited = [], measures(outcomes), measures(searched)
    uninformed = measures(_without_information(searched))
    draws = np.array([each.left_out for each in refits]).reshape(len(refits), len(apparent))
    plain_names = {name + view.text: name for name in _RANGES for view in outcomes.views}
    for (name, value), own in zip(apparent.items(), draws.T, strict=True):
        plain = plain_names.get(name, name)  # without its horizon or threshold
        own, found, reach = own[np.isfinite(own)], math.nan, math.nan
        if len(own) >= _LEAST_RESAMPLES:
            found = corrected(unedited[name], float(own.mean()), uninformed[name]) + (value - unedited[name])
            variance = own.var(ddof=1) * (1 / _SPREAD.get(plain, math.e - 1) + 1 / len(own))
            reach = float(stdtrit(len(own) - 1, 0.975)) * math.sqrt(variance)
        low, found, high = np.clip([found - reach, found, found + reach], *_RANGES.get(plain, (0, math.inf))).tolist()
        rows.append(
            {"metric": name, "apparent": value, "optimism": value - found, "corrected": found, "low": low, "high": high}
        )
    return frame_of(rows)
