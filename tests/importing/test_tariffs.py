"""Tables of relativities, as an actuary types them and as we export them."""

import ast
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import icpath
from icpath import DataWarning, InputError, export_model, import_table
from icpath.cli.main import run

EXAMPLES = Path(__file__).parents[2] / "examples"
STORED = Path(__file__).parents[1] / "released" / "format_2"
TYPED, MOTOR = EXAMPLES / "relativities.csv", icpath.read_table(EXAMPLES / "motor.csv")
FLAGS = np.c_[
    MOTOR["driver_age"] < 25, MOTOR["driver_age"].is_between(25, 39), MOTOR["car_age"] < 5, MOTOR["use"] == "business"
]
PRICES = 700 * np.where(FLAGS, [2, 1.3, 1.2, 1.15], 1).prod(axis=1) * MOTOR["years"].to_numpy()


def small(*values, heading="multiplier"):
    return {"feature": ["base", "x", "x"], "range": ["", "< 5", "5+"], heading: values}


def test_a_price_is_the_base_times_the_multipliers_times_the_exposure():
    for rows in [(), (MOTOR, "cost")]:
        tariff = import_table(TYPED, *rows, exposure="years")
        assert tariff.predict(MOTOR) == pytest.approx(PRICES, rel=1e-11)
        assert {700, 2, 1.3, 1.2, 1.15, 1} <= set(tariff.table()["multiplier"])
    assert f"is {MOTOR['cost'].sum() / PRICES.sum():.3g} times" in tariff.changes[1].description


def test_a_refit_is_the_glm_on_the_tables_lines_and_keeps_its_base_levels():
    table = pl.read_csv(TYPED).with_columns(relativity=pl.Series([1.2, 1, 0.7, 0.5, 1, 0.9, 1, 1.15]))
    refitted = icpath.refit(import_table(table, MOTOR, "claims", exposure="years"), MOTOR)
    design, years = sm.add_constant(FLAGS * 1.0), MOTOR["years"].to_numpy()
    glm = sm.GLM(MOTOR["claims"].to_numpy(), design, sm.families.Poisson(), exposure=years).fit()
    assert refitted.predict(MOTOR) == pytest.approx(glm.fittedvalues, rel=1e-5)
    assert refitted.table().filter(multiplier=1)["line"].to_list() == [
        "driver_age < 25",
        "car_age < 5",
        "use in {private}",
    ]


@pytest.mark.filterwarnings("ignore:The rows' .* times what the table gives", "ignore:Set aside")
@pytest.mark.parametrize(
    ("target", "options", "loss"),
    [
        ("claims", {"exposure": "years"}, "poisson"),
        ("cost", {"exposure": "years"}, "tweedie"),
        ("cost", {"exposure": "claims"}, "gamma"),
        ("cost", {"exposure": "years", "loss": "poisson"}, "poisson"),
    ],
)
def test_the_loss_suits_the_target_and_is_recorded(target, options, loss):
    tariff = import_table(TYPED, MOTOR, target, **options)
    assert tariff.settings["loss"] == loss and f"the {loss} loss" in tariff.changes[1].description


def test_a_tariff_of_something_else_than_the_target_warns():
    with pytest.warns(DataWarning, match="claims is 0.000.* times what the table gives"):
        import_table(TYPED, MOTOR, "claims", exposure="years")


def test_with_rows_it_is_reviewed_like_any_tariff(tmp_path):
    tariff = import_table(TYPED, MOTOR, "cost", exposure="years")
    assert "actual over expected is 1.29" in icpath.audit(tariff, MOTOR).findings[0]
    edited = icpath.refit(tariff, MOTOR, changes=[icpath.AddCut("driver_age", 30)])
    assert "second model is clearly better" in icpath.compare(tariff, edited, MOTOR).summary
    icpath.write_report(tariff, MOTOR, path=tmp_path / "report.html")
    assert "1.1500" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("table", "options", "prices"),
    [
        (small("£1,200.50", "x 1.5", "\u00d70.5", heading="Factor"), {}, [1800.75, 600.25]),
        (small(1, 300, 450), {}, [300, 450]),
        (small(3, 2, 1, heading="Rel") | {"score": [1, 1, 0]}, {"columns": {"multiplier": "Rel"}}, [6, 3]),
    ],
)
def test_other_ways_to_type_one(table, options, prices):
    assert import_table(table, **options).predict({"x": [1, 9]}) == pytest.approx(prices)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (small(100, 0, 1), {}, "Row 2 .* must be above 0"),
        (small(100, 1, -0.1), {}, "Row 3 .* must be above 0"),
        (small(100, "25%", "0%"), {}, "Row 2 .* is in percent"),
        (small(100, 1, "+0.25"), {}, "Row 3 .* is an amount to add"),
        (small(100, 1, "$5"), {}, "Row 3 .* is an amount to add"),
        (small(300, 125, 100), {}, "Row 2 .* looks like a percentage or an amount"),
        ({name: own[1:] for name, own in small(1, 2, 1).items()}, {}, "needs its base rate"),
        (small(1, 2, 1, heading="points"), {"exposure": "years"}, "exposure does not apply to points"),
        (small(1, 2, 1, heading="hazard ratio"), {}, "hazard ratios and not points"),
        (small(1, 2, 1), {"exposure": "x"}, "column of its own"),
        (small(1, 2, 1), {"loss": "huber"}, "poisson"),
        (small(1, 2, 1), {"base_score": 600, "base_odds": 50, "pdo": 20}, "scale does not apply to a tariff"),
    ],
)
def test_what_is_no_multiplier_is_refused_by_name(table, options, cause):
    with pytest.raises(InputError, match=cause):
        import_table(table, **options)


