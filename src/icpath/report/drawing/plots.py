"""Plots. Each draws on the axes given, or on new ones, and returns them."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from icpath.arrays import Floats
from icpath.editing.labelled import LabelledRows
from icpath.errors import InputError
from icpath.explain.contributions import contributions
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import feature_lines
from icpath.model.survival import check_survival
from icpath.model.table.presenting import with_horizons
from icpath.report.drawing.canvas import DOWN, GREY, INK, PALE, UP, as_percent, axes_for, plain
from icpath.report.drawing.curves import draw_curves
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.kinds import Classes, outcomes_of
from icpath.review.tables.calibration import prediction_bands
from icpath.rule_model import RuleModel, unwrap
from icpath.solver.solution import Solution
from icpath.tables.columns import Level

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _scale(model: AdditiveModel) -> tuple[float, str]:
    """What a score is divided by to be shown, and its name then."""
    return (model.points.unit, "points") if model.points else (1.0, "score")


def plot_feature(
    model: RuleModel, feature: str, X: Any = None, *, label: Level | None = None, ax: "Axes | None" = None
) -> "Axes":
    """A feature's curve, over the spread of its values in `X`, with missing and special values apart.

    A feature with levels gets a bar for each line. Terms on two features are left out.
    """
    additive = unwrap(model)
    own, part, axes = additive.feature(feature), additive.part(label), axes_for(ax)
    shape, (unit, name) = part.shapes[feature], _scale(additive)
    is_ratio = additive.target.link.multiplies and not (additive.baselines and additive.points)
    if is_ratio:
        name = "hazard ratio" if additive.baselines else "multiplier"

    def shown(scores: Any) -> Floats:
        scores = np.array(scores) - shape.shift
        return np.asarray(np.exp(scores) if is_ratio else scores / unit)

    if shape.pairs:
        name += " (pairs aside)" if additive.has_slopes else " (pair rules aside)"
    level = float(is_ratio)
    if own.is_numeric:
        values = np.zeros(0) if X is None else own.numbers_in(additive.table_of(X)[feature])
        _curve(axes, own, lambda at: shown(part.curve(own, at)), values, is_steps=not part.slopes_on(feature))
        if axes.get_ylim()[0] <= level <= axes.get_ylim()[1]:
            axes.axhline(level, color=GREY, linewidth=0.6, zorder=1)
        axes.set(xlabel=plain(name_text(feature)), ylabel=name)
        axes.locator_params(axis="y", integer=bool(additive.points))
    else:
        lines = feature_lines(own, shape.own)
        _level_bars(
            axes,
            [line.text.removeprefix(name_text(feature)) for line in lines],
            shown([line.score for line in lines]),
            level,
        )
        axes.set(xlabel=name)
        axes.set_title(plain(name_text(feature), 40), loc="left", fontsize="medium")
        axes.locator_params(axis="x", nbins=5, integer=bool(additive.points))
    return axes  # type: ignore[no-any-return]


def _curve(axes: Any, feature: Feature, height: Callable[[Floats], Floats], values: Floats, *, is_steps: bool) -> None:
    from matplotlib.ticker import MaxNLocator

    values = values[np.isfinite(values) & ~np.isin(values, np.array(feature.special, dtype=values.dtype))]
    known = [*feature.cuts, *(np.quantile(values, [0.01, 0.99]) if len(values) else feature.bands.cuts)] or [0.0]
    margin = (max(known) - min(known) or abs(known[0]) or 1.0) / 12
    low, high = (
        min([*known, *(cut - margin for cut in feature.cuts)]),
        max([*known, *(cut + margin for cut in feature.cuts)]),
    )
    if low == high:
        high += margin
    if len(values):
        edges = np.linspace(low, high, 41)
        if (values == values.round()).all() and high - low < 1e6:  # or bins would hold unequal numbers of them
            step = np.ceil((high - low) / 40)
            edges = np.arange(np.floor(low) - 0.5, high + step, step).clip(low, high)
        counts = np.histogram(values, edges)[0]
        axes.fill_between(
            edges,
            np.r_[counts, 0] * 0.3 / (counts.max() or 1),
            step="post",
            color=PALE,
            linewidth=0,
            transform=axes.get_xaxis_transform(),
        )
    style = {"color": INK, "linewidth": 2, "zorder": 3}
    # Each height is taken a hair inside its interval, where no special code lies.
    ends = np.array([low, *feature.cuts, high])
    if not is_steps:
        along = np.union1d(np.nextafter(np.linspace(low, high, 101), np.inf), np.nextafter(ends, [[-np.inf], [np.inf]]))
        axes.plot(along, height(along), **style)
    elif 0 not in feature.unseen:
        axes.stairs(height(np.nextafter(ends[1:], -np.inf)), ends, baseline=None, **style)

    apart = [slot for slot in range(feature.n_main, feature.missing_slot + 1) if slot not in feature.unseen]
    places = high + (high - low) * (0.18 + 0.2 * np.arange(len(apart)))
    names = [*map(level_text, feature.special), "missing"]
    axes.plot(
        places,
        height(np.array([*feature.special, np.nan], dtype=float))[np.array(apart, dtype=int) - feature.n_main],
        "D",
        color=UP,
        zorder=3,
    )
    if apart:
        axes.axvline(high + (high - low) * 0.06, color=GREY, linewidth=0.6, linestyle=":")
    if feature.kind == "date":
        ticks = np.linspace(low, high, 7)[1::2].tolist()
        texts = [
            number_text(round(tick) if high - low < 5 * 86400 else tick // 86400 * 86400, is_date=True)
            for tick in ticks
        ]
    else:
        ticks = [tick for tick in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
        texts = [f"{tick:,.10g}" if abs(tick) >= 10_000 else f"{round(tick, 12) + 0.0:.10g}" for tick in ticks]
    axes.set_xticks([*ticks, *places], [*texts, *(names[slot - feature.n_main] for slot in apart)])
    axes.set_xlim(low, places[-1] + (high - low) * 0.1 if apart else high)
    axes.use_sticky_edges = False
    axes.margins(y=0.15)


def _level_bars(axes: Any, texts: list[str], values: Floats, level: float) -> None:
    """`texts` are such as " in {a, b}" and " is missing", of which only the levels are shown."""
    texts = [text[5:-1] if text.endswith("}") else text.removeprefix(" is ").removeprefix(" in ") for text in texts]
    places = range(len(texts))
    axes.barh(places, values - level, 0.6, left=level, color=INK)
    axes.plot(values, places, "|", color=INK, markersize=10, markeredgewidth=2, clip_on=False)
    axes.axvline(level, color=GREY, linewidth=0.6)
    axes.set_yticks(places, [plain(text, 24, 2 if len(texts) < 6 else 1) for text in texts])
    axes.invert_yaxis()


def plot_waterfall(model: RuleModel, row: Any, *, label: Level | None = None, ax: "Axes | None" = None) -> "Axes":
    """How one row's score is built up from the intercept, the largest contribution first."""
    additive = unwrap(model)
    rows, part, (unit, name) = additive.rows_of(row), additive.part(label), _scale(additive)
    if rows.table.rows != 1:
        raise InputError(f"A waterfall shows one row, but {rows.table.rows:,} were given.")
    found = contributions(additive, part, rows)
    intercept, *amounts = found.row(0)
    texts = [part.slot_texts(feature)[slot] for feature, (slot,) in zip(additive.features, rows.slots, strict=True)]
    texts += map(name_text, found.columns[1 + len(texts) :])
    steps = sorted(
        ((text, amount) for text, amount in zip(texts, amounts, strict=True) if amount), key=lambda each: -abs(each[1])
    )
    start = additive.base_points if additive.points else intercept
    moves = np.array([amount / unit for _, amount in steps])
    ends, axes = start + np.r_[0.0, moves.cumsum()], axes_for(ax)
    bars = axes.barh(
        range(1, len(ends)), moves, 0.6, left=ends[:-1], color=[UP if amount > 0 else DOWN for _, amount in steps]
    )
    axes.bar_label(bars, [f"{move:+.4g}" for move in moves], padding=3)
    axes.plot(ends[[0, -1]], [0, len(ends)], "o", color=INK)
    axes.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, color=GREY, linewidth=0.6)
    axes.set_yticks(
        range(len(ends) + 1),
        [f"start: {start:.4g}", *(plain(text, 40) for text, _ in steps), f"{name}: {ends[-1]:.4g}"],
    )
    axes.use_sticky_edges = False
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.set(xlabel=name)
    return axes  # type: ignore[no-any-return]


