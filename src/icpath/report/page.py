"""The report: one HTML file that needs nothing else."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

from icpath.errors import InputError, import_extra
from icpath.model.conditions import name_text
from icpath.model.table.layout import risk_cells, sections
from icpath.model.table.notes import cost_text
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import check_cutoff
from icpath.report.chapters import Chapter, Exhibit, sides_text
from icpath.report.documents.choice import document_for
from icpath.report.documents.general import Document
from icpath.report.evidence import GivenRows, ReportOptions, evidence_on
from icpath.report.lines import feature_exhibits, flag_texts
from icpath.report.opening import provenance, settings_of, side_by_side
from icpath.review.alternatives.searching import Alternatives
from icpath.review.results import Figure, Section, sections_of
from icpath.review.validate.validation import Validation
from icpath.review.verdicts.checks import Check, Status, summary
from icpath.rule_model import RuleModel, fingerprint, unwrap
from icpath.solver.constraints import Constraint
from icpath.tables.output import write_text
from icpath.tables.text import cell_text

MOST_SAMPLES = 3  # beside the first, so that they fit across a page


def write_report(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    path: str | os.PathLike[str],
    samples: Mapping[str, Any] | None = None,
    about: Mapping[str, Any] | None = None,
    kind: str | None = None,
    sample_weight: Any = None,
    by: str | Sequence[str] = (),
    title: str | None = None,
    constraints: Sequence[Constraint] | None = None,
    cutoff: float | None = None,
    grades: Sequence[float] | None = None,
    time: str | None = None,
    every: str | None = None,
    against: RuleModel | str | None = None,
    validation: Validation | None = None,
    alternatives: Alternatives | None = None,
    horizons: Iterable[float] | float | None = None,
) -> None:
    """Write the document that a reviewer signs, as one HTML file that loads nothing else.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`: the development rows, or others. The default for `y` is the column named like the model's target.
    path : path
    samples : mapping, optional
        Up to three more samples by name, such as "test" and "out of time". Each is ``X``, ``(X, y)`` or
        ``(X, y, sample_weight)``. A `y` or a `sample_weight` that names a column is the default for them all.
        The chapters are on the first sample that the model was not fitted on, and the verdict is on them all.
    about : mapping, optional
        Text for the first page, under any headings. "purpose", "author", "data", "outcome" and "date" replace ours,
        and "unit of time" words a survival model's horizons.
    kind : {"scorecard", "tariff", "clinical"}, optional
        Whose document it is. A model of two classes gets a scorecard's, unless it is a bedside score.
    by, constraints, cutoff, grades, horizons : optional
        As for `audit`.
    title : str, optional
    time, every : optional
        A column of dates or periods, and the length of a period. The rows are then monitored period by period.
    against : RuleModel or column, optional
        The present model, or a column of its predictions, to `compare` this one with.
    validation : Validation, optional
        What `validate` found for this model on its training rows.
    alternatives : Alternatives, optional
        What `alternatives` found, for this model or for the one that it came from.
    """
    _check_validation(validation, model)
    _check_alternatives(alternatives, model)
    options = ReportOptions(
        title=title,
        kind=kind,
        about={str(name): str(text) for name, text in _mapping("about", about).items()},
        by=by,
        constraints=constraints,
        cutoff=cutoff,
        grades=grades,
        time=time,
        every=every,
        against=against,
        validation=validation,
        alternatives=alternatives,
    )
    first = GivenRows(X, y, sample_weight)
    others = {str(name): _given_rows(name, rows, first) for name, rows in _mapping("samples", samples).items()}
    write_text(path, report_of(model, first, others, options, horizons).as_html())


def _mapping(name: str, given: Any) -> Mapping[Any, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise InputError(f"{name} must be a mapping from names, not a {type(given).__name__}.")
    return given or {}


def _given_rows(name: str, given: Any, first: GivenRows) -> GivenRows:
    """What names a column of the first rows is taken for that of these too."""
    if isinstance(given, tuple) and not 1 <= len(given) <= 3:
        raise InputError(f"The sample {name!r} must be X, (X, y) or (X, y, sample_weight).")
    X, y, weight = GivenRows(*given) if isinstance(given, tuple) else GivenRows(given)
    names_columns = isinstance(first.y, str) or (isinstance(first.y, tuple) and isinstance(first.y[0], str))
    if y is None and names_columns:
        y = first.y
    if weight is None and isinstance(first.sample_weight, str):
        weight = first.sample_weight
    return GivenRows(X, y, weight)


def _check_validation(validation: Validation | None, model: RuleModel) -> None:
    if validation is None:
        return
    if not isinstance(validation, Validation):
        raise InputError(f"validation must be the result of validate, not {type(validation).__name__}.")
    if validation.model.terms != model.terms:
        raise InputError("The validation is of another model. Validate this one, on the rows that it was fitted on.")


def _check_alternatives(found: Alternatives | None, model: RuleModel) -> None:
    if found is None:
        return
    if not isinstance(found, Alternatives):
        raise InputError(f"alternatives must be the result of alternatives, not {type(found).__name__}.")
    start, own = unwrap(found.model), unwrap(model)
    is_later = own.changes[: len(start.changes)] == start.changes and own.changes != start.changes
    if start.settings_json != own.settings_json or not (is_later or start.terms == own.terms):
        raise InputError("The alternatives are to another model: neither this one, nor one that it came from.")


@dataclass(frozen=True, eq=False)
class ReportContents:
    """All that the page says. `checksum` is the model's, and `chapters` follow the verdict and the `first_page`."""

    document: Document
    checksum: str
    first_page: Sequence[Exhibit]
    chapters: Sequence[Chapter]

    @property
    def _settled(self) -> list[Check]:
        return [self.document.evidence.worst(name)[1] for name in self.document.evidence.checks]

    def as_html(self) -> str:
        jinja2, document, evidence = import_extra("jinja2", "report"), self.document, self.document.evidence
        flags, options = flag_texts(evidence.judged.data), evidence.options
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters |= {"cell": lambda value: _cell(value, flags), "name": name_text, "cost": cost_text}
        environment.filters |= {"spans": _spans, "result": _result}
        template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        page = environment.from_string(template).render(
            evidence=evidence,
            title=options.title or document.title,
            purpose=options.about.get("purpose") or document.purpose(),
            summary=summary(self._settled),
            is_clear=max(check.status for check in self._settled) == Status.PASSED,
            provenance=provenance(evidence, self.checksum, document.asked),
            first_page=self.first_page,
            chapters=self.chapters,
            settings=settings_of(evidence.model),
        )
        return str(page)

    def as_record(self) -> dict[str, Any]:
        """The verdict, and every section with its cells as the page has them."""
        sections = [
            {"chapter": chapter.heading, "title": own.title, "items": own.items, "rows": own.rows, "note": own.note}
            for chapter in (Chapter("Verdict", self.first_page), *self.chapters)
            for own in (exhibit.section for exhibit in chapter.exhibits)
        ]
        return {"findings": self.document.evidence.findings, "summary": summary(self._settled), "sections": sections}


def report_of(
    model: RuleModel, first: GivenRows, others: Mapping[str, GivenRows], options: ReportOptions, horizons: Any
) -> ReportContents:
    if len(others) > MOST_SAMPLES:
        raise InputError(f"A report has room for {MOST_SAMPLES} samples beside the first, not {len(others)}.")
    for extra in ("jinja2", "matplotlib"):  # before the long work
        import_extra(extra, "report")
    shown = with_horizons(unwrap(model), horizons)
    check_cutoff(shown, options.cutoff)
    document_class = document_for(shown, options.kind)
    evidence = evidence_on(shown, first, others, replace(options, is_clinical=document_class.is_clinical))
    document = document_class(evidence)
    table, features = _model_chapters(document)
    results = [*document.after_model(), features] if document.is_clinical else [features, *document.after_model()]
    chapters = [*document.before_model(), table, *results]
    first_page = [Exhibit(side_by_side(evidence, document.sample_figures, document.samples_note))]
    if options.validation:
        corrected = sections_of(options.validation)["quality"]
        rows = [row for row in corrected.rows if row["metric"] not in document.omitted_metrics]
        first_page.append(Exhibit(replace(corrected, rows=rows)))
    if evidence.comparison:
        shifts = sections_of(evidence.comparison).get("shifts", Section("")).rows
        note = f"{sides_text(evidence)} {evidence.comparison.summary}"
        first_page.append(Exhibit(Section("Against the present model", shifts, note)))
    return ReportContents(document, fingerprint(model), first_page, [each for each in chapters if each.exhibits])


def _result(check: Check) -> str:
    """One that had figures to go on was made, though it settled nothing."""
    was_made = check.cases and not check.reason
    return "inconclusive" if was_made and check.status in (Status.UNTESTED, Status.IN_DOUBT) else check.status.text


def _spans(headings: Iterable[str]) -> list[tuple[str, int]]:
    """The upper row of headings, and their widths. A heading of two lines shares its first with its neighbours."""
    uppers = [heading.rpartition("\n")[0] for heading in headings]
    return [(text, len(list(same))) for text, same in itertools.groupby(uppers)] if any(uppers) else []


def _cell(value: Any, flags: Mapping[str, str]) -> str:
    """The line of a flag reads as "yes" or "no", in whichever table it stands."""
    if not isinstance(value, str):
        return cell_text(value)
    text = value.removesuffix(" *")
    return flags.get(text, text) + value[len(text) :]


def _model_chapters(document: Document) -> list[Chapter]:
    model, tables, features = document.model, [], list[Exhibit]()
    for part, printed in zip(model.parts, sections(model), strict=True):
        tables.append(Exhibit(document.model_section(part, printed)))
        features += feature_exhibits(document.evidence, part, printed, document.rate_name)
    if risks := risk_cells(model):
        rows = [dict(zip(risks[0], map(Figure, row), strict=True)) for row in risks[1:]]
        tables.append(Exhibit(Section("From total to risk", rows)))
    if remarks := document.remarks():
        tables.append(Exhibit(Section("How to read it", items=remarks)))
    lead = f"The charts are of the {document.evidence.judged.name} sample. Dotted lines part the model's bands."
    return [Chapter("The model", tables), Chapter("Each feature, by importance", features, lead=lead)]
