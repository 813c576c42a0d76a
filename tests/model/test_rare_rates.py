"""A rare rate or share is printed with two significant digits, wherever it is printed."""

import numpy as np
import polars as pl
import pytest

import icpath
from icpath.model.table.figures import percent_text
from icpath.tables.text import cell_text


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0.0%"),
        (1e-17, "0.0%"),
        (3e-5, "0.0030%"),
        (0.00099996, "0.10%"),
        (0.0034, "0.34%"),
        (0.009996, "1.0%"),
        (0.1234, "12.3%"),
        (0.996, "99.6%"),
        (1 - 3e-5, "99.9970%"),
        (1 - 1e-16, "100.0%"),
        (1, "100.0%"),
    ],
)
def test_percentages(share, text):
    assert percent_text(share) == text


def test_figures():
    assert list(map(cell_text, [3.4e-5, 0.00034, 0.0034])) == ["3.4e-05", "0.00034", "0.0034"]


def test_three_events_in_100_000_rows(command, tmp_path):
    frame = pl.DataFrame({"x": np.arange(100_000) % 2, "y": np.arange(100_000) < 3})
    model = icpath.ICPRuleClassifier().fit(frame, "y").model_
    icpath.write_report(model, frame, path=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in (str(model), model._repr_html_(), icpath.export_model(model, "markdown"), page):
        assert "0.0030%" in text


def test_a_rare_rate_of_claims_beside_a_common_one():
    X = {"x": ["common", "rare"] * 100, "years": [10.0, 1e6] * 100}
    model = icpath.ICPLinearRegressor(loss="poisson", exposure="years").fit(X, [5, 34, 7, 34] * 50).model_
    assert "0.000034" in str(model)
