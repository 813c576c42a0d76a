"""What each feature costs a row, as formulas that an export only has to spell and rank."""

from dataclasses import dataclass
from typing import Any

from icpath.explain.reasons import as_costs, baseline, baseline_costs, check_reason_count, high_is_bad, slot_words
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
    words : dict
        Its "feature", its "label" and its "code", each as a lookup whose values are text.
    """

    feature: Feature
    baseline: float
    cost: Apply
    words: dict[str, Lookup]

    def wording(self, kind: str) -> Any:
        """The lookup, or its text if that is the same for every row."""
        first, *others = set(self.words[kind].by_slot)
        return self.words[kind] if others else first


@dataclass(frozen=True)
class Ranking:
    """The `count` reasons of greatest positive cost. A tie goes to the earlier one.

    `high_is_bad` speaks of the score. `kinds` are those of wording that the model has.
    """

    count: int
    reasons: list[Reason]
    high_is_bad: bool
    kinds: tuple[str, ...]

    @property
    def outputs(self) -> dict[str, tuple[int, str]]:
        """Each output's rank, and its kind: "feature", "cost", "label" or "code"."""
        return {
            f"reason_{rank}_{kind}".removesuffix("_feature"): (rank, kind)
            for rank in range(1, self.count + 1)
            for kind in ("feature", "cost", *self.kinds)
        }


def ranking_of(
    model: AdditiveModel, count: int, cutoff: float | None, reference: Any, adverse: str | None, label: Level | None
) -> Ranking:
    check_reason_count(count)
    part = model.part(label)
    means = baseline_costs(model, part, baseline(model, part, cutoff, reference, adverse), adverse)
    shares = as_costs(model, adverse, part.coef / [len(term.features) for term in part.terms])
    terms = [changed(term, coef=share) for term, share in zip(part.terms, shares.tolist(), strict=True)]
    reasons = []
    for feature, mean in zip(model.features, means.tolist(), strict=True):
        words = {kind: Lookup(feature, slot_words(part, kind, feature)) for kind in ("feature", "label", "code")}
        own = [term for term in terms if feature.name in term.features]
        reasons.append(Reason(feature, mean, _cost(part, feature, own, mean), words))
    return Ranking(int(count), reasons, high_is_bad(model, adverse), model.presentation.kinds_of_wording)


def _cost(part: Score, feature: Feature, terms: list[Term], mean: float) -> Apply:
    """The rules and the slopes are each added up apart, as the kernel does."""
    steps, slopes = list[Formula](), list[Formula]()
    rules = [term for term in terms if isinstance(term, Rule) and term.merges]
    if rules:
        steps.append(Lookup(feature, tuple(slot_scores(feature, rules))))
    for term in terms:
        if term not in rules:
            (steps if isinstance(term, Rule) else slopes).append(term.coef * term.formula(part.features))
    sums = (each[0] if len(each) == 1 else Apply("+", tuple(each)) for each in (steps, slopes) if each)
    return Apply("+", (0.0 - mean, *sums))
