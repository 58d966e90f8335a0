"""Each population's prevalence, by moments."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._checks import choice
from .._labels import Labelled, spoken
from .._model.survey import Survey, as_survey
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Label, TMethod
from .estimate import COLUMNS, Estimate, by_moments, impossible, plot_estimates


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
        intervals = ((label, found.confidence_interval()) for label, found in self.items())
        return tuple(
            flag for label, ends in intervals for flag in impossible(ends, 0, spoken(label))
        )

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
    labels = as_survey(survey).populations
    method = choice("method", method, ("corrected", "t"))
    estimates = (by_moments(survey, (index, None), method) for index in range(len(labels)))
    return Prevalences(Labelled(zip(labels, estimates, strict=True)), survey)
