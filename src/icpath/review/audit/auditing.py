"""A model checked against labelled rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from icpath.editing.labelled import LabelledRows
from icpath.editing.values.holding import kept_constraints
from icpath.errors import InputError, counted
from icpath.model.neutral import without_neutral
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import check_cutoff
from icpath.review.audit import experience, proportions, signs, subgroups
from icpath.review.audit.constraint_cost import Price, price_of_constraints
from icpath.review.audit.contradictions import contradiction_table, direction_check, shape_tests
from icpath.review.monitor.drift import strata_case, unknown_strata
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import judged_rows, names_in
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.lorenz import lorenz_table
from icpath.review.outcomes.metrics import quality
from icpath.review.outcomes.training_rows import are_training_rows, why_level_is_fitted
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.statistics.estimates import Estimate
from icpath.review.tables import calibration, decisions, effects, risk_curves
from icpath.review.tables.calibration_curve import calibration_curve_section
from icpath.review.tables.grades import checked_grades, grade_section, own_grades
from icpath.review.tables.net_benefit import net_benefit_section
from icpath.review.verdicts import calibration_checks
from icpath.review.verdicts.checks import Case, Check, Verdict, verdict_of
from icpath.review.verdicts.counting import copies_check, counting_section, groups_checks
from icpath.review.verdicts.leaks import leak_check
from icpath.review.verdicts.skill import skill_check
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.constraints import Constraint, checked_constraints
from icpath.tables.frames import Table
from icpath.threads import serial_blas

_LOOK_UP = {"curves", "cutoffs", "effects", "proportions", "rules"}  # the long tables, which a brief print only names


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Verdict):
    """What `audit` found. Print it for a summary. A table that does not suit the model is None.

    Attributes
    ----------
    findings : tuple of str
        Each fault that is both real and large enough to matter, and what to do about it.
    checks : DataFrame
        Each ``check``, its ``result`` ("passed", "finding" or "not checked"), and as ``detail`` its worst case and
        threshold, or the reason.
    tested : DataFrame
        The figures behind each ``check``, the worst first: the ``subject``, the ``value`` of the ``measure``, the
        threshold from ``lower`` to ``upper``, any ``p_value``, and the ``result``.
    quality : DataFrame
        Each ``metric``, its 95% interval, and the ``baseline`` that a constant reaches.
    calibration : DataFrame or None
        The level, which is what should be added to every score, and the slope, by which they should be multiplied.
        This and `bands` are by ``class``, ``horizon`` or threshold (``at_least``), if the model has such.
    bands : DataFrame or None
        The ``predicted`` and the ``observed`` outcome in about ten bands of the prediction.
    groups : DataFrame or None
        The same for each ``group`` of each ``column`` in `by`, with the ``actual`` and ``expected`` totals and their
        ``ratio``. With a `cutoff`, also the share ``accepted`` and the ``acceptance_ratio``.
    effects : DataFrame or None
        Each line's ``effect`` in the model, as points, an odds or hazard ratio, a relativity or a score; and
        ``refitted`` freely to these rows, with its 95% interval. On the training rows that interval ignores how the
        lines were chosen.
    cutoffs, grades : DataFrame or None
        For two classes: what follows from each of some cut-offs, and risk grades. Those are yours, each with its
        ``upper_risk`` and even if it is empty, or else bands whose event rates rise.
    calibration_curve, net_benefit : DataFrame or None
        For a bedside score, survival and ordered classes: the ``observed`` risk as a smooth function of the
        ``predicted``, and the decision curve by ``threshold`` risk, with sensitivity and the like.
    lorenz : DataFrame or None
        For a tariff: the shares of the exposure and of the outcome, from the lowest predicted rate up.
    by_line : DataFrame or None
        For a tariff: each ``line``'s ``exposure``, its ``actual`` and ``expected`` totals, and their ``ratio``.
    large_losses : DataFrame or None
        With a cap: the losses that passed it and their ``loading``, in the model and in these rows. All other figures
        are of losses that are capped, and then loaded as the model is.
    curves : DataFrame or None
        For survival: each risk ``group`` at some ``time``, with the number ``at_risk``, the ``events`` so far, and
        Kaplan and Meier's ``survival``.
    proportions : DataFrame or None
        For survival and ordered classes: each line's ``effect`` as a hazard or odds ratio, refitted early and late or
        at each threshold (``where``), and the ``p_value`` of the test that it is the same throughout. A feature with
        several lines is also tested as a whole. For survival, ``global_p_value`` is of all the lines together.
    rules : DataFrame
        Each rule's ``support``, as a share of the weight; the ``rate`` where it holds and the
        ``rate_elsewhere``; whether its sign ``agrees`` with their difference, or null if there is
        none; and whether it ``must_agree``, which a declared direction lifts. A term that is not a
        rule has no rates, and agrees if it has the sign of its covariance with the target. A ramp's
        support is the rows past its first knot.
    constraints : DataFrame
        Each ``constraint`` and whether it ``holds``; null for your own if you did not pass it.
    contradictions : DataFrame
        Each ``feature`` whose declared ``direction`` the rows reject at the 1% level, by itself or
        beside the other features, with the ``p_value``.
    price : object or None
        The held-out mean loss of a ``constrained`` and of a ``free`` fit, and the
        ``standard_error`` of their difference; the columns ``kept_out``, which only the free fit uses; and
        those ``lacking`` from the rows. None if the rows are too few to fit on.
    """

    rules: pl.DataFrame
    constraints: pl.DataFrame
    contradictions: pl.DataFrame
    price: Price | None
    quality: pl.DataFrame
    calibration: pl.DataFrame | None = None
    bands: pl.DataFrame | None = None
    groups: pl.DataFrame | None = None
    effects: pl.DataFrame | None = None
    cutoffs: pl.DataFrame | None = None
    grades: pl.DataFrame | None = None
    lorenz: pl.DataFrame | None = None
    by_line: pl.DataFrame | None = None
    large_losses: pl.DataFrame | None = None
    curves: pl.DataFrame | None = None
    proportions: pl.DataFrame | None = None
    calibration_curve: pl.DataFrame | None = None
    net_benefit: pl.DataFrame | None = None


def audit(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    constraints: Sequence[Constraint] | None = None,
    by: str | Sequence[str] = (),
    cutoff: float | None = None,
    grades: Iterable[float] | None = None,
    horizons: Iterable[float] | float | None = None,
) -> Audit:
    """Check a model's calibration, lines and constraints on labelled rows, which are best held out.

    It also finds what the constraints cost. That compares two fresh fits with the model's budget by five-fold
    cross-validation on up to 200,000 of these rows: one under its directions and limits, and one free. Both may use
    every column that the model's own search was offered.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`. The default for `y` is the column named like the model's target.
    constraints : list of Constraint, optional
        Your own constraints from the fit, which a model cannot hold.
    by : column or list of columns, optional
        Also give the results for each level of these, or each band of a number with many values.
    cutoff : float, optional
        For two classes: a score, or for a points model a number of points. Rows are accepted on the side where
        `pos_label` is less likely.
    grades : list of float, optional
        For two classes: your master scale, as each grade's upper risk. A last grade takes any higher risks.
    horizons : list of float, optional
        For a survival model, the times by which its risks are checked. The default is the model's own.
    """
    data = judged_rows(with_horizons(unwrap(model), horizons), X, y, sample_weight)
    return audit_rows(data, constraints, by, cutoff, grades=grades)


def audit_rows(
    data: LabelledRows,
    constraints: Sequence[Constraint] | None,
    by: str | Sequence[str],
    cutoff: float | None,
    *,
    grades: Iterable[float] | None = None,
    priced: bool = True,
    why_seen: str = "",
    is_clinical: bool | None = None,
) -> Audit:
    """The price of the constraints takes up to six fits, and no check depends on it.

    `why_seen` is for rows that had a part in the model, though it does not record them. They cannot clear it either.
    """
    outcomes, is_training, custom = outcomes_of(data), are_training_rows(data), checked_constraints(constraints)
    if cutoff is not None and "cutoffs" not in outcomes.tables:
        raise InputError("cutoff applies only to a model of two classes.")
    if cutoff is not None:
        data.model.require_bad_event()
    check_cutoff(data.model, cutoff)
    risks = None if grades is None else checked_grades(outcomes, grades)
    if is_clinical is None:
        is_clinical = decisions.is_for_patients(data.model)
    cutoff_section = decisions.accuracy_section if is_clinical else decisions.cutoff_section
    table = data.batch.table
    groupings = {name: subgroups.grouping_by(outcomes, table, name) for name in names_in(by)}
    kept = list(kept_constraints(data, custom))
    fitted = without_neutral(data.model)  # neutral lines have no signs or constraints to keep
    if fitted.terms != data.model.terms:
        data = replace(data, model=fitted)
    plain = replace(outcomes, model=data.model)
    with serial_blas:
        terms = list(signs.term_facts(data))
        shapes = list(shape_tests(data)) if outcomes.events()[0] else []
        refitted, steadiness = _lines(outcomes, table)
        measures = quality(outcomes)
        skill = next(row for row in measures if row["metric"] == outcomes.discrimination)
        why_fitted, why_few = why_level_is_fitted(data) or why_seen, calibration_checks.too_few(outcomes)
        why_own = "These are the training rows." if is_training else why_seen
        level = calibration_checks.level_check(outcomes).unless(why_fitted)
        slope = calibration_checks.slope_check(outcomes, is_training=is_training).unless(why_fitted)
        checks = [
            calibration_checks.events_check(outcomes),
            copies_check(outcomes, table),
            *_strata_checks(outcomes, table),
            *groups_checks(data.model, outcomes.clusters is not None),
            level,
            slope,
            calibration_checks.band_check(outcomes, [level, slope], is_training=is_training).unless(why_own),
            *_grade_checks(outcomes, risks, [level, slope], why_own),
            *calibration_checks.unchecked(outcomes),
            *(check.unless(why_fitted or why_few) for check in experience.loading_checks(data, outcomes)),
            *proportions.proportion_checks(plain, steadiness),
            leak_check(data, outcomes),
            signs.reversal_check(outcomes, refitted).unless(why_own or why_few),
            skill_check(outcomes, Estimate.within(skill["value"], skill["low"], skill["high"])).unless(why_own),
            # The four-fifths rule does not speak of flagging patients.
            *subgroups.group_checks(outcomes, groupings, None if is_clinical else cutoff, [level, slope]),
            signs.base_rate_check(data, plain, terms, is_training).unless(why_few),
            signs.support_check(plain, terms),
            direction_check(outcomes, shapes),
            *_constraint_checks(kept),
        ]
        groups = {name: subgroups.subgroup_table(outcomes, name, each, cutoff) for name, each in groupings.items()}
        price = price_of_constraints(data, custom) if priced else None
        constraint_table = _constraint_table(plain, terms, kept)
        predicts = outcomes.loss.predicts_outcomes
        sections = {
            "quality": _quality_section(outcomes, frame_of(measures)),
            "counting": counting_section(outcomes),
            "calibration": calibration.calibration_section(outcomes) if predicts else None,
            "bands": calibration.band_section(outcomes) if predicts else None,
            "calibration_curve": calibration_curve_section(outcomes) if is_clinical else None,
            "by_line": experience.line_section(outcomes, table) if data.model.is_tariff else None,
            "large_losses": experience.large_loss_section(data, outcomes),
            "curves": risk_curves.curve_section(outcomes) if "curves" in outcomes.tables else None,
            **{
                f"by {name}": subgroups.subgroup_section(outcomes, name, own, cutoff, is_clinical)
                for name, own in groups.items()
            },
            "cutoffs": cutoff_section(outcomes, cutoff) if "cutoffs" in outcomes.tables else None,
            "net_benefit": net_benefit_section(outcomes) if is_clinical else None,
            "grades": grade_section(outcomes, risks) if "grades" in outcomes.tables else None,
            "effects": effects.effect_section(outcomes, refitted, is_training) if refitted else None,
            "proportions": proportions.proportion_section(outcomes, steadiness) if steadiness else None,
            "rules": signs.term_section(outcomes, terms),
            "constraints": Section("Constraints", constraint_table.to_dicts(), _price_note(price)),
        }
        return verdict_of(
            Audit,
            checks,
            sections,
            constraints=constraint_table,
            contradictions=contradiction_table(shapes),
            price=price,
            _look_up=_LOOK_UP if cutoff is None else _LOOK_UP - {"cutoffs"},
            groups=pl.concat(groups.values()) if groups else None,
            lorenz=lorenz_table(outcomes, outcomes.volume) if "lorenz" in outcomes.tables else None,
        )


def _lines(
    outcomes: Outcomes, table: Table
) -> tuple[list[tuple[effects.LineEffect, Estimate]], list[proportions.Proportion]]:
    """Each line refitted freely, and how far its effect varies over time or thresholds."""
    if effects.why_no_effects(outcomes.model) or (outcomes.proportional and not outcomes.events()[0]):
        return [], []
    if not outcomes.proportional:
        return effects.refitted_effects(outcomes, table), []
    fitted = effects.fitted_lines(outcomes, outcomes.model.parts[0], table)
    return fitted.estimates, proportions.proportions(outcomes, fitted)


def _grade_checks(outcomes: Outcomes, risks: list[float] | None, earlier: list[Check], why_own: str) -> list[Check]:
    if risks is None:
        return []
    check = calibration_checks.group_check(outcomes, {"grade": own_grades(outcomes, risks)}, earlier)
    cases = [replace(case, advice="Recalibrate, or refit.") for case in check.cases]
    return [replace(check, name="calibration by grade", noun="grade", cases=cases).unless(why_own)]


def _strata_checks(outcomes: Outcomes, table: Table) -> list[Check]:
    is_unknown = unknown_strata(outcomes.model, table)
    if is_unknown is None:
        return []
    return [
        Check("known strata", [strata_case(outcomes.model, float(np.average(is_unknown, weights=outcomes.weight)))])
    ]


def _constraint_checks(kept: list[tuple[str, bool | None]]) -> Iterator[Check]:
    cases = [
        Case(subject=name, measure="", value=not holds, upper=0, fault=f"Broken: {name}", advice="Refit.", topic=name)
        for name, holds in kept
        if holds is not None
    ]
    if cases:
        yield Check("declared constraints hold", cases, "constraint")
    yield from (Check.skipped(name, "Pass it in constraints.") for name, holds in kept if holds is None)


def _constraint_table(
    outcomes: Outcomes, terms: list[signs.TermFacts], kept: list[tuple[str, bool | None]]
) -> pl.DataFrame:
    if bound := [each for each in terms if each.must_agree]:
        basis = outcomes.sign_basis.removesuffix(" score").replace(" ", "-")
        name = f"{basis} signs of {counted(len(bound), 'term' if outcomes.model.has_slopes else 'rule')}, on these rows"
        kept = [(name, all(each.agrees is not False for each in bound)), *kept]
    return pl.DataFrame(kept, schema={"constraint": pl.String, "holds": pl.Boolean}, orient="row")


def _quality_section(outcomes: Outcomes, table: pl.DataFrame) -> Section:
    note = "Brackets hold 95% bootstrap intervals. The baseline gives every row the best constant for these rows."
    if len(outcomes.model.parts) > 1:
        note += " AUC is the mean over the classes, each against the rest."
    if len(outcomes.model.baselines) > 1:
        note += " Rows are compared within their stratum, which has its own constant."
    return Section("Quality", for_reading(table), note + calibration.unchecked_note(outcomes), table=table)


def _price_note(price: Price | None) -> str:
    if price is None:
        return "There is too little here to price the constraints."
    return f"{price} These are two fresh fits with the model's limit on size, cross-validated on these rows."
