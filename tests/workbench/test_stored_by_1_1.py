"""A workbench folder, a workbook and a file of edits that release 1.1 wrote. They are never written again."""

import json
import shutil
from pathlib import Path

import polars as pl
from numpy.testing import assert_array_equal

import icpath

STORED = Path(__file__).parents[1] / "released" / "work_1_1"
ROWS = icpath.read_table(STORED / "rows.parquet")


def test_unsaved_changes_go_on_where_they_were(edit):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    versions = json.loads(Path("out.json.workbench/history.json").read_text())["versions"]
    last = icpath.load(f"out.json.workbench/{versions[-1]}.json")

    def visit(page):
        page("go", number=0)
        page("go", number=2)
        page("save")

    assert "Going on from the 2 steps" in edit(visit, "card.json", "rows.parquet", "-o", "out.json").err
    assert_array_equal(icpath.load("out.json").points(ROWS), last.points(ROWS))


def test_changes_that_were_made_with_a_hold_out_go_on_with_the_same_rows(edit, command):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    versions = json.loads(Path("held.json.workbench/history.json").read_text())["versions"]
    last = icpath.load(f"held.json.workbench/{versions[-1]}.json")
    said = edit(lambda page: page("save"), "card.json", "rows.parquet", "-o", "held.json", "--holdout", 0.25)
    assert "Going on from the 2 steps" in said.err

    icpath.export_model(last, "edits", path="held_edits.json")
    command("refit", "card.json", "rows.parquet", "--edits", "held_edits.json", "--holdout", 0.25, "-o", "again.json")
    assert_array_equal(icpath.load("held.json").points(ROWS), last.points(ROWS))
    # The points of a replay may differ from those of 1.1, but the rows on the lines of income may not.
    then, now = (model.table()["share"].head(5) for model in (last, icpath.load("again.json")))
    assert_array_equal(now, then)


def test_a_workbook_is_the_model_that_it_was():
    assert icpath.import_table(STORED / "edited.xlsx") == icpath.load(STORED / "edited.json")


def test_a_file_of_edits_makes_the_edits_that_it_made():
    """In 1.1 the pin took the missing incomes along, so the values that are fitted around it are not compared."""
    card = icpath.load(STORED / "card.json")
    replayed = icpath.refit(card, ROWS, changes=STORED / "edits.json")
    edits = [icpath.MoveCut("debt_ratio", 0.55, 0.6), icpath.Pin("income", 10000, -15)]
    assert replayed == icpath.refit(card, ROWS, changes=edits, reason="Policy")
    then, now = icpath.load(STORED / "edited.json").table(), replayed.table().filter(pl.col("evidence").is_null())
    assert now["share"].to_list() == then["share"].to_list()
    assert now["points"][1] == then["points"][1] == -15
