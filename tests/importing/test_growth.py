"""An import's work is in proportion to the table. Calls are counted, since they do not depend on the machine."""

import cProfile
import gc
import pstats

import numpy as np
import openpyxl
import polars as pl
import pytest

import icpath

BANDS = ["[-inf,25)", "[25,50)", "[50,75)", "[75,inf)"]


def calls_to_import(features, form, with_rows, folder):
    rng = np.random.default_rng(0)
    names = [f"{form}{features}_{at}" for at in range(features)]
    lines = [(name, band, int(rng.integers(-20, 20)), name + band) for name in names for band in BANDS]
    rows = pl.DataFrame({name: rng.integers(0, 100, 300) for name in names} | {"y": rng.integers(0, 2, 300)})
    pl.DataFrame(lines, schema=["variable", "bin", "points", "code"], orient="row").write_csv(
        path := folder / "card.csv"
    )
    if form != "csv":
        card = icpath.import_table(path, rows, "y")
        icpath.export_model(card, "xlsx", path=(path := folder / "card.xlsx"))
    if form == "edited":
        book = openpyxl.load_workbook(path)
        for _, line, points, *_ in book["Table"].iter_rows(min_row=6):
            if "< 25" in str(line.value):
                points.value += 1
        book.save(path)
    with cProfile.Profile() as profile:
        model = icpath.import_table(path, *([rows, "y"] if with_rows else []))
    assert model.table()["feature"].drop_nulls().n_unique() >= features
    if form == "edited":
        assert np.array_equal(model.points(rows) - card.points(rows), (rows[names].to_numpy() < 25).sum(axis=1))
    return pstats.Stats(profile).total_calls


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@pytest.mark.parametrize("with_rows", [False, True])
@pytest.mark.parametrize("form", ["csv", "workbook", "edited"])
def test_ten_times_the_features_take_at_most_twelve_times_the_work(form, with_rows, tmp_path):
    _, few, many = (calls_to_import(features, form, with_rows, tmp_path) for features in (2, 8, 80))  # 2 loads modules
    assert many < 12 * few and gc.isenabled()
