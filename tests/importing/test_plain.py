"""Plain tables of points, as people type them and as optbinning writes them."""

import datetime as dt
import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
import xlsxwriter
from engines import assert_reasons_alike, assert_scores_alike, in_duckdb, in_python
from sklearn.linear_model import LogisticRegression

import icpath
from icpath import ConstraintError, DataWarning, InputError, import_table

INCUMBENT, OPTBINNING = samples.EXAMPLES / "incumbent.csv", Path(__file__).parent / "optbinning"
LOANS = pl.read_csv(samples.EXAMPLES / "loans.csv")
SCALE = {"base_score": 600, "base_odds": 50, "pdo": 20}


def by_hand(row):
    """The incumbent card, as a clerk would read it."""
    income, months = row["income"], row["months_since_arrears"]
    return (
        440
        + [5, 16, 22, 28][sum(row["age"] >= cut for cut in (25, 35, 50))]
        + (12 if income is None else [4, 15, 27, 36][sum(income >= cut for cut in (20_000, 35_000, 60_000))])
        + (50 if months == -1 else 0 if months <= 11 else 18 if months <= 35 else 35)
        + {"own": 20, "mortgage": 20, "rent": 8}.get(row["home"], 10)
        + (6 if row["region"] in ("north", "east") else 12)
    )


TOTALS = [by_hand(row) for row in LOANS.to_dicts()]


def incumbent(**options):
    return import_table(INCUMBENT, LOANS, "outcome", pos_label="bad", **options)


def table(*lines):
    """Of one feature, whose lines have 1, 2, 3... points."""
    return {"feature": ["x"] * len(lines), "range": lines, "points": range(1, len(lines) + 1)}


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return import_table(*arguments, **options)


def test_the_incumbent_keeps_its_points_and_gets_the_scale_of_a_logistic_regression():
    model = incumbent()
    assert model.points(LOANS).tolist() == TOTALS
    totals = np.array(TOTALS)[:, None] - 550
    risks = LogisticRegression(C=1e9, tol=1e-9).fit(totals, LOANS["outcome"] == "bad").predict_proba(totals)[:, 1]
    np.testing.assert_allclose(model.predict_proba(LOANS)[:, 0], risks, atol=2e-4)
    typed = model.table().filter(pl.col("evidence").is_null())
    assert typed["points"].sort().to_list() == pl.read_csv(INCUMBENT)["Points"].sort().to_list()
    assert model.table().filter(line="income is missing").select("share", "code").row(0) == (0.07, "I2")


def test_it_is_a_model_like_any_other(tmp_path):
    model = incumbent(directions={"income": "decreasing"})
    model.save(tmp_path / "model.json")
    assert str(icpath.load(tmp_path / "model.json")) == str(model)
    found = in_duckdb(model, LOANS[:200], reasons=3)
    assert_scores_alike(found, model, LOANS[:200])
    assert_reasons_alike(found, model, LOANS[:200], 3)

    assert icpath.monitor(model, LOANS).findings == ()
    assert "age is strongly shifted" in " ".join(icpath.monitor(model, LOANS.filter(pl.col("age") < 35)).findings)
    refitted = icpath.refit(model, LOANS)
    assert refitted.table().filter(feature="income")["points"][:4].is_sorted()
    losses = icpath.compare(model, refitted, LOANS).quality.filter(metric="log loss").row(0, named=True)
    assert losses["second"] < losses["first"]
    icpath.write_report(model, LOANS, path=tmp_path / "report.html")
    assert "imported with 3,000 rows" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError):
        icpath.validate(model, LOANS)


def test_its_lines_survive_a_refit_and_stay_frozen_beside_a_new_feature():
    model = incumbent(**SCALE)
    assert sorted(icpath.refit(model, LOANS).table()["line"]) == sorted([*model.table()["line"], "home is missing"])
    wider = icpath.refit(model, LOANS, changes=[icpath.AddFeature("debt_ratio")], freeze=True)
    before, after = (dict(each.table()[1:].select("line", "points").rows()) for each in (model, wider))
    assert before.items() < after.items()


def test_the_audit_judges_a_stated_scale_but_cannot_clear_a_fitted_one():
    def level(model):
        checks = icpath.audit(model, LOANS).checks
        assert "Broken" not in str(checks.rows())
        return checks.filter(pl.col("check").str.contains("calibration"))["result"][0]

    assert level(incumbent(base_score=600, base_odds=5, pdo=20)) == "finding"
    assert level(incumbent()) == "not checked"


