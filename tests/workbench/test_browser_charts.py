"""The page in Chromium: a chart, read as a person would by its own labels and grid, gives the model's values."""

import datetime as dt
import itertools
import re

import numpy as np
import polars as pl
import pytest

import icpath

GRADES = pl.Enum(["low", "fair", "good", "top"])
KINDS = ["steps", "ramps", "pairs", "card", "tariff", "tariff with pairs", "linear tariff"]
DRAWN = """(chart) => {
  const all = (selector, root = chart) => [...root.querySelectorAll(selector)];
  const numbers = (each, ...names) => names.map((name) => Number(each.getAttribute(name)));
  const grid = (each) => all("text", each).map((text) => [text.previousSibling.y1.baseVal.value, text.textContent]);
  return {
    grids: all(".grid").map(grid),
    path: chart.querySelector("path.effect")?.getAttribute("d"),
    curve: chart.querySelector("polyline.effect")?.getAttribute("points"),
    dots: all(".dot, .chosen").map((each) => numbers(each, "cx", "cy")),
    marks: all(".mark").map((each) => [...numbers(each, "x"), each.textContent]),
    names: all(".name").map((each) => [...numbers(each, "x"), each.querySelector("title").textContent]),
    cuts: all(".handle").map((each) => [each.transform.baseVal[0].matrix.e, each.getAttribute("aria-valuetext")]),
    bins: all(".bin:has(.observed)").map((each) => [
      each.querySelector("title").textContent.split("\\n")[0],
      ...numbers(each.querySelector(".observed"), "cx", "cy"),
      each.querySelector(".predicted").getPointAtLength(0).y,
    ]),
  };
}"""


def world(seed, kind, size=1500):
    """Rows with each kind of column, and a model of them."""
    rng = np.random.default_rng(seed)
    columns = {
        "few": rng.choice(np.sort(rng.choice(12, rng.integers(3, 10), replace=False)), size),
        "age": rng.integers(18, rng.integers(45, 90), size),
        "amount": rng.lognormal(rng.integers(-2, 9), rng.uniform(0.3, 1.5), size),
        "day": rng.integers(0, rng.choice([8, 900]), size),
        "job": rng.integers(0, 5, size),
        "grade": rng.integers(0, 4, size),
    }
    ranks = {name: np.sort(values).searchsorted(values) / size - 0.5 for name, values in columns.items()}
    score = sum(rng.choice([-1, 1]) * rng.uniform(1.2, 2.2) * each for each in ranks.values())
    if "pairs" in kind:
        score += 2.5 * ((ranks["few"] > 0) & (ranks["age"] > 0)) - 0.6
    is_missing, is_code, years = rng.random(size) < 0.1, rng.random(size) < 0.1, rng.uniform(0.2, 2, size)
    score += 0.8 * is_missing - 0.8 * is_code
    rows = pl.DataFrame(columns).with_columns(
        amount=pl.when(~pl.Series(is_missing)).then("amount"),
        age=pl.when(pl.Series(is_code)).then(-1).otherwise("age"),
        day=pl.date(2021, 3, 1) + pl.duration(days="day"),
        job=pl.Series(["cook", "nurse", "pilot", "clerk", "monk"]).gather(columns["job"]),
        grade=pl.Series(GRADES.categories, dtype=GRADES).gather(columns["grade"]),
    )
    options = {"special_values": {"age": [-1]}}
    if "linear" not in kind:
        options |= {"closed": ["left", "right"][rng.integers(2)], "max_conditions": 2 if "pairs" in kind else 1}
        options |= {"slopes": kind == "ramps" or "tariff" in kind}
    if "tariff" in kind:
        rows = rows.with_columns(years=years, y=rng.poisson(years * np.exp(score / 2)))
        estimator = icpath.ICPLinearRegressor if "linear" in kind else icpath.ICPRuleRegressor
        model = estimator(loss="poisson", exposure="years", **options).fit(rows, "y").model_
    else:
        rows = rows.with_columns(y=(score + rng.logistic(size=size) > 0).astype(int))
        model = icpath.ICPRuleClassifier(**options).fit(rows, "y").model_
    if kind == "card":
        return rows, icpath.scorecard(model, rows).presented(layout="spread")
    return rows, model.presented(base="largest") if kind == "tariff" else model


