"""The document of a model that belongs to no one profession, and what the others start from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.scores import Score
from icpath.model.table.figures import rate_heading
from icpath.model.table.layout import PrintedScore
from icpath.model.table.notes import kind_text, notes
from icpath.report import chapters
from icpath.report.chapters import Chapter
from icpath.report.evidence import Evidence, Sample
from icpath.report.lines import model_section
from icpath.report.opening import outcome_text
from icpath.report.words import in_words
from icpath.review.results import Section, for_reading
from icpath.review.tables.calibration import group_rows, group_table


@dataclass(frozen=True)
class Document:
    evidence: Evidence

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

    def sample_figures(self, sample: Sample) -> dict[str, Any]:
        """One column of the first page's table."""
        outcomes = sample.outcomes
        (overall,) = group_rows(outcomes, group_table(outcomes, self.model.target.leading, outcomes.one_group))
        found: dict[str, Any] = {name: overall[name] for name in ("observed", "predicted") if name in overall}
        return {"rows": f"{sample.data.batch.table.rows:,}", **found, **metrics_of(sample)}

    def model_section(self, part: Score, printed: PrintedScore) -> Section:
        """The table that is signed."""
        return model_section(printed, {})

    def before_model(self) -> Iterator[Chapter]:
        """Chapters on the data."""
        yield from ()

    def after_model(self) -> Iterator[Chapter]:
        """Chapters on the results."""
        evidence, judged = self.evidence, self.evidence.judged
        audit, outcomes = judged.audit, judged.outcomes
        yield Chapter("Quality", [*chapters.quality(audit, outcomes)], judged)
        yield Chapter("Decisions", [*chapters.decisions(audit, outcomes, evidence.options.cutoff)], judged)
        yield from chapters.on_request(evidence)
        lines = [*chapters.lines_and_constraints(audit, outcomes), *chapters.candidates(evidence)]
        yield Chapter("Lines and constraints", lines, judged)
        sentences = [in_words(self.model, term) for term in self.model.fitted_terms]
        yield Chapter("In words", [chapters.Block(Section("Every term that applies counts", items=sentences))])


def metrics_of(sample: Sample) -> dict[str, Any]:
    """Each measure of the sample's quality, with its interval."""
    return {row["metric"]: row.get("value", "") for row in for_reading(sample.audit.quality)}
