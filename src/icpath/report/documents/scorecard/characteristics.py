"""A scorecard's characteristics: those in the model, the classes to justify, and those that were rejected."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from icpath.editing.searched_columns import numeric_codes
from icpath.model import records
from icpath.model.conditions import name_text
from icpath.report.chapters import Chapter, Exhibit
from icpath.report.documents.scorecard.wording import words_for
from icpath.report.evidence import ReportEvidence, ReviewedSample
from icpath.review.results import Section, for_reading, frame_of
from icpath.review.tables.classing import FINE_CLASSES, fine_classes, line_classes
from icpath.review.validate.candidates import candidate_table

_MOST_CANDIDATES = 100
_THIN_CLASS = 0.01
_REASONS = {
    records.SCREENED_OUT: "no more effect than chance explains",
    records.TOO_RARE: "too few rows differ from the rest",
    records.NOT_NEEDED: "adds too little to those in the model",
    records.WRONG_SIGN: "beside the others, its best split would have the wrong sign",
    records.OVER_BUDGET: "the limit on the model's size was reached",
    records.HELD_BACK: "a constraint is in the way",
    records.HELD_AT_ZERO: "its coefficient is zero",
    records.SET_ASIDE: "unusable, as an identifier is",
}


def characteristics_chapter(evidence: ReportEvidence) -> Chapter:
    return Chapter("Characteristics", [*_in_the_model(evidence), *_to_justify(evidence), *_rejected(evidence)])


def _in_the_model(evidence: ReportEvidence) -> Iterator[Exhibit]:
    rows = []
    for feature in evidence.model.features:
        row: dict[str, Any] = {"characteristic": name_text(feature.name)}
        row["required direction"] = None if feature.direction in ("auto", "free") else f"risk {feature.direction}"
        for sample in evidence.samples:
            row[f"{sample.name}\nIV"] = _information_value(evidence, sample, feature.name)
            row[f"{sample.name}\nPSI"] = sample.psi(feature.name)
        rows.append(row)
    if rows:
        table = frame_of(rows).sort(f"{evidence.counted.name}\nIV", descending=True, nulls_last=True)
        note = (
            "The information value (IV) and the PSI are over the model's lines, or a slope's fine classes. By "
            "custom, an IV under 0.02 is useless, and one over 0.3 strong."
        )
        yield Exhibit(Section("In the model", for_reading(table), note))


def _information_value(evidence: ReportEvidence, sample: ReviewedSample, name: str) -> float:
    if evidence.model.parts[0].slopes_on(name):
        classes = fine_classes(sample.outcomes, sample.table[name], numeric_codes(evidence.model, name))
    else:
        classes = line_classes(evidence.model, name, sample.data.rows)
    return sample.outcomes.association(classes.codes)["information_value"]


def _to_justify(evidence: ReportEvidence) -> Iterator[Exhibit]:
    """What a validator always asks about: thin and pure classes, and a reward for missing values."""
    items, words, whole = [], words_for(evidence), evidence.model.training.tally.weight
    for name in evidence.model.names if whole else ():
        shape = evidence.model.shape(name)
        lines = [line for line in shape.lines if line.tally.weight]
        for line in lines:
            others = [each.score + min(each.rise, 0) for each in lines if each is not line]
            doubts = {
                f"holds under {_THIN_CLASS:.0%} of the rows": line.tally.weight < _THIN_CLASS * whole,
                f"has no {words.bads}": line.tally.rate(0) == 0,
                f"has no {words.goods}": line.tally.rate(0) == 1,
                "scores better than every known value": line.slots == (shape.feature.missing_slot,)
                and line.score < min(others, default=line.score),
            }
            if found := [text for text, applies in doubts.items() if applies]:
                items.append(f"{line.text} {' and '.join(found)}.")
    if items:
        yield Exhibit(Section("Classes to justify, in development", items=items))


def _rejected(evidence: ReportEvidence) -> Iterator[Exhibit]:
    model, sample = evidence.model, evidence.counted
    reasons = {name: _REASONS.get(each.reason, each.reason) for each in model.left_out for name in each.features}
    reasons |= {each.name: "dropped by a change since the fit" for each in model.limits.former}
    reasons = {name: reason for name, reason in reasons.items() if name not in model.by_name}
    if not reasons:
        return
    table = pl.DataFrame({"feature": list(reasons), "why it was rejected": list(reasons.values())})
    note = ""
    if names := [name for name in reasons if name in sample.table]:
        figures = candidate_table(sample.outcomes, sample.table, names, {})
        figures = figures.select("feature", "information_value", "missing")
        table = figures.join(table, on="feature", how="right").select(*figures.columns, table.columns[1])
        table = table.sort("information_value", descending=True, nulls_last=True, maintain_order=True)
        note = f"This fine IV is of the {sample.name} sample, over {FINE_CLASSES}. Many classes flatter it."
    if table.height > _MOST_CANDIDATES:
        note += f" Another {table.height - _MOST_CANDIDATES:,} are not shown."
    rows = for_reading(table.head(_MOST_CANDIDATES).rename({"feature": "characteristic"}), {"missing"})
    yield Exhibit(Section("Rejected", rows, note))