def number_of(text):
    """A label as a number, with a date in days."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return (dt.date.fromisoformat(text) - dt.date(1970, 1, 1)).days
    return float(text[:-1]) * {"%": 0.01, "K": 1e3, "M": 1e6}[text[-1]] if text[-1] in "%KM" else float(text)


class Upright:
    """An upright scale, known from its first and last grid lines."""

    def __init__(self, grid):
        (self.pixel, low), *_, (top, high) = grid
        self.low, self.per_pixel = number_of(low), (number_of(high) - number_of(low)) / (top - self.pixel)

    def shows(self, pixel, value, within=0.05):
        return abs(self.pixel + (value - self.low) / self.per_pixel - pixel) < within


def heights_at(path, x):
    """Of a path's strokes: one, or at a step two."""
    found = []
    for stroke in path.split("M")[1:]:
        points = [tuple(map(float, point.split(","))) for point in stroke.split("L")]
        for (left, first), (right, last) in itertools.pairwise(points):
            if left - 1e-3 <= x <= right + 1e-3 and right - left > 1e-3:
                found.append(np.interp(x, [left, right], [first, last]))
    assert found, f"Nothing is drawn at {x}."
    return found


def own_effect(model, rows, name, value):
    """What the feature adds at a value, less its half of any pairs, as the table writes it."""
    row = rows.drop_nulls().filter(pl.col("age") > 0)[0]
    if rows[name].dtype == pl.Date and value is not None:
        value = dt.datetime(1970, 1, 1) + dt.timedelta(value)
    row = row.with_columns(pl.lit(value).alias(name))
    values = model.term_matrix(row, on_unseen="ignore")[0]
    pairs = [
        term.coef * each
        for term, each in zip(model.terms, values, strict=True)
        if name in term.features[:2] and len(term.features) == 2
    ]
    score = model.contributions(row, on_unseen="ignore")[name][0] - sum(pairs) / 2
    if "points" in model.table().columns:
        return score * np.ptp(model.points(rows)) / -np.ptp(model.score(rows))
    return np.exp(score) if "years" in rows else score


def rows_in(rows, name, label):
    """Those that a bin's label names."""
    column = rows[name]
    if label == "missing":
        return column.is_null()
    if not (column.dtype.is_numeric() or column.dtype == pl.Date):
        return column == label
    column, (before, found, after) = column.to_physical(), label.partition(name)
    if not found:
        return column == float(label)
    holds = column != -1
    tests = {"<": column.lt, "<=": column.le, ">": column.gt, ">=": column.ge, "=": column.eq}
    if before:
        bound, sign = before.split()
        holds &= tests[sign.replace("<", ">")](number_of(bound))
    sign, bound = after.split()
    return holds & tests[sign](number_of(bound))


def check_effects(drawn, model, rows, name):
    scale, path, marks = Upright(drawn["grids"][0]), drawn["path"], [(x, number_of(text)) for x, text in drawn["marks"]]
    assert len(marks) + len(drawn["names"]) >= 3
    for x, value in marks:
        if value == -1 and name == "age":
            continue  # the special code has a bin of its own
        effect, heights = own_effect(model, rows, name, value), heights_at(path, x)
        dots = [y for at, y in drawn["dots"] if abs(at - x) < 1e-3]
        assert all(scale.shows(y, effect) for y in dots or heights), (name, value)
        assert any(scale.shows(y, effect) for y in heights), (name, value)
    is_paired = any(name in term.features and len(term.features) == 2 for term in model.terms)
    for x, text in drawn["names"]:
        if not (is_paired and text in ("missing", "(never met)")):  # a neutral line also evens out the pairs
            value = {"missing": None, "-1": -1, "(never met)": "spy"}.get(text, text)
            (height,) = heights_at(path, x)
            assert scale.shows(height, own_effect(model, rows, name, value)), (name, text)


def check_between_marks(drawn, model, rows, name, rng):
    """On an even axis of ranges, any point can be read, and each cut stands at its value."""
    (left, low), (right, high) = ((x, number_of(text)) for x, text in (drawn["marks"][0], drawn["marks"][-1]))
    for x in rng.uniform(left, right, 4):
        effect = own_effect(model, rows, name, float(np.interp(x, [left, right], [low, high])))
        assert Upright(drawn["grids"][0]).shows(heights_at(drawn["path"], x)[0], effect, within=0.5), name
    for x, text in drawn["cuts"]:
        assert x == pytest.approx(left + (number_of(text) - low) * (right - left) / (high - low), abs=0.05)


