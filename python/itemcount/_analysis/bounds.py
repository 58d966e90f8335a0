"""Bounds on the prevalence that allow for floor and ceiling effects, or for a cap."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.checks import flag
from .._base.docstrings import documented
from .._base.labels import Labelled
from .._base.types import Interval, Ints, Label
from .._output import plots
from .._output.report import Report, Result, frozen
from .._output.table import Table, interval_name
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from .estimate import ByPopulation, Estimate, as_level, estimate_from


@frozen
class Range(Result):
    """The lowest and the highest prevalence that are consistent with the answers.

    Both bounds are estimates, with sampling error.

    Attributes
    ----------
    low
        The lower bound.
    high
        The upper bound.
    """

    low: float
    high: float
    _ends: tuple[Estimate, Estimate]

    @property
    def standard_errors(self) -> tuple[float, float]:
        """The standard errors of `low` and of `high`."""
        return self._ends[0].standard_error, self._ends[1].standard_error

    def confidence_interval(self, confidence_level: float | None = None) -> Interval:
        """A confidence interval for the whole range, which is conservative for the prevalence.

        Parameters
        ----------
        confidence_level
            The confidence level. By default it is the result's `confidence_level`.

        Returns
        -------
        tuple of float
            The lower and the upper limit.
        """
        ends = [end for bound in self._ends for end in bound.confidence_interval(confidence_level)]
        return min(ends), max(ends)

    @property
    def table(self) -> Table:
        """A table of one row, with the bounds, their standard errors and the interval's limits."""
        return Table.from_records([self._row()])

    def _row(self) -> dict[str, Any]:
        names = ("low", "high", "low_error", "high_error", "interval_low", "interval_high")
        values = self.low, self.high, *self.standard_errors, *self.confidence_interval()
        return dict(zip(names, values, strict=True))

    def _extra_keys(self) -> dict[str, Any]:
        return {
            "standard_errors": self.standard_errors,
            "confidence_interval": self.confidence_interval(),
        }

    def _report(self) -> Report:
        columns = "low", "high", interval_name(self._ends[0].confidence_level)
        return Report(
            "Bounds", [Table(columns, [(self.low, self.high, self.confidence_interval())])]
        )


@frozen
class Bounds(ByPopulation[Range]):
    """A mapping from each population to the `Range` of its prevalence."""

    _data: SurveyData
    _allowance: str
    """What the bounds allow for, in words."""

    @property
    def types(self) -> Table:
        """A table of the respondent types, as in Blair and Imai (2012).

        A type is a neutral answer together with a sensitive answer (0 or 1). The table gives the
        estimated `share` of respondents of each type, assuming that nobody conceals the sensitive
        answer. A share far below zero is evidence against that assumption. At a cap the two
        sensitive answers cannot be told apart, so `sensitive` is None there.
        """
        rows = ((label, *row) for label in self for row in _types(self._data, label))
        return Table(("population", "neutral", "sensitive", "share", "standard_error"), rows)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots each range as a thick bar, and its interval as a thin line.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        rows = [
            (name, (bounds.low, bounds.high), bounds.confidence_interval())
            for name, bounds in self._by_display_name().items()
        ]
        return plots.intervals(rows, "Range of the prevalence", self._level, ax)

    def _report(self) -> Report:
        rows = ((label, r.low, r.high, r.confidence_interval()) for label, r in self.items())
        return self._data.report(
            f"Bounds on the prevalence, {self._allowance}",
            [
                Table(("population", "low", "high", interval_name(self._level)), rows),
                "The lower bound assumes that every sensitive answer shows in the count. The upper "
                "bound assumes that everyone whose answer could be hidden has the sensitive trait.",
            ],
            methods=[
                f"We also computed bounds on the prevalence, {self._allowance} (Blair and Imai "
                "2012)."
            ],
        )


