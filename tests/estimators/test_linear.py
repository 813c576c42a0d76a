import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from icpath import ConstraintError, ICPLinearClassifier, ICPLinearRegressor, InputError, Ordering


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(size=2000) / 2, "c": rng.normal(size=2000)})
    return X, 2 * X["a"] - X["b"] - X["c"] / 2 + rng.logistic(size=2000)


def test_a_free_fit_is_unpenalised_logistic_regression(frame):
    X, y = frame
    peer = LogisticRegression(C=1e12, tol=1e-10, max_iter=1000).fit(X, y > 0)
    assert_allclose(ICPLinearClassifier(directions="free").fit(X, y > 0).coef_, peer.coef_, atol=1e-5)


def test_by_default_signs_follow_correlations(frame):
    X, y = frame
    signs = np.sign(X.corrwith(y)).to_numpy()
    fitted = ICPLinearRegressor().fit(X, y)
    assert_allclose(fitted.coef_, signs * nnls((X - X.mean()) * signs, y - y.mean())[0], atol=1e-7)
    assert fitted.coef_[1] == 0 and "on 'b'" in fitted.solution_.binding[0]


def test_options_take_names_and_places(frame):
    X, y = frame
    options = {
        "directions": {"b": "free", 2: "free"},
        "bounds": {"a": (0.5, 0.5)},
        "constraints": [Ordering(["b", "c"])],
    }
    coef = ICPLinearRegressor(**options).fit(X, y).coef_
    assert coef[0] == 0.5 and coef[1] == pytest.approx(coef[2])
    assert np.count_nonzero(ICPLinearRegressor(directions="free", max_features=2).fit(X, y).coef_) == 2
    assert np.abs(ICPLinearRegressor(max_l1=0.4).fit(X, y).coef_).sum() == pytest.approx(0.4)
    assert np.linalg.norm(ICPLinearRegressor(max_l2=0.4).fit(X, y).coef_) == pytest.approx(0.4)


def test_directions_speak_of_pos_label(frame):
    X, y = frame
    fitted = ICPLinearClassifier(pos_label="bad", directions="increasing").fit(X, np.where(y > 0, "bad", "good"))
    assert (fitted.coef_ <= 0).all() and fitted.coef_[0, 0] < -0.5


def test_an_exposure_is_a_poisson_rate(frame):
    X, rng = frame[0], np.random.default_rng(1)
    years = rng.uniform(0.1, 2, len(X))
    y = rng.poisson(years * np.exp(X["a"] / 2))
    ours = ICPLinearRegressor(loss="poisson", exposure="years", directions="free").fit(X.assign(years=years), y)
    peer = PoissonRegressor(alpha=0, tol=1e-10, solver="newton-cholesky").fit(X, y / years, years)
    assert_allclose(ours.predict(X.assign(years=years)), peer.predict(X) * years, rtol=1e-5)


def test_bad_options_are_refused_by_name(frame):
    with pytest.raises(InputError, match="Did you mean 'a'"):
        ICPLinearRegressor(bounds={"A": (0, 1)}).fit(*frame)
    with pytest.raises(InputError, match="not 'peak'"):
        ICPLinearRegressor(directions="peak").fit(*frame)
    with pytest.raises(ConstraintError, match="max_features=1"):
        ICPLinearRegressor(bounds={"a": (1, 2), "b": (1, 2)}, max_features=1).fit(*frame)


def test_columns_named_by_numbers_are_matched_by_name(frame):
    X, y = frame
    assert ICPLinearRegressor(bounds={1: (0.3, 0.3)}).fit(X.set_axis([1, 2, 3], axis=1), y).coef_[0] == 0.3
