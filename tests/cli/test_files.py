"""Users' files through the command: what is said of them, and that a later file is scored in the same way."""

import datetime as dt
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
import samples
from numpy.testing import assert_allclose

import icpath

LOANS = samples.EXAMPLES / "loans.csv"
FIT = ("fit", LOANS, "--target", "outcome", "--max-rules", "3", "--holdout", "0")


def scores(command, *arguments):
    done = command("predict", "model.json", *arguments)
    assert "never met" not in done.err
    return pl.read_csv(io.StringIO(done.out))["score"].to_list()


def test_every_flag_matches_a_name_in_another_case(command):
    frame = pl.read_csv(samples.EXAMPLES / "policies.csv").with_columns(w=1, code=7)
    frame.rename(str.upper).write_csv("upper.csv")
    first, second = [name for name in frame.columns if frame[name].dtype.is_numeric()][:2]
    flags = f"--target claims --exposure years --sample-weight w --text code --drop code,{second}"
    flags += f" --directions {first}=decreasing --special-values {first}=-1"
    done = command("fit", "upper.csv", *flags.split(), "-o", "model.json")
    exact = [
        word if word.startswith("--") else word.upper().replace("DECREASING", "decreasing") for word in flags.split()
    ]
    command("fit", "upper.csv", *exact, "-o", "exact.json")
    assert icpath.load("model.json") == icpath.load("exact.json")
    assert "'claims' is taken to mean 'CLAIMS'" in done.err


def test_a_name_that_fits_two_columns_is_refused(command):
    Path("rows.csv").write_text("Y,y ,ab,AB\n1,2,3,4\n5,6,7,9\n")
    command("fit", "rows.csv", "--target", "Ab", fails="'Ab' is not known")


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_a_kept_column_that_the_model_uses_stays_as_it_was(stream, command):
    rng = np.random.default_rng(0)
    code, amount, town = rng.integers(1, 12, 400), rng.integers(0, 300, 400) / 100, rng.choice(["York", "Leeds"], 400)
    pl.DataFrame(
        {"code": code, "amount": amount, "town": town, "y": code + 4 * amount + 5 * (town == "York")}
    ).write_csv("a.csv")
    command("fit", "a.csv", "--target", "y", "-o", "model.json")
    expected = icpath.load("model.json").score({"code": [7, 3], "amount": [1.5, 2], "town": ["York", "Leeds"]})
    for text, rows in [
        ("code;AMOUNT;town\n007;1,50; york\n3;2;Leeds\n", [("007", "1,50", " york"), ("3", "2", "Leeds")]),
        ("code,AMOUNT,town\n7,1.50,York\n3,2e0,Leeds\n", [("7", "1.50", "York"), ("3", "2e0", "Leeds")]),
    ]:
        Path("b.csv").write_text(text)
        done = command("predict", "model.json", "b.csv", "--keep", "code,AMOUNT", "--keep", "town", stream)
        found = pl.read_csv(io.StringIO(done.out), infer_schema=False)
        assert found.select("code", "AMOUNT", "town").rows() == rows and "2 rows and 3 columns" in done.err
        assert_allclose(found["score"].cast(float), expected)


@pytest.mark.parametrize("name", ["^a$", "*"])
@pytest.mark.parametrize("column", ["home", "income", "outcome"])
def test_a_name_is_never_a_pattern(column, name, command):
    command(*FIT, "--max-rules", 10, "-o", "model.json")
    expected, target = scores(command, LOANS), name if column == "outcome" else "outcome"
    Path("rows.csv").write_text(LOANS.read_text().replace(column, name, 1))
    order = ["--order", f"{name}=own,mortgage,family,rent"] * (column == "home")
    command("fit", "rows.csv", "--target", target, *order, "--stream")
    command("fit", "rows.csv", "--target", target, "--max-rules", 10, "-o", "model.json")
    assert scores(command, "rows.csv", "--keep", name) == expected
    command("predict", "model.json", "rows.csv", "--keep", name, "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").columns[0] == name
    command("audit", "model.json", "rows.csv")


