"""The page in Chromium. What it saves must be what the same edits give in Python."""

import re
from pathlib import Path

import polars as pl
import samples
import survival_samples
from playwright.sync_api import expect
from reading import cuts_of
from tabs import Twin, replayed

import icpath
from icpath import refit


def test_each_kind_of_change_to_a_card(loans, serve, open_tab, tmp_path, command):
    card = refit(loans.card, loans.rows, changes=[icpath.SetCuts("age", [25, 60])], max_rules=10)
    card.save(tmp_path / "card.json")
    before = (tmp_path / "card.json").read_bytes()
    tab, twin = open_tab(serve("card.json", loans.path, "-o", "out.json")), Twin(card, loans.rows)
    page = tab.page
    assert "No rows are held out" in tab.text("#fit")
    assert page.locator("#columns .name").all_inner_texts() == [*card.importances()["feature"], "region", "income"]

    tab.column("income")
    tab.field("Direction").select_option("decreasing")
    tab.field("Reason for the next change").fill("Now verified")
    tab.use("Add to the model")
    twin.edit(icpath.AddFeature("income", direction="decreasing", max_rules=4), reason="Now verified")
    assert f"of {len(twin.model.terms)} rules" in tab.text("#budget")

    tab.column("age")
    cut, marks = tab.field("Cut 1").bounding_box(), page.locator(".chart .mark")
    mark = marks.get_by_text("28", exact=True).bounding_box()
    page.mouse.move(cut["x"] + cut["width"] / 2, cut["y"] + 10)
    page.mouse.down()
    page.mouse.move(mark["x"] + mark["width"] / 2, cut["y"] + 60, steps=3)
    page.mouse.up()
    tab.settle()
    twin.edit(icpath.MoveCut("age", 25, 28))
    tab.field("Cut 1").focus()
    tab.press("ArrowLeft", "ArrowLeft", "Enter")
    twin.edit(icpath.MoveCut("age", 28, 26))
    expect(tab.field("Cut 1")).to_be_focused()
    tab.type("Move the cut at 26", 24.5)
    twin.edit(icpath.MoveCut("age", 26, 24.5))
    tab.type("New cut", 61)
    twin.edit(icpath.AddCut("age", 61))
    tab.use("Remove the cut at 60")
    twin.edit(icpath.RemoveCut("age", 60))
    tab.type("Pin age <= 24.5", -30)
    twin.edit(icpath.Pin("age", 24.5, -30))
    assert "age <= 24.5" in tab.text("#last table")
    tab.use("Unpin age <= 24.5")
    twin.edit(icpath.Pin("age", 24.5, None))
    tab.field("Direction").select_option("decreasing")
    tab.use("Set direction")
    twin.edit(icpath.SetDirection("age", "decreasing"))
    page.get_by_text("More edits").press("Enter")
    tab.type("All cuts", "24; 40, 61")
    twin.edit(icpath.SetCuts("age", [24, 40, 61], slopes=False))
    tab.type("Favour from", 62)
    twin.edit(icpath.Favour("age", 62))
    tab.type("Largest step", 12)
    twin.edit(icpath.MaxStep("age", 12))
    tab.type("Least share of the rows", 0.01)
    twin.edit(icpath.MinShare("age", rows=0.01, events=0))
    tab.use("Lift: a step of at most 12 points between the bands of age")
    twin.edit(icpath.MaxStep("age", None))

    tab.column("debt_ratio")
    tab.field("Freeze the rest").check()
    first = cuts_of(twin.model, "debt_ratio")[0]
    page.get_by_role("button", name="Merge").first.press("Enter")
    tab.settle()
    twin.edit(icpath.RemoveCut("debt_ratio", first), freeze=True)
    moved = page.locator("#last td.text").all_inner_texts()
    assert moved and all("debt_ratio" in line for line in moved)
    tab.field("Freeze the rest").uncheck()

    tab.column("home")
    tab.field("Level to move").select_option("own")
    tab.use("Move")
    twin.edit(icpath.Regroup("home", [["own"]]))
    tab.field("Level to move").select_option("family")
    tab.field("Line to move it to").select_option("home in {own}")
    tab.use("Move")
    twin.edit(icpath.Regroup("home", [["own", "family"]]))
    tab.use("Drop")
    twin.edit(icpath.DropFeature("home"))
    tab.use("Table")
    tab.type("Budget", 30)
    twin.edit(max_rules=30)
    page.get_by_text("Limits on every feature").press("Enter")
    tab.type("Collar up to", 560)
    twin.edit(icpath.Collar(None, 560))
    tab.use("Lift: A collar holds the sum of the base and the lines to at most 560")
    twin.edit(icpath.Collar())

    tab.press("Control+s")
    assert tab.text("#saved") == "Saved" and icpath.load(tmp_path / "out.json") == twin.model
    assert replayed(tab, tmp_path, command) == (tmp_path / "out.json").read_bytes()
    assert (tmp_path / "card.json").read_bytes() == before
    tab.field("Dialect").select_option("duckdb")
    sql = tab.download("Download the export", tmp_path).read_text()
    assert sql == icpath.export_model(twin.model, "sql", dialect="duckdb")


