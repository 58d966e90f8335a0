"""A small tidy table, for results and their summaries."""

import csv
import html
import io
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple, Self, overload

from .._base.checks import instance, listing, show, whole
from .._base.errors import optional
from .._base.labels import UnknownLabelError
from . import markup

_LABELS = ("population", "baseline", "item", "seed")
"""The columns whose numbers are labels, and so are printed without formatting."""
MAX_ROWS_SHOWN, ROWS_AT_EACH_END = 60, 10
"""A notebook shows only the ends of a longer table."""
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")


class Style(NamedTuple):
    """How a table is shown. It changes nothing in a data frame or a CSV file."""

    labels: tuple[str, ...] = ()
    """Further columns whose numbers are labels, such as years."""
    level: float | None = None
    """The confidence level of `low` and `high`. With it, the two are printed as one interval."""
    omitted: tuple[str, ...] = ()
    """The columns that a paper would not print."""


class Text(NamedTuple):
    """A table as it is shown: its rows, header first, and whether each column holds words."""

    rows: list[list[str]]
    is_text: list[bool]


class Table(Sequence[dict[str, Any]]):
    r"""A small tidy table, which converts to data frames, Markdown, LaTeX and CSV.

    `table[0]` is a row as a dict, and `table["power"]` is a column as a list. A slice selects rows
    and a list of names selects columns, and both give a new table. In the results of a `Batch`, a
    column is a NumPy array instead of a list. `pandas.DataFrame(table)` also accepts a table.

    Each column has one type, with None for a missing value. Integers that are mixed with floats
    become floats, and numbers that are mixed with text become text.

    Parameters
    ----------
    columns
        The names of the columns.
    rows
        Each row's values, in the order of the columns.

    Examples
    --------
    >>> table = Table.from_records([{"group": "a|b", "share": 0.25}, {"group": "c", "share": 1}])
    >>> print(table.to_markdown(digits=2), end="")
    | group | share |
    | :-- | --: |
    | a\|b | 0.25 |
    | c | 1.00 |
    """

    _style = Style()

    def __init__(self, columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
        self._columns = tuple(columns)
        self._values = tuple(zip(*rows, strict=True)) or ((),) * len(self._columns)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Iterable[Any]]) -> Table:
        """Builds a table from columns of equal length.

        Parameters
        ----------
        columns
            Each column's values, by its name.

        Returns
        -------
        Table
            A table with the columns in the given order.
        """
        table = cls(columns, ())
        table._values = tuple(map(tuple, columns.values()))
        return table

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]]) -> Table:
        """Builds a table from its rows.

        Parameters
        ----------
        records
            A mapping for each row.

        Returns
        -------
        Table
            A table with every column that any record has. Missing values are None.
        """
        columns = list(dict.fromkeys(name for record in records for name in record))
        return cls(columns, (map(record.get, columns) for record in records))

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns."""
        return self._columns

    @cached_property
    def _typed(self) -> tuple[tuple[Any, ...], ...]:
        return tuple(map(of_one_type, self._values))

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice | list[str]) -> Table: ...
    @overload
    def __getitem__(self, index: str) -> list[Any]: ...
    def __getitem__(self, index: int | slice | str | list[str]) -> Any:
        if isinstance(index, list):
            chosen = Table.from_columns({name: self[str(name)] for name in index})
            return chosen._styled(self._style._replace(omitted=()))
        if isinstance(index, slice):
            rows = zip(*(values[index] for values in self._values), strict=True)
            return Table(self._columns, rows)._styled(self._style)
        if not isinstance(index, str):
            return {
                name: values[index] for name, values in zip(self._columns, self._typed, strict=True)
            }
        return list(self._typed[self._columns.index(self._known(index))])

    def _styled(self, style: Style) -> Self:
        self._style = style
        return self

    def _known(self, name: str) -> str:
        if name not in self._columns:
            raise UnknownLabelError(f"no column {show(name)}; there are {listing(self._columns)}")
        return name

    def __len__(self) -> int:
        return len(self._values[0]) if self._values else 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and (self._columns, self._values) == (
            other._columns,
            other._values,
        )

    def to_dict(self) -> dict[str, list[Any]]:
        """The table as a dict of columns.

        Returns
        -------
        dict
            Each column's values as a list, keyed by the column's name.
        """
        return dict(zip(self._columns, map(list, self._typed), strict=True))

    def to_pandas(self) -> Any:
        """The table as a pandas data frame.

        Returns
        -------
        pandas.DataFrame
            A data frame in which None has become a missing value.
        """
        return optional("pandas", "to_pandas").DataFrame(self.to_dict())

    def to_polars(self) -> Any:
        """The table as a Polars data frame.

        Returns
        -------
        polars.DataFrame
            A data frame in which None has become null.
        """
        return optional("polars", "to_polars").DataFrame(self.to_dict())

    def to_arrow(self) -> Any:
        """The table as a pyarrow table.

        Returns
        -------
        pyarrow.Table
            A table in which None has become null.
        """
        return optional("pyarrow", "to_arrow").table(self.to_dict())

    def to_markdown(self, *, digits: int | None = None, caption: str | None = None) -> str:
        """The table as Markdown.

        A table of estimates has the columns that a paper would print, and each interval takes one
        column. To print other columns, select them first, as in `table[["estimate", "df"]]`.

        Parameters
        ----------
        digits
            The number of decimal places. By default there are four, and more for small numbers.
        caption
            The caption, which is placed above the table.

        Returns
        -------
        str
            A pipe table, in which all text is escaped.
        """
        return markup.markdown(*self._for_print(_as_digits(digits)), _as_line("caption", caption))

    def to_latex(
        self, *, digits: int | None = None, caption: str | None = None, label: str | None = None
    ) -> str:
        r"""The table as LaTeX, with the same columns as in `to_markdown`.

        Parameters
        ----------
        digits
            The number of decimal places, as in `to_markdown`.
        caption
            The caption. With a caption or a label, the table is put in a `table` environment.
        label
            The name by which `\ref` finds the table.

        Returns
        -------
        str
            A `tabular` environment that needs the booktabs package. All text is escaped.
        """
        shown = self._for_print(_as_digits(digits))
        return markup.latex(*shown, _as_line("caption", caption), _as_line("label", label))

    def _for_print(self, digits: int | None) -> Text:
        labels, level, omitted = self._style
        columns, is_text = {}, {}
        for name, given, typed in zip(self._columns, self._values, self._typed, strict=True):
            if name not in omitted:
                is_label = name in _LABELS or name in labels
                is_text[name] = is_label or any(isinstance(value, str | bool) for value in typed)
                kind = _LABELS[0] if is_label else name
                values = given if is_text[name] else typed
                columns[name] = [cell(value, kind, digits) for value in values]
        headings = {name: printable(name).replace("_", " ") for name in columns}
        if level is not None:
            headings |= {"pvalue": "p-value", "adjusted_pvalue": "adjusted p-value"}
            if "low" in columns and "high" in columns:
                ends = zip(columns["low"], columns.pop("high"), strict=True)
                columns["low"] = [low and f"{low} to {high}" for low, high in ends]
                headings["low"] = interval_name(level)
        rows = zip(*([headings[name], *texts] for name, texts in columns.items()), strict=True)
        return Text(list(map(list, rows)), [is_text[name] for name in columns])

    def to_csv(self) -> str:
        """The table as CSV.

        Text that a spreadsheet would run as a formula is prefixed with an apostrophe.

        Returns
        -------
        str
            The CSV text, with a header row. Numbers are not rounded.
        """
        out = io.StringIO()
        csv.writer(out, lineterminator="\n").writerows(
            map(_not_a_formula, row) for row in (self._columns, *zip(*self._values, strict=True))
        )
        return out.getvalue()

    def _as_text(self) -> Text:
        kinds = [_LABELS[0] if name in self._style.labels else name for name in self._columns]
        rows = [list(map(cell, row, kinds, strict=True)) for row in zip(*self._values, strict=True)]
        is_text = [any(isinstance(value, str) for value in values) for values in self._values]
        return Text([[name.replace("_", " ") for name in self._columns], *rows], is_text)

    def _shortened(self) -> Text:
        """Only the first and the last rows, if there are many."""
        if len(self) <= MAX_ROWS_SHOWN:
            return self._as_text()
        first, last = self[:ROWS_AT_EACH_END]._as_text(), self[-ROWS_AT_EACH_END:]._as_text()
        gap = [f"({len(self) - 2 * ROWS_AT_EACH_END:,} more)"] + ["..."] * (len(self._columns) - 1)
        is_text = list(map(operator.or_, first.is_text, last.is_text, strict=True))
        return Text([*first.rows, gap, *last.rows[1:]], is_text)

    def __repr__(self) -> str:
        return aligned(self._as_text())

    def _repr_html_(self) -> str:
        return table_html(self, shortened=True)


def _as_digits(digits: Any) -> int | None:
    return None if digits is None else whole("digits", digits, 0, 15)


def _as_line(name: str, text: Any) -> str | None:
    return None if text is None else printable(instance(name, text, str, "give it as text"))


def for_print(table: Table, level: float, *omitted: str, labels: Iterable[str] = ()) -> Table:
    """Marks a new table of estimates, so that it is printed as in a paper. See `Style`."""
    return table._styled(Style(tuple(labels), level, ("statistic", "df", *omitted)))


def aligned(text: Text) -> str:
    rows, is_text = text
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [
        f"{'<' if left else '>'}{width}" for left, width in zip(is_text, widths, strict=True)
    ]
    return "\n".join("  ".join(map(format, row, formats, strict=True)).rstrip() for row in rows)


def table_html(table: Table, *, shortened: bool) -> str:
    (header, *rows), is_text = table._shortened() if shortened else table._as_text()

    def line(tag: str, row: list[str]) -> str:
        cells = (
            f'<{tag} style="text-align:{"left" if left else "right"}">{escape(text)}</{tag}>'
            for text, left in zip(row, is_text, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"


def summary_table(
    records: Iterable[Mapping[str, Any]], columns: Sequence[str], level: float = 0.95
) -> Table:
    """Some columns of a result's tidy rows, as its summary shows them.

    The column "interval" joins `low` and `high`, and its heading gives the confidence `level`.
    """
    headings = {"interval": interval_name(level), "pvalue": "p-value"}
    rows = (
        [(row["low"], row["high"]) if name == "interval" else row[name] for name in columns]
        for row in records
    )
    return Table((headings.get(name, name) for name in columns), rows)


def with_heading(table: Table, column: str, heading: str) -> Table:
    """The table for a summary, with a column of labels under another heading."""
    columns = dict(zip(table.columns, table._values, strict=True))
    columns[column] = tuple(cell(label, column) for label in columns[column])
    return Table.from_columns(
        {heading if name == column else name: values for name, values in columns.items()}
    )


def stacked(tables: Mapping[Any, Table], column: str = "result") -> Table:
    """The tables one below another, with each one's name in a new first `column`."""
    parts = [{column: [name] * len(table)} | table.to_dict() for name, table in tables.items()]
    parts = [part for part in parts if part[column]]
    columns: dict[str, list[Any]] = {name: [] for part in parts for name in part}
    for part in parts:
        for name, values in columns.items():
            values += part.get(name) or [None] * len(part[column])
    styles = {table._style for table in tables.values()}
    labels = tuple(label for style in styles for label in style.labels)
    return Table.from_columns(columns)._styled(styles.pop() if len(styles) == 1 else Style(labels))


