"""Reads columns from a file, which may be packed in an archive."""

import gzip
import os
import re
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._base.checks import listing, show
from .._base.core_arguments import ColumnRequest, DelimitedLayout
from .._base.errors import InputError, optional
from .._base.labels import canonical, position
from . import r_files
from .columns import AbsentColumnError, Column, Source, find
from .frames import read_frame
from .headers import ROWS_NEEDED, Header, find_header, has_row_names
from .package_files import READER_NAMES, read_package_file

_DELIMITERS = b",;\t| "


class Request(NamedTuple):
    """The columns to read, and the options for reading the file."""

    wanted: Sequence[str]
    numeric: Collection[str] = ()
    """The wanted columns that are probably measurements."""
    sheet: str | None = None
    encoding: str | None = None


def read_source(data: Any, request: Request) -> Source:
    """The wanted columns of a frame or a file."""
    if not isinstance(data, str | os.PathLike):
        return read_frame(data, request.wanted)
    with reading(Path(data)), unpacked(Path(data)) as path:
        if not path.is_file() and not path.is_fifo():
            raise InputError("it is not a file")
        if path.suffix.lower() == ".json":
            raise InputError(
                "a .json file is a saved survey, which has no columns to choose from. Open it "
                "with Survey.from_file and no options. If you need covariates, use the original "
                "data"
            )
        return _READERS.get(path.suffix.lower(), _delimited)(path, request)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns any error into an `InputError` that names the file.

    It catches broadly, because each library raises different exceptions for a damaged file.
    """
    try:
        yield
    except ModuleNotFoundError, MemoryError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or "it is damaged"
        if isinstance(error, AbsentColumnError):
            error.args = (f"cannot read {path}: {cause}",)
            raise
        raise InputError(f"cannot read {path}: {cause}") from error


def columns_of(path: str, sheet: str | None, encoding: str | None) -> Sequence[str]:
    """The names of a file's columns, taken from the error for a column that cannot exist."""
    try:
        return list(read_source(path, Request(["\0"], (), sheet, encoding)).columns)
    except AbsentColumnError as error:
        return error.columns


def _delimited(path: Path, request: Request) -> Source:
    wanted = request.wanted
    choices: list[tuple[Header, list[int]]] = []

    def choose(readings: list[list[list[str]]]) -> DelimitedLayout:
        # Titles and names contain spaces too, so a space is the delimiter of last resort.
        header = find_header(readings[:-1], wanted)
        if header.matches < len(set(map(canonical, wanted))):
            by_spaces = find_header(readings[-1:], wanted)._replace(grid=len(readings) - 1)
            header = max(header, by_spaces, key=lambda one: (one.matches, len(one.names) > 1))
        delimiter = _DELIMITERS[header.grid]
        if delimiter == ord(" ") and "" in header.names[1:-1]:
            raise InputError(
                "its columns are aligned with runs of spaces, which is not supported. Save it as "
                "CSV"
            )
        # In a comma-separated file, an extra cell more likely comes from a decimal comma than from
        # a row name, so it is refused.
        if delimiter != ord(",") and has_row_names(header, readings[header.grid]):
            header = header._replace(names=["", *header.names])
        places = [find(name, header.names) for name in wanted]
        choices.append((header, places))
        numeric = (name in request.numeric for name in wanted)
        kinds = list(map(ColumnRequest, places, numeric, strict=True))
        return DelimitedLayout(delimiter, header.data_start, len(header.names), kinds)

    content = _bytes(path, request.encoding)
    data = _core.read_delimited(content, _DELIMITERS, ROWS_NEEDED, choose)
    (header, places), lines, columns = choices[0], data["lines"], {}
    for name, place, read in zip(wanted, places, data["columns"], strict=True):
        cells = read["numbers"] if "numbers" in read else read["codes"].astype(np.int64)
        columns[name] = Column(str(header.names[place]).strip(), cells, read.get("texts"))
    return Source(columns, lambda row: f"line {lines[row]}", True, header.from_qualtrics)


def _bytes(path: Path, encoding: str | None) -> NDArray[np.uint8]:
    if encoding is not None:
        return np.frombuffer(path.read_bytes().decode(encoding).encode(), np.uint8)
    # NumPy reads a large file twice as fast, but it cannot read a pipe.
    if path.is_file():
        return np.fromfile(path, np.uint8)
    return np.frombuffer(path.read_bytes(), np.uint8)


