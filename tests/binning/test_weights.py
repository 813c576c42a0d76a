"""Which weights count as copies of their rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import expit

import icpath
from icpath import ICPLinearClassifier, ICPRuleClassifier, ICPRuleRegressor, ICPRuleSurvival
from icpath.rule_model import unwrap
from icpath.tables import lazy

pytestmark = pytest.mark.filterwarnings("ignore::icpath.DataWarning")


def undersampled(seed, effect=0.0):
    """700 bad rows at weight 1 and 700 good ones at weight 14, with 20 columns of which only the first may matter."""
    rng, bad = np.random.default_rng(seed), np.arange(1400) < 700
    frame = pl.DataFrame(rng.normal(size=(1400, 20))).with_columns(pl.col("column_0") + effect * bad)
    return frame.with_columns(y=bad.astype(int), w=np.where(bad, 1, 14))


def are_copies(fitted):
    return unwrap(fitted.model_).training.weights_are_copies


def test_undersampled_noise_seldom_gets_a_line():
    def share_with_rules(**options):
        return np.mean(
            [ICPRuleClassifier(**options).fit(undersampled(seed), "y", "w").n_rules_ > 0 for seed in range(20)]
        )

    assert share_with_rules() <= 0.2 and share_with_rules(weight_kind="copies") >= 0.5


@pytest.mark.parametrize("kind", [ICPRuleClassifier, ICPLinearClassifier])
def test_undersampling_gives_what_sampling_weights_give_with_their_intervals(kind):
    rows = undersampled(0, 1.0).select("column_0", "column_1", "y", "w")
    auto, sampling, copies = (
        kind(weight_kind=word).fit(rows, "y", "w").model_ for word in ("auto", "sampling", "copies")
    )
    assert auto.terms == sampling.terms and auto.terms
    assert "taken as sampling" in " ".join(str(auto).split()) and "sampling" not in str(copies)
    found = [icpath.audit(model, rows, sample_weight="w") for model in (auto, sampling, copies)]
    for name in "quality", "calibration", "bands", "effects":
        assert_frame_equal(getattr(found[0], name), getattr(found[1], name))
    widths = [each.quality["high"][0] - each.quality["low"][0] for each in found]
    assert widths[0] > 1.2 * widths[2]
    if kind is ICPRuleClassifier:
        risks = [icpath.bedside_score(model, rows, sample_weight="w").risk_table() for model in (auto, sampling)]
        assert_frame_equal(*risks)


def test_weights_by_class_are_sampling_weights_for_every_kind_of_target():
    rng = np.random.default_rng(0)
    rows = undersampled(0, 1.0).select("column_0", "y", "w").with_columns(time=rng.exponential(size=1400))
    graded = rows.drop("time").with_columns(y=pl.col("y") * rng.integers(1, 3, 1400))
    for estimator, X, y in [
        (ICPRuleSurvival(), rows, ("time", "y")),
        (ICPRuleClassifier(loss="ordinal"), graded, "y"),
        (ICPRuleRegressor(loss="poisson"), graded, "y"),
    ]:
        terms = estimator.fit(X, y, "w").model_.terms
        assert terms and not are_copies(estimator)
        assert estimator.set_params(weight_kind="sampling").fit(X, y, "w").model_.terms == terms


def test_a_stream_judges_the_weights_of_all_its_parts_together(monkeypatch):
    monkeypatch.setattr(lazy, "BATCH_CELLS", 1)
    rows = pl.DataFrame({"x": np.arange(4000) % 7, "y": np.arange(4000) // 2000})
    by_class, by_part = 1 + 13 * rows["y"], 1 + np.arange(4000) // 1000
    assert not are_copies(ICPRuleClassifier().fit(rows.with_columns(w=by_class).lazy(), "y", "w"))
    assert are_copies(ICPRuleClassifier().fit(rows.with_columns(w=by_part).lazy(), "y", "w"))


def test_a_table_of_counts_stays_copies():
    cells = pl.DataFrame({"x": [0, 0, 1, 1, 2, 2], "y": [0, 1] * 3})
    for counts in [90, 10, 60, 40, 30, 70], [90, 10] * 3:
        assert are_copies(ICPRuleClassifier().fit(cells, "y", counts))
    assert are_copies(ICPRuleClassifier().fit(undersampled(0).drop("w"), "y", np.full(1400, 3)))


def test_fractions_count_no_copies_so_their_scale_does_not_matter():
    rows = undersampled(0, 1.0).drop("w")
    weight = np.random.default_rng(0).uniform(0.5, 3, 1400)
    small, large = (ICPRuleClassifier().fit(rows, "y", scale * weight) for scale in (1 / weight.sum(), 1000))
    assert small.n_rules_ and small.n_rules_ == large.n_rules_
    assert_allclose(small.predict_proba(rows), large.predict_proba(rows), atol=1e-5)


@pytest.fixture(scope="module")
def unweighted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    rows = pl.DataFrame({"column_0": x, "y": (rng.random(3000) < expit(x - 3)).astype(int)})
    return [ICPRuleClassifier(weight_kind=word).fit(rows, "y").model_ for word in ("auto", "sampling", "copies")]


def test_weights_that_only_a_review_is_given_are_judged_as_in_a_fit(unweighted):
    rows, (auto, sampling, copies) = undersampled(1, 1.0), unweighted
    found = [icpath.audit(model, rows, sample_weight="w") for model in unweighted]
    assert_frame_equal(found[0].quality, found[1].quality)
    assert "count as sampling weights" in str(found[0]) and "count as sampling weights" not in str(found[2])
    other = icpath.scorecard(auto, rows, sample_weight="w")
    assert_frame_equal(*(icpath.compare(each, other, rows, sample_weight="w").quality for each in (auto, sampling)))
    shifted = rows.select(pl.col("column_0") + 1)
    assert icpath.monitor(auto, shifted, sample_weight=np.full(1400, 1 / 1400)).findings
    assert not icpath.monitor(copies, shifted, sample_weight=np.full(1400, 1 / 1400)).findings


def test_a_refit_shrinks_alike_at_any_scale_of_sampling_weights(unweighted):
    rows = undersampled(1, 1.0)
    small, large = (icpath.refit(unweighted[0], rows, sample_weight=rows["w"] * scale) for scale in (1e-4, 10))
    assert_allclose(small.score(rows), large.score(rows), atol=1e-4)
    assert_allclose(icpath.refit(small, rows, sample_weight=rows["w"] * 1e-4).score(rows), small.score(rows), atol=1e-4)
    assert "taken as sampling" in " ".join(str(large).split())


@pytest.mark.parametrize("kind", [icpath.ICPRuleClassifier, icpath.ICPRuleRegressor, icpath.ICPLinearClassifier])
@pytest.mark.parametrize("values", [3, 50])
def test_a_surveys_whole_weights_are_no_copies(kind, values):
    rng = np.random.default_rng(0)
    X, y, weight = rng.integers(0, values, (1000, 4)), rng.random(1000) < 0.3, rng.integers(50, 500, 1000)
    guessed, told = (kind(weight_kind=each).fit(X, y * 1, weight).model_ for each in ("auto", "sampling"))
    assert guessed.terms == told.terms and "taken as sampling" in " ".join(str(guessed).split())


@pytest.mark.parametrize(("rate", "dropped"), [(0.0005, []), (0.4, []), (0.4, ["column_0"])])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_cross_tables_large_counts_are_copies(rate, dropped, is_streamed, monkeypatch):
    rng = np.random.default_rng(0)
    cases = pl.DataFrame(rng.integers(0, 10, (60_000, 3))).with_columns(y=rng.random(60_000) < rate)
    table = cases.group_by(pl.all()).len().sort("y", "len").drop(dropped)
    assert (table["len"] >= 10).mean() > 0.95
    monkeypatch.setattr(lazy, "BATCH_CELLS", 1)
    model = icpath.ICPRuleClassifier().fit(table.lazy() if is_streamed else table, "y", "len").model_
    assert "taken for counts" in " ".join(str(model).split())


def test_goods_that_were_sampled_by_segment_are_no_copies():
    rng = np.random.default_rng(0)
    X, is_bad = rng.normal(size=(2000, 10)), rng.random(2000) < 0.4
    weight = np.where(is_bad, 1, rng.choice([10, 20, 50], 2000))
    assert not are_copies(ICPRuleClassifier().fit(X, is_bad, weight))


def test_the_command_gives_no_held_out_figure_for_cells_with_counts(command):
    rng = np.random.default_rng(0)
    cases = pl.DataFrame(rng.integers(0, 6, (50_000, 2))).with_columns(y=rng.random(50_000) < 0.3)
    cases.group_by(pl.all()).len().write_csv("cells.csv")
    said = command("fit", "cells.csv", "--target", "y", "--sample-weight", "len", "-o", "model.json")
    assert "None was held out" in said.out and "cell with a count" in said.err
    assert "distorts" in command("refit", "model.json", "cells.csv", "--holdout", 0.2, "-o", "again.json").err


def test_an_audit_on_a_survey_is_no_surer_than_its_rows_allow():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y, weight = X.sum(axis=1) + rng.logistic(size=2000) > 0, rng.integers(50, 500, 1000)
    model = icpath.ICPRuleClassifier().fit(X[:1000], y[:1000]).model_
    whole, scaled = (icpath.audit(model, X[1000:], y[1000:], sample_weight=each) for each in (weight, weight / 7.3))
    assert whole.checks["result"].equals(scaled.checks["result"])
    assert_allclose(whole.quality["low"], scaled.quality["low"])
    for outcomes in (y[1000:1150], None):
        assert not icpath.monitor(model, X[1000:1150], outcomes, sample_weight=weight[:150]).findings
