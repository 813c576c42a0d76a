"""A card may hold a cut on either side. Each reads as it was typed, and is applied so everywhere."""

import datetime as dt
import re

import numpy as np
import polars as pl
import pytest
from engines import assert_scores_alike, in_duckdb, in_onnx, in_python

import icpath

pytestmark = pytest.mark.filterwarnings("ignore::icpath.DataWarning")

LINES = ["x < 0", "0 <= x <= 0", "0 < x < 2.5", "2.5 <= x <= 40", "40 < x < 60", "x >= 60"]
POINTS = [1, 9, 4, 12, 20, 7]
VALUES = [np.nextafter(cut, way) for cut in (2.5, 40.0, 60.0) for way in (0, cut, 99)] + [-1e-9, 0.0, 1e-9]
ROWS = pl.DataFrame({"x": VALUES * 20, "y": np.random.default_rng(0).integers(0, 2, 20 * len(VALUES))})
TOTALS = [next(points for line, points in zip(LINES, POINTS, strict=True) if eval(line, {"x": x})) for x in ROWS["x"]]
NEIGHBOUR = re.compile(r"40\.0000000|39\.9999999|2\.4999999|59\.9999999|e-32")


@pytest.fixture(scope="module")
def card():
    return icpath.import_table({"feature": ["x"] * 6, "range": LINES, "points": POINTS}, ROWS, "y")


def test_the_table_and_the_scores_are_the_cards(card):
    assert card.table()["line"][1:7].to_list() == LINES
    assert card.table()["upper"][1:6].to_list() == [0, 0, 2.5, 40, 60]
    assert card.points(ROWS).tolist() == TOTALS
    assert not NEIGHBOUR.search(str(card) + "".join(map(str, card.rules)))


def test_the_exports_show_and_apply_the_typed_cuts(card):
    for kind in ("csv", "markdown", "python", "sql", "pmml"):
        assert not NEIGHBOUR.search(icpath.export_model(card, kind)), kind
    for engine in (in_python, in_duckdb, in_onnx):
        assert_scores_alike(engine(card, ROWS), card, ROWS)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "pmml"])
def test_an_export_imports_as_the_same_card(card, kind, tmp_path):
    icpath.export_model(card, kind, path=tmp_path / f"card.{kind}")
    again = icpath.import_table(tmp_path / f"card.{kind}")
    assert again.table()["line"].equals(card.table()["line"]) and again.points(ROWS).tolist() == TOTALS


def test_an_edit_names_a_cut_as_it_reads(card):
    moved = icpath.refit(card, ROWS, changes=[icpath.MoveCut("x", 40, 45)])
    assert {"2.5 <= x <= 45", "45 < x < 60"} < set(moved.table()["line"])
    assert "from 40 to 45." in str(moved.changes)
    merged = icpath.refit(card, ROWS, changes=[icpath.RemoveCut("x", 40)])
    assert "2.5 <= x < 60" in merged.table()["line"]


def test_a_stated_sign_holds_beside_ranges_that_count_in_steps():
    card = icpath.import_table({"feature": ["x"] * 4, "range": ["< 18", "18-25", "26-60", "> 60"], "points": range(4)})
    assert card.table()["line"][3:].to_list() == ["26 <= x <= 60", "x > 60"]
    assert card.points({"x": [60, 60.5]}).tolist() == [2, 3]


def test_a_number_between_two_ranges_is_a_band():
    card = icpath.import_table({"feature": ["x"] * 3, "range": ["< 40", "40", "> 40"], "points": [1, 2, 3]})
    assert card.table()["line"][1:].to_list() == ["x < 40", "40 <= x <= 40", "x > 40"]


def test_dates():
    lines = ["day < 2020-01-01", "2020-01-01 <= day <= 2020-03-01", "day > 2020-03-01"]
    card = icpath.import_table({"feature": ["day"] * 3, "range": lines, "points": [1, 2, 3]})
    assert [line.removesuffix(" *") for line in card.table()["line"][1:]] == lines
    days = [dt.datetime(2020, 1, 1), dt.datetime(2020, 3, 1), dt.datetime(2020, 3, 1, microsecond=1)]
    assert card.points({"day": days}).tolist() == [2, 2, 3]


def test_reviews_show_the_typed_cuts(card, tmp_path):
    rows = ROWS.with_columns(x=pl.col("x").round(3))
    icpath.write_report(card, rows, path=tmp_path / "report.html")
    refitted = icpath.refit(card, rows)
    shown = [
        icpath.audit(card, rows),
        icpath.compare(card, refitted, rows).lines.rows(),
        refitted,
        card.reasons(rows).rows(),
    ]
    assert not NEIGHBOUR.search("".join(map(str, shown)))
    assert not re.search(r"40\.0000000|5e-324", (tmp_path / "report.html").read_text())
