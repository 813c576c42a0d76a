"""New rows against the training rows, with no need of outcomes: the score, each feature, and what moved the mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.extents import far_rows
from icpath.model.features import UNSEEN, Feature, find_slots
from icpath.model.neutral import training_mean
from icpath.model.table.figures import percent_text
from icpath.review.outcomes.training_rows import Banding, feature_banding, fine_banding, psi, training_observations
from icpath.review.statistics.estimates import effective_sample_size, p_higher, p_same_shares
from icpath.review.verdicts.checks import Case
from icpath.tables.frames import Table

FEWEST_ROWS = 30  # in fewer, even a strong shift is mostly missed
_SHIFTED, _STRONGLY_SHIFTED = 0.1, 0.25  # the customary bands of the stability index
_ADVICE = "Find out why, and check the calibration on these rows."
_MORE_MISSING, _MORE_UNSEEN = 0.05, 0.01  # shares of all rows


class NewValues(NamedTuple):
    """One feature of the new rows. Numbers far outside the training range count as unseen."""

    feature: Feature
    is_missing: Array
    is_unseen: Array
    by_line: Banding
    fine: Banding | None


class NewRows:
    """The rows of all periods, placed once in the model's lines and bands.

    `scores` are those of the score that stands for the model, any offset aside. `banding` is None if the model keeps
    no bands of them.
    """

    def __init__(self, model: AdditiveModel, table: Table) -> None:
        self.model, self.table, self.slotted = model, table, model.rows_of(table, "ignore")
        part, bands = model.parts[model.target.leading], model.training.bands
        sums = part.sums(self.slotted)  # the bands are of these, since a collar would hide a drift past its ends
        self.scores = part.collared(sums)
        self.banding = Banding(np.array(bands.shares), np.searchsorted(bands.cuts, sums)) if bands.shares else None
        self.unknown_strata = unknown_strata(model, table)
        self.features = list(map(self._values, model.features, find_slots(model.features, table)))

    def _values(self, feature: Feature, slots: Array) -> NewValues:
        is_unseen, is_far = np.isin(slots, [*feature.unmet, UNSEEN]), far_rows(feature, self.table, slots)
        return NewValues(
            feature,
            is_missing=slots == feature.missing_slot,
            is_unseen=is_unseen if is_far is None else is_unseen | is_far,
            by_line=feature_banding(self.model, feature, slots, self.table),
            fine=fine_banding(feature, slots, self.table),
        )


@dataclass(frozen=True, eq=False)
class Drift:
    """Some of the new rows, with their weights and the copies that each stands for, as one of so many `periods`.

    `is_comparable` says whether they are weighted as the training rows were.
    """

    new: NewRows
    rows: Array
    weight: Floats
    copies: Floats
    periods: int
    is_comparable: bool

    @cached_property
    def _counts(self) -> tuple[float, float]:
        """The observations in training, and here."""
        return training_observations(self.new.model), effective_sample_size(self.weight, self.copies)

    @property
    def has_few_rows(self) -> bool:
        return self._counts[1] < FEWEST_ROWS

    def psi(self, banding: Banding | None) -> float | None:
        if banding is None or not self.is_comparable:
            return None
        return psi(banding.before, banding.shares(self.rows, self.weight), min(self._counts))

    def _share(self, is_marked: Array) -> float:
        return float(self.weight @ is_marked[self.rows] / self.weight.sum())

    def _training_share(self, feature: Feature, slot: int) -> float:
        return feature.tallies[slot].weight / self.new.model.training.tally.weight

    def features(self) -> Iterator[dict[str, Any]]:
        for feature, is_missing, is_unseen, by_line, fine in self.new.features:
            yield {
                "feature": feature.name,
                "psi": self.psi(by_line),
                "fine_psi": self.psi(fine),
                "missing": self._share(is_missing),
                "missing_in_training": self._training_share(feature, feature.missing_slot),
                "unseen": self._share(is_unseen),
            }

    @cached_property
    def lines(self) -> list[dict[str, Any]]:
        """How far each line has ``moved`` the mean score, or points, from that in training. They add up to all of it.

        A line of steps is measured from its feature's mean. Where a feature slopes, each term stands by itself.
        """
        model, found = self.new.model, []
        part, weight = model.parts[model.target.leading], self.weight / self.weight.sum()
        unit = model.points.unit if model.points else 1.0

        def row(features: tuple[str, ...], text: str, now: float, before: float, score: float) -> dict[str, Any]:
            shares = {"share": now, "share_in_training": before}
            return {"feature": " & ".join(features), "line": text, **shares, "moved": (now - before) * score / unit}

        stepped = {
            name: slots
            for name, slots in zip(model.names, self.new.slotted.slots, strict=True)
            if not part.slopes_on(name)
        }
        for name, slots in stepped.items():
            lines, shares = part.shapes[name].lines, np.bincount(slots[self.rows], weight, UNSEEN)
            before = [line.tally.weight / part.tally.weight for line in lines]
            mean = np.dot(before, [line.score for line in lines])
            for share, line in zip(before, lines, strict=True):
                found.append(row((name,), line.text, shares[list(line.slots)].sum(), share, line.score - mean))
        table = self.new.table.take(self.rows)
        for term in (term for term in part.terms if not (term.merges and term.features[0] in stepped)):
            means = float(weight @ part.term_values(term, table)), training_mean(part, term)
            own = row(term.features, term.line_text(model.by_name), *means, term.coef)
            found.append(own if term.is_bounded else own | {"share": None, "share_in_training": None})
        return found

    @cached_property
    def cases(self) -> dict[str, list[Case]]:
        """Of each check."""
        new = self.new
        strata = [] if new.unknown_strata is None else [strata_case(new.model, self._share(new.unknown_strata))]
        return {
            "stability of the score": [self._score_shift(new.banding)] if new.banding and new.model.terms else [],
            "stability of each feature": list(map(self._feature_shift, new.features)),
            "missing values": list(map(self._missing, new.features)),
            "values that training never met": [*map(self._unseen, new.features), *strata],
        }

    def _shift(self, what: str, banding: Banding, looks: int) -> Case:
        """A finding must still be large without what chance adds to the index."""
        (before, now), shares = self._counts, banding.shares(self.rows, self.weight)
        chance = (np.count_nonzero(banding.before) - 1) * (1 / before + 1 / now)
        index = psi(banding.before, shares, min(before, now))
        degree = "strongly shifted" if index >= _STRONGLY_SHIFTED else "shifted"
        return Case(
            measure="PSI",
            value=index,
            upper=_SHIFTED,
            p_value=p_same_shares(banding.before * before, shares * now),
            looks=looks,
            margin=chance,
            is_weak=self.has_few_rows,
            fault=f"{what} is {degree} against the training rows",
            advice=_ADVICE,
        )

    def _score_shift(self, banding: Banding) -> Case:
        case = self._shift("The score", banding, self.periods)
        mover = max(self.lines, key=lambda line: abs(line["moved"]))
        return replace(case, fault=f"{case.fault}, most of all through {mover['line']}")

    def _feature_shift(self, values: NewValues) -> Case:
        """By its lines, and by finer bands, in which rows that stay on their line can be seen to move."""
        name, looks = name_text(values.feature.name), 2 * self.periods * len(self.new.features)
        cases = [self._shift(name, values.by_line, looks)]
        if values.fine:
            cases.append(replace(self._shift(name, values.fine, looks), measure="fine PSI"))
        return replace(max(cases, key=lambda case: (case.status, case.value)), subject=name, topic=name)

    def _rise(self, name: str, share: float, usual: float, least: float) -> Case:
        """Of a share of the rows, which may be `least` above the `usual` one."""
        before, now = self._counts
        p_differs = p_same_shares(before * np.array([usual, 1 - usual]), now * np.array([share, 1 - share]).clip(0))
        return Case(
            subject=name_text(name),
            measure="share",
            value=share,
            upper=usual + least,
            p_value=max(p_differs / 2, p_higher(share, now, usual, before)),
            looks=self.periods * len(self.new.features),
            is_weak=self.has_few_rows,
            is_share=True,
            figures=f"{percent_text(usual)} in training" if usual else "",
            fault=f"{name_text(name)} is missing more often",
            advice="Check its source.",
            topic=name,
        )

    def _missing(self, values: NewValues) -> Case:
        feature = values.feature
        usual, least = (
            self._training_share(feature, feature.missing_slot),
            _MORE_MISSING if feature.met_missing else _MORE_UNSEEN,
        )
        return self._rise(feature.name, self._share(values.is_missing), usual, least)

    def _unseen(self, values: NewValues) -> Case:
        """More of them than a feature's rare levels lead one to expect. Missing values have their own check."""
        feature = values.feature
        usual = self._training_share(feature, feature.fallback) if feature.rare else 0.0
        case = self._rise(feature.name, self._share(values.is_unseen & ~values.is_missing), usual, _MORE_UNSEEN)
        what, advice = "which training never met", "Map them to known ones, or fit again."
        if feature.extent:
            what, advice = "far outside the training range", "Check the units, and any codes for missing."
        return replace(case, fault=f"{case.subject} has unseen values, {what}", advice=advice)


def unknown_strata(model: AdditiveModel, table: Table) -> Array | None:
    """Whether each row is in a stratum that has no baseline. None without strata."""
    column = model.target.timing.strata if model.target.timing else None
    if column is None or column not in table:
        return None
    strata, known = table[column].as_levels(), {each.stratum for each in model.baselines}
    return strata.recoded([level not in known for level in strata.levels], True, bool)


def strata_case(model: AdditiveModel, share: float) -> Case:
    """Such rows get no risk at all, so one is too many."""
    assert model.target.timing and model.target.timing.strata
    name = name_text(model.target.timing.strata)
    return Case(
        subject=name,
        measure="share of rows in unknown strata",
        value=share,
        upper=0.0,
        is_share=True,
        fault=f"{name} has strata that training never met, for which the model has no baseline and gives no risk",
        advice="Map them to known ones, or fit again.",
        topic=name,
    )
