"""The consolidated table: as a data frame, as text and as HTML."""

import html
import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from icpath.errors import listed
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.lines import Line, slot_bounds, slot_levels, slots_text
from icpath.model.places import line_at, place_text
from icpath.model.ramps import plain_unit
from icpath.model.records import BARRED, SCREENED_OUT, SET_ASIDE, Change, Wording
from icpath.model.risks import Risk, group_by_total, risks, totals_of
from icpath.model.scores import Score
from icpath.model.survival import MOST_HORIZONS, cumulative_hazards, end_text, horizons_of
from icpath.model.terms import SECONDS_A_DAY
from icpath.tables.columns import plain_level

if TYPE_CHECKING:
    import polars as pl

_ROUNDING = 1e-12  # a share this near to 0 or 1 is what rounding left of a sum
_WIDTH = 58  # of a printed line's conditions, before they wrap


def lines_of(model: AdditiveModel, part: Score) -> list[Line]:
    """One score's lines, led by its intercept."""
    return [Line((), "intercept", part.base, model.training.tally), *part.lines]


def points_of(model: AdditiveModel, line: Line) -> int:
    assert model.points is not None
    return round(line.score / model.points.unit) if line.features else model.base_points


def share_of(model: AdditiveModel, line: Line) -> float | None:
    return None if "rows" in model.lacks else line.tally.weight / model.training.tally.weight


def rate_of(model: AdditiveModel, part: Score, line: Line) -> float | None:
    return shown_rate(model, line.tally.rate(part.index))


def shown_rate(model: AdditiveModel, rate: float | None) -> float | None:
    """For ordered classes it is the mean rank, which counts from 1."""
    return rate + 1 if rate is not None and model.target.is_ordered else rate


def rate_heading(model: AdditiveModel) -> str:
    if model.target.is_ordered:
        return "mean rank"
    is_per_unit = model.offsets and model.target.link.multiplies
    return "event rate" if model.classes or model.baselines else "rate" if is_per_unit else "mean"


def records(model: AdditiveModel) -> list[dict[str, Any]]:
    rows = []
    for part in model.parts:
        for line in lines_of(model, part):
            row: dict[str, Any] = {} if part.label is None else {"class": part.label}
            row |= {"feature": " & ".join(line.features) or None, "line": line_text(model, line), "score": line.score}
            if model.points:
                row["points"] = points_of(model, line)
            if model.target.link.multiplies:
                row["multiplier"] = math.exp(min(line.score, 700))
            row |= {
                "share": share_of(model, line),
                "rate": rate_of(model, part, line),
                "takes_unseen": line.takes_unseen,
            }
            rows.append(row | _extent(model, line) | _wording(part, line))
    return rows


def _wording(part: Score, line: Line) -> dict[str, str | None]:
    """The columns "label" and "code", each only if the model has any."""
    own = part.wording(line.features[0], line.text) if len(line.features) == 1 else Wording("")
    return {kind: getattr(own, kind) or None for kind in part.presentation.kinds_of_wording}


def _extent(model: AdditiveModel, line: Line) -> dict[str, Any]:
    """The values that a line takes, and its slope if the model has ramps. Dates count in days since 1970."""
    found: dict[str, Any] = dict.fromkeys(["lower", "upper", "levels", *["slope"] * model.has_ramps])
    if line.slots:
        feature = model.feature(line.features[0])
        unit = SECONDS_A_DAY if feature.kind == "date" else 1.0
        low, high = (None if end is None else end / unit for end in slot_bounds(feature, line.slots))
        found |= {"lower": low, "upper": high}
        found["levels"] = ", ".join(map(level_text, slot_levels(feature, line.slots))) or None
        if model.has_ramps:
            found["slope"] = 0.0 if low is None or high is None else line.rise / (high - low)
    return found


def line_text(model: AdditiveModel, line: Line) -> str:
    """On a sloped line, with what each step along it adds."""
    if not line.rise:
        return line.text
    feature = model.feature(line.features[0])
    low, high = slot_bounds(feature, line.slots)
    assert low is not None and high is not None
    unit, words = plain_unit(high - low, feature.kind == "date")
    return f"{line.text}, {_per_unit_text(line.rise / (high - low) * unit, model.target.link.multiplies, 3)} {words}"


def as_frame(model: AdditiveModel) -> "pl.DataFrame":
    import polars as pl

    kinds: dict[str, Any] = {"feature": pl.String, "levels": pl.String}
    kinds |= dict.fromkeys(model.presentation.kinds_of_wording, pl.String)
    kinds |= dict.fromkeys(["share", "rate", "lower", "upper", *["slope"] * model.has_ramps], pl.Float64)
    return pl.DataFrame(records(model), schema_overrides=kinds, infer_schema_length=None)