def test_our_own_table_never_loses_its_exposure_or_offset_silently(tmp_path):
    tariff = import_table(TYPED, exposure="years")
    with pytest.raises(InputError, match="exposure is 'years', not 'claims'"):
        import_table(tariff.table(), exposure="claims")
    tariff.table().drop("exposure").write_csv(tmp_path / "old.csv")  # as release 1.1 wrote it
    with pytest.raises(InputError, match="For a tariff give exposure"):
        import_table(tmp_path / "old.csv")
    assert import_table(tmp_path / "old.csv", exposure="years").predict(MOTOR) == pytest.approx(PRICES)

    with_offset = icpath.load(STORED / "quantile.json").table()
    with pytest.raises(InputError, match="names the model's offset"):
        import_table(with_offset)
    with_offset.drop("offset").write_csv(tmp_path / "old.csv")
    with pytest.warns(DataWarning, match="does not say whether its model had an exposure or an offset"):
        import_table(tmp_path / "old.csv")
    with pytest.raises(InputError, match="hazard ratios"):
        import_table(icpath.load(STORED / "survival.json").table())


def test_a_multiplier_that_was_typed_over_is_not_passed_over():
    edited = import_table(TYPED).table().with_columns(pl.col("multiplier").replace(1.15, 1.5))
    with pytest.raises(InputError, match="does not agree"):
        import_table(edited)
    assert 1.5 in import_table(edited.drop("score")).table()["multiplier"]


def test_the_workbook_of_a_table_without_rows_takes_them_later(tmp_path):
    export_model(import_table(TYPED, exposure="years"), "xlsx", path=tmp_path / "tariff.xlsx")
    assert import_table(tmp_path / "tariff.xlsx", MOTOR, "cost").predict(MOTOR) == pytest.approx(PRICES)
    rated = import_table(tmp_path / "tariff.xlsx", sheet="Rating")
    assert rated.predict(MOTOR) == pytest.approx(PRICES) and len(rated.changes) == 1


def test_a_rating_table_brings_back_hundreds_of_levels_but_no_slope(tmp_path):
    rows, options = MOTOR.drop("cost"), {"loss": "poisson", "exposure": "years"}
    tariff = icpath.ICPRuleRegressor(**options, include=["postcode"]).fit(rows, "claims").model_
    assert export_model(tariff, "rating", path=tmp_path / "rating.csv").count("postcode,level") > 255
    assert import_table(tmp_path / "rating.csv").predict(rows) == pytest.approx(tariff.predict(rows), rel=1e-10)
    sloped = icpath.ICPRuleRegressor(**options, slopes=True, max_rules=3).fit(rows, "claims").model_
    export_model(sloped, "rating", path=tmp_path / "rating.csv")
    with pytest.raises(InputError, match="driver_age.* has a pair or a slope"):
        import_table(tmp_path / "rating.csv")


def test_an_apostrophe_that_is_part_of_a_name_stays(tmp_path):
    tariff = import_table({"feature": ["base", "''+1", ""], "range": ["", "a", "b"], "factor": [10, 2, 3]})
    export_model(tariff, "rating", path=tmp_path / "rating.csv")
    for source in (tariff.table(), tmp_path / "rating.csv"):
        assert import_table(source).predict({"''+1": ["a", "b"]}) == pytest.approx([20, 30])


def test_the_command_imports_a_tariff(tmp_path, capsys):
    flags = ["--target", "cost", "--exposure", "Years", "--json", "-o", str(tmp_path / "tariff.json")]
    assert not run(["import", str(TYPED), str(EXAMPLES / "motor.csv"), *flags])
    assert json.loads(capsys.readouterr().out)["table"][0]["exposure"] == "years"
    assert icpath.load(tmp_path / "tariff.json").predict(MOTOR) == pytest.approx(PRICES)


def test_the_proposed_columns_keep_a_tariff_one_and_the_users_own_overrule_a_heading():
    sheet = {"Name": ["base", "x", "x"], "Band": ["", "< 5", "5+"], "Rel. 2024": [10, 2, 3]}
    with pytest.raises(InputError, match="'multiplier': 'Rel. 2024'") as refusal:
        import_table(sheet)
    columns = ast.literal_eval(str(refusal.value).partition("columns=")[2].removesuffix("."))
    assert import_table(sheet, columns=columns).predict({"x": [1, 9]}) == pytest.approx([20, 30])
    card = import_table(small(10, 2, 3, heading="Factor"), columns={"points": "Factor"})
    assert card.points({"x": [1, 9]}).tolist() == [12, 13]