def test_without_rows_or_a_scale_it_gives_points_and_nothing_made_up(tmp_path):
    with pytest.warns(DataWarning, match="34 < age < 35 as 25-34"):
        import_table(INCUMBENT).save(tmp_path / "model.json")
    model = icpath.load(tmp_path / "model.json")
    assert model.points(LOANS, on_unseen="ignore").tolist() == TOTALS
    assert in_python(model, LOANS[:9]) == {"points": TOTALS[:9], "score": TOTALS[:9]}
    assert model.table()["share"].null_count() == model.table().height and "is not known" in str(model)
    for call in (model.predict, model.predict_proba, lambda rows, on_unseen: model.risk_table()):
        with pytest.raises(InputError, match="without a scale"):
            call(LOANS, on_unseen="ignore")
    for review in (icpath.audit, icpath.monitor, icpath.RuleModel.reasons, lambda own, rows: own.importances()):
        with pytest.raises(InputError, match="imported without"):
            review(model, LOANS)
    known = LOANS.filter(pl.col("home") != "family")
    wanted = incumbent().reasons(known, reference=known)
    assert model.reasons(known, reference=known, adverse="low")["reason_1"].equals(wanted["reason_1"])
    icpath.export_model(model, "xlsx", path=tmp_path / "card.xlsx")
    counted = import_table(tmp_path / "card.xlsx", LOANS, "outcome", pos_label="bad")
    assert counted.points(LOANS).tolist() == TOTALS and counted.pos_label == "bad"


def test_a_stated_scale_gives_its_odds():
    model = import_table({"feature": ["base", "x", "x"], "range": ["", "< 5", ">= 5"], "points": [600, 0, 20]}, **SCALE)
    np.testing.assert_allclose(model.predict_proba({"x": [1, 5]})[:, 0], [1 / 51, 1 / 101])
    with pytest.raises(InputError, match="the rows say the opposite"):
        import_table(INCUMBENT, LOANS, "outcome", pos_label="good", **SCALE)
    with pytest.raises(InputError, match="which of 'bad', 'good' is the event"):
        import_table(INCUMBENT, LOANS, "outcome")


def test_points_that_rise_with_the_risk_are_a_bedside_score():
    card = {"predictor": ["age", "", "debt_ratio", ""], "range": ["under 25", "25 or more", "≤ 0.4", "> 0.4"]}
    model = import_table(card | {"score": [1, 0, 0, 2]}, LOANS, LOANS["outcome"] == "bad")
    assert model.points(LOANS).tolist() == [
        (row["age"] < 25) + 2 * (row["debt_ratio"] > 0.4) for row in LOANS.to_dicts()
    ]
    assert model.risk_table()["risk"].is_sorted() and "higher risk" in str(model)


