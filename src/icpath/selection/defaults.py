"""Every constant of the search, with its reason.

Those that bear on accuracy were chosen on the benchmark suites, mainly with seeds 1 to 6 of the folds. To measure one
again, change it and run benchmarks/accuracy.py --seed N; for the shortlist's sizes, benchmarks/speed.py too.
Costs are in units of log-likelihood, and sizes are total weights.
"""

import math

import numpy as np

from icpath.arrays import Array, Floats

# Sizes of models
MOST_NAMED_LEVELS = 64  # more names than this cannot be read as one line
MOST_RULES = 500  # when max_rules is None; a move's cost grows with the square of the rules
MOST_AUTO_RULES = 40  # about a page
CROSS_VALIDATION_FOLDS = 5  # customary; ten would double the time
SIZE_TOLERANCE = 0.25  # standard errors. A whole one, as is customary, leaves small tables with hardly a rule.
DUST = 0.01  # of the mean loss under a kink: a coefficient below this changes no prediction that matters

# The screen
SCREEN_BANDS = 6  # enough to see a hump, and few enough to keep power
# Shares of false_discovery. The first is the chance that any feature gets in falsely by the second way, and the
# other the chance that a feature of clear steps gets a false further cut.
SECOND_WAY_SHARE, FURTHER_CUT_SHARE = 0.25, 0.5
CURVE_DEGREE = 3  # a cubic follows a hump or an S; a higher degree begins to follow a step
CLEAR_STEP = 15.0  # a gain, over five standard errors, that is reported if a sign forbids it
DEGREE_EVIDENCE = 1.0  # what each degree of a smooth curve must explain: Akaike's price
STEP_BASE = 1.5  # what each step must explain, beside the price of naming its place
STEP_MARGIN, LEVEL_MARGIN = 1.0, 4.0  # by how much steps must win, since most real effects are smooth
FEW_STEPS = 4  # given enough rows, many steps beat any simple curve

# Costs of a smooth feature's cuts. They are low because its many small steps are all real; the ridge keeps them small.
LEAST_COST = 0.1  # enough that a rule which changes nothing leaves
CHOICE_COST, LEVEL_COST = 0.08, 0.06  # for the logarithm of the number of cheap cuts; for each level past two
OFF_GRID_COST = 3.0  # about the evidence that picks one place among the twenty or so between two quantiles
GRID_REACH = 0.35  # how far from a quantile a cheap cut may move to be round, in steps of the grid
DIGIT_COST = 0.5  # for each digit more than is usual among a feature's cuts
STRICT_DIGIT_COST = 2.0  # the same for a clear step: the gain that tells one place from another at the 5% level

# Ramps. As with cuts, a coarse grid of round quantiles is cheap, and knots between those need evidence.
FEWEST_KNOTS, MOST_KNOTS = 8, 48  # on the coarse grid; a scan's time grows with the square of the knots
FINE_KNOTS, MOST_FINE_KNOTS = 4, 64  # the fine grid has so many times more
FINE_KNOT_COST = 1.5  # half of OFF_GRID_COST: a knot that is a little off does less harm than such a cut
RAMP_CHOICE_COST = 0.15  # for each knot, times the logarithm of their number; an outer knot is no choice
STEP_BESIDE_RAMPS = 1.0  # Akaike's price. Where a ramp can follow a smooth effect, a small step is mostly noise.
FEWEST_SMOOTH_CUTS = 4  # with fewer, a feature's steps are its natural terms
STRICT_RAMP_COST = 1.0  # beside a cut's strict cost, for the choice of a width

# Bands of many levels
MOST_LEVEL_BANDS = 8  # with the neutral one, they keep 97% of the variance of normal effects
LEAST_BAND_SHARE = 0.005  # of what the column's bands gain so far: less is not worth a further line
LEAST_BAND_GAIN = 1.0  # Akaike's price
STANDING_OUT = 0.025  # the chance that any level of a column without an effect is believed on its own evidence
WORTH_A_NEW_PILOT = 0.01  # a column with a greater p-value explains too little to matter to the next
LEAST_CREDIBILITY = 0.02  # of a level of average weight, so that a column which must have a line can get one

# Shrinkage
# A rule's ridge is divided by 1 + (RIDGE_DECAY * d)**2, where d is its base-rate difference as a score.
# Weak rules are shrunk hard, and a strong one is not tempted to share its effect with a near copy.
RIDGE_DECAY = 0.6
# Rows without any effect that join each level before levels are lined up, so that a thin level does not land at
# an end by chance. What a model still misses is mostly noise, so lining up by that needs more of them.
LEVEL_PRIOR_FOR_RATES, LEVEL_PRIOR_FOR_SLOPES = 10.0, 150.0
# A kink has no curvature to plan with, so while rules are chosen it is rounded off over this share of the mean loss.
SMOOTHING = 0.5

