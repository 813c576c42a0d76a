"""Missing values, special codes and levels that training met seldom or never, in worlds with a known truth."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import icpath
from icpath import DataWarning, ICPLinearClassifier, ICPLinearRegressor, ICPRuleClassifier, ICPRuleRegressor

pytestmark = pytest.mark.filterwarnings("ignore:Values that training never met")


def two_numbers(seed, rows=600, missing=2):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    signal = -1.5 + 1.2 * a + 0.5 * b
    y = rng.random(rows) < expit(signal)
    a[:missing] = np.nan
    return pl.DataFrame({"a": a, "b": b}), y, signal, rng


def added(model, frame, name, value, **options):
    """What a feature's lines add at a value."""
    return model.contributions(frame.row(0, named=True) | {name: value}, **options)[name][0]


def from_neutral(model, frame, name, value, **options):
    return added(model, frame, name, value, **options) - model.contributions(frame, **options)[name].mean()


def line(model, text):
    return model.table().filter(line=text).row(0, named=True)


CLASSIFIERS = {
    "rules": ICPRuleClassifier,
    "ramps": lambda: ICPRuleClassifier(slopes=True),
    "no least support": lambda: ICPRuleClassifier(min_support=1, directions="free"),
    "linear": ICPLinearClassifier,
}


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("count", [2, 3])
def test_two_or_three_rows_do_not_decide(kind, count):
    for seed in range(8):
        X, y, _, _ = two_numbers(seed, missing=count)
        y[:count] = seed % 2  # all of one outcome, which is the worst that they can do
        model = CLASSIFIERS[kind]().fit(X, y).model_
        assert abs(from_neutral(model, X, "a", None)) < 0.15
        assert 0.12 < model.predict_proba({"a": None, "b": 0.0})[0, 1] < 0.28
    assert kind == "no least support" or line(model, "a is missing")["evidence"] == "few rows"


@pytest.mark.parametrize(
    "loss", ["squared_error", "huber", "absolute_error", "quantile", "poisson", "gamma", "tweedie"]
)
def test_two_outliers_do_not_decide_but_twenty_five_rows_with_a_plain_effect_do(loss):
    for count, effect, least, most in ((2, 4.0, -0.01, 0.2), (25, 2.0, 1.3, 2.4)):
        X, _, signal, rng = two_numbers(0, 12_000, count)
        signal = signal / 3 + 1
        signal[:count] += effect - (1.2 / 3) * ((signal[:count] - 0.5) * 3 - 0.5 * X["b"][:count].to_numpy()) / 1.2
        y = {"poisson": rng.poisson(np.exp(signal)), "gamma": rng.gamma(3, np.exp(signal) / 3)}
        y = y.get("poisson" if loss == "tweedie" else loss, signal + rng.normal(size=len(signal)) / 2)
        model = ICPRuleRegressor(loss=loss, max_rules=8).fit(X, y).model_
        assert least < from_neutral(model, X, "a", None) < most
        if loss == "poisson":
            assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)


def test_survival_ordered_and_several_classes_follow_the_same_policy():
    X, _, signal, rng = two_numbers(0, 900)
    grade = np.digitize(signal + rng.logistic(size=900), [-2.5, -1])
    time = rng.exponential(np.exp(-signal))
    grade[:2], time[:2] = 2, 1e-3
    models = [
        icpath.ICPRuleSurvival().fit(X.with_columns(time=time, died=True), ("time", "died")).model_,
        ICPRuleClassifier(loss="ordinal").fit(X, grade).model_,
    ]
    for model in models:
        assert abs(from_neutral(model, X, "a", None)) < 0.15
        assert from_neutral(model, X, "b", None) == pytest.approx(0, abs=1e-8)
    several = ICPRuleClassifier().fit(X, grade).model_
    assert all(abs(from_neutral(several, X, "a", None, label=label)) < 0.15 for label in several.classes)


def test_a_line_moves_to_its_own_rate_as_its_rows_grow():
    steps = []
    for count in (3, 12, 24, 200):
        X, y, _, _ = two_numbers(1, 12_000, count)
        y[:count] = np.arange(count) % 3 > 0
        model = ICPRuleClassifier(max_rules=1, max_features=1).fit(X.select("a"), y).model_
        steps.append(model.predict_proba({"a": None})[0, 1])
        assert len(model.terms) == 1
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=1e-5)
    assert steps[0] < 0.27 and steps[0] < steps[1] < steps[2] and steps[2] > 0.5
    assert steps[3] == pytest.approx(2 / 3, abs=0.08)


