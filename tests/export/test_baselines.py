"""Survival models, ordered classes and risk groups in every export, run by the real thing."""

import csv
import functools
import io
import shutil

import numpy as np
import openpyxl
import polars as pl
import pytest
import sqlglot
import survival_samples as samples
from engines import assert_reasons_alike, columns_of, in_duckdb, in_python
from numpy.testing import assert_allclose
from spreadsheet import calculated

import icpath
from icpath import DataWarning, InputError, export_model

ROWS = samples.patients()
AWKWARD = {"none": "it's <none>", "mild": "=1+1", "severe": 'a "b"', "critical": "Tab & é"}
HORIZONS = {"survival": [0.5, 30, 90], "strata": [30, 90], "short": [30, 90], "recalibrated": [30, 90]}
HORIZONS["competing"] = [30, 90]
KINDS = [*samples.KINDS, "short", "recalibrated", "numbers", "awkward", "tied", "groups", "competing"]


def stopped(rows, at):
    """With follow-up ended there."""
    return rows.with_columns(
        time=pl.min_horizontal("time", at),
        status=pl.when(pl.col("time") > at).then(pl.lit("alive")).otherwise("status"),
    )


@functools.cache
def model_of(kind):
    if kind == "short":  # the strata are numbers, and follow-up in the first ends before the second horizon
        found = samples.fitted(rows_of(kind), strata="centre", max_rules=4).model_
    elif kind == "recalibrated":
        return icpath.recalibrate(model_of("survival").presented(horizons=[30, 90]), stopped(ROWS, 60))
    elif kind == "competing":
        is_moved = (pl.col("status") == "dead") & (pl.int_range(1500) % 3 == 0)
        rows = ROWS.with_columns(status=pl.when(is_moved).then(pl.lit("moved")).otherwise("status"))
        found = samples.fitted(rows, pos_label="dead", censored="alive", max_rules=4).model_
    elif kind == "numbers":  # the second class is so rare that it is nowhere the likeliest
        stage = ROWS["stage"].to_physical().cast(pl.Float64).scatter(range(20), 0.5)
        found = samples.graded(ROWS.with_columns(stage), max_rules=5, slopes=True).model_
    elif kind == "awkward":
        rows = ROWS.with_columns(pl.col("stage").cast(pl.String).replace(AWKWARD))
        found = samples.graded(rows, max_rules=4, class_order=list(AWKWARD.values())).model_
    elif kind == "tied":
        rows = ROWS.with_columns(stage=pl.int_range(1500) % 3, offset=pl.lit(0.0))
        found = icpath.ICPRuleClassifier(loss="ordinal", max_rules=0, offset="offset")
        found = found.fit(rows.select("age", "offset", "stage"), "stage").model_
    elif kind == "groups":
        rows = ROWS.select(*samples.FEATURES, "status")
        found = icpath.ICPRuleClassifier(max_rules=5, pos_label="dead").fit(rows, "status").model_
        found = icpath.bedside_score(found, rows, risk_groups=4)
    else:
        found = samples.model(kind)
    return found.presented(horizons=HORIZONS.get(kind))


def rows_of(kind):
    if kind != "short":
        return ROWS.with_columns(offset=pl.lit(0.0))
    rows = ROWS.with_columns(pl.col("centre").rank("dense").cast(pl.Int64) * 10)
    return stopped(rows, pl.when(pl.col("centre") == 10).then(60).otherwise(1000))


def cases_of(kind):
    """The last two have an unknown stratum, and none."""
    rows = rows_of(kind)[:42]
    centres = [*rows["centre"][:40], 15 if kind == "short" else "North", None]
    return rows.with_columns(centre=pl.Series(centres)).select(columns_of(model_of(kind)))


def wanted(kind):
    model, frame = model_of(kind), cases_of(kind)
    found = {"score": model.score(frame)}
    if "points" in model.table().columns:
        found["points"] = model.points(frame)
        if "group" in model.risk_table().columns:
            found["risk_group"] = model.risk_group(frame)
    if kind == "groups":
        return found | {"probability": model.predict_proba(frame)[:, 1]}
    if model.classes:
        chances = zip(model.classes, model.predict_proba(frame).T, strict=True)
        return found | {f"probability_{label}": own for label, own in chances} | {"prediction": model.predict(frame)}
    times, known = HORIZONS.get(kind, [30, 90]), 40 if "centre" in frame.columns else 42
    risks = np.full((42, len(times)), np.nan)
    risks[:known] = 1 - model.survival(frame[:known], times)
    found |= {f"risk_{time}": own for time, own in zip(times, risks.T, strict=True)}
    return found | {"relative_hazard": model.predict(frame)}


def assert_alike(found, kind):
    for name, values in wanted(kind).items():
        if values.dtype.kind == "U":
            assert list(found[name]) == values.tolist(), name
        else:
            own = [None if each == "unknown" else each for each in found[name]]
            assert_allclose(np.array(own, dtype=float), values, rtol=1e-11, atol=1e-13, err_msg=name)


