"""A result with one entry for each population."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from .._base.checks import show
from .._base.labels import Labelled, UnknownLabelError, crossed_label
from .._base.types import Label
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey

T = TypeVar("T")


@frozen
class ByPopulation(Result, Mapping[Label, T], Generic[T]):
    """A mapping from each population to its entry."""

    _entries: Labelled[T]
    _survey: Survey
    _level: float

    def __getitem__(self, population: Label) -> T:
        if why := self._survey._subgroups.too_small.get(
            crossed_label(population) if isinstance(population, tuple) else population
        ):
            raise UnknownLabelError(f"{show(population)} is too small to estimate: {why}")
        return self._entries[population]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def confidence_level(self) -> float:
        """That of the intervals."""
        return self._level

    @property
    def table(self) -> Table:
        """One row for each population, with the interval's ends in columns of their own.

        Crossed or coded columns are there by name. A population that was too small has only a
        `note`.
        """
        return self._survey._subgroups.table({label: self._record(label) for label in self})

    @property
    def _by_name(self) -> Mapping[Label, T]:
        """For a plot."""
        return {self._survey._subgroups.spoken(label): found for label, found in self.items()}

    def _record(self, population: Label) -> dict[str, Any]:
        raise NotImplementedError

    def _derived(self) -> dict[Any, Any]:
        return dict(self)

    def _findings(self) -> Summary:
        raise NotImplementedError

    def _summary(self) -> Summary:
        return self._survey._summary_of(self._findings())
