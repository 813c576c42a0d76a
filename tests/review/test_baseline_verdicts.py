"""What the reviews of survival models and ordered classes find, in worlds with a known truth."""

import functools

import numpy as np
import polars as pl
import pytest
from survival_samples import audited, fitted, model, patients

import icpath

KINDS = ["survival", "ordinal"]
TARGETS = {"survival": ("time", "event"), "ordinal": "stage"}


def draw(rows, seed, *, later=1.0, shift=0.0):
    """The effect of `a` is 1, but `later` after the time 0.3, or past the first threshold. That of `b` is 0.7."""
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 2, (2, rows))
    hazard, early = rng.exponential(size=rows) * np.exp(0.5 - 0.7 * b - shift), 0.3 * np.exp(a)
    event = np.where(hazard < early, hazard * np.exp(-a), 0.3 + (hazard - early) * np.exp(-later * a))
    time, noisy = np.minimum(event, rng.uniform(0, 3, rows)), 0.7 * b + shift + rng.logistic(size=rows)
    stage = (noisy + a > -0.5) + np.digitize(noisy + later * a, [0.7, 1.8])
    return pl.DataFrame({"a": a, "b": b, "time": time, "event": event == time, "stage": stage})


def estimator(kind):
    return icpath.ICPRuleSurvival() if kind == "survival" else icpath.ICPRuleClassifier(loss="ordinal")


def own_columns(kind, frame):
    return frame.drop("stage" if kind == "survival" else ["time", "event"])


@functools.cache
def true_model(kind):
    return estimator(kind).fit(own_columns(kind, draw(10_000, 0)), TARGETS[kind]).model_


def details(found):
    return {check: (result, detail) for check, result, detail in found.checks.rows()}


@pytest.mark.parametrize(("kind", "what"), [("survival", "hazards"), ("ordinal", "odds")])
def test_an_effect_that_ends_is_found_and_no_other_line_is_blamed(kind, what):
    found = audited(true_model(kind), draw(1500, 1, later=0.0))
    (finding,) = (each for each in found.findings if "not proportional" in each)
    assert finding.startswith(f"The {what} of the line a ")
    first, *_, last = np.abs(np.log(found.proportions.filter(feature="a")["effect"]))
    assert first > 0.6 and last < 0.25


def test_an_effect_that_fades_in_several_lines_is_tested_as_a_whole():
    def graded_rows(count, seed, later):
        rng = np.random.default_rng(seed)
        grade, hazard = rng.integers(0, 5, count), rng.exponential(size=count)
        rate = np.exp(0.5 * (grade - 2))
        time = np.where(hazard < 0.6 * rate, hazard / rate, 0.6 + (hazard - 0.6 * rate) / rate**later)
        return pl.DataFrame({"grade": grade, "time": time, "event": 1})

    rows, training = graded_rows(300, 1, 0.0), graded_rows(5000, 0, 1.0)
    found = audited(icpath.ICPRuleSurvival().fit(training, ("time", "event")).model_, rows)
    assert any(each.startswith("The hazards of grade as a whole are not") for each in found.findings)
    assert found.tested.filter(check="proportional hazards")["subject"][0] == "grade as a whole"
    early, late = found.proportions["effect"][-2:]  # two standard deviations are 2.8 grades
    assert np.log([early, late]) == pytest.approx([1.4, 0], abs=0.4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_sound_model_has_no_findings(kind):
    audits = [audited(true_model(kind), draw(500, seed)) for seed in range(1, 9)]
    assert not [finding for each in audits for finding in each.findings]
    checks = audited(true_model(kind), draw(8000, 9)).checks
    assert checks.filter(pl.col("check").str.starts_with("proportional"))["result"].item() == "passed"
    assert 0.3 < np.mean([each.proportions["p_value"].mean() for each in audits]) < 0.7


@pytest.mark.parametrize("kind", KINDS)
def test_monitor_names_the_period_whose_level_has_moved(kind):
    rows = pl.concat(draw(500, seed, shift=0.7 * (seed == 3)).with_columns(year=2020 + seed) for seed in (1, 2, 3))
    found = icpath.monitor(true_model(kind), rows, time="year")
    (finding,) = found.findings
    assert finding.startswith("In 2023: The calibration is off in the large") and "recalibrate the level" in finding
    assert found.outcomes["level"].to_list() == pytest.approx([0, 0, 0.7], abs=0.2)


def test_monitor_gives_no_risk_for_a_period_that_is_not_followed_to_the_horizon():
    cut = draw(300, 2).with_columns(event=pl.col("event") & (pl.col("time") < 0.2), time=pl.col("time").clip(0, 0.2))
    rows = pl.concat([draw(300, 1).with_columns(year=2021), cut.with_columns(year=2022)])
    found = icpath.monitor(true_model("survival"), rows, time="year", horizons=1)
    assert not found.findings and found.outcomes["observed"].is_null().to_list() == [False, True]
    assert details(found)["calibration by 1 in 2022"][0] == "not checked"


@pytest.mark.parametrize(("kind", "key"), [("survival", "harrell_c"), ("ordinal", "concordance")])
def test_validate_takes_away_what_a_search_gains_from_noise(kind, key):
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 8)))
    search = estimator(kind).set_params(false_discovery=None, rule_cost=0, max_rules=8)
    rows = own_columns(kind, draw(200, 1)).drop("a", "b").hstack(noise)
    found = icpath.validate(search, rows, TARGETS[kind], n_resamples=10, n_jobs=1)
    assert found.apparent[key] > 0.6 and found.corrected[key] == pytest.approx(0.5, abs=0.05)
    assert any("not clearly better than a constant" in each for each in found.findings)


