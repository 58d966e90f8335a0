"""What every result can do: print, show in a notebook, and turn into plain data."""

import dataclasses
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from .table import Table, escape, printable

T = TypeVar("T")

Summary: TypeAlias = Sequence[str | Table]
"""A title, followed by paragraphs and tables."""


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(cls: type[T]) -> type[T]:
    """A frozen dataclass that keeps the `repr` it inherits."""
    return dataclasses.dataclass(frozen=True, repr=False)(cls)


class Result:
    """Prints as a summary, in a terminal or a notebook."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def _derived(self) -> dict[str, Any]:
        """What `to_dict` holds besides the public fields."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        """The result as dicts, lists, numbers and text: strict JSON, with None for infinity.

        Returns
        -------
        dict
            Its keys stay in later releases.
        """
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        data: dict[str, Any] = plain(public | self._derived())
        return data

    def __repr__(self) -> str:
        return as_text(self._summary())

    def _repr_html_(self) -> str:
        return as_html(self._summary())


def as_text(summary: Summary) -> str:
    def block(part: str | Table) -> str:
        if isinstance(part, Table):
            return textwrap.indent(repr(part), "  ")
        return textwrap.fill(printable(part), 96, break_on_hyphens=False)

    return "\n".join(map(block, summary))


def as_html(summary: Summary) -> str:
    title, *parts = summary
    blocks = (p._repr_html_() if isinstance(p, Table) else f"<p>{escape(p)}</p>" for p in parts)
    return f"<div><h4>{escape(str(title))}</h4>{''.join(blocks)}</div>"


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {_plain_key(label): plain(item) for label, item in value.items()}
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    return value.to_dict() if hasattr(value, "to_dict") else str(value)


def _plain_key(label: object) -> object:
    return label if isinstance(label, str | int | float) else str(label)
