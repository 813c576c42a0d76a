"""Writing files safely."""

import errno
import glob
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

# Text that a spreadsheet would run as a formula, unless it is a plain number.
FORMULA = r"^[\t\r\n]|^\s*[=+\-@＝＋－＠]"  # noqa: RUF001
PLAIN_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def inert(cell: str) -> str:
    """Text with an apostrophe before it, if that is needed to keep it text in a spreadsheet."""
    return "'" + cell if re.search(FORMULA, cell) and not re.fullmatch(PLAIN_NUMBER, cell) else cell


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is complete."""
    is_device = Path(path).exists() and not Path(path).is_file()  # a device or a pipe cannot be replaced
    try:
        with Path(path).open("wb") if is_device else _drafted(Path(os.path.realpath(path))) as stream:
            yield stream
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).endswith(".part")):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@contextmanager
def _drafted(final: Path) -> Iterator[IO[bytes]]:
    """A draft is locked until it is renamed. A killed save loses its lock, so the next one can remove its draft."""
    prefix = f".{final.name[:100]}."
    for other in final.parent.glob(glob.escape(prefix) + 8 * "[0-9a-f]" + ".part"):
        with suppress(OSError), _locked(other, wait=False):
            other.unlink()
    with ExitStack() as held:
        while True:
            draft = final.with_name(f"{prefix}{secrets.token_hex(4)}.part")
            stream = held.enter_context(draft.open("xb"))
            held.callback(draft.unlink, missing_ok=True)
            with suppress(OSError):  # where there are no locks, no draft is removed either
                held.enter_context(_locked(draft, wait=True))
            if draft.exists():  # or another save removed it before it was locked
                break
        with stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        _put_in_place(draft, final)


def _put_in_place(draft: Path, final: Path) -> None:
    if sys.platform != "win32":
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
        return
    # Windows replaces no file that is open. A virus scanner soon lets go of one, but a spreadsheet does not.
    for _ in range(20):
        with suppress(PermissionError):
            draft.replace(final)
            return
        time.sleep(0.05)
    cause = "It is open in another program, or read-only, and stays as it was. Close it, or choose another name"
    raise PermissionError(errno.EACCES, cause)


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    if sys.platform == "win32":  # which itself refuses to remove a file that is open
        yield
        return
    import fcntl

    with path.open("r+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode(errors="backslashreplace"))
