"""``icpath edit``."""

import shlex
import threading
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.printing import check_output, say
from icpath.errors import InputError, counted, import_extra, warn_of_missing_targets

if TYPE_CHECKING:
    import polars as pl

    from icpath.arrays import Array
    from icpath.tables.files.options import Expected, ReadOptions
    from icpath.workbench.bench import Workbench
    from icpath.workbench.history import History


@flags.reads_table
def edit(
    *,
    model_path: flags.Model,
    data: Annotated[str, Argument(metavar="DATA", help="The labelled rows to refit on: a file or a folder.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where the page saves the model.")],
    holdout: Annotated[
        float, Option(metavar="SHARE", help="Keep this share of DATA out of refits, to judge by.", show_default=False)
    ] = 0.0,
    test: Annotated[str | None, Option(metavar="DATA", help="Judge by these labelled rows instead.")] = None,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="By default, any free one.", show_default=False)
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    reading: Any,
) -> None:
    """Edit a model in the browser, and see it refitted at once."""
    for module in ("starlette", "uvicorn", "filelock"):
        import_extra(module, "workbench")
    import webbrowser

    from icpath.rule_model import load, unwrap
    from icpath.workbench.downloads import edits_name
    from icpath.workbench.history import History
    from icpath.workbench.server import listen, serve

    if holdout and test:
        raise InputError("Give --holdout or --test, not both.")
    check_output(output, [data, test])
    if output.exists() and not output.is_file():
        raise InputError(f"The output {output} must be an ordinary file.")
    options = _flags_for(reading, holdout=holdout or None, target=target, event=event, sample_weight=sample_weight)
    if test:
        _files_of(test)

    def announce(address: str) -> None:
        print(address, flush=True)
        say("The workbench is at that address, whose key opens your data. Stop it with Ctrl+C.")
        if not no_browser:  # some browsers keep their caller waiting
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with listen(port) as listener, closing(History(model_path, output, _digests(data), options)) as history:
        if steps := len(history.snapshot.steps):
            say(f"Going on from the {counted(steps, 'step')} in {history.folder}.")
        is_replaced = output.exists() and output.samefile(model_path)
        is_start = unwrap(load(model_path)) == history.snapshot.start
        start = model_path if is_start and not is_replaced else history.start_path
        replay = ["icpath", "refit", str(start), data, "--edits", edits_name(output), *options, "-o", "replayed.json"]
        bench = _workbench(history, data, test, holdout, reading, target, event, sample_weight, shlex.join(replay))
        with suppress(KeyboardInterrupt, SystemExit):
            serve(bench, listener, announce)
        if history.is_saved:
            say(f"The model is saved in {output}.")
        elif history.snapshot.position:
            say(f"Changes that are not saved in {output} are kept in {history.folder}. Run this again to go on.")


def _files_of(data: str) -> list[Path]:
    from icpath.tables.files.options import ReadOptions
    from icpath.tables.files.reader import TableFile

    if data == "-" or (Path(data).exists() and not (Path(data).is_file() or Path(data).is_dir())):
        raise InputError("The workbench cannot read a pipe, since its edits could not be replayed. Name a file.")
    return TableFile(data, ReadOptions()).files


def _digests(data: str) -> list[str]:
    from icpath.workbench.history import digest

    return [digest(file) for file in _files_of(data)]


def _flags_for(reading: "ReadOptions", **others: Any) -> list[str]:
    """Those by which ``icpath refit`` gets the same rows."""
    names = ["separator", "decimal", "encoding", "skip_rows", "missing", "text", "date_format", "sheet", "latest_year"]
    found = [] if reading.header is None else ["--header" if reading.header else "--no-header"]
    for name, given in (others | {name: getattr(reading, name) for name in names}).items():
        for value in given if isinstance(given, tuple) else [given] * (given is not None):
            found += [f"--{name.replace('_', '-')}", str(value)]
    return found


def _workbench(
    history: "History",
    data: str,
    test: str | None,
    holdout: float,
    reading: "ReadOptions",
    target: str | None,
    event: str | None,
    weight: str | None,
    replay: str,
) -> "Workbench":
    from icpath.cli.inputs import read_labelled
    from icpath.editing.held_out import held_out_rows
    from icpath.tables.files.reader import TableFile
    from icpath.workbench.bench import Workbench
    from icpath.workbench.rows import Rows, why_seen

    model, files, reading = history.snapshot.start, list[TableFile](), replace(reading, types_all=True)
    frame, y, own_weight = read_labelled(
        [model], data, reading, target, weight, opened=files.append, event=event, keeps_all=True
    )
    places, formats = _with_outcomes(frame, y), files[0].findings.formats
    is_held = held_out_rows(frame[places], holdout, model.training.groups)
    fitting, held_out = Rows("fitting rows", model, frame, places[~is_held], y, own_weight), None
    if holdout:
        held_out = Rows("held-out rows", model, frame, places[is_held], y, own_weight)
    elif test:
        reading = replace(reading, expected=_as_in(frame, formats))
        later, *roles = read_labelled([model], test, reading, target, weight, event=event, keeps_all=True)
        held_out = Rows("held-out rows", model, later, _with_outcomes(later, roles[0]), *roles)
    outcome_columns = [y] if isinstance(y, str) else y or ()
    taken = {*outcome_columns, *model.target.columns, own_weight, *(each.column for each in model.offsets)}
    taken.add(model.training.groups)
    columns = tuple(name for name in frame.columns if name in model.by_name or name not in taken)
    seen = why_seen(model, fitting, held_out) if held_out else ""
    return Workbench(history, fitting, held_out, Path(test or data).name, columns, formats, replay, seen)


def _with_outcomes(frame: "pl.DataFrame", y: Any) -> "Array":
    """The places of the rows that ``icpath refit`` would read."""
    import numpy as np

    from icpath.cli.inputs import has_target

    if not isinstance(y, str):
        return np.arange(frame.height)
    places = np.flatnonzero(has_target(frame, y))
    warn_of_missing_targets(y, frame.height - len(places))
    return places


def _as_in(frame: "pl.DataFrame", formats: dict[str, str]) -> dict[str, "Expected"]:
    """So that a column which is added later means the same in both files."""
    import polars as pl

    from icpath.tables.files.options import Expected

    kinds = {pl.String: "text", pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "date"}
    found = {name: "number" if own.is_numeric() else kinds.get(own.base_type()) for name, own in frame.schema.items()}
    return {name: Expected(kind, format=formats.get(name)) for name, kind in found.items() if kind}
