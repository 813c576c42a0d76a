"""The workbook, recalculated by LibreOffice."""

import datetime as dt
import functools
import io
import shutil

import numpy as np
import openpyxl
import polars as pl
import pytest
import samples
from engines import assert_scores_alike
from spreadsheet import calculated

import icpath
from icpath import InputError, export_model

KINDS = ["card_presented", "bedside", "classes", "quantile", "awkward", "ramp_bases", "ramp_pairs", "linear_tariff"]
COLLARS = {"card_presented": (460, 520), "ramp_pairs": (0.8, None)}
LOOK_ALIKES = ["a", "A", "a*", "a?", "ab", "~a", "007", "7", "=1+1", "<r>x</r>", "TRUE", " a", "_x0041_"]


@functools.cache
def typed_frame(kind):
    """Each cut, and the nearest numbers on each side of it that a cell tells apart from it."""
    model, frame = samples.model(kind), samples.hard_frame(kind)[40::3]
    for name in (name for name in model.features if frame[name].dtype.is_float()):
        cuts = {cut for term in model.terms for cut in term.cuts(name)}
        near = {np.nextafter(cut, cut + way): cut + way * (abs(cut) or 1) * 1e-13 for cut in cuts for way in (-1, 1)}
        frame = frame.with_columns(pl.Series(name, [near.get(each, each) for each in frame[name]], dtype=pl.Float64))
    return frame.select(model.columns)


@functools.cache
def look_alikes():
    frame = pl.DataFrame({"x": LOOK_ALIKES * 40, "y": np.tile(np.arange(len(LOOK_ALIKES)) * 10.0, 40)})
    frame = frame.with_columns(pl.col("y") + np.random.default_rng(0).normal(size=frame.height))
    return icpath.ICPLinearRegressor(directions="free").fit(frame, "y").model_


@functools.cache
def collared(kind):
    return icpath.refit(
        samples.model(kind), samples.rows_for(kind), changes=[icpath.Collar(*COLLARS[kind])], freeze=True
    )


