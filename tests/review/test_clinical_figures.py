"""A clinician's figures, each against an independent source."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight
from statsmodels.stats.proportion import proportion_confint

import icpath
from icpath.review.outcomes.inputs import judged_rows
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.tables.ratios import log_ratios, reference_lines
from icpath.review.verdicts.case_mix import model_based_concordance
from icpath.review.verdicts.sample_size import SampleSize, greatest_r2, sizes_against_overfitting
from icpath.rule_model import unwrap

TIMES, HORIZON = ("time", "event"), 0.5


def cohort(seed, rows=1500, competing=False):
    rng = np.random.default_rng(seed)
    age, urea, ward = rng.normal(60, 10, rows), rng.normal(8, 2, rows), rng.choice(list("abcd"), rows)
    score = (age - 60) / 12 + (urea - 8) / 4 + 0.8 * (ward == "a") - 0.8
    other = rng.exponential(1.5, rows) if competing else np.full(rows, np.inf)
    ends = np.array([rng.exponential(2, rows), rng.exponential(np.exp(-score)), other])
    urea[rng.random(rows) < 0.15] = np.nan
    outcomes = {"died": (rng.random(rows) < expit(score)) * 1, "time": ends.min(axis=0), "event": ends.argmin(axis=0)}
    return pl.DataFrame({"age": age, "urea": urea, "ward": ward, **outcomes}, nan_to_null=True)


def survival_model(competing=False):
    estimator = icpath.ICPRuleSurvival(max_rules=8, pos_label=1)
    return estimator.fit(cohort(0, competing=competing).drop("died"), TIMES).model_.presented(horizons=[HORIZON])


@pytest.fixture(scope="module")
def score():
    model = icpath.ICPRuleClassifier(max_rules=8).fit(cohort(0).drop(TIMES), "died").model_
    return icpath.bedside_score(model.presented(layout="non-negative"), cohort(0), max_points=4)


def outcomes(model, rows):
    data = judged_rows(unwrap(model), rows, None, None)
    return outcomes_of(data), data.batch.table


def risks_of(model, rows):
    return expit(model.score(rows))


def test_net_benefit_and_accuracy_of_two_classes_are_plain_counts(score):
    rows = cohort(1)
    found, risks, died = icpath.audit(score, rows, cutoff=4, by="ward"), risks_of(score, rows), rows["died"].to_numpy()
    assert found.net_benefit["threshold"][:3].to_list() == [0.05, 0.1, 0.15]
    for row in found.net_benefit.to_dicts():
        is_flagged, odds = risks >= row["threshold"], row["threshold"] / (1 - row["threshold"])
        assert row["net_benefit"] == pytest.approx(np.mean(is_flagged * (died - (1 - died) * odds)))
        assert row["net_benefit_of_all"] == pytest.approx(np.mean(died - (1 - died) * odds))
    is_flagged, row = score.points(rows) >= 4, found.cutoffs.filter(cutoff=4).row(0, named=True)
    among = {"sensitivity": died == 1, "specificity": died == 0, "ppv": is_flagged, "npv": ~is_flagged}
    for name, chosen in among.items():
        right = (is_flagged == died)[chosen]
        expected = right.mean(), *proportion_confint(right.sum(), len(right), method="wilson")
        assert_allclose([row[name + end] for end in ("", "_low", "_high")], expected)
    assert "accept" not in str(found).lower() and "flagged with at least 4 points" in " ".join(str(found).split())


@pytest.mark.parametrize("competing", [False, True])
def test_net_benefit_by_a_horizon_follows_from_statsmodels_curves(competing):
    model, rows = survival_model(competing), cohort(1, 600, competing)
    risks, found = 1 - model.survival(rows, [HORIZON])[:, 0], icpath.audit(model, rows)

    def incidence(chosen):
        time, event = (rows[name].to_numpy()[chosen] for name in TIMES)
        curve = CumIncidenceRight(time, event, freq_weights=np.ones(len(time)))  # weights skip its errors
        return curve.cinc[0][curve.times <= HORIZON][-1]

    for row in found.net_benefit.filter(pl.col("threshold").is_in([0.15, 0.3])).to_dicts():
        is_flagged, odds = risks >= row["threshold"], row["threshold"] / (1 - row["threshold"])
        above, below, share = incidence(is_flagged), incidence(~is_flagged), is_flagged.mean()
        assert row["net_benefit"] == pytest.approx(share * (above - (1 - above) * odds))
        assert (row["ppv"], row["npv"]) == pytest.approx((above, 1 - below))
        assert row["sensitivity"] == pytest.approx(share * above / (share * above + (1 - share) * below))
    assert row["threshold"] == 0.3 and "accept" not in str(found).lower()


def test_the_smooth_curve_is_statsmodels_natural_spline(score):
    rows = cohort(1).with_columns(age=(pl.col("age") + 60) / 2)
    found, scores = icpath.audit(score, rows).calibration_curve, score.score(rows)
    least, *inner, most = np.quantile(scores, [0.05, 0.35, 0.65, 0.95], method="inverted_cdf").tolist()
    formula = f"died ~ 0 + cr(x, knots={inner}, lower_bound={least}, upper_bound={most})"
    fit = smf.glm(formula, rows.with_columns(x=scores).to_pandas(), family=sm.families.Binomial()).fit()
    expected = fit.get_prediction(found.select(x=logit(found["predicted"].to_numpy())).to_pandas()).summary_frame()
    assert_allclose(found["observed", "low", "high"], expected[["mean", "mean_ci_lower", "mean_ci_upper"]], atol=1e-5)


def test_the_smooth_curve_of_survival_finds_a_known_fault():
    model, rows, rng = survival_model(), cohort(1, 6000), np.random.default_rng(2)
    hazards = -np.log(model.survival(rows, [HORIZON])[:, 0])
    time, censoring = rng.exponential(HORIZON / (0.6 * hazards**0.5)), rng.exponential(1, rows.height)
    rows = rows.with_columns(time=np.minimum(time, censoring), event=(time < censoring) * 1)
    found = icpath.audit(model, rows).calibration_curve
    truth = 1 - np.exp(-0.6 * (-np.log1p(-found["predicted"].to_numpy())) ** 0.5)
    assert (np.abs(found["observed"] - truth) < 0.75 * (found["high"] - found["low"])).all()
    assert found["low"][0] > found["predicted"][0] and found["high"][-1] < found["predicted"][-1]


def line_columns(model, rows):
    """An indicator for each line but the references."""
    part, slots = unwrap(model).parts[0], dict(zip(unwrap(model).names, unwrap(model).rows_of(rows).slots, strict=True))
    lines = [line for line in part.lines if not line.evidence and line is not reference_lines(part)[line.features]]
    return pl.DataFrame({line.text: 1.0 * np.isin(slots[line.features[0]], line.slots) for line in lines}).to_pandas()


def test_odds_ratios_are_statsmodels_against_the_line_of_no_points(score):
    rows = cohort(0)
    found, columns = list(log_ratios(*outcomes(score, rows))), line_columns(score, rows)
    fit = sm.Logit(rows["died"].to_numpy(), sm.add_constant(columns)).fit(disp=False)
    assert [each.line.text for each in found] == list(columns) and "urea is missing" in columns
    assert_allclose(
        [(each.refitted.value, each.refitted.error) for each in found], np.c_[fit.params, fit.bse][1:], 1e-4
    )
    assert np.ptp(score.score(rows) - columns @ [each.own for each in found]) < 1e-9
    assert {line.score for line in reference_lines(unwrap(score).parts[0]).values()} == {0}


def test_hazard_ratios_follow_up_and_r2_are_statsmodels():
    model, rows = survival_model(), cohort(0)
    own, table = outcomes(model, rows)
    time, event = (rows[name].to_numpy() for name in TIMES)
    fit = sm.PHReg(time, line_columns(model, rows), event).fit()
    found = [(each.refitted.value, each.refitted.error) for each in log_ratios(own, table)]
    assert_allclose(found, np.c_[fit.params, fit.bse], atol=1e-4)
    assert own.median_follow_up() == SurvfuncRight(time, 1 - event).quantile(0.5)

    on_score = sm.PHReg(time, model.score(rows)[:, None], event)
    statistic, size = 2 * (on_score.fit().llf - on_score.loglike([0.0])), SampleSize(own, table)
    assert size.candidate_parameters >= 3 + (3 + 1) + 3  # age, urea and its missing values, four wards
    shrinkage = 1 - size.candidate_parameters / statistic
    assert size.own_r2 == pytest.approx(shrinkage * (1 - np.exp(-statistic / rows.height)), 1e-5)


@pytest.mark.parametrize(
    ("parameters", "r2", "share", "is_survival", "expected"),
    [
        (24, 0.288, 0.174, False, [623, 662]),  # the examples in pmsampsize's manual
        (30, 0.051, 0.065 * 2.07, True, [5143, 1039]),
        (30, 0.1845, 0.47, False, [1308, 709]),  # a published run of it
    ],
)
def test_sample_sizes_are_pmsampsizes(parameters, r2, share, is_survival, expected):
    assert sizes_against_overfitting(parameters, r2, greatest_r2(share, is_survival=is_survival)) == expected


def test_the_sample_size_counts_candidates_that_were_left_out():
    rng, rows = np.random.default_rng(0), cohort(0).drop(TIMES)
    rows = rows.with_columns(noise=rng.random(1500), flag=rng.random(1500) < 0.5, site=rng.choice(list("uvwxyz"), 1500))
    model = icpath.ICPRuleClassifier(max_rules=2).fit(rows, "died").model_
    size, share = SampleSize(*outcomes(model, rows)), rows["died"].mean()
    assert (
        size.candidate_parameters == 19
    )  # three each for age, urea, noise and ward; missing urea; flag; five for site
    statistic = sm.Logit(rows["died"].to_numpy(), sm.add_constant(model.score(rows))).fit(disp=False).llr
    assert size.own_r2 == pytest.approx((1 - 19 / statistic) * (1 - np.exp(-statistic / 1500)))
    assert size.needed(0.1, 19)[2] == np.ceil(1.96**2 * share * (1 - share) / 0.05**2)


def test_the_model_based_concordance_is_that_of_outcomes_drawn_from_the_model(score):
    rows = cohort(1)
    risks = risks_of(score, rows)
    expected = roc_auc_score(np.repeat([1, 0], rows.height), np.r_[risks, risks], sample_weight=np.r_[risks, 1 - risks])
    assert model_based_concordance(outcomes(score, rows)[0]) == pytest.approx(expected)
    scores = survival_model().score(rows)
    expected = expit(np.abs(scores - scores[:, None])).mean()
    assert model_based_concordance(outcomes(survival_model(), rows)[0]) == pytest.approx(expected, abs=1e-4)
