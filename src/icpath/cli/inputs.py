"""A command's data file, read by a model's own schema."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from icpath.arrays import Array
from icpath.cli.flags import Labels, column
from icpath.cli.printing import say
from icpath.errors import InputError, counted, first_few, rows_taken_from, warn, warn_of_missing_targets
from icpath.model.additive import AdditiveModel
from icpath.model.records import Source
from icpath.rule_model import RuleModel, unwrap
from icpath.tables.files.options import Expected, ReadOptions
from icpath.tables.files.reader import TableFile
from icpath.tables.frames import as_table, positional_names

_STREAMED_BYTES = 256 * 10**6
TargetNames = str | tuple[str, str]  # the target's column, or a survival model's time and event


class LabelledFile(NamedTuple):
    """A file's rows, the columns of their outcomes and weights if they have any, and how the columns were written."""

    frame: pl.DataFrame
    y: TargetNames | None
    weight: str | None
    formats: dict[str, str]

    def has_outcome(self) -> Array:
        """For each row. The user is told that the others are left out."""
        known = has_target(self.frame, self.y)
        warn_of_missing_targets(str(self.y), int(np.sum(~known)))
        return known

    def labelled(self) -> tuple[pl.DataFrame, TargetNames | None, str | None]:
        """The rows with outcomes, `y` and `weight`."""
        return self.frame.filter(self.has_outcome()), self.y, self.weight


def has_target(frame: pl.DataFrame, target: TargetNames | None) -> Array:
    """For each row. A survival model gets every row, and refuses those without a time: they are seldom so by chance."""
    if not isinstance(target, str):
        return np.ones(frame.height, dtype=bool)
    cells = frame[target].rename("target")  # polars takes a name such as ^a$ for a pattern
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()


def is_streamed(file: TableFile, stream: bool | None) -> bool:
    return file.size > _STREAMED_BYTES if stream is None else stream


def tell(file: TableFile, rows: int, columns: int) -> None:
    """Say what was read and detected, and pass on the reader's warnings."""
    name = "standard input" if file.path == "-" else file.path
    read = f"Read {counted(rows, 'row')} and {counted(columns, 'column')} from {name}"
    notes = "; ".join(_joined(file.findings.detected))
    say(f"{read}: {notes}." if notes else f"{read}.")
    for message in file.findings.warnings:
        warn(message)


def _joined(notes: Iterable[str]) -> Iterator[str]:
    """Notes that differ only in their columns as one, so that a wide table hides no kind of note."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for note in notes:
        before, name, after = re.findall(r"""(?s)^([^'"]*)(['"].*['"])?(.*)$""", note)[0]
        groups.setdefault((before, after), []).append(name)
    for (before, after), names in groups.items():
        yield before + first_few(names, 3) + after


def file_for(models: Iterable[AdditiveModel], path: str, reading: ReadOptions) -> TableFile:
    """A file whose columns will be typed as the models' were, so that one row scores as it does among many."""
    expected = dict(reading.expected or {})
    for model in models:
        source = model.source or Source()
        formats = dict(source.formats)
        expected |= {name: Expected("number", format=formats.get(name)) for name in model.columns}
        expected |= {
            each.name: Expected(each.value_type, tuple(each.slot_of_level), formats.get(each.name))
            for each in model.features
        }
        if (timing := model.target.timing) and timing.strata is not None:
            expected[timing.strata] = _holding([each.stratum for each in model.baselines], formats.get(timing.strata))
        reading = replace(reading, code_pages=(formats[""],)) if "" in formats else reading
        headless = source.columns or tuple(positional_names(model.training.width or 0))
        reading = replace(reading, missing=(*reading.missing, *source.missing), headless=reading.headless or headless)
    return TableFile(path, replace(reading, expected=expected))


def _holding(levels: Sequence[Any], form: str | None) -> Expected:
    """A column with these levels, or for none a column of numbers."""
    kinds = {str: "text", bool: "boolean"}
    return Expected(kinds.get(type(next(iter(levels), 0)), "number"), tuple(levels), form)


