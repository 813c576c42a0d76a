"""The page in Chromium: what its views say, and that they fit."""

import re

import numpy as np
import polars as pl
import pytest
import samples
import survival_samples
from playwright.sync_api import expect
from statsmodels.duration.survfunc import SurvfuncRight

import icpath

RESULTS = ("passed", "finding", "not checked")
# Whatever is wider than its place, or lies outside the view.
CUT_OFF = """() => {
  const view = document.querySelector("#view").getBoundingClientRect();
  const scrolled = [...document.querySelectorAll("html, header, aside, #view, #columns, .name, .scroll, #lines input")]
    .filter((each) => each instanceof HTMLElement && each.scrollWidth > each.clientWidth + 1);
  const outside = [...document.querySelectorAll("#view :is(svg, text, button)")].filter((each) => {
    const box = each.getBoundingClientRect();
    return box.width && (box.left < view.left || box.right > view.right);
  });
  return [...scrolled, ...outside].map((each) => each.outerHTML.slice(0, 80));
}"""


def opened(serve, open_tab, model, rows, *options):
    model.save("model.json")
    rows.write_parquet("rows.parquet")
    return open_tab(serve("model.json", "rows.parquet", "-o", "out.json", *options))


def test_a_column_that_the_fit_was_not_given_is_marked_and_not_ranked(serve, open_tab, command):
    rows = samples.rows_for("").select("age", "job", "years", "claims", cost=pl.col("claims") * 900.0)
    rows.write_csv("rows.csv")
    command("fit", "rows.csv", "--target", "claims", "--exposure", "years", "--drop", "cost", "-o", "model.json")
    tab = open_tab(serve("model.json", "rows.csv", "-o", "out.json"))
    tab.drop("job")
    expect(tab.page.locator("#columns .gain")).to_have_count(1)
    assert re.search(
        r"Not used\s+would add\s+job\s+[\d.]+%.*Excluded\s+from the fit\s+cost$", tab.text("#columns"), re.S
    )
    tab.column("cost")
    assert "Excluded: the fit was not given this column" in tab.text("#view")


def test_a_direction_is_told_in_risk_and_in_points_and_a_refused_one_is_not_shown(loans, serve, open_tab):
    card = icpath.refit(loans.card, loans.rows, changes=[icpath.AddFeature("income")], max_rules=20)
    tab = opened(serve, open_tab, card, loans.rows)
    tab.column("income")
    low, high = (card.points(loans.rows[0].with_columns(income=each))[0] for each in (1e3, 1e6))
    assert low < high and tab.text("#direction") == "Its direction is auto. As it grows, risk falls, points rise."
    tab.field("Direction").select_option(label="increasing: risk rises, points fall")
    tab.use("Set direction")
    assert "“increasing: risk rises, points fall” was refused" in tab.text("#notice")
    assert tab.value("Direction") == "auto"
    tab.field("Direction").select_option(label="decreasing: risk falls, points rise")
    tab.use("Set direction")
    assert tab.value("Direction") == "decreasing" and "Its direction is decreasing." in tab.text("#direction")


@pytest.mark.parametrize("is_apart", [False, True])
def test_all_cases_that_change_sides_are_listed_by_their_rows_in_the_file(is_apart, loans, serve, open_tab):
    number = pl.int_range(pl.len()) + 1
    rows = loans.rows.with_columns(
        outcome=pl.when(number % 7 > 0).then("outcome"), weight=(number % 11 > 0).cast(int), number=number
    )
    known = rows.drop_nulls("outcome")
    if is_apart:
        rows.write_parquet("later.parquet")
        options, judged = ["--test", "later.parquet"], known
    else:
        options, judged = ["--holdout", 0.5], known.filter(np.random.RandomState(0).permutation(2572) < 1286)
    judged = judged.filter(pl.col("weight") > 0)
    tab = opened(serve, open_tab, loans.card, rows[::-1] if is_apart else rows, "--sample-weight", "weight", *options)
    tab.drop("debt_ratio")
    tab.use("Save")
    tab.use("Decide")
    tab.type("Cut-off", cutoff := int(np.median(loans.card.points(judged))))
    before, after = (each.points(judged) >= cutoff for each in (loans.card, icpath.load("out.json")))
    lists = tab.page.locator(".movers").all()
    listed = [[int(each) for each in own.locator(".quiet").all_inner_texts()] for own in lists]
    wanted = [judged.filter(moved)["number"].to_list() for moved in (before & ~after, after & ~before)]
    assert listed == [each for each in wanted if each] and sum(map(len, listed)) > 100
    tab.use(str(last := listed[-1][-1]))
    assert tab.value("Case") == str(last) and float(tab.value("debt_ratio")) == rows["debt_ratio"][last - 1]


