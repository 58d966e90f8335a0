"""The respondents one by one. Surveys and regressions get theirs from a frame in the same way."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from .._base.errors import InputError
from .._base.types import Floats, Ints, Label
from .._input.options import ColumnOptions
from .._input.rows import Rows
from .._model.counts import GroupAnswers, PairCounts, counts_from
from .._model.layout import Group, Layout, Part
from .sampling import Sampling, read_sampling


@dataclasses.dataclass(frozen=True, eq=False)
class Selection:
    """The rows of a frame that are analysed."""

    rows: Rows
    used: Ints
    sampling: Sampling | None = None
    frequency: Floats | None = None
    """How many people each used row stands for. Without it, each is one person."""

    @classmethod
    def counted(cls, rows: Rows) -> "Selection":
        """Each row once, with its frequency. That is all that frequency tables need."""
        used = rows.used()
        return cls(rows, used, None, None if rows.frequency is None else rows.frequency[used])

    @classmethod
    def one_by_one(cls, rows: Rows, *, with_sampling: bool) -> "Selection":
        """Each row as often as its frequency says."""
        return cls(rows, *read_sampling(rows)) if with_sampling else cls(rows, rows.respondents())

    @cached_property
    def arm(self) -> Ints:
        return self.rows.arm[self.used]

    @cached_property
    def answers(self) -> Floats:
        return self.rows.answers[self.used]


@dataclasses.dataclass(frozen=True, eq=False)
class Respondents:
    layout: Layout
    answers: Floats
    """In the double design it has a column for each question. NaN is no answer."""
    group: Ints
    """Each one's position among the layout's groups; −1 for those only asked directly."""
    population: Ints
    """Each one's position among the populations; −1 where a shared control group did not say."""
    sampling: Sampling | None = None
    direct: Mapping[Label, Floats] = dataclasses.field(default_factory=dict)
    """By item, or under None, the direct question's 0 or 1. NaN is no answer."""
    frequency: Floats | None = None

    @classmethod
    def from_selection(
        cls, selection: Selection, population: Ints, labels: Sequence[Label]
    ) -> "Respondents":
        """`population` has the position among the `labels` of each row that is used."""
        rows, used, arm = selection.rows, selection.used, selection.arm
        # A population whose rows were all filtered out is no part of the survey.
        members = population[arm > 0] if rows.options.shared else population
        is_present = np.bincount(members, minlength=len(labels)) > 0
        if not is_present.any():
            raise InputError("there is no treatment group; check which group is which")
        if not is_present.all():
            labels = list(itertools.compress(labels, is_present))
            renumbering = np.where(is_present, np.cumsum(is_present) - 1, -1)
            population = np.append(renumbering, -1)[population]
        layout = _layout(rows.options, labels, has_control=bool((arm == 0).any()))
        if rows.direct:
            answers = selection.answers.copy()
            group = layout.group_codes(population, np.maximum(arm, 0))
            answers[arm < 0], group[arm < 0] = np.nan, -1
        else:
            answers, group = selection.answers, layout.group_codes(population, arm)
        direct = {item: said[used] for item, said in rows.direct.items()}
        return cls(
            layout, answers, group, population, selection.sampling, direct, selection.frequency
        )

    def with_declared_limits(
        self, options: ColumnOptions, labels: Sequence[Label] | None = None
    ) -> "Respondents":
        layout = self.layout.with_declared_limits(options.list_length, options.top_code, labels)
        return dataclasses.replace(self, layout=layout)

    @cached_property
    def rows_of(self) -> dict[Group, Ints]:
        groups = self.layout.groups
        return dict(zip(groups, rows_by_code(self.group, len(groups)), strict=True))

    @cached_property
    def members_of(self) -> dict[Label, Ints]:
        """The rows of everyone in each population, whether or not they are in a group."""
        labels = self.layout.populations
        return dict(zip(labels, rows_by_code(self.population, len(labels)), strict=True))

    def group_sizes(self) -> dict[Group, int]:
        groups = self.layout.groups
        sizes = np.bincount(self.group + 1, self.frequency, minlength=len(groups) + 1)[1:]
        return dict(zip(groups, map(int, sizes), strict=True))

    def tabulate(self) -> dict[Group, GroupAnswers]:
        """Each group's frequency table."""
        group, answers, frequency = self.group, self.answers, self.frequency
        if self.layout.is_double:
            return {
                name: PairCounts(answers[rows], None if frequency is None else frequency[rows])
                for name, rows in self.rows_of.items()
            }
        if self.direct:
            group, answers = group[group >= 0], answers[group >= 0]
        # All the tables are counted in one pass, laid end to end.
        counts, lengths = answers.astype(np.int64), np.zeros(len(self.layout.groups), np.int64)
        np.maximum.at(lengths, group, counts + 1)
        ends = np.cumsum(lengths)
        flat = np.bincount((ends - lengths)[group] + counts, frequency).astype(np.int64)
        tables = (counts_from(np.trim_zeros(table, "b")) for table in np.split(flat, ends[:-1]))
        return dict(zip(self.layout.groups, tables, strict=True))

    def in_part(self, part: Part) -> "Respondents":
        """For one item or question. Everyone stays in, so that the sampling design is whole."""
        new_position = np.full(len(self.layout.groups) + 1, -1)
        for group, cell in part.cells.items():
            new_position[self.layout.position[cell.group]] = part.layout.position[group]
        answers = self.answers
        if self.layout.is_double:
            answers = answers[:, cell.question.number - 1]
        codes = np.where(np.isnan(answers), -1, new_position[self.group])
        return dataclasses.replace(
            self,
            layout=part.layout,
            answers=np.where(codes < 0, np.nan, answers),
            group=codes,
            direct={None: self.direct[part.item]} if part.item in self.direct else {},
        )


def _layout(options: ColumnOptions, populations: Sequence[Label], *, has_control: bool) -> Layout:
    if options.is_double:
        return Layout.double(*populations)
    layout = Layout.classic(*populations)
    if options.shared:
        layout = Layout.shared(*populations, control=has_control)
    return layout.for_items(options.items) if options.items else layout


def rows_by_code(codes: Ints, count: int) -> list[Ints]:
    """The rows that have each of the codes from 0 to `count` − 1. A code of −1 is passed over."""
    order = np.argsort(codes.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes + 1, minlength=count + 1))[:-1])[1:]
