"""One case, picked from the rows or typed: its score and its reasons."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from icpath.editing.edits.base import figure_of
from icpath.errors import InputError, warn
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.features import Feature, SlottedRows
from icpath.model.lines.places import position
from icpath.model.survival import survival_of
from icpath.model.table.figures import percent_text
from icpath.model.table.layout import sections
from icpath.model.table.risks import groups_of, has_groups
from icpath.review.explore.sides import can_be_cut, shift_between
from icpath.review.results import Figure, Section, figure_text
from icpath.review.tables.decisions import accepted
from icpath.rule_model import RuleModel
from icpath.tables.columns import Column, Level, Levels, Numbers, from_objects
from icpath.tables.frames import Table, as_table
from icpath.tables.text import cell_text
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.views.decisions import SideNames
from icpath.workbench.views.overview import section_view
from icpath.workbench.views.predictions import prediction_at, score_behind

_REASONS, _MOST_SUGGESTED = 4, 200


def case_view(
    bench: Workbench, now: Snapshot, number: int, typed: Mapping[str, str], prediction: int, cutoff: float | None
) -> dict[str, Any]:
    """The file's row `number`, counted from 1, with any values `typed` over its own.

    There is a field for each column that the starting or the current model reads, even if the case cannot be scored.
    """
    model, file = now.current, bench.judged.file
    if not 1 <= number <= file.height:
        raise InputError(f"The rows of {bench.judged_file} are numbered from 1 to {file.height:,}.")
    row, features = as_table(file[number - 1]), now.start.by_name | model.by_name
    levels = {name: list(feature.slot_of_level) for name, feature in features.items()} | _strata(model)
    used = [*model.columns, *_strata(model)]
    names = list(dict.fromkeys([*used, *now.start.columns]))
    fields = [_field(name, row[name], levels.get(name, [])) | {"isFormer": name not in used} for name in names]
    found = {"count": file.height, "file": bench.judged_file, "fields": fields}
    try:
        columns = {
            name: _typed(name, typed[name], features.get(name), levels.get(name, [])) for name in names if name in typed
        }
        case = Table(row.names, 1, lambda _, name: columns[name] if name in columns else row[name])
        return found | {"sections": [section_view(each) for each in _scored(bench, now, case, prediction, cutoff)]}
    except InputError as error:
        warn(str(error))
        return found | {"sections": []}


def _scored(bench: Workbench, now: Snapshot, case: Table, prediction: int, cutoff: float | None) -> list[Section]:
    model, horizons = now.current, bench.horizons
    start, current = (bench.judged.outcomes(each) for each in (now.start, model))
    index = score_behind(model, prediction_at(current, prediction)).index
    before, after = (_verdict(each, case, horizons, each is model) for each in (now.start, model))
    if cutoff is not None and can_be_cut(current):
        before["at the cut-off"] = _side(now.start, case, shift_between(start, current), cutoff)
        after["at the cut-off"] = _side(model, case, 0.0, cutoff)
    figures = [{"": name, "start": Figure(before.get(name, "")), "now": Figure(after[name])} for name in after]
    return [Section("Its score", figures), _reasons(model, case, index), _parts(model, case, index)]


def _strata(model: AdditiveModel) -> dict[str, list[Level]]:
    """The column, if there is one, that is no feature but bears on a risk."""
    name = model.target.timing and model.target.timing.strata
    return {name: [each.stratum for each in model.baselines if each.stratum is not None]} if name else {}


def _field(name: str, column: Column, levels: list[Level]) -> dict[str, Any]:
    options = [level_text(level) for level in levels[:_MOST_SUGGESTED]]
    return {"name": name, "text": name_text(name), "value": _text(column), "options": options}


def _text(column: Column) -> str:
    if column.missing()[0]:
        return ""
    if isinstance(column, Levels):
        return level_text(column.levels[column.codes[0]])
    return number_text(float(column.values[0]), column.is_date)


def _typed(name: str, text: str, feature: Feature | None, known: list[Level]) -> Column:
    """Nothing is a missing value. A level is written as the table has it."""
    if not (text := text.strip()):
        return Numbers(name, np.array([math.nan]))
    if feature and feature.kind == "date":
        return Numbers(name, np.array([position(feature, text)]), is_date=True)
    levels = {level_text(level): level for level in known}
    if text in levels or (feature.value_type == "text" if feature else any(isinstance(each, str) for each in known)):
        return from_objects(name, [levels.get(text, text)])
    if feature and feature.value_type == "boolean":
        raise InputError(f"{name!r} is true or false, not {text!r}.")
    try:
        return Numbers(name, np.array([float(text)]))
    except ValueError:
        raise InputError(f"{name!r} holds numbers, such as 1250.5, not {text!r}.") from None


def _verdict(model: AdditiveModel, case: Table, horizons: tuple[float, ...], warns: bool) -> dict[str, str]:
    target, rows = model.target, model.rows_of(case, "warn" if warns else "ignore")
    scores = model.scores(rows)
    if model.points:
        found = {"points": str(model.points_of(scores)[0])}
    else:
        names = ["score" if label is None else f"score of {level_text(label)}" for label in target.labels]
        found = dict(zip(names, map(cell_text, scores.ravel().tolist()), strict=True))
    if target.link.gives_probabilities:
        for label, chance in zip(model.classes, model.probabilities(scores)[0].tolist(), strict=True):
            if len(model.classes) > 2 or label == model.pos_label:
                found[f"chance of {name_text(target.name)} = {level_text(label)}"] = percent_text(chance)
    elif model.classes:
        found["class"] = level_text(model.classes[model.class_indices(scores)[0]])
    else:
        name = "relative hazard" if horizons else target.loss.predicted(name_text(target.name))
        found[name] = cell_text(float(model.predictions(scores)[0]))
    found |= _risks(model, rows, horizons) if horizons else {}
    return found | ({"risk group": str(groups_of(model, scores)[0])} if has_groups(model) else {})


def _risks(model: AdditiveModel, rows: SlottedRows, horizons: tuple[float, ...]) -> dict[str, str]:
    try:
        risks = (1 - survival_of(model, rows, np.array(horizons))[0]).tolist()
    except InputError as error:  # a stratum without a baseline still has a score
        warn(str(error))
        risks = [math.nan] * len(horizons)
    texts = (figure_text(risk, is_share=True) or "unknown" for risk in risks)
    return {f"risk by {number_text(time)}": text for time, text in zip(horizons, texts, strict=True)}


def _side(model: AdditiveModel, case: Table, shift: float, cutoff: float) -> str:
    names, scores = SideNames.of(model), model.scores(model.rows_of(case, "ignore")) + shift
    return (names.lower if accepted(model, scores, cutoff)[0] else names.upper).removeprefix("on the ")


def _reasons(model: AdditiveModel, case: Table, index: int) -> Section:
    rows = []
    if model.features:
        (found,) = (
            RuleModel(model).reasons(case, _REASONS, label=model.parts[index].label, on_unseen="ignore").to_dicts()
        )
        for key in (f"reason_{rank + 1}" for rank in range(_REASONS)):
            if found[key] is not None:
                words = {kind: found[f"{key}_{kind}"] for kind in model.presentation.kinds_of_wording}
                cost = Figure(f"{found[f'{key}_cost']:.1f}") if model.points else found[f"{key}_cost"]
                rows.append({"line": found[f"{key}_line"], **words, "cost": cost})
    way, unit = "lower" if model.points and model.points.unit < 0 else "raise", "points" if model.points else "score"
    note = f"The lines that {way} its {unit} most" if rows else f"No line {way}s its {unit}"
    return Section("Its reasons", rows, f"{note}, against the average row of the fit.")


def _parts(model: AdditiveModel, case: Table, index: int) -> Section:
    (found,) = RuleModel(model).contributions(case, label=model.parts[index].label, on_unseen="ignore").to_dicts()
    (_, base), *others = found.items()
    # Half of a pair's points need not be whole.
    points = model.points
    figures = [(name_text(name), score / points.unit if points else figure_of(model, score)) for name, score in others]
    rows = [("base", model.base_points if points else figure_of(model, base)), *figures]
    heading = sections(model)[index].headings[1]
    cells = [{"": name, heading: Figure(f"{round(value, 1):zg}") if points else value + 0.0} for name, value in rows]
    return Section("How it is made up", cells)
