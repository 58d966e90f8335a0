"""A column, with what the user declared about it.

Only the rows that are still in use are checked. An excluded row may hold anything.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints
from . import cells
from .columns import Column, blanked, named


class Distinct(NamedTuple):
    """A column's distinct values."""

    rows: Ints
    """Each row's code."""
    values: dict[int, object]
    """By code, the values that the rows in use hold, except blanks."""
    people: Ints
    """How many rows in use have each code."""


class ColumnReader(NamedTuple):
    column: Column
    """The values that certainly mean no answer are already blank in it."""
    in_use: Flags
    general_codes: Sequence[float]
    """The numbers that were declared missing for all columns. In this one they may be real."""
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
        for code, value in in_use.items():
            if isinstance(value, str) and cells.ERROR.fullmatch(value) and not real[code]:
                raise self.error(rows == code, value, _FAILED.format(show(value)))
        return Distinct(rows, in_use, people)

    def numbers(self) -> Floats:
        """The column as numbers, with NaN for blanks. Missing-value codes are not looked for."""
        if self.column.values is None:
            return self.column.data.astype(np.float64, copy=False)
        rows, values, people = self.distinct()
        mark, table = (
            cells.decimal_mark(self.column.name, values.values()),
            np.full(len(people), np.nan),
        )
        for code, value in values.items():
            table[code] = number = cells.number_of(value, mark)
            if number is None:
                raise self.error(rows == code, value, self.unreadable(value, "number"))
        numbers: Floats = table[rows]
        return numbers

    def unreadable(self, value: object, kind: str) -> str:
        """The advice for a word among numbers. "None" is an answer, so it needs `recode=`."""
        shown, name = show(value), self.column.name
        if isinstance(value, str) and cells.NON_RESPONSE.search(value):
            return (
                f"it is not a number. If it means no answer, declare missing=[{shown}] "
                f"(--missing={shown})"
            )
        flag = show(f"{name}:{value}=N")
        return (
            f"it is not a number that can be read for certain. If it stands for one exact {kind} "
            f"N, say recode={{{show(name)}: {{{shown}: N}}}} (--recode {flag}); "
            "only if the question went unanswered, put None for N (nothing, in --recode)"
        )


_FAILED = (
    "a formula failed there; mend it. Only if the question went unanswered, declare missing=[{0}] "
    "(--missing={0})"
)
