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
from .columns import Column, rows_with
from .missing_codes import measurements
from .options import Where, as_values
from .reader import ColumnReader

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Threshold(NamedTuple):
    """Keeps the rows on one side of a bound. A row with a missing-value code is never kept."""

    column: str
    sign: str
    bound: float

    def holds(self, _: Column, reader: ColumnReader) -> Flags:
        holds: Flags = _ORDERINGS[self.sign](measurements(reader), self.bound)
        return holds


class OneOf(NamedTuple):
    """Keeps the rows that hold one of the values. Each value must occur in the column."""

    column: str
    values: list[object]

    def holds(self, written: Column, reader: ColumnReader) -> Flags:
        for value in self.values:
            if not rows_with(written, [value]).any():
                rows, distinct = written.coded()
                held = listing(distinct[code] for code in np.unique(rows).tolist())
                raise InputError(
                    f"the filter value {show(value)} is not in {reader.name}. Choose from the "
                    f"column's values, which are {held}"
                )
        return rows_with(written, self.values)


class NoneOf(NamedTuple):
    """Leaves out the rows that hold one of the values. The values need not occur."""

    column: str
    values: list[object]

    def holds(self, written: Column, _: ColumnReader) -> Flags:
        return ~rows_with(written, self.values)


def conditions(where: Where) -> list[Threshold | OneOf | NoneOf]:
    if isinstance(where, Mapping):
        return [OneOf(name, as_values(values)) for name, values in where.items()]
    return [_condition(str(text)) for text in as_values(where)]


def _condition(text: str) -> Threshold | OneOf | NoneOf:
    if not (match := _CONDITION.fullmatch(text)):
        raise InputError(
            f"cannot read the condition {show(text)}. Write it like wave=1,2 or age>=18 or "
            "status!=test"
        )
    column, sign, values = match[1].strip(), match[2], match[3]
    if sign not in _ORDERINGS:
        return (NoneOf if sign == "!=" else OneOf)(column, list(values.split(",")))
    bound = None if "," in values else cells.number_of(values, ".")
    if bound is None:
        raise InputError(f"the condition on {show(column)} needs one number after {sign}")
    return Threshold(column, sign, bound)
