"""The sentences above and below a table."""

import math
from collections.abc import Sequence

import numpy as np

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import FEW_ROWS, NO_DATA, Line, slots_text
from icpath.model.records import SCREENED_OUT, SET_ASIDE, WRONG_SIGN, Change
from icpath.model.scores import Score
from icpath.model.survival import MOST_HORIZONS, cumulative_hazards, end_text, hazard_name, horizons_of
from icpath.model.table.figures import has_thin_lines, linear_fills, percent_text
from icpath.model.table.left_out_notes import left_out_notes
from icpath.tables.identifiers import NameKind, name_kind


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
            effect = "is more likely by any time" if timing.competing else "comes sooner"
            return f"Add the points that apply. More points mean that {event} {effect}."
        ratios = f"The product of the {hazard_name(model)} ratios that apply{offset}{',' * bool(offset)}"
        return f"{ratios} is the relative {hazard_name(model)} of {event}."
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
    if any(each.reason == WRONG_SIGN for each in model.left_out):
        return "No rule has an allowed sign"
    if {each.reason for each in model.left_out} - {SET_ASIDE} == {SCREENED_OUT}:
        return f"No feature passed the screen (false_discovery={model.options.false_discovery})"
    if (model.options.solver.max_iter, model.options.solver.time_limit) != (None, None):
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
        part.shapes[name].text_at(each.at)
        for name, each in part.anchors.items()
        if each.is_base and not part.shapes[name].line_at(each.at)
    ]:
        found.append(f"The base is at {'; '.join(bases)}.")
    if any(line.term and line.term.is_bounded and not line.is_step for line in lines):
        found.append('A pair "from a to b" counts not at all up to a, in full from b on, and in proportion between.')
    return found


def _falls_back(feature: Feature) -> bool:
    """Whether values that training never met count as others that it did meet."""
    return bool(feature.unseen or feature.rare or (feature.thin_below is None and not feature.is_numeric))


def _evidence_notes(model: AdditiveModel, lines: Sequence[Line]) -> list[str]:
    found = []
    if starred := [model.feature(line.features[0]) for line in lines if line.is_starred]:
        if any(feature.thin_below is None or feature.unseen for feature in starred):
            found.append("* Also takes values that training never met, and missing ones if they have no line.")
        else:
            found.append("* Also takes levels that training never met.")
    remarks = {line.evidence for line in lines} if has_thin_lines(model) else set()
    if NO_DATA in remarks:
        found.append("A line with no data scores as its feature's average in training.")
    if FEW_ROWS in remarks:
        found.append("A line with few rows leaves its feature's average only as far as those rows bear out.")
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
    if timing.competing:
        competing = f"{name_text(timing.event)} = {' or '.join(map(level_text, timing.competing))}"
        found.append(
            f"{competing} is a competing event, so the model is Fine and Gray's, and each risk is a cumulative "
            "incidence. Time at risk ends at that event, so the rates need not follow the ratios."
        )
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


def how_groups_were_found(model: AdditiveModel) -> str | None:
    """One of "given", "name" and "structure", if it has groups."""
    if model.training.groups is None:
        return None
    if not model.options.seeks_groups:
        return "given"
    return "name" if name_kind(model.training.groups) > NameKind.SILENT else "structure"


def evidence_notes(model: AdditiveModel) -> list[str]:
    """How the rows were counted, if not each as an observation of its own."""
    found, how = [], how_groups_were_found(model)
    if model.training.groups is not None:
        text = f"Rows with the same {name_text(model.training.groups)} count as one group, and not as independent."
        if how != "given":
            sign = "its name" if how == "name" else "the columns that hardly vary within it"
            text += (
                f" It repeats, and was taken for an identifier by {sign}; groups=None (--groups none) turns that off."
            )
        found.append(text)
    if not model.training.weights_are_copies and model.options.weight_kind == "auto":
        found.append(
            "The weights are fractions, exposures or the same throughout each class, so they were taken as sampling "
            "weights: each row is one observation. If they count rows, set weight_kind='copies' (--weight-kind)."
        )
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
    if fills := linear_fills(model):
        means = (
            f"{name_text(name)} {number_text(fill, model.feature(name).kind == 'date')}" for name, fill in fills.items()
        )
        found.append(f"On those lines, a missing value counts as the mean in training: {'; '.join(means)}.")
    found += _ramp_notes(model, lines)
    found += _evidence_notes(model, lines)
    if medians := [
        f"{name_text(feature.name)} {number_text(feature.median, feature.kind == 'date')}"
        for feature in model.features
        if feature.median is not None and not feature.missing_has_slot
    ]:
        found.append(f"On a slope, a missing value counts as: {'; '.join(medians)}.")
    paired = {name for term in model.terms if len(term.features) == 2 for name in term.features}
    if fallbacks := [
        slots_text(feature, [feature.fallback])
        for feature in model.features
        if feature.name in paired and feature.median is None and _falls_back(feature)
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
        elif feature.rare and not model.options.was_imported:
            found.append(f"(other) in {name_text(feature.name)} pools {len(feature.rare):,} rare levels.")
    found += left_out_notes(model)
    found += evidence_notes(model)
    if model.options.class_weight is not None:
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
            found.append("The intervals do not allow for the choice of the lines from these rows.")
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
