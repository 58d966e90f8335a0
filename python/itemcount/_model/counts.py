"""One group's answers as a frequency table: single answers, or the double design's pairs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import show, whole
from .._base.errors import InputError
from .._base.labels import is_sequence
from .._base.types import Floats, Ints
from .._input.answers import MAX_RESPONDENTS, screen_for_codes, tabulate
from .._output.report import Report, Result
from .._output.table import Table
from .layout import Cell, Group, Layout


class Counts(Result):
    """One group's answers, stored as a frequency table.

    `Counts(answers)` takes one answer for each respondent. It accepts every count as real, and does
    not screen for missing-value codes such as 99. If the answers are already tabulated, use
    `from_table`.

    Parameters
    ----------
    answers
        An array with one whole number for each respondent.

    Examples
    --------
    >>> counts = Counts.from_table({0: 41, 1: 35, 2: 24})
    >>> counts.size, counts.mean
    (100, 0.83)
    """

    __slots__ = ("_frequencies", "_size")
    _frequencies: Ints
    _size: int

    def __init__(self, answers: ArrayLike) -> None:
        self.__setstate__(tabulate("answers", answers))
        _not_empty("answers", self)

    def __getstate__(self) -> Ints:
        return self._frequencies

    def __setstate__(self, frequencies: Ints) -> None:
        frequencies.flags.writeable = False
        self._frequencies, self._size = frequencies, int(frequencies.sum())

    @classmethod
    def from_table(cls, table: Mapping[int, int] | ArrayLike) -> Counts:
        """Builds a group from the number of respondents who gave each answer.

        Parameters
        ----------
        table
            The number of respondents who gave each answer. Give a mapping from answers to
            frequencies, or a sequence of the frequencies of the answers 0, 1, 2, ...

        Returns
        -------
        Counts
            The group, which you can pass to `Survey.classic` and the other constructors.
        """
        source: Any = table
        if not hasattr(source, "items") and (isinstance(source, str) or not np.iterable(source)):
            raise InputError(
                f"table must map each answer to its number of respondents, not {show(table)}"
            )
        cells: dict[int, int] = {}
        for answer, count in source.items() if hasattr(source, "items") else enumerate(source):
            answer = whole("each answer in the table", answer, 0, _core.MAX_ANSWER)
            count = whole(f"the frequency of answer {answer}", count, 0, MAX_RESPONDENTS)
            if count:
                cells[answer] = cells.get(answer, 0) + count
        if not cells:
            raise InputError("the table is empty, but a group needs respondents")
        frequencies = np.zeros(max(cells) + 1, dtype=np.int64)
        frequencies[list(cells)] = list(cells.values())
        return counts_from(frequencies)

    @property
    def frequencies(self) -> Ints:
        """The number of respondents who answered 0, 1, 2, ..."""
        return self._frequencies

    @property
    def size(self) -> int:
        """The number of respondents."""
        return self._size

    @property
    def mean(self) -> float:
        """The mean of the answers."""
        return _core.moments(self._frequencies)["mean"]

    @property
    def variance(self) -> float:
        """The sample variance of the answers, with the divisor n − 1."""
        size = self.size
        if size < 2:
            raise InputError("a variance needs at least 2 respondents")
        return _core.moments(self._frequencies)["variance"] * size / (size - 1)

    def to_dict(self) -> dict[str, Any]:
        """Converts the group to plain Python data.

        Returns
        -------
        dict
            The group's `size`, `mean` and `frequencies`. Later releases may add keys, but will not
            remove any.
        """
        return {"size": self.size, "mean": self.mean, "frequencies": self._frequencies.tolist()}

    def _report(self) -> Report:
        answers = np.flatnonzero(self._frequencies)
        rows = zip(answers.tolist(), self._frequencies[answers].tolist(), strict=True)
        title = f"{self.size:,} answers, mean {self.mean:.4g}"
        return Report(title, [Table(("answer", "respondents"), rows)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and np.array_equal(self._frequencies, other._frequencies)

    def __hash__(self) -> int:
        return hash(self._frequencies.tobytes())


def counts_from(frequencies: Ints) -> Counts:
    """Wraps frequencies that are already known to be valid and to end in a positive one."""
    counts = Counts.__new__(Counts)
    counts.__setstate__(frequencies)
    return counts


def people_up_to(counts: Counts, answers: Ints) -> Ints:
    """How many respondents gave at most each of these answers, which may be as low as −1."""
    cumulative = np.append(0, np.cumsum(counts.frequencies))
    people: Ints = cumulative[np.minimum(answers + 1, len(counts.frequencies))]
    return people


def as_counts(name: str, answers: Counts | ArrayLike) -> Counts:
    (counts,) = as_groups([name], [answers])
    return _not_empty(name, counts)


def _not_empty(name: str, counts: Counts) -> Counts:
    if not counts.size:
        raise InputError(f"{name} is empty, but a group needs respondents")
    return counts


def as_groups(
    names: Sequence[str], groups: Sequence[Counts | ArrayLike], real: Sequence[int] = ()
) -> list[Counts]:
    """The user's groups as `Counts`. Plain arrays are screened together for missing-value codes."""
    tables, bare = [], []
    for name, answers in zip(names, groups, strict=True):
        if not isinstance(answers, Counts):
            answers = counts_from(tabulate(name, answers))
            bare.append((name, answers.frequencies))
        tables.append(answers)
    screen_for_codes(bare, real)
    return tables


