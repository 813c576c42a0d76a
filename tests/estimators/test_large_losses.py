"""A cap on large losses, from the fit to each thing that is done with the model afterwards."""

import functools
import re

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor

import icpath
from icpath import DataWarning, ICPLinearRegressor, ICPRuleRegressor, InputError

CAP = 10_000
VANS = 1.5  # times the cost of a car's claim


@functools.cache
def policies(seed=0, rows=8000):
    """One claim in thirty has a further loss from Pareto's law of index 1.3, whose variance is infinite."""
    rng = np.random.default_rng(seed)
    van, age, years = rng.random(rows) < 0.3, rng.integers(18, 80, rows), rng.uniform(0.3, 1, rows).round(2)
    claims = rng.poisson(years * np.where(age < 30, 0.8, 0.4))
    owner = np.repeat(np.arange(rows), claims)
    sizes = rng.gamma(2, 500, len(owner)) * np.where(age < 40, 1.3, 1)[owner]
    sizes += (rng.random(len(owner)) < 1 / 30) * 5000 * (1 + rng.pareto(1.3, len(owner)))
    cost = np.bincount(owner, sizes * np.where(van, VANS, 1)[owner], rows)
    return pl.DataFrame({"van": van, "age": age, "years": years, "claims": claims, "cost": cost})


def claimants(seed=0):
    return policies(seed).filter(pl.col("claims") > 0).drop("years")


@functools.cache
def severity(seed=0, cap=CAP):
    return ICPRuleRegressor(loss="gamma", exposure="claims", cap=cap).fit(claimants(seed), "cost").model_


def capped(rows, per_claim=True):
    return np.minimum(rows["cost"].to_numpy(), CAP * rows["claims"].to_numpy() if per_claim else CAP)


def loading_of(model):
    return re.search(r"a loading of ([\d.]+%)", " ".join(str(model).split()))[1]


def loading_in(rows):
    return f"{rows['cost'].sum() / capped(rows).sum() - 1:.1%}"


@pytest.mark.parametrize("estimator", [functools.partial(ICPRuleRegressor, max_rules=4), ICPLinearRegressor])
@pytest.mark.parametrize(("loss", "power", "exposure"), [("gamma", 2, "claims"), ("tweedie", 1.5, "years")])
def test_the_lines_are_a_glms_on_the_capped_losses_and_the_total_is_uncapped(estimator, loss, power, exposure):
    rows = claimants() if loss == "gamma" else policies()
    given = rows.select("van", "age", exposure, "cost")
    model = estimator(loss=loss, exposure=exposure, cap=CAP, ridge=0.0).fit(given, "cost").model_
    matrix, volume = np.asarray(model.term_matrix(rows), dtype=float), rows[exposure].to_numpy()
    glm = TweedieRegressor(power=power, alpha=0, solver="newton-cholesky", tol=1e-10)
    glm.fit(matrix, capped(rows, loss == "gamma") / volume, sample_weight=volume)
    expected = glm.predict(matrix) * volume
    assert_allclose(model.predict(rows), expected * rows["cost"].sum() / expected.sum(), rtol=1e-4)
    assert model.predict(rows).sum() == pytest.approx(rows["cost"].sum(), rel=1e-9)


def test_the_table_tells_of_it_and_a_file_keeps_it(tmp_path):
    rows, text = claimants(), " ".join(str(severity()).split())
    passed = (rows["cost"].to_numpy() > capped(rows)).sum()
    assert f"capped at 10,000 times claims in each row, which {passed} of {rows.height:,} rows" in text
    assert loading_of(severity()) == loading_in(rows)
    severity().save(tmp_path / "model.json")
    assert str(icpath.load(tmp_path / "model.json")) == str(severity())


def test_a_cap_that_nothing_passes_changes_nothing():
    assert severity(cap=1e12).terms == severity(cap=None).terms
    assert_allclose(severity(cap=1e12).predict(claimants()), severity(cap=None).predict(claimants()), rtol=0)


def test_a_stream_and_the_command_give_the_same_model(command):
    streamed = ICPRuleRegressor(loss="gamma", exposure="claims", cap=CAP).fit(claimants().lazy(), "cost")
    assert_allclose(streamed.model_.predict(claimants()), severity().predict(claimants()), rtol=1e-6)
    claimants().write_parquet("claims.parquet")
    given = "fit", "claims.parquet", "--target", "cost", "--exposure", "claims", "--cap", CAP
    printed = command(*given, "--loss", "gamma", "--stream", "-o", "model.json").out
    assert "deviance explained" in printed and "R²" not in printed and "and loaded" in printed
    assert_allclose(icpath.load("model.json").predict(claimants()), severity().predict(claimants()), rtol=1e-6)
    command(*given, fails="not for 'poisson'")


