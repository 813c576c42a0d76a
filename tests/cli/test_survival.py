"""Survival models and ordered classes by command."""

import io
import json

import numpy as np
import polars as pl
import pytest
import survival_samples as samples
from numpy.testing import assert_allclose

import icpath

ROWS = samples.patients().drop("stage")
GRADED = samples.patients().select(*samples.FEATURES, "stage")
FIT = ["--target", "time", "--event", "status", "--entry", "entry", "--strata", "centre"]
SMALL = [*FIT, "--max-rules", 5]
ORDER = "stage=" + ",".join(samples.STAGES)


@pytest.fixture(autouse=True)
def files(command):
    ROWS.write_csv("rows.csv")
    GRADED.write_csv("graded.csv")


def saved(kind):
    samples.model(kind).save(f"{kind}.json")
    return f"{kind}.json"


def predicted(command, *arguments):
    return pl.read_csv(io.StringIO(command("predict", *arguments).out))


@pytest.mark.parametrize("how", [[], ["--stream"]])
def test_a_third_outcome_competes_unless_it_is_declared_censored(command, how):
    moved = pl.when(pl.col("status") == "dead").then(1 + pl.col("smoker")).otherwise(3)
    ROWS.with_columns(status=moved).write_csv("three.csv")
    fit = ["fit", "three.csv", *SMALL, "--positive", 1, *how, "--json", "-o", "model.json"]
    command(*fit, fails="--censored 2")
    found = json.loads(command(*fit, "--censored", "2,3").out)
    assert (found["competing"], found["censored"]) == ([], [2, 3])
    said = command(*fit, "--censored", 3)
    assert "1 is the event while 2 competes with it, and 3 is censored" in said.err
    assert json.loads(said.out)["competing"] == [2]
    assert "Aalen and Johansen's" in " ".join(command("audit", "model.json", "three.csv").out.split())


@pytest.mark.parametrize("how", [[], ["--stream"]])
def test_fit_gives_what_python_gives_and_says_which_value_is_the_event(command, how):
    said = command("fit", "rows.csv", *SMALL, "--horizon", 90, "--horizon", 30, *how, "--json", "-o", "model.json")
    expected = samples.fitted(max_rules=5, entry="entry", strata="centre").model_
    assert_allclose(icpath.load("model.json").survival(ROWS, [30, 90]), expected.survival(ROWS, [30, 90]), atol=1e-6)
    assert "dead is the event and alive is censored" in said.err
    found = json.loads(said.out)
    assert (found["task"], found["events"], found["horizons"]) == ("survival", ["dead"], [30, 90])
    assert len(found["baseline"]) == 6 and 290 < found["held_out"]["rows"] <= 300
    assert [each["metric"] for each in found["held_out"]["quality"]][1:3] == ["Uno's C by 30", "Uno's C by 90"]


def test_each_review_takes_other_horizons_for_one_run(command):
    samples.patients(150, 1).write_csv("new.csv")
    model, flags = saved("survival"), ["new.csv", "--horizon", 17]
    for name, *rest in (
        ["audit"],
        ["compare", saved("survival_points")],
        ["monitor"],
        ["validate", "--n-resamples", 0],
    ):
        assert "by 17" in command(name, model, *rest, *flags).out
    command("report", model, "new.csv", "--horizon", 999, "-o", "report.html", fails="past the last follow-up")


def test_positive_chooses_among_codes(command):
    codes = pl.when(pl.col("status") == "dead").then(2).otherwise(pl.int_range(1500) % 2)
    ROWS.with_columns(status=codes).write_csv("codes.csv")
    command("fit", "codes.csv", *SMALL, fails="holds 0, 1, 2")
    said = command("fit", "codes.csv", *SMALL, "--positive", 2, "--holdout", 0)
    assert "2 is the event while 1 competes with it, and 0 is censored" in said.err


