from pathlib import Path

import numpy as np
import polars as pl
import pytest
import samples
import statsmodels.api as sm
import worlds
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from scipy.stats import rankdata

import icpath
from icpath import ConstraintError, InputError, recalibrate

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = worlds.borrowers(3000, 1, shift=0.6, slope=0.7)


@pytest.mark.parametrize("slope", [False, True])
@pytest.mark.parametrize("kind", ["risk", "bedside", "tariff"])
def test_the_new_predictions_are_those_of_a_glm_on_the_old_score(kind, slope, tmp_path):
    model, rows = worlds.model(kind), worlds.policies(3000, 1) if kind == "tariff" else ROWS
    offset, family = (
        (np.log(rows["years"].to_numpy()), sm.families.Poisson()) if kind == "tariff" else (0, sm.families.Binomial())
    )
    own = model.score(rows) - offset
    matrix = sm.add_constant(own) if slope else np.ones(3000)
    glm = sm.GLM(rows[:, -1].to_numpy(), matrix, family, offset=offset + own).fit(tol=1e-12)
    recalibrate(model, rows, slope=slope, reason="A harder year").save(tmp_path / "model.json")
    new = icpath.load(tmp_path / "model.json")
    assert_allclose(new.score(rows), family.link(glm.fittedvalues), atol=1e-6)
    assert_array_equal(rankdata((new.score(rows) - offset).round(9)), rankdata(own.round(9)))
    assert new.changes[-1].reason == "A harder year" and "Recalibrated on 3,000 rows" in str(new)
    blind = rows[:, :-1]
    assert icpath.monitor(new, blind).periods["psi"].item() == icpath.monitor(model, blind).periods["psi"].item()


@pytest.mark.parametrize("slope", [False, True])
def test_a_card_keeps_its_lines_and_its_scale_stays_true(slope):
    card = icpath.refit(worlds.model("card"), worlds.borrowers(8000, 0), changes=[icpath.Pin("job", "cook", -20)])
    new = recalibrate(card, ROWS, slope=slope)
    assert np.ptp(new.points(ROWS) - card.points(ROWS)) == 0
    assert new.predict_proba(ROWS)[:, 1].mean() == pytest.approx(ROWS["y"].mean(), abs=0.004)
    per_point, at_600 = np.polyfit(new.points(ROWS) - 600, new.score(ROWS), 1)
    assert at_600 == pytest.approx(-np.log(50)) and f"each {-np.log(2) / per_point:.4g} more double" in str(new)
    assert (per_point > -np.log(2) / 24) == slope
    with pytest.warns(icpath.DataWarning, match="undoes the recalibration"):
        again = icpath.refit(new, ROWS)
    assert "level was fitted afresh" in str(again)
    assert again.table().filter(line="job in {cook}")["points"].item() == -20


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("kind", ["risk", "card", "bedside", "tariff"])
def test_an_edit_on_the_training_rows_keeps_a_new_level(kind, freeze):
    model, rows = worlds.model(kind), worlds.policies(8000, 0) if kind == "tariff" else worlds.borrowers(8000, 0)
    changes = [icpath.DropFeature(model.features[-1])]
    moved = recalibrate(model, event_rate=0.03)
    first, last = (icpath.refit(each, rows, changes=changes, freeze=freeze) for each in (moved, model))
    last = recalibrate(last, event_rate=0.03)
    assert_allclose(first.score(rows), last.score(rows), atol=0.04 if kind in ("card", "bedside") else 1e-6)
    costs = [[change.loss_after for change in each.changes if change.step] for each in (first, last)]
    assert_allclose(*costs, rtol=1e-4)


@pytest.mark.parametrize("to_points", [icpath.scorecard, icpath.bedside_score])
def test_points_keep_a_new_level(to_points):
    rows = worlds.borrowers(8000, 0)
    model = icpath.ICPRuleClassifier(max_rules=5, slopes=True).fit(rows, "y").model_
    points = to_points(recalibrate(model, rows.drop("y"), event_rate=0.03), rows)
    assert points.predict_proba(rows)[:, 1].mean() == pytest.approx(0.03, rel=0.05)


def test_a_refit_says_that_it_undoes_a_new_slope(tmp_path):
    rows = worlds.borrowers(8000, 0)
    recalibrate(worlds.model(), ROWS, slope=True).save(tmp_path / "model.json")
    moved = icpath.load(tmp_path / "model.json")
    with pytest.warns(icpath.DataWarning, match="slope was fitted afresh"):
        again = icpath.refit(moved, rows)
    assert again.predict_proba(rows)[:, 1].mean() == pytest.approx(moved.predict_proba(rows)[:, 1].mean(), rel=0.05)


def test_an_imported_cards_recalibration_is_not_lost_in_silence():
    loans = icpath.read_table(EXAMPLES / "loans.csv")
    card = icpath.import_table(EXAMPLES / "incumbent.csv", loans[:1500], "outcome", pos_label="bad")
    assert "afresh" not in str(icpath.refit(card, loans[:1500]))
    with pytest.warns(icpath.DataWarning, match="undoes the recalibration"):
        icpath.refit(recalibrate(card, loans[1500:]), loans[:1500])


