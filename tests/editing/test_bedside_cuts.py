"""A bedside score chooses its cuts along with its points."""

import re

import numpy as np
import polars as pl
import pytest
import samples
from exhaustive import shortfall
from numpy.testing import assert_array_equal
from reading import around, cuts_of, follows
from scipy.special import expit

import icpath
from icpath import ICPRuleClassifier, ICPRuleSurvival, bedside_score


def test_exhaustive_search_seldom_finds_a_better_score_of_three_lines():
    found = np.array([shortfall(seed, 3) for seed in range(60)])
    assert found.min() > -1e-3  # or the brute force would have missed some
    assert np.mean(found > 0.1) <= 0.05


@pytest.fixture(scope="module")
def rows():
    """Age matters far more than the others, which suits few points badly."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.integers(20, 90, 4000) for name in ("age", "pulse", "urea")})
    score = (frame.to_numpy() - 55) @ [0.08, 0.03, 0.02] - 1
    return frame.with_columns(died=rng.random(len(frame)) < expit(score))


def fitted(rows, **options):
    return ICPRuleClassifier(max_rules=5, **options).fit(rows, "died").model_


def all_cuts(model):
    return {(name, cut) for name in model.features for cut in cuts_of(model, name)}


@pytest.mark.parametrize("closed", ["right", "left"])
def test_new_cuts_are_round_and_recorded_and_fit_better(rows, closed, tmp_path):
    model = fitted(rows, closed=closed)
    score = bedside_score(model, rows, max_points=3)
    fixed = fitted(rows, closed=closed, candidates={name: cuts_of(model, name) for name in model.features})
    assert fixed.rules[0].text == model.rules[0].text
    losses = [
        -np.log(each.predict_proba(rows)[np.arange(len(rows)), rows["died"].cast(int)]).sum()
        for each in (model, score, bedside_score(fixed, rows, max_points=3))
    ]
    assert losses[1] < losses[2] - 1
    assert f"from {losses[0] / len(rows):.4f} to {losses[1] / len(rows):.4f}" in str(score)
    new, record = all_cuts(score) - all_cuts(model), " ".join(each.description for each in score.changes)
    assert new and all(cut % 5 == 0 and re.search(rf"{name} is cut at [\d, ]*{cut:g}", record) for name, cut in new)

    assert bedside_score(model, rows.reverse(), max_points=3).table()["points"].equals(score.table()["points"])
    score.save(tmp_path / "score.json")
    assert_array_equal(icpath.load(tmp_path / "score.json").points(rows), score.points(rows))


def test_validation_repeats_the_choice_of_cuts_and_takes_it_for_no_edit(rows):
    score = bedside_score(fitted(rows), rows, max_points=1)
    assert score.changes and len(score.features) < 3
    assert "edit" not in str(icpath.validate(score, rows, n_resamples=10))


def test_cuts_that_someone_chose_stay(rows, tmp_path):
    model = fitted(rows)
    assert all_cuts(bedside_score(model, rows, max_points=3)) - all_cuts(model)
    icpath.scorecard(model, rows).table().write_csv(tmp_path / "card.csv")
    for chosen in (
        fitted(rows, candidates={name: cuts_of(model, name) for name in model.features}),
        icpath.refit(model, rows, changes=[icpath.SetDirection("age", "increasing")]),
        icpath.import_table(tmp_path / "card.csv", rows, "died"),
        model.presented(labels={("age", 30): "Young"}),
    ):
        assert all_cuts(bedside_score(chosen, rows, max_points=3)) <= all_cuts(chosen)


def test_an_included_feature_keeps_a_line(rows):
    rows = rows.with_columns(sex=pl.int_range(len(rows)) % 2)
    assert "sex" in bedside_score(fitted(rows, include=["sex"]), rows, max_points=2).features


def test_a_survival_score_chooses_its_cuts_too(rows):
    X, rng = rows.drop("died"), np.random.default_rng(0)
    y = rng.exponential(np.exp(-(X.to_numpy() - 55) @ [0.05, 0.02, 0.01])), rng.random(len(X)) < 0.7
    model = ICPRuleSurvival(max_rules=5).fit(X, y).model_
    score = bedside_score(model, X, y, max_points=2)
    assert all_cuts(score) - all_cuts(model)
    assert np.corrcoef(score.points(X), model.score(X))[0, 1] > 0.8


@pytest.mark.parametrize("direction", ["auto", "increasing", "peak", "valley"])
def test_new_cuts_keep_the_signs_the_shapes_the_support_and_the_budget(direction):
    moved = 0
    for seed in range(15):
        X, signal, rng = samples.random_table(seed)
        y = signal + rng.logistic(size=len(signal)) > 0
        options = {"directions": {"a": direction}, "special_values": {"c": [-1]}, "rule_cost": 0, "min_support": 15}
        model = ICPRuleClassifier(max_rules=7, **options).fit(X[:150], y[:150]).model_  # so that other cuts suit
        score = bedside_score(model, X, y, max_points=2)
        moved += bool(score.changes)
        assert len(score.rules) <= len(model.rules)
        assert set(score.table()["points"]) <= {0, 1, 2}
        for rule, holds in zip(score.rules, score.rule_matrix(X).T.astype(bool), strict=True):
            is_new = rule.text not in {each.text for each in model.rules}
            if is_new and (direction == "auto" or rule.features != ("a",)):
                assert rule.coef * (y[holds].mean() - y.mean()) > 0
        for name in {"a", "b"}.intersection(score.features):
            values = X[name].drop_nans().drop_nulls().to_numpy()
            assert np.bincount(np.searchsorted(cuts_of(score, name), values)).min() >= 15
        if direction != "auto":
            values = pl.DataFrame({"a": around([*cuts_of(score, "a"), 9, -9])})
            assert follows(direction, score.score(X.head(1).drop("a").join(values, how="cross")))
    assert moved >= 5


def test_by_default_the_points_are_the_smallest_and_none_is_negative(rows):
    model = fitted(rows)
    assert min(rule.coef for rule in model.rules) < 0
    score = bedside_score(model, rows)
    assert score.table()["points"].min() == 0 == score.points(rows).min()
    assert bedside_score(model.presented(base={"age": 89}), rows).table()["points"].min() < 0
    one_rule = ICPRuleClassifier(max_rules=1).fit(rows, "died").model_
    assert set(bedside_score(one_rule, rows).points(rows)) == {0, 1}
