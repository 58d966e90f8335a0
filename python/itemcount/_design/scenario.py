"""A design with its fieldwork: the true values, how many respond, and what they report.

An array of `sizes` counts the people approached. It has a row for each group of the layout, and may
have a column for each of several plans.
"""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base.caching import Cached
from .._base.checks import whole
from .._base.errors import InputError
from .._base.types import Floats, Label
from .._model.layout import Contrast, Group, Layout, Limits, Quantity
from .._model.neutral import Neutral, distribution_of
from .._model.paired import Paired, first_of, joint_distribution_of
from .._model.support import Features
from .direct_question import DirectReports
from .fieldwork import Fieldwork, FieldworkByPopulation, PopulationFieldwork, join_fieldwork
from .reports import (
    ReportDistribution,
    Score,
    blended_scores,
    chance_of_commonest,
    plain_score,
    report_distribution,
    scores_below_cap,
)

MAX_TOTAL = 10**12
MIN_CLUSTERS = 2
P_UNUSABLE = 1e-4
"""The largest probability that a plan accepts for a population's answers having no variation."""
MAX_SIZE_FOR_VARIATION = 10_000
MIN_EXPECTED_RESPONDENTS = 16
"""If a group's size is random, a plan expects at least this many respondents in it."""
MIN_PLANNED_CLUSTERS = 4
"""The fewest clusters that a plan has for each of the two groups that an estimate compares.

With fewer, the clusters' totals are too often all equal, which gives a variance of zero.
"""


class GroupTruth(NamedTuple):
    prevalence: float | None
    """None for a control group."""
    neutral: Neutral | Paired
    share: float
    """The group's relative size."""


class SharedClusters(NamedTuple):
    """Groups whose people come from the same clusters. Without clusters, each person is one."""

    groups: list[Group]
    rows: list[int]
    """The groups' rows in an array of sizes."""
    cluster_size: int
    fieldwork: PopulationFieldwork

    @property
    def is_by_coin(self) -> bool:
        """Whether people are assigned independently, so that the groups' sizes are random."""
        return len(self.groups) > 1 and self.fieldwork.randomise == "people"

    @property
    def size_cv(self) -> float:
        return self.fieldwork.cluster_size_cv if self.cluster_size > 1 else 0.0

    def clusters(self, sizes: Floats) -> Floats:
        """The number of clusters, which need not be whole."""
        clusters: Floats = sizes[self.rows].sum(axis=0) / self.cluster_size
        return clusters

    def split(self, sizes: Floats, clusters: Floats) -> Floats:
        """Divides the people in this many clusters among the groups, in proportion to `sizes`."""
        ends = np.cumsum(sizes[self.rows], axis=0)
        people = clusters * self.cluster_size
        shared_out: Floats = np.diff(np.floor(ends / ends[-1] * people + 0.5), axis=0, prepend=0)
        return shared_out