def test_an_edit_past_the_budget_raises_it_and_the_history_says_so(loans, serve, open_tab, tmp_path):
    loans.model.save(tmp_path / "model.json")
    tab = open_tab(serve("model.json", loans.path, "-o", "out.json"))
    assert "9 of 9 rules" in tab.text("#budget")
    tab.column("debt_ratio")
    tab.type("New cut", 0.41)
    assert not tab.text("#notice") and "10 of 10 rules" in tab.text("#budget")
    tab.use("Keep")
    assert "max_rules from 9 to 10" in tab.text("#history")


def test_the_reference_line_is_pinned_and_special_codes_are_merged(serve, open_tab, tmp_path):
    model, rows = samples.model("binary"), samples.rows_for("binary")
    model.save(tmp_path / "model.json")
    rows.write_parquet(tmp_path / "rows.parquet")
    tab, twin = open_tab(serve("model.json", "rows.parquet", "-o", "out.json")), Twin(model, rows)
    tab.column("arrears")
    tab.field("Level to move").select_option("0")
    tab.field("Line to move it to").select_option("arrears in {-1} (special)")
    tab.use("Move")
    twin.edit(icpath.Regroup("arrears", [[-1, 0]]))
    assert tab.value("Pin arrears in {-1} (special)") == tab.value("Pin arrears in {0} (special)")

    tab.column("age")
    reference = twin.model.table().filter(feature="age", score=0).row(0, named=True)
    tab.type(f"Pin {reference['line']}", 0.25)
    twin.edit(icpath.Pin("age", int(reference["lower"]) + 1, 0.25))
    assert reference["line"] in tab.text("#lines .pinned") and float(tab.value(f"Pin {reference['line']}")) == 0.25
    tab.use("Save")
    assert icpath.load(tmp_path / "out.json") == twin.model


def test_knots_dates_and_levels_of_a_tariff_with_slopes_and_pairs(serve, open_tab, tmp_path, command):
    model, rows = samples.model("ramp_pairs"), samples.rows_for("ramps")
    model.save(tmp_path / "tariff.json")
    rows.write_parquet(tmp_path / "rows.parquet")
    tab, twin = open_tab(serve("tariff.json", "rows.parquet", "-o", "out.json")), Twin(model, rows)
    tab.page.locator("#columns [tabindex='0']").press("Home")
    tab.settle()
    assert tab.text("h2") == "opened"
    tab.type("New cut", "2091-06-01")
    assert "2091-06-01" in tab.text("#notice .refusal") and tab.value("New cut") == "2091-06-01"
    tab.type("New cut", "2021-06-01")
    twin.edit(icpath.AddCut("opened", "2021-06-01", knot=True))
    tab.type("Move the knot at 2021-06-01", "2021-07-15")
    twin.edit(icpath.MoveCut("opened", "2021-06-01", "2021-07-15"))
    tab.page.get_by_text("More edits").press("Enter")
    tab.field("Place to pin").fill("2021-07-15")
    tab.type("Value to pin it at", 1.5)
    twin.edit(icpath.Pin("opened", "2021-07-15", 1.5))
    tab.page.locator(".handle[aria-valuetext='2021-07-15']").press("Delete")
    tab.settle()
    twin.edit(icpath.RemoveCut("opened", "2021-07-15"))
    tab.use("Save")
    assert icpath.load(tmp_path / "out.json") == twin.model
    assert replayed(tab, tmp_path, command) == (tmp_path / "out.json").read_bytes()

    tab.use("Decide")
    expect(tab.page.locator("#comparison")).to_contain_text("Quality of both")
    assert tab.field("Cut-off").count() == 0 and f"{twin.model.predict(rows[0])[0]:.4f}" in tab.text("#case")


