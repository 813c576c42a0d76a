import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import icpath
from icpath.review.explore.additions import Residuals, bands_of_column
from icpath.review.outcomes.inputs import labelled_rows
from icpath.review.outcomes.kinds import outcomes_of
from icpath.rule_model import unwrap


def test_a_columns_gain_is_near_that_of_a_real_fit_and_noise_has_none():
    rng, count = np.random.default_rng(0), 20_000
    used, unused = rng.integers(0, 2, count), rng.integers(0, 5, count)
    y = (used + 0.2 * unused + rng.logistic(size=count) > 1).astype(int)
    noise = {f"noise {number}": rng.normal(size=count) for number in range(20)}
    rows = pl.DataFrame({"used": used, "unused": unused, "twin": 1 - used, "y": y} | noise)
    model = icpath.ICPRuleClassifier().fit(rows.select("used", "y"), "y").model_
    data = labelled_rows(unwrap(model), rows, None, None)
    outcomes = outcomes_of(data)
    found = {
        name: Residuals(outcomes).addition(bands_of_column(outcomes, data.batch.table, name))
        for name in ("unused", "twin", *noise)
    }

    fit = sm.GLM(y, np.eye(5)[unused], sm.families.Binomial(), offset=model.score(rows)).fit()
    assert found["unused"].gain == pytest.approx(1 - (fit.deviance + 4) / fit.null_deviance, rel=0.03)
    assert [name for name, each in found.items() if each.is_clear(len(found))] == ["unused"]