def bounds(
    survey: Survey, *, floor: bool = True, ceiling: bool = True, confidence_level: float = 0.95
) -> Bounds:
    """Estimates bounds on each prevalence, for a list or for capped answers.

    A respondent who agrees with every item of a list reveals the sensitive answer (the ceiling
    effect). One who agrees with no neutral item may fear that a 1 reveals it too (the floor
    effect). Such people may leave the sensitive item out of their count. Under a cap, the item
    cannot raise an answer that is already at the cap. In each of these cases, the difference in
    means is only a lower bound on the prevalence.

    Parameters
    ----------
    survey
        A survey with `list_length=` or `top_code=`, and a control group.
    floor, ceiling
        For a list, whether to allow for the floor effect and for the ceiling effect.
    confidence_level
        The confidence level of the intervals in the summary, the table and the plot.

    Returns
    -------
    Bounds
        A mapping from each population to a range with `.low`, `.high` and `.confidence_interval()`.
        Its `.types` is the table of respondent types.

    Examples
    --------
    >>> import itemcount as ic
    >>> table = ic.Counts.from_table
    >>> survey = ic.Survey.classic(table([8, 42, 42, 8]), table([10, 50, 40]), list_length=2)
    >>> limits = ic.bounds(survey, ceiling=False)[1]
    >>> round(limits.low, 2), round(limits.high, 2)
    (0.2, 0.28)
    """
    data = data_of(survey)
    data.features.require("bounds")
    layout, floor, ceiling = data.layout, flag("floor", floor), flag("ceiling", ceiling)
    level = as_level(confidence_level)
    ranges = Labelled(
        (label, _range(data, label, floor, ceiling, level)) for label in layout.populations
    )
    effects = {
        "floor effects": floor and layout.has_lists,
        "ceiling effects": ceiling and layout.has_lists,
        "the cap": layout.is_capped,
    }
    allowed = " and ".join(effect for effect, applies in effects.items() if applies)
    allowance = f"allowing for {allowed}" if allowed else "assuming no floor or ceiling effects"
    return Bounds(ranges, data, level, allowance)


def _range(data: SurveyData, population: Label, floor: bool, ceiling: bool, level: float) -> Range:
    """The bounds for one population.

    Let F and G be the distribution functions of the control and the treatment group. The share
    who have the neutral answer k and report the sensitive trait is F(k) − G(k). At an answer where
    the trait may be hidden, the upper bound counts everyone with that neutral answer.
    """
    length, cap = data.layout.limits_of(data.layout.question_of(population))
    top = cap or length or 0
    answers = np.arange(top + 2)
    hidden = (answers == 0) & bool(floor and length) | (answers == top) & bool(ceiling or cap)
    visible = ~hidden & (answers <= top)
    visible_from_here = np.cumsum(visible[::-1])[::-1]
    low = _gap(data, population, answers, answers, level)
    high = _gap(data, population, -visible_from_here, -visible_from_here - hidden, level)
    return Range(low.estimate, max(high.estimate, low.estimate), (low, high))


def _types(data: SurveyData, population: Label) -> Iterator[tuple[int, int | None, float, float]]:
    length, cap = data.layout.limits_of(data.layout.question_of(population))
    top = cap or length or 0
    answers = np.arange(top + 2)
    for k in range(top + 1):
        at_most, under = (answers <= k).astype(np.int64), (answers < k).astype(np.int64)
        kinds: dict[int | None, tuple[Ints, Ints]] = {0: (at_most, under), 1: (-at_most, -at_most)}
        if k == cap:
            kinds = {None: (0 * answers, under - 1)}
        for sensitive, values in kinds.items():
            share = _gap(data, population, *values)
            yield k, sensitive, share.estimate, share.standard_error


def _gap(
    data: SurveyData, population: Label, treatment: Ints, control: Ints, level: float = 0.95
) -> Estimate:
    """The difference in means, with each group's answers replaced by these values."""
    sample, arms = data.sample, data.layout.groups_of(population)
    least = min(treatment.min(), control.min())
    gap = sample.infer(
        sample.recoded_mean(arms.treatment, treatment - least)
        - sample.recoded_mean(arms.control, control - least)
    )
    if not gap["variance"]:
        return Estimate(gap["value"], 0.0, 0.0, np.inf, confidence_level=level)
    return estimate_from(gap, level)
