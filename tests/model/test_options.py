"""The options of a fit, as edits and reviews read them back from a saved model."""

import numpy as np
import polars as pl
import pytest

import icpath
from icpath import ICPLinearClassifier, ICPRuleClassifier, InputError

_RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(_RNG.normal(size=(1500, 3)), schema=["base", "used", "backward"]).with_columns(
    y=(pl.col("base") + pl.col("used") - pl.col("backward") + _RNG.logistic(size=1500) > 0)
)
X, Y = ROWS.drop("y"), ROWS["y"].to_numpy()


def saved(estimator, X, tmp_path):
    estimator.fit(X, Y).model_.save(tmp_path / "model.json")
    return icpath.load(tmp_path / "model.json")


@pytest.mark.parametrize("directions", [[0, 1, 1], {2: 1}])
@pytest.mark.parametrize(("rows", "name"), [(X, "backward"), (X.to_numpy(), "x2")])
def test_a_direction_by_position_reaches_a_column_that_was_left_out(directions, rows, name, tmp_path):
    model = saved(ICPRuleClassifier(directions=directions), rows, tmp_path)
    assert name not in model.features
    assert icpath.audit(model, rows, Y).contradictions["feature", "direction"].rows() == [(name, "increasing")]
    with pytest.raises(icpath.ConstraintError, match="'increasing'"):
        icpath.refit(model, rows, Y, changes=[icpath.AddFeature(name)])


def test_a_list_of_directions_may_skip_the_offset(tmp_path):
    model = saved(ICPRuleClassifier(offset="base", directions=[1, 1]), X, tmp_path)
    assert icpath.audit(model, X, Y).contradictions["feature"].to_list() == ["backward"]


@pytest.mark.parametrize(
    ("estimator", "option", "named"),
    [
        (ICPRuleClassifier(directions=[0, 1, 1]), "directions", ["backward", "base", "used"]),
        (ICPRuleClassifier(directions={2: 1}), "directions", ["backward"]),
        (ICPRuleClassifier(slopes=[0]), "slopes", ["base"]),
        (ICPRuleClassifier(include=[2], max_features=1), "include", ["backward"]),
        (ICPRuleClassifier(candidates={0: [0.5]}), "candidates", ["base"]),
        (ICPRuleClassifier(special_values={0: [-9]}), "special_values", ["base"]),
        (ICPLinearClassifier(bounds={0: (-np.inf, 0.5)}), "bounds", ["base"]),
    ],
)
def test_an_option_by_position_is_repeated_on_columns_in_another_order(estimator, option, named, tmp_path):
    model = saved(estimator, X, tmp_path)
    assert list(model.settings[option]) == named
    as_fitted, reordered = (
        icpath.validate(model, rows, Y, n_resamples=5, n_jobs=1) for rows in (X, X.select(reversed(X.columns)))
    )
    assert reordered.corrected == pytest.approx(as_fitted.corrected)


def test_old_positions_are_not_counted_in_columns_that_are_seen_to_be_in_another_order(tmp_path):
    fitted = saved(ICPRuleClassifier(directions=[1, 1, -1]), X, tmp_path)
    model = icpath.RuleModel(fitted._model.with_settings(directions=[1, 1, -1]))  # as release 1.1 stored them
    assert icpath.validate(model, X, Y, n_resamples=0).model == model
    with pytest.raises(InputError, match="'directions' cannot be repeated"):
        icpath.validate(model, X.select(reversed(X.columns)), Y, n_resamples=0)


def test_an_added_feature_is_free_if_the_fit_said_0(tmp_path):
    model = saved(ICPRuleClassifier(directions={"backward": 0}, max_features=1, include=["used"]), X, tmp_path)
    added = icpath.refit(model, X, Y, changes=[icpath.AddFeature("backward")])
    assert "Added backward as free" in " ".join(change.description for change in added.changes)


@pytest.mark.parametrize(
    "estimator",
    [
        ICPRuleClassifier(offset="base", slopes=[0], include=[1], candidates={"backward": [-0.3, 0.7]}, closed="left"),
        ICPRuleClassifier(class_weight={True: 3}, constraints=[icpath.Bounds(-0.4, 0.4)], max_rules=6),
        ICPLinearClassifier(bounds={1: (-np.inf, 0.5)}, constraints=[icpath.Ordering(["base", "used"])]),
    ],
)
def test_a_saved_model_is_validated_as_its_estimator_is(estimator, tmp_path):
    model = saved(estimator, X, tmp_path)
    by_model, by_estimator = (icpath.validate(each, X, Y, n_resamples=5) for each in (model, estimator))
    assert by_model.corrected == pytest.approx(by_estimator.corrected)
