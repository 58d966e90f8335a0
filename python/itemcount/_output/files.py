"""Writing a file whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path

from .._base.errors import InputError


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
