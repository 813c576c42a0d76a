import json

import polars as pl
import pytest
from samples import EXAMPLES

import icpath
from icpath import AddCut, AddFeature, Collar, Favour, MaxStep, MinShare, Pin, Regroup, RemoveCut, SetCuts, SetDirection

LOANS = EXAMPLES / "loans.csv"


@pytest.fixture
def card(command):
    command("fit", LOANS, "--target", "outcome", "--positive", "bad", "--drop", "income,home", "-o", "model.json")
    command("scorecard", "model.json", LOANS, "-o", "card.json")
    return icpath.load("card.json")


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        (
            "--add-feature income --directions income=decreasing --directions age=valley --cuts age=25,40,61",
            [AddFeature("income", direction="decreasing"), SetDirection("age", "valley"), SetCuts("age", [25, 40, 61])],
        ),
        (
            "--remove-cut debt_ratio:0.5 --add-cut income:30000 --regroup home=own,mortgage "
            "--regroup home=rent --freeze",
            [RemoveCut("debt_ratio", 0.5), AddCut("income", 30000), Regroup("home", [["own", "mortgage"], ["rent"]])],
        ),
        (
            "--pin age:20=-9 --favour age:62.. --max-step 30 --max-step debt_ratio=15 --min-share 0.05,0.02",
            [
                Pin("age", 20, -9.0),
                Favour("age", 62),
                MaxStep(None, 30.0),
                MaxStep("debt_ratio", 15.0),
                MinShare(rows=0.05, events=0.02),
            ],
        ),
        ("--collar 500..560 --collar none --collar ..550", [Collar(500.0, 560.0), Collar(), Collar(None, 550.0)]),
    ],
)
def test_the_flags_make_the_edits_that_python_does(command, card, flags, changes):
    command("refit", "card.json", LOANS, *flags.split(), "--max-rules", 30, "--reason", "why", "-o", "new.json")
    options = {"freeze": "freeze" in flags, "max_rules": 30, "reason": "why"}
    assert icpath.load("new.json") == icpath.refit(card, icpath.read_table(LOANS), changes=changes, **options)


def test_a_rows_explanation_adds_up_through_a_collar(command, card):
    loans = icpath.read_table(LOANS)
    most = int(card.points(loans).max()) - 10
    icpath.refit(card, loans, changes=[Collar(None, most)]).save("new.json")
    found = json.loads(command("explain", "new.json", LOANS, "--row", card.points(loans).argmax() + 1, "--json").out)
    assert found["contributions"][-1]["line"] == "collar" and found["contributions"][-1]["points"] < 0
    assert sum(each["points"] for each in found["contributions"]) == found["points"] == most


def test_a_file_of_edits_finds_its_new_column_and_the_model_learns_how_that_is_written(command, card, tmp_path):
    loans = pl.read_csv(LOANS).with_columns(pl.col("income") / 1000).rename({"income": "INCOME"})
    loans.write_csv("german.csv", separator=";", decimal_comma=True)
    (tmp_path / "edits.json").write_text(json.dumps([{"edit": "AddCut", "feature": "income", "at": 30}]))
    out = command("refit", "card.json", "german.csv", "--edits", "edits.json", "--max-rules", 30, "-o", "new.json").out
    assert "income <= 30" in out
    assert ["income", ","] in json.loads((tmp_path / "new.json").read_text())["model"]["source"]["formats"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--favour age:62", "takes FEATURE:LOW..HIGH"),
        ("--cuts age=young", "'young' is not a number"),
        ("--cuts age=", "a list of at least one"),
        ("--add-feature incme", "Did you mean 'income'"),
        ("--regroup home=own,castle", "'castle' is not known"),
        ("--freeze", "nothing to refit"),
        ("--adverse low", "only to --favour"),
        ("--edits card.json", "not a list of edits"),
    ],
)
def test_a_wrong_flag_is_named(command, card, flags, message):
    command("refit", "card.json", LOANS, *flags.split(), fails=message)
