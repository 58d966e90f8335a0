"""All the answers that a survey collected, and its populations that are too small to estimate."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from .._base.caching import Cached
from .._base.checks import counted, listing
from .._base.core_arguments import Clusters
from .._base.errors import InputError
from .._base.types import Ints, Label
from .._model.counts import CellCounts, GroupAnswers, counts_by_cell, is_constant, merged
from .._model.layout import Group, Layout
from .assignment import lacks_a_group, merged_until_complete
from .respondents import Respondents, regrouped
from .sampling import blocks_from
from .undeclared_caps import all_at_the_cap

FEW_PEOPLE = 30
"""A group smaller than this may give one answer by chance.

In a larger group, that suggests a wrong column.
"""


@dataclasses.dataclass(frozen=True)
class Collected(Cached):
    """Every population's answers. A group may be empty."""

    layout: Layout
    tables: Mapping[Group, GroupAnswers]
    respondents: Respondents | None = dataclasses.field(default=None, compare=False)
    """The individual respondents, which are kept only if frequency tables are not enough."""
    incomplete_blocks: Mapping[Label, str] = dataclasses.field(default_factory=dict)
    """The populations in which a block lacks a group, each with the reason."""

    @cached_property
    def cell_counts(self) -> CellCounts:
        return counts_by_cell(self.layout, self.tables)

    def part(self, label: Label) -> Collected:
        part = self.layout.parts[label]
        tables = {group: self.cell_counts[cell] for group, cell in part.cells.items()}
        respondents = self.respondents and self.respondents.in_part(part)
        return Collected(part.layout, tables, respondents, self.incomplete_blocks)

    def regrouped(self, new_label: Mapping[Label, Label]) -> Collected:
        """Populations with the same new label are merged, and those with none are left out."""
        limits_from = {new: old for old, new in reversed(list(new_label.items()))}
        layout = self.layout.with_populations({new: limits_from[new] for new in new_label.values()})
        members: dict[Group, list[GroupAnswers]] = {group: [] for group in layout.groups}
        for group, table in self.tables.items():
            members.get(regrouped(group, new_label), []).append(table)
        tables = {group: merged(tables) for group, tables in members.items()}
        respondents = self.respondents and self.respondents.regrouped(layout, new_label)
        return Collected(layout, tables, respondents)

    def too_small(self) -> dict[Label, str]:
        """The populations that cannot be estimated, each with the reason."""
        reasons = dict(self.incomplete_blocks)
        for group, reason in self.unusable_groups.items():
            reasons.setdefault(group.population, reason)
        by_population: dict[Label, list[GroupAnswers]] = {}
        for group, table in self.tables.items():
            by_population.setdefault(group.population, []).append(table)
        for label, tables in by_population.items():
            if len(tables) > 1 and all(t.size < FEW_PEOPLE and is_constant(t) for t in tables):
                reasons.setdefault(label, "its few answers do not vary")
        return {label: reasons[label] for label in self.layout.populations if label in reasons}

    @cached_property
    def unusable_groups(self) -> dict[Group, str]:
        """The groups whose mean has no standard error, each with the reason."""
        layout, reasons = self.layout, dict[Group, str]()
        for cell, counts in self.cell_counts.items():
            size = self.tables[cell.group].size
            name = cell.group._replace(population=None).name
            if size < layout.least_size:
                reasons[cell.group] = f"{name} has {counted(size, 'respondent')}"
            elif counts.size < 2:
                reasons[cell.group] = f"{name} has fewer than 2 answers to a question"
            elif not cell.is_treated and all_at_the_cap(layout, cell, counts):
                reasons[cell.group] = f"everyone in {name} is at the cap"
        for group in self._in_one_cluster(reasons):
            reasons[group] = f"{group._replace(population=None).name} lies in a single cluster"
        return reasons

    def _in_one_cluster(self, unusable: Collection[Group]) -> list[Group]:
        respondents = self.respondents
        if respondents is None or respondents.sampling is None:
            return []
        if self.incomplete_blocks:
            others = (p for p in self.layout.populations if p not in self.incomplete_blocks)
            if not (kept := {label: label for label in others}):
                return []
            respondents = respondents.regrouped(self.layout.with_populations(kept), kept)
        sampling = respondents.sampling
        assert sampling is not None

        def has_variance(rows: Ints) -> bool:
            if isinstance(sampling.units, Clusters) and sampling.blocks is None:
                return "clusters" not in sampling.features or bool(
                    np.ptp(sampling.units.cluster[rows])
                )
            return sampling.core.cell(rows) is not None

        rows_of = respondents.rows_of
        return [g for g in rows_of if g not in unusable and not has_variance(rows_of[g])]

    def with_small_populations_pooled(self) -> tuple[Collected, dict[Label, Label]]:
        """The answers for an overall estimate, and each population's label in them.

        The populations that are too small are pooled. If the pool is also too small, it joins the
        smallest of the other populations. Under a sampling design, each pooled population remains a
        separate block.
        """
        layout, small = self.layout, self.too_small()
        new_label = {label: label for label in layout.populations if label not in small}
        if not small:
            return self, new_label
        # The populations that lack a group can be estimated only together, if at all.
        empty = {group for group, table in self.tables.items() if not table.size}
        lacking = {group.population for group in empty}
        is_estimable = all(
            any(Group(label, arm) not in empty for label in lacking) for _, arm in empty
        )
        members = [label for label in small if is_estimable or label not in lacking]
        sizes = {label: self.tables[layout.treatment_group(label)].size for label in new_label}
        for pool in (*members[:1], *sorted(sizes, key=sizes.__getitem__)):
            together = new_label | dict.fromkeys(members, pool)
            if len({self._caps(label) for label in (pool, *members)}) > 1:
                continue
            pooled = self._with_blocks_for(members, lacking, pool).regrouped(together)
            if not pooled.unusable_groups:
                return pooled, together
        raise InputError(
            f"there is no overall estimate, because {listing(small)} cannot be estimated, even "
            "when pooled with other populations"
        )

    def _caps(self, label: Label) -> tuple[int | None, ...]:
        return (self.layout.limits_of(self.layout.question_of(label)).top_code,)

    def _with_blocks_for(
        self, members: Sequence[Label], lacking: Collection[Label], pool: Label
    ) -> Collected:
        """Keeps the pool's members apart as blocks, since their shares treated may differ."""
        people, layout = self.respondents, self.layout
        if people is None or people.sampling is None or not people.sampling.features:
            return self
        arm_of = np.array([layout.arms.index(group.arm) for group in layout.groups] + [-1])
        block, group = people.sampling.blocks or (
            np.full(len(people.group), -1),
            arm_of[people.group],
        )
        if layout.is_shared and people.sampling.blocks is None:
            return self
        code_of = [
            -1 if label != pool and label not in members else 0 if label in lacking else index + 1
            for index, label in enumerate(layout.populations)
        ]
        member = np.array([*code_of, -1])[people.population]
        if layout.is_shared:
            is_small = np.isin(people.population, list(map(layout.populations.index, members)))
            outside = np.where(is_small & (arm_of[people.group] != 0), -1, block)
            # Their controls leave the blocks too, unless all populations share the control group.
            lacking_now = lacks_a_group(outside, group, people.answers)
            block = np.where(lacking_now, -1, outside)
        else:
            by_member = np.where((block < 0) & (member >= 0), block.max() + 1 + member, block)
            block = merged_until_complete(by_member, group, people.answers, member >= 0)
        return dataclasses.replace(self, respondents=people.with_blocks(blocks_from(block, group)))