class PairCounts:
    """The distinct pairs of `answers` (NaN if unanswered), and how many `people` gave each pair."""

    def __init__(self, answers: Floats, people: Floats | None = None) -> None:
        """The rows of `answers` may repeat, and each may stand for several `people`."""
        shifted = np.nan_to_num(answers, nan=-1).astype(np.int64) + 1
        width = int(shifted[:, 1].max(initial=0)) + 1
        codes = shifted[:, 0] * width + shifted[:, 1]
        if codes.max(initial=0) < 2**16:
            frequencies = np.bincount(codes, people)
            distinct = np.arange(len(frequencies))
        else:
            distinct, place = np.unique(codes, return_inverse=True)
            frequencies = np.bincount(place, people)
        pairs = np.column_stack(np.divmod(distinct[frequencies > 0], width)) - 1.0
        self.answers: Floats = np.where(pairs < 0, np.nan, pairs)
        self.people: Floats = frequencies[frequencies > 0].astype(np.float64)

    @property
    def size(self) -> int:
        return int(self.people.sum())

    @property
    def incomplete(self) -> int:
        """How many answered only one question."""
        return int(self.people @ np.isnan(self.answers).any(axis=1))

    def margin(self, number: int) -> Counts:
        """The answers to question 1 or 2. The result may be empty."""
        answers = self.answers[:, number - 1]
        answered = ~np.isnan(answers)
        frequencies = np.bincount(answers[answered].astype(np.int64), self.people[answered])
        return counts_from(frequencies.astype(np.int64))

    def to_list(self) -> list[dict[str, Any]]:
        return [
            {"answers": [None if np.isnan(a) else int(a) for a in pair], "respondents": int(people)}
            for pair, people in zip(self.answers, self.people, strict=True)
        ]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, PairCounts)
            and np.array_equal(self.answers, other.answers, equal_nan=True)
            and np.array_equal(self.people, other.people)
        )

    def __hash__(self) -> int:
        return hash(self.people.tobytes())


type GroupAnswers = Counts | PairCounts


def merged(tables: Sequence[GroupAnswers]) -> GroupAnswers:
    """Merges several groups of the same kind into one."""
    if len(tables) == 1:
        return tables[0]
    if pairs := [table for table in tables if isinstance(table, PairCounts)]:
        answers = np.concatenate([table.answers for table in pairs])
        return PairCounts(answers, np.concatenate([table.people for table in pairs]))
    each_table = [table.frequencies for table in tables if isinstance(table, Counts)]
    frequencies = np.zeros(max(map(len, each_table)), np.int64)
    for table in each_table:
        frequencies[: len(table)] += table
    return counts_from(frequencies)


def is_constant(table: GroupAnswers) -> bool:
    """Whether everyone who answered a question gave the same answer."""
    margins = [table] if isinstance(table, Counts) else [table.margin(1), table.margin(2)]
    return all(np.count_nonzero(counts.frequencies) < 2 for counts in margins)


def as_pairs(names: Sequence[str], groups: Sequence[Any], real: Sequence[int]) -> list[PairCounts]:
    """The user's two-column arrays as `PairCounts`, screened for missing-value codes."""
    arrays = list(map(_two_columns, names, groups, strict=True))
    for question in (0, 1):
        tables = []
        for name, array in zip(names, arrays, strict=True):
            answers, name = array[:, question], f"question {question + 1} of {name}"
            # The first call keeps every row, so that an error gives the right position.
            tabulate(name, np.where(np.isnan(answers), 0, answers))
            tables.append((name, tabulate(name, answers[~np.isnan(answers)])))
        screen_for_codes(tables, real)
    return list(map(PairCounts, arrays))


def _two_columns(name: str, given: Any) -> Floats:
    try:
        array = np.asarray(
            given.astype(float).filled(np.nan) if hasattr(given, "filled") else given
        )
        array = array.astype(np.float64) if array.dtype.kind in "biufO" else np.empty(0)
    except TypeError, ValueError, OverflowError:
        array = np.empty(0)
    if is_sequence(given) and not len(given):
        return np.empty((0, 2))
    if array.shape[1:] != (2,):
        raise InputError(
            f"{name} must be an array of numbers with a row for each respondent and a column for "
            f"each of the two questions, not {show(given)}. For data that hold text, use "
            "Survey.from_frame"
        )
    if (blank := np.isnan(array).all(axis=1)).any():
        raise InputError(
            f"{name} has neither answer at position {blank.argmax()}. Remove that row, or use "
            "Survey.from_frame, which leaves such rows out and counts them"
        )
    return array


type CellCounts = Mapping[Cell, Counts]


def counts_by_cell(layout: Layout, answers: Mapping[Group, GroupAnswers]) -> CellCounts:
    """Each group's answers to each question separately."""

    def counts(cell: Cell) -> Counts:
        table = answers[cell.group]
        return table if isinstance(table, Counts) else table.margin(cell.question.number)

    return {cell: counts(cell) for cell in layout.cells}
