"""Writes files atomically, and tables in the format that the file's extension names."""

import io
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from .._base.errors import InputError, optional
from .table import Table, stacked


def check_target(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> Path:
    """The file that writing to `path` would replace. Call it before long work, to fail early."""
    try:
        target = Path(path).resolve()
    except (OSError, RuntimeError, ValueError) as error:  # A loop of links, or a null byte.
        raise InputError(f"cannot write {path}: {error}") from error
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a folder" if target.is_dir() else "its folder does not exist"
        raise InputError(f"cannot write {path}: {cause}")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if target.exists() and any(Path(given).exists() and target.samefile(given) for given in inputs):
        raise InputError(f"{path} is the input, and will not be overwritten; choose another name")
    return target


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    target = check_target(path)
    draft = target.with_name(f".itemcount-{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


EXCEL_ROWS = 2**20 - 1


def _csv(tables: Mapping[str, Table]) -> str:
    first, *others = tables.values()
    return (stacked(tables) if others else first).to_csv()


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
    """A table's title. Its name never comes from a user, so it needs no escaping."""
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
