"""``icpath fit``."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

from typer import Option

from icpath.cli import flags
from icpath.cli.printing import check_output, print_json, say, summary
from icpath.errors import InputError, check_count, warn_of_missing_targets


def _many(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"{text} Repeatable.")


@flags.reads_table
def fit(
    *,
    data: flags.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="What to predict.")],
    output: flags.Output = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class that a higher score means.")] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="classification or regression. By default the target tells.")
    ] = None,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="log_loss, hinge, squared_error, absolute_error, quantile, huber, poisson, gamma or tweedie.",
        ),
    ] = None,
    linear: Annotated[
        bool, Option("--linear", help="Fit a coefficient for each column or level, and not rules.")
    ] = False,
    bounds: Annotated[
        list[str] | None,
        _many("COLUMN=LOW,HIGH", "With --linear, bounds on a coefficient, not on its multiplier; one may be empty."),
    ] = None,
    total: Annotated[
        list[str] | None,
        Option(
            "--sum",
            metavar="A,B=X",
            help="With --linear, these columns' coefficients add up to X, or lie in LOW,HIGH. Repeatable.",
        ),
    ] = None,
    intercept: Annotated[bool, Option(help="With --linear, whether there is an intercept.")] = True,
    max_rules: Annotated[
        str, Option(metavar="N", help="The most rules and ramps, or auto, or none for no limit.")
    ] = "20",
    max_features: Annotated[int | None, Option(metavar="N", help="The most columns that the model may use.")] = None,
    max_conditions: Annotated[int, Option(metavar="N", help="2 allows pair rules.")] = 1,
    slopes: Annotated[bool, Option("--slopes", help="Allow ramps on every number and date.")] = False,
    slope: Annotated[list[str] | None, _many("COLUMN", "Allow ramps on this column.")] = None,
    directions: Annotated[
        list[str] | None,
        _many("[COLUMN=]WORD", "increasing, decreasing, monotone, peak, valley, convex, concave, free or auto."),
    ] = None,
    false_discovery: Annotated[
        str | None, Option(metavar="RATE", help="The screen's share of false features, 0.1 by default; none lifts it.")
    ] = None,
    include: Annotated[list[str] | None, _many("COLUMN", "A column that must have a line.")] = None,
    drop: Annotated[list[str] | None, _many("COLUMN", "A column to leave out.")] = None,
    categorical_features: Annotated[list[str] | None, _many("COLUMN", "A column whose numbers are codes.")] = None,
    order: Annotated[list[str] | None, _many("COLUMN=A,B,C", "The order of a column's levels.")] = None,
    special_values: Annotated[
        list[str] | None, _many("[COLUMN=]A,B", "Codes that get lines of their own, in one column or in all.")
    ] = None,
    candidates: Annotated[
        list[str] | None, _many("COLUMN=A,B", "The only cut points of a column; or boosting.")
    ] = None,
    closed: Annotated[
        str | None, Option(metavar="SIDE", help="right, the default, writes age > 64; left, age >= 65.")
    ] = None,
    sample_weight: Annotated[str | None, Option(metavar="COLUMN", help="Weights; see --weight-kind.")] = None,
    weight_kind: Annotated[
        str | None,
        Option(metavar="WORD", help="copies; or sampling, if each row is one observation whatever its weight."),
    ] = None,
    class_weight: Annotated[list[str] | None, _many("CLASS=X", "A class's weight; or balanced.")] = None,
    offset: Annotated[str | None, Option(metavar="COLUMN", help="Added to the score as it is.")] = None,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="Its logarithm is the offset. The loss becomes poisson.")
    ] = None,
    quantile: Annotated[float | None, Option(metavar="X", help="Of the quantile loss.")] = None,
    delta: Annotated[float | None, Option(metavar="X", help="Of the huber loss.")] = None,
    power: Annotated[float | None, Option(metavar="X", help="Of the tweedie loss.")] = None,
    margin: Annotated[float | None, Option(metavar="X", help="Of the hinge loss.")] = None,
    ridge: Annotated[float | None, Option(metavar="X", help="Shrinkage of the coefficients.")] = None,
    rule_cost: Annotated[float | None, Option(metavar="X", help="The log-likelihood that a rule must gain.")] = None,
    min_support: Annotated[float | None, Option(metavar="X", help="The least weight on each side of a rule.")] = None,
    max_l1: Annotated[float | None, Option(metavar="X", help="A limit on the coefficients' L1 norm.")] = None,
    max_l2: Annotated[float | None, Option(metavar="X", help="A limit on their L2 norm.")] = None,
    holdout: Annotated[float, Option(metavar="SHARE", help="The rows on which quality is measured; 0 for none.")] = 0.2,
    sizes: Annotated[bool, Option("--sizes", help="Also print the held-out quality of each smaller size.")] = False,
    random_state: Annotated[int, Option(metavar="N", help="For the hold-out and for cross-validation.")] = 0,
    n_jobs: Annotated[int | None, Option(metavar="N", help="Threads. The default is all cores.")] = None,
    stream: flags.Stream = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster there.")] = None,
    as_json: flags.AsJson = False,
    reading: Any,
) -> None:
    """Fit a model to a table, and print it with its quality on held-out rows."""
    from icpath.cli import inputs, training, training_rows
    from icpath.estimators.linear import ICPLinearClassifier, ICPLinearRegressor
    from icpath.estimators.rules import ICPRuleClassifier, ICPRuleRegressor
    from icpath.losses.choice import LOSSES
    from icpath.model.records import Source
    from icpath.review.metrics import no_better_than_constant
    from icpath.rule_model import RuleModel
    from icpath.solver.settings import ICP

    check_output(output, [data])
    if not 0 <= holdout <= 0.9:
        raise InputError(f"--holdout must be a share from 0 to 0.9, not {holdout:g}.")
    options: dict[str, Any] = {
        "max_features": max_features,
        "closed": closed,
        "weight_kind": weight_kind,
        "pos_label": positive,
        "class_weight": class_weight or None,
        "offset": offset,
        "exposure": exposure,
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
    for_rules |= {"--false-discovery": false_discovery, "--include": include, "--weight-kind": weight_kind}
    if slopes and slope:
        raise InputError("Give --slopes for every column, or --slope for some, but not both.")
    for_linear = {"--bounds": bounds, "--sum": total, "--no-intercept": not intercept}
    if misplaced := [flag for flag, given in (for_rules if linear else for_linear).items() if given]:
        raise InputError(f"{misplaced[0]} {'does not apply' if linear else 'applies only'} with --linear.")
    options |= (
        {"fit_intercept": intercept} if linear else {"max_rules": _size(max_rules), "max_conditions": max_conditions}
    )
    file = inputs.training_file(data, reading, target, sample_weight, offset, exposure)
    with training_rows.open_rows(file, False if linear else stream, scheduler, sys.stderr.isatty()) as rows:
        target = flags.column("--target", target, rows.schema)
        sample_weight = sample_weight and flags.column("--sample-weight", sample_weight, rows.schema)
        for role in options.keys() & {"offset", "exposure"}:
            options[role] = flags.column(f"--{role}", options[role], rows.schema)
        roles = {"--target": target, "--sample-weight": sample_weight}
        roles |= {"--offset": options.get("offset"), "--exposure": options.get("exposure")}
        columns, features = _columns(list(rows.schema), roles, drop)
        found = training.TargetSummary.of(rows, target)
        inputs.tell(file, found.rows, len(rows.schema))
        if found.rows == found.missing:
            raise InputError(f"No row has a value for the target {target!r}.")
        warn_of_missing_targets(target, found.missing)

        options["loss"], reason = training.guess_loss(found, task, loss, options)
        classifies = LOSSES[options["loss"]].classifies
        estimators: Any = (ICPLinearRegressor, ICPLinearClassifier) if linear else (ICPRuleRegressor, ICPRuleClassifier)
        estimator = estimators[classifies]
        if strangers := [name for name in options if name not in estimator().get_params()]:
            flag = "positive" if strangers[0] == "pos_label" else strangers[0].replace("_", "-")
            raise InputError(f"--{flag} does not apply to the {options['loss']} loss.")
        options |= _class_options(positive, class_weight, found.values)
        options |= _feature_options(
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
            options |= _linear_options(features, bounds, total)
        if sys.stderr.isatty() and not isinstance(rows, training_rows.InMemory):
            options["solver"] = ICP(verbose=True)
        selection = training_rows.Selection(
            columns, target, classifies, _lists("--order", order, features), random_state, holdout
        )
        trained, by_size = training.train(
            rows, selection, found.rows - found.missing, partial(estimator, **options), sample_weight, sizes
        )

    findings, needed = file.findings, (*trained.model.columns, target, sample_weight, "")
    formats = tuple((name, form) for name, form in findings.formats.items() if name in needed)
    headless = () if findings.has_header else tuple(rows.schema)
    model = replace(
        trained.model, source=Source(headless, formats, (*reading.missing, *findings.stray_words), sample_weight)
    )
    if output is not None:
        RuleModel(model).save(output)
    say(training.describe_task(model, reason))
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


def _size(text: str) -> int | str | None:
    if text.lower() in ("auto", "none"):
        return None if text.lower() == "none" else "auto"
    if not text.isdecimal():
        raise InputError(f"--max-rules takes a whole number, auto or none, not {text!r}.")
    return int(text)


def _columns(names: list[str], roles: Mapping[str, str | None], drop: list[str] | None) -> tuple[list[str], list[str]]:
    """The columns that the fit gets, and those of them that are features."""
    taken = dict.fromkeys(flags.column_list("--drop", drop, names), "--drop")
    for flag, name in roles.items():
        if name is not None and taken.setdefault(flags.column(flag, name, names), flag) != flag:
            raise InputError(f"{name!r} cannot be given to both {taken[name]} and {flag}.")
    return [name for name in names if taken.get(name) != "--drop"], [name for name in names if name not in taken]


def _lists(flag: str, given: list[str] | None, columns: Any) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, items in (flags.named(flag, text, columns, "=", "COLUMN=A,B") for text in given or ()):
        found[name] = list(dict.fromkeys([*found.get(name, []), *map(str.strip, items.split(","))]))
    return found


def _class_options(positive: str | None, class_weight: list[str] | None, labels: Any) -> dict[str, Any]:
    options: dict[str, Any] = {} if positive is None else {"pos_label": flags.level(positive, labels)}
    if class_weight == ["balanced"]:
        options["class_weight"] = "balanced"
    elif class_weight:
        pairs = (text.rpartition("=") for text in class_weight)
        options["class_weight"] = {
            flags.level(label, labels): flags.number("--class-weight", weight) for label, _, weight in pairs
        }
    return options


def _feature_options(
    schema: Mapping[str, Any],
    directions: list[str] | None,
    categorical: list[str] | None,
    special: list[str] | None,
    candidates: list[str] | None,
) -> dict[str, Any]:
    def typed(flag: str, given: list[str] | None) -> dict[str, list[Any]]:
        return {
            name: [flags.number(flag, item) if schema[name].is_numeric() else item for item in items]
            for name, items in _lists(flag, given, schema).items()
        }

    codes = typed("--special-values", [text for text in special or () if "=" in text])
    for_all = [item.strip() for text in special or () if "=" not in text for item in text.split(",")]
    numbers = [flags.number("--special-values", item) for item in for_all]
    for name in schema if for_all else ():
        if schema[name].is_numeric():
            codes[name] = [*codes.get(name, []), *numbers]
    return {
        "directions": _directions(directions or [], schema),
        "categorical_features": flags.column_list("--categorical-features", categorical, schema) or None,
        "special_values": codes or None,
        "candidates": candidates[0]
        if candidates in (["bins"], ["boosting"])
        else typed("--candidates", candidates) or "bins",
    }


def _linear_options(features: list[str], bounds: list[str] | None, totals: list[str] | None) -> dict[str, Any]:
    from icpath.solver.declared import LinearConstraint

    def ends(flag: str, text: str) -> list[float | None]:
        found = [flags.number(flag, each) if each.strip() else None for each in text.split(",")]
        if len(found) > 2 or found == [None]:
            raise InputError(f"{flag} takes one number or LOW,HIGH after the equals sign, not {text!r}.")
        return [found[0], found[-1]]

    named = (flags.named("--bounds", text, features, "=", "COLUMN=LOW,HIGH") for text in bounds or ())
    constraints = []
    for names, _, value in (text.rpartition("=") for text in totals or ()):
        if not names:
            raise InputError(f"--sum takes A,B=X, not {value!r}.")
        chosen = flags.column_list("--sum", [names], features)
        constraints.append(LinearConstraint(dict.fromkeys(chosen, 1), *ends("--sum", value)))
    return {
        "bounds": {name: ends("--bounds", text) for name, text in named} or None,
        "constraints": constraints or None,
    }


def _directions(given: list[str], columns: Any) -> Any:
    def word(text: str) -> Any:
        return {"+1": 1, "1": 1, "0": 0, "-1": -1}.get(text.strip(), text.strip())

    if len(given) == 1 and "=" not in given[0]:
        return word(given[0])
    found: dict[str, Any] = {}
    while given:
        name, rest = flags.named(
            "--directions", given[0].lstrip(), columns, "=", "one word for all columns, or COLUMN=WORD"
        )
        first, _, more = rest.partition(",")
        if found.setdefault(name, word(first)) != word(first):
            raise InputError(f"--directions gives {name!r} two directions.")
        given = [more] * bool(more) + given[1:]
    return found or "auto"
