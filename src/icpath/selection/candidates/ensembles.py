"""Candidate cuts from a tree ensemble of scikit-learn, LightGBM or XGBoost.

Each split is turned into the greatest float64 that its tree sends left, so that ``x <= cut``
divides any data exactly as the tree does.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from icpath.arrays import Floats
from icpath.binning.rows.partitions import Batch
from icpath.errors import InputError, listed
from icpath.tables.columns import Column, Numbers
from icpath.tables.follow_up import FollowUp
from icpath.tables.frames import is_from, positional_names

_MOST_CUTS = 220  # the most often used on a feature, which leaves bins for its special codes
_LIGHTGBM_ZERO = float(np.float32(1e-35))  # it takes any number up to this size for 0


def cuts_from(ensemble: Any, names: Sequence[str], batch: Batch | None, random_state: Any) -> dict[str, Floats]:
    """The cuts on each feature that the trees split. An unfitted ensemble is cloned and fitted."""
    if type(ensemble).__name__ == "FrozenEstimator":
        ensemble = ensemble.estimator
    if _is_fitted(ensemble):
        names = _names_of(ensemble, names)
    elif batch is None:
        raise InputError("An unfitted ensemble needs the rows in memory. Fit it first, or use candidates='boosting'.")
    else:
        ensemble = _fitted(ensemble, names, batch, random_state)
    counts: dict[str, Counter[float]] = defaultdict(Counter)
    for place, cut in _splits(ensemble):
        counts[names[place]].update([cut] if np.isfinite(cut) and abs(cut) < 1e299 else [])
    return {
        name: np.sort([cut for cut, _ in found.most_common(_MOST_CUTS)]).astype(float) for name, found in counts.items()
    }


def _is_fitted(ensemble: Any) -> bool:
    if is_from(ensemble, "lightgbm", "Booster") or is_from(ensemble, "xgboost", "Booster"):
        return True
    if isinstance(ensemble, type) or not hasattr(ensemble, "fit"):
        raise InputError(
            f"candidates must be 'bins', 'boosting', a mapping of cut points or a tree ensemble, not {ensemble!r}."
        )
    try:
        check_is_fitted(ensemble)
    except NotFittedError:
        return False
    return True


def _names_of(ensemble: Any, names: Sequence[str]) -> Sequence[str]:
    """Our names for a fitted ensemble's columns: by name if it has real ones, else by position."""
    booster = _booster(ensemble)
    if is_from(booster, "lightgbm", "Booster"):
        own = booster.feature_name()
        own = len(own) if own[0] == "Column_0" else own
    elif is_from(booster, "xgboost", "Booster"):
        own = booster.feature_names or booster.num_features()
    else:
        own = list(getattr(ensemble, "feature_names_in_", [])) or ensemble.n_features_in_
    if isinstance(own, int) or list(names) == positional_names(len(names)):
        count = own if isinstance(own, int) else len(own)
        if count != len(names):
            raise InputError(f"The ensemble was fitted on {count} columns, but X has {len(names)}.")
        return names
    ours = {name.replace(" ", "_"): name for name in names} | {name: name for name in names}  # LightGBM drops spaces
    if absent := [name for name in own if name not in ours]:
        raise InputError(f"The ensemble was fitted on columns that X lacks: {listed(absent)}.")
    return [ours[name] for name in own]


def _fitted(ensemble: Any, names: Sequence[str], batch: Batch, random_state: Any) -> Any:
    def numbers(column: Column) -> Floats:
        if isinstance(column, Numbers):
            return column.values
        ranks = np.arange(len(column.levels)) if column.ordered else np.argsort(np.argsort(column.levels))
        return column.recoded(ranks.tolist(), np.nan, float)

    if isinstance(batch.target, FollowUp):
        raise InputError("An ensemble cannot be fitted to censored times here. Pass one that is fitted already.")
    target: Any = numbers(batch.target)
    if not isinstance(batch.target, Numbers):
        target = np.unique(target, return_inverse=True)[1]
    ensemble = clone(ensemble)
    if ensemble.get_params().get("random_state", 0) is None and isinstance(random_state, int):
        ensemble.set_params(random_state=random_state)
    weights = {} if batch.weight is None else {"sample_weight": batch.weight}
    return ensemble.fit(
        np.column_stack([numbers(batch.table[name]) for name in names]).astype(float), target, **weights
    )


