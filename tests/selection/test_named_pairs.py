"""`pairs` names the only interactions that are allowed."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import icpath
from icpath import ICP, ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival, InputError
from icpath.rule_model import unwrap
from icpath.selection.request import Request
from icpath.tables.frames import as_table


def table(seed, rows=1500, width=6):
    rng = np.random.default_rng(seed)
    return pl.DataFrame({name: rng.integers(0, 100, rows) for name in "abcdefghijklmnopqrst"[:width]}), rng


def crossed(X, first, second):
    """1 or -1, with no effect of either feature alone."""
    return np.where((X[first] < 50) ^ (X[second] < 50), 1.0, -1.0)


def joined(estimator):
    terms = unwrap(estimator.model_).fitted_terms
    return {"".join(sorted(term.features)) for term in terms if len(term.features) > 1}


@pytest.mark.parametrize("slopes", [False, True])
@pytest.mark.parametrize("kind", [ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival])
def test_only_the_named_pair_is_joined_though_another_is_stronger(kind, slopes):
    X, rng = table(0)
    score = 0.7 * crossed(X, "a", "b") + crossed(X, "c", "d") + (X["c"] * X["a"]).to_numpy() / 5000
    y = {
        ICPRuleClassifier: rng.random(len(X)) < expit(score),
        ICPRuleRegressor: score + rng.normal(size=len(X)),
        ICPRuleSurvival: (rng.exponential(np.exp(-score)), rng.random(len(X)) < 0.8),
    }[kind]
    assert "cd" in joined(kind(max_conditions=2, slopes=slopes).fit(X, y))
    assert joined(kind(pairs=[("a", "b"), ("e", "c")], max_conditions=2, slopes=slopes).fit(X, y)) == {"ab"}
    assert joined(kind(pairs=[], max_conditions=2, slopes=slopes).fit(X, y)) == set()


def test_levels_that_matter_only_together_are_found():
    for seed in range(10):
        X, rng = table(seed)
        first, second = rng.integers(0, 6, (2, len(X)))
        X = X.with_columns(u=np.array(list("pqrstu"))[first], v=np.array(list("pqrstu"))[second])
        y = rng.random(len(X)) < np.where((first + second) % 2, 0.7, 0.3)
        assert joined(ICPRuleClassifier(pairs=[("u", "v")]).fit(X, y)) == {"uv"}


def test_a_named_pair_needs_less_evidence_than_one_among_all():
    named, among_all = 0, 0
    for seed in range(20):
        X, rng = table(seed, width=20)
        y = rng.random(len(X)) < expit(0.45 * crossed(X, "a", "b"))
        named += "ab" in joined(ICPRuleClassifier(pairs=[("a", "b")]).fit(X, y))
        among_all += "ab" in joined(ICPRuleClassifier(max_conditions=2).fit(X, y))
    assert named >= 16
    assert among_all <= named - 8


@pytest.mark.parametrize("effect", [0, 1])
@pytest.mark.parametrize("pairs", [["ab"], ["ab", "cd", "ae", "bf"]])
def test_a_pair_that_does_not_interact_seldom_gets_a_rule(pairs, effect):
    found = []
    for seed in range(60):
        X, rng = table(seed)
        y = rng.random(len(X)) < expit(effect * ((X["a"] + X["b"]).to_numpy() - 100) / 60)
        found.append(bool(joined(ICPRuleClassifier(pairs=list(map(tuple, pairs))).fit(X, y))))
    assert np.mean(found) <= 0.1


def test_names_positions_and_any_order_give_one_model_whose_fit_can_be_repeated(tmp_path):
    X, rng = table(0)
    y = rng.random(len(X)) < expit(crossed(X, "a", "b") + crossed(X, "c", "d"))
    fitted = ICPRuleClassifier(pairs=[("a", "b"), ("c", "e")]).fit(X, y)
    assert ICPRuleClassifier(pairs=[[4, "c"], {"b", "a"}, (1, 0)]).fit(X, y).model_ == fitted.model_
    on_array = ICPRuleClassifier(pairs=np.array([[0, 1], [2, 4]])).fit(X.to_numpy(), y)
    np.testing.assert_allclose(on_array.predict_proba(X.to_numpy()), fitted.predict_proba(X))

    fitted.model_.save(tmp_path / "model.json")
    loaded = icpath.load(tmp_path / "model.json")
    assert loaded.settings["pairs"] == [["a", "b"], ["c", "e"]]
    model = unwrap(loaded)
    assert Request.to_repeat(model, model.options, as_table(X.drop("e"))).pairs == {frozenset("ab")}


def test_validation_repeats_the_search_among_the_named_pairs():
    X, rng = table(0, rows=600)
    y = rng.random(len(X)) < expit(crossed(X, "a", "b") + 2 * crossed(X, "c", "d"))
    estimator = ICPRuleClassifier(pairs=[("a", "b")]).fit(X, y)
    of_model, of_estimator = (icpath.validate(each, X, y, n_resamples=10) for each in (estimator.model_, estimator))
    assert of_model.quality.equals(of_estimator.quality)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairs": [("a", "bb")]}, "In pairs, the column 'bb'"),
        ({"pairs": [(0, 6)]}, "column 6 is out of range"),
        ({"pairs": [("a", "a")]}, "joins 'a' with itself"),
        ({"pairs": [("a", 0)]}, "joins 'a' with itself"),
        ({"pairs": [("a", "b")], "solver": ICP(order="cyclic")}, "pairs needs the default order"),
        ({"pairs": [("a", "b")], "offset": "a"}, "'a'"),
        *(
            ({"pairs": given}, "must be a list of pairs of columns")
            for given in (True, "ab", ("a", "b"), ["ab"], [("a", "b", "c")], {"a": "b"}, [(["a"], "b")])
        ),
        ({"pairs": itertools.combinations("abc", 2)}, "must be a list of pairs of columns"),
    ],
)
def test_bad_pairs_are_refused(options, message):
    X, rng = table(0, rows=100)
    with pytest.raises(InputError, match=message):
        ICPRuleRegressor(**options).fit(X, rng.normal(size=len(X)))


def test_a_column_of_very_many_levels_is_said_to_join_no_pair():
    X, rng = table(0)
    with pytest.warns(UserWarning, match="pairs names 'a', but a column of over 64 levels"):
        ICPRuleRegressor(pairs=[("a", "b")], categorical_features=["a"]).fit(X, rng.normal(size=len(X)))