def edited(model, path, edit):
    book = openpyxl.load_workbook(io.BytesIO(export_model(model, "xlsx")))
    edit(book["Table"])
    book.save(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("workbooks")


@pytest.fixture(scope="module")
def shown(folder, lacking):
    if not shutil.which("soffice"):
        lacking("there is no LibreOffice (soffice)")
    card, cases = samples.model("card_presented"), {kind: typed_frame(kind).rows() for kind in KINDS}
    for kind in KINDS:
        export_model(samples.model(kind), "xlsx", path=folder / f"{kind}.xlsx")
    for kind in COLLARS:
        export_model(collared(kind), "xlsx", path=folder / f"held {kind}.xlsx")
        cases[f"held {kind}"] = cases[kind]
    export_model(look_alikes(), "xlsx", path=folder / "levels.xlsx")
    cases["levels"] = [[level] for level in [*LOOK_ALIKES, "*", "AB"]]
    good = (25, 30000, 1, "cook", True, "low", 3, dt.date(2020, 5, 1))
    wrong = [("25 years", *good[1:]), (*good[:4], "yes", *good[5:]), (*good[:7], "May")]
    for name, edit, rows in [
        ("wrong", lambda sheet: None, [good, *wrong]),
        ("points", lambda sheet: sheet.cell(7, 3, sheet["C7"].value + 11), [good]),
        ("cut", lambda sheet: sheet.cell(7, 2, "age <= 20"), [good]),
        ("added", lambda sheet: sheet.append(["age", "age is missing", 5]), [good]),
    ]:
        edited(card, folder / f"{name}.xlsx", edit)
        cases[name] = rows
    export_model(samples.model("tariff"), "xlsx", path=folder / "exposure.xlsx")
    row = samples.rows_for("tariff").select(samples.model("tariff").features).row(0)
    cases["exposure"] = [(*row, 0), (*row, -1), (*row, None)]
    return calculated(folder, cases)


@pytest.mark.parametrize("kind", KINDS)
def test_the_calculator_gives_the_model_on_each_side_of_each_cut(kind, shown):
    assert_scores_alike(shown[kind], samples.model(kind), typed_frame(kind))


@pytest.mark.parametrize("kind", COLLARS)
def test_the_calculator_holds_a_collar(kind, shown):
    assert collared(kind).contributions(typed_frame(kind), on_unseen="ignore")["collar"].max() > 0
    assert_scores_alike(shown[f"held {kind}"], collared(kind), typed_frame(kind))


def test_levels_are_matched_exactly(shown):
    frame = pl.DataFrame({"x": [*LOOK_ALIKES, "*", "AB"]})
    assert len(set(shown["levels"]["score"])) == len(LOOK_ALIKES) + 1  # and that of levels never met
    assert_scores_alike(shown["levels"], look_alikes(), frame)


def test_a_value_of_the_wrong_type_gives_no_result(shown):
    assert shown["wrong"]["points"][0] > 0 and shown["wrong"]["points"][1:] == [None] * 3
    assert ["cannot be read" in (each or "") for each in shown["wrong"]["status"]] == [False, True, True, True]
    assert shown["exposure"]["prediction"] == [0, None, None]


def test_the_calculator_follows_edited_points_and_stops_at_edited_lines(shown, folder):
    assert shown["points"]["points"] == [shown["wrong"]["points"][0] + 11]
    for name in ("cut", "added"):
        assert shown[name]["points"] == [None] and "were edited" in shown[name]["status"][0]
    notices = [openpyxl.load_workbook(folder / f"{name} saved.xlsx", data_only=True) for name in ("wrong", "points")]
    assert [(book["Table"]["A3"].value or "")[:6] for book in notices] == ["", "Edited"]


def test_the_sheets_hold_the_table_the_risks_and_the_changes():
    model = icpath.refit(samples.model("bedside"), samples.rows_for(""), reason="=HYPERLINK(A1)")
    book = openpyxl.load_workbook(io.BytesIO(export_model(model, "xlsx")))
    assert [row[2] for row in book["Table"].values][5:] == model.table()["points"].to_list()
    np.testing.assert_allclose(list(book["Risk"].values)[3:], model.risk_table().to_numpy())
    assert [(row[1], row[2] or "", *row[3:5]) for row in list(book["Changes"].values)[3:]] == [
        (each.description, each.reason, pytest.approx(each.loss_before), pytest.approx(each.loss_after))
        for each in model.changes
    ]
    assert book["Changes"]["C4"].data_type == "s"


def test_no_formula_holds_the_users_text():
    model = samples.model("awkward_classes").presented(labels={"select": "=cmd|x"})
    cells = [
        cell
        for sheet in openpyxl.load_workbook(io.BytesIO(export_model(model, "xlsx")))
        for row in sheet
        for cell in row
    ]
    texts, formulas = (" ".join(cell.value for cell in cells if cell.data_type == kind) for kind in "sf")
    for text in ("=1+1", "=cmd|x", "DROP TABLE", "o'neil", "Привет", "<b>'"):
        assert text in texts and text not in formulas
    assert not any(cell.hyperlink for cell in cells)


def test_a_refused_export_leaves_the_old_file(tmp_path):
    (path := tmp_path / "card.xlsx").write_text("old")
    model = (
        icpath.ICPRuleRegressor().fit({"x": ["a", "b" * 40_000] * 50}, np.arange(100) % 2 + np.arange(100) / 50).model_
    )
    with pytest.raises(InputError, match="32,767 characters"):
        export_model(model, "xlsx", path=path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("kind", KINDS)
def test_a_copy_that_libreoffice_saved_is_imported_as_the_same_model(kind, shown, folder):
    assert icpath.import_table(folder / f"{kind} saved.xlsx") == samples.model(kind)
