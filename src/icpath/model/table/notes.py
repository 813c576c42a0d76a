"""The sentences above and below a table."""

from collections.abc import Iterable, Iterator, Sequence

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text, number_text
from icpath.model.features import Feature
from icpath.model.lines.consolidation import FEW_ROWS, NO_DATA, slots_text
from icpath.model.lines.places import position_text
from icpath.model.records import SCREENED_OUT, SET_ASIDE, WRONG_SIGN, Cap, Change, Points, Timing
from icpath.model.scores import Score
from icpath.model.survival import MOST_HORIZONS, end_text, hazard_name
from icpath.model.table.figures import collar_text, every_line, has_thin_lines, linear_fills, percent_text
from icpath.model.table.left_out_notes import left_out_notes
from icpath.model.table.risks import baseline_records
from icpath.tables.columns import Level
from icpath.tables.identifiers import NameKind, name_kind

COLLAR_HOLDS = "A collar holds "  # by which an import knows a table that has one


def kind_text(model: AdditiveModel) -> str:
    if model.points:
        return "Scorecard for" if model.points.kind == "scorecard" else "Bedside score for"
    if model.baselines:
        return "Survival model of"
    if model.is_linear:
        return "Linear model of"
    return "Tariff for" if model.target.link.multiplies else "Rule model of"


def meaning(model: AdditiveModel, part: Score) -> str:
    """What the numbers add up to."""
    text = _sum_meaning(model, part)
    return f"{text} {COLLAR_HOLDS}{collar_text(model)}." if model.collar else text


def _sum_meaning(model: AdditiveModel, part: Score) -> str:
    target, name = model.target, name_text(model.target.name)
    noun = "points" if model.points else "scores"
    if "scale" in model.lacks:
        return f"Add the {noun} that apply. The risk at each total is not known."
    offset = ""
    for each in model.offsets:
        column = name_text(each.column)
        multiplied = f", times {column}" if each.is_exposure else f", times exp({column})"
        offset += multiplied if target.link.multiplies else f", plus {column}"
    aside = offset and f"{offset},"
    if timing := target.timing:
        event = "the event" if "outcomes" in model.lacks else _any_of(timing.event, timing.events)
        if model.points:
            effect = "is more likely by any time" if timing.competing else "comes sooner"
            return f"Add the points that apply. More points mean that {event} {effect}."
        hazard = hazard_name(model)
        return f"The product of the {hazard} ratios that apply{aside} is the relative {hazard} of {event}."
    if target.is_ordered:
        order = " < ".join(map(level_text, target.classes))
        return f"Add the {noun} that apply{offset}. A higher total means a later {name}: {order}."
    if not target.classes:
        verb = "The product of the multipliers" if target.link.multiplies else "The sum of the scores"
        return f"{verb} that apply{aside} predicts {target.loss.predicted(name)}."
    label = target.pos_label if part.label is None else part.label
    event = "the event" if "outcomes" in model.lacks or label is None else _any_of(target.name, [label])
    if model.points:
        way = "lower" if model.points.unit < 0 else "higher"
        return f"Add the points that apply. More points mean a {way} risk of {event}."
    return f"The sum of the scores that apply{aside} is {target.link.scale} of {event}. Higher means more likely."


def _any_of(column: str, levels: Sequence[Level]) -> str:
    return f"{name_text(column)} = {' or '.join(map(level_text, levels))}"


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


def _listing(start: str, items: Iterable[str]) -> Iterator[str]:
    """A sentence, if there are any items."""
    if joined := "; ".join(items):
        yield f"{start} {joined}."


def _value_text(feature: Feature, value: float) -> str:
    return f"{name_text(feature.name)} {position_text(feature, value)}"


