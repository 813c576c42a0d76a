"""New rows against the training rows, with no need of outcomes: the score, each feature, and what moved the mean."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.extents import far_rows
from icpath.model.features import UNSEEN, Feature, SlottedRows, find_slots
from icpath.model.neutral import training_mean
from icpath.model.table import percent_text
from icpath.review import training_rows
from icpath.review.checks import is_real
from icpath.review.estimates import p_higher, p_same_shares, worth
from icpath.review.training_rows import Banding
from icpath.tables.frames import Table

SCORE, FEATURES = "stability of the score", "stability of each feature"
MISSING, UNSEEN_VALUES = "missing values", "values that training never met"
_SHIFTED, _STRONGLY_SHIFTED = 0.1, 0.25  # the customary bands of the stability index
_MORE_MISSING, _MORE_UNSEEN = 0.05, 0.01  # shares of all rows


@dataclass(frozen=True)
class Alert:
    """Alerts of one check on one subject, in several periods, make one finding."""

    check: str
    subject: str
    text: str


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

    def _index(self, banding: Banding) -> float:
        return training_rows.psi(banding.before, banding.shares(self.rows, self.weight))

    def _shift(self, banding: Banding, looks: int) -> str | None:
        """Words for a shift that is real, and still large without what chance adds to the index."""
        (before, now), index = self._counts, self._index(banding)
        p_value = p_same_shares(banding.before * before, banding.shares(self.rows, self.weight) * now)
        chance = (np.count_nonzero(banding.before) - 1) * (1 / before + 1 / now)
        if not is_real(p_value, looks) or index - chance < _SHIFTED:
            return None
        return f"is {'strongly ' * (index >= _STRONGLY_SHIFTED)}shifted against the training rows (PSI {index:.2f})"

    @property
    def score_index(self) -> float | None:
        return self._index(self.new.score_banding) if self.new.score_banding else None

    @cached_property
    def features(self) -> list[dict[str, Any]]:
        found, total = [], self.new.model.training.tally.weight
        for feature, slots, banding, is_far in zip(
            self.new.model.features, self.new.raw_slots, self.new.feature_bandings, self.new.far, strict=True
        ):
            shares = np.bincount(slots[self.rows], self.weight, UNSEEN + 1) / self.weight.sum()
            row = {"feature": feature.name, "psi": self._index(banding), "missing": shares[feature.missing_slot]}
            row["missing_in_training"] = feature.tallies[feature.missing_slot].weight / total
            far = 0.0 if is_far is None else float(np.average(is_far[self.rows], weights=self.weight))
            found.append(row | {"unseen": shares[[*feature.unmet, UNSEEN]].sum() + far})
        return found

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

    def shifts(self) -> Iterator[Alert]:
        advice = "Find out why, and check the calibration on these rows."
        if self.new.score_banding and (words := self._shift(self.new.score_banding, self.periods)):
            mover = max(self.lines, key=lambda line: abs(line["moved"]))
            yield Alert(SCORE, "", f"The score {words}, most of all through {mover['line']}. {advice}")
        for feature, banding in zip(self.new.model.features, self.new.feature_bandings, strict=True):
            if words := self._shift(banding, self.periods * len(self.features)):
                yield Alert(FEATURES, feature.name, f"{name_text(feature.name)} {words}. {advice}")

    def gaps(self) -> Iterator[Alert]:
        """More missing values than in training, or more unseen ones than its rare levels lead one to expect."""
        (before, now), looks = self._counts, self.periods * len(self.features)

        def has_risen(share: float, usual: float, least: float) -> bool:
            p_value = p_same_shares(before * np.array([usual, 1 - usual]), now * np.array([share, 1 - share]).clip(0))
            return share - usual >= least and is_real(max(p_value / 2, p_higher(share, now, usual, before)), looks)

        for feature, row in zip(self.new.model.features, self.features, strict=True):
            name, missing, usual = name_text(feature.name), row["missing"], row["missing_in_training"]
            if has_risen(missing, usual, _MORE_MISSING if feature.met_missing else _MORE_UNSEEN):
                text = f"{name} is missing in {percent_text(missing)} of rows, against {percent_text(usual)}"
                yield Alert(MISSING, feature.name, f"{text} in training. Check its source.")
            unseen = row["unseen"] - missing * (not feature.met_missing)
            if has_risen(unseen, self._rare_share(feature), _MORE_UNSEEN):
                what, advice = "which training never met", "Map them to known ones, or fit again."
                if feature.extent:
                    what, advice = "far outside the training range", "Check the units, and any codes for missing."
                text = f"{name} has unseen values, {what}, in {percent_text(unseen)} of rows. {advice}"
                yield Alert(UNSEEN_VALUES, feature.name, text)

    def _rare_share(self, feature: Feature) -> float:
        return feature.tallies[feature.fallback].weight / self.new.model.training.tally.weight if feature.rare else 0.0
