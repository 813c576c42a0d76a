"""A collar is in every export, and an import that could not keep it refuses."""

import functools
import io

import numpy as np
import openpyxl
import polars as pl
import pytest
import samples
from engines import assert_scores_alike
from hypothesis import example, given, seed, settings, strategies as st
from random_edits import own_figures

from icpath import Collar, DataWarning, InputError, export_model, import_table, refit

KINDS = ["tariff", "ramp_pairs", "linear_tariff", "pairs", "regression", "scorecard", "risk_card", "card_presented"]


@functools.cache
def collared(kind, shares=(0.2, 0.9)):
    """A model whose collar is at these quantiles of its own figures, and those ends."""
    free, rows = samples.model(kind), samples.rows_for(kind)
    ends = [share and np.quantile(own_figures(free, rows), share, method="nearest").item() for share in shares]
    return refit(free, rows, changes=[Collar(*ends)], freeze=True), *ends


def random_rows(kind, number):
    """Each column is drawn by itself from thresholds, missing values, unseen levels and extremes."""
    hard = samples.hard_frame(kind)
    return pl.DataFrame([each.sample(80, with_replacement=True, seed=number + at) for at, each in enumerate(hard)])


@seed(31)
@settings(max_examples=8)
@given(
    kind=st.sampled_from(KINDS),
    shares=st.sampled_from([(0.2, 0.9), (None, 0.8), (0.3, None)]),
    number=st.integers(0, 999),
)
@example(kind="ramp_pairs", shares=(0.2, 0.9), number=0)
@example(kind="scorecard", shares=(0.2, 0.9), number=0)
@example(kind="risk_card", shares=(None, 0.8), number=0)
def test_every_engine_holds_the_collar_and_scores_as_the_model_does(kind, shares, number, engine):
    (model, low, high), rows = collared(kind, shares), random_rows(kind, number)
    found = engine(model, rows)
    assert_scores_alike(found, model, rows)
    figures = np.array(found["points" if "points" in found else "score"], dtype=float)
    if "years" in model.columns:
        figures = np.array(found["prediction"], dtype=float) / rows["years"].to_numpy()
    assert low is None or figures.min() == pytest.approx(low, rel=1e-12)
    assert high is None or figures.max() == pytest.approx(high, rel=1e-12)


def test_tables_state_it_and_are_not_imported_without_it(tmp_path):
    model, low, high = collared("tariff")
    rating = pl.read_csv(io.StringIO(export_model(model, "rating")), infer_schema_length=None)
    assert rating.filter(kind="collar").select("lower", "upper").rows() == [(low, high)]
    table = pl.read_csv(io.StringIO(export_model(model, "csv")), infer_schema_length=None)
    assert table.select("collar_low", "collar_high").row(0) == (low, high)
    assert "A collar holds" in export_model(model, "markdown")

    export_model(model, "xlsx", path=tmp_path / "whole.xlsx")
    book = openpyxl.load_workbook(tmp_path / "whole.xlsx")
    for name in book.sheetnames[1:]:
        del book[name]
    book.save(tmp_path / "alone.xlsx")
    for name in ("csv", "rating"):
        export_model(model, name, path=tmp_path / f"{name}.csv")
    for source in (tmp_path / "csv.csv", tmp_path / "rating.csv", tmp_path / "alone.xlsx", model.table()):
        with pytest.raises(InputError, match="states a collar"):
            import_table(source, exposure="years")
    export_model(collared("scorecard")[0], "pmml", path=tmp_path / "card.pmml")
    with pytest.raises(InputError, match="changes the total by its min"):
        import_table(tmp_path / "card.pmml")


def test_it_holds_after_an_edit_in_the_workbook(tmp_path):
    (model, low, high), rows = collared("scorecard"), samples.rows_for("")
    export_model(model, "xlsx", path=tmp_path / "card.xlsx")
    book = openpyxl.load_workbook(tmp_path / "card.xlsx")
    book["Table"]["C6"].value += 10  # the base
    book.save(tmp_path / "card.xlsx")
    with pytest.warns(DataWarning, match="level within the collar was fitted before these edits"):
        edited = import_table(tmp_path / "card.xlsx", rows)
    points = edited.points(rows)
    assert (points.min(), points.max()) == (low, high) and points.mean() > model.points(rows).mean()
    chances = edited.predict_proba(rows)[np.arange(rows.height), (rows["status"] == "good").cast(int).to_numpy()]
    assert edited.changes[-2].loss_after == pytest.approx(-np.log(chances).mean())
