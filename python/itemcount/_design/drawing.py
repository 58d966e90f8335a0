"""Drawing surveys from a scenario with the core, as frequency tables or person by person."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import core_arguments, randomness
from .._base.checks import whole
from .._base.core_arguments import (
    Chunks,
    ClusteredGroup,
    Clusters,
    ClusterSet,
    CountDistribution,
    JointPmf,
    Pmf,
)
from .._base.errors import InputError
from .._base.types import Floats, Ints, Label, Rng
from .._input.rows import LeftOut
from .._model.counts import GroupAnswers, PairCounts, counts_from
from .._model.layout import Group, Layout
from .._model.neutral import distribution_of, report_probabilities
from .._model.paired import Paired, joint_distribution_of
from .._survey.batch_data import BatchData
from .._survey.collected import Collected
from .._survey.data import SurveyData
from .._survey.respondents import Respondents
from .._survey.sampling import Sampling
from .fieldwork import simulated_cluster_sizes, simulated_weights
from .scenario import Scenario, SharedClusters

MAX_REPLICATES = 10**12
CELLS_PER_CHUNK = 2**17
"""A chunk's tables fit in the processor's cache while they are written."""

type CoreSample = core_arguments.SimpleSample | core_arguments.ComplexSample


def core_sample(scenario: Scenario, sizes: Sequence[int]) -> CoreSample:
    """Describes the item's groups in the form that the core needs for a study."""
    if scenario.sampling or scenario.subtracts_direct:
        return _complex_sample(scenario, sizes, with_direct=scenario.subtracts_direct)
    layout = scenario.features.layout
    by_moments = layout.is_capped and scenario.features.supports("corrected")
    caps = [limits.top_code for limits in layout.limits.values()] if by_moments else []
    return core_arguments.SimpleSample(_simple_groups(scenario, sizes), caps)


def draw_survey(scenario: Scenario, n_total: int, rng: Rng) -> SurveyData:
    draw = _draw_people if scenario.sampling or scenario.features.has_direct else _draw_tables
    return draw(scenario, scenario.split_total(n_total), randomness.key(rng))


