"""Whether a refit has done what its edits asked, within the model's budgets."""

from collections.abc import Sequence

from icpath.editing.edits.base import Edit, noun_for_terms
from icpath.editing.edits.cuts import AddCut, MoveCut, RemoveCut, SetCuts
from icpath.editing.edits.features import AddFeature, SetDirection
from icpath.editing.edits.groups import Regroup
from icpath.editing.edits.line_limits import Favour
from icpath.editing.edits.pins import Pin, pinned_place, pinned_score, pinned_text
from icpath.editing.edits.steps import step_cuts
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.lines.directions import keeps_shape
from icpath.model.terms import Term


class BudgetError(ConstraintError):
    """The edits need at least `needed` as max_rules."""

    needed: int


def check_budgets(model: AdditiveModel) -> None:
    if (budget := broken_budget(model)) is None:
        return
    message, size = f"That would break {budget}.", max(len(part.terms) for part in model.parts)
    if model.limits.max_rules is None or size <= model.limits.max_rules:
        raise ConstraintError(message)
    error = BudgetError(message)
    error.needed = size
    raise error


def broken_budget(model: AdditiveModel) -> str | None:
    """Words for a budget that the model's terms exceed."""
    limits, size = model.limits, max(len(part.terms) for part in model.parts)
    used = {name for term in model.terms for name in term.features}
    if limits.max_rules is not None and size > limits.max_rules:
        return f"max_rules={limits.max_rules}, with {size} {noun_for_terms(model)}s. Raise max_rules, or drop a feature"
    if limits.max_features is not None and len(used) > limits.max_features:
        return f"max_features={limits.max_features}, with {len(used)} features"
    groups = {dict(limits.groups).get(name, name) for name in used}
    if limits.max_groups is not None and len(groups) > limits.max_groups:
        return f"MaxGroups({limits.max_groups}), with {len(groups)} groups"
    return None


def check_outcome(before: AdditiveModel, edited: AdditiveModel, refitted: AdditiveModel, edits: Sequence[Edit]) -> None:
    """A single cut that was asked for must count, a feature must too, and every pin and shape must hold."""

    def named(kinds: tuple[type[Edit], ...]) -> set[str]:
        return {edit.feature for edit in edits if isinstance(edit, kinds)}

    counting = [term for term in refitted.terms if term.coef]
    others = {edit.feature for edit in edits if not isinstance(edit, AddCut | MoveCut | RemoveCut | Pin)}
    known = _cuts(before, before.terms) | _cuts(refitted, counting)
    for (name, *place), term in _cuts(edited, edited.terms).items():
        if name in named((AddCut, MoveCut)) - others and (name, *place) not in known:
            raise ConstraintError(
                f"The {noun_for_terms(edited)} {term.line_text(edited.by_name)} would point against the direction "
                f"{edited.feature(str(name)).direction!r} of {name!r}, or would add nothing."
            )
    wanted = named((AddFeature, SetDirection, SetCuts, Regroup)) - named((Favour, Pin))
    for name in (name for name in edited.names if name in wanted):
        if any(name in term.features for term in edited.terms) and not any(name in term.features for term in counting):
            direction = edited.feature(name).direction
            raise ConstraintError(
                f"Beside the other features, every line of {name!r} would point against its direction {direction!r}, "
                f"or would add nothing.{' The direction free lets it go either way.' * (direction != 'free')}"
            )
    for pin in edited.pins:
        if pin.feature not in refitted.by_name and abs(pinned_score(edited, pin)) > 1e-9:
            line = pinned_place(edited.part(pin.label), pin)
            raise ConstraintError(f"No line would be left for the pin of {line} at {pinned_text(edited, pin)}.")
    for feature in refitted.features:
        if not keeps_shape(feature, refitted.terms, refitted.pos_label):
            raise ConstraintError(f"The edits would break the direction {feature.direction!r} of {feature.name!r}.")


def _cuts(model: AdditiveModel, terms: Sequence[Term]) -> dict[tuple[object, ...], Term]:
    found: dict[tuple[object, ...], Term] = {}
    for term in terms:
        for feature in (each for each in map(model.feature, term.features) if each.kind != "category"):
            cuts = term.cuts(feature.name) | step_cuts(feature, term)
            found |= {(feature.name, cut, term.label): term for cut in cuts}
    return found
