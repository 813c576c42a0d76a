"""Whether each term and line still points the right way on some rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from icpath.editing.labelled import LabelledRows, needs_base_rate
from icpath.errors import counted
from icpath.model.conditions import name_text
from icpath.model.lines.consolidation import FEW_ROWS
from icpath.model.neutral import training_mean
from icpath.model.scores import Score
from icpath.model.table.figures import shown_rate
from icpath.model.terms import Term
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.training_rows import training_observations
from icpath.review.results import Section, figure_text, for_reading
from icpath.review.statistics.estimates import Estimate
from icpath.review.tables.effects import (
    LineEffect,
    effect_name,
    on_scale,
    sampled_rows,
    scale_of,
    typical_change,
    why_no_effects,
)
from icpath.review.verdicts.checks import Case, Check
from icpath.tables.text import cell_text

_COLUMNS = [pl.String, *[pl.Float64] * 4, pl.Boolean, pl.Boolean]  # the types of the first `TermFacts`
_ADVICE = "Check that the column means what it did in training; if so, refit or drop it."


class TermFacts(NamedTuple):
    """A term on some rows. `Audit.rules` describes all but the last three, of which `difference` is its base rate's."""

    rule: str
    coef: float
    support: float
    rate: float | None
    rate_elsewhere: float | None
    agrees: bool | None
    must_agree: bool
    part: Score
    term: Term
    difference: float


def term_facts(data: LabelledRows) -> Iterator[TermFacts]:
    model, whole = data.model, data.overall
    for part in model.parts:
        whose = "" if part.label is None else f" (for {name_text(str(part.label))})"
        for term, summary, difference in zip(part.terms, data.summaries(part), data.base_rates(part)[1], strict=True):
            tally, rate, other = summary.tally, None, None
            if term not in part.slopes:
                rate, elsewhere = tally.rate(part.index), whole.exposure - tally.exposure
                if elsewhere > 1e-9 * whole.exposure:
                    other = (whole.totals[part.index] - tally.totals[part.index]) / elsewhere
            yield TermFacts(
                rule=term.line_text(model.by_name) + whose,
                coef=term.coef,
                support=tally.weight / whole.weight,
                rate=shown_rate(model, rate),
                rate_elsewhere=shown_rate(model, other),
                agrees=bool(difference * term.coef > 0) if difference and term.coef else None,
                must_agree=needs_base_rate(model, term),
                part=part,
                term=term,
                difference=difference,
            )


def term_section(outcomes: Outcomes, terms: Sequence[TermFacts]) -> Section:
    model, note = outcomes.model, ""
    table = pl.DataFrame(
        [each[: len(_COLUMNS)] for each in terms], dict(zip(TermFacts._fields, _COLUMNS, strict=False)), orient="row"
    )
    if model.baselines:
        note = "Rates are events for each unit of time at risk."
    elif model.thresholds:
        note = "Rates are mean ranks."
    rates = ["rate", "rate_elsewhere"] if outcomes.is_share and model.classes else []
    rows = for_reading(table.rename({"rule": "term"}) if model.has_slopes else table, {"support", *rates})
    return Section(f"Each term against its {outcomes.sign_basis}", rows, note, table=table)


