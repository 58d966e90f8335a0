"""Several populations: the test that all are alike, and every pair."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from .. import _core
from .._errors import InputError
from .._model.layout import Layout
from .._model.sampling import Records
from .._model.survey import Survey, as_survey
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Estimator, Family, Method, PerPopulation
from .compare import Comparison, compare, name_of_test, plot_differences, two_of
from .estimate import NO_VARIATION

MAX_PAIRWISE = 200


@frozen
class Homogeneity(Result):
    """The F test that all populations have the same prevalence."""

    statistic: float
    df: tuple[int, float]
    pvalue: float
    test: str
    _survey: Survey

    def _findings(self) -> Summary:
        row = (self.statistic, f"{self.df[0]}, {self.df[1]:.0f}", self.pvalue)
        return [f"Are all prevalences equal? {self.test}", Table(("F", "df", "p-value"), [row])]

    def _summary(self) -> Summary:
        return [*self._findings(), *self._survey._remarks()]


def homogeneity(survey: Survey) -> Homogeneity:
    """Tests that all populations have the same prevalence.

    With two populations it is `compare` with `method="t"`.
    """
    layout = as_survey(survey)._layout
    pair, between = two_of(layout), len(layout.populations) - 1
    if survey._complex:
        statistic, within = _wald(layout, survey._complex)
        test = "adjusted Wald test"
    else:
        statistic, inverse_df = _core.homogeneity(survey._core)
        if math.isnan(statistic):
            raise InputError(f"in at least one population, {NO_VARIATION}")
        within = 1 / inverse_df
        test = name_of_test(layout, pair, "homogeneity", (), False)
    pvalue = float(special.fdtrc(between, within, statistic))
    return Homogeneity(statistic, (between, within), pvalue, test, survey)


def _wald(layout: Layout, records: Records) -> tuple[float, float]:
    """Korn and Graubard's F, which allows for the covariance being estimated from few clusters."""
    between = len(layout.populations) - 1
    contrasts = np.zeros((between, len(records.means)))
    for row in range(between):
        signs = layout.signs((row + 1, 0))
        contrasts[row, list(signs)] = list(signs.values())
    gaps, covariance = contrasts @ records.means, contrasts @ records.covariance @ contrasts.T
    within = records.design.df - between + 1
    if within < 1 or np.linalg.matrix_rank(covariance) < between:
        raise InputError(
            f"the sampling design's {records.design.df} degrees of freedom cannot test "
            f"{between + 1} populations at once; compare pairs, or merge populations"
        )
    wald = float(gaps @ np.linalg.solve(covariance, gaps))
    return wald * within / (between * records.design.df), float(within)


@frozen
class Pairwise(Result):
    """Every pair of populations, with p-values adjusted by Holm's method."""

    comparisons: tuple[Comparison, ...]
    adjusted_pvalues: tuple[float, ...]

    @property
    def table(self) -> Table:
        """One row for each pair. The intervals are not adjusted."""
        rows = (
            (
                c.population,
                c.baseline,
                c.difference,
                c.standard_error,
                *c.confidence_interval(),
                c.pvalue,
                holm,
            )
            for c, holm in zip(self.comparisons, self.adjusted_pvalues, strict=True)
        )
        columns = "population baseline difference standard_error low high pvalue adjusted_pvalue"
        return Table(columns.split(), rows)

    def plot(self, *, ax: Any = None) -> Any:
        """The differences with their 95% intervals. Returns the matplotlib axes."""
        return plot_differences(self.comparisons, ax)

    def _findings(self) -> Summary:
        return ["All pairs, with 95% intervals and Holm's adjusted p-values", self.table]

    def _summary(self) -> Summary:
        return [*self._findings(), *self.comparisons[0]._survey._remarks()]


def pairwise(
    survey: Survey,
    *,
    method: Method = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
) -> Pairwise:
    """Compares each population with each earlier one. The options are those of `compare`."""
    two_of(as_survey(survey)._layout)
    if len(survey.populations) > MAX_PAIRWISE:
        raise InputError(
            f"pairwise takes at most {MAX_PAIRWISE} populations, not {len(survey.populations):,}; "
            "use homogeneity, or compare the pairs of interest"
        )
    comparisons = tuple(
        compare(survey, population=b, baseline=a, method=method, family=family, estimator=estimator)
        for a, b in itertools.combinations(survey.populations, 2)
    )
    return Pairwise(comparisons, tuple(holm([comparison.pvalue for comparison in comparisons])))


def holm(pvalues: Sequence[float]) -> list[float]:
    order = np.argsort(pvalues)
    stepped = np.maximum.accumulate(np.take(pvalues, order) * np.arange(len(order), 0, -1))
    adjusted: list[float] = np.minimum(stepped, 1)[np.argsort(order)].tolist()
    return adjusted