@pytest.mark.parametrize("how", [[], ["--stream"]])
@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [("time", None, "is missing"), ("status", None, "is missing"), ("time", -1, "is negative")],
)
def test_faulty_rows_are_refused_by_their_place_in_the_file(command, column, value, fault, how):
    ROWS.with_columns(ROWS[column].clone().scatter([699, 1399], value)).write_csv("faulty.csv")
    message = f"{column!r} {fault} in 2 rows: 700, 1400"
    command("fit", "faulty.csv", *SMALL, *how, fails=message)
    command("refit", saved("survival"), "faulty.csv", fails=message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FIT, "--loss", "poisson"], "--loss does not apply to a survival model"),
        ([*FIT, "--linear"], "--linear does not apply to a survival model"),
        ([*FIT, "--class-weight", "balanced"], "--class-weight does not apply to a survival model"),
        ([*FIT, "--horizon", 999, "--holdout", 0], "past the last follow-up"),
        (["--target", "time", "--event", "time"], "both --target and --event"),
        (["--target", "time", "--strata", "centre"], "--strata applies only with --event"),
        (["--target", "time", "--horizon", 3], "--horizon applies only with --event"),
        (["--target", "drug", "--loss", "ordinal"], "have no order"),
        (["--target", "drug", "--loss", "ordinal", "--order", "drug=a,b,c"], "lacks 'd'"),
        (["--target", "drug", "--loss", "ordinal", "--positive", "a"], "--positive does not apply to the ordinal"),
        (["--target", "drug", "--order", "drug=a,b,c,d"], "only with --loss ordinal"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(command, arguments, message):
    command("fit", "rows.csv", *arguments, fails=message)


def test_the_order_comes_from_a_flag_an_ordered_column_or_numbers(command):
    GRADED.write_parquet("graded.parquet")
    GRADED.with_columns(pl.col("stage").to_physical() * 5).write_csv("numbers.csv")
    flags = ["--target", "stage", "--loss", "ordinal", "--max-rules", 8, "--json"]
    for data in (["graded.csv", "--order", ORDER], ["graded.parquet"], ["graded.parquet", "--stream"], ["numbers.csv"]):
        found = json.loads(command("fit", *data, *flags, "--holdout", 0).out)
        assert found["thresholds"] == pytest.approx(samples.model("ordinal").thresholds)
        assert found["classes"] == ([0, 5, 10, 15] if data == ["numbers.csv"] else samples.STAGES)


def test_predict_gives_risks_points_and_groups(command):
    model = samples.model("strata_points")
    ROWS.drop("time", "status", "entry").write_csv("new.csv")
    found = predicted(command, saved("strata_points"), "new.csv")
    assert found.columns == ["score", "relative_hazard", "risk_30", "risk_90", "points", "risk_group"]
    assert_allclose(found["risk_30", "risk_90"], 1 - model.survival(ROWS, [30, 90]))
    assert_allclose(found["relative_hazard"], model.predict(ROWS))
    assert found["risk_group"].to_list() == model.risk_group(ROWS).tolist()
    other = predicted(command, "strata_points.json", "new.csv", "--horizon", 7.5, "--reasons", 1, "--stream")
    assert_allclose(other["risk_7.5"], 1 - model.survival(ROWS, 7.5))
    ROWS.with_columns(centre=pl.lit("east")).write_csv("east.csv")
    command("predict", "strata_points.json", "east.csv", fails="baselines only for")


def test_strata_that_look_like_numbers_stay_text_in_one_row(command):
    rows = ROWS.with_columns(pl.col("centre").replace({"north": "7", "south": "8"}))
    (model := samples.fitted(rows, strata="centre", max_rules=3).model_).save("model.json")
    (one := rows.filter(centre="7")[:1]).write_csv("one.csv")
    assert_allclose(predicted(command, "model.json", "one.csv", "--horizon", 9)["risk_9"], 1 - model.survival(one, 9))


def test_predict_gives_each_ordered_class_its_probability(command):
    found, model = predicted(command, saved("ordinal"), "graded.csv"), samples.model("ordinal")
    assert_allclose(found[[f"probability_{each}" for each in samples.STAGES]], model.predict_proba(GRADED))
    assert found["prediction"].to_list() == model.predict(GRADED).tolist()
    command("predict", "ordinal.json", "graded.csv", "--horizon", 3, fails="Only a survival model")
    command("refit", "ordinal.json", "graded.csv", "--event", "smoker", fails="only to a survival model")


def test_changes_find_the_columns_also_under_other_names(command):
    model, names = samples.model("strata"), ["--target", "days", "--event", "end"]
    ROWS.rename({"time": "days", "status": "end"}).write_csv("renamed.csv")
    flags = ["--horizon", 20, "--risk-groups", "3,", "--max-rules", 10]
    for name, extra, expected in [
        ("refit", [], icpath.refit(model, ROWS)),
        ("recalibrate", [], icpath.recalibrate(model, ROWS)),
        ("bedside-score", flags, icpath.bedside_score(model, ROWS, horizons=20, risk_groups=[3], max_rules=10)),
    ]:
        for data in (["rows.csv"], ["renamed.csv", *names]):
            command(name, saved("strata"), *data, *extra, "-o", "new.json")
            assert icpath.load("new.json") == expected
    command("refit", "strata.json", "renamed.csv", *names[:2], fails="In --event, the column 'status'")
    command("bedside-score", "strata.json", "rows.csv", "--risk-groups", "low", fails="takes a whole number")
    command("present", "strata.json", "--horizon", 20, "-o", "new.json")
    assert icpath.load("new.json") == model.presented(horizons=20)
    assert '"risk_45"' in command("export", "new.json", "--to", "sql", "--horizon", 45).out


@pytest.mark.parametrize("kind", samples.KINDS)
def test_explain_adds_up_and_finds_recourse(command, kind):
    model, has_points = samples.model(kind), kind.endswith("points")
    totals = model.points(ROWS) if has_points else model.score(ROWS)
    worst, cutoff = int(totals.argmax()), float(np.median(totals))
    arguments = ["explain", saved(kind), "rows.csv", "--row", worst + 1, "--cutoff", cutoff]
    found, amount = json.loads(command(*arguments, "--json").out), "points" if has_points else "score"
    assert sum(each[amount] for each in found["contributions"]) == pytest.approx(totals[worst])
    assert found["reasons"][0]["cost"] > 0 and found["recourse"][-1][amount] <= cutoff
    assert ("probability_mild" if model.classes else "risk_") in command(*arguments).out


def test_a_survival_model_is_no_part_of_a_premium(command):
    command("premium", saved("survival"), "survival.json", "rows.csv", "--target", "time", fails="its loss is cox")
