"""The plots and the page of survival models and ordered classes."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from statsmodels.duration.survfunc import SurvfuncRight
from survival_samples import model, patients

import icpath

ROWS = patients(200, 1)


def test_each_risk_group_has_its_kaplan_meier_curve_and_numbers_at_risk():
    score = model("survival_points")
    axes, groups = icpath.plot_survival(score, ROWS), np.asarray(score.risk_group(ROWS))
    assert [line.get_label() for line in axes.lines] == ["low", "intermediate", "high"]
    texts = ["at risk"]
    for line in axes.lines:
        own = ROWS.filter(groups == line.get_label())
        best = SurvfuncRight(own["time"].to_numpy(), (own["status"] == "dead").to_numpy())
        assert_allclose(line.get_xydata()[1:-1], np.c_[best.surv_times, best.surv_prob], atol=1e-12)
        texts += [line.get_label(), *(str((own["time"] >= each).sum()) for each in axes.get_xticks())]
    assert [each.get_text() for each in axes.texts] == texts
    plt.close(axes.figure)
    with pytest.raises(icpath.InputError, match="Only a survival model has survival curves"):
        icpath.plot_survival(model("ordinal"), ROWS)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("strata_points", ["Uno's C by 90", "Survival by risk group", "Proportional hazards", "north: risk by 30"]),
        ("ordinal", ["concordance", "Proportional odds", "for at least severe", "odds ratio"]),
    ],
)
def test_the_page_in_a_browser(kind, expected, browser, tmp_path):
    icpath.write_report(model(kind), ROWS, path=tmp_path / "report.html", by="smoker")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    text = page.inner_text("body")
    assert [each for each in expected if each not in text] == [] and not {"nan", "inf", "None"} & set(
        page.locator("td").all_inner_texts()
    )
    assert min(page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")) > 0
    assert page.locator("img[alt*=Kaplan]").count() == (kind != "ordinal")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()


def test_a_survival_scores_document_gives_its_risks_by_the_printed_formula(browser, tmp_path):
    score, page = model("survival_points"), browser.new_page()
    icpath.write_report(score, ROWS, path=tmp_path / "report.html", about={"outcome": "death", "unit of time": "days"})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.inner_text("h1").endswith("for death") and re.search(
        r"death by [\d and]+ days", page.inner_text("#purpose")
    )
    baseline = page.locator("section", has_text="Baseline cumulative hazard")
    start, step = map(float, re.search(r"exp\((\S+) \+ (\S+) x total", baseline.inner_text()).groups())
    horizon, hazard = map(float, baseline.locator("tbody tr").first.locator("td").all_inner_texts())
    by_formula = np.exp(-hazard * np.exp(start + step * score.points(ROWS)))
    assert_allclose(by_formula, score.survival(ROWS, [horizon])[:, 0], atol=1e-3)
    page.close()
