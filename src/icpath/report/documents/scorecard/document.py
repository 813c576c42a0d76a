"""A credit modeller's document, for a model validator and a credit committee."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from icpath.model.conditions import number_text
from icpath.model.scores import Score
from icpath.model.table.figures import percent_text
from icpath.model.table.layout import PrintedScore
from icpath.model.table.left_out_notes import left_out_notes
from icpath.report.chapters import Chapter
from icpath.report.documents.general import Document
from icpath.report.documents.scorecard.characteristics import characteristics_chapter
from icpath.report.documents.scorecard.results import result_chapters
from icpath.report.documents.scorecard.wording import LendingWords, count_text, gini_of, words_for
from icpath.report.evidence import ReviewedSample
from icpath.report.lines import model_section
from icpath.report.opening import outcome_text
from icpath.review.results import Section, figure_text, for_reading
from icpath.review.tables.calibration import group_table
from icpath.review.tables.classing import PURE_CLASSES, class_table, line_classes
from icpath.review.tables.decisions import is_chosen


@dataclass(frozen=True)
class ScorecardDocument(Document):
    omitted_metrics = "log loss", "Brier score", "accuracy"
    asked = "population", "outcome window", "exclusions", "treatment of rejects"

    @cached_property
    def words(self) -> LendingWords:
        return words_for(self.evidence)

    @cached_property
    def samples_note(self) -> str:  # type: ignore[override]
        return (
            f"{self.words.bads.capitalize()} are rows with {outcome_text(self.model)}. Brackets hold 95% intervals. "
            f"KS is the greatest gap between the cumulative shares of {self.words.goods} and of {self.words.bads}. PSI "
            "is the population stability index against the development rows: by custom, under 0.1 is stable."
        )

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

    def sample_figures(self, sample: ReviewedSample) -> dict[str, Any]:
        outcomes, words = sample.outcomes, self.words
        counts = np.bincount(outcomes.against_rest(0)[0].astype(int), outcomes.weight, 2)
        weighted = "" if (outcomes.weight == 1).all() else ", weighted"
        found = {"rows": f"{len(outcomes.target):,}"}
        found |= {name + weighted: count_text(count) for name, count in zip(words[:2], counts, strict=True)}
        means = group_table(outcomes, 0, outcomes.one_group).select("observed", "low", "high", "predicted")
        (rates,) = for_reading(means, {"observed", "predicted"})
        found |= {words.rate: rates["observed"], f"predicted {words.rate}": rates["predicted"]}
        quality = sample.audit.quality.select("metric", "value", "low", "high")
        gini = quality.filter(metric="AUC").with_columns(gini_of(pl.exclude("metric")), metric=pl.lit("Gini"))
        measures = for_reading(pl.concat([gini, quality.filter(pl.col("metric").is_in(["KS", "AUC"]))]))
        found |= {row["metric"]: row.get("value", "") for row in measures}
        development = self.evidence.development
        if development and sample is not development:
            found["Gini less development's"] = figure_text(
                2 * (sample.discrimination.value - development.discrimination.value), 0.1
            )
        if (psi := sample.psi()) is not None:
            found["PSI"] = f"{psi:.3f}"
        return found | self._at_the_cutoff(sample)

    def _at_the_cutoff(self, sample: ReviewedSample) -> dict[str, str]:
        cutoff, table, words = self.evidence.options.cutoff, sample.audit.cutoffs, self.words
        if cutoff is None or table is None:
            return {}
        own = next(row for row in table.to_dicts() if is_chosen(self.model, row["cutoff"], cutoff))
        return {
            f"{words.approval_rate} at {number_text(cutoff)}": percent_text(own["accepted"]),
            f"{words.rate} of the {words.approved}": percent_text(own["event_rate"]),
        }

    def model_section(self, part: Score, printed: PrintedScore) -> Section:
        sample, words = self.evidence.counted, self.words
        stepped = (name for name in self.model.names if not part.slopes_on(name))
        tables = [class_table(sample.outcomes, line_classes(self.model, name, sample.data.rows)) for name in stepped]
        if not tables:
            return model_section(printed, {})
        table = pl.concat(tables).drop("rows")
        columns: dict[str, dict[str, str]] = {}
        for row, counts in zip(for_reading(table, {"share", "event_rate"}), table.to_dicts(), strict=True):
            cells = {"share": row["share"], words.goods: count_text(counts["non_events"])}
            cells |= {words.bads: count_text(counts["events"]), words.rate: row["event_rate"]}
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
        yield characteristics_chapter(self.evidence)

    def after_model(self) -> Iterator[Chapter]:
        return result_chapters(self.evidence)
