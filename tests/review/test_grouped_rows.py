"""Hold-outs, intervals and tests on rows that come in groups."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import icpath
from icpath import DataWarning, ICPLinearClassifier, ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival

KINDS = {
    "binary": ICPRuleClassifier(),
    "ordinal": ICPRuleClassifier(loss="ordinal"),
    "count": ICPRuleRegressor(loss="poisson"),
    "amount": ICPRuleRegressor(),
    "median": ICPRuleRegressor(loss="absolute_error"),
    "time": ICPRuleSurvival(),
}


def people(count, seed, kind="binary", rows_each=1, shared=1.0):
    """With the chance `shared`, a row has its person's luck, and otherwise its own."""
    rng, person = np.random.default_rng(seed), np.repeat(np.arange(count), rows_each)
    flags = (rng.random((count, 3)) < [0.5, 0.3, 0.5])[person]
    luck = np.where(rng.random(len(person)) < shared, rng.random(count)[person], rng.random(len(person)))
    score = flags @ [0.9, 0.7, -0.6]
    frame = pl.DataFrame(flags, list("abc")).with_columns(id=person)
    if kind == "time":
        time, end = -np.log(luck) / np.exp(score), rng.uniform(0, 3, count)[person]
        return frame.with_columns(y=np.minimum(time, end), event=time < end)
    targets = {
        "binary": luck < expit(score - 1.3),
        "ordinal": np.digitize(score + stats.logistic.ppf(luck), [-0.5, 0.5, 1.5]),
        "count": stats.poisson.ppf(luck, np.exp(score)),
    }
    return frame.with_columns(y=targets.get(kind, score + stats.norm.ppf(luck)))


def fitted(kind, count=2000):
    return KINDS[kind].fit(people(count, 0, kind, 2), ("y", "event") if kind == "time" else "y").model_


@pytest.fixture(scope="module")
def model():
    return fitted("binary", 30_000)


def width(table):
    return float((table["high"] - table["low"]).median())


@pytest.mark.parametrize("kind", KINDS)
def test_four_copies_of_each_person_are_no_more_evidence_than_one(kind):
    model, once = fitted(kind), people(400, 1, kind)
    repeated = pl.concat([once] * 4)
    plain, grouped, lacking = (icpath.audit(model, rows) for rows in (once.drop("id"), repeated, repeated.drop("id")))
    tables = "quality", "calibration", "bands", "effects", "curves", "proportions"
    for name in (name for name in tables if getattr(plain, name) is not None):
        assert width(getattr(grouped, name)) == pytest.approx(width(getattr(plain, name)), rel=0.25)
        assert width(getattr(lacking, name)) < 0.7 * width(getattr(plain, name))
    assert "within the 400 groups of id" in str(grouped)
    assert lacking.checks.filter(check="dependence within groups")["result"].to_list() == ["not checked"]


def test_the_intervals_of_effects_are_statsmodels_cluster_robust_ones():
    rows = people(300, 2, rows_each=5, shared=0.7)
    model = ICPLinearClassifier().fit(rows, "y").model_
    glm = sm.GLM(rows["y"].to_numpy().astype(float), sm.add_constant(model.term_matrix(rows)), sm.families.Binomial())
    robust = glm.fit(cov_type="cluster", cov_kwds={"groups": rows["id"].to_numpy(), "use_correction": False})
    assert_allclose(icpath.audit(model, rows).effects["low", "high"], np.exp(robust.conf_int()[1:]), rtol=1e-5)


def test_intervals_hold_the_truth_and_a_sound_model_raises_few_alarms(model):
    def review(rows):
        found = icpath.monitor(model, rows)
        row = found.outcomes.row(0, named=True)
        is_covered = row["low"] <= row["predicted"] <= row["high"], row["auc_low"] <= auc <= row["auc_high"]
        return *is_covered, bool(found.findings)

    auc = icpath.monitor(model, people(50_000, 1).drop("id")).outcomes["auc"][0]
    samples = [people(200, seed, rows_each=8, shared=0.9) for seed in range(2, 42)]
    *covered, alarms = np.mean([review(rows) for rows in samples], axis=0)
    assert min(covered) >= 0.85 and alarms <= 0.1
    *covered, alarms = np.mean([review(rows.drop("id")) for rows in samples], axis=0)
    assert max(covered) <= 0.75 and alarms >= 0.2


def test_a_real_fault_is_still_found(model):
    rows = people(1500, 1, rows_each=4).with_columns(pl.col("a").not_())
    assert "has reversed" in " ".join(icpath.audit(model, rows).findings)
    assert "shifted" in " ".join(icpath.monitor(model, rows.filter("b").drop("y")).findings)


def test_a_few_people_with_many_rows_are_too_few(model):
    assert "Too few events" in icpath.audit(model, people(40, 1, rows_each=30)).findings[0]