def test_values_missing_at_random_score_near_neutral_whichever_band_is_next_to_them():
    errors = []
    for seed in range(20):
        X, y, _, _ = two_numbers(seed, missing=15)
        errors.append(from_neutral(ICPRuleClassifier().fit(X, y).model_, X, "a", None))
    assert np.median(np.abs(errors)) < 0.15 and np.sqrt(np.mean(np.square(errors))) < 0.45


def test_sampling_weights_do_not_make_two_rows_many():
    X, y, _, _ = two_numbers(0)
    y[:2] = True
    weight = np.r_[60.5, 60.5, np.ones(598)]
    model = ICPRuleClassifier(weight_kind="sampling", include=["a"]).fit(X, y, sample_weight=weight).model_
    mean = np.average(model.contributions(X)["a"], weights=weight)
    assert abs(added(model, X, "a", None) - mean) < 0.2


def test_the_many_rows_of_one_customer_are_one_observation():
    X, y, _, _ = two_numbers(0, 3000, 12)
    X, y[:12] = X.with_columns(customer=np.maximum(np.arange(3000) // 2, 5)), True
    alone, grouped = (ICPRuleClassifier(groups=each) for each in (None, "customer"))
    assert from_neutral(alone.fit(X.drop("customer"), y).model_, X, "a", None) > 2
    assert abs(from_neutral(grouped.fit(X, y).model_, X, "a", None)) < 0.15


def lookups(rows=3000):
    rng = np.random.default_rng(0)
    arrears = np.where(rng.random(rows) < 0.82, 0, rng.integers(1, 5, rows))
    home, age = rng.choice(["own", "rent", "other"], rows), rng.integers(18, 80, rows)
    job = pl.Series(rng.choice(["clerk", "cook", "none"], rows)).replace("none", None)
    signal = -2.5 + 0.9 * arrears + 0.9 * (home == "rent") - (age - 50) / 30 + 1.5 * job.is_null().to_numpy()
    signal += 0.8 * job.eq_missing("cook").to_numpy()
    return pl.DataFrame({"arrears": arrears, "home": home, "job": job, "age": age}), rng.random(rows) < expit(signal)


NEVER_MET = [("arrears", None), ("age", None), ("home", None), ("home", "boat"), ("job", "pilot")]


@pytest.mark.parametrize("kind", ["rules", "ramps", "linear"])
def test_a_failed_lookup_and_a_new_level_score_neutral_with_a_warning(kind):
    X, y = lookups()
    estimator = CLASSIFIERS[kind]().fit(X, y)
    for model in (estimator.model_, icpath.refit(estimator.model_, X, y)):
        for name, value in NEVER_MET:
            assert from_neutral(model, X, name, value) == pytest.approx(0, abs=0.02 if kind != "rules" else 1e-8)
            with pytest.warns(DataWarning, match=f"never met: '{name}' in 1 row"):
                model.score(X.row(0, named=True) | {name: value})
        assert model.table().filter(evidence="no data", feature="home")["line"].to_list() == [
            "home in {(other), missing}"
        ]
        assert ("A line with no data scores as" if kind != "linear" else "counts as the mean in training") in str(model)
    for smaller in estimator.path_[1:4] if kind == "rules" else ():
        assert from_neutral(smaller, X, smaller.features[0], None if smaller.features[0] != "job" else "pilot") == (
            pytest.approx(0, abs=1e-8)
        )


@pytest.mark.parametrize("make", [icpath.scorecard, icpath.bedside_score])
def test_a_failed_lookup_gets_the_average_points_in_the_table_and_in_exports(make, tmp_path):
    X, y = lookups()
    card = make(ICPRuleClassifier(max_rules=8).fit(X, y).model_, X, y)
    assert len(card.terms) <= 8
    own = card.table().filter(feature="arrears")
    assert line(card, "arrears is missing")["points"] == round(own["points"].dot(own["share"]))
    cases = pl.DataFrame([X.row(0, named=True) | {name: value} for name, value in NEVER_MET])
    program = {}
    exec(icpath.export_model(card, "python"), program)
    assert [program["outputs"](row)["points"] for row in cases.to_dicts()] == card.points(cases).tolist()
    for name in ("card.csv", "card.xlsx")[make is icpath.bedside_score :]:
        icpath.export_model(card, name[5:], path=tmp_path / name)
        assert_array_equal(icpath.import_table(tmp_path / name).points(cases), card.points(cases))


def test_with_pairs_rows_that_lack_a_feature_keep_the_mean_score():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"a": rng.normal(size=2000), "b": rng.normal(size=2000)})
    y = 3.0 * ((X["a"] > 0) & (X["b"] > 0)).to_numpy() + rng.normal(size=2000)
    model = ICPRuleRegressor(max_conditions=2, max_rules=3).fit(X, y).model_
    assert any(len(term.features) == 2 for term in model.terms)
    lacking = X.with_columns(a=pl.lit(None, pl.Float64))
    assert model.predict(lacking).mean() == pytest.approx(model.predict(X).mean())
    coef = [term.coef for term in model.terms]
    assert_allclose(model.intercept + model.term_matrix(lacking) @ coef, model.score(lacking))


