"""``icpath present``."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.printing import check_output, hand_over
from icpath.errors import InputError

if TYPE_CHECKING:
    from icpath.model.additive import AdditiveModel

_WORDING = "FEATURE[:VALUE]=TEXT"


def present(
    *,
    model_path: flags.Model,
    output: flags.Output = None,
    base: Annotated[
        list[str] | None,
        Option(
            metavar="FEATURE=VALUE",
            help="Choose a feature's reference line, with score 0 or multiplier 1: that of VALUE, or of missing. "
            "The word largest chooses each feature's line with the most exposure. Repeatable.",
        ),
    ] = None,
    layout: Annotated[
        str | None,
        Option(
            metavar="WORD",
            help="non-negative starts each feature at 0; spread also shares the base among them; plain undoes both.",
        ),
    ] = None,
    labels: Annotated[
        list[str] | None, Option(metavar=_WORDING, help="Your words for a feature, or for one line. Repeatable.")
    ] = None,
    codes: Annotated[
        list[str] | None, Option(metavar=_WORDING, help="The reason code of a feature, or of one line. Repeatable.")
    ] = None,
    horizons: flags.Horizons = None,
    as_json: flags.AsJson = False,
) -> None:
    """Lay out or word a model's table in another way, with the same scores."""
    from icpath.rule_model import load, unwrap

    check_output(output, model_path)
    model = load(model_path)
    additive = unwrap(model)
    if not (base or layout or labels or codes or horizons):
        raise InputError("Give --base, --layout, --labels, --codes or --horizon.")
    if "largest" in (base or ()):
        model, layout = model.presented(base="largest", layout=layout), None
    named = [
        flags.named("--base", each, model.features, "=", "FEATURE=VALUE") for each in base or () if each != "largest"
    ]
    model = model.presented(
        base={name: flags.feature_value(additive, name, text, "--base") for name, text in named} or None,
        layout=layout,
        labels=dict(_wording(additive, "--labels", each) for each in labels or ()),
        codes=dict(_wording(additive, "--codes", each) for each in codes or ()),
        horizons=horizons,
    )
    hand_over(model, output, as_json)


def _wording(model: "AdditiveModel", flag: str, given: str) -> tuple[Any, str]:
    """A feature, or a feature and a value, and its text. The text may hold any mark."""
    if any(given.startswith(f"{name}=") for name in model.names) or ":" not in given.partition("=")[0]:
        return flags.named(flag, given, model.names, "=", _WORDING)
    name, rest = flags.named(flag, given, model.names, ":", _WORDING)
    levels = [each for each in model.feature(name).slot_of_level if rest.startswith(f"{each}=")]
    value = max(map(str, levels), key=len, default=rest.partition("=")[0])
    if len(value) == len(rest):
        raise InputError(f"{flag} takes {_WORDING}, not {given!r}.")
    return (name, flags.feature_value(model, name, value, flag)), rest[len(value) + 1 :]
