"""The arguments that several commands share, and how their text is understood."""

import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, get_args

from typer import Argument, Option

from icpath.cli.printing import say
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions, meant, near_matches

if TYPE_CHECKING:
    from icpath.model.additive import AdditiveModel

# The usual kinds of flag: a type, and its placeholder in the help. Annotated[Column, "..."] is one with that help.
Column = Annotated[str | None, "COLUMN"]
Columns = Annotated[list[str] | None, "COLUMN"]
Count = Annotated[int | None, "N"]
Name = Annotated[str | None, "NAME"]
Number = Annotated[float | None, "X"]

Model = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Data = Annotated[
    str,
    Argument(
        metavar="DATA", help="Delimited text, Parquet, Excel, SAS, Stata or SPSS; a folder; or - for standard input."
    ),
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Where to save the model. Without it, nothing is saved.")
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Full = Annotated[bool, Option("--full", help="Print every table, and the figures of each check.")]
Target = Annotated[Column, "The target, if it is not named as in training."]
Event = Annotated[Column, "A survival model's event, if it is not named as in training."]
Entry = Annotated[
    Column, "With --event, the time from which each row is at risk, or the date on which its follow-up starts."
]
Strata = Annotated[Column, "With --event, a column whose values each have a baseline of their own."]
Order = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=A,B,C", help="The order of a column's levels, or of an ordinal target's. Repeatable."),
]
Censored = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="A value of --event that only ends follow-up; others compete. Repeatable."),
]
Drop = Annotated[Columns, "A column to leave out. Repeatable."]
MaxRules = Annotated[Count, "A limit on rules. Without it, an edit raises the budget as far as it needs."]
Horizons = Annotated[
    list[float] | None,
    Option("--horizon", metavar="T", help="For a survival model, a time by which to give the risk. Repeatable."),
]
Weight = Annotated[Column, "Each row's weight; by default, the column used in training."]
Label = Annotated[str | None, Option(metavar="CLASS", help="With three or more classes, the one whose score is meant.")]
Every = Annotated[
    str | None,
    Option(metavar="UNIT", help="With dates, the length of a period: day, week, month (the default), quarter or year."),
]
Cutoff = Annotated[Number, "Also judge decisions made at this score, or these points."]
Accept = Annotated[Number, "The share of the rows that is accepted, such as 0.7."]
Grades = Annotated[str | None, "A,B,C", "Your master scale, as each grade's upper risk, such as 0.01,0.05,0.2."]
By = Annotated[Columns, "Also give results by this column. Repeatable."]
Stream = Annotated[
    bool | None,
    Option(
        "--stream/--no-stream",
        help="Whether to read in batches. By default, yes above 256 MB.",
        show_default=False,
    ),
]


class Labels(NamedTuple):
    """The columns of the outcomes and the weights, where they are not named as in training."""

    target: Target = None
    event: Event = None
    sample_weight: Weight = None


