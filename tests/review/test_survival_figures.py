"""The figures of a survival model's audit, against their definitions and statsmodels."""

import functools
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2, rankdata
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import SurvfuncRight
from statsmodels.stats.proportion import proportion_confint
from survival_samples import audited, fitted, patients

import icpath
from icpath.review.results import sections_of
from icpath.review.statistics.kaplan_meier import KaplanMeier

HORIZON, Z = 30, 1.959963984540054
TRAINING = patients().fill_null(1)  # so that no term has a second line, for missing values
ROWS = (
    patients(300, 1)
    .fill_null(1)
    .with_columns(
        copies=np.random.default_rng(0).integers(1, 3, 300),  # so few that all ties are Efron's
        sampling=np.random.default_rng(0).uniform(0.3, 3, 300),
    )
)
LATE = {"entry": "entry", "strata": "centre"}
CASES = {"plain": ({}, None), "late": (LATE, None), "copies": (LATE, "copies"), "sampling": (LATE, "sampling")}


class Case:
    """A model whose lines are its terms, its audit, and the rows as arrays."""

    def __init__(self, name):
        options, weight = CASES[name]
        self.model = fitted(TRAINING, max_rules=3, weight_kind=weight or "auto", **options).model_
        self.audit = audited(self.model, ROWS, weight, HORIZON)
        rows = ROWS[np.repeat(np.arange(300), ROWS["copies"])] if weight == "copies" else ROWS
        self.time, self.event = rows["time"].to_numpy(), (rows["status"] == "dead").to_numpy()
        self.entry = rows["entry"].to_numpy() if options else np.zeros(rows.height)
        self.strata = rows["centre"].to_numpy() if options else np.zeros(rows.height)
        self.weight = rows["sampling"].to_numpy() if weight == "sampling" else np.ones(rows.height)
        self.scores, self.matrix = self.model.score(rows), self.model.term_matrix(rows)
        self.risks = 1 - self.model.survival(rows, HORIZON)

    def metric(self, name):
        return self.audit.quality.filter(metric=name)["value"].item()

    def at_risk(self, at):
        return (self.entry < at) & (at <= self.time)

    def survival(self, rows, at):
        """Kaplan and Meier's, by the definition."""
        times = np.unique(self.time[rows & self.event & (self.time <= at)])
        dying = [self.weight[rows & self.event & (self.time == each)].sum() for each in times]
        return np.prod(1 - np.divide(dying, [self.weight[rows & self.at_risk(each)].sum() for each in times]))

    def chance_of_being_seen(self):
        """For each row, that one of its stratum is under observation at its time, if still free of the event."""
        found = np.empty(len(self.time))
        for stratum, at in set(zip(self.strata, self.time, strict=True)):
            own = self.strata == stratum
            share = self.weight[own & self.at_risk(at)].sum() / self.weight[own].sum()
            found[own & (self.time == at)] = share / self.survival(own, at - 0.1)
        return found

    def concordance(self, factors):
        time, event, entry, strata = (each[:, None] for each in (self.time, self.event, self.entry, self.strata))
        outlasts = (time < time.T) | ((time == time.T) & ~event.T)
        pairs = (event & outlasts & (time > entry.T) & (strata == strata.T)) * np.outer(
            self.weight * factors, self.weight
        )
        return (pairs * (np.sign(self.scores[:, None] - self.scores) + 1) / 2).sum() / pairs.sum()

    def cox(self, matrix, start=0.0, end=np.inf):
        """By statsmodels, on the follow-up between two times."""
        time, event, entry = np.minimum(self.time, end), self.event & (self.time <= end), np.maximum(self.entry, start)
        kept = entry < time  # statsmodels has a row at risk at its very entry
        return PHReg(
            time[kept], matrix[kept], event[kept], entry=entry[kept] + 1e-6, strata=self.strata[kept], ties="efron"
        ).fit(tol=1e-12)

    def moments(self, coef, matrix_at):
        """Each row's weighted score residuals, and the information, from each of Efron's risk sets in turn."""
        residuals, information, risks = 0.0, 0.0, self.weight * np.exp(self.matrix @ coef)
        for stratum, at in set(zip(self.strata[self.event], self.time[self.event], strict=True)):
            present, matrix = (self.strata == stratum) & self.at_risk(at), matrix_at(at)
            dying = present & self.event & (self.time == at)
            for gone in np.arange(dying.sum()) / dying.sum():
                shares = risks * (present - gone * dying)
                expected = shares / shares.sum() * self.weight[dying].mean()
                centred = matrix - np.average(matrix, axis=0, weights=shares)
                residuals += centred * (self.weight * dying / dying.sum() - expected)[:, None]
                information += centred.T * expected @ centred
        return residuals, information


case = functools.cache(Case)
every_case = pytest.mark.parametrize("name", CASES)
unweighted = pytest.mark.parametrize("name", ["plain", "late", "copies"])