def _line_notes(model: AdditiveModel) -> Iterator[str]:
    """How to read the lines that are no plain steps, and those that are marked."""
    lines, multiplies = every_line(model), model.target.link.multiplies
    if any(line.is_per_unit for line in lines):
        how = "raise its multiplier to the power of" if multiplies else "multiply its score by"
        yield f"For a line per unit or per day, {how} the row's value."
    means = (_value_text(model.feature(name), fill) for name, fill in linear_fills(model).items())
    yield from _listing("On those lines, a missing value counts as the mean in training:", means)
    if sloped := [model.feature(*line.features) for line in lines if line.rise]:
        ends = "from a up to but not b" if sloped[0].closed == "left" else "above a up to b"
        how = "by equal factors" if multiplies else "evenly"
        yield f'A line "from a to b" takes values {ends}, and passes {how} from its first figure to its second.'
    part = model.parts[0]
    bases = [(part.shapes[name], anchor.at) for name, anchor in part.anchors.items() if anchor.is_base]
    yield from _listing("The base is at", (shape.text_at(at) for shape, at in bases if not shape.line_at(at)))
    if any(line.term and line.term.is_bounded and not line.is_step for line in lines):
        yield 'A pair "from a to b" counts not at all up to a, in full from b on, and in proportion between.'
    starred = [model.feature(*line.features) for line in lines if line.is_starred]
    if any(feature.thin_below is None or feature.unseen for feature in starred):
        yield "* Also takes values that training never met, and missing ones if they have no line."
    elif starred:
        yield "* Also takes levels that training never met."
    remarks = {line.evidence for line in lines} if has_thin_lines(model) else set()
    if NO_DATA in remarks:
        yield "A line with no data scores as its feature's average in training."
    if FEW_ROWS in remarks:
        yield "A line with few rows leaves its feature's average only as far as those rows bear out."


def _falls_back(feature: Feature) -> bool:
    """Whether values that training never met count as others that it did meet."""
    return bool(feature.unseen or feature.rare or (feature.thin_below is None and not feature.is_numeric))


def _feature_notes(model: AdditiveModel) -> Iterator[str]:
    """What becomes of missing values, codes and rare levels, where the lines do not show it."""
    features = model.features
    medians = (
        _value_text(each, each.median) for each in features if each.median is not None and not each.missing_has_slot
    )
    yield from _listing("On a slope, a missing value counts as:", medians)
    paired = {name for term in model.terms if len(term.features) == 2 for name in term.features}
    fallbacks = (
        slots_text(each, [each.fallback])
        for each in features
        if each.name in paired and each.median is None and _falls_back(each)
    )
    yield from _listing("In pair rules, a value that training never met counts as:", fallbacks)
    for feature in features:
        name = name_text(feature.name)
        if feature.name in paired and feature.is_numeric and feature.special:
            codes = ", ".join(map(level_text, feature.special))
            yield f"The special codes of {name} ({codes}) are neither above nor below any threshold."
        if feature.band_ridges:
            count = sum(map(len, feature.groups)) + len(feature.rare)
            yield (
                f"The {count:,} levels of {name} were banded by their own outcomes. So the bands' "
                "rates overstate their differences, and their lines are shrunk to what is credible."
            )
        elif feature.rare and not model.options.was_imported:
            yield f"(other) in {name} pools {len(feature.rare):,} rare levels."


def _survival_notes(model: AdditiveModel, timing: Timing, *, has_rates: bool) -> Iterator[str]:
    if "outcomes" in model.lacks:
        yield "The risk is known only by these horizons."
        return
    time = "day" if timing.in_days else f"unit of {name_text(model.target.name)}"
    others = f" A row with {_any_of(timing.event, timing.censored)} is censored." if timing.censored else ""
    end = end_text(max(each.last for each in model.baselines))
    rates = f"Rates are events for each {time} at risk. " if has_rates else ""
    yield f"{rates}Follow-up ends at {end}.{others}"
    if timing.competing:
        yield (
            f"{_any_of(timing.event, timing.competing)} is a competing event, so the model is Fine and Gray's, and "
            "each risk is a cumulative incidence. Time at risk ends at that event, so the rates need not follow the "
            "ratios."
        )
    if timing.entry is not None and timing.from_dates:
        yield f"Times are days from {name_text(timing.entry)} to {name_text(model.target.name)}."
    elif timing.entry is not None:
        yield f"A row is at risk from {name_text(timing.entry)} on. Risks are of one that is followed from the start."
    if timing.strata is not None:
        yield f"Each of the {len(model.baselines):,} strata of {name_text(timing.strata)} has its own baseline."
    elif not model.points:
        risks = (
            f"{percent_text(each['risk']) or 'unknown'} by {number_text(each['horizon'])}"
            for each in baseline_records(model)
        )
        yield f"At a relative hazard of 1, the risk is {', '.join(risks)}."
    if timing.digits:
        yield f"The rows were read in parts, so times were rounded up to {timing.digits} significant digits."


