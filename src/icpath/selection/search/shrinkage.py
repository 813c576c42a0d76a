"""How hard each feature's terms are shrunk in the end, estimated from the fit of the chosen terms.

By Stein's identity, the calibration slope on new rows is expected to be 1 where a fit's penalty, sum(ridge * coef**2),
equals the degrees of freedom that it spends. That is also MacKay's fixed point for the marginal likelihood. Here the
degrees of freedom include those spent on choosing the terms.
"""

import numpy as np

from icpath.arrays import Array, Floats
from icpath.binning.candidates import Candidates
from icpath.binning.rule_rows import RulePosition
from icpath.selection import defaults
from icpath.selection.candidates.cuts import Shrinkage, term_ridges
from icpath.selection.search.search import RuleSearch

_ROUNDS = 2  # towards the fixed point; more change no calibration slope by more than 0.04


def with_final_ridges(search: RuleSearch) -> tuple[RulePosition, Shrinkage]:
    """The search's position with its terms under their final ridges, and the shrinkage that gives those."""
    position, settings = search.position, search.settings
    terms, marginals, prior = position.candidates, settings.marginals, settings.prior
    if not len(terms):
        return position, prior
    owners = np.where(terms.rules.is_pair, len(marginals.features), terms.rules.features[:, 0])  # places in the prior
    # Bands of many levels have been shrunk by their credibility already.
    is_estimated = np.array([not each.band_ridges for each in marginals.features] + [True])
    spread, excess, as_rules = marginals.covariances(terms.rules)
    ridges = term_ridges(prior.ridges[owners], prior.decays[owners], spread, as_rules, excess / spread.clip(1e-300))
    ridges = np.where(is_estimated[owners], ridges, terms.ridges)
    factors = np.ones(len(is_estimated))
    if prior.decays.any() and search.dispersion:  # or else the ridge is the user's own, or the fit is perfect
        factors = _factors(search, ridges, owners, is_estimated)
    terms = Candidates(terms.rules, terms.signs, terms.figures.copy())
    terms.ridges[:] = ridges * factors[owners]

    # The scan judged a ramp's base-rate sign by the middles of bins. The rows' own values may overrule that.
    is_auto = np.array([feature.direction == "auto" for feature in marginals.features])[terms.rules.features]
    is_against = terms.rules.is_ramp & is_auto.any(axis=1) & (excess * terms.signs <= marginals.least_excess)
    position = search.keeping(position.restated(terms, position.coef), ~is_against)
    return position, Shrinkage(prior.ridges * factors, prior.decays)


def _factors(search: RuleSearch, ridges: Floats, owners: Array, is_estimated: Array) -> Floats:
    """By feature, what multiplies the terms' `ridges`. Each feature's is drawn towards that of all together.

    The coefficients under other ridges come from the quadratic model of the loss, so the rows are not read again.
    """
    position, settings = search.position, search.settings
    curvature, gradient = position.centred()
    pull = curvature.gram @ position.coef - gradient
    evidence, screen, count = settings.evidence, settings.screen, len(is_estimated)
    dispersions = search.dispersion * evidence.inflation_with_pairs[owners]
    # The degrees of freedom that each term would spend without a ridge. A category's terms were chosen by all its
    # levels' rates. A chosen cut spends several, but a feature's cuts together spend no more than its grid has.
    offered = np.append(screen.grids - 1, np.inf)[owners] / np.bincount(owners)[owners]
    has_order = np.append(settings.marginals.has_order, True)[owners]
    choices = offered.clip(1, np.where(has_order, defaults.CUT_FREEDOM, np.inf))
    # A feature that got in by the second way, or a pair, was not chosen by the test that casts the doubt.
    doubts = defaults.DOUBT_WEIGHT * np.append(screen.doubts * screen.admitted, 0)[owners]
    least = 1e-12 * curvature.total

    factors = np.ones(count)
    for _ in range(_ROUNDS):
        trial = ridges * factors[owners]
        covariance = np.linalg.inv(curvature.gram + np.diag(trial + least))
        coef = covariance @ pull
        # As much of a feature's fit as may be noise counts as spent.
        noise = doubts * np.maximum(coef * (curvature.gram @ coef), 0) / dispersions
        freedom = np.bincount(owners, choices * (1 - trial * covariance.diagonal()) + noise, count) * is_estimated
        penalty = np.bincount(owners, ridges * coef**2 / dispersions, count) * is_estimated
        common = (freedom.sum() + 1e-12) / (penalty.sum() + 1e-12)
        factors = np.where(is_estimated, (freedom + defaults.POOLING) / (penalty + defaults.POOLING / common), 1)
    return factors