@every_case
def test_harrells_and_unos_c_are_shares_of_the_comparable_pairs(name):
    own = case(name)
    assert own.metric("Harrell's C") == pytest.approx(own.concordance(1.0))
    factors = (own.time <= HORIZON) / own.chance_of_being_seen() ** 2
    assert own.metric("Uno's C by 30") == pytest.approx(own.concordance(factors))


@every_case
def test_the_brier_score_weights_each_row_by_the_inverse_of_its_chance_of_being_seen(name):
    own = case(name)
    died, lived = own.event & (own.time <= HORIZON), own.at_risk(HORIZON) & ~(own.event & (own.time == HORIZON))
    factors, constants = died / own.chance_of_being_seen(), np.zeros(len(died))
    for rows in (own.strata == each for each in set(own.strata)):
        left = own.survival(rows, HORIZON)
        factors[rows & lived], constants[rows] = (
            left * own.weight[rows].sum() / own.weight[rows & lived].sum(),
            1 - left,
        )
    found = own.audit.quality.filter(metric="Brier score by 30").select("value", "baseline").row(0)
    assert_allclose(
        found, [np.average(factors * (died - each) ** 2, weights=own.weight) for each in (own.risks, constants)]
    )


@every_case
def test_curves_and_numbers_at_risk_are_those_of_each_risk_group(name):
    own, curves = case(name), case(name).audit.curves
    order, start = np.argsort(own.scores, kind="stable"), 0
    assert curves["group"].unique(maintain_order=True).to_list() == ["low", "intermediate", "high"]
    for table in curves.partition_by("group"):
        stop = start + np.flatnonzero((own.entry[order[start:]] == 0).cumsum() == table["at_risk"][0])[0]
        rows = (own.scores >= own.scores[order[start]]) & (own.scores <= own.scores[order[stop]])
        start += rows.sum()
        for row in table[1:].drop_nulls().to_dicts():
            assert row["at_risk"] == (rows & own.at_risk(row["time"])).sum()
            assert row["events"] == (rows & own.event & (own.time <= row["time"])).sum()
            assert row["survival"] == pytest.approx(own.survival(rows, row["time"]))
        assert table["low"][0] > 0.8  # also where rows enter at 0
    assert start == len(order)


@pytest.mark.parametrize("name", ["plain", "late"])
def test_a_curves_interval_is_greenwoods_on_the_log_log_scale(name):
    own = case(name)
    curve = KaplanMeier(own.time, own.event, own.entry, own.weight, own.weight, own.time < 0)
    best = SurvfuncRight(own.time, own.event, entry=own.entry + 1e-6)
    times, survival, errors = (each[:-1] for each in (best.surv_times, best.surv_prob, best.surv_prob_se))
    factor = np.exp(Z * errors / survival / -np.log(survival))
    assert_allclose(
        [curve.survival(times), *curve.interval(times)], [survival, survival**factor, survival ** (1 / factor)]
    )


def test_a_curve_that_one_last_row_takes_to_zero_stays_in_doubt():
    def high(event):
        ones = np.ones(100)
        return (
            KaplanMeier(np.arange(1.0, 101), event, 0 * ones, ones, ones, ones < 0)
            .interval(np.array([100.0]))[1]
            .item()
        )

    assert high(np.ones(100, dtype=bool)) == pytest.approx(proportion_confint(0, 100, method="wilson")[1])
    half_left = (np.arange(100) < 50) | (np.arange(100) == 99)
    assert high(half_left) == pytest.approx(proportion_confint(0, 2, method="wilson")[1])


@every_case
def test_each_bands_observed_risk_is_kaplan_and_meiers(name):
    own = case(name)
    values, counts = np.unique(1 - own.model.survival(ROWS, HORIZON), return_counts=True)
    ends = np.r_[-1, values[counts.cumsum().searchsorted(own.audit.bands["rows"].cum_sum())]]
    bands = [(low < own.risks) & (own.risks <= high) for low, high in itertools.pairwise(ends)]
    assert_allclose(own.audit.bands["observed"], [1 - own.survival(rows, HORIZON) for rows in bands])
    if name == "plain":
        assert_allclose(own.audit.bands["predicted"], [own.risks[rows].mean() for rows in bands])


