"""The individual respondents. Surveys and regressions read them from a frame in the same way."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._base.core_arguments import Blocks
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints, Label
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
    """How many people each used row stands for. If it is None, each row is one person."""

    @classmethod
    def counted(cls, rows: Rows) -> Selection:
        """Selects each row once, with its frequency. Frequency tables need no more than that."""
        used = rows.used()
        return cls(rows, used, None, None if rows.frequency is None else rows.frequency[used])

    @classmethod
    def one_by_one(cls, rows: Rows, *, with_sampling: bool) -> Selection:
        """Selects each row as many times as its frequency."""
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
    """Each respondent's answer, or NaN. The double design has a column for each question."""
    group: Ints
    """Each respondent's position among the groups, or −1 if asked only the direct question."""
    population: Ints
    """Each respondent's position among the populations. It may be −1 in a shared control group."""
    sampling: Sampling | None = None
    direct: Mapping[Label, Floats] = dataclasses.field(default_factory=dict)
    """The direct answers (0, 1 or NaN), keyed by item, or by None if there is only one item."""
    frequency: Floats | None = None

    @classmethod
    def from_selection(
        cls, selection: Selection, population: Ints, labels: Sequence[Label]
    ) -> Respondents:
        """`population` holds the position among the `labels` of each row that is used."""
        rows, used, arm = selection.rows, selection.used, selection.arm
        # A population whose rows were all filtered out is not part of the survey.
        members = population[arm > 0] if rows.options.shared else population
        is_present = np.bincount(members, minlength=len(labels)) > 0
        if not is_present.any():
            raise InputError(
                "no respondent is in a treatment group. Check which values mark the groups, and "
                "name them with treated_value= and control_value="
            )
        if not is_present.all():
            labels = list(itertools.compress(labels, is_present))
            renumbering = np.where(is_present, np.cumsum(is_present) - 1, -1)
            population = np.append(renumbering, -1)[population]
        layout = _layout(rows.options, labels, has_control=bool((arm == 0).any()))
        layout = layout.with_declared_limits(rows.options.list_length, rows.options.top_code)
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

    @cached_property
    def rows_of(self) -> dict[Group, Ints]:
        groups = self.layout.groups
        return dict(zip(groups, rows_by_code(self.group, len(groups)), strict=True))

    @cached_property
    def members_of(self) -> dict[Label, Ints]:
        """The rows of everyone in each population, whether or not they are in a group."""
        labels = self.layout.populations
        return dict(zip(labels, rows_by_code(self.population, len(labels)), strict=True))

    @cached_property
    def skipped_direct(self) -> Flags:
        """Whether each respondent was asked the direct question and gave no answer.

        If nobody in a group answered the question, we assume that the group was not asked it.
        """
        is_blank = np.isnan(self.direct[None])
        skipped: Flags = is_blank & np.isin(self.group, self.group[~is_blank])
        return skipped

    def tabulate(self) -> dict[Group, GroupAnswers]:
        """Each group's frequency table."""
        group, answers, frequency = self.group, self.answers, self.frequency
        if self.layout.is_double:
            return {
                name: PairCounts(answers[rows], None if frequency is None else frequency[rows])
                for name, rows in self.rows_of.items()
            }
        if group.min(initial=0) < 0:
            group, answers = group[group >= 0], answers[group >= 0]
        # All the tables are counted in one pass, laid end to end.
        counts, lengths = answers.astype(np.int64), np.zeros(len(self.layout.groups), np.int64)
        np.maximum.at(lengths, group, counts + 1)
        ends = np.cumsum(lengths)
        flat = np.bincount((ends - lengths)[group] + counts, frequency).astype(np.int64)
        tables = (counts_from(np.trim_zeros(table, "b")) for table in np.split(flat, ends[:-1]))
        return dict(zip(self.layout.groups, tables, strict=True))

    def in_part(self, part: Part) -> Respondents:
        """The respondents for one item or question. All are kept, for the sampling design."""
        new_position = np.full(len(self.layout.groups) + 1, -1)
        for group, cell in part.cells.items():
            new_position[self.layout.position[cell.group]] = part.layout.position[group]
        answers = self.answers
        if self.layout.is_double:
            answers = answers[:, cell.question.number - 1]
        codes = np.where(np.isnan(answers), -1, new_position[self.group])
        respondents = dataclasses.replace(
            self,
            layout=part.layout,
            answers=np.where(codes < 0, np.nan, answers),
            group=codes,
            direct={None: self.direct[part.item]} if part.item in self.direct else {},
        )
        skipped = np.isnan(answers) & (self.group >= 0)
        if self.sampling and self.sampling.blocks and skipped.any():
            # The groups must be balanced across blocks among those who answered this question.
            return respondents.subset(~skipped)
        return respondents

    def subset(self, kept: Flags) -> Respondents:
        """Only these respondents. The clusters of the others stay in the sampling design."""
        return dataclasses.replace(
            self,
            answers=self.answers[kept],
            group=self.group[kept],
            population=self.population[kept],
            sampling=self.sampling and self.sampling.subset(kept),
            direct={item: said[kept] for item, said in self.direct.items()},
        )

    def regrouped(self, layout: Layout, new_label: Mapping[Label, Label]) -> Respondents:
        """Relabels the populations for the new `layout`, and drops those that have no new label."""
        place = {label: index for index, label in enumerate(layout.populations)}
        populations = [place.get(new_label.get(label), -1) for label in self.layout.populations]
        groups = [layout.position.get(regrouped(g, new_label), -1) for g in self.layout.groups]
        population = np.array([*populations, -1])[self.population]
        group = np.array([*groups, -1])[self.group]
        renamed = dataclasses.replace(self, layout=layout, population=population, group=group)
        return renamed.subset((population >= 0) | (group >= 0))

    def with_blocks(self, blocks: Blocks | None) -> Respondents:
        assert self.sampling is not None
        return dataclasses.replace(self, sampling=dataclasses.replace(self.sampling, blocks=blocks))


def regrouped(group: Group, new_label: Mapping[Label, Label]) -> Any:
    """The group under its population's new label, or None if that population is left out."""
    if group.population is None:
        return group
    return (
        group._replace(population=new_label[group.population])
        if group.population in new_label
        else None
    )


def _layout(options: ColumnOptions, populations: Sequence[Label], *, has_control: bool) -> Layout:
    if options.is_double:
        return Layout.double(*populations)
    layout = Layout.classic(*populations)
    if options.shared:
        layout = Layout.shared(*populations, control=has_control)
    return layout.for_items(options.items) if options.items else layout


def rows_by_code(codes: Ints, count: int) -> list[Ints]:
    """The rows that have each code from 0 to `count` − 1. Rows with a code of −1 are skipped."""
    order = np.argsort(codes.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes + 1, minlength=count + 1))[:-1])[1:]
