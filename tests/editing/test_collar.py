"""A collar holds every row's whole score, and the level makes up for it."""

import functools
import json
import math
import pickle

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import icpath
from icpath import Collar, ConstraintError, InputError, Pin, export_model, import_table, recalibrate, refit
from icpath.model.scores import Score

pytestmark = pytest.mark.filterwarnings("ignore::icpath.DataWarning")
ROWS = samples.rows_for("")


def policies(seed=0):
    """The present price is right in total, but blind to the risk factors."""
    rows = samples.applicants(seed=seed)
    return rows.with_columns(price=pl.col("years") * rows["claims"].sum() / rows["years"].sum())


POLICIES = policies()


@functools.cache
def tariff(**options):
    estimator = icpath.ICPRuleRegressor(exposure="price", max_rules=8, **{"loss": "poisson"} | options)
    return refit(estimator.fit(POLICIES.select(*samples.FEATURES, "price", "claims"), "claims").model_, POLICIES)


@functools.cache
def collared():
    return refit(tariff(), POLICIES, changes=[Collar(0.85, 1.15)])


@functools.cache
def card():
    return refit(samples.model("scorecard"), ROWS, changes=[Collar(460, 520)], freeze=True)


def by_bisection(scores, low, high, total_of):
    """The scores, all moved alike and then clipped, that have the total of these."""
    below, above = -1e4, 1e4
    for _ in range(100):
        middle = (below + above) / 2
        is_short = total_of(np.clip(scores + middle, low, high)) < total_of(scores)
        below, above = (middle, above) if is_short else (below, middle)
    return np.clip(scores + middle, low, high)


def ratios(model, rows):
    return model.predict(rows, on_unseen="ignore") / rows["price"].to_numpy()


def assert_is_collared(model, free, rows, low=0.85, high=1.15, weight=1.0):
    price = rows["price"].to_numpy() * weight
    ends = math.log(low or 1e-300), math.log(high or 1e300)
    wanted = by_bisection(np.log(ratios(free, rows)), *ends, lambda scores: price @ np.exp(scores))
    assert_allclose(ratios(model, rows), np.exp(wanted), rtol=1e-8)
    assert not np.allclose(ratios(model, rows), ratios(free, rows))


@pytest.mark.parametrize("ends", [(0.85, 1.15), (None, 1.1), (0.9, None)])
@pytest.mark.parametrize("options", [{}, {"slopes": True}, {"loss": "tweedie", "cap": 4}])
def test_prices_are_the_free_ones_moved_alike_and_clipped(ends, options):
    weight = np.random.default_rng(0).integers(1, 4, POLICIES.height)
    free, model = (
        refit(tariff(**options), POLICIES, changes=changes, sample_weight=weight) for changes in ([], [Collar(*ends)])
    )
    assert_is_collared(model, free, POLICIES, *ends, weight)


def test_the_total_is_the_actual_one_and_the_table_counts_the_rows_at_each_end():
    model, found = collared(), ratios(collared(), POLICIES)
    assert model.predict(POLICIES).sum() == pytest.approx(POLICIES["claims"].sum(), rel=1e-6)
    low, high = (int(np.isclose(found, end, rtol=1e-12).sum()) for end in (0.85, 1.15))
    printed = " ".join(str(model).split())
    assert min(low, high) > 100 and f"held {low:,} of 2,500 rows at its low end and {high:,} at its high" in printed
    assert "A collar holds the product of the base and the lines to at least 0.85 and at most 1.15." in printed
    assert model.changes[-2].loss_after > model.changes[-2].loss_before


@pytest.mark.parametrize(
    ("kind", "ends", "inverse"),
    [("binary", (-1, 1.5), expit), ("linear", (None, 0.5), expit), ("quantile", (500, 700), np.asarray)],
)
def test_other_models_take_scores_and_keep_their_total(kind, ends, inverse):
    free = samples.model(kind)
    model = refit(free, ROWS, changes=[Collar(*ends)], freeze=True)
    offset = ROWS["years"].to_numpy() if "years" in free.columns else 0
    wanted = by_bisection(free.score(ROWS) - offset, *ends, lambda scores: inverse(scores + offset).sum())
    assert_allclose(model.score(ROWS), wanted + offset, atol=1e-7)