@pytest.mark.parametrize(
    ("lines", "values", "points"),
    [
        (["(-inf, 2.5)", "[2.5, 7)", "[7, inf)"], [2.4, 2.5, 6.9, 7], [1, 2, 2, 3]),
        (["x <= 2", "2 < x <= 7", "X > 7", "x is missing"], [2, 2.1, 7, 7.1, None], [1, 2, 2, 3, 4]),
        (["< 2", ">= 2 and <= 7", "> 7"], [1.9, 2, 7, np.nextafter(7, 8)], [1, 2, 2, 3]),
        (
            ["under 25 years", "25 – 40 years", "41 to 60", "over 60 years"],
            [24, 25, 40, 41, 60, 61],
            [1, 2, 2, 3, 3, 4],
        ),
        (["low-<10", "10-<20", "20-high"], [9.9, 10, 20], [1, 2, 3]),
        (["0", "1, 2", "3+", "-9"], [0, 1, 2, 3, -9], [1, 2, 2, 3, 4]),
        (["< 0", "0", "> 0"], [-1e-9, 0, 1e-9], [1, 2, 3]),
        (["up to $19,999", "$30k or more", "20,000-29,999"], [19999, 20000, 30000], [1, 3, 2]),
        (["-5 or less", "-4 - -1", "0 or above", "999"], [-5, -4, -1, 0, 999, 1000], [1, 2, 2, 3, 4, 3]),
        (["[-Inf,26)%,%missing", "[26,Inf)"], [25, None, 26], [1, 1, 2]),
        (["before 2020-03-01", ">= 2020-03-01"], [dt.date(2020, 2, 29), dt.date(2020, 3, 1)], [1, 2]),
        (['a; "b, c"', "{d, 007}", "N/A", "all others"], ["a", "b, c", "007", None, "z"], [1, 1, 2, 3, 4]),
        (["['a' 'b c']", "['missing']", "Missing"], ["b c", "missing", None], [1, 2, 3]),
        (["TRUE", "FALSE"], [True, False], [1, 2]),
        (["1, 3", "2"], [1, 2, 3], [1, 2, 1]),
        (["[-inf ~ 30)", "[30 ~ +inf)", "nan"], [29.9, 30, None], [1, 2, 3]),
        (["x:<30", "x:30-39", "x: >=40"], [29, 30, 40], [1, 2, 3]),
        (["x < 30", "x => 30"], [29, 30], [1, 2]),
        (["\uff1c\uff12\uff0e\uff15", "2.5+"], [2.4, 2.5], [1, 2]),
        (["[18-25]", "[26-35]"], [25, 26], [1, 2]),
        (["<18years", "18 to 64 years old", "65 plus"], [17, 18, 65, 66], [1, 2, 3, 3]),
        (["< 7 mmol/L", ">= 7 mmol/L"], [6.9, 7], [1, 2]),
        (["< 15.000", "15.000 - <20.000,5", ">= 20.000,5"], [16, 15_000, 20_000.5], [1, 2, 3]),
        (["< 5", ">= 5", "-9,999, -8,888"], [-9, 888, -9999, -8888], [1, 2, 3, 3]),
        (["x< 30, _MISSING_, _UNKNOWN_", "30<= x"], [29, None, 30], [1, 1, 2]),
        (
            ["yes, listed%,%no", "maybe, later", "a%,%missing"],
            ["yes, listed", "no", "maybe, later", None],
            [1, 1, 2, 3],
        ),
        (["a", "b", "_MISSING_", "_UNKNOWN_"], ["a", None, "z"], [1, 3, 4]),
        (["a", "Unknown", "<NA>", "(Other)"], ["Unknown", None, "z"], [2, 3, 4]),
        (["Tier 1", "Tier 2, A1", "B1, 4x4", "36 months"], ["Tier 1", "A1", "4x4", "36 months"], [1, 2, 3, 4]),
        (['"1"', '"2", "18-25"'], ["1", "2", "18-25"], [1, 2, 2]),
    ],
)
def test_ranges_and_levels_as_people_write_them(lines, values, points):
    assert quietly(table(*lines)).points({"x": values}, on_unseen="ignore").tolist() == points


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["< 10", "20+"], "Cell B3 ('20+') leaves a gap after cell B2 ('< 10')"),
        (["< 10", "> 10"], "Cell B3 ('> 10') leaves a gap"),
        (["0-0.1", "0.1-0.2", "0.3-0.4"], "Cell B3 ('0.1-0.2') and cell B2 ('0-0.1') share an end"),
        (["<= 10", ">= 10"], "Cell B3 ('>= 10') overlaps cell B2"),
        (["< 10", "< 20", ">= 20"], "Cell B3 ('< 20') overlaps cell B2"),
        (["0-10", "5", "11+"], "Cell B3 ('5') overlaps cell B2"),
        ([">= 65"], "Cell B2 ('>= 65') leaves a gap below 65"),
        (["yes"], "Cell B2 ('yes') is the only line"),
        (["a; b", "b"], "Cell B3 ('b') overlaps cell B2"),
        (["< 5", ">= 5", "missing", "NA"], "Cell B5 ('NA') overlaps cell B4"),
        (["< 20", "2O-30", "> 30"], "Cell B3 ('2O-30') is not a range"),
        (["0", "05-Jan", "6+"], "Cell B3 ('05-Jan') is a single date"),
        (["< 30%", ">= 30%"], "Cell B2 ('< 30%') looks like a range"),
        (["< 6 months", ">= 6 years"], "Cell B3 ('>= 6 years') has another unit"),
        (["30-20", "31+"], "Cell B2 ('30-20') is a range that holds no value"),
        (["own or rent", "family"], "Cell B2 ('own or rent') may be one level or several"),
        (["yes, listed; no", "maybe"], "Cell B2 ('yes, listed; no') may be one level or several"),
        (["own", "Unknown/Missing"], "Cell B3 ('Unknown/Missing') may be one level or several"),
        (["< 5", ">= 5", "-9,999"], "Cell B4 ('-9,999') may be one number or several"),
        (["< 5", ">= 5", "missing", "other"], "Cell B5 ('other') takes all other values"),
        (["0", "1-4", "5 lakh"], "Cell B4 ('5 lakh') holds the word 'lakh'"),
        (["{a, b} and 70 more", "c"], "Cell B2 ('{a, b} and 70 more') leaves out some of its levels"),
    ],
)
def test_gaps_overlaps_and_doubts_are_refused_with_the_cell_named(lines, message, tmp_path):
    pl.DataFrame(table(*lines)).write_csv(tmp_path / "card.csv")
    with pytest.raises(InputError, match=re.escape(message)):
        import_table(tmp_path / "card.csv")