def survey(path, rows=slice(None)):
    """An SPSS file in which not saying one's income, or one's grade, goes with the highest scores."""
    rng = np.random.default_rng(0)
    income, grade = rng.choice([*range(10, 60), *[-1, 2500] * 8], 900), rng.choice([1, 2, 3, 9], 900)
    y = np.select([income == -1, income == 2500], [9, -9], income / 10) + np.where(grade == 9, -4, grade)
    y[:5] = -99
    pyreadstat.write_sav(
        pl.DataFrame({"income": income, "grade": grade, "y": y})[rows],
        path,
        variable_value_labels={"grade": {1: "low", 2: "medium", 3: "high", 9: "refused"}},
        variable_measure={"grade": "ordinal"},
        missing_ranges={"income": [-1, {"lo": 2000, "hi": 3000}], "grade": [9], "y": [-99]},
    )


@pytest.mark.parametrize("flags", [["--no-stream", "--directions", "increasing"], ["--stream"], ["--linear"]])
def test_declared_codes_reach_the_fit_and_a_later_file(flags, command):
    survey("a.sav")
    done = command("fit", "a.sav", "--target", "y", *flags, "-o", "model.json")
    assert "value labels in 'grade'" in done.err and "'income' (-1, 2500), 'grade' ('refused')" in done.err
    assert "'y' is missing in 5 rows" in done.err
    model = icpath.load("model.json")
    assert_allclose(np.diff(model.score({"income": [2500, -1], "grade": ["low"] * 2})), 18, atol=1)
    assert_allclose(np.diff(model.score({"income": [-1, -1], "grade": ["refused", "high"]})), 7, atol=1)
    survey("one.sav", slice(7, 8))
    assert scores(command, "one.sav") == [scores(command, "a.sav")[7]]


def test_durations_score_alike_from_spss_and_from_the_csv_that_keeps_them(command):
    hours = np.arange(200.0)
    table = pl.DataFrame({"stay": 3600 * hours, "y": 10.0 * (hours > 48)})
    pyreadstat.write_sav(table, "a.sav", variable_format={"stay": "DTIME14"})
    command("fit", "a.sav", "--target", "y", "--task", "regression", "-o", "model.json")
    command("predict", "model.json", "a.sav", "--keep", "stay", "-o", "out.csv")
    assert_allclose(scores(command, "a.sav"), table["y"], atol=1)
    assert scores(command, "out.csv") == scores(command, "a.sav")


def test_a_new_code_in_a_declared_range_scores_as_missing(command):
    survey("a.sav")
    command("fit", "a.sav", "--target", "y", "-o", "model.json")
    ranges = {"income": [{"lo": 2000, "hi": 3000}]}
    pyreadstat.write_sav(pl.DataFrame({"income": [2600], "grade": ["low"]}), "b.sav", missing_ranges=ranges)
    expected = icpath.load("model.json").score({"income": [None], "grade": ["low"]}, on_unseen="ignore")
    assert pl.read_csv(io.StringIO(command("predict", "model.json", "b.sav").out))["score"].to_list() == [*expected]


def test_notes_on_many_columns_hide_none_of_another_kind(command):
    bands = {f"b{place}": ["1-5", "6+"] * 20 for place in range(9)}
    pl.DataFrame({**bands, "month": "Jun-2008", "pay": "$5", "y": range(40)}).write_csv("rows.csv")
    said = command("fit", "rows.csv", "--target", "y").err.splitlines()[0]
    assert said.endswith(
        "ordered bands in 'b0', 'b1', 'b2' and 6 more; dates in 'month'; currency and percent signs dropped."
    )


