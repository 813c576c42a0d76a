"""The metrics against scikit-learn's."""

import re

import numpy as np
import pytest
import samples
import survival_samples
from scipy.stats import ks_2samp
from sklearn import metrics

from icpath import InputError, compare
from icpath.editing.labelled import LabelledRows
from icpath.review.outcomes import metrics as ours, training_rows
from icpath.review.outcomes.kinds import outcomes_of
from icpath.rule_model import unwrap

FRAME = samples.applicants(1500, seed=3)
WEIGHT = np.random.default_rng(0).integers(1, 4, FRAME.height)


def labelled(kind, frame=FRAME, weight=WEIGHT):
    return LabelledRows.of(unwrap(samples.model(kind)), frame, None, weight)


def test_two_classes():
    model = samples.model("binary")
    bad, chance = (FRAME["status"] == "bad").to_numpy(), model.predict_proba(FRAME)[:, 0]
    assert outcomes_of(labelled("binary")).metrics() == pytest.approx(
        {
            "AUC": metrics.roc_auc_score(bad, chance, sample_weight=WEIGHT),
            "KS": ks_2samp(chance.repeat(WEIGHT * bad), chance.repeat(WEIGHT * ~bad)).statistic,
            "log loss": metrics.log_loss(bad, chance, sample_weight=WEIGHT),
            "Brier score": metrics.brier_score_loss(bad, chance, sample_weight=WEIGHT),
            "accuracy": metrics.accuracy_score(FRAME["status"], model.predict(FRAME), sample_weight=WEIGHT),
        }
    )


def test_several_classes():
    model, y = samples.model("classes"), FRAME["tier"].to_numpy()
    chances, truth = model.predict_proba(FRAME), y[:, None] == np.array(model.classes)
    assert outcomes_of(labelled("classes")).metrics() == pytest.approx(
        {
            "AUC": metrics.roc_auc_score(truth, model.score(FRAME), sample_weight=WEIGHT),
            "log loss": metrics.log_loss(y, chances, sample_weight=WEIGHT),
            "Brier score": np.average(((chances - truth) ** 2).sum(axis=1), weights=WEIGHT),
            "accuracy": metrics.accuracy_score(y, model.predict(FRAME), sample_weight=WEIGHT),
        }
    )


@pytest.mark.parametrize(("kind", "target"), [("regression", "amount"), ("quantile", "amount"), ("tariff", "claims")])
def test_regression(kind, target):
    pair, weighted = (FRAME[target], samples.model(kind).predict(FRAME)), {"sample_weight": WEIGHT}
    expected = {
        "R²": metrics.r2_score(*pair, **weighted),
        "RMSE": metrics.root_mean_squared_error(*pair, **weighted),
        "MAE": metrics.mean_absolute_error(*pair, **weighted),
    }
    if kind == "tariff":
        per_year = {"sample_weight": WEIGHT * FRAME["years"].to_numpy(), "power": 1}
        expected = {
            "deviance": metrics.mean_poisson_deviance(*pair, **weighted),
            "deviance explained": metrics.d2_tweedie_score(
                *(each / FRAME["years"].to_numpy() for each in pair), **per_year
            ),
            "actual over expected": WEIGHT @ pair[0].to_numpy() / (WEIGHT @ pair[1]),
        }
        # The Gini index is 2 AUC - 1 for telling a claim from a year of exposure by its predicted rate.
        rates, sides = np.tile((pair[1] / FRAME["years"].to_numpy()).round(9), 2), np.repeat([1, 0], FRAME.height)
        amounts = np.r_[WEIGHT * FRAME["claims"].to_numpy(), WEIGHT * FRAME["years"].to_numpy()]
        expected["Gini"] = 2 * metrics.roc_auc_score(sides, rates, sample_weight=amounts) - 1
    if kind == "quantile":
        expected["pinball loss"] = metrics.mean_pinball_loss(*pair, alpha=0.9, **weighted)
    assert outcomes_of(labelled(kind)).metrics() == pytest.approx(expected)


@pytest.mark.parametrize("most_resampled", [50_000, 500])
def test_an_interval_has_the_width_that_the_standard_error_implies(most_resampled, monkeypatch):
    monkeypatch.setattr(ours, "_MOST_RESAMPLED", most_resampled)
    errors = np.abs(FRAME["amount"].to_numpy() - samples.model("regression").predict(FRAME))
    found = ours.quality(outcomes_of(labelled("regression", weight=None)))[-1]
    assert found["low"] < errors.mean() < found["high"]
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * errors.std() / len(errors) ** 0.5, rel=0.2)


def test_the_shortcuts_for_many_rows_give_the_intervals_of_the_whole_bootstrap(monkeypatch):
    rows, model = survival_samples.patients(30_000, 1, whole_days=False), unwrap(survival_samples.model("survival"))
    outcomes = outcomes_of(LabelledRows.of(model, rows, None, None))
    assert ours._rows_to_resample(outcomes) == 10_000
    quick = ours.quality(outcomes)
    monkeypatch.setattr(ours, "_ROWS_FOR_NORMAL", 50_000)
    for found, whole in zip(quick, ours.quality(outcomes), strict=True):
        reach = (whole["high"] - whole["low"]) / 2
        assert found != whole and found == pytest.approx(whole, abs=0.25 * reach)


def test_the_training_rows_are_known_again():
    frame = samples.rows_for("")
    assert training_rows.are_training_rows(labelled("binary", frame, None))
    assert not training_rows.are_training_rows(labelled("binary", frame.with_columns(~frame["owner"]), None))


def test_two_models_are_compared_by_line_and_on_data():
    first, second = samples.model("scorecard"), samples.model("overridden")
    found = compare(first, second, FRAME)
    lines = {line["line"]: line for line in found.lines.to_dicts()}
    assert lines["branch in {7}"]["first"] > 0 == lines["branch in {7}"]["second"]
    assert lines["age <= 22.25"]["second"] == second.contributions(FRAME.row(0, named=True) | {"age": 20})["age"][0]
    areas = [metrics.roc_auc_score(FRAME["status"] == "bad", each.score(FRAME)) for each in (first, second)]
    auc = found.quality.row(0, named=True)
    assert auc["low"] < auc["difference"] == pytest.approx(areas[1] - areas[0]) and auc["high"] < 0
    assert dict(found.shifts.rows())["share that changes class"] == pytest.approx(
        np.mean(first.predict(FRAME) != second.predict(FRAME))
    )
    assert compare(first, second, FRAME.drop("status")).quality is None
    with pytest.raises(InputError, match="mean different things"):
        compare(first, samples.model("pairs"))


@pytest.mark.parametrize("kind", samples.KINDS)
def test_a_model_does_not_differ_from_itself(kind):
    found = compare(samples.model(kind), samples.model(kind), samples.rows_for(kind).head(300))
    assert not found.lines["difference"].abs().sum() + found.quality["high"].abs().sum() + found.shifts["value"].sum()
    first = samples.model(kind).table().row(0, named=True)
    if "points" in first:
        assert re.search(rf"(?m)^base +{first['points']} +{first['points']} ", str(found))
    else:
        assert ("\nbase " if "multiplier" in first else "intercept") in str(found)
    assert found.summary.startswith("Neither model is clearly better") and "differ on 0 of" in str(found)
