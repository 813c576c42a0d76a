"""The plots and the page of survival models and ordered classes."""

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
