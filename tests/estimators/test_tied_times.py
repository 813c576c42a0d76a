"""Times that are rounded up to years, in worlds with a known truth and against a complementary log-log regression."""

import functools

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import norm
from survival_samples import audited

import icpath
from icpath import ICPRuleSurvival
from icpath.model.survival import horizons_of
from icpath.rule_model import unwrap

TARGET, YEARS = ("time", "event"), np.arange(1, 6)
FREE = {"ridge": 0, "directions": "free", "max_rules": 4}


@functools.cache
def yearly(rows=20_000, seed=0, rate=0.4, effect=0.7):
    """Follow-up ends after six years. So up to then, Kaplan and Meier's risk is the share that has had the event."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    time = np.ceil(rng.exponential(size=rows) / (rate * np.exp(effect * x)))
    return pl.DataFrame({"x": x, "time": time.clip(max=6), "event": time <= 6})


def errors(model, frame, rows=slice(None), weight=None):
    """The mean risk by each year, less the observed."""
    differences = 1 - model.survival(frame, YEARS) - (frame["time"].to_numpy()[:, None] <= YEARS)
    return np.average(differences[rows], axis=0, weights=None if weight is None else weight[rows])


def fifths(frame):
    return np.array_split(np.argsort(frame["x"].to_numpy()), 5)


def test_the_risks_by_one_and_five_years_are_the_true_ones():
    model = ICPRuleSurvival().fit(yearly(), TARGET).model_
    truth = [norm.expect(lambda x, at=at: -np.expm1(-0.4 * at * np.exp(0.7 * x)), lb=-8, ub=8) for at in (1, 5)]
    assert 1 - model.survival(yearly(), [1, 5]).mean(axis=0) == pytest.approx(truth, abs=0.01)


@pytest.mark.parametrize(("rate", "effect"), [(0.4, 0.7), (0.1, 1.5), (1.2, 1.5)])
@pytest.mark.parametrize("weighted", [False, True])
def test_risks_are_kaplan_and_meiers_in_every_risk_group(rate, effect, weighted):
    frame = yearly(40_000, 0, rate, effect)
    weight = np.random.default_rng(0).uniform(0.05, 0.15, frame.height) if weighted else None
    model = ICPRuleSurvival().fit(frame, TARGET, weight).model_
    assert np.abs(errors(model, frame, weight=weight)).max() < 0.003
    assert np.abs([errors(model, frame, rows, weight) for rows in fifths(frame)]).max() < 0.015


def test_every_way_to_a_baseline_gives_the_same_right_risks(monkeypatch):
    frame, others = yearly(5000), yearly(5000, 1, 0.8)
    estimator = ICPRuleSurvival(max_rules=5).fit(frame, TARGET)
    monkeypatch.setattr("icpath.tables.lazy.BATCH_CELLS", 1)
    streamed = ICPRuleSurvival(max_rules=5).fit(frame.lazy(), TARGET).model_
    for model in estimator.path_:  # the smallest leave out much that matters
        assert np.abs(errors(model, frame)).max() < 0.02
    for model in [estimator.path_[0], streamed, icpath.bedside_score(estimator.model_, frame)]:
        assert np.abs(errors(model, frame)).max() < 0.005
    for model in [icpath.refit(estimator.model_, others), icpath.recalibrate(estimator.model_, others, slope=True)]:
        assert np.abs(errors(model, others)).max() < 0.005


def test_a_life_table_of_fractional_counts_gives_the_risks_of_its_rows():
    rows = yearly().with_columns(pl.col("x") > 0)
    table = rows.group_by("x", "time", "event").agg(count=pl.len() * 0.37)
    model = ICPRuleSurvival(weight_kind="copies").fit(table, TARGET, "count").model_
    for each in (model, icpath.refit(model, table, sample_weight="count")):
        assert np.abs(errors(each, rows)).max() < 0.015


def test_a_last_year_in_which_all_fail_has_a_finite_hazard(tmp_path):
    frame = yearly(5000).with_columns(event=True)
    estimator = ICPRuleSurvival().fit(frame, TARGET)
    estimator.model_.save(tmp_path / "model.json")
    model = icpath.load(tmp_path / "model.json")
    assert estimator.solution_.converged and 0 < model.survival(frame, 6).mean() < 0.001
    assert np.abs(errors(model, frame)).max() < 0.005


def test_coefficients_and_intervals_are_those_of_a_regression_on_each_year_at_risk():
    frame = yearly(4000).with_columns(event=pl.col("event") & (pl.col("time") <= 3), time=pl.col("time").clip(0, 3))
    frame = frame.with_columns(x=pl.col("x") > 0.3)
    model = ICPRuleSurvival(**FREE).fit(frame, TARGET).model_
    years = frame.with_columns(year=pl.int_ranges(1, pl.col("time").cast(int) + 1)).explode("year")
    ended = (years["event"] & (years["year"] == years["time"])).to_numpy().astype(float)
    matrix = np.c_[model.term_matrix(years), years["year"].to_dummies()]
    best = sm.GLM(ended, matrix, sm.families.Binomial(sm.families.links.CLogLog())).fit(method="newton")
    assert model.terms[0].coef == pytest.approx(best.params[0], rel=1e-3)
    found = audited(model, frame).effects["refitted", "low", "high"]
    assert_allclose(found, np.exp([[best.params[0], *best.conf_int()[0]]]), rtol=1e-3)
    # Halves count as sampling weights, so the errors come from the rows' own residuals.
    halved = audited(model, frame, np.full(frame.height, 0.5)).effects["refitted", "low", "high"]
    assert_allclose(halved, found, rtol=3e-3)


def test_a_bedside_scores_intervals_cover_the_true_risk():
    def covers(seed):
        rng = np.random.default_rng(seed)
        sick, old = rng.random((2, 400)) < 0.4
        time = np.ceil(rng.exponential(np.exp(-0.9 * sick - 0.9 * old)) / 0.3)
        frame = pl.DataFrame({"sick": sick, "old": old, "time": time.clip(max=4), "event": time <= 4})
        start = ICPRuleSurvival(ridge=0).fit(frame, TARGET).model_
        table = icpath.bedside_score(start, frame, max_points=1, horizons=1).risk_table()
        truth = -np.expm1(-0.3 * np.exp(0.9 * np.arange(3)))
        return (table["low"].to_numpy() < truth) & (truth < table["high"].to_numpy())

    assert 0.9 <= np.mean(list(map(covers, range(60)))) <= 0.99


def test_an_audit_passes_right_risks_and_measures_wrong_ones():
    model = ICPRuleSurvival().fit(yearly(40_000, 0, 0.4, 1.2), TARGET).model_
    assert not audited(model, yearly(5000, 1, 0.4, 1.2), horizons=[1, 5]).findings
    rows = yearly(5000, 1, 0.8, 1.2)
    doubled = audited(model, rows, horizons=1)
    level = np.log(np.log((rows["time"] > 1).mean()) / np.log(model.survival(rows, 1).mean()))
    assert "off in the large" in doubled.findings[0]
    assert doubled.calibration["value"][0] == pytest.approx(level, abs=0.05)


def test_with_strata_an_audit_expects_the_risks_that_it_observes():
    frame = yearly(20_000, 0, 0.4, 1.2).with_columns(site=pl.int_range(pl.len()) % 2)
    bands = audited(ICPRuleSurvival(strata="site").fit(frame, TARGET).model_, frame, horizons=2).bands
    assert_allclose(bands["predicted"], bands["observed"], atol=0.025)


@pytest.mark.parametrize("year", [12, 365.25])
def test_the_default_horizon_is_a_recorded_time(year):
    frame = yearly().with_columns(pl.col("time") * year)
    fitted = ICPRuleSurvival().fit(frame, TARGET)
    for model in (fitted.model_, fitted.path_[1]):
        (horizon,) = horizons_of(unwrap(model))
        assert horizon in frame["time"].to_list()
