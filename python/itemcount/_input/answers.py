"""Reads answers as counts, from the columns of a frame or from plain arrays."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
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
from .unclear_values import together

_TOP_CODED = (
    "the answers are top-coded. That biases the estimate, because a yes adds nothing to an answer "
    "in the top category. Export the exact counts, or declare the cap for all groups with "
    "top_code={0} (--top-code {0})"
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
    """The counts that the user declared with `real=`."""


def read_answers(
    readers: Sequence[ColumnReader],
    frequency: Floats | None,
    other_columns: Sequence[ColumnReader],
    caps: Collection[float],
) -> list[Floats]:
    """Reads the columns of one question as counts, with NaN for blanks.

    The columns are screened together for missing-value codes. A code that was declared for all
    columns is assumed to apply to these columns. It is refused as ambiguous if it lies within the
    range of the answers and also occurs in one of the `other_columns`.
    """
    columns = together(partial(_counts, reader, frequency, caps) for reader in readers)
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
            raise missing_codes.suspected_code_error(reader.name, suspects, tally, "*")
        for code in np.flatnonzero((table < 0) | (table > _core.MAX_ANSWER)):
            raise reader.error(rows == code, table[code], why_not_a_count(table[code]))
    return [column.table[column.rows] for column in columns]


def _counts(reader: ColumnReader, frequency: Floats | None, caps: Collection[float]) -> _Counts:
    rows, values, people = reader.without(reader.general_codes).distinct()
    mark = cells.decimal_mark(reader.column.name, values.values())
    table = np.full(len(people), np.nan)
    labels = reader.column.labels
    texts = [value for value in values.values() if isinstance(value, str)]
    stated = stated_counts([*labels.values(), *texts])
    # If a label states a count that differs from its value, the values are only choice codes.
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
    unclear, rule = {}, "It must hold counts."
    for (code, value), real in zip(values.items(), declared_real, strict=True):
        text, number = labels.get(value, value), cells.number_of(value, mark)
        words = text if isinstance(text, str) else ""
        cap = None if words in stated else stated_cap(words, exact_counts)
        if cap is not None and {cap} == set(caps):
            number = float(cap)
        elif cells.TOP_CODED.search(words):
            if cap is not None:
                raise reader.error(rows == code, text, _TOP_CODED.format(cap))
            number = None
            rule += (
                f" The answers are top-coded at {show(text)}, so also give that count as top_code=."
            )
        elif cells.NON_RESPONSE.search(words):
            number = number if real else None
        elif words in stated:
            number = stated[words]
        elif number is None or value in labels or choice_codes:
            number = None
            if cap is not None and stated and cap > max(stated.values()):
                rule += (
                    f" If {show(text)} means {cap} or more, add top_code={cap} (--top-code {cap})."
                )
        if number is None:
            unclear[code] = text
        elif not number.is_integer():
            raise reader.error(rows == code, value, why_not_a_count(number))
        else:
            table[code] = number
    if unclear:
        in_order = sorted(unclear, key=lambda code: cells.rank(values[code]))
        raise reader.unclear(rows, {code: unclear[code] for code in in_order}, rule)
    real_counts = table[list(values)][declared_real].tolist()
    if frequency is not None:
        weighted = np.bincount(rows, np.where(reader.in_use, frequency, 0), len(people))
        return _Counts(rows, table, weighted, real_counts)
    return _Counts(rows, table, people, real_counts)


MAX_RESPONDENTS = 10**12


def screen_for_codes(tables: Sequence[tuple[str, Ints]], real: Sequence[int]) -> None:
    """Refuses suspected missing-value codes. The named groups are pooled for the test."""
    longest = max((len(table) for _, table in tables), default=0)
    if longest <= missing_codes.SMALLEST_CODE:
        return
    pooled = np.zeros(longest)
    for _, table in tables:
        pooled[: len(table)] += table
    answers = np.flatnonzero(pooled)
    tally = missing_codes.Tally(answers.astype(np.float64), pooled[answers])
    if suspects := missing_codes.among_answers(tally, real):
        first = int(suspects[0])
        name = next(name for name, table in tables if table[first : first + 1].any())
        raise InputError(
            f"{missing_codes.describe_suspects(name, suspects, tally)} If these are real answers, "
            "pass Counts(answers). If they mean that no answer was given, remove them, or use "
            f"Survey.from_frame with missing=[{listing(suspects)}]"
        )


def tabulate(name: str, answers: Any) -> Ints:
    """The frequency table of a plain array. The array must hold only counts."""
    if isinstance(answers, Mapping):
        raise InputError(
            f"{name} is a mapping. If it is a frequency table, wrap it in Counts.from_table"
        )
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
            f"{name} must be a flat array of numbers with one answer for each respondent, not "
            f"{show(answers)}. For data that hold text or blanks, use Survey.from_frame"
        )
    if not array.size:
        return np.zeros(0, np.int64)
    dtype: Any = np.float64 if array.dtype.kind == "f" else np.int64
    frequencies = _core.tabulate(array.astype(dtype, copy=not array.flags.aligned))
    if isinstance(frequencies, int):
        value = array[frequencies]
        raise InputError(
            f"{name} holds {show(value)} at position {frequencies}: {why_not_a_count(float(value))}"
        )
    return frequencies


def why_not_a_count(value: float) -> str:
    """The reason why a number cannot be an answer, with advice."""
    if np.isnan(value):
        return (
            "an answer is missing (NaN). Remove it, or use Survey.from_frame, which leaves such "
            "rows out and counts them"
        )
    if value < 0:
        return "answers cannot be negative. If it is a missing-value code, leave it out"
    if value > _core.MAX_ANSWER:
        return (
            f"answers cannot exceed the limit of {_core.MAX_ANSWER:,}. Check that the value is a "
            "count"
        )
    return (
        "answers must be whole numbers. If they come from a slider, round them to the nearest "
        "whole number first, and do so in every group"
    )
