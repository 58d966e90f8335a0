"""Telling missing-value codes from real values. One stray 99 can triple an estimate.

There is one rule, for every kind of input: a value is taken for a code if it is written like one,
and its neighbours cannot explain how often it occurs there.
"""

import functools
import math
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .._base.checks import counted, listing, show
from .._base.errors import InputError
from .._base.types import Floats, Ints
from . import cells
from .columns import rows_with
from .reader import ColumnReader
from .unclear_values import declaration

P_CODE, P_CODE_OF_NINES = 1e-4, 1e-3
"""A value is taken for a code below this p-value. docs/validation.md has the error rates."""
MAX_EXCESS = 2
"""A real value may be this many times as common as its neighbours suggest."""
NEIGHBOURS = 10
VALUES_AT_AN_END = 16
"""Codes are chosen to lie beyond the real values, so only this many at each end are tested."""
SMALLEST_CODE = 7
_WRITTEN_LIKE_A_CODE = re.compile(r"[89]|9+[6-9]|([6-8])\1+|555+")
_DECAYS = np.geomspace(1e-3, 1, 48)


class Tally(NamedTuple):
    """Distinct values in rising order, and how often each occurs."""

    values: Floats
    counts: NDArray[Any]

    @classmethod
    def from_counts(cls, values: Floats, counts: NDArray[Any]) -> Tally:
        """From values that may repeat, be NaN, or have a count of zero."""
        present = ~np.isnan(values) & (counts > 0)
        distinct, place = np.unique(values[present], return_inverse=True)
        return cls(distinct, np.bincount(place, counts[present]))


@functools.lru_cache(maxsize=256)
def _looks_like_code(value: float) -> bool:
    """Whether the value is written like a code, whatever the other values. No round number is."""
    return bool(_WRITTEN_LIKE_A_CODE.fullmatch(f"{abs(value):.15g}"))


def could_be_code(value: float) -> bool:
    """Whether the value could be taken for a code in some column."""
    return value in (-1, -7, 7, 55) or _looks_like_code(value)


def among_measurements(tally: Tally, declared: Collection[float] = ()) -> list[float]:
    """The codes at either end. A value that was `declared` may be one however it is written."""
    values, counts = tally
    codes = _at_top(tally, declared)
    negative = values[values < 0]
    if negative.size:
        mirrored = Tally(-values[::-1], counts[::-1])
        codes += [-value for value in _at_top(mirrored, [-value for value in declared])]
    # Below a scale that has no negative values, even one is a code. But −1, 0, 1 is a scale.
    negative_codes = {-7, *declared} | (set() if 0 in values else {-1})
    if values.max(initial=0) <= 1:
        negative_codes.discard(-1)
    if len(negative) < len(values) and all(
        v in negative_codes or _looks_like_code(v) for v in negative
    ):
        codes += negative.tolist()
    return sorted(set(codes))


def among_answers(tally: Tally, real: Collection[float] = ()) -> list[float]:
    """The codes among counts.

    Every negative value is a code. A value of 100 or more is also tested if it is 20 times the next
    smaller one, as a year would be.
    """
    possible = tally.values >= 0
    values = tally.values[possible]
    # In a small sample a long tail makes wider leaps.
    factor = 20 if tally.counts.sum() >= 100 else 100
    leaps = values[1:] >= np.maximum(100, factor * values[:-1])
    outliers = values[1:][leaps.cumsum() > 0].tolist()
    codes = [
        *tally.values[~possible].tolist(),
        *_at_top(Tally(values, tally.counts[possible]), outliers),
    ]
    return [value for value in codes if value not in real]


