"""A scenario as the core draws from it: as frequency tables, or person by person."""

from collections.abc import Mapping, Sequence

import numpy as np

from .. import _core
from .._base import core_arguments, randomness
from .._base.core_arguments import (
    ClusteredGroup,
    Clusters,
    ClusterSet,
    CountDistribution,
    JointPmf,
    Pmf,
)
from .._base.errors import InputError
from .._base.types import Rng
from .._input.rows import LeftOut
from .._model.counts import GroupAnswers, PairCounts, counts_from
from .._model.layout import Group, Layout
from .._model.neutral import distribution_of, report_probabilities
from .._model.paired import Paired, joint_distribution_of
from .._survey.collected import Collected
from .._survey.data import SurveyData
from .._survey.respondents import Respondents
from .._survey.sampling import Sampling
from .fieldwork import simulated_weights
from .scenario import Scenario, SharedClusters

type CoreSample = core_arguments.SimpleSample | core_arguments.ComplexSample


def core_sample(scenario: Scenario, sizes: Sequence[int]) -> CoreSample:
    """The item's groups, for a study."""
    if scenario.sampling:
        return _complex_sample(scenario, sizes)
    layout = scenario.features.layout
    by_moments = layout.is_capped and scenario.features.supports("corrected")
    caps = [limits.top_code for limits in layout.limits.values()] if by_moments else []
    return core_arguments.SimpleSample(_simple_groups(scenario, sizes), caps)


def draw_survey(scenario: Scenario, n_total: int, rng: Rng) -> SurveyData:
    draw = _draw_people if scenario.sampling else _draw_tables
    return draw(scenario, scenario.split_total(n_total), randomness.key(rng))


def _simple_groups(scenario: Scenario, sizes: Sequence[int]) -> list[core_arguments.Group]:
    groups, fractions = [], scenario.effective_fractions.tolist()
    for group, row in zip(scenario.groups, scenario.rows(scenario.groups), strict=True):
        size = round(sizes[row] * fractions[row])
        if size > _core.MAX_GROUP_SIZE:
            raise InputError(
                f"n_total makes a group larger than the limit of {_core.MAX_GROUP_SIZE:,} for "
                "simulation; power has a closed form for any size"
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


def _complex_sample(scenario: Scenario, sizes: Sequence[int]) -> core_arguments.ComplexSample:
    if sum(sizes) > _core.MAX_PEOPLE:
        raise InputError(
            f"a survey in clusters or with weights is simulated with at most "
            f"{_core.MAX_PEOPLE:,} people, not {sum(sizes):,}; power has a closed form for any size"
        )
    drawn = {group: position for position, group in enumerate(scenario.groups)}
    return core_arguments.ComplexSample(
        [
            _cluster_set(scenario, shared, sizes, drawn)
            for shared in scenario.shared_clusters
            if any(group in drawn for group in shared.groups)
        ]
    )


def _cluster_set(
    scenario: Scenario, shared: SharedClusters, sizes: Sequence[int], drawn: Mapping[Group, int]
) -> ClusterSet:
    """People are dealt round the clusters, so the clusters' sizes differ by one at most.

    The groups of other items take their turns too, but only those in `drawn` are drawn.
    """
    people = [sizes[row] for row in shared.rows]
    clusters = int(sum(people) / shared.cluster_size + 0.5)
    fieldwork, groups, dealt = scenario.fieldwork_of(shared.groups[0]), [], 0
    for group, size in zip(shared.groups, people, strict=True):
        if group in drawn:
            reports = scenario.reports(group)
            groups.append(
                ClusteredGroup(
                    drawn[group],
                    size,
                    dealt % clusters,
                    reports.question,
                    np.append(reports.independent.reshape(3, -1).T, reports.copying),
                    fieldwork.response_rate,
                    reports.yes.ravel(),
                )
            )
        dealt += size
    layout, cap = scenario.layout, fieldwork.top_code
    if not layout.is_double:
        cap = layout.limits_of(layout.first_cell[shared.groups[0]].question).top_code
    weights = simulated_weights(fieldwork.weight_cv)
    return ClusterSet(
        clusters, reports.neutral.shape[1], reports.neutral.ravel(), weights, cap, groups
    )


def _draw_people(scenario: Scenario, sizes: Sequence[int], key: bytes) -> SurveyData:
    layout = scenario.layout
    drawn = _core.draw_people(_complex_sample(scenario, sizes).cluster_sets, key)
    # Whoever gave no answer has a weight of zero.
    answered = np.array([np.count_nonzero(people["weights"]) for people in drawn])
    for group, count in zip(layout.groups, answered, strict=True):
        if count < layout.least_size:
            raise InputError(f"too few in {group.name} answered in this draw; raise n_total")
    weights = np.concatenate([people["weights"] for people in drawn])
    cluster = np.concatenate([people["clusters"] for people in drawn])
    answers = np.concatenate([np.transpose(people["answers"]) for people in drawn])
    used = weights > 0
    units = Clusters(cluster[used], np.zeros(cluster.max() + 1, np.int64))
    place = {label: index for index, label in enumerate(layout.populations)}
    respondents = Respondents(
        layout,
        answers[used] if layout.is_double else answers[used, 0],
        group=np.repeat(np.arange(len(drawn)), answered),
        population=np.repeat(
            [place.get(group.population, -1) for group in layout.groups], answered
        ),
        sampling=Sampling(weights[used] / weights[used].mean(), units, None, scenario.sampling),
    )
    absent = _non_response(layout, (sizes - answered).tolist())
    return SurveyData(Collected(layout, respondents.tabulate(), respondents), absent)


def _non_response(layout: Layout, absent: Sequence[float]) -> tuple[LeftOut, ...]:
    return tuple(
        LeftOut(group.population, str(group.arm), "no answer", int(count))
        for group, count in zip(layout.groups, absent, strict=True)
        if count
    )
