"""Several populations: the test that all are alike, and every pair."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from .._base.choices import Estimator, Family, Method
from .._base.core_arguments import HomogeneityTest
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.progress import tracked
from .._base.types import PerPopulation
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey, as_survey
from .compare import Comparison, compare, plot_differences
from .estimate import NO_VARIATION, inflated, interval_name, shown_df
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
        That of the test.
    test
        The test's name, in words.
    """

    statistic: float
    df: tuple[float, float]
    pvalue: float
    test: str
    _survey: Survey

    @property
    def table(self) -> Table:
        """One row, with the statistic as a chi-squared."""
        row = self.statistic * self.df[0], self.df[0], self.pvalue
        return Table(("statistic", "df", "pvalue"), [row])

    def _findings(self) -> Summary:
        row = (self.statistic * self.df[0], shown_df(self.df[0]), self.pvalue)
        table = Table(("chi-squared", "df", "p-value"), [row])
        return [f"Are all prevalences equal? {self.test}", table]

    def _summary(self) -> Summary:
        return self._survey._summary_of(self._findings())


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
    layout = as_survey(survey)._layout
    layout.require_several()
    found = survey._variance.homogeneity(HomogeneityTest(layout.levels()))
    statistic, df = found["statistic"] / (len(layout.populations) - 1), found["df"]
    if math.isnan(statistic):
        raise InputError(f"in at least one population, {NO_VARIATION}")
    pvalue = float(special.chdtrc(df, statistic * df))
    return Homogeneity(statistic, (df, math.inf), pvalue, HOMOGENEITY.title, survey)


@frozen
class Pairwise(Result):
    """Every pair of populations, with p-values adjusted by Holm's method.

    Attributes
    ----------
    comparisons
        One for each pair.
    adjusted_pvalues
        In the same order.
    """

    comparisons: tuple[Comparison, ...]
    adjusted_pvalues: tuple[float, ...]

    @property
    def table(self) -> Table:
        """One row for each pair. The intervals are not adjusted."""
        records = tracked("Finding intervals", self.comparisons, "pairs", lambda own: own._record())
        pairs = zip(records, self.adjusted_pvalues, strict=True)
        return Table.from_records([own | {"adjusted_pvalue": holm} for own, holm in pairs])

    @property
    def _with(self) -> str:
        level = self.comparisons[0].confidence_level
        return f"with {interval_name(level)}s and Holm's adjusted p-values"

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """The differences with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_differences(self.comparisons, ax)

    def _findings(self) -> Summary:
        notes = inflated(comparison.inflation for comparison in self.comparisons)
        return [f"All pairs, {self._with}", self.table, *notes]

    def _summary(self) -> Summary:
        return self.comparisons[0]._survey._summary_of(self._findings())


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
    as_survey(survey)._layout.require_several()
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
    return Pairwise(tuple(comparisons), tuple(holm([own.pvalue for own in comparisons])))


def holm(pvalues: Sequence[float]) -> list[float]:
    order = np.argsort(pvalues)
    stepped = np.maximum.accumulate(np.take(pvalues, order) * np.arange(len(order), 0, -1))
    adjusted: list[float] = np.minimum(stepped, 1)[np.argsort(order)].tolist()
    return adjusted