def test_alternatives_are_judged_at_the_new_level():
    loans = icpath.read_table(EXAMPLES / "loans.csv").with_columns(low=pl.col("income").fill_null(0) < 30_000)
    model = icpath.ICPRuleClassifier(pos_label="bad", max_rules=6).fit(loans.drop("low"), "outcome").model_
    card = icpath.scorecard(model, loans)
    moved = recalibrate(card, event_rate=0.05)
    shift = (moved.points(loans) - card.points(loans))[0]
    before, after = (
        icpath.alternatives(each, loans, by="low", cutoff=at) for each, at in [(card, 513), (moved, 513 + shift)]
    )
    assert after.frontier["acceptance_ratio"][0] == before.frontier["acceptance_ratio"][0] > 0


def test_a_premium_keeps_the_trend_of_its_severity():
    motor = icpath.read_table(EXAMPLES / "motor.csv")
    claims = motor.drop("years").filter(pl.col("claims") > 0)
    counts = icpath.ICPRuleRegressor(loss="poisson", exposure="years", max_rules=4).fit(motor.drop("cost"), "claims")
    costs = icpath.ICPRuleRegressor(loss="gamma", exposure="claims", max_rules=2).fit(claims, "cost")
    trended = recalibrate(costs.model_, event_rate=1.2 * claims["cost"].sum() / claims["claims"].sum())
    premium = icpath.premium(counts.model_, trended, motor, "cost")
    assert icpath.refit(premium, motor).predict(motor).sum() == pytest.approx(1.2 * motor["cost"].sum(), rel=0.02)


def test_a_new_level_leaves_each_total_its_standard_error():
    score = worlds.model("bedside")
    before, after = (each.risk_table() for each in (score, recalibrate(score, event_rate=0.01)))
    assert_allclose(logit(after["high"]) - logit(after["low"]), logit(before["high"]) - logit(before["low"]))


def test_a_stated_rate_is_met_on_rows_and_without_them_moves_the_odds():
    model, tariff, policies = worlds.model(), worlds.model("tariff"), worlds.policies(500, 1)
    rows = ROWS.drop("y").with_columns(weight=np.arange(3000) % 4)
    chances = recalibrate(model, rows, event_rate=0.03, sample_weight="weight").predict_proba(rows)[:, 1]
    assert np.average(chances, weights=rows["weight"]) == pytest.approx(0.03)
    total = recalibrate(tariff, policies, event_rate=0.1).predict(policies).sum()
    assert total == pytest.approx(0.1 * policies["years"].sum())
    moved = recalibrate(model, event_rate=0.03)
    assert moved.intercept - model.intercept == pytest.approx(
        logit(0.03) - logit(worlds.borrowers(8000, 0)["y"].mean())
    )
    with pytest.raises(InputError, match="no longer predicts its training rate"):
        recalibrate(moved, event_rate=0.03)


def test_several_classes_and_a_quantile_get_their_own_levels():
    rows = samples.applicants(900, seed=1).filter(pl.col("age") < 45)
    chances = recalibrate(samples.model("classes"), rows).predict_proba(rows)
    assert_allclose(chances.mean(axis=0), [(rows["tier"] == label).mean() for label in "abc"])
    rows = rows.with_columns(pl.col("amount") + 100)
    quantiles = recalibrate(samples.model("quantile"), rows).predict(rows)
    assert (rows["amount"].to_numpy() <= quantiles).mean() == pytest.approx(0.9, abs=0.005)


def test_class_weights_are_undone():
    model = icpath.ICPRuleClassifier(max_rules=4, class_weight="balanced").fit(ROWS, "y").model_
    new = recalibrate(model, ROWS)
    assert_allclose([new.table()["rate"][0], new.predict_proba(ROWS)[:, 1].mean()], ROWS["y"].mean(), rtol=1e-6)
    assert "not the real ones" in str(model) and "not the real ones" not in str(new)


def test_a_slope_that_would_break_a_constraint_is_refused():
    limited = icpath.ICPRuleClassifier(max_rules=4, max_l1=1.0).fit(ROWS, "y").model_
    pinned = icpath.refit(worlds.model(), ROWS, changes=[icpath.Pin("job", "cook", 0.1)])
    for model, name in ((limited, "max_l1"), (pinned, "the pin of job")):
        with pytest.raises(ConstraintError, match=name):
            recalibrate(model, worlds.borrowers(3000, 2), slope=True)
        assert recalibrate(model, ROWS).terms == model.terms


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": ROWS.drop("y")}, "no outcomes"),
        ({"X": ROWS.filter(y=0)}, "rows of each class"),
        ({"X": ROWS, "y": 1 - ROWS["y"], "slope": True}, "would reverse the ranks"),
        ({"event_rate": 3}, "between 0 and 1"),
        ({"event_rate": 0.1, "slope": True}, "only the level"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        recalibrate(worlds.model(), **arguments)