def test_drift_is_judged_against_the_groups_that_training_had():
    rng = np.random.default_rng(0)

    def rows(count, each):
        x = np.repeat(rng.normal(size=count), each)
        return pl.DataFrame({"id": np.arange(len(x)) // each, "x": x, "y": 3 * x + rng.normal(size=len(x))})

    models = [ICPRuleRegressor().fit(rows(40, 50), "y").model_ for _ in range(6)]
    alarms = [text for model in models for text in icpath.monitor(model, rows(2000, 1).drop("y")).findings]
    assert sum("shifted" in text for text in alarms) <= 1


def test_a_comparison_resamples_the_groups_of_either_model(model):
    other, once = ICPRuleClassifier().fit(people(500, 0).drop("id", "b", "c"), "y").model_, people(400, 1)
    plain = width(icpath.compare(other, model, once.drop("id")).quality[:1])
    for pair in (other, model), (model, other):
        assert width(icpath.compare(*pair, pl.concat([once] * 4)).quality[:1]) == pytest.approx(plain, rel=0.25)
        assert "These rows lack id" in str(icpath.compare(*pair, once.drop("id")))


@pytest.mark.parametrize("kind", ["binary", "time"])
def test_a_bedside_score_counts_people(kind):
    model, once = fitted(kind), people(600, 1, kind)
    grouped = icpath.bedside_score(model, pl.concat([once] * 4)).risk_table()
    with pytest.warns(DataWarning, match="lack 'id'"):
        plain = icpath.bedside_score(model, once.drop("id")).risk_table()
    assert width(grouped) == pytest.approx(width(plain), rel=0.25)


def noise(count=200):
    """Four rows for each person, an identifier, and ten columns of noise."""
    rng = np.random.default_rng(0)
    once = pl.DataFrame(rng.normal(size=(count, 10))).with_columns(y=rng.integers(0, 2, count)).with_row_index("ID")
    return pl.concat([once] * 4)


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_repeated_rows_of_noise_score_as_chance_when_held_out(flags, command, monkeypatch):
    noise(400).write_csv("rows.csv")
    monkeypatch.setattr("icpath.tables.files.reader.BATCH_BYTES", 50_000)
    eager = "--target", "y", "--json", "--false-discovery", "none", "--rule-cost", 0, "--max-rules", 60, *flags
    grouped = json.loads(command("fit", "rows.csv", *eager).out)["held_out"]
    apart = json.loads(command("fit", "rows.csv", *eager, "--drop", "ID").out)["held_out"]
    assert grouped["rows"] == 320 and grouped["quality"][0]["low"] < 0.5 < grouped["quality"][0]["high"]
    assert apart["quality"][0]["value"] > 0.65


def test_a_refit_holds_out_the_groups_that_the_fit_did(command):
    rows = people(300, 0, rows_each=4).with_columns(id=pl.format("{}", "id") + "x")
    rows.write_csv("rows.csv")
    rows.reverse().write_csv("reversed.csv")
    rows.drop("id").write_csv("lacking.csv")
    held = json.loads(command("fit", "rows.csv", "--target", "y", "--holdout", 0.3, "-o", "model.json", "--json").out)
    for name in "rows", "reversed":
        command("refit", "model.json", f"{name}.csv", "--holdout", 0.3, "-o", f"{name}.json")
    first, second = (icpath.load(f"{name}.json") for name in ("rows", "reversed"))
    assert_allclose(first.score(rows), second.score(rows))
    kept_events = json.loads(command("show", "rows.json", "--json").out)["table"][0]["rate"] * 840
    assert kept_events + held["held_out"]["base_rate"] * 360 == pytest.approx(rows["y"].sum())
    assert "both sides" in command("refit", "model.json", "lacking.csv", "--holdout", 0.3, "-o", "out.json").err


def test_validation_resamples_the_groups_that_the_fit_found():
    rows, estimator = noise(80), ICPLinearClassifier(directions="free")
    model = estimator.fit(rows, "y").model_
    X, y, ids = rows.drop("ID", "y").to_numpy(), rows["y"], rows["ID"].to_numpy()
    found = [
        icpath.validate(estimator, rows, "y", n_resamples=10),
        icpath.validate(model, rows, n_resamples=10),
        icpath.validate(estimator, X, y, groups=ids, n_resamples=10),
    ]
    lacking = icpath.validate(model, rows.drop("ID"), n_resamples=10)
    assert_allclose([each.corrected["auc"] for each in found], found[0].corrected["auc"])
    assert found[0].corrected["auc"] < lacking.corrected["auc"] - 0.04
    assert "ID" not in found[0].features["feature"] and "These rows lack ID" in " ".join(lacking.checks["detail"])
    assert_allclose(found[2].model.score(X), model.score(rows), atol=1e-6)