def kind_text(model: AdditiveModel) -> str:
    if model.points:
        return "Scorecard for" if model.points.kind == "scorecard" else "Bedside score for"
    if model.baselines:
        return "Survival model of"
    return "Linear model of" if model.is_linear else "Tariff for" if model.target.link.multiplies else "Rule model of"


def meaning(model: AdditiveModel, part: Score) -> str:
    """One sentence on what the numbers add up to."""
    target, name = model.target, name_text(model.target.name)
    if "scale" in model.lacks:
        return f"Add the {'points' if model.points else 'scores'} that apply. The risk at each total is not known."
    offset = ""
    for each in model.offsets:
        column = name_text(each.column)
        multiplied = f", times {column}" if each.is_exposure else f", times exp({column})"
        offset += multiplied if target.link.multiplies else f", plus {column}"
    if timing := target.timing:
        event = f"{name_text(timing.event)} = {' or '.join(map(level_text, timing.events))}"
        if model.points:
            return f"Add the points that apply. More points mean that {event} comes sooner."
        ratios = f"The product of the hazard ratios that apply{offset}{',' * bool(offset)}"
        return f"{ratios} is the relative hazard of {event}."
    if target.is_ordered:
        start = "Add the points" if model.points else "Add the scores"
        order = " < ".join(map(level_text, target.classes))
        return f"{start} that apply{offset}. A higher total means a later {name}: {order}."
    if not target.classes:
        verb = "The product of the multipliers" if target.link.multiplies else "The sum of the scores"
        return f"{verb} that apply{offset}{',' if offset else ''} predicts {target.loss.predicted(name)}."
    label = target.pos_label if part.label is None else part.label
    event = f"{name} = {level_text('' if label is None else label)}"
    event = "the event" if "outcomes" in model.lacks else event
    if model.points:
        return (
            f"Add the points that apply. More points mean a {'lower' if model.points.unit < 0 else 'higher'} risk of "
            f"{event}."
        )
    return (
        f"The sum of the scores that apply{offset}{',' if offset else ''} is {target.link.scale} of {event}. "
        "Higher means more likely."
    )


def _why_empty(model: AdditiveModel) -> str:
    if model.is_linear or model.changes:
        return "No term is left"
    if model.limits.max_rules == 0:
        return "max_rules is 0"
    if any(each.reason == BARRED for each in model.left_out):
        return "No rule has an allowed sign"
    if {each.reason for each in model.left_out} - {SET_ASIDE} == {SCREENED_OUT}:
        return f"No feature passed the screen (false_discovery={model.settings.get('false_discovery')})"
    if {"max_iter", "time_limit"} & set(model.settings.get("solver") or ()):
        return "No rule was found within the search's limit"
    return "No rule pays for itself"


def _ramp_notes(model: AdditiveModel, lines: Sequence[Line]) -> list[str]:
    found = []
    if sloped := [model.feature(line.features[0]) for line in lines if line.rise]:
        ends = "from a up to but not b" if sloped[0].closed == "left" else "above a up to b"
        how = "by equal factors" if model.target.link.multiplies else "evenly"
        found.append(f'A line "from a to b" takes values {ends}, and passes {how} from its first figure to its second.')
    part = model.parts[0]
    if bases := [
        place_text(part.features[name], part.merged_on(name), each.at)
        for name, each in part.anchors.items()
        if each.is_base and not line_at(part.features[name], part.merged_on(name), each.at)
    ]:
        found.append(f"The base is at {'; '.join(bases)}.")
    if any(line.term and line.term.is_bounded and not line.is_step for line in lines):
        found.append('A pair "from a to b" counts not at all up to a, in full from b on, and in proportion between.')
    return found


