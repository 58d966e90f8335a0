"""A column as categories, as identifiers, or as two sides."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import key, tidy
from .._base.types import Ints, Label
from . import cells, codes
from .declared import among, named
from .reader import Reader
from .screening import held_codes, refuse_codes_apart, without_codes

BLANK, OTHER = -1, -2


def categories(reader: Reader, *, screened: bool = True) -> tuple[Ints, list[Label]]:
    """Each row's position in the ordered labels, or −1. Spellings of one label are merged."""
    rows, given, times = reader.distinct()
    if screened:
        given = without_codes(reader, given, times)
        _require_clear_na(reader, rows, given)
    names = _names(reader, given)
    spelling: dict[str, int] = {}
    for code in sorted(names, key=lambda code: (-times[code], str(names[code]))):
        spelling.setdefault(key(names[code]), code)
    if reader.column.ordered:
        order = sorted(spelling.values())
    else:
        by = given if reader.column.labels else names
        order = sorted(spelling.values(), key=lambda code: _rank(by[code]))
    place = {key(names[code]): index for index, code in enumerate(order)}
    table = np.full(len(times), -1)
    table[list(names)] = [place[key(name)] for name in names.values()]
    return table[rows], [names[code] for code in order]


def identifiers(reader: Reader) -> Ints:
    """Equal numbers for equal values, or −1. There may be as many values as rows."""
    rows, values = reader.column.coded()
    if held_codes(reader):
        refuse_codes_apart(reader, np.array([*map(cells.any_number, values)], np.float64)[rows])
    if reader.column.values is None:
        return np.where(rows == len(values) - 1, -1, rows)
    rows, given, times = reader.distinct()
    index: dict[str, int] = {}
    table = np.full(len(times), -1)
    table[list(given)] = [
        index.setdefault(key(name), len(index)) for name in _names(reader, given).values()
    ]
    return table[rows]


def sides(
    reader: Reader, words: Sequence[Collection[str]], chosen: Sequence[object], way_out: str
) -> Ints:
    """Each row's side: by the value `chosen` for it, or else by the two sides' usual `words`.

    It is `BLANK` or `OTHER` where there is none.
    """
    rows, given, times = reader.without(reader.general).distinct()
    labels, values = reader.column.labels, list(given.values())
    shown = listing(sorted(set(_names(reader, given).values()), key=_rank))
    # A label says more than its code: 1 may be labelled "control".
    by_label = [labels.get(value) for value in values]
    worded = bool(labels) and named(by_label, [*words[0], *words[1]]).any()
    found = np.full(len(values), OTHER)
    for side in sorted(range(len(chosen)), key=lambda side: chosen[side] is not None):
        if chosen[side] is None and side < 2:
            found[named(by_label if worded else values, words[side])] = side
        elif (matches := among(reader.column, values, [chosen[side]])).any():
            found[matches] = side
        else:
            raise InputError(f"{reader.name} has no {show(chosen[side])}; it holds {shown}")
    others = {cells.spelling(values[i]) for i in np.flatnonzero(found == OTHER)}
    absent = [side for side in range(len(chosen)) if side not in found]
    any_chosen = any(value is not None for value in chosen)
    if len(absent) == len(others) == 1 and any_chosen:
        found[found == OTHER] = absent[0]
    elif others and (absent or not any_chosen):
        raise InputError(f"{reader.name} holds {shown}; {way_out}")
    table = np.full(len(times), BLANK)
    table[list(given)] = found
    return table[rows]


def _names(reader: Reader, given: dict[int, object]) -> dict[int, Label]:
    def name(value: object) -> Label:
        value = reader.column.labels.get(value, value)
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return tidy(cells.unquoted(value)) if isinstance(value, str) else value

    names = {code: name(value) for code, value in given.items()}
    if reader.from_text:
        numbers = {code: _whole(value) for code, value in names.items()}
        # "1" and "1.0" are one label, but "01" is a code whose zero matters.
        if None not in numbers.values():
            return dict(numbers)
    return names


def _require_clear_na(reader: Reader, rows: Ints, given: dict[int, object]) -> None:
    """Among "EU" and "APAC", "NA" may be North America."""
    short = (isinstance(v, str) and v.isupper() and len(v) <= 5 for v in given.values())
    if given and all(short):
        for code, value in enumerate(reader.column.values or ()):
            if code not in given and value == "NA" and (rows[reader.in_use] == code).any():
                codes.refuse(reader.name, ["NA"], codes.declare(["NA"], reader.column.name))


def _whole(name: Label) -> int | None:
    text = cells.spelling(name)
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,28}", text) else None


def _rank(label: object) -> tuple[float, str]:
    """Numbers in their order, then words in theirs."""
    number = cells.number_of(label, ".")
    return math.inf if number is None else number, key(label)
