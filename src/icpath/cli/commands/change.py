"""The commands that make a new model from an old one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.printing import check_output, print_json, say, summary
from icpath.errors import InputError

if TYPE_CHECKING:
    from icpath.rule_model import RuleModel

Budget = Annotated[
    int | None, Option(metavar="N", help="A new limit on rules, for the bands that take the place of ramps.")
]


def _remake(
    make: Callable[..., "RuleModel"],
    model_path: Path,
    data: str,
    output: Path | None,
    target: str | None,
    event: str | None,
    weight: str | None,
    as_json: bool,
    reading: Any,
) -> None:
    from icpath.cli.inputs import read_labelled
    from icpath.rule_model import load, unwrap

    check_output(output, [model_path, data])
    old = load(model_path)
    frame, y, weight = read_labelled([unwrap(old)], data, reading, target, weight, event=event)
    hand_over(make(old, frame, y, sample_weight=weight), output, as_json)


def hand_over(model: "RuleModel", output: Path | None, as_json: bool) -> None:
    from icpath.rule_model import unwrap

    if output is not None:
        model.save(output)
    if as_json:
        print_json(summary(unwrap(model)))
    else:
        print(model)
    say(f"Saved as {output}." if output else "To save the model, add -o FILE.")


@flags.reads_table
def scorecard(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: flags.Output = None,
    base_score: Annotated[float, Option(metavar="X", help="The points at the base odds.")] = 600,
    base_odds: Annotated[
        float, Option(metavar="X", help="The odds against the event at the base score; 50 means 50 to 1.")
    ] = 50,
    pdo: Annotated[float, Option(metavar="X", help="The points that double those odds.")] = 20,
    max_rules: Budget = None,
    target: flags.Target = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Turn a model into credit points, where more points mean less risk."""
    from icpath.editing.points import rounding as points

    make = partial(points.scorecard, base_score=base_score, base_odds=base_odds, pdo=pdo, max_rules=max_rules)
    _remake(make, model_path, data, output, target, None, sample_weight, as_json, reading)


@flags.reads_table
def bedside_score(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: flags.Output = None,
    max_points: Annotated[int, Option(metavar="N", help="The most points of any line, either way.")] = 5,
    risk_groups: Annotated[
        str | None,
        Option(
            metavar="N|A,B",
            help="Group the totals: into N groups of about equal size, or with a new group from A and from B.",
        ),
    ] = None,
    horizons: flags.Horizons = None,
    max_rules: Budget = None,
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Turn a model into small whole points, with a table from total to risk."""
    from icpath.editing.points import rounding as points

    options: dict[str, Any] = {"max_points": max_points, "max_rules": max_rules, "horizons": horizons or None}
    make = partial(points.bedside_score, risk_groups=None if risk_groups is None else _groups(risk_groups), **options)
    _remake(make, model_path, data, output, target, event, sample_weight, as_json, reading)


def _groups(text: str) -> int | list[int]:
    try:
        return [int(each) for each in text.removesuffix(",").split(",")] if "," in text else int(text)
    except ValueError:
        raise InputError(f"--risk-groups takes a whole number, or totals such as 3,7, not {text!r}.") from None


@flags.reads_table
def premium(
    *,
    frequency: Annotated[Path, Argument(metavar="FREQUENCY", help="A model of claim counts.", show_default=False)],
    severity: Annotated[Path, Argument(metavar="SEVERITY", help="A model of a claim's cost.", show_default=False)],
    data: flags.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="Each policy's total cost.", show_default=False)],
    output: flags.Output = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Multiply a frequency model by a severity model, as one tariff."""
    from icpath.cli.inputs import read_labelled
    from icpath.editing.premium import premium as multiplied
    from icpath.rule_model import load, unwrap

    check_output(output, [frequency, severity, data])
    counts, costs = load(frequency), load(severity)
    frame, y, weight = read_labelled([unwrap(counts), unwrap(costs)], data, reading, target, sample_weight)
    hand_over(multiplied(counts, costs, frame, y, sample_weight=weight), output, as_json)
