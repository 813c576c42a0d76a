"""For two classes: each line's event rate by period, and lines whose order of risk has reversed since training."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from icpath.arrays import Array, Floats
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.features import SlottedRows
from icpath.model.lines.consolidation import Line
from icpath.model.table.figures import percent_text
from icpath.review.monitor.period_checks import ALL_PERIODS, period_text
from icpath.review.outcomes.base import Outcomes, exp_of
from icpath.review.outcomes.training_rows import has_class_weights, training_observations
from icpath.review.results import Figure, Section
from icpath.review.statistics.estimates import ratio
from icpath.review.statistics.grouping import Grouping
from icpath.review.tables.classing import line_places
from icpath.review.verdicts.checks import FALSE_ALARMS, Case, Check, Status, some

_LEAST_EXPECTED = 5  # of each outcome on each side, for a log odds ratio to be about normal
_CLEARLY = 1.645  # standard errors past an odds ratio of 1, so that a faded line is seldom called reversed
_MOST_COLUMNS = 8
_FEW_ROWS = 30


@dataclass(frozen=True, eq=False)
class LineRates:
    """One feature's lines. The `sums` are the weights, and then their squares, by period, line and outcome."""

    feature: str
    lines: Sequence[Line]
    sums: Floats

    @property
    def in_training(self) -> Floats:
        """The weights by line and outcome."""
        return np.array([(each.tally.weight - each.tally.totals[0], each.tally.totals[0]) for each in self.lines])


def line_rates(outcomes: Outcomes, rows: SlottedRows, periods: Grouping) -> list[LineRates]:
    """Of the features whose lines are steps."""
    model, found, is_event = outcomes.model, [], outcomes.against_rest(0)[0] > 0
    squares = outcomes.weight**2 / outcomes.copies * outcomes.design_effect
    for name in (name for name in model.names if not model.parts[0].slopes_on(name)):
        lines = model.parts[0].shapes[name].lines
        shape = len(periods.names), len(lines), 2
        cells = np.ravel_multi_index((periods.codes, line_places(model, name, rows), is_event), shape)
        sums = [np.bincount(cells, each, math.prod(shape)).reshape(shape) for each in (outcomes.weight, squares)]
        found.append(LineRates(name, lines, np.array(sums)))
    return found


def _rates(weights: Floats) -> Floats:
    return ratio(weights[..., 1], weights.sum(axis=-1))


def rate_records(features: Sequence[LineRates], periods: Sequence[str]) -> Iterator[dict[str, Any]]:
    for own in features:
        now, before = _rates(own.sums[0]), _rates(own.in_training)
        for (at, period), (place, line) in itertools.product(enumerate(periods), enumerate(own.lines)):
            keys = {"period": period, "feature": own.feature, "line": line.text}
            yield keys | {"event_rate": now[at, place], "event_rate_in_training": before[place]}


def rate_section(model: AdditiveModel, features: Sequence[LineRates], periods: Sequence[str]) -> Section:
    """Many periods are joined, so that they fit across a page."""
    step, rows = math.ceil(len(periods) / _MOST_COLUMNS), []
    starts = range(0, len(periods), step)
    headings = [periods[start] if step == 1 else f"from {periods[start]}" for start in starts]
    for own in features:
        weights, squares = np.add.reduceat(own.sums, starts, axis=1)
        rates, counts = _rates(weights), ratio(weights.sum(axis=-1) ** 2, squares.sum(axis=-1))
        for place, (line, before) in enumerate(zip(own.lines, _rates(own.in_training), strict=True)):
            if weights[:, place].any():
                cells = map(_rate_cell, rates[:, place], counts[:, place])
                row = {"line": line.text, "in training": _rate_cell(before, math.inf)}
                rows.append(row | dict(zip(headings, cells, strict=True)))
    note = f"A rate in brackets rests on under {_FEW_ROWS} rows."
    if has_class_weights(model):
        note += " The rates in training are under its class weights, so compare only their order."
    return Section("Each line's event rate", rows, note)


def _rate_cell(rate: float, count: float) -> Figure:
    text = "" if math.isnan(rate) else percent_text(rate)
    return Figure(f"({text})" if count < _FEW_ROWS else text)


class _Contrast(NamedTuple):
    """Which lines are on each of two `sides`. `sign` is 1 if the first is riskier, in the model and in training."""

    sides: Array
    sign: float
    fault: str
    subject: str


def _contrasts(own: LineRates) -> Iterator[_Contrast]:
    """Each line against each other, and against all the rest, which is the sign of its weight of evidence."""
    weights, scores = own.in_training, np.array([line.score for line in own.lines])
    usable = [place for place, line in enumerate(own.lines) if line.tally.weight and not line.evidence]
    sides: list[tuple[int, list[int]]] = [(first, [second]) for first, second in itertools.combinations(usable, 2)]
    if len(usable) > 2:
        sides += [(first, [each for each in usable if each != first]) for first in usable]
    for first, others in sides:
        by_score = scores[first] - np.average(scores[others], weights=weights[others].sum(axis=1))
        if by_score * (_rates(weights[first]) - _rates(weights[others].sum(axis=0))) <= 0:
            continue
        text = own.lines[first].text
        other = own.lines[others[0]].text if len(others) == 1 else f"the rest of {name_text(own.feature)}"
        masks = [np.isin(range(len(scores)), each) for each in (first, others)]
        fault = f"The line {text} has reversed, and is now {'safer' if by_score > 0 else 'riskier'} than {other}"
        yield _Contrast(np.array(masks), float(np.sign(by_score)), fault, text)


