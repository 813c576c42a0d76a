"""Small inputs on which release 1.0 was confidently wrong."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reading import cuts_of

import icpath
from icpath import DataWarning, ICPLinearRegressor, ICPRuleClassifier, ICPRuleRegressor, InputError


def cross_table(counts, rates):
    y = np.concatenate([np.arange(count) < round(count * rate) for count, rate in zip(counts, rates, strict=True)])
    return np.repeat(np.arange(len(counts)), counts), y


def test_a_plain_step_gets_its_line():
    x, y = cross_table([9000, 700, 300], [0.03, 0.2, 0.6])
    assert_allclose(
        ICPRuleClassifier().fit({"x": x}, y).predict_proba({"x": [0, 1, 2]})[:, 1], [0.03, 0.2, 0.6], atol=0.01
    )


@pytest.mark.parametrize("others", [0, 2])
def test_no_random_table_of_three_levels_loses_a_step(others):
    for rng in map(np.random.default_rng, range(100)):
        x, y = cross_table(
            rng.integers([3000, 300, 100], [12000, 1000, 500]), rng.uniform([0.005, 0.14, 0.5], [0.05, 0.3, 0.9])
        )
        X = {"x": x} | {f"other{at}": 0.6 * y + rng.normal(size=len(y)) for at in range(others)}
        assert cuts_of(ICPRuleClassifier().fit(X, y).model_, "x") == [0, 1]


@pytest.mark.parametrize("options", [{}, {"false_discovery": None}])
def test_one_missing_row_makes_no_twin_rule(options):
    X, y = {"x": [1] * 100 + [4] * 50 + [None]}, [1] * 10 + [0] * 90 + [1] * 30 + [0] * 21
    assert ICPRuleClassifier(**options).fit(X, y).n_rules_ == 1


def test_a_near_copy_of_a_column_makes_no_twin_rule():
    rng = np.random.default_rng(0)
    x = rng.random(2000) < 0.4
    assert (
        ICPRuleClassifier()
        .fit({"x": x, "copy": x ^ (np.arange(2000) < 2)}, 3 * x + rng.logistic(size=2000) > 1)
        .n_rules_
        == 1
    )


@pytest.mark.parametrize("rows", [100, 2000, 200_000])
def test_separated_classes_get_one_cut_and_a_warning(rows):
    x = np.random.default_rng(0).normal(size=rows)
    with pytest.warns(DataWarning, match="may be a leak"):
        model = ICPRuleClassifier().fit({"x": x}, x > 0).model_
    assert len(model.rules) == 1 and cuts_of(model, "x") == [0]


@pytest.mark.parametrize("estimator", [ICPRuleRegressor, ICPLinearRegressor])
def test_tweedie_with_exposure_predicts_the_total(estimator):
    X = {"years": np.tile([0.1, 1], 50), "x": np.zeros(100)}
    assert estimator(loss="tweedie", exposure="years").fit(X, np.full(100, 100.0)).predict(X).sum() == pytest.approx(
        10_000
    )


def policies(rows=6000):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(
        {"age": rng.integers(18, 80, rows), "area": rng.choice(list("abcde"), rows), "noise": rng.random(rows)}
    )
    years = rng.uniform(0.05, 1, rows)
    return X, years, rng.poisson(years * np.exp(0.8 - X["age"].to_numpy() / 30 + 0.5 * (X["area"] == "b").to_numpy()))


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
@pytest.mark.parametrize("unit", [1, 365.25, 1e-3])
def test_counts_with_exposure_and_weighted_rates_give_one_tariff_in_any_unit(loss, unit):
    X, years, claims = policies()
    tariff = ICPRuleRegressor(loss=loss, exposure="e").fit(X.with_columns(e=years), claims)
    expected = tariff.predict(X.with_columns(e=years))
    counts = ICPRuleRegressor(loss=loss, exposure="e").fit(X.with_columns(e=years * unit), claims)
    rates = ICPRuleRegressor(loss=loss).fit(X, claims / (years * unit), years * unit)
    assert tariff.n_rules_ > 2
    assert_allclose(counts.predict(X.with_columns(e=years * unit)), expected, rtol=1e-5)
    assert_allclose(rates.predict(X) * years * unit, expected, rtol=1e-5)


def test_exposure_and_an_offset_combine_and_rows_without_exposure_are_set_aside():
    X, years, claims = policies()
    X = X.with_columns(e=years, known=-pl.col("age") / 30)
    plain = ICPRuleRegressor(loss="poisson", exposure="e", offset="known").fit(X, claims).model_
    assert (
        "area" in plain.features
        and "age" not in plain.features
        and plain.predict(X).sum() == pytest.approx(claims.sum())
    )
    more = pl.concat([X, X.head(7).with_columns(e=0.0)])
    with pytest.warns(DataWarning, match="Set aside 7 rows with no exposure"):
        model = ICPRuleRegressor(loss="poisson", exposure="e", offset="known").fit(more, np.r_[claims, [0] * 7]).model_
    assert model == plain and model.predict(more)[-1] == 0
    with pytest.raises(InputError, match="exposure is 0 in 7 rows where 'y' is not"):
        ICPRuleRegressor(loss="poisson", exposure="e").fit(more, np.r_[claims, [1] * 7])


def test_sampling_weights_of_any_scale_give_one_model_and_honest_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    y = X[:, 0] + rng.logistic(size=1500) > 0
    plain = ICPRuleClassifier().fit(X, y).model_
    weighted = ICPRuleClassifier(weight_kind="sampling").fit(X, y, np.full(1500, 10)).model_
    assert_allclose(weighted.score(X), plain.score(X), atol=1e-6)
    other = ICPRuleClassifier(max_rules=1).fit(X, y).model_
    widths = [
        np.ptp(icpath.compare(model, other, X, y, sample_weight=weight).quality.select("low", "high").row(0))
        for model, weight in ((plain, None), (weighted, np.full(1500, 10)), (plain, np.full(1500, 10)))
    ]
    assert widths[1] == pytest.approx(widths[0]) and widths[2] < widths[0] / 2


@pytest.mark.parametrize(("closed", "text"), [("right", "age > 64"), ("left", "age >= 65")])
def test_whole_numbers_get_whole_cuts(closed, text):
    rng = np.random.default_rng(0)
    X = {"age": rng.integers(18, 90, 5000)}
    y = 2 * (X["age"] >= 65) + rng.logistic(size=5000) > 1
    model = ICPRuleClassifier(closed=closed).fit(X, y).model_
    assert [rule.text for rule in model.rules] == [text] and text in str(model)


def test_a_round_cut_is_taken_where_the_data_cannot_tell_it_from_the_true_one():
    cuts = []
    for rng in map(np.random.default_rng, range(20)):
        x = rng.uniform(0, 100, 600)
        cuts += cuts_of(
            ICPRuleClassifier(max_rules=1).fit({"x": x}, (x > 40.44) + rng.logistic(size=600) > 0.5).model_, "x"
        )
    assert all(cut % 1 == 0 for cut in cuts) and max(set(cuts), key=cuts.count) == 40


@pytest.mark.parametrize(("closed", "text"), [("right", "day > 2020-12-31"), ("left", "day >= 2021-01-01")])
def test_dates_are_cut_at_the_turn_of_a_year(closed, text):
    rng = np.random.default_rng(0)
    days = np.datetime64("2019-03-07") + rng.integers(0, 900, 3000)
    y = 3 * (days >= np.datetime64("2021-01-01")) + rng.logistic(size=3000) > 1
    assert [rule.text for rule in ICPRuleClassifier(closed=closed).fit({"day": days}, y).model_.rules] == [text]


@pytest.mark.parametrize("make", [lambda model, *_: model, icpath.scorecard, icpath.refit])
def test_a_declared_code_that_never_occurred_has_a_neutral_line_of_its_own(make, tmp_path):
    rng = np.random.default_rng(0)
    X = {"a": rng.integers(0, 10, 4000)}
    y = X["a"] / 2 + rng.logistic(size=4000) > 3
    make(ICPRuleClassifier(special_values={"a": [-9]}, max_rules=3).fit(X, y).model_, X, y).save(
        tmp_path / "model.json"
    )
    model = icpath.load(tmp_path / "model.json")
    assert "a in {-9} (special, no data)" in str(model) and len(model.rules) == 3
    assert model.score({"a": -9})[0] == pytest.approx(model.score(X).mean(), abs=0.02)
    assert not icpath.audit(model, X, y).findings


@pytest.mark.parametrize("slip", ["bda", "Bad", "goood", "good "])
def test_a_mistyped_label_is_pointed_out(slip):
    rng = np.random.default_rng(0)
    with pytest.warns(DataWarning, match=f"is '{slip}' in 1 row.*slip for '{'bad' if slip[0] in 'bB' else 'good'}'"):
        ICPRuleClassifier().fit(rng.random((5001, 2)), [*rng.choice(["good", "bad"], 5000), slip])


def test_phone_numbers_get_no_rule():
    for rng in map(np.random.default_rng, range(40)):
        X = {"phone": rng.integers(2 * 10**9, 10**10, 1000), "a": rng.normal(size=1000), "b": rng.normal(size=1000)}
        assert "phone" not in ICPRuleClassifier().fit(X, X["a"] + X["b"] + rng.logistic(size=1000) > 0).model_.features


@pytest.mark.parametrize("estimator", [ICPRuleRegressor, ICPLinearRegressor])
@pytest.mark.parametrize(("loss", "outlier"), [("absolute_error", 1e6), ("quantile", -1e6), ("huber", 1e9)])
def test_one_outlier_hardly_moves_a_robust_fit(estimator, loss, outlier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1))
    y = 3 * (X[:, 0] > 0) + rng.normal(size=1000)
    for row in (X.argmin(), X.argmax()):
        spoilt = estimator(loss=loss).fit(X, np.where(np.arange(1000) == row, outlier, y))
        assert np.abs(spoilt.predict(X) - estimator(loss=loss).fit(X, y).predict(X)).mean() < 0.05


@pytest.mark.filterwarnings("ignore:.*may be a leak")
@pytest.mark.parametrize("estimator", [ICPRuleRegressor, ICPLinearRegressor])
def test_a_far_off_group_is_not_taken_for_outliers(estimator):
    rng = np.random.default_rng(0)
    x = (rng.random((2000, 1)) < 0.05).astype(float)
    fitted = estimator(loss="absolute_error", ridge=0).fit(x, 1e4 * x[:, 0] + rng.normal(size=2000))
    assert_allclose(fitted.predict([[0.0], [1.0]]), [0, 1e4], atol=0.5)


@pytest.mark.parametrize("loss", ["hinge", "absolute_error"])
def test_a_kink_leaves_no_dust(loss):
    for rng in map(np.random.default_rng, range(10)):
        X = rng.normal(size=(800, 5))
        y = np.round(X @ [1.5, 0.7, 0.4, 0.2, 0] + rng.logistic(size=800) - 1)
        fitted = (
            ICPRuleClassifier(loss=loss).fit(X, y > 0) if loss == "hinge" else ICPRuleRegressor(loss=loss).fit(X, y)
        )
        assert min(abs(rule.coef) for rule in fitted.model_.rules) > 1e-3


@pytest.mark.parametrize("estimator", [ICPRuleRegressor, ICPLinearRegressor])
def test_what_could_not_be_saved_is_refused_before_the_fit(estimator):
    y = np.arange(100.0)
    with pytest.raises(InputError, match="offset is beyond 300 in 100 rows"):
        estimator(loss="poisson", offset="o").fit({"x": y, "o": np.full(100, 800)}, y)
    with pytest.raises(InputError, match="'day' holds dates outside the years 1 to 9999"):
        estimator().fit({"day": np.datetime64(dt.date(9999, 12, 1)) + np.arange(100)}, y)


def test_directions_as_a_list_go_by_position_and_zero_is_free():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = X @ [1, 1, -1] + rng.logistic(size=1000) > 0
    named = ICPRuleClassifier(directions={0: "increasing", 1: "free", 2: "decreasing"}).fit(X, y).model_
    assert ICPRuleClassifier(directions=[1, 0, -1]).fit(X, y).model_.rules == named.rules


def test_an_automatic_size_does_not_underfit_a_small_table():
    gaps = []
    for rng in map(np.random.default_rng, range(10)):
        X = rng.normal(size=(5300, 6))
        y = X[:, :4].sum(axis=1) / 2 + rng.logistic(size=5300) > 0
        auto, full = (ICPRuleClassifier(max_rules=size).fit(X[:300], y[:300]).model_ for size in ("auto", 20))
        gaps.append(icpath.compare(auto, full, X[300:], y[300:]).quality["difference"][0])
    assert np.mean(gaps) < 0.015


def test_the_command_says_first_that_a_model_is_no_better_than_a_constant(command):
    rng = np.random.default_rng(0)
    pl.DataFrame(rng.normal(size=(500, 8))).with_columns(y=rng.random(500) < 0.5).write_csv("noise.csv")
    first_line = command("fit", "noise.csv", "--target", "y", "--false-discovery", "none").out.splitlines()[0]
    assert first_line.startswith("On these held-out rows the model is no") and "than a constant" in first_line


def test_counts_summed_into_cells_give_the_tariff_that_their_rows_would():
    cells = {"x": [0, 1, 2], "years": [9000, 700, 300]}
    fitted = ICPRuleRegressor(loss="poisson", exposure="years").fit(cells, [270, 140, 180])
    assert_allclose(fitted.predict(cells), [270, 140, 180], rtol=0.03)
    found = []
    for rng in map(np.random.default_rng, range(30)):
        X = {
            "area": np.repeat(list("abc"), 8),
            "noise": np.tile(np.arange(8), 3),
            "years": np.tile(rng.uniform(500, 5000, 8), 3),
        }
        y = rng.poisson(X["years"] * np.where(X["area"] == "b", 0.2, 0.1) * rng.gamma(400, 1 / 400, 24))
        found.append(ICPRuleRegressor(loss="poisson", exposure="years").fit(X, y).model_.features)
    assert all("area" in each for each in found) and sum("noise" in each for each in found) <= 6


@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_the_whole_weights_of_averages_are_no_copies(loss):
    rng = np.random.default_rng(0)
    X, claims, months = rng.normal(size=(3000, 2)), 1 + rng.poisson(3, 3000), 1 + rng.integers(10, 366, 3000) // 31
    premium = rng.gamma(rng.poisson(months / 30), 500) / months
    y, weight = (rng.gamma(claims, 1000 / claims), claims) if loss == "gamma" else (premium, months)
    fitted = ICPRuleRegressor(loss=loss).fit(X, y, weight)
    assert fitted.n_rules_ == 0 and "sampling weights" in str(fitted.model_)
    assert "sampling weights" not in str(ICPRuleRegressor(loss=loss).fit(X, y, rng.permutation(weight)).model_)
    assert "sampling weights" in str(ICPLinearRegressor(loss=loss).fit(X, y, weight).model_)
    assert "sampling weights" not in str(ICPLinearRegressor(loss=loss).fit(X, y, rng.permutation(weight)).model_)


def test_a_rare_decisive_flag_and_a_far_tail_get_their_cuts():
    rng = np.random.default_rng(0)
    X = {"flag": np.arange(200_000) < 60, "x": rng.normal(size=200_000)}
    model = ICPRuleClassifier().fit(X, rng.random(200_000) < np.where(X["flag"] | (X["x"] > 3), 0.8, 0.02)).model_
    assert cuts_of(model, "x") == [3] and "flag" in model.features


def test_a_clear_step_that_the_automatic_sign_forbids_is_named():
    x, y = cross_table([2000, 1000, 2000], [0.3, 0.05, 0.6])
    said = " ".join(str(ICPRuleClassifier().fit({"x": x}, y).model_).split())
    assert "A sign forbids a clear step of 'x'" in said and "directions={'x': 'free'}" in said
    assert "forbids" not in str(ICPRuleClassifier(directions="free").fit({"x": x}, y).model_)


def test_no_rule_on_a_category_is_a_sum_of_others():
    x, y = cross_table([700] * 8, [0.01, 0.03, 0.08, 0.15, 0.3, 0.5, 0.71, 0.9])
    matrix = ICPRuleClassifier(categorical_features=["x"]).fit({"x": x}, y).model_.rule_matrix({"x": x})
    assert np.linalg.matrix_rank(np.c_[matrix, np.ones(len(x))]) == matrix.shape[1] + 1 == 8


def test_a_fifth_of_outliers_do_not_hide_a_step_in_the_median():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1))
    y = np.where(np.arange(4000) < 800, 1e6, 3 * (x[:, 0] > 0) + rng.normal(size=4000))
    assert np.diff(ICPRuleRegressor(loss="absolute_error").fit(x, y).predict([[-1], [1]])) == pytest.approx(3, abs=0.2)


def test_a_refit_fits_a_declared_code_that_now_occurs():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 10, 4000)
    y = a / 2 + rng.logistic(size=4000) > 3
    model = ICPRuleClassifier(special_values={"a": [-9, -8]}, max_rules=3).fit({"a": a}, y).model_
    again = icpath.refit(model, {"a": np.r_[a, [-9] * 500]}, np.r_[y, np.arange(500) < 425])
    assert again.predict_proba({"a": -9})[0, 1] == pytest.approx(0.85, abs=0.02) and "{-8} (special, no data)" in str(
        again
    )


@pytest.mark.parametrize("kind", [set, pl.Series])
def test_codes_that_are_given_as_a_set_or_a_series_are_recorded_as_a_list(kind):
    rng = np.random.default_rng(0)
    X = {"age": rng.choice([-9, -8, *range(18, 30)], 500)}
    model = ICPRuleClassifier(special_values={"age": kind([-8, -9])}).fit(X, rng.random(500) < 0.5).model_
    assert model.settings["special_values"] == {"age": [-8, -9]}