def read_whole(file: TableFile) -> pl.DataFrame:
    frame = file.read()
    tell(file, *frame.shape)
    return frame


def read_for(model: AdditiveModel, path: str, reading: ReadOptions) -> pl.DataFrame:
    """Rows to score."""
    return read_whole(file_for([model], path, reading))


def read_rows(
    saved: Sequence[RuleModel], path: str, reading: ReadOptions, labels: Labels, others: Iterable[str | None] = ()
) -> LabelledFile:
    """Rows that may have the outcomes of the first model. The columns of `others` are typed too, if they are there."""
    models = list(map(unwrap, saved))
    model, source = models[0], models[0].source or Source()
    target, event, weight = labels
    name, timing, formats = target or model.target.name, model.target.timing, dict(source.formats)
    directions = model.options.directions
    wanted = [*others, *(directions if isinstance(directions, dict) else ()), *(own.training.groups for own in models)]
    expected = dict(reading.expected or {}) | dict.fromkeys(filter(None, wanted))
    expected |= {each.column: _holding(each.groups, formats.get(each.column)) for each in model.limits.gaps}
    expected[name] = _holding(model.classes, formats.get(name))
    if timing:
        states = [*timing.events, *timing.censored, *timing.competing]
        expected[event or timing.event] = _holding(states, formats.get(timing.event))
    elif event is not None:
        raise InputError("--event applies only to a survival model.")
    claims = (own.cap.claims or model.target.name for own in models if own.cap)  # for a premium, the frequency's
    for amount in (timing.entry if timing else None, weight or source.sample_weight, *claims):
        if amount:
            expected[amount] = Expected("number", format=formats.get(amount))
    if timing and timing.from_dates and timing.entry:
        expected |= {each: Expected("date", format=formats.get(each)) for each in (model.target.name, timing.entry)}
    file = file_for(models, path, replace(reading, expected=expected))
    frame = read_whole(file)

    if weight is None and source.sample_weight in frame.columns:
        weight = source.sample_weight
        say(f"Weighted by {weight!r}, as in training.")
    weight = weight and column("--sample-weight", weight, frame.columns)
    y: TargetNames | None = None
    if target or event or name in frame.columns:
        y = column("--target", name, frame.columns)
        if timing:
            y = y, column("--event", event or timing.event, frame.columns)
        else:
            _check_amounts(model, frame, y, weight)
    return LabelledFile(frame, y, weight, file.findings.formats)


def read_outcomes(
    saved: Sequence[RuleModel],
    path: str,
    reading: ReadOptions,
    labels: Labels,
    others: Iterable[str | None] = (),
    *,
    needed: bool = True,
) -> LabelledFile:
    """As `read_rows`, but some row must have an outcome. Unless they are `needed`, their column may be absent."""
    if needed:
        unwrap(saved[0]).require("outcomes")
    rows = read_rows(saved, path, reading, labels, others)
    if rows.y is None and not needed:
        return rows
    name = rows.y[0] if isinstance(rows.y, tuple) else rows.y
    if name is None or not has_target(rows.frame, name).any():
        raise InputError(
            f"The outcomes are absent: no row has a value for {name or unwrap(saved[0]).target.name!r}. "
            "--target names another column, and monitor needs none."
        )
    return rows


def _check_amounts(model: AdditiveModel, frame: pl.DataFrame, target: str, weight: str | None) -> None:
    """Refuse a faulty weight, exposure or outcome before any row is left out, while its place in the file is known."""
    from icpath.binning.rows.partitions import Batch

    known = has_target(frame, target)
    table = as_table(frame).take(known)
    offsets = [each for each in model.offsets if each.column in table]
    with rows_taken_from(np.flatnonzero(known)):
        Batch.checked(table, table[target], weight and table[weight], offsets, bool(model.classes))
