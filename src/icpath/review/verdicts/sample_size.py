"""Whether a model was developed on enough participants, by Riley and others (BMJ 2020;368:m441)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from icpath.editing.searched_columns import searched_features
from icpath.errors import counted
from icpath.model.survival import has_competing
from icpath.review.outcomes.base import Outcomes
from icpath.review.results import Section
from icpath.review.statistics.estimates import Z_95
from icpath.review.verdicts.checks import Case, Check
from icpath.tables.columns import Numbers
from icpath.tables.frames import Table

SAMPLE_SIZE = "enough participants for development"
_SHRINKAGE, _OPTIMISM, _MARGIN = 0.9, 0.05, 0.05
_DEFAULT_SHARE = 0.15  # of the greatest R², which they advise where nothing is known
_CUT_PARAMETERS = 3  # about what it costs to place a cut by search (Hinkley, 1970; Owen, 1991)
_CRITERIA = (
    f"expected shrinkage of {1 - _SHRINKAGE:.0%} or less",
    f"optimism in Nagelkerke's R² of {_OPTIMISM} or less",
    f"overall risk to within {100 * _MARGIN:g} percentage points",
)


def greatest_r2(share: float, *, is_survival: bool) -> float:
    """Cox and Snell's, where this share has the event. For survival, time counts in units of the mean follow-up."""
    rest = -share if is_survival else (1 - share) * math.log(1 - share)
    return 1 - math.exp(2 * (share * math.log(share) + rest))


def sizes_against_overfitting(parameters: int, r2: float, greatest: float) -> list[int]:
    """By the criteria of shrinkage and of optimism. Each is n = p / ((S - 1) log(1 - R² / S)), for its own S."""
    shrinkages = _SHRINKAGE, r2 / (r2 + _OPTIMISM * greatest)
    return [math.ceil(parameters / ((each - 1) * math.log(1 - r2 / each))) for each in shrinkages]


