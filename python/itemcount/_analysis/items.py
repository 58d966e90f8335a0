"""Differences between sensitive items that share a control group."""

import itertools
from collections.abc import Sequence
from typing import Any

from .._base.checks import choice
from .._base.choices import T_METHODS, Alternative, TMethod
from .._base.core_arguments import MomentTest, Quantity, Term
from .._base.errors import InputError
from .._base.labels import position
from .._base.types import Label
from .._output.result import Summary, frozen
from .._survey.survey import Survey, any_survey
from .compare import Comparison
from .estimate import as_level, by_moments
from .methods import Test
from .several import Pairwise, holm

MOST_COMPARISONS = 200


@frozen
class ItemComparison(Comparison):
    """One item's prevalence less another's. Its `population` and `baseline` are the two items.

    Attributes
    ----------
    within
        The population in which they are compared; None for everyone.
    """

    within: Label

    @property
    def item(self) -> Label:
        """The one that is compared."""
        return self.population

    @property
    def _name(self) -> str:
        place = "" if self.within is None else f", in {self._survey._subgroups.spoken(self.within)}"
        return f"{item_name(self.item)} - {item_name(self.baseline)}{place}"

    def _record(self) -> dict[str, Any]:
        """A row without a population is for everyone."""
        return (
            {"population": None, "item": self.item}
            | super()._record()
            | {"population": self.within}
        )

    def _assumptions(self) -> list[str]:
        return []

    def _derived(self) -> dict[str, Any]:
        return super()._derived() | {"item": self.item}


def item_name(item: Label) -> str:
    return item if isinstance(item, str) and not item.isdigit() else f"item {item}"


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

    The two prevalences are correlated, since they share a control group. It cancels from their
    difference, which is therefore more precise than their own errors suggest.

    Parameters
    ----------
    survey
        One with several items.
    item, baseline
        The difference is `item` less `baseline`; by default the second less the first.
    population
        The one in which to compare them. By default the differences in all populations are averaged
        by the populations' size, or their weight.
    method, alternative, confidence_level
        As in `compare`.

    Returns
    -------
    Comparison
        Its `population` and `baseline` are the two items.

    Examples
    --------
    >>> import itemcount as ic
    >>> survey = ic.Survey.several({"tax": [1, 3, 2], "vote": [2, 2, 5]}, control=[2, 0, 1])
    >>> ic.compare_items(survey, item="vote", baseline="tax").difference
    1.0
    """
    layout = any_survey(survey)._layout
    if not layout.items:
        raise InputError("the survey has one sensitive item; name several with treated_value=[...]")
    first, second = layout.two_of("item", layout.items, item, baseline)
    one, other = (layout.parts[layout.items[index]] for index in (first, second))
    shares = dict(enumerate(survey._population_shares()))
    if population is not None:
        shares = {position("population", population, layout.populations): 1.0}
    terms = [
        Term(part.cells[index], sign * share, one.layout.question(index))
        for index, share in shares.items()
        for part, sign in ((one, 1), (other, -1))
    ]
    test = Test(one.layout, choice("method", method, T_METHODS), Quantity(0), alternative)
    assert test.procedure.statistic is not None
    found = by_moments(survey, MomentTest(test.procedure.statistic, terms))._at(
        as_level(confidence_level)
    )
    within = None if population is None else layout.populations[next(iter(shares))]
    names = one.item, other.item
    return ItemComparison._of(names, test, survey, found, _source=found, _notes=(), within=within)


@frozen
class ItemComparisons(Pairwise):
    """Every pair of items, with p-values adjusted by Holm's method.

    Attributes
    ----------
    comparisons
        One for each pair.
    """

    comparisons: tuple[ItemComparison, ...]

    def _findings(self) -> Summary:
        _, *rest = super()._findings()
        if len(self.comparisons[0]._survey.populations) > 1:
            rest.append("A row without a population is for everyone.")
        return [f"Differences between items, {self._with}", *rest]


def all_items(survey: Survey, method: TMethod, level: float) -> ItemComparisons:
    """For everyone; and in each population too, unless that would be too many rows to read."""
    pairs = list(itertools.combinations(survey.items, 2))
    places: Sequence[Label] = survey.populations
    if len(places) > 1:
        places = [None, *places] if len(pairs) * len(places) <= MOST_COMPARISONS else [None]
    found = tuple(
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
    )
    return ItemComparisons(found, tuple(holm([comparison.pvalue for comparison in found])))
