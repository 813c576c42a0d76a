"""The search for other models, in worlds where the answer is known."""

import json

import numpy as np
import polars as pl
import pytest
import samples
import survival_samples
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import icpath
from icpath import InputError, alternatives
from icpath.rule_model import unwrap

FEATURES = ["income", "debt", "tenure", "postcode", "noise"]


def applicants(rows, seed, proxy=1.5):
    """The postcode says little of the outcome and, by `proxy`, much of the group."""
    rng = np.random.default_rng(seed)
    group, (income, debt, tenure, noise, postcode) = rng.random(rows) < 0.4, rng.normal(size=(5, rows))
    postcode += proxy * group
    bad = -income + 0.8 * debt - 0.5 * tenure + 0.3 * postcode - 1.5 + rng.logistic(size=rows) > 0
    columns = dict(zip(FEATURES, (income, debt, tenure, postcode, noise), strict=True))
    return pl.DataFrame({**columns, "group": np.where(group, "b", "a"), "bad": bad * 1})


def fitted(rows, **options):
    return icpath.ICPRuleClassifier(**options).fit(rows.select(*FEATURES, "bad"), "bad").model_


def weight_of(name, model):
    return np.ptp(model.table().filter(feature=name)["score"].to_numpy()) if name in model.features else 0.0


def acceptance_ratio(model, rows):
    scores = model.score(rows) + np.random.default_rng(999).uniform(0, 1e-9, rows.height)
    shares = rows.with_columns(accepted=scores <= np.quantile(scores, 0.6)).group_by("group").mean()["accepted"]
    return shares.min() / shares.max()


def test_a_planted_proxy_is_shrunk_and_the_gain_holds_on_new_rows():
    fresh = applicants(30_000, 1000)
    for seed in range(5):
        rows = applicants(6000, seed)
        model = fitted(rows)
        found = alternatives(model, rows, by="group", accept=0.6)
        best, figures = found.models[0], found.table.row(0, named=True)
        assert weight_of("postcode", best) < 0.8 * weight_of("postcode", model)
        assert found.lines.sort("gap")["feature"][-1] == "postcode" and "group" not in best.features
        gain = acceptance_ratio(best, fresh) - acceptance_ratio(model, fresh)
        error = figures["acceptance_ratio_change_high"] - figures["acceptance_ratio_change"]
        assert gain > 0.03 and abs(gain - figures["acceptance_ratio_change"]) < 2 * error
        assert error < gain
        before, after = (roc_auc_score(fresh["bad"], each.score(fresh)) for each in (model, best))
        assert before - after < 0.007 and figures["auc_change"] >= -0.005


def test_with_no_disparity_no_gain_is_claimed():
    found = [
        alternatives(fitted(rows := applicants(1500, seed, 0)), rows, by="group", accept=0.6) for seed in range(12)
    ]
    assert sum(bool(each.models) for each in found) <= 1
    empty = next(each for each in found if not each.models)
    assert "no more than chance" in str(empty) and empty.tried.height and empty.table.is_empty()


def test_the_disparity_that_is_stated_is_that_of_the_models_themselves():
    rows = applicants(4000, 0)
    card = icpath.scorecard(fitted(rows, max_rules=8), rows)
    cutoff = float(np.quantile(card.points(rows), 0.4))
    found, ratios = alternatives(card, rows, by="group", cutoff=cutoff, tolerance=0.02), []
    for name, model in {"given": card, "alternative": found.models[0]}.items():
        accepted = rows.with_columns(accepted=model.points(rows) >= cutoff)
        shares = accepted.group_by("group").mean().sort("group")["accepted"]
        assert_allclose(found.groups[name], shares)
        ratios.append(shares.min() / shares.max())
    assert f"from {ratios[0]:.3f} to {ratios[1]:.3f}" in " ".join(str(found).split())


def test_the_lines_add_up_to_the_gap_in_mean_points():
    rows = applicants(3000, 0)
    card = icpath.scorecard(fitted(rows, max_conditions=2), rows)
    means = rows.with_columns(points=card.points(rows)).group_by("group").mean().sort("group")["points"]
    assert alternatives(card, rows, by="group").lines["gap"].sum() == pytest.approx(means[1] - means[0])


def test_twins_stand_in_for_each_other_and_a_lone_cause_is_needed():
    rows = applicants(5000, 0)
    rows = rows.with_columns(noise=pl.col("debt") + 0.05 * pl.col("noise"))
    model = fitted(rows, max_features=4)
    found = alternatives(model, rows)
    needed = set(found.features.filter("needed")["feature"])
    assert {"income", "tenure"} <= needed and not needed & {"debt", "noise"}
    sets = [frozenset(each.features) for each in (model, *found.models)]
    assert len(set(sets)) == len(sets) > 1 and {"debt" in each for each in sets} == {True, False}
    risks = np.array([each.predict_proba(rows)[:, 1] for each in (model, *found.models)])
    assert_allclose(found.predictions["least", "greatest"], np.c_[risks.min(axis=0), risks.max(axis=0)])
    assert_allclose(found.table["mean_change"], np.abs(risks[1:] - risks[0]).mean(axis=1))


