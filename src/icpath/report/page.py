"""The reviewer's page: one HTML file that needs nothing else."""

import json
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

from icpath.editing.labelled import LabelledRows
from icpath.errors import DataWarning, InputError, import_extra
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import name_text
from icpath.model.table.layout import risk_cells, sections
from icpath.model.table.notes import cost_text, kind_text, notes
from icpath.model.table.presenting import with_horizons
from icpath.report import chapters
from icpath.report.chapters import Block
from icpath.report.lines import line_blocks
from icpath.report.words import in_words
from icpath.review.audit.auditing import audit_rows
from icpath.review.compare.comparing import compare
from icpath.review.monitor.monitoring import monitor_rows
from icpath.review.outcomes.base import Outcomes
from icpath.review.outcomes.inputs import judged_rows
from icpath.review.outcomes.kinds import outcomes_of
from icpath.review.outcomes.training_rows import are_training_rows
from icpath.review.validate.candidates import candidate_section, candidate_table
from icpath.review.validate.validation import Validation
from icpath.review.verdicts.checks import Check, Status, checks_of, findings_of, summary
from icpath.rule_model import RuleModel, fingerprint, unwrap
from icpath.solver.constraints import Constraint
from icpath.tables.output import write_text
from icpath.tables.text import cell_text
from icpath.version import __version__


def write_report(
    model: RuleModel,
    X: Any,
    y: Any = None,
    *,
    path: str | os.PathLike[str],
    sample_weight: Any = None,
    by: str | Sequence[str] = (),
    title: str | None = None,
    constraints: Sequence[Constraint] | None = None,
    cutoff: float | None = None,
    time: str | None = None,
    every: str | None = None,
    against: RuleModel | str | None = None,
    validation: Validation | None = None,
    horizons: Iterable[float] | float | None = None,
) -> None:
    """Write one self-contained HTML page on a model and on how it does on labelled rows, with the verdicts first.

    Parameters
    ----------
    model : RuleModel
    X, y, sample_weight
        As for `fit`, and best held out. The default for `y` is the column named like the model's target.
    path : path
    by, constraints, cutoff, horizons : optional
        As for `audit`.
    title : str, optional
    time, every : optional
        A column of dates or periods, and the length of a period. The rows are then monitored period by period.
    against : RuleModel or column, optional
        The present model, or a column of its predictions, to `compare` this one with.
    validation : Validation, optional
        What `validate` found for this model on its training rows.
    """
    page = report_text(
        model, X, y, sample_weight, by, title, constraints, cutoff, time, every, against, validation, horizons
    )
    write_text(path, page)


def report_text(
    model: RuleModel,
    X: Any,
    y: Any,
    sample_weight: Any,
    by: str | Sequence[str] = (),
    title: str | None = None,
    constraints: Sequence[Constraint] | None = None,
    cutoff: float | None = None,
    time: str | None = None,
    every: str | None = None,
    against: RuleModel | str | None = None,
    validation: Validation | None = None,
    horizons: Iterable[float] | float | None = None,
    why_seen: str = "",
) -> str:
    """The page of `write_report`. `why_seen` is as for `audit_rows`."""
    jinja2, _ = import_extra("jinja2", "report"), import_extra("matplotlib", "report")
    data = judged_rows(with_horizons(unwrap(model), horizons), X, y, sample_weight)
    _check_validation(validation, model)

    outcomes = outcomes_of(data)  # which warns of unseen values, once
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        table, target, weight = data.batch.table, data.batch.target, data.batch.weight
        audited = audit_rows(data, constraints, by, cutoff, why_seen=why_seen)
        watched = None  # the training rows as a whole cannot differ from themselves
        why_own = "These are the training rows." if are_training_rows(data) else why_seen
        if time is not None or every is not None or not why_own:
            watched = monitor_rows(data.model, X, y, sample_weight, time, every, is_audited=True)
        compared = (
            None
            if against is None
            else compare(against, RuleModel(data.model), table, target, sample_weight=weight, cutoff=cutoff)
        )
        results = {
            ("quality", "Quality"): chapters.quality(audited, outcomes),
            ("validation", "Validation"): chapters.validation(validation, outcomes) if validation else (),
            ("decisions", "Decisions"): chapters.decisions(audited, outcomes, cutoff),
            ("subgroups", "Subgroups"): chapters.subgroups(audited, outcomes),
            ("comparison", "Comparison"): chapters.comparison(compared, outcomes) if compared else (),
            ("stability", "Stability"): chapters.stability(watched, outcomes) if watched else (),
            ("audit", "Audit"): [
                *chapters.lines_and_constraints(audited, outcomes),
                *([] if validation else _candidates(data, outcomes)),
            ],
        }
        by_chapter = {names: list(blocks) for names, blocks in results.items()}
        stability = checks_of(watched) if watched else [Check.skipped("stability", why_own)]
        checks = [*checks_of(audited), *stability]
        if validation:
            checks += [replace(check, name=f"validation: {check.name}") for check in checks_of(validation)]
        content = _model_content(data) | {
            "chapters": [(*names, blocks) for names, blocks in by_chapter.items() if blocks],
            "checks": checks,
            "summary": summary(checks),
            "is_clear": max(check.status for check in checks) == Status.PASSED,
            "why_seen": why_seen,
            "is_validated": validation is not None,
            "findings": findings_of(checks),
            "against": f"the column {name_text(against)}" if isinstance(against, str) else "the present model",
        }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"cell": cell_text, "name": name_text, "cost": cost_text}
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    title = title or f"{kind_text(data.model)} {name_text(data.model.target.name)}"
    return str(template.render(content, title=title, fingerprint=fingerprint(model)))


def _check_validation(validation: Validation | None, model: RuleModel) -> None:
    if validation is None:
        return
    if not isinstance(validation, Validation):
        raise InputError(f"validation must be the result of validate, not {type(validation).__name__}.")
    if validation.model.terms != model.terms:
        raise InputError("The validation is of another model. Validate this one, on the rows that it was fitted on.")


def _candidates(data: LabelledRows, outcomes: Outcomes) -> list[Block]:
    model, table = data.model, data.batch.table
    names = [name for name in model.searched_columns if name in table and name not in model.columns[len(model.names) :]]
    return [Block(candidate_section(candidate_table(outcomes, table, names, {})))] if names else []


def _settings(model: AdditiveModel) -> dict[str, Any]:
    """The options of the fit, with what refits and edits have made of them."""
    found = dict(model.settings)
    if not model.options.was_searched:  # it was imported, or is a product of two models
        return found
    if model.changes:
        found["directions"] = {each.name: each.direction for each in model.features}
    for name in ("max_rules", "max_features", "max_l1", "max_l2"):
        found[name] = getattr(model.limits, name) or found.get(name)
    return {name: value for name, value in found.items() if value is not None}


def _model_content(data: LabelledRows) -> dict[str, Any]:
    model = data.model
    return {
        "model": model,
        "noun": "term" if model.has_slopes else "rule",
        "rows": data.batch.table.rows,
        "training_rows": model.training.rows,
        "is_weighted": data.batch.weight is not None,
        "is_training": are_training_rows(data),
        "sentences": [in_words(model, term) for term in model.fitted_terms],
        "scores": [
            (section, list(line_blocks(data, part, section)))
            for part, section in zip(model.parts, sections(model), strict=True)
        ],
        "risks": risk_cells(model),
        "notes": notes(model, with_changes=False),
        "settings": {name: json.dumps(value, ensure_ascii=False) for name, value in _settings(model).items()},
        "fitted_by": model.version,
        "written_by": __version__,
    }