past_follow_up = pytest.mark.filterwarnings("ignore:Follow-up ended")


@past_follow_up
@pytest.mark.parametrize("kind", KINDS)
def test_every_engine_gives_the_models_risks_and_classes(kind, engine):
    assert_alike(engine(model_of(kind), cases_of(kind)), kind)


@past_follow_up
def test_the_samples_hold_the_hard_cases():
    assert 2 < np.isnan(wanted("short")["risk_90"]).sum() < 42 and np.isnan(wanted("short")["risk_30"]).sum() == 2
    assert np.isnan(wanted("recalibrated")["risk_90"]).all() and not wanted("survival")["risk_0.5"].any()
    assert set(model_of("numbers").predict(ROWS)) <= {0, 1, 2, 3} < set(model_of("numbers").classes)
    assert len(set(wanted("awkward")["prediction"])) > 1 and len(set(wanted("groups")["risk_group"])) == 4


@pytest.mark.parametrize("dialect", ["snowflake", "databricks", "redshift"])
@pytest.mark.parametrize("kind", ["strata_points", "awkward"])
def test_other_dialects_mean_the_same_when_translated_back(dialect, kind):
    query = export_model(
        model_of(kind), "sql", dialect=dialect, table='"my rows"' if dialect == "snowflake" else "my rows"
    )
    assert_alike(in_duckdb(None, cases_of(kind), query=sqlglot.transpile(query, dialect, "duckdb")[0]), kind)


@pytest.mark.parametrize("kind", ["strata", "strata_points", "ordinal"])
def test_reasons_come_beside_the_risks(kind, ranking_engine):
    found = ranking_engine(model_of(kind), cases_of(kind), reasons=2)
    assert_reasons_alike(found, model_of(kind), cases_of(kind), 2)
    assert_alike(found, kind)


def test_extreme_and_missing_offsets_give_certainty_and_nothing(engine):
    rows = ROWS.with_columns(offset=pl.col("age") / 100)
    cases = rows[:3].with_columns(offset=pl.Series([-5000, 5000, None], dtype=pl.Float64)).select("smoker", "offset")
    survival = icpath.ICPRuleSurvival(offset="offset").fit(
        rows["smoker", "offset", "time", "status"], ("time", "status")
    )
    found = engine(survival.model_, cases, horizons=30)
    assert_allclose(np.array(found["risk_30"], dtype=float), [0, 1, np.nan])
    ordinal = icpath.ICPRuleClassifier(loss="ordinal", offset="offset").fit(rows["smoker", "offset", "stage"], "stage")
    found = engine(ordinal.model_, cases)
    assert [each if each and isinstance(each, str) else None for each in found["prediction"]] == [
        "none",
        "critical",
        None,
    ]
    assert_allclose(np.array(found["probability_mild"], dtype=float), [0, 0, np.nan], atol=1e-200)


def test_a_row_keeps_the_outputs_that_are_known(engine):
    rows = ROWS.with_columns(offset=pl.col("age") / 100)["smoker", "offset", "centre", "time", "status"]
    model = icpath.ICPRuleSurvival(offset="offset", strata="centre").fit(rows, ("time", "status")).model_
    first = rows["centre"].min()
    cases = rows[:3].with_columns(offset=pl.Series([0.5, None, None]), centre=pl.Series(["new", first, None]))
    outputs = engine(model, cases, horizons=30)
    names = ["score", "stratum_number", "relative_hazard", "risk_30"]
    found = {name: np.array(outputs[name], dtype=float) for name in names}
    assert found["stratum_number"].tolist() == [0, 1, 0]
    assert np.isnan(found["risk_30"]).all()
    assert_allclose(found["score"], [*model.score(cases[:1]), np.nan, np.nan])
    assert_allclose(found["relative_hazard"], [*model.predict(cases[:1]), np.nan, np.nan])


def test_the_likeliest_class_changes_at_the_models_own_score():
    model = model_of("tied")
    frame = pl.DataFrame({"offset": np.r_[-1e-9, 0, 1e-9, np.linspace(-3, 3, 101)]})
    assert in_python(model, frame)["prediction"] == model.predict(frame).tolist()


def test_horizons_and_strata_that_cannot_be_exported_are_refused():
    for model, to, horizons, message in [
        (model_of("ordinal"), "sql", 30, "Only a survival model"),
        (model_of("survival"), "sql", 1000, "past the last follow-up"),
        (model_of("survival"), "edits", 30, "do not apply"),
    ]:
        with pytest.raises(InputError, match=message):
            export_model(model, to, horizons=horizons)
    many = samples.fitted(ROWS.with_columns(centre=pl.int_range(1500) % 251), strata="centre", max_rules=2).model_
    with pytest.raises(InputError, match="at most 250 strata"):
        export_model(many, "sql")
    assert export_model(many, "csv").count(",baseline,") == 251


