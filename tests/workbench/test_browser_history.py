"""The page in Chromium: no step is lost, to another tab, a restart, a crash or a slip of the hand."""

from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import expect
from reading import cuts_of
from sklearn.metrics import roc_auc_score
from tabs import Twin, replayed

import icpath


def test_a_step_of_another_tab_is_announced_and_can_be_brought_back(loans, serve, open_tab):
    loans.model.save("model.json")
    arguments = "model.json", loans.path, "-o", "out.json"
    address = serve(*arguments)
    first, second = open_tab(address), open_tab(address)
    second.drop("home")
    first.come_back()
    expect(first.page.locator("#notice")).to_contain_text("another tab. It is now at step 1: Dropped home.")
    first.drop("months_since_arrears")
    first.use("Save")

    second.come_back()
    expect(second.page.locator("#notice")).to_contain_text("another tab. It is now at step 2: Dropped months_since")
    second.use("Undo")
    second.column("debt_ratio")
    second.page.get_by_role("button", name="Merge").first.click()
    expect(second.page.locator("#notice")).to_contain_text("Set aside: 1 step, ending with “Dropped months_since")
    first.come_back()
    expect(first.page.locator("#notice")).to_contain_text("Set aside: 1 step, ending with “Dropped months_since")
    assert first.text("#saved") == "Not saved yet"
    second.use("Save")
    first.come_back()
    expect(first.page.locator("#saved")).to_have_text("Saved")

    for tab in (first, second):
        tab.settle()
        expect(tab.page.locator("#ranking")).to_have_text("would add")
        expect(tab.page.locator(".working")).to_have_count(0)
        tab.page.close()
    serve.stop()
    tab, twin = open_tab(serve(*arguments)), Twin(loans.model, loans.rows)
    _, merge = tab.steps()
    tab.use("Bring back")
    assert tab.steps() == ["Dropped home.", "Dropped months_since_arrears."] and merge in tab.text("#aside")
    tab.use("Save")
    twin.edit(icpath.DropFeature("home"))
    twin.edit(icpath.DropFeature("months_since_arrears"))
    assert icpath.load("out.json") == twin.model


def test_a_restart_on_other_rows_asks_and_keeps_the_saved_work(loans, serve, open_tab, command, monkeypatch):
    loans.model.save("model.json")
    arguments = "model.json", loans.path, "-o", "out.json"
    tab = open_tab(serve(*arguments, "--holdout", 0.25))
    tab.drop("home")
    tab.drop("months_since_arrears")
    tab.use("Save")
    saved = Path("out.json").read_bytes()
    tab.page.close()
    serve.stop()

    with monkeypatch.context() as unserved:
        unserved.setattr("icpath.workbench.server.serve", lambda bench, *_: bench.save())
        command("edit", *arguments, fails="holds changes that were made with --holdout 0.25. Give the same")
    tab = open_tab(serve(*arguments, "--holdout", 0.25))
    assert tab.steps() == ["Dropped home.", "Dropped months_since_arrears."]
    tab.use("Save")
    assert Path("out.json").read_bytes() == saved


def test_a_double_click_or_a_held_key_makes_one_change(loans, serve, open_tab):
    card = icpath.refit(
        loans.card, loans.rows, changes=[icpath.SetCuts("debt_ratio", [0.2, 0.3, 0.4, 0.5, 0.6])], max_rules=20
    )
    card.save("card.json")
    tab = open_tab(serve("card.json", loans.path, "-o", "out.json"))
    tab.column("debt_ratio")
    merge, mouse = tab.page.get_by_role("button", name="Merge").first, tab.page.mouse
    merge.hover()
    for count in (1, 2):  # the first is done before the second comes
        mouse.down(click_count=count)
        mouse.up(click_count=count)
        tab.settle()
    assert tab.page.locator(".chip").count() == 4
    merge.dblclick()  # and here it is not
    tab.settle()
    assert tab.page.locator(".chip").count() == 3 and not tab.text("#notice")
    for control, key in ((merge, "Enter"), (tab.field("Cut 1"), "Delete")):
        control.focus()
        for _ in range(3):
            tab.page.keyboard.down(key)
            tab.settle()
        tab.page.keyboard.up(key)
    tab.use("Save")
    assert list(cuts_of(icpath.load("out.json"), "debt_ratio")) == [0.6]

    mark = tab.page.locator(".mark").get_by_text("0.3", exact=True)
    mark.hover()
    mouse.down(click_count=2)  # as if the chart had been drawn in the place of a button
    mouse.up(click_count=2)
    tab.settle()
    assert tab.page.locator(".chip").count() == 1
    mark.dblclick()
    expect(tab.field("Move the cut at 0.3")).to_be_visible()


