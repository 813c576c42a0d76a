"""Folders of files, and the columns that their subfolders name."""

import datetime as dt

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from icpath import read_table


def write_parts(folder, *names):
    for place, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        pl.DataFrame({"a": [place]}).write_parquet(folder / name / "part.parquet")


def test_a_folder_is_read_in_natural_order(tmp_path):
    write_parts(tmp_path, "region=10", "region=2")
    (tmp_path / "_SUCCESS.txt").touch()
    assert read_table(tmp_path).rows() == [(1, 2), (0, 10)]


@pytest.mark.parametrize(
    "values",
    [
        ["New York", "a/b=c", "50%", "a+b", "Plzeň", "NA", None],
        [2020, -3, None],
        [1.234, 2.5],
        [True, False, None],
        [dt.date(2020, 1, 2), dt.date(2021, 3, 4), None],
        [dt.datetime(2020, 1, 2, 3, 4, 5), dt.datetime(2021, 3, 4)],
        ["01234", "90210"],
    ],
)
def test_a_partition_is_the_value_that_polars_wrote(values, tmp_path):
    table = pl.DataFrame({"a": range(len(values)), "key": values})
    table.write_parquet(tmp_path, partition_by="key")
    for file in tmp_path.rglob("*.parquet"):  # Spark and Arrow leave the column out of the files
        pl.read_parquet(file.read_bytes()).drop("key").write_parquet(file)
    assert_frame_equal(read_table(tmp_path).sort("a"), table)


def test_only_folders_within_the_table_name_columns(tmp_path):
    write_parts(tmp_path / "a=7" / "run=1", "year=2020/region=New%20York")
    assert read_table(tmp_path / "a=7" / "run=1").to_dicts() == [{"a": 0, "year": 2020, "region": "New York"}]
    assert read_table(tmp_path / "a=7" / "run=1", text="year")["year"].to_list() == ["2020"]
