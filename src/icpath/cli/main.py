"""The ``icpath`` command: its subcommands, and how errors and warnings reach the user.

Each subcommand imports what it needs when it runs, so that ``--help`` starts at once.
"""

import errno
import functools
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from icpath.cli.commands import (
    alternatives,
    change,
    characteristics,
    edit,
    exchange,
    present,
    refit,
    review,
    score,
    validation,
)
from icpath.cli.fit import command as fit
from icpath.cli.flags import with_groups
from icpath.cli.help_pages import Command, Group, headings
from icpath.cli.printing import say
from icpath.errors import DataWarning, InputError
from icpath.version import __version__


def _identity(path: Path | None) -> int | None:
    """What changes when a new file takes the place of an old one."""
    return path.stat().st_ino if path is not None and path.is_file() else None


def _is_closed_pipe(error: OSError) -> bool:
    """As when the output goes to head. Windows calls that an invalid argument."""
    if sys.platform == "win32" and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _truthful(command: Callable[..., None]) -> Callable[..., None]:
    """A command that succeeds once it has replaced its output file, even if it is then stopped or loses its reader."""

    @functools.wraps(command)
    def guarded(**given: Any) -> None:
        output = given.get("output")
        before = _identity(output)
        try:
            command(**given)
            sys.stdout.flush()
        except OSError as error:
            if not _is_closed_pipe(error):
                raise
            for stream in (sys.stdout, sys.stderr):  # or Python complains as it ends
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            raise typer.Exit(141 if _identity(output) == before else 0) from None
        except (KeyboardInterrupt, SystemExit):
            if _identity(output) == before:
                raise
            say(f"Interrupted, but {output} was already saved.")

    return guarded


COMMANDS: dict[str, Callable[..., None]] = {
    "fit": fit.fit,
    "characteristics": characteristics.characteristics,
    "show": review.show,
    "predict": score.predict,
    "explain": score.explain,
    "validate": validation.validate,
    "audit": review.audit,
    "monitor": validation.monitor,
    "compare": review.compare,
    "alternatives": alternatives.alternatives,
    "report": review.report,
    "scorecard": change.scorecard,
    "bedside-score": change.bedside_score,
    "premium": change.premium,
    "refit": refit.refit,
    "edit": edit.edit,
    "recalibrate": change.recalibrate,
    "present": present.present,
    "export": exchange.export,
    "import": exchange.import_table,
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"icpath {__version__}", flush=True)
        raise typer.Exit


@headings(fit="Fit and score", validate="Check a model", scorecard="Change a model", export="Other programs")
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def app(names: Iterable[str]) -> typer.Typer:
    """The parser of these commands."""
    made = typer.Typer(
        cls=Group,
        callback=_options,
        help="Fit, check, change and export small rule models: scorecards, tariffs and clinical scores.",
        epilog="Start with: icpath fit DATA --target COLUMN -o model.json. Each command has its own --help.",
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        summary = (COMMANDS[name].__doc__ or "").partition("\n")[0]
        made.command(name, cls=Command, short_help=summary)(_truthful(with_groups(COMMANDS[name])))
    return made


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    # Typer builds the parser of every command that it is given, which takes as long as a small fit.
    called = app(COMMANDS.keys() & arguments[:1] or COMMANDS)
    shown: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = show_warning
        try:
            return called(list(arguments) or ["--help"], prog_name="icpath", standalone_mode=False) or 0
        except (KeyboardInterrupt, typer.Abort):
            return 130
        except Exception as error:
            if os.environ.get("ICPATH_TRACEBACK"):
                raise
            say(f"error: {_cause(error)}")
            return int(getattr(error, "exit_code", 1))


def _cause(error: Exception) -> str:
    if hasattr(error, "format_message"):  # a mistake in the arguments
        return f"{error.format_message()} See --help."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, InputError | ImportError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. fit and predict need far less with --stream."
    return (
        f"icpath failed with {type(error).__name__}: {str(error)[:300]}. "
        "This is a bug; set ICPATH_TRACEBACK=1 to see where."
    )


def _open_closed_streams() -> None:
    """Python leaves a stream as None if the shell closed it. Results then have no reader, and remarks are dropped."""
    if sys.stdin is None:
        sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    if sys.stdout is None:
        reading_end, writing_end = os.pipe()
        os.close(reading_end)
        sys.stdout = os.fdopen(writing_end, "w")
    if sys.stderr is None:
        sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115


def main() -> NoReturn:
    _open_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe gets the same bytes on every system, and not a code page that lacks most letters.
            keeps_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            encoding = stream.encoding if keeps_encoding else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace", newline="\n")
    stop = getattr(signal, "SIGBREAK", signal.SIGTERM)  # Windows has Ctrl+Break, and sends no SIGTERM
    signal.signal(stop, lambda *_: sys.exit(143))  # so that a half-written file is removed
    status = run(sys.argv[1:])
    for each in (signal.SIGINT, stop):  # Python takes a while to end, and the status is settled
        signal.signal(each, signal.SIG_IGN)
    gc.freeze()  # or Python searches all that was imported for garbage as it ends
    sys.exit(status)
