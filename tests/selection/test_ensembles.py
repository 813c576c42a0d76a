"""Cuts taken from a tree divide values exactly as that tree does."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn import ensemble

from icpath import ICPRuleRegressor, InputError
from icpath.selection.candidates.ensembles import cuts_from

STUMPS = [
    ensemble.GradientBoostingRegressor(n_estimators=6, max_depth=1),
    ensemble.RandomForestRegressor(6, max_depth=1, random_state=0),
    ensemble.ExtraTreesRegressor(6, max_depth=1, random_state=0),
    ensemble.HistGradientBoostingRegressor(max_iter=6, max_depth=1),
    lightgbm.LGBMRegressor(n_estimators=6, num_leaves=2, verbose=-1, n_jobs=1),
    xgboost.XGBRegressor(n_estimators=6, max_depth=1, n_jobs=1),
]


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": np.zeros(400), "my x": rng.normal(size=400).round(1) + 0.1})
    return X, 3 * X["my x"] + rng.normal(size=400)


@pytest.mark.parametrize("trees", STUMPS, ids=lambda each: type(each).__name__)
def test_each_cut_is_the_last_float_that_goes_left(trees, problem):
    X, y = problem
    cuts = cuts_from(trees.fit(X, y), ["my x", "other", "noise"], None, 0)["my x"]
    at, after = (
        trees.predict(pd.DataFrame({"noise": 0.0, "my x": values})) for values in (cuts, np.nextafter(cuts, np.inf))
    )
    assert (at != after).all() and (after[:-1] == at[1:]).all()

    model = ICPRuleRegressor(candidates=trees).fit(X, y).model_
    splits = {tuple(X["my x"] <= cut) for cut in cuts}
    assert model.rules and all(tuple(X["my x"] <= rule.conditions[0].threshold) in splits for rule in model.rules)


@pytest.mark.parametrize("trees", STUMPS, ids=lambda each: type(each).__name__)
def test_an_unfitted_ensemble_is_fitted_on_a_copy(trees, problem):
    from sklearn.base import clone

    unfitted = clone(trees)
    assert ICPRuleRegressor(candidates=unfitted).fit(*problem).score(*problem) > 0.5
    assert not hasattr(unfitted, "n_features_in_")


def test_what_is_no_tree_is_refused(problem):
    from sklearn.linear_model import Ridge

    with pytest.raises(InputError, match="not Ridge"):
        ICPRuleRegressor(candidates=Ridge()).fit(*problem)


def test_trees_that_scikit_learn_has_hidden_elsewhere_get_a_clear_refusal(problem):
    trees = ensemble.HistGradientBoostingRegressor(max_iter=2).fit(*problem)
    trees._trees = vars(trees).pop("_predictors")
    with pytest.raises(InputError, match="HistGradientBoostingRegressor cannot be read in scikit-learn"):
        ICPRuleRegressor(candidates=trees).fit(*problem)


def test_columns_of_categories_do_not_shift_the_cuts_of_histogram_trees(problem):
    X, y = problem
    X = X.assign(level=pd.Categorical(["a", "b"] * 200))
    trees = ensemble.HistGradientBoostingRegressor(max_iter=6, max_depth=1, categorical_features=["level"]).fit(X, y)
    assert list(cuts_from(trees, list(X), None, 0)) == ["my x"]


def stepping(times):
    """A target that steps up at the 130th of 400 rising times."""
    return pd.DataFrame({"when": times}), (np.arange(400) >= 130) + np.random.default_rng(0).normal(size=400) / 5


def assert_steps_there(model, X):
    scores = model.score(X)
    assert np.diff(scores).argmax() == 129 and scores[130] - scores[129] > 0.8


TIMES = {
    "recent": pd.date_range("2020-01-01", periods=400),
    "around 1970": pd.date_range("1940-01-01", periods=400, freq="60D"),
    "durations": pd.to_timedelta(np.arange(400), "D"),
}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("times", TIMES)
def test_trees_that_split_on_times_give_cuts_at_those_times(times, unit):
    X, y = stepping(TIMES[times].as_unit(unit))
    trees = ensemble.GradientBoostingRegressor(n_estimators=6, max_depth=1)
    assert_steps_there(ICPRuleRegressor(candidates=trees).fit(X, y).model_, X)
    assert_steps_there(ICPRuleRegressor(candidates=trees.fit(X, y)).fit(X, y).model_, X)


def test_trees_that_counted_days_serve_a_lazy_frame_too():
    X, y = stepping(TIMES["recent"])
    frame = pl.from_pandas(X).cast(pl.Date).with_columns(y=y)
    trees = xgboost.XGBRegressor(n_estimators=6, max_depth=1, n_jobs=1, tree_method="exact")
    days = frame.cast({"when": pl.Int32})
    estimator = ICPRuleRegressor(candidates=trees.fit(days.drop("y"), y))
    expected = estimator.fit(days, "y").model_.score(days)
    assert np.diff(expected).argmax() == 129
    assert estimator.fit(frame.lazy(), "y").model_.score(frame) == pytest.approx(expected)


def test_trees_that_counted_dates_in_another_way_are_refused():
    X, y = stepping(TIMES["recent"])
    trees = ensemble.GradientBoostingRegressor(n_estimators=6).fit(X.map(pd.Timestamp.toordinal), y)
    with pytest.raises(InputError, match="cuts on 'when', such as 737.*, are not among its values"):
        ICPRuleRegressor(candidates=trees).fit(X, y)
