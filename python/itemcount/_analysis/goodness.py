"""Pearson's test of observed against fitted frequencies."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .._data.counts import Counts
from .._data.neutral import Neutral
from .._result import Result, Summary, frozen
from .._table import cell
from .._types import Floats, Ints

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


def expected(counts: Counts, neutral: Neutral, prevalence: float, length: int) -> Floats:
    """A group's fitted frequency of each answer below `length`."""
    no, yes = reports(neutral._first(length), prevalence)
    return counts.size * (no + yes)[:-1]


def reach(largest: int) -> int:
    """How many answers to fit. The cells follow the fit, so they may pass the largest answer."""
    return 2 * largest + 16


def goodness_of_fit(groups: Sequence[tuple[Counts, Neutral, float]], fitted: int) -> GoodnessOfFit:
    """Tests groups against their neutral question and prevalence, `fitted` parameters in all."""
    tables = ((g[0].frequencies, expected(*g, reach(len(g[0].frequencies)))) for g in groups)
    return pearson([pooled(*pair)[1:] for pair in tables], fitted)


def pooled(observed: Floats | Ints, fitted: Floats) -> tuple[Ints, Floats, Floats]:
    """The last answer of each cell but the final one, and each cell's observed and fitted count."""
    cumulative, size = np.cumsum(fitted), float(observed.sum())
    edges = np.array(_edges(cumulative, size), dtype=np.int64)
    below = np.cumsum(observed)[np.minimum(edges, len(observed) - 1)]
    bounds = np.array([[0, *below, size], [0, *cumulative[edges], size]])
    found, wanted = bounds[:, 1:] - bounds[:, :-1]
    return edges, found, wanted


def pearson(
    cells: Sequence[tuple[Floats, Floats]], fitted: int, inflation: float = 1.0
) -> GoodnessOfFit:
    """From each group's observed and fitted cells. `inflation` is the sample's design effect."""
    statistic = (
        sum(float(((found - wanted) ** 2 / wanted).sum()) for found, wanted in cells) / inflation
    )
    df = sum(len(found) - 1 for found, _ in cells) - fitted
    return GoodnessOfFit(
        statistic, max(df, 0), float(special.chdtrc(df, statistic)) if df > 0 else None
    )


def _edges(cumulative: Floats, size: float) -> list[int]:
    edges, reached = [], 0.0
    while (edge := int(cumulative.searchsorted(reached + LEAST_EXPECTED))) < len(cumulative):
        reached = cumulative[edge]
        if size - reached < LEAST_EXPECTED:
            break
        edges.append(edge)
    return edges
