"""Each population's prevalence, by moments."""

from collections.abc import Mapping
from typing import Any

from .._base.checks import choice
from .._base.choices import T_METHODS, TMethod
from .._base.core_arguments import Quantity, Term
from .._base.docstrings import documented
from .._base.labels import Labelled
from .._base.types import Label
from .._output.result import Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey, any_survey
from .blend import blended, by_question
from .by_population import ByPopulation
from .estimate import (
    Estimate,
    as_level,
    by_moments,
    columns,
    impossible,
    inflated,
    interval_name,
    plot_estimates,
)
from .items import item_name
from .methods import Test


@frozen
class Prevalences(ByPopulation[Estimate]):
    """A mapping from each population to the `Estimate` of its prevalence."""

    _method: str

    @property
    def overall(self) -> Estimate:
        """The populations' average, by their respondents or their weight, which it takes as given.

        A population that was too small to estimate is no part of it.
        """
        survey = self._survey
        survey._layout.require_one_item("survey")
        coefficients: dict[tuple[int, int], float] = {}
        for index, share in enumerate(survey._population_shares().tolist()):
            for cell, sign, question in survey._layout.contrast(Quantity(index)):
                coefficients[question, cell] = coefficients.get((question, cell), 0) + sign * share
        terms = [Term(cell, a, question) for (question, cell), a in coefficients.items()]
        test = Test(survey._layout, self._method, Quantity(0)).by_moments
        return by_moments(survey, test._replace(terms=terms))._at(self._level)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the summary says besides the numbers."""
        notes = []
        for label, found in self.items():
            notes += impossible(
                found.confidence_interval(), 0, self._survey._subgroups.spoken(label)
            )
        return (*notes, *inflated(found.inflation for found in self.values()))

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """The estimates with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(self._by_name, self._title, ax)

    def _record(self, population: Label) -> dict[str, Any]:
        return self[population]._record()

    @property
    def _title(self) -> str:
        capped = self._survey._layout.is_capped
        return "Prevalence among those below the cap" if capped else "Prevalence"

    def _findings(self) -> Summary:
        rows = ((label, *estimate._row()) for label, estimate in self.items())
        return [
            self._title,
            Table(("population", *columns(self._level)), rows),
            *by_question(self),
            *self.notes,
        ]


@frozen
class ItemPrevalences(Prevalences):
    """Its keys are (item, population). An item alone gives that item's `Prevalences`."""

    _by_item: Labelled[Prevalences]

    def __getitem__(self, key: Label) -> Any:
        if key in self._by_item or not isinstance(key, tuple):
            return self._by_item[key]
        return self._entries[key]

    @property
    def table(self) -> Table:
        """One row for each item in each population."""
        each = self._by_item.items()
        return Table.from_records([{"item": item} | row for item, own in each for row in own.table])

    @property
    def notes(self) -> tuple[str, ...]:
        """What the summary says besides the numbers."""
        by_item = self._by_item.items()
        return tuple(f"{item_name(item)}: {note}" for item, own in by_item for note in own.notes)

    @property
    def _by_name(self) -> Mapping[Label, Estimate]:
        return {
            f"{item_name(item)}, {self._survey._subgroups.spoken(label)}": found
            for item, estimates in self._by_item.items()
            for label, found in estimates.items()
        }

    def _derived(self) -> dict[Any, Any]:
        return dict(self._by_item)

    def _findings(self) -> Summary:
        shown = self.table.to_dict()
        del shown["statistic"], shown["df"], shown["pvalue"]
        title = f"{self._title}, with {interval_name(self._level)}s"
        return [title, Table.from_columns(shown), *self.notes]


@documented()
def prevalence(
    survey: Survey, *, method: TMethod = "corrected", confidence_level: float = 0.95
) -> Prevalences:
    """Estimates each prevalence as the treatment mean less the control mean.

    The estimates are unbiased whatever the neutral question's distribution, and so may fall
    outside 0 to 1. `method` and `confidence_level` are as in `compare`.

    In the double design each is a blend of both questions' estimates, which it also holds. With
    several items its keys are (item, population), and its `.table` has them all.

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
    layout, method = any_survey(survey)._layout, choice("method", method, T_METHODS)
    level = as_level(confidence_level)
    if layout.items:
        by_item = {
            item: prevalence(survey.item(item), method=method, confidence_level=level)
            for item in layout.items
        }
        every = (((item, label), own[label]) for item, own in by_item.items() for label in own)
        return ItemPrevalences(Labelled(every), survey, level, method, Labelled(by_item.items()))
    estimates = []
    for index, label in enumerate(layout.populations):
        test = Test(layout, method, Quantity(index))
        found = by_moments(survey, test.by_moments)._at(level)
        estimates.append((label, blended(survey, test, found) if layout.is_paired else found))
    return Prevalences(Labelled(estimates), survey, level, method)
