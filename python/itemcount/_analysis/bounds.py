"""What the prevalence can be if yeses hide at the ends of a list, or under a cap."""

from typing import Any

import numpy as np

from .._base.checks import flag
from .._base.core_arguments import MomentTest, Quantity
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Interval, Ints, Label
from .._core import Statistic
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey, as_survey
from .by_population import ByPopulation
from .estimate import Estimate, as_level, interval_name

MOST_TYPES = 30


@frozen
class Range(Result):
    """The least and the greatest prevalence that agree with the answers. Both are estimates.

    Attributes
    ----------
    low
        The least prevalence.
    high
        The greatest.
    """

    low: float
    high: float
    _ends: tuple[Estimate, Estimate]

    @property
    def standard_errors(self) -> tuple[float, float]:
        """Those of `low` and of `high`."""
        return self._ends[0].standard_error, self._ends[1].standard_error

    def confidence_interval(self, confidence_level: float | None = None) -> Interval:
        """It holds the whole range, and so the prevalence, at least that often.

        Parameters
        ----------
        confidence_level
            By default the result's own.

        Returns
        -------
        tuple of float
            The low and the high end.
        """
        ends = [end for each in self._ends for end in each.confidence_interval(confidence_level)]
        return min(ends), max(ends)

    @property
    def table(self) -> Table:
        """One row: the range, its ends' standard errors, and the ends of its interval."""
        names = ("low", "high", "low_error", "high_error", "interval_low", "interval_high")
        return Table(
            names, [(self.low, self.high, *self.standard_errors, *self.confidence_interval())]
        )

    def _derived(self) -> dict[str, Any]:
        return {
            "standard_errors": self.standard_errors,
            "confidence_interval": self.confidence_interval(),
        }

    def _summary(self) -> Summary:
        columns = "low", "high", interval_name(self._ends[0].confidence_level)
        return ["Bounds", Table(columns, [(self.low, self.high, self.confidence_interval())])]


@frozen
class Bounds(ByPopulation[Range]):
    """A mapping from each population to the `Range` of its prevalence."""

    _hiding: str

    @property
    def types(self) -> Table:
        """The estimated `share` of respondents with each neutral answer and each sensitive one.

        It assumes that nobody hides. A share far below zero shows that some do. At a cap the two
        sensitive answers cannot be told apart, so `sensitive` is None there.
        """
        survey = self._survey
        rows = (
            (label, *row)
            for index, label in enumerate(survey.populations)
            for row in _types(survey, index)
        )
        return Table(("population", "neutral", "sensitive", "share", "standard_error"), rows)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """The middle of each range, with its interval.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        rows = [
            (k, (r.low + r.high) / 2, r.confidence_interval()) for k, r in self._by_name.items()
        ]
        return plots.intervals(rows, "Prevalence", self._level, ax)

    def _record(self, population: Label) -> dict[str, Any]:
        return self[population].table[0]

    def _findings(self) -> Summary:
        rows = ((label, r.low, r.high, r.confidence_interval()) for label, r in self.items())
        parts: list[str | Table] = [
            f"Bounds on everyone's prevalence, if yeses {self._hiding}",
            Table(("population", "low", "high", interval_name(self._level)), rows),
        ]
        layout = self._survey._layout
        if len(self) * 2 <= MOST_TYPES and not layout.is_capped:
            types = self.types
            if len(types) <= MOST_TYPES:
                parts += ["Respondent types, if nobody hides:", types]
        return parts


def bounds(
    survey: Survey, *, floor: bool = True, ceiling: bool = True, confidence_level: float = 0.95
) -> Bounds:
    """The range of each prevalence, for a list or for capped answers.

    In a list, a yes gives itself away if all the neutral items apply, and stands alone if none
    does. Such people may leave it out of their count. Under a cap, a yes at the top cannot be seen.
    The difference in means is then the least that the prevalence can be.

    Parameters
    ----------
    survey
        One with `list_length=` or `top_code=`, and a control group.
    floor, ceiling
        For a list, whether yeses may hide at that end.
    confidence_level
        That of the intervals in the summary, the table and the plot.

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
    >>> found = ic.bounds(survey, ceiling=False)[1]
    >>> round(found.low, 2), round(found.high, 2)
    (0.2, 0.28)
    """
    layout = as_survey(survey)._layout
    if layout.is_paired:
        raise InputError("bounds are for one question; choose one, as in survey.question(1)")
    floor, ceiling = flag("floor", floor), flag("ceiling", ceiling)
    level = as_level(confidence_level)
    ranges = (
        _range(survey, index, floor, ceiling, level) for index in range(len(layout.populations))
    )
    found = Labelled(zip(layout.populations, ranges, strict=True))
    listed = any(limits.list_length for limits in layout.limits)
    ends = [name for name, hides in (("floor", floor), ("ceiling", ceiling)) if hides and listed]
    if layout.is_capped:
        ends.append("cap")
    places = " or ".join(ends)
    return Bounds(found, survey, level, f"hide at the {places}" if places else "never hide")


def _range(survey: Survey, population: int, floor: bool, ceiling: bool, level: float) -> Range:
    """The yeses with the neutral answer k are F(k) − G(k), and at most all f(k) who have it."""
    length, cap = survey._layout.limits_of(survey._layout.question(population))
    top = cap or length
    if top is None:
        raise InputError(
            "bounds need to know where the answers end; build the survey with list_length= or "
            "top_code= (--list-length, --top-code)"
        )
    answers = np.arange(top + 2)
    hidden = (answers == 0) & bool(floor and length) | (answers == top) & bool(ceiling or cap)
    seen = ~hidden & (answers <= top)
    # How many of the seen k each answer is at or below.
    below = np.cumsum(seen[::-1])[::-1]
    low = _gap(survey, population, answers, answers)
    high = _gap(survey, population, -below, -below - hidden)
    return Range(low.estimate, max(high.estimate, low.estimate), (low._at(level), high._at(level)))


def _types(survey: Survey, population: int) -> list[tuple[int, int | None, float, float]]:
    length, cap = survey._layout.limits_of(survey._layout.question(population))
    top = cap or length or 0
    answers, found = np.arange(top + 2), []
    for k in range(top + 1):
        at_most, under = (answers <= k).astype(np.int64), (answers < k).astype(np.int64)
        kinds: dict[int | None, tuple[Ints, Ints]] = {0: (at_most, under), 1: (-at_most, -at_most)}
        if k == cap:
            kinds = {None: (0 * answers, under - 1)}
        for sensitive, values in kinds.items():
            share = _gap(survey, population, *values)
            found.append((k, sensitive, share.estimate, share.standard_error))
    return found


def _gap(survey: Survey, population: int, treatment: Ints, control: Ints) -> Estimate:
    """The difference in means, with each group's answers replaced by these values."""
    terms = survey._layout.contrast(Quantity(population))
    found = survey._observed.of_values(MomentTest(Statistic.Corrected, terms), [treatment, control])
    if not found["variance"]:
        return Estimate(found["value"], 0.0, 0.0, np.inf)
    return Estimate._of(found)
