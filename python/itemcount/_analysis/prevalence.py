"""Each population's prevalence, estimated by the difference in means (the moment estimate)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.checks import choice
from .._base.choices import T_METHODS, TMethod
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, item_name
from .._base.types import Label
from .._model.layout import Quantity
from .._output.report import Block, Caveat, Figure, Report, frozen
from .._output.table import Table, interval_name, stacked, without_columns
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from . import pooling
from .estimate import (
    SHOWN,
    ByPopulation,
    Estimate,
    as_level,
    estimate_from,
    estimate_if_any,
    impossible_note,
    inflation_note,
    plot_estimates,
)
from .methods import Test, by_moments, by_moments_if_any, statistic_of


@frozen
class BlendedEstimate(Estimate):
    """A prevalence in the double design: a weighted average of the two questions' estimates.

    The weights are those that minimise the variance.

    Attributes
    ----------
    questions
        The estimate from each question separately. It is None if the answers do not vary.
    weight
        The weight of the first question. The second has 1 minus this weight.
    gain
        How many times as many respondents the more precise question would need, if it were asked
        alone, to match this estimate's precision.
    disagreement
        The first question's estimate minus the second's, with the test that they agree.
    average
        The simple average of the two estimates, which much of the literature reports.
    """

    questions: tuple[Estimate | None, ...] = ()
    weight: float = 0.5
    gain: float | None = None
    disagreement: Estimate | None = None
    average: Estimate | None = None

    def _row(self) -> dict[str, Any]:
        agreement = self.disagreement and self.disagreement.pvalue
        blend = {"weight": self.weight, "gain": self.gain, "agreement_pvalue": agreement}
        return super()._row() | blend


@frozen
class Prevalences(ByPopulation[Estimate]):
    """A mapping from each population to the `Estimate` of its prevalence."""

    _data: SurveyData
    _method: str

    @property
    def overall(self) -> Estimate:
        """The prevalence in all the populations together.

        Each population counts in proportion to the sum of its weights, or to its sample size if
        there are no weights. Without weights, the figure therefore describes the sample, and it
        depends on how the sample was allocated to the populations.

        A population's size includes all its groups and its non-respondents. The standard error
        allows for the populations' shares being estimated. Populations that are too small for a
        separate estimate are included.
        """
        self._data.features.require("one item")
        return overall_prevalence(self._data, self._method, self._level)

    def pooled(self) -> Prevalences:
        """Shrinks the populations' estimates towards each other (partial pooling).

        The least precise estimates move the most. With many small subgroups, this lowers the error
        on average. However, a subgroup that truly stands out is pulled in too, and its interval
        then misses the true value more often than the other intervals do.

        Returns
        -------
        Prevalences
            The posterior means and standard deviations of a normal model of the prevalences.
        """
        if len(self) < 3:
            raise InputError(f"pooling needs at least 3 populations, and there are {len(self)}")
        data, estimates = self._data, list(self.values())
        arms = [data.layout.groups_of(label) for label in self]
        common = 0.0
        if data.layout.is_shared:
            # All the estimates share one control group's error, which pooling cannot reduce.
            common = data.sample.infer(data.sample.mean(arms[0].control))["test_variance"]
        totals = np.array([(one.standard_error * one.inflation) ** 2 for one in estimates])
        groups = [[pair.treatment] if data.layout.is_shared else pair for pair in arms]
        sizes = [1 / sum(1 / data.tables[group].size for group in used) for used in groups]
        variances = pooling.moderated_variances(
            np.maximum(totals - common, 0.01 * totals),
            np.array([one.df for one in estimates]),
            np.array(sizes),
        )
        means, variances = pooling.posterior(
            np.array([one.estimate for one in estimates]), variances
        )
        pooled = (
            Estimate(mean, error, mean / error, math.inf, confidence_level=self._level)
            for mean, error in zip(
                means.tolist(), np.sqrt(variances + common).tolist(), strict=True
            )
        )
        return PooledPrevalences(
            Labelled(zip(self, pooled, strict=True)), data, self._level, self._method
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that are printed below the table in the summary."""
        notes = []
        for label, estimate in self.items():
            notes += impossible_note(estimate.confidence_interval(), 0, self._data.name_of(label))
        return (*notes, *inflation_note(estimate.inflation for estimate in self.values()))

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the estimates with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(self._by_display_name(), prevalence_title(self._data), ax)

    def _row_for(self, population: Label) -> dict[str, Any]:
        groups = self._data.layout.groups_of(population)
        respondents = sum(self._data.tables[group].size for group in groups)
        return super()._row_for(population) | {"respondents": respondents}

    def _title_and_tables(self) -> tuple[str, list[Block]]:
        return prevalence_title(self._data), [self._summary_table(*SHOWN), *_by_question(self)]

    def _report(self) -> Report:
        title, tables = self._title_and_tables()
        figure = Figure(self.plot, "The estimated prevalence in each population.")
        return self._data.report(title, [*tables, *self.notes], figures=[figure])


