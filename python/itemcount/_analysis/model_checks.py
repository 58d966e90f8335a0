"""Tests of what a method assumes: goodness of fit, agreement with the moments, and verdicts."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .. import _core
from .._base import core_arguments
from .._base.checks import REJECT_BELOW
from .._base.labels import display_name
from .._base.types import Floats, Ints, Label
from .._model.counts import Counts
from .._model.families import FAMILIES, answer_model, family_titles
from .._model.layout import Limits
from .._model.neutral import Neutral, distribution_of, report_probabilities
from .._output.report import Misfit, Report, Result, frozen
from .._output.table import Table, cell
from .estimate import Estimate, pvalue_of

LEAST_EXPECTED = 5


@frozen
class GoodnessOfFit(Result):
    """Pearson's chi-squared test. The p-value is None where too few answers leave no test.

    Attributes
    ----------
    statistic
        The chi-squared statistic.
    df
        The degrees of freedom.
    pvalue
        The p-value for the null hypothesis that the family is right.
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

    def _report(self) -> Report:
        if self.pvalue is None:
            return Report("Goodness of fit: too few respondents or distinct answers to test it.")
        test = f"chi-squared {self.statistic:.2f} on {self.df} df, p = {cell(self.pvalue)}"
        return Report(f"Goodness of fit: {test}.")


class FittedGroup(NamedTuple):
    """A group's answers, with the model that was fitted to them."""

    counts: Counts
    neutral: Neutral
    prevalence: float
    top_code: int | None = None

    def expected(self, length: int) -> Floats:
        """The fitted frequency of each answer below `length`."""
        no, yes = report_probabilities(distribution_of(self.neutral).pmf(length), self.prevalence)
        chances, cap = (no + yes)[:-1], self.top_code
        if cap is not None and cap < length:
            chances[cap], chances[cap + 1 :] = max(1 - chances[:cap].sum(), 0), 0
        return self.counts.size * chances


def goodness_of_fit(groups: Sequence[FittedGroup], parameters: int) -> GoodnessOfFit:
    """Tests groups against their models, which have so many fitted `parameters` in all."""
    tables = []
    for group in groups:
        observed = group.counts.frequencies
        # The cells follow the fit, so they may reach past the largest answer.
        tables.append(pooled(observed, group.expected(2 * len(observed) + 16)))
    return pearson(tables, parameters)


def family_test(counts: Counts, family: str, limits: Limits) -> GoodnessOfFit:
    """Tests a control group: the Poisson family by Fisher's index of dispersion, on both sides.

    What the Poisson methods trust is the variance, and the index is the sharpest check of that.
    Other families, and capped answers, get Pearson's test.
    """
    size, mean = counts.size, counts.mean
    if family == "poisson" and limits.top_code is None:
        if size * mean < 10:
            return GoodnessOfFit(0.0, 0, None)
        index = (size - 1) * counts.variance / mean
        tail = min(special.chdtr(size - 1, index), special.chdtrc(size - 1, index))
        return GoodnessOfFit(index, size - 1, float(2 * tail))
    question = core_arguments.Question([], 0, answer_model(family, limits))
    fitted = _core.fit([counts.frequencies], [question], None)
    (mean,), (dispersion,) = fitted["mean"], fitted["dispersion"]
    neutral = FAMILIES[family].neutral(mean, dispersion, limits.list_length)
    group = FittedGroup(counts, neutral, 0.0, limits.top_code)
    return goodness_of_fit([group], 2 if dispersion else 1)


def family_misfit(families: Iterable[str], test: GoodnessOfFit) -> list[Misfit]:
    """A note, if the test rejects the families."""
    if not test.rejected:
        return []
    return [
        Misfit(
            f"The answers reject the {family_titles(families)} family (goodness of fit p = "
            f"{test.pvalue:.2g}), so results that assume it may be far off. The default method "
            "assumes no family."
        )
    ]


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
    observed_cells, expected_cells = bounds[:, 1:] - bounds[:, :-1]
    return Pooled(edges, observed_cells, expected_cells)


def pearson(tables: Sequence[Pooled], parameters: int) -> GoodnessOfFit:
    squares = [(table.observed - table.expected) ** 2 / table.expected for table in tables]
    statistic = sum(float(terms.sum()) for terms in squares)
    df = sum(len(table.edges) for table in tables) - parameters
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


DISAGREE_BELOW = 0.05
"""The level of the test, for all the estimates of one result together."""
_MOST_GAIN = 0.8
"""The likelihood is credited with at most this share of the moments' variance."""


@frozen
class AgainstMoments(Result):
    """The `moments` estimate of a quantity, and Hausman's test that the `likelihood`'s agrees.

    Attributes
    ----------
    quantity
        What is estimated, in words.
    likelihood
        The maximum likelihood estimate.
    moments
        The moment estimate of the same quantity.
    pvalue
        The p-value for the null hypothesis that both estimate the same value.
    """

    quantity: str
    likelihood: float
    moments: Estimate
    pvalue: float

    @property
    def table(self) -> Table:
        """One row. The standard error is that of the moments."""
        row = self.quantity, self.likelihood, self.moments.estimate, self.moments.standard_error
        return Table(
            ("quantity", "likelihood", "moments", "standard_error", "pvalue"), [(*row, self.pvalue)]
        )

    def _report(self) -> Report:
        return Report(
            f"By moments {self.quantity} is {self.moments.estimate:.4f}, with a standard error of "
            f"{self.moments.standard_error:.4f}, against {self.likelihood:.4f} by the likelihood."
        )


def hausman_test(
    quantity: str, likelihood: float, error: float, moments: Estimate
) -> AgainstMoments:
    """If the family is right, the gap's variance is the moments' less the likelihood's."""
    variance = (moments.standard_error * moments.inflation) ** 2
    gap_error = math.sqrt(max(variance - error * error, (1 - _MOST_GAIN) * variance))
    pvalue = pvalue_of((likelihood - moments.estimate) / gap_error, 0, moments.df)
    return AgainstMoments(quantity, likelihood, moments, pvalue)


def disagreements(tests: Sequence[AgainstMoments]) -> list[Misfit]:
    return [
        Misfit(
            f"The likelihood and the moments disagree on {test.quantity}: {test.likelihood:.3f} "
            f"against {test.moments.estimate:.3f} (p = {test.pvalue:.2g}). On lists a few careless "
            "answers can move the likelihood far, so trust the moments."
        )
        for test in tests
        if test.pvalue * len(tests) < DISAGREE_BELOW
    ]


class Check(NamedTuple):
    """One diagnostic. It fails at a p-value below 0.01; without a p-value it was not possible."""

    name: str
    population: Label
    pvalue: float | None
    verdict: str
    part: str | None = None
    """The question or the item that it concerns, where there are several."""

    @property
    def passed(self) -> bool:
        return self.pvalue is None or self.pvalue >= REJECT_BELOW

    def __str__(self) -> str:
        return str(self.sentence(display_name))

    def sentence(self, name: Callable[[Label], str]) -> str:
        """The check for a summary, in which `name` gives a population's name."""
        place = "" if self.population is None else f", {name(self.population)}"
        place += "" if self.part is None else f", {self.part}"
        status = (
            "not tested"
            if self.pvalue is None
            else f"{'passed' if self.passed else 'FAILED'}, p = {cell(self.pvalue)}"
        )
        text = f"{self.name.capitalize()}{place} ({status}): {self.verdict}"
        return text if self.passed else Misfit(text)
