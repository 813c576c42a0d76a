import numpy as np
import polars as pl
import pytest
import worlds

import icpath

ROWS = worlds.borrowers(12_000, 1).with_columns(month=np.arange(12_000) % 6 + 1)


def reversals(rows, **options):
    found = icpath.monitor(worlds.model("card"), rows, time="month", **options).findings
    return [text for text in found if "reversed" in text]


def changed(months, name, values):
    return ROWS.with_columns(pl.when(pl.col("month").is_in(months)).then(values).otherwise(name).alias(name))


def test_each_line_has_its_event_rate_among_the_rows_of_each_period_whose_outcome_is_known():
    rows = ROWS.with_columns(w=np.arange(12_000) % 5 / 2, y=pl.when(pl.col("month") < 6, pl.col("noise") < 1).then("y"))
    lines = icpath.monitor(worlds.model(), rows, time="month", sample_weight="w").lines.filter(line="0 < a <= 1")
    own = rows.drop_nulls("y").filter(pl.col("a").is_between(0, 1))
    expected = own.group_by("month").agg(rate=pl.col("y").dot("w") / pl.sum("w")).sort("month")["rate"]
    assert lines["event_rate"].to_list() == pytest.approx([*expected, None])
    trained = worlds.borrowers(8000, 0).filter(pl.col("a").is_between(0, 1))["y"].mean()
    assert lines["event_rate_in_training"].to_list() == pytest.approx([trained] * 6)


@pytest.mark.parametrize(
    ("months", "start", "also"),
    [([3], "In period 3: ", ""), ([4, 5, 6], "In period 4 and since: ", ""), ([1, 4], "In period ", "Also found")],
)
def test_a_reversal_is_named_with_its_time(months, start, also):
    (finding,) = reversals(changed(months, "b", 1 - pl.col("b")))
    assert finding.startswith(start) and "The line b <= 0.5 has reversed, and is now safer than b > 0.5" in finding
    assert ("Also found" in finding) == bool(also)


def test_two_lines_that_swap_on_one_side_of_the_average_are_found():
    swapped = pl.when(pl.col("a") > 1).then(0.5).when(pl.col("a") > 0).then(1.5).otherwise("a")
    (finding,) = reversals(changed([5, 6], "a", swapped))
    assert "The line 0 < a <= 1 has reversed, and is now riskier than a > 1" in finding


def test_a_change_of_level_or_of_mix_is_no_reversal():
    riskier = worlds.borrowers(4000, 2, shift=1.5).filter(pl.col("a") + pl.col("noise") > 0).with_columns(month=7)
    assert not reversals(pl.concat([ROWS, riskier], how="vertical_relaxed"))
