"""The number of rules for max_rules="auto", by cross-validation of the whole search."""

from dataclasses import replace

import numpy as np

from icpath.arrays import Floats
from icpath.binning.binned import Fold, loss_sums
from icpath.selection import defaults, guards, sizes
from icpath.selection.binned_table import BinnedTable
from icpath.selection.levels.banding import banded
from icpath.selection.search.scores import fit_scores
from icpath.solver.progress import Progress


def held_out_losses(table: BinnedTable, progress: Progress, rng: np.random.Generator) -> Floats:
    """The held-out mean loss of each size, from 0 up, in each fold."""
    folds, seed = sizes.CROSS_VALIDATION_FOLDS, int(rng.integers(2**31))
    guards.check_folds(table.counts, folds)
    quiet = replace(progress, solver=replace(progress.solver, callback=None))
    losses = np.zeros((folds, sizes.MOST_AUTO_RULES + 1))
    for place in range(folds):
        fold = Fold(seed, folds, place, is_kept=False, splits_copies=table.is_cross_table)
        others = replace(table, tasks=[replace(task, fold=fold) for task in table.tasks])
        others = banded(others, quiet, rng)
        for task, fitted in zip(table.tasks, fit_scores(others, sizes.MOST_AUTO_RULES, quiet, rng), strict=True):
            held_out = replace(task, fold=fold._replace(is_kept=True))
            weight = table.counts.weight - fitted.settings.marginals.total_weight
            own = [
                others.parts.total(loss_sums, held_out, fitted.up_to(size)).loss / weight
                for size in range(len(fitted.final.coef) + 1)
            ]
            losses[place] += np.pad(own, (0, losses.shape[1] - len(own)), mode="edge")
    return losses


def best_size(losses: Floats) -> int:
    """The smallest size whose held-out loss is hardly worse than the best's, fold by fold."""
    gaps = losses - losses[:, [losses.mean(axis=0).argmin()]]
    errors = gaps.std(axis=0, ddof=1) / np.sqrt(len(losses))
    return int(np.argmax(gaps.mean(axis=0) <= defaults.SIZE_TOLERANCE * errors))
