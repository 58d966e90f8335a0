"""Pearson's test of observed against fitted frequencies."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .._data.counts import Counts
from .._data.neutral import Neutral
from .._result import Result, Summary, frozen
from .._table import cell
from .._types import Floats

LEAST_EXPECTED = 5
REJECT_BELOW = 0.01
"""A check's p-value below which a fit warns and a diagnostic fails."""


@frozen
class GoodnessOfFit(Result):
    """Pearson's chi-squared test. The p-value is None where too few answers leave no test."""

    statistic: float
    df: int
    pvalue: float | None

    @property
    def rejected(self) -> bool:
        return self.pvalue is not None and self.pvalue < REJECT_BELOW

    def _summary(self) -> Summary:
        if self.pvalue is None:
            return ["Goodness of fit: too few respondents or distinct answers to test it."]
        test = f"chi-squared {self.statistic:.2f} on {self.df} df, p = {cell(self.pvalue)}"
        return [f"Goodness of fit: {test}."]


def reports(probabilities: Floats, prevalence: float) -> tuple[Floats, Floats]:
    """The chance of each report 0, 1, 2, ... together with a no, and together with a yes."""
    return (1 - prevalence) * np.append(probabilities, 0), prevalence * np.append(0, probabilities)


def expected(counts: Counts, neutral: Neutral, prevalence: float) -> Floats:
    """The fitted frequency of each answer up to the largest that was given."""
    no, yes = reports(neutral._first(len(counts.frequencies)), prevalence)
    return counts.size * (no + yes)[:-1]


def goodness_of_fit(groups: Sequence[tuple[Counts, Neutral, float]], fitted: int) -> GoodnessOfFit:
    """Tests groups against their neutral question and prevalence, `fitted` parameters in all."""
    statistic, df = 0.0, -fitted
    for counts, neutral, prevalence in groups:
        # The cells follow the fit, not the data, so they may reach beyond the largest answer.
        length = 2 * len(counts.frequencies) + 16
        no, yes = reports(neutral._first(length), prevalence)
        cumulative = counts.size * np.cumsum(no + yes)[:-1]
        edges = np.array(_pooled(cumulative, counts.size), dtype=np.int64)
        wanted = np.diff(cumulative[edges], prepend=0, append=counts.size)
        below = np.cumsum(counts.frequencies)[np.minimum(edges, len(counts.frequencies) - 1)]
        found = np.diff(below, prepend=0, append=counts.size)
        statistic += float(((found - wanted) ** 2 / wanted).sum())
        df += len(edges)
    pvalue = float(special.chdtrc(df, statistic)) if df > 0 else None
    return GoodnessOfFit(statistic, max(df, 0), pvalue)


def _pooled(cumulative: Floats, size: int) -> list[int]:
    """The last answer of each cell but the final one, so that every cell expects enough."""
    edges, reached = [], 0.0
    while (edge := int(cumulative.searchsorted(reached + LEAST_EXPECTED))) < len(cumulative):
        reached = cumulative[edge]
        if size - reached < LEAST_EXPECTED:
            break
        edges.append(edge)
    return edges