def test_the_held_out_outcomes_do_not_steer_the_trials():
    rows = applicants(3000, 0)
    model, is_held = fitted(applicants(3000, 1)), np.random.default_rng(0).permutation(3000) < 1000
    spoilt = rows.with_columns(bad=np.where(is_held, 1 - rows["bad"], rows["bad"]))
    first, second = (alternatives(model, each, by="group", accept=0.6) for each in (rows, spoilt))
    assert_frame_equal(first.tried, second.tried)
    assert first.frontier["auc"][0] == pytest.approx(
        roc_auc_score(rows["bad"].filter(is_held), model.score(rows)[is_held])
    )
    assert first.frontier["auc"][0] + second.frontier["auc"][0] == pytest.approx(1)


def test_a_model_that_saw_the_held_out_rows_is_judged_by_a_fit_without_them():
    rows, is_held = applicants(3000, 0), np.random.default_rng(0).permutation(3000) < 1000
    model, held = fitted(rows), rows.filter(is_held)
    unseen = icpath.ICPRuleClassifier().fit(rows.filter(~is_held).select(*model.features, "bad"), "bad").model_
    flattered, honest = (roc_auc_score(held["bad"], each.score(held)) for each in (model, unseen))
    assert flattered > honest + 0.003
    assert alternatives(model, rows, by="group").frontier["auc"][0] == pytest.approx(honest, abs=0.001)


def test_a_customers_rows_are_held_out_together():
    rows = pl.concat([applicants(900, 0).with_row_index("customer")] * 7).with_columns(site=pl.col("customer") % 9)
    model = icpath.ICPRuleClassifier(groups="customer").fit(rows.drop("group", "site"), "bad").model_
    counts = alternatives(model, rows, by="group").groups["held_out"]
    assert counts.sum() == 2100 and (counts % 7 == 0).all()
    by_site = icpath.ICPRuleClassifier(groups="site").fit(rows.drop("group", "customer"), "bad").model_
    with pytest.raises(InputError, match="another role"):
        alternatives(by_site, rows, by="site")


KINDS = ["pairs", "hinge", "quantile", "tariff", "empty", "bedside", "overridden", "awkward", "ramps", "card_presented"]


@pytest.mark.parametrize("kind", [*KINDS, "classes", "linear", "linear_tariff", "strata", "ordinal_points"])
def test_each_model_is_a_replayable_refit_within_the_given_ones_limits(kind, tmp_path):
    module = samples if kind in samples.KINDS else survival_samples
    model = module.model(kind)
    rows = samples.rows_for(kind) if module is samples else survival_samples.patients()
    start, proxy = unwrap(model), next(name for name in rows.columns if name in ("owner", "smoker", "line\nbreak"))
    rows = rows.with_columns(side=pl.col(proxy) ^ (pl.int_range(pl.len()) % 10 == 0))
    for by in [None] if kind == "classes" else [None, "side"]:
        found = alternatives(model, rows, by=by, tolerance=0.05)
        assert len(found.models) == found.table.height and bool(found.models) == (kind != "empty")
        assert str(found) and found._repr_html_()
        for each in map(unwrap, found.models):
            assert each.limits.max_rules == start.limits.max_rules and each.pins == start.pins
            assert (each.points and each.points.unit) == (start.points and start.points.unit)
            assert all(own.direction == start.by_name.get(own.name, own).direction for own in each.features)
            assert kind != "overridden" or ("branch" not in each.names and 22.25 in each.feature("age").cuts)
        for each in found.models[:1]:
            (tmp_path / "edits.json").write_text(f"[{each.changes[len(model.changes)].step}]", encoding="utf-8")
            assert icpath.refit(model, rows, changes=tmp_path / "edits.json").terms == each.terms


def test_a_model_that_uses_the_groups_loses_them():
    rows = applicants(4000, 0).with_columns(postcode=(pl.col("postcode") / 4).round())
    model = icpath.ICPRuleClassifier(include=["group"]).fit(rows, "bad").model_
    assert "group" in model.features
    for by in ("group", rows["group"].to_numpy() == "a"):
        found = alternatives(model, rows, by=by, cutoff=-1, tolerance=0.02)
        assert found.models and not any("group" in each.features for each in found.models)


