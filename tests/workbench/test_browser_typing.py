"""The page in Chromium: typed text stays until it is used, and a refusal speaks the page's language."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect
from tabs import Twin

import icpath


@pytest.fixture
def card(loans):
    card = icpath.refit(loans.card, loans.rows, changes=[icpath.SetCuts("debt_ratio", [0.3, 0.5])], max_rules=20)
    card.save("card.json")
    return card


@pytest.fixture
def tab(serve, card, loans, open_tab):
    return open_tab(serve("card.json", loans.path, "-o", "out.json"))


def test_typed_text_outlasts_every_redraw_and_the_header_says_so(tab, open_tab):
    typed = {"New cut": "0.4", "Move the cut at 0.3": "0.25", "Pin debt_ratio > 0.5": "-70", "Largest step": "lots"}
    typed["Reason for the next change"] = "Policy 7"
    tab.column("debt_ratio")
    tab.page.get_by_text("More edits").click()
    for label, text in typed.items():
        tab.field(label).fill(text)
        tab.press("Tab")
    other = open_tab(tab.page.url)

    def in_another_tab():
        other.drop("home")
        tab.come_back()
        expect(tab.page.locator("#notice")).to_contain_text("another tab")

    for redraw in (
        lambda: tab.press("Control+s"),
        lambda: tab.resize(1100),
        lambda: (tab.use("Table"), tab.use("Features")),
        lambda: (tab.column("home"), tab.column("debt_ratio")),
        lambda: tab.type("Largest step", "lots"),
        in_another_tab,
        lambda: tab.use("Undo"),
    ):
        redraw()
        assert {label: tab.value(label) for label in typed} == typed
        assert tab.text("#saved") != "Saved" and tab.text("#count") == "5 unused entries"

    tab.page.on("dialog", lambda dialog: dialog.accept())
    tab.page.reload()
    tab.settle()
    assert len(open_tab.trouble) == 1 and "beforeunload" in open_tab.trouble.pop()
    assert {label: tab.value(label) for label in typed} == typed

    tab.field("New cut").press("Home")
    tab.resize(1280)
    tab.page.keyboard.type("+")
    assert tab.value("New cut") == "+0.4"
    tab.press("Enter")
    assert (tab.value("New cut"), tab.value("Reason for the next change")) == ("", "")

    tab.use("Remove the cut at 0.3")  # and with it the field in which 0.25 was typed
    tab.page.locator("#count").click()
    assert tab.page.locator("#entries li p + p").all_inner_texts() == ["0.25", "-70", "lots"]
    for _ in range(3):
        tab.page.get_by_role("button", name="Discard").first.click()
    tab.use("Save")
    assert tab.text("#saved") == "Saved" and tab.value("Largest step") == ""
    assert [each.reason for each in icpath.load("out.json").changes if "0.4" in each.description][:1] == ["Policy 7"]


def test_saving_records_the_reasons_typed_in_the_history(tab, card, loans):
    twin = Twin(card, loans.rows)
    for name, reason in (("home", "Not verified"), ("months_since_arrears", "Not collected")):
        tab.drop(name)
        twin.edit(icpath.DropFeature(name), reason=reason)
    tab.use("Keep")
    tab.field("Reason for step 1").fill("Not verified")
    tab.field("Reason for step 2").fill("Not collected")
    tab.page.get_by_role("button", name="Save").click()
    expect(tab.page.locator("#saved")).to_have_text("Saved")
    assert icpath.load("out.json") == twin.model and tab.page.locator("#aside").count() == 0

    tab.type("Reason for step 1", "Unlawful")
    assert "Reason: Not verified" in tab.text("#aside")


def test_a_typed_case_is_kept_and_has_a_field_for_all_that_scores_it(tab, card, loans):
    tab.drop("home")
    edited = icpath.refit(card, loans.rows, changes=[icpath.DropFeature("home")])
    tab.use("Decide")
    typed = {"debt_ratio": "0,9", "home": "own", "months_since_arrears": "2"}
    for label, text in typed.items():
        tab.type(label, text)
    for redraw in (
        lambda: tab.use("Show"),
        lambda: tab.resize(1100),
        lambda: tab.use("Save"),
        lambda: (tab.use("Next"), tab.use("case 1")),
    ):
        redraw()
        assert {label: tab.value(label) for label in typed} == typed and "not '0,9'" in tab.text("#case")

    tab.type("debt_ratio", 0.9)
    totals = set()
    for home in ("own", "rent"):
        tab.type("home", home)
        case = loans.rows[0].with_columns(debt_ratio=0.9, months_since_arrears=2, home=pl.lit(home))
        points = tab.table("#case [aria-live] section:first-of-type")[0]
        assert [int(points["start"]), int(points["now"])] == [each.points(case)[0] for each in (card, edited)]
        totals.add(points["start"])
    assert len(totals) == 2
    tab.use("Reset")
    assert float(tab.value("debt_ratio")) == loans.rows["debt_ratio"][0]


def test_the_keys_undo_a_typed_edit_but_leave_unused_text_to_the_browser(tab):
    tab.column("debt_ratio")
    chips = tab.page.locator(".chip")
    tab.type("New cut", 0.4)
    tab.press("Control+z")
    assert chips.count() == 2
    tab.press("Control+Shift+z")
    assert chips.count() == 3
    before = tab.value("Pin debt_ratio > 0.5")
    tab.type("Pin debt_ratio > 0.5", -99)
    tab.press("Enter", "Control+z")
    assert tab.value("Pin debt_ratio > 0.5") == before
    tab.field("New cut").press_sequentially("7")
    tab.press("Control+z")
    assert (chips.count(), tab.value("New cut")) == (3, "")


def test_a_refusal_speaks_the_pages_language_and_keeps_the_text(tab):
    def refused(label, *texts):
        for text in texts:
            tab.type(label, text)
            notice = tab.text("#notice")
            assert notice and tab.value(label) == text, (label, text)
            assert not re.search(r"None|\[\]|''|max_rules|MinShare|\w=|request|bug|must be a finite", notice), notice
        tab.field(label).fill("")

    tab.column("debt_ratio")
    tab.page.get_by_text("More edits").click()
    for label in ("New cut", "Move the cut at 0.3", "Pin debt_ratio > 0.5", "All cuts", "Favour from"):
        refused(label, "", "1,5")
    refused("Largest step", "", "-1")
    refused("Least share of the rows", "", "0", "5%", "5")
    tab.column("income")
    refused("Most rules", "", "0", "1.5", "1e30")
    tab.use("Table")
    refused("Budget", "many", "-1", "1")
    tab.use("Decide")
    refused("Cut-off", "", "high")
    tab.type("Cut-off", "1e300")
    tab.resize(1100)
    assert "bug" not in tab.text("main") and tab.field("Cut-off").count() == 1
    refused("Case", "0", "3001")
