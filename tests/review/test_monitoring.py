import datetime as dt

import numpy as np
import polars as pl
import pytest
import samples
import worlds
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import icpath
from icpath import InputError, monitor


def year(seed, rows=300):
    month = np.arange(12 * rows) // rows + 1
    return worlds.borrowers(12 * rows, seed).with_columns(month=month, day=pl.date(2024, pl.Series(month), 15))


def in_december(rows, **columns):
    late = pl.col("month") == 12
    return rows.with_columns(pl.when(late).then(new).otherwise(name).alias(name) for name, new in columns.items())


def faults(found):
    return found.checks.filter(result="finding")["check"].to_list()


def test_an_unchanged_population_seldom_has_a_finding():
    assert sum(bool(monitor(worlds.model(), year(seed), time="month").findings) for seed in range(1, 9)) <= 1


def test_a_shifted_feature_is_named_with_its_period_and_its_index():
    rows = in_december(year(1), a=pl.col("a") + 1).drop("y")
    found = monitor(worlds.model(), rows, time="day")
    assert faults(found) == ["stability of the score", "stability of each feature"]
    assert found.findings[1].startswith("In 2024-12: a is strongly shifted") and "through a " in found.findings[0]
    before, now = (
        np.bincount(np.digitize(each["a"], [0, 1])) / each.height for each in (worlds.borrowers(8000, 0), rows[-300:])
    )
    index = found.features.filter(period="2024-12", feature="a")["psi"].item()
    assert index == pytest.approx((now - before) @ np.log(now / before))
    assert found.outcomes is None and "There are no outcomes" in str(found)


@pytest.mark.parametrize("kind", ["scorecard", "pairs", "ramps", "linear", "classes"])
def test_the_lines_account_for_all_of_the_mean_scores_move(kind):
    model, training = samples.model(kind), samples.rows_for(kind).drop("status", "tier")
    rows, measure = training.filter(pl.col("age") < 40), model.points if kind == "scorecard" else model.score
    moved = np.ravel(measure(rows).mean(axis=0) - measure(training).mean(axis=0))[0]
    assert monitor(model, rows).lines["moved"].sum() == pytest.approx(moved, rel=1e-4)


def test_missing_and_unseen_values_are_findings():
    some = pl.int_range(pl.len()) % 10 == 0
    changes = {"b": pl.when(~some).then("b"), "job": pl.when(some).then(pl.lit("spy")).otherwise("job")}
    found = monitor(worlds.model(), in_december(year(1), **changes).drop("y"), time="month")
    assert {"missing values", "values that training never met"} <= set(faults(found))
    assert found.features.filter(period="12")["unseen"].to_list() == pytest.approx([0, 0.1, 0.1])
    assert "In period 12: b is missing more often. The share is 10.0%" in " ".join(found.findings)


def test_outcomes_are_judged_where_they_are_known():
    shifted = worlds.borrowers(5000, 2, shift=0.5).with_columns(month=13)
    one_class, waiting = worlds.borrowers(20, 3).filter(y=0), worlds.borrowers(300, 4).with_columns(y=None)
    parts = [year(1).drop("day"), shifted, one_class.with_columns(month=14), waiting.with_columns(month=15)]
    found = monitor(worlds.model(), pl.concat(parts, how="vertical_relaxed"), time="month")
    assert faults(found) == ["volume", "calibration in the large"] and found.findings[1].startswith("In period 13")
    own = found.outcomes.row(12, named=True)
    assert_allclose(
        [own["auc"], own["observed"], own["predicted"]],
        [
            roc_auc_score(shifted["y"], worlds.model().score(shifted)),
            shifted["y"].mean(),
            worlds.model().predict_proba(shifted)[:, 1].mean(),
        ],
    )
    assert found.outcomes["auc"][-1] is None and found.periods["psi"].null_count() == 0
    unchecked = found.checks.filter(pl.col("check").str.contains(r"\d"), result="not checked")
    assert dict(unchecked.select("check", "detail").rows()) == {
        "discrimination and calibration in 15": "There are no outcomes.",
        "stability in 14": "Under 30 rows are too few to show a shift.",
        "calibration in 14": "Under 40 events can show only a gross fault. They count towards all periods together.",
        "discrimination in 14": "Only one class or outcome occurs.",
    }


def test_a_fall_in_discrimination_is_a_finding():
    found = monitor(worlds.model(), in_december(year(1), y=pl.col("y").reverse()), time="month")
    assert {"discrimination", "calibration slope"} <= set(faults(found))