def test_work_survives_a_crash_and_no_tab_overwrites_another(loans, serve, serve_apart, open_tab, tmp_path, command):
    loans.model.save(tmp_path / "model.json")
    arguments = "model.json", loans.path, "-o", "model.json", "--holdout", 0.25
    is_held = np.random.RandomState(0).permutation(loans.rows.height) < 750
    server = serve_apart(*arguments)
    twin, held = Twin(loans.model, loans.rows.filter(~is_held)), loans.rows.filter(is_held)
    first, second = open_tab(server.address), open_tab(server.address)
    first.column("debt_ratio")
    lines, top = first.text("#lines"), first.page.locator("#lines input").nth(-2)  # the last band
    shown = top.input_value()
    first.type(top.get_attribute("aria-label"), -5)
    assert "direction 'increasing'" in first.text("#notice")
    first.type("New cut", "0,5")
    assert "“0,5” is not a number" in first.text("#notice")
    top.focus()
    first.press("Escape", "Escape")  # the notice, and then the text
    assert (first.text("#lines"), top.input_value()) == (lines, shown)
    expect(first.page.get_by_role("button", name="Undo")).to_be_disabled()

    second.column("home")
    expect(second.page.locator("#findings")).to_contain_text("could not be made")
    expect(second.page.locator("#ranking")).to_have_text("would add")
    first.column("months_since_arrears")
    first.use("Drop")
    twin.edit(icpath.DropFeature("months_since_arrears"), reason="Not collected")
    second.use("Drop")
    assert "another tab" in second.text("#notice") and "Dropped months_since_arrears" in second.text("#last")
    second.use("Drop")
    second.press("Control+z")
    second.use("Keep")
    second.type("Reason for step 1", "Not collected")
    second.page.reload()
    second.settle()
    assert second.field("Reason for step 1").input_value() == "Not collected"
    second.page.close()

    expect(first.page.locator("#findings .working")).to_have_count(0)
    assert not open_tab.trouble
    server.process.kill()
    server.process.wait()
    first.use("Save")
    assert "has stopped" in first.text("#notice") and icpath.load(tmp_path / "model.json") == loans.model
    first.page.close()
    assert all("ERR_CONNECTION_REFUSED" in each for each in open_tab.trouble)  # which the browser itself reports
    open_tab.trouble.clear()

    tab = open_tab(serve(*arguments))
    tab.use("Redo")
    twin.edit(icpath.DropFeature("home"))
    areas = [f"{roc_auc_score(held['outcome'] == 'bad', each.score(held)):.3f}" for each in (loans.model, twin.model)]
    assert tab.text("#fit tbody tr").split()[:3] == ["AUC", *areas] and "fitted on these rows too" in tab.text("#fit")
    tab.use("Save")
    assert icpath.load(tmp_path / "model.json") == twin.model
    assert replayed(tab, tmp_path, command) == (tmp_path / "model.json").read_bytes()

    tab.use("Decide")
    tab.type("Cut-off", -1.01)
    tab.field("Move the cut-off").press("ArrowRight")
    expect(tab.field("Cut-off")).to_have_value("-1")
    before, after = (each.score(held) <= -1 for each in (loans.model, twin.model))
    rate = (held["outcome"] == "bad").to_numpy()[after].mean()
    assert tab.page.locator("#figures b").all_inner_texts()[:2] == [f"{after.mean():.1%}", f"{rate:.1%}"]
    side = tab.page.get_by_role("row", name="accepted at the start, not now").locator("td").nth(1)
    assert side.inner_text() == str((before & ~after).sum())
    tab.type("Case", np.flatnonzero(is_held)[6] + 1)
    expect(tab.page.locator("#case")).to_contain_text(f"{twin.model.score(held[6])[0]:.4f}")
    tab.type("debt_ratio", 0.9)
    case = held[6].with_columns(debt_ratio=pl.lit(0.9))
    expect(tab.page.locator("#case")).to_contain_text(f"{twin.model.score(case)[0]:.4f}")
    assert twin.model.reasons(case)["reason_1_line"][0] in tab.text("#case")
