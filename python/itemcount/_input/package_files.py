"""Reads columns from SPSS, Stata and SAS files, with pyreadstat."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import optional
from .columns import Column, find

READER_NAMES = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_DATE = re.compile(r"%-?t?d|MOYR|QYR|WKYR|MONYY|YYMM|YYQ")
_DATE_AND_TIME = re.compile(r"%-?t[cC]")
"""The date formats that pyreadstat may not recognise, and would return as numbers."""
_STATA_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2}
"""Stata counts weeks, months, quarters and half-years from 1960. A year has this many of each."""


def read_package_file(path: Path, wanted: Sequence[str], encoding: str | None) -> dict[str, Column]:
    """Reads the wanted columns. Values that the file declares missing become blanks."""
    from concurrent.futures import ThreadPoolExecutor

    library = optional("pyreadstat", "reading SPSS, Stata and SAS files")
    parse = getattr(library, READER_NAMES[path.suffix.lower()])

    def read(**options: Any) -> Any:
        # Given a path, pyreadstat makes a system call for each row and cannot be interrupted. So it
        # reads an open file in a second thread, and Ctrl-C stops it by closing that file.
        options |= {"output_format": "dict", "encoding": encoding}
        with ThreadPoolExecutor(1) as thread, path.open("rb") as file:
            return thread.submit(parse, file, **options).result()

    about = read(metadataonly=True)[1]
    chosen = {name: about.column_names[find(name, about.column_names)] for name in wanted}
    formats = {name: about.original_variable_types[name] or "" for name in chosen.values()}
    data, about = read(
        usecols=list(formats),
        extra_date_formats=list(filter(_DATE.match, formats.values())),
        extra_datetime_formats=list(filter(_DATE_AND_TIME.match, formats.values())),
    )
    columns = {}
    for name, actual in chosen.items():
        first = next((cell for cell in data[actual] if cell is not None), 0)
        column = (
            Column(actual, np.array(data[actual], dtype=np.float64))
            if isinstance(first, float | int)
            else Column.from_cells(actual, data[actual])
        )
        labels = about.variable_value_labels.get(actual) or _periods(column, formats[actual])
        columns[name] = column._replace(labels=labels)
    return columns


def _periods(column: Column, display_format: str) -> Mapping[Any, str]:
    """Labels such as "2024m1" for a column of Stata periods, and no labels for other columns."""
    match = re.match(r"%-?t([wmqh])", display_format)
    if match is None:
        return {}
    per_year = _STATA_PERIODS[match[1]]
    counts = np.unique(column.data[np.isfinite(column.data)]).astype(np.int64).tolist()
    return {n: f"{1960 + n // per_year}{match[1]}{n % per_year + 1}" for n in counts}
