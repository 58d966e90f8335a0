"""Answers as counts, from the columns of a frame or from bare arrays."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.types import Floats, Ints
from . import cells, missing_codes
from .cells import stated_cap, stated_counts
from .columns import among
from .missing_codes import general_codes_in
from .reader import ColumnReader

_TOP_CODED = (
    "the answers are top-coded, which biases the estimate, because a yes adds nothing to an answer "
    "in the top category. Export the exact counts, or say top_code={0} (--top-code {0}) for all"
)


class _Counts(NamedTuple):
    """A column of counts, with NaN where they are missing."""

    rows: Ints
    """Each row's position in the `table`."""
    table: Floats
    """The count that each distinct value stands for."""
    people: Ints | Floats
    """How many people gave each distinct value."""
    real: list[float]
    """The counts that were declared real."""


def read_answers(
    readers: Sequence[ColumnReader],
    frequency: Floats | None,
    other_columns: Sequence[ColumnReader],
    caps: Collection[float],
) -> list[Floats]:
    """Counts, with NaN for blanks. The columns are one question's, and are screened together.

    A code that was declared for all columns is taken to be meant for these, unless it lies among
    the answers and `other_columns` hold it too.
    """
    columns = [_counts(reader, frequency, caps) for reader in readers]
    tally = missing_codes.Tally.from_counts(
        np.concatenate([column.table for column in columns]),
        np.concatenate([column.people for column in columns]),
    )
    suspects = missing_codes.among_answers(
        tally, [*caps, *(n for column in columns for n in column.real)]
    )
    for reader, (rows, table, *_) in zip(readers, columns, strict=True):
        top = tally.values.max(initial=0)
        among_the_answers = [code for code in general_codes_in(reader) if 0 <= code <= top + 1]
        unclear = [
            code
            for code in among_the_answers
            if any(code in general_codes_in(other) for other in other_columns)
        ]
        missing_codes.refuse_unclear(reader.column.name, unclear)
        if any(code in table for code in suspects):
            missing_codes.refuse(reader.name, suspects, missing_codes.declare(suspects))
        for code in np.flatnonzero((table < 0) | (table > _core.MAX_ANSWER)):
            raise reader.error(rows == code, table[code], why_not_a_count(table[code]))
    return [column.table[column.rows] for column in columns]


def _counts(reader: ColumnReader, frequency: Floats | None, caps: Collection[float]) -> _Counts:
    rows, values, people = reader.without(reader.general_codes).distinct()
    mark, table = (
        cells.decimal_mark(reader.column.name, values.values()),
        np.full(len(people), np.nan),
    )
    labels = reader.column.labels
    texts = [value for value in values.values() if isinstance(value, str)]
    stated = stated_counts([*labels.values(), *texts])
    # Where a label states another count than its value, the values are only choice codes.
    choice_codes = any(
        stated[label] != cells.number_of(value, mark)
        for value, label in labels.items()
        if label in stated
    )
    exact_counts = {
        *stated.values(),
        *(cells.any_number(v) for v in values.values() if v not in labels),
    }
    declared_real = among(reader.column, list(values.values()), reader.real)
    for (code, value), real in zip(values.items(), declared_real, strict=True):
        text, number = labels.get(value, value), cells.number_of(value, mark)
        cap = (
            stated_cap(text, exact_counts) if isinstance(text, str) and text not in stated else None
        )
        if cap is not None and {cap} == set(caps):
            number = float(cap)
        elif isinstance(text, str) and cells.TOP_CODED.search(text):
            raise reader.error(rows == code, text, _TOP_CODED.format(cap or "N"))
        elif isinstance(text, str) and cells.NON_RESPONSE.search(text):
            if not real or number is None:
                raise reader.error(rows == code, text, reader.unreadable(text, "count"))
        elif isinstance(text, str) and text in stated:
            number = stated[text]
        elif number is None or value in labels or choice_codes:
            reason = reader.unreadable(text, "count")
            if cap is not None:
                reason += f". If it means {cap} or more, say top_code={cap} (--top-code {cap})"
            raise reader.error(rows == code, text, reason)
        if not number.is_integer():
            raise reader.error(rows == code, value, why_not_a_count(number))
        table[code] = number
    real_counts = table[list(values)][declared_real].tolist()
    if frequency is not None:
        weighted = np.bincount(rows, np.where(reader.in_use, frequency, 0), len(people))
        return _Counts(rows, table, weighted, real_counts)
    return _Counts(rows, table, people, real_counts)


MAX_RESPONDENTS = 10**12


def screen_for_codes(tables: Sequence[tuple[str, Ints]], real: Sequence[int]) -> None:
    """Refuses missing-value codes. The named groups are judged together, as one column would be."""
    longest = max((len(table) for _, table in tables), default=0)
    if longest <= missing_codes.SMALLEST_CODE:
        return
    pooled = np.zeros(longest)
    for _, table in tables:
        pooled[: len(table)] += table
    answers = np.flatnonzero(pooled)
    if suspects := missing_codes.among_answers(
        missing_codes.Tally(answers.astype(np.float64), pooled[answers]), real
    ):
        first = int(suspects[0])
        name = next(name for name, table in tables if table[first : first + 1].any())
        advice = (
            f"Remove those answers, or use Survey.from_frame with missing=[{listing(suspects)}]. "
            "If they are real, pass Counts(answers), or give from_frame real="
        )
        missing_codes.refuse(name, suspects, advice)


def tabulate(name: str, answers: Any) -> Ints:
    """The frequency table of a bare array, which is checked to hold counts."""
    if isinstance(answers, Mapping):
        raise InputError(f"{name} is a mapping; wrap a frequency table in Counts.from_table")
    try:
        array = np.asarray(
            answers.astype(float).filled(np.nan) if hasattr(answers, "filled") else answers
        )
        if array.dtype.kind == "O" and not any(isinstance(value, str) for value in array.flat):
            array = array.astype(np.float64)
    except TypeError, ValueError, OverflowError:
        array = np.empty((), dtype=object)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a flat array of numbers, one answer for each respondent, not "
            f"{show(answers)}; Survey.from_frame reads text and blanks"
        )
    if not array.size:
        return np.zeros(0, np.int64)
    dtype: Any = np.float64 if array.dtype.kind == "f" else np.int64
    frequencies = _core.tabulate(np.require(array, dtype, "A"))
    if isinstance(frequencies, int):
        value = array[frequencies]
        raise InputError(
            f"{name} holds {show(value)} at position {frequencies}: {why_not_a_count(float(value))}"
        )
    return frequencies


def why_not_a_count(value: float) -> str:
    """Why a number is not an answer."""
    if np.isnan(value):
        return (
            "an answer is missing (NaN). Remove it, or let Survey.from_frame count it as left out"
        )
    if value < 0:
        return "answers cannot be negative. If it is a missing-value code, leave it out"
    if value > _core.MAX_ANSWER:
        return f"answers cannot exceed the limit of {_core.MAX_ANSWER:,}. Check that it is a count"
    return "answers must be whole numbers, not fractions. Check that it is a count"
