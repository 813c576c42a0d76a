"""Whether a model's terms keep a feature's declared shape."""

from collections.abc import Iterable

from icpath.model.features import Feature
from icpath.model.terms import Term
from icpath.tables.columns import Level

BENDS = {"convex": 1, "concave": -1}  # the way in which the slope may change
SHAPES = ("increasing", "decreasing", "monotone", "peak", "valley", *BENDS)


def keeps_shape(feature: Feature, terms: Iterable[Term], pos_label: Level | None) -> bool:
    """The shape holds if the terms' rises and falls come in a fitting order.

    With several classes and a `pos_label`, the other classes' scores must step the opposite way.
    """
    if feature.direction not in SHAPES:
        return True
    if feature.direction in BENDS:
        return all(_bends_aright(feature, term, pos_label) for term in terms if term.coef)
    steps: dict[Level | None, set[tuple[int, bool]]] = {}
    for term in terms:
        mirrored = pos_label is not None and term.label not in (None, pos_label)
        for slot, rises in term.steps(feature) if term.coef else ():
            own = steps.setdefault(term.label if pos_label is None else None, set())
            own.add((slot, (rises == (term.coef > 0)) != mirrored))
    return all(_in_order(feature.direction, own) for own in steps.values())


def _bends_aright(feature: Feature, term: Term, pos_label: Level | None) -> bool:
    """From the feature's first cut to its last, the term has no step, and its slope changes only in the one way."""
    if not (steps := term.steps(feature)):
        return True
    if len(steps) != 2:
        return False
    mirrored = pos_label is not None and term.label not in (None, pos_label)
    low, high = sorted(slot for slot, _ in steps)
    bends_at_low = (steps[0][1] == (term.coef > 0)) == ((BENDS[feature.direction] > 0) != mirrored)
    return high >= feature.n_main - 1 if bends_at_low else low <= 1


def _in_order(direction: str, steps: set[tuple[int, bool]]) -> bool:
    ups, downs = [cut for cut, rises in steps if rises], [cut for cut, rises in steps if not rises]
    if direction in ("increasing", "decreasing"):
        return not (downs if direction == "increasing" else ups)
    if not (ups and downs):
        return True
    return max(ups) <= min(downs) if direction == "peak" else direction == "valley" and max(downs) <= min(ups)
