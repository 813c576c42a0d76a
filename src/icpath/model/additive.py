"""The fitted model: the one thing from which the table, scores, explanations and exports derive."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from icpath.arrays import Array, Floats
from icpath.errors import LARGEST_SETTING, InputError, check_choice, check_number, listed, unknown
from icpath.losses.links import class_probabilities
from icpath.losses.ordinal import ordered_probabilities
from icpath.model.extents import far_values, report_far
from icpath.model.features import Feature, SlottedRows, Unseen, report_unseen
from icpath.model.lines.shape import Shape
from icpath.model.one_row import RowScorer
from icpath.model.options import RecordedOptions, StoredSettings
from icpath.model.ramps import Ramp
from icpath.model.records import (
    LARGE_WEIGHT,
    Baseline,
    Cap,
    Change,
    CollarLimits,
    KeptLines,
    LeftOut,
    Limits,
    Offset,
    PinnedLine,
    Points,
    Presentation,
    Recalibration,
    Source,
    Target,
    Training,
    summed_offsets,
)
from icpath.model.scores import Score
from icpath.model.terms import Neutral, Rule, Term
from icpath.tables.columns import Level, Numbers
from icpath.tables.event_words import is_surely_worse, means_event, sounds_more_like_an_event, words_of
from icpath.tables.frames import Table, as_table, is_from, positional_names
from icpath.version import __version__

ON_UNSEEN = ("warn", "error", "ignore")
# What an imported table may come without, and the cure.
_LACKING = {
    "scale": "a scale, so the risk of a total is not known. Import it with labelled rows, or with its scale",
    "outcomes": "outcomes, so it knows no target or classes. Import it with labelled rows",
    "rows": "rows, so it is not known how many fall on each line. Import it with labelled rows",
}


@dataclass(frozen=True, repr=False)
class AdditiveModel:
    """Intercepts plus terms, as the package works with them. Users hold one inside a `RuleModel`.

    Attributes
    ----------
    intercepts : tuple of float
        One for each score.
    features : tuple of Feature
        Those that the terms use.
    baselines : tuple of Baseline
        A survival model's, one for each stratum.
    thresholds : tuple of float
        For ordered classes, the rising scores at which a row is as likely to be above each but the last as not.
    is_linear : bool
        Whether a linear estimator fitted it.
    settings_json : str
        The estimator's options, as text because a dictionary could be changed.
    """

    terms: tuple[Term, ...]
    intercepts: tuple[float, ...]
    features: tuple[Feature, ...]
    target: Target
    training: Training
    offsets: tuple[Offset, ...] = ()
    limits: Limits = field(default_factory=Limits)
    points: Points | None = None
    changes: tuple[Change, ...] = ()
    pins: tuple[PinnedLine, ...] = ()
    presentation: Presentation = field(default_factory=Presentation)
    recalibration: Recalibration | None = None
    source: Source | None = None
    left_out: tuple[LeftOut, ...] = ()
    baselines: tuple[Baseline, ...] = ()
    thresholds: tuple[float, ...] = ()
    cap: Cap | None = None
    is_linear: bool = False
    settings_json: str = "{}"
    version: str = __version__
    collar: CollarLimits | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names + tuple(offset.column for offset in self.offsets)

    @cached_property
    def fitted_terms(self) -> tuple[Term, ...]:
        """Those that budgets count: all but the terms of neutral lines."""
        return tuple(term for term in self.terms if not isinstance(term, Neutral))

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(term for term in self.fitted_terms if isinstance(term, Rule))

    @property
    def is_tariff(self) -> bool:
        """Whether its lines multiply to a count or an amount."""
        return self.target.link.multiplies and not self.target.loss.has_baseline

    @property
    def is_of_cross_table(self) -> bool:
        """Whether its training rows were cells with large counts, which no hold-out of whole rows can judge."""
        are_counts = self.training.weights_are_copies and self.options.class_weight is None
        return are_counts and self.training.tally.weight >= LARGE_WEIGHT * self.training.rows

    @property
    def _has_unnamed_event(self) -> bool:
        """Whether the later of two classes is the event, only because none was named."""
        is_later = len(self.classes) == 2 and self.pos_label == self.classes[1]
        return is_later and not (self.options.names_event or self.options.was_imported)

    @property
    def has_good_event(self) -> bool:
        """Whether a class such as "good" is the event, only because it sorts after "bad"."""
        return self._has_unnamed_event and is_surely_worse(*self.classes)

    def require_bad_event(self) -> None:
        """Points and acceptance avoid the event, so they would run backwards if that were the good class.

        That is suspected from the classes' names, or if two thirds of the rows have an event that no name shows as one.
        """
        if not self._has_unnamed_event or not isinstance(self.pos_label, str):
            return
        is_usual = (self.training.tally.rate() or 0) > 2 / 3 and not means_event(self.pos_label)
        if sounds_more_like_an_event(*self.classes) or (is_usual and words_of(self.pos_label)):
            other, event = self.classes
            raise InputError(
                f"The model's event is {event!r}, since that sorts after {other!r}, so points, cut-offs and rates "
                f"take it for the bad one. Fit again with pos_label={other!r} (--positive), "
                f"or name {event!r} if you mean it."
            )

    @property
    def has_slopes(self) -> bool:
        return not all(isinstance(term, Rule) for term in self.terms)

    @cached_property
    def has_ramps(self) -> bool:
        return any(isinstance(term, Ramp) for term in self.terms)

    @property
    def classes(self) -> tuple[Level, ...]:
        return self.target.classes

    @property
    def pos_label(self) -> Level | None:
        return self.target.pos_label

    @property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self.settings_json))

    def with_settings(self, **settings: Any) -> "AdditiveModel":
        return replace(self, settings_json=json.dumps(self.settings | settings, sort_keys=True))

    @cached_property
    def options(self) -> RecordedOptions:
        """Those of its fit. For an old one that gave named columns by position, see `options_for`."""
        return self.options_for(())

    def options_for(self, columns: Sequence[str]) -> RecordedOptions:
        """The same, with positions counted in these columns, since a model does not keep the order of named ones."""
        known = {*self.searched_columns, *self.roles, *(each.name for each in self.limits.former)}
        if self.version.startswith("1.0"):  # which did not record the columns that it left out
            known |= set(columns).difference(self.target.columns[:2])
        width = self.training.width
        order = positional_names(width) if width else [name for name in columns if name in known]
        directions = {} if self.changes else {each.name: each.direction for each in self.features}
        return StoredSettings(self.settings, self.target, known, self.roles, order, directions).options()

    @property
    def searched_columns(self) -> list[str]:
        """Those that it uses, and those that it records as left out."""
        return list(dict.fromkeys([*self.columns, *self.search_results]))

    @cached_property
    def search_results(self) -> dict[str, str]:
        """For each column that was offered, "in the model", or why it is not."""
        left_out = {name: f"left out, {each.reason}" for each in self.left_out for name in each.features}
        return left_out | dict.fromkeys(self.names, "in the model")

    @cached_property
    def roles(self) -> set[str]:
        """The columns of X that were no features in the fit: any offset, exposure, entry, strata and groups."""
        found = (*(each.column for each in self.offsets), *self.target.columns[2:], self.training.groups)
        return {name for name in found if name is not None}

    @cached_property
    def lacks(self) -> frozenset[str]:
        """Those of "scale", "outcomes" and "rows" that an imported table came without."""
        stated = frozenset(self.options.lacks)
        return stated if self.training.tally.weight else stated | {"rows"}

    def require(self, *needs: str) -> None:
        for need in needs:
            if need in self.lacks:
                raise InputError(f"This model's table was imported without {_LACKING[need]}.")

    @cached_property
    def parts(self) -> tuple[Score, ...]:
        own = [tuple(term for term in self.terms if term.label == label) for label in self.target.labels]
        found = enumerate(zip(self.target.labels, self.intercepts, own, strict=True))
        tally, collar = self.training.tally, self._collar_scores()
        return tuple(Score(index, *each, self.by_name, tally, self.presentation, collar) for index, each in found)

    def _collar_scores(self) -> tuple[float, float] | None:
        if self.collar is None:
            return None
        ends = np.array([self.collar.low, self.collar.high], dtype=float)
        ends = np.where(np.isnan(ends), [-np.inf, np.inf], np.log(ends) if self.is_tariff else ends)
        if self.points:
            ends = self.intercepts[0] + self.points.unit * (ends - self.points.base)
        return float(ends.min()), float(ends.max())

    def part(self, label: Level | None) -> Score:
        """The score to explain. With several classes that takes a label, by default `pos_label`."""
        if len(self.parts) == 1:
            if label is not None and label != self.pos_label:
                raise InputError(f"This model has one score, so label={label!r} does not apply.")
            return self.parts[0]
        label = self.pos_label if label is None else label
        if label is None:
            raise InputError(f"Each class has its own score. Choose a label from {listed(self.classes)}.")
        if label not in self.classes:
            raise unknown("The label", label, self.classes)
        return self.parts[self.classes.index(label)]

    def feature(self, name: str) -> Feature:
        if name not in self.by_name:
            raise unknown("Among the model's features,", name, self.names)
        return self.by_name[name]

    def shape(self, name: str, label: Level | None = None) -> Shape:
        """A feature's, by default in the first score. `with_shape` puts it back once it has been changed."""
        feature, part = self.feature(name), self.parts[0 if label is None else self.target.labels.index(label)]
        terms = tuple(term for term in self.terms if name in term.features)
        return Shape(feature, terms, part.label, part.anchors.get(name))

    def with_shape(self, shape: Shape) -> "AdditiveModel":
        """Its terms take the places of the feature's old ones, so that the model keeps its order."""
        new = iter(shape.terms)
        placed = [next(new, None) if shape.name in term.features else term for term in self.terms]
        terms = tuple(term for term in (*placed, *new) if term is not None)
        return replace(self, terms=terms, features=tuple((self.by_name | {shape.name: shape.feature}).values()))

    @cached_property
    def _kept(self) -> dict[str, list[KeptLines]]:
        found: dict[str, list[KeptLines]] = {}
        for each in self.limits.kept:
            found.setdefault(each.feature, []).append(each)
        return found

    def keeps(self, term: Term, *, even_if_thin: bool = False) -> bool:
        """Whether an edit laid out a term's cut or group, so that it stays even at zero."""
        kept = (each for name in term.features for each in self._kept.get(name, ()))
        for each in (each for each in kept if not (even_if_thin and each.may_merge)):
            if each.cuts and term.cuts(each.feature).intersection(each.cuts):
                return True
            if not each.cuts and term.features == (each.feature,):
                feature = self.feature(each.feature)
                return any(map(any, term.by_slot(feature)[: feature.n_main]))
        return False

    def table_of(self, X: Any) -> Table:
        if self.is_linear and is_from(X, "scipy.sparse", "spmatrix", "sparray"):
            X = sparse_table(X.tocsc())
        table, width = as_table(X.to_dict() if is_from(X, "pandas", "Series") else X), self.training.width
        if not table.named and width is None:
            raise InputError("This model matches columns by name, so it needs a frame or a mapping, not an array.")
        if not table.named and len(table.names) != width:
            raise InputError(f"X has {len(table.names)} columns, but the model was fitted on {width}.")
        if absent := [name for name in self.columns if name not in table]:
            present = listed(table.names) or "none"
            raise InputError(f"The model needs columns that the data lacks: {listed(absent)}. The data has {present}.")
        return table

    def slotted(self, X: Any) -> tuple[SlottedRows, list[Unseen]]:
        """The rows, and notes of the values that training never met. A pin on missing values expects them."""
        return SlottedRows.of(self.features, self.table_of(X), [pin.feature for pin in self.pins if pin.at is None])

    def rows_of(self, X: Any, on_unseen: str = "warn") -> SlottedRows:
        check_choice("on_unseen", on_unseen, ON_UNSEEN)
        rows, unseen = self.slotted(X)
        report_unseen(unseen, on_unseen)
        if on_unseen != "ignore":
            report_far(list(far_values(self.features, rows)))
        return rows

    @cached_property
    def _row_scorer(self) -> RowScorer | None:
        return RowScorer(self.parts[0], self.training.width) if len(self.parts) == 1 and not self.offsets else None

    def one_score(self, X: Any) -> float | None:
        """The quick way, if `X` is one ordinary row in an array or a dictionary."""
        is_row = type(X) is dict or (type(X) is np.ndarray and X.shape[:1] == (1,))
        return self._row_scorer(X) if is_row and self._row_scorer else None

    def scores(self, rows: SlottedRows) -> Floats:
        """By row; with three or more classes, by row and class."""
        offset = summed_offsets(self.offsets, rows.table)
        scores = [part.values(rows, offset) for part in self.parts]
        return scores[0] if len(scores) == 1 else np.stack(scores, axis=1)

    def predictions(self, scores: Floats) -> Array:
        if not self.classes:
            return self.target.link.inverse(scores)
        return np.asarray(np.array(self.classes)[self.class_indices(scores)])

    def class_indices(self, scores: Floats) -> Array:
        self.require("scale")
        if self.thresholds:
            scores = self.probabilities(scores)
        if scores.ndim == 2:
            return np.asarray(scores.argmax(axis=1))
        # An exact tie goes to the first class, as it does in the probabilities.
        return (scores < 0 if self.pos_label == self.classes[0] else scores > 0).astype(np.intp)

    def probabilities(self, scores: Floats) -> Floats:
        self.require("scale")
        if self.thresholds:
            return ordered_probabilities(scores, np.array(self.thresholds))
        return class_probabilities(-scores if scores.ndim == 1 and self.pos_label == self.classes[0] else scores)

    @property
    def base_points(self) -> int:
        """Those of the table's first line."""
        assert self.points is not None
        return self.points.base + round(sum(self.parts[0].shifts.values()) / self.points.unit)

    def points_of(self, scores: Floats) -> Array:
        assert self.points is not None
        return np.asarray(
            np.rint((scores - self.parts[0].intercept) / self.points.unit).astype(np.int64) + self.points.base
        )

    def score_at(self, cutoff: float) -> float:
        """The score that divides rows as a cut-off does: above it, or at most it. Points divide below and from."""
        cutoff = check_number("cutoff", cutoff, largest=2**53 if self.points else LARGEST_SETTING)
        if self.points is None:
            return cutoff
        return self.parts[0].intercept + self.points.unit * (math.ceil(cutoff) - 0.5 - self.points.base)


def sparse_table(matrix: Any) -> Table:
    def column(place: int, name: str) -> Numbers:
        return Numbers(name, matrix[:, [place]].toarray().ravel().astype(float))

    return Table(positional_names(matrix.shape[1]), matrix.shape[0], column, named=False)
