"""What each feature costs a row, as formulas that an export only has to spell and rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from icpath.explain.reasons import as_costs, baseline, baseline_costs, check_reason_count
from icpath.model.additive import AdditiveModel
from icpath.model.features import Feature
from icpath.model.formulas import Apply, Formula, Lookup
from icpath.model.lines.consolidation import slot_scores
from icpath.model.scores import Score
from icpath.model.terms import Rule, Term, changed
from icpath.tables.columns import Level


@dataclass(frozen=True)
class Reason:
    """A feature as a possible reason.

    Attributes
    ----------
    baseline : float
        The cost from which its own is measured.
    cost : Apply
        A sum that starts with the negated baseline, and adds in the order in which `RuleModel.reasons` does.
    wordings : tuple of dict
        The distinct ways in which its lines are worded, each with any "label" and "code".
    wording : Lookup or int
        A row's place among those.
    """

    feature: Feature
    baseline: float
    cost: Apply
    wordings: tuple[dict[str, str], ...]
    wording: Lookup | int


@dataclass(frozen=True)
class Ranking:
    """The `count` reasons of greatest positive cost. A tie goes to the earlier one.

    `sign` is 1 if a higher score costs more, and otherwise -1. `kinds` are those of wording that the model has.
    """

    count: int
    reasons: tuple[Reason, ...]
    sign: float
    kinds: tuple[str, ...]

    @property
    def outputs(self) -> dict[str, tuple[int, str]]:
        """Each output's rank, and its kind: "feature", "cost", "label" or "code"."""
        return {
            f"reason_{rank}" + f"_{kind}" * (kind != "feature"): (rank, kind)
            for rank in range(1, self.count + 1)
            for kind in ("feature", "cost", *self.kinds)
        }


def ranking_of(
    model: AdditiveModel, count: int, cutoff: float | None, reference: Any, adverse: str | None, label: Level | None
) -> Ranking:
    check_reason_count(count)
    part, kinds = model.part(label), model.presentation.kinds_of_wording
    means = baseline_costs(model, part, baseline(model, part, cutoff, reference, adverse), adverse)
    shares = as_costs(model, adverse, part.coef / [len(term.features) for term in part.terms])
    terms = [changed(term, coef=share) for term, share in zip(part.terms, shares.tolist(), strict=True)]
    reasons = (
        Reason(feature, mean, _cost(part, feature, terms, mean), *_wordings(part, feature, kinds))
        for feature, mean in zip(model.features, means.tolist(), strict=True)
    )
    return Ranking(int(count), tuple(reasons), float(np.sign(as_costs(model, adverse, np.ones(1))[0])), kinds)


def _cost(part: Score, feature: Feature, terms: list[Term], mean: float) -> Apply:
    own = [term for term in terms if feature.name in term.features]
    rules, slopes = [term for term in own if isinstance(term, Rule)], [t for t in own if not isinstance(t, Rule)]
    steps: list[Formula] = [Lookup(feature, tuple(slot_scores(feature, rules)))] * any(rule.merges for rule in rules)
    steps += [rule.coef * rule.formula(part.features) for rule in rules if not rule.merges]
    sums = (steps, [term.coef * term.formula(part.features) for term in slopes])
    return Apply("+", (0.0 - mean, *(each[0] if len(each) == 1 else Apply("+", tuple(each)) for each in sums if each)))


def _wordings(part: Score, feature: Feature, kinds: tuple[str, ...]) -> tuple[tuple[dict[str, str], ...], Lookup | int]:
    by_slot = [tuple(getattr(each, kind) or feature.name for kind in kinds) for each in part.slot_wordings(feature)]
    distinct = list(dict.fromkeys(by_slot))
    place = Lookup(feature, tuple(map(distinct.index, by_slot))) if len(distinct) > 1 else 0
    return tuple(dict(zip(kinds, texts, strict=True)) for texts in distinct), place