@pytest.mark.parametrize(
    "amount",
    [f"5 {word}" for word in ("mln", "mil", "Mio", "Mio.", "MM", "mm", "B", "G", "lakh", "crore", "Tsd", "dozen", "万")]
    + ["5M", "5bn", "$5 grand", "5 eur mln", "5 x10^9/L"],
)
def test_a_word_that_may_change_a_number_is_refused(amount):
    with pytest.raises(InputError, match=re.escape(f"Row 1 of 'range' ('< {amount}')")):
        import_table(table(f"< {amount}", f">= {amount}"))


def test_a_word_of_the_columns_name_is_its_unit():
    card = {"feature": ["sales_mln", ""], "range": ["< 5 mln", ">= 5 mln"], "points": [1, 2]}
    assert import_table(card).points({"sales_mln": [4.9, 5]}).tolist() == [1, 2]


@pytest.mark.parametrize(
    "lines",
    [
        ["age:<30", "age:>=30"],
        ["[<30]", "[30+]"],
        ["18 bis 25", "26 bis 35"],
        ["bis 29", "ab 30"],
        ["0", "1", "2 und mehr"],
        ["30岁以下", "30岁以上"],
        ["..30", "31.."],
        ["≦30", "≧31"],
        ["18_25", "26_35"],
        ['< 5"', '>= 5"'],
    ],
)
def test_a_range_that_is_not_understood_is_a_level_only_if_declared(lines):
    with pytest.raises(InputError, match="Row . of 'range' .* looks like a range"):
        import_table(table(*lines))
    levels = [line.strip("[]") for line in lines]
    assert import_table(table(*lines), categorical_features=["x"]).points({"x": levels}).tolist()[:2] == [1, 2]


@pytest.mark.parametrize("ends", [("a", "f"), ("NA", "25"), ("1 mln", ""), ("", "NaN"), ("6 months", "2 years")])
def test_two_columns_that_are_not_the_ends_of_a_range_are_refused(ends):
    card = {"feature": ["x", "x"], "from": [ends[0], "26"], "to": [ends[1], ""], "points": [1, 2]}
    with pytest.raises(InputError, match="Row 1 of '(from|to)'"):
        import_table(card)


def test_each_end_in_a_column_of_its_own_is_read_by_its_own_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "card.xlsx") as book:
        sheet = book.add_worksheet()
        rows = [
            ["feature", "from", "to", "points"],
            ["x", "", 1.125, 1],
            ["x", 1.125, "2.500", 2],
            ["x", "2.500", "", 3],
        ]
        for row, cells in enumerate(rows):
            sheet.write_row(row, 0, cells)
    model = import_table(tmp_path / "card.xlsx", closed="left", decimal=",")
    assert model.points({"x": [1, 3, 2500]}).tolist() == [1, 2, 3]
    (tmp_path / "card.csv").write_text("feature,from,to,points\nx,,24.0,1\nx,25.0,,2\n")
    assert quietly(tmp_path / "card.csv").points({"x": [24, 25]}).tolist() == [1, 2]


def test_a_name_is_the_same_however_its_accents_are_encoded():
    card = table("< 5", ">= 5") | {"feature": ["\u00e2ge", "a\u0302ge"]}
    assert import_table(card).points({"\u00e2ge": [4, 5]}).tolist() == [1, 2]


def test_a_word_for_missing_also_takes_a_level_that_is_so_called():
    rows = {"x": ["EU", "NA", None, "Asia"] * 2}
    model = quietly(table("EU", "NA", "other"), rows, [1, 1, 0, 0, 1, 0, 1, 0], **SCALE)
    assert model.points(rows).tolist() == [1, 2, 2, 3] * 2


