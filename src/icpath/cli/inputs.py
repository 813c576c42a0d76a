"""A command's data file, read by a model's own schema."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from icpath.cli.flags import column, listed_names
from icpath.cli.printing import say
from icpath.errors import InputError, counted, listed, rows_taken_from, warn, warn_of_missing_targets
from icpath.model.additive import AdditiveModel
from icpath.model.records import Source
from icpath.tables.columns import Level
from icpath.tables.files.options import AS_WRITTEN, Expected, ReadOptions, folded, near_matches
from icpath.tables.files.reader import TableFile
from icpath.tables.frames import as_table

_STREAMED_BYTES = 256 * 10**6
TargetNames = str | tuple[str, str]  # the target's column, or a survival model's time and event


def is_streamed(file: TableFile, stream: bool | None) -> bool:
    return file.size > _STREAMED_BYTES if stream is None else stream


def tell(file: TableFile, rows: int, columns: int) -> None:
    """Say what was read and detected, and pass on the reader's warnings."""
    name, notes = "standard input" if file.path == "-" else file.path, "; ".join(_joined(file.findings.detected))
    say(f"Read {counted(rows, 'row')} and {counted(columns, 'column')} from {name}{f': {notes}' * bool(notes)}.")
    for message in file.findings.warnings:
        warn(message)


def _joined(notes: Iterable[str]) -> Iterator[str]:
    """Notes that differ only in their columns as one, so that a wide table hides no kind of note."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for note in notes:
        before, name, after = re.findall(r"""(?s)^([^'"]*)(['"].*['"])?(.*)$""", note)[0]
        groups.setdefault((before, after), []).append(name)
    for (before, after), names in groups.items():
        yield before + ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3) + after


def training_file(path: str, reading: ReadOptions, *outcomes: str | None) -> TableFile:
    """`outcomes` are the columns that are not features, in which a declared missing code is simply missing."""
    return TableFile(path, replace(reading, outcomes=tuple(filter(None, outcomes))))


def with_declared_codes(
    file: TableFile, features: Collection[str], given: Mapping[str, list[Level]] | None
) -> dict[str, list[Level]] | None:
    """The user's special codes, and the missing codes that the file declares."""
    special = dict(given or {})
    if declared := [name for name in file.findings.special if name in features]:
        shown = [f"{name!r} ({listed(file.findings.special[name], 4)})" for name in declared[:5]]
        others = f" and {len(declared) - 5} more" * (len(declared) > 5)
        say(f"Declared missing codes are special codes in {', '.join(shown)}{others}.")
    return special | {name: [*special.get(name, []), *file.findings.special[name]] for name in declared} or None


def file_for(
    models: Iterable[AdditiveModel], path: str, reading: ReadOptions, others: dict[str, Expected | None] | None = None
) -> TableFile:
    """A file whose columns will be typed as the models' were, so that one row scores as it does among many."""
    expected = {**(reading.expected or {}), **(others or {})}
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
        headless = source.columns or tuple(f"x{place}" for place in range(model.training.width or 0))
        reading = replace(reading, missing=(*reading.missing, *source.missing), headless=reading.headless or headless)
    return TableFile(path, replace(reading, expected=expected))


def _holding(levels: Sequence[Any], form: str | None) -> Expected:
    """A column with these levels, or for none a column of numbers."""
    first = next(iter(levels), 0)
    kind = "text" if isinstance(first, str) else "boolean" if isinstance(first, bool) else "number"
    return Expected(kind, tuple(levels), form)


def keeping(reading: ReadOptions, keep: list[str] | None) -> ReadOptions:
    """Options under which the columns of --keep also come as they were written."""
    names = (name for text in keep or () for name in [text, *text.split(",")])
    return replace(reading, keep=frozenset(map(folded, names)))


