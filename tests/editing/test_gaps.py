"""The edits of which alternatives are made: a limit on the gap between groups, and a new search."""

import cvxpy as cp
import numpy as np
import polars as pl
import pytest
import samples
import statsmodels.api as sm
from numpy.testing import assert_allclose
from reading import cuts_of

import icpath
from icpath import AddFeature, DropFeature, InputError, MaxGap, Pin, Reselect, SetCuts, SetDirection, refit
from icpath.rule_model import unwrap


def people(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])
    skill, luck = rng.normal(size=(2, rows))
    area = rng.normal(size=rows) + (group == "b") - 0.5 * (group == "c")
    score, years = skill + 0.6 * area + 0.5 * luck - 1, rng.uniform(0.5, 2, rows)
    outcomes = {"bad": score + rng.logistic(size=rows) > 0, "amount": score + rng.normal(size=rows)}
    outcomes["claims"] = rng.poisson(years * np.exp(score / 2))
    return pl.DataFrame({"skill": skill, "area": area, "luck": luck, "years": years, "group": group, **outcomes})


ROWS, FEATURES = people(), ["skill", "area", "luck"]


def fitted(**options):
    return icpath.ICPRuleClassifier(**options).fit(ROWS.select(FEATURES), ROWS["bad"]).model_


def gap_of(model, rows=ROWS):
    scores = rows.with_columns(score=model.score(rows))
    by_group, by_outcome = (scores.group_by(name).agg(pl.mean("score"))["score"] for name in ("group", "bad"))
    return np.ptp(by_group.to_numpy()) / np.ptp(by_outcome.to_numpy())


@pytest.mark.parametrize("target", ["bad", "amount", "claims"])
@pytest.mark.parametrize("most", [0.0, 0.15, 0.3, 5.0])
def test_the_values_under_a_limit_are_a_convex_solvers(target, most):
    options = {"ridge": 2.0, "max_rules": 12}
    estimator = {
        "bad": icpath.ICPRuleClassifier(**options),
        "amount": icpath.ICPRuleRegressor(**options),
        "claims": icpath.ICPRuleRegressor(loss="poisson", exposure="years", **options),
    }[target]
    columns = [*FEATURES, "years"] if target == "claims" else FEATURES
    model = estimator.fit(ROWS.select(columns), ROWS[target]).model_
    (part,), y = unwrap(model).parts, ROWS[target].to_numpy().astype(float)
    terms = unwrap(model).fitted_terms
    X = np.array([part.term_values(term, unwrap(model).table_of(ROWS)) for term in terms]).T
    volume = ROWS["years"].to_numpy() if target == "claims" else np.ones(len(y))
    coef, level = cp.Variable(len(terms)), cp.Variable()
    cells, places = np.unique(X, axis=0, return_inverse=True)
    scores, volumes, totals = cells @ coef + level, np.bincount(places, volume), np.bincount(places, y)
    partition = {"bad": cp.logistic, "amount": lambda each: cp.square(each) / 2, "claims": cp.exp}[target]
    objective = volumes @ partition(scores) - totals @ scores + options["ridge"] * cp.sum_squares(coef) / 2
    means = [np.average(X, axis=0, weights=volume * (ROWS["group"] == name).to_numpy()) for name in "abc"]
    excess = y - volume * y.sum() / volume.sum()
    separation = X.T @ excess / excess[excess > 0].sum()
    limits = [(one - other - most * separation) @ coef <= 0 for one in means for other in means if one is not other]
    signs = np.sign([term.coef for term in terms])
    cp.Problem(cp.Minimize(objective / len(y)), [*limits, cp.multiply(signs, coef) >= 0]).solve("CLARABEL")

    found = refit(model, ROWS, changes=[MaxGap("group", most)])
    assert_allclose(found.score(ROWS), X @ coef.value + level.value + np.log(volume), atol=2e-3)
    assert (np.abs(found.score(ROWS) - model.score(ROWS)).max() > 0.05) == (most < 5)


def test_the_risks_stay_calibrated_under_a_limit():
    model = refit(fitted(), ROWS, changes=[MaxGap("group", gap_of(fitted()) / 2)])
    fresh = people(40_000, 1)
    level, slope = sm.Logit(fresh["bad"].to_numpy(), sm.add_constant(model.score(fresh))).fit(disp=False).params
    assert abs(level) < 0.12 and abs(slope - 1) < 0.07
    assert gap_of(model, fresh) < 0.65 * gap_of(fitted(), fresh)


def test_the_limit_is_on_the_rows_as_they_are_whatever_the_class_weights():
    model = refit(fitted(class_weight={True: 10, False: 1}), ROWS, changes=[MaxGap("group", 0.2)])
    assert gap_of(model) == pytest.approx(0.2)


def test_an_alternative_keeps_an_earlier_limit_on_some_of_the_groups():
    limited = refit(fitted(), ROWS, changes=[MaxGap("group", 0.15, groups=["a", "c"])])
    found = icpath.alternatives(limited, ROWS, by="group", tolerance=0.05)
    assert found.models
    for model in found.models:
        assert all(limit.most <= 0.15 for limit in unwrap(model).limits.gaps)


