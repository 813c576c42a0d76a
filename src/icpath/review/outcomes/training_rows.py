"""How some rows compare with those that a model was fitted on."""

from dataclasses import dataclass

import numpy as np

from icpath.arrays import Array, Floats
from icpath.editing.labelled import LabelledRows
from icpath.model.additive import AdditiveModel
from icpath.model.features import UNSEEN, Feature, SlottedRows
from icpath.model.lines.consolidation import sloped_slots, slot_groups
from icpath.tables.frames import Table

_LEAST_SHARE = 1e-4  # of a band, as is customary in a stability index
_COMMON = 0.05  # the share from which a level is a band by itself


def psi(before: Floats, now: Floats, observations: float) -> float:
    """The population stability index of two sets of shares, the smaller of which is of so many observations.

    An empty band would make it infinite, so each band holds at least half an observation.
    """
    before, now = (np.maximum(shares, max(0.5 / observations, _LEAST_SHARE)) for shares in (before, now))
    return float((now - before) @ np.log(now / before))


@dataclass(frozen=True, eq=False)
class Banding:
    """The training rows' share of each of some bands, and the band of each new row."""

    before: Floats
    bands: Array

    def shares(self, rows: Array | slice, weight: Floats) -> Floats:
        """Of some of the new rows, which have these weights."""
        return np.asarray(np.bincount(self.bands[rows], weight, len(self.before)) / weight.sum())


def training_observations(model: AdditiveModel) -> float:
    """Class weights add to the training weight, but not to the evidence."""
    training = model.training
    return min(training.observations, training.rows) if has_class_weights(model) else training.observations


def has_class_weights(model: AdditiveModel) -> bool:
    return model.options.class_weight is not None


def expected_class_weights(model: AdditiveModel, rows: SlottedRows) -> Floats:
    """The class weight that each row can expect, by the model's own probabilities. NaN if that cannot be told.

    Weighted so, new rows compare with the training rows even before their outcomes are known.
    """
    given, training = model.options.class_weight, model.training
    if isinstance(given, dict):
        factors = np.array(list(given.values()), dtype=float)
    elif len(model.classes) == 2 and np.isclose(training.tally.weight, training.rows):
        factors = training.rows / 2 / np.array([training.rows - training.checksum, training.checksum])  # "balanced"
    else:
        factors = np.zeros(0)
    if not len(factors) or not model.target.link.gives_probabilities:
        return np.full(rows.table.rows, np.nan)
    return np.asarray(1 / (model.probabilities(model.scores(rows)) @ (1 / factors)))


def _bands_within(feature: Feature, line: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The cuts of the feature's bands that lie inside a line, and the training weight of each piece."""
    reached = np.r_[0.0, np.cumsum([tally.weight for tally in feature.tallies[: feature.n_main]])]
    cuts, ends = np.array(feature.bands.cuts), [line[0], line[-1] + 1]
    (low, high), (least, most) = np.r_[-np.inf, feature.edges, np.inf][ends], reached[ends]
    inside = (low < cuts) & (cuts < high)
    return cuts[inside], np.diff([least, *np.cumsum(feature.bands.shares)[:-1][inside] * reached[-1], most]).clip(0)


def feature_banding(model: AdditiveModel, feature: Feature, slots: Array, table: Table) -> Banding:
    """The feature's lines. One along which the score changes is split at the bands of the feature's values.

    `slots` still mark the values that training never met. Those join their line, or else get a last band.
    """
    own = [term for term in model.terms if feature.name in term.features]
    bounded = [term for term in own if term.is_bounded]
    sloped = sloped_slots(feature, bounded) if len(bounded) == len(own) else set(range(feature.n_main))
    before, bands = list[float](), np.full(len(slots), -1, dtype=np.int16)
    slots = np.where(slots == UNSEEN, feature.fallback, slots) if feature.other_slot is not None else slots
    for group in slot_groups(feature, bounded):
        on_line = np.isin(slots, group)
        if group[0] in sloped and feature.bands.shares:
            cuts, weights = _bands_within(feature, group)
            bands[on_line] = len(before) + cuts.searchsorted(feature.numbers_in(table[feature.name])[on_line])
            before += weights.tolist()
        else:
            bands[on_line] = len(before)
            before.append(sum(feature.tallies[slot].weight for slot in group))
    bands[bands < 0] = len(before)
    return Banding(np.array([*before, 0.0]) / sum(before), bands)


def fine_banding(feature: Feature, slots: Array, table: Table) -> Banding | None:
    """Bands that take no notice of the lines: a number's tenths and what lies outside them, or the common levels.

    All other rows make a last band. None if the model does not know where the feature's values lay.
    """
    shares = np.array([tally.weight for tally in feature.tallies])
    shares /= shares.sum()
    if not feature.is_numeric:
        common = np.flatnonzero(shares >= _COMMON)
        places = np.full(UNSEEN + 1, len(common))
        places[common] = np.arange(len(common))
        return Banding(np.r_[shares[common], shares[shares < _COMMON].sum()], places[slots])
    if not feature.bands.cuts:
        return None
    values, count = feature.numbers_in(table[feature.name]), len(feature.bands.shares)
    bands = np.searchsorted(feature.bands.cuts, values)
    if feature.extent:
        bands[(values < feature.extent[0]) | (values > feature.extent[1])] = count
    bands[(slots >= feature.n_main) | np.isnan(values)] = count + 1
    ordinary = shares[: feature.n_main].sum()
    return Banding(np.r_[ordinary * np.array(feature.bands.shares), 0.0, shares[feature.n_main :].sum()], bands)


def are_training_rows(data: LabelledRows) -> bool:
    """Whether the count and the target's sum agree and, if the weights do, each line's weight and slope's mean."""
    training, weight = data.model.training, data.batch.weight
    if data.batch.table.rows != training.rows or not np.isclose(data.binned.checksum, training.checksum, rtol=1e-9):
        return False
    if not np.isclose(data.overall.weight, training.tally.weight, rtol=1e-9) or data.model.options.class_weight:
        return True
    for part, term in ((each, term) for each in data.model.parts for term in each.slopes):
        mean = np.average(part.term_values(term, data.batch.table), weights=weight)
        if term.summary and abs(mean - term.summary.mean) > 0.01 * term.summary.spread + 1e-6 * abs(mean):
            return False
    return all(
        np.allclose(np.bincount(slots, weight, len(feature.tallies)), [tally.weight for tally in feature.tallies])
        for feature, slots in zip(data.model.features, data.rows.slots, strict=True)
    )


def why_level_is_fitted(data: LabelledRows) -> str:
    """Why these rows cannot clear the model's calibration, or "" if they can."""
    if are_training_rows(data):
        return "These are the training rows."
    known = data.model.recalibration
    if known and known.rows == data.batch.table.rows and np.isclose(data.binned.checksum, known.checksum, rtol=1e-9):
        return "The model was recalibrated on these rows."
    return ""
