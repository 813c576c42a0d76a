"""The audit's figures against statsmodels and scikit-learn, and its findings where the truth is known."""

import numpy as np
import polars as pl
import pytest
import samples
import statsmodels.api as sm
import worlds
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint, proportions_ztest

import icpath
from icpath import InputError, audit
from icpath.review.audit import auditing

ROWS = worlds.borrowers(2000, 1, shift=0.1)
Y = ROWS["y"].to_numpy()


@pytest.fixture(autouse=True)
def without_the_price(monkeypatch):
    """It takes most of an audit's time, makes no finding, and has tests of its own."""
    monkeypatch.setattr(auditing, "price_of_constraints", lambda *_: None)


def faults(found):
    return found.checks.filter(result="finding")["check"].to_list()


def test_calibration_and_odds_ratios_are_those_of_statsmodels():
    model, weight = worlds.model(), np.arange(2000) % 3 + 1
    found, scores = audit(model, ROWS, sample_weight=weight), model.score(ROWS)

    def fitted(matrix, **options):
        own = sm.GLM(Y, matrix, sm.families.Binomial(), freq_weights=weight, **options).fit(tol=1e-12)
        return np.c_[own.params, own.conf_int()]

    expected = [fitted(np.ones(2000), offset=scores)[0], fitted(sm.add_constant(scores))[1]]
    assert_allclose(found.calibration.select("value", "low", "high"), expected, rtol=1e-5)
    a, b = ROWS["a"].to_numpy(), ROWS["b"].to_numpy()
    assert found.effects["line"].to_list() == ["0 < a <= 1", "a > 1", "b > 0.5", "job in {cook}"]
    lines = np.c_[(a > 0) & (a <= 1), a > 1, b > 0.5, ROWS["job"] == "cook"] * 1.0
    assert_allclose(found.effects.select("refitted", "low", "high"), np.exp(fitted(sm.add_constant(lines))[1:]), 1e-5)
    assert_allclose(
        found.effects["effect"], np.exp(model.table().filter(pl.col("score") != 0, pl.col("share") > 0)["score"][1:])
    )


def test_a_tariff_has_actual_over_expected_by_a_column_that_it_does_not_use():
    model, rows = worlds.model("tariff"), worlds.policies(4000, 1)
    found, claims, expected = audit(model, rows, by="garage"), rows["claims"].to_numpy(), model.predict(rows)
    dispersion = ((claims - expected * claims.sum() / expected.sum()) ** 2).sum() / claims.sum()
    glm = sm.GLM(claims, np.ones(4000), sm.families.Poisson(), offset=np.log(expected)).fit(scale=dispersion)
    assert_allclose(found.calibration.row(0)[2:5], [*glm.params, *glm.conf_int()[0]], rtol=1e-5)
    garage = rows["garage"].to_numpy()
    count, due = claims[garage].sum() / glm.scale, expected[garage].sum() / glm.scale
    exact = [count, stats.chi2.ppf(0.025, 2 * count) / 2, stats.chi2.ppf(0.975, 2 * count + 2) / 2]
    assert_allclose(
        found.groups.filter(group="true").select("ratio", "ratio_low", "ratio_high").row(0), np.divide(exact, due), 1e-5
    )
    assert_allclose(found.groups.select("actual", "expected").sum().row(0), [claims.sum(), expected.sum()])
    assert faults(found) == ["calibration by group"] and "differs by garage" in found.findings[0]
    area = np.trapezoid(found.lorenz["share_of_outcome"], found.lorenz["share_of_base"])
    assert 1 - 2 * area == pytest.approx(found.quality.filter(metric="Gini")["value"].item())
    assert found.cutoffs is None and found.grades is None


