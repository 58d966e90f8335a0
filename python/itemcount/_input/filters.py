"""The conditions of `where=`."""

import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._checks import listing, show
from .._errors import InputError
from .._types import Flags
from . import cells, codes
from .roles import Where
from .values import Reader

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column: str
    sign: str
    values: list[object]

    def holds(self, reader: Reader) -> Flags:
        if self.sign in _ORDERINGS:
            bound = cells.number_of(self.values[0], ".")
            if bound is None or len(self.values) > 1:
                raise InputError(
                    f"the condition on {show(self.column)} needs one number after {self.sign}"
                )
            holds: Flags = _ORDERINGS[self.sign](reader.numbers(), bound)
            return holds
        rows, distinct = reader.column.coded()
        used = np.flatnonzero(np.bincount(rows)).tolist()
        keys = {code: cells.spellings(distinct[code], reader.column.labels) for code in used}
        matched = np.zeros(len(distinct), dtype=bool)
        for value in self.values:
            found = [code for code in used if keys[code] & cells.spellings(value, {})]
            if not found and self.sign != "!=":
                held = listing(distinct[code] for code in used)
                raise InputError(
                    f"the filter's {show(value)} is not in {reader.name}, which holds {held}"
                )
            matched[found] = True
        return ~matched[rows] if self.sign == "!=" else matched[rows]


def conditions(where: Where) -> list[Condition]:
    if isinstance(where, Mapping):
        return [Condition(name, "=", codes.several(values)) for name, values in where.items()]
    found = []
    for text in codes.several(where):
        if not (match := _CONDITION.fullmatch(str(text))):
            raise InputError(
                f"cannot read the condition {show(text)}; write it like wave=1,2 or age>=18 or "
                "status!=test"
            )
        found.append(Condition(match[1].strip(), match[2], list(match[3].split(","))))
    return found