def test_compare_tells_the_better_of_two_ordinal_models():
    poorer = estimator("ordinal").fit(draw(2000, 2).select("b", "stage"), "stage").model_
    found = icpath.compare(poorer, true_model("ordinal"), draw(500, 1)).quality
    assert found.filter(metric="concordance")["low"].item() > 0 > found.filter(metric="log loss")["high"].item()


@pytest.mark.filterwarnings("ignore:.*It may be a leak")
def test_a_column_that_was_recorded_at_the_end_is_called_a_leak():
    rows = patients(300).with_columns(age=pl.col("time") + pl.col("age") / 100)
    assert any("age all but repeats the time" in each for each in audited(fitted(rows).model_, rows).findings)
    rows = patients(300).with_columns(smoker=pl.col("status") == "dead")
    assert any(
        "smoker all but gives the outcome away. The AUC is 1," in each
        for each in audited(fitted(rows).model_, rows).findings
    )


def test_no_figure_is_guessed_past_the_rows_follow_up():
    rows = patients(300, 1).filter(pl.col("time") < 60).with_columns(pl.col("time") + 1 / 3)
    found = audited(model("survival"), rows, horizons=[30, 90])
    assert found.quality.filter(pl.col("value").is_null())["metric"].to_list() == ["Uno's C by 90", "Brier score by 90"]
    assert details(found)["calibration by 90"] == (
        "not checked",
        "These rows' follow-up ends at 59.3333, before the horizon 90.",
    )
    assert "\n30  " in str(found) and "log-rank signs of 8 rules" in str(found)


def test_a_stratum_without_a_baseline_is_said_to_be_unchecked():
    rows = patients(300, 1).with_columns(pl.col("centre").replace("west", "east"))
    result, detail = details(audited(model("strata"), rows, horizons=30))["calibration by 30"]
    assert result == "not checked" and detail.endswith(
        f"{(rows['centre'] == 'east').sum()} rows, the model has no baseline."
    )


@pytest.mark.parametrize(
    ("kind", "change"), [("strata", {"status": pl.lit("alive")}), ("ordinal", {"stage": pl.lit("mild")})]
)
def test_rows_of_one_outcome_clear_nothing(kind, change):
    found = audited(model(kind), patients(100, 1).with_columns(**change))
    assert found.findings[0].startswith("Too few events") and found.quality["value"][0] is None
    need_no_outcome = {"every term is in use", "declared constraints hold", "known strata"}
    assert set(found.checks.filter(result="passed")["check"]) <= need_no_outcome


def test_a_slope_above_one_on_the_training_rows_is_not_called_off():
    timid = fitted(patients(300), ridge=200).model_
    found = audited(timid, patients(300))
    assert found.calibration["value"][-1] > 1.25
    assert details(found)["calibration slope"] == ("not checked", "These are the training rows.")
