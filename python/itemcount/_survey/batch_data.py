"""The data inside a `Batch`: many surveys of one layout, as an array of frequency tables."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._base.caching import Cached
from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Ints
from .._input.answers import MAX_RESPONDENTS
from .._input.rows import LeftOut
from .._model.counts import GroupAnswers, PairCounts, counts_by_cell, counts_from
from .._model.layout import Group, Layout
from .._model.support import Features
from .._output.array_table import Column
from .collected import Collected
from .data import ONE_GROUP, SurveyData
from .undeclared_caps import screen_largest_answers

MAX_CELLS = 5 * 10**8
"""The largest number of counts in a batch. That many take 4 GB."""
BLOCK_CELLS = 2**17


@dataclasses.dataclass(frozen=True, eq=False)
class BatchData(Cached):
    layout: Layout
    tables: Ints
    """The counts by survey, group and answer. The double design has an axis for each answer."""
    left_out: tuple[LeftOut, ...] = ()
    """The people without an answer: in each survey, or in the whole of a frame."""
    notes: tuple[str, ...] = ()
    has_blanks: bool = False
    """Whether the double design's last row and column are for those who skipped that question."""

    def __post_init__(self) -> None:
        self.tables.flags.writeable = False

    def __len__(self) -> int:
        return len(self.tables)

    @property
    def keys(self) -> Mapping[str, Column]:
        """The columns that identify the surveys in a table."""
        return {"survey": np.arange(len(self))}

    @property
    def features(self) -> Features:
        """The features of one item, since items are analysed one at a time."""
        return Features(self.layout.of_one_item, "survey")

    @cached_property
    def sizes(self) -> Mapping[str, Ints]:
        """The counts `respondents` and `in_fullest_cell`, each as an array by group and survey."""
        sizes: Any = _core.group_sizes(flattened(self.tables))
        return {name: counts.reshape(len(self), -1).T.copy() for name, counts in sizes.items()}

    def survey(self, index: int) -> SurveyData:
        return SurveyData(Collected(self.layout, self.as_groups(self.tables[index])), self.left_out)

    def as_groups(self, tables: Ints) -> dict[Group, GroupAnswers]:
        """One survey's tables, converted to the form that a single survey uses."""
        answers: list[GroupAnswers] = []
        for table in tables:
            if table.ndim == 1:
                answers.append(counts_from(np.trim_zeros(table, "b").copy()))
            else:
                pairs = np.argwhere(table).astype(np.float64)
                if self.has_blanks:
                    pairs[pairs + 1 == table.shape] = np.nan
                answers.append(PairCounts(pairs, table[table > 0].astype(np.float64)))
        return dict(zip(self.layout.groups, answers, strict=True))

    def screen(self, tables: Ints, columns: Sequence[Sequence[str]] = ((), ())) -> None:
        """Screens the largest answers in `tables`, which are a total or a mean of all surveys."""
        screen_largest_answers(
            self.layout, counts_by_cell(self.layout, self.as_groups(tables)), columns
        )


def flattened(tables: Ints) -> Ints:
    """The tables as the core takes them, with one axis of cells."""
    return np.ascontiguousarray(tables).reshape(*tables.shape[:2], math.prod(tables.shape[2:]))


def require_room(surveys: int, cells: int, advice: str) -> None:
    """Refuses a batch that would be too large. `cells` is the number of cells in each survey."""
    if surveys * cells > MAX_CELLS:
        raise InputError(
            f"{surveys:,} surveys of {cells:,} cells each would take "
            f"{surveys * cells * 8 / 1e9:,.1f} GB, but a batch holds at most {MAX_CELLS:,} cells; "
            f"{advice}"
        )


def batch_from_tables(layout: Layout, given: Sequence[Any]) -> BatchData:
    """Builds a batch from the user's arrays: one for each group, indexed by survey and answer."""
    if len(given) < 2:
        raise InputError(ONE_GROUP)
    arrays = {
        group: _as_array(group.name, tables)
        for group, tables in zip(layout.groups, given, strict=True)
    }
    surveys, width = len(arrays[layout.groups[0]]), max(array.shape[1] for array in arrays.values())
    for group, array in arrays.items():
        if len(array) != surveys:
            raise InputError(
                f"{group.name} has {len(array):,} surveys, but {layout.groups[0].name} has "
                f"{surveys:,}. Give each group a row for every survey"
            )
    require_room(surveys, len(arrays) * width, "analyse the surveys in parts")
    tables, totals = (
        np.zeros((surveys, len(arrays), width), np.int64),
        np.zeros((len(arrays), width)),
    )
    # Each block is checked, copied and added up while it is in the cache.
    step = max(1, BLOCK_CELLS // totals.size)
    for first in range(0, surveys, step):
        for index, (group, array) in enumerate(arrays.items()):
            block = array[first : first + step]
            _require_counts(group.name, block, first)
            tables[first : first + step, index, : block.shape[1]] = block
        totals += tables[first : first + step].sum(axis=0)
    data = BatchData(layout, tables)
    # The surveys may be copies of one survey, so we look for a cap in their mean and not their sum.
    data.screen(np.ceil(totals / surveys).astype(np.int64))
    return data


def _as_array(name: str, tables: Any) -> Any:
    try:
        array = np.asarray(tables.filled(np.nan) if hasattr(tables, "filled") else tables)
    except TypeError, ValueError:
        raise InputError(
            f"the tables of {name} differ in length, or have cells without a count. Pad them with "
            "zeros"
        ) from None
    if array.ndim != 2 or array.dtype.kind not in "iuf" or not array.size:
        raise InputError(
            f"{name} must be an array of counts, with a row for each survey and a column for each "
            f"answer from 0 up, not {show(tables)}"
        )
    if array.shape[1] > _core.MAX_ANSWER + 1:
        raise InputError(f"{name} has answers above the limit of {_core.MAX_ANSWER:,}")
    return array


def _require_counts(name: str, array: Any, first: int) -> None:
    """Refuses entries that are not counts. `first` is the index of the array's first survey."""
    is_whole = array.dtype.kind != "f" or (array == np.floor(array)).all()
    if is_whole and array.min() >= 0 and array.max() <= MAX_RESPONDENTS:
        return
    is_count = (array >= 0) & (array <= MAX_RESPONDENTS) & (array == np.floor(array))
    survey, answer = np.argwhere(~is_count)[0]
    value = array[survey, answer]
    fault = (
        "negative"
        if value < 0
        else "too large"
        if value > MAX_RESPONDENTS
        else "not a whole number"
    )
    raise InputError(
        f"{name} has the count {show(value)} for the answer {answer} in survey {first + survey}, "
        f"which is {fault}. Each entry must be the number of respondents who gave that answer"
    )