def test_a_survival_score_by_tab_and_enter_alone(serve, open_tab, tmp_path):
    model, rows = survival_samples.model("survival_points"), survival_samples.patients()
    model.save(tmp_path / "score.json")
    rows.write_parquet(tmp_path / "rows.parquet")
    tab, twin = open_tab(serve("score.json", "rows.parquet", "-o", "out.json")), Twin(model, rows)
    tab.reach("Find a column").type("drug")
    tab.press("Enter")
    tab.reach("Prediction to show")
    tab.press("ArrowDown")
    assert "risk by 90" in tab.text("#lines") and "by 90" in tab.text("#fit") and "by 30" not in tab.text("#fit")
    tab.reach("Drop")
    tab.press("Enter", "Control+s")
    twin.edit(icpath.DropFeature("drug"))
    assert icpath.load(tmp_path / "out.json") == twin.model

    tab.reach("Decide", "Shift+Tab")
    tab.press("Enter")
    tab.reach("Cut-off").type("2\n")
    expect(tab.page.locator("#figures b").first).to_have_text(f"{(twin.model.points(rows) < 2).mean():.1%}")
    assert f"{1 - twin.model.survival(rows[0], [90]).item():.1%}" in tab.text("#case")


def test_awkward_names_stay_text(serve, open_tab, tmp_path):
    model, rows = samples.model("awkward_classes"), samples.rows_for("awkward").rename({"amount": "__proto__"})
    model.save(tmp_path / "model.json")
    rows.write_parquet(tmp_path / "rows.parquet")
    tab, twin = open_tab(serve("model.json", "rows.parquet", "-o", "<b>.json")), Twin(model, rows)
    tab.field("Find a column").focus()
    table = model.table().filter(pl.col("class") == model.classes[0])
    for name in model.importances()["feature"]:
        tab.press("ArrowDown")
        cells = tab.page.locator("#lines td.text").all_text_contents()
        lines = [re.sub(r"( \*)?( no data| few rows)?$", "", text) for text in cells]
        assert tab.text("h2") == name.replace("line\nbreak", r'"line\nbreak"')
        assert lines == table.filter(pl.col("feature").str.contains(name, literal=True))["line"].to_list()

    reason, level = "<img src=x onerror=alert(1)>", samples.AWKWARD_LEVELS["driver"]
    tab.column("select")
    tab.field("Reason for the next change").fill(reason)
    tab.field("Level to move").select_option('"a\\r\\nb"')
    tab.use("Move")
    twin.edit(icpath.Regroup("select", [[level]]), reason=reason)
    tab.field("Prediction to show").select_option("share of c")
    tab.settle()
    tab.type("Pin select is missing", -0.25)
    twin.edit(icpath.Pin("select", None, -0.25, label="c"))
    tab.column("__proto__")
    tab.use("Add to the model")
    twin.edit(icpath.AddFeature("__proto__", max_rules=4))
    for view in ("Table", "Decide", "Keep"):
        tab.use(view)
        assert tab.page.locator("body script, main img, aside img").count() == 0
    assert tab.field("Reason for step 1").input_value() == reason and "<b>.json" in tab.text("#view")
    tab.use("Save")
    assert icpath.load(Path(tmp_path, "<b>.json")) == twin.model
