"""A user's target: as one column, and as a model describes it."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from icpath.binning.profiles import LevelProfile, NumberProfile, Profile
from icpath.errors import InputError, check_number, counted, listed, unknown, warn
from icpath.losses.base import Loss
from icpath.model.records import Target
from icpath.tables.columns import Column, Level, Numbers
from icpath.tables.frames import as_column, is_from


def target_column(y: Any) -> Column:
    """A matrix of one column will do."""
    if is_from(y, "scipy.sparse", "spmatrix", "sparray"):
        raise InputError("y must be one dense column, not a sparse matrix.")
    name = getattr(y, "name", None)
    is_flat_list = isinstance(y, list | tuple) and np.ndim(y[:1]) == 1
    if not (
        hasattr(y, "shape") or is_flat_list or isinstance(y, Column) or is_from(y, "pyarrow", "Array", "ChunkedArray")
    ):
        y = np.asarray(y)
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        name, y = getattr(y, "columns", [None])[0], np.asarray(y).ravel()
    return as_column(name if isinstance(name, str) and name else "y", y)


def check_labels(column: Column, loss: Loss) -> None:
    """Ordered classes may be any numbers, such as grades by halves."""
    if not (loss.classifies and isinstance(column, Numbers)) or (loss.has_baseline and not column.is_date):
        return
    values = column.values
    if column.is_date or (values.dtype.kind == "f" and (odd := np.isinf(values) | (values > np.floor(values))).any()):
        found = "dates" if column.is_date else f"continuous values such as {listed(values[odd][:2].tolist())}"
        raise InputError(
            f"Unknown label type: the target {column.name!r} holds {found}, not classes. For an amount, use regression."
        )


RECODED = (
    "scikit-learn's cross_val_predict, stacking and voting recode the labels as 0, 1... before they fit. "
    "For those, give y as 0 and 1 yourself, with 1 for the event, and leave pos_label out."
)


def may_be_recoded(classes: Collection[Level]) -> bool:
    return set(classes) == set(range(len(classes))) and not any(isinstance(label, bool) for label in classes)


def _class_error(message: object, classes: Collection[Level]) -> InputError:
    return InputError(f"{message} {RECODED}" if may_be_recoded(classes) else str(message))


def class_weights_for(class_weight: object, totals: Mapping[Level, float]) -> dict[Level, float]:
    """Each class's factor, given each class's total weight."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return {label: sum(totals.values()) / (len(totals) * weight) for label, weight in totals.items()}
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a mapping from classes, not {class_weight!r}.")
    strangers = [label for label in class_weight if label not in totals]
    if strangers and not set(totals) <= set(class_weight):
        raise _class_error(unknown("In class_weight, the class", strangers[0], totals), totals)
    return {
        label: check_number(f"The class_weight of {label!r}", class_weight.get(label, 1.0), above=0) for label in totals
    }


def describe_target(
    profile: Profile, loss: Loss, pos_label: Level | None, least: float, greatest: float, most_classes: int
) -> Target:
    name = profile.name
    if isinstance(profile, NumberProfile):
        loss.check_range(least, greatest)
        if max(-least, greatest) > 1e100:
            raise InputError(f"The target {name!r} holds numbers beyond 1e100. Rescale it.")
        return Target(name, loss.scaled_to(profile.values, profile.weights))
    weights = profile.held
    classes = tuple(sorted(weights))
    if profile.weights is None or len(classes) > most_classes:
        raise InputError(
            f"The target {name!r} has more than {most_classes} classes. If it is an amount, use regression."
        )
    if len(classes) < 2:
        raise InputError(f"The target {name!r} has only one class, {classes[0]!r}, so there is nothing to tell apart.")
    _check_typos(name, weights)
    if pos_label is None:
        return Target(name, loss, classes, classes[1] if len(classes) == 2 else None)
    if pos_label not in classes:
        raise _class_error(unknown(f"Among the classes of {name!r}, pos_label", pos_label, classes), classes)
    return Target(name, loss, classes, classes[classes.index(pos_label)])


def ordered_target(profile: Profile, loss: Loss, order: Sequence[Level] | None, most_classes: int) -> Target:
    """The order is the user's, an ordered category's or that of numbers, and never the alphabet's."""
    name, classes = profile.name, describe_target(profile, loss, None, 0.0, 0.0, most_classes).classes
    assert isinstance(profile, LevelProfile) and profile.weights is not None
    if order is None and profile.ordered:
        order = list(profile.weights)
    if order is None and isinstance(classes[0], str):
        raise InputError(
            f"The classes of {name!r}, {listed(classes)}, have no order. Give them from lowest to highest as "
            "class_order (--order), or pass an ordered category."
        )
    order = list(order or classes)
    if lacking := [label for label in classes if label not in order]:
        raise _class_error(f"class_order lacks {listed(lacking)}, which {name!r} holds.", classes)
    return Target(name, loss, tuple(sorted(classes, key=order.index)))


def _check_typos(name: str, weights: Mapping[Level, float]) -> None:
    """Warn of a rare class that is spelt almost like a common one."""
    spellings = {label: label.casefold().strip() for label in weights if isinstance(label, str)}
    if not 2 < len(spellings) <= 100:
        return
    for label, spelling in spellings.items():
        weight = weights[label]
        commoner = [other for other in spellings if other != label and weights[other] >= weight]
        far_commoner = {spellings[other]: other for other in commoner if weights[other] >= 20 * weight}
        twins = [other for other in commoner if spellings[other] == spelling]
        twins += [other for each, other in far_commoner.items() if sorted(each) == sorted(spelling)]
        twins += [far_commoner[each] for each in difflib.get_close_matches(spelling, far_commoner, 1, 0.65)]
        if twins:
            warn(
                f"The target {name!r} is {label!r} in {counted(weight, 'row')}, which makes a class of its own. "
                f"Is it a slip for {twins[0]!r}?"
            )