def _booster(ensemble: Any) -> Any:
    return ensemble.get_booster() if hasattr(ensemble, "get_booster") else getattr(ensemble, "booster_", ensemble)


def _splits(ensemble: Any) -> Iterator[tuple[int, float]]:
    """Each split's column and cut. A split on categories has NaN for a cut."""
    booster = _booster(ensemble)
    if is_from(booster, "lightgbm", "Booster"):  # x <= t, in float64
        nodes = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        while nodes:
            if "split_feature" in (node := nodes.pop()):
                cut = node["threshold"] if node["decision_type"] == "<=" else np.nan
                yield node["split_feature"], np.nextafter(cut, -1) if cut == -_LIGHTGBM_ZERO else cut
                nodes += node["left_child"], node["right_child"]
    elif is_from(booster, "xgboost", "Booster"):  # float32(x) < t
        model = json.loads(bytes(booster.save_raw("json")))["learner"]["gradient_booster"]
        for tree in model.get("gbtree", model)["model"].get("trees", ()):
            for place, cut, left, kind in zip(
                tree["split_indices"], tree["split_conditions"], tree["left_children"], tree["split_type"], strict=True
            ):
                if left >= 0:
                    yield (
                        place,
                        np.nan if kind else _last_rounding_to(np.nextafter(np.float32(cut), np.float32(-np.inf))),
                    )
    elif hasattr(ensemble, "tree_"):  # float32(x) <= t
        tree = ensemble.tree_
        for place, cut in zip(tree.feature[tree.feature >= 0].tolist(), tree.threshold[tree.feature >= 0], strict=True):
            near = np.float32(cut)
            yield place, _last_rounding_to(near if near <= cut else np.nextafter(near, np.float32(-np.inf)))
    elif hasattr(ensemble, "estimators_"):
        subsets = ensemble.estimators_features_ if type(ensemble).__name__.startswith("Bagging") else None
        members = ensemble.estimators_
        for index, member in enumerate(members.ravel() if isinstance(members, np.ndarray) else members):
            for place, cut in _splits(member):
                yield int(subsets[index][place]) if subsets else place, cut
    elif is_from(ensemble, "sklearn.ensemble", "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"):
        yield from _histogram_splits(ensemble)
    else:
        raise InputError(
            f"candidates must be a tree ensemble of scikit-learn, LightGBM or XGBoost, not {type(ensemble).__name__}."
        )


def _histogram_splits(ensemble: Any) -> list[tuple[int, float]]:
    """x <= t, in float64. scikit-learn has no public way to these trees, and nothing else reads its private ones."""
    categorical = ensemble.is_categorical_
    places = np.arange(ensemble.n_features_in_) if categorical is None else np.argsort(~categorical, kind="stable")
    try:
        return [
            (int(places[node["feature_idx"]]), np.nan if node["is_categorical"] else float(node["num_threshold"]))
            for trees in ensemble._predictors
            for tree in trees
            for node in tree.nodes[tree.nodes["is_leaf"] == 0]
        ]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The trees of {type(ensemble).__name__} cannot be read in scikit-learn {sklearn.__version__}. "
            "Use GradientBoosting, a forest, LightGBM or XGBoost, or candidates='boosting'."
        ) from error


def _last_rounding_to(value: np.float32) -> float:
    """The greatest float64 that becomes no more than `value` as a float32."""
    if not np.isfinite(value) or value == np.finfo(np.float32).max:
        return np.inf
    halfway = (float(value) + float(np.nextafter(value, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == value else float(np.nextafter(halfway, -np.inf))
