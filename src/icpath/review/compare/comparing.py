"""Two models, line by line and on data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from icpath.errors import InputError, check_number
from icpath.model.survival import horizons_of
from icpath.model.table.presenting import with_horizons
from icpath.model.table.risks import check_cutoff
from icpath.review.compare import tariffs
from icpath.review.compare.answer import quality_of_both
from icpath.review.compare.line_comparison import check_comparable, line_section
from icpath.review.compare.line_shares import WeightedRows
from icpath.review.compare.scoring import scored_twice
from icpath.review.compare.shifts import shift_section
from icpath.review.compare.swap_sets import swap_sets
from icpath.review.outcomes.kinds import Rates, kind_of
from icpath.review.outcomes.lorenz import lorenz_table
from icpath.review.outcomes.survival import at_horizons
from icpath.review.results import Result, Section, result_of
from icpath.rule_model import RuleModel, unwrap

_NO_OUTCOMES = "Only rows with outcomes can show which model is better."


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """What `compare` found. Print it for a summary. A table that does not apply is None.

    Attributes
    ----------
    summary : str
        Which model is better, by how much, and whether that is clear. Without outcomes, how many lines differ.
    lines : DataFrame or None
        Lines fine enough for both models, with the ``first`` and the ``second`` one's score. With ramps,
        those are at a line's lower end, and where either slopes, ``first_end`` and ``second_end`` are at
        its upper end. A pair's ramp is given at its full value. Two points models also have ``first_points``
        and ``second_points``. With rows, a line of one feature has its ``share`` of them. It holds every line, also
        those that are not printed.
    shifts : DataFrame or None
        With rows: how far their scores or points move, and what share of them changes class or sides.
    quality : DataFrame or None
        With labelled rows: each metric of both models, and the 95% interval of its difference. A tariff's
        "ordered Gini" has the other's prices as its base.
    sides : DataFrame or None
        With `cutoff` or `accept`: the rows that both, one or neither accept, and any ``observed`` outcome among them.
    cutoffs : DataFrame or None
        Where each ``side`` has its own: the ``cutoff``, the ``share`` that it accepts, and their ``observed`` outcome.
    dislocation : DataFrame or None
        For tariffs: the share of the rows in each band of ``change`` in price.
    double_lift, lorenz : DataFrame or None
        For tariffs on labelled rows: both against the outcomes, in the order of the second's price over the first's.
    """

    lines: pl.DataFrame | None = None
    shifts: pl.DataFrame | None = None
    quality: pl.DataFrame | None = None
    sides: pl.DataFrame | None = None
    cutoffs: pl.DataFrame | None = None
    dislocation: pl.DataFrame | None = None
    double_lift: pl.DataFrame | None = None
    lorenz: pl.DataFrame | None = None
    summary: str = ""


def compare(
    first: RuleModel | str,
    second: RuleModel,
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    cutoff: float | None = None,
    accept: float | None = None,
    horizons: Iterable[float] | float | None = None,
) -> Comparison:
    """Set two models of the same target side by side. Differences are the second less the first.

    Parameters
    ----------
    first : RuleModel or column
        A column of `X` holds the present predictions (each row's price, or its probability of `pos_label`), or any
        other score, whichever way it runs. Rows in which it is missing are left out.
    second : RuleModel
    X, y, sample_weight : optional
        As for `fit`. The default for `y` is the column named like the first model's target, if
        there is one.
    cutoff : float, optional
        For two classes, shows who changes sides there. It is a score, or a number of points if either model has them.
        A column that holds no predictions is cut where it accepts as many.
    accept : float, optional
        In place of `cutoff`, the share of the rows that each side accepts, at a cut-off of its own.
    horizons : list of float, optional
        For survival models, the times by which their risks are checked. The default is the second's own.
    """
    if isinstance(second, str):
        raise InputError(f"Only the first side may be a column. Put {second!r} first, and the model second.")
    later = unwrap(second)
    if accept is not None and (cutoff is not None or check_number("accept", accept, above=0) >= 1):
        raise InputError("accept must be a share between 0 and 1, such as 0.7, and takes the place of cutoff.")
    if isinstance(first, str):
        later.require("outcomes")
        column, earlier = first, replace(later, points=None)  # a column is judged as the second model would be
    else:
        column, earlier = None, unwrap(first)
        if ("outcomes" in earlier.lacks) != ("outcomes" in later.lacks):
            earlier.require("outcomes")
            later.require("outcomes")
        check_comparable(earlier, later)
    later = with_horizons(later, horizons)
    if later.baselines:
        earlier = at_horizons(earlier, horizons_of(later))
    check_cutoff(earlier if earlier.points else later, cutoff)
    if X is None:
        if any(each is not None for each in (y, sample_weight, cutoff, accept, horizons, column)):
            raise InputError("y, sample_weight, cutoff, accept, horizons and a column for a model all need the rows X.")
        every_line, count = line_section(earlier, later, None)
        summary = f"{count} {_NO_OUTCOMES}"
        return result_of(Comparison, {"answer": Section("", note=summary), "lines": every_line}, summary=summary)
    scored = scored_twice(earlier, later, column, X, y, sample_weight)
    both, is_tariff = scored.outcomes, kind_of(later) is Rates and not scored.is_order_alone
    swaps = swap_sets(scored, cutoff, accept)
    lines, count = None, ""
    if column is None:
        lines, count = line_section(earlier, later, WeightedRows(scored.table, scored.weight))
    quality, summary = None, f"{count} {_NO_OUTCOMES}".strip()
    if both:
        quality, summary = quality_of_both(both, scored.is_order_alone)
        if scored.fitted:
            summary += f" These rows flatter the {' and the '.join(scored.fitted)}, having been used in fitting."
    sections = {
        "answer": Section("", note=summary),
        **scored.caveats(),
        "quality": quality,
        **swaps,
        "shifts": None if scored.is_order_alone else shift_section(scored, cutoff, bool(swaps)),
        "double_lift": tariffs.double_lift(*both) if is_tariff and both else None,
        "dislocation": tariffs.dislocation(scored.before, scored.after, scored.weight) if is_tariff else None,
        "lines": lines,
    }
    lorenz = lorenz_table(both[1], both[0].expected(0)) if is_tariff and both else None
    return result_of(Comparison, sections, lorenz=lorenz, summary=summary)
