"""Named tables as one file, in the format that its name ends in."""

import io
import math
from collections.abc import Callable, Mapping
from pathlib import Path

from .._base.errors import InputError, optional
from .._base.types import Label
from .table import Table

EXCEL_ROWS = 2**20 - 1


def stacked(tables: Mapping[Label, Table]) -> Table:
    """One below another, with each one's name in the column `result`."""
    return Table.from_records(
        [{"result": name} | row for name, own in tables.items() for row in own]
    )


def _csv(tables: Mapping[str, Table]) -> str:
    first, *others = tables.values()
    return (stacked(dict(tables.items())) if others else first).to_csv()


def _markdown(tables: Mapping[str, Table]) -> str:
    return "\n".join(
        f"## {_title(name)}\n\n{table.to_markdown()}" for name, table in tables.items()
    )


def _latex(tables: Mapping[str, Table]) -> str:
    return "\n".join(f"% {_title(name)}\n{table.to_latex()}" for name, table in tables.items())


def _excel(tables: Mapping[str, Table]) -> bytes:
    """A sheet for each table. Excel has no infinity, so that is written as text."""
    out = io.BytesIO()

    with optional("xlsxwriter", "writing a workbook").Workbook(out, {"in_memory": True}) as book:
        for name, table in tables.items():
            if len(table) > EXCEL_ROWS:
                raise InputError(f"{len(table):,} rows are too many for Excel; write a .csv file")
            sheet = book.add_worksheet(_title(name))
            for index, row in enumerate([table.columns, *(row.values() for row in table)]):
                for column, value in enumerate(row):
                    if isinstance(value, str) or value in (math.inf, -math.inf):
                        sheet.write_string(index, column, str(value))
                    else:
                        sheet.write(index, column, value)
            sheet.autofit()
    return out.getvalue()


def _title(name: str) -> str:
    """The names are ours, never a user's."""
    return name.replace("_", " ").capitalize()


Writer = Callable[[Mapping[str, Table]], str | bytes]
WRITERS: dict[str, Writer] = {".csv": _csv, ".xlsx": _excel, ".md": _markdown, ".tex": _latex}


def writer(path: str) -> Writer:
    try:
        return WRITERS[Path(path).suffix.lower()]
    except KeyError:
        raise InputError(
            f"cannot write {path}: the name must end in {', '.join(WRITERS)} or .json"
        ) from None