def coded(rows, seed=0):
    rng = np.random.default_rng(seed)
    late, later, usage = rng.poisson(0.2, rows), rng.poisson(0.1, rows), rng.random(rows)
    y = rng.random(rows) < expit(-3.8 + 0.9 * late + 1.1 * later + 1.2 * usage)
    count = round(0.004 * rows)
    late[:count], later[:count], y[:count] = 98, 98, np.arange(count) < 0.58 * count
    return pl.DataFrame({"late": late, "later": later, "usage": usage}), y, count


@pytest.mark.parametrize("estimator", [ICPRuleClassifier, ICPLinearClassifier])
@pytest.mark.parametrize("rows", [6000, 40_000])
def test_codes_that_go_together_share_their_effect(estimator, rows):
    X, y, count = coded(rows)
    model = estimator(special_values=[98]).fit(X, y).model_
    for each in (model, icpath.refit(model, X, y)):
        first, second = (from_neutral(each, X, name, 98) for name in ("late", "later"))
        assert first == pytest.approx(second, abs=0.02) and first > 1.1
        assert each.predict_proba(X[:count])[:, 1].mean() == pytest.approx(0.58, abs=0.06)


def test_an_audit_says_which_lines_had_too_few_rows_to_check():
    X, y, _ = coded(6000)
    model = ICPRuleClassifier(special_values=[98], min_support=30).fit(X, y).model_
    found = icpath.audit(model, *coded(6000, 1)[:2])
    assert "not checked: 2 lines" in found.checks.filter(check="direction of each line")["detail"][0]
    assert not any("98" in finding for finding in found.findings)


def test_a_lone_rare_level_and_a_small_pool_are_neutral_and_say_so():
    X, y = lookups()
    for rare, text in ((["boat"] * 3, "home in {boat}"), (["boat", "tent", "van"], "home in {(other)}")):
        frame = X.with_columns(X["home"].clone().scatter([0, 1, 2], rare))
        y[:3] = True
        for estimator in (ICPRuleClassifier(), ICPLinearClassifier()):
            model = estimator.fit(frame, y).model_
            assert abs(from_neutral(model, frame, "home", "boat")) < 0.15
            assert line(model, text)["evidence"] == "few rows"


def test_a_refit_on_few_rows_leaves_thin_levels_in_their_groups():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 40, 4000)
    X, y = pl.DataFrame({"trade": [f"trade {each}" for each in level]}), 2.0 * (level % 2) + rng.normal(size=4000)
    model = ICPRuleRegressor(max_rules=1).fit(X, y).model_
    assert icpath.refit(model, X[:100], y[:100]).table()["line"].sort().equals(model.table()["line"].sort())


def test_parts_give_the_model_of_the_whole_table():
    X, y, _ = coded(6000)
    frame = X.with_columns(y=y, usage=pl.col("usage").round(1)).sample(fraction=1, shuffle=True, seed=0)
    whole = ICPRuleClassifier(special_values=[98]).fit(frame, "y").model_
    for parts in (frame.lazy(), dd.from_pandas(frame.to_pandas(), npartitions=3)):
        assert_allclose(
            ICPRuleClassifier(special_values=[98]).fit(parts, "y").model_.score(X), whole.score(X), atol=1e-6
        )


def test_a_scorecard_on_other_rows_keeps_the_neutral_lines():
    X, y, count = coded(6000)
    model = ICPRuleClassifier(special_values=[98]).fit(X, y).model_
    others = X.with_columns(X["usage"].clone().scatter(range(100, 140), None))[count:]
    cases = pl.concat([X[:1], others[100:101]])
    assert cases["usage"].null_count() == 1
    assert_allclose(icpath.scorecard(model, others, y[count:], pdo=200).score(cases), model.score(cases), atol=0.03)


