"""Published points for the time to an event: with labelled follow-up, or with a table of risks."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from statsmodels.duration.hazard_regression import PHReg

import icpath
from icpath import DataWarning, InputError, export_model, import_table
from icpath.cli.main import run

EXAMPLES = Path(__file__).parents[2] / "examples"
POINTS, RISKS, Y = EXAMPLES / "heart_score.csv", EXAMPLES / "heart_risks.csv", ("time", "event")
HEART = icpath.read_table(EXAMPLES / "heart.csv")
HEART = HEART.with_columns(HEART["time"] + np.random.default_rng(0).uniform(size=len(HEART)))  # without ties
SYMPTOMS = HEART["symptoms"].replace_strict({"marked": 1, "severe": 2}, default=0).to_numpy()
TOTALS = np.digitize(HEART["age"], [60, 75]) + 2 * (HEART["ejection"].to_numpy() < 30) + SYMPTOMS


def with_risks(*risks, heading="5-year risk"):
    return import_table(POINTS, risks={"Total": range(len(risks)), heading: risks})


@pytest.mark.parametrize("size", [1, 0.3])
def test_the_risks_are_those_of_a_cox_regression_on_the_total(size):
    score = import_table(pl.read_csv(POINTS).with_columns(pl.col("points") * size), HEART, Y)
    time, is_dead = HEART["time"].to_numpy(), (HEART["event"] == "dead").to_numpy()
    (slope,) = PHReg(time, TOTALS[:, None] * 1.0, is_dead).fit().params
    ratios = np.exp(slope * TOTALS)
    hazard = sum(1 / ratios[time >= each].sum() for each in time[is_dead & (time <= 24)])  # Breslow's
    assert score.survival(HEART, 24) == pytest.approx(np.exp(-hazard * ratios), abs=1e-6)
    assert size != 1 or score.points(HEART).tolist() == TOTALS.tolist()


@pytest.mark.parametrize("options", [{}, {"censored": ["alive", "transplant"]}, {"strata": "hospital"}])
def test_follow_up_is_read_as_in_a_fit(options):
    is_other = np.arange(len(HEART)) % 5 == 0
    rows = HEART.with_columns(event=pl.when(pl.Series(is_other)).then(pl.lit("transplant")).otherwise("event"))
    table = {"feature": ["ejection"] * 2, "range": ["<= 29", "> 29"], "points": [2, 0]}
    score = import_table(table, rows, Y, pos_label="dead", horizons=[12, 60], **options)
    fit = icpath.ICPRuleSurvival(pos_label="dead", ridge=0, candidates={"ejection": [29]}, **options)
    fitted = fit.fit(rows.select("ejection", *Y, *filter(None, [options.get("strata")])), Y).model_
    assert score.survival(rows, [12, 60]) == pytest.approx(fitted.survival(rows, [12, 60]), abs=1e-4)
    assert set(score.risk_table()["horizon"]) == {12, 60}


def test_with_rows_it_is_reviewed_like_any_score(tmp_path):
    score = import_table(POINTS, HEART, Y)
    assert icpath.audit(score, HEART).findings == ()
    assert "Harrell's C" in icpath.compare(score, icpath.refit(score, HEART), HEART).summary
    score.save(tmp_path / "score.json")
    assert icpath.load(tmp_path / "score.json") == score
    assert score.risk_table().select(pl.col("risk").is_between("low", "high", "none").all()).item()


def test_rows_that_run_against_the_points_are_refused():
    with pytest.raises(InputError, match="more points do not mean more risk"):
        import_table(pl.read_csv(POINTS).with_columns(-pl.col("points")), HEART, Y)


def test_a_printed_table_of_risks_gives_those_and_no_others(tmp_path):
    score = import_table(POINTS, risks=RISKS)
    printed = np.array([[6, 9, 12, 17, 23, 31, 41], [25, 34, 45, 57, 70, 82, 92]]).T[TOTALS]
    gap = np.abs(100 * (1 - score.survival(HEART, [12, 60])) - printed).max()
    assert gap < 0.5 and f"within {gap:.2f} percentage points" in score.changes[1].description
    for asked in (lambda: score.survival(HEART, 6), lambda: export_model(score, "sql", horizons=[24])):
        with pytest.raises(InputError, match="risks only by 12, 60"):
            asked()
    with pytest.raises(InputError, match="Import it with labelled rows"):
        icpath.audit(score, HEART, Y)
    score.save(tmp_path / "score.json")
    assert icpath.load(tmp_path / "score.json") == score


def test_our_own_csv_brings_its_risks_and_groups(tmp_path):
    model = icpath.ICPRuleSurvival(max_rules=4).fit(HEART, Y).model_
    score = icpath.bedside_score(model, HEART, max_points=3, horizons=[12, 60])
    export_model(score, "csv", path=tmp_path / "score.csv")
    for found in (import_table(tmp_path / "score.csv"), import_table(score.table(), risks=score.risk_table())):
        assert found.survival(HEART, [12, 60]) == pytest.approx(score.survival(HEART, [12, 60]), abs=1e-9)
        assert found.risk_group(HEART).tolist() == score.risk_group(HEART).tolist()
    with pytest.warns(DataWarning, match="those of the rows, and not the table's own"):
        import_table(tmp_path / "score.csv", HEART, Y)


def test_risks_that_are_not_the_tables_are_told():
    with pytest.warns(DataWarning, match="total 3 has 1.* by 5, and in the table 20.0%"):
        with_risks(0.06, 0.09, 0.12, 0.2, 0.23, 0.31, 0.41)
    with pytest.warns(DataWarning, match="total 3 has 0.* by 5, and in the table 1.2%"):
        with_risks(0.1, 0.2, 0.4, 1.2, 1.6, 3.2, 6.3, heading="Risk by 5 (%)")
    with pytest.warns(DataWarning, match="lacks risks for the totals 5.* 6"):
        with_risks(0.06, 0.09, 0.12, 0.17, 0.23)


@pytest.mark.parametrize(
    ("risks", "cause"),
    [
        ({"total": range(4), "5": [0.05, 0.06, 0.5, 0.55]}, "far from proportional hazards"),
        ({"total": [0, 1], "5-year survival": ["80%", "90%"]}, "heads the chance of no event"),
        ({"total": [0, 1], "5": ["90%", "80%"]}, "must rise with the total"),
        ({"total": [0, 1], "Risk by 5": [0.1, 0.2], "risk by 5": [0.2, 0.4]}, "heads two columns"),
        ({"total": [0, 1], "Risk by 5 (%)": [0.06, 0.12]}, "may be shares"),
        ({"total": [0, 1], "1": [0.2, 0.3], "5": [0.1, 0.2]}, "and with the horizon"),
        ({"total": [0, 1], "6 months": [0.1, 0.2], "10 years": [0.2, 0.4]}, "only in its one number"),
        ({"total": [0, 1], "5": [10, 20]}, "must hold one risk"),
        ({"total": ["0", "1-2"], "5": [0.1, 0.2]}, "one whole total"),
        ({"total": [0, 7], "5": [0.1, 0.2]}, "the points give 0 to 6"),
        ({"total": [0], "5": [0.1]}, "for two totals"),
        ({"total": [0, 1], "risk": [0.1, 0.2]}, "one for each horizon"),
    ],
)
def test_a_table_of_risks_that_cannot_be_held_is_refused(risks, cause):
    with pytest.raises(InputError, match=cause):
        import_table(POINTS, risks=risks)


def test_the_command_takes_follow_up_or_risks(tmp_path):
    start, rows = ["import", str(POINTS), "-o", str(tmp_path / "score.json")], EXAMPLES / "heart.csv"
    assert not run([*start, str(rows), "--target", "time", "--event", "event", "--positive", "dead", "--horizon", "24"])
    expected = import_table(POINTS, icpath.read_table(rows), Y, horizons=24)
    assert icpath.load(tmp_path / "score.json").risk_table().equals(expected.risk_table())
    assert not run([*start, "--risks", str(RISKS)])
    assert icpath.load(tmp_path / "score.json") == import_table(POINTS, risks=RISKS)
