"""A table whose columns are NumPy arrays, for results with a row for each of many surveys."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.errors import optional
from .table import Style, Table, aligned, of_one_type


class Coded(NamedTuple):
    """A column of labels or notes, as each row's position in a list of `values`, or −1 for none."""

    codes: NDArray[Any]
    values: Sequence[Any]

    def to_numpy(self) -> NDArray[Any]:
        values = of_one_type(tuple(self.values))
        are_numbers = values and all(type(value) in (int, float) for value in values)
        if are_numbers and (self.codes >= 0).all():
            return np.asarray(np.take(values, self.codes))
        return np.asarray(np.fromiter([*values, None], object)[self.codes])


type Column = NDArray[Any] | Coded


class ArrayTable(Table):
    """A `Table` whose `table["estimate"]` is a NumPy array, with NaN for a missing number.

    It converts to pandas, Polars and Arrow without creating a Python object for each cell.
    """

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns, self._arrays = tuple(columns), dict(columns)
        self._style = Style(tuple(name for name in columns if isinstance(columns[name], Coded)))
        for column in columns.values():
            _codes_or_numbers(column).flags.writeable = False

    @cached_property
    def _values(self) -> tuple[tuple[Any, ...], ...]:  # type: ignore[override]
        """The cells as Python objects, for printing and for files."""
        return tuple(tuple(_with_none(self._column(name))) for name in self._columns)

    def _column(self, name: str) -> Any:
        column = self._arrays[self._known(name)]
        return column.to_numpy() if isinstance(column, Coded) else column

    def _rows(self, rows: Any) -> ArrayTable:
        def chosen(column: Column) -> Column:
            return (
                column._replace(codes=column.codes[rows])
                if isinstance(column, Coded)
                else column[rows]
            )

        return ArrayTable({name: chosen(column) for name, column in self._arrays.items()})

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._column(index)
        if isinstance(index, list):
            return ArrayTable({name: self._arrays[self._known(name)] for name in index})
        if isinstance(index, slice):
            return self._rows(index)
        return {name: _cell(column, index) for name, column in self._arrays.items()}

    def __len__(self) -> int:
        return len(_codes_or_numbers(next(iter(self._arrays.values()), np.empty(0))))

    def _converted(
        self, numbers: Callable[[Any], Any], labels: Callable[[list[Any], Any], Any]
    ) -> dict[str, Any]:
        """`labels` gets a column's values, of which the last is None, and each row's position."""
        return {
            name: labels(
                [*of_one_type(tuple(column.values)), None],
                column.codes.astype(np.int64) % (len(column.values) + 1),
            )
            if isinstance(column, Coded)
            else numbers(column)
            for name, column in self._arrays.items()
        }

    def to_pandas(self) -> Any:
        pandas = optional("pandas", "to_pandas")

        def labels(values: list[Any], rows: Any) -> Any:
            present = values[:-1] if rows.max(initial=0) < len(values) - 1 else values
            return pandas.Series(present).array.take(rows)

        return pandas.DataFrame(self._converted(np.asarray, labels))

    def to_polars(self) -> Any:
        polars = optional("polars", "to_polars")
        numbers = partial(polars.Series, nan_to_null=True)
        return polars.DataFrame(
            self._converted(numbers, lambda values, rows: polars.Series(values).gather(rows))
        )

    def to_arrow(self) -> Any:
        arrow = optional("pyarrow", "to_arrow")
        numbers = partial(arrow.array, from_pandas=True)
        return arrow.table(
            self._converted(numbers, lambda values, rows: arrow.array(values).take(rows))
        )

    def __repr__(self) -> str:
        return aligned(self._shortened())


def _codes_or_numbers(column: Column) -> NDArray[Any]:
    return column.codes if isinstance(column, Coded) else column


def _cell(column: Column, row: int) -> Any:
    if isinstance(column, Coded):
        return None if column.codes[row] < 0 else column.values[column.codes[row]]
    return _with_none(column[[row]])[0]


def _with_none(array: NDArray[Any]) -> list[Any]:
    return [None if value != value else value for value in array.tolist()]
