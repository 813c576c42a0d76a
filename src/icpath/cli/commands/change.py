"""The commands that make a new model from an old one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.flags import Count, Number
from icpath.cli.printing import check_output, hand_over, say_changes
from icpath.errors import InputError
from icpath.tables.files.options import ReadOptions

Budget = Annotated[Count, "A new limit on rules, for the bands that take the place of ramps."]


def _remake(
    make: Callable[..., Any],
    model_paths: list[Path],
    data: str,
    reading: ReadOptions,
    labels: flags.Labels,
    output: Path | None,
    as_json: bool,
) -> None:
    """`make` takes the models and the labelled rows, and gives the new model."""
    from icpath.cli.inputs import read_outcomes
    from icpath.rule_model import load

    check_output(output, *model_paths, data)
    models = list(map(load, model_paths))
    frame, y, weight = read_outcomes(models, data, reading, labels).labelled()
    hand_over(make(*models, frame, y, sample_weight=weight), output, as_json)


def scorecard(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: flags.Output = None,
    base_score: Annotated[Number, "The points at the base odds. The default is 600."] = None,
    base_odds: Annotated[Number, "The odds against the event at the base score. The default is 50, to 1."] = None,
    pdo: Annotated[Number, "The points that double those odds: 20, or negative if more points mean more risk."] = None,
    points_range: Annotated[
        str | None,
        Option(metavar="A,B", help="In place of those three: the riskiest and the safest total, such as 300,850."),
    ] = None,
    max_rules: Budget = None,
    target: flags.Target = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Turn a model into credit points, where by default more points mean less risk."""
    from icpath.editing.points import rounding

    ends = None if points_range is None else _ends(points_range)
    make = partial(
        rounding.scorecard, base_score=base_score, base_odds=base_odds, pdo=pdo, points_range=ends, max_rules=max_rules
    )
    _remake(make, [model_path], data, reading, flags.Labels(target, sample_weight=sample_weight), output, as_json)


def _ends(text: str) -> tuple[int, int]:
    try:
        riskiest, safest = map(int, text.split(","))
    except ValueError:
        raise InputError(f"--points-range takes two whole numbers such as 300,850, not {text!r}.") from None
    return riskiest, safest


def bedside_score(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: flags.Output = None,
    max_points: Annotated[int, Option(metavar="N", help="The most points of any line.")] = 5,
    risk_groups: Annotated[
        str | None,
        Option(
            metavar="N|A,B",
            help="Group the totals: into N groups of about equal size, or with a new group from A and from B.",
        ),
    ] = None,
    horizons: flags.Horizons = None,
    max_rules: Budget = None,
    labels: flags.Labels,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Turn a model into small whole points, with a table from total to risk."""
    from icpath.editing.points import rounding

    groups = None if risk_groups is None else _groups(risk_groups)
    make = partial(
        rounding.bedside_score, max_points=max_points, max_rules=max_rules, horizons=horizons, risk_groups=groups
    )
    _remake(make, [model_path], data, reading, labels, output, as_json)


def _groups(text: str) -> int | list[int]:
    try:
        return [int(each) for each in text.removesuffix(",").split(",")] if "," in text else int(text)
    except ValueError:
        raise InputError(f"--risk-groups takes a whole number, or totals such as 3,7, not {text!r}.") from None


def premium(
    *,
    frequency: Annotated[Path, Argument(metavar="FREQUENCY", help="A model of claim counts.")],
    severity: Annotated[Path, Argument(metavar="SEVERITY", help="A model of a claim's cost.")],
    data: flags.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="Each policy's total cost.")],
    output: flags.Output = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Multiply a frequency model by a severity model, as one tariff."""
    from icpath.editing.premium import premium as multiplied

    labels = flags.Labels(target, sample_weight=sample_weight)
    _remake(multiplied, [frequency, severity], data, reading, labels, output, as_json)


def recalibrate(
    *,
    model_path: flags.Model,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="New rows. With --event-rate they need no outcomes.")
    ] = None,
    output: flags.Output = None,
    slope: Annotated[bool, Option("--slope", help="Also multiply every term by the best factor.")] = False,
    event_rate: Annotated[
        Number,
        "In place of outcomes: the share of events, or the mean, in DATA. Without DATA, that of the "
        "population which the training rows were drawn from.",
    ] = None,
    reason: Annotated[
        str, Option(metavar="TEXT", help="Why, to be recorded with the change.", show_default=False)
    ] = "",
    labels: flags.Labels,
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Correct a model's overall level for new rows. Its signs and ranks stay."""
    from icpath.cli.inputs import read_outcomes, read_rows
    from icpath.editing import recalibration
    from icpath.rule_model import load

    check_output(output, model_path, data)
    old, frame, y, weight = load(model_path), None, None, None
    if data is None:
        if any(labels) or reading != ReadOptions():
            raise InputError("The options on columns and on reading apply only with DATA.")
    elif event_rate is None:
        frame, y, weight = read_outcomes([old], data, reading, labels, needed=False).labelled()
    else:
        frame, _, weight, _ = read_rows([old], data, reading, labels._replace(target=None))
    model = recalibration.recalibrate(
        old, frame, y or labels.target, slope=slope, event_rate=event_rate, sample_weight=weight, reason=reason
    )
    say_changes(old, model)
    hand_over(model, output, as_json)
