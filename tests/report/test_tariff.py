"""An actuary's document, against a GLM."""

import functools
import html
import re

import numpy as np
import polars as pl
import pytest
import samples
import statsmodels.api as sm

import icpath
from icpath import ICPRuleRegressor

MOTOR = icpath.read_table(samples.EXAMPLES / "motor.csv")
ROLES = {
    "frequency": ("claims", "years", {"loss": "poisson"}, sm.families.Poisson()),
    "severity": ("cost", "claims", {"loss": "gamma"}, sm.families.Gamma(sm.families.links.Log())),
    "pure premium": ("cost", "years", {"loss": "tweedie"}, sm.families.Tweedie(var_power=1.5)),
}


def rows_for(role):
    target, exposure, *_ = ROLES[role]
    return MOTOR.select("driver_age", "use", target, exposure).filter(pl.col(exposure) > 0)


@functools.cache
def model(role, **options):
    target, exposure, own, _ = ROLES[role]
    return ICPRuleRegressor(exposure=exposure, max_rules=3, **own, **options).fit(rows_for(role), target).model_


@pytest.fixture
def written(tmp_path):
    """A report's text, and the other cells of the first row of any table that begins with each text."""

    def write(*given, **options):
        icpath.write_report(*given, path=tmp_path / "report.html", **options)
        page, rows = (tmp_path / "report.html").read_text(encoding="utf-8"), {}
        for row in re.findall(r"<tr.*</tr>", page):
            first, *others = (html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row))
            rows.setdefault(first, others)
        return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", "", page)), rows

    return write


def numbers(cell):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*\.?\d*", cell)]


@pytest.mark.parametrize("role", ROLES)
def test_its_figures_are_those_of_a_glm(role, written):
    target, exposure, _, family = ROLES[role]
    fitted, rows = model(role, ridge=0.0), rows_for(role)
    volume, matrix = rows[exposure].to_numpy(), sm.add_constant(np.asarray(fitted.rule_matrix(rows), dtype=float))
    glm = sm.GLM(rows[target].to_numpy() / volume, matrix, family, var_weights=volume).fit()
    quality = dict(icpath.audit(fitted, rows).quality.select("metric", "value").rows())
    assert list(quality) == ["deviance", "deviance explained", "Gini", "actual over expected"]
    assert quality["deviance"] == pytest.approx(glm.deviance / rows.height, rel=1e-6)
    assert quality["deviance explained"] == pytest.approx(1 - glm.deviance / glm.null_deviance, abs=1e-6)

    text, cells = written(fitted, rows)
    assert f"a model of {role}" in text and "R²" not in text and "Lift chart" in text
    assert numbers(cells[f"actual {role}"][0]) == pytest.approx([rows[target].sum() / volume.sum()], rel=2e-3)
    assert numbers(cells["deviance explained"][0])[0] == pytest.approx(100 * quality["deviance explained"], abs=0.05)
    assert ("Losses are not capped" in text) == (role != "frequency")


def test_relativities_have_their_base_exposure_and_interval(written):
    rows = rows_for("frequency")
    fitted, is_business = model("frequency"), (rows["use"] == "business").to_numpy()
    _, cells = written(fitted, rows)
    assert cells["use in {private}"][:2] == ["x 1.0000", "base"]
    _, mark, share, estimate, *_ = cells["use in {business}"]
    assert (mark, share) == ("", f"{rows['years'].filter(is_business).sum() / rows['years'].sum():.1%}")
    ages = [rule.features == ("driver_age",) for rule in fitted.rules]
    matrix = np.column_stack([is_business, np.ones(rows.height), np.asarray(fitted.rule_matrix(rows))[:, ages]])
    glm = sm.GLM(rows["claims"].to_numpy(), matrix, sm.families.Poisson(), exposure=rows["years"].to_numpy())
    glm = glm.fit(scale="X2")
    assert numbers(estimate) == pytest.approx(np.exp([glm.params[0], *glm.conf_int()[0]]), abs=0.01)

    line = icpath.audit(fitted, rows).by_line.filter(line="use in {business}")
    totals = rows["years"].to_numpy(), rows["claims"].to_numpy(), fitted.predict(rows)
    assert line.select("exposure", "actual", "expected").row(0) == pytest.approx(
        [is_business @ each for each in totals]
    )


def test_a_capped_premium_against_the_present_tariff(written):
    frequency = ICPRuleRegressor(loss="poisson", exposure="years", max_rules=4).fit(MOTOR.drop("cost"), "claims")
    premium = icpath.premium(frequency.model_, model("severity", cap=3000), MOTOR, "cost")
    rows = MOTOR.head(3000).with_columns(price=1200 * pl.col("years"))
    text, cells = written(premium, rows, against="price", samples={"quiet": rows.filter(claims=0)})
    assert cells["total cost, uncapped"] == [f"{rows['cost'].sum():,}", "0"]
    assert cells["these rows"][1] == str((rows["cost"] > 3000 * rows["claims"]).sum())
    assert "Dislocation" in text and "first is clearly better" not in text
    longest = max(premium.table()["levels"].drop_nulls(), key=len)
    assert longest.count(",") > 64 and longest in text


@pytest.mark.parametrize("estimator", [ICPRuleRegressor, icpath.ICPLinearRegressor])
def test_without_an_exposure_it_speaks_of_no_policies(estimator, written):
    cars = icpath.read_table(samples.EXAMPLES / "auto_mpg.csv").select("weight", "mpg")
    text, cells = written(estimator(loss="gamma").fit(cars, "mpg").model_, cars)
    assert "polic" not in text and "Large losses" not in text and "actual mean" in cells