def test_each_row_of_an_awkward_file_scores_alone_as_it_does_among_all(command):
    rng = np.random.default_rng(0)
    columns = {
        "town": ["Plzeň", "České Budějovice", "Lubě", "Ústí nad Labem"],
        "age": ["<18", "18-24", "25-64", "65+"],
        "children": ["0", "1", "2", "3+"],
        "crp": ["<0.5", "3.5", "20", ">200"],
        "pay": ["$900", "$1,250", "$67,349", "$80,000"],
        "opened": ["Dec-1999", "Jun-2008", "Jan-2009", "May-2020"],
        "born": ["25/03/39", "01/02/60", "14/07/85", "03/04/05"],
    }
    codes = rng.integers(0, 4, (2000, len(columns)))
    lines = [
        "\t".join([*(cells[at] for cells, at in zip(columns.values(), row, strict=True)), str(sum(row))])
        for row in codes
    ]
    header = "\t".join([*columns, "y"])
    Path("all.tsv").write_text("\n".join([header, *lines]), encoding="cp1250")
    flags = ["--task", "regression", "--latest-year", 2010, "--max-rules", 30]
    flags += ["--directions", ",".join(f"{name}=increasing" for name in list(columns)[1:])]
    said = command("fit", "all.tsv", "--target", "y", *flags, "-o", "model.json").err
    assert "encoding cp1250" in said and "ordered bands in 'age', 'children'" in said and "past a limit" in said
    among_all = scores(command, "all.tsv")
    assert_allclose(among_all, codes.sum(axis=1), atol=0.3)
    for row in {int(np.argmax(codes[:, place] == code)) for place in range(len(columns)) for code in range(4)}:
        Path("one.tsv").write_text(f"{header}\n{lines[row]}\n", encoding="cp1250")
        assert scores(command, "one.tsv") == [among_all[row]]


def test_a_date_format_is_remembered(command):
    days = [dt.date(2020, 1 + row % 12, 1 + row % 11) for row in range(200)]
    Path("a.csv").write_text("day,y\n" + "".join(f"{day:%d/%m/%y},{day.month}.5\n" for day in days))
    command("fit", "a.csv", "--target", "y", "--date-format", "%d/%m/%y", "-o", "model.json")
    for written in ("02/11/20", "2020-11-02"):
        Path("b.csv").write_text(f"day\n{written}\n")
        assert scores(command, "b.csv") == [*icpath.load("model.json").score({"day": dt.date(2020, 11, 2)})]


def test_units_under_the_header_are_skipped_at_scoring_too(command):
    command(*FIT, "--max-rules", 10, "-o", "model.json")
    header, *rows = LOANS.read_text().splitlines()[:4]
    Path("few.csv").write_text("\n".join([header, ",".join(["unit"] * 7), *rows]))
    assert scores(command, "few.csv") == scores(command, LOANS)[:3]


STOPPED = """
import atexit, os, signal, sys
from icpath.cli.main import main

def stop(*_):
    signal.raise_signal({signal})

def replace(source, target, original=os.replace):
    {moment!r} == "before" and stop()
    original(source, target)
    {moment!r} == "after" and stop()

os.replace = replace
{moment!r} == "at exit" and atexit.register(stop)
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
TERMINATE = signal.SIGBREAK if os.name == "nt" else signal.SIGTERM


@pytest.mark.parametrize(
    ("stop", "moment", "status"),
    [
        (signal.SIGINT, "before", 130),
        (signal.SIGINT, "after", 0),
        (signal.SIGINT, "at exit", 0),
        (TERMINATE, "before", 143),
        (TERMINATE, "after", 0),
    ],
)
def test_the_status_says_whether_the_old_model_was_replaced(stop, moment, status, tmp_path):
    (tmp_path / "model.json").write_text("old")
    script = STOPPED.format(signal=int(stop), moment=moment)
    done = subprocess.run([sys.executable, "-c", script, *FIT, "-o", "model.json"], cwd=tmp_path, capture_output=True)
    assert done.returncode == status and b"Traceback" not in done.stderr
    assert ((tmp_path / "model.json").read_text() == "old") == (status != 0)
    assert [each.name for each in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.parametrize("closed", ["by its reader", "by the shell"])
@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["predict", "model.json", LOANS], 141), (["show", "model.json"], 141), ([*FIT, "-o", "model.json"], 0)],
)
def test_a_closed_output_is_a_quiet_end(arguments, status, closed, command):
    if closed == "by the shell" and os.name == "nt":
        pytest.skip("Windows has no shell that can close a stream")
    command(*FIT, "-o", "model.json")
    reading_end, writing_end = os.pipe()
    os.close(reading_end)
    shell = ["sh", "-c", '"$@" >&-', "sh"] * (closed == "by the shell")
    with os.fdopen(writing_end) as pipe:
        done = subprocess.run([*shell, sys.executable, "-m", "icpath", *arguments], stdout=pipe, stderr=subprocess.PIPE)
    assert done.returncode == status and b"rror" not in done.stderr and b"Exception" not in done.stderr
