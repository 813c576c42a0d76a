"""Whether a model's rules keep a feature's declared shape."""

from collections.abc import Iterable

from icpath.model.conditions import Rule
from icpath.model.features import Feature
from icpath.tables.columns import Level

SHAPES = ("increasing", "decreasing", "monotone", "peak", "valley")


def keeps_shape(feature: Feature, rules: Iterable[Rule], pos_label: Level | None) -> bool:
    """Every rule is a step up or down at one cut. The shape holds if those come in a fitting order.

    With several classes and a `pos_label`, the other classes' scores must step the opposite way.
    """
    if feature.direction not in SHAPES:
        return True
    steps: dict[Level | None, set[tuple[int, bool]]] = {}
    for rule in rules:
        for condition in rule.conditions:
            main = feature.mask(condition) & (1 << feature.n_main) - 1 if condition.feature == feature.name else 0
            if main and rule.coef and main.bit_count() < feature.n_main:
                cut = main.bit_count() if main & 1 else feature.n_main - main.bit_count()
                rises = (rule.coef > 0) != bool(main & 1)
                mirrored = pos_label is not None and rule.label not in (None, pos_label)
                steps.setdefault(rule.label if pos_label is None else None, set()).add((cut, rises != mirrored))
    return all(_in_order(feature.direction, own) for own in steps.values())


def _in_order(direction: str, steps: set[tuple[int, bool]]) -> bool:
    ups, downs = [cut for cut, rises in steps if rises], [cut for cut, rises in steps if not rises]
    if direction in ("increasing", "decreasing"):
        return not (downs if direction == "increasing" else ups)
    if not (ups and downs):
        return True
    return max(ups) <= min(downs) if direction == "peak" else direction == "valley" and max(downs) <= min(ups)
