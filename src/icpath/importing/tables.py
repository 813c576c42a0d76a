"""The one way in to every import."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from icpath.binning.directions import direction_word
from icpath.binning.rows.events import is_follow_up
from icpath.editing.edits.base import with_budget
from icpath.editing.points.scales import Scale, stated_scale
from icpath.editing.refit.edit_checks import check_budget
from icpath.errors import InputError, check_choice
from icpath.importing.applying.cards import card_model
from icpath.importing.applying.edited import edited_model
from icpath.importing.applying.survival import survival_model
from icpath.importing.applying.tariffs import tariff_model
from icpath.importing.given import Given, Sample, refuse_options
from icpath.importing.reading.cells import NAMED_SPECIAL, Cell, PointsTable, braced
from icpath.importing.reading.headings import checked_columns, plain_heading
from icpath.importing.reading.rating import HAS_COLLAR
from icpath.importing.reading.sources import read_points, read_risks
from icpath.model.additive import AdditiveModel
from icpath.model.table.presenting import with_horizons
from icpath.rule_model import RuleModel
from icpath.tables.columns import Level, plain_level
from icpath.tables.files.options import ReadOptions
from icpath.tables.frames import as_table
from icpath.threads import serial_blas


def import_table(
    table: Any,
    X: Any = None,
    y: Any = None,
    *,
    pos_label: Level | None = None,
    sample_weight: Any = None,
    base_score: float | None = None,
    base_odds: float | None = None,
    pdo: float | None = None,
    exposure: str | None = None,
    loss: str | None = None,
    risks: Any = None,
    censored: Any = None,
    entry: str | None = None,
    strata: str | None = None,
    horizons: Iterable[float] | float | None = None,
    columns: Mapping[str, str] | None = None,
    closed: str | None = None,
    directions: Mapping[str, str] | None = None,
    special_values: Mapping[str, Sequence[Any]] | Sequence[Any] | None = None,
    categorical_features: Sequence[str] | None = None,
    max_rules: int | None = None,
    reason: str = "",
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> RuleModel:
    """A model from the workbook that `export_model` wrote, edited or not, a plain table of points, or PMML.

    A plain table has a column each for the feature, its range or levels, and the points or multipliers. Without rows
    it can be scored and exported, but not reviewed or refitted. Without rows or a scale, points give no probabilities.

    Parameters
    ----------
    table : path or frame
        A workbook, delimited text or a PMML Scorecard; a pandas, polars or Arrow table; a mapping of columns; or the
        dictionary that is a card of toad or scorecardpy.
    X, y, sample_weight : optional
        Labelled rows, as for `fit`. They are counted on each line, and no points are fitted to them. For a
        workbook they should be its training rows, on which each edit's cost is then measured. With a time and an
        event for `y`, the points are a survival score.
    pos_label : class label, optional
        The event whose risk a plain table scores. It is needed unless the classes are 0 and 1.
    base_score, base_odds, pdo : float, optional
        A plain table's scale, as for `scorecard`; `pdo` is negative if more points mean more risk. By default
        a scale is fitted to the rows.
    exposure : str, optional
        The column that multiplies a tariff's price. Our own exports name it themselves.
    loss : {"poisson", "tweedie", "gamma"}, optional
        For a tariff's reviews and refits. By default these are for counts, amounts with zeros and positive amounts.
    risks : path or frame, optional
        In place of rows, a survival score's risks: a column "total", and one such as "risk by 5" for each horizon.
    censored, entry, strata : optional
        For a survival score's rows, as for `ICPRuleSurvival`.
    horizons : list of float, optional
        The times by which a survival score's table gives the risk.
    columns : mapping, optional
        The table's headings for any of "feature", "range", "lower", "upper", "points", "multiplier", "label" and
        "code".
    closed : {"left", "right"}, optional
        The end that a range holds, where the cells do not say. With "left", 25 is in 25-35 and not in 18-25.
    directions : mapping, optional
        For some of a plain table's features, how the risk must move. The table is checked, and refits keep to
        it. The default is "free". Levels are taken in the table's order.
    special_values : mapping or list, optional
        The codes of the lines that say only "special": by feature, or one list for all. Those of a line that has
        a name go under that name.
    categorical_features : list of str, optional
        Features whose column holds levels such as "18-25", and not numbers. Rows show this by themselves.
    max_rules : int, optional
        A new budget, for edits to a workbook that add terms.
    reason : str, optional
        Recorded for the import, and for the edits that state none.
    sheet, separator, decimal, encoding : str, optional
        As for `read_table`.

    Raises
    ------
    InputError
        For a gap, an overlap or a cell that is ambiguous. The message names the cell.
    ConstraintError
        If the table breaks a declared direction, or another of the model's constraints.
    """
    if not isinstance(table, PointsTable):
        reading = ReadOptions(separator=separator, decimal=decimal, encoding=encoding, sheet=sheet)
        table = points_in(table, reading, columns)
    if risks is not None:
        if X is not None or (table.saved and table.saved.baselines):
            raise InputError("A survival score takes its risks from labelled rows or from one table, not from both.")
        with _naming(risks):
            table = replace(table, risks=read_risks(risks), saved=None)
    timing = {"censored": censored, "entry": entry, "strata": strata}
    if X is None and any(each is not None for each in (y, pos_label, sample_weight, *timing.values())):
        raise InputError("The target, its event and the weights apply only with rows.")
    if closed is not None:
        check_choice("closed", closed, ("left", "right"))
    scale, saved = stated_scale(base_score, base_odds, pdo) or table.scale, table.saved
    if saved and "outcomes" in saved.lacks and (X is not None or scale):
        saved = None  # its table is read afresh
    sample = None if X is None else Sample(saved.table_of(X) if saved else as_table(X), y, sample_weight)
    given = Given(
        sample, closed, _directions(directions), _codes(table, special_values), _list(categorical_features), reason
    )
    with serial_blas, _collector_paused():
        if saved is None:
            refuse_options("a plain table, which has no budget", max_rules=max_rules)
            event = None if pos_label is None else plain_level(pos_label)
            model = _plain_model(table, given, event, scale, {"exposure": exposure, "loss": loss}, timing)
        else:
            if scale or directions or special_values or pos_label not in (None, saved.pos_label):
                raise InputError(
                    "A model's own workbook brings its event, scale, directions and special codes. Leave them out."
                )
            if any(each.is_exposure and each.column == exposure for each in saved.offsets):
                exposure = None
            refuse_options("a model's own workbook, which brings its own", exposure=exposure, loss=loss, **timing)
            model = edited_model(table, with_budget(saved, max_rules, reason), given)
            check_budget(model, max_rules)
    return RuleModel(with_horizons(model, horizons))


def _plain_model(
    table: PointsTable,
    given: Given,
    pos_label: Level | None,
    scale: Scale | None,
    pricing: dict[str, Any],
    timing: dict[str, Any],
) -> AdditiveModel:
    """Its kind follows from the heading of the values, and from the outcomes. The options of another are refused."""
    if table.collar:
        raise table.collar.error(HAS_COLLAR)
    heading, odds = table.header["value"], {"A scale": scale}
    is_timed = is_follow_up(given.sample.y) if given.sample else bool(table.risks)
    if plain_heading(heading.text) == "hazard ratio" or (table.multiplies and is_timed):
        raise heading.error("heads hazard ratios and not points. Import points, or the model's own workbook.")
    if table.multiplies:
        refuse_options("a tariff", pos_label=pos_label, **odds, **timing)
        return tariff_model(table, given, **pricing)
    cure = "For multipliers, head it so, or give columns={'multiplier': ...} (--columns multiplier=...)"
    refuse_options(f"points, as under {heading}. {cure}", **pricing)
    if is_timed:
        refuse_options("a survival score", **odds)
        return survival_model(table, given, pos_label, **timing)
    if table.risks:
        raise InputError("A survival score's rows need a time and an event: y=(time, event), or --event.")
    refuse_options("a target of two classes", **timing)
    return card_model(table, given, pos_label, scale)


def points_in(source: Any, options: ReadOptions, columns: Any) -> PointsTable:
    headings = checked_columns(columns)
    with _naming(source), _collector_paused():
        return read_points(source, options, headings)


@contextmanager
def _naming(source: Any) -> Iterator[None]:
    """Errors name the file, if there is one."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | os.PathLike):
            raise
        raise InputError(f"{os.fspath(source)}: {error}") from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """An import makes many small objects and no cycles. Searching them took up to 40% of a large one's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _directions(given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"directions must map features to words such as 'increasing', not {given!r}.")
    found = {name: direction_word(word) for name, word in (given or {}).items()}
    if "auto" in found.values():
        raise InputError("The direction 'auto' chooses lines, so an imported table cannot have it. Declare a shape.")
    return found


def _codes(table: PointsTable, given: Any) -> dict[str, list[Any]] | list[Any] | None:
    """A tool may give a line of special codes a name, and leave the codes out. Those go into the line's cell."""
    if not isinstance(given, Mapping):
        return None if given is None else _list(given)
    named = table.line_names & given.keys()
    for row in table.rows:
        name = row["line"].text.removeprefix(NAMED_SPECIAL)
        if name in named and (codes := _list(given[name])):
            row.cells["line"] = Cell(row.line.place, f"{braced(codes)} (special)", ".")
    return {name: _list(codes) for name, codes in given.items() if name not in named}


def _list(items: Any) -> list[Any]:
    if isinstance(items, Iterable) and not isinstance(items, str):
        return list(items)
    return [] if items is None else [items]
