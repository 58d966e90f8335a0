"""Each population's prevalence, by moments."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._checks import choice
from .._labels import Labelled, spoken
from .._model.survey import Survey, as_survey
from .._names import T_METHODS, TMethod
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._structs import Quantity
from .._types import Label
from .estimate import COLUMNS, Estimate, by_moments, impossible, inflated, plot_estimates
from .methods import Test


@frozen
class Prevalences(Result, Mapping[Label, Estimate]):
    """A mapping from each population to the `Estimate` of its prevalence."""

    _estimates: Labelled[Estimate]
    _survey: Survey

    def __getitem__(self, population: Label) -> Estimate:
        return self._estimates[population]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        for label, found in self.items():
            notes += impossible(found.confidence_interval(), 0, spoken(label))
        return (*notes, *inflated(found.inflation for found in self.values()))

    def plot(self, *, ax: Any = None) -> Any:
        """The estimates with their 95% intervals. Returns the matplotlib axes."""
        return plot_estimates(self, "Prevalence", ax)

    def _derived(self) -> dict[Any, Any]:
        return dict(self)

    def _findings(self) -> Summary:
        rows = ((label, *estimate._row()) for label, estimate in self.items())
        return ["Prevalence", Table(("population", *COLUMNS), rows), *self.notes]

    def _summary(self) -> Summary:
        return [*self._findings(), *self._survey._remarks()]


def prevalence(survey: Survey, *, method: TMethod = "corrected") -> Prevalences:
    """Estimates each prevalence as the treatment mean less the control mean.

    The estimates are unbiased whatever the neutral question's distribution, and so may fall
    outside 0 to 1. `method` is as in `compare`.

    >>> import itemcount as ic
    >>> survey = ic.Survey.classic(treatment={"north": [1, 3, 2]}, control={"north": [2, 2, 1]})
    >>> round(ic.prevalence(survey)["north"].estimate, 3)
    0.333
    """
    layout, method = as_survey(survey)._layout, choice("method", method, T_METHODS)
    labels = layout.populations
    tests = (Test(layout, method, Quantity(index)) for index in range(len(labels)))
    estimates = (by_moments(survey, test.by_moments) for test in tests)
    return Prevalences(Labelled(zip(labels, estimates, strict=True)), survey)