def test_the_page_and_its_report_agree_on_held_out_rows_that_were_seen(loans, serve, open_tab, tmp_path):
    tab = opened(serve, open_tab, loans.card, loans.rows, "--holdout", 0.3)
    tab.drop("home")
    tab.page.get_by_text("What was checked").click()
    on_page = dict(re.findall(r"^(.+): (passed|finding|not checked)$", tab.text("#findings ul"), re.M))
    assert on_page["better than a constant"] == "not checked"
    tab.use("Keep")
    report = tab.page.context.new_page()
    report.set_content(tab.download("Download the report", tmp_path).read_text())
    cells = report.locator("tr").evaluate_all(
        "(rows) => rows.map((row) => [...row.cells].map((each) => each.textContent))"
    )
    in_report = {row[0].strip(): row[1].strip() for row in cells if len(row) > 1 and row[1].strip() in RESULTS}
    assert in_report == on_page | {"stability": "not checked"}
    assert "The starting model was fitted on these rows too." in report.inner_text("#training")


def test_a_tariffs_lines_show_actual_over_expected(serve, open_tab):
    rows = samples.rows_for("")
    model = icpath.refit(samples.model("tariff"), rows, changes=[icpath.Pin("owner", True, 0.9)])
    is_held = np.random.RandomState(0).permutation(rows.height) < 500
    tab = opened(serve, open_tab, model, rows, "--holdout", 0.2)
    tab.column("owner")
    lines = tab.table("#lines")
    tab.use("Table")
    for table in (lines, tab.table(".printed section:first-child")):
        for heading, own in (("actual / expected", rows.filter(~is_held)), ("held out", rows.filter(is_held))):
            for is_owner, part in own.group_by("owner"):
                (line,) = (each for each in table if each["line"].startswith(f"owner in {{{is_owner[0]}}}".lower()))
                ratio = part["claims"].sum() / model.predict(part).sum()
                assert float(line[heading][:4]) == pytest.approx(ratio, abs=0.005) and abs(ratio - 1) > 0.02


def test_a_new_horizon_is_shown_in_every_view(serve, open_tab, tmp_path):
    model, rows = survival_samples.model("survival"), survival_samples.patients()
    tab = opened(serve, open_tab, model, rows)
    tab.column("smoker")
    tab.field("Pin smoker in {true}").fill("3")
    tab.type("New horizon", 9999)
    assert "past the last follow-up" in tab.text("#notice") and tab.value("New horizon") == "9999"
    tab.type("New horizon", 17)
    (line,) = (each for each in tab.table("#lines") if each["line"] == "smoker in {true}")
    smokers = rows.filter("smoker")
    curve = SurvfuncRight(smokers["time"].to_numpy(), (smokers["status"] == "dead").to_numpy())
    assert line["risk by 17"].startswith(f"{1 - curve.surv_prob[curve.surv_times <= 17][-1]:.1%}")
    assert "Uno's C by 17" in tab.text("#fit") and tab.value("Pin smoker in {true}") == "3"
    tab.use("Decide")
    assert f"risk by 17\t{1 - model.survival(rows[0], [17]).item():.1%}" in tab.text("#case")


@pytest.mark.parametrize("kind", ["card", "tariff", "survival"])
def test_every_view_fits_a_small_window(kind, serve, open_tab):
    names = {"age": "age_of_the_main_applicant_at_the_time_of_application", "income": "Gross yearly income (verified)"}
    if kind == "survival":
        rows = survival_samples.patients().select("age", "drug", "time", "status").rename(names, strict=False)
        model = icpath.ICPRuleSurvival(slopes=True).fit(rows, ("time", "status")).model_
    else:
        job = pl.col("job") + " in a large firm of the public sector"
        outcome = ["status"] if kind == "card" else ["claims", "years"]
        rows = samples.rows_for("").select("age", "income", job, *outcome).rename(names)
        if kind == "card":
            model = icpath.scorecard(icpath.ICPRuleClassifier(pos_label="bad").fit(rows, "status").model_, rows)
        else:
            model = icpath.ICPRuleRegressor(loss="poisson", exposure="years", slopes=True).fit(rows, "claims").model_
    tab = opened(serve, open_tab, model, rows, "--holdout", 0.25)
    tab.use("Table")
    tab.use("Refit all values")
    for width in (1024, 1280):
        tab.use("Features")
        tab.resize(width)
        for name in model.features:
            tab.column(name)
            assert not tab.page.evaluate(CUT_OFF)
        for view in ("Table", "Decide", "Keep"):
            tab.use(view)
            assert not tab.page.evaluate(CUT_OFF)


def test_an_alternative_is_adopted_as_one_step(serve, open_tab):
    rows = samples.rows_for("")
    rows = rows.with_columns(young=(pl.col("age") < 30) ^ (pl.int_range(pl.len()) % 5 == 0))
    card = samples.model("scorecard")
    tab = opened(serve, open_tab, card, rows, "--holdout", 0)
    tab.use("Alternatives")
    tab.field("Groups").select_option("young")
    tab.field("Share accepted").fill("0.6")
    tab.field("Freeze the rest").check()
    tab.type("Tolerance", 0.02)
    found = icpath.alternatives(card, rows, by="young", accept=0.6, tolerance=0.02)
    assert f"{found.table['acceptance_ratio'][0]:.3f}" in tab.text("#view") and "The frontier" in tab.text("#view")
    tab.use("Adopt model 0")
    assert "The frontier" not in tab.text("#view") and len(tab.steps()) == 1
    tab.use("Save")
    assert icpath.load("out.json").terms == found.models[0].terms