@pytest.mark.parametrize(("kind", "cutoff"), [("risk", -1.0), ("card", 520), ("bedside", 3)])
def test_each_cutoff_has_the_figures_of_its_confusion_matrix(kind, cutoff):
    model = worlds.model(kind)
    found, chances = audit(model, ROWS, cutoff=cutoff, by="job"), model.predict_proba(ROWS)[:, 1]

    def flagged_at(cut):
        return model.score(ROWS) > cut if kind == "risk" else (model.points(ROWS) >= cut) == (kind == "bedside")

    assert cutoff in found.cutoffs["cutoff"] and found.cutoffs.height > 5
    for row in found.cutoffs.to_dicts():
        flagged = flagged_at(row.pop("cutoff"))
        (cleared, false), (missed, caught) = metrics.confusion_matrix(Y, flagged)
        assert (flagged == (chances > (risk := row.pop("risk")))).all()
        if kind == "bedside":  # which also has the share flagged, and intervals
            assert row.pop("flagged") == pytest.approx(flagged.mean())
            right, wrong = np.array([caught, cleared, caught, cleared]), np.array([missed, false, false, missed])
            for end, expected in zip(
                ("low", "high"), proportion_confint(right, right + wrong, method="wilson"), strict=True
            ):
                own = [row.pop(f"{name}_{end}") for name in ("sensitivity", "specificity", "ppv", "npv")]
                assert_allclose(own, expected, atol=1e-12)
        assert row == pytest.approx(
            {
                "accepted": 1 - flagged.mean(),
                "event_rate": Y[~flagged].mean(),
                "sensitivity": caught / (caught + missed),
                "specificity": cleared / (cleared + false),
                "ppv": Y[flagged].mean(),
                "npv": 1 - Y[~flagged].mean(),
                "net_benefit": (caught - false * risk / (1 - risk)) / 2000,
                "net_benefit_of_all": Y.mean() - (1 - Y.mean()) * risk / (1 - risk),
            }
        )
    shares = np.array([1 - flagged_at(cutoff)[ROWS["job"] == job].mean() for job in found.groups["group"]])
    assert_allclose(found.groups["acceptance_ratio"], shares / shares.max())


def test_grades_cover_the_rows_rise_clearly_and_have_their_tests():
    model = worlds.model("card")
    grades, points = audit(model, ROWS).grades, model.points(ROWS)
    members = [
        ROWS.with_columns(points=points).to_pandas().eval(text.replace(" = ", " == ")) for text in grades["range"]
    ]
    assert (np.sum(members, axis=0) == 1).all() and grades.height > 3
    events, sizes = np.array([(Y[own].sum(), own.sum()) for own in members]).T
    assert_allclose(grades.select("low", "high"), np.transpose(proportion_confint(events, sizes, method="wilson")))
    steps = [
        proportions_ztest(events[at : at + 2], sizes[at : at + 2], alternative="smaller")[1]
        for at in range(len(sizes) - 1)
    ]
    assert_allclose(grades["p_above_previous"][1:], steps)
    assert max(steps) < 0.05
    assert_allclose(grades["p_underestimated"], stats.beta.cdf(grades["predicted"], events + 0.5, sizes - events + 0.5))


@pytest.mark.parametrize(
    ("change", "check", "advice"),
    [
        ({"shift": 0.5}, "calibration in the large", "recalibrate the level"),
        ({"shift": -0.5}, "calibration in the large", "recalibrate the level"),
        ({"slope": 0.6, "shift": 0.1}, "calibration slope", "too extreme"),
        ({"bend": 0.9, "shift": -0.1}, "calibration by band", "refit"),
    ],
)
def test_each_fault_of_calibration_makes_its_own_finding(change, check, advice):
    found = audit(worlds.model(), worlds.borrowers(5000, 2, **change))
    assert faults(found) == [check] and "calibration" in found.findings[0] and advice in found.findings[0]


def test_chance_makes_few_findings_and_a_real_but_small_fault_makes_none():
    assert sum(bool(audit(worlds.model(), worlds.borrowers(400, seed)).findings) for seed in range(10, 30)) <= 2
    found = audit(worlds.model(), worlds.borrowers(60_000, 3, shift=0.1))
    assert found.calibration["p_value"][0] < 1e-6 and not found.findings


def test_a_line_with_a_declared_direction_is_found_to_have_reversed():
    estimator = icpath.ICPRuleClassifier(max_rules=4, directions={"b": "decreasing"})
    model = estimator.fit(worlds.borrowers(3000, 0), "y").model_
    findings = audit(model, ROWS.with_columns(b=1 - pl.col("b"))).findings
    assert len([each for each in findings if "line b > 0.5 has reversed" in each]) == 1


