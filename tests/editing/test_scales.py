"""A card in a range of totals, and one on which more points mean more risk."""

import functools
import io
import itertools
import json

import numpy as np
import polars as pl
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal

import icpath
from icpath import DataWarning, InputError, scorecard

LOANS = samples.EXAMPLES / "loans.csv"
CUTOFF, MIRRORED_CUTOFF = 530, 671  # at least 530 points are fewer than 671 of 1200 - points


@functools.cache
def small_model(max_conditions):
    """With its rows, and a row for every combination of values, missing and unseen ones among them."""
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 4, (3, 4000))
    rows = pl.DataFrame({"a": a, "b": b, "c": np.array(list("pqrs"))[c]})
    signal = 0.6 * a + 0.7 * b + (c == 1) - 3.0 * (a > 1) * (b > 1) + 2.0 * (a < 1) * (b > 2) - 1.5
    rows = rows.with_columns(y=signal + rng.logistic(size=4000) > 0)
    numbers = [0, 1, 2, 3, None]
    grid = pl.DataFrame(list(itertools.product(numbers, numbers, [*"pqrsz", None])), list("abc"), orient="row")
    return icpath.ICPRuleClassifier(max_conditions=max_conditions).fit(rows, "y").model_, rows, grid


@pytest.mark.parametrize("max_conditions", [1, 2])
@pytest.mark.parametrize("ends", [(300, 850), (850, 300), (0, 100), (-20, 20), (1, 999)])
def test_the_riskiest_and_the_safest_of_all_cases_get_the_ends(ends, max_conditions):
    model, rows, grid = small_model(max_conditions)
    assert max(len(term.features) for term in model.terms) == max_conditions
    card = scorecard(model, rows, points_range=ends)
    points, risk = card.points(grid, on_unseen="ignore"), card.predict_proba(grid, on_unseen="ignore")[:, 1]
    assert (points[risk.argmax()], points[risk.argmin()]) == ends
    assert abs(card.score(rows).mean() - model.score(rows).mean()) < 1e-4

    told = next(line for line in str(card).splitlines() if "points mean odds of" in line).split()
    base_score, base_odds, pdo = float(told[0]), float(told[5]), float(told[11])
    assert told[13] == ("double" if ends[0] < ends[1] else "halve")
    doublings = np.log2((1 - risk) / risk / base_odds)
    assert_allclose(points, base_score + np.sign(ends[1] - ends[0]) * pdo * doublings, atol=1e-6)


def test_a_range_holds_with_slopes_pins_and_a_layout():
    model, rows = samples.model("ramps").presented(layout="spread"), samples.rows_for("ramps")
    pinned = icpath.refit(samples.model("binary"), samples.rows_for(""), changes=[icpath.Pin("arrears", 0, 1.0)])
    for card in (
        scorecard(model, rows, points_range=(300, 850)),
        scorecard(pinned, samples.rows_for(""), points_range=(300, 850)),
    ):
        lines = card.table().group_by("feature").agg(least=pl.min("points"), greatest=pl.max("points"))
        assert (lines["least"].sum(), lines["greatest"].sum()) == (300, 850)


def test_an_end_that_rounding_steps_over_is_told():
    rows = pl.DataFrame({"a": [0, 0, 1, 1] * 50, "b": [0, 1, 0, 1] * 50, "y": [0, 0, 0, 1, 0, 1, 1, 1] * 25})
    twins = {"feature": list("aabb"), "range": ["< 1", ">= 1"] * 2, "points": [10, 0] * 2}
    model = icpath.import_table(twins, rows, "y", base_score=10, base_odds=1, pdo=10)
    with pytest.warns(DataWarning, match="from 0 to 100. No scale was found on which whole points end at 101"):
        assert set(scorecard(model, rows, points_range=(0, 101)).points(rows)) == {0, 50, 100}


def test_an_edit_keeps_the_scale_and_a_new_card_restores_the_range():
    model, rows, grid = small_model(1)
    card = scorecard(model, rows, points_range=(300, 850))
    assert "overrides" not in str(icpath.validate(card, rows, n_resamples=5))
    edited = icpath.refit(card, rows, changes=[icpath.DropFeature("c")])
    assert np.ptp(edited.points(grid, on_unseen="ignore")) < 550
    again = scorecard(edited, rows, points_range=(300, 850)).points(grid, on_unseen="ignore")
    assert (again.min(), again.max()) == (300, 850)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"points_range": (300, 850), "pdo": 20}, "cannot be given with pdo"),
        ({"points_range": (300, 850), "base_score": 600, "base_odds": 50}, "with base_score and base_odds"),
        *(({"points_range": each}, "two different whole") for each in (5, "12", (1, 1), (0, 1.5), (0, np.nan), [1])),
        ({"points_range": (0, 10**7)}, "needs a pdo of"),
        ({"pdo": 0}, "size of pdo"),
    ],
)
def test_a_scale_that_cannot_be_had_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        scorecard(*small_model(1)[:2], **options)


