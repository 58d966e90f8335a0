"""Finds the header among the first rows of a text file or of a workbook's sheet."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.labels import canonical
from .cells import unquoted

type Grid = Sequence[Sequence[object]]

HEADER_WITHIN = 100
"""The header is looked for in this many rows."""
_BELOW_HEADER = 6
"""Qualtrics' two extra header rows are looked for in this many rows, since some may be blank."""
ROWS_NEEDED = HEADER_WITHIN + _BELOW_HEADER
_QUALTRICS_WORDING = ("Response ID", "Start Date", "ResponseID", "StartDate")
"""Cells of Qualtrics' second header row, in its current layout and in the older one."""
_IDENTIFIER = re.compile(r"id$|^(id|nr|no|num|case|resp)")


class Header(NamedTuple):
    grid: int
    names: Sequence[object]
    data_start: int
    from_qualtrics: bool
    matches: int
    """How many of the wanted columns it names."""


class _Candidate(NamedTuple):
    matches: int
    width: int
    line: int
    grid: int


def find_header(grids: Sequence[Grid], wanted: Sequence[str]) -> Header:
    """The first row that names the most wanted columns. Each grid is one way to split the file."""
    keys = set(map(canonical, wanted))
    rows = []
    for line in range(HEADER_WITHIN):
        for grid, reading in enumerate(grids):
            if line < len(reading):
                names = [canonical(name) for name in _unquoted(reading[line]) if name != ""]
                rows.append(_Candidate(len(keys.intersection(names)), len(names), line, grid))
        if any(row.matches == len(keys) for row in rows[-len(grids) :]):
            break
    if not rows:
        raise InputError("it is empty")
    most_matches = max(row.matches for row in rows)
    best = [row for row in rows if row.matches == most_matches]
    if most_matches < len(keys):
        # The error for the absent column should list the most likely header. That is the first of
        # the widest rows, allowing for one cell fewer in a file with R's row names.
        widest = max(row.width for row in best)
        best = [row for row in best if row.width >= widest - (widest > 2)]
    _, _, index, grid = min(best, key=lambda row: (row.line, -row.width, row.grid))
    header, *below = map(_unquoted, grids[grid][index : index + _BELOW_HEADER + 1])
    if not most_matches and any("\0" in str(cell) for row in grids[0][:3] for cell in row):
        raise InputError(
            "it is not a table of text. A file in another format must have the matching "
            "extension: .xlsx, .xls, .ods, .sav, .dta, .sas7bdat, .xpt, .rds, .RData or .parquet"
        )
    # Qualtrics puts the questions' wording under the header, and in CSV their ids under that.
    filled = [(offset, row) for offset, row in enumerate(below, 1) if any(map(canonical, row))]
    extra = [
        offset
        for offset, row in filled[:2]
        if any(str(cell).startswith('{"ImportId"') or cell in _QUALTRICS_WORDING for cell in row)
    ]
    return Header(grid, header, index + 1 + max(extra, default=0), bool(extra), most_matches)


def _unquoted(row: Sequence[object]) -> list[object]:
    return [unquoted(cell) if isinstance(cell, str) else cell for cell in row]


def has_row_names(header: Header, grid: Grid) -> bool:
    """Whether each row begins with a row name that has no header, as R's `write.table` writes.

    A file whose last column has no name looks the same, and its first cells may be identifiers too.
    To tell the two apart, we check that a first column that is named like an identifier would have
    no repeated values after the shift.
    """
    rows = [row for row in grid[header.data_start :] if "".join(map(str, row)).strip()]
    if not rows or any(len(row) != len(header.names) + 1 for row in rows):
        return False
    distinct = (0, 1) if _IDENTIFIER.search(canonical(header.names[0])) else (0,)
    past_header = len(np.trim_zeros([name != "" for name in header.names], "b"))
    return any(canonical(row[past_header]) for row in rows) and all(
        len({row[place] for row in rows}) == len(rows) for place in distinct
    )
