"""The document of a model that belongs to no one profession, and what the others start from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.scores import Score
from icpath.model.table.figures import rate_heading
from icpath.model.table.layout import PrintedScore
from icpath.model.table.notes import kind_text, notes
from icpath.report import chapters
from icpath.report.chapters import Chapter, Exhibit, charted, exhibits_of, height_for
from icpath.report.drawing import charts, plots
from icpath.report.drawing.canvas import embedded
from icpath.report.evidence import ReportEvidence, ReviewedSample
from icpath.report.lines import model_section
from icpath.report.opening import outcome_text
from icpath.report.words import in_words
from icpath.review.results import Section, for_reading, sections_of
from icpath.review.tables.calibration import group_rows, group_table
from icpath.review.tables.decisions import is_chosen

_MOST_DRAWN = 40  # lines in one picture


@dataclass(frozen=True)
class Document:
    evidence: ReportEvidence

    samples_note = "Brackets hold 95% intervals."
    is_clinical = False
    asked: ClassVar[tuple[str, ...]] = ()  # of the user, for the first page
    omitted_metrics: ClassVar[tuple[str, ...]] = ()  # which its reader never uses

    @property
    def model(self) -> AdditiveModel:
        return self.evidence.model

    @property
    def outcome(self) -> str:
        return self.evidence.options.about.get("outcome") or outcome_text(self.model)

    @property
    def title(self) -> str:
        names_outcome = self.model.baselines or "outcome" in self.evidence.options.about
        return f"{kind_text(self.model)} {self.outcome if names_outcome else name_text(self.model.target.name)}"

    @property
    def rate_name(self) -> str:
        """What the reader calls the mean outcome."""
        return rate_heading(self.model)

    def remarks(self) -> list[str]:
        """On how to read the model's table."""
        return notes(self.model, with_changes=False, for_report=True)

    def purpose(self) -> str:
        """What the model is for, unless the user has said."""
        return f"This model predicts {self.outcome} from the lines that apply to a row."

    def sample_figures(self, sample: ReviewedSample) -> dict[str, Any]:
        """One column of the first page's table."""
        outcomes = sample.outcomes
        (overall,) = group_rows(outcomes, group_table(outcomes, self.model.target.leading, outcomes.one_group))
        found: dict[str, Any] = {name: overall[name] for name in ("observed", "predicted") if name in overall}
        return {"rows": f"{sample.table.rows:,}", **found, **metrics_of(sample)}

    def model_section(self, part: Score, printed: PrintedScore) -> Section:
        """The table that is signed."""
        return model_section(printed, {})

    def before_model(self) -> Iterator[Chapter]:
        """Chapters on the data."""
        yield from ()

    def after_model(self) -> Iterator[Chapter]:
        """Chapters on the results. Those of no profession are of an amount, a margin, or three or more classes."""
        evidence, judged = self.evidence, self.evidence.judged
        yield Chapter("Quality", [*_quality(judged)], judged)
        yield Chapter("Decisions", [*_decisions(judged, evidence.options.cutoff)], judged)
        yield from chapters.on_request(evidence)
        lines = [*_effects(judged), *exhibits_of(judged.audit, "rules", "constraints"), *chapters.candidates(evidence)]
        yield Chapter("Lines and constraints", lines, judged)
        sentences = [in_words(self.model, term) for term in self.model.fitted_terms]
        yield Chapter("In words", [Exhibit(Section("Every term that applies counts", items=sentences))])


def metrics_of(sample: ReviewedSample) -> dict[str, Any]:
    """Each measure of the sample's quality, with its interval."""
    return {row["metric"]: row.get("value", "") for row in for_reading(sample.audit.quality)}


def _quality(sample: ReviewedSample) -> Iterator[Exhibit]:
    outcomes, sections, figures = sample.outcomes, sections_of(sample.audit), []
    if "roc" in outcomes.tables and outcomes.events()[0]:
        figures.append(embedded("ROC curve", plots.draw_roc, outcomes))
    yield Exhibit(replace(sections["quality"], title="Discrimination and error"), figures)
    yield from exhibits_of(sample.audit, "counting", "calibration")
    if "bands" in sections:
        yield Exhibit(sections["bands"], [embedded("Outcomes against predictions", plots.draw_calibration, outcomes)])


def _decisions(sample: ReviewedSample, cutoff: float | None) -> Iterator[Exhibit]:
    found, labels = sample.audit, ("share accepted", "event rate among them")
    if found.cutoffs is not None:
        chosen = [is_chosen(sample.outcomes.model, each, cutoff) for each in found.cutoffs["cutoff"]]
        yield from charted(found, "cutoffs", "Event rate against acceptance", charts.strategy_curve, chosen, labels)
    if found.grades is not None:
        figures = [chapters.rates_chart(found.grades, "grade", sample.outcomes)] if found.grades.height > 1 else []
        yield Exhibit(sections_of(found)["grades"], figures)


def _effects(sample: ReviewedSample) -> list[Exhibit]:
    table = sample.audit.effects
    if table is None or table.height > _MOST_DRAWN or len(sample.outcomes.model.parts) > 1:
        return exhibits_of(sample.audit, "effects")
    return charted(sample.audit, "effects", "With 95% intervals", charts.forest, height=height_for(table))
