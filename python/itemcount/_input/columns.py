"""Columns in one form, whichever frame library or file they came from."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import key
from .._base.types import Ints


class Column(NamedTuple):
    """Numbers, with NaN for blanks; or, if there are `values`, positions in them."""

    name: str
    data: NDArray[Any]
    values: Sequence[object] | None = None
    ordered: bool = False
    """Whether the values stand in the order of declared categories."""
    labels: Mapping[Any, str] = {}
    """The value labels of an SPSS or Stata file."""

    @classmethod
    def of(
        cls, name: str, cells: Iterable[object], order: Sequence[object] | None = None
    ) -> "Column":
        try:
            index = {value: code for code, value in enumerate(order or ())}
            cells = list(cells)
            # Python looks only at the distinct cells.
            code_of = {
                cell: index.setdefault(None if _is_null(cell) else cell, len(index))
                for cell in dict.fromkeys(cells)
            }
        except (TypeError, ValueError):
            raise InputError(
                f"column {show(name)} must hold one number or word in each row"
            ) from None
        values = [value.item() if isinstance(value, np.generic) else value for value in index]
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells))
        return cls(name, codes, values, order is not None)

    def in_order(self, order: Sequence[object]) -> "Column":
        """With its values in the `order` of declared categories."""
        rows, values = self.coded()
        ordered = Column.of(self.name, values, order)
        return ordered._replace(data=ordered.data[rows])

    def coded(self) -> tuple[Ints, Sequence[object]]:
        """Each row's position in a list of values. Some of the values may not occur."""
        if self.values is not None:
            return self.data, self.values
        data = self.data
        blank = np.isnan(data) if data.dtype.kind == "f" else np.zeros(0, dtype=bool)
        given = data[~blank] if blank.any() else data
        low, high = (given.min().item(), given.max().item()) if given.size else (0, 0)
        if -1e15 < low <= high < min(low + 1024, 1e15) and (
            not blank.size or (given == given.round()).all()
        ):
            values, codes = list(range(int(low), int(high) + 1)), given.astype(np.int64) - int(low)
        else:
            distinct, codes = np.unique(given, return_inverse=True)
            values = distinct.tolist()
        if given is not data:
            known, codes = codes, np.full(len(data), len(values))
            codes[~blank] = known
        return codes, [*values, None]


def _is_null(cell: object) -> bool:
    """NaN differs from itself, and pandas' NA does not know whether it does."""
    same = cell == cell
    return not isinstance(same, bool | np.bool_) or not same


class Source(NamedTuple):
    """The columns that were asked for, under the names that asked for them."""

    columns: Mapping[str, Column]
    locate: Callable[[int], str] = "row {}".format
    """Says where a row is, as the user would look for it."""
    from_text: bool = False
    """Whether every cell was text, so that a label such as "1" means the number."""
    from_qualtrics: bool = False


def find(wanted: str, names: Sequence[object]) -> int:
    """The position of a column. Letter case and stray spaces matter only where they must."""
    found = [i for i, name in enumerate(names) if name == wanted]
    found = found or [i for i, name in enumerate(names) if key(name) == key(wanted)]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {show(wanted)}; rename all but one")
    if not found:
        by_key = {key(name): name for name in names if key(name)}
        near = [by_key[match] for match in difflib.get_close_matches(key(wanted), by_key)]
        parts = [key(part) for part in str(wanted).split(",")]
        if len(parts) > 1 and all(part in by_key for part in parts):
            raise InputError(
                f"there is no column {show(wanted)}; give several columns as a list, or on the "
                "command line repeat the option"
            )
        hint = f"did you mean {listing(near)}? The" if near else "the"
        raise InputError(
            f"there is no column {show(wanted)}; {hint} columns are {listing(by_key.values(), 30)}"
        )
    return found[0]