@frozen
class PooledPrevalences(Prevalences):
    """The prevalences after partial pooling."""

    def pooled(self) -> Prevalences:
        """Returns these estimates unchanged, because they are already pooled.

        Returns
        -------
        Prevalences
            The same estimates.
        """
        return self

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that are printed below the table in the summary."""
        return (
            Caveat(
                "Partial pooling pulls every population towards the others, including any that is "
                "truly extreme. The intervals have the stated coverage on average, but lower "
                "coverage for the highest and the lowest prevalences. To test a difference, use "
                "compare."
            ),
        )

    def _title_and_tables(self) -> tuple[str, list[Block]]:
        title, tables = super()._title_and_tables()
        return f"{title}, partially pooled", tables


@frozen
class ItemPrevalences(Prevalences):
    """The prevalences of several sensitive items, keyed by (item, population).

    Indexing by an item alone gives that item's `Prevalences`.
    """

    _by_item: Labelled[Prevalences]

    def __getitem__(self, key: Label) -> Any:
        if key in self._by_item or not isinstance(key, tuple) or len(key) < 2:
            return self._by_item[key]
        item, *population = key
        return self._by_item[item][population[0] if len(population) == 1 else tuple(population)]

    def pooled(self) -> Prevalences:
        """Shrinks the populations' estimates towards each other, separately for each item.

        Returns
        -------
        Prevalences
            The pooled estimates, keyed by (item, population).
        """
        by_item = {item: result.pooled() for item, result in self._by_item.items()}
        return _of_items(by_item, self._data, self._level, self._method)

    @property
    def table(self) -> Table:
        """A table with one row for each item in each population."""
        return stacked({item: result.table for item, result in self._by_item.items()}, "item")

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that are printed below the table in the summary."""
        return tuple(
            f"{item_name(item)}: {note}"
            for item, result in self._by_item.items()
            for note in result.notes
        )

    def _by_display_name(self) -> Mapping[Label, Estimate]:
        return {
            f"{item_name(item)}, {self._data.name_of(label)}": estimate
            for item, result in self._by_item.items()
            for label, estimate in result.items()
        }

    def _extra_keys(self) -> dict[Any, Any]:
        return dict(self._by_item)

    def _title_and_tables(self) -> tuple[str, list[Block]]:
        title = f"{prevalence_title(self._data)}, with {interval_name(self._level)}s"
        return title, [without_columns(self.table, "statistic", "df", "pvalue")]


def overall_prevalence(data: SurveyData, method: str, level: float) -> Estimate:
    sample, overall = data.overall(
        lambda sample, label: sample.contrast(sample.layout.contrast(Quantity(label)))
    )
    return estimate_from(sample.infer(overall, statistic_of(method)), level)


def has_weights(data: SurveyData) -> bool:
    return data.sampling is not None and "weights" in data.sampling.features


def prevalence_title(data: SurveyData) -> str:
    return "Prevalence among those below the cap" if data.layout.is_capped else "Prevalence"


