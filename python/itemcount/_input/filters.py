"""The conditions of `where=`."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.types import Flags
from . import cells
from .columns import Column
from .declared import rows_with
from .reader import Reader
from .roles import Where, several
from .screening import measurements

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Comparing(NamedTuple):
    """Keeps rows by their size. 999 for an unknown age is not over 50."""

    column: str
    sign: str
    bound: float

    def holds(self, _: Column, reader: Reader) -> Flags:
        holds: Flags = _ORDERINGS[self.sign](measurements(reader), self.bound)
        return holds


class Keeping(NamedTuple):
    """Keeps the rows that hold these values as they were `written`. Each must occur."""

    column: str
    values: list[object]

    def holds(self, written: Column, reader: Reader) -> Flags:
        for value in self.values:
            if not rows_with(written, [value]).any():
                rows, distinct = written.coded()
                held = listing(distinct[code] for code in np.unique(rows).tolist())
                raise InputError(
                    f"the filter's {show(value)} is not in {reader.name}, which holds {held}"
                )
        return rows_with(written, self.values)


class Excluding(NamedTuple):
    """Leaves out the rows that hold these values as they were `written`, if there are any."""

    column: str
    values: list[object]

    def holds(self, written: Column, _: Reader) -> Flags:
        return ~rows_with(written, self.values)


def conditions(where: Where) -> list[Comparing | Keeping | Excluding]:
    if isinstance(where, Mapping):
        return [Keeping(name, several(values)) for name, values in where.items()]
    return [_condition(str(text)) for text in several(where)]


def _condition(text: str) -> Comparing | Keeping | Excluding:
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(
            f"cannot read the condition {show(text)}; write it like wave=1,2 or age>=18 or "
            "status!=test"
        )
    column, sign, values = match[1].strip(), match[2], match[3]
    if sign not in _ORDERINGS:
        return (Excluding if sign == "!=" else Keeping)(column, list(values.split(",")))
    bound = None if "," in values else cells.number_of(values, ".")
    if bound is None:
        raise InputError(f"the condition on {show(column)} needs one number after {sign}")
    return Comparing(column, sign, bound)