@pytest.mark.parametrize("kind", ["scorecard", "risk_card", "card_presented"])
def test_a_card_takes_total_points_and_moves_its_base_by_the_nearest_whole_number(kind):
    free = samples.model(kind)
    points = free.points(ROWS)
    low, high = np.quantile(points, [0.3, 0.9], method="nearest").tolist()
    model = refit(free, ROWS, changes=[Collar(low, high)], freeze=True)
    unit, start = np.polyfit(points, free.score(ROWS), 1)
    gaps = {
        shift: abs(expit(start + unit * np.clip(points + shift, low, high)).sum() - expit(free.score(ROWS)).sum())
        for shift in range(-40, 41)
    }
    best = min(gaps, key=gaps.get)
    assert best and f"includes {best} point" in model.changes[-1].description
    assert_array_equal(model.points(ROWS), np.clip(points + best, low, high))
    assert model.risk_table()["total"].to_list() == list(range(low, high + 1))
    assert f"held {(points + best < low).sum():,} of 2,500 rows at its low end" in " ".join(str(model).split())


def test_it_holds_through_edits_on_other_rows_and_can_be_replaced_or_lifted():
    later, pin = policies(1), Pin("branch", 7, 1.3)
    for freeze in (False, True):
        free, model = (refit(each, later, changes=[pin], freeze=freeze) for each in (tariff(), collared()))
        assert_is_collared(model, free, later)
        assert_is_collared(refit(model, later, changes=[Collar(0.5, 1.3)], freeze=True), free, later, 0.5, 1.3)
        lifted = refit(model, later, changes=[Collar()], freeze=True)
        assert_allclose(lifted.predict(later), free.predict(later), rtol=1e-9)
        assert "collar_low" not in lifted.table().columns


def test_one_that_does_not_bind_changes_no_score_of_an_imported_tariff():
    motor = icpath.read_table(samples.EXAMPLES / "motor.csv")
    current = import_table(samples.EXAMPLES / "relativities.csv", motor, "cost", exposure="years")
    model = refit(current, motor, changes=[Collar(1, 1e6)], freeze=True)
    assert_allclose(model.score(motor), current.score(motor), atol=1e-10)
    assert model.table()["line"].to_list() == current.table()["line"].to_list()


def test_a_total_out_of_reach_is_refused_with_the_totals_that_are_possible():
    motor = icpath.read_table(samples.EXAMPLES / "motor.csv")
    current = import_table(samples.EXAMPLES / "relativities.csv", motor, "cost", exposure="years")
    years, wanted = motor["years"].sum(), current.predict(motor).sum()
    with pytest.raises(ConstraintError, match="includes the base rate.*present price as the exposure") as caught:
        refit(current, motor, changes=[Collar(0.85, 1.15)], freeze=True)
    for figure in (wanted, 0.85 * years, 1.15 * years):
        assert f" {figure:,.7g}" in str(caught.value)
    with pytest.raises(ConstraintError, match=r"would total at least [\d,.]+\. "):
        refit(tariff(), POLICIES, changes=[Collar(1.01)])


def test_recalibration_rebalances_within_it():
    later = policies(1).with_columns(pl.col("price") * 0.95)
    for options in ({}, {"slope": True}, {"event_rate": 1.1}):
        assert_is_collared(recalibrate(collared(), later, **options), recalibrate(tariff(), later, **options), later)
    assert np.ptp(recalibrate(card(), later, slope=True).points(later)) == 520 - 460
    with pytest.raises(ConstraintError, match="collar"):
        recalibrate(collared(), later, event_rate=1.2)
    with pytest.raises(InputError, match="within a collar needs the rows"):
        recalibrate(collared(), event_rate=1.1)


def test_rounding_to_points_moves_its_ends_inwards():
    model = refit(samples.model("binary"), ROWS, changes=[Collar(-1, 1.5)])
    scores, point = icpath.scorecard(model, ROWS).score(ROWS), math.log(2) / 20
    assert -1 <= scores.min() < -1 + point and 1.5 - point < scores.max() <= 1.5
    assert expit(scores).mean() == pytest.approx(expit(model.score(ROWS)).mean(), abs=point / 8)
    for make in (icpath.bedside_score, functools.partial(icpath.scorecard, points_range=(300, 850))):
        with pytest.raises(ConstraintError, match="collar"):
            make(model, ROWS)


@pytest.mark.parametrize(
    ("kind", "ends", "words"),
    [
        ("tariff", (0, 2), "low end must be a finite number above 0"),
        ("tariff", (1.2, 0.9), "high end must be a finite number above 1.2"),
        ("binary", (math.nan, 1), "low end must be a finite number"),
        ("binary", ("a", 1), "low end must be a finite number"),
        ("binary", (), "no collar to lift"),
        ("scorecard", (450.5, 520), "whole totals"),
        ("bedside", (0, 5), "bedside score"),
        ("classes", (-1, 1), "three or more classes"),
        ("hinge", (-1, 1), "hinge loss"),
    ],
)
def test_what_has_no_meaning_is_refused(kind, ends, words):
    with pytest.raises(InputError, match=words):
        refit(samples.model(kind), ROWS, changes=[Collar(*ends)])


