"""Whether a model keeps each of its constraints."""

from collections.abc import Iterator
from dataclasses import replace

from icpath.editing.edits.thin_lines import share_text, thin_lines
from icpath.editing.labelled import LabelledRows
from icpath.editing.values.constraints import holds, model_constraints
from icpath.model.lines.directions import SHAPES, keeps_shape
from icpath.review.verdicts.checks import Case, Check
from icpath.solver.constraints import Constraint
from icpath.solver.region.joined import constraint_name


def kept_constraints(data: LabelledRows, custom: list[Constraint]) -> Iterator[tuple[str, bool | None]]:
    """Each one's name, and whether it holds. That is None for one of the user's own that was not passed."""
    model, limits = data.model, data.model.limits
    for feature in model.features:
        if feature.direction in SHAPES:
            yield (
                f"direction {feature.direction!r} of {feature.name!r}",
                keeps_shape(feature, model.terms, model.pos_label),
            )
    if limits.max_rules is not None:
        yield f"max_rules={limits.max_rules}", all(len(part.terms) <= limits.max_rules for part in model.parts)
    if limits.max_features is not None:
        yield f"max_features={limits.max_features}", len(model.names) <= limits.max_features
    if limits.max_groups is not None:
        yield (
            f"MaxGroups({limits.max_groups})",
            len({dict(limits.groups).get(name, name) for name in model.names}) <= limits.max_groups,
        )
    others: dict[str, bool] = {}
    stored = replace(data, model=replace(model, limits=replace(limits, custom=())))
    for part in model.parts:
        for each in model_constraints(stored, part, custom, refitting=False)[len(part.terms) :]:
            others[constraint_name(each)] = others.get(constraint_name(each), True) and holds(each, part.coef)
    yield from others.items()
    thin = {line.limit for line in thin_lines(model)}
    yield from ((f"{share_text(each)}, in training", each not in thin) for each in limits.shares)
    yield from ((name, None) for name in limits.custom if name not in others)


def constraint_checks(kept: list[tuple[str, bool | None]]) -> Iterator[Check]:
    cases = [
        Case(subject=name, measure="", value=not holds, upper=0, fault=f"Broken: {name}", advice="Refit.", topic=name)
        for name, holds in kept
        if holds is not None
    ]
    if cases:
        yield Check("declared constraints hold", cases, "constraint")
    yield from (Check.skipped(name, "Pass it in constraints.") for name, holds in kept if holds is None)
