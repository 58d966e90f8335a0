"""A result with one entry for each population."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic, TypeVar

from .._base.checks import show
from .._base.labels import Labelled, UnknownLabelError, crossed_label
from .._base.types import Label
from .._output.report import Result, frozen, row_of
from .._output.table import Table, summary_table
from .._survey.data import SurveyData

R = TypeVar("R", bound=Result)


@frozen
class ByPopulation(Result, Mapping[Label, R], Generic[R]):
    """A mapping from each population to its entry."""

    _entries: Labelled[R]
    _data: SurveyData
    _level: float

    def __getitem__(self, population: Label) -> R:
        label = crossed_label(population) if isinstance(population, tuple) else population
        if why := self._data.populations.too_small.get(label):
            raise UnknownLabelError(f"{show(population)} is too small to estimate: {why}")
        return self._entries[population]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def confidence_level(self) -> float:
        """The level of the intervals."""
        return self._level

    @property
    def table(self) -> Table:
        """One row for each population, with the interval's ends in columns of their own.

        If the populations are numeric codes, or cross several columns, the table also has those
        columns under their original names. A population that was too small has only a `note`.
        """
        return self._data.populations.table({label: row_of(self[label]) for label in self})

    def _summary_table(self, *columns: str) -> Table:
        rows = ({"population": label} | row_of(entry) for label, entry in self.items())
        return summary_table(rows, ("population", *columns), self._level)

    def _by_display_name(self) -> Mapping[Label, R]:
        return {self._data.name_of(label): entry for label, entry in self.items()}

    def _extra_keys(self) -> dict[Any, Any]:
        return dict(self)