def test_a_baseline_or_a_premium_refuses_it():
    ordered = icpath.ICPRuleClassifier(loss="ordinal", max_rules=2)
    rows = ROWS.select("age", "owner", "years", rank=pl.col("claims").clip(0, 2), died=pl.col("status") == "bad")
    ordered = ordered.fit(rows.select("age", "owner", "rank"), "rank").model_
    survival = icpath.ICPRuleSurvival(max_rules=2).fit(rows.drop("rank"), ("years", "died")).model_
    for model in (ordered, survival):
        with pytest.raises(InputError, match="ordered classes, survival"):
            refit(model, rows, changes=[Collar(0.5, 2)])
    with pytest.raises(InputError, match="frequency model has a collar"):
        icpath.premium(collared(), samples.model("tariff"), POLICIES, "amount")


def test_files_pickles_edit_files_and_workbooks_bring_it_back(tmp_path):
    model = collared()
    model.save(tmp_path / "model.json")
    assert icpath.load(tmp_path / "model.json") == model == pickle.loads(pickle.dumps(model))
    export_model(model, "edits", path=tmp_path / "edits.json")
    assert_allclose(refit(tariff(), POLICIES, changes=tmp_path / "edits.json").score(POLICIES), model.score(POLICIES))
    export_model(model, "xlsx", path=tmp_path / "model.xlsx")
    assert import_table(tmp_path / "model.xlsx") == model
    (tmp_path / "scores.json").write_text(
        json.dumps([{"edit": "Refit", "scale": "scores", "changes": [{"edit": "Collar", "low": -1}]}])
    )
    with pytest.raises(InputError, match="a collar in scores"):
        refit(samples.model("scorecard"), ROWS, changes=tmp_path / "scores.json")


def test_one_row_and_lazy_rows_are_held_too():
    model = refit(samples.model("binary"), ROWS, changes=[Collar(-1, 1.5)])
    rows = ROWS.select(model.columns).head(60)
    scores = model.score(rows)
    assert (scores.min(), scores.max()) == (-1, 1.5)
    assert_array_equal([model.score(row)[0] for row in rows.to_dicts()], scores)
    assert_array_equal(model.score(rows.lazy()).collect()["score"], scores)
    assert_array_equal(model.score(dd.from_pandas(samples.to_pandas(rows), npartitions=2)).compute(), scores)


def test_explanations_show_it():
    model = collared()
    parts = model.contributions(POLICIES)
    assert_allclose(parts.sum_horizontal(), model.score(POLICIES), atol=1e-12)
    assert ((parts["collar"] == 0) == (abs(ratios(model, POLICIES) - 1) < 0.15 - 1e-12)).all()
    assert_array_equal(model.reasons(POLICIES)["collar_cost"], parts["collar"])
    points = card().contributions(ROWS)["collar"] * 20 / math.log(2)
    assert_allclose(card().reasons(ROWS)["collar_cost"], points, atol=1e-6)
    labels = icpath.plot_waterfall(model, POLICIES[int(parts["collar"].arg_min())]).get_yticklabels()
    assert "collar" in [each.get_text() for each in labels]


def test_recourse_crosses_only_a_cutoff_between_its_ends():
    row = ROWS[int(card().contributions(ROWS)["collar"].arg_min())]
    assert card().points(row) == 460
    assert card().recourse(row, cutoff=520)["points"].min() >= 460
    assert card().recourse(row, cutoff=520)["points"][-1] == 520
    assert card().recourse(row, cutoff=521) is None and card().recourse(row, cutoff=460) is None


def test_reviews_judge_the_held_scores_but_refit_the_lines_own_values(tmp_path, monkeypatch):
    found, free = (icpath.audit(each, POLICIES) for each in (collared(), tariff()))
    assert_allclose(found.effects["refitted"], free.effects["refitted"], rtol=1e-3)
    assert "and in their collars" in str(icpath.compare(tariff(), collared(), POLICIES))
    assert not [each for each in icpath.monitor(collared(), POLICIES).findings if "score" in each]
    for model in (collared(), card()):
        icpath.write_report(model, POLICIES, path=tmp_path / "report.html")
        assert "When the level was set, it held" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not [each for each in found.findings if "collar" in each]
    monkeypatch.setattr(Score, "values", Score.sums)
    assert [each for each in icpath.audit(collared(), POLICIES).findings if "collar" in each]