class BatchPlan(NamedTuple):
    """All that a worker needs in order to draw some chunks of a batch."""

    layout: Layout
    groups: Sequence[core_arguments.Group]
    absent: tuple[LeftOut, ...]
    chunks: Chunks
    cells: int
    """About how many cells each survey's tables have."""

    @classmethod
    def from_options(
        cls, scenario: Scenario, n_total: int, replicates: int, key: bytes
    ) -> BatchPlan:
        """Plans a batch. It includes all the design's items, unless the scenario selects one."""
        if scenario.sampling:
            raise InputError(
                "a batch holds frequency tables, which cannot represent the fieldwork's "
                f"{' and '.join(scenario.sampling)}; call design.draw for each survey instead"
            )
        sizes = scenario.split_total(n_total)
        replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
        groups = _simple_groups(scenario, sizes)
        rare = 1 / (replicates * sum(sizes))
        extents = np.array(
            [_extent(scenario.reports(group).reports(), rare) for group in scenario.groups]
        )
        cells = len(groups) * int(extents.max(axis=0).prod())
        size = 8 * int(np.clip(CELLS_PER_CHUNK // (8 * cells), 1, 128))
        layout = scenario.layout if scenario.item is None else scenario.layout.of_one_item
        absent = np.round(sizes * (1 - scenario.response_rates))[scenario.rows(scenario.groups)]
        chunks = Chunks(key, replicates, size, 0, math.ceil(replicates / size))
        return cls(layout, groups, _non_response(layout, absent.tolist()), chunks, cells)

    def draw(self, first: int, end: int) -> BatchData:
        """The surveys of the chunks from `first` up to `end`."""
        tables = _core.draw_array(self.groups, self.chunks._replace(first=first, end=end))
        return BatchData(
            self.layout, tables if self.layout.is_double else tables[..., 0], self.absent
        )


def _extent(chances: Floats, rare: float) -> list[int]:
    """For each question, the number of answers whose upper tail probability exceeds `rare`."""
    margins = chances.sum(axis=1), chances.sum(axis=0)
    return [max(int((np.cumsum(margin[::-1]) > rare).sum()), 1) for margin in margins]


def _simple_groups(scenario: Scenario, sizes: Sequence[int]) -> list[core_arguments.Group]:
    groups, fractions = [], scenario.effective_fractions.tolist()
    for group, row in zip(scenario.groups, scenario.rows(scenario.groups), strict=True):
        size = round(sizes[row] * fractions[row])
        if size > _core.MAX_GROUP_SIZE:
            raise InputError(
                f"n_total makes a group larger than the limit of {_core.MAX_GROUP_SIZE:,} for "
                "simulation. Lower n_total, or use power, which has a formula for any sample size"
            )
        groups.append(core_arguments.Group(*_answers(scenario, group), size))
    return groups


def _answers(scenario: Scenario, group: Group) -> tuple[CountDistribution | Pmf | JointPmf, float]:
    """A distribution, and the chance with which the core adds 1 to a draw from it."""
    neutral, prevalence = scenario.truths[group].neutral, scenario.truths[group].prevalence or 0.0
    if not scenario.is_ideal:
        chances = scenario.reports(group).reports()
        return JointPmf(chances) if scenario.layout.is_double else Pmf(chances[:, 0]), 0.0
    if not isinstance(neutral, Paired):
        return distribution_of(neutral).core, prevalence
    joint = joint_distribution_of(neutral).probabilities
    no, yes = report_probabilities(joint, prevalence, scenario.treated_question(group) or 0)
    return JointPmf(no + yes), 0.0


def _draw_tables(scenario: Scenario, sizes: Sequence[int], key: bytes) -> SurveyData:
    layout, tables = scenario.layout, dict[Group, GroupAnswers]()
    drawn = _core.draw_tables(_simple_groups(scenario, sizes), key)
    for group, table in zip(layout.groups, drawn, strict=True):
        answers, people = table["answers"], table["people"]
        if layout.is_double:
            tables[group] = PairCounts(answers.reshape(-1, 2), people)
        else:
            frequencies = np.bincount(answers.astype(np.int64), people)
            tables[group] = counts_from(frequencies.astype(np.int64))
    absent = np.round(sizes * (1 - scenario.response_rates)).tolist()
    return SurveyData(Collected(layout, tables), _non_response(layout, absent))


def _complex_sample(
    scenario: Scenario, sizes: Sequence[int], *, with_direct: bool
) -> core_arguments.ComplexSample:
    if sum(sizes) > _core.MAX_PEOPLE:
        raise InputError(
            "a simulated survey with clusters, weights or a direct question can have at most "
            f"{_core.MAX_PEOPLE:,} people, not {sum(sizes):,}. Lower n_total, or use power, which "
            "has a formula for any sample size"
        )
    sizes = [round(size / scenario.design_effect) for size in sizes]
    drawn = {group: position for position, group in enumerate(scenario.groups)}
    return core_arguments.ComplexSample(
        [
            _cluster_set(scenario, shared, sizes, drawn, with_direct=with_direct)
            for shared in scenario.shared_clusters
            if any(group in drawn for group in shared.groups)
        ]
    )


def _cluster_set(
    scenario: Scenario,
    shared: SharedClusters,
    sizes: Sequence[int],
    drawn: Mapping[Group, int],
    *,
    with_direct: bool,
) -> ClusterSet:
    """Describes one set of clusters to the core.

    The groups of other items take up places in the clusters, but only the groups in `drawn` get
    answers.
    """
    layout, fieldwork = scenario.layout, shared.fieldwork
    people = sum(sizes[row] for row in shared.rows)
    clusters, groups, placed = int(people / shared.cluster_size + 0.5), list[ClusteredGroup](), 0
    for group, row in zip(shared.groups, shared.rows, strict=True):
        if group in drawn:
            reports = scenario.reports(group)
            by_answer, yes = reports.by_answer, reports.yes
            if with_direct:
                direct = scenario.direct_reports(group)
                by_answer, yes = direct.by_answer, direct.honest.yes
            # The control group has no item. It comes after the last item's group, and takes that
            # group's item.
            item = drawn[group] if group.arm in layout.items or not groups else groups[-1].item
            groups.append(
                ClusteredGroup(
                    group=drawn[group],
                    size=sizes[row],
                    first_person=placed,
                    item=item,
                    sensitive_question=reports.question,
                    probabilities=by_answer.ravel(),
                    response_rate=fieldwork.response_rate,
                    cluster_yes=yes.ravel(),
                )
            )
        placed += sizes[row]
    cap = fieldwork.top_code
    if not layout.is_double:
        cap = layout.limits_of(layout.first_cell[shared.groups[0]].question).top_code
    return ClusterSet(
        clusters=clusters,
        people=people,
        cluster_sizes=simulated_cluster_sizes(people, clusters, shared.size_cv)
        if shared.size_cv
        else [],
        is_by_coin=shared.is_by_coin,
        has_direct=with_direct,
        second_answers=reports.neutral.shape[1],
        cluster_neutral=reports.neutral.ravel(),
        weights=simulated_weights(fieldwork.weight_cv),
        top_code=cap,
        groups=groups,
    )


def _draw_people(scenario: Scenario, sizes: Sequence[int], key: bytes) -> SurveyData:
    layout, has_direct = scenario.layout, scenario.features.has_direct
    drawn = _core.draw_people(
        _complex_sample(scenario, sizes, with_direct=has_direct).cluster_sets, key
    )
    # A non-respondent has a weight of zero.
    answered = np.array([np.count_nonzero(people["weights"]) for people in drawn])
    for group, count in zip(layout.groups, answered, strict=True):
        if count < layout.least_size:
            raise InputError(
                f"too few people in {group.name} responded in this simulated survey; raise n_total"
            )
    weights = np.concatenate([people["weights"] for people in drawn])
    cluster = np.concatenate([people["clusters"] for people in drawn])
    answers = np.concatenate([np.transpose(people["answers"]) for people in drawn])
    used, group_of = weights > 0, np.repeat(np.arange(len(drawn)), answered)
    units = Clusters(cluster[used], np.zeros(cluster.max() + 1, np.int64))
    place = {label: index for index, label in enumerate(layout.populations)}
    population = np.array([place.get(group.population, -1) for group in layout.groups])[group_of]
    direct = np.concatenate([people["direct_answers"] for people in drawn])[used]
    respondents = Respondents(
        layout,
        answers[used] if layout.is_double else answers[used, 0],
        group_of,
        population,
        Sampling(weights[used] / weights[used].mean(), units, None, scenario.sampling),
        _direct_by_item(layout, direct, group_of) if has_direct else {},
    )
    approached = np.array([len(people["weights"]) for people in drawn])
    absent = _non_response(layout, (approached - answered).tolist())
    return SurveyData(Collected(layout, respondents.tabulate(), respondents), absent)


def _direct_by_item(layout: Layout, direct: Floats, group_of: Ints) -> dict[Label, Floats]:
    """Each item's direct answers.

    A control group that serves several items or populations is not asked directly.
    """
    by_item = {}
    for item in layout.items or [None]:
        is_asked = [
            group.arm == item if layout.items else group.population is not None
            for group in layout.groups
        ]
        by_item[item] = np.where(np.take(is_asked, group_of), direct, np.nan)
    return by_item


def _non_response(layout: Layout, absent: Sequence[float]) -> tuple[LeftOut, ...]:
    return tuple(
        LeftOut(group.population, str(group.arm), "no answer", int(count))
        for group, count in zip(layout.groups, absent, strict=True)
        if count
    )