def _at_top(tally: Tally, declared: Collection[float]) -> list[float]:
    """The codes among the largest values."""
    values, counts = tally.values.tolist(), tally.counts
    top = range(max(len(values) - VALUES_AT_AN_END, 1), len(values))
    suspects = [i for i in top if values[i] in declared or _is_candidate(values[i], values[i - 1])]
    if not suspects:
        return []
    # An 88 must not make a 99 look ordinary. But an 8 counts as real until it fails the test.
    real = np.ones(len(values), dtype=bool)
    real[[i for i in suspects if values[i] > 9]] = False
    codes = []
    for i in suspects:
        adjacent = values[i] - values[i - 1] <= 1 and values[i - 1] not in codes
        if adjacent and counts[i] <= MAX_EXCESS * counts[i - 1]:
            continue
        beyond = sum(counts[j] for j in top if j > i and j not in suspects)
        below = Tally(tally.values[:i][real[:i]], counts[:i][real[:i]])
        if beyond > min(counts[i], counts.sum() / 20):
            continue
        nines = f"{values[i]:g}".startswith("99")
        if _pvalue(values[i], counts[i], below) < (P_CODE_OF_NINES if nines else P_CODE):
            codes.append(float(values[i]))
            real[i] = False
    return codes


def _is_candidate(value: float, previous: float) -> bool:
    """7 and 55 are codes too, but people round to them, so they must follow a gap."""
    if value in (7, 55):
        return previous < 5
    return value > SMALLEST_CODE and _looks_like_code(value)