def test_a_model_without_rules_fills_no_range():
    with pytest.raises(InputError, match="every row the same score"):
        scorecard(samples.model("empty"), samples.rows_for(""), points_range=(300, 850))


@pytest.fixture(scope="module")
def mirrored():
    rows = icpath.read_table(LOANS)
    model = icpath.ICPRuleClassifier(pos_label="bad", max_rules=8).fit(rows, "outcome").model_
    return scorecard(model, rows), scorecard(model, rows, pdo=-20), rows


def test_the_command_takes_a_range_and_a_negative_pdo(mirrored, command):
    card, mirror, rows = mirrored
    card.save("card.json")
    command("scorecard", "card.json", LOANS, "--pdo", -20, "-o", "mirror.json")
    assert_array_equal(icpath.load("mirror.json").points(rows), mirror.points(rows))
    told = json.loads(command("scorecard", "card.json", LOANS, "--points-range", "850,300", "--json").out)
    assert "from 300 to 850" in told["changes"][-1]["description"]
    command("scorecard", "card.json", LOANS, "--points-range", "300", fails="two whole numbers")
    command("scorecard", "card.json", LOANS, "--points-range", "300,850", "--pdo", 20, fails="given with pdo")

    ours, theirs = (
        pl.read_csv(io.StringIO(command("predict", path, LOANS, "--cutoff", cutoff, "--reasons", 3).out))
        for path, cutoff in (("card.json", CUTOFF), ("mirror.json", MIRRORED_CUTOFF))
    )
    assert ours["decision"].n_unique() == 2 and ours["decision"].equals(theirs["decision"])


def test_the_mirrored_card_gives_the_same_risks_reasons_and_recourse(mirrored):
    card, mirror, rows = mirrored
    assert_array_equal(mirror.points(rows), 1200 - card.points(rows))
    assert_allclose(mirror.predict_proba(rows), card.predict_proba(rows), atol=1e-8)
    assert "More points mean a higher risk" in str(mirror) and "each 20 more halve them" in str(mirror)
    assert mirror.reasons(rows).equals(card.reasons(rows))
    near = mirror.reasons(rows, cutoff=MIRRORED_CUTOFF, reference=rows)
    assert near.equals(card.reasons(rows, cutoff=CUTOFF, reference=rows))
    for row in rows.filter(card.points(rows) < CUTOFF).head(8).iter_slices(1):
        ours, theirs = card.recourse(row, cutoff=CUTOFF), mirror.recourse(row, cutoff=MIRRORED_CUTOFF)
        assert ours["to"].equals(theirs["to"]) and (ours["points"] + theirs["points"] == 1200).all()


def test_the_mirrored_card_gets_the_same_reviews(mirrored, tmp_path):
    card, mirror, rows = mirrored
    ours = icpath.audit(card, rows, cutoff=CUTOFF, by="region")
    theirs = icpath.audit(mirror, rows, cutoff=MIRRORED_CUTOFF, by="region")
    assert (ours.cutoffs["cutoff"] + theirs.cutoffs["cutoff"] == 1201).all()
    for name in ("cutoffs", "grades", "groups"):
        first, second = (getattr(each, name).select(pl.col(pl.Float64)) for each in (ours, theirs))
        assert_allclose(first, second, atol=1e-6)
    scales = (icpath.audit(each, rows, grades=[0.05, 0.1, 0.3]).grades for each in (card, mirror))
    assert_allclose(*(each.select(pl.col(pl.Float64)) for each in scales), atol=1e-6)
    assert ours.grades["range"][0].startswith("points >=") and theirs.grades["range"][0].startswith("points <=")
    icpath.write_report(mirror, rows, path=tmp_path / "report.html", by="region", cutoff=MIRRORED_CUTOFF)
    assert "accepted with fewer than 671 points" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(InputError, match="opposite ways"):
        icpath.compare(card, mirror, rows, cutoff=CUTOFF)


def test_the_mirrored_card_takes_the_same_edits(mirrored):
    card, mirror, rows = mirrored
    changes = [icpath.AddCut("age", 61), icpath.Favour("age", 62), icpath.DropFeature("home")]
    ours, theirs = (icpath.refit(each, rows, changes=changes) for each in (card, mirror))
    assert_array_equal(theirs.points(rows), 1200 - ours.points(rows))
    swaps = icpath.compare(mirror, theirs, rows, cutoff=MIRRORED_CUTOFF).sides
    assert swaps.equals(icpath.compare(card, ours, rows, cutoff=CUTOFF).sides)
    ours, theirs = (icpath.recalibrate(each, rows[:900], slope=True) for each in (ours, theirs))
    assert_array_equal(theirs.points(rows), 1200 - ours.points(rows))
    assert "the points that halve the odds from 20 to" in theirs.changes[-1].description
