"""The flags of ``icpath fit``."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from typer import Option

from icpath.cli import flags
from icpath.cli.flags import Column, Columns, Count, Name, Number
from icpath.errors import InputError


class FitFlags(NamedTuple):
    """A flag that is named as an option of the fit is passed on to it."""

    data: flags.Data
    target: Annotated[str, Option(metavar="COLUMN", help="What to predict; with --event, the follow-up time.")]
    output: flags.Output = None
    pos_label: Annotated[
        str | None,
        Option(
            "--positive", metavar="CLASS", help="The class that a higher score means, or the value that is the event."
        ),
    ] = None
    drop: flags.Drop = None
    task: Annotated[Name, "classification or regression. By default it is guessed from the target."] = None
    loss: Annotated[
        Name, "log_loss, hinge, ordinal, squared_error, absolute_error, quantile, huber, poisson, gamma or tweedie."
    ] = None
    as_json: flags.AsJson = False
    directions: Annotated[
        list[str] | None,
        Option(
            metavar="[COLUMN=]WORD",
            help="How the score must move with one column, or all: increasing, decreasing, monotone, peak, valley, "
            "convex, concave, free, or auto for the signs that the data show. Repeatable.",
        ),
    ] = None
    slopes: Annotated[bool, Option("--slopes", help="Let every number and date have ramps, as well as steps.")] = False
    slope: Annotated[Columns, "Let only this column have ramps. Repeatable."] = None
    categorical_features: Annotated[Columns, "A column whose numbers are codes. Repeatable."] = None
    order: flags.Order = None
    special_values: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]A,B", help="Codes that get lines of their own, in one column or in all. Repeatable."),
    ] = None
    candidates: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=A,B",
            help="The only cuts that a column may have; or the word boosting, for those of 100 stumps. Repeatable.",
        ),
    ] = None
    closed: Annotated[
        str | None, Option(metavar="SIDE", help="right, the default, writes age > 64; left, age >= 65.")
    ] = None
    max_rules: Annotated[str, Option(metavar="N", help="The most rules and ramps, or auto, or none for no limit.")] = (
        "20"
    )
    max_features: Annotated[Count, "The most columns that the model may use."] = None
    max_conditions: Annotated[int, Option(metavar="N", help="2 allows rules that join two conditions.")] = 1
    pairs: Annotated[
        list[str] | None, Option(metavar="A,B", help="Two columns that a rule may join; no others may. Repeatable.")
    ] = None
    false_discovery: Annotated[
        str | None,
        Option(metavar="RATE", help="The screen's rate of false features, 0.1 by default; none admits all."),
    ] = None
    include: Annotated[Columns, "A column that must have a line. Repeatable."] = None
    rule_cost: Annotated[Number, "The log-likelihood that a rule must gain."] = None
    min_support: Annotated[Number, "The least weight on each side of a rule."] = None
    ridge: Annotated[Number, "How much to shrink the coefficients; 0 for not at all."] = None
    max_l1: Annotated[Number, "A limit on the coefficients' L1 norm."] = None
    max_l2: Annotated[Number, "A limit on the coefficients' L2 norm."] = None
    groups: Annotated[
        str,
        Option(
            metavar="COLUMN",
            help="Says which rows are of one customer or patient; auto takes an identifier that repeats, none nothing.",
        ),
    ] = "auto"
    sample_weight: Annotated[Column, "Each row's weight."] = None
    weight_kind: Annotated[
        str | None,
        Option(
            metavar="WORD",
            help="copies, if a weight counts rows; sampling, if each row is one observation; or auto, the default.",
        ),
    ] = None
    class_weight: Annotated[
        list[str] | None, Option(metavar="CLASS=X", help="A class's weight; or the word balanced. Repeatable.")
    ] = None
    exposure: Annotated[Column, "Such as years at risk, which scale the mean. The default loss becomes poisson."] = None
    offset: Annotated[Column, "Added to the score as it is."] = None
    event: Annotated[Column, "Fit a survival model. This says how each row's follow-up ended."] = None
    censored: flags.Censored = None
    entry: flags.Entry = None
    strata: flags.Strata = None
    horizons: flags.Horizons = None
    linear: Annotated[bool, Option("--linear", help="Fit a coefficient for each column or level, and not rules.")] = (
        False
    )
    bounds: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=LOW,HIGH",
            help="Bounds on a coefficient, not on its multiplier; one may be empty. Repeatable.",
        ),
    ] = None
    total: Annotated[
        list[str] | None,
        Option(
            "--sum",
            metavar="A,B=X",
            help="These columns' coefficients add up to X, or lie in LOW,HIGH. Repeatable.",
        ),
    ] = None
    fit_intercept: Annotated[bool, Option("--intercept/--no-intercept", help="Whether there is an intercept.")] = True
    quantile: Annotated[Number, "Which one the quantile loss predicts; 0.5 by default."] = None
    delta: Annotated[Number, "The error beyond which the huber loss is linear."] = None
    power: Annotated[Number, "The tweedie loss's variance power; 1.5 by default."] = None
    cap: Annotated[Number, "Cap large losses here, and load the excess back; for gamma or tweedie."] = None
    margin: Annotated[Number, "The hinge loss's margin; 1 by default."] = None
    holdout: Annotated[
        float,
        Option(metavar="SHARE", help="The share of rows kept out of a first fit, to measure quality; 0 for none."),
    ] = 0.2
    sizes: Annotated[bool, Option("--sizes", help="Also print the held-out quality of each smaller size.")] = False
    random_state: Annotated[int, Option(metavar="N", help="For the hold-out and for cross-validation.")] = 0
    n_jobs: Annotated[Count, "Threads. The default is OMP_NUM_THREADS, or all cores."] = None
    stream: flags.Stream = None
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on the Dask cluster there.")] = None

    def refuse(self, names: Iterable[str], why: str) -> None:
        """Raise an error if any of these flags was given."""
        for name in names:
            if getattr(self, name) != self._field_defaults[name]:
                raise InputError(f"{flags.spelling(name)} {why}.")
