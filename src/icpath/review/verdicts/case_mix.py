"""Another cohort's case mix, which is no fault, told from what is one."""

import math

import numpy as np
from scipy.special import expit

from icpath.editing.labelled import LabelledRows
from icpath.model.conditions import name_text
from icpath.model.features import Feature
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.survival import Times
from icpath.review.outcomes.training_rows import training_observations
from icpath.review.statistics.estimates import dense_ranks, p_higher
from icpath.review.verdicts.checks import Case, Check

_SCORE_BANDS = 200
_OTHER_UNIT = 1.5  # the least factor between two units in common use is haemoglobin's 1.61
_OUTSIDE_IF_RESCALED, _OUTSIDE = 0.05, 0.5  # shares of the known values


def model_based_concordance(outcomes: Outcomes) -> float:
    """The C statistic that these rows would have if the model were right (van Klaveren and others, Stat Med 2016).

    It depends only on their scores. For survival it is Gönen and Heller's, within strata, which knows no censoring.
    """
    ranks = dense_ranks(outcomes.scores)
    bands = dense_ranks(ranks * _SCORE_BANDS // (ranks.max() + 1))
    strata = dense_ranks(outcomes.stratum) if isinstance(outcomes, Times) else outcomes.one_group
    weights = np.zeros((strata.max() + 1, bands.max() + 1))
    np.add.at(weights, (strata, bands), outcomes.weight)
    scores = np.bincount(bands, outcomes.weight * outcomes.scores) / weights.sum(axis=0)
    # By pair of bands, the chance that the first has the worse outcome.
    if outcomes.model.baselines:
        worse = expit(scores[:, None] - scores)
    else:
        ends = np.array([-np.inf, *(outcomes.model.thresholds or [0.0]), np.inf])
        reached = expit(scores[:, None] - ends)
        worse = reached[:, 1:] @ -np.diff(reached).T
    pairs = weights.T @ weights * worse
    return float((np.tril(pairs, -1).sum() + pairs.trace() / 2) / (pairs.sum() or math.nan))


def expected_concordance(found: float, development: Outcomes, cohort: Outcomes) -> float:
    """What is left, in a cohort with a narrower case mix, of the C statistic `found` in development."""
    before, now = (model_based_concordance(each) - 0.5 for each in (development, cohort))
    return 0.5 + (found - 0.5) * now / before if now < before else found


def _range_case(data: LabelledRows, feature: Feature, observations: float) -> Case | None:
    values, weights = data.numbers(feature)
    if not len(values):
        return None
    (least, greatest), name = feature.extent, name_text(feature.name)
    outside = float(np.average((values < least) | (values > greatest), weights=weights))
    shares = np.cumsum(feature.bands.shares)[:-1].clip(0, 1)
    quantiles = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    smaller, larger = sorted([np.abs(quantiles).sum(), np.abs(feature.bands.cuts).sum()])
    return Case(
        subject=name,
        measure="share outside",
        value=outside,
        upper=_OUTSIDE_IF_RESCALED if larger > _OTHER_UNIT * smaller else _OUTSIDE,
        p_value=p_higher(
            outside, observations * len(values) / len(data.weight), 0.0, training_observations(data.model)
        ),
        looks=len(data.model.features),
        is_share=True,
        figures=f"{least:.4g} to {greatest:.4g} in development",
        fault=f"{name} lies outside the range that the model was developed on",
        advice="Check its unit. If that is right, the model is untried on such values.",
        topic=name,
    )


def range_check(data: LabelledRows, outcomes: Outcomes) -> Check:
    """A case mix moves values within the range that development met. A wrong unit rescales them, and spills past it."""
    numbers = (each for each in data.model.features if each.kind == "number" and each.extent)
    cases = [case for each in numbers if (case := _range_case(data, each, outcomes.observations))]
    reason = "" if cases else "The model records the range of no number."
    return Check("units and ranges", cases, "predictor", reason)
