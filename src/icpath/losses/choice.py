"""Every loss by its name, and how a user's options choose one."""

from dataclasses import replace

from icpath.errors import InputError, check_choice, check_number
from icpath.losses.base import Loss
from icpath.losses.compiled import AbsoluteError, Gamma, Hinge, Huber, LogLoss, Poisson, Quantile, SquaredError, Tweedie
from icpath.losses.cox import Cox
from icpath.losses.ordinal import Ordinal

_KINDS = (LogLoss, Hinge, Ordinal, SquaredError, AbsoluteError, Quantile, Huber, Poisson, Gamma, Tweedie)
LOSSES: dict[str, type[Loss]] = {each.name: each for each in _KINDS}  # those that an option `loss` can name
STORED_LOSSES = LOSSES | {Cox.name: Cox}
LOSS_OF_OPTION = {each.option: name for name, each in LOSSES.items() if each.option}


def choose_loss(given: object, classifies: bool | None = None, **options: float | None) -> Loss:
    """The loss of that name, with its option, or a `Loss` as it is. An option of another loss is refused."""
    if isinstance(given, Loss) and classifies in (None, given.classifies):
        loss = given
    else:
        check_choice(
            "The loss", given, [name for name, each in LOSSES.items() if classifies in (None, each.classifies)]
        )
        loss = LOSSES[str(given)]()
    for option, value in options.items():
        if value is not None:
            if option != loss.option:
                raise InputError(f"{option} applies only to loss={LOSS_OF_OPTION[option]!r}, not to {loss.name!r}.")
            loss = replace(loss, parameter=check_number(option, value, above=0))
    loss.check_parameter()
    return loss


def check_linear(loss: Loss) -> None:
    if loss.has_baseline:
        raise InputError(f"The {loss.name} loss is for rule models. For slopes, use ICPRuleClassifier(slopes=True).")