def _points_notes(model: AdditiveModel, points: Points) -> Iterator[str]:
    if points.pdo:
        way = "double" if points.pdo > 0 else "halve"
        odds = f"{points.base_score:g} points mean odds of {points.base_odds:g} to 1 against"
        yield f"{odds}, and each {abs(points.pdo):g} more {way} them."
    if len(baseline_records(model)) > MOST_HORIZONS:
        yield f"A printed table of risks stops at {MOST_HORIZONS} columns. risk_table and exports have all."
    if points.uncertainty:
        yield "The intervals do not allow for the choice of the lines from these rows."
    if points.loss_after:  # imported points were never rounded
        measure = "partial log loss" if model.baselines else "log loss"
        yield f"Rounding to points moved the {measure} from {points.loss_before:.4f} to {points.loss_after:.4f}."


def how_groups_were_found(model: AdditiveModel) -> str | None:
    """One of "given", "name" and "structure", if it has groups."""
    if model.training.groups is None:
        return None
    if not model.options.seeks_groups:
        return "given"
    return "name" if name_kind(model.training.groups) > NameKind.SILENT else "structure"


def evidence_notes(model: AdditiveModel, *, with_advice: bool = True) -> list[str]:
    """How the rows were counted, if not each as an observation of its own."""
    found, how = [], how_groups_were_found(model)
    if model.training.groups is not None:
        text = f"Rows with the same {name_text(model.training.groups)} count as one group, and not as independent."
        if how != "given" and with_advice:
            sign = "its name" if how == "name" else "the columns that hardly vary within it"
            text += (
                f" It repeats, and was taken for an identifier by {sign}; groups=None (--groups none) turns that off."
            )
        found.append(text)
    training, is_guessed = model.training, model.options.weight_kind == "auto"
    if is_guessed and not training.weights_are_copies:
        text = "The weights do not look like counts, so they were taken as sampling weights: a row is one observation."
        found.append(f"{text} If they count rows, set weight_kind='copies' (--weight-kind)." if with_advice else text)
    elif is_guessed and training.tally.weight != training.rows and model.options.class_weight is None:
        text = "The weights were taken for counts: a row of weight 2 is two observations."
        found.append(f"{text} If not, set weight_kind='sampling' (--weight-kind)." if with_advice else text)
    return found


def cap_text(cap: Cap) -> str:
    each = "a row" if cap.claims is None else f"times {name_text(cap.claims)} in each row"
    return f"capped at {cap.amount:,.15g} {each}"


def _cap_note(cap: Cap) -> str:
    return (
        f"The lines were fitted to losses {cap_text(cap)}, which {cap.passed:,} of {cap.losses:,} rows with a loss "
        f"passed. The base and the rates include a loading of {percent_text(cap.loading - 1)} for the excess."
    )


def notes(model: AdditiveModel, *, with_changes: bool = True, for_report: bool = False) -> list[str]:
    """What a reader needs beside the lines. A report has no rates of survival, and gives no advice on options."""
    found = [] if model.terms else [f"{_why_empty(model)}, so every row gets the same score."]
    found += [*_line_notes(model), *_feature_notes(model)]
    found += [*left_out_notes(model, with_advice=not for_report), *evidence_notes(model, with_advice=not for_report)]
    if model.has_good_event:
        other, event = map(level_text, model.classes)
        found.append(f"The event is {event}, as that sorts last. For risks of {other}, make that the pos_label.")
    if model.cap:
        found.append(_cap_note(model.cap))
    if collar := model.collar:
        found.append(
            f"{COLLAR_HOLDS}{collar_text(model)}. When the level was set, it held {collar.at_low:,} of "
            f"{collar.rows:,} rows at its low end and {collar.at_high:,} at its high end."
        )
    if model.options.class_weight is not None:
        found.append("Fitted with class weights: the rates, odds and probabilities are not the real ones.")
    if len(model.parts) > 1 and model.target.link.gives_probabilities:
        found.append("Each class is scored against the rest, and the probabilities are scaled to sum to one.")
    if model.target.timing:
        found += _survival_notes(model, model.target.timing, has_rates=not for_report)
    if model.points:
        found += _points_notes(model, model.points)
    elif model.thresholds:
        ends = (f"{level_text(each['class'])} {each['threshold']:+.4f}" for each in baseline_records(model))
        found += _listing("The log-odds of at least a class are the total less its threshold:", ends)
    if "rows" in model.lacks:
        found.append("The table was imported without rows, so the lines' shares and rates are not known.")
    for change in model.changes if with_changes else ():
        reason = change.reason and f" Reason: {name_text(change.reason)}"
        found.append(f"Override: {name_text(change.description)}{reason}{cost_text(change)}")
    return found


def cost_text(change: Change) -> str:
    if change.loss_before is None or change.loss_after is None:
        return ""
    return f" (mean loss from {change.loss_before:.5g} to {change.loss_after:.5g})"
