"""A column, with what the user declared about it.

Only the rows that are still in use are checked. An excluded row may hold anything.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints
from . import cells
from .columns import Column, blanked, named
from .unclear_values import UnclearValues, UnclearValuesError, declaration


class Distinct(NamedTuple):
    """A column's distinct values."""

    rows: Ints
    """Each row's code."""
    values: dict[int, object]
    """The values that occur in the rows in use, keyed by code. Blanks are left out."""
    people: Ints
    """How many rows in use have each code."""


class ColumnReader(NamedTuple):
    column: Column
    """The column, in which the values that certainly mean no answer are already blank."""
    in_use: Flags
    general_codes: Sequence[float]
    """The numbers that were declared missing for all columns. They may be real in this column."""
    real: Sequence[object]
    locate: Callable[[int], str]
    from_text: bool

    @property
    def name(self) -> str:
        return f"column {show(self.column.name)}"

    def error(self, rows: Flags, value: object, reason: str) -> InputError:
        """An error that names the first of these rows."""
        place = self.locate(int(np.argmax(rows & self.in_use)))
        return InputError(f"{self.name} holds {show(value)} ({place}): {reason}")

    def without(self, names: Sequence[object]) -> ColumnReader:
        return self._replace(column=blanked(self.column, names))

    def distinct(self) -> Distinct:
        rows, values = self.column.coded()
        people = np.bincount(
            rows if self.in_use.all() else rows[self.in_use], minlength=len(values)
        )
        used = np.flatnonzero(people).tolist()
        real = named(values, self.real) if self.real else np.zeros(len(values), dtype=bool)
        in_use = {
            code: values[code] for code in used if real[code] or not cells.is_blank(values[code])
        }
        failed = {
            code: value
            for code, value in in_use.items()
            if isinstance(value, str) and cells.ERROR.fullmatch(value) and not real[code]
        }
        for code, value in failed.items():
            reason = (
                "a spreadsheet formula failed in that cell, so correct the formula. If the error "
                "only means that the question was not answered, declare "
                + declaration("missing", failed.values(), "*")
            )
            raise self.error(rows == code, value, reason)
        return Distinct(rows, in_use, people)

    def numbers(self) -> Floats:
        """The column as numbers, with NaN for blanks. Missing-value codes are not looked for."""
        if self.column.values is None:
            return self.column.data.astype(np.float64, copy=False)
        rows, values, people = self.distinct()
        mark = cells.decimal_mark(self.column.name, values.values())
        table = np.full(len(people), np.nan)
        words = {}
        for code, value in values.items():
            table[code] = number = cells.number_of(value, mark)
            if number is None:
                words[code] = value
        if words:
            raise self.unclear(rows, words, "It must hold numbers.")
        numbers: Floats = table[rows]
        return numbers

    def unclear(
        self,
        rows: Ints,
        values: Mapping[int, object],
        rule: str,
        meaning: Callable[[object], object] = cells.evident_meaning,
    ) -> UnclearValuesError:
        """An error that asks what these `values` mean. They are keyed by their code in `rows`."""
        place = self.locate(int(np.argmax((rows == next(iter(values))) & self.in_use)))
        meanings = {value: meaning(value) for value in values.values()}
        return UnclearValuesError(UnclearValues(self.column.name, place, meanings, rule))
