"""The gap between the item count and a direct question."""

import dataclasses
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Label
from .._model.layout import Quantity
from .._output import plots
from .._output.report import Caveat, Figure, Report, Result, frozen, row_of
from .._output.table import Table, summary_table
from .._survey.data import SurveyData
from .._survey.sample import Linearised
from .._survey.survey import Survey, data_of
from .compare import Comparison, estimate_fields
from .estimate import (
    Estimate,
    Subject,
    as_level,
    estimate_from,
    estimate_if_any,
    inflation_note,
    plot_estimates,
)


class Gap(NamedTuple):
    """One population's figures. `direct` or `indirect` is None if its answers do not vary."""

    gap: Estimate
    direct_share: float
    direct: Estimate | None
    indirect: Estimate | None
    unanswered: int


@frozen
class GapComparison(Comparison):
    """The difference between two populations in how much a direct question under-reports."""

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that are printed below the table in the summary."""
        first, second = map(self._data.name_of, (self.population, self.baseline))
        meaning = (
            "A gap is the item count's estimate minus the share who said yes when asked directly. "
            f"A positive difference means that the gap is larger in {first} than in {second}."
        )
        return meaning, *inflation_note([self.inflation]), *map(Caveat, self._assumptions())

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the difference with its interval.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates({self._name(): self._estimate}, "Difference in under-reporting", ax)


@frozen
class DirectGap(Result):
    """How far each population's direct answers fall short of the item count's estimate.

    Attributes
    ----------
    direct
        The share of each population who said yes when asked directly.
    gap
        Each population's indirect (item count) estimate minus its direct share.
    unanswered
        The number in each population who were asked the direct question and did not answer it.
        They still count in the indirect estimate.
    """

    direct: Mapping[Label, float]
    gap: Mapping[Label, Estimate]
    unanswered: Mapping[Label, int]
    _data: Subject = dataclasses.field(compare=False)
    _gaps: Labelled[Gap]
    _between: Callable[[Label, Label], Estimate] = dataclasses.field(compare=False)
    """Gives the first population's gap minus the second's."""

    @documented()
    def compare(self, *, population: Label = None, baseline: Label = None) -> Comparison:
        """Tests whether two populations under-report by the same amount.

        Returns
        -------
        Comparison
            The gap in `population` minus the gap in `baseline`.
        """
        if len(self.gap) < 2:
            raise InputError(
                "a comparison needs the gaps of two populations, but there is only one gap"
            )
        self._data.populations.refuse_too_small(population, baseline)
        pair = self._data.layout.quantity(population, baseline)
        labels = pair.population, pair.baseline
        if lacking := [label for label in labels if label not in self.gap]:
            raise InputError(f"{show(lacking[0])} has no gap: {self._gaps.lacking[lacking[0]]}")
        fields = estimate_fields(self._data, self._between(*labels), "two-sided")
        return GapComparison(*labels, **fields, method="corrected", test="test of equal gaps")

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the direct estimate, the indirect one and the gap, side by side.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        direct, indirect, gaps = (list[plots.Row]() for _ in range(3))
        for label, figures in self._gaps.items():
            name, share = self._data.name_of(label), figures.direct_share
            for rows, estimate, value in (
                (direct, figures.direct, share),
                (indirect, figures.indirect, share + figures.gap.estimate),
                (gaps, figures.gap, figures.gap.estimate),
            ):
                ends = estimate.confidence_interval() if estimate else (value, value)
                rows.append((name, value, ends))
        series = {"Direct question": direct, "Item count": indirect, "Gap": gaps}
        return plots.side_by_side(series, "Share of the population", self._level, ax)

    @property
    def table(self) -> Table:
        """A table with one row for each population. Its column `estimate` is the gap."""
        records = {label: self._row_for(label) for label in self.gap}
        return self._data.populations.table(records, self._level, self._gaps.lacking)

    @property
    def _level(self) -> float:
        return next(iter(self.gap.values())).confidence_level

    def _row_for(self, population: Label) -> dict[str, Any]:
        gap, direct = self.gap[population], self.direct[population]
        shares = {"indirect": gap.estimate + direct, "direct": direct}
        return shares | row_of(gap) | {"unanswered": self.unanswered[population]}

    def _report(self) -> Report:
        rows = (
            {"population": label, "gap": gap.estimate} | self._row_for(label)
            for label, gap in self.gap.items()
        )
        columns = "indirect", "direct", "gap", "standard_error", "interval", "pvalue", "unanswered"
        notes = inflation_note(gap.inflation for gap in self.gap.values())
        return self._data.report(
            "Under-reporting: the indirect (item count) estimate minus the direct question",
            [
                summary_table(rows, ("population", *columns), self._level),
                *notes,
                *lacking_note(self._data, self._gaps.lacking),
            ],
            figures=[Figure(self.plot, "The direct question, the item count and their gap.")],
        )


def direct_gap_from(
    data: Subject, gaps: Labelled[Gap], between: Callable[[Label, Label], Estimate]
) -> DirectGap:
    def column(field: str) -> Labelled[Any]:
        entries = ((label, getattr(figures, field)) for label, figures in gaps.items())
        return Labelled(entries, lacking={**data.populations.too_small, **gaps.lacking})

    return DirectGap(
        column("direct_share"), column("gap"), column("unanswered"), data, gaps, between
    )


@documented()
def direct_gap(survey: Survey, *, confidence_level: float = 0.95) -> DirectGap:
    """Estimates under-reporting, as the item count's estimate minus that of a direct question.

    Name the direct question with `Survey.from_frame(..., direct=...)`. It may have been put to a
    separate group, or to the same respondents. In the second case, the standard error allows for
    the correlation between the two estimates.

    Returns
    -------
    DirectGap
        It holds each population's `.direct` share, and its `.gap` as an `Estimate`. Its
        `.compare()` tests whether two populations have the same gap.
    """
    data = data_of(survey)
    data.features.require("direct_gap")
    respondents, sample, level = (
        data.respondents,
        data.sample_of_respondents,
        as_level(confidence_level),
    )
    assert respondents is not None

    def estimate(label: Label) -> Gap:
        indirect, direct = _indirect_and_direct(data, label)
        return Gap(
            estimate_from(sample.infer(indirect - direct), level),
            direct.value,
            estimate_if_any(sample.infer(direct), level),
            estimate_if_any(sample.infer(indirect), level),
            int(respondents.skipped_direct[respondents.members_of[label]].sum()),
        )

    return direct_gap_from(data, where_possible(data, estimate), partial(_between, data, level))


def _indirect_and_direct(data: SurveyData, label: Label) -> tuple[Linearised, Linearised]:
    respondents, sample = data.respondents, data.sample_of_respondents
    assert respondents is not None
    said, everyone = respondents.direct[None], respondents.members_of[label]
    answered = ~np.isnan(said[everyone])
    if answered.sum() < 2:
        raise InputError(f"fewer than 2 respondents in {show(label)} answered the direct question")
    asked = everyone[answered | respondents.skipped_direct[everyone]]
    direct = sample.share(asked, said[asked], f"the direct question of {show(label)}")
    return sample.contrast(data.layout.contrast(Quantity(label))), direct


def _between(data: SurveyData, level: float, population: Label, baseline: Label) -> Estimate:
    first, second = (
        operator.sub(*_indirect_and_direct(data, one)) for one in (population, baseline)
    )
    return estimate_from(data.sample_of_respondents.infer(first - second), level)


def where_possible[T](data: Subject, estimate: Callable[[Label], T]) -> Labelled[T]:
    """Each population's result, or the reason why it has none. Raises if all of them fail."""
    results, errors = {}, {}
    for label in data.layout.populations:
        try:
            results[label] = estimate(label)
        except InputError as error:
            errors[label] = error
    if not results:
        raise next(iter(errors.values()))
    reasons = {label: str(error).partition(";")[0] for label, error in errors.items()}
    return Labelled(results.items(), lacking=reasons)


def lacking_note(data: Subject, lacking: Mapping[Label, str]) -> list[str]:
    if not lacking:
        return []
    return [Caveat(f"This estimate is not available for {data.populations.with_reasons(lacking)}.")]
