"""A bare array of answers, as a frequency table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.types import Ints
from . import codes

MAX_RESPONDENTS = 10**12


def screen(tables: Sequence[tuple[str, Ints]], real: Sequence[int]) -> None:
    """Refuses missing-value codes. The named groups are judged together, as one column would be."""
    longest = max((len(table) for _, table in tables), default=0)
    if longest <= codes.LEAST:
        return
    pooled = np.zeros(longest)
    for _, table in tables:
        pooled[: len(table)] += table
    given = np.flatnonzero(pooled)
    if found := codes.among_answers(codes.Tally(given.astype(np.float64), pooled[given]), real):
        first = int(found[0])
        name = next(name for name, table in tables if table[first : first + 1].any())
        way_out = (
            f"Remove those answers, or use Survey.from_frame with missing=[{listing(found)}]. "
            "If they are real, pass Counts(answers), or give from_frame real="
        )
        codes.refuse(name, found, way_out)


def tabulate(name: str, answers: Any) -> Ints:
    if isinstance(answers, Mapping):
        raise InputError(f"{name} is a mapping; wrap a frequency table in Counts.from_table")
    try:
        array = np.asarray(
            answers.astype(float).filled(np.nan) if hasattr(answers, "filled") else answers
        )
        if array.dtype.kind == "O" and not any(isinstance(value, str) for value in array.flat):
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        array = np.empty((), dtype=object)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a flat array of numbers, one answer for each respondent, not "
            f"{show(answers)}; Survey.from_frame reads text and blanks"
        )
    if not array.size:
        raise InputError(f"{name} is empty; a group needs respondents")
    dtype = np.float64 if array.dtype.kind == "f" else np.int64
    counted = _core.tabulate(np.require(array, dtype, "A"))
    if isinstance(counted, int):
        value = array[counted]
        raise InputError(f"{name} holds {show(value)} at position {counted}: {fault(float(value))}")
    return counted


def fault(value: float) -> str:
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
