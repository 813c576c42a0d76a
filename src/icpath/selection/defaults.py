"""The tuning constants of the search, each with its reason.

Judge a change by the tests, and by benchmarks/accuracy.py, truth.py, tariffs.py and release.py.
Costs and gains are in units of log-likelihood, and sizes in observations.
"""

import math

# The screen
SCREEN_BANDS = 6  # enough to see a hump, and few enough to keep power
MOST_DOUBT = 0.75  # beyond Benjamini and Hochberg's discoveries, none is admitted that is likelier to be noise
FEWEST_COUNTED = 15  # false_discovery is a share of at least so many features, or a narrow table could risk none
STRICT_SHARE = 0.25  # of false_discovery: the chance of a false line where each must be significant by itself
CURVE_DEGREE = 3  # a cubic follows a hump or an S; a higher degree begins to follow a step

# Evidence
SIGNIFICANCE = 0.05  # at which a thin level, a code or the missing values are believed on their own rows
CLEAR_GAIN = 6.0  # three and a half standard errors: what a pair, a spike or a step that is reported must show
PLACE_COST = 3.0  # about the evidence that picks one place among twenty: for a cut off the grid, or to be a true step
NEGLIGIBLE_GAIN = 0.1  # a likelihood ratio of 1.1, which no one could tell from 1

# Cuts and knots
COARSEST_GRID, GRID_SCALE = 6, 2.5  # see `grid_size`
GRID_REACH = 0.3  # how far from a quantile a cheap cut may move to be round, in steps of the grid
FREE_DIGITS, MOST_DIGITS = 1.5, 2.0  # a cut so much rounder than the median is free; none pays for more digits
KNOTS = 48  # on one feature, beside the cheap ones; a scan's time grows with their square
SUPPORT_SCALE, MOST_SUPPORT = 0.3, 30.0  # see `least_support`

# Shrinkage
RIDGE = 14.0  # of a weak effect before the data speak: a standard deviation of 0.27 in log-odds
POOLING = 8.0  # each feature's ridge is drawn to the common one by a prior of so many degrees of freedom
CUT_FREEDOM = 2.5  # the degrees of freedom that a cut spends, on its place and its height
DOUBT_WEIGHT = 2.5  # times a feature's doubt: the share of its fit that is put down to its having passed the screen
SIZE_TOLERANCE = 0.25  # standard errors. A whole one, as is customary, leaves small tables with hardly a rule.

# Losses with a kink, in units of the mean loss
SMOOTHING = 0.5  # a kink has no curvature to plan with, so it is rounded off over this width while rules are chosen
NEGLIGIBLE_COEFFICIENT = 0.01  # a coefficient below this changes no prediction that matters

# The work of a move
SHORTLIST = 8  # new rules that are weighed together, in a pass whose time grows with the square of their number
WATCHED_FEATURES = 16  # unused features that are scanned between scans of them all
TRIALS = 3  # how many of the best candidates get an exact trial, or a pass of their own
FIRST_RULE_SHARE = 0.25  # of a feature's gain, its best rule has at least this: 0.64 of a line's, 0.3 of a parabola's
MOST_RESCANNED = 6  # in a full model of up to this many rules, the last look scans again without each
NEGLIGIBLE_SHARE = 2e-5  # of the loss: on many rows, a smaller gain is not worth a pass
PILOT_SHARE = 0.1  # of what it explains: a full pilot model ends with a move that gains less


def least_support(size: float) -> float:
    """The weight that each side of a rule needs. Thirty rows are more than a handful, however many others there are."""
    return min(SUPPORT_SCALE * math.sqrt(size), MOST_SUPPORT)


def least_weight(min_support: float | None, weight: float, observations: float) -> float:
    """The same, or the user's own, in units of weight. Those are observations if weights are copies."""
    least = least_support(observations) if min_support is None else min_support
    return max(least / observations, 1e-9) * weight


def grid_size(strength: float) -> int:
    """Into how many quantiles a smooth feature's cheap cuts part it, given its effect's z-score.

    With k steps, a staircase's squared bias falls as z**2 / k**2 and its variance grows as k.
    So the best k is proportional to z**(2/3).
    """
    return int(max(COARSEST_GRID, GRID_SCALE * strength ** (2 / 3)))


def least_move(dispersion: float, objective: float) -> float:
    """What a change of rules must gain in the loss's units, or the search would dither."""
    return NEGLIGIBLE_GAIN * dispersion + NEGLIGIBLE_SHARE * objective
