"""A column, with what the user declared about it.

Only the rows still in use are judged: what an excluded row holds is nobody's concern.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints
from . import cells
from .columns import Column
from .declared import blanked, named


class Distinct(NamedTuple):
    rows: Ints
    """Each row's code."""
    given: dict[int, object]
    """By code, the values in use, but for blanks."""
    times: Ints
    """How many rows in use have each code."""


class Reader(NamedTuple):
    column: Column
    """What is certain to mean no answer is already blank."""
    in_use: Flags
    general: Sequence[float]
    """The numbers that were declared missing for all columns. In this one they may be real."""
    real: Sequence[object]
    locate: Callable[[int], str]
    from_text: bool

    @property
    def name(self) -> str:
        return f"column {show(self.column.name)}"

    def error(self, rows: Flags, value: object, reason: str) -> InputError:
        place = self.locate(int(np.argmax(rows & self.in_use)))
        return InputError(f"{self.name} holds {show(value)} ({place}): {reason}")

    def without(self, names: Sequence[object]) -> "Reader":
        return self._replace(column=blanked(self.column, names))

    def distinct(self) -> Distinct:
        rows, values = self.column.coded()
        times = np.bincount(rows if self.in_use.all() else rows[self.in_use], minlength=len(values))
        used = np.flatnonzero(times).tolist()
        real = named(values, self.real) if self.real else np.zeros(len(values), dtype=bool)
        given = {
            code: values[code] for code in used if real[code] or not cells.is_blank(values[code])
        }
        for code, value in given.items():
            if isinstance(value, str) and cells.ERROR.fullmatch(value) and not real[code]:
                raise self.error(rows == code, value, _FAILED.format(show(value)))
        return Distinct(rows, given, times)

    def numbers(self) -> Floats:
        """With NaN for blanks, and with no regard to codes."""
        if self.column.values is None:
            return self.column.data.astype(np.float64, copy=False)
        rows, given, times = self.distinct()
        mark, table = (
            cells.decimal_mark(self.column.name, given.values()),
            np.full(len(times), np.nan),
        )
        for code, value in given.items():
            table[code] = number = cells.number_of(value, mark)
            if number is None:
                raise self.error(rows == code, value, self.unreadable(value, "number"))
        return table[rows]

    def unreadable(self, value: object, kind: str) -> str:
        """Only words for no answer are pointed to `missing=`: "None" is an answer."""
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