def _baseline_notes(model: AdditiveModel) -> list[str]:
    target, timing = model.target, model.target.timing
    if target.is_ordered and not model.points:
        each_class = zip(target.classes[1:], model.thresholds, strict=True)
        ends = "; ".join(f"{level_text(label)} {threshold:+.4f}" for label, threshold in each_class)
        return [f"The log-odds of at least a class are the total less its threshold: {ends}."]
    if timing is None:
        return []
    time = "day" if timing.in_days else f"unit of {name_text(target.name)}"
    codes = " or ".join(map(level_text, timing.censored))
    others = f" A row with {name_text(timing.event)} = {codes} is censored." * bool(timing.censored)
    ends = end_text(max(each.last for each in model.baselines))
    found = [f"Rates are events for each {time} at risk. Follow-up ends at {ends}.{others}"]
    if timing.entry is not None:
        found.append(
            f"A row is at risk from {name_text(timing.entry)} on. Risks are of one that is followed from the start."
        )
    if timing.strata is not None:
        found.append(f"Each of the {len(model.baselines):,} strata of {name_text(timing.strata)} has its own baseline.")
    elif not model.points:
        hazards = cumulative_hazards(model, np.array(horizons_of(model)))[0]
        by_time = zip(horizons_of(model), (-np.expm1(-hazards)).tolist(), strict=True)
        cells = (
            f"{'unknown' if math.isnan(risk) else percent_text(risk)} by {number_text(at)}" for at, risk in by_time
        )
        found.append(f"At a relative hazard of 1, the risk is {', '.join(cells)}.")
    if timing.digits:
        found.append(f"The rows were read in parts, so times were rounded up to {timing.digits} significant digits.")
    return found


def notes(model: AdditiveModel, *, with_changes: bool = True) -> list[str]:
    """What a reader needs beside the lines."""
    found = []
    if not model.terms:
        found.append(f"{_why_empty(model)}, so every row gets the same score.")
    lines = [line for part in model.parts for line in part.lines]
    if any(line.is_per_unit for line in lines):
        how = "raise its multiplier to the power of" if model.target.link.multiplies else "multiply its score by"
        found.append(f"For a line per unit or per day, {how} the row's value.")
    found += _ramp_notes(model, lines)
    if any(line.takes_unseen for line in lines):
        found.append("* Also takes values that training never met, and missing ones if they have no line.")
    if medians := [
        f"{name_text(feature.name)} {number_text(feature.median, feature.kind == 'date')}"
        for feature in model.features
        if feature.median is not None and not feature.met_missing
    ]:
        found.append(f"On a slope, a missing value counts as: {'; '.join(medians)}.")
    paired = {name for term in model.terms if len(term.features) == 2 for name in term.features}
    if fallbacks := [
        slots_text(feature, [feature.fallback])
        for feature in model.features
        if feature.name in paired and feature.median is None and (feature.unseen or not feature.is_numeric)
    ]:
        found.append(f"In pair rules, a value that training never met counts as: {'; '.join(fallbacks)}.")
    for feature in model.features:
        if feature.name in paired and feature.is_numeric and feature.special:
            codes = ", ".join(map(level_text, feature.special))
            found.append(
                f"The special codes of {name_text(feature.name)} ({codes}) are neither above nor below any threshold."
            )
        if feature.band_ridges:
            count = sum(map(len, feature.groups)) + len(feature.rare)
            found.append(
                f"The {count:,} levels of {name_text(feature.name)} were banded by their own outcomes. So the bands' "
                "rates overstate their differences, and their lines are shrunk to what is credible."
            )
        elif feature.rare and "imported" not in model.settings:
            found.append(f"(other) in {name_text(feature.name)} pools {len(feature.rare):,} rare levels.")
    found += [
        f"Left out, {each.reason}{':' * (each.reason != BARRED)} {listed(each.features, 12)}."
        for each in model.left_out
    ]
    if model.settings.get("class_weight") is not None:
        found.append("Fitted with class weights: the rates, odds and probabilities are not the real ones.")
    if len(model.parts) > 1 and model.target.link.gives_probabilities:
        found.append("Each class is scored against the rest, and the probabilities are scaled to sum to one.")
    found += _baseline_notes(model)
    if points := model.points:
        if points.pdo:
            found.append(
                f"{points.base_score:g} points mean odds of {points.base_odds:g} to 1 against, "
                f"and each {abs(points.pdo):g} more {'double' if points.pdo > 0 else 'halve'} them."
            )
        if max(len(model.baselines) * len(horizons_of(model)), len(model.thresholds)) > MOST_HORIZONS:
            found.append(f"A printed table of risks stops at {MOST_HORIZONS} columns. risk_table and exports have all.")
        if points.uncertainty:
            found.append("The intervals take the points as given, and do not allow for their choice from these rows.")
        if points.loss_after:  # imported points were never rounded
            measure = "partial log loss" if model.baselines else "log loss"
            found.append(
                f"Rounding to points moved the {measure} from {points.loss_before:.4f} to {points.loss_after:.4f}."
            )
    if "rows" in model.lacks:
        found.append("The table was imported without rows, so the lines' shares and rates are not known.")
    return found + [change_text(change) for change in model.changes if with_changes]


def change_text(change: Change) -> str:
    reason = f" Reason: {name_text(change.reason)}" * bool(change.reason)
    return f"Override: {name_text(change.description)}{reason}{cost_text(change)}"


