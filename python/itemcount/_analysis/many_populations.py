"""Several populations: the test that all are alike, and every pair."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from .._base.choices import Estimator, Family, Method
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.progress import tracked
from .._base.types import PerPopulation
from .._output.report import Figure, Report, Result, frozen, row_of
from .._output.table import Table, for_print, interval_name
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from .compare import DIFFERENCES_CAPTION, Comparison, compare, plot_differences
from .estimate import NO_VARIATION, inflation_note, shown_df
from .methods import HOMOGENEITY

MAX_PAIRWISE = 200


@frozen
class Homogeneity(Result):
    """The test that all populations have the same prevalence.

    Attributes
    ----------
    statistic
        An F statistic: chi-squared over its degrees of freedom.
    df
        The first is the populations less one, or lower if their estimates are correlated. The
        second is infinite, since the statistic itself allows for each variance being estimated.
    pvalue
        The p-value for the null hypothesis that all the prevalences are equal.
    test
        The test's name, in words.
    """

    statistic: float
    df: tuple[float, float]
    pvalue: float
    test: str
    _data: SurveyData

    @property
    def table(self) -> Table:
        """One row, with the statistic as a chi-squared."""
        row = self.statistic * self.df[0], self.df[0], self.pvalue
        return Table(("statistic", "df", "pvalue"), [row])

    def _report(self) -> Report:
        row = self.statistic * self.df[0], shown_df(self.df[0]), self.pvalue
        return self._data.report(
            f"Are all prevalences equal? {self.test}",
            [Table(("chi-squared", "df", "p-value"), [row])],
            methods=["We also tested that all prevalences are equal (Alexander and Govern 1994)."],
        )


@documented()
def homogeneity(survey: Survey) -> Homogeneity:
    """Tests that all populations have the same prevalence.

    Each population is set against the others by the default test of `compare`, and the results are
    combined. With two populations it is that test.

    Returns
    -------
    Homogeneity
        With `.statistic`, `.df` and `.pvalue`.
    """
    data = data_of(survey)
    data.features.require("homogeneity")
    test = data.sample.homogeneity(list(map(data.sample.contrast, data.layout.levels())))
    statistic, df = test["statistic"] / (len(data.layout.populations) - 1), test["df"]
    if math.isnan(statistic):
        raise InputError(f"in at least one population, {NO_VARIATION}")
    pvalue = float(special.chdtrc(df, statistic * df))
    return Homogeneity(statistic, (df, math.inf), pvalue, HOMOGENEITY.title, data)


@frozen
class Pairwise(Result):
    """Every pair of populations, with p-values adjusted by Holm's method.

    Attributes
    ----------
    comparisons
        A `Comparison` for each pair.
    adjusted_pvalues
        Holm's p-value for each of the comparisons, in the same order.
    """

    comparisons: tuple[Comparison, ...]
    adjusted_pvalues: tuple[float, ...]
    _data: SurveyData

    @property
    def table(self) -> Table:
        """One row for each pair. The intervals are not adjusted."""
        rows = tracked("Finding intervals", self.comparisons, "pairs", row_of)
        pairs = zip(rows, self.adjusted_pvalues, strict=True)
        table = Table.from_records([row | {"adjusted_pvalue": pvalue} for row, pvalue in pairs])
        return for_print(table, self.comparisons[0].confidence_level)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the differences with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_differences(self.comparisons, ax)

    def _report(self) -> Report:
        methods = "The p-values of all pairs were adjusted for their number (Holm 1979)."
        return self._report_on("All pairs", methods)

    def _report_on(self, subject: str, methods: str, *notes: str) -> Report:
        intervals = interval_name(self.comparisons[0].confidence_level)
        return self._data.report(
            f"{subject}, with {intervals}s and Holm's adjusted p-values",
            [self.table, *inflation_note(pair.inflation for pair in self.comparisons), *notes],
            figures=[Figure(self.plot, DIFFERENCES_CAPTION)],
            methods=[methods],
        )


@documented()
def pairwise(
    survey: Survey,
    *,
    method: Method = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    confidence_level: float = 0.95,
) -> Pairwise:
    """Compares each population with each earlier one. The options are those of `compare`.

    Returns
    -------
    Pairwise
        With the `.comparisons`, and Holm's `.adjusted_pvalues`.
    """
    data = data_of(survey)
    data.features.require("compare")
    if len(survey.populations) > MAX_PAIRWISE:
        raise InputError(
            f"pairwise takes at most {MAX_PAIRWISE} populations, not {len(survey.populations):,}; "
            "use homogeneity, or compare the pairs of interest"
        )
    options: dict[str, Any] = {"method": method, "family": family, "estimator": estimator}
    comparisons = tracked(
        "Comparing",
        list(itertools.combinations(survey.populations, 2)),
        "pairs",
        lambda pair: compare(
            survey,
            baseline=pair[0],
            population=pair[1],
            confidence_level=confidence_level,
            **options,
        ),
    )
    return Pairwise(tuple(comparisons), holm(comparisons), data)


def holm(comparisons: Sequence[Comparison]) -> tuple[float, ...]:
    """Their p-values, adjusted by Holm's step-down method."""
    pvalues = np.array([comparison.pvalue for comparison in comparisons])
    order = np.argsort(pvalues)
    stepped = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return tuple(np.minimum(stepped, 1)[np.argsort(order)].tolist())
