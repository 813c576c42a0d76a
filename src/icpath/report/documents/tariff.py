"""A pricing actuary's document, for a peer reviewer or a filing. Without an exposure it speaks of rows and means."""

import math
from collections.abc import Iterator
from typing import Any

from icpath.model.conditions import level_text, name_text
from icpath.model.lines.consolidation import MOST_LEVELS_SHOWN
from icpath.model.scores import Score
from icpath.model.table.layout import PrintedScore
from icpath.model.table.notes import cap_text
from icpath.report import chapters
from icpath.report.chapters import Chapter, Exhibit, exhibits_of
from icpath.report.documents.general import Document, metrics_of
from icpath.report.drawing import charts
from icpath.report.drawing.canvas import embedded
from icpath.report.evidence import ReviewedSample
from icpath.report.lines import model_section
from icpath.review.results import Section, figure_text, for_reading
from icpath.review.tables.effects import END_TO_END


class TariffDocument(Document):
    @property
    def _exposure(self) -> str:
        """Its column's name, or "" if there is none."""
        return next((name_text(each.column) for each in self.model.offsets if each.is_exposure), "")

    @property
    def _outcome(self) -> str:
        return name_text(self.model.target.name)

    @property
    def _volume(self) -> str:
        return "exposure" if self.model.offsets else "rows"

    @property
    def rate_name(self) -> str:
        """What the lines multiply to."""
        loss = self.model.target.loss
        if not self._exposure:
            return "rate" if self.model.offsets else "mean"
        if loss.is_for_counts:
            return "frequency"
        return "severity" if loss.is_for_severity else "pure premium"

    @property
    def samples_note(self) -> str:  # type: ignore[override]
        note = (
            f"Brackets hold 95% intervals. The deviance is the {self.model.target.loss.name.capitalize()} model's, "
            f"as a mean over rows, and the share explained is against one {self.rate_name} for all."
        )
        if self.model.cap:
            note += f" Unless they say uncapped, all figures are of losses {cap_text(self.model.cap)}, and then loaded."
        return note

    @property
    def title(self) -> str:
        return f"{self.rate_name.capitalize()} model of {self._outcome}" if self._exposure else super().title

    def purpose(self) -> str:
        if not self._exposure:
            return f"This model predicts {self._outcome} as a base amount times the multipliers that apply to a row."
        return (
            f"This is a model of {self.rate_name}: the expected {self._outcome} per unit of exposure "
            f"({self._exposure}). That is a base rate times the relativities that apply to a policy."
        )

    def sample_figures(self, sample: ReviewedSample) -> dict[str, Any]:
        outcomes, cap = sample.outcomes, sample.data.own_cap
        volume = float(outcomes.weight @ outcomes.volume)
        actual, expected = (float(outcomes.weight @ each) for each in (outcomes.target, outcomes.expected(0)))
        total = cap.capped + cap.excess if cap else actual
        found = {"policies" if self._exposure else "rows": f"{len(outcomes.target):,}"}
        if self._exposure:
            if not outcomes.target.all():
                found["with a claim"] = f"{(outcomes.target > 0).sum():,}"
            found[f"exposure ({self._exposure})"] = _total_text(volume)
        found[f"total {self._outcome}, uncapped" if cap else f"total {self._outcome}"] = _total_text(total)
        found[f"actual {self.rate_name}"] = figure_text(actual / volume)
        found[f"expected {self.rate_name}"] = figure_text(expected / volume)
        found |= metrics_of(sample)
        explained = sample.audit.quality.filter(metric="deviance explained").select("value", "low", "high")
        found["deviance explained"] = for_reading(explained, {"value"})[0].get("value", "")
        if cap:
            found["actual over expected, uncapped"] = f"{total / expected:.3f}"
        return found

    def model_section(self, part: Score, printed: PrintedScore) -> Section:
        sample, lines = self.evidence.counted, [line for line, _ in printed.rows]
        whole = self.model.training.tally.exposure or math.nan
        columns = {"base": dict(self._base_marks(part))}
        columns[f"share of {self._volume}"] = {
            line.text: figure_text(line.tally.exposure / whole, is_share=True) for line in lines
        }
        note = "The shares are those in development."
        if (effects := sample.audit.effects) is not None:
            cells = for_reading(effects.select("refitted", "low", "high"))
            estimates = columns["unpenalised GLM (95% interval)"] = {}
            for text, own, row in zip(effects["line"], effects["effect"], cells, strict=True):
                beside = f"; the model has {figure_text(own)}" if text.endswith(END_TO_END) else ""
                estimates[text.removesuffix(END_TO_END)] = f"{row.get('refitted') or ''}{beside}".lstrip("; ")
            note += (
                f" The GLM is on the same lines and the {sample.name} sample, without constraints or "
                "shrinkage. It is against the base, or on a slope it is the end against the start."
            )
            if sample.is_training:
                note += " Its interval does not allow for the choice of the lines from the same data."
        return model_section(printed, {heading: cells for heading, cells in columns.items() if cells}, note)

    @staticmethod
    def _base_marks(part: Score) -> Iterator[tuple[str, str]]:
        for shape in part.shapes.values():
            if shape.anchor and shape.anchor.is_base and (line := shape.line_holding(shape.anchor.at)):
                yield line.text, f"at {shape.text_at(shape.anchor.at).rpartition(' = ')[2]}" if line.rise else "base"
            else:  # as a tariff of an earlier release has it
                yield from ((line.text, "base") for line in shape.lines if not (line.score or line.rise))

    def after_model(self) -> Iterator[Chapter]:
        evidence, judged = self.evidence, self.evidence.judged
        yield Chapter("Lift", [*self._lift(judged)], judged)
        yield Chapter("Actual over expected", exhibits_of(judged.audit, "by_line", "calibration", "counting"), judged)
        yield Chapter("Large losses", exhibits_of(judged.audit, "large_losses"), judged)
        # The mix of a whole sample shows in each feature's shares of exposure.
        yield from chapters.on_request(evidence, with_stability=evidence.options.time is not None)
        selection = [*chapters.candidates(evidence), *chapters.price(judged.audit)]
        yield Chapter("Choice of rating factors" if self._exposure else "Choice of features", selection)
        yield Chapter("The levels of the larger groups", [*self._long_lines()])

    def _long_lines(self) -> Iterator[Exhibit]:
        """A filing must give every level, and the model's table names only the first few of a long list."""
        for line in self.model.parts[0].lines:
            if len(line.levels) > MOST_LEVELS_SHOWN:
                yield Exhibit(Section(line.text, note=", ".join(map(level_text, line.levels))))

    def _lift(self, sample: ReviewedSample) -> Iterator[Exhibit]:
        bands, lorenz = sample.audit.bands, sample.audit.lorenz
        if bands is None or lorenz is None or bands.height < 2 or not sample.outcomes.events()[0]:
            return
        names = {"predicted": "expected", "observed": "actual", "ratio": "actual over expected"}
        rows = for_reading(bands.rename(names | {"rows": "policies" if self._exposure else "rows"}), {"share"})
        note = (
            f"Each band holds about a tenth of the {self._volume}, from the lowest expected {self.rate_name} up, "
            "as far as equal prices allow. Brackets hold 95% intervals."
        )
        if bands["observed"][0]:
            actual, expected = (figure_text(bands[name][-1] / bands[name][0]) for name in ("observed", "predicted"))
            note += f" The top band is {actual} times the bottom one, against {expected} expected."
        base = f"{self._volume}, lowest first"
        figures = [
            embedded("Lift chart", charts.against_predicted, bands, "band", False, self.rate_name),
            embedded("Lorenz curve: Gini is twice the shaded area", charts.lorenz, lorenz, base, self._outcome),
        ]
        yield Exhibit(Section(f"By tenths of the {self._volume}", rows, note), figures)


def _total_text(total: float) -> str:
    return f"{total:,.0f}" if total >= 100 or total.is_integer() else figure_text(total)
