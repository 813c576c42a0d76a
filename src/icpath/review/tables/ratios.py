"""Odds or hazard ratios as a paper gives them: each line against its feature's reference line."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from icpath.arrays import Floats
from icpath.model.lines.consolidation import Line
from icpath.model.scores import Score
from icpath.review.outcomes.base import Outcomes
from icpath.review.statistics.estimates import Estimate
from icpath.review.tables.effects import (
    effects_of,
    is_on_a_slope,
    is_ordinary,
    line_matrix,
    why_no_effects,
)
from icpath.tables.frames import Table


@dataclass(frozen=True)
class LogRatio:
    """The model's `own`, and as it is `refitted` with no constraint, shrinkage or rounding."""

    line: Line
    own: float
    refitted: Estimate


def reference_lines(part: Score) -> dict[tuple[str, ...], Line]:
    """Of each feature's flat lines of ordinary values, that which scores nearest to 0; of several, the commonest."""
    flat = [line for line in part.lines if line.slots and not (line.rise or line.evidence)]
    ordinary = [line for line in flat if is_ordinary(part, line)]
    best_last = sorted(ordinary, key=lambda line: (-abs(line.score), line.tally.weight))
    return {line.features: line for line in best_last}


def log_ratios(outcomes: Outcomes, table: Table) -> Iterator[LogRatio]:
    """A slope counts from its start to its end or per unit, and a pair against the rows for which it does not hold."""
    if why_no_effects(outcomes.model) or not outcomes.events()[0]:
        return
    part = outcomes.model.parts[0]
    # Lines may share a term, or have none. So each gets a column of its own too.
    apart = [line for line in part.lines if line.slots and not is_on_a_slope(part, line)]
    rows, slotted, matrix = line_matrix(outcomes.model, part, table, apart)
    fit = outcomes.response(0, outcomes.loss).take(rows).moved(-part.collar_change(slotted)).fit(matrix)
    by_terms, references = {each.line.text: each.contrast for each in effects_of(part)}, reference_lines(part)

    def contrast_of(line: Line) -> Floats:
        of_terms = by_terms.get(line.text, np.zeros(len(part.terms)))
        return np.concatenate([[0.0], of_terms, [each is line for each in apart]])

    for line in (line for line in part.lines if not line.evidence):
        contrast = contrast_of(line)
        if line.slots and not line.rise:
            if references.get(line.features, line) is line:
                continue
            contrast -= contrast_of(references[line.features])
        own = float(contrast[1 : 1 + len(part.terms)] @ part.coef)
        yield LogRatio(line, own, fit.estimate(contrast, own))