def cost_text(change: Change) -> str:
    if change.loss_before is None or change.loss_after is None:
        return ""
    return f" (mean loss from {change.loss_before:.5g} to {change.loss_after:.5g})"


def amount_text(value: float, scale: float, signed: bool = False) -> str:
    """A number with as many decimals as suit the largest of its column."""
    if not 1e-6 < scale < 1e15:
        return f"{value:{'+' * signed}.4g}"
    return f"{value:{'+' * signed},.{max(0, 4 - math.floor(math.log10(scale)))}f}"


def _per_unit_text(score: float, multiplies: bool, digits: int = 5) -> str:
    """With so many significant digits of the effect, however small a unit is."""
    if not multiplies:
        return f"{score:+,.0f}" if 10**digits - 0.5 <= abs(score) < 1e15 else f"{score:+.{digits}g}"
    return f"x {math.exp(min(score, 700)):.{min(17, digits + max(0, -math.floor(math.log10(abs(score) or 1))))}g}"


def percent_text(share: float | None) -> str:
    """With one decimal, or as many as give two significant digits. Only everything reads as 100%."""
    if share is None:
        return ""
    small = share if share < 0.9995 else 1 - share
    return f"{share:.{-math.floor(math.log10(float(f'{small:.2g}'))) - 1 if _ROUNDING < small < 0.01 else 1}%}"


def rate_text(model: AdditiveModel, rate: float | None, greatest: float) -> str:
    if rate is not None and model.target.is_ordered:
        return f"{rate:.2f}"
    if rate is None or model.classes:
        return percent_text(rate)
    is_rare = model.target.link.multiplies and greatest * _ROUNDING < rate < greatest / 100
    return amount_text(rate, min(10 * greatest, 1000 * rate) if is_rare else 10 * greatest)


@dataclass(frozen=True)
class Section:
    """One score's table, as text cells. Each row is a line and its cells."""

    title: str
    headings: tuple[str, ...]
    rows: list[tuple[Line, tuple[str, ...]]]


def _value_text(model: AdditiveModel, line: Line, scale: float) -> str:
    if line.is_per_unit:
        return _per_unit_text(line.score, model.target.link.multiplies)
    if model.points:
        return f"{points_of(model, line):{'+' * bool(line.features and line.score)}d}"
    scores = [line.score, line.score + line.rise] if line.rise else [line.score] if line.is_step else [0.0, line.score]
    if not model.target.link.multiplies:
        return " to ".join(amount_text(score, scale, signed=True) if score else "0" for score in scores)
    multipliers = [math.exp(min(score, 700)) for score in scores]
    texts = (amount_text(each, 1.0 if line.features else each) for each in multipliers)
    return "x " * bool(line.features) + " to ".join(texts)


def sections(model: AdditiveModel) -> list[Section]:
    found = []
    for part in model.parts:
        lines = lines_of(model, part)
        sizes = [max(abs(line.score), abs(line.score + line.rise)) for line in lines[1:] if not line.is_per_unit]
        scale = 1.0 if model.classes else max(sizes or [abs(part.base)])
        rate_scale = max(abs(line.tally.rate(part.index) or 0) for line in lines)
        rows: list[tuple[Line, tuple[str, ...]]] = []
        for line in lines:
            value = _value_text(model, line, scale)
            rate = rate_text(model, rate_of(model, part, line), rate_scale)
            share = percent_text(share_of(model, line))
            is_base = not line.features and (model.points or model.target.link.multiplies)
            text = "base" if is_base else line_text(model, line)
            words = (name_text(each) if each else "" for each in _wording(part, line).values())
            rows.append((line, (text + " *" * line.takes_unseen, value, share, rate, *words)))
        value_name = "points" if model.points else "multiplier" if model.target.link.multiplies else "score"
        value_name = "hazard ratio" if model.baselines and not model.points else value_name
        headings = ("", value_name, "rows", rate_heading(model), *model.presentation.kinds_of_wording)
        found.append(Section(meaning(model, part), headings, rows))
    return found


def risk_cells(model: AdditiveModel) -> list[tuple[str, ...]]:
    """A bedside score's table from total to risk, under its headings, with the flat ends joined."""
    if model.points is None or model.points.kind != "bedside":
        return []
    table, groups = risks(model), group_by_total(model)
    rows = _risks_side_by_side(model, table) if table[0].of else _risks_of_one_event(model, table)
    if not groups:
        return rows
    named = (groups[int(row[0].split()[-1])] for row in rows[1:])
    return [(*row, name) for row, name in zip(rows, ["group", *named], strict=True)]