def test_a_refit_caps_its_rows_and_loads_their_excess():
    rows = claimants(1)
    edited = icpath.refit(severity(), rows, changes=[icpath.DropFeature("van")])
    edited = icpath.refit(edited, rows, changes=[icpath.AddFeature("van")])
    assert loading_of(edited) == loading_in(rows) != loading_of(severity())
    assert f"went from {loading_of(severity())} to {loading_in(rows)}" in " ".join(str(edited).split())
    assert edited.predict(rows).sum() == pytest.approx(rows["cost"].sum(), rel=1e-9)

    larger = rows.with_columns(cost=rows["cost"] + 50 * (rows["cost"] - capped(rows)))
    unshrunk = ICPRuleRegressor(loss="gamma", exposure="claims", cap=CAP, ridge=0.0).fit(claimants(), "cost").model_
    first, second = (icpath.refit(unshrunk, each).table()["multiplier"][1:] for each in (rows, larger))
    assert_allclose(first, second, rtol=1e-6)
    frozen = icpath.refit(severity(), larger, changes=[icpath.Pin("van", True, 1.2)], freeze=True)
    assert loading_of(frozen) == loading_of(severity())


def test_a_recalibration_reaches_the_uncapped_total():
    rows = claimants(1)
    model = icpath.recalibrate(severity(), rows, slope=True)
    assert model.predict(rows).sum() == pytest.approx(rows["cost"].sum(), rel=1e-6)
    assert loading_of(model) == loading_in(rows)
    stated = icpath.recalibrate(severity(), event_rate=2000)
    assert stated.predict(claimants()).sum() / claimants()["claims"].sum() == pytest.approx(2000)


def test_a_premium_keeps_the_cap_on_each_claim():
    rows = policies()
    frequency = ICPRuleRegressor(loss="poisson", exposure="years").fit(rows.drop("cost"), "claims").model_
    premium = icpath.premium(frequency, severity(), rows, "cost")
    assert premium.predict(rows).sum() == pytest.approx(rows["cost"].sum(), rel=0.01)
    assert loading_of(premium) == loading_of(icpath.refit(premium, rows)) == loading_in(rows)
    assert icpath.audit(premium, rows).large_losses["passed"][1] == (rows["cost"].to_numpy() > capped(rows)).sum()
    with pytest.raises(InputError, match="need their number of claims, 'claims'"):
        icpath.refit(premium, rows.drop("claims"))


def test_one_vast_loss_moves_no_line_and_makes_no_finding_in_any_period():
    rows = claimants().with_columns(year=2020 + pl.int_range(pl.len()) % 4)
    rows = rows.with_columns(cost=rows["cost"].scatter(rows["cost"].arg_max(), 5e6))
    estimator = ICPRuleRegressor(loss="gamma", exposure="claims", cap=CAP)
    found = icpath.validate(estimator, rows, "cost", time="year", n_resamples=20)
    assert not found.findings
    assert found.corrected["actual_over_expected"] == pytest.approx(1, abs=0.02)
    assert_allclose(found.by_time["actual_over_expected"], 1, atol=0.15)
    assert_allclose(found.model.table()["multiplier"][1:], severity().table()["multiplier"][1:], rtol=1e-6)
    assert not icpath.monitor(found.model, rows, time="year").findings


def test_with_heavy_tails_the_relativities_are_nearer_the_truth():
    def error(seed, cap):
        prices = severity(seed, cap).predict(pl.DataFrame({"van": [False, True], "age": 50, "claims": 1}))
        return np.log(prices[1] / prices[0] / VANS) ** 2

    with_cap, without = (np.mean([error(seed, cap) for seed in range(20)]) ** 0.5 for cap in (CAP, None))
    assert with_cap < without / 2


def test_new_rows_find_no_wrong_level_until_their_large_losses_grow():
    def alarms(cap):
        found = (text for seed in range(8) for text in icpath.audit(severity(seed, cap), claimants(seed + 1)).findings)
        return sum("in the large" in text or "loading" in text for text in found)

    assert alarms(CAP) == 0 < alarms(None)
    rows = claimants(2)
    larger = rows.with_columns(cost=rows["cost"] + 200_000 * (rows["cost"].to_numpy() > capped(rows)))
    (finding,) = icpath.audit(severity(1), larger).findings
    assert finding.startswith("The loading for large losses")


def test_models_with_different_caps_are_compared_on_the_uncapped_losses():
    rows = claimants(1)
    found = icpath.compare(severity(cap=None), severity(), rows).quality.filter(metric="actual over expected")
    expected = [rows["cost"].sum() / each.predict(rows).sum() for each in (severity(cap=None), severity())]
    assert_allclose(found.select("first", "second").row(0), expected)


@pytest.mark.parametrize(
    ("options", "weight", "words"),
    [
        ({"loss": "poisson"}, None, "not for 'poisson'"),
        ({}, None, "not for 'squared_error'"),
        ({"loss": "gamma", "exposure": "years"}, None, "'years' holds fractions"),
        ({"loss": "tweedie"}, "years", "a cost per year"),
        ({"loss": "gamma", "cap": 0}, None, "cap must"),
    ],
)
def test_it_is_refused_where_it_means_nothing(options, weight, words):
    with pytest.raises(InputError, match=words):
        ICPRuleRegressor(**{"cap": CAP} | options).fit(policies().filter(pl.col("cost") > 0), "cost", weight)


def test_a_cap_that_most_losses_pass_gets_a_warning():
    with pytest.warns(DataWarning, match="Check its unit"):
        severity(cap=50)
