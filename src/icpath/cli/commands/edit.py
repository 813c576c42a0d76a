"""``icpath edit``."""

import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.printing import check_output, say
from icpath.errors import InputError, counted, import_extra, shell_word
from icpath.tables.files.options import ReadOptions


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
    labels: flags.Labels,
    reading: ReadOptions,
) -> None:
    """Edit a model in the browser, and see it refitted at once."""
    for module in ("starlette", "uvicorn", "filelock"):
        import_extra(module, "workbench")
    import webbrowser

    from icpath.cli.commands.edit_rows import files_of, workbench
    from icpath.rule_model import load, unwrap
    from icpath.workbench.downloads import edits_name
    from icpath.workbench.history import History, digest
    from icpath.workbench.server import listen, serve

    if holdout and test:
        raise InputError("Give --holdout or --test, not both.")
    check_output(output, data, test)
    if output.exists() and not output.is_file():
        raise InputError(f"The output {output} must be an ordinary file.")
    options = _flags_for(reading, holdout=holdout or None, **labels._asdict())
    if test:
        files_of(test)
    digests = list(map(digest, files_of(data)))

    def announce(address: str) -> None:
        print(address, flush=True)
        say("The workbench is at that address, whose key opens your data. Stop it with Ctrl+C.")
        if not no_browser:  # some browsers keep their caller waiting
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with listen(port) as listener, closing(History(model_path, output, digests, options)) as history:
        if steps := len(history.snapshot.steps):
            say(f"Going on from the {counted(steps, 'step')} in {history.folder}.")
        is_replaced = output.exists() and output.samefile(model_path)
        is_start = unwrap(load(model_path)) == history.snapshot.start
        start = model_path if is_start and not is_replaced else history.start_path
        replay = ["icpath", "refit", str(start), data, "--edits", edits_name(output), *options, "-o", "replayed.json"]
        bench = workbench(history, data, test, holdout, reading, labels, " ".join(map(shell_word, replay)))
        with suppress(KeyboardInterrupt, SystemExit):
            serve(bench, listener, announce)
        if history.is_saved:
            say(f"The model is saved in {output}.")
        elif history.snapshot.position:
            say(f"Changes that are not saved in {output} are kept in {history.folder}. Run this again to go on.")


def _flags_for(reading: ReadOptions, **others: Any) -> list[str]:
    """Those by which ``icpath refit`` gets the same rows."""
    names = ["separator", "decimal", "encoding", "skip_rows", "missing", "text", "date_format", "sheet", "latest_year"]
    found = [] if reading.header is None else ["--header" if reading.header else "--no-header"]
    for name, given in (others | {name: getattr(reading, name) for name in names}).items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is not None:
                found += [flags.spelling(name), str(value)]
    return found
