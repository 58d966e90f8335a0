"""The one file inside a .gz or a .zip."""

import gzip
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from .._base.checks import listing
from .._base.errors import InputError

MAX_FILE_BYTES = 2**31


def require_small(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError("it is larger than the limit of 2 GiB; pass a data frame instead")


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary copy of what an archive holds, with its ending. Any other file is itself."""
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
    """macOS adds hidden files of its own."""
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if not files:
        raise InputError("it is empty")
    if len(files) > 1:
        names = listing(member.filename for member in files)
        raise InputError(f"it holds several files, {names}; unpack the one with the answers")
    return files[0]
