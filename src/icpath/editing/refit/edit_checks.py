"""Whether a refit has done what its edits asked, within the model's budgets."""

import itertools
from collections.abc import Sequence

from icpath.editing.edits.base import Edit, noun_for_terms
from icpath.editing.edits.cuts import AddCut, MoveCut, RemoveCut, SetCuts
from icpath.editing.edits.features import AddFeature, SetDirection
from icpath.editing.edits.groups import Regroup
from icpath.editing.edits.line_limits import Favour
from icpath.editing.edits.pins import Pin, pinned_score
from icpath.editing.values.constraints import pin_name
from icpath.editing.values.holding import kept_directions
from icpath.errors import ConstraintError
from icpath.model.additive import AdditiveModel
from icpath.model.neutral import pins_on_terms
from icpath.model.terms import Term


def check_budget(model: AdditiveModel, max_rules: int | None) -> None:
    """One that the user named beside the edits is a limit."""
    if max_rules is not None and (size := max(part.size for part in model.parts)) > max_rules:
        raise ConstraintError(
            f"That would break max_rules={max_rules}, with {size} {noun_for_terms(model)}s. "
            "Raise max_rules, or drop a feature."
        )


def check_pins_agree(model: AdditiveModel) -> None:
    """Two pins may have come to lie on one line, or on one slope that cannot pass through both."""
    for part in model.parts:
        for first, second in itertools.combinations(pins_on_terms(model, part), 2):
            places, values = (first.at, second.at), [pinned_score(model, pin) for pin in (first, second)]
            if first.feature == second.feature and part.shapes[first.feature].solved(places, values) is None:
                raise ConstraintError(
                    f"These constraints cannot hold together: {pin_name(model, first)} and {pin_name(model, second)}."
                )


def check_outcome(before: AdditiveModel, edited: AdditiveModel, refitted: AdditiveModel, edits: Sequence[Edit]) -> None:
    """A single cut that was asked for must count, a feature must too, and every pin and shape must hold."""

    def named(kinds: tuple[type[Edit], ...]) -> set[str]:
        return {edit.feature for edit in edits if isinstance(edit, kinds)}

    counting = [term for term in refitted.terms if term.coef]
    others = {edit.feature for edit in edits if not isinstance(edit, AddCut | MoveCut | RemoveCut | Pin)}
    known = _cuts(before, before.terms) | _cuts(refitted, counting)
    for (name, *place), term in _cuts(edited, edited.terms).items():
        if name in named((AddCut, MoveCut)) - others and (name, *place) not in known:
            pins = "".join(f" beside {pin_name(edited, pin)}," for pin in edited.pins if pin.feature == name)
            raise ConstraintError(
                f"The {noun_for_terms(edited)} {term.line_text(edited.by_name)} would point against the direction "
                f"{edited.feature(str(name)).direction!r} of {name!r},{pins} or would add nothing."
            )
    wanted = named((AddFeature, SetDirection, SetCuts, Regroup)) - named((Favour, Pin))
    for name in (name for name in edited.names if name in wanted):
        if any(name in term.features for term in edited.terms) and not any(name in term.features for term in counting):
            direction = edited.feature(name).direction
            cure = "" if direction == "free" else " The direction free lets it go either way."
            raise ConstraintError(
                f"Beside the other features, every line of {name!r} would point against its direction {direction!r}, "
                f"or would add nothing.{cure}"
            )
    for pin in edited.pins:
        if pin.feature not in refitted.by_name and abs(pinned_score(edited, pin)) > 1e-9:
            raise ConstraintError(f"No line would be left for {pin_name(edited, pin)}.")
    for name, is_kept in kept_directions(refitted):
        if not is_kept:
            raise ConstraintError(f"The edits would break the {name}.")


def _cuts(model: AdditiveModel, terms: Sequence[Term]) -> dict[tuple[object, ...], Term]:
    found: dict[tuple[object, ...], Term] = {}
    for term in terms:
        for name in term.features:
            cuts = term.cuts(name) | model.parts[0].shapes[name].steps_of(term)
            found |= {(name, cut, term.label): term for cut in cuts}
    return found