def test_an_empty_period_keeps_its_place_and_is_a_finding():
    found = monitor(worlds.model(), year(1).drop("y").filter(pl.col("month") != 3), time="day")
    assert found.periods.row(2) == ("2024-03", 0, None, None) and "In 2024-03: The period is empty" in found.findings[0]
    with pytest.raises(InputError, match="no rows"):
        monitor(worlds.model(), year(1).clear(), time="day")


@pytest.mark.parametrize(
    ("values", "every", "periods"),
    [
        ([dt.date(2024, 1, 8), dt.date(2024, 1, 7)], "week", ["2024-01-01", "2024-01-08"]),
        ([dt.date(2023, 12, 31), dt.date(2024, 4, 1)], "quarter", ["2023-Q4", "2024-Q1", "2024-Q2"]),
        (["week 10", "week 9"], None, ["week 9", "week 10"]),
        (["May", "June"], None, ["May", "June"]),
    ],
)
def test_periods_come_in_the_order_of_time(values, every, periods):
    found = monitor(worlds.model(), worlds.borrowers(2, 1).drop("y"), time=values, every=every)
    assert found.periods["period"].to_list() == periods


def test_class_weights_are_no_shift():
    model = icpath.ICPRuleClassifier(max_rules=4, class_weight={1: 8}).fit(worlds.borrowers(4000, 0), "y").model_
    rows = worlds.borrowers(4000, 1)
    assert faults(monitor(model, rows)) == ["calibration in the large"]
    blind = monitor(model, rows.drop("y"))
    assert not blind.findings and blind.periods["psi"].item() < 0.02


def test_a_tariffs_volume_is_its_exposure_and_a_month_without_claims_is_measured():
    rows = worlds.policies(600, 1).with_columns(month=(pl.col("claims") == 0) & (pl.col("years") < 0.25))
    found = monitor(
        worlds.model("tariff"), rows.with_columns(pl.col("years").replace(rows["years"].min(), 0)), time="month"
    )
    assert found.periods["exposure"].sum() == pytest.approx(rows["years"].sum() - rows["years"].min())
    assert found.outcomes["observed"][1] == 0 < found.outcomes["high"][1] and found.outcomes["gini"][1] is None


def test_a_feed_that_dries_up_is_a_finding_and_a_few_rows_clear_nothing():
    sizes = {1: 1000, 2: 3, 3: 1000, 4: 1000, 5: 4}
    rows = pl.concat(worlds.borrowers(size, month).with_columns(month=month) for month, size in sizes.items())
    found = monitor(worlds.model(), rows, time="month")
    assert faults(found) == ["volume"] and found.findings[0].startswith("In period 2: The volume is far from")
    unchecked = set(found.checks.filter(result="not checked")["check"])
    assert {"volume in 5", "stability in 2, 5", "calibration in 2, 5"} <= unchecked


@pytest.mark.parametrize("spelling", ["%b %Y", "%m/%Y", "%b-%y", "%Y%m", "%Y%m%d", "%d/%m/%Y", "%Y-%m-%d"])
def test_dates_as_text_give_the_periods_of_the_dates(spelling):
    rows = year(1).filter(pl.col("day").dt.month() != 5).reverse()
    text = rows["day"].dt.strftime(spelling)
    expected = monitor(worlds.model(), rows.drop("y"), time="day")
    found = monitor(worlds.model(), rows.drop("y"), time=text.cast(pl.Int64) if text[0].isdecimal() else text)
    assert found.periods.drop("period").equals(expected.periods.drop("period")) and faults(found) == ["volume"]


def test_periods_without_an_order_get_no_verdict_on_a_fall():
    rows = year(1)
    found = monitor(worlds.model(), rows, time=rows["day"].dt.strftime("%b"))
    assert "order of the periods cannot be told" in found.checks.filter(check="discrimination")["detail"].item()


@pytest.mark.parametrize("class_weight", ["balanced", {1: 8}])
def test_a_model_with_class_weights_is_watched_without_outcomes(class_weight):
    model = icpath.ICPRuleClassifier(class_weight=class_weight).fit(worlds.borrowers(4000, 0), "y").model_
    new = worlds.borrowers(4000, 1).drop("y")
    same = monitor(model, new)
    assert not same.findings and same.periods["psi"].item() < 0.02
    assert "stability of each feature" in faults(monitor(model, new.with_columns(pl.col("a") + 1)))
