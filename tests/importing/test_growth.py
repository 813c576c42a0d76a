"""An import's work is in proportion to the table. Calls are counted, since they do not depend on the machine."""

import cProfile
import pstats

import numpy as np
import polars as pl
import pytest

import icpath

BANDS = ["[-inf,25)", "[25,50)", "[50,75)", "[75,inf)"]


def calls_to_import(features, with_rows):
    rng = np.random.default_rng(0)
    names = [f"x{at}" for at in range(features)]
    lines = [(name, band, int(rng.integers(-20, 20))) for name in names for band in BANDS]
    card = pl.DataFrame(lines, schema=["variable", "bin", "points"], orient="row")
    rows = pl.DataFrame({name: rng.integers(0, 100, 300) for name in names} | {"y": rng.integers(0, 2, 300)})
    with cProfile.Profile() as profile:
        model = icpath.import_table(card, *([rows, "y"] if with_rows else []))
    assert model.table()["feature"].drop_nulls().n_unique() >= features
    return pstats.Stats(profile).total_calls


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@pytest.mark.parametrize("with_rows", [False, True])
def test_ten_times_the_features_take_at_most_twelve_times_the_work(with_rows):
    calls_to_import(2, with_rows)  # so that modules are loaded
    assert calls_to_import(200, with_rows) < 12 * calls_to_import(20, with_rows)
