"""Tells missing-value codes from real values. One stray 99 can triple an estimate.

One rule serves every kind of input. A value is suspected of being a code if it is written like one,
and if it is more frequent than the neighbouring values predict.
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
"""A value is flagged as a code below this p-value. docs/validation.md has the error rates."""
MAX_EXCESS = 2
"""A real value may be this many times as common as its neighbours suggest."""
NEIGHBOURS = 10
VALUES_AT_AN_END = 16
"""Codes are chosen to lie beyond the real values, so only this many at each end are tested."""
SMALLEST_CODE = 7
_WRITTEN_LIKE_A_CODE = re.compile(r"[89]|9+[6-9]|([6-8])\1+|555+")
_DECAYS = np.geomspace(1e-3, 1, 48)


class Tally(NamedTuple):
    """Distinct values in ascending order, and how often each occurs."""

    values: Floats
    counts: NDArray[Any]

    @classmethod
    def from_counts(cls, values: Floats, counts: NDArray[Any]) -> Tally:
        """Builds a tally from values that may repeat, be NaN, or have a count of zero."""
        present = ~np.isnan(values) & (counts > 0)
        distinct, place = np.unique(values[present], return_inverse=True)
        return cls(distinct, np.bincount(place, counts[present]))


@functools.lru_cache(maxsize=256)
def _looks_like_code(value: float) -> bool:
    """Whether the value is written like a code, such as 99 or 888. A round number never is."""
    return bool(_WRITTEN_LIKE_A_CODE.fullmatch(f"{abs(value):.15g}"))


def could_be_code(value: float) -> bool:
    """Whether the value could be taken for a code in some column."""
    return value in (-1, -7, 7, 55) or _looks_like_code(value)


def among_measurements(tally: Tally, declared: Collection[float] = ()) -> list[float]:
    """The suspected codes at either end of a numeric column.

    A `declared` value is tested even if it is not written like a code.
    """
    values, counts = tally
    codes = _at_top(tally, declared)
    negative = values[values < 0]
    if negative.size:
        mirrored = Tally(-values[::-1], counts[::-1])
        codes += [-value for value in _at_top(mirrored, [-value for value in declared])]
    # If every negative value is written like a code, a single occurrence is enough to flag it. The
    # exception is −1 in a scale such as −1, 0, 1.
    negative_codes = {-7, *declared} | (set() if 0 in values else {-1})
    if values.max(initial=0) <= 1:
        negative_codes.discard(-1)
    if len(negative) < len(values) and all(
        v in negative_codes or _looks_like_code(v) for v in negative
    ):
        codes += negative.tolist()
    return sorted(set(codes))


def among_answers(tally: Tally, real: Collection[float] = ()) -> list[float]:
    """The suspected codes in a column of counts.

    Every negative value is suspected. A value of 100 or more is also tested if it is at least 20
    times the next smaller value, as a year would be.
    """
    possible = tally.values >= 0
    values = tally.values[possible]
    # In a small sample, a long tail leaves wider gaps between the values.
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
    # Suspects above 9 are not used as neighbours, so that an 88 cannot make a 99 look ordinary. An
    # 8 or a 9 is used until it fails the test itself.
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
    """Whether to test the value. 7 and 55 are common real values, so they must follow a gap."""
    if value in (7, 55):
        return previous < 5
    return value > SMALLEST_CODE and _looks_like_code(value)


def _pvalue(value: float, count: float, below: Tally) -> float:
    """The p-value for `count`, if the frequencies of the values `below` keep falling geometrically.

    The rate of decay is unknown, so the p-value is averaged over rates, weighted by their
    likelihood.
    """
    values, counts = below.values, below.counts.copy()
    # A heap at the smallest value, usually zero, says nothing about the tail.
    counts[0] = min(counts[0], max(counts[1:].sum(), 1))
    whole = (values == values.round()).all() and abs(values).max() < 2**53 and value % 1 == 0
    step = math.gcd(int(np.gcd.reduce(values.astype(np.int64))) or 1, int(value)) if whole else 1
    # The neighbours are the ten highest observations (a tenth of a small sample), together with all
    # observations within four steps of the value.
    wanted = min(max(counts.sum() / 10, 3), NEIGHBOURS)
    depth = min(np.cumsum(counts[::-1]).searchsorted(wanted), len(values) - 1)
    start = max(min(values[-1 - depth], value - 4 * step), values[0])
    near = values >= start
    number, distance = counts[near].sum(), counts[near] @ ((values[near] - start) // step)
    width = max((value - start) / step, 1)
    # A heap among the neighbours looks like a steep decay, so the decay over the whole range is
    # limited to a factor of e¹⁰.
    decay = _DECAYS * 10 / max((values[-1] - values[0]) / step, 2)
    neighbours_mass, value_mass = (
        np.expm1(-decay * width) / np.expm1(-decay),
        MAX_EXCESS * np.exp(-decay * width),
    )
    likelihood = special.softmax(-decay * distance - number * np.log(neighbours_mass))
    return float(
        likelihood @ special.betainc(count, number + 1, value_mass / (value_mass + neighbours_mass))
    )


def describe_suspects(where: str, codes: Collection[float], tally: Tally) -> str:
    """The sentences that name the suspected codes and give the frequencies around them."""
    is_code = np.isin(tally.values, list(codes))
    is_near = np.convolve(is_code, np.ones(5))[2:-2] > 0
    nearby = list(zip(tally.values[is_near], tally.counts[is_near], strict=True))[-12:]
    frequencies = ", ".join(f"{show(value)} ({counted(int(n), 'time')})" for value, n in nearby)
    return (
        f"{where} holds a value that may be real, or may be a missing-value code: "
        f"{listing(codes)}. The values in that range are {frequencies}."
    )


def suspected_code_error(
    where: str, codes: Collection[float], tally: Tally, column: str
) -> InputError:
    return InputError(f"{describe_suspects(where, codes, tally)} {how_to_declare(codes, column)}")


def how_to_declare(codes: Collection[object], column: str) -> str:
    """The advice on declaring codes as real or as missing, for one `column` or with "*" for all."""
    return (
        f"If it is a real value, keep it with {declaration('real', codes, column)}. If it means "
        f"that no answer was given, leave it out with {declaration('missing', codes, column)}"
    )


def refuse_unclear(column: str, codes: Collection[float]) -> None:
    """Refuses codes that were declared for all columns, but could be real values in this one."""
    if codes:
        raise InputError(
            f"column {show(column)} holds {listing(codes)}, which is declared missing for all "
            f"columns but could be a real value in this column. {how_to_declare(codes, column)}"
        )


def measurements(reader: ColumnReader) -> Floats:
    """The column as numbers, with NaN for blanks and for declared codes."""
    numbers = reader.numbers()
    held = numbers if reader.in_use.all() else numbers[reader.in_use]
    # Most columns hold no suspect value. This quick check avoids sorting all their values.
    labels, whole = reader.column.labels, _tally(held[held == held.round()]).values
    ends = [*whole[:VALUES_AT_AN_END], *whole[-VALUES_AT_AN_END:]]
    if not labels and not general_codes_in(reader) and not any(map(could_be_code, ends)):
        return numbers
    tally = _tally(held)
    unanswered = [v for v in labels if cells.NON_RESPONSE.search(labels[v]) and v in tally.values]
    declared = _codes(reader, tally, [*among_measurements(tally), *unanswered])
    return np.where(np.isin(numbers, declared), np.nan, numbers)


def refuse_outlying_codes(reader: ColumnReader, numbers: Floats) -> None:
    """Refuses a declared code in a column that allows no missing values, such as the weights.

    The value counts as a code only if it lies far from the column's other values.
    """
    if declared := general_codes_in(reader):
        evident = among_measurements(_tally(numbers[reader.in_use]), declared)
        for code in set(evident).intersection(declared):
            reason = (
                "this value is declared missing, but every respondent needs a value in this "
                "column. Fill it in or filter the row out. If the value is real, add "
                f"real={{{show(reader.column.name)}: [{show(code)}]}}"
            )
            raise reader.error(numbers == code, code, reason)


def without_codes(
    reader: ColumnReader, values: dict[int, object], frequency: Ints
) -> dict[int, object]:
    """The categories that are not missing-value codes.

    A category may have any number of respondents, so only its value, and not its frequency, can
    show that it is a code.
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
    """The declared codes that occur in the tally. Raises an error if any code is in doubt.

    The `evident` codes must have been declared, as missing or as real. A code that was declared for
    all columns must also look like a code in this column, because 99 may be an age.
    """
    declared = [code for code in reader.general_codes if code in tally.values]
    real = set(map(cells.any_number, reader.real))
    undeclared = sorted(set(evident).difference(declared, real))
    if undeclared:
        raise suspected_code_error(reader.name, undeclared, tally, reader.column.name)
    if not declared or len(declared) == len(tally.values):
        return declared
    apart = [*evident, *among_measurements(tally, declared)]
    refuse_unclear(reader.column.name, [code for code in declared if code not in apart])
    return declared


def _tally(numbers: Floats) -> Tally:
    return Tally(*np.unique(numbers[np.isfinite(numbers)], return_counts=True))
