import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from statsmodels.miscmodels.ordinal_model import OrderedModel
from survival_samples import FEATURES, STAGES, graded, model, patients

import icpath
from icpath import ICPRuleClassifier, InputError

ROWS = patients()
RANKS = ROWS["stage"].to_physical().to_numpy().astype(int)


@pytest.mark.parametrize("options", [{}, {"slopes": True, "max_conditions": 2}])
def test_the_fit_is_that_of_statsmodels(options):
    found = icpath.refit(graded(ridge=0, directions="free", max_rules=8, **options).model_, ROWS)
    peer = OrderedModel(RANKS, found.term_matrix(ROWS), distr="logit")
    best = peer.fit(method="newton", disp=False)
    assert_allclose([term.coef for term in found.terms], best.params[:-3], atol=1e-5)
    assert_allclose(found.thresholds, peer.transform_threshold_params(best.params)[1:-1], atol=1e-5)
    assert_allclose(found.predict_proba(ROWS), best.predict(), atol=1e-5)
    assert_array_equal(found.predict(ROWS), np.array(STAGES)[best.predict().argmax(axis=1)])


def test_two_ordered_classes_are_logistic_regression():
    frame = ROWS.select(*FEATURES, late=pl.col("stage") > "mild")
    options = {"ridge": 0, "max_rules": 3}
    ordered, plain = (ICPRuleClassifier(loss=loss, **options).fit(frame, "late") for loss in ("ordinal", "log_loss"))
    assert_allclose(ordered.decision_function(frame), plain.decision_function(frame), atol=1e-5)


def test_each_sign_is_that_of_the_rank_sum_test():
    found = model("ordinal")
    for term, holds in zip(found.terms, found.rule_matrix(ROWS).T, strict=True):
        assert (rankdata(RANKS)[holds].mean() - rankdata(RANKS).mean()) * term.coef > 0
    assert found.table()["rate"][0] == pytest.approx(RANKS.mean() + 1)
    assert "none < mild < severe < critical" in str(found)


def test_the_order_comes_from_a_category_numbers_or_the_user_and_never_from_the_alphabet():
    X, words = ROWS.select(FEATURES), ROWS["stage"].cast(pl.String)
    ways = [
        (pd.Categorical(words.to_list(), [*STAGES, "never met"], ordered=True), None),
        (np.array([1, 2.5, 10, 20])[RANKS], None),
        (words, STAGES),
        (3 - RANKS, [3, 2, 1, 0]),
    ]
    for y, order in ways:
        found = ICPRuleClassifier(loss="ordinal", class_order=order, max_rules=8).fit(X, y).model_
        assert_array_equal(found.predict_proba(X), model("ordinal").predict_proba(X))
    for y in (words, words.cast(pl.Categorical), pd.Categorical(words.to_list())):
        with pytest.raises(InputError, match="have no order"):
            ICPRuleClassifier(loss="ordinal").fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_order": STAGES[:3]}, "class_order lacks 'critical'"),
        ({"class_order": [*STAGES, "mild"]}, "each class once"),
        ({"pos_label": "mild"}, "have no pos_label"),
    ],
)
def test_a_wrong_option_says_why(options, message):
    with pytest.raises(InputError, match=message):
        graded(**options)


def test_the_loss_is_refused_where_it_does_not_apply():
    with pytest.raises(InputError, match="applies only to the ordinal loss"):
        ICPRuleClassifier(class_order=STAGES).fit(ROWS, "stage")
    with pytest.raises(InputError, match="is for rule models"):
        icpath.ICPLinearClassifier(loss="ordinal").fit(ROWS, "stage")


def test_scikit_learn_sees_sorted_classes_whatever_their_order():
    estimator, X = graded(max_rules=8), ROWS.select(FEATURES)
    probabilities = estimator.predict_proba(X)
    assert list(estimator.classes_) == sorted(STAGES) and estimator.model_.classes == tuple(STAGES)
    assert_array_equal(estimator.classes_[estimator.decision_function(X).argmax(axis=1)], estimator.predict(X))
    own = -np.log(estimator.model_.predict_proba(X)[np.arange(len(X)), RANKS]).mean()
    assert log_loss(ROWS["stage"].to_list(), probabilities) == pytest.approx(own)
    searcher = ICPRuleClassifier(loss="ordinal", class_order=STAGES)
    assert (
        cross_val_score(searcher, X.to_pandas(), ROWS["stage"].to_list(), scoring="neg_log_loss").mean() > -own - 0.03
    )


def test_weights_are_copies_and_a_stream_gives_the_same_model(monkeypatch):
    weight = np.random.default_rng(0).integers(0, 4, ROWS.height)
    copies = ROWS[np.repeat(np.arange(ROWS.height), weight)]
    weighted = graded(ROWS, weight, max_rules=6).model_.predict_proba(ROWS)
    assert_allclose(weighted, graded(copies, max_rules=6).model_.predict_proba(ROWS), atol=1e-6)
    monkeypatch.setattr("icpath.tables.lazy.BATCH_CELLS", 1)
    streamed = graded(copies.sort("stage").lazy(), max_rules=6).model_
    assert_allclose(streamed.predict_proba(ROWS), icpath.refit(streamed, copies).predict_proba(ROWS), atol=1e-5)


def test_a_rare_class_and_a_clean_separation_stay_finite():
    x = np.arange(300.0)
    y = np.digitize(x, [1, 100, 101, 200, 299])
    with pytest.warns(icpath.DataWarning, match="leak"):
        found = ICPRuleClassifier(loss="ordinal", max_rules="auto").fit(x[:, None], y)
    assert found.solution_.converged and found.score(x[:, None], y) > 0.95
    assert (np.diff(found.model_.thresholds) > 0).all()


def test_noise_seldom_gets_a_rule():
    def has_rule(seed):
        rng = np.random.default_rng(seed)
        y = rng.choice(4, 500, p=[0.6, 0.2, 0.15, 0.05])
        return bool(ICPRuleClassifier(loss="ordinal").fit(rng.normal(size=(500, 15)), y).n_rules_)

    assert np.mean(list(map(has_rule, range(100)))) <= 0.15


def test_it_is_the_same_after_loading(tmp_path):
    model("ordinal").save(tmp_path / "model.json")
    assert icpath.load(tmp_path / "model.json") == model("ordinal")
