import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import worlds

import icpath
from icpath.cli.main import run

ROWS = worlds.borrowers(900, 1).with_columns(day=pl.date(2024, pl.int_range(900) // 300 + 1, 9))


@pytest.fixture(autouse=True)
def files(command):
    worlds.model("card").save("card.json")
    ROWS.write_csv("rows.csv")


@pytest.mark.parametrize("arguments", [["audit"], ["validate", "--n-resamples", 2, "--n-jobs", 1], ["monitor"]])
def test_a_review_is_brief_and_still_names_every_check_and_what_it_leaves_out(arguments, command):
    name, *flags = arguments
    brief, full, data = (
        command(name, "card.json", "rows.csv", *flags, *own).out for own in ([], ["--full"], ["--json"])
    )
    words, found = " ".join(brief.split()), json.loads(data)
    assert brief.startswith("Findings") and len(brief) < 0.8 * len(full)
    for check in found["checks"]:
        assert check["check"] in words and check["detail"] in full
        assert check["result"] != "not checked" or f"Not checked: {check['check']}. {check['detail']}" in words
    assert all(found[table] for table in words.partition("Further tables: ")[2].partition(".")[0].split(", "))


def test_a_change_is_told_ahead_of_the_table(command):
    assert "\nDropped job." in command("refit", "card.json", "rows.csv", "--drop-feature", "job", "-o", "new.json").err
    told = command("recalibrate", "new.json", "rows.csv").err
    assert "\nRecalibrated on 900 rows" in told and "Dropped" not in told


def test_a_price_is_explained_by_multipliers_whose_product_it_is(command):
    tariff, policies = worlds.model("tariff"), worlds.policies(5, 1)
    tariff.save("tariff.json")
    policies.write_csv("policies.csv")
    heading, *lines = command("explain", "tariff.json", "policies.csv").out.rpartition("\n\n")[2].splitlines()
    assert heading.endswith("multiplier")
    assert np.prod([float(line.split()[-1]) for line in lines]) == pytest.approx(tariff.predict(policies)[0], rel=1e-3)


def test_validate_repeats_a_saved_models_search_or_the_default_one(command):
    command("fit", "rows.csv", "--target", "y", "--drop", "day", "--order", "job=pilot,nurse,cook", "-o", "model.json")
    flags = ["--n-resamples", 5, "--time", "day", "--json"]
    saved = json.loads(command("validate", "model.json", "rows.csv", *flags).out)
    ordered = ROWS.cast({"job": pl.Enum(["pilot", "nurse", "cook"])})
    expected = icpath.validate(icpath.ICPRuleClassifier(), ordered, "y", n_resamples=5, time="day")
    assert saved["corrected"] == pytest.approx(expected.corrected) and len(saved["by_time"]) == 2
    before = command("validate", "rows.csv", "--target", "y", "--drop", "day", "--n-resamples", 0).out
    assert before == f"{icpath.validate(icpath.ICPRuleClassifier(), ROWS.drop('day'), 'y', n_resamples=0)}\n"


def test_monitor_ends_with_3_on_a_finding(command, capfd):
    assert json.loads(command("monitor", "card.json", "rows.csv", "--time", "day", "--json").out)["findings"] == []
    ROWS.drop("y").with_columns(pl.col("a") + 1).write_csv("later.csv")
    assert run(["monitor", "card.json", "later.csv", "--time", "day"]) == 3
    assert "a is strongly shifted" in capfd.readouterr().out
    command("audit", "card.json", "later.csv", fails="outcomes are absent")


def test_recalibrate_saves_what_python_gives(command):
    for flags, options in (
        (["rows.csv", "--slope"], {"X": ROWS, "slope": True}),
        (["--event-rate", 0.05], {"event_rate": 0.05}),
    ):
        command("recalibrate", "card.json", *flags, "--reason", "Review", "-o", "new.json")
        assert icpath.load("new.json") == icpath.recalibrate(worlds.model("card"), reason="Review", **options)


def test_a_cutoff_gives_each_rows_decision(command):
    points = worlds.model("card").points(ROWS)
    cutoff = np.sort(points)[450]
    for flags, passing in (([], points >= cutoff), (["--adverse", "high", "--reasons", 1], points < cutoff)):
        scored = pl.read_csv(io.StringIO(command("predict", "card.json", "rows.csv", "--cutoff", cutoff, *flags).out))
        assert scored["decision"].to_list() == np.where(passing, "accept", "decline").tolist()


def test_the_report_holds_the_validation_the_periods_and_the_comparison(command):
    rows = worlds.policies(1500, 1).with_columns(price=300 * pl.col("years"), month=np.arange(1500) % 2)
    rows.write_csv("policies.csv")
    command(
        "fit",
        "policies.csv",
        "--target",
        "claims",
        "--exposure",
        "years",
        "--drop",
        "price,month",
        "--max-rules",
        1,
        "-o",
        "t.json",
    )
    flags = "--by garage --time month --against price --validation policies.csv --n-resamples 5 -o report.html"
    command("report", "t.json", "policies.csv", *flags.split())
    page = Path("report.html").read_text(encoding="utf-8")
    places = [
        page.index(f">{each}<")
        for each in ("Verdict", "Quality, corrected for optimism", "By garage", "Double lift", "Outcomes by period")
    ]
    assert places == sorted(places) and "Cut-offs" not in page and "ROC" not in page
    assert json.loads(command("compare", "price", "t.json", "policies.csv", "--json").out)["double_lift"]


def test_the_report_watches_a_period_whose_outcomes_are_not_known_yet(command):
    ROWS.with_columns(y=pl.when(pl.col("day").dt.month() < 3).then("y")).write_csv("open.csv")
    said = command("report", "card.json", "open.csv", "--time", "day", "-o", "page.html").err
    assert "missing in 300 rows" in said
    assert "discrimination and calibration in 2024-03" in Path("page.html").read_text(encoding="utf-8")


def test_the_report_gives_its_tables_as_json(command):
    found = json.loads(command("report", "card.json", "rows.csv", "--kind", "clinical", "-o", "a.html", "--json").out)
    by_title = {each["title"]: each for each in found["sections"]}
    figures = next(row for row in by_title["Characteristics"]["rows"] if row["characteristic"] == "a")
    assert figures["validation\nn = 900"].startswith(f"{ROWS['a'].median():.3g} (")
    assert all(title in Path("a.html").read_text(encoding="utf-8") for title in ("Characteristics", "The samples"))
