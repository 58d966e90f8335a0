"""Optional dependencies."""

import importlib
from typing import Any

_EXTRA_OF = {
    "formulaic": "regression",
    "matplotlib": "plot",
    "pyarrow": "files",
    "pyreadstat": "files",
    "rdata": "files",
    "xlsxwriter": "files",
}


def optional(module: str, purpose: str) -> Any:
    """Imports a module, or says what to install."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF.get(package)
        remedy = f"pip install {package}"
        if extra:
            remedy += f", or install the extra itemcount[{extra}]"
        raise ModuleNotFoundError(f"{purpose} needs {package}: {remedy}", name=package) from error
