"""``icpath fit``."""

import sys
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.help_pages import headings
from icpath.cli.printing import check_output, print_json, say, summary
from icpath.errors import InputError, check_count


def _many(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


@flags.reads_table
@headings(
    directions="Features",
    max_rules="The model's size",
    groups="Groups, weights and exposure",
    event="Survival",
    linear="Linear models, with --linear",
    quantile="Options of one loss",
    holdout="Held-out rows",
    n_jobs="Large data",
)
def fit(
    *,
    data: flags.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="What to predict; with --event, the follow-up time.")],
    output: flags.Output = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class that a higher score means, or the value that is the event.")
    ] = None,
    drop: Annotated[list[str] | None, _many("COLUMN", "A column to leave out.")] = None,
    task: Annotated[
        str | None,
        Option(metavar="NAME", help="classification or regression. By default it is guessed from the target."),
    ] = None,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="log_loss, hinge, ordinal, squared_error, absolute_error, quantile, huber, poisson, gamma or tweedie.",
        ),
    ] = None,
    as_json: flags.AsJson = False,
    directions: Annotated[
        list[str] | None,
        _many(
            "[COLUMN=]WORD",
            "How the score must move with one column, or all: increasing, decreasing, monotone, peak, valley, "
            "convex, concave, free, or auto for the signs that the data show.",
        ),
    ] = None,
    slopes: Annotated[bool, Option("--slopes", help="Let every number and date have ramps, as well as steps.")] = False,
    slope: Annotated[list[str] | None, _many("COLUMN", "Let only this column have ramps.")] = None,
    categorical_features: Annotated[list[str] | None, _many("COLUMN", "A column whose numbers are codes.")] = None,
    order: flags.Order = None,
    special_values: Annotated[
        list[str] | None, _many("[COLUMN=]A,B", "Codes that get lines of their own, in one column or in all.")
    ] = None,
    candidates: Annotated[
        list[str] | None,
        _many("COLUMN=A,B", "The only cuts that a column may have; or the word boosting, for those of 100 stumps."),
    ] = None,
    closed: Annotated[
        str | None, Option(metavar="SIDE", help="right, the default, writes age > 64; left, age >= 65.")
    ] = None,
    max_rules: Annotated[
        str, Option(metavar="N", help="The most rules and ramps, or auto, or none for no limit.")
    ] = "20",
    max_features: Annotated[int | None, Option(metavar="N", help="The most columns that the model may use.")] = None,
    max_conditions: Annotated[int, Option(metavar="N", help="2 allows rules that join two conditions.")] = 1,
    false_discovery: Annotated[
        str | None,
        Option(metavar="RATE", help="The screen's rate of false features, 0.1 by default; none admits all."),
    ] = None,
    include: Annotated[list[str] | None, _many("COLUMN", "A column that must have a line.")] = None,
    rule_cost: Annotated[float | None, Option(metavar="X", help="The log-likelihood that a rule must gain.")] = None,
    min_support: Annotated[float | None, Option(metavar="X", help="The least weight on each side of a rule.")] = None,
    ridge: Annotated[
        float | None, Option(metavar="X", help="How much to shrink the coefficients; 0 for not at all.")
    ] = None,
    max_l1: Annotated[float | None, Option(metavar="X", help="A limit on the coefficients' L1 norm.")] = None,
    max_l2: Annotated[float | None, Option(metavar="X", help="A limit on the coefficients' L2 norm.")] = None,
    groups: Annotated[
        str,
        Option(
            metavar="COLUMN",
            help="Says which rows are of one customer or patient; auto takes an identifier that repeats, none nothing.",
        ),
    ] = "auto",
    sample_weight: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None,
    weight_kind: Annotated[
        str | None,
        Option(
            metavar="WORD",
            help="copies, if a weight counts rows; sampling, if each row is one observation; or auto, the default.",
        ),
    ] = None,
    class_weight: Annotated[list[str] | None, _many("CLASS=X", "A class's weight; or the word balanced.")] = None,
    exposure: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Such as years at risk, which scale the mean. The default loss becomes poisson."),
    ] = None,
    offset: Annotated[str | None, Option(metavar="COLUMN", help="Added to the score as it is.")] = None,
    event: Annotated[
        str | None, Option(metavar="COLUMN", help="Fit a survival model. This says how each row's follow-up ended.")
    ] = None,
    censored: flags.Censored = None,
    entry: flags.Entry = None,
    strata: flags.Strata = None,
    horizons: flags.Horizons = None,
    linear: Annotated[
        bool, Option("--linear", help="Fit a coefficient for each column or level, and not rules.")
    ] = False,
    bounds: Annotated[
        list[str] | None,
        _many("COLUMN=LOW,HIGH", "Bounds on a coefficient, not on its multiplier; one may be empty."),
    ] = None,
    total: Annotated[
        list[str] | None,
        Option(
            "--sum",
            metavar="A,B=X",
            help="These columns' coefficients add up to X, or lie in LOW,HIGH. Repeatable.",
        ),
    ] = None,
    intercept: Annotated[bool, Option(help="Whether there is an intercept.")] = True,
    quantile: Annotated[
        float | None, Option(metavar="X", help="Which one the quantile loss predicts; 0.5 by default.")
    ] = None,
    delta: Annotated[float | None, Option(metavar="X", help="The error beyond which the huber loss is linear.")] = None,
    power: Annotated[
        float | None, Option(metavar="X", help="The tweedie loss's variance power; 1.5 by default.")
    ] = None,
    margin: Annotated[float | None, Option(metavar="X", help="The hinge loss's margin; 1 by default.")] = None,
    holdout: Annotated[
        float,
        Option(metavar="SHARE", help="The share of rows kept out of a first fit, to measure quality; 0 for none."),
    ] = 0.2,
    sizes: Annotated[bool, Option("--sizes", help="Also print the held-out quality of each smaller size.")] = False,
    random_state: Annotated[int, Option(metavar="N", help="For the hold-out and for cross-validation.")] = 0,
    n_jobs: Annotated[
        int | None, Option(metavar="N", help="Threads. The default is OMP_NUM_THREADS, or all cores.")
    ] = None,
    stream: flags.Stream = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster there.")] = None,
    reading: Any,
) -> None:
    """Fit a model to a table, and print it with its quality on held-out rows."""
    from icpath.cli import inputs
    from icpath.cli.fit import fit_options, tasks, training, training_rows
    from icpath.editing.held_out import check_share
    from icpath.model.records import Source
    from icpath.review.outcomes.metrics import no_better_than_constant
    from icpath.rule_model import RuleModel
    from icpath.solver.settings import ICP

    check_output(output, [data])
    check_share(holdout)
    if horizons and event is None:
        raise InputError("--horizon applies only with --event.")
    options: dict[str, Any] = {
        "max_features": max_features,
        "closed": closed,
        "groups": groups,
        "weight_kind": weight_kind,
        "pos_label": positive,
        "class_weight": class_weight or None,
        "offset": offset,
        "exposure": exposure,
        "censored": censored or None,
        "entry": entry,
        "strata": strata,
        "quantile": quantile,
        "delta": delta,
        "power": power,
        "margin": margin,
        "ridge": ridge,
        "rule_cost": rule_cost,
        "min_support": min_support,
        "max_l1": max_l1,
        "max_l2": max_l2,
        "random_state": check_count("--random-state", random_state),
        "n_jobs": n_jobs,
    }
    options = {name: value for name, value in options.items() if value is not None}
    for_rules: dict[str, object] = {
        "--max-rules": max_rules != "20",
        "--max-conditions": max_conditions != 1,
        "--candidates": candidates,
        "--sizes": sizes,
        "--closed": closed,
        "--slopes": slopes or slope,
    }
    for_rules |= {
        "--rule-cost": rule_cost is not None,
        "--stream": stream,
        "--scheduler": scheduler,
    }
    for_rules |= {"--false-discovery": false_discovery, "--include": include}
    if slopes and slope:
        raise InputError("Give --slopes for every column, or --slope for some, but not both.")
    for_linear = {"--bounds": bounds, "--sum": total, "--no-intercept": not intercept}
    if misplaced := [flag for flag, given in (for_rules if linear else for_linear).items() if given]:
        raise InputError(f"{misplaced[0]} {'does not apply' if linear else 'applies only'} with --linear.")
    options |= (
        {"fit_intercept": intercept}
        if linear
        else {"max_rules": fit_options.size(max_rules), "max_conditions": max_conditions}
    )
    file = inputs.training_file(data, reading, target, event, sample_weight, offset, exposure, entry, strata)
    with training_rows.open_rows(file, False if linear else stream, scheduler, sys.stderr.isatty()) as rows:
        given = tasks.TaskFlags(target, event, sample_weight, task, loss, order, drop, linear)
        chosen = tasks.choose_task(file, rows, given, options)
        options, features, sample_weight = chosen.options, chosen.features, chosen.weight
        options |= fit_options.feature_options(
            {name: rows.schema[name] for name in features}, directions, categorical_features, special_values, candidates
        )
        if slopes or slope:
            options["slopes"] = flags.column_list("--slope", slope, features) or True
        if include:
            options["include"] = flags.column_list("--include", include, features)
        if false_discovery is not None:
            options["false_discovery"] = (
                None if false_discovery.lower() == "none" else flags.number("--false-discovery", false_discovery)
            )
        options["special_values"] = inputs.with_declared_codes(file, features, options["special_values"])
        if linear:
            del options["candidates"]
            options |= fit_options.linear_options(features, bounds, total)
        if sys.stderr.isatty() and not isinstance(rows, training_rows.InMemory):
            options["solver"] = ICP(verbose=True)
        selection = replace(chosen.selection, seed=random_state, share=holdout)
        trained, by_size = training.train(
            rows, selection, chosen.labelled, chosen.kind(**options), sample_weight, sizes, horizons or None
        )

    findings, needed = file.findings, (*trained.model.columns, *trained.model.target.columns, sample_weight, "")
    formats = tuple((name, form) for name, form in findings.formats.items() if name in needed)
    headless = () if findings.has_header else tuple(rows.schema)
    model = replace(
        trained.model,
        source=Source(headless, formats, (*reading.missing, *findings.stray_words), sample_weight),
    )
    if output is not None:
        RuleModel(model).save(output)
    say(tasks.describe_task(model, chosen.reason))
    verdict = trained.held_out and no_better_than_constant(trained.held_out, trained.quality)
    if as_json:
        held_out = trained.held_out and {
            "rows": len(trained.held_out.target),
            "base_rate": trained.base_rate(),
            "quality": trained.quality,
            "verdict": verdict,
            "sizes": by_size,
        }
        print_json({"task": trained.task, **summary(model), "fitted_rows": model.training.rows, "held_out": held_out})
    else:
        print(*filter(None, [verdict, RuleModel(model), trained.account(by_size)]), sep="\n\n")
    say(f"Saved as {output}." if output else "To save the model, add -o FILE.")