def check_outcomes(drawn, model, rows, name):
    scale, counted = Upright(drawn["grids"][-1]), 0
    expected = model.predict(rows) if "years" in rows else model.predict_proba(rows)[:, 1]
    for label, _, observed, predicted in drawn["bins"]:
        chosen = rows_in(rows, name, label).fill_null(False).to_numpy()
        volume = rows["years"].to_numpy()[chosen].sum() if "years" in rows else chosen.sum()
        assert scale.shows(observed, rows["y"].to_numpy()[chosen].sum() / volume), label
        assert scale.shows(predicted, expected[chosen].sum() / volume), label
        counted += chosen.sum()
    assert counted == rows.height


@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_each_point_of_a_chart_is_the_models_own_value(seed, serve, open_tab):
    rows, model = world(seed, KINDS[seed % len(KINDS)])
    model.save("model.json")
    rows.write_parquet("rows.parquet")
    tab = open_tab(serve("model.json", "rows.parquet", "-o", "out.json"))
    assert len(model.features) >= 4
    for name in model.features:
        tab.column(name)
        drawn = tab.page.locator(".chart").evaluate(DRAWN)
        check_effects(drawn, model, rows, name)
        check_outcomes(drawn, model, rows, name)
        if drawn["marks"] and " = " not in drawn["bins"][0][0] and "not even" not in tab.text("figcaption"):
            check_between_marks(drawn, model, rows, name, np.random.default_rng(seed))


def test_a_ramp_on_whole_numbers_has_each_value_and_its_rows_above_its_label(serve, open_tab):
    rng = np.random.default_rng(0)
    few = rng.integers(0, 6, 3000)
    rows = pl.DataFrame({"few": few, "age": 40, "years": 1.0, "y": rng.poisson(np.exp(-0.4 * few))})
    model = icpath.ICPRuleRegressor(loss="poisson", exposure="years", slopes=True).fit(rows.drop("age"), "y").model_
    model = icpath.refit(model, rows, changes=[icpath.SetCuts("few", [0, 5], slopes=True)])
    model.save("model.json")
    rows.write_parquet("rows.parquet")
    drawn = open_tab(serve("model.json", "rows.parquet", "-o", "out.json")).page.locator(".chart").evaluate(DRAWN)
    rates = model.predict(pl.DataFrame({"few": range(6), "years": 1.0}))
    base = model.table()["multiplier"][0]
    for (x, text), (_, middle, *_), rate in zip(drawn["marks"], drawn["bins"], rates, strict=True):
        assert middle == pytest.approx(x) and Upright(drawn["grids"][0]).shows(
            heights_at(drawn["path"], x)[0], rate / base
        ), text
    between = (drawn["marks"][0][0] + drawn["marks"][1][0]) / 2  # a straight slope of the score is a curve here
    rate = model.predict(pl.DataFrame({"few": 0.5, "years": 1.0}))[0]
    assert Upright(drawn["grids"][0]).shows(heights_at(drawn["path"], between)[0], rate / base)


def test_the_curve_of_cut_offs_is_that_of_the_models_own_points(loans, serve, open_tab):
    loans.card.save("card.json")
    tab = open_tab(serve("card.json", loans.path, "-o", "out.json"))
    tab.use("Decide")
    drawn = tab.page.locator(".chart").evaluate(DRAWN)
    points, is_bad = loans.card.points(loans.rows), (loans.rows["outcome"] == "bad").to_numpy()
    (left, _), *_, (right, _) = drawn["marks"]
    rates = {round((points >= each).mean(), 6): is_bad[points >= each].mean() for each in np.unique(points)}
    curve = [tuple(map(float, point.split(","))) for point in drawn["curve"].split()]
    assert len(curve) > 5 and len(drawn["dots"]) == 1
    for x, y in curve + drawn["dots"]:
        assert Upright(drawn["grids"][0]).shows(y, rates[round((x - left) / (right - left), 6)])