def _reading(
    separator: Annotated[str | None, Option(metavar="CHAR", help="One character, 'tab' or 'whitespace'.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ','.")] = None,
    encoding: Annotated[Name, "Such as utf-8 or cp1252."] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the file names its columns.", show_default=False)
    ] = None,
    skip_rows: Annotated[Count, "How many lines come before the header."] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A further spelling of missing. Repeatable.")
    ] = None,
    text: Annotated[Columns, "A column to leave as text. Repeatable."] = None,
    date_format: Annotated[str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y.")] = None,
    sheet: Annotated[Name, "The sheet of a workbook."] = None,
    latest_year: Annotated[int | None, Option(metavar="YEAR", help="The latest year that two digits can mean.")] = None,
) -> ReadOptions:
    words, columns = tuple(missing or ()), tuple(text or ())
    return ReadOptions(separator, decimal, encoding, header, skip_rows, words, columns, date_format, sheet, latest_year)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: a parameter that is a group of flags gives way to those flags.

    A group is a NamedTuple, such as `Labels`, or `ReadOptions`. The command gets each as one value.
    """
    parameters, groups = list[inspect.Parameter](), {}
    for name, own in inspect.signature(command).parameters.items():
        if own.annotation is ReadOptions or hasattr(own.annotation, "_fields"):
            make = _reading if own.annotation is ReadOptions else own.annotation
            members = inspect.signature(make).parameters
            groups[name] = make, members
            parameters += members.values()
        else:
            parameters.append(own)

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        for name, (make, members) in groups.items():
            given[name] = make(*map(given.pop, members))
        command(**given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY, annotation=_declared(each.annotation)) for each in parameters]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def _declared(annotation: Any) -> Any:
    """Typer's own form of a flag that has one of the usual kinds. Python flattens their nested annotations."""
    match get_args(annotation):
        case (kind, str(metavar), str(text)):
            return Annotated[kind, Option(metavar=metavar, help=text)]
    return annotation


def spelling(name: str) -> str:
    """The flag of a parameter."""
    unusual = {"pos_label": "positive", "horizons": "horizon", "total": "sum", "fit_intercept": "no-intercept"}
    return "--" + unusual.get(name, name).replace("_", "-")


def column(flag: str, name: str, columns: Collection[str]) -> str:
    """The column that a flag names, despite spaces, case or Unicode form if only one fits."""
    found = meant(name, columns, f"In {flag}, the column")
    if found != name:
        say(f"In {flag}, {name!r} is taken to mean {found!r}.")
    return found


def listed_names(given: Iterable[str] | None, columns: Collection[str]) -> list[str]:
    """Names from a repeatable flag, each of which may also be a list with commas."""
    lists = ([text] if names_one(text, columns) else map(str.strip, text.split(",")) for text in given or ())
    return list(dict.fromkeys(name for names in lists for name in names))


def possible_names(given: Iterable[str] | None) -> list[str]:
    """All that a repeatable flag may mean, before the columns are known."""
    return [name.strip() for text in given or () for name in (text, *text.split(","))]


def column_list(flag: str, given: Iterable[str] | None, columns: Collection[str]) -> list[str]:
    return list(dict.fromkeys(column(flag, name, columns) for name in listed_names(given, columns)))


def named(flag: str, text: str, columns: Collection[str], mark: str, form: str) -> tuple[str, str]:
    """Split ``NAME=REST`` after the longest column name that fits, since a name may hold the mark too."""
    ends = [end for end, character in enumerate(text) if character == mark]
    if not ends:
        raise InputError(f"{flag} takes {form}, not {text!r}.")
    end = max((end for end in ends if names_one(text[:end], columns)), default=ends[0])
    return column(flag, text[:end], columns), text[end + 1 :]


def names_one(text: str, columns: Collection[str]) -> bool:
    return text in columns or bool(near_matches([text], columns))


def number(flag: str, text: str) -> float:
    with suppress(ValueError):
        if not math.isnan(float(text)):
            return float(text)
    raise InputError(f"In {flag}, {text!r} is not a number.")


def numbers(flag: str, text: str | None) -> list[float] | None:
    return None if text is None else [number(flag, each) for each in text.split(",")]


def number_or_none(flag: str, text: str) -> float | None:
    return None if text.lower() == "none" else number(flag, text)


def level(text: str | None, levels: Iterable[Any]) -> Any:
    """The level that the text spells, or the text itself if there is none."""
    for each in levels:
        if not isinstance(each, str) and text in (str(each), str(each).lower(), str(each).upper(), str(float(each))):
            return each
    return text


def feature_value(model: "AdditiveModel", name: str, text: str, flag: str) -> Any:
    feature = model.feature(name)
    if text == "missing" and text not in feature.slot_of_level:
        return None
    return number(flag, text) if feature.kind == "number" else level(text, feature.slot_of_level)