# The shortlist of a move. Weighing it costs a pass whose time grows with the square of its length.
NEW_RULES = 8  # from as many features
NEW_PAIRS, PAIRS_A_CONDITION = 10, 2  # more than single rules, since many are near copies
SPARE_PAIRS = 4  # stay on the list, since their conditions are not tried again at once
PAIRED_CONDITIONS = 2  # conditions in use that are tried in pairs at each move; each costs a pass
WATCHED_FEATURES = 16  # unused features that are scanned between scans of them all

# Moves
LEAST_MOVE = 0.1  # a likelihood ratio of 1.1, which no one could tell from 1
REFIT_PRECISION = 1 / 3  # of the least move, so that a refit's own error cannot hide one
ROUGH_GAIN = 0.01  # ends a refit that only gives a start for more search
MOST_UNDERRATED = 3.0  # a Newton step promises at least half the true gain under these losses; the rest is a margin
RESTART_SHARE = 0.5  # of the rules that a restart keeps: enough to be quick, and few enough to end elsewhere
PROPOSALS = 3  # from one shortlist, each without what spoiled the one before; the last look tries all if there is room
LAST_NEW_RULES = 16  # on the shortlist of the last look
NEGLIGIBLE_ERROR = 0.5  # of the quadratic model, in log-likelihood: not worth an exact refit to settle
BUMP_EVIDENCE = 6.0  # beyond its two cuts' costs, since a feature offers hundreds of bumps
BUMPS = 3  # pairs of cuts that the last look tries
MOST_RESCANNED = 6  # in a full model of up to this many rules, the last look scans again without each
REPLACEMENTS = 3  # and refits exactly with the best of so many features
PAIRED_FEATURES = 512  # whose halves are crossed in search of a pair without main effects

# A budget of features: each trial is a whole search, so there are few.
NEWCOMERS = 2  # unused features that are tried in the place of each used one
MOST_SWEEPS = 4

# The article's candidates: scikit-learn's defaults for gradient boosting
STUMPS, LEARNING_RATE = 100, 0.1


def least_support(size: float) -> float:
    """The weight that each side of a rule needs. Thirty rows are more than a handful, however many others there are."""
    return min(0.3 * math.sqrt(size), size / 10, 30.0)


def ridge(size: float) -> float:
    """A fixed belief about rules' sizes, which more data outweighs. On tiny data it must not outweigh the data."""
    return min(14.0, size / 20)


def stepped_factor(size: float) -> float:
    """What multiplies RIDGE_DECAY for a feature of clear steps, whose ridge must not be worth sharing with a twin.

    It grows with the data, as the coefficient that separates two classes does.
    """
    return max(5.0, 1.1 * math.log(max(size, 1)))


def arrivals(size: int) -> int:
    """How many rules one move may add. The first shape all others, so they come singly; more at once saves passes."""
    return min(max(size, 1), 8)


def grid_size(size: float, strength: float, has_ramps: bool) -> int:
    """How many quantiles of a smooth feature are cheap to cut at.

    A stronger effect, in z, places cuts better. One that explains a third of the target by itself turns within a narrow
    range, which a coarse grid of cuts would step over, though a ramp would not.
    """
    explained = strength**2 / size
    return int(max(5, 0.7 * strength, math.sqrt(size) / 4, 40 * explained * (explained > 1 / 3 and not has_ramps)))


def independent_cuts(count: int, chance: float) -> float:
    """How many independent tests a feature's cuts are worth, since neighbouring ones nearly repeat each other.

    Miller and Siegmund (1982) give about z**2 * 5 for all cuts but the outer 1%, and z**2 is about -2 log(chance).
    """
    return 1 / (1 / count + 1 / (-10 * math.log(chance)))


def step_evidence(cuts: Array, has_order: Array) -> Floats:
    """What a cut must explain when steps are weighed against a smooth curve: the price of naming its place.

    Neighbouring cuts say much the same, so at most about a dozen places can be told apart.
    """
    return np.where(has_order, STEP_BASE + np.log(np.minimum(cuts, 12)), STEP_BASE + np.log(2) * cuts)


def crossing_evidence(features: int) -> float:
    """What two halves' interaction must promise to be scanned: more than the best of so many pairs does by chance."""
    return 2 * math.log(features) + 3


def pair_cost(size: float, null_loss: float) -> float:
    """Beside its conditions' costs: more on little data, and always enough to be worth the reading."""
    return 3 + 100 / math.sqrt(size) + 0.0007 * null_loss


def least_move(dispersion: float, objective: float) -> float:
    """What a change of rules must gain in the loss's units, or the search would dither."""
    return LEAST_MOVE * dispersion + 2e-5 * objective
