"""One case, picked from the rows or typed: its score and its reasons."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from icpath.editing.edits.base import figure_of
from icpath.errors import InputError, warn
from icpath.explain.contributions import contributions
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.features import Feature, SlottedRows
from icpath.model.lines.places import position
from icpath.model.scores import Score
from icpath.model.survival import survival_of
from icpath.model.table.figures import percent_text, value_name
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
from icpath.workbench.views.decisions import side_names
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
            name: _typed(name, typed[name].strip(), features.get(name), levels.get(name, []))
            for name in names
            if name in typed
        }
        case = Table(row.names, 1, lambda _, name: columns[name] if name in columns else row[name])
        return found | {"sections": [section_view(each) for each in _scored(bench, now, case, prediction, cutoff)]}
    except InputError as error:
        warn(str(error))
        return found | {"sections": []}


def _scored(bench: Workbench, now: Snapshot, case: Table, prediction: int, cutoff: float | None) -> list[Section]:
    model, verdicts = now.current, []
    current = bench.judged.outcomes(model)
    for version in (now.start, model):
        rows = version.rows_of(case, "warn" if version is model else "ignore")
        verdicts.append(_verdict(version, rows, bench.horizons))
        if cutoff is not None and can_be_cut(current):
            scores = version.scores(rows) + shift_between(bench.judged.outcomes(version), current)
            lower, upper = side_names(version)
            side = lower if accepted(version, scores, cutoff)[0] else upper
            verdicts[-1]["at the cut-off"] = side.removeprefix("on the ")
    before, after = verdicts
    figures = [{"": name, "start": Figure(before.get(name, "")), "now": Figure(after[name])} for name in after]
    part = score_behind(model, prediction_at(current, prediction))
    return [Section("Its score", figures), _reasons(model, case, part), _parts(model, rows, part)]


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
    if not text:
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


def _verdict(model: AdditiveModel, rows: SlottedRows, horizons: tuple[float, ...]) -> dict[str, str]:
    target, scores = model.target, model.scores(rows)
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
    if horizons:
        found |= _risks(model, rows, horizons)
    if has_groups(model):
        found["risk group"] = str(groups_of(model, scores)[0])
    return found


def _risks(model: AdditiveModel, rows: SlottedRows, horizons: tuple[float, ...]) -> dict[str, str]:
    try:
        risks = (1 - survival_of(model, rows, np.array(horizons))[0]).tolist()
    except InputError as error:  # a stratum without a baseline still has a score
        warn(str(error))
        risks = [math.nan] * len(horizons)
    texts = (figure_text(risk, is_share=True) or "unknown" for risk in risks)
    return {f"risk by {number_text(time)}": text for time, text in zip(horizons, texts, strict=True)}


def _reasons(model: AdditiveModel, case: Table, part: Score) -> Section:
    (found,) = RuleModel(model).reasons(case, _REASONS, label=part.label, on_unseen="ignore").to_dicts()
    rows = []
    for rank in range(1, _REASONS + 1):
        row = {kind: found[f"reason_{rank}_{kind}"] for kind in ("line", *model.presentation.kinds_of_wording, "cost")}
        if row["line"] is not None:
            rows.append(row | {"cost": Figure(f"{row['cost']:.1f}")} if model.points else row)
    way = "lower" if model.points and model.points.unit < 0 else "raise"
    unit = "points" if model.points else "score"
    note = f"The lines that {way} its {unit} most" if rows else f"No line {way}s its {unit}"
    return Section("Its reasons", rows, f"{note}, against the average row of the fit.")


def _parts(model: AdditiveModel, case: SlottedRows, part: Score) -> Section:
    (_, base), *others = contributions(model, part, case).row(0, named=True).items()
    figures: list[tuple[str, Any]]
    if model.points:  # half of a pair's points need not be whole
        figures = [(name, Figure(f"{round(score / model.points.unit, 1):zg}")) for name, score in others]
        figures.insert(0, ("base", Figure(str(model.base_points))))
    else:
        figures = [(name, figure_of(model, score) + 0.0) for name, score in [("base", base), *others]]
    return Section("How it is made up", [{"": name_text(name), value_name(model): value} for name, value in figures])
