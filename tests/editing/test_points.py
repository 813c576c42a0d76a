import itertools

import numpy as np
import polars as pl
import pytest
import samples
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reading import around, cuts_of, follows
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from icpath import (
    ICPRuleClassifier,
    InputError,
    OrderByStrength,
    alternatives,
    audit,
    bedside_score,
    compare,
    recalibrate,
    scorecard,
    validate,
)
from icpath.rule_model import unwrap


def test_points_are_on_the_stated_scale():
    frame = samples.rows_for("")
    card = scorecard(samples.model("binary"), frame, base_score=1000, base_odds=30, pdo=15)
    bad = card.predict_proba(frame)[:, 0]
    assert_allclose(card.points(frame), 1000 + 15 * np.log2((1 - bad) / bad / 30), atol=1e-6)
    assert np.abs(card.score(frame) - samples.model("binary").score(frame)).max() < 0.2


@pytest.mark.parametrize("kind", ["scorecard", "bedside"])
def test_the_cost_of_rounding_is_reported_truly(kind):
    frame = samples.rows_for("")
    before, after = (
        log_loss(frame["status"], samples.model(each).predict_proba(frame))
        for each in ("binary" if kind == "scorecard" else "pairs", kind)
    )
    assert f"from {before:.4f} to {after:.4f}" in str(samples.model(kind))


def test_a_bedside_score_prints_the_risk_of_each_total():
    model, frame = samples.model("bedside"), samples.rows_for("")
    printed = [line.split()[:2] for line in str(model).splitlines()]
    for total, risk in set(zip(model.points(frame), model.predict_proba(frame)[:, 1], strict=True)):
        assert not 0.005 <= risk <= 0.995 or [str(total), f"{risk:.1%}"] in printed


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 3, 5, None]),
    st.sampled_from(["increasing", "peak", "valley"]),
    st.sampled_from([1, 2]),
)
def test_points_add_up_and_keep_signs_shapes_and_limits(seed, max_points, direction, max_conditions):
    X, signal, rng = samples.random_table(seed)
    y = signal + rng.logistic(size=len(signal)) > 0
    model = (
        ICPRuleClassifier(max_rules=6, directions={"a": direction}, max_conditions=max_conditions, max_l1=5)
        .fit(X, y)
        .model_
    )
    whole = bedside_score(model, X, y, max_points=max_points) if max_points else scorecard(model, X, y, pdo=2)
    signs = {rule.conditions: np.sign(rule.coef) for rule in model.rules}
    assert all(np.sign(rule.coef) == signs[rule.conditions] for rule in whole.rules)
    assert sum(abs(rule.coef) for rule in whole.rules) <= 5 + 1e-9
    assert max_points is None or whole.table()["points"].abs().max() <= max_points
    whole = whole.presented(layout="plain")  # whose lines are the sums of their rules
    table = whole.table()
    added = [sum(round(rule.coef / unwrap(whole).points.unit) for rule in rules) for rules in whole.fired(X)]
    assert_array_equal(whole.points(X), table["points"][0] + np.array(added))
    values = around([*cuts_of(model, "a"), 9, -9])
    rows = X.head(30).drop("a").join(pl.DataFrame({"a": values}), how="cross", maintain_order="left_right")
    assert all(follows(direction, curve) for curve in whole.score(rows).reshape(30, -1))


def test_the_search_finds_the_best_whole_points():
    frame = samples.rows_for("").select("owner", "age", "opened", "branch", "status")
    model = (
        ICPRuleClassifier(max_rules=4, max_features=4, ridge=0, categorical_features=["branch"])
        .fit(frame, "status")
        .model_
    )
    assert len(model.features) == 4
    signed, y = model.rule_matrix(frame) * np.sign([rule.coef for rule in model.rules]), frame["status"]
    totals = ((signed @ points)[:, None] for points in itertools.product(range(4), repeat=4) if max(points) > 1)
    best = min(
        log_loss(
            y == "good", LogisticRegression(C=1e9, solver="newton-cholesky").fit(each, y == "good").predict_proba(each)
        )
        for each in totals
    )
    assert log_loss(y, bedside_score(model, frame, max_points=3).predict_proba(frame)) <= best + 1e-6


def test_an_order_by_strength_survives_rounding():
    frame = samples.rows_for("").select(*samples.FEATURES, "status")
    model = ICPRuleClassifier(pos_label="bad", max_rules=6, constraints=[OrderByStrength()]).fit(frame, "status").model_
    for whole in (scorecard(model, frame, pdo=3), bedside_score(model, frame)):
        assert dict(audit(whole, frame).constraints.rows())["OrderByStrength"]


@pytest.mark.parametrize("kind", ["hinge", "classes", "tariff"])
def test_only_log_odds_become_points(kind):
    with pytest.raises(InputError, match="two classes under log loss"):
        scorecard(samples.model(kind), samples.rows_for(kind))


@pytest.mark.parametrize(("event", "other"), [("bad", "good"), ("Default", "Paid"), ("died", "survived")])
def test_no_card_is_made_for_a_class_that_is_the_event_only_by_sorting_last(event, other):
    rng = np.random.default_rng(0)
    X = {"risk": rng.normal(size=400)}
    y = np.where(X["risk"] + rng.logistic(size=400) > 0, event, other)
    with pytest.raises(InputError, match=f"pos_label='{event}'"):
        scorecard(ICPRuleClassifier().fit(X, y).model_, X, y)
    meant = scorecard(ICPRuleClassifier(pos_label=other).fit(X, y).model_, X, y)
    assert meant.pos_label == other
    assert "optimism" in str(validate(meant, X, y, n_resamples=5))


def test_an_event_that_only_sorts_last_is_not_taken_for_the_bad_end():
    rng = np.random.default_rng(0)
    X = {"debt": rng.normal(size=600), "arrears": rng.normal(size=600)}
    y = np.where(X["debt"] + X["arrears"] + rng.logistic(size=600) > 0, "bad", "good")
    unnamed, named = (ICPRuleClassifier(pos_label=each).fit(X, y).model_ for each in (None, "bad"))
    assert unnamed.reasons(X, 1)["reason_1"].equals(named.reasons(X, 1)["reason_1"])
    score = bedside_score(unnamed, X, y)
    assert score.reasons(X, 1)["reason_1"].equals(score.reasons(X, 1, adverse="low")["reason_1"])
    negated = ICPRuleClassifier().fit(X, np.where(y == "bad", "not approved", "approved")).model_
    assert negated.reasons(X, 1)["reason_1"].equals(named.reasons(X, 1)["reason_1"])
    for job in (
        lambda: audit(unnamed, X, y, cutoff=0),
        lambda: recalibrate(unnamed, event_rate=0.05),
        lambda: compare(unnamed, unnamed, X, y, accept=0.5),
        lambda: alternatives(unnamed, X, y, by=X["debt"] > 0, accept=0.5),
    ):
        with pytest.raises(InputError, match="pos_label='bad'"):
            job()


@pytest.mark.parametrize(("bad", "good"), [("Charged Off", "Fully Paid"), ("B", "G"), ("fraud", "legit")])
def test_the_usual_outcome_is_not_taken_for_the_bad_one(bad, good):
    rng = np.random.default_rng(0)
    X = {"debt": rng.normal(size=600)}
    y = np.where(X["debt"] + rng.logistic(size=600) > 2, bad, good)
    with pytest.raises(InputError, match=f"pos_label='{bad}'"):
        scorecard(ICPRuleClassifier().fit(X, y).model_, X, y)
