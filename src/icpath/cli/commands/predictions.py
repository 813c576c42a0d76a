"""The table that ``icpath predict`` writes."""

import errno
import gzip
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from icpath.arrays import Floats
from icpath.cli import flags
from icpath.errors import InputError
from icpath.explain.reasons import high_is_bad
from icpath.model.additive import AdditiveModel
from icpath.model.features import SlottedRows
from icpath.model.survival import horizons_of, risk_names, survival_of
from icpath.model.table.risks import groups_of, has_groups
from icpath.tables.files.options import AS_WRITTEN, cause_of, meant
from icpath.tables.output import FORMULA, PLAIN_NUMBER, inert, replacing


def split_kept(frame: pl.DataFrame, keep: list[str] | None) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The typed columns, and those of --keep as they were written, under the names that the user gave."""
    typed = pl.DataFrame([each for each in frame if not each.name.startswith(AS_WRITTEN)])
    kept = []
    for name in flags.listed_names(keep, typed.columns):
        cells = frame[AS_WRITTEN + meant(name, typed.columns, "In --keep, the column")]
        kept.append((cells.replace("", None) if cells.dtype == pl.String else cells).alias(name))
    return typed, kept


def outputs(model: AdditiveModel, rows: SlottedRows, scores: Floats) -> dict[str, Any]:
    """Everything that a model says of these rows, which have these scores, by column."""
    if "scale" in model.lacks:
        return {"points": model.points_of(scores)} if model.points else {"score": scores}
    found: dict[str, Any]
    if model.baselines:
        risks = 1 - survival_of(model, rows, np.array(horizons_of(model)))
        found = {"score": scores, "relative_hazard": model.predictions(scores)}
        found |= {name: pl.Series(own, nan_to_null=True) for name, own in zip(risk_names(model), risks.T, strict=True)}
    elif model.classes:
        found = {"prediction": pl.Series(model.classes).gather(model.class_indices(scores))}
        found |= _by_class("score", model, scores)
        if model.target.link.gives_probabilities:
            chances = model.probabilities(scores)
            is_binary = scores.ndim == 1 and not model.target.is_ordered
            found |= _by_class("probability", model, chances[:, model.target.events[0]] if is_binary else chances)
    else:
        found = {"prediction": model.predictions(scores), "score": scores}
    if model.points:
        found["points"] = model.points_of(scores)
    if has_groups(model):
        found["risk_group"] = pl.Series(groups_of(model, scores), dtype=pl.String)
    return found


def _by_class(name: str, model: AdditiveModel, values: Floats) -> dict[str, Floats]:
    if values.ndim == 1:
        return {name: values}
    return {f"{name}_{label}": own for label, own in zip(model.classes, values.T, strict=True)}


def decisions(model: AdditiveModel, scores: Floats, cutoff: float, adverse: str | None) -> pl.Series:
    if adverse is None and not model.has_good_event:
        model.require_bad_event()
    is_accepted = (scores <= model.score_at(cutoff)) == high_is_bad(model, adverse)
    return pl.Series(["decline", "accept"]).gather(is_accepted.astype(int))


def write_frames(frames: Iterable[pl.DataFrame], output: Path | None, *, as_json: bool) -> None:
    """As CSV, or as the file's name or `as_json` asks. The file appears only when it is complete."""
    suffix = output.suffix.lower() if output else ""
    is_parquet = suffix in (".parquet", ".pq")
    if suffix in (".xlsx", ".xls") or (as_json and is_parquet):
        raise InputError(
            f"Predictions are written as CSV, JSON lines or Parquet, so {output} is the wrong name for them."
        )
    with ExitStack() as stack:
        stream: Any = stack.enter_context(replacing(output)) if output else sys.stdout.buffer
        if is_parquet:
            _write_parquet(frames, stream)
            return
        if suffix == ".gz":
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream, mode="wb", mtime=0))
        for place, frame in enumerate(frames):
            text = frame.write_ndjson() if as_json else _inert(frame).write_csv(include_header=not place)
            stream.write(text.encode())


def _write_parquet(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    try:
        with tempfile.TemporaryDirectory() as folder:
            parts = []
            for place, frame in enumerate(frames):
                parts.append(Path(folder) / f"{place}.parquet")
                frame.write_parquet(parts[-1])
            pl.scan_parquet(parts, glob=False).sink_parquet(stream)
    except pl.exceptions.ComputeError as error:  # which is how polars reports a full disk
        raise OSError(errno.EIO, f"It could not be written ({cause_of(error)})") from None


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run."""
    columns = []
    for column in frame:
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            raise InputError(f"Column {column.name!r} holds {column.dtype}, which CSV cannot. Write a .parquet file.")
        cells = column.rename("cell")  # polars takes a name such as ^a$ for a pattern
        if cells.dtype == pl.Duration:  # in seconds, as a model reads it back
            cells = cells.dt.total_microseconds() / 1e6
        if cells.dtype == pl.String:
            is_risky = cells.str.contains(FORMULA) & ~cells.str.contains(PLAIN_NUMBER)
            if is_risky.any():
                cells = cells.zip_with(~is_risky.fill_null(False), "'" + cells)
        columns.append(cells.rename(inert(column.name)))
    return pl.DataFrame(columns)