@every_case
def test_the_level_is_kaplan_and_meiers_hazard_over_what_the_model_expects_of_those_at_risk(name):
    own, times = case(name), np.arange(HORIZON + 1)
    rows = ROWS[np.repeat(np.arange(300), ROWS["copies"])] if name == "copies" else ROWS
    steps, everyone, expected = np.diff(-np.log(own.model.survival(rows, times))), own.weight > 0, 0.0
    ends = np.unique(own.time[own.event & (own.time <= HORIZON)]).astype(int)
    for start, end in itertools.pairwise([0, *ends, HORIZON]):  # an event came at some time since the one before
        dying, span = own.event & (own.time == end), range(start + 1, end + 1)
        hazards = sum((steps[:, at - 1] * own.at_risk(at) for at in span), 1e-9)
        borne = np.where(dying, 1 / hazards - 1 / np.expm1(hazards), 1.0)
        share = 1 - own.survival(everyone, end) / own.survival(everyone, start)
        means = [np.average(steps[:, at - 1] * borne, weights=own.weight * own.at_risk(at)) for at in span]
        expected += sum(means) * (-np.log1p(-share) / share if share else 1.0)
    level = np.log(-np.log(own.survival(everyone, HORIZON)) / expected)
    assert own.audit.calibration.filter(measure="level")["value"].item() == pytest.approx(level, abs=1e-6)


@unweighted
def test_hazard_ratios_and_the_slope_have_the_intervals_of_statsmodels(name):
    own = case(name)
    best, slope = own.cox(own.matrix), own.cox(own.scores[:, None])
    found = own.audit.calibration.filter(measure="slope").select("value", "low", "high")
    assert_allclose(found, np.c_[slope.params, slope.conf_int()], atol=1e-5)
    assert_allclose(
        own.audit.effects["refitted", "low", "high"], np.exp(np.c_[best.params, best.conf_int()]), atol=1e-5
    )


@unweighted
def test_early_and_late_hazard_ratios_are_those_of_the_split_follow_up(name):
    own = case(name)
    early, late = own.audit.proportions.partition_by("where")
    middle = float(early["where"][0].split()[-1])
    assert middle == np.quantile(own.time[own.event], 0.5, method="inverted_cdf")
    for table, best in ((early, own.cox(own.matrix, end=middle)), (late, own.cox(own.matrix, start=middle))):
        assert_allclose(table["effect", "low", "high"], np.exp(np.c_[best.params, best.conf_int()]), atol=1e-5)


def test_with_sampling_weights_the_errors_are_lin_and_weis():
    own = case("sampling")
    coef = np.log(own.audit.effects["refitted"].to_numpy())
    residuals, information = own.moments(coef, lambda _: own.matrix)
    assert_allclose(residuals.sum(axis=0), 0, atol=1e-5)
    errors = np.linalg.norm(residuals @ np.linalg.inv(information), axis=0)
    assert_allclose(np.log(own.audit.effects["high"]), coef + Z * errors, atol=1e-6)


@unweighted
def test_the_test_of_a_trend_is_the_score_test_of_effects_that_vary_with_the_rank_of_the_time(name):
    own = case(name)
    ranks = dict(zip(own.time[own.event], rankdata(own.time[own.event]), strict=True))
    coef = np.log(own.audit.effects["refitted"].to_numpy())
    residuals, information = own.moments(coef, lambda at: np.c_[own.matrix, ranks[at] * own.matrix])
    pulls, by_model = residuals @ np.linalg.inv(information), np.diag(np.linalg.inv(information))
    statistics = pulls.sum(axis=0) ** 2 / np.maximum(by_model, (pulls**2).sum(axis=0))
    assert_allclose(own.audit.proportions["p_value"].gather_every(2), chi2.sf(statistics[3:], 1), atol=1e-5)
    trends, covariances = pulls.sum(axis=0)[3:], (np.linalg.inv(information), pulls.T @ pulls)
    jointly = min(trends @ np.linalg.solve(each[3:, 3:], trends) for each in covariances)
    assert_allclose(own.audit.proportions["global_p_value"], chi2.sf(jointly, 3), atol=1e-5)


def test_the_proportions_of_a_score_in_points_are_hazard_ratios():
    found = audited(icpath.bedside_score(case("late").model, TRAINING), ROWS)
    early, late = (each["effect"].to_numpy() for each in found.proportions.partition_by("where"))
    assert (
        len(early) and min(*early, *late) > 0 and "Each line's hazard ratio" in sections_of(found)["proportions"].note
    )
    assert "The global test" in sections_of(found)["proportions"].note


def test_compare_gives_each_model_the_figures_of_its_own_audit():
    first, second = case("late").model, fitted(TRAINING, max_rules=1, **LATE).model_
    found = icpath.compare(first, second, ROWS, horizons=HORIZON).quality
    assert_allclose(found["first"], case("late").audit.quality["value"])
    assert_allclose(found["second"], audited(second, ROWS, None, HORIZON).quality["value"])
    assert (found["low"] < found["difference"]).all() and (found["difference"] < found["high"]).all()


@pytest.mark.parametrize("options", [{}, LATE])
def test_rows_that_are_merged_for_their_few_times_and_scores_keep_the_concordance(options):
    model = fitted(TRAINING, max_rules=2, **options).model_
    many = audited(model, ROWS[np.tile(np.arange(300), 40)], None, HORIZON)
    assert_allclose(many.quality["value"], audited(model, ROWS, None, HORIZON).quality["value"])
