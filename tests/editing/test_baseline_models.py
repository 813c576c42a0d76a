"""Edits, points and recalibration of survival models and of ordered classes."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.miscmodels.ordinal_model import OrderedModel
from survival_samples import KINDS, efrons_baseline, fitted, model, patients

import icpath
from icpath import AddFeature, DropFeature, Favour, InputError, MinShare, Pin, Regroup, SetCuts, refit

ROWS = patients()


def risks(found, frame):
    return found.predict_proba(frame) if found.classes else found.survival(frame, [20, 60])


def cox(frame, columns, **options):
    return PHReg(frame["time"].to_numpy(), columns, (frame["status"] == "dead").to_numpy(), ties="efron", **options)


@pytest.mark.parametrize("kind", ["survival", "ordinal"])
def test_a_refit_on_the_training_rows_changes_nothing(kind):
    assert_allclose(risks(refit(model(kind), ROWS), ROWS), risks(model(kind), ROWS), atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("freeze", [False, True])
def test_edits_hold_and_are_replayed(kind, freeze, tmp_path):
    changes = [
        DropFeature("marker"),
        AddFeature("marker"),
        SetCuts("age", [45, 60], slopes=False),
        Regroup("drug", [["b"], ["a", "c", "d"]]),
        Favour("age", None, 45),
        MinShare(rows=0.03),
    ]
    edited = refit(model(kind), patients(seed=1), changes=changes, freeze=freeze, max_rules=20)
    assert {"45 < age <= 60", "drug in {a, c, d}"} <= set(edited.table()["line"]) and "marker" in edited.features
    icpath.export_model(edited, "edits", path=tmp_path / "edits.json")
    edited.save(tmp_path / "model.json")
    assert refit(model(kind), patients(seed=1), changes=tmp_path / "edits.json") == icpath.load(tmp_path / "model.json")


def test_a_pin_is_a_hazard_ratio_and_the_rest_is_best_around_it():
    start = fitted(ridge=0, directions="free", max_rules=5).model_
    pinned = refit(start, ROWS, changes=[Pin("drug", "b", 0.8)])
    matrix, is_drug = pinned.term_matrix(ROWS), np.array([term.features == ("drug",) for term in pinned.terms])
    best = cox(ROWS, matrix[:, ~is_drug], offset=np.log(0.8) * (ROWS["drug"] == "b").to_numpy()).fit(tol=1e-12)
    assert_allclose(np.array([term.coef for term in pinned.terms])[~is_drug], best.params, atol=1e-5)


@pytest.mark.parametrize("kind", ["survival", "survival_points", "ordinal"])
def test_a_row_on_frozen_lines_keeps_its_risk(kind):
    later = patients(seed=1)
    edited = refit(model(kind), later, changes=[Regroup("drug", [["a"]])], freeze=True, max_rules=20)
    others = later.filter(pl.col("drug") != "a")
    assert_allclose(risks(edited, others), risks(model(kind), others), atol=1e-9)


@pytest.mark.parametrize("kind", ["survival_points", "strata_points"])
def test_a_bedside_scores_table_gives_each_rows_risk_and_group(kind):
    score = model(kind)
    rows = ROWS.select(stratum="centre").with_columns(total=score.points(ROWS), named=score.risk_group(ROWS))
    table = score.risk_table().filter(horizon=30)
    found = rows.join(table, on=[each for each in ("total", "stratum") if each in table.columns], maintain_order="left")
    assert_allclose(found["risk"], 1 - score.survival(ROWS, 30))
    assert_array_equal(found["named"], found["group"])
    assert found["group"].value_counts(normalize=True)["proportion"].min() > 0.15 and found["group"].n_unique() == 3
    assert score.table()["points"].abs().max() <= 5 and "risk by 90" in str(score)
    assert_array_equal(score.presented(layout="plain").risk_group(ROWS), found["group"])


def test_the_scale_of_the_points_is_that_of_a_cox_regression_on_the_total():
    score = icpath.bedside_score(fitted(ridge=0, max_rules=6).model_, ROWS, risk_groups=[1, 4])
    totals = score.points(ROWS)
    unit = np.polyfit(totals, score.score(ROWS), 1)[0]
    assert unit == pytest.approx(cox(ROWS, totals[:, None]).fit().params[0], rel=1e-3)
    assert_array_equal(score.risk_group(ROWS), np.array(["low", "intermediate", "high"])[np.digitize(totals, [1, 4])])


def test_the_intervals_of_a_survival_score_cover_the_true_risk():
    def covers(seed):
        rng = np.random.default_rng(seed)
        sick, old = rng.random((2, 400)) < 0.4
        death, end = rng.exponential(np.exp(-0.9 * sick - 0.9 * old)), rng.uniform(0, 2, 400)
        frame = pl.DataFrame({"sick": sick, "old": old, "time": np.minimum(death, end), "event": death < end})
        start = icpath.ICPRuleSurvival(ridge=0).fit(frame, ("time", "event")).model_
        table = icpath.bedside_score(start, frame, max_points=1, horizons=0.3).risk_table()
        truth = -np.expm1(-0.3 * np.exp(0.9 * np.arange(3)))
        return (table["low"].to_numpy() < truth) & (truth < table["high"].to_numpy())

    assert 0.91 <= np.mean(list(map(covers, range(120)))) <= 0.98


def test_the_points_of_ordered_classes_give_the_chance_of_each_or_worse():
    score = model("ordinal_points")
    table = score.risk_table().filter(pl.col("class") == "severe")
    found = pl.DataFrame({"total": score.points(ROWS)}).join(table, on="total", maintain_order="left")
    assert_allclose(found["risk"], score.predict_proba(ROWS)[:, 2:].sum(axis=1))
    assert "at least critical" in str(score)


@pytest.mark.parametrize("kind", ["survival", "survival_points"])
def test_recalibration_gives_the_baseline_and_slope_of_the_new_rows(kind):
    later = patients(seed=2).with_columns(pl.col("time") * 2)
    scores, moved = model(kind).score(later), icpath.recalibrate(model(kind), later, slope=True)
    best = cox(later, scores[:, None]).fit(tol=1e-12)
    scores = scores * best.params[0]
    times, hazards = efrons_baseline(scores, later["time"].to_numpy(), (later["status"] == "dead").to_numpy())
    assert_allclose(moved.survival(later.head(30), times), np.exp(-hazards * np.exp(scores[:30, None])), atol=1e-6)
    assert "the baseline hazard was estimated afresh" in moved.changes[-1].description


def test_recalibration_gives_the_thresholds_and_slope_of_the_new_rows():
    later = patients(seed=2).filter((pl.col("stage") > "none") | pl.col("smoker"))
    ranks, scores = later["stage"].to_physical().to_numpy(), model("ordinal").score(later)
    best = OrderedModel(ranks, scores[:, None], distr="logit").fit(method="newton", disp=False)
    assert_allclose(
        icpath.recalibrate(model("ordinal"), later, slope=True).predict_proba(later), best.predict(), atol=1e-5
    )


def test_what_does_not_apply_is_refused():
    with pytest.raises(InputError, match="make a bedside score"):
        icpath.scorecard(model("survival"), ROWS)
    with pytest.raises(InputError, match="Only a survival model has horizons"):
        icpath.bedside_score(model("ordinal"), ROWS, horizons=[1])
    with pytest.raises(InputError, match="begin at rising totals"):
        icpath.bedside_score(model("survival"), ROWS, risk_groups=[3, 1])
    with pytest.raises(InputError, match="holds 'lost', but in training it held 'alive', 'dead'"):
        refit(model("survival"), ROWS.with_columns(pl.col("status").replace({"alive": "lost"})))
    with pytest.raises(InputError, match="is the model's target"):
        refit(model("survival"), ROWS, changes=[AddFeature("status")])
