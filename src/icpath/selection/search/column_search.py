"""The article's search: every candidate rule is a column, and the descent moves one at a time."""

from dataclasses import dataclass, replace

import numpy as np

from icpath import _kernels
from icpath.arrays import Array, Floats
from icpath.binning.candidates import Candidates
from icpath.binning.directions import BASE_RATE, CLOSED
from icpath.binning.rule_rows import RuleMatrix, RulePosition
from icpath.model.packing import NO_RULES, PackedRules, PackedScore
from icpath.selection.search.settings import SearchSettings
from icpath.solver.descent import Problem
from icpath.solver.limits import MaxColumns, MaxGroups
from icpath.solver.progress import Progress
from icpath.solver.region.joined import Region
from icpath.solver.runs import run
from icpath.solver.solution import Solution, Step


@dataclass(frozen=True, eq=False)
class _AllCandidates(RuleMatrix):
    """Each rule holds on a run of its feature's order, so one histogram gives every gradient."""

    order: Array
    places: Array
    starts: Array
    ends: Array

    def sums(self, histograms: Floats) -> Floats:
        running = np.zeros((len(self.order), self.order.shape[1] + 1))
        np.cumsum(np.take_along_axis(histograms, self.order, axis=1), axis=1, out=running[:, 1:])
        return running[self.places, self.ends] - running[self.places, self.starts]

    def transpose_times(self, vector: Floats) -> Floats:
        histograms, used = np.zeros((*self.order.shape, 2)), np.unique(self.places)
        found = np.empty((len(used), *histograms.shape[1:]))
        _kernels.histograms(self.part.bins, used, np.column_stack([vector, vector]), found)
        histograms[used] = found
        return self.sums(histograms[..., 0])


def _candidates(settings: SearchSettings) -> tuple[_AllCandidates, Array]:
    """Both sides of each open cut, and each special or missing bin, with the sign that it may have."""
    cuts, marginals, runs = settings.cuts, settings.marginals, []
    for place, (feature, outside) in enumerate(zip(marginals.features, cuts.outside_signs.tolist(), strict=True)):
        count = len(cuts.ordered_bins(place))
        for cut, step in enumerate(cuts.steps[place, : count - 1].tolist(), 1):
            if step != CLOSED and marginals.totals[place, cuts.order[place, cut - 1], 0] > 0:
                runs += [(place, 0, cut, -step if abs(step) == 1 else step), (place, cut, count, step)]
        if outside != CLOSED:
            runs += [(place, slot, slot + 1, outside) for slot in range(count, feature.missing_slot + 1)]
    places, starts, ends, declared = np.array(runs, dtype=np.int64).reshape(-1, 4).T
    matrix = _AllCandidates(marginals.parts.whole, NO_RULES, cuts.order.astype(np.intp), places, starts, ends)
    weight, excess = matrix.sums(marginals.totals[..., 0]), matrix.sums(marginals.totals[..., 1])
    supported = cuts.supports(np.minimum(weight, marginals.total_weight - weight))
    kept = supported & ((declared != BASE_RATE) | (np.abs(excess) > marginals.least_excess))
    kept &= settings.screen.admitted[places]
    places, starts, ends = places[kept], starts[kept], ends[kept]

    ranks = np.full((len(cuts.order), 256), -1, dtype=np.int16)
    ranks[:, : marginals.width] = np.argsort(cuts.order, axis=1)
    rules = PackedRules.of_singles(places, (ranks[places] >= starts[:, None]) & (ranks[places] < ends[:, None]))
    signs = np.where(declared == BASE_RATE, np.sign(excess), declared)[kept].astype(np.int8)
    return replace(matrix, rules=rules, places=places, starts=starts, ends=ends), signs


def search_columns(
    settings: SearchSettings, max_rules: int | None, intercept: float, progress: Progress, rng: np.random.Generator
) -> tuple[dict[int, PackedScore], RulePosition, Solution]:
    """The best rules met at each size, the final ones, and the record of the descent."""
    marginals, table = settings.marginals, settings.table
    matrix, signs = _candidates(settings)
    constraints = settings.limits.constraints(marginals, matrix.rules, signs)
    if max_rules is not None:
        constraints.append(MaxColumns(max_rules))
    if table.max_groups is not None:
        constraints.append(MaxGroups(table.max_groups, table.groups[matrix.places].tolist()))
    rows = matrix.rows(marginals.task)
    problem = Problem(
        rows, Region(len(signs), constraints), settings.least_gain, settings.prior.ridges[0], max_step=settings.max_step
    )
    solution = run(problem, rows.place(problem.region.feasible_start(np.zeros(len(signs))), intercept), progress, rng)

    def score(step: Step) -> PackedScore:
        (used,) = step.coef.nonzero()
        return PackedScore(matrix.rules[used], step.coef[used], step.intercept)

    last_of_size = {int(np.count_nonzero(step.coef)): step for step in solution.path}
    rules, coef, intercept = score(solution.path[-1])
    terms = Candidates(rules, np.sign(coef).astype(np.int8), np.zeros((len(coef), 3)))
    final = settings.null.rows.over(terms).place(coef, intercept)
    return {size: score(step) for size, step in last_of_size.items()}, final, solution
