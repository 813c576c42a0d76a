"""The files that the page offers."""

from dataclasses import replace
from pathlib import Path

from icpath.errors import InputError
from icpath.export.formats import export_model, suffix_of
from icpath.report.evidence import GivenRows, ReportOptions
from icpath.report.page import report_of
from icpath.rule_model import RuleModel
from icpath.workbench.bench import Workbench
from icpath.workbench.history import Snapshot


def edits_name(output: Path) -> str:
    return f"{output.stem}-edits.json"


def download(bench: Workbench, now: Snapshot, what: str, dialect: str | None) -> tuple[str, bytes]:
    """The name and the content of the report, the edits or an export."""
    model, output = bench.finished(now.current), bench.history.output
    if what == "report":
        rows, horizons = bench.judged, bench.horizons_for(model)
        given = GivenRows(rows.given, rows.target, rows.weight)
        page = report_of(RuleModel(model), given, {}, ReportOptions(why_seen=bench.why_seen), horizons).as_html()
        return f"{output.stem}-report.html", page.encode(errors="backslashreplace")
    name = output.stem + suffix_of(what)
    if what == "edits":
        if not now.position:
            raise InputError("There are no edits yet.")
        # The starting model has had its own edits, which a replay on it must not make again.
        name, model = edits_name(output), replace(model, changes=model.changes[len(now.start.changes) :])
    content = export_model(RuleModel(model), what, dialect=dialect)
    return name, content.encode() if isinstance(content, str) else content
