"""Cross-validation of cells with counts, against that of the rows that they count."""

import numpy as np
import polars as pl
import pytest

from icpath import ICPRuleClassifier, ICPRuleRegressor, audit


def rows_and_cells(effects, seed, kind=ICPRuleClassifier, count=30_000):
    """Flags, of which the second mostly repeats the first."""
    rng = np.random.default_rng(seed)
    flags = rng.random((count, len(effects))) < 0.4
    flags[:, 1] = np.where(rng.random(count) < 0.7, flags[:, 0], flags[:, 1])
    score = flags @ effects - 2 + rng.logistic(size=count)
    rows = pl.DataFrame(flags).with_columns(y=(score > 0) * 1 if kind is ICPRuleClassifier else (score / 3).round())
    return rows, rows.group_by(pl.all()).len().sort(pl.all())


@pytest.mark.parametrize("kind", [ICPRuleClassifier, ICPRuleRegressor])
@pytest.mark.parametrize("seed", range(3))
def test_the_size_that_is_chosen_keeps_every_real_effect(kind, seed):
    rows, cells = rows_and_cells([2, 0.8, 0.6, 0.4, 0, 0], seed, kind)
    model = kind(max_rules="auto").fit(cells, "y", sample_weight="len").model_
    assert sorted(model.features) == rows.columns[:4]


@pytest.mark.parametrize("seed", range(3))
def test_small_counts_are_dealt_out_too(seed):
    rows, cells = rows_and_cells([1.5, 1.5, 1.2, 1.2, 0, 0], seed, count=900)
    assert cells["len"].mean() < 10
    model = ICPRuleClassifier(max_rules="auto").fit(cells, "y", sample_weight="len").model_
    assert set(rows.columns[:4]) <= set(model.features)


def test_a_person_with_a_small_whole_weight_stays_in_one_fold():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(600, 5)), rng.integers(1, 10, 600)
    y = X[:, 0] + rng.logistic(size=600) > 0
    assert len(ICPRuleClassifier(max_rules="auto").fit(X, y, sample_weight=weight).model_.rules) <= 8


@pytest.mark.parametrize("effects", [[2, 0.5, 0.6], [2, -0.8, 0.6], [2, -0.8, 0.6, 0.4, 0.2, 0.2]])
def test_the_constraints_cost_what_they_cost_on_the_rows(effects):
    rows, cells = rows_and_cells(effects, 0)
    model = ICPRuleClassifier().fit(cells, "y", sample_weight="len").model_
    found, true = audit(model, cells).price, audit(ICPRuleClassifier().fit(rows, "y").model_, rows).price
    assert found.constrained == pytest.approx(true.constrained, abs=0.005)
    assert found.constrained - found.free == pytest.approx(true.constrained - true.free, abs=0.002)
    assert ("raise the held-out loss" in str(found)) == (effects[1] < 0)
