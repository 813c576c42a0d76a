"""A credit modeller's document, for a model validator and a credit committee."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from icpath.editing.searched_columns import numeric_codes
from icpath.model import records
from icpath.model.conditions import name_text, number_text
from icpath.model.scores import Score
from icpath.model.table.figures import percent_text
from icpath.model.table.layout import PrintedScore
from icpath.model.table.left_out_notes import left_out_notes
from icpath.report import chapters
from icpath.report.chapters import Block, Chapter
from icpath.report.documents.general import Document
from icpath.report.drawing import charts, lending
from icpath.report.drawing.canvas import embedded
from icpath.report.evidence import Sample
from icpath.report.lines import model_section
from icpath.report.opening import outcome_text
from icpath.review.monitor.monitoring import Monitoring, overall_psi
from icpath.review.results import Figure, Section, figure_text, for_reading, frame_of, sections_of
from icpath.review.statistics.grouping import without_empty
from icpath.review.tables.calibration import BANDS, group_rows, group_table
from icpath.review.tables.classing import FINE_CLASSES, PURE_CLASSES, class_table, fine_classes, line_classes
from icpath.review.tables.decisions import accepted_text, is_chosen, round_cutoffs
from icpath.review.tables.grades import bands_at, range_texts
from icpath.review.validate.candidates import candidate_table

_MOST_CANDIDATES = 100
_THIN_CLASS = 0.01
_MOST_RATES = 9  # columns across a page
_REASONS = {
    records.SCREENED_OUT: "no more effect than chance explains",
    records.TOO_RARE: "too few rows differ from the rest",
    records.NOT_NEEDED: "adds too little to those in the model",
    records.WRONG_SIGN: "beside the others, its best split would have the wrong sign",
    records.OVER_BUDGET: "the limit on the model's size was reached",
    records.HELD_BACK: "a constraint is in the way",
    records.HELD_AT_ZERO: "its coefficient is zero",
    records.SET_ASIDE: "unusable, as an identifier is",
}


class _Words(NamedTuple):
    goods: str
    bads: str
    rate: str
    approved: str
    approval_rate: str
    declined: str


_OF_LENDERS = _Words("goods", "bads", "bad rate", "approved", "approval rate", "declined")
_OF_OTHERS = _Words("non-events", "events", "event rate", "accepted", "share accepted", "flagged")


def _gini(auc: pl.Expr) -> pl.Expr:
    return auc * 2 - 1


@dataclass(frozen=True)
class ScorecardDocument(Document):
    omitted_metrics = "log loss", "Brier score", "accuracy"
    asked = "population", "outcome window", "exclusions", "treatment of rejects"

    @cached_property
    def words(self) -> _Words:
        """A lender's, for points or an outcome that sounds like a default; but never with "good" for a bad."""
        label = str(self.model.pos_label).lower()
        event = self.model.target.name.lower() if label in ("1", "true", "yes") else label
        if re.search(r"good|(?<!un)paid|^(0|false|no)$|^non", event):
            return _OF_OTHERS
        is_asked_for = self.model.points or self.evidence.options.kind
        return _OF_LENDERS if is_asked_for or re.search("bad|default", event) else _OF_OTHERS

    @cached_property
    def samples_note(self) -> str:  # type: ignore[override]
        return (
            f"{self.words.bads.capitalize()} are rows with {outcome_text(self.model)}. Brackets hold 95% intervals. "
            f"KS is the greatest gap between the cumulative shares of {self.words.goods} and of {self.words.bads}. PSI "
            "is the population stability index against the development rows: by custom, under 0.1 is stable."
        )

    @property
    def counted(self) -> Sample:
        """That whose counts stand beside the points."""
        return self.evidence.development or self.evidence.judged

    @property
    def rate_name(self) -> str:
        return self.words.rate

    def remarks(self) -> list[str]:
        """What was left out has a table of its own."""
        left_out = left_out_notes(self.model, with_advice=False)
        return [remark for remark in super().remarks() if remark not in left_out]

    def purpose(self) -> str:
        outcome, points = self.outcome, self.model.points
        if points is None:
            return f"This model ranks rows by their risk of {outcome}. A higher score means a higher risk."
        side = "lower" if points.unit < 0 else "higher"
        return (
            f"This scorecard ranks applicants or accounts by their risk of {outcome}. More points mean a {side} risk."
        )

    def sample_figures(self, sample: Sample) -> dict[str, Any]:
        outcomes, words = sample.outcomes, self.words
        counts = np.bincount(outcomes.against_rest(0)[0].astype(int), outcomes.weight, 2)
        weighted = "" if (outcomes.weight == 1).all() else ", weighted"
        found = {"rows": f"{len(outcomes.target):,}"}
        found |= {name + weighted: _count_text(count) for name, count in zip(words[:2], counts, strict=True)}
        means = group_table(outcomes, 0, outcomes.one_group).select("observed", "low", "high", "predicted")
        (rates,) = for_reading(means, {"observed", "predicted"})
        found |= {words.rate: rates["observed"], f"predicted {words.rate}": rates["predicted"]}
        quality = sample.audit.quality.select("metric", "value", "low", "high")
        gini = quality.filter(metric="AUC").with_columns(_gini(pl.exclude("metric")), metric=pl.lit("Gini"))
        measures = for_reading(pl.concat([gini, quality.filter(pl.col("metric").is_in(["KS", "AUC"]))]))
        found |= {row["metric"]: row.get("value", "") for row in measures}
        development = self.evidence.development
        if development and sample is not development:
            found["Gini less development's"] = figure_text(
                2 * (sample.discrimination.value - development.discrimination.value), 0.1
            )
        if (psi := _psi(sample)) is not None:
            found["PSI"] = f"{psi:.3f}"
        return found | self._at_the_cutoff(sample)

    def _at_the_cutoff(self, sample: Sample) -> dict[str, str]:
        cutoff, table, words = self.evidence.options.cutoff, sample.audit.cutoffs, self.words
        if cutoff is None or table is None:
            return {}
        own = next(row for row in table.to_dicts() if is_chosen(self.model, row["cutoff"], cutoff))
        return {
            f"{words.approval_rate} at {number_text(cutoff)}": percent_text(own["accepted"]),
            f"{words.rate} of the {words.approved}": percent_text(own["event_rate"]),
        }

    def model_section(self, part: Score, printed: PrintedScore) -> Section:
        sample, words = self.counted, self.words
        stepped = (name for name in self.model.names if not part.slopes_on(name))
        tables = [class_table(sample.outcomes, line_classes(self.model, name, sample.data.rows)) for name in stepped]
        if not tables:
            return model_section(printed, {})
        table = pl.concat(tables).drop("rows")
        columns: dict[str, dict[str, str]] = {}
        for row, counts in zip(for_reading(table, {"share", "event_rate"}), table.to_dicts(), strict=True):
            cells = {"share": row["share"], words.goods: _count_text(counts["non_events"])}
            cells |= {words.bads: _count_text(counts["events"]), words.rate: row["event_rate"]}
            for heading, cell in (cells | {name: row.get(name, "") for name in ("WoE", "IV")}).items():
                columns.setdefault(heading, {})[row["line"]] = str(cell)
        note = (
            f"The counts are of the {sample.name} sample. The weight of evidence (WoE) is log(share of the "
            f"{words.goods} / share of the {words.bads}), and IV is the line's part of the information value. WoE is "
            f"of one characteristic alone, while the {printed.headings[1]} column allows for the others."
        )
        if table["event_rate"].is_in([0.0, 1.0]).any():
            note += f" {PURE_CLASSES}"
        return model_section(printed, columns, note)

    def before_model(self) -> Iterator[Chapter]:
        yield Chapter("Characteristics", [*self._in_the_model(), *self._to_justify(), *self._rejected()])

    def _to_justify(self) -> Iterator[Block]:
        """What a validator always asks about: thin and pure classes, and a reward for missing values."""
        items, words, whole = [], self.words, self.model.training.tally.weight
        for name in self.model.names if whole else ():
            shape = self.model.shape(name)
            lines = [line for line in shape.lines if line.tally.weight]
            for line in lines:
                others = [each.score + min(each.rise, 0) for each in lines if each is not line]
                doubts = {
                    f"holds under {_THIN_CLASS:.0%} of the rows": line.tally.weight < _THIN_CLASS * whole,
                    f"has no {words.bads}": line.tally.rate(0) == 0,
                    f"has no {words.goods}": line.tally.rate(0) == 1,
                    "scores better than every known value": line.slots == (shape.feature.missing_slot,)
                    and line.score < min(others, default=line.score),
                }
                if found := [text for text, applies in doubts.items() if applies]:
                    items.append(f"{line.text} {' and '.join(found)}.")
        if items:
            yield Block(Section("Classes to justify, in development", items=items))

    def _information_value(self, sample: Sample, name: str) -> float:
        if self.model.parts[0].slopes_on(name):
            classes = fine_classes(sample.outcomes, sample.data.batch.table[name], numeric_codes(self.model, name))
        else:
            classes = line_classes(self.model, name, sample.data.rows)
        return sample.outcomes.association(classes.codes)["information_value"]

    def _in_the_model(self) -> Iterator[Block]:
        rows = []
        for feature in self.model.features:
            row: dict[str, Any] = {"characteristic": name_text(feature.name)}
            row["required direction"] = None if feature.direction in ("auto", "free") else f"risk {feature.direction}"
            for sample in self.evidence.samples:
                row[f"{sample.name}\nIV"] = self._information_value(sample, feature.name)
                row[f"{sample.name}\nPSI"] = _psi(sample, feature.name)
            rows.append(row)
        if rows:
            table = frame_of(rows).sort(f"{self.counted.name}\nIV", descending=True, nulls_last=True)
            note = (
                "The information value (IV) and the PSI are over the model's lines, or a slope's fine classes. By "
                "custom, an IV under 0.02 is useless, and one over 0.3 strong."
            )
            yield Block(Section("In the model", for_reading(table), note))

    def _rejected(self) -> Iterator[Block]:
        model, sample = self.model, self.counted
        reasons = {name: _REASONS.get(each.reason, each.reason) for each in model.left_out for name in each.features}
        reasons |= {each.name: "dropped by a change since the fit" for each in model.limits.former}
        reasons = {name: reason for name, reason in reasons.items() if name not in model.by_name}
        if not reasons:
            return
        table = pl.DataFrame({"feature": list(reasons), "why it was rejected": list(reasons.values())})
        note = ""
        if names := [name for name in reasons if name in sample.data.batch.table]:
            figures = candidate_table(sample.outcomes, sample.data.batch.table, names, {})
            figures = figures.select("feature", "information_value", "missing")
            table = figures.join(table, on="feature", how="right").select(*figures.columns, table.columns[1])
            table = table.sort("information_value", descending=True, nulls_last=True, maintain_order=True)
            note = f"This fine IV is of the {sample.name} sample, over {FINE_CLASSES}. Many classes flatter it."
        if table.height > _MOST_CANDIDATES:
            note += f" Another {table.height - _MOST_CANDIDATES:,} are not shown."
        rows = for_reading(table.head(_MOST_CANDIDATES).rename({"feature": "characteristic"}), {"missing"})
        yield Block(Section("Rejected", rows, note))

    def after_model(self) -> Iterator[Chapter]:
        evidence, judged = self.evidence, self.evidence.judged
        yield Chapter("Score distribution", [self._distribution()])
        yield Chapter("Cut-offs", [*self._cutoffs()], judged)
        yield Chapter("Grades and calibration", [*map(self._grades, self._held_out), *self._calibration()])
        yield Chapter("By period", [*self._by_period()])
        yield from chapters.on_request(evidence, with_stability=False)
        yield Chapter("Lines and constraints", [*self._refitted(), *chapters.price(judged.audit)], judged)

    def _distribution(self) -> Block:
        cutoffs, words, judged = round_cutoffs(self.counted.outcomes, BANDS), self.words, self.evidence.judged
        table = pl.DataFrame({"band": range_texts(self.model, cutoffs)})
        for sample in self.evidence.samples:
            own = class_table(sample.outcomes, without_empty(bands_at(sample.outcomes, cutoffs), list(table["band"])))
            headings = {"line": "band", "share": f"{sample.name}\nshare", "event_rate": f"{sample.name}\n{words.rate}"}
            table = table.join(own.select(*headings).rename(headings), on="band", how="left", maintain_order="left")
        note = f"Each band holds about a tenth of the {self.counted.name} sample, as far as equal scores allow."
        caption = f"{words.goods.capitalize()} and {words.bads} in the {judged.name} sample"
        chart = embedded(caption, lending.score_distribution, judged.outcomes, words[:2])
        return Block(Section("By band, from the safest", for_reading(table, table.columns), note), [chart])

    def _cutoffs(self) -> Iterator[Block]:
        model, words, given = self.model, self.words, self.evidence.options.cutoff
        table = self.evidence.judged.audit.cutoffs
        if table is None or table.is_empty():
            return
        chosen = [is_chosen(model, each, given) for each in table["cutoff"]]
        texts = [number_text(each) for each in table["cutoff"]]
        texts = [f"{text} (chosen)" if is_own else text for text, is_own in zip(texts, chosen, strict=True)]
        columns = {
            "cut-off": pl.Series(texts),
            "marginal\nrisk": table["risk"],
            words.approval_rate.replace(" ", "\n"): table["accepted"],
            f"{words.rate} if\n{words.approved}": table["event_rate"],
            f"{words.rate} if\n{words.declined}": table["ppv"],
            f"share {words.declined}\nof {words.bads}": table["sensitivity"],
            f"share {words.declined}\nof {words.goods}": 1 - table["specificity"],
        }
        note = (
            f"A row is {words.approved} with {accepted_text(model)}. The marginal risk is that at the cut-off. The "
            "figures say nothing of any rows that were turned away before their outcome could be known."
        )
        labels = words.approval_rate, f"{words.rate} of the {words.approved}"
        chart = embedded("Strategy curve", lending.strategy_curve, table, table.filter(chosen), labels)
        yield Block(Section("What each cut-off would do", for_reading(pl.DataFrame(columns), columns), note), [chart])

    @property
    def _held_out(self) -> list[Sample]:
        return [sample for sample in self.evidence.samples if not sample.is_training] or [self.evidence.judged]

    def _grades(self, sample: Sample) -> Block:
        words, table = self.words, sample.audit.grades
        title = f"{sections_of(sample.audit)['grades'].title}: {sample.name} sample"
        assert table is not None
        bads = (table["observed"] * table["share"] * sample.outcomes.weight.sum()).fill_null(0)
        shown = table.clone().insert_column(table.columns.index("share") + 1, bads.alias(words.bads))
        rows = group_rows(sample.outcomes, shown)
        for row, count in zip(rows, bads, strict=True):
            row[words.bads] = Figure(_count_text(count))
        headings = {
            "observed": words.rate,
            "p_above_previous": "p-value\nrises",
            "p_underestimated": "p-value\nJeffreys",
        }
        note = (
            f"Brackets hold 95% intervals. A small p-value says that a grade's {words.rate} rises from the grade "
            "before, or by Jeffreys' test that it is above the prediction."
        )
        if (sample.outcomes.weight != 1).any():
            note += " All figures but the rows are weighted."
        if self.evidence.options.grades is None:
            note += " No master scale was given, so these grades were formed on these rows, which flatters their rise."
        return Block(Section(title, _renamed(rows, headings), note))

    def _calibration(self) -> Iterator[Block]:
        audit = self.evidence.judged.audit
        overall, bands = (sections_of(audit)[name] for name in ("calibration", "bands"))
        note = (
            "The level is what should be added to the log-odds, and the slope what they should be multiplied by. "
            "A slope under 1 means that the predictions are too extreme."
        )
        rows = [
            {"sample": each.name, **row}
            for each in self._held_out
            for row in sections_of(each.audit)["calibration"].rows
        ]
        headings = dict.fromkeys(heading for row in rows for heading in row)
        yield Block(replace(overall, rows=[{key: row.get(key) for key in headings} for row in rows], note=note))
        yield Block(
            replace(
                bands,
                title=f"{bands.title}: {self.evidence.judged.name} sample",
                rows=_renamed(bands.rows, {"observed": self.rate_name}),
            )
        )
        yield from chapters.blocks_of(audit, "counting")

    def _by_period(self) -> Iterator[Block]:
        """All the samples together. The PSI of a whole sample is on the first page."""
        if self.evidence.options.time is None:
            return
        monitored = {each.name: each.monitoring for each in self.evidence.samples if each.monitoring}
        table = pl.concat([_period_table(*each) for each in monitored.items()], how="diagonal_relaxed")
        shown = table if len(monitored) > 1 else table.drop("sample")
        rows = _renamed(for_reading(shown, {"predicted", "observed"}), {"observed": self.rate_name})
        if table["period"].is_duplicated().any():
            table = table.with_columns(period=pl.format("{}, {}", "period", "sample"))
        given = table, "period", True, self.rate_name
        chart = embedded("Observed and predicted", charts.against_predicted, *given, width=7.4, height=3.2)
        yield Block(Section("The score", rows, "Brackets hold 95% intervals."), [chart], is_wide=True)
        rates = {name: sections_of(own)["rates"] for name, own in monitored.items() if "rates" in sections_of(own)}
        yield from map(Block, self._line_rates(rates))

    def _line_rates(self, by_sample: Mapping[str, Section]) -> Iterator[Section]:
        """As many samples side by side as fit across a page."""
        pages: list[dict[str, dict[str, Any]]] = []  # by heading, and then by line
        for name, section in by_sample.items():
            _, training, *periods = section.rows[0]
            if not pages or len(pages[-1]) + len(periods) > _MOST_RATES:
                pages.append({"at the fit": {}})
            for row in section.rows:
                pages[-1]["at the fit"][row["line"]] = row[training]
                for period in periods:
                    pages[-1].setdefault(f"{name}\n{period}", {})[row["line"]] = row[period]
        for columns in pages:
            lines = (line.text for line in self.model.parts[0].lines if line.text in columns["at the fit"])
            rows = [{"line": line} | {key: own.get(line) for key, own in columns.items()} for line in lines]
            yield Section(f"Each line's {self.rate_name}", rows, section.note)

    def _refitted(self) -> Iterator[Block]:
        judged = self.evidence.judged
        note = (
            "Each line is measured from its characteristic's line of no effect, and refitted to these rows with no "
            "constraint or shrinkage. Brackets hold 95% intervals."
        )
        if judged.is_training:
            note += " These rows chose the lines, so the intervals are too sure."
        for block in chapters.blocks_of(judged.audit, "effects"):
            yield Block(replace(block.section, title="Each line, refitted", note=note))


def _psi(sample: Sample, feature: str | None = None) -> float | None:
    return None if sample.is_training else overall_psi(sample.monitoring, feature)


def _period_table(sample: str, found: Monitoring) -> pl.DataFrame:
    assert found.outcomes is not None
    table = found.periods.join(found.outcomes.drop("rows"), on="period", how="left", maintain_order="left")
    ginis = _gini(pl.col("^auc.*$")).name.map(lambda name: name.replace("auc", "Gini"))
    means = "^mean_.*$", "psi", "predicted", "observed", "low", "high"
    return table.select("period", pl.lit(sample).alias("sample"), "rows", *means, ginis)


def _count_text(count: float) -> str:
    """Small weights keep three digits."""
    return f"{count:,.0f}" if count >= 100 else f"{count:.3g}"


def _renamed(rows: Sequence[Mapping[str, Any]], headings: Mapping[str, str]) -> list[dict[str, Any]]:
    return [{headings.get(key, key): cell for key, cell in row.items()} for row in rows]
