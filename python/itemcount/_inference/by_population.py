"""A result with one entry for each population."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from .._labels import Labelled
from .._model.survey import Survey
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Label

T = TypeVar("T")


@frozen
class ByPopulation(Result, Mapping[Label, T], Generic[T]):
    _entries: Labelled[T]
    _survey: Survey
    _level: float

    def __getitem__(self, population: Label) -> T:
        return self._entries[population]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def confidence_level(self) -> float:
        return self._level

    @property
    def table(self) -> Table:
        """One row for each population, with the interval's ends in columns of their own."""
        return Table.from_records([{"population": label} | self._record(label) for label in self])

    def _record(self, population: Label) -> dict[str, Any]:
        raise NotImplementedError

    def _derived(self) -> dict[Any, Any]:
        return dict(self)

    def _findings(self) -> Summary:
        raise NotImplementedError

    def _summary(self) -> Summary:
        return [*self._findings(), *self._survey._remarks()]
