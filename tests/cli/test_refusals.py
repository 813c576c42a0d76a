"""A refusal names the true cause, the number at fault, and the file's own row."""

import numpy as np
import polars as pl
import pytest
import samples

import icpath
from icpath.tables.files import reader

LOANS = samples.EXAMPLES / "loans.csv"
FIT = ("--target", "claims", "--exposure", "years", "--sample-weight", "weight")


def write_policies(name, **faults):
    """Rows before the 777th lack a target or a weight, so a fit sees it in another place. It has the faults."""
    rng = np.random.default_rng(0)
    columns = {"age": rng.integers(18, 80, 900), "years": np.ones(900), "weight": np.ones(900)}
    columns["claims"] = rng.poisson(40 / columns["age"]).astype(float)
    columns["claims"][5:25], columns["weight"][30:40], columns["claims"][776] = np.nan, 0, 2
    for column, value in faults.items():
        columns[column][776] = value
    pl.DataFrame(columns, nan_to_null=True).write_csv(name)


@pytest.mark.parametrize("flags", [["--holdout", 0.2], ["--holdout", 0], ["--stream"], ["--linear"]])
@pytest.mark.parametrize("fault", [{"years": 0}, {"years": -1}, {"years": np.nan}, {"weight": -1}, {"claims": np.inf}])
def test_a_fit_names_the_files_own_row(fault, flags, command, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 4000)
    write_policies("rows.csv", **fault)
    command("fit", "rows.csv", *FIT, *flags, fails="row 777")


@pytest.mark.parametrize("arguments", [["refit", "--holdout", 0.3], ["audit"], ["monitor"], ["predict", "--stream"]])
def test_a_later_command_names_the_files_own_row(arguments, command, monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 4000)
    write_policies("sound.csv")
    write_policies("rows.csv", years=-1)
    command("fit", "sound.csv", *FIT, "-o", "model.json")
    command(arguments[0], "model.json", "rows.csv", *arguments[1:], fails="row 777")


def test_a_linear_fit_on_thin_levels_says_that_they_are_thin():
    X = pl.DataFrame({"shop": [f"s{row % 1000}" for row in range(3000)], "one": ["x"] * 3000})
    y = np.random.default_rng(0).random(3000) < 0.3
    with pytest.raises(icpath.InputError, match=r"'shop' .* min_support"):
        icpath.ICPLinearClassifier().fit(X, y)
    with pytest.raises(icpath.InputError, match="No column varies"):
        icpath.ICPLinearClassifier().fit(X.drop("shop"), y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("audit card.json DATA --cutoff 1e19", "cutoff"),
        ("audit card.json DATA --cutoff -1e308", "cutoff"),
        ("refit card.json DATA --pin debt_ratio:0.9=-1e19", "pin's value"),
        ("refit card.json DATA --pin debt_ratio:0.9=1e8", "pin's value"),
        ("refit model.json DATA --pin debt_ratio:0.9=-1e19", "pin's value"),
        ("refit model.json DATA --collar 0.85,1.15", "LOW..HIGH"),
        ("refit model.json DATA --max-step 1e308", "largest step"),
        ("refit model.json DATA --favour age:20..nan", "--favour"),
        ("fit DATA --target outcome --max-l2 1e308", "max_l2"),
        ("fit DATA --target outcome --ridge 1e308", "ridge"),
        ("fit DATA --target outcome --linear --bounds age=1e308,", "age"),
        ("fit DATA --target outcome --skip-rows 10000000000000000000", "skip_rows"),
        ("validate model.json DATA --n-resamples 10000000000000000000", "n_resamples"),
    ],
)
def test_a_number_beyond_reason_is_refused_by_name(arguments, message, command):
    command("fit", LOANS, "--target", "outcome", "--positive", "bad", "--holdout", 0, "-o", "model.json")
    command("scorecard", "model.json", LOANS, "-o", "card.json")
    command(*(LOANS if word == "DATA" else word for word in arguments.split()), fails=message)


def test_a_knock_out_pin_is_kept_exactly_and_can_be_loaded(command):
    command("fit", LOANS, "--target", "outcome", "--positive", "bad", "--holdout", 0, "-o", "model.json")
    command("scorecard", "model.json", LOANS, "-o", "card.json")
    command("refit", "card.json", LOANS, "--holdout", 0, "--pin", "debt_ratio:0.9=-99999", "-o", "pinned.json")
    assert -99999 in icpath.load("pinned.json").table()["points"]
