"""What is always in view: the features, the fit, the budget, the last change and the history."""

from collections.abc import Iterable
from typing import Any

from icpath.editing.edits.base import figure_of, noun_for_terms
from icpath.errors import InputError
from icpath.explain.contributions import importances
from icpath.export.formats import FORMATS
from icpath.export.sql.dialects import DIALECTS
from icpath.model.additive import AdditiveModel
from icpath.model.conditions import level_text, name_text
from icpath.model.records import Change
from icpath.model.table.figures import value_name
from icpath.model.table.notes import cost_text
from icpath.review.compare.line_comparison import compare_lines
from icpath.review.outcomes.base import View
from icpath.review.results import Figure, Section, figure_text, typical_size
from icpath.tables.text import cell_text
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot
from icpath.workbench.rows import FileRows
from icpath.workbench.views.predictions import predictions_of, rate_name

_LEAST_MOVE = 5e-4  # of the largest line: less than that hardly shows in the table's digits


def section_view(section: Section) -> dict[str, Any]:
    """Any section of a result, with its cells written out."""
    headings = list(section.rows[0]) if section.rows else []
    return {
        "title": section.title,
        "note": section.note,
        "items": section.items,
        "headings": [heading.replace("_", " ") for heading in headings],
        "isText": [any(isinstance(row[heading], str) for row in section.rows) for heading in headings],
        "rows": [[cell_text(row[heading]) for heading in headings] for row in section.rows],
    }


def overview(bench: Workbench, now: Snapshot) -> dict[str, Any]:
    model, spread = now.current, importances(now.current, now.current.parts)
    most = max(spread["importance"], default=0.0) or 1.0
    fit, views = _fit(bench, model), predictions_of(bench.fitting.outcomes(now.start))
    return {
        "revision": now.revision,
        "target": name_text(model.target.name),
        "output": str(bench.history.output),
        "isSaved": bench.history.is_saved,
        "predictions": [rate_name(view) for view in views],
        "horizons": bench.horizons,
        "leading": model.target.leading,
        "features": [{"name": name, "text": name_text(name), "size": size / most} for name, size in spread.iter_rows()],
        "unused": _columns(bench.unused(model)),
        "excluded": _columns(name for name in bench.columns if name in bench.excluded and name not in model.by_name),
        "budget": {
            "used": max(part.size for part in model.parts),
            "most": model.limits.max_rules,
            "noun": noun_for_terms(model),
        },
        "fit": section_view(fit),
        "fitOf": [_prediction_of(row[""], views) for row in fit.rows],
        "caution": _caution(bench),
        "position": now.position,
        "steps": [_step(changes) for changes in now.steps],
        "setAside": [{"name": name} | _branch(now, model) for name, model in now.set_aside.items()],
        "earlier": [_change_text(change) for change in now.start.changes],
        "moved": _moved(now.previous, model) if now.previous else [],
        "replay": bench.replay,
        "formats": [name for name in FORMATS if name != "edits"],
        "dialects": DIALECTS,
    }


def _columns(names: Iterable[str]) -> list[dict[str, str]]:
    return [{"name": name, "text": name_text(name)} for name in names]


def _caution(bench: Workbench) -> str:
    if bench.held_out is None:
        return "No rows are held out, so these figures flatter the model. Use --holdout or --test."
    return f"{bench.why_seen} That flatters these figures." if bench.why_seen else ""


def _fit(bench: Workbench, model: AdditiveModel) -> Section:
    """Beside held-out rows, a last line gives the headline on the fitting rows."""
    title = f"Fit on {bench.judged.table.rows:,} {bench.judged.name}"
    try:
        rows = _metrics(bench, bench.judged, model)
    except InputError as error:  # such as a new feature that the held-out file lacks
        return Section(title, note=str(error))
    own = _metrics(bench, bench.fitting, model)[:1] if bench.held_out else []
    return Section(title, rows + [row | {"": f"{row['']}, fitting rows"} for row in own])


def _prediction_of(metric: str, views: list[View]) -> int | None:
    """The place of the one that a metric speaks of, as "Uno's C by 60" does. Most speak of all."""
    return next((place for place, view in enumerate(views) if view.text and metric.endswith(view.text)), None)


def _metrics(bench: Workbench, rows: FileRows, model: AdditiveModel) -> list[dict[str, Any]]:
    before, found = bench.starting_metrics[rows], []
    for name, value in rows.outcomes(model).metrics().items():
        scale = typical_size([before[name]]) / 10
        start, now, change = (figure_text(each, scale) for each in (before[name], value, value - before[name]))
        sign = "+" if value > before[name] else ""
        change = sign + change if change.strip("0.") else ""
        found.append({"": name, "start": Figure(start), "now": Figure(now), "change": Figure(change)})
    return found


def _change_text(change: Change) -> str:
    text = f"{change.description} Reason: {change.reason}" if change.reason else change.description
    return f"{text} ({_signature(change)})" if _signature(change) else text


def _signature(change: Change) -> str:
    return ", ".join(filter(None, [change.author, change.date]))


def _step(changes: list[Change]) -> dict[str, Any]:
    """Its title is that of the edit, which has a cost, and not that of a budget that was raised for it."""
    edit = next((change for change in changes if change.loss_after is not None), changes[0])
    return {
        "title": edit.description,
        "texts": [change.description for change in changes],
        "reason": next((change.reason for change in changes if change.reason), ""),
        "cost": "".join(map(cost_text, changes)).strip(" ()").capitalize(),
        "signature": _signature(edit),
    }


def _branch(now: Snapshot, model: AdditiveModel) -> dict[str, Any]:
    """The steps to a model that was set aside, after those that the present history has too."""
    steps, shared = [_step(changes) for changes in now.steps_to(model)], 0
    for own, present in zip(steps[:-1], map(_step, now.steps), strict=False):
        if own["texts"] != present["texts"] or own["reason"] not in ("", present["reason"]):
            break
        shared += 1
    return {"after": shared, "steps": steps[shared:]}


def _moved(before: AdditiveModel, after: AdditiveModel) -> list[dict[str, Any]]:
    """The lines whose values differ, the greatest move first."""
    try:
        rows = compare_lines(before, after).to_dicts()
    except InputError:  # a column was dropped, and came back as another kind
        return []
    scale = max((abs(row[side]) for row in rows if row["feature"] for side in ("first", "second")), default=0)
    found = []
    for row in rows:
        line = row["line"] if row["feature"] or value_name(after) == "score" else "base"
        end = "_points" if before.points else ""
        if abs(row.get("difference_end") or 0) > abs(row["difference"]):
            end, line = "_end", f"{line}, at its end"
        size, figures = abs(row[f"difference{end}"]), [row[f"first{end}"], row[f"second{end}"]]
        if before.points:
            old, new = map(str, figures)
        else:
            figures = [figure_of(after, score) for score in figures]
            old, new = (figure_text(each, max(map(abs, figures))) for each in figures)
        if old != new and (before.points or size > _LEAST_MOVE * scale):
            line += f" for {level_text(row['class'])}" if "class" in row else ""
            found.append((size, {"feature": row["feature"], "line": line, "before": old, "after": new}))
    return [line for _, line in sorted(found, key=lambda each: -each[0])]
