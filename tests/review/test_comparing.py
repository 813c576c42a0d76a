"""Cards at a cut-off, and tariffs against the present one."""

import sys

import numpy as np
import polars as pl
import pytest
import samples
import worlds
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import icpath
from icpath import InputError, compare

POLICIES = worlds.policies(3000, 1).with_columns(present=pl.col("years") * (0.3 + 0.2 * pl.col("city")))


def test_cards_are_compared_in_points_and_at_the_users_cutoff():
    first, rows = worlds.model("card"), worlds.borrowers(1000, 1)
    second = icpath.refit(first, rows, changes=[icpath.DropFeature("job")])
    found, (before, after) = compare(first, second, rows, cutoff=520), (each.points(rows) for each in (first, second))
    assert found.lines.filter(line="job in {cook}").select("first_points", "second_points").row(0) == (
        first.table().filter(line="job in {cook}")["points"].item(),
        0,
    )
    shifts, gained = dict(found.shifts.rows()), (before < 520) & (after >= 520)
    assert shifts["share that changes sides"] == pytest.approx(np.mean((before >= 520) != (after >= 520)))
    assert shifts["mean absolute change of points"] == pytest.approx(np.abs(after - before).mean())
    side = found.sides.filter(side="accepted by the second only").row(0, named=True)
    assert (side["rows"], side["observed"]) == (gained.sum(), pytest.approx(rows["y"].filter(gained).mean()))
    assert "Lines, in points" in str(found) and "changes class" not in str(found)
    # A model without points is cut at the score that the card's points stand for.
    assert compare(worlds.model(), first, rows.drop("y"), cutoff=520).sides["rows"][1:3].sum() == 0


def test_a_tariff_against_a_column_of_prices():
    model, (present, claims, years) = worlds.model("tariff"), POLICIES.select("present", "claims", "years").to_numpy().T
    found, prices = compare("present", model, POLICIES), model.predict(POLICIES)
    factors = (prices / present).round(9)
    # The ordered Gini index is 2 AUC - 1 for telling a claim from a unit of the present price by that factor.
    area = roc_auc_score(np.repeat([1, 0], 3000), np.tile(factors, 2), sample_weight=np.r_[claims, present])
    assert found.quality.filter(metric="ordered Gini")["second"].item() == pytest.approx(2 * area - 1)
    dearest = factors == factors.max()
    expected = [
        each[dearest].sum() / each.sum() * claims.sum() / years[dearest].sum() for each in (present, prices, claims)
    ]
    assert_allclose(found.double_lift.select("first", "second", "observed").row(-1), expected)
    assert found.dislocation.row(-1)[:2] == ("over +50%", pytest.approx(np.mean(factors > 1.5)))

    in_money = compare("present", model, POLICIES.with_columns(pl.col("present") * 900))
    assert_allclose(in_money.dislocation["share_rebased"], found.dislocation["share_rebased"])
    assert "another unit" in str(in_money) and "another unit" not in str(found)


def test_a_column_of_a_models_predictions_stands_for_that_model():
    rows, card = worlds.borrowers(500, 1), worlds.model("bedside")
    rows = rows.with_columns(risk=worlds.model().predict_proba(rows)[:, 1])
    by_column, by_model = (compare(first, card, rows, cutoff=3) for first in ("risk", worlds.model()))
    assert_allclose(by_column.quality.drop("metric"), by_model.quality.drop("metric"), atol=1e-9)
    assert by_column.sides.equals(by_model.sides) and by_column.lines is None
    with pytest.raises(InputError, match="as numbers"):
        compare("word", card, rows.with_columns(word=pl.lit("low")))


def test_the_answer_comes_first_and_names_the_better_model():
    good, rows = worlds.model(), worlds.borrowers(3000, 1)
    poor = icpath.refit(good, worlds.borrowers(3000, 2), changes=[icpath.DropFeature("a")])
    gain = np.subtract(*(roc_auc_score(rows["y"], each.score(rows)) for each in (good, poor)))
    found = compare(poor, good, rows, cutoff=-1)
    assert found.summary.startswith("The second model is clearly better in AUC") and f"of {gain:.3f} " in found.summary
    assert "flatter" not in found.summary and "But" not in found.summary
    text = " ".join(str(found).split())
    places = [text.index(each) for each in (found.summary, "Quality of both", "Who changes sides", "Lines, in")]
    assert places[0] == 0 and places == sorted(places)
    assert compare(good, poor, rows).summary.startswith("The first model is clearly better")
    assert "flatter the first," in compare(poor, good, worlds.borrowers(3000, 2)).summary
    assert "leave AUC undefined" in compare(poor, good, rows.filter(y=rows["y"][0])).summary
    assert "Only rows with outcomes" in compare(poor, good, rows.drop("y")).summary