def _outcomes(model: RuleModel, X: Any, y: Any, sample_weight: Any, horizons: Any = None) -> Outcomes:
    return outcomes_of(LabelledRows.of(with_horizons(unwrap(model), horizons), X, y, sample_weight))


def plot_roc(model: RuleModel, X: Any, y: Any = None, *, sample_weight: Any = None, ax: "Axes | None" = None) -> "Axes":
    """The ROC curve; with three or more classes, each one's against the rest, or each threshold's."""
    if unwrap(model).baselines:
        raise InputError("A ROC curve needs classes, but this is a survival model. Try plot_survival.")
    if not unwrap(model).classes:
        raise InputError("A ROC curve needs classes, but this is a regression model.")
    return draw_roc(_outcomes(model, X, y, sample_weight), ax)


def draw_roc(outcomes: Outcomes, ax: "Axes | None") -> "Axes":
    axes, views = axes_for(ax), outcomes.views
    for view in views:
        assert isinstance(view.outcomes, Classes)
        others, events = view.outcomes.roc(view.at, outcomes.weight)
        axes.plot(
            others,
            events,
            color=INK if len(views) == 1 else None,
            label=f"AUC {np.trapezoid(events, others):.3f}{plain(view.text, 30)}",
        )
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    axes.legend(loc="lower right", frameon=False)
    return axes  # type: ignore[no-any-return]


