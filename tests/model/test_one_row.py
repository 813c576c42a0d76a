"""The quick way for one row gives the general way's score to the last bit, and never skips a warning."""

import warnings

import numpy as np
import pytest
import samples

from icpath import DataWarning, ICPRuleRegressor, InputError
from icpath.rule_model import unwrap


def generally(model, X):
    """None where there is a warning or an error."""
    with warnings.catch_warnings(action="error", category=DataWarning):
        try:
            return model.scores(model.rows_of(X))[0]
        except (DataWarning, InputError):
            return None


@pytest.mark.parametrize("kind", samples.KINDS)
def test_a_row_in_a_dictionary(kind):
    model = unwrap(samples.model(kind))
    rows = samples.hard_frame(kind).to_dicts()[::3]
    first = {name: value for name, value in rows[0].items() if name in model.columns}
    rows += [first | {name: odd} for name in model.names[:3] for odd in (True, "7", 7, 2.5, 1e300, np.nan)]
    rows = [{name: value for name, value in row.items() if name in model.columns} for row in rows]
    taken = [(quick, row) for row in rows if (quick := model.one_score(row)) is not None]
    assert [quick for quick, _ in taken] == [generally(model, row) for _, row in taken]
    if len(model.parts) == 1 and not model.offsets and not model.has_slopes:
        assert len(taken) > len(rows) / 2


@pytest.mark.parametrize("options", [{}, {"slopes": ["x0", "x1"]}, {"max_conditions": 2}, {"closed": "left"}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_of_an_array(options, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4)).round(1)
    X[:200, 2], X[200:400, 0] = -9.9, np.nan
    y = np.nan_to_num(X[:, 0]) + X[:, 1] * (X[:, 3] > 0) + (X[:, 2] == -9.9) + rng.normal(size=2000) / 4
    fitted = ICPRuleRegressor(special_values={"x2": [-9.9]}, **options).fit(X, y).model_
    model, X = unwrap(fitted), X.astype(dtype)
    X[5, 1], X[10, 1], X[15, 0] = np.nan, 1e6, np.inf
    quick = {at: model.one_score(X[at : at + 1]) for at in range(0, 1000, 5)}
    assert quick[5] is quick[10] is quick[15] is None
    taken = [at for at, score in quick.items() if score is not None]
    assert len(taken) > 150
    assert [quick[at] for at in taken] == fitted.score(X[taken]).tolist()
    assert fitted.score(dict(zip(("x0", "x1", "x2", "x3"), X[500].tolist(), strict=True))).tolist() == [quick[500]]
    with pytest.warns(DataWarning, match="far outside"):
        fitted.score(X[10:11])
    with pytest.raises(InputError, match="on_unseen"):
        fitted.score(X[500:501], on_unseen="never")


@pytest.mark.parametrize("values", [[123456792, 223456800, 5], [10**8, 10**8 - 1, 5], [float(np.float32(0.1)), 0.1, 5]])
@pytest.mark.parametrize("are_codes", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_levels_and_codes_that_float32_confuses(values, are_codes, dtype):
    kinds, values = np.arange(900) % 3, np.array(values, dtype=float)
    options = {"special_values": values[:2].tolist()} if are_codes else {"categorical_features": [0]}
    y = kinds + np.random.default_rng(0).normal(size=900)
    model = unwrap(ICPRuleRegressor(**options).fit(values[kinds, None], y).model_)
    for row in values.astype(dtype).reshape(3, 1, 1):
        assert model.one_score(row) in (None, generally(model, row))


def test_two_keys_that_read_alike_are_refused():
    model = ICPRuleRegressor().fit({"1": np.arange(100)}, np.random.default_rng(0).normal(np.arange(100), 20)).model_
    with pytest.raises(InputError, match="more than one is called"):
        model.score({"1": 0, 1: 2})
