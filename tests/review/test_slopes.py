"""Audits, comparisons and stability of models that have ramps."""

import re

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose

import icpath
from icpath import ICPRuleClassifier, ICPRuleRegressor, audit
from icpath.rule_model import unwrap


def test_a_ramp_that_new_rows_turn_against_is_named():
    model, frame = samples.model("ramps"), samples.rows_for("ramps").head(600)
    frame = frame.with_columns(income=4e8 / pl.col("income"))
    found = audit(model, frame)
    columns, bad = model.term_matrix(frame).T, (frame["status"] == "bad").to_numpy()
    assert_allclose(found.rules["support"], (columns > 0).mean(axis=1))
    agree = [term.coef * np.cov(values, bad)[0, 1] > 0 for term, values in zip(model.terms, columns, strict=True)]
    assert found.rules["agrees"].to_list() == agree
    assert re.search("The term from income .* the score, against its base rate", " ".join(found.findings))


@pytest.mark.parametrize("kind", [ICPRuleClassifier, ICPRuleRegressor])
def test_only_a_bend_that_the_data_contradicts_is_named_and_priced(kind):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.uniform(-2, 2, (3000, 3)), ["bowl", "straight", "dome"])
    bowl, straight, dome = X.to_numpy().T
    y = bowl**2 + straight + dome - dome**2 + rng.logistic(size=3000)
    y = y > 0 if kind is ICPRuleClassifier else y
    found = audit(kind(max_rules=10, directions="convex").fit(X, y).model_, X, y)
    assert found.contradictions["feature"].to_list() == ["dome"]
    assert found.price.constrained - found.price.free > 3 * found.price.standard_error


def test_the_price_is_found_with_slopes_on_both_sides():
    rng = np.random.default_rng(0)
    X = {"x": rng.uniform(0, 10, 1000)}
    y = X["x"] + rng.normal(size=1000) / 2
    price = audit(ICPRuleRegressor(max_rules=1, slopes=True).fit(X, y).model_, X, y).price
    assert max(price.constrained, price.free) < 0.3  # the noise has a variance of 0.25; one step leaves 2.3


def test_compared_lines_give_both_scores_at_both_ends():
    first, frame = samples.model("ramps"), samples.rows_for("ramps")
    second = icpath.scorecard(first, frame)
    lines = icpath.compare(first, second).lines.filter(pl.col("line").str.contains("< income <="))
    ends = np.array([line.split()[::4] for line in lines["line"]], dtype=float)
    assert lines["first_end"].drop_nulls().len() > 3
    for model, name in ((first, "first"), (second, "second")):
        for values, found in (
            (ends[:, 0] + 1e-6, lines[name]),
            (ends[:, 1], lines[f"{name}_end"].fill_null(lines[name])),
        ):
            rows = frame.head(len(values)).with_columns(income=values)
            assert_allclose(found, model.contributions(rows)["income"], atol=1e-8)


@pytest.mark.parametrize("kind", samples.RAMP_KINDS)
def test_stability_sees_a_shift_within_a_sloped_line(kind):
    model, frame = samples.model(kind), samples.rows_for(kind).drop("status", "claims")
    assert icpath.monitor(model, frame).features["psi"].max() < 1e-9
    low, high = unwrap(model).feature("age").cuts[:2]
    crowded = frame.with_columns(
        age=pl.when(pl.col("age").is_between(low + 1, high - 1)).then(high - 1).otherwise("age")
    )
    assert icpath.monitor(model, crowded).features.filter(feature="age")["psi"].item() > 0.25
