"""Results go to standard output, and all remarks to standard error."""

import dataclasses
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icpath.errors import InputError

if TYPE_CHECKING:
    from icpath.review.results import Result
    from icpath.rule_model import RuleModel

_MOST_CHANGES = 5


def say(message: str) -> None:
    """One line, whatever the user's text in it holds."""
    print("".join(each if each.isprintable() else " " for each in message), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        if hasattr(item, "to_dicts"):
            item = item.to_dicts()
        if isinstance(item, dict):
            return {key: plain(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return list(map(plain, item))
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(plain(value), indent=2, default=str))


def hand_over(model: "RuleModel", output: Path | None, as_json: bool, *, counts: bool = False) -> None:
    """Save a new model, and print it."""
    if output is not None:
        model.save(output)
    print_model(model, as_json, counts=counts)
    say_saved(output)


def say_changes(before: "RuleModel", after: "RuleModel") -> None:
    """What has just been done, ahead of the table. The notes below that tell every change."""
    from icpath.model.table.notes import cost_text

    made = after.changes[len(before.changes) :]
    for change in made[:_MOST_CHANGES]:
        say(change.description + cost_text(change))
    if made[_MOST_CHANGES:]:
        say(f"And {len(made) - _MOST_CHANGES:,} more.")


def say_saved(output: Path | None) -> None:
    say(f"Saved as {output}." if output else "To save the model, add -o FILE.")


def print_model(model: "RuleModel", as_json: bool, *, counts: bool = False) -> None:
    """With `counts`, each line says how many rows it takes."""
    from icpath.model.table.figures import lines_of
    from icpath.model.table.layout import as_text
    from icpath.rule_model import unwrap

    if not as_json:
        print(as_text(unwrap(model), counts=counts))
        return
    found = summary(model)
    if counts:
        lines = (line for part in unwrap(model).parts for line in lines_of(unwrap(model), part))
        found["table"] = [own | {"rows": line.tally.weight} for own, line in zip(found["table"], lines, strict=True)]
    print_json(found)


def print_result(result: "Result", as_json: bool, full: bool = False) -> None:
    from icpath.review.results import fields_of, sections_of, text_of
    from icpath.rule_model import RuleModel

    def plain(value: Any) -> Any:
        if isinstance(value, RuleModel):
            return summary(value)
        if isinstance(value, list):
            return list(map(plain, value))
        return vars(value) if dataclasses.is_dataclass(value) else value

    if as_json:
        sections = sections_of(result)
        notes = {"summary": sections.get("findings"), "counting": sections.get("counting")}
        found = {name: plain(value) for name, value in fields_of(result).items()}
        print_json(found | {name: section.note for name, section in notes.items() if section})
    else:
        print(text_of(sections_of(result).values()) if full else result)


def summary(saved: "RuleModel") -> dict[str, Any]:
    """A model, for ``--json``."""
    from icpath.model.survival import horizons_of
    from icpath.model.table.figures import records
    from icpath.model.table.notes import evidence_notes, how_groups_were_found
    from icpath.model.table.risks import baseline_records, has_groups, risk_records
    from icpath.rule_model import unwrap

    model = unwrap(saved)
    # What only survival models, ordered classes and scores with risk groups have.
    baseline: dict[str, Any] = {"thresholds": model.thresholds} if model.thresholds else {}
    if timing := model.target.timing:
        names = "event", "events", "competing", "censored", "entry", "strata", "from_dates"
        baseline = {name: getattr(timing, name) for name in names}
        baseline |= {"horizons": horizons_of(model), "baseline": baseline_records(model)}
    if model.points and (baseline or has_groups(model)):
        baseline["risk_table"] = risk_records(model)
    groups = {"column": model.training.groups, "found_by": how_groups_were_found(model)}
    return {
        "target": model.target.name,
        "loss": model.target.loss.name,
        "classes": model.classes,
        "pos_label": model.pos_label,
        **baseline,
        "groups": None if model.training.groups is None else groups,
        "weight_kind": "copies" if model.training.weights_are_copies else "sampling",
        "evidence_notes": evidence_notes(model),
        "features": model.names,
        "intercept": model.intercepts if len(model.intercepts) > 1 else model.intercepts[0],
        "rules": [{"rule": rule.text, "coef": rule.coef, "label": rule.label} for rule in model.rules],
        "terms": [{"term": term.text, "coef": term.coef, "label": term.label} for term in model.fitted_terms],
        "collar": model.collar and vars(model.collar),
        "table": records(model),
        "changes": [{key: value for key, value in vars(each).items() if key != "step"} for each in model.changes],
    }


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse, before any work, an output that would replace an input or cannot be written."""
    if output is None:
        return
    if str(output) == "-":
        raise InputError("-o takes a file's name. For standard output, leave it out.")
    if output.is_dir():
        raise InputError(f"The output {output} is a folder. Name a file.")
    if not output.resolve().parent.is_dir():
        raise InputError(f"The output's folder {output.parent} does not exist.")
    for given in map(Path, filter(None, inputs)):
        if (
            given.is_dir()
            and output.resolve().is_relative_to(given.resolve())
            and output.suffix.lower() not in (".json", ".html")
        ):
            raise InputError(f"The output {output} lies in the input folder {given}, and would be read as data.")
        source = Path("/dev/stdin") if str(given) == "-" else given
        if output.is_file() and source.exists() and output.samefile(source):
            raise InputError(f"The output {output} is also an input. Choose another name.")
