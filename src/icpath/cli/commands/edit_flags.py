"""From the text of ``icpath refit``'s flags to edits."""

import csv
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from icpath.cli import flags
from icpath.editing.edits.base import Edit
from icpath.editing.edits.collar import Collar
from icpath.editing.edits.cuts import AddCut, MoveCut, RemoveCut, SetCuts
from icpath.editing.edits.features import AddFeature, DropFeature, SetDirection
from icpath.editing.edits.gaps import MaxGap
from icpath.editing.edits.groups import Regroup
from icpath.editing.edits.line_limits import Favour, MaxStep, MinShare
from icpath.editing.edits.pins import Pin
from icpath.editing.edits.reselection import Reselect
from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.tables.columns import Levels
from icpath.tables.frames import as_table


def possible_columns(texts: Mapping[str, list[str]]) -> list[str]:
    """All that the flags may name, before the file's columns are known. A name may itself hold a mark."""
    given = [text for flag, own in texts.items() for text in own if flag != "--drop-feature"]
    starts = [text[:end] for text in given for end, mark in enumerate(text) if mark in ":="]
    return [*starts, *flags.possible_names([*texts["--add-feature"], *texts["--reselect"]])]


@dataclass(frozen=True, eq=False)
class FlagReader:
    """`texts` holds each flag's values."""

    model: AdditiveModel
    frame: pl.DataFrame
    texts: Mapping[str, list[str]]

    def edits(self, label: str | None, adverse: str | None) -> Iterator[Edit]:
        """In the order of the flags in the help."""
        whose = flags.level(label, self.model.classes)
        offered = [*self.model.names, *(name for each in self.model.left_out for name in each.features)]
        yield from map(DropFeature, flags.column_list("--drop-feature", self.texts["--drop-feature"], offered))
        directions = dict(self._named("--directions", "=", "FEATURE=WORD"))
        for name in flags.column_list("--add-feature", self.texts["--add-feature"], self.frame.columns):
            yield AddFeature(name, direction=directions.pop(name, None))
        yield from map(SetDirection, directions, directions.values())

        for name, values in self._lists("--cuts"):
            yield SetCuts(name, values)
        for name, at in self._named("--remove-cut", ":", "FEATURE:AT"):
            yield RemoveCut(name, self._value("--remove-cut", name, at))
        for name, old, new in self._two("--move-cut", "=", "FEATURE:OLD=NEW"):
            yield MoveCut(name, *(self._value("--move-cut", name, each) for each in (old, new)))
        for name, at in self._named("--add-cut", ":", "FEATURE:AT"):
            yield AddCut(name, self._value("--add-cut", name, at), label=whose)

        groups: dict[str, list[list[Any]]] = {}
        for name, values in self._lists("--regroup"):
            groups.setdefault(name, []).append(values)
        yield from map(Regroup, groups, groups.values())

        for name, at, value in self._two("--pin", "=", "FEATURE:AT=VALUE"):
            yield Pin(name, self._value("--pin", name, at), flags.number_or_none("--pin", value), label=whose)
        if names := self.texts["--reselect"]:
            is_all = names == ["all"] and "all" not in self.frame.columns
            yield Reselect(None if is_all else flags.column_list("--reselect", names, self.frame.columns))
        for name, *ends in self._two("--favour", "..", "FEATURE:LOW..HIGH"):
            lower, upper = (self._value("--favour", name, end) if end else None for end in ends)
            yield Favour(name, lower, upper, adverse=adverse)
        for feature, value in self._for_one_or_all("--max-step"):
            yield MaxStep(feature, flags.number_or_none("--max-step", value))
        for feature, value in self._for_one_or_all("--min-share"):
            rows, events = (flags.number("--min-share", each or "0") for each in value.partition(",")[::2])
            yield MinShare(feature, rows=rows, events=events)
        for name, value in self._named("--max-gap", "=", "COLUMN=VALUE"):
            yield MaxGap(name, flags.number_or_none("--max-gap", value))
        for text in self.texts["--collar"]:
            ends = ["", ""] if text.lower() == "none" else text.split("..")
            if len(ends) != 2 or "..." in text:
                raise InputError(f"--collar takes LOW..HIGH, such as 0.85..1.15, or none, not {text!r}.")
            yield Collar(*(flags.number("--collar", end) if end else None for end in ends))

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys([*self.model.names, *self.frame.columns]))

    def _named(self, flag: str, mark: str, form: str) -> list[tuple[str, str]]:
        return [flags.named(flag, text, self._columns, mark, form) for text in self.texts[flag]]

    def _two(self, flag: str, mark: str, form: str) -> Iterator[tuple[str, str, str]]:
        """A feature, and what stands on each side of a mark after it."""
        for text, (name, rest) in zip(self.texts[flag], self._named(flag, ":", form), strict=True):
            first, found, second = rest.rpartition(mark)
            if not found:
                raise InputError(f"{flag} takes {form}, not {text!r}.")
            yield name, first, second

    def _lists(self, flag: str) -> Iterator[tuple[str, list[Any]]]:
        """A level with a comma goes in double quotes."""
        for name, rest in self._named(flag, "=", "FEATURE=A,B,..."):
            cells = next(csv.reader([rest.replace("\n", " ")], skipinitialspace=True), [])
            yield name, [self._value(flag, name, cell) for cell in cells]

    def _for_one_or_all(self, flag: str) -> Iterator[tuple[str | None, str]]:
        for text in self.texts[flag]:
            yield flags.named(flag, text, self._columns, "=", "[FEATURE=]VALUE") if "=" in text else (None, text)

    def _value(self, flag: str, name: str, text: str) -> Any:
        if name in self.model.by_name:
            return flags.feature_value(self.model, name, text, flag)
        column = as_table(self.frame)[name]
        if isinstance(column, Levels):
            return None if text == "missing" and text not in column.levels else flags.level(text, column.levels)
        if text == "missing":
            return None
        return text if column.is_date else flags.number(flag, text)
