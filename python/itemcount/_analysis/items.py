"""Differences between sensitive items that share a control group."""

import itertools
from collections.abc import Sequence
from typing import Any

from .._base.checks import choice
from .._base.choices import T_METHODS, Alternative, TMethod
from .._base.labels import choose_two, item_name, matching_label
from .._base.types import Label
from .._model.layout import Group, Quantity
from .._output.report import Report, frozen
from .._survey.sample import Linearised, Sample
from .._survey.survey import Survey, data_of
from .compare import Comparison, comparison_fields
from .comparison_lists import Comparisons
from .estimate import as_level, estimate_from
from .many_populations import Pairwise
from .methods import Test
from .prevalence import has_weights

MAX_COMPARISONS = 200


@frozen
class ItemComparison(Comparison):
    """The prevalence of one sensitive item minus that of another.

    The attributes `population` and `baseline` hold the two items.

    Attributes
    ----------
    within
        The population in which the items are compared, or None for all populations together.
    """

    within: Label = None

    @property
    def item(self) -> Label:
        """The item that is compared with the baseline."""
        return self.population

    def _name(self) -> str:
        place = "" if self.within is None else f", in {self._data.name_of(self.within)}"
        return f"{item_name(self.item)} - {item_name(self.baseline)}{place}"

    def _row(self) -> dict[str, Any]:
        """The population is None if the comparison is over all populations."""
        return (
            {"population": None, "item": self.item} | super()._row() | {"population": self.within}
        )

    def _assumptions(self) -> list[str]:
        return []

    def _extra_keys(self) -> dict[str, Any]:
        return super()._extra_keys() | {"item": self.item}


def compare_items(
    survey: Survey,
    *,
    item: Label = None,
    baseline: Label = None,
    population: Label = None,
    method: TMethod = "corrected",
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
) -> ItemComparison:
    """Estimates and tests the difference between two sensitive items' prevalences.

    The two estimates are correlated, because they share a control group. The control group's mean
    cancels from their difference, which is therefore more precise than their separate standard
    errors suggest.

    Parameters
    ----------
    survey
        A survey with several items.
    item, baseline
        The difference is the prevalence of `item` minus that of `baseline`. By default it is the
        second item minus the first.
    population
        The population in which to compare the items. By default the difference is averaged over
        all the populations, which are weighted as in `Prevalences.overall`.
    method, alternative, confidence_level
        As in `compare`.

    Returns
    -------
    Comparison
        The difference and its test. Its `population` and `baseline` hold the two items.

    Examples
    --------
    >>> import itemcount as ic
    >>> survey = ic.Survey.several({"tax": [1, 3, 2], "vote": [2, 2, 5]}, control=[2, 0, 1])
    >>> ic.compare_items(survey, item="vote", baseline="tax").difference
    1.0
    """
    data = data_of(survey)
    layout = data.layout
    data.features.require("compare_items")
    item, baseline = choose_two("item", layout.items, item, baseline)

    def gap(sample: Sample, label: Label) -> Linearised:
        first, second = (sample.layout.treatment_group(label, name) for name in (item, baseline))
        return sample.mean(first) - sample.mean(second)

    if population is None:
        sample, difference = data.overall(gap)
    else:
        for name in (item, baseline):
            data.parts[name].populations.refuse_too_small(population)
        population = matching_label("population", population, layout.populations)
        sample, difference = data.sample, gap(data.sample, population)
    one_item = data.features._replace(layout=layout.of_one_item)
    test = Test.from_options(one_item, choice("method", method, T_METHODS), alternative=alternative)
    # Items differ in their variance, so the test is never Student's.
    test = test._replace(quantity=Quantity(layout.populations[0]))
    estimate = estimate_from(sample.infer(difference, test.statistic), as_level(confidence_level))
    return ItemComparison(
        item, baseline, **comparison_fields(data, test, estimate), within=population
    )


@frozen
class ItemComparisons(Pairwise):
    """Every pair of items, with p-values adjusted by Holm's method.

    Attributes
    ----------
    comparisons
        A `Comparison` for each pair.
    """

    def _report(self) -> Report:
        notes = []
        if len(self._data.layout.populations) > 1:
            weighting = (
                "using the survey's weights"
                if has_weights(self._data)
                else "in proportion to their sample sizes, so it describes this sample"
            )
            notes.append(f"A row without a population averages over all populations, {weighting}.")
        return self._report_on(
            "Differences between items",
            "Items were compared by the difference between their treatment groups' means, and the "
            "p-values were adjusted for multiple comparisons (Holm 1979).",
            *notes,
        )


def compare_all_items(survey: Survey, method: TMethod, level: float) -> ItemComparisons:
    """Compares the items over all populations, and in each one unless that gives too many rows."""
    data, pairs = data_of(survey), list(itertools.combinations(survey.items, 2))
    places: Sequence[Label] = survey.populations
    if len(places) > 1:
        places = [None, *places] if len(pairs) * len(places) <= MAX_COMPARISONS else [None]
    comparisons = tuple(
        compare_items(
            survey,
            item=item,
            baseline=baseline,
            population=place,
            method=method,
            confidence_level=level,
        )
        for place in places
        for baseline, item in pairs
        if not {Group(place, item), Group(place, baseline)}.intersection(data.excused_groups)
    )
    listed = Comparisons(comparisons)
    return ItemComparisons(listed, listed.holm(), data)
