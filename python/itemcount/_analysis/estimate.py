"""An estimate with its test and interval, and the base of results with one for each population."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from scipy import special

from .. import _core
from .._base.checks import choice, proportion
from .._base.choices import Alternative
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Interval, Label
from .._input.rows import LeftOut
from .._model.layout import Layout
from .._output import plots
from .._output.report import Block, Figure, Report, Result, frozen, row_of
from .._output.table import Table, for_print, summary_table
from .._survey.populations import Populations

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
SHOWN = ("estimate", "standard_error", "interval")
"""The columns in which a summary shows an estimate."""
NO_VARIATION = (
    "the answers have no variation at all within their groups, or none between their clusters, so "
    "there is no standard error; check that the right column was read"
)


def as_level(confidence_level: float) -> float:
    return proportion("confidence_level", confidence_level, ends=False)


def side_of(alternative: Alternative) -> int:
    return SIDES[choice("alternative", alternative, tuple(SIDES))]


def critical_value(alpha: float, side: int, df: float = math.inf) -> float:
    """The value that a t statistic must exceed. A `side` of 0 is the two-sided test."""
    tail = alpha if side else alpha / 2
    return -float(special.ndtri(tail) if df == math.inf else special.stdtrit(df, tail))


def pvalue_of(statistic: float, side: int, df: float = math.inf) -> float:
    return float(pvalues_of(statistic, side, df))


def pvalues_of(statistics: Any, side: int, df: Any) -> Any:
    """The p-value of one statistic, or of each in an array."""
    tail = special.stdtr(df, -side * statistics if side else -abs(statistics))
    return tail if side else 2 * tail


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
        The estimated value.
    standard_error
        The standard error of the estimate.
    statistic
        The t statistic, corrected for skewness.
    df
        The degrees of freedom. They are infinite if the test uses the normal distribution.
    skewness
        The skewness that the statistic and the interval are corrected for.
    inflation
        The factor by which the test and the interval enlarge the standard error. It is needed under
        a sampling design with few clusters or uneven weights, where the usual standard error is
        too small.
    confidence_level
        The confidence level of the interval in the summary and the table.
    """

    estimate: float
    standard_error: float
    statistic: float
    df: float
    skewness: float = 0.0
    inflation: float = 1.0
    confidence_level: float = dataclasses.field(default=0.95, kw_only=True)

    @property
    def pvalue(self) -> float:
        """The two-sided p-value for the null hypothesis that the true value is zero."""
        return pvalue_of(self.statistic, 0, self.df)

    def confidence_interval(self, confidence_level: float | None = None) -> Interval:
        """The confidence interval: the values that the two-sided test does not reject.

        The interval is not cut to the possible range, such as 0 to 1 for a prevalence.

        Parameters
        ----------
        confidence_level
            The confidence level. By default it is the result's `confidence_level`.

        Returns
        -------
        tuple of float
            The lower and the upper limit.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        return interval_of(self, level, 0)

    @property
    def table(self) -> Table:
        """A table of one row, with the interval's limits as `low` and `high`."""
        return for_print(Table.from_records([self._row()]), self.confidence_level)

    def _value_at(self, statistic: float) -> float:
        """The null value against which the test would have this finite statistic."""
        error = self.standard_error * self.inflation
        return float(null_value_at(statistic, self.estimate, error, self.skewness))

    def _row(self) -> dict[str, Any]:
        low, high = self.confidence_interval()
        numbers = {"estimate": self.estimate, "standard_error": self.standard_error}
        test = {"statistic": self.statistic, "df": self.df, "pvalue": self.pvalue}
        return numbers | {"low": low, "high": high} | test

    def _extra_keys(self) -> dict[str, Any]:
        return {"pvalue": self.pvalue, "confidence_interval": self.confidence_interval()}

    def _report(self) -> Report:
        return Report("Estimate", [summary_table([self._row()], SHOWN, self.confidence_level)])


def estimate_from(inference: _core.Inference, level: float = 0.95) -> Estimate:
    """The core's result as an `Estimate`. Raises `InputError` if it has no standard error."""
    value, variance, df = inference["value"], inference["variance"], inference["df"]
    if df == 0:
        raise InputError(
            "these groups have as many strata as clusters, which leaves method='t' no degrees of "
            "freedom; use the default method"
        )
    if not has_variance(value, min(variance, inference["test_variance"])):
        raise InputError(NO_VARIATION)
    return Estimate(
        value,
        math.sqrt(variance),
        inference["statistic"],
        df,
        inference["skewness"],
        inflation=math.sqrt(inference["test_variance"] / variance),
        confidence_level=level,
    )


