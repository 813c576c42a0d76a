"""What a scorecard's document calls the outcomes and the decisions, and how it writes their figures."""

import re
from typing import NamedTuple

import polars as pl

from icpath.report.evidence import ReportEvidence


class LendingWords(NamedTuple):
    goods: str
    bads: str
    rate: str
    approved: str
    approval_rate: str
    declined: str


_OF_LENDERS = LendingWords("goods", "bads", "bad rate", "approved", "approval rate", "declined")
_OF_OTHERS = LendingWords("non-events", "events", "event rate", "accepted", "share accepted", "flagged")


def words_for(evidence: ReportEvidence) -> LendingWords:
    """A lender's, for points or an outcome that sounds like a default; but never with "good" for a bad."""
    model, label = evidence.model, str(evidence.model.pos_label).lower()
    event = model.target.name.lower() if label in ("1", "true", "yes") else label
    if re.search(r"good|(?<!un)paid|^(0|false|no)$|^non", event):
        return _OF_OTHERS
    is_asked_for = model.points or evidence.options.kind
    return _OF_LENDERS if is_asked_for or re.search("bad|default", event) else _OF_OTHERS


def gini_of(auc: pl.Expr) -> pl.Expr:
    return auc * 2 - 1


def count_text(count: float) -> str:
    """Small weights keep three digits."""
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"