@pytest.mark.parametrize(("kind", "target"), [("risk", "y"), ("tariff", "claims")])
def test_rows_without_events_get_a_message_and_what_can_still_be_measured(kind, target):
    rows = (ROWS if kind == "risk" else worlds.policies(500, 1)).filter(pl.col(target) == 0)
    found = audit(worlds.model(kind), rows)
    assert faults(found) == ["enough events", "calibration in the large"] and "Only one class" in found.findings[0]
    assert "calibration slope" in found.checks.filter(result="not checked")["check"]
    assert found.quality["value"].null_count() == 2 and found.bands["observed"].max() == 0


def test_few_events_are_a_finding_and_the_training_rows_clear_nothing():
    assert "Too few events" in audit(worlds.model(), ROWS.head(60)).findings[0]
    checks = audit(worlds.model(), worlds.borrowers(8000, 0)).checks
    assert checks.filter(pl.col("check").str.contains("calibration"))["result"].to_list() == ["not checked"] * 3


def test_a_margin_has_no_calibration_but_has_cutoffs():
    found = audit(samples.model("hinge"), samples.applicants(600, seed=1))
    assert found.calibration is None and "margins" in str(found)
    assert found.cutoffs["net_benefit"].is_null().all() and found.cutoffs["sensitivity"].is_sorted(descending=True)


def test_many_levels_are_pooled_and_names_stay_text_in_a_notebook():
    rows = ROWS.with_columns(town=pl.Series([f"<b>{int(place**0.5)}" for place in range(2000)]))
    found = audit(worlds.model(), rows, by="town")
    assert found.groups.height <= 30 and found.groups["group"][-1] == "(other)" and found.groups["rows"].sum() == 2000
    assert "&lt;b&gt;40" in found._repr_html_() and "<b>" not in found._repr_html_()


def test_absent_outcomes_and_a_misplaced_cutoff_are_named():
    with pytest.raises(InputError, match="outcomes are absent.*monitor"):
        audit(worlds.model(), ROWS.drop("y"))
    with pytest.raises(InputError, match="only to a model of two classes"):
        audit(worlds.model("tariff"), worlds.policies(50, 1), cutoff=0)


def test_a_line_that_shares_its_term_is_refitted_by_itself():
    def draw(seed):
        rng = np.random.default_rng(seed)
        x = np.where(rng.random(6000) < 0.2, np.nan, rng.integers(0, 20, 6000))
        return pl.DataFrame({"x": x, "y": rng.random(6000) < np.where(x <= 18, 0.2, 0.7)})

    model, new = icpath.ICPRuleClassifier(max_rules=1).fit(draw(0), "y").model_, draw(1)
    assert len(model.rules) == 1 and model.table().height == 4
    dummies = np.c_[np.ones(6000), new["x"].to_numpy() > 18, new["x"].is_nan()]
    odds = np.exp(sm.Logit(new["y"].to_numpy(), dummies).fit(disp=0).params[1:])
    assert_allclose(audit(model, new).effects["refitted"], odds, rtol=1e-5)
    spotless = audit(model, new.with_columns(y=pl.col("y") & (pl.col("x") != 19)))
    assert any("x > 18 has reversed" in each for each in spotless.findings)


def test_rows_that_could_not_fail_a_check_do_not_pass_it():
    def result(found):
        return found.checks.filter(check="calibration in the large")["result"].item()

    model, new = worlds.model(), worlds.borrowers(3000, 5)
    assert result(audit(model, new)) == "passed"
    assert result(audit(model, new[:12])) == result(audit(icpath.recalibrate(model, new), new)) == "not checked"


def test_outcomes_not_yet_known_are_left_out_and_a_risk_given_for_points_is_warned_of():
    new = worlds.borrowers(1000, 5)
    with pytest.warns(icpath.DataWarning, match="missing in 400 rows, which are left out"):
        found = audit(worlds.model(), new.with_columns(y=pl.when(pl.int_range(1000) < 600).then("y")))
    assert found.quality.equals(audit(worlds.model(), new[:600]).quality)
    with pytest.warns(icpath.DataWarning, match="The cut-off is in points"):
        audit(icpath.scorecard(worlds.model(), new), new, cutoff=0.2)
