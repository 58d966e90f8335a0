"""The base class of results, and the `Report` that gives a result's text, HTML and warnings."""

import dataclasses
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, dataclass_transform

import numpy as np

from .._base.errors import ModelWarning
from .table import Table, escape, printable, table_html

type Block = str | Table
"""A paragraph or a table."""


class Caveat(str):
    """A paragraph that a reader must see before trusting a result. A page shows it at the top."""


class Misfit(Caveat):
    """A caveat that the data contradict what a method assumes."""


class Figure(NamedTuple):
    draw: Callable[[], Any]
    """Returns a matplotlib figure, or the axes of one."""
    caption: str


@dataclasses.dataclass(frozen=True)
class Report:
    """The content of a result's summary, as plain data."""

    title: str
    body: Sequence[Block] = ()
    footer: Sequence[str] = ()
    """Notes on the survey as a whole. A report that combines several results gives them once."""
    sections: Sequence[Report] = ()
    figures: Sequence[Figure] = ()
    methods: Sequence[str] = ()
    """The sentences that the result adds to a methods paragraph."""
    prefix: str = ""
    """Says what a section is about, such as one of several items."""

    @property
    def heading(self) -> str:
        return f"{self.prefix}{self.title}"

    def as_section(self, prefix: str = "") -> Report:
        """The report as part of a larger one: without its footer, and with a `prefix`."""
        return dataclasses.replace(self, footer=(), prefix=prefix)

    @property
    def blocks(self) -> list[Block]:
        """Everything below the title, in the order in which it is printed."""
        blocks = [*self.body, *self.footer]
        for section in self.sections:
            blocks += ["", section.heading, *section.blocks]
        return blocks

    @property
    def caveats(self) -> list[Caveat]:
        """The caveats of the report and of its sections, each with its section's prefix."""
        caveats = [
            type(block)(f"{self.prefix}{block}")
            for block in (*self.body, *self.footer)
            if isinstance(block, Caveat)
        ]
        return caveats + [caveat for section in self.sections for caveat in section.caveats]

    def to_text(self) -> str:
        def text(block: Block) -> str:
            if isinstance(block, Table):
                return textwrap.indent(repr(block), "  ")
            return textwrap.fill(printable(block), 96, break_on_hyphens=False)

        return "\n".join(map(text, [self.heading, *self.blocks]))

    def to_html(self, *, shortened: bool = False) -> str:
        def html(block: Block) -> str:
            if isinstance(block, Table):
                return table_html(block, shortened=shortened)
            return f"<p>{escape(block)}</p>"

        return f"<div><h4>{escape(self.heading)}</h4>{''.join(map(html, self.blocks))}</div>"


def warn_of_misfits(notes: Iterable[str]) -> None:
    """Issues a `ModelWarning` for each misfit. Call it from the function that the user called."""
    for note in notes:
        if isinstance(note, Misfit):
            warnings.warn(str(note), ModelWarning, stacklevel=3)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen[T](cls: type[T]) -> type[T]:
    """A frozen dataclass that keeps the `repr` it inherits."""
    return dataclasses.dataclass(frozen=True, repr=False)(cls)


class Result:
    """The base class of all results. A result prints as a summary in a terminal or a notebook."""

    def _report(self) -> Report:
        raise NotImplementedError

    def _row(self) -> dict[str, Any]:
        """The result as a row of a tidy table, if it fits in one."""
        raise NotImplementedError

    def _extra_keys(self) -> dict[str, Any]:
        """What `to_dict` holds besides the public fields."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        """Converts the result to plain dicts, lists, numbers and strings, ready for strict JSON.

        Returns
        -------
        dict
            The result's values, with None in place of infinity and NaN. Later releases may add
            keys, but will not remove any.
        """
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        data: dict[str, Any] = plain(public | self._extra_keys())
        return data

    def __repr__(self) -> str:
        return self._report().to_text()

    def _repr_html_(self) -> str:
        return self._report().to_html(shortened=True)


def report_of(result: Result) -> Report:
    return result._report()


def row_of(result: Result) -> dict[str, Any]:
    return result._row()


def plain(value: Any) -> Any:
    """Converts any value to the types that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Caveat):
        return str(value)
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
