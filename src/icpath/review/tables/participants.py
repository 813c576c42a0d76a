"""Who is in each sample: medians and quartiles, counts and shares, and what is missing."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from icpath.arrays import Floats
from icpath.model.conditions import level_text, name_text
from icpath.model.table.figures import percent_text
from icpath.review.results import Figure, Section
from icpath.tables.columns import Column, Level, Numbers

_MOST_LEVELS = 10  # beyond which the rarest are pooled
_FEW_NUMBERS = 5  # so few are counted one by one


@dataclass(frozen=True)
class DescribedColumn:
    """One column in each sample that has it, by the sample's name, and any `codes` that stand for no measurement."""

    name: str
    columns: Mapping[str, Column]
    codes: Sequence[float] = ()


@dataclass(frozen=True)
class _Summary:
    """What one cell says, and the mean and the variance from which samples are compared."""

    text: str = ""
    mean: float = math.nan
    variance: float = math.nan


def _count(count: float, total: float) -> _Summary:
    share = count / total
    return _Summary(f"{count:,.0f} ({percent_text(share)})", share, share * (1 - share))


def _quartiles(values: Floats, copies: Floats) -> _Summary:
    if not len(values):
        return _Summary()
    if (copies == 1).all():
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
    else:
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], weights=copies, method="inverted_cdf")
    low, median, high = (f"{each:,.3g}" if abs(each) < 100 else f"{each:,.0f}" for each in quartiles.tolist())
    mean = float(np.average(values, weights=copies))
    return _Summary(f"{median} ({low} to {high})", mean, float(np.average((values - mean) ** 2, weights=copies)))


def _measurements(own: DescribedColumn, copies: Mapping[str, Floats]) -> dict[str, dict[str, _Summary]]:
    found: dict[str, dict[str, _Summary]] = defaultdict(dict)
    for sample, column in own.columns.items():
        assert isinstance(column, Numbers)
        values, counts = column.values.astype(float), copies[sample]
        is_measured = np.isfinite(values) & ~np.isin(values, own.codes)
        found[""][sample] = _quartiles(values[is_measured], counts[is_measured])
        for code in own.codes:
            found[f"code {level_text(code)}"][sample] = _count(counts[values == code].sum(), counts.sum())
    return found


def _categories(own: DescribedColumn, copies: Mapping[str, Floats]) -> dict[str, dict[str, _Summary]]:
    """Of a flag, only those who have it."""
    counts, overall = {}, Counter[Level]()
    for sample, column in own.columns.items():
        levels = column.as_levels()
        sums = np.bincount(levels.codes + 1, copies[sample], len(levels.levels) + 1)[1:]
        counts[sample] = {level: count for level, count in zip(levels.levels, sums.tolist(), strict=True) if count}
        overall.update(counts[sample])
    common = {level for level, _ in overall.most_common(_MOST_LEVELS)}
    kept = [level for level in overall if level in common]
    if not getattr(column, "ordered", False):
        kept.sort(key=lambda level: (isinstance(level, str), level))
    groups = {level_text(level): [level] for level in kept}
    if len(overall) > len(kept):
        groups["other"] = [level for level in overall if level not in common]
    if set(overall) <= {0, 1}:
        groups = {"yes": [1]}
    return {
        text: {
            name: _count(sum(each.get(level, 0) for level in group), copies[name].sum())
            for name, each in counts.items()
        }
        for text, group in groups.items()
    }


def _summaries(own: DescribedColumn, copies: Mapping[str, Floats]) -> dict[str, dict[str, _Summary]]:
    """By what each row of the table is of, and then by sample."""
    numbers = [each.values[~each.missing()] for each in own.columns.values() if isinstance(each, Numbers)]
    is_measured = len(numbers) == len(own.columns) and len(np.unique(np.concatenate(numbers))) > _FEW_NUMBERS
    found = _measurements(own, copies) if is_measured else _categories(own, copies)
    missing = {
        name: _count(copies[name][each.missing()].sum(), copies[name].sum()) for name, each in own.columns.items()
    }
    if any(each.mean for each in missing.values()):
        found["value missing"] = missing
    return found


def _standardised_difference(first: _Summary, other: _Summary) -> str:
    """Austin (2009): the difference of the means, over the root of the mean of the two variances."""
    spread = math.sqrt((first.variance + other.variance) / 2)
    return f"{(other.mean - first.mean) / spread:+z.2f}" if spread > 0 else ""


def _rows(own: DescribedColumn, copies: Mapping[str, Floats]) -> Iterator[dict[str, object]]:
    first, *others = copies
    for place, (text, by_sample) in enumerate(_summaries(own, copies).items()):
        cells = defaultdict(_Summary, by_sample)
        row: dict[str, object] = {"characteristic": "" if place else name_text(own.name), " ": text}
        row |= {f"{name}\nn = {each.sum():,.0f}": Figure(cells[name].text) for name, each in copies.items()}
        yield row | {f"SMD\n{name}": Figure(_standardised_difference(cells[first], cells[name])) for name in others}


def participant_section(characteristics: Sequence[DescribedColumn], copies: Mapping[str, Floats]) -> Section:
    """`copies` has, by sample, how many participants each row stands for."""
    note = "Figures are the median (quartiles) of the known values, or n (% of all participants)."
    if len(copies) > 1:
        note += f" SMD is the standardised mean difference from the {next(iter(copies))} sample."
    return Section("Characteristics", [row for each in characteristics for row in _rows(each, copies)], note)