@dataclasses.dataclass(frozen=True)
class Scenario(Cached):
    """A design together with its fieldwork.

    Without clusters or weights, each group has exactly its expected number of respondents.
    """

    design_layout: Layout
    """The layout with the lengths of any lists, but without the fieldwork's caps."""
    truths: Mapping[Group, GroupTruth]
    fieldwork: FieldworkByPopulation
    design_effect: float = 1.0
    item: Label = None
    """With several items, the one that contrasts and studies are about."""
    control_source: Label = dataclasses.field(default=None, compare=False)
    """The population from which a plan took a shared control group."""
    is_divisible: bool = False
    """Whether the power formula allows fractions of a person, to make it smooth for a search."""
    subtracts_direct: bool = False
    """Whether a population's contrast is its prevalence minus the share who admit it directly."""

    def __post_init__(self) -> None:
        if self.design_effect != 1 and self.sampling:
            raise InputError(
                "the fieldwork's clusters or weights already determine the design effect; leave "
                "out design_effect"
            )

    def __hash__(self) -> int:
        return hash((self.design_layout, *self.truths.values()))

    # Variations

    def with_prevalences(self, prevalences: Mapping[Label, float]) -> Scenario:
        """A copy of the scenario with different prevalences in some populations."""
        truths = {
            group: truth._replace(prevalence=prevalences[group.population])
            if truth.prevalence is not None and group.population in prevalences
            else truth
            for group, truth in self.truths.items()
        }
        return dataclasses.replace(self, truths=truths)

    def with_shares(self, shares: Iterable[float]) -> Scenario:
        pairs = zip(self.truths.items(), shares, strict=True)
        truths = {group: truth._replace(share=float(share)) for (group, truth), share in pairs}
        return dataclasses.replace(self, truths=truths)

    @cached_property
    def each_item(self) -> list[Scenario]:
        """A scenario for each item. If there is only one item, the list holds this scenario."""
        return [dataclasses.replace(self, item=item) for item in self.layout.items] or [self]

    @cached_property
    def less_direct(self) -> Scenario:
        """The scenario whose contrasts are the item count estimate minus the direct estimate."""
        return dataclasses.replace(self, subtracts_direct=True)

    # The layout and the fieldwork

    @cached_property
    def layout(self) -> Layout:
        """The design's layout, with the fieldwork's caps."""
        layout = self.design_layout
        caps = {label: fieldwork.top_code for label, fieldwork in self.fieldwork.items()}
        if not any(caps.values()):
            return layout
        if layout.is_shared and len(set(caps.values())) > 1:
            raise InputError(
                f"the {layout.name} has one question, so give one top_code for all populations"
            )
        caps[None] = caps[layout.populations[0]]
        return layout.with_limits(
            lambda asked: Limits.checked(
                layout.limits_of(asked).list_length, caps[asked.population]
            )
        )

    @cached_property
    def sampling(self) -> tuple[str, ...]:
        """The parts of a sampling design that the fieldwork has."""
        has = {
            "weights": any(fieldwork.weight_cv for fieldwork in self.fieldwork.values()),
            "clusters": any(fieldwork.is_clustered for fieldwork in self.fieldwork.values()),
        }
        return tuple(name for name in has if has[name])

    @cached_property
    def features(self) -> Features:
        """The features of one item, since items are planned and simulated one at a time."""
        has_direct = all(one.direct_liars is not None for one in self.fieldwork.values())
        return Features(self.layout.of_one_item, "design", self.sampling, has_direct)

    @cached_property
    def public_fieldwork(self) -> Fieldwork | None:
        is_plain = set(self.fieldwork.values()) == {PopulationFieldwork()}
        return None if is_plain else join_fieldwork(self.fieldwork)

    @property
    def groups(self) -> Sequence[Group]:
        """The groups that are needed to estimate the item."""
        return self.layout.groups_for(self.item)

    def rows(self, groups: Iterable[Group]) -> list[int]:
        return [self.layout.position[group] for group in groups]

    def contrast(self, quantity: Quantity) -> Contrast:
        return self.layout.contrast(quantity._replace(item=self.item))

    def source_of(self, group: Group) -> Label:
        """The population that the group's people come from.

        Unless a plan chose otherwise, a shared control group comes from the population with the
        highest response rate.
        """
        if group.population is not None:
            return group.population
        if self.control_source is not None:
            return self.control_source
        return max(self.fieldwork, key=lambda label: self.fieldwork[label].response_rate)

    def fieldwork_of(self, group: Group) -> PopulationFieldwork:
        return self.fieldwork[self.source_of(group)]

    @cached_property
    def shared_clusters(self) -> list[SharedClusters]:
        """The sets of groups that share clusters. Every group is in exactly one set."""
        sets: dict[object, SharedClusters] = {}
        for group, row in self.layout.position.items():
            fieldwork = self.fieldwork_of(group)
            is_split = fieldwork.is_clustered and fieldwork.randomise != "clusters"
            new = SharedClusters([], [], fieldwork.cluster_size or 1, fieldwork)
            shared = sets.setdefault((group.population,) if is_split else group, new)
            shared.groups.append(group)
            shared.rows.append(row)
        return list(sets.values())

    @cached_property
    def clusters_of(self) -> dict[Group, SharedClusters]:
        return {group: shared for shared in self.shared_clusters for group in shared.groups}

    @cached_property
    def real_clusters(self) -> list[SharedClusters]:
        """The sets whose clusters have more than one person."""
        if "clusters" not in self.sampling:
            return []
        return [shared for shared in self.shared_clusters if shared.cluster_size > 1]

    # Sizes

    @cached_property
    def fractions(self) -> Floats:
        """Each group's share of everyone approached."""
        shares = [truth.share for truth in self.truths.values()]
        return np.array(shares, dtype=np.float64) / sum(shares)

    @cached_property
    def response_rates(self) -> Floats:
        return np.array([self.fieldwork_of(group).response_rate for group in self.truths])

    @cached_property
    def effective_fractions(self) -> Floats:
        """Each group's effective sample size for each person approached, ignoring clusters."""
        cv = np.array([self.fieldwork_of(group).weight_cv for group in self.truths])
        fractions: Floats = self.response_rates / (self.design_effect * (1 + cv**2))
        return fractions

    def effective_sizes(self, sizes: Floats) -> Floats:
        """The sizes of simple random samples with the same precision, ignoring clusters."""
        return sizes * self.effective_fractions[:, None]

    @cached_property
    def least_sizes(self) -> Floats:
        """The smallest groups that a plan may have, so that a survey is hardly ever unusable."""
        respondents = np.maximum(self.layout.least_size, self._people_for_variation())
        counting = np.minimum(self.effective_fractions, self.response_rates)
        least: Floats = np.ceil(respondents / counting - 1e-9)
        for shared in self.shared_clusters:
            rows, rate = shared.rows, shared.fieldwork.response_rate
            if shared.is_by_coin or (rate < 1 and (self.sampling or self.features.has_direct)):
                least[rows] = np.maximum(least[rows], np.ceil(MIN_EXPECTED_RESPONDENTS / rate))
            if shared.cluster_size == 1:
                continue
            clusters = MIN_PLANNED_CLUSTERS * min(len(rows), 2) * (1 + shared.size_cv**2)
            least[rows] = np.maximum(
                least[rows], np.ceil(clusters * shared.cluster_size / len(rows))
            )
        return least

    def _people_for_variation(self) -> Floats:
        """The respondents that each group needs for its population's answers to vary reliably."""
        layout, log_commonest = self.layout, np.empty(len(self.truths))
        for row, (group, (prevalence, neutral, _)) in enumerate(self.truths.items()):
            chance = chance_of_commonest(first_of(neutral), self.fieldwork_of(group).top_code)
            log_commonest[row] = math.log(min(chance, max(prevalence or 0, 1 - (prevalence or 0))))
        # It is enough for one of the groups that an estimate compares to vary.
        compared: list[Sequence[Group]] = [layout.groups]
        if layout.has_control:
            items = layout.items or [None]
            compared = [layout.groups_of(p, item) for p in layout.populations for item in items]
        people = np.zeros(len(log_commonest))
        for rows in map(self.rows, compared):
            needed = math.log(P_UNUSABLE) / min(log_commonest[rows].sum(), -1e-9)
            people[rows] = np.maximum(people[rows], math.ceil(min(needed, MAX_SIZE_FOR_VARIATION)))
        return np.where(log_commonest < -1e-9, people, 0)

    def rounded_up(self, sizes: Floats) -> Floats:
        """The smallest valid groups that are at least as large, in whole people and clusters."""
        sizes = np.maximum(np.ceil(sizes - 1e-9), self.least_sizes[:, None])
        for shared in self.real_clusters:
            sizes[shared.rows] = shared.split(sizes, np.ceil(shared.clusters(sizes) - 1e-9))
        return sizes

    def split_total(self, n_total: int) -> list[int]:
        """Splits a total into whole groups, by the method of largest remainders."""
        n_total = whole("n_total", n_total, 1, MAX_TOTAL)
        shares = [truth.share for truth in self.truths.values()]
        total = sum(shares)
        exact = [n_total * share / total for share in shares]
        sizes = [int(size) for size in exact]
        if short := n_total - sum(sizes):
            for row in sorted(range(len(sizes)), key=lambda row: sizes[row] - exact[row])[:short]:
                sizes[row] += 1
        self.require_enough(n_total, np.array(sizes, np.float64))
        return sizes

    def require_enough(self, n_total: float, sizes: Floats) -> None:
        """Refuses sizes that give a group too few respondents or clusters for a variance."""
        counting, least = np.minimum(self.effective_fractions, 1), self.layout.least_size
        respondents = (sizes * counting).tolist()
        if min(respondents) < least - 1e-9:
            group = self.layout.groups[respondents.index(min(respondents))]
            raise InputError(
                f"n_total={n_total:g} leaves {group.name} with fewer than {least} respondents. The "
                "total counts the people in all groups together, and must be at least "
                f"{np.ceil(least / (self.fractions * counting).min()):,.0f}"
            )
        for shared in self.real_clusters:
            if shared.clusters(sizes) < MIN_CLUSTERS - 0.5:
                raise InputError(
                    f"n_total={n_total:,.0f} puts {shared.groups[0].name} in a single cluster of "
                    f"{shared.cluster_size:,} people, from which no variance can be estimated; "
                    "raise n_total, or lower cluster_size"
                )

    # Answers

    @cached_property
    def is_ideal(self) -> bool:
        """Whether the fieldwork changes no answer, so that the moments have closed forms."""
        is_changed = any(fieldwork.changes_answers for fieldwork in self.fieldwork.values())
        return not is_changed and not self.subtracts_direct

    def prevalence(self, population: Label) -> float:
        return self.truths[self.layout.treatment_group(population, self.item)].prevalence or 0.0

    def neutral(self, population: Label) -> Neutral | Paired:
        return self.truths[self.layout.treatment_group(population)].neutral

    def truth(self, quantity: Quantity) -> float:
        population, *baseline = map(self.prevalence, quantity.populations)
        return population - sum(baseline)

    def treated_question(self, group: Group) -> int | None:
        """In the double design, the question in which the group has the item: 0 or 1."""
        return int(group.arm == "second") if self.layout.is_double else None

    def reports(self, group: Group) -> ReportDistribution:
        prevalence, neutral, _ = self.truths[group]
        fieldwork = self.fieldwork_of(group)
        return report_distribution(neutral, prevalence, fieldwork, self.treated_question(group))

    def direct_reports(self, group: Group) -> DirectReports:
        """The group's reports together with its direct answers."""
        prevalence, neutral, _ = self.truths[group]
        fieldwork, is_treated = self.fieldwork_of(group), prevalence is not None
        if prevalence is None:
            prevalence = self.prevalence(self.source_of(group))
        question = self.treated_question(group)
        return DirectReports.from_truth(
            neutral, prevalence, fieldwork, question, is_treated=is_treated
        )

    @cached_property
    def scores(self) -> dict[Group, Score]:
        """The moments of one person's contribution to an estimate, in each of the item's groups."""
        self.features.require("corrected")
        layout, scores = self.layout, dict[Group, Score]()
        if not (layout.is_capped or layout.is_double or self.subtracts_direct):
            return {group: plain_score(self.reports(group)) for group in self.groups}
        for population in layout.populations:
            arms = layout.groups_of(population, self.item)
            treatment, control = map(self.reports, arms)
            pair: Sequence[Score]
            shares = self.fractions[self.rows(arms)]
            if self.subtracts_direct:
                # The control group's mean is subtracted, so its direct answers are added to it.
                multiples = zip(arms, shares / shares.sum() * [-1, 1], strict=True)
                pair = [self.direct_reports(group).score(multiple) for group, multiple in multiples]
            elif layout.is_double:
                pair = blended_scores((treatment, control), shares.tolist())
            elif layout.limits_of(layout.question_of(population)).top_code:
                pair = scores_below_cap(treatment, control)
            else:
                pair = plain_score(treatment), plain_score(control)
            scores.update(zip(arms, pair, strict=True))
        return scores

    def cumulants(
        self, groups: Iterable[Group], sizes: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The variance and the third central moment of a person's score in each group."""
        if self.is_ideal:
            return self.ideal_cumulants(groups, sizes)
        variance, third = np.array([self.scores[group][1:3] for group in groups]).T
        return variance, third

    def ideal_cumulants(
        self, groups: Iterable[Group], sizes: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The `cumulants` that the groups would have if the fieldwork changed no answer.

        In the double design they depend slightly on the groups' `sizes`, which default to the
        design's shares.
        """
        cumulants = []
        for group in groups:
            neutral, p = self.truths[group].neutral, self.truths[group].prevalence or 0.0
            if isinstance(neutral, Paired):
                rows = self.rows(self.layout.groups_of(group.population))
                both = (self.fractions if sizes is None else sizes)[rows]
                first_share = float(both[0].sum() / both.sum())
                question = self.treated_question(group)
                joint = joint_distribution_of(neutral)
                cumulants.append(joint.blend_cumulants(p, first_share, question or 0))
            else:
                sensitive, third = p * (1 - p), distribution_of(neutral).third
                cumulants.append((neutral.variance + sensitive, third + sensitive * (1 - 2 * p)))
        variance, third_moment = np.array(cumulants).T
        return variance, third_moment

    def expected(self, contrast: Contrast) -> float:
        """The expected value of the contrast's estimate, minus its `neutral_gap`."""
        if self.is_ideal:
            treated = (group for group in contrast if self.layout.first_cell[group].is_treated)
            return sum(contrast[group] * self.prevalence(group.population) for group in treated)
        mean = sum(a * self.scores[group].mean for group, a in contrast.items())
        # Rounding hides the tiny error from truncating the tables of probabilities.
        return round(mean - self.neutral_gap(contrast), 10)

    def neutral_gap(self, contrast: Contrast) -> float:
        """The bias in a contrast if the populations answer a shared question differently.

        This arises in `compare_designs`.
        """
        if not self.layout.is_shared or len({t.neutral for t in self.truths.values()}) == 1:
            return 0.0

        def neutral_mean(group: Group) -> float:
            neutral = first_of(self.truths[group].neutral)
            if self.is_ideal:
                return neutral.mean
            return plain_score(
                report_distribution(neutral, None, self.fieldwork_of(group), None)
            ).mean

        return sum(a * neutral_mean(group) for group, a in contrast.items())