def test_edits_leave_neutral_lines_neutral_and_a_freeze_or_a_pin_holds_them():
    X, y, _, _ = two_numbers(0)
    model = ICPRuleClassifier(max_rules=6).fit(X, y).model_
    moved = icpath.refit(model, X, y, changes=[icpath.SetCuts("a", [-1, 0, 1]), icpath.MaxStep("a", 0.5)], max_rules=9)
    assert abs(from_neutral(moved, X, "a", None)) < 0.15
    frozen = icpath.refit(model, X, y, changes=[icpath.AddCut("b", 1.1)], freeze=True, max_rules=7)
    assert all(added(frozen, X, name, None) == pytest.approx(added(model, X, name, None)) for name in "ab")
    pinned = icpath.refit(model, X, y, changes=[icpath.Pin("b", None, 2.0)])  # which takes nothing from the budget
    assert added(icpath.refit(pinned, X[:400], y[:400]), X, "b", None) == pytest.approx(2.0)
    pinned.score({"a": 0.0, "b": None}, on_unseen="error")
    freed = icpath.refit(pinned, X, y, changes=[icpath.Pin("b", None, None)])
    assert from_neutral(freed, X, "b", None) == pytest.approx(0, abs=1e-8)


def test_limits_and_signs_hold_for_neutral_lines():
    X, y, _ = coded(6000)
    bounded = ICPRuleClassifier(special_values=[98], constraints=[icpath.Bounds(-0.3, 0.3)]).fit(X, y).model_
    own = bounded.table().filter(feature="late")
    assert line(bounded, "late in {98} (special)")["score"] <= own.filter(pl.col("evidence").is_null())["score"].max()
    bedside = icpath.bedside_score(ICPRuleClassifier(special_values=[98]).fit(X, y).model_, X, y, max_points=2)
    assert bedside.table()["points"].abs().max() <= 2

    # Rows that lack a are safer than their b suggests, but riskier than the whole.
    X, y, _, _ = two_numbers(0, 12_000, 25)
    X, y = X.with_columns(X["b"].clone().scatter(range(25), 9.0)), y | (X["b"] > 1.5).to_numpy()
    y[:25] = np.arange(25) < 10
    assert from_neutral(ICPRuleClassifier().fit(X, y).model_, X, "a", None) > -1e-6
    assert from_neutral(ICPRuleClassifier(directions="free").fit(X, y).model_, X, "a", None) < -1


def test_an_imported_table_gets_neutral_lines_only_from_rows():
    X, y = lookups()
    table = {"feature": ["arrears"] * 2, "range": ["< 1", ">= 1"], "points": [50, 10]}
    assert icpath.import_table(table).points({"arrears": None}) == 10
    assert icpath.import_table(table, X, y).points({"arrears": None}) == round(50 - 40 * (X["arrears"] > 0).mean())


CELLS = [("a", 0, 70, 18), ("a", 1, 20, 12), ("b", 0, 20, 1), ("b", 1, 70, 29), ("c", 0, 20, 8), ("c", 1, 21, 17)]


@pytest.mark.parametrize(
    "options", [{}, {"ridge": 5.0}, {"directions": "free", "max_l2": 1.0}, {"fit_intercept": False}]
)
def test_a_linear_model_is_one_model_in_any_order_of_rows_and_under_any_names_of_levels(options):
    rows = [(site, flag, row < events) for site, flag, count, events in CELLS for row in range(count)]
    frame = pl.DataFrame(rows, schema=["site", "flag", "y"], orient="row")
    expected = ICPLinearClassifier(**options).fit(frame, "y").predict_proba(frame)
    for seed, names in enumerate(["abc", "abc", "bac", "cba", "bca", "cab"]):
        renamed = frame.with_columns(pl.col("site").replace(list("abc"), list(names)))
        fitted = ICPLinearClassifier(**options).fit(renamed.sample(fraction=1, shuffle=True, seed=seed), "y")
        assert_allclose(fitted.predict_proba(renamed), expected, atol=1e-5)
    if not options:  # no sign binds, so this is the plain regression
        plain = ICPLinearClassifier(directions="free").fit(frame, "y")
        assert_allclose(expected, plain.predict_proba(frame), atol=1e-5)
        assert len(fitted.model_.terms) == 3


def test_a_linear_regression_gives_two_missing_rows_no_coefficient():
    X, _, signal, _ = two_numbers(0)
    signal[:2] += 30
    fitted = ICPLinearRegressor().fit(X, signal)
    assert fitted.coef_names_.tolist() == ["a", "b"] and abs(from_neutral(fitted.model_, X, "a", None)) < 0.1
