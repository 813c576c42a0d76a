"""Shortcuts that only a table of many columns takes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from icpath import ICPRuleClassifier, ICPRuleRegressor
from icpath.binning.marginals import GradientHistograms


def test_pair_rules_may_use_nearly_every_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 54))
    y = ((X[:, 0::2] > 0) & (X[:, 1::2] > 0)) @ np.linspace(3, 1, 27) + rng.normal(size=6000) / 2
    assert len(ICPRuleRegressor(max_conditions=2, max_rules=24).fit(X, y).model_.features) > 32


def wide_table():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 300))
    return X, (X[:, 5::12] > 0.5) @ np.linspace(1, 0.3, 25) + rng.normal(size=8000)


def test_watching_some_features_finds_what_scanning_all_does(monkeypatch):
    watching = ICPRuleRegressor().fit(*wide_table())
    monkeypatch.setattr("icpath.selection.defaults.WATCHED_FEATURES", 10**6)
    scanning = ICPRuleRegressor().fit(*wide_table())
    assert watching.model_.features == scanning.model_.features
    assert_allclose(watching.predict(wide_table()[0]), scanning.predict(wide_table()[0]), atol=1e-5)


def test_the_screen_does_not_depend_on_its_blocks(monkeypatch):
    in_blocks = ICPRuleRegressor().fit(*wide_table())
    monkeypatch.setattr("icpath.selection.screen.screening._FEATURES_AT_ONCE", 10**6)
    at_once = ICPRuleRegressor().fit(*wide_table())
    assert in_blocks.screening_.equals(at_once.screening_) and in_blocks.model_ == at_once.model_


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "log_loss"])
def test_the_first_gradients_equal_those_of_a_pass_over_the_rows(loss, monkeypatch):
    quick, sizes = GradientHistograms.at, []

    def checked(self, score, features):
        assert_allclose(found := quick(self, score, features), self.from_rows(score, features), atol=1e-9)
        sizes.append(len(score.coef))
        return found

    monkeypatch.setattr(GradientHistograms, "at", checked)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y, estimator = rng.poisson(np.exp(X[:, 0] / 2)), ICPRuleClassifier if loss == "log_loss" else ICPRuleRegressor
    estimator(loss=loss).fit(X, y > 0 if loss == "log_loss" else y, sample_weight=rng.random(2000))
    assert min(sizes) == 0 < max(sizes)
