"""Several populations: the test that all prevalences are equal, and all pairwise comparisons."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from .._base.choices import T_METHODS, Estimator, Family, Method
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.progress import tracked, working
from .._base.types import PerPopulation
from .._output.report import Block, Figure, Report, Result, frozen
from .._output.table import Table, for_print, interval_name
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from .compare import DIFFERENCES_CAPTION, compare, plot_differences
from .comparison_lists import Comparisons, TTestsOfAllPairs
from .estimate import NO_VARIATION, as_level, inflation_note, shown_df
from .methods import HOMOGENEITY, Test

MAX_PAIRWISE = 200
MAX_PAIRS_SHOWN, TOP_PAIRS_SHOWN = 500, 20


@frozen
class Homogeneity(Result):
    """The test that all populations have the same prevalence.

    Attributes
    ----------
    statistic
        An F statistic, which is the chi-squared statistic divided by its degrees of freedom.
    df
        The two degrees of freedom of the F statistic. The first is the number of populations minus
        one, or less if their estimates are correlated. The second is infinite, because the
        statistic already allows for each variance being estimated.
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
        """A table of one row. Its `statistic` is the chi-squared statistic, not the F statistic."""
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

    This is Alexander and Govern's test. Each population is compared with the others by the default
    test of `compare`, and the results are combined. With two populations, it is the same as
    `compare`.

    Returns
    -------
    Homogeneity
        It holds the `.statistic`, `.df` and `.pvalue`.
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

    comparisons: Comparisons
    adjusted_pvalues: tuple[float, ...]
    _data: SurveyData

    @property
    def table(self) -> Table:
        """A table with one row for each pair. The intervals are not adjusted for multiplicity."""
        return self._table_of(range(len(self.comparisons)))

    def _table_of(self, positions: Sequence[int]) -> Table:
        adjusted = {"adjusted_pvalue": [self.adjusted_pvalues[position] for position in positions]}
        table = Table.from_columns(self.comparisons.columns(positions) | adjusted)
        return for_print(table, self.comparisons[0].confidence_level)

    def _shown(self) -> list[Block]:
        """The table, or only the pairs with the smallest p-values if it is too long to read."""
        if len(self.comparisons) <= MAX_PAIRS_SHOWN:
            return [self.table]
        smallest = np.argsort(self.comparisons.pvalues, kind="stable")[:TOP_PAIRS_SHOWN]
        return [
            self._table_of(smallest.tolist()),
            f"These are the {TOP_PAIRS_SHOWN} pairs with the smallest p-values. The result's table "
            f"has all {len(self.comparisons):,}.",
        ]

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
        methods = "The p-values of all pairs were adjusted for multiple comparisons (Holm 1979)."
        return self._report_on("All pairs", methods)

    def _report_on(self, subject: str, methods: str, *notes: str) -> Report:
        intervals = interval_name(self.comparisons[0].confidence_level)
        return self._data.report(
            f"{subject}, with {intervals}s and Holm's adjusted p-values",
            [*self._shown(), *inflation_note([self.comparisons.inflations.max()]), *notes],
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
    """Compares every pair of populations, and adjusts the p-values by Holm's method.

    Each difference is the later population minus the earlier one, in the order of
    `survey.populations`. The options are those of `compare`.

    Returns
    -------
    Pairwise
        It holds the `.comparisons` and their `.adjusted_pvalues`.
    """
    data = data_of(survey)
    data.features.require("compare")
    if len(survey.populations) > MAX_PAIRWISE:
        raise InputError(
            f"pairwise takes at most {MAX_PAIRWISE} populations, not {len(survey.populations):,}; "
            "use homogeneity, or compare the pairs of interest"
        )
    options: dict[str, Any] = {"method": method, "family": family, "estimator": estimator}
    if isinstance(method, str) and method in T_METHODS:
        test = Test.from_options(data.features, **options)
        with working("Comparing"):
            pairs = TTestsOfAllPairs(data, test, as_level(confidence_level))
        return Pairwise(pairs, pairs.holm(), data)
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
    one_by_one = Comparisons(comparisons)
    return Pairwise(one_by_one, one_by_one.holm(), data)
