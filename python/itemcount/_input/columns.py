"""One representation of a column for all frame libraries and files, and changes to its values."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import canonical
from .._base.types import Flags, Ints
from . import cells


class Column(NamedTuple):
    name: str
    data: NDArray[Any]
    """Each row's number (NaN for a blank) or, if there are `values`, its position among them."""
    values: Sequence[object] | None = None
    ordered: bool = False
    """Whether the values are in the order of declared categories."""
    labels: Mapping[Any, str] = {}
    """The value labels of an SPSS, Stata or R file."""
    is_ordinal: bool = False
    """Whether the categories were declared to run from low to high."""

    @classmethod
    def from_cells(
        cls, name: str, cells: Iterable[object], order: Sequence[object] | None = None
    ) -> Column:
        try:
            index = {value: code for code, value in enumerate(order or ())}
            cells = list(cells)
            # Only the distinct cells are examined in Python, for speed.
            code_of = {
                cell: index.setdefault(None if _is_null(cell) else cell, len(index))
                for cell in dict.fromkeys(cells)
            }
        except TypeError, ValueError:
            raise InputError(
                f"column {show(name)} must hold one number or word in each row"
            ) from None
        values = list(map(_as_python, index))
        codes = np.fromiter(map(code_of.__getitem__, cells), np.int64, len(cells))
        return cls(name, codes, values, order is not None)

    def in_order(self, order: Sequence[object]) -> Column:
        """The same column, with its values in the `order` of declared categories."""
        rows, values = self.coded()
        ordered = Column.from_cells(self.name, values, order)
        return ordered._replace(data=ordered.data[rows])

    def of_rows(self, rows: Ints) -> Column:
        """The column with only these rows. A long list of values is reduced to those that occur."""
        if self.values is None or len(self.values) <= len(rows):
            return self._replace(data=self.data[rows])
        held, codes = np.unique(self.data[rows], return_inverse=True)
        return self._replace(data=codes, values=[self.values[code] for code in held.tolist()])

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


def _as_python(cell: object) -> object:
    if isinstance(cell, np.datetime64 | np.timedelta64) and np.datetime_data(cell.dtype)[0] == "ns":
        # `item()` turns a time in nanoseconds into a plain integer.
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    return cell.item() if isinstance(cell, np.generic) else cell


def _is_null(cell: object) -> bool:
    """Whether the cell is NaN, which differs from itself, or pandas' NA, which compares as NA."""
    same = cell == cell
    return not isinstance(same, bool | np.bool_) or not same


class Source(NamedTuple):
    """The requested columns, keyed by the names that the user gave."""

    columns: Mapping[str, Column]
    locate: Callable[[int], str] = "row {}".format
    """Describes a row's location as the user would look it up, such as "line 12"."""
    from_text: bool = False
    """Whether every cell was text, so that a label such as "1" means the number."""
    from_qualtrics: bool = False


class AbsentColumnError(InputError):
    columns: Sequence[str] = ()
    """The names of the columns that the data do have."""


def find(wanted: str, names: Sequence[object]) -> int:
    """A column's position. Without an exact match, letter case and extra spaces are ignored."""
    matches = [i for i, name in enumerate(names) if name == wanted]
    matches = matches or [i for i, name in enumerate(names) if canonical(name) == canonical(wanted)]
    if len(matches) > 1:
        raise InputError(
            f"{len(matches)} columns are named {show(wanted)}. Rename all but one of them"
        )
    if not matches:
        by_key = {canonical(name): name for name in names if canonical(name)}
        near = [by_key[match] for match in difflib.get_close_matches(canonical(wanted), by_key)]
        parts = [canonical(part) for part in str(wanted).split(",")]
        if len(parts) > 1 and all(part in by_key for part in parts):
            raise InputError(
                f"there is no column {show(wanted)}. To name several columns, give them as a "
                "list, or repeat the option on the command line"
            )
        hint = f"did you mean {listing(near)}? The" if near else "the"
        error = AbsentColumnError(
            f"there is no column {show(wanted)}; {hint} columns are {listing(by_key.values(), 30)}"
        )
        error.columns = list(map(str, by_key.values()))
        raise error
    return matches[0]


def named(values: Sequence[object], names: Iterable[object]) -> Flags:
    """Which of a column's distinct values match any of the `names`."""
    meant = np.zeros(len(values), dtype=bool)
    spellings = np.array([cells.spelling(value) for value in values], dtype=object)
    for name in names:
        spelled = spellings == cells.spelling(name)
        meant |= spelled if spelled.any() else np.array(_same_number(values, name), dtype=bool)
    return meant


def _same_number(values: Sequence[object], name: object) -> list[bool]:
    """Which values are numerically equal to `name`.

    The texts "1.10" and "1.1" are different labels, unless the column writes all its numbers with
    the same number of decimals.
    """
    number = cells.any_number(name)
    if number is None:
        return [False] * len(values)
    same = [cells.any_number(value) == number for value in values]
    texts = [v for v in values if isinstance(v, str) and cells.any_number(v) is not None]
    if texts and isinstance(name, str) and not number.is_integer():
        decimals = {len(cells.spelling(text).partition(".")[2]) for text in texts} - {0}
        if len(decimals) > 1 or name.strip().endswith("0"):
            return [False] * len(values)
    return same


def rows_with(column: Column, names: Sequence[object]) -> Flags:
    """The rows that hold any of the `names`, each of which may be a value or a value label."""
    names = [*names, *(value for name in names for value in _labelled(column, name))]
    if column.values is not None:
        rows: Flags = named(column.values, names)[column.data]
        return rows
    numbers = map(cells.any_number, names)
    return np.isin(column.data, [number for number in numbers if number is not None])


def _labelled(column: Column, name: object) -> list[object]:
    """The values whose label is `name`."""
    values = [
        value for value, label in column.labels.items() if canonical(label) == canonical(name)
    ]
    code = cells.any_number(name)
    if values and code in column.labels and code not in values:
        raise InputError(
            f"in column {show(column.name)}, {show(name)} is ambiguous, because it is one value's "
            "code and another's label. Change the labels in the file"
        )
    return values


def among(column: Column, values: Sequence[object], names: Sequence[object]) -> Flags:
    """Which of these `values` of the column match any of the `names`, directly or by label."""
    return rows_with(column._replace(data=np.arange(len(values)), values=values), names)


def blanked(column: Column, names: Sequence[object]) -> Column:
    """The column with blanks in place of the named values."""
    if not names:
        return column
    if column.values is None:
        return column._replace(data=np.where(rows_with(column, names), np.nan, column.data))
    gone = among(column, column.values, names)
    return column._replace(
        values=[None if blank else value for value, blank in zip(column.values, gone, strict=True)]
    )


def recoded(column: Column, changes: Mapping[object, object]) -> Column:
    """Applies `recode=`. All changes are made at once, so that two values can swap."""
    rows, values = column.coded()
    new_values, labels = list(values), dict(column.labels)
    for old, new in changes.items():
        changed = np.flatnonzero(among(column, values, [old])).tolist()
        if labels and not cells.is_blank(new):
            # The new value is stored as text, so that it is not mistaken for a labelled code.
            new = str(new)
            labels[new] = new
            # The old codes are relabelled too, because `read_answers` compares codes with their
            # labels to decide whether unlabelled codes are counts.
            labels |= {values[code]: new for code in changed if values[code] in column.labels}
        for code in changed:
            new_values[code] = new
    return column._replace(data=rows, values=new_values, labels=labels)