def _pvalue(value: float, count: float, below: Tally) -> float:
    """The chance of `value` being this common, if the values `below` go on falling geometrically.

    The rate of that fall is unknown, so the chance is averaged over rates, by their likelihood.
    """
    values, counts = below.values, below.counts.copy()
    # A heap at zero says nothing of the tail.
    counts[0] = min(counts[0], max(counts[1:].sum(), 1))
    whole = (values == values.round()).all() and abs(values).max() < 2**53 and value % 1 == 0
    step = math.gcd(int(np.gcd.reduce(values.astype(np.int64))) or 1, int(value)) if whole else 1
    # The neighbours are the highest ten, or tenth of a small sample, and all within four steps.
    wanted = min(max(counts.sum() / 10, 3), NEIGHBOURS)
    depth = min(np.cumsum(counts[::-1]).searchsorted(wanted), len(values) - 1)
    start = max(min(values[-1 - depth], value - 4 * step), values[0])
    near = values >= start
    number, distance = counts[near].sum(), counts[near] @ ((values[near] - start) // step)
    width = max((value - start) / step, 1)
    # A heap among them mimics a cliff, so the fall over the whole range is at most e¹⁰-fold.
    decay = _DECAYS * 10 / max((values[-1] - values[0]) / step, 2)
    neighbours_mass, value_mass = (
        np.expm1(-decay * width) / np.expm1(-decay),
        MAX_EXCESS * np.exp(-decay * width),
    )
    likelihood = special.softmax(-decay * distance - number * np.log(neighbours_mass))
    return float(
        likelihood @ special.betainc(count, number + 1, value_mass / (value_mass + neighbours_mass))
    )


def finding(where: str, codes: Collection[float], tally: Tally) -> str:
    """The sentences that name suspect values, with their frequencies and their neighbours'."""
    is_code = np.isin(tally.values, list(codes))
    is_near = np.convolve(is_code, np.ones(5))[2:-2] > 0
    nearby = list(zip(tally.values[is_near], tally.counts[is_near], strict=True))[-12:]
    frequencies = ", ".join(f"{show(value)} ({counted(int(n), 'time')})" for value, n in nearby)
    return (
        f"{where} holds what may be real, or may be a missing-value code: {listing(codes)}. "
        f"The values around there are {frequencies}."
    )


def query(where: str, codes: Collection[float], tally: Tally, column: str) -> InputError:
    return InputError(f"{finding(where, codes, tally)} {both_readings(codes, column)}")


def both_readings(codes: Collection[object], column: str) -> str:
    """The advice on declaring codes for one `column`, or with "*" for all."""
    return (
        f"Keep what is real with {declaration('real', codes, column)}. Leave out what means no "
        f"answer with {declaration('missing', codes, column)}"
    )


def refuse_unclear(column: str, codes: Collection[float]) -> None:
    """Refuses codes that were declared for all columns, but could be real values in this one."""
    if codes:
        raise InputError(
            f"column {show(column)} holds {listing(codes)}, which is declared missing for all "
            f"columns but could be real in this one. {both_readings(codes, column)}"
        )


def measurements(reader: ColumnReader) -> Floats:
    """The column as numbers, with NaN for blanks and for declared codes."""
    numbers = reader.numbers()
    held = numbers if reader.in_use.all() else numbers[reader.in_use]
    # Most measurements hold nothing suspect, which is found out without sorting them.
    labels, whole = reader.column.labels, _tally(held[held == held.round()]).values
    ends = [*whole[:VALUES_AT_AN_END], *whole[-VALUES_AT_AN_END:]]
    if not labels and not general_codes_in(reader) and not any(map(could_be_code, ends)):
        return numbers
    tally = _tally(held)
    unanswered = [v for v in labels if cells.NON_RESPONSE.search(labels[v]) and v in tally.values]
    declared = _codes(reader, tally, [*among_measurements(tally), *unanswered])
    return np.where(np.isin(numbers, declared), np.nan, numbers)


def refuse_outlying_codes(reader: ColumnReader, numbers: Floats) -> None:
    """Refuses a declared code in a column such as the weights, if it lies far from the others."""
    if declared := general_codes_in(reader):
        evident = among_measurements(_tally(numbers[reader.in_use]), declared)
        for code in set(evident).intersection(declared):
            reason = (
                "it is declared missing, but every respondent needs a value here; fill it in, "
                f"filter the row out, or add real={{{show(reader.column.name)}: [{show(code)}]}}"
            )
            raise reader.error(numbers == code, code, reason)


def without_codes(
    reader: ColumnReader, values: dict[int, object], frequency: Ints
) -> dict[int, object]:
    """The categories that are not codes.

    A category may have any number of people, so only its value can show that it is a code.
    """
    numbers = np.array([cells.any_number(value) for value in values.values()], dtype=np.float64)
    numbers[np.isinf(numbers)] = np.nan
    labels = [reader.column.labels.get(value) for value in values.values()]
    bare = Tally.from_counts(numbers, np.array([label is None for label in labels]))
    evident = among_measurements(bare._replace(counts=np.ones(len(bare.values))))
    # "Don't know" may be a category, unless its code was declared.
    unanswered = [bool(label and cells.NON_RESPONSE.search(label)) for label in labels]
    evident += [
        code for code in numbers[np.array(unanswered, bool)] if code in reader.general_codes
    ]
    declared = _codes(reader, Tally.from_counts(numbers, frequency[list(values)]), evident)
    return {c: v for (c, v), n in zip(values.items(), numbers, strict=True) if n not in declared}


def general_codes_in(reader: ColumnReader) -> list[float]:
    """The codes that were declared for all columns and occur in this one."""
    return [
        code
        for code in reader.general_codes
        if rows_with(reader.column, [code])[reader.in_use].any()
    ]


def _codes(reader: ColumnReader, tally: Tally, evident: Sequence[float]) -> list[float]:
    """The declared codes among some numbers. Any doubt about a code is refused.

    The `evident` codes must have been declared, as missing or as real. And a code that was
    declared for all columns must look like one in this column: 99 may be an age.
    """
    declared = [code for code in reader.general_codes if code in tally.values]
    real = set(map(cells.any_number, reader.real))
    undeclared = sorted(set(evident).difference(declared, real))
    if undeclared:
        raise query(reader.name, undeclared, tally, reader.column.name)
    if not declared or len(declared) == len(tally.values):
        return declared
    apart = [*evident, *among_measurements(tally, declared)]
    refuse_unclear(reader.column.name, [code for code in declared if code not in apart])
    return declared


def _tally(numbers: Floats) -> Tally:
    return Tally(*np.unique(numbers[np.isfinite(numbers)], return_counts=True))
