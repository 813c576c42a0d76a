"""The layout of ``--help``: commands and flags in the order of their definition, under headings."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from typer.core import TyperCommand, TyperGroup

Function = TypeVar("Function", bound=Callable[..., None])
Row = tuple[str, str]  # a flag or a command, and what it does


def headings(**first_of_each: str) -> Callable[[Function], Function]:
    """Start a section of the help at each parameter, or command, that is named."""

    def mark(function: Function) -> Function:
        vars(function)["headings"] = first_of_each
        return function

    return mark


def _write(formatter: Any, rows: Iterable[tuple[str, Row]], heading: str, later: Mapping[str, str]) -> None:
    sections: dict[str, list[Row]] = {}
    for name, row in rows:
        heading = later.get(name, heading)
        sections.setdefault(heading, []).append(row)
    for heading, own in sections.items():
        with formatter.section(heading):
            formatter.write_dl(own)


class Command(TyperCommand):
    def _of_kind(self, kind: str) -> list[Any]:
        return [each for each in self.params if each.param_type_name == kind]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(each.metavar for each in self._of_kind("argument")), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments = [(each.name, (each.metavar, each.help or "")) for each in self._of_kind("argument")]
        options = [(each.name, each.get_help_record(ctx)) for each in self._of_kind("option")]
        _write(formatter, arguments, "Arguments", {})
        later = getattr(self.callback, "headings", {}) | {"separator": "Reading files, where a guess is wrong"}
        _write(formatter, options, "Options", later)


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands = [(name, (name, each.short_help or "")) for name, each in self.commands.items()]
        _write(formatter, commands, "Commands", getattr(self.callback, "headings", {}))
