"""Columns out of files. Libraries decode and parse; what is ours is finding the header."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._checks import listing, show
from .._errors import InputError
from .._extras import optional
from .._labels import key, position
from .._structs import Shape, Wanted
from .archives import unpacked
from .cells import unquoted
from .columns import Column, Source, find
from .frames import read_frame

HEADER_WITHIN = 100
"""The header is looked for in this many rows."""
_DELIMITERS = b",;\t|"
_BELOW_HEADER = 6
"""Qualtrics' two further header rows are looked for in this many, since some may be blank."""
_QUALTRICS_WORDING = ("Response ID", "Start Date", "ResponseID", "StartDate")
"""Cells of its second header row, in today's layout and in the older one."""


class _Header(NamedTuple):
    table: int
    names: Sequence[object]
    data_start: int
    from_qualtrics: bool


class _Candidate(NamedTuple):
    matches: int
    width: int
    line: int
    table: int


def read_source(
    data: Any, wanted: Sequence[str], numeric: Collection[str] = (), sheet: str | None = None
) -> Source:
    """The `wanted` columns of a frame or a file. Those in `numeric` are probably measurements."""
    if not isinstance(data, str | os.PathLike):
        return read_frame(data, wanted)
    with _reading(Path(data)), unpacked(Path(data)) as path:
        suffix = path.suffix.lower()
        if not path.is_file() and not path.is_fifo():
            raise InputError("it is not a file")
        if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            return _workbook(path, wanted, sheet)
        if suffix in (".sav", ".zsav", ".dta"):
            return _labelled(path, wanted, "read_dta" if suffix == ".dta" else "read_sav")
        if suffix in (".parquet", ".pq"):
            return _parquet(path, wanted)
        return _delimited(path, wanted, numeric)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Names the file in any error. Each library has exceptions of its own for a damaged one."""
    try:
        yield
    except (ModuleNotFoundError, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def _header(tables: Sequence[Sequence[Sequence[object]]], wanted: Sequence[str]) -> _Header:
    """The first row that names the most wanted columns, among several readings or sheets."""
    keys = set(map(key, wanted))
    rows = [
        _Candidate(len(keys.intersection(map(key, row))), sum(cell != "" for cell in row), i, table)
        for table, reading in enumerate(tables)
        for i, row in enumerate(reading[:HEADER_WITHIN])
    ]
    if not rows:
        raise InputError("it is empty")
    most = max(row.matches for row in rows)
    best = [row for row in rows if row.matches == most]
    if most == len(keys):
        _, _, index, table = min(best, key=lambda row: (row.line, -row.width, row.table))
    else:
        # The message about the absent column should list the likeliest header.
        _, _, index, table = min(best, key=lambda row: (-row.width, row.line, row.table))
    names, below = tables[table][index], tables[table][index + 1 : index + _BELOW_HEADER + 1]
    if not most and any("\0" in str(cell) for row in tables[0][:3] for cell in row):
        raise InputError(
            "it is not a table of text. Other formats go by their endings: .xlsx, .xls, .ods, "
            ".sav, .dta and .parquet"
        )
    # Qualtrics puts the questions' wording under the header, and in CSV their ids under that.
    filled = [(offset, row) for offset, row in enumerate(below, 1) if any(map(key, row))]
    extra = [
        offset
        for offset, row in filled[:2]
        if any(str(cell).startswith('{"ImportId"') or cell in _QUALTRICS_WORDING for cell in row)
    ]
    return _Header(table, names, index + 1 + max(extra, default=0), bool(extra))


def _delimited(path: Path, wanted: Sequence[str], numeric: Collection[str]) -> Source:
    found: list[tuple[_Header, list[int]]] = []

    def choose(readings: list[list[list[str]]]) -> Shape:
        header = _header([[list(map(unquoted, row)) for row in rows] for rows in readings], wanted)
        if _has_row_names(header, readings[header.table][header.data_start :]):
            header = header._replace(names=["", *header.names])
        places = [find(name, header.names) for name in wanted]
        found.append((header, places))
        kinds = [Wanted(place, name in numeric) for name, place in zip(wanted, places, strict=True)]
        return Shape(_DELIMITERS[header.table], header.data_start, len(header.names), kinds)

    head = HEADER_WITHIN + _BELOW_HEADER
    data = _core.read_delimited(path.read_bytes(), _DELIMITERS, head, choose)
    (header, places), lines, columns = found[0], data["lines"], {}
    for name, place, read in zip(wanted, places, data["columns"], strict=True):
        cells = read["numbers"] if "numbers" in read else read["codes"]
        columns[name] = Column(str(header.names[place]).strip(), cells, read.get("texts"))
    return Source(columns, lambda row: f"line {lines[row]}", True, header.from_qualtrics)


def _has_row_names(header: _Header, rows: Sequence[Sequence[str]]) -> bool:
    """R's `write.table` begins each row with a name of its own, for which it writes no header.

    Between commas the further cell is more likely half of a decimal, and is refused.
    """
    rows = [row for row in rows if any(map(key, row))]
    return (
        _DELIMITERS[header.table] != ord(",")
        and all(len(row) == len(header.names) + 1 for row in rows)
        and any(key(row[-1]) for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )


def _workbook(path: Path, wanted: Sequence[str], sheet: str | None) -> Source:
    calamine = optional("python_calamine", "reading a workbook")
    book = calamine.CalamineWorkbook.from_path(path)
    names = [s.name for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if sheet is not None:
        names = [names[position("sheet", sheet, names)]]
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False, preserve_errors=True
        )
        for name in names
    ]
    header = _header(sheets, wanted)
    places = [find(name, header.names) for name in wanted]
    keys = set(map(key, wanted))
    alike = [
        name
        for name, rows in zip(names, sheets, strict=True)
        if any(keys.issubset(map(key, row)) for row in rows[:HEADER_WITHIN])
    ]
    if len(alike) > 1:
        raise InputError(
            f"the sheets {listing(alike)} all have these columns; choose one with sheet= (--sheet)"
        )
    numbered = list(enumerate(sheets[header.table], 1))[header.data_start :]
    rows = [(number, row) for number, row in numbered if any(cell != "" for cell in row)]
    columns = {}
    for name, place in zip(wanted, places, strict=True):
        # An error such as #VALUE! is its text, as it would be in a CSV file.
        cells = (row[place] for _, row in rows)
        shown = (cell.value if type(cell) is calamine.CellError else cell for cell in cells)
        columns[name] = Column.of(str(header.names[place]).strip(), shown)
    where = f"of sheet {show(names[header.table])}"
    return Source(columns, lambda row: f"row {rows[row][0]} {where}", True, header.from_qualtrics)


def _labelled(path: Path, wanted: Sequence[str], reader: str) -> Source:
    """SPSS and Stata. Values that the file declares missing arrive as blanks."""
    read = getattr(optional("pyreadstat", "reading SPSS and Stata files"), reader)
    names = read(str(path), metadataonly=True, output_format="dict")[1].column_names
    chosen = {name: names[find(name, names)] for name in wanted}
    data, meta = read(str(path), usecols=list(set(chosen.values())), output_format="dict")
    columns = {}
    for name, actual in chosen.items():
        plain = all(isinstance(cell, float | int | None) for cell in data[actual])
        column = (
            Column(actual, np.array(data[actual], dtype=np.float64))
            if plain
            else Column.of(actual, data[actual])
        )
        columns[name] = column._replace(labels=meta.variable_value_labels.get(actual, {}))
    return Source(columns, _counted_from_one)


def _parquet(path: Path, wanted: Sequence[str]) -> Source:
    file = optional("pyarrow.parquet", "reading Parquet").ParquetFile(path)
    names = file.schema_arrow.names
    table = file.read(columns=list({names[find(name, names)] for name in wanted}))
    source = read_frame(table, wanted)
    # Arrow's unordered categories have no order, but pandas stored the one that its user chose.
    stored = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
    categorical = {each["field_name"] for each in stored if each["pandas_type"] == "categorical"}
    columns = dict(source.columns)
    for name, column in source.columns.items():
        if column.name in categorical and hasattr(table[column.name].type, "index_type"):
            columns[name] = column.in_order(
                table[column.name].combine_chunks().dictionary.to_pylist()
            )
    return Source(columns, _counted_from_one)


def _counted_from_one(row: int) -> str:
    return f"row {row + 1}"
