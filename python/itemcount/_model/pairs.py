"""One group's answers to the two questions of the double design."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Floats
from .._input.answers import screen_for_codes, tabulate
from .counts import Counts


class PairCounts:
    """The distinct pairs of `answers`, with NaN for none, and how many `people` gave each."""

    def __init__(self, answers: Floats, people: Floats | None = None) -> None:
        """From pairs that may repeat."""
        shifted = np.nan_to_num(answers, nan=-1).astype(np.int64) + 1
        width = int(shifted[:, 1].max(initial=0)) + 1
        codes = shifted[:, 0] * width + shifted[:, 1]
        if codes.max(initial=0) < 2**16:
            times = np.bincount(codes, people)
            distinct = np.arange(len(times))
        else:
            distinct, place = np.unique(codes, return_inverse=True)
            times = np.bincount(place, people)
        pairs = np.column_stack(np.divmod(distinct[times > 0], width)) - 1.0
        self.answers: Floats = np.where(pairs < 0, np.nan, pairs)
        self.people: Floats = times[times > 0].astype(np.float64)

    @property
    def size(self) -> int:
        return int(self.people.sum())

    @property
    def incomplete(self) -> int:
        """How many answered only one question."""
        return int(self.people @ np.isnan(self.answers).any(axis=1))

    def margin(self, question: int) -> Counts:
        """The answers to question 0 or 1. There may be none."""
        given = ~np.isnan(self.answers[:, question])
        answers = self.answers[given, question].astype(np.int64)
        return Counts._of(np.bincount(answers, self.people[given]).astype(np.int64))

    def to_list(self) -> list[dict[str, Any]]:
        return [
            {"answers": [None if np.isnan(a) else int(a) for a in pair], "respondents": int(people)}
            for pair, people in zip(self.answers, self.people, strict=True)
        ]

    def _key(self) -> tuple[bytes, bytes]:
        return self.answers.tobytes(), self.people.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PairCounts) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


def margins(groups: Sequence[PairCounts]) -> tuple[Counts, ...]:
    """In the order of the double layout's cells. The first groups come before the second."""
    half = len(groups) // 2
    second_question = (*groups[half:], *groups[:half])
    return (*(g.margin(0) for g in groups), *(g.margin(1) for g in second_question))


def blends(groups: Sequence[PairCounts]) -> list["_core.Blend"]:
    """For each population, the best blend of its two questions."""
    half = len(groups) // 2
    return list(map(_core.blend, groups[:half], groups[half:]))


def as_pairs(
    names: Sequence[str], groups: Sequence[Any], real: Sequence[int]
) -> tuple[PairCounts, ...]:
    """Bare arrays of two columns, checked for missing-value codes too."""
    arrays = list(map(_two_columns, names, groups))
    for question in (0, 1):
        tables = []
        for name, array in zip(names, arrays, strict=True):
            answers, name = array[:, question], f"question {question + 1} of {name}"
            tabulate(name, np.where(np.isnan(answers), 0, answers))  # So that positions are true.
            tables.append((name, tabulate(name, answers[~np.isnan(answers)])))
        screen_for_codes(tables, real)
    return tuple(map(PairCounts, arrays))


def _two_columns(name: str, given: Any) -> Floats:
    try:
        array = np.asarray(
            given.astype(float).filled(np.nan) if hasattr(given, "filled") else given
        )
        array = array.astype(np.float64) if array.dtype.kind in "biufO" else np.empty(0)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0)
    if array.ndim != 2 or array.shape[1] != 2:
        raise InputError(
            f"{name} must be an array of numbers with a row for each respondent and a column for "
            f"each of the two questions, not {show(given)}; Survey.from_frame reads text"
        )
    if (blank := np.isnan(array).all(axis=1)).any():
        raise InputError(
            f"{name} has neither answer at position {blank.argmax()}. Remove that row, or let "
            "Survey.from_frame count it as left out"
        )
    return array
