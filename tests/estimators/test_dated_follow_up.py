"""Follow-up as a start date and an end date."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
import survival_samples as samples
from numpy.testing import assert_array_equal
from polars.testing import assert_frame_equal

import icpath

DAYS = samples.patients().select(*samples.FEATURES, "status", days=(30 * pl.col("time")).round().cast(pl.Int64))
# Late starters are followed for less long, so a start that became a feature would be chosen.
START = pl.lit(dt.date(2020, 1, 1)) - pl.duration(days=pl.col("days") // 2)
DATED = DAYS.with_columns(start=START, end=START + pl.duration(days="days")).drop("days")


def fitted(rows):
    return icpath.ICPRuleSurvival(max_rules=5, entry="start").fit(rows, ("end", "status")).model_


@pytest.fixture(scope="module")
def in_days():
    return icpath.ICPRuleSurvival(max_rules=5).fit(DAYS, ("days", "status")).model_


@pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_dates_give_the_model_of_the_days_between_them(form, in_days):
    model, features = fitted(form(DATED)), DAYS.select(samples.FEATURES)
    assert_array_equal(model.survival(features, [100, 400]), in_days.survival(features, [100, 400]))
    assert "Times are days from start to end." in str(model)


def test_a_saved_model_reads_its_dates_in_reviews_refits_and_points(in_days, tmp_path):
    fitted(DATED).save(tmp_path / "model.json")
    model = icpath.load(tmp_path / "model.json")
    assert_frame_equal(icpath.audit(model, DATED).bands, icpath.audit(in_days, DAYS).bands)
    assert_frame_equal(icpath.monitor(model, DAYS, ("days", "status")).outcomes, icpath.monitor(in_days, DAYS).outcomes)
    validated = [icpath.validate(*each, n_resamples=2).quality for each in ((model, DATED), (in_days, DAYS))]
    assert_frame_equal(*validated)
    for change in (icpath.refit, icpath.bedside_score):
        own, expected = change(model, DATED[:500]), change(in_days, DAYS[:500])
        assert_array_equal(own.survival(DAYS, [100]), expected.survival(DAYS, [100]))
        assert "Times are days from start to end." in str(own)


@pytest.mark.parametrize("how", [[], ["--stream"]])
def test_by_command(command, how, in_days):
    DATED.write_csv("rows.csv", date_format="%d/%m/%Y")
    given = "--target", "end", "--event", "status", "--entry", "start", "--max-rules", 5, "--holdout", 0
    command("fit", "rows.csv", *given, *how, "-o", "model.json")
    assert np.allclose(icpath.load("model.json").score(DAYS), in_days.score(DAYS))
    found = json.loads(command("monitor", "model.json", "rows.csv", "--json").out)
    assert found["outcomes"][0]["observed"] == pytest.approx(icpath.monitor(in_days, DAYS).outcomes["observed"][0])


def in_row_4(name, value):
    return DATED.with_columns(pl.when(pl.int_range(pl.len()) == 3).then(value).otherwise(name).alias(name))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (in_row_4("end", dt.date(1990, 1, 1)), "end date 'end' is before the start 'start' in row 4"),
        (in_row_4("end", None), "end date 'end' is missing in row 4"),
        (in_row_4("start", None), "start date 'start' is missing in row 4"),
        (DATED.with_columns(end=3), "'start' holds dates, so the time 'end' must too"),
        (DATED.with_columns(start=0), "'end' holds dates. Name the dates on which follow-up starts"),
    ],
)
def test_wrong_dates_are_refused(rows, message):
    with pytest.raises(icpath.InputError, match=message):
        fitted(rows)


def test_serial_numbers_do_not_pass_for_days_nor_dates_for_another_unit():
    serial = DATED.with_columns(pl.col("start", "end").cast(pl.Int32))
    with pytest.raises(icpath.InputError, match="fitted on dates"):
        icpath.audit(fitted(DATED), serial)
    with pytest.raises(icpath.InputError, match="fitted on times since the start"):
        icpath.audit(fitted(serial), DATED)
