"""What the user says of a column's values: which are meant, and what they stand for."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from .._base.checks import show
from .._base.errors import InputError
from .._base.labels import key
from .._base.types import Flags
from . import cells
from .columns import Column


def named(values: Sequence[object], names: Iterable[object]) -> Flags:
    """Which of a column's distinct values these `names` mean."""
    found = np.zeros(len(values), dtype=bool)
    spellings = np.array([cells.spelling(value) for value in values], dtype=object)
    for name in names:
        spelled = spellings == cells.spelling(name)
        found |= spelled if spelled.any() else np.array(_same_number(values, name), dtype=bool)
    return found


def _same_number(values: Sequence[object], name: object) -> list[bool]:
    """The text "1.10" is not "1.1", unless the column gives all its numbers two decimals."""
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
    """The rows that hold any of these values, be they named as they stand or by their labels."""
    names = [*names, *(value for name in names for value in _labelled(column, name))]
    if column.values is not None:
        rows: Flags = named(column.values, names)[column.data]
        return rows
    numbers = map(cells.any_number, names)
    return np.isin(column.data, [number for number in numbers if number is not None])


def _labelled(column: Column, name: object) -> list[object]:
    found = [value for value, label in column.labels.items() if key(label) == key(name)]
    code = cells.any_number(name)
    if found and code in column.labels and code not in found:
        raise InputError(
            f"in column {show(column.name)}, {show(name)} is one value's code and another's label, "
            "so it is ambiguous; change the labels in the file"
        )
    return found


def among(column: Column, values: Sequence[object], names: Sequence[object]) -> Flags:
    """Which of these `values` of the column are meant."""
    return rows_with(column._replace(data=np.arange(len(values)), values=values), names)


def blanked(column: Column, names: Sequence[object]) -> Column:
    if not names:
        return column
    if column.values is None:
        return column._replace(data=np.where(rows_with(column, names), np.nan, column.data))
    gone = among(column, column.values, names)
    return column._replace(
        values=[None if blank else value for value, blank in zip(column.values, gone, strict=True)]
    )


def recoded(column: Column, changes: Mapping[object, object]) -> Column:
    """All the changes are made at once, so that two values can swap."""
    rows, values = column.coded()
    found, labels = list(values), dict(column.labels)
    for old, new in changes.items():
        changed = np.flatnonzero(among(column, values, [old])).tolist()
        if labels and not cells.is_blank(new):
            # As text, it cannot be taken for a code that has another label.
            new = str(new)
            labels[new] = new
            # What these codes stand for also tells whether codes without a label can be trusted.
            labels |= {values[code]: new for code in changed if values[code] in column.labels}
        for code in changed:
            found[code] = new
    return column._replace(data=rows, values=found, labels=labels)
