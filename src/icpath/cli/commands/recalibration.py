"""``icpath recalibrate``."""

from typing import Annotated, Any

from typer import Argument, Option

from icpath.cli import flags
from icpath.cli.printing import check_output, print_json, say, summary
from icpath.errors import InputError


@flags.reads_table
def recalibrate(
    *,
    model_path: flags.Model,
    data: Annotated[
        str | None, Argument(metavar="[DATA]", help="New rows. With --event-rate they need no outcomes.")
    ] = None,
    output: flags.Output = None,
    slope: Annotated[bool, Option("--slope", help="Also multiply every term by the best factor.")] = False,
    event_rate: Annotated[
        float | None,
        Option(
            metavar="X",
            help="In place of outcomes: the share of events, or the mean, in DATA. Without DATA, that of the "
            "population which the training rows were drawn from.",
        ),
    ] = None,
    reason: Annotated[
        str, Option(metavar="TEXT", help="Why, to be recorded with the change.", show_default=False)
    ] = "",
    target: flags.Target = None,
    event: flags.Event = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Correct a model's overall level for new rows. Its signs and ranks stay."""
    from icpath.cli.inputs import read_labelled, read_rows
    from icpath.editing import recalibration
    from icpath.rule_model import load, unwrap

    check_output(output, [model_path, data])
    old, frame, y = load(model_path), None, None
    if data is None:
        if target or event or sample_weight or reading != type(reading)():
            raise InputError("The options on columns and on reading apply only with DATA.")
    elif event_rate is None:
        frame, y, sample_weight = read_labelled(
            [unwrap(old)], data, reading, target, sample_weight, needed=False, event=event
        )
    else:
        frame, _, sample_weight = read_rows([unwrap(old)], data, reading, None, sample_weight, event=event)
    model = recalibration.recalibrate(
        old, frame, y or target, slope=slope, event_rate=event_rate, sample_weight=sample_weight, reason=reason
    )
    if output is not None:
        model.save(output)
    if as_json:
        print_json(summary(unwrap(model)))
    else:
        print(model)
    say(f"Saved as {output}." if output else "To save the model, add -o FILE.")