@documented()
def prevalence(
    survey: Survey, *, method: TMethod = "corrected", confidence_level: float = 0.95
) -> Prevalences:
    """Estimates each prevalence as the treatment group's mean minus the control group's mean.

    This difference in means is unbiased whatever the distribution of the neutral count. It is not
    cut to the range from 0 to 1, so an estimate may fall outside that range.

    In the double design, each prevalence is a weighted average of the two questions' estimates,
    which the result also holds. With several sensitive items, the result's keys are
    (item, population).

    Returns
    -------
    Prevalences
        A mapping from each population to an `Estimate`, with `.overall` and `.table`.

    Examples
    --------
    >>> import itemcount as ic
    >>> survey = ic.Survey.classic(treatment={"north": [1, 3, 2]}, control={"north": [2, 2, 1]})
    >>> round(ic.prevalence(survey)["north"].estimate, 3)
    0.333
    """
    data, method = data_of(survey), choice("method", method, T_METHODS)
    return _prevalences(data, method, as_level(confidence_level))


def _prevalences(data: SurveyData, method: str, level: float) -> Prevalences:
    layout = data.layout
    if layout.items:
        by_item = {item: _prevalences(data.parts[item], method, level) for item in layout.items}
        return _of_items(by_item, data, level, method)
    data.features.require("prevalence")
    estimates = {}
    for label in layout.populations:
        estimates[label] = by_moments(data, Test(layout, method, Quantity(label)), level)
        if layout.is_double:
            estimates[label] = _with_each_question(data, label, method, estimates[label])
    return Prevalences(Labelled(estimates.items()), data, level, method)


def _of_items(
    by_item: Mapping[Label, Prevalences], data: SurveyData, level: float, method: str
) -> ItemPrevalences:
    every = (
        ((item, label), estimate)
        for item, result in by_item.items()
        for label, estimate in result.items()
    )
    return ItemPrevalences(Labelled(every), data, level, method, Labelled(by_item.items()))


def _with_each_question(
    data: SurveyData, population: Label, method: str, blend: Estimate
) -> BlendedEstimate:
    sample, arms, level = data.sample, data.layout.groups_of(population), blend.confidence_level
    questions = tuple(
        by_moments_if_any(part, Quantity(population), method, level) for part in data.parts.values()
    )
    least_error = min(0.0 if alone is None else alone.standard_error for alone in questions)
    return BlendedEstimate(
        **vars(blend),
        questions=questions,
        weight=sample.blend(arms)["weight"],
        gain=(least_error / blend.standard_error) ** 2 if least_error else None,
        disagreement=disagreement(data, population, level),
        average=estimate_if_any(sample.combination_gap(arms, (0.5, -0.5)), level),
    )


def disagreement(data: SurveyData, population: Label, level: float = 0.95) -> Estimate | None:
    """In the double design, the first question's estimate minus the second's."""
    arms = data.layout.groups_of(population)
    return estimate_if_any(data.sample.combination_gap(arms, (1, 1)), level)


def _by_question(estimates: Mapping[Label, Estimate]) -> list[Block]:
    """The double design's table of the separate questions. Other designs have none."""
    rows = []
    for label, blend in estimates.items():
        if isinstance(blend, BlendedEstimate):
            numbers: list[float | None] = []
            for alone in blend.questions:
                numbers += (alone.estimate, alone.standard_error) if alone else (None, None)
            agreement = blend.disagreement and blend.disagreement.pvalue
            rows.append((label, *numbers, blend.weight, blend.gain, agreement))
    if not rows:
        return []
    questions = ("question 1", "error 1", "question 2", "error 2")
    return [
        "Estimates from each question separately:",
        Table(("population", *questions, "weight", "gain", "p-value"), rows),
        "The errors are standard errors, and the weight is that of question 1. The gain is how "
        "many times as many respondents the more precise question would need if it were asked "
        "alone. The p-value tests that the two questions agree.",
    ]