def _risks_of_one_event(model: AdditiveModel, table: Sequence[Risk]) -> list[tuple[str, ...]]:
    assert model.points is not None
    joined = [] if model.points.groups else table  # a group may end within a flat end
    low = [each.total for each in joined if (each.risk or 0) < 0.005]
    high = [each.total for each in joined if (each.risk or 0) > 0.995]
    rows = [
        ("total", "risk", "95% interval"),
        *((f"<= {total}", "< 0.5%", "") for total in low[-1:]),
        *(
            (str(each.total), percent_text(each.risk), f"{percent_text(each.low)} to {percent_text(each.high)}")
            for each in table
            if each.total not in low + high
        ),
        *((f">= {total}", "> 99.5%", "") for total in high[:1]),
    ]
    return [row[: 3 if model.points.uncertainty else 2] for row in rows]


def _risks_side_by_side(model: AdditiveModel, table: Sequence[Risk]) -> list[tuple[str, ...]]:
    """A column for each horizon and stratum, or class, up to as many as can be read."""

    def bounded(risk: float) -> str:
        return "< 0.5%" if risk < 0.005 else "> 99.5%" if risk > 0.995 else percent_text(risk)

    columns: dict[str, list[str]] = {}
    for each in table:
        words = {key: level_text(plain_level(value)) for key, value in each.of.items()}
        heading = f"at least {words['class']}" if "class" in words else f"risk by {words['horizon']}"
        heading = f"{words['stratum']}: {heading}" if "stratum" in words else heading
        cell = "unknown" if each.risk is None else bounded(each.risk)
        if each.low is not None and each.high is not None:
            cell += f" ({100 * each.low:.1f} to {100 * each.high:.1f})"
        columns.setdefault(heading, []).append(cell)
    shown = dict(list(columns.items())[:MOST_HORIZONS])
    return [("total", *shown), *zip(map(str, totals_of(model)[0]), *shown.values(), strict=True)]


def _risks_as_text(rows: Sequence[tuple[str, ...]]) -> str:
    """Figures stand to the right, and intervals and names to the left."""
    widths = [max(7 if place else 6, *map(len, column)) for place, column in enumerate(zip(*rows, strict=True))]
    pads = [str.ljust if heading in ("95% interval", "group") else str.rjust for heading in rows[0]]
    return "\n".join(
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip() for row in rows
    )


def as_text(model: AdditiveModel) -> str:
    blocks = []
    for section in sections(model):
        wrapped = [
            textwrap.wrap(cells[0], _WIDTH, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
            for _, cells in section.rows
        ]
        left = max(len(piece) for pieces in wrapped for piece in pieces)
        widths = [
            max(len(cells[column]) for cells in [section.headings, *(cells for _, cells in section.rows)])
            for column in range(1, len(section.headings))
        ]

        def row(text: str, cells: tuple[str, ...]) -> str:
            figures, words = map(str.rjust, cells[1:4], widths), map(str.ljust, cells[4:], widths[3:])  # noqa: B023
            return "  ".join([text.ljust(left), *figures, *words]).rstrip()  # noqa: B023

        groups = [line.features if len(line.features) < 2 else "pairs" for line, _ in section.rows]
        sizes, out, previous = Counter(groups), [section.title, "", row("", section.headings)], groups[0]
        for (_, cells), pieces, group in zip(section.rows, wrapped, groups, strict=True):
            is_apart = group != previous and (not previous or sizes[group] + sizes[previous] > 2)
            out += [""] * is_apart + [row(pieces[0], cells), *pieces[1:]]
            previous = group
        blocks.append("\n".join(out))
    if totals := risk_cells(model):
        blocks.append(_risks_as_text(totals))
    return "\n\n".join(
        filter(
            None,
            [
                *blocks,
                "\n".join(
                    textwrap.fill(note, 100, subsequent_indent="  ", break_on_hyphens=False) for note in notes(model)
                ),
            ],
        )
    )


def as_html(model: AdditiveModel) -> str:
    def row(cells: tuple[str, ...], tag: str = "td") -> str:
        sides = ["left", *["right"] * (len(cells) - 1)]
        return (
            "<tr>"
            + "".join(
                f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            + "</tr>"
        )

    parts = []
    for section in sections(model):
        body = "".join(row(cells) for _, cells in section.rows)
        parts.append(f"<p>{html.escape(section.title)}</p><table>{row(section.headings, 'th')}{body}</table>")
    if totals := risk_cells(model):
        parts.append(f"<table>{row(totals[0], 'th')}{''.join(map(row, totals[1:]))}</table>")
    parts += [f"<p>{html.escape(note)}</p>" for note in notes(model)]
    # These classes keep a notebook from typesetting a name such as $x$.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