@dataclass(frozen=True, eq=False)
class SampleSize:
    """Of a model of two classes or of survival, on its training rows."""

    outcomes: Outcomes
    table: Table

    @cached_property
    def _candidates(self) -> list[str]:
        return searched_features(self.outcomes.model)

    def parameters(self, for_number: int) -> int:
        """Of every column that was offered, if a number may take so many. Each has at least its terms in the model."""
        model, total = self.outcomes.model, 0
        for name in self._candidates:
            offered = for_number
            if name in self.table:
                column, feature = self.table[name], model.by_name.get(name)
                is_number = isinstance(column, Numbers) and name not in model.options.categorical
                values = column.values if isinstance(column, Numbers) else column.codes
                offered = len(np.unique(values[~column.missing()])) - 1
                if feature.is_numeric if feature else is_number:
                    offered = min(offered, for_number)
                offered += bool(column.missing().any())
            total += max(offered, sum(term.features == (name,) for term in model.fitted_terms))
        pairs = sum(len(term.features) > 1 for term in model.fitted_terms)
        if model.options.pairs is True:
            return total + max(pairs, math.comb(len(self._candidates), 2))
        return total + max(pairs, len(model.options.named_pairs))

    @cached_property
    def candidate_parameters(self) -> int:
        return self.parameters(1 if self.outcomes.model.is_linear else _CUT_PARAMETERS)

    @cached_property
    def participants(self) -> float:
        """As many independent ones of equal weight as they are worth."""
        return self.outcomes.observations / self.outcomes.design_effect

    @cached_property
    def _event_share(self) -> float:
        return float(np.average(self.outcomes.against_rest(0)[0], weights=self.outcomes.weight))

    @cached_property
    def _greatest(self) -> float:
        return greatest_r2(self._event_share, is_survival=bool(self.outcomes.model.baselines))

    @cached_property
    def own_r2(self) -> float:
        """That of a regression on the score, times van Houwelingen's 1 - p / LR. It is 0 if chance explains it all."""
        own, null = (each.response(0, each.loss) for each in (self.outcomes, self.outcomes.without_rules()))
        gain = 2 * (null.total_loss - own.straightened().total_loss) / float(self.outcomes.weight.sum())
        if gain * self.participants <= self.candidate_parameters:
            return 0.0
        return -math.expm1(-gain) * (1 - self.candidate_parameters / (gain * self.participants))

    @cached_property
    def _for_precision(self) -> int:
        """For survival it is scaled from the widest interval of the observed risk by a horizon, and 0 without any."""
        outcomes, share = self.outcomes, self._event_share
        if not outcomes.model.baselines:
            return math.ceil((Z_95 / _MARGIN) ** 2 * share * (1 - share))
        overall = (outcomes.means_by(view.at, outcomes.one_group) for view in outcomes.views)
        margin = np.nanmax([0.0, *((each.high - each.low).item() / 2 for each in overall)])
        return math.ceil(self.participants * (float(margin) / _MARGIN) ** 2)

    def needed(self, r2: float, parameters: int) -> list[int]:
        """By each criterion. The first has no answer for an R² as great as the shrinkage."""
        r2 = min(r2, _SHRINKAGE * self._greatest)
        return [*sizes_against_overfitting(parameters, r2, self._greatest), self._for_precision]

    @cached_property
    def _assumptions(self) -> dict[str, float]:
        """The last settles the verdict."""
        found = {f"{_DEFAULT_SHARE:.0%} of the greatest": _DEFAULT_SHARE * self._greatest}
        return found | ({"this model's": self.own_r2} if self.own_r2 else {})

    @property
    def check(self) -> Check:
        *_, r2 = self._assumptions.values()
        case = Case(
            measure="number of participants",
            value=round(self.participants),
            lower=max(self.needed(r2, self.candidate_parameters)),
            figures=f"{counted(self.candidate_parameters, 'candidate parameter')}, and an R² of {r2:.3f}",
            fault="By Riley's criteria the development sample is too small",
            advice="Its apparent figures may be well above the truth, and each risk is uncertain.",
        )
        return Check(SAMPLE_SIZE, [case])

    @property
    def section(self) -> Section:
        model, parameters = self.outcomes.model, self.candidate_parameters
        rows: list[dict[str, object]] = [{"criterion": each} for each in (*_CRITERIA, "all three", "met")]
        for name, r2 in self._assumptions.items():
            sizes = self.needed(r2, parameters)
            cells = *sizes, max(sizes), round(self.participants) >= max(sizes)
            for row, cell in zip(rows, cells, strict=True):
                row[f"participants needed, if R² is\n{name}, {r2:.3f}"] = cell
        events = self._event_share * self.participants
        worth = "had" if self.participants == self.table.rows else "was worth, given its weights or groups,"
        items = [
            f"The development sample {worth} {self.participants:,.0f} participants with {events:,.0f} events. That is "
            f"{events / parameters:.1f} events for each of {counted(parameters, 'candidate parameter')}.",
            self._counting_text(r2),
        ]
        note = (
            "The criteria are those of Riley and others (BMJ 2020;368:m441), applied after the fact. R² is Cox and "
            f"Snell's, which here is at most {self._greatest:.2f}. The first column is their advice where "
            "nothing is known. "
        )
        if self.own_r2:
            note += "The second, which settles the verdict, is the apparent R² shrunk for the candidate parameters."
        else:
            note += "This model explains no more than so many parameters would by chance, so its own R² is not used."
        if has_competing(model) or self.participants != self.outcomes.copies.sum():
            note += " They were derived without competing events, weights or groups, so here they are only a guide."
        return Section("Was the development sample large enough?", rows, note, items)

    def _counting_text(self, r2: float) -> str:
        model = self.outcomes.model
        text = (
            f"All {counted(len(self._candidates), 'candidate predictor')} count, whether chosen or not: each level of "
            "a category but one, one for any missing values, and "
        )
        text += "one for a number." if model.is_linear else f"up to {_CUT_PARAMETERS} for a number."
        if model.options.pairs:
            text += " Each pair of predictors that was allowed counts as one more."
        if absent := sum(name not in self.table for name in self._candidates):
            text += f" The data given here lack {absent:,} of them, which count as numbers."
        if (fewest := self.parameters(1)) < self.candidate_parameters:
            text += (
                " That is a rough allowance for the search among its cut points. If a number counted as one, or as its "
                f"terms in the model, there would be {fewest:,}, and {max(self.needed(r2, fewest)):,} participants "
                f"would be needed at an R² of {r2:.3f}."
            )
        return text
