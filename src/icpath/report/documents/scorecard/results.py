"""How a scorecard does: its distribution, cut-offs, grades, periods and refitted lines."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from icpath.model.conditions import number_text
from icpath.report import chapters
from icpath.report.cells import filled, renamed, rows_from
from icpath.report.chapters import Chapter, Exhibit
from icpath.report.documents.scorecard.wording import count_text, gini_of, words_for
from icpath.report.drawing import charts
from icpath.report.drawing.canvas import embedded
from icpath.report.evidence import ReportEvidence, ReviewedSample
from icpath.review.monitor.monitoring import Monitoring
from icpath.review.results import Figure, Section, for_reading, sections_of
from icpath.review.statistics.grouping import without_empty
from icpath.review.tables.calibration import BANDS, group_rows
from icpath.review.tables.classing import class_table
from icpath.review.tables.decisions import accepted_text, is_chosen, round_cutoffs
from icpath.review.tables.grades import bands_at, range_texts

_MOST_RATES = 9  # columns across a page


def result_chapters(evidence: ReportEvidence) -> Iterator[Chapter]:
    judged = evidence.judged
    yield Chapter("Score distribution", [_distribution(evidence)])
    yield Chapter("Cut-offs", [*_cutoffs(evidence)], judged)
    yield Chapter(
        "Grades and calibration", [*(_grades(evidence, each) for each in _held_out(evidence)), *_calibration(evidence)]
    )
    yield Chapter("By period", [*_by_period(evidence)])
    yield from chapters.on_request(evidence, with_stability=False)
    yield Chapter("Lines and constraints", [*_refitted(evidence), *chapters.price(judged.audit)], judged)


def _distribution(evidence: ReportEvidence) -> Exhibit:
    cutoffs, words, judged = round_cutoffs(evidence.counted.outcomes, BANDS), words_for(evidence), evidence.judged
    table = pl.DataFrame({"band": range_texts(evidence.model, cutoffs)})
    for sample in evidence.samples:
        own = class_table(sample.outcomes, without_empty(bands_at(sample.outcomes, cutoffs), list(table["band"])))
        headings = {"line": "band", "share": f"{sample.name}\nshare", "event_rate": f"{sample.name}\n{words.rate}"}
        table = table.join(own.select(*headings).rename(headings), on="band", how="left", maintain_order="left")
    note = f"Each band holds about a tenth of the {evidence.counted.name} sample, as far as equal scores allow."
    caption = f"{words.goods.capitalize()} and {words.bads} in the {judged.name} sample"
    chart = embedded(caption, charts.score_distribution, judged.outcomes, words[:2])
    return Exhibit(Section("By band, from the fewest events", for_reading(table, table.columns), note), [chart])


def _cutoffs(evidence: ReportEvidence) -> Iterator[Exhibit]:
    model, words, given = evidence.model, words_for(evidence), evidence.options.cutoff
    table = evidence.judged.audit.cutoffs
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
    chart = embedded("Strategy curve", charts.strategy_curve, table, chosen, labels)
    yield Exhibit(Section("What each cut-off would do", for_reading(pl.DataFrame(columns), columns), note), [chart])


def _held_out(evidence: ReportEvidence) -> list[ReviewedSample]:
    return [sample for sample in evidence.samples if not sample.is_training] or [evidence.judged]


def _grades(evidence: ReportEvidence, sample: ReviewedSample) -> Exhibit:
    words, table = words_for(evidence), sample.audit.grades
    title = f"{sections_of(sample.audit)['grades'].title}: {sample.name} sample"
    assert table is not None
    bads = (table["observed"] * table["share"] * sample.outcomes.weight.sum()).fill_null(0)
    shown = table.clone().insert_column(table.columns.index("share") + 1, bads.alias(words.bads))
    rows = group_rows(sample.outcomes, shown)
    for row, count in zip(rows, bads, strict=True):
        row[words.bads] = Figure(count_text(count))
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
    if evidence.options.grades is None:
        note += " No master scale was given, so these grades were formed on these rows, which flatters their rise."
    return Exhibit(Section(title, renamed(rows, headings), note))


def _calibration(evidence: ReportEvidence) -> Iterator[Exhibit]:
    audit = evidence.judged.audit
    overall, bands = (sections_of(audit)[name] for name in ("calibration", "bands"))
    note = (
        "The level is what should be added to the log-odds, and the slope what they should be multiplied by. "
        "A slope under 1 means that the predictions are too extreme."
    )
    rows = [
        {"sample": each.name, **row}
        for each in _held_out(evidence)
        for row in sections_of(each.audit)["calibration"].rows
    ]
    yield Exhibit(replace(overall, rows=filled(rows), note=note))
    yield Exhibit(
        replace(
            bands,
            title=f"{bands.title}: {evidence.judged.name} sample",
            rows=renamed(bands.rows, {"observed": words_for(evidence).rate}),
        )
    )
    yield from chapters.exhibits_of(audit, "counting")


def _by_period(evidence: ReportEvidence) -> Iterator[Exhibit]:
    """All the samples together. The PSI of a whole sample is on the first page."""
    if evidence.options.time is None:
        return
    monitored = {each.name: each.monitoring for each in evidence.samples if each.monitoring}
    table = pl.concat([_period_table(*each) for each in monitored.items()], how="diagonal_relaxed")
    shown = table if len(monitored) > 1 else table.drop("sample")
    rows = renamed(for_reading(shown, {"predicted", "observed"}), {"observed": words_for(evidence).rate})
    if table["period"].is_duplicated().any():
        table = table.with_columns(period=pl.format("{}, {}", "period", "sample"))
    given = table, "period", True, words_for(evidence).rate
    chart = embedded("Observed and predicted", charts.against_predicted, *given, width=7.4, height=3.2)
    yield Exhibit(Section("The score", rows, "Brackets hold 95% intervals."), [chart], is_wide=True)
    rates = {name: sections_of(own)["rates"] for name, own in monitored.items() if "rates" in sections_of(own)}
    yield from map(Exhibit, _line_rates(evidence, rates))


def _period_table(sample: str, found: Monitoring) -> pl.DataFrame:
    assert found.outcomes is not None
    table = found.periods.join(found.outcomes.drop("rows"), on="period", how="left", maintain_order="left")
    ginis = gini_of(pl.col("^auc.*$")).name.map(lambda name: name.replace("auc", "Gini"))
    means = "^mean_.*$", "psi", "predicted", "observed", "low", "high"
    return table.select("period", pl.lit(sample).alias("sample"), "rows", *means, ginis)


def _line_rates(evidence: ReportEvidence, by_sample: Mapping[str, Section]) -> Iterator[Section]:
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
        lines = (line.text for line in evidence.model.parts[0].lines if line.text in columns["at the fit"])
        yield Section(f"Each line's {words_for(evidence).rate}", rows_from("line", lines, columns), section.note)


def _refitted(evidence: ReportEvidence) -> Iterator[Exhibit]:
    judged = evidence.judged
    note = (
        "Each line is measured from its characteristic's line of no effect, and refitted to these rows with no "
        "constraint or shrinkage. Brackets hold 95% intervals."
    )
    if judged.is_training:
        note += " These rows chose the lines, so the intervals are too sure."
    for exhibit in chapters.exhibits_of(judged.audit, "effects"):
        yield Exhibit(replace(exhibit.section, title="Each line, refitted", note=note))