def estimate_if_any(inference: _core.Inference, level: float = 0.95) -> Estimate | None:
    """Like `estimate_from`, but gives None if there is no standard error."""
    try:
        return estimate_from(inference, level)
    except InputError:
        return None


def interval_of(estimate: Estimate, level: float, side: int) -> Interval:
    """The values that the test does not reject. A `side` of 0 is the two-sided test."""
    low, high = (
        estimate._value_at(end) if math.isfinite(end) else -end
        for end in statistic_range(level, side, estimate.df)
    )
    return low, high


def null_value_at(statistic: Any, estimate: Any, test_error: Any, skewness: Any) -> Any:
    """The null value at which a test has this finite statistic. The arguments may be arrays."""
    return estimate - test_error * uncorrected(statistic, skewness)


def uncorrected(statistic: Any, skewness: Any) -> Any:
    """Undoes Hall's skewness correction, for a finite statistic or for an array of them."""
    shifted = statistic - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    return shifted * (3 / (root * root + root + 1))


def has_variance(value: Any, variance: Any) -> Any:
    """Whether an estimate's variance, or each in an array, is more than rounding error."""
    return (variance > 1e-28 * value * value) & (variance > 1e-228)


def shown_df(df: float) -> int | str:
    """The degrees of freedom for a summary, with a decimal if they are few."""
    return round(df) if df >= 20 else f"{df:.1f}".removesuffix(".0")


def inflation_note(inflations: Iterable[float]) -> list[str]:
    """A note on why an interval is wider than its standard error suggests, if it visibly is."""
    most = max(inflations)
    if most < 1.02:
        return []
    return [
        "An estimate rests on few clusters or on a few large weights, so the usual standard error "
        f"is too small. The tests and intervals enlarge it by up to {most - 1:.0%}."
    ]


def impossible_note(interval: Interval, least: float, what: str) -> list[str]:
    """A note on an interval that lies wholly outside `least` to 1."""
    if interval[1] >= least and interval[0] <= 1:
        return []
    return [
        f"The interval for {what} lies wholly outside the possible range, {least:g} to 1. Check "
        "that the groups are not swapped and that both were asked the same neutral question."
    ]


def plot_estimates(estimates: Mapping[Label, Estimate], title: str, ax: Any) -> Any:
    rows = [(label, e.estimate, e.confidence_interval()) for label, e in estimates.items()]
    level = next(iter(estimates.values())).confidence_level
    return plots.intervals(rows, title, level, ax)


class Subject(Protocol):
    """What a result is about: a survey, or the subgroups of a regression's sample."""

    @property
    def layout(self) -> Layout: ...
    @property
    def populations(self) -> Populations: ...
    @property
    def left_out(self) -> tuple[LeftOut, ...]: ...
    def name_of(self, population: Label) -> str: ...
    def report(
        self,
        title: str,
        body: Iterable[Block],
        *,
        figures: Sequence[Figure] = (),
        methods: Sequence[str] = (),
    ) -> Report: ...


@frozen
class ByPopulation[R: Result](Result, Mapping[Label, R]):
    """A mapping from each population to its entry."""

    _entries: Labelled[R]
    _data: Subject
    _level: float

    def __getitem__(self, population: Label) -> R:
        self._data.populations.refuse_too_small(population)
        return self._entries[population]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def confidence_level(self) -> float:
        """The confidence level of the intervals."""
        return self._level

    @property
    def table(self) -> Table:
        """A table with one row for each population, and a column for each limit of the interval.

        If the populations are numeric codes, or combinations of several columns, the table also has
        those columns under their original names. The row of a population that was too small to
        estimate has only a `note`.
        """
        records = {label: self._row_for(label) for label in self}
        omitted = ("pvalue", "weight", "gain", "agreement_pvalue")
        return self._data.populations.table(records, self._level, self._entries.lacking, omitted)

    def _row_for(self, population: Label) -> dict[str, Any]:
        return row_of(self._entries[population])

    def _summary_table(self, *columns: str) -> Table:
        rows = ({"population": label} | self._row_for(label) for label in self)
        return summary_table(rows, ("population", *columns), self._level)

    def _by_display_name(self) -> Mapping[Label, R]:
        return {self._data.name_of(label): entry for label, entry in self.items()}

    def _extra_keys(self) -> dict[Any, Any]:
        return dict(self)
