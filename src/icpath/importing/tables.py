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
from icpath.importing.applying.counting import Sample
from icpath.importing.applying.edited import edited_model
from icpath.importing.applying.kinds import Card, proportional
from icpath.importing.applying.plain import plain_model
from icpath.importing.applying.survival import ScoreWithRisks, SurvivalScore, proportional_hazards
from icpath.importing.applying.tariffs import Tariff, offsets_of
from icpath.importing.reading.features import Conventions
from icpath.importing.reading.headings import checked_columns, plain_heading
from icpath.importing.reading.rating import HAS_COLLAR
from icpath.importing.reading.sources import PointsTable, read_points, read_risks, with_named_codes
from icpath.model.table.presenting import with_horizons
from icpath.rule_model import RuleModel
from icpath.tables.columns import Level
from icpath.tables.files.options import ReadOptions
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
    options = {"exposure": exposure, "loss": loss, "censored": censored, "entry": entry, "strata": strata}
    if X is None and any(each is not None for each in (y, pos_label, sample_weight, censored, entry, strata)):
        raise InputError("The target, its event and the weights apply only with rows.")
    if closed is not None:
        check_choice("closed", closed, ("left", "right"))
    names = [categorical_features] if isinstance(categorical_features, str) else categorical_features or ()
    codes = _codes(special_values)
    if isinstance(codes, dict):
        table = with_named_codes(table, {name: codes.pop(name) for name in table.line_names & codes.keys()})
    given = Conventions(closed, _directions(directions), codes, names)
    sample, scale = None if X is None else Sample(X, y, sample_weight), stated_scale(base_score, base_odds, pdo)
    scale = scale or table.scale
    saved = None if table.saved and "outcomes" in table.saved.lacks and (sample or scale) else table.saved
    if saved is None and table.collar:
        raise table.collar.error(HAS_COLLAR)
    if saved is None and max_rules is not None:
        raise InputError("max_rules applies only to a model's own workbook. A plain table has no budget.")
    if saved and (scale or directions or special_values or pos_label not in (None, saved.pos_label)):
        raise InputError(
            "A model's own workbook brings its event, scale, directions and special codes. Leave them out."
        )
    if saved:
        if any(each.is_exposure and each.column == exposure for each in saved.offsets):
            del options["exposure"]
        _refuse(options, "a model's own workbook, which brings its own")
    saved = saved and with_budget(saved, max_rules, reason)
    with serial_blas, _collector_paused():
        if saved:
            model = edited_model(table, saved, given, sample, reason)
            check_budget(model, max_rules)
        else:
            model = plain_model(_kind(table, sample, pos_label, scale, options), given, sample, reason)
    return RuleModel(with_horizons(model, horizons))


def _kind(
    table: PointsTable, sample: Sample | None, pos_label: Any, scale: Scale | None, options: dict[str, Any]
) -> Card:
    """By the heading of the values, and by the outcomes. The options of another kind are refused."""
    heading, exposure, loss = table.headings["value"], options.pop("exposure"), options.pop("loss")
    is_timed = is_follow_up(sample.y) if sample else bool(table.risks)
    if plain_heading(heading.text) == "hazard ratio" or (table.multiplies and is_timed):
        raise heading.error("heads hazard ratios and not points. Import points, or the model's own workbook.")
    if table.multiplies:
        _refuse(options | {"pos_label": pos_label, "A scale": scale}, "a tariff")
        return Tariff(table=table, scale=proportional(1.0), offsets=offsets_of(table, exposure, loss), loss=loss)
    cure = "For multipliers, head it so, or give columns={'multiplier': ...} (--columns multiplier=...)"
    _refuse({"exposure": exposure, "loss": loss}, f"points, as under {heading}. {cure}")
    if not is_timed:
        if table.risks:
            raise InputError("A survival score's rows need a time and an event: y=(time, event), or --event.")
        _refuse(options, "a target of two classes")
        return Card(table=table, scale=scale, pos_label=pos_label)
    _refuse({"A scale of odds": scale}, "a survival score")
    if sample:
        return SurvivalScore(table=table, pos_label=pos_label, **options)
    scale, hazards = proportional_hazards(table.risks)
    return ScoreWithRisks(table=table, scale=scale, hazards=hazards)


def _refuse(options: Mapping[str, Any], what: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} does not apply to {what}.")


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


def _codes(given: Any) -> dict[str, list[Any]] | list[Any] | None:
    def as_list(codes: Any) -> list[Any]:
        return list(codes) if hasattr(codes, "__iter__") and not isinstance(codes, str) else [codes]

    if isinstance(given, Mapping):
        return {name: as_list(codes) for name, codes in given.items()}
    return None if given is None else as_list(given)