def test_the_limit_holds_through_edits_points_and_files_until_it_is_lifted(tmp_path):
    limited = refit(fitted(), ROWS, changes=[MaxGap("group", 0.2)])
    limited.save(tmp_path / "model.json")
    edited = refit(icpath.load(tmp_path / "model.json"), ROWS, changes=[SetCuts("area", [-1, 0, 1]), Reselect()])
    card, bedside = icpath.scorecard(edited, ROWS), icpath.bedside_score(limited, ROWS)
    assert gap_of(fitted()) > 0.3
    for model in (limited, edited, card, bedside, refit(card, ROWS, changes=[DropFeature("luck")])):
        assert 0.05 < gap_of(model) <= 0.2 + 1e-9
        assert len(model.score(ROWS.select(FEATURES))) == ROWS.height
    assert icpath.audit(card, ROWS).constraints.filter(pl.col("constraint").str.contains("gap"))["holds"].item()
    assert gap_of(refit(card, ROWS.drop("group"), changes=[MaxGap("group", None)])) > 0.3
    icpath.export_model(edited, "edits", path=tmp_path / "edits.json")
    assert refit(fitted(), ROWS, changes=tmp_path / "edits.json").terms == edited.terms


@pytest.mark.parametrize(
    ("rows", "changes", "words"),
    [
        (ROWS.drop("group"), [], "The rows lack 'group'"),
        (ROWS, [AddFeature("group")], "so it is no feature"),
        (ROWS.filter(group="a"), [], "do not have two of the groups"),
        (ROWS, [MaxGap("years", 0.1)], "at most 20 groups"),
        (ROWS, [MaxGap("group", -1)], "largest gap"),
        (ROWS, [MaxGap("group", 0.1, groups=["a", "z"])], "'z'"),
        (ROWS, [MaxGap("area", None)], "none can be lifted"),
        (ROWS, [Reselect(["skill", "bad"])], "another role"),
        (ROWS, [Reselect(["skill", "skil"])], "'skil'"),
    ],
)
def test_what_cannot_be_done_is_refused(rows, changes, words):
    with pytest.raises(InputError, match=words):
        refit(refit(fitted(), ROWS, changes=[MaxGap("group", 0.2)]), rows, changes=changes)


@pytest.mark.parametrize("options", [{}, {"max_features": 2}, {"slopes": True, "directions": {"luck": "convex"}}])
def test_a_new_search_without_a_feature_is_a_fit_without_it(options):
    found = refit(fitted(max_rules=6, **options), ROWS, changes=[DropFeature("skill"), Reselect()])
    fresh = icpath.ICPRuleClassifier(max_rules=6, **options).fit(ROWS.select("area", "luck"), ROWS["bad"]).model_
    assert set(found.features) == {"area", "luck"}
    assert_allclose(found.score(ROWS), fresh.score(ROWS), atol=0.02)


def test_a_new_search_keeps_what_edits_asked_for():
    rows, card = samples.rows_for(""), samples.model("overridden")
    card = refit(card, rows, changes=[SetDirection("opened", "increasing"), Pin("owner", True, 7)], max_rules=16)
    found = refit(card, rows, changes=[Reselect(["income", "opened", "grade"])])
    assert set(found.features) == {"income", "opened", "grade", "age", "arrears", "owner"}
    assert cuts_of(found, "age") == cuts_of(card, "age") and unwrap(found).pins == unwrap(card).pins
    assert unwrap(found).feature("opened").direction == "increasing" and len(found.rules) <= 16
    assert "job has left the model" in found.changes[-1].description
    again = refit(found, rows, changes=[Reselect()])
    assert "job" in again.features and "branch" not in again.features


@pytest.mark.parametrize("collar", [[], [icpath.Collar(-1.2, None)], [icpath.Collar(-2.5, 0.5)]])
def test_the_limit_holds_for_the_scores_beside_a_collar_and_neutral_lines(collar):
    is_lost = (pl.col("group") == "b") & (pl.int_range(pl.len()) % 30 == 0) & pl.col("bad")
    rows = ROWS.with_columns(luck=pl.when(~is_lost).then("luck"))
    model = icpath.ICPRuleClassifier(max_rules=8).fit(rows.select(FEATURES), rows["bad"]).model_
    limited = refit(model, rows, changes=[MaxGap("group", 0.2), *collar])
    for each in (limited, icpath.scorecard(limited, rows)):
        assert 0.15 < gap_of(each, rows) <= 0.2 + 1e-9
        assert icpath.audit(each, rows).constraints.filter(pl.col("constraint").str.contains("gap"))["holds"].item()


def test_a_gap_that_whole_points_cannot_close_is_refused():
    with pytest.raises(icpath.ConstraintError, match="whole points"):
        refit(icpath.scorecard(fitted(), ROWS), ROWS, changes=[MaxGap("group", 0, groups=["a", "b"])])
