"""An estimate with its standard error, and the p-values and intervals that follow."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

from scipy import special

from .. import _core
from .._base.checks import choice, proportion
from .._base.choices import Alternative
from .._base.core_arguments import MomentTest
from .._base.errors import InputError
from .._base.types import Interval, Label
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table, percent
from .._survey.survey import Survey

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
NO_VARIATION = (
    "the answers have no variation at all within their groups, or none between their clusters, so "
    "there is no standard error; check that the right column was read"
)


def as_level(confidence_level: float) -> float:
    return proportion("confidence_level", confidence_level, ends=False)


def interval_name(level: float) -> str:
    return f"{percent(level)} interval"


def columns(level: float) -> tuple[str, str, str]:
    """Those of `Estimate._row`."""
    return "estimate", "standard_error", interval_name(level)


def side_of(alternative: Alternative) -> int:
    return SIDES[choice("alternative", alternative, tuple(SIDES))]


def critical_value(alpha: float, side: int, df: float = math.inf) -> float:
    """What a t statistic must exceed, on its side or on either."""
    tail = alpha if side else alpha / 2
    return -float(special.ndtri(tail) if df == math.inf else special.stdtrit(df, tail))


def pvalue_of(statistic: float, side: int, df: float = math.inf) -> float:
    lower = -side * statistic if side else -abs(statistic)
    tail = special.ndtr(lower) if df == math.inf else special.stdtr(df, lower)
    return float(tail if side else 2 * tail)


def statistic_range(confidence_level: float, side: int, df: float = math.inf) -> Interval:
    """The statistics at the lower and the upper end of an interval."""
    alpha = 1 - as_level(confidence_level)
    critical = critical_value(alpha, side, df)
    return critical if side >= 0 else math.inf, -critical if side <= 0 else -math.inf


@frozen
class Estimate(Result):
    """An estimate, its standard error, and the two-sided test that it is zero.

    Attributes
    ----------
    estimate
        The value.
    standard_error
        That of the estimate.
    statistic
        That of the test.
    df
        The degrees of freedom; infinite for a normal reference.
    skewness
        The skewness that the statistic and the interval are corrected for.
    inflation
        What the statistic and the interval multiply the standard error by. Under a sampling design
        with few clusters or uneven weights, the usual standard error is too small.
    confidence_level
        That of the interval, unless another is asked for.
    """

    estimate: float
    standard_error: float
    statistic: float
    df: float
    skewness: float = 0.0
    inflation: float = 1.0
    confidence_level: float = dataclasses.field(default=0.95, kw_only=True)

    @classmethod
    def _of(cls, found: "_core.Inference") -> "Estimate":
        value, variance = found["value"], found["variance"]
        if not min(variance, found["test_variance"]) > 1e-28 * max(value * value, 1e-200):
            raise InputError(NO_VARIATION)
        inflation = math.sqrt(found["test_variance"] / variance)
        error = math.sqrt(variance)
        return cls(value, error, found["statistic"], found["df"], found["skewness"], inflation)

    @property
    def pvalue(self) -> float:
        """That of the two-sided test."""
        return pvalue_of(self.statistic, 0, self.df)

    def confidence_interval(self, confidence_level: float | None = None) -> Interval:
        """The values that the test does not reject. It is not cut to the possible range.

        Parameters
        ----------
        confidence_level
            By default the result's own.

        Returns
        -------
        tuple of float
            The low and the high end.
        """
        return self._interval(
            self.confidence_level if confidence_level is None else confidence_level, 0
        )

    @property
    def table(self) -> Table:
        """One row, with the interval's ends as `low` and `high`."""
        return Table.from_records([self._record()])

    def _record(self) -> dict[str, Any]:
        low, high = self.confidence_interval()
        numbers = {"estimate": self.estimate, "standard_error": self.standard_error}
        test = {"statistic": self.statistic, "df": self.df, "pvalue": self.pvalue}
        return numbers | {"low": low, "high": high} | test

    def _at(self, level: float) -> Self:
        if level == self.confidence_level:
            return self
        return dataclasses.replace(self, confidence_level=level)

    def _interval(self, confidence_level: float, side: int) -> Interval:
        low, high = (
            self.estimate - self.standard_error * self.inflation * self._uncorrected(statistic)
            for statistic in statistic_range(confidence_level, side, self.df)
        )
        return low, high

    def _uncorrected(self, statistic: float) -> float:
        """The inverse of Hall's cubic."""
        if not self.skewness:
            return statistic
        root = math.cbrt(1 + self.skewness * (statistic - self.skewness / 6))
        return 3 * (root - 1) / self.skewness

    def _row(self) -> tuple[float, float, Interval]:
        return self.estimate, self.standard_error, self.confidence_interval()

    def _derived(self) -> dict[str, Any]:
        return {"pvalue": self.pvalue, "confidence_interval": self.confidence_interval()}

    def _summary(self) -> Summary:
        return ["Estimate", Table(columns(self.confidence_level), [self._row()])]


def by_moments(survey: Survey, test: MomentTest) -> Estimate:
    """A prevalence or a difference, from the cells' means."""
    found = survey._variance.estimate(test)
    varied = (survey._tables[term.cell].variance > 0 for term in test.terms)
    if (
        test.statistic == _core.Statistic.RestrictedClassic
        and math.isnan(found["statistic"])
        and any(varied)
    ):
        raise InputError(
            "the restricted test is undefined for these answers: its variance is not positive, "
            "because an estimated prevalence lies far outside 0 to 1; use the default method"
        )
    if found["df"] == 0:
        raise InputError(
            "these groups have as many strata as clusters, which leaves method='t' no degrees of "
            "freedom; use the default method"
        )
    return Estimate._of(found)


def shown_df(df: float) -> int | str:
    """Few degrees of freedom deserve a decimal."""
    return round(df) if df >= 20 else f"{df:.1f}".removesuffix(".0")


def inflated(inflations: Iterable[float]) -> list[str]:
    """Says why an interval is wider than its standard error suggests, where that shows."""
    most = max(inflations)
    if most < 1.02:
        return []
    return [
        "Few clusters or a few heavy weights carry an estimate, which leaves the usual standard "
        f"error too small. Tests and intervals enlarge it, by up to {most - 1:.0%}."
    ]


def impossible(interval: Interval, least: float, what: str) -> list[str]:
    """A flag for an interval that lies wholly outside `least` to 1."""
    if interval[1] >= least and interval[0] <= 1:
        return []
    return [
        f"The interval for {what} lies wholly outside the possible range, {least:g} to 1. Check "
        "that the groups are not swapped and that both were asked the same neutral question."
    ]


def plot_estimates(
    estimates: Mapping[Label, Estimate], title: str, ax: Any, *, managed: bool = True
) -> Any:
    rows = [(label, e.estimate, e.confidence_interval()) for label, e in estimates.items()]
    level = next(iter(estimates.values())).confidence_level
    return plots.intervals(rows, title, level, ax, managed=managed)
