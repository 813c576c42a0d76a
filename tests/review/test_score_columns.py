"""Any column as the first side of a comparison."""

import functools

import numpy as np
import polars as pl
import pytest
import samples
import survival_samples
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import icpath
from icpath import InputError, compare


@functools.cache
def loans():
    rng = np.random.default_rng(0)
    debt, history = rng.normal(size=(2, 4000))
    bad = rng.random(4000) < expit(-1.5 + debt + 0.8 * history)
    bureau = (680 - 50 * history - 10 * debt).round()
    return pl.DataFrame(
        {"debt": debt, "history": history, "bad": bad, "bureau": bureau, "weight": 1 + 2.0 * (debt > 0)}
    )


@functools.cache
def card():
    return icpath.scorecard(
        icpath.ICPRuleClassifier().fit(loans().select("debt", "history", "bad"), "bad").model_, loans()
    )


@pytest.mark.parametrize(
    ("column", "way"),
    [(pl.col("bureau"), "lower"), (-pl.col("bureau"), "higher"), (pl.col("bureau") / 1000, "lower")],
    ids=["points", "penalties", "chance of being good"],
)
def test_a_score_is_judged_by_its_order_whichever_way_it_runs(column, way):
    found = compare("score", card(), loans().with_columns(score=column))
    assert found.quality["metric"].to_list() == ["AUC", "KS"]
    assert found.quality["first"][0] == pytest.approx(roc_auc_score(loans()["bad"], -loans()["bureau"]))
    assert f"more means a {way} risk" in " ".join(str(found).split()) and found.shifts is None


@pytest.mark.parametrize("options", [{"accept": 0.7}, {"cutoff": 540}, {"accept": 0.4, "sample_weight": "weight"}])
def test_swap_sets_are_at_equal_acceptance(options):
    found, rows = compare("bureau", card(), loans(), **options), loans().with_columns(points=card().points(loans()))
    weight = rows["weight"].to_numpy() if "sample_weight" in options else np.ones(len(rows))
    assert found.cutoffs["accepts"].to_list() == ["at least"] * 2
    old, new = (
        (rows[name] >= cut).to_numpy() for name, cut in zip(("bureau", "points"), found.cutoffs["cutoff"], strict=True)
    )
    shares = [np.average(each, weights=weight) for each in (old, new)]
    assert found.cutoffs["share"].to_list() == pytest.approx(shares) and abs(shares[0] - shares[1]) < 0.006
    assert shares[1] == pytest.approx(options.get("accept") or (rows["points"] >= 540).mean(), abs=0.03)
    sets = [old & new, old & ~new, new & ~old, ~old & ~new]
    assert found.sides["rows"].to_list() == [each.sum() for each in sets]
    rates = [np.average(rows["bad"].to_numpy()[each], weights=weight[each]) for each in sets]
    assert found.sides["observed"].to_list() == pytest.approx(rates) and rates[1] > rates[2]


def test_two_models_each_have_their_own_cut_off_and_need_no_outcomes():
    other = icpath.scorecard(icpath.refit(card(), loans(), changes=[icpath.DropFeature("debt")]), loans(), pdo=40)
    found = compare(other, card(), loans().drop("bad"), accept=0.6)
    assert found.sides["share"][1] == pytest.approx(found.sides["share"][2], abs=0.03) and found.sides["share"][1] > 0.1
    assert compare("bureau", card(), loans().drop("bad"), accept=0.6).cutoffs["accepts"][0] == "at least"


def test_rows_without_a_score_are_left_out_of_both_sides():
    rows = loans().with_columns(pl.when(pl.col("debt") < 1).then("bureau").alias("bureau"))
    found = compare("bureau", card(), rows.drop("bad"), rows["bad"], sample_weight=rows["weight"])
    assert found.quality.equals(compare("bureau", card(), rows.drop_nulls(), sample_weight="weight").quality)
    assert f"is missing in {rows['bureau'].null_count()} rows" in str(found)


@pytest.mark.filterwarnings("ignore::icpath.DataWarning")
@pytest.mark.parametrize("kind", ["survival", "ordinal", "tariff"])
def test_a_models_own_score_turned_round_ties_with_it(kind):
    model, rows = {
        "survival": lambda: (survival_samples.fitted().model_, survival_samples.patients()),
        "ordinal": lambda: (survival_samples.graded().model_, survival_samples.patients()),
        "tariff": lambda: (samples.model("tariff"), samples.rows_for("tariff")),
    }[kind]()
    per_unit = model.contributions(rows).select(model.features).sum_horizontal().round(9)
    quality = compare("turned", model, rows.with_columns(turned=-7 - 3 * per_unit)).quality
    assert quality.height and quality["difference"].drop_nulls().abs().max() < 1e-9


@pytest.mark.parametrize("options", [{"accept": 70}, {"accept": 0}, {"accept": 0.7, "cutoff": 500}])
def test_a_share_that_is_none_is_refused(options):
    with pytest.raises(InputError, match="accept must be"):
        compare("bureau", card(), loans(), **options)


def test_the_command(command):
    card().save("card.json")
    loans().write_csv("loans.csv")
    assert "At equal acceptance" in command("compare", "bureau", "card.json", "loans.csv", "--accept", 0.7).out