def _log_odds_ratios(weights: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """From sums by window, contrast, side and outcome, with Woolf's variance. NaN where the rows are too few."""
    # The weight of one observation of each outcome. Half of one is added to each cell (Haldane and Anscombe).
    by_outcome = weights.sum(axis=-2, keepdims=True)
    unit = ratio(squares.sum(axis=-2, keepdims=True), by_outcome)
    expected = ratio(weights.sum(axis=-1, keepdims=True), by_outcome.sum(axis=-1, keepdims=True)) * by_outcome
    is_enough = (expected >= _LEAST_EXPECTED * unit).all(axis=(-1, -2))
    weights, squares = weights + unit / 2, squares + unit**2 / 2
    log_odds = np.log(weights[..., 1] / weights[..., 0])
    return np.where(is_enough, log_odds[..., 0] - log_odds[..., 1], np.nan), (squares / weights**2).sum(axis=(-1, -2))


def _windows(periods: Grouping) -> tuple[list[str], Array]:
    """Their names and their periods: all together, each by itself, and from each on to the last."""
    places, names = np.arange(len(periods.names)), list(map(period_text, periods.names))
    if len(names) == 1:
        return [""], np.ones((1, 1), dtype=bool)
    found = [(ALL_PERIODS, places >= 0), *((name, places == place) for place, name in enumerate(names))]
    if periods.has_order:
        found += [(f"{names[place]} and since", places >= place) for place in places[1:-1]]
    return [name for name, _ in found], np.array([members for _, members in found])


def order_check(outcomes: Outcomes, features: Sequence[LineRates], periods: Grouping) -> Check:
    name, windows = "order of the lines", _windows(periods)
    contrasts = {own.feature: list(_contrasts(own)) for own in features}
    looks = len(windows[0]) * sum(map(len, contrasts.values()))
    by_feature = {
        own.feature: _cases(outcomes, own, contrasts[own.feature], *windows, looks)
        for own in features
        if contrasts[own.feature]
    }
    others = [name_text(each) for each in outcomes.model.names if not by_feature.get(each)]
    if cases := [case for own in by_feature.values() for case in own]:
        note = f"not checked, for slopes, pairs or too few events: {some(others)}" if others else ""
        return Check(name, cases, note=note)
    return Check.skipped(name, "No feature has two steps with enough rows of each outcome.")


def _cases(
    outcomes: Outcomes, own: LineRates, contrasts: Sequence[_Contrast], names: list[str], windows: Array, looks: int
) -> list[Case]:
    """The feature's worst contrast in the window that shows it best, in all periods, and in any other that reverses.

    A finding differs from training by more than chance in either sample, and has an odds ratio clearly past 1.
    """
    sides, signs = np.array([each.sides for each in contrasts], float), np.array([each.sign for each in contrasts])
    weights, squares = np.einsum("wp,cgl,splo->swcgo", windows.astype(float), sides, own.sums, optimize=True)
    trained = sides @ own.in_training
    unit = outcomes.model.training.tally.weight / training_observations(outcomes.model)
    now, variances = _log_odds_ratios(weights, squares)
    before, variances_before = _log_odds_ratios(trained, trained * unit)
    changes = signs * (before - now) / np.sqrt(variances + variances_before)
    nearness = np.minimum(changes + ndtri(FALSE_ALARMS / looks), -signs * now / np.sqrt(variances) - _CLEARLY)
    # Among the findings, the clearest change tells best which lines have reversed, and when.
    ranks = np.nan_to_num(np.where(nearness > 0, changes, nearness), nan=-np.inf)
    if np.isneginf(ranks).all():
        return []

    def case(window: int) -> Case:
        place = int(ranks[window].argmax())
        then, rates = (" against ".join(map(percent_text, _rates(each[place]))) for each in (trained, weights[window]))
        return Case(
            subject=contrasts[place].subject,
            period=names[window],
            measure="odds ratio",
            value=float(now[window, place]),
            lower=0.0 if signs[place] > 0 else -math.inf,
            upper=math.inf if signs[place] > 0 else 0.0,
            p_value=float(ndtr(-changes[window, place])),
            looks=looks,
            margin=_CLEARLY * math.sqrt(variances[window, place]),
            scale=exp_of,
            figures=f"event rate {rates}, where training had {then}",
            fault=contrasts[place].fault,
            advice="Check that the column means what it did in training; if so, refit or drop it.",
            topic=own.feature,
        )

    by_window = ranks.max(axis=1)
    worst = int(by_window.argmax())
    if case(worst).status != Status.FINDING:
        return [case(window) for window in dict.fromkeys([worst, 0]) if np.isfinite(by_window[window])]
    elsewhere = (windows.sum(axis=1) == 1) & ~windows[:, windows[worst]].any(axis=1) & (by_window > 0)
    return [case(window) for window in [worst, *np.flatnonzero(elsewhere).tolist()]]
