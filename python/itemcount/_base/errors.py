"""The package's error and warning, and the error for a missing optional dependency."""

import importlib
from typing import Any


class InputError(ValueError):
    """Raised when an argument or a data set cannot be used.

    The message gives the cause and, where possible, says how to fix it.
    """


class ModelWarning(UserWarning):
    """Warns that a result was computed, but that the data contradict one of its assumptions."""


_EXTRA_OF = {
    "formulaic": "regression",
    "matplotlib": "plot",
    "pyarrow": "files",
    "pyreadstat": "files",
    "rdata": "files",
    "xlsxwriter": "files",
}


def optional(module: str, purpose: str) -> Any:
    """Imports an optional module, or raises an error that says what to install."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF.get(package)
        remedy = f"pip install {package}"
        if extra:
            remedy += f", or install the extra itemcount[{extra}]"
        raise ModuleNotFoundError(f"{purpose} needs {package}: {remedy}", name=package) from error
