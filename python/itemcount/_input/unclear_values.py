"""Values whose meaning only the user can supply. One error message asks about all of them."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .._base.checks import listing, show
from .._base.errors import InputError

MOST_LISTED = 100
"""A column with more unclear values than this is probably the wrong one."""


class UnclearValues(NamedTuple):
    column: str
    place: str
    """Where the first of them is."""
    meanings: Mapping[object, object]
    """The likely meaning of each value: a number, None for no answer, or `...` if it is unknown."""
    rule: str
    """The sentences that say what the column must hold."""

    def sentences(self) -> str:
        first, *others = self.meanings
        more = f", and also {listing(others, 4)}" if others else ""
        return f"column {show(self.column)} holds {show(first)} ({self.place}){more}. {self.rule}"


class UnclearValuesError(InputError):
    """Its arguments are the `UnclearValues` of each column."""

    def __str__(self) -> str:
        first, *others = (unclear.sentences() for unclear in self.args)
        problem = " ".join([first, *(text[0].upper() + text[1:] for text in others)])
        by_column = {unclear.column: unclear.meanings for unclear in self.args}
        if any(len(meanings) > MOST_LISTED for meanings in by_column.values()):
            return (
                f"{problem} There are over {MOST_LISTED} such values, so check that this is the "
                "right column"
            )
        meanings = [meaning for unclear in self.args for meaning in unclear.meanings.values()]
        if all(meaning is None for meaning in meanings):
            values = dict.fromkeys(value for values in by_column.values() for value in values)
            missing = declaration("missing", values, "*")
            return f"{problem} If that means that no answer was given, declare {missing}"
        request = "If the following meanings are right, add"
        if ... in meanings:
            request = (
                "Add the following option, with each value's meaning in place of the dots. For a "
                "value that means no answer, write None, or nothing on the command line:"
            )
        return f"{problem} {request} {recode_option(by_column)}"


def together[T](steps: Iterable[Callable[[], T]]) -> list[T]:
    """Runs every step and returns the results. Their unclear values are reported in one error."""
    results, unclear = [], list[UnclearValues]()
    for step in steps:
        try:
            results.append(step())
        except UnclearValuesError as error:
            unclear += error.args
        except InputError:
            if not unclear:
                raise
    if unclear:
        raise UnclearValuesError(*unclear)
    return results


def recode_option(by_column: Mapping[str, Mapping[Any, object]]) -> str:
    """A `recode=` as it is written in Python, and then on the command line."""
    arguments, flags = [], []
    for column, changes in by_column.items():
        written = {_as_typed(old): "..." if new is ... else new for old, new in changes.items()}
        pairs = ", ".join(f"{old!r}: {new}" for old, new in written.items())
        arguments.append(f"{column!r}: {{{pairs}}}")
        pairs = ",".join(f"{old}={'' if new is None else new}" for old, new in written.items())
        flags.append(f"--recode {shlex.quote(f'{column}:{pairs}')}")
    return f"recode={{{', '.join(arguments)}}} ({' '.join(flags)})"


def declaration(option: str, values: Iterable[object], column: str) -> str:
    """A `missing=` or a `real=`, in Python and on the command line. "*" stands for all columns."""
    typed = list(map(_as_typed, values))
    texts, prefix = list(map(str, typed)), "" if column == "*" else f"{column}:"
    # A value that holds a comma needs a flag to itself.
    parts = texts if any("," in text for text in texts) else [",".join(texts)]
    flags = " ".join(f"--{option}={shlex.quote(prefix + part)}" for part in parts)
    return f"{option}={typed if column == '*' else {column: typed}!r} ({flags})"


def _as_typed(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    if isinstance(value, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,14}", value):
        return int(value)
    return value if isinstance(value, str | int) else str(value)
