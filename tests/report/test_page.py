import base64
import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
import samples
from numpy.testing import assert_allclose
from reading import cuts_of
from sklearn.metrics import roc_curve

import icpath
from icpath import write_report


@pytest.mark.parametrize(
    "kind",
    ["awkward", "awkward_classes", "overridden", "bedside", "tariff", "quantile", "hinge", "empty", "ramp_pairs"],
)
def test_the_page_in_a_browser(kind, browser, tmp_path):
    model, path = samples.model(kind), tmp_path / "report.html"
    by = [samples.AWKWARD_NAMES[name] if "awkward" in kind else name for name in ("job", "opened")]
    write_report(model, samples.rows_for(kind), path=path, by=by, title="<b>Q&A</b>")
    page, trouble, requests = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda each: trouble.append(each))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    assert not trouble and [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.inner_text("h1") == "<b>Q&A</b>" and page.locator("script, b, img:not([alt])").count() == 0
    cells = {text.removesuffix(" *") for text in page.locator("section.wide td.text").all_text_contents()}
    lines = model.table().drop_nulls("feature")["line"]
    assert {
        re.sub(r"^(\S+) in {true}$", r"\1: yes", re.sub(r"^(\S+) in {false}$", r"\1: no", line)) for line in lines
    } <= cells
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) > len({rule.features for rule in model.rules if len(rule.features) == 1}) and all(widths)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    text = page.inner_text("body")
    assert "These are the training rows" in text and f"icpath {icpath.__version__}" in text
    assert all(change.description in text and change.reason in text for change in model.changes)
    if kind == "awkward":
        pictures = "".join(
            base64.b64decode(each).decode() for each in re.findall(r'base64,([^"]+)', path.read_text(encoding="utf-8"))
        )
        assert "&lt;/script&gt;&lt;img" in pictures and "<script" not in pictures and "<img" not in pictures
        assert "it's; DROP TABLE t --" in text and "{{7*7}}" in text


def test_other_rows_are_not_called_the_training_rows_and_a_shift_is_flagged(tmp_path):
    frame = samples.applicants(seed=1)
    write_report(samples.model("binary"), frame.with_columns(frame["age"] // 2), path=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "These are the training rows" not in page and "age is strongly shifted" in page


def test_a_model_of_no_profession_is_also_given_in_words(tmp_path):
    write_report(samples.model("hinge"), samples.rows_for("hinge"), path=tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<li>Where ") == len(
        samples.model("hinge").rules
    )


@pytest.fixture
def axes():
    figure, own = plt.subplots()
    yield own
    figure.canvas.draw()
    plt.close(figure)


def test_dollar_signs_and_markup_stay_text_in_a_plot(axes):
    icpath.plot_feature(samples.model("awkward"), "<script>$x^2$", ax=axes)
    with plt.rc_context({"svg.fonttype": "none"}):
        axes.figure.savefig(svg := io.StringIO(), format="svg")
    assert ">&lt;script&gt;$x^2$</text>" in svg.getvalue()


def test_a_step_curve_has_the_models_cuts_and_its_special_values(axes):
    model = samples.model("binary")
    assert icpath.plot_feature(model, "arrears", samples.rows_for(""), ax=axes) is axes
    assert axes.patches[0].get_data().edges[1:-1].tolist() == cuts_of(model, "arrears")
    assert [label.get_text() for label in axes.get_xticklabels()][-3:] == ["-1", "0", "missing"]
    assert axes.lines[0].get_ydata().tolist() == [
        model.contributions(samples.hard_rows("binary")[0] | {"arrears": code}, on_unseen="ignore")["arrears"][0]
        for code in (-1, 0, None)
    ]


def test_a_ramp_is_drawn_as_a_slope_through_its_knots(axes):
    model = samples.model("ramps")
    drawn = icpath.plot_feature(model, "income", ax=axes).lines[0].get_data()
    values = np.union1d(np.linspace(2000, 90_000, 50) + 0.5, np.add(cuts_of(model, "income"), 0.5))
    rows = samples.rows_for("ramps").head(len(values)).with_columns(income=values)
    assert_allclose(np.interp(values, *drawn), model.contributions(rows)["income"], atol=1e-9)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["awkward", "tariff", "scorecard", "ramp_pairs"])
def test_a_waterfall_ends_at_the_rows_score(kind, axes):
    model, row = samples.model(kind), samples.hard_rows(kind)[0]
    assert icpath.plot_waterfall(model, row, ax=axes) is axes
    assert axes.lines[0].get_xdata()[-1] == pytest.approx(
        (model.points if kind == "scorecard" else model.score)(row)[0]
    )


def test_the_roc_curve_is_scikit_learns(axes):
    model, frame = samples.model("binary"), samples.rows_for("")
    expected = roc_curve(frame["status"] == "bad", model.score(frame), drop_intermediate=False)
    assert_allclose(icpath.plot_roc(model, frame, ax=axes).lines[0].get_data(), expected[:2])


@pytest.mark.parametrize("kind", ["binary", "tariff", "quantile"])
def test_a_model_is_calibrated_on_its_own_rows(kind, axes):
    predicted, observed = np.array(
        icpath.plot_calibration(samples.model(kind), samples.rows_for(kind), ax=axes).lines[0].get_data(), dtype=float
    )
    assert len(predicted) >= 7 and np.abs(predicted - observed).max() < 0.15 * np.ptp(predicted)


def test_quality_against_size_and_the_descent(axes):
    frame = samples.rows_for("").select("age", "income", "amount")
    fitted = icpath.ICPRuleRegressor(max_rules=3).fit(frame, "amount")
    assert icpath.plot_sizes(fitted, frame, ax=axes).lines[0].get_ydata()[[0, 3]] == pytest.approx(
        [0, fitted.score(frame, frame["amount"])], abs=1e-9
    )
    assert icpath.plot_descent(fitted.solution_, ax=axes).lines[1].get_ydata()[-1] == pytest.approx(
        fitted.solution_.objective
    )