def test_closed_says_which_line_holds_a_shared_end_but_hides_no_gap():
    card = {"variable": ["x"] * 3, "from": [None, 25, 35], "to": [25, 35, None], "points": [1, 2, 3]}
    assert [import_table(card, closed=side).points({"x": [25, 35]}).tolist() for side in ("left", "right")] == [
        [2, 3],
        [1, 2],
    ]
    with pytest.raises(InputError, match="Row 3 of 'range' .* leaves a gap"):
        import_table(table("0-0.1", "0.1-0.2", "0.3-0.4"), closed="left")


def test_rows_must_all_have_a_line_and_settle_the_spelling():
    y = [0, 1] * 4
    for lines, values, message in [
        (["< 5", ">= 5"], [1, None], "none for missing values"),
        (["a", "b"], ["a", "c"], "none for 'c'"),
        (["0-5", "6+"], [-1, 7], "none for values such as -1"),
        (["0-5", "6+"], [5.5, 7], "none for values such as 5.5"),
    ]:
        with pytest.raises(InputError, match=message):
            import_table(table(*lines), {"x": values * 4}, y, **SCALE)
    with pytest.warns(DataWarning, match="No row has 'onw'"):
        import_table(table("onw", "rent", "other"), {"x": ["own", "rent"] * 4}, y, **SCALE)
    rows = {"X": ["own", "rent", "18-25", "a, b"] * 2}
    model = import_table(table("Own or RENT", "18-25", "a, b"), rows, [1, 1, 0, 0, 1, 0, 1, 0], **SCALE)
    assert model.points(rows).tolist() == [1, 1, 2, 3] * 2


def test_a_declared_direction_is_checked():
    with pytest.raises(ConstraintError, match=r"Cell C4 \('16'\) after cell C3 \('5'\) breaks the direction"):
        incumbent(directions={"age": "increasing"})
    with pytest.raises(ConstraintError, match="Row 3 of 'points'"):
        import_table(table("a", "b", "c") | {"points": [1, 5, 4]}, directions={"x": "decreasing"}, **SCALE)


def test_a_sheet_with_titles_merged_names_and_margins(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "card.xlsx") as book:
        book.add_worksheet().write_column(0, 0, range(99))
        sheet = book.add_worksheet()
        rows = [["Card, 2019"], [], ["Characteristic", "Band", "Score"], ["x"], ["", "< 0,5", 1.125], ["", "0,5+", 3]]
        for row, cells in enumerate([*rows, [], ["Approved in May"]], 1):
            sheet.write_row(row, 2, cells)
    assert import_table(tmp_path / "card.xlsx").score({"x": [0.4, 0.5]}).tolist() == [1.125, 3]
    with pytest.raises(InputError, match=r"Cell D6 \('< 0,5'\) looks like a range"):
        import_table(tmp_path / "card.xlsx", decimal=".")


def test_a_decimal_mark_is_never_guessed(tmp_path):
    (path := tmp_path / "card.csv").write_text("feature;range;points\nx;< 1.500;1\nx;>= 1.500;2\n")
    with pytest.raises(InputError, match="Cell B2 .* may be 1.500 or 1500"):
        import_table(path)
    assert [import_table(path, decimal=mark).points({"x": [9]})[0] for mark in ".,"] == [2, 1]
    path.write_text("feature,range,points\nx,< 1,500,1\nx,>= 1,500,2\n")
    with pytest.raises(InputError, match="Cell D2 .* has no heading"):
        import_table(path)
    path.write_text("feature,range,points,code\nx,< 20,000,1\nx,>= 20,000,2\n")
    with pytest.raises(InputError, match="Cell C2 .* looks like the end of a number"):
        import_table(path)


@pytest.mark.parametrize("form", ["frame", "csv", "xlsx"])
def test_the_points_own_decimals_do_not_settle_those_of_a_typed_range(form, tmp_path):
    card = pl.DataFrame({"feature": "x", "range": ["< 15.000", ">= 15.000"], "points": [1.125, 2.5]})
    card.write_csv(tmp_path / "csv")
    card.write_excel(tmp_path / "xlsx.xlsx")
    source = {"frame": card, "csv": tmp_path / "csv", "xlsx": tmp_path / "xlsx.xlsx"}[form]
    with pytest.raises(InputError, match="may be 15.000 or 15000"):
        import_table(source)
    assert import_table(source, decimal=".").score({"x": [16]})[0] == 2.5
    if form != "csv":  # in which no cell is stored as a number
        assert import_table(source, decimal=",").score({"x": [16]})[0] == 1.125


def test_input_past_a_limit_is_refused(tmp_path):
    (path := tmp_path / "card.csv").write_text("feature,range,points\n" + "x,a,1\n" * 100_000)
    with pytest.raises(InputError, match="more than 12,000 rows"):
        import_table(path)
    with pytest.raises(InputError, match="limit of 254 lines"):
        import_table(table(*(f"level {each}" for each in range(300))))