def base_rate_check(data: LabelledRows, outcomes: Outcomes, terms: Sequence[TermFacts], is_training: bool) -> Check:
    """On the training rows, a term against its base rate is a broken constraint. On others it may be chance."""
    basis, bound = outcomes.sign_basis, [each for each in terms if each.must_agree]
    name = f"signs against {basis}s"
    if not bound or not outcomes.events()[0]:
        return Check.skipped(name, "The outcome does not vary." if bound else "No term takes its sign from them.")
    plain, cases = outcomes.without_rules(), []
    for each in bound:
        case = Case(
            subject=each.rule,
            measure="unadjusted effect in the term's direction",
            value=float(each.difference * np.sign(each.coef)),
            lower=0.0,
            is_weak=each.agrees is None,
            fault=f"The term {each.rule} {'raises' if each.coef > 0 else 'lowers'} the score, against its {basis}",
            advice=_ADVICE,
            topic=" & ".join(each.term.features),
        )
        if each.rate is not None and each.rate_elsewhere is not None:
            figures = f"{cell_text(each.rate)} where it holds, and {cell_text(each.rate_elsewhere)} elsewhere"
            case = replace(case, figures=figures)
        if each.agrees is False and not is_training:
            alone = _effect_alone(data, plain, each.part, each.term)
            margin = outcomes.notable * abs(each.difference / alone.value) if abs(alone.value) > 0 else 0.0
            case = replace(case, p_value=alone.p_value, looks=len(bound), margin=margin)
        cases.append(case)
    return Check(name, cases, "term")


def _effect_alone(data: LabelledRows, plain: Outcomes, part: Score, term: Term) -> Estimate:
    """A term's coefficient in a model that has no other."""
    sample = sampled_rows(len(plain.target), 20)
    values = part.term_values(term, data.batch.table)[sample]
    values = (values - values.mean()) / (1.0 if term.is_bounded else values.std() or 1.0)
    return plain.response(part.index, plain.loss.of_means).take(sample).effect_of(values)


def reversal_check(outcomes: Outcomes, refitted: Sequence[tuple[LineEffect, Estimate]]) -> Check:
    """Each line beside all the others. A feature gets one finding, for its worst line."""
    name = "direction of each line"
    cases = [_reversal_case(outcomes, *each, len(refitted)) for each in refitted if each[0].value]
    if all(math.isnan(case.value) for case in cases):
        return Check.skipped(name, why_no_effects(outcomes.model) or "These rows give no estimate of any line.")
    thin = sum(line.evidence == FEW_ROWS for part in outcomes.model.parts for line in part.lines)
    note = f"not checked: {counted(thin, 'line')} with too few training rows to have a direction" if thin else ""
    return Check(name, cases, "line", note=note)


def _reversal_case(outcomes: Outcomes, effect: LineEffect, found: Estimate, looks: int) -> Case:
    """A line with one outcome alone has an infinite effect, which can still be tested."""
    return Case(
        subject=effect.text,
        measure="refitted effect",
        value=found.value if found.error > 0 or math.isinf(found.value) else math.nan,
        lower=0.0 if effect.value > 0 else -math.inf,
        upper=math.inf if effect.value > 0 else 0.0,
        error=found.error,
        p_value=found.p_value,
        looks=looks,
        margin=max(outcomes.notable / typical_change(effect) - abs(effect.value), 0.0),
        scale=scale_of(outcomes),
        figures=f"{effect_name(outcomes)} in the model: {figure_text(float(on_scale(outcomes, effect.value)))}",
        fault=f"The direction of the line {effect.text} has reversed",
        advice=_ADVICE,
        topic=" & ".join(effect.line.features),
    )


def support_check(outcomes: Outcomes, terms: Sequence[TermFacts]) -> Check:
    """A term that applies to no row, although the training rows lead one to expect some."""
    name, cases = "every term is in use", []
    if not terms:
        return Check.skipped(name, "The model has no terms.")
    before, now = training_observations(outcomes.model), outcomes.observations
    for each in terms:
        case = Case(
            subject=each.rule,
            measure="number of rows",
            value=math.ceil(each.support * len(outcomes.target) * (1 - 1e-9)),
            lower=1,
            fault=f"The term {each.rule} applies to none of these rows",
            advice="Check how its column is filled.",
            topic=" & ".join(each.term.features),
        )
        if not each.support:
            # The chance that all the rows on which it holds fell among the training rows.
            p_value = (before / (before + now)) ** (before * training_mean(each.part, each.term))
            case = replace(case, p_value=p_value, looks=len(terms))
        cases.append(case)
    return Check(name, cases, "term")
