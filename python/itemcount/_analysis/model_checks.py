"""Tests of a method's assumptions, and the table in which a summary shows them."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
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
from .._output.report import Block, Misfit, Report, Result, frozen
from .._output.table import Table, cell, without_columns
from .estimate import Estimate, pvalue_of

MIN_EXPECTED_COUNT = 5


@frozen
class GoodnessOfFit(Result):
    """Pearson's chi-squared test of a fitted model against the observed frequencies.

    Attributes
    ----------
    statistic
        The chi-squared statistic.
    df
        The degrees of freedom.
    pvalue
        The p-value for the null hypothesis that the family is right. It is None if there are too
        few respondents or distinct answers for a test.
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
        """A table of one row, with the statistic, its degrees of freedom and the p-value."""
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
    """Tests groups against their models, given the total number of fitted `parameters`."""
    tables = []
    for group in groups:
        observed = group.counts.frequencies
        # The cells follow the fit, so they may reach past the largest answer.
        tables.append(pooled(observed, group.expected(2 * len(observed) + 16)))
    return pearson(tables, parameters)


def family_test(counts: Counts, family: str, limits: Limits) -> GoodnessOfFit:
    """Tests whether a control group's answers follow a family.

    The Poisson family is tested by Fisher's index of dispersion, two-sided. The Poisson methods
    rely on the variance being equal to the mean, and the index is the most powerful check of that.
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
            f"{test.pvalue:.2g}), so results that assume it may be badly biased. The default "
            "method assumes no family."
        )
    ]


class Pooled(NamedTuple):
    """A group's answers, merged into cells whose expected counts are large enough for a test."""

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
    while (edge := int(cumulative.searchsorted(reached + MIN_EXPECTED_COUNT))) < len(cumulative):
        reached = cumulative[edge]
        if size - reached < MIN_EXPECTED_COUNT:
            break
        edges.append(edge)
    return edges


DISAGREE_BELOW = 0.05
"""The level of the test, for all the estimates of one result together."""
_MAX_VARIANCE_RATIO = 0.8
"""The likelihood's variance is taken to be at most this share of the moment estimate's."""


@frozen
class AgainstMoments(Result):
    """Hausman's test that the maximum likelihood estimate agrees with the moment estimate.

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
        """A table of one row. Its `standard_error` belongs to the moment estimate."""
        row = self.quantity, self.likelihood, self.moments.estimate, self.moments.standard_error
        return Table(
            ("quantity", "likelihood", "moments", "standard_error", "pvalue"), [(*row, self.pvalue)]
        )

    def _report(self) -> Report:
        return Report(
            f"By moments (the difference in means), {self.quantity} is "
            f"{self.moments.estimate:.4f}, with a standard error of "
            f"{self.moments.standard_error:.4f}. By maximum likelihood it is {self.likelihood:.4f}."
        )


def hausman_test(
    quantity: str, likelihood: float, error: float, moments: Estimate
) -> AgainstMoments:
    """Tests the gap between the two estimates.

    If the family is right, the gap's variance is the moment estimate's variance minus that of the
    maximum likelihood estimate.
    """
    variance = (moments.standard_error * moments.inflation) ** 2
    gap_error = math.sqrt(max(variance - error * error, (1 - _MAX_VARIANCE_RATIO) * variance))
    pvalue = pvalue_of((likelihood - moments.estimate) / gap_error, 0, moments.df)
    return AgainstMoments(quantity, likelihood, moments, pvalue)


def disagreements(tests: Sequence[AgainstMoments]) -> list[Misfit]:
    return [
        Misfit(
            f"Maximum likelihood and the moment estimate disagree on {test.quantity}: "
            f"{test.likelihood:.3f} against {test.moments.estimate:.3f} (p = {test.pvalue:.2g}). "
            "In a list experiment, a few careless answers can bias maximum likelihood badly, so "
            "trust the moments."
        )
        for test in tests
        if test.pvalue * len(tests) < DISAGREE_BELOW
    ]


class Check(NamedTuple):
    """One test of an assumption. It fails if its p-value is below 0.01.

    The p-value is None if the test could not be made, and the `verdict` then gives the reason.
    """

    name: str
    population: Label
    pvalue: float | None
    verdict: str
    part: str | None = None
    """The question or the item that the check concerns, if the survey has several."""

    @property
    def passed(self) -> bool:
        return self.pvalue is None or self.pvalue >= REJECT_BELOW

    def __str__(self) -> str:
        return str(self.sentence(display_name))

    def sentence(self, name: Callable[[Label], str]) -> str:
        """The check in full, for a summary. The function `name` gives a population's name."""
        place = "" if self.population is None else f", {name(self.population)}"
        place += "" if self.part is None else f", {self.part}"
        pvalue = "" if self.pvalue is None else f", p = {cell(self.pvalue)}"
        text = f"{self.name.capitalize()}{place} ({_outcome(self)}{pvalue}): {self.verdict}"
        return text if self.passed else Misfit(text)


def _outcome(check: Check) -> str:
    if check.pvalue is None:
        return "not tested"
    return "passed" if check.passed else "FAILED"


def check_summary(
    checks: Sequence[Check], name_of: Callable[[Label], str], *, in_full: Container[str] = ()
) -> list[Block]:
    """A table of the checks, and a sentence for each one that failed or could not be made.

    The checks that are named in `in_full` get their sentence even if they passed.
    """
    table = Table.from_records(
        [
            {
                "check": check.name,
                "population": "all" if check.population is None else name_of(check.population),
                "part": check.part,
                "result": _outcome(check),
                "p-value": check.pvalue,
            }
            for check in checks
        ]
    )
    if not any(check.part for check in checks):
        table = without_columns(table, "part")
    failed = [check.sentence(name_of) for check in checks if not check.passed]
    explained = [
        check.sentence(name_of)
        for check in checks
        if check.passed and (check.pvalue is None or check.name in in_full)
    ]
    return [table, *failed, *explained]