def test_counted_rows_are_split_copy_by_copy():
    rows = applicants(30_000, 0).with_columns(pl.col(FEATURES) > 0.5)
    cells = rows.group_by(pl.all()).len().sort(pl.all())
    model = icpath.ICPRuleClassifier().fit(cells.drop("group"), "bad", sample_weight="len").model_
    found = alternatives(model, cells, by="group", accept=0.6, tolerance=0.02, sample_weight="len")
    assert found.frontier["auc"][0] == pytest.approx(roc_auc_score(rows["bad"], model.score(rows)), abs=0.015)
    assert found.groups["held_out"].sum() == pytest.approx(10_000, abs=300)
    assert acceptance_ratio(found.models[0], rows) > acceptance_ratio(model, rows) + 0.02


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"accept": 60}, "between 0 and 1"),
        ({"accept": 0.6, "cutoff": 0}, "not both"),
        ({"tolerance": -1}, "tolerance"),
        ({"by": "income"}, "at most 20 groups"),
        ({"by": "bad"}, "outcome"),
        ({"by": "grup"}, "'group'"),
        ({"by": ["group", "noise"]}, "one column"),
        ({"by": np.arange(600) < 20}, "two groups with 90 rows"),
    ],
)
def test_bad_options_are_refused(options, words):
    rows = applicants(600, 0)
    with pytest.raises(InputError, match=words):
        alternatives(fitted(rows), rows, **options)


def test_the_command_and_the_report_repeat_the_same_search(command, tmp_path):
    rows = applicants(4000, 0)
    (model := fitted(rows)).save("model.json")
    rows.write_parquet("rows.parquet")
    found, flags = alternatives(model, rows, by="group", accept=0.6), ["--by", "group", "--accept", 0.6]
    printed = json.loads(command("alternatives", "model.json", "rows.parquet", *flags, "--json", "-o", "fair.json").out)
    assert printed["table"] == found.table.to_dicts() and len(printed["models"]) == len(found.models)
    assert icpath.load("fair.json").terms == found.models[0].terms
    command("refit", "fair.json", "rows.parquet", "--reselect", "all", "--max-gap", "group=0.05", "-o", "later.json")
    assert "at most 0.05 times" in str(icpath.load("later.json"))

    command("report", "model.json", "rows.parquet", "--alternatives", "rows.parquet", *flags, "-o", "given.html")
    icpath.write_report(found.models[0], rows, path="fair.html", alternatives=found)
    for name, words in (("given", "began from this doc"), ("fair", "model 0 was adopted")):
        page = (tmp_path / f"{name}.html").read_text(encoding="utf-8")
        assert words in page and "Every trial" in page and "The frontier, with" in page
        assert f"{found.table['acceptance_ratio'][0]:.3f}" in page
    with pytest.raises(InputError, match="another model"):
        icpath.write_report(fitted(rows, max_rules=3), rows, path="other.html", alternatives=found)


def test_a_surveys_whole_weights_do_not_put_a_person_on_both_sides():
    rows = applicants(900, 0).with_columns(weight=np.random.default_rng(5).integers(500, 2000, 900))
    model = icpath.ICPRuleClassifier().fit(rows.drop("group"), "bad", sample_weight="weight").model_
    found, fresh = alternatives(model, rows, by="group", accept=0.6, sample_weight="weight"), applicants(20_000, 1)
    assert "on 600 rows, and judged them on the other 300 rows" in " ".join(str(found).split())
    assert found.frontier["auc"][0] < (roc_auc_score(fresh["bad"], model.score(fresh)) + 0.04)
    assert (found.frontier["auc_change_high"] - found.frontier["auc_change_low"]).max() > 0.01


def test_prices_are_also_compared_whole_and_small_groups_are_named():
    rows = applicants(6000, 0)
    price, rng = np.where(rows["group"] == "b", 2.0, 1.0), np.random.default_rng(3)
    claims = rng.poisson(price * np.exp(0.3 * rows["postcode"].to_numpy() - 0.4 * rows["income"].to_numpy()))
    rows = rows.with_columns(rows["group"].scatter(range(40), "tiny"), price=price, claims=claims)
    tariff = icpath.ICPRuleRegressor(loss="poisson", exposure="price").fit(rows.drop("group", "bad"), "claims").model_
    found = alternatives(tariff, rows, by="group")
    means = rows.with_columns(own=tariff.predict(rows)).group_by("group").mean().sort("group")["own"][:2]
    assert_allclose(found.groups["given_per_row"], means)
    assert "ratio of whole prices" in " ".join(str(found).split()) and "'tiny'" in str(found)
    with pytest.raises(InputError, match="risk of an event"):
        alternatives(tariff, rows, by="group", cutoff=1.1)