def split_kept(frame: pl.DataFrame, keep: list[str] | None) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The typed columns, and those of --keep as they were written, under the names that the user gave."""
    typed = pl.DataFrame([each for each in frame if not each.name.startswith(AS_WRITTEN)])
    kept = []
    for name in listed_names(keep, typed.columns):
        own = column("--keep", near_matches([name], typed.columns).get(name, name), typed.columns)
        cells = frame[AS_WRITTEN + own]
        kept.append((cells.replace("", None) if cells.dtype == pl.String else cells).alias(name))
    return typed, kept


def read_whole(file: TableFile) -> pl.DataFrame:
    frame = file.read()
    tell(file, *frame.shape)
    return frame


def has_target(frame: pl.DataFrame, target: str) -> pl.Series:
    cells = frame[target].rename("target")  # polars takes a name such as ^a$ for a pattern
    return cells.is_not_nan().fill_null(False) if cells.dtype.is_float() else cells.is_not_null()


def read_rows(
    models: list[AdditiveModel],
    path: str,
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    others: Iterable[str] = (),
    opened: Callable[[TableFile], object] | None = None,
    *,
    event: str | None = None,
) -> tuple[pl.DataFrame, TargetNames | None, str | None]:
    """All the rows, and the names of the target's and the weights' columns if they are there.

    `opened` is given the file, whose findings tell how it was written.
    """
    model, source = models[0], models[0].source or Source()
    name, timing, formats = target or model.target.name, model.target.timing, dict(source.formats)
    directions = model.options.directions
    expected: dict[str, Expected | None] = dict.fromkeys(
        [*others, *(directions if isinstance(directions, dict) else ())]
    )
    expected |= {each.training.groups: None for each in models if each.training.groups is not None}
    expected[name] = _holding(model.classes, formats.get(name))
    if timing:
        expected[event or timing.event] = _holding(
            [*timing.events, *timing.censored, *timing.competing], formats.get(timing.event)
        )
        if timing.entry is not None:
            expected[timing.entry] = Expected("number", format=formats.get(timing.entry))
    elif event is not None:
        raise InputError("--event applies only to a survival model.")
    if weight_name := weight or source.sample_weight:
        expected[weight_name] = Expected("number", format=formats.get(weight_name))
    frame = read_whole(file := file_for(models, path, reading, expected))
    if opened:
        opened(file)
    if weight is None and weight_name in frame.columns:
        say(f"Weighted by {weight_name!r}, as in training.")
        weight = weight_name
    weight = weight and column("--sample-weight", weight, frame.columns)
    if not (target or event or name in frame.columns):
        return frame, None, weight
    name = column("--target", name, frame.columns)
    if timing:
        return frame, (name, column("--event", event or timing.event, frame.columns)), weight
    _check_amounts(model, frame, name, weight)
    return frame, name, weight


def read_labelled(
    models: list[AdditiveModel],
    path: str,
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    others: Iterable[str] = (),
    *,
    needed: bool = True,
    keeps_all: bool = False,
    opened: Callable[[TableFile], object] | None = None,
    event: str | None = None,
) -> tuple[pl.DataFrame, TargetNames | None, str | None]:
    """The rows that have a target, or with `keeps_all` all, and the names of the target's and weights' columns.

    A survival model gets every row, and refuses those without a time: they are seldom missing by chance.
    """
    if needed:
        models[0].require("outcomes")
    frame, names, found_weight = read_rows(models, path, reading, target, weight, others, opened, event=event)
    if names is None and not needed:
        return frame, None, weight
    name = names[0] if isinstance(names, tuple) else names
    if name is None or not (known := has_target(frame, name)).any():
        raise InputError(
            f"The outcomes are absent: no row has a value for {name or models[0].target.name!r}. "
            "--target names another column, and monitor needs none."
        )
    if keeps_all or isinstance(names, tuple):
        return frame, names, found_weight
    warn_of_missing_targets(name, frame.height - int(known.sum()))
    return frame.filter(known), name, found_weight


def _check_amounts(model: AdditiveModel, frame: pl.DataFrame, target: str, weight: str | None) -> None:
    """Refuse a faulty weight, exposure or outcome before any row is left out, while its place in the file is known."""
    from icpath.binning.rows.partitions import Batch

    known = has_target(frame, target)
    table = as_table(frame).take(known.to_numpy())
    offsets = [each for each in model.offsets if each.column in table]
    with rows_taken_from(known.arg_true()):
        Batch.checked(table, table[target], weight and table[weight], offsets, bool(model.classes))