def _workbook(path: Path, request: Request) -> Source:
    book = _core.Workbook(str(path))
    headers = {
        sheet: find_header([head], request.wanted)
        for sheet in book.sheets(with_very_hidden=request.sheet is not None)
        if (head := book.head(sheet, ROWS_NEEDED))
    }
    sheet = _one_table("sheet", {name: header.names for name, header in headers.items()}, request)
    header = headers[sheet]
    places = [find(name, header.names) for name in request.wanted]
    data = book.read(sheet, header.data_start, places)
    columns = {
        name: Column.from_cells(str(header.names[place]).strip(), cells)
        for name, place, cells in zip(request.wanted, places, data["columns"], strict=True)
    }
    if path.suffix.lower() == ".ods" and any("" in cells for cells in data["columns"]):
        _require_no_merged_rows(path)
    rows, where = data["rows"], f"of sheet {show(sheet)}"
    return Source(columns, lambda row: f"row {rows[row]} {where}", True, header.from_qualtrics)


def _require_no_merged_rows(path: Path) -> None:
    """Refuses merged rows in an OpenDocument file, because calamine reads them as blanks."""
    with zipfile.ZipFile(path) as book:
        if re.search(rb'number-rows-spanned="(?!1")', book.read("content.xml")):
            raise InputError("it has cells that are merged over several rows. Save it as .xlsx")


def _one_table(kind: str, tables: Mapping[str, Iterable[object]], request: Request) -> str:
    """The name of the requested table or, by default, of the one with the most wanted columns."""
    if not tables:
        raise InputError(f"it has no {kind} with any data")
    if request.sheet is not None:
        return list(tables)[position("sheet", request.sheet, list(tables))]
    keys = set(map(canonical, request.wanted))
    absent = {
        name: len(keys.difference(map(canonical, columns))) for name, columns in tables.items()
    }
    if len(whole := [name for name in tables if not absent[name]]) > 1:
        raise InputError(
            f"the {kind}s {listing(whole)} all have these columns, so choose one with sheet= "
            "(--sheet)"
        )
    return min(tables, key=absent.__getitem__)


def _statistical_package(path: Path, request: Request) -> Source:
    return Source(read_package_file(path, request.wanted, request.encoding), _counted_from_one)


def _parquet(path: Path, request: Request) -> Source:
    file = optional("pyarrow.parquet", "reading Parquet").ParquetFile(path)
    names = file.schema_arrow.names
    table = file.read(columns=list({names[find(name, names)] for name in request.wanted}))
    return read_frame(table, request.wanted)._replace(locate=_counted_from_one)


def _r_data(path: Path, request: Request) -> Source:
    frames = r_files.frames_in(r_files.RObject.from_file(path, request.encoding))
    names = {frame: [name for name, _ in columns] for frame, columns in frames.items()}
    frame = _one_table("data frame", names, request)
    columns = {
        name: r_files.as_column(*frames[frame][find(name, names[frame])]) for name in request.wanted
    }
    return Source(columns, _counted_from_one)


def _counted_from_one(row: int) -> str:
    return f"row {row + 1}"


_READERS: dict[str, Callable[[Path, Request], Source]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys(READER_NAMES, _statistical_package),
    **dict.fromkeys((".rds", ".rdata", ".rda"), _r_data),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
}


MAX_FILE_BYTES = 2**31


def require_small(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            "it is larger than the limit of 2 GiB. Load it yourself and pass a data frame"
        )


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The path of a temporary copy of an archive's file. Any other path is yielded unchanged."""
    require_small(path.stat().st_size)
    if path.suffix.lower() not in (".gz", ".zip"):
        yield path
        return
    packed: gzip.GzipFile | IO[bytes]
    with ExitStack() as stack:
        if path.suffix.lower() == ".gz":
            name, packed = path.stem, stack.enter_context(gzip.open(path))
        else:
            archive = stack.enter_context(zipfile.ZipFile(path))
            member = _only_file(archive)
            require_small(member.file_size)
            name, packed = member.filename, stack.enter_context(archive.open(member))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        copy = Path(folder, "data").with_suffix(PurePosixPath(name).suffix)
        with copy.open("wb") as file:
            while chunk := packed.read(2**20):
                require_small(file.tell() + len(chunk))
                file.write(chunk)
        yield copy


def _only_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """The archive's one file, not counting the hidden files that macOS adds."""
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if not files:
        raise InputError("it is empty")
    if len(files) > 1:
        names = listing(member.filename for member in files)
        raise InputError(f"it holds several files, {names}. Unpack the file that has the answers")
    return files[0]
