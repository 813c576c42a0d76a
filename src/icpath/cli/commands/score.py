"""``icpath predict`` and ``icpath explain``."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.flags import Columns, Count, Number
from icpath.cli.printing import check_output, print_json, say_saved
from icpath.errors import InputError, check_choice, counted, rows_taken_from
from icpath.tables.files.options import ReadOptions, folded

if TYPE_CHECKING:
    from icpath.model.additive import AdditiveModel

Adverse = Annotated[
    str | None,
    Option(metavar="END", help="high or low: which end of the score, or of the points, is bad. By default, high risk."),
]
Reference = Annotated[
    str | None, Option(metavar="DATA", help="Rows to compare with, in place of the average training row.")
]
OnUnseen = Annotated[str, Option(metavar="WORD", help="For a value that training never met: warn, error or ignore.")]


def predict(
    *,
    model_path: flags.Model,
    data: flags.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="CSV, .csv.gz or .parquet. The default is standard output."),
    ] = None,
    keep: Annotated[Columns, "A column to carry through, such as an ID. Repeatable."] = None,
    reasons: Annotated[Count, "Add each row's N worst features."] = None,
    cutoff: Annotated[
        Number,
        "Add the decision at this score, or these points. With --reference, reasons are against those of its "
        "rows that just pass, and without, against the average training row.",
    ] = None,
    reference: Reference = None,
    adverse: Adverse = None,
    label: flags.Label = None,
    horizons: flags.Horizons = None,
    on_unseen: OnUnseen = "warn",
    stream: flags.Stream = None,
    as_json: Annotated[bool, Option("--json", help="Write one JSON object for each row.")] = False,
    reading: ReadOptions,
) -> None:
    """Score each row of a table, in its order."""
    import polars as pl

    from icpath.cli import inputs
    from icpath.cli.commands import predictions
    from icpath.explain import reasons as ranking
    from icpath.model.additive import ON_UNSEEN
    from icpath.model.extents import FarValues, far_values, report_far
    from icpath.model.features import Unseen, report_unseen
    from icpath.model.table.presenting import with_horizons
    from icpath.model.table.risks import check_cutoff
    from icpath.rule_model import load, unwrap
    from icpath.solver.progress import with_progress

    check_output(output, model_path, data, reference)
    check_choice("--on-unseen", on_unseen, ON_UNSEEN)
    model = with_horizons(unwrap(load(model_path)), horizons)
    check_cutoff(model, cutoff)
    if reasons is None and reference is not None:
        raise InputError("--reference applies only with --reasons.")
    if reasons is not None or cutoff is not None:
        part = model.part(flags.level(label, model.classes))
    elif (adverse, label) != (None, None):
        raise InputError("--adverse and --label apply only with --reasons or --cutoff.")
    if reasons is not None:
        others = reference and inputs.read_for(model, reference, reading)
        means = ranking.baseline(model, part, cutoff if reference else None, others, adverse)
    file = inputs.file_for([model], data, replace(reading, keep=frozenset(map(folded, flags.possible_names(keep)))))
    if inputs.is_streamed(file, stream):
        frames = with_progress(file.batches()) if output and sys.stderr.isatty() else file.batches()
    else:
        frames = iter([file.read()])

    def scored() -> Iterator[pl.DataFrame]:
        unseen, far, rows = list[Unseen](), list[FarValues](), 0
        for frame in frames:
            frame, kept = predictions.split_kept(frame, keep)
            slotted, notes = model.slotted(frame)
            unseen += notes
            if on_unseen != "ignore":
                far += far_values(model.features, slotted)
            if on_unseen == "error":
                report_unseen(unseen, on_unseen)
            with rows_taken_from(range(rows, rows + frame.height)):
                scores = model.scores(slotted)
            result = pl.DataFrame(predictions.outputs(model, slotted, scores))
            if reasons is not None:
                result = result.hstack(ranking.reasons(model, slotted, reasons, part, means, adverse))
            if cutoff is not None:
                own = scores if scores.ndim == 1 else scores[:, part.index]
                name = "model_decision" if any(each.name == "decision" for each in kept) else "decision"
                result = result.with_columns(predictions.decisions(model, own, cutoff, adverse).alias(name))
            if clashing := [each.name for each in kept if each.name in result.columns]:
                raise InputError(f"The column {clashing[0]!r} cannot be kept, because an output has that name.")
            rows += frame.height
            yield pl.DataFrame([*kept, *result]).cast({pl.Enum: pl.String, pl.Categorical: pl.String})
        inputs.tell(file, rows, frame.width)
        report_unseen(unseen, on_unseen)
        report_far(far)

    predictions.write_frames(scored(), output, as_json=as_json)
    if output:
        say_saved(output)


def explain(
    *,
    model_path: flags.Model,
    data: flags.Data,
    row: Annotated[int, Option(metavar="N", help="Which row of the data, counted from 1.")] = 1,
    reasons: Annotated[int, Option(metavar="N", help="How many reasons to give.")] = 3,
    cutoff: Annotated[Number, "Also find the fewest changes that cross this score, or these points."] = None,
    fixed: Annotated[Columns, "A feature that cannot be changed. Repeatable."] = None,
    reference: Reference = None,
    adverse: Adverse = None,
    label: flags.Label = None,
    horizons: flags.Horizons = None,
    on_unseen: OnUnseen = "warn",
    as_json: flags.AsJson = False,
    reading: ReadOptions,
) -> None:
    """Show how one row gets its score, which features cost it most, and what would change the outcome."""
    import polars as pl

    from icpath.cli import inputs
    from icpath.cli.commands import predictions
    from icpath.model.table.notes import meaning
    from icpath.model.table.presenting import with_horizons
    from icpath.rule_model import load, unwrap
    from icpath.tables.text import aligned, cell_text

    saved = load(model_path)
    model = with_horizons(unwrap(saved), horizons)
    part = model.part(flags.level(label, model.classes))
    if fixed and cutoff is None:
        raise InputError("--fixed applies only with --cutoff.")
    frame = inputs.read_for(model, data, reading)
    if not 1 <= row <= frame.height:
        raise InputError(f"There is no row {row}: the data has {counted(frame.height, 'row')}, counted from 1.")
    one = frame[row - 1]
    slotted = model.rows_of(one, on_unseen)
    results = pl.DataFrame(predictions.outputs(model, slotted, model.scores(slotted))).row(0, named=True)
    shared: dict[str, Any] = {"label": part.label, "on_unseen": "ignore"}

    amount = "points" if model.points else "score"
    intercept, *shares = saved.contributions(one, **shared).row(0)
    lines = [part.slot_texts(feature)[slot] for feature, slot in zip(model.features, slotted.slots[:, 0], strict=True)]
    if model.points:
        intercept, shares = model.base_points, [round(2 * share / model.points.unit) / 2 for share in shares]
    terms = [{"feature": None, "value": None, "line": "intercept", amount: intercept}]
    for name, line, share in zip(model.columns, chain(lines, repeat("offset")), shares, strict=False):
        terms.append({"feature": name, "value": one[name][0], "line": line, amount: share})
    if model.collar:
        terms.append({"feature": None, "value": None, "line": "collar", amount: shares[-1]})

    others = reference and inputs.read_for(model, reference, reading)
    ranked = saved.reasons(
        one, reasons, cutoff=cutoff if reference else None, reference=others, adverse=adverse, **shared
    ).row(0, named=True)
    worst = [
        {"feature": ranked[key], "line": ranked[f"{key}_line"], "cost": ranked[f"{key}_cost"]}
        for key in (f"reason_{rank + 1}" for rank in range(reasons))
        if ranked[key] is not None
    ]
    changes = None
    if cutoff is not None:
        changes = saved.recourse(one, cutoff=cutoff, fixed=flags.column_list("--fixed", fixed, one.columns), **shared)
    if as_json:
        print_json({"row": row, **results, "contributions": terms, "reasons": worst, "recourse": changes})
        return

    said = (f"{name} {'unknown' if value is None else cell_text(value)}" for name, value in results.items())
    print(f"Row {row}: {', '.join(said)}")
    against = "the average training row"
    if reference:
        against = "the reference rows" if cutoff is None else "the reference rows that just pass"
    if worst:
        print(f"\nWhat costs it the most, against {against}:\n")
        print(aligned([{"line": each["line"], "cost": each["cost"]} for each in worst]))
    else:
        print(f"\nNo feature costs it anything against {against}.")
    if changes is not None:
        print(f"\nThe fewest changes that carry it across {cutoff:g}:\n")
        print(aligned(changes.drop("feature").to_dicts()))
    elif cutoff is not None:
        print(f"\nNo change of the free features carries it across {cutoff:g}.")
    print(f"\n{meaning(model, part)}\n\n{aligned([_readable(model, term) for term in terms])}")


def _readable(model: "AdditiveModel", term: dict[str, Any]) -> dict[str, Any]:
    """One line of a row's total, in the unit of the model's table."""
    import numpy as np

    from icpath.model.table.figures import value_name

    unit = value_name(model)
    amount = term["points" if model.points else "score"]
    if model.points:
        amount = int(amount) if amount == int(amount) else amount  # a pair's points are shared by its features
    elif unit != "score":
        amount = float(np.exp(amount))
    line = "base" if term["line"] == "intercept" and unit != "score" else term["line"]
    return {"line": line, "value": "" if term["value"] is None else str(term["value"]), unit: amount}
