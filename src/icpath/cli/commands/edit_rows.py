"""The rows of ``icpath edit``."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from icpath.cli.flags import Labels
from icpath.cli.inputs import LabelledFile, read_outcomes
from icpath.editing.held_out import held_out_rows
from icpath.errors import InputError
from icpath.rule_model import RuleModel
from icpath.tables.files.options import Expected, ReadOptions
from icpath.tables.files.reader import TableFile
from icpath.workbench.bench import Workbench
from icpath.workbench.history import History
from icpath.workbench.rows import FileRows, why_seen


def files_of(data: str) -> list[Path]:
    if data == "-" or (Path(data).exists() and not (Path(data).is_file() or Path(data).is_dir())):
        raise InputError("The workbench cannot read a pipe, since its edits could not be replayed. Name a file.")
    return TableFile(data, ReadOptions()).files


def workbench(
    history: History, data: str, test: str | None, holdout: float, reading: ReadOptions, labels: Labels, replay: str
) -> Workbench:
    model, reading = history.snapshot.start, replace(reading, types_all=True)
    file = read_outcomes([RuleModel(model)], data, reading, labels)
    frame, y, weight, formats = file
    places = np.flatnonzero(file.has_outcome())
    is_held = held_out_rows(frame[places], holdout, model)
    fitting, held_out = FileRows("fitting rows", model, frame, places[~is_held], y, weight), None
    if holdout:
        held_out = FileRows("held-out rows", model, frame, places[is_held], y, weight)
    elif test:
        later = read_outcomes([RuleModel(model)], test, replace(reading, expected=_as_in(file)), labels)
        held_out = FileRows(
            "held-out rows", model, later.frame, np.flatnonzero(later.has_outcome()), later.y, later.weight
        )
    outcome_columns = [y] if isinstance(y, str) else y or ()
    taken = {*outcome_columns, *model.target.columns, weight, *(each.column for each in model.offsets)}
    taken.add(model.training.groups)
    columns = tuple(name for name in frame.columns if name in model.by_name or name not in taken)
    seen = why_seen(model, fitting, held_out) if held_out else ""
    return Workbench(history, fitting, held_out, Path(test or data).name, columns, formats, replay, seen)


def _as_in(file: LabelledFile) -> dict[str, Expected]:
    """So that a column which is added later means the same in both files."""
    kinds = {pl.String: "text", pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date"}
    found = {each.name: "number" if each.dtype.is_numeric() else kinds.get(type(each.dtype)) for each in file.frame}
    return {name: Expected(kind, format=file.formats.get(name)) for name, kind in found.items() if kind}
