import threading

import numpy as np
import polars as pl
import pytest
import samples
import statsmodels.api as sm
import worlds
from numpy.testing import assert_allclose
from sklearn.metrics import brier_score_loss, roc_auc_score

import icpath
from icpath import ICP, ICPLinearClassifier, ICPRuleClassifier, InputError, validate
from icpath.review.validate import parallel, validation
from icpath.threads import limit_threads

ROWS = worlds.borrowers(400, 1)


def test_corrected_auc_is_near_the_truth_where_the_apparent_one_is_not():
    population, errors, widths = worlds.borrowers(10_000, 0), [], []
    for seed in range(1, 13):
        estimator = ICPRuleClassifier(max_rules=8, false_discovery=None, rule_cost=0)
        found = validate(estimator, worlds.borrowers(400, seed), "y", n_resamples=12)
        truth, row = roc_auc_score(population["y"], found.model.score(population)), found.quality.row(0, named=True)
        errors.append([found.apparent["auc"] - truth, found.corrected["auc"] - truth, row["low"] < truth < row["high"]])
        widths.append(row["high"] - row["low"])
    apparent, corrected, covered = np.mean(errors, axis=0)
    assert np.mean(widths) < 2 * 3 * np.std(np.array(errors)[:, 1])  # an honest interval reaches about two errors
    assert apparent > 0.03 and abs(corrected) < 0.015 and covered > 0.8


def test_noise_is_found_to_be_no_better_than_a_constant():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 8)))
    found = validate(ICPRuleClassifier(false_discovery=None, rule_cost=0), noise, ROWS["y"], n_resamples=15)
    assert found.apparent["auc"] > 0.68 and abs(found.corrected["auc"] - 0.5) < 0.06
    assert "not clearly better than a constant" in found.findings[0] and "overfitted" in found.findings[1]


def test_apparent_figures_and_the_table_of_features_agree_with_their_definitions():
    estimator, rows = ICPRuleClassifier(), ROWS.with_columns(pl.when(pl.col("b") < 1).then("noise"))
    found = validate(estimator, rows, "y", n_resamples=0)
    assert not hasattr(estimator, "model_") and found.model == estimator.fit(rows, "y").model_
    scores, y = found.model.score(rows), rows["y"].to_numpy()
    slope = sm.GLM(y, sm.add_constant(scores), sm.families.Binomial()).fit().params[1]
    expected = [roc_auc_score(y, scores), brier_score_loss(y, found.model.predict_proba(rows)[:, 1]), slope]
    assert_allclose([found.apparent[key] for key in ("auc", "brier_score", "calibration_slope")], expected, rtol=1e-6)
    features = {row["feature"]: row for row in found.features.to_dicts()}
    others, events = (
        counts / counts.sum() for counts in rows.to_pandas().groupby(["job", "y"]).size().unstack().to_numpy().T
    )
    assert features["job"]["information_value"] == pytest.approx((events - others) @ np.log(events / others))
    assert features["noise"]["missing"] == pytest.approx((rows["b"] >= 1).mean())
    assert {name: (row["p_value"], row["result"]) for name, row in features.items()} == {
        name: tuple(rest) for name, *rest in estimator.screening_.rows()
    }
    assert np.isnan(found.corrected["auc"]) and found.cuts is None


def test_true_features_and_cuts_are_chosen_often_and_true_effects_are_covered():
    found = validate(ICPRuleClassifier(max_rules=4), worlds.borrowers(4000, 1), "y", n_resamples=20)
    assert dict(found.features.select("feature", "chosen").rows()) == {"a": 1, "b": 1, "job": 1, "noise": 0}
    assert found.cuts.filter(cut="a at 0")["nearby"].item() == 1
    ends = found.effects.select(
        "low_with_selection", "low_ignoring_selection", "high_ignoring_selection", "high_with_selection"
    )
    assert (np.diff(np.insert(ends.to_numpy(), 2, np.exp([1.2, 2, -0.9, 0.8]), axis=1)) >= 0).all()
    own = found.predictions
    assert own.height == 4000 and 0.005 < own["mean_change"].mean() < 0.03
    assert own["prediction"].is_between(own["low"], own["high"]).mean() > 0.9


def test_rows_of_one_group_are_resampled_together():
    rng = np.random.default_rng(0)
    people = pl.DataFrame(rng.normal(size=(60, 12))).with_columns(y=rng.integers(0, 2, 60)).with_row_index("person")
    rows, estimator = pl.concat([people] * 8), ICPLinearClassifier(directions="free")
    by_row = validate(estimator, rows.drop("person"), "y", n_resamples=15)
    grouped = validate(estimator, rows, "y", n_resamples=15, groups="person")
    by_person = validate(estimator, people.drop("person"), "y", n_resamples=15)
    assert grouped.model.terms == by_row.model.terms
    assert grouped.corrected["auc"] < by_row.corrected["auc"] - 0.05
    assert grouped.corrected["auc"] == pytest.approx(by_person.corrected["auc"], abs=0.002)
    glm = sm.GLM(rows["y"].to_numpy(), sm.add_constant(grouped.model.term_matrix(rows)), sm.families.Binomial())
    robust = glm.fit(
        cov_type="cluster", cov_kwds={"groups": rows["person"].to_numpy().astype(int), "use_correction": False}
    )
    assert_allclose(grouped.effects["high_ignoring_selection"], np.exp(robust.conf_int()[1:, 1]), rtol=1e-5)


