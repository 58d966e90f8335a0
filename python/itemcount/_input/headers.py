"""Finding the header among the first rows of a text file or of a workbook's sheets."""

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
"""Qualtrics' two further header rows are looked for in this many, since some may be blank."""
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
    """The first row that names the most wanted columns, among several readings of a file."""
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
    if most_matches == len(keys):
        _, _, index, grid = min(best, key=lambda row: (row.line, -row.width, row.grid))
    else:
        # The message about the absent column should list the likeliest header. That is the first
        # of the widest rows, not counting a cell for R's row names.
        widest = max(row.width for row in best)
        best = [row for row in best if row.width >= widest - (widest > 2)]
        _, _, index, grid = min(best, key=lambda row: (row.line, -row.width, row.grid))
    header, *below = map(_unquoted, grids[grid][index : index + _BELOW_HEADER + 1])
    if not most_matches and any("\0" in str(cell) for row in grids[0][:3] for cell in row):
        raise InputError(
            "it is not a table of text. Other formats go by their endings: .xlsx, .xls, .ods, "
            ".sav, .dta, .sas7bdat, .xpt, .rds, .RData and .parquet"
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
    """R's `write.table` begins each row with a name of its own, for which it writes no header.

    A file whose last column has no name looks alike, and its first cells are identifiers too.
    It shows in that the column named as the identifier would then have repeats.
    """
    rows = [row for row in grid[header.data_start :] if "".join(map(str, row)).strip()]
    if not rows or any(len(row) != len(header.names) + 1 for row in rows):
        return False
    distinct = (0, 1) if _IDENTIFIER.search(canonical(header.names[0])) else (0,)
    past_header = len(np.trim_zeros([name != "" for name in header.names], "b"))
    return any(canonical(row[past_header]) for row in rows) and all(
        len({row[place] for row in rows}) == len(rows) for place in distinct
    )