def test_a_lower_deviance_is_better_and_a_better_order_does_not_hide_wrong_risks():
    assert compare("present", worlds.model("tariff"), POLICIES).summary.startswith("The second model is clearly better")
    rows, poor = worlds.borrowers(3000, 1), worlds.borrowers(3000, 2)
    poor = icpath.refit(worlds.model(), poor, changes=[icpath.DropFeature("a")])
    found = compare("risk", poor, rows.with_columns(risk=worlds.model().predict_proba(rows)[:, 1] / 50)).summary
    assert found.startswith("The first model is clearly better in AUC")
    assert found.endswith("But the second is clearly better in log loss.")


def test_bands_that_no_row_is_in_are_kept_in_the_table_and_not_printed():
    rng = np.random.default_rng(0)
    age, job = rng.integers(20, 60, 2000), rng.choice(["cook", "clerk", "spy"], 2000)
    rows = pl.DataFrame({"age": age, "job": job, "y": (age > 30) + (job == "cook") + rng.normal(0, 0.1, 2000)})
    first = icpath.ICPRuleRegressor(max_rules=2).fit(rows, "y").model_
    second = icpath.refit(first, rows, changes=[icpath.MoveCut("age", 30, 30.5)])
    for found in (compare(first, second), compare(first, second, rows)):
        assert "30 < age <= 30.5" in found.lines["line"] and "30 < age <= 30.5" not in str(found)
        assert "more with none of" in " ".join(str(found).split())

    new = pl.DataFrame({"age": [25.0, 30.2, 30.2, None], "job": ["cook", "poet", "spy", "cook"], "y": [1.0, 0, 1, 2]})
    with pytest.warns(icpath.DataWarning):
        found = compare(first, second, new, sample_weight=[1, 2, 3, 4])
    shares = dict(found.lines.select("line", "share").rows())
    lines = "age <= 30", "30 < age <= 30.5", "age > 30.5", "age is missing", "job in {cook}", "job in {(other)}"
    assert_allclose([shares[line] for line in lines], [0.1, 0.5, 0, 0.4, 0.5, 0.2])
    assert "30 < age <= 30.5" in str(found)


@pytest.mark.parametrize("kind", ["binary", "ramps", "classes"])
def test_each_row_is_on_one_line_of_each_feature_and_few_lines_are_printed(kind):
    first, rows = samples.model(kind), samples.rows_for(kind)
    second = icpath.refit(first, rows.head(900), changes=[icpath.SetCuts("age", [30, 45])])
    found = compare(first, second, rows)
    totals = found.lines.drop_nulls("share").group_by(pl.col("^(class|feature)$")).agg(pl.sum("share"))
    assert_allclose(totals["share"], 1)
    printed = str(found).partition("Lines, in")[2].partition("The models differ")[0].splitlines()[2:]
    assert sum("intercept" not in line for line in printed) == 10 < found.lines["share"].count()


def lines_run_by(call):
    """How many lines of Python it runs, a line in a loop counting each time."""
    count, before = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(before)
    return count


def test_the_work_of_comparing_lines_is_in_proportion_to_the_levels():
    def work(levels):
        rng, codes = np.random.default_rng(0), np.arange(40 * levels) % levels
        rows = pl.DataFrame({"town": [f"t{code}" for code in codes], "y": codes % 2 + rng.normal(0, 0.1, len(codes))})
        first, second = (icpath.ICPRuleRegressor(max_rules=1).fit(each, "y").model_ for each in (rows, rows[1:]))
        assert "".join(compare(first, second).lines["line"]).count(", ") > levels / 3  # the rest are pooled
        return lines_run_by(lambda: compare(first, second))

    assert work(800) < 5 * work(200)
