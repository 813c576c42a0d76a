"""Whether each term and line still points the right way on some rows."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from icpath.editing.constraints import needs_base_rate
from icpath.editing.labelled import LabelledRows
from icpath.errors import counted
from icpath.model.conditions import name_text
from icpath.model.lines import FEW_ROWS
from icpath.model.neutral import training_mean
from icpath.model.table import shown_rate
from icpath.review.checks import Check, is_large, is_real
from icpath.review.effects import Effect, effect_name, on_scale, sampled_rows, typical_change, why_no_effects
from icpath.review.estimates import Estimate
from icpath.review.outcomes import Outcomes
from icpath.review.results import figure_text, p_text
from icpath.review.training_rows import training_observations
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
    name, bound = f"signs against {outcomes.sign_basis}s", sum(row["must_agree"] for row in rows)
    if not bound or not outcomes.events()[0]:
        return Check.skipped(name, "The outcome does not vary." if bound else "No term takes its sign from them.")
    terms, findings, against = [(part, term) for part in data.model.parts for term in part.terms], [], 0
    plain, sample = outcomes.without_rules(), sampled_rows(len(outcomes.target), 20)
    for (part, term), row in zip(terms, rows, strict=True):
        if not row["must_agree"] or row["agrees"] is not False:
            continue
        against += 1
        values = part.term_values(term, data.batch.table)[sample]
        alone = plain.response(part.index, outcomes.loss.of_means).take(sample)
        values = (values - values.mean()) / (1.0 if term.is_bounded else values.std() or 1.0)
        found = alone.fit(np.column_stack([np.ones(len(values)), values]), alone.scores).estimate(np.array([0.0, 1.0]))
        is_clear = is_real(alone.p_of_column(values) / 2, bound)
        if is_training or (is_clear and not abs(found.value) < outcomes.notable):
            findings.append(
                f"The term {row['rule']} has the opposite sign to its own {outcomes.sign_basis} on these rows, "
                f"so its direction has reversed. {_ADVICE}"
                if outcomes.loss.has_baseline
                else f"The rule {row['rule']} {'raises' if row['coef'] > 0 else 'lowers'} the score, against its base "
                f"rate on these rows: {cell_text(row['rate'])} where it holds, and {cell_text(row['rate_elsewhere'])} "
                f"elsewhere, so its direction has reversed. {_ADVICE}"
                if row["rate"] is not None
                else f"The term {row['rule']} has the opposite sign to its covariance with the target on these rows, "
                f"so its direction has reversed. {_ADVICE}"
            )
    chance = f"; {against - len(findings)} against, but slightly or by chance" * (against > len(findings))
    return Check(name, counted(bound, "term") + chance, findings)


def _p_reversed(effect: Effect, found: Estimate) -> float:
    if math.isinf(found.value):
        return found.p_value / 2 if found.value * effect.value < 0 else 1.0
    return float(ndtr(math.copysign(1, effect.value) * found.value / found.error))


def reversal_check(outcomes: Outcomes, refitted: Sequence[tuple[Effect, Estimate]]) -> Check:
    """Each line beside all the others. A feature gets one finding, for its clearest line."""
    name = "direction of each line"
    known = [each for each in refitted if each[1].error > 0 or math.isinf(each[1].value)]
    if not known:
        return Check.skipped(name, why_no_effects(outcomes.model) or "These rows give no estimate of any line.")
    findings: dict[tuple[str, ...], str] = {}
    for p_value, effect, found in sorted(((_p_reversed(*each), *each) for each in known), key=lambda each: each[0]):
        least = outcomes.notable / typical_change(effect)
        if is_real(p_value, len(known)) and is_large(abs(found.value - effect.value), found.error, least, len(known)):
            before, now = map(figure_text, on_scale(outcomes, [effect.value, found.value]).tolist())
            now = "one outcome alone" if math.isinf(found.value) else now
            findings.setdefault(
                effect.line.features,
                f"The direction of the line {effect.text} has reversed ({effect_name(outcomes)}: {before} in the "
                f"model, {now} on these rows; {p_text(p_value)}). {_ADVICE}",
            )
    lacking = f"; these rows give no estimate of {len(refitted) - len(known)} more" * (len(known) < len(refitted))
    if thin := sum(line.evidence == FEW_ROWS for part in outcomes.model.parts for line in part.lines):
        lacking += f"; not checked: {counted(thin, 'line')} with too few training rows to have a direction"
    return Check(name, counted(len(known), "line") + lacking, list(findings.values()))


def support_check(outcomes: Outcomes, rows: Sequence[dict[str, Any]]) -> Check:
    """A term that applies to no row, although the training rows lead one to expect some."""
    model, findings, name = outcomes.model, [], "every term is in use"
    if not rows:
        return Check.skipped(name, "The model has no terms.")
    noun, verb = ("term", "applies to") if model.has_slopes else ("rule", "holds for")
    before, now = training_observations(model), outcomes.observations
    terms = [(part, term) for part in model.parts for term in part.terms]
    for (part, term), row in zip(terms, rows, strict=True):
        # The chance that all the rows on which it holds fell among the training rows.
        if not row["support"] and is_real((before / (before + now)) ** (before * training_mean(part, term)), len(rows)):
            findings.append(f"The {noun} {row['rule']} {verb} none of these rows. Check how its column is filled.")
    unused = sum(not row["support"] for row in rows) - len(findings)
    return Check(name, counted(len(rows), "term") + f"; {unused} too rare to expect here" * bool(unused), findings)
