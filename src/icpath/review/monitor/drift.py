"""New rows against the training rows, with no need of outcomes: the score, each feature, and what moved the mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.extents import far_rows
from icpath.model.features import UNSEEN, Feature, SlottedRows, find_slots
from icpath.model.neutral import training_mean
from icpath.model.table.figures import percent_text
from icpath.review.outcomes import training_rows
from icpath.review.outcomes.training_rows import Banding
from icpath.review.statistics.estimates import p_higher, p_same_shares, worth
from icpath.review.verdicts.checks import Case
from icpath.tables.frames import Table

SCORE, FEATURES = "stability of the score", "stability of each feature"
MISSING, UNSEEN_VALUES = "missing values", "values that training never met"
FEWEST_ROWS = 30  # in fewer, even a strong shift is mostly missed
_SHIFTED, _STRONGLY_SHIFTED = 0.1, 0.25  # the customary bands of the stability index
_ADVICE = "Find out why, and check the calibration on these rows."
_MORE_MISSING, _MORE_UNSEEN = 0.05, 0.01  # shares of all rows


@dataclass(frozen=True, eq=False)
class NewRows:
    """The rows of all periods, placed once in the model's lines and bands."""

    model: AdditiveModel
    table: Table

    @cached_property
    def slotted(self) -> SlottedRows:
        return self.model.rows_of(self.table, "ignore")

    @cached_property
    def scores(self) -> Floats:
        """The score that stands for the model, any offset aside."""
        return self.model.parts[self.model.target.leading].values(self.slotted)

    @cached_property
    def raw_slots(self) -> Array:
        """Before values that training never met are given a slot."""
        return find_slots(self.model.features, self.table)

    @cached_property
    def far(self) -> list[Array | None]:
        return [far_rows(each, self.table, own) for each, own in zip(self.model.features, self.raw_slots, strict=True)]

    @cached_property
    def score_banding(self) -> Banding | None:
        return training_rows.score_banding(self.model.training.bands, self.scores)

    @cached_property
    def feature_bandings(self) -> list[Banding]:
        both = zip(self.model.features, self.raw_slots, strict=True)
        return [training_rows.feature_banding(self.model, feature, slots, self.table) for feature, slots in both]

    @cached_property
    def fine_bandings(self) -> list[Banding | None]:
        both = zip(self.model.features, self.raw_slots, strict=True)
        return [training_rows.fine_banding(feature, slots, self.table) for feature, slots in both]

    @cached_property
    def unknown_strata(self) -> Array | None:
        return unknown_strata(self.model, self.table)


