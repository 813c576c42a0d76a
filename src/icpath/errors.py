"""The errors and warnings that icpath raises."""

import difflib
import functools
import importlib
import math
import numbers
import re
import shlex
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

LARGEST_SETTING = 1e100  # so that products of settings stay finite


class InputError(ValueError):
    """A table, a model file or an option cannot be used. The message names the cause."""


class ConstraintError(InputError):
    """Constraints cannot hold together, or a change would break one. The message names them."""


class RowError(InputError):
    """A fault in one row. Its arguments are the text before the row's number, the row's index, and the text after."""

    def __str__(self) -> str:
        before, index, after = self.args
        return f"{before} row {index + 1:,}{after}"


@contextmanager
def rows_taken_from(places: Any) -> Iterator[None]:
    """Around work on some of the rows, which were at these places, so that an error names the user's own row."""
    try:
        yield
    except RowError as error:
        before, index, after = error.args
        raise RowError(before, places[int(index)], after) from None


class DataWarning(UserWarning):
    """The work went ahead, but something in the data deserves a look."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Raise a warning that points at the user's own line."""
    package = str(Path(__file__).parent), functools.__file__  # which calls each cached property
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(items: Iterable[object], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    return first_few([text if len(text) <= 60 else text[:57] + "..." for text in map(repr, items)], most)


def first_few(texts: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    shown = ", ".join(texts[:most])
    return f"{shown} and {len(texts) - most} more" if texts[most:] else shown


def counted(count: float, noun: str) -> str:
    """Such as "1 row" or "2,500 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def shell_word(word: str) -> str:
    """As it must be typed in this system's shell, which on Windows is the Command Prompt."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w+=,:./\\-]+", word):
        return word
    # Backslashes are doubled only before a quote. A quote is doubled too, as after \" the shell would act on & or >.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


def unknown(what: str, given: object, choices: Collection[object]) -> InputError:
    """An error for a name that is not among the choices, which suggests the nearest."""
    by_spelling = {str(choice).casefold().strip(): choice for choice in choices}
    spelling = str(given).casefold().strip()
    near = difflib.get_close_matches(spelling, by_spelling, n=1)
    near = near or [other for other in by_spelling if spelling and other.startswith(spelling)]
    hint = f"Did you mean {by_spelling[near[0]]!r}?" if near else f"Choose from {listed(choices, 12)}."
    return InputError(f"{what} {given!r} is not known. {hint}")


def check_choice(what: str, given: object, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise unknown(what, given, choices)


def check_count(name: str, value: Any, least: int = 0, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} may be at most {most:,}, not {value}.")
    return int(value)


def check_number(
    name: str, value: Any, *, above: float = -math.inf, least: float = -math.inf, largest: float = LARGEST_SETTING
) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not above < value < math.inf or value < least:
        limit = f" above {above:g}" if above > least else ""
        if least > above:
            limit = f" of at least {least:g}"
        raise InputError(f"{name} must be a finite number{limit}, not {value!r}.")
    # The limit would overflow in a float32, and a long integer in a float.
    size = abs(value if isinstance(value, int) else float(value))
    if size > largest:
        raise InputError(f"{name} may be at most {largest:.3g} in size, not {value!r}.")
    return float(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with icpath's {extra!r} extra. "
            f'In a clone of icpath, run: pip install ".[{extra}]"'
        ) from error


def warn_of_missing_targets(target: str, missing: int) -> None:
    if missing:
        warn(
            f"The target {target!r} is missing in {counted(missing, 'row')}, "
            f"which {'are' if missing > 1 else 'is'} left out."
        )
