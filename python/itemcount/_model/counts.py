"""One group's answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._base.checks import show, whole
from .._base.errors import InputError
from .._base.types import Ints
from .._input.answers import MAX_RESPONDENTS, screen_for_codes, tabulate
from .._output.result import Result, Summary
from .._output.table import Table


class Counts(Result):
    """One group's answers, as a frequency table.

    `Counts(answers)` takes one answer for each respondent, every one as real. Use `from_table` for
    answers that are already counted.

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

    __slots__ = ("_frequencies",)
    _frequencies: Ints

    def __init__(self, answers: ArrayLike) -> None:
        self._frequencies = tabulate("answers", answers)

    @classmethod
    def _of(cls, frequencies: Ints) -> "Counts":
        """Wraps frequencies that are known to be valid and to end in a positive one."""
        counts = cls.__new__(cls)
        counts._frequencies = frequencies
        return counts

    @classmethod
    def from_table(cls, table: Mapping[int, int] | ArrayLike) -> "Counts":
        """From `{answer: respondents}`, or from the respondents who answered 0, 1, 2, ...

        Parameters
        ----------
        table
            How many gave each answer: a mapping by answer, or a sequence from 0 up.

        Returns
        -------
        Counts
            One group, for `Survey.classic` and the like.
        """
        source: Any = table
        if not hasattr(source, "items") and (isinstance(source, str) or not np.iterable(source)):
            raise InputError(f"table must map answers to respondents, not {show(table)}")
        cells: dict[int, int] = {}
        for answer, count in source.items() if hasattr(source, "items") else enumerate(source):
            answer = whole("each answer in the table", answer, 0, _core.MAX_ANSWER)
            count = whole(f"the frequency of answer {answer}", count, 0, MAX_RESPONDENTS)
            if count:
                cells[answer] = cells.get(answer, 0) + count
        if not cells:
            raise InputError("the table is empty; a group needs respondents")
        frequencies = np.zeros(max(cells) + 1, dtype=np.int64)
        frequencies[list(cells)] = list(cells.values())
        return cls._of(frequencies)

    @property
    def frequencies(self) -> Ints:
        """The number of respondents who answered 0, 1, 2, ..."""
        view = self._frequencies.view()
        view.flags.writeable = False
        return view

    @property
    def size(self) -> int:
        """How many respondents there are."""
        return int(self._frequencies.sum())

    @property
    def mean(self) -> float:
        """That of the answers."""
        return _core.moments(self._frequencies)["mean"]

    @property
    def variance(self) -> float:
        """The sample variance, which divides by the size less one."""
        size = self.size
        if size < 2:
            raise InputError("a variance needs at least 2 respondents")
        return _core.moments(self._frequencies)["variance"] * size / (size - 1)

    def _at_most(self, answers: Ints) -> Ints:
        """How many gave at most each of these answers, which may be from −1 up."""
        below = np.append(0, np.cumsum(self._frequencies))
        return below[np.minimum(answers + 1, len(self._frequencies))]

    def to_dict(self) -> dict[str, Any]:
        """The group as plain data.

        Returns
        -------
        dict
            Its keys stay in later releases.
        """
        return {"size": self.size, "mean": self.mean, "frequencies": self._frequencies.tolist()}

    def _summary(self) -> Summary:
        given = np.flatnonzero(self._frequencies)
        rows = zip(given.tolist(), self._frequencies[given].tolist(), strict=True)
        return [
            f"{self.size:,} answers, mean {self.mean:.4g}",
            Table(("answer", "respondents"), rows),
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Counts) and np.array_equal(self._frequencies, other._frequencies)

    def __hash__(self) -> int:
        return hash(self._frequencies.tobytes())


def as_counts(name: str, answers: "Counts | ArrayLike") -> Counts:
    return as_groups([name], [answers])[0]


def as_groups(
    names: Sequence[str], groups: Sequence["Counts | ArrayLike"], real: Sequence[int] = ()
) -> tuple[Counts, ...]:
    """Tables as they are; bare arrays checked, for missing-value codes too."""
    found, bare = [], []
    for name, answers in zip(names, groups, strict=True):
        if not isinstance(answers, Counts):
            answers = Counts._of(tabulate(name, answers))
            bare.append((name, answers._frequencies))
        found.append(answers)
    screen_for_codes(bare, real)
    return tuple(found)