@pytest.mark.parametrize("kind", ["card_presented", "overridden"])
def test_a_cards_own_csv_gives_its_points(kind, tmp_path):
    model, frame = samples.model(kind), samples.hard_frame(kind)
    icpath.export_model(model, "csv", path=tmp_path / "card.csv")
    found = import_table(tmp_path / "card.csv")
    assert found.points(frame, on_unseen="ignore").tolist() == model.points(frame, on_unseen="ignore").tolist()


def test_optbinnings_table_gives_its_own_scores():
    scores, rows, codes = pl.read_csv(OPTBINNING / "scores.csv"), LOANS[:150], {"special_values": [-1]}
    assert import_table(OPTBINNING / "whole.csv", **codes).points(rows).tolist() == scores["whole"].to_list()
    frame = pd.read_csv(OPTBINNING / "whole.csv")
    frame["Bin"] = [np.array(re.findall("'(.*?)'", text)) if "'" in text else text for text in frame["Bin"]]
    assert import_table(frame, **codes).points(rows).tolist() == scores["whole"].to_list()

    np.testing.assert_allclose(import_table(OPTBINNING / "fractional.csv", **codes).score(rows), scores["fractional"])
    scaled = import_table(OPTBINNING / "fractional.csv", LOANS, "outcome", pos_label="bad", **codes, **SCALE)
    np.testing.assert_allclose(scaled.predict_proba(rows)[:, 0], scores["fractional_risk"])
    total = eval(scaled.changes[-1].description.partition("The total is ")[2][:-1], {"score": scaled.score(rows)})
    np.testing.assert_allclose(total, scores["fractional"])
    assert np.abs(icpath.scorecard(scaled, LOANS).points(rows) - total).max() < 4


def test_what_optbinnings_table_leaves_out_gets_a_message():
    with pytest.warns(DataWarning, match="names no code"):
        import_table(OPTBINNING / "whole.csv")
    with pytest.raises(InputError, match="has rows, but names no code"):
        import_table(OPTBINNING / "fractional.csv")
    with pytest.warns(DataWarning, match="rounds its cuts"):
        import_table(OPTBINNING / "short_cuts.csv", special_values=[-1])
    with pytest.warns(DataWarning, match="but the table counts"):
        import_table(OPTBINNING / "short_cuts.csv", LOANS, "outcome", pos_label="bad", special_values=[-1])


def test_the_command(command):
    loans = samples.EXAMPLES / "loans.csv"
    options = ["--target=outcome", "--positive=bad", "--directions=income=decreasing", "--reason=In use", "--json"]
    printed = json.loads(command("import", INCUMBENT, loans, *options, "-o", "card.json").out)
    assert printed["changes"][0]["reason"] == "In use"
    assert str(icpath.load("card.json")) == str(incumbent(directions={"income": "decreasing"}, reason="In use"))
    command("import", OPTBINNING / "whole.csv", "--special-values=-1", "-o", "bare.json")
    scored = pl.read_csv(command("predict", "bare.json", loans).out.encode())
    assert scored.columns == ["points"]
    assert scored["points"][:150].to_list() == pl.read_csv(OPTBINNING / "scores.csv")["whole"].to_list()
    command("refit", "bare.json", loans, fails="Import it with labelled rows")
    command("import", INCUMBENT, loans, fails="--target")
    command("import", INCUMBENT, "--pdo=20", fails="needs all of")


def test_a_level_called_other_does_not_silently_take_a_forgotten_one_along():
    table = pl.DataFrame({"feature": ["home"] * 2, "bin": ["own, mortgage", "Other"], "points": [20, 5]})
    rows = LOANS.with_columns(pl.col("home").replace({"rent": "Other"}))
    with pytest.warns(DataWarning, match="'Other' is a level, but its line also takes 'family'"):
        icpath.import_table(table, rows, "outcome", pos_label="bad")


def test_a_scale_that_was_fitted_to_the_rows_does_not_flatter_their_order():
    card = incumbent()
    assert "flatter" not in icpath.compare("age", card, LOANS, accept=0.7).summary
    assert "flatter the second" in icpath.compare("age", icpath.refit(card, LOANS), LOANS, accept=0.7).summary
    with pytest.raises(InputError, match="Put 'age' first"):
        icpath.compare(card, "age", LOANS)