def csv_rows(kind, line):
    return [row for row in csv.DictReader(io.StringIO(export_model(model_of(kind), "csv"))) if row["line"] == line]


@past_follow_up
def test_the_csv_and_markdown_tables_lead_from_a_score_to_the_risks():
    cases, expected = cases_of("short")[:40], wanted("short")
    hazards = {(int(row["stratum"]), row["horizon"]): row["cumulative_hazard"] for row in csv_rows("short", "baseline")}
    own = np.array([hazards[each, "90.0"] or "nan" for each in cases["centre"]], dtype=float)
    assert_allclose(1 - np.exp(-own * expected["relative_hazard"][:40]), expected["risk_90"][:40])
    assert tuple(float(row["threshold"]) for row in csv_rows("ordinal", "threshold")) == model_of("ordinal").thresholds
    for kind in ("strata_points", "ordinal_points", "groups"):
        assert [float(row["risk"]) for row in csv_rows(kind, "total")] == model_of(kind).risk_table()["risk"].to_list()
    text = export_model(model_of("short"), "markdown")
    assert "| 10 | 90 | unknown | unknown |" in text and f"| 20 | 30 | {float(hazards[20, '30.0']):.5g} |" in text
    wide = model_of("strata_points").presented(horizons=[10, 20, 30, 40, 50])
    assert export_model(wide, "markdown").count("| west |") == wide.risk_table().height // 3
    assert "stops at 12 columns" in str(wide)


@pytest.fixture(scope="module")
def shown(tmp_path_factory, lacking):
    if not shutil.which("soffice"):
        lacking("there is no LibreOffice (soffice)")
    folder = tmp_path_factory.mktemp("baselines")
    for kind in KINDS:
        export_model(model_of(kind), "xlsx", path=folder / f"{kind}.xlsx")
    edited("survival", folder / "edited.xlsx", lambda value: value * 0.9)
    cases = {kind: cases_of(kind).rows() for kind in KINDS}
    return folder, calculated(folder, cases | {"edited": cases["survival"]})


def edited(kind, path, change):
    book = openpyxl.load_workbook(io.BytesIO(export_model(model_of(kind), "xlsx")))
    cell = [row[2] for row in book["Table"].iter_rows(min_row=6) if row[1].value == "smoker in {true}"][-1]
    cell.value = change(cell.value)
    book.save(path)
    return path


@past_follow_up
@pytest.mark.parametrize("kind", KINDS)
def test_the_calculator_gives_the_model_and_the_workbook_comes_back_as_it(kind, shown):
    folder, results = shown
    assert_alike(results[kind], kind)
    assert icpath.import_table(folder / f"{kind} saved.xlsx") == model_of(kind)


def test_an_edited_workbook_keeps_its_baseline_and_says_so(shown):
    folder, results = shown
    with pytest.warns(DataWarning, match="baseline hazard was fitted before these edits, and kept. Recalibrate"):
        model = icpath.import_table(folder / "edited.xlsx", ROWS)
    assert_allclose(results["edited"]["risk_30"], 1 - model.survival(cases_of("survival"), 30))
    assert (
        results["edited"]["risk_30"] != results["survival"]["risk_30"] and "and kept" in model.changes[-1].description
    )
    model.save(folder / "edited.json")
    assert icpath.load(folder / "edited.json") == model


@pytest.mark.parametrize("kind", ["survival_points", "ordinal_points"])
def test_after_an_edit_of_points_each_total_keeps_its_risk_and_group(kind, tmp_path):
    with pytest.warns(DataWarning, match="fitted before these edits"):
        model = icpath.import_table(edited(kind, tmp_path / "score.xlsx", lambda value: value - 1))
    assert (model.points(ROWS) == model_of(kind).points(ROWS) - ROWS["smoker"].to_numpy()).all()
    before, after = model_of(kind).risk_table(), model.risk_table()
    assert after.equals(before.filter(pl.col("total") <= after["total"].max()))


def test_the_risk_sheet_says_what_each_risk_is_of():
    def sheet(kind):
        return list(openpyxl.load_workbook(io.BytesIO(export_model(model_of(kind), "xlsx")))["Risk"].values)[2:]

    for kind in ("strata_points", "ordinal_points", "groups"):
        (headings, *rows), table = sheet(kind), model_of(kind).risk_table()
        assert headings[: table.width - 2] == tuple(table.columns[:-2])
        assert rows == [pytest.approx(row[: len(headings)]) for row in table.rows()]
    assert sheet("short")[2] == ("10", 90, None, "unknown")
    assert [row[1] for row in sheet("ordinal")[1:]] == pytest.approx(model_of("ordinal").thresholds)


@pytest.mark.parametrize("kind", ["survival", "ordinal", "ordinal_points"])
def test_the_csv_table_is_not_imported_as_a_model_of_one_event(kind, tmp_path):
    export_model(model_of(kind), "csv", path=tmp_path / "table.csv")
    with pytest.raises(InputError, match="workbook"):
        icpath.import_table(tmp_path / "table.csv")
