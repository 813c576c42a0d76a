from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import samples

from icpath import ICPRuleClassifier, ICPRuleRegressor, audit
from icpath.rule_model import RuleModel, unwrap


@pytest.mark.parametrize("kind", samples.KINDS)
def test_a_model_passes_on_its_own_rows(kind):
    model, frame = samples.model(kind), samples.rows_for(kind)
    found = audit(model, frame)
    assert found.findings == () and found.constraints["holds"].all()
    is_rule = [term in model.rules for term in model.terms]
    assert found.rules["support"].filter(is_rule or pl.Series([], dtype=bool)).to_list() == pytest.approx(
        model.rule_matrix(frame).mean(axis=0).tolist()
    )
    assert found.price.constrained > 0 and not found.price.lacking


def test_a_rule_that_new_rows_turn_against_is_named():
    frame = samples.applicants(seed=1).with_columns(~pl.col("owner"))
    found = audit(samples.model("binary"), frame)
    (rule,) = found.rules.filter(~pl.col("agrees")).to_dicts()
    bad, owner = frame["status"] == "bad", frame["owner"]
    assert (rule["rule"], rule["rate"], rule["rate_elsewhere"]) == (
        "owner in {true}",
        pytest.approx(bad.filter(owner).mean()),
        pytest.approx(bad.filter(~owner).mean()),
    )
    assert "owner in {true} lowers the score, against its base rate" in " ".join(found.findings)


def test_broken_constraints_are_found():
    model = unwrap(samples.model("binary"))
    rules = tuple(replace(rule, coef=-rule.coef) if rule.features == ("grade",) else rule for rule in model.rules)
    found = audit(
        RuleModel(replace(model, terms=rules, limits=replace(model.limits, max_l1=1.0, max_features=2))),
        samples.rows_for(""),
    )
    assert {name for name, holds in found.constraints.rows() if not holds} == {
        "direction 'decreasing' of 'grade'",
        "max_features=2",
        "max_l1=1",
    }


@pytest.mark.parametrize("kind", [ICPRuleClassifier, ICPRuleRegressor])
def test_a_direction_that_the_data_contradicts_is_named_and_priced(kind):
    rng = np.random.default_rng(0)
    a, wrong, bowl = rng.normal(size=(3, 6000))
    X = pl.DataFrame(
        {"a": a, "b": a + rng.normal(size=6000), "wrong": wrong, "bowl": bowl, "noise": rng.normal(size=6000)}
    )
    y = (2 * a - X["b"].to_numpy() * 0.7 - wrong + np.abs(bowl) + rng.logistic(size=6000) > 1).astype(int)
    directions = dict.fromkeys(X.columns, "increasing") | {"bowl": "valley"}
    found = audit(kind(directions=directions).fit(X, y).model_, X, y)
    assert dict(found.contradictions.select("feature", "evidence").rows()) == {
        "wrong": "by itself",
        "b": "beside the other features",
    }
    assert found.price.constrained - found.price.free > 3 * found.price.standard_error
    assert "raise the held-out loss" in str(found)
