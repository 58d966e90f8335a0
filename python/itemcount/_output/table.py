"""A small tidy table, for results and their summaries."""

import csv
import html
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

from .._checks import listing, show
from .._extras import optional
from .._labels import UnknownLabelError

_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


class Table(Sequence[dict[str, Any]]):
    """A tidy table: `table[0]` is a row as a dict, and `table["power"]` a column as a list.

    `pandas.DataFrame(table)` and `polars.DataFrame(table)` both accept it.
    """

    def __init__(self, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
        self._columns = tuple(columns)
        self._values = tuple(zip(*rows, strict=True)) or ((),) * len(self._columns)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Iterable[Any]]) -> "Table":
        table = cls(columns, ())
        table._values = tuple(map(tuple, columns.values()))
        return table

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]]) -> "Table":
        columns = list(dict.fromkeys(name for record in records for name in record))
        return cls(columns, (map(record.get, columns) for record in records))

    @property
    def columns(self) -> tuple[str, ...]:
        return self._columns

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> "Table": ...
    @overload
    def __getitem__(self, index: str) -> list[Any]: ...
    def __getitem__(self, index: int | slice | str) -> Any:
        if isinstance(index, slice):
            return Table(
                self._columns, zip(*(values[index] for values in self._values), strict=True)
            )
        if not isinstance(index, str):
            return {
                name: values[index]
                for name, values in zip(self._columns, self._values, strict=True)
            }
        if index not in self._columns:
            raise UnknownLabelError(f"no column {show(index)}; there are {listing(self._columns)}")
        return list(self._values[self._columns.index(index)])

    def __len__(self) -> int:
        return len(self._values[0]) if self._values else 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and vars(self) == vars(other)

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns by name."""
        return {name: self[name] for name in self._columns}

    def to_pandas(self) -> Any:
        return optional("pandas", "to_pandas").DataFrame(self.to_dict())

    def to_csv(self) -> str:
        """The table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(
            map(_inert, row) for row in (self._columns, *zip(*self._values, strict=True))
        )
        return out.getvalue()

    def _cells(self) -> tuple[list[list[str]], list[bool]]:
        """The rows as text, header first, and whether each column holds words."""
        rows = [[cell(value, name) for name, value in row.items()] for row in self]
        wordy = [any(isinstance(value, str) for value in self[name]) for name in self._columns]
        return [[name.replace("_", " ") for name in self._columns], *rows], wordy

    def __repr__(self) -> str:
        rows, wordy = self._cells()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        layout = [f"{'<' if w else '>'}{width}" for w, width in zip(wordy, widths, strict=True)]
        return "\n".join("  ".join(map(format, row, layout)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        (header, *rows), wordy = self._cells()

        def line(tag: str, row: list[str]) -> str:
            cells = (
                f'<{tag} style="text-align:{"left" if words else "right"}">{escape(text)}</{tag}>'
                for text, words in zip(row, wordy, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line("td", row) for row in rows)
        return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal."""
    return text.translate(_CONTROLS)


def escape(text: str) -> str:
    """Text as HTML. A dollar sign gets an element of its own, or notebooks would typeset it."""
    return html.escape(text).replace("$", "<span>$</span>")


def cell(value: object, column: str = "") -> str:
    """A value as people read it."""
    if value is None:
        return ""
    if isinstance(value, tuple):
        return " to ".join(map(cell, value))
    if isinstance(value, bool) or column in ("population", "baseline", "item", "seed"):
        return printable(str(value))
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return printable(str(value))
    if value and math.isfinite(value) and abs(value) < 0.001:
        return f"{value:.1e}" if abs(value) < 0.0001 else f"{value:.5f}"
    return f"{value + 0.0:.4f}" if abs(value) < 1000 else f"{value:,.1f}"


def _inert(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