@dataclass(frozen=True, eq=False)
class Drift:
    """Some of the new rows, with their weights and the copies that each stands for, as one of so many `periods`."""

    new: NewRows
    rows: Array
    weight: Floats
    copies: Floats
    periods: int

    @cached_property
    def _counts(self) -> tuple[float, float]:
        """The observations in training, and here."""
        return training_rows.training_observations(self.new.model), worth(self.weight, self.copies)

    @property
    def has_few_rows(self) -> bool:
        return self._counts[1] < FEWEST_ROWS

    def _index(self, banding: Banding | None) -> float | None:
        if banding is None:
            return None
        return training_rows.psi(banding.before, banding.shares(self.rows, self.weight), min(self._counts))

    @property
    def score_index(self) -> float | None:
        return self._index(self.new.score_banding)

    @cached_property
    def features(self) -> list[dict[str, Any]]:
        found, new = [], self.new
        for place, feature in enumerate(new.model.features):
            shares = np.bincount(new.raw_slots[place][self.rows], self.weight, UNSEEN + 1) / self.weight.sum()
            row = {
                "feature": feature.name,
                "psi": self._index(new.feature_bandings[place]),
                "fine_psi": self._index(new.fine_bandings[place]),
                "missing": shares[feature.missing_slot],
                "missing_in_training": feature.tallies[feature.missing_slot].weight / new.model.training.tally.weight,
                "unseen": shares[[*feature.unmet, UNSEEN]].sum() + self._share(new.far[place]),
            }
            found.append(row)
        return found

    def _share(self, is_marked: Array | None) -> float:
        return 0.0 if is_marked is None else float(np.average(is_marked[self.rows], weights=self.weight))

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

        stepped = [name for name in model.names if not part.slopes_on(name)]
        for name in stepped:
            lines = [line for line in part.lines if line.slots and line.features == (name,)]
            shares = np.bincount(self.new.slotted.slots[model.names.index(name)][self.rows], weight, UNSEEN)
            before = [line.tally.weight / part.tally.weight for line in lines]
            mean = sum(share * line.score for share, line in zip(before, lines, strict=True))
            for share, line in zip(before, lines, strict=True):
                found.append(row((name,), line.text, shares[list(line.slots)].sum(), share, line.score - mean))
        table = self.new.table.take(self.rows)
        for term in (term for term in part.terms if not (term.merges and term.features[0] in stepped)):
            means = float(weight @ part.term_values(term, table)), training_mean(part, term)
            own = row(term.features, term.line_text(model.by_name), *means, term.coef)
            found.append(own if term.is_bounded else own | {"share": None, "share_in_training": None})
        return found

    def cases(self, check: str) -> Iterator[Case]:
        """Of one of the four checks."""
        makers = {
            SCORE: self._score_shift,
            FEATURES: self._feature_shifts,
            MISSING: self._missing,
            UNSEEN_VALUES: self._unseen,
        }
        return makers[check]()

    def _shift(self, what: str, banding: Banding, looks: int) -> Case:
        """A finding must still be large without what chance adds to the index."""
        (before, now), shares = self._counts, banding.shares(self.rows, self.weight)
        chance = (np.count_nonzero(banding.before) - 1) * (1 / before + 1 / now)
        index = training_rows.psi(banding.before, shares, min(before, now))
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

    def _score_shift(self) -> Iterator[Case]:
        if self.new.score_banding:
            case = self._shift("The score", self.new.score_banding, self.periods)
            mover = max(self.lines, key=lambda line: abs(line["moved"]))
            yield replace(case, fault=f"{case.fault}, most of all through {mover['line']}")

    def _feature_shifts(self) -> Iterator[Case]:
        """Each feature by its lines, and by finer bands, in which rows that stay on their line can be seen to move."""
        new, looks = self.new, 2 * self.periods * len(self.features)
        for feature, by_line, fine in zip(new.model.features, new.feature_bandings, new.fine_bandings, strict=True):
            name = name_text(feature.name)
            cases = [self._shift(name, by_line, looks)]
            if fine:
                cases.append(replace(self._shift(name, fine, looks), measure="fine PSI"))
            worst = max(cases, key=lambda case: (case.status, case.value))
            yield replace(worst, subject=name, topic=name)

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
            looks=self.periods * len(self.features),
            is_weak=self.has_few_rows,
            is_share=True,
            figures=f"{percent_text(usual)} in training" if usual else "",
            fault=f"{name_text(name)} is missing more often",
            advice="Check its source.",
            topic=name,
        )

    def _missing(self) -> Iterator[Case]:
        for feature, row in zip(self.new.model.features, self.features, strict=True):
            least = _MORE_MISSING if feature.met_missing else _MORE_UNSEEN
            yield self._rise(feature.name, row["missing"], row["missing_in_training"], least)

    def _unseen(self) -> Iterator[Case]:
        """More of them than a feature's rare levels lead one to expect."""
        for feature, row in zip(self.new.model.features, self.features, strict=True):
            unseen = row["unseen"] if feature.met_missing else row["unseen"] - row["missing"]
            what, advice = "which training never met", "Map them to known ones, or fit again."
            if feature.extent:
                what, advice = "far outside the training range", "Check the units, and any codes for missing."
            case = self._rise(feature.name, unseen, self._rare_share(feature), _MORE_UNSEEN)
            yield replace(case, fault=f"{case.subject} has unseen values, {what}", advice=advice)
        if self.new.unknown_strata is not None:
            yield strata_case(self.new.model, self._share(self.new.unknown_strata))

    def _rare_share(self, feature: Feature) -> float:
        return feature.tallies[feature.fallback].weight / self.new.model.training.tally.weight if feature.rare else 0.0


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
