"""The commands that take a model to other programs, and bring one from them."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.commands.score import Adverse, Reference
from icpath.cli.flags import Column, Columns, Count, Name, Number
from icpath.cli.help_pages import headings
from icpath.cli.printing import check_output, hand_over, say_saved
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions, near_matches


@headings(dialect="SQL", reasons="Reasons")
def export(
    *,
    model_path: flags.Model,
    to: Annotated[str, Option(metavar="FORMAT", help="sql, python, onnx, pmml, csv, rating, markdown, xlsx or edits.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Where to write it. The default is standard output.")
    ] = None,
    horizons: flags.Horizons = None,
    dialect: Annotated[
        Name, "postgres (the default), sqlite, duckdb, snowflake, databricks, spark or redshift."
    ] = None,
    table: Annotated[Name, "The table that the SQL scores. The default is data."] = None,
    keep: Annotated[Columns, "A column for the SQL to select, in place of all. Repeatable."] = None,
    reasons: Annotated[Count, "Also give each row's N worst features, in SQL, Python or a card's PMML."] = None,
    cutoff: Annotated[
        Number, "Give reasons against the --reference rows that just pass this score, or these points."
    ] = None,
    reference: Reference = None,
    adverse: Adverse = None,
    label: flags.Label = None,
    reading: ReadOptions,
) -> None:
    """Write a model as code that scores without icpath, as a table, or as its list of edits."""
    from icpath.export.formats import export_model
    from icpath.rule_model import load, unwrap

    check_output(output, model_path, reference)
    if to in ("onnx", "xlsx") and output is None and sys.stdout.isatty():
        raise InputError(f"The format {to} is binary. Name a file with -o.")
    model, others = load(model_path), None
    if reference is not None:
        from icpath.cli.inputs import read_for

        others = read_for(unwrap(model), reference, reading)
    result = export_model(
        model,
        to,
        path=output,
        dialect=dialect,
        table=table,
        keep=keep,
        reasons=reasons,
        cutoff=cutoff,
        reference=others,
        adverse=adverse,
        label=flags.level(label, model.classes),
        horizons=horizons,
    )
    if output is None:
        sys.stdout.buffer.write(result.encode() if isinstance(result, str) else result)
    else:
        say_saved(output)


@headings(positive="What a plain table does not say")
def import_table(
    *,
    table: Annotated[
        str, Argument(metavar="TABLE", help="A workbook from export, a table of points or multipliers, or PMML.")
    ],
    data: Annotated[str | None, Argument(metavar="[DATA]", help="Labelled rows, to count on each line.")] = None,
    output: flags.Output = None,
    target: Annotated[Column, "The outcome in DATA."] = None,
    event: Annotated[Column, "For a survival score, the column that says how follow-up ended."] = None,
    sample_weight: flags.Weight = None,
    max_rules: flags.MaxRules = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Recorded for the import, and for edits that state none.")] = "",
    as_json: flags.AsJson = False,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The event whose risk a plain table scores.")] = None,
    base_score: Annotated[Number, "The points at the base odds."] = None,
    base_odds: Annotated[Number, "The odds against the event at the base score; 50 means 50 to 1."] = None,
    pdo: Annotated[Number, "The points that double those odds. By default a scale is fitted to DATA."] = None,
    exposure: Annotated[Column, "Such as years at risk, which multiply a tariff's price."] = None,
    loss: Annotated[Name, "A tariff's: poisson, tweedie or gamma. By default it suits the target."] = None,
    risks: Annotated[str | None, "FILE", "In place of DATA, a survival score's risk by total and horizon."] = None,
    censored: flags.Censored = None,
    entry: flags.Entry = None,
    strata: flags.Strata = None,
    horizons: flags.Horizons = None,
    columns: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=HEADING,...",
            help="The headings of feature, range, lower, upper, points, multiplier, label and code.",
        ),
    ] = None,
    closed: Annotated[
        str | None, Option(metavar="SIDE", help="Where cells do not say: left puts 25 in 25-35, and right in 18-25.")
    ] = None,
    directions: Annotated[
        list[str] | None, Option(metavar="FEATURE=WORD", help="How the risk must move, such as increasing. Repeatable.")
    ] = None,
    special_values: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]A,B", help="The codes meant by a line that says only 'special'. Repeatable."),
    ] = None,
    categorical_features: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A feature whose column holds text such as 18-25. Repeatable.")
    ] = None,
    reading: ReadOptions,
) -> None:
    """Make a model of an edited workbook, or of a table of points or multipliers from elsewhere.

    Of the options for reading files, --sheet, --separator and --encoding apply to TABLE, --decimal to both files, and
    the rest to DATA.
    """
    from icpath.cli.inputs import LabelledFile, read_outcomes, read_whole
    from icpath.importing import tables
    from icpath.model.records import Source
    from icpath.rule_model import RuleModel, unwrap
    from icpath.tables.files.reader import TableFile

    check_output(output, table, data, risks)
    own = {name: getattr(reading, name) for name in ("sheet", "separator", "encoding")}
    found = tables.points_in(table, ReadOptions(**own, decimal=reading.decimal), _headings(columns or []))
    reading, frame = replace(reading, sheet=None, separator=None, encoding=None), None
    written = {row.feature for row in found.rows} - {""}
    y: Any = target or event
    if data is None:
        if replace(reading, decimal=None) != ReadOptions():
            raise InputError(
                "Of the options on reading, only --sheet, --separator, --encoding and --decimal apply without DATA."
            )
    elif found.saved and "outcomes" not in found.saved.lacks:
        labels = flags.Labels(target, event, sample_weight)
        frame, y, sample_weight = read_outcomes([RuleModel(found.saved)], data, reading, labels, written).labelled()
    elif target is None:
        raise InputError("With DATA, name the outcome with --target.")
    else:
        roles = {"--target": target, "--event": event, "--sample-weight": sample_weight}
        roles |= {"--exposure": exposure, "--entry": entry, "--strata": strata}
        outcomes = (*filter(None, roles.values()), *(each.column for each in found.offsets))
        frame = read_whole(TableFile(data, replace(reading, outcomes=outcomes)))
        named = [name and flags.column(flag, name, frame.columns) for flag, name in roles.items()]
        target, event, weight, exposure, entry, strata = named
        y = (target, event) if event else target
        frame, y, sample_weight = LabelledFile(frame, y, weight, {}).labelled()
    if frame is not None:
        levels = frame[y if isinstance(y, str) else y[1]].drop_nulls().unique() if positive or censored else ()
        positive, censored = (
            flags.level(positive, levels),
            censored and [flags.level(text, levels) for text in censored],
        )
    near = near_matches(written, [] if frame is None else frame.columns)
    names = [near.get(name, name) for name in written]
    model = tables.import_table(
        found,
        frame,
        y,
        pos_label=positive,
        sample_weight=sample_weight,
        base_score=base_score,
        base_odds=base_odds,
        pdo=pdo,
        exposure=exposure,
        loss=loss,
        risks=risks,
        censored=censored or None,
        entry=entry,
        strata=strata,
        horizons=horizons or None,
        closed=closed,
        directions=dict(flags.named("--directions", text, names, "=", "FEATURE=WORD") for text in directions or ()),
        special_values=None if special_values is None else _codes(special_values, [*names, *found.line_names]),
        categorical_features=flags.column_list("--categorical-features", categorical_features, names),
        max_rules=max_rules,
        reason=reason,
    )
    if frame is not None and unwrap(model).source is None and not found.saved:
        model = RuleModel(replace(unwrap(model), source=Source(missing=reading.missing, sample_weight=sample_weight)))
    hand_over(model, output, as_json, counts=frame is not None)


def _headings(given: list[str]) -> dict[str, str]:
    """A heading may hold a comma."""
    found = {}
    for pair in (pair for text in given for pair in re.split(r", ?(?=\w+=)", text)):
        role, mark, heading = pair.partition("=")
        if not mark or role in found:
            raise InputError(f"--columns takes ROLE=HEADING once for each role, as in points=Score, not {pair!r}.")
        found[role] = heading
    return found


def _codes(given: list[str], names: list[str]) -> dict[str, list[Any]] | list[Any]:
    def typed(text: str) -> list[Any]:
        items = filter(None, map(str.strip, text.split(",")))
        return [float(item) if re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+", item) else item for item in items]

    if not any("=" in text for text in given):
        return typed(",".join(given))
    pairs = (
        flags.named("--special-values", text, names, "=", "COLUMN=A,B each time, or else only A,B") for text in given
    )
    return {name: typed(text) for name, text in pairs}
