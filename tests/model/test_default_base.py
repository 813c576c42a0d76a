"""A new tariff counts each feature from its line of most exposure."""

import functools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import icpath
from icpath import ICPLinearRegressor, ICPRuleRegressor, Pin


@functools.cache
def policies(rows=6000):
    """Most rows are of short private policies, and most of the exposure is the fleets'."""
    rng = np.random.default_rng(0)
    use, age = rng.choice(["private", "fleet", "taxi"], rows, p=[0.5, 0.3, 0.2]), rng.integers(18, 80, rows)
    years, mileage = np.where(use == "fleet", 1.0, 0.25), rng.uniform(0, 30, rows).round()
    mileage[rng.random(rows) < 0.6] = np.nan
    score = 0.6 * (use == "fleet") + 1.2 * (use == "taxi") + 0.7 * (age < 35) + np.nan_to_num(np.sign(mileage - 15)) / 2
    claims = rng.poisson(years * np.exp(score))
    cost = rng.gamma(2 * claims + 1e-9, 500 * np.where(age > 45, 2, 1)) * (claims > 0)
    columns = {"use": use, "age": age, "mileage": mileage, "years": years, "claims": claims, "cost": cost}
    return pl.DataFrame(columns, nan_to_null=True)


def fitted(estimator=ICPRuleRegressor, **options):
    return estimator(loss="poisson", exposure="years", **options).fit(policies().drop("cost"), "claims")


def multipliers(model):
    return dict(model.table().select("line", "multiplier").rows())


def assert_based_on_the_largest(model):
    shown = model.contributions(policies()).with_columns(policies()["years"])
    for name in model.features:
        assert shown.group_by(name).agg(pl.sum("years")).sort("years")[name][-1] == 0


def test_a_fit_and_its_smaller_models_have_it_and_no_price_changes():
    estimator = fitted()
    assert multipliers(estimator.model_)["use in {fleet}"] == 1
    for model in estimator.path_:
        assert_based_on_the_largest(model)
        assert_array_equal(model.predict(policies()), model.presented(layout="plain").predict(policies()))
    assert multipliers(fitted(ICPLinearRegressor).model_)["use in {fleet}"] == 1


def test_the_audit_measures_each_line_from_it():
    model = fitted().model_
    effects, shown = icpath.audit(model, policies()).effects, multipliers(model)
    assert "use in {fleet}" not in effects["line"]
    assert_allclose(effects["effect"], [shown[line] for line in effects["line"]])
    taxi = effects.filter(line="use in {taxi}").row(0, named=True)
    assert taxi["low"] < np.exp(0.6) < taxi["high"]


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("pin", [Pin("use", "taxi", 1.5), Pin("use", "fleet", 1.1), Pin("mileage", 25, 1.3)])
def test_a_pin_is_what_the_table_then_shows(pin, freeze):
    model = icpath.refit(fitted().model_, policies(), changes=[pin], freeze=freeze)
    for each in (model, icpath.refit(model, policies().head(4000))):
        row = policies().head(1).with_columns(pl.lit(pin.at).alias(pin.feature))
        assert np.exp(each.contributions(row)[pin.feature][0]) == pytest.approx(pin.value)


def test_it_follows_an_edit_of_the_lines_and_the_record_says_so():
    model = icpath.refit(fitted(directions="free").model_, policies(), changes=[icpath.DropFeature("use")])
    model = icpath.refit(model, policies(), changes=[icpath.AddFeature("use"), icpath.SetCuts("age", [25])])
    assert_based_on_the_largest(model)
    assert multipliers(model)["age > 25"] == 1
    moved = icpath.refit(model, policies(), changes=[icpath.MoveCut("age", 25, 70)])
    assert multipliers(moved)["age <= 70"] == 1
    chosen = icpath.refit(model.presented(base={"age": 75}), policies(), changes=[icpath.MoveCut("age", 25, 70)])
    assert multipliers(chosen)["age > 70"] == 1
    assert ["no longer the base" in str(each.changes[-1]) for each in (moved, chosen)] == [True, False]


def test_a_premium_has_its_own_unless_one_was_chosen():
    claimants = policies().filter(pl.col("claims") > 0).drop("years")
    severity = ICPRuleRegressor(loss="gamma", exposure="claims").fit(claimants, "cost").model_
    assert_based_on_the_largest(icpath.premium(fitted().model_, severity, policies(), "cost"))
    chosen = icpath.premium(fitted().model_, severity.presented(base={"age": 20}), policies(), "cost")
    assert chosen.contributions(policies().filter(age=20))["age"][0] == 0
