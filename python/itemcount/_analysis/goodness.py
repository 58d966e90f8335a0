"""Pearson's test of observed against fitted frequencies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.types import Floats, Ints
from .._model.counts import Counts
from .._model.neutral import Neutral
from .._model.reports import reports
from .._output.result import Result, Summary, frozen
from .._output.table import Table, cell

LEAST_EXPECTED = 5
REJECT_BELOW = 0.01
"""A check's p-value below which a fit warns and a diagnostic fails."""


@frozen
class GoodnessOfFit(Result):
    """Pearson's chi-squared test. The p-value is None where too few answers leave no test.

    Attributes
    ----------
    statistic
        That of the test.
    df
        The degrees of freedom.
    pvalue
        That of the test.
    """

    statistic: float
    df: int
    pvalue: float | None

    @property
    def rejected(self) -> bool:
        """Whether the p-value is below 0.01."""
        return self.pvalue is not None and self.pvalue < REJECT_BELOW

    @property
    def table(self) -> Table:
        """One row."""
        return Table.from_records([vars(self)])

    def _summary(self) -> Summary:
        if self.pvalue is None:
            return ["Goodness of fit: too few respondents or distinct answers to test it."]
        test = f"chi-squared {self.statistic:.2f} on {self.df} df, p = {cell(self.pvalue)}"
        return [f"Goodness of fit: {test}."]


class FittedGroup(NamedTuple):
    """A group's answers, with the model that was fitted to them."""

    counts: Counts
    neutral: Neutral
    prevalence: float
    top_code: int | None = None

    def expected(self, length: int) -> Floats:
        """The fitted frequency of each answer below `length`."""
        no, yes = reports(self.neutral._first(length), self.prevalence)
        chances, cap = (no + yes)[:-1], self.top_code
        if cap is not None and cap < length:
            chances[cap], chances[cap + 1 :] = max(1 - chances[:cap].sum(), 0), 0
        return self.counts.size * chances


def reach(largest: int) -> int:
    """How many answers to fit. The cells follow the fit, so they may pass the largest answer."""
    return 2 * largest + 16


def goodness_of_fit(groups: Sequence[FittedGroup], fitted: int) -> GoodnessOfFit:
    """Tests groups against their models, which have `fitted` parameters in all."""
    observed = [group.counts.frequencies for group in groups]
    tables = [
        pooled(found, group.expected(reach(len(found))))
        for found, group in zip(observed, groups, strict=True)
    ]
    return pearson(tables, fitted)


class Pooled(NamedTuple):
    """A group's answers in cells that each expect enough respondents."""

    edges: Ints
    """The last answer of each cell but the final one."""
    observed: Floats
    expected: Floats


def pooled(observed: Floats | Ints, fitted: Floats) -> Pooled:
    cumulative, size = np.cumsum(fitted), float(observed.sum())
    edges = np.array(_edges(cumulative, size), dtype=np.int64)
    below = np.cumsum(observed)[np.minimum(edges, len(observed) - 1)]
    bounds = np.array([[0, *below, size], [0, *cumulative[edges], size]])
    found, wanted = bounds[:, 1:] - bounds[:, :-1]
    return Pooled(edges, found, wanted)


def pearson(tables: Sequence[Pooled], fitted: int) -> GoodnessOfFit:
    squares = [(table.observed - table.expected) ** 2 / table.expected for table in tables]
    statistic = sum(float(terms.sum()) for terms in squares)
    df = sum(len(table.edges) for table in tables) - fitted
    if df <= 0:
        return GoodnessOfFit(statistic, 0, None)
    return GoodnessOfFit(statistic, df, float(special.chdtrc(df, statistic)))


def _edges(cumulative: Floats, size: float) -> list[int]:
    edges, reached = [], 0.0
    while (edge := int(cumulative.searchsorted(reached + LEAST_EXPECTED))) < len(cumulative):
        reached = cumulative[edge]
        if size - reached < LEAST_EXPECTED:
            break
        edges.append(edge)
    return edges
