"""What a search for alternatives says."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import numpy as np
import polars as pl

from icpath.errors import counted, listed
from icpath.model.conditions import level_text, name_text
from icpath.model.table.figures import percent_text
from icpath.review.alternatives.disparity import Treatment
from icpath.review.alternatives.smaller_gaps import CHANCE, GapSearch
from icpath.review.alternatives.trials import Trials, accuracy_name
from icpath.review.results import Figure, Section, figure_text, for_reading, p_text, typical_size
from icpath.review.tables.calibration import key_of
from icpath.review.tables.decisions import accepted_text
from icpath.review.verdicts.calibration_checks import TOO_FEW_EVENTS

_MOST_LINES, _LONGEST_LINE = 10, 70
_NO_PROOF = "That is no proof that none exists."


@dataclass(frozen=True, eq=False)
class SearchSummary:
    """`tables` are the result's, by name. There is a `gaps` search if groups were compared."""

    trials: Trials
    treatment: Treatment
    gaps: GapSearch | None
    tables: Mapping[str, pl.DataFrame]

    @property
    def _accuracy(self) -> str:
        return accuracy_name(self.trials.whole.outcomes)

    @property
    def _within(self) -> str:
        return f"within {self.trials.tolerance:g} of the given model's {self._accuracy}"

    @property
    def _are_shares(self) -> bool:
        """Of the predictions."""
        outcomes = self.trials.whole.outcomes
        return outcomes.is_share and outcomes.loss.predicts_outcomes

    def sections(self) -> dict[str, Section | None]:
        note = "Brackets hold 95% intervals. The mean change is that of a row's prediction."
        answer = self._on_gap(self.gaps) if self.gaps else self._on_features()
        found: dict[str, Section | None] = {
            "answer": Section("Alternatives", items=[*answer, *self._on_disagreement(), *self._cautions()]),
            "table": self._section("table", "The models", note),
        }
        if self.gaps:
            found |= self._gap_sections(self.gaps)
        else:
            found["features"] = self._section("features", "The best model without each feature")
        found["search"] = Section("The search", items=list(self._on_search()))
        found["tried"] = self._section("tried", "Every trial", "These figures are on the search rows.")
        return found

    def _section(self, name: str, title: str, note: str = "") -> Section:
        table, key = self.tables[name], key_of(self._accuracy)
        names = [each for each, kind in table.schema.items() if kind == pl.List]
        shown = table.with_columns(pl.col(names).list.join(", "))
        shown = shown.drop(each for each in names if not table[each].list.len().sum())
        if name == "table" and self.gaps:  # the frontier has these
            shown = shown.drop(key, key_of(self.gaps.disparity.name), "gap_share")
        if name == "frontier":
            first = "stand-in" if self.trials.is_refitted else "given"
            shown = shown.with_columns(shown["model"].cast(pl.String).fill_null("").scatter(0, first))
        if "needed" in shown:
            shown = shown.with_columns(pl.col("needed").replace_strict({True: "yes", False: "no", None: "unclear"}))
        headings = {key: self._accuracy, f"{key}_change": f"{self._accuracy} change", "gap_share": "gap kept"}
        if self.gaps:
            headings[f"{key_of(self.gaps.disparity.name)}_change"] = f"{self.gaps.disparity.name.split()[-1]} change"
        shares = {"gap_share", "decisions_changed", "mean_change" if self._are_shares else ""}
        rows = for_reading(shown, shares)
        for column in (each for each in table.columns if each.endswith("_change") and each != "mean_change"):
            for row, text in zip(rows, _changes(table, column), strict=True):
                row[column] = Figure(text)
        return Section(title, _headed(rows, headings), note, table=table)

    def _gap_sections(self, gaps: GapSearch) -> dict[str, Section]:
        disparity = gaps.disparity
        groups, lines, features = (self.tables[name] for name in ("groups", "lines", "features"))
        frontier_note = (
            "The figures are on the held-out rows. Each trial was fairer on the others than any more accurate one. "
            "The gap kept is the share of a trial's own gap in mean scores that its limit allowed."
        )
        which = "The alternative is model 0." if "alternative" in groups else ""
        by_group = for_reading(groups, {"given", "alternative"} if self.treatment.decides or self._are_shares else ())
        high, low = (level_text(disparity.groups[place]) for place in gaps.compared)
        unit = "points" if self.trials.given.points else "score"
        collar = ", before the collar" if self.trials.given.collar else ""
        features_note = (
            f"The parts add up to the mean {unit} of {high} less that of {low}, on all the rows{collar}. A part that "
            "has changed its sign now works for one group against the other, so read that feature's lines."
        )
        largest = lines.sort(pl.col("gap").abs(), descending=True, maintain_order=True).head(_MOST_LINES)
        largest = largest.with_columns(line=pl.Series([shorten(each, _LONGEST_LINE) for each in largest["line"]]))
        shares = {"first": f"share of {high}", "second": f"share of {low}"}
        by_line = _headed(for_reading(largest.drop("feature"), shares), shares)
        lines_note = "A line's part is its distance from its feature's mean, times the difference in the two shares."
        title = f"{disparity.mean_name.capitalize()} by {name_text(disparity.column)}"
        return {
            "frontier": self._section("frontier", "The frontier", frontier_note),
            "groups": Section(title, by_group, which, table=groups),
            "features": Section("Each feature's part in the gap", for_reading(features), features_note, table=features),
            "lines": Section("The given model's lines that make most of the gap", by_line, lines_note, table=lines),
        }

    def _on_features(self) -> Iterator[str]:
        count, features = self.tables["table"].height, self.tables["features"]
        if count:
            yield f"Found {counted(count, 'model')} with other features, {self._within}."
        else:
            yield f"No model with other features was found {self._within}. {_NO_PROOF}"
        if needed := features.filter("needed")["feature"].to_list():
            yield f"Without {' or '.join(map(name_text, needed))}, even the best model that was found loses more."

    def _cautions(self) -> Iterator[str]:
        trials = self.trials
        if fixed := sorted(trials.fixed.intersection(trials.given.names)):
            yield f"The search could not drop {listed(fixed, len(fixed))}, whose lines were asked for."
        count, what = trials.held_out.outcomes.events()
        if count < TOO_FEW_EVENTS:
            yield f"Only {count:,.0f} {what} were held out, which is too few to tell models apart."
        if self.gaps:
            disparity = self.gaps.disparity
            levels = trials.whole.sample.table[disparity.column].as_levels()
            present = (levels.levels[code] for code in np.unique(levels.codes[~levels.missing()]))
            if small := [level for level in present if level not in disparity.groups]:
                yield f"These groups are too small to compare: {listed(small, len(small))}."

    def _on_gap(self, gaps: GapSearch) -> Iterator[str]:
        disparity, table, groups = gaps.disparity, self.tables["table"], self.tables["groups"]
        key, subject = key_of(disparity.name), f"{disparity.name} by {name_text(disparity.column)}"
        before = figure_text(disparity.size(groups["given"].to_numpy()))
        if gaps.p_value >= CHANCE:
            yield f"The {subject} is {before}, and the groups differ by no more than chance ({p_text(gaps.p_value)})."
            yield "So no model is offered as fairer."
        elif table.is_empty():
            yield f"The {subject} is {before}. No fairer model was found {self._within}. {_NO_PROOF}"
        else:
            best = table.row(0, named=True)
            cost = _changes(table, f"{key_of(self._accuracy)}_change")[0]
            after = figure_text(disparity.size(groups["alternative"].to_numpy()))
            yield f"On all the rows, model 0 moves the {subject} from {before} to {after}."
            yield (
                f"On the held-out rows, its trial moves that by {_changes(table, f'{key}_change')[0]}, and "
                f"{self._accuracy} by {cost}, within the tolerance of {self.trials.tolerance:g}."
            )
            if not (best[f"{key}_change_low"] or 0) * (best[f"{key}_change_high"] or 0) > 0:
                yield "The held-out rows are too few to show that this gain is more than chance."
        if disparity.is_per_unit:
            per_row = groups.select(pl.col("^.*_per_row$").min() / pl.col("^.*_per_row$").max()).row(0)
            ratios = ", and by model 0 ".join(map(figure_text, per_row))
            yield (
                f"Those prices are per unit of {listed([each.column for each in self.trials.given.offsets])}. If that "
                f"is a present price, the ratio of whole prices is {ratios}."
            )
        if disparity.column in self.trials.given.by_name:
            yield f"The given model has {name_text(disparity.column)} as a feature. No alternative has."

    def _on_disagreement(self) -> Iterator[str]:
        if self.tables["table"].is_empty():
            return
        rows, weight = self.tables["predictions"], self.trials.whole.outcomes.weight
        ranges = (rows["greatest"] - rows["least"]).to_numpy()
        typical, large = (
            f"{100 * each:.1f} percentage points" if self._are_shares else figure_text(each)
            for each in np.quantile(ranges, [0.5, 0.95], weights=weight, method="inverted_cdf")
        )
        yield f"For half the rows the models' predictions lie within {typical}, and for 19 in 20 within {large}."

    def _on_search(self) -> Iterator[str]:
        trials, model = self.trials, self.trials.given
        searched, held = (counted(fold.row_count, "row") for fold in (trials.searched, trials.held_out))
        yield f"It fitted {counted(len(trials.tried), 'trial')} on {searched}, and judged them on the other {held}."
        if not self.tables["table"].is_empty():
            yield "Each model was then fitted on all the rows, and is within the tolerance there too."
        if trials.is_refitted:
            yield "The given model has seen all the rows, so a fit of its features on the search rows stands for it."
        else:
            yield "These are not the given model's training rows. Its figures flatter it if it has seen some of them."
        if denied := sorted(set().union(*(trial.without for trial in trials.tried))):
            offered = counted(len(trials.offered), "column")
            yield f"The trials could use {offered}, but some were denied one or more of {listed(denied, len(denied))}."
        if self.gaps:
            yield from self._on_limits(self.gaps)
        if self.treatment.decides:
            rule = f"the rows with {accepted_text(model, self.treatment.cutoff)}"
            if self.treatment.accept is not None:
                rule = f"the {percent_text(self.treatment.accept)} of the rows {self._lowest}"
            yield f"Accepted are {rule}."
        yield from (f"A trial was refused. {text}" for text in dict.fromkeys(trials.refusals))

    @property
    def _lowest(self) -> str:
        model = self.trials.given
        if len(model.classes) != 2 or model.pos_label is None:
            return "with the lowest scores"
        return f"least likely to have {name_text(model.target.name)} = {level_text(model.pos_label)}"

    def _on_limits(self, gaps: GapSearch) -> Iterator[str]:
        if shares := [trial.gap_share for trial in self.trials.tried if trial.gap_share < 1]:
            yield f"It limited the gap in mean scores to between {min(shares):.0%} and {max(shares):.0%} of its size."
        whole = self.trials.whole
        if apart := whole.outcomes.copies[gaps.disparity.codes(whole) == 0].sum():
            yield f"{counted(apart, 'row')} with no group, or too small a one, count only towards accuracy."


def _headed(rows: list[dict[str, Any]], headings: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{headings.get(column, column): cell for column, cell in row.items()} for row in rows]


def _changes(table: pl.DataFrame, name: str) -> list[str]:
    """A column of changes as text, each with its sign and any interval, and all with the same decimals."""
    rows = table.select(pl.selectors.starts_with(name)).rows()
    size = max(typical_size(figure for row in rows for figure in row), 0.001)
    decimals = max(0, 1 - math.floor(math.log10(size)))

    def text(change: float | None, *ends: float | None) -> str:
        if change is None:
            return ""
        interval = " to ".join(f"{end:z,.{decimals}f}" for end in ends if end is not None)
        return f"{change:+z,.{decimals}f} ({interval})" if interval else f"{change:+z,.{decimals}f}"

    return [text(*row) for row in rows]
