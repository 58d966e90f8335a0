"""The conditions of `where=`."""

import operator
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from .._checks import listing, show
from .._errors import InputError
from .._types import Flags, Floats
from . import cells, codes
from .roles import Where
from .values import Reader

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column: str
    sign: str
    values: list[object]

    def holds(self, reader: Reader, general: Collection[str]) -> Flags:
        """`general` are the missing codes that were declared without naming this column."""
        if self.sign in _ORDERINGS:
            bound = cells.number_of(self.values[0], ".")
            if bound is None or len(self.values) > 1:
                raise InputError(
                    f"the condition on {show(self.column)} needs one number after {self.sign}"
                )
            holds: Flags = _ORDERINGS[self.sign](_without_codes(reader, general), bound)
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


def _without_codes(reader: Reader, general: Collection[str]) -> Floats:
    """The measurements, with NaN for codes: 999 for an unknown age is not over 50."""
    numbers = reader.numbers()
    held = numbers[reader.in_use & np.isfinite(numbers)]
    apart = codes.declared_among(reader.name, held, general, reader.real)
    declared = [cells.number_of(code, ".") for code in general if code not in reader.real]
    unclear = [
        value for value in declared if value is not None and value in held and value not in apart
    ]
    if unclear:
        raise InputError(
            f"{reader.name} holds {listing(sorted(unclear))}, which is declared missing but could "
            "be real there; name the columns in which it is missing, as in missing={'q5': [99]} "
            "(--missing=q5:99)"
        )
    return np.where(np.isin(numbers, apart), np.nan, numbers)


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
