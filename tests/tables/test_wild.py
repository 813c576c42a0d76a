"""Tables as they were published, from a folder whose EXPECTED.tsv gives the right reading of each."""

import csv
import os
from pathlib import Path

import pytest

from icpath import read_table

FOLDER = Path(os.environ.get("ICPATH_WILD", ""))
EXPECTED = (
    list(csv.DictReader((FOLDER / "EXPECTED.tsv").read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    if FOLDER.name
    else []
)


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@pytest.mark.parametrize(
    "expected",
    [pytest.param(each, id=each["file"]) for each in EXPECTED]
    or [pytest.param(None, marks=pytest.mark.skip("ICPATH_WILD does not name the folder of published tables"))],
)
def test_a_published_table_is_read_rightly_and_fitted(expected, command):
    path = FOLDER / expected["file"]
    frame = read_table(path)
    assert frame.shape == (int(expected["rows"]), int(expected["columns"]))
    assert {column.name for column in frame if column.dtype.is_numeric()} == set(expected["numeric_columns"].split("|"))
    assert frame[expected["check_column"]].count() == int(expected["check_nonmissing"])
    assert frame[expected["check_column"]].mean() == pytest.approx(float(expected["check_mean"]), abs=1e-6)
    command("fit", path, "--target", expected["target"], "-o", "model.json")
    assert len(command("predict", "model.json", path).out.splitlines()) == frame.height + 1
