"""Whether each term and line still points the right way on some rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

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
from icpath.review.results import figure_text
from icpath.review.statistics.estimates import Estimate
from icpath.review.tables.effects import (
    Effect,
    effect_name,
    on_scale,
    sampled_rows,
    scale_of,
    typical_change,
    why_no_effects,
)
from icpath.review.verdicts.checks import Case, Check
from icpath.tables.text import cell_text

_ADVICE = "Check that the column means what it did in training; if so, refit or drop it."


def term_rows(data: LabelledRows) -> Iterator[dict[str, Any]]:
    model, whole = data.model, data.overall
    for part in model.parts:
        for term, summary, difference in zip(part.terms, data.summaries(part), data.base_rates(part)[1], strict=True):
            tally, elsewhere = summary.tally, whole.exposure - summary.tally.exposure
            other = (
                (whole.totals[part.index] - tally.totals[part.index]) / elsewhere
                if elsewhere > 1e-9 * whole.exposure
                else None
            )
            yield {
                "rule": term.line_text(model.by_name)
                + ("" if part.label is None else f" (for {name_text(str(part.label))})"),
                "coef": term.coef,
                "support": tally.weight / whole.weight,
                "rate": None if term in part.slopes else shown_rate(model, tally.rate(part.index)),
                "rate_elsewhere": None if term in part.slopes else shown_rate(model, other),
                "agrees": bool(difference * term.coef > 0) if difference and term.coef else None,
                "must_agree": needs_base_rate(model, term),
            }


def base_rate_check(data: LabelledRows, outcomes: Outcomes, rows: Sequence[dict[str, Any]], is_training: bool) -> Check:
    """On the training rows, a term against its base rate is a broken constraint. On others it may be chance."""
    basis, bound = outcomes.sign_basis, sum(row["must_agree"] for row in rows)
    name = f"signs against {basis}s"
    if not bound or not outcomes.events()[0]:
        return Check.skipped(name, "The outcome does not vary." if bound else "No term takes its sign from them.")
    parts, plain, cases = data.model.parts, outcomes.without_rules(), []
    terms = [(part, *both) for part in parts for both in zip(part.terms, data.base_rates(part)[1], strict=True)]
    for (part, term, difference), row in zip(terms, rows, strict=True):
        if not row["must_agree"]:
            continue
        case = Case(
            subject=row["rule"],
            measure="own effect in the term's direction",
            value=float(difference * np.sign(term.coef)),
            lower=0.0,
            is_weak=row["agrees"] is None,
            fault=f"The term {row['rule']} {'raises' if term.coef > 0 else 'lowers'} the score, against its {basis}",
            advice=_ADVICE,
            topic=row["rule"],
        )
        if row["rate"] is not None and row["rate_elsewhere"] is not None:
            figures = f"{cell_text(row['rate'])} where it holds, and {cell_text(row['rate_elsewhere'])} elsewhere"
            case = replace(case, figures=figures)
        if row["agrees"] is False and not is_training:
            effect, p_value = _effect_alone(data, plain, part, term)
            margin = abs(difference) * outcomes.notable / abs(effect) if math.isfinite(effect) and effect else 0.0
            case = replace(case, p_value=p_value, looks=bound, margin=margin)
        cases.append(case)
    return Check(name, cases, "term")


def _effect_alone(data: LabelledRows, plain: Outcomes, part: Score, term: Term) -> tuple[float, float]:
    """A term's coefficient in a model that has no other, and its p-value."""
    sample = sampled_rows(len(plain.target), 20)
    values = part.term_values(term, data.batch.table)[sample]
    values = (values - values.mean()) / (1.0 if term.is_bounded else values.std() or 1.0)
    alone = plain.response(part.index, plain.loss.of_means).take(sample)
    fit = alone.fit(np.column_stack([np.ones(len(values)), values]), alone.scores)
    return fit.estimate(np.array([0.0, 1.0])).value, alone.p_of_column(values)


def reversal_check(outcomes: Outcomes, refitted: Sequence[tuple[Effect, Estimate]]) -> Check:
    """Each line beside all the others. A feature gets one finding, for its worst line."""
    name = "direction of each line"
    cases = [_reversal_case(outcomes, *each, len(refitted)) for each in refitted if each[0].value]
    if all(math.isnan(case.value) for case in cases):
        return Check.skipped(name, why_no_effects(outcomes.model) or "These rows give no estimate of any line.")
    thin = sum(line.evidence == FEW_ROWS for part in outcomes.model.parts for line in part.lines)
    note = f"not checked: {counted(thin, 'line')} with too few training rows to have a direction" if thin else ""
    return Check(name, cases, "line", note=note)


def _reversal_case(outcomes: Outcomes, effect: Effect, found: Estimate, looks: int) -> Case:
    """A line with one outcome alone has an infinite effect, which can still be tested."""
    return Case(
        subject=effect.text,
        measure="refitted",
        value=found.value if found.error > 0 or math.isinf(found.value) else math.nan,
        lower=0.0 if effect.value > 0 else -math.inf,
        upper=math.inf if effect.value > 0 else 0.0,
        error=found.error,
        p_value=found.p_value,
        looks=looks,
        margin=max(outcomes.notable / typical_change(effect) - abs(effect.value), 0.0),
        scale=scale_of(outcomes),
        figures=f"{effect_name(outcomes)} {figure_text(float(on_scale(outcomes, effect.value)))} in the model",
        fault=f"The direction of the line {effect.text} has reversed",
        advice=_ADVICE,
        topic=" & ".join(effect.line.features),
    )


def support_check(outcomes: Outcomes, rows: Sequence[dict[str, Any]]) -> Check:
    """A term that applies to no row, although the training rows lead one to expect some."""
    model, name, cases = outcomes.model, "every term is in use", []
    if not rows:
        return Check.skipped(name, "The model has no terms.")
    before, now = training_observations(model), outcomes.observations
    terms = [(part, term) for part in model.parts for term in part.terms]
    for (part, term), row in zip(terms, rows, strict=True):
        case = Case(
            subject=row["rule"],
            measure="rows",
            value=math.ceil(row["support"] * len(outcomes.target) * (1 - 1e-9)),
            lower=1,
            fault=f"The term {row['rule']} applies to none of these rows",
            advice="Check how its column is filled.",
            topic=row["rule"],
        )
        if not row["support"]:
            # The chance that all the rows on which it holds fell among the training rows.
            p_value = (before / (before + now)) ** (before * training_mean(part, term))
            case = replace(case, p_value=p_value, looks=len(rows))
        cases.append(case)
    return Check(name, cases, "term")
