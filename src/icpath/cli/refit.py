"""``icpath refit``."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.change import remake
from icpath.errors import InputError

if TYPE_CHECKING:
    from icpath.model.additive import AdditiveModel
    from icpath.rule_model import RuleModel


@flags.reads_table
def refit(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: flags.Output = None,
    drop_feature: Annotated[list[str] | None, Option(metavar="FEATURE", help="Remove its terms. Repeatable.")] = None,
    move_cut: Annotated[
        list[str] | None, Option(metavar="FEATURE:OLD=NEW", help="Move a threshold or a knot. Repeatable.")
    ] = None,
    add_cut: Annotated[
        list[str] | None,
        Option(metavar="FEATURE:AT", help="Add a threshold, or to a convex or concave feature a knot. Repeatable."),
    ] = None,
    pin: Annotated[
        list[str] | None,
        Option(
            metavar="FEATURE:AT=VALUE",
            help="Hold the line that AT, or missing, is on at a score, multiplier or points. "
            "On a slope, hold the value at AT. Repeatable.",
        ),
    ] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Recorded with the changes.", show_default=False)] = "",
    label: flags.Label = None,
    max_rules: Annotated[int | None, Option(metavar="N", help="A new budget, for changes that add terms.")] = None,
    target: flags.Target = None,
    sample_weight: flags.Weight = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Make any overrides, in the order listed here, and refit the other values."""
    from icpath.editing import cuts, features, pins, refitting
    from icpath.rule_model import unwrap

    if label is not None and not (pin or add_cut):
        raise InputError("--label applies only to --pin and --add-cut.")

    def make(saved: "RuleModel", frame: Any, y: str, sample_weight: str | None) -> "RuleModel":
        model = unwrap(saved)
        whose = label and flags.level(label, model.classes)
        offered = [*model.names, *(name for each in model.left_out for name in each.features)]
        changes: list[Any] = [
            features.DropFeature(name) for name in flags.column_list("--drop-feature", drop_feature, offered)
        ]
        changes += [
            cuts.MoveCut(name, old, feature_value(model, name, new, "--move-cut"))
            for name, old, new in _places(model, "--move-cut", move_cut, "FEATURE:OLD=NEW")
        ]
        changes += [
            cuts.AddCut(name, at, label=whose) for name, at, _ in _places(model, "--add-cut", add_cut, "FEATURE:AT")
        ]
        changes += [
            pins.Pin(name, at, flags.number("--pin", value), label=whose)
            for name, at, value in _places(model, "--pin", pin, "FEATURE:AT=VALUE")
        ]
        return refitting.refit(
            saved, frame, y, changes=changes, sample_weight=sample_weight, reason=reason, max_rules=max_rules
        )

    remake(make, model_path, data, output, target, sample_weight, as_json, reading)


def _places(model: "AdditiveModel", flag: str, given: list[str] | None, form: str) -> Iterator[tuple[str, Any, str]]:
    """For each use of a flag: the feature, a value of it, and what follows the equals sign."""
    for text in given or ():
        name, rest = flags.named(flag, text, model.names, ":", form)
        at, sign, after = rest.rpartition("=") if "=" in form else (rest, "=", "")
        if not sign:
            raise InputError(f"{flag} takes {form}, not {text!r}.")
        yield name, feature_value(model, name, at, flag), after


def feature_value(model: "AdditiveModel", name: str, text: str, flag: str) -> Any:
    feature = model.feature(name)
    if text == "missing" and text not in feature.slot_of_level:
        return None
    return flags.number(flag, text) if feature.kind == "number" else flags.level(text, feature.slot_of_level)