def without_columns(table: Table, *names: str) -> Table:
    return table[[name for name in table.columns if name not in names]]


def interval_name(level: float) -> str:
    return f"{percent(level)} interval"


def of_one_type(values: tuple[Any, ...]) -> tuple[Any, ...]:
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) < 2:
        return values
    convert: type = str
    if all(issubclass(kind, Real) for kind in kinds):
        convert = int if all(issubclass(kind, Integral) for kind in kinds) else float
    return tuple(None if value is None else convert(value) for value in values)


def printable(text: str) -> str:
    """The text with its control characters replaced by spaces, so that it is safe in a terminal."""
    return text.translate(_CONTROLS)


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def escape(text: str) -> str:
    """Text as HTML. A dollar sign gets an element of its own, or notebooks would typeset it."""
    return html.escape(text).replace("$", "<span>$</span>")


def cell(value: object, column: str = "", digits: int | None = None) -> str:
    """Formats one value of a table for display."""
    if value is None:
        return ""
    if isinstance(value, tuple):
        return " to ".join(map(cell, value))
    if isinstance(value, bool) or column in _LABELS:
        return printable(str(value))
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return printable(str(value))
    if digits is not None:
        if column.endswith("pvalue") and value < 10**-digits:
            return f"<{10**-digits:.{digits}f}"
        return f"{round(value, digits) + 0.0:,.{digits}f}"
    if value and math.isfinite(value) and abs(value) < 0.001:
        return f"{value:.1e}" if abs(value) < 0.0001 else f"{value:.5f}"
    return f"{value + 0.0:.4f}" if abs(value) < 1000 else f"{value:,.1f}"


def _not_a_formula(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