def test_each_period_and_site_is_scored_by_a_fit_that_never_saw_it():
    sites = [worlds.borrowers(600, seed, shift=1.0 * (seed == 3)).with_columns(site=seed) for seed in (1, 2, 3)]
    rows = pl.concat(sites).with_columns(month=np.arange(1800) % 4)
    found = validate(ICPRuleClassifier(max_rules=4), rows, "y", n_resamples=0, site="site", time="month")
    for table, fitted, tested in (
        (found.by_site, pl.col("site") != 3, pl.col("site") == 3),
        (found.by_time, pl.col("month") < 3, pl.col("month") == 3),
    ):
        model, held = (
            ICPRuleClassifier(max_rules=4).fit(rows.filter(fitted).drop("site", "month"), "y").model_,
            rows.filter(tested),
        )
        assert table["auc"][-1] == pytest.approx(roc_auc_score(held["y"], model.score(held)))
    assert found.by_time["period"].to_list() == ["2", "3"]
    assert any(each.startswith("In site 3: The model does not carry over") for each in found.findings)


def test_resamples_in_threads_change_nothing_and_a_callback_stays_in_its_own(monkeypatch):
    serial = validate(ICPRuleClassifier(), ROWS, "y", n_resamples=8, n_jobs=1)
    monkeypatch.setattr(validation, "_LONG_FIT", 0)
    monkeypatch.setattr(parallel, "_WORTH_SHARING", 0)
    attempt, threads = parallel._attempt, set()
    monkeypatch.setattr(parallel, "_attempt", lambda *given: threads.add(threading.get_ident()) or attempt(*given))
    with limit_threads(3):
        assert str(validate(ICPRuleClassifier(), ROWS, "y", n_resamples=8)) == str(serial)
        assert len(threads) > 1
        threads.clear()
        validate(ICPRuleClassifier(solver=ICP(callback=lambda step: None)), ROWS, "y", n_resamples=3)
    assert threads == {threading.get_ident()}


def test_processes_and_whole_weights_change_nothing():
    estimator, weight = ICPRuleClassifier(max_rules=3), np.arange(400) % 3
    weighted = validate(estimator, ROWS, "y", n_resamples=6, sample_weight=weight)
    repeated = validate(estimator, ROWS[np.repeat(np.arange(400), weight)], "y", n_resamples=6)
    assert weighted.corrected == pytest.approx(repeated.corrected, abs=0.01)
    assert weighted.cuts.equals(repeated.cuts) and weighted.predictions["row"].to_list() == weight.nonzero()[0].tolist()
    assert str(validate(estimator, ROWS, "y", n_resamples=6, sample_weight=weight, n_jobs=2)) == str(weighted)
    assert str(validate(estimator, ROWS, "y", n_resamples=6, sample_weight=weight, random_state=1)) != str(weighted)


@pytest.mark.parametrize("kind", ["scorecard", "classes", "quantile", "ramp_pairs", "linear_tariff"])
def test_a_models_settings_repeat_its_search(kind):
    found = validate(samples.model(kind), samples.rows_for(kind), n_resamples=1)
    assert found.model == samples.model(kind) and set(found.features["feature"]) == set(samples.FEATURES)
    assert set(found.checks.filter(result="not checked")["check"]) == {"optimism"}


def test_what_cannot_be_repeated_is_said():
    estimator = ICPRuleClassifier(max_rules=4, constraints=[icpath.Bounds(-0.5, 0.5)])
    model = estimator.fit(ROWS, "y").model_
    changed = icpath.refit(model, ROWS, changes=[icpath.DropFeature("job")])
    assert "cannot repeat an edit" in str(validate(changed, ROWS, n_resamples=0))
    other = validate(model, worlds.borrowers(400, 2), n_resamples=0)
    assert "not its training rows" in str(other) and max(abs(term.coef) for term in other.model.terms) <= 0.5


def test_resamples_that_lack_a_class_are_counted():
    found = validate(ICPRuleClassifier(), ROWS.drop("y").head(40), [1] + [0] * 39, n_resamples=12)
    assert "Too few events" in found.findings[0] and "of 12 resamples could not be used" in found.findings[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "outcomes are absent"),
        ({"y": np.zeros(400)}, "only one class"),
        ({"n_resamples": -1}, "n_resamples must be"),
        ({"time": "job"}, "order of the periods"),
        ({"site": np.ones(400)}, "needs two or more"),
        ({"groups": [1, 2]}, "has 2 values"),
        ({"estimator": object()}, "one of icpath's estimators"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        validate(**{"estimator": ICPRuleClassifier(), "X": ROWS, "y": "y"} | arguments)


def test_an_edited_model_keeps_its_own_level_and_the_search_s_optimism():
    model = ICPRuleClassifier().fit(ROWS, "y").model_
    plain, moved = (
        validate(each, ROWS, n_resamples=10) for each in (model, icpath.recalibrate(model, event_rate=0.05))
    )
    assert_allclose(moved.quality["optimism"], plain.quality["optimism"], atol=1e-9)
    assert moved.corrected["calibration_level"] > 1.5 and "off in the large" in " ".join(moved.findings)
