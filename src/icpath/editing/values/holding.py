"""Whether a model keeps each of its constraints. Audits, imports and recalibrations all ask here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from icpath.editing.edits.base import with_limits
from icpath.editing.edits.gaps import excess_gap, gap_text
from icpath.editing.edits.thin_lines import share_text, thin_lines
from icpath.editing.labelled import LabelledRows
from icpath.editing.values.constraints import holds, model_constraints
from icpath.model.additive import AdditiveModel
from icpath.model.lines.directions import SHAPES, keeps_shape
from icpath.model.neutral import without_neutral
from icpath.model.table.figures import collar_text
from icpath.solver.constraints import Constraint
from icpath.solver.region.joined import constraint_name


def budgets(model: AdditiveModel) -> dict[str, tuple[int, int]]:
    """By name, each that the model has, and how much of it the terms need."""
    limits, used = model.limits, {name for term in model.terms for name in term.features}
    needs = {
        "max_rules": max(part.size for part in model.parts),
        "max_features": len(used),
        "max_groups": len({dict(limits.groups).get(name, name) for name in used}),
    }
    return {name: (getattr(limits, name), need) for name, need in needs.items() if getattr(limits, name) is not None}


def with_budgets_raised(model: AdditiveModel) -> tuple[AdditiveModel, list[str]]:
    """To what the model's terms need, and words for each that was raised."""
    texts = []
    for name, (budget, need) in budgets(model).items():
        if need > budget:
            model = with_limits(model, **{name: need})
            texts.append(f"Raised {name} from {budget} to {need}, as the edits need.")
    return model, texts


def kept_directions(model: AdditiveModel) -> Iterator[tuple[str, bool]]:
    for feature in (each for each in model.features if each.direction in SHAPES):
        terms = [term for part in model.parts for term in part.shapes[feature.name].terms]
        yield f"direction {feature.direction!r} of {feature.name!r}", keeps_shape(feature, terms, model.pos_label)


def kept_constraints(data: LabelledRows, custom: Sequence[Constraint]) -> Iterator[tuple[str, bool | None]]:
    """Each one's name, and whether it holds. That is None for one of the user's own that was not passed."""
    model, limits = without_neutral(data.model), data.model.limits
    yield from kept_directions(model)
    for name, (budget, need) in budgets(model).items():
        yield f"MaxGroups({budget})" if name == "max_groups" else f"{name}={budget}", need <= budget
    if ends := model.parts[0].collar:
        scores = model.parts[0].values(data.rows)
        yield f"the collar that holds {collar_text(model)}", bool(ends[0] <= scores.min() and scores.max() <= ends[1])
    for gap in limits.gaps:
        if gap.column in data.batch.table and data.are_recorded:  # on any other rows it differs by chance
            yield gap_text(model, gap), not excess_gap(data, gap)
    others: dict[str, bool] = {}
    stored = replace(data, model=with_limits(model, custom=(), gaps=()))
    for part in model.parts:
        for each in model_constraints(stored, part, custom, refitting=False)[len(part.terms) :]:  # past the signs
            others[constraint_name(each)] = others.get(constraint_name(each), True) and holds(each, part.coef)
    yield from others.items()
    thin = {line.limit: line.text for line in thin_lines(model)}
    yield from ((f"{share_text(each)}, in {thin.get(each, 'training')}", each not in thin) for each in limits.shares)
    yield from ((name, None) for name in limits.custom if name not in others)


def broken_constraint(data: LabelledRows, custom: Sequence[Constraint] = ()) -> str | None:
    """The name of the first."""
    return next((name for name, is_kept in kept_constraints(data, custom) if is_kept is False), None)