def plot_calibration(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    horizons: Iterable[float] | float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Outcomes against predictions in about ten bands, with bars for their 95% intervals.

    Ordered classes have points for each threshold. A survival model has them for each of its horizons, or of these.
    """
    loss = unwrap(model).target.loss
    if not loss.predicts_outcomes:
        raise InputError(f"The {loss.name} loss gives no probabilities to calibrate; log_loss does.")
    return draw_calibration(_outcomes(model, X, y, sample_weight, horizons), ax)


def draw_calibration(outcomes: Outcomes, ax: "Axes | None") -> "Axes":
    axes, model, views, start = axes_for(ax), outcomes.model, outcomes.views, 0.0
    for view in views:
        own, whose = view.outcomes, plain(view.text, 30)
        _, predicted, observed, low, high = own.means_by(view.at, prediction_bands(own, view.at))
        axes.errorbar(
            predicted,
            observed,
            np.abs([observed - low, high - observed]),
            fmt="o",
            markersize=4,
            color=INK if len(views) == 1 else None,
            label=f"{whose}: not checked" if np.isnan(observed).all() else whose,
        )
        start = start if np.isnan(predicted[0]) else predicted[0]
    axes.axline((start, start), slope=1, color=GREY, linewidth=0.6)
    what = plain(name_text(model.target.name), 25)
    if model.baselines:
        what = "risk"
    elif model.classes:
        what = "share" if model.thresholds else "event rate"
    elif model.offsets and "lorenz" in outcomes.tables:
        what += " per unit"
    axes.set(xlabel=f"predicted {what}", ylabel=f"observed {what}")
    axes.locator_params(nbins=5)
    if views[0].outcomes.is_share:
        as_percent(axes.xaxis, axes.yaxis)
    if views[0].text:
        axes.legend(frameon=False)
    return axes  # type: ignore[no-any-return]


def plot_survival(
    model: RuleModel, X: Any, y: Any = None, *, sample_weight: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Kaplan-Meier curves and numbers at risk: by a bedside score's groups, or thirds of the score.

    With competing events, the curves are Aalen and Johansen's cumulative incidence.
    """
    check_survival(unwrap(model), "survival curves")
    axes = axes_for(ax)
    draw_curves(_outcomes(model, X, y, sample_weight), axes)
    return axes  # type: ignore[no-any-return]


def plot_sizes(estimator: Any, X: Any, y: Any = None, *, sample_weight: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Quality on these rows, which should be held out, for each model on a fitted estimator's ``path_``."""
    if isinstance(estimator, RuleModel):
        raise InputError("plot_sizes needs the fitted estimator, which holds the smaller models, and not its model_.")
    found = [next(iter(_outcomes(model, X, y, sample_weight).metrics().items())) for model in estimator.path_]
    axes = axes_for(ax)
    axes.plot([value for _, value in found], "o-", color=INK, markersize=4)
    axes.locator_params(axis="x", integer=True)
    has_slopes = any(unwrap(model).has_slopes for model in estimator.path_)
    axes.set(xlabel="most terms" if has_slopes else "most rules", ylabel=found[0][0])
    return axes  # type: ignore[no-any-return]


def plot_descent(solution: Solution, *, ax: "Axes | None" = None) -> "Axes":
    """The objective after each step of a `Solution`, such as an estimator's ``solution_``."""
    if not isinstance(solution, Solution):
        raise InputError("plot_descent needs one Solution: the result of solve, or an estimator's solution_.")
    axes = axes_for(ax)
    axes.plot([step.objective for step in solution.path], ".-", color=INK)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel=f"step ({solution.stop_reason})", ylabel="objective")
    return axes  # type: ignore[no-any-return]
