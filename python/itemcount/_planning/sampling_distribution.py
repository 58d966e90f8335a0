"""The sampling distribution of each test's estimate, at a scenario's true values.

`sizes` counts the people approached. It has one row for each group, and one column for each plan.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._analysis.methods import CORRECTED, RESTRICTED, RESTRICTED_SHARED, STUDENT, WELCH, Procedure
from .._base.errors import InputError
from .._base.types import Floats
from .._design.fieldwork import simulated_weights
from .._design.scenario import Scenario, SharedClusters
from .._model.layout import Contrast, Group, Question
from .._model.neutral import Poisson


class SamplingDistribution(NamedTuple):
    test_variance: Floats
    """The variance that the test uses in its denominator."""
    variance: Floats
    inverse_df: Floats | float
    skewness: Floats
    covariance_with_variance: Floats | float = 0.0
    """The covariance of the estimate with its estimated variance, standardised."""
    corrected_skewness: Floats | float = 0.0
    """The skewness that the test corrects for."""


def sampling_distribution(
    scenario: Scenario, sizes: Floats, contrast: Contrast, procedure: Procedure = WELCH
) -> SamplingDistribution:
    groups = ContrastGroups.from_scenario(scenario, sizes, contrast)
    if not scenario.sampling:
        return _IN_SIMPLE_SAMPLES[procedure](groups)
    variance, third, inverse_df = _in_clusters(scenario, sizes, contrast)
    skewness = _bounded(third / (variance * np.sqrt(variance)))
    corrected: Floats | float = 0.0
    if procedure is CORRECTED:
        weights = [simulated_weights(scenario.fieldwork_of(group).weight_cv) for group in contrast]
        heavy_tail = np.array([(w**3).mean() / (w**2).mean() ** 2 for w in weights])
        corrected = _corrected(groups._replace(third=groups.third * heavy_tail)).corrected_skewness
    return SamplingDistribution(variance, variance, inverse_df, skewness, skewness, corrected)


def variance_of(scenario: Scenario, sizes: Floats, contrast: Contrast) -> float:
    """The variance of a contrast in one plan's groups. It is zero if their answers cannot vary."""
    if not scenario.cumulants(contrast, sizes)[0].any():
        return 0.0
    return float(sampling_distribution(scenario, sizes[:, None], contrast).variance[0])


class ContrastGroups(NamedTuple):
    """The groups of a contrast, one in each row, treated as simple random samples."""

    coefficient: Floats
    question: list[Question]
    size: Floats
    """The effective sample size, before allowing for clusters."""
    prevalence: Floats
    """The share of the group who add 1 for the sensitive trait."""
    neutral_variance: Floats
    """The variance of the neutral answer, as a restricted test would estimate it."""
    variance: Floats
    third: Floats

    @classmethod
    def from_scenario(cls, scenario: Scenario, sizes: Floats, contrast: Contrast) -> ContrastGroups:
        variance, third = scenario.cumulants(contrast, sizes)
        if not variance.any():
            raise InputError(
                "the design's answers have no variation at all; raise the neutral mean"
            )
        prevalence = np.array([scenario.truths[group].prevalence or 0.0 for group in contrast])
        neutral = variance - prevalence * (1 - prevalence)
        if not scenario.is_ideal:
            prevalence, neutral = _as_reported(scenario, list(contrast), prevalence, variance)
        size = scenario.effective_sizes(sizes)[scenario.rows(contrast)]
        if scenario.layout.is_double:
            # Estimating the weight of the two questions costs each population one respondent.
            same = np.array([[a.population == b.population for a in contrast] for b in contrast])
            size = size * (same @ size - 3) / (same @ size - 2)
        questions = [scenario.layout.first_cell[group].question for group in contrast]
        coefficients = np.array(list(contrast.values()))
        return cls(coefficients, questions, size, prevalence, neutral, variance, third)

    def moments(self) -> tuple[Floats, Floats]:
        """The variance and the skewness of the estimate."""
        share = 1 / self.size
        variance = self.variance @ share
        third = (self.coefficient * self.third) @ (share * share)
        return variance, _bounded(third / (variance * np.sqrt(variance)))


def _as_reported(
    scenario: Scenario, groups: Sequence[Group], prevalence: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The prevalences and neutral variances that a restricted test estimates from imperfect data.

    In the classic design, the test estimates each neutral variance from the control group.
    """
    fieldwork = map(scenario.fieldwork_of, groups)
    prevalence = prevalence * [(1 - one.liars) * (1 - one.inattentive) for one in fieldwork]
    if scenario.layout.is_shared:
        return prevalence, variance - prevalence * (1 - prevalence)
    neutral = []
    for group in groups:
        control = scenario.layout.groups_of(group.population).control
        score, is_poisson = (
            scenario.scores[control],
            isinstance(scenario.truths[control].neutral, Poisson),
        )
        neutral.append(score.mean if is_poisson else max(score.variance, score.mean))
    return prevalence, np.array(neutral)


# Simple samples


def _welch(groups: ContrastGroups) -> SamplingDistribution:
    variance, skewness = groups.moments()
    df_terms = groups.variance**2 @ (1 / (groups.size * groups.size * (groups.size - 1)))
    return SamplingDistribution(
        variance, variance, df_terms / (variance * variance), skewness, skewness
    )


def _corrected(groups: ContrastGroups) -> SamplingDistribution:
    """The corrected test pools each question's third moment over the groups that answer it."""
    uncorrected = _welch(groups)
    answers = np.array(
        [
            [asked == question for asked in groups.question]
            for question in dict.fromkeys(groups.question)
        ],
        float,
    )
    pooled = (answers * groups.third) @ groups.size / (answers @ groups.size)
    third = (pooled * ((answers * groups.coefficient) @ (1 / groups.size**2))).sum(axis=0)
    seen = third / (uncorrected.variance * np.sqrt(uncorrected.variance))
    negligible = within(_core.NEGLIGIBLE_SKEWNESS, seen)
    return uncorrected._replace(corrected_skewness=_bounded(seen - negligible))


def _student(groups: ContrastGroups) -> SamplingDistribution:
    variance, skewness = groups.moments()
    df = groups.size.sum(axis=0) - 2
    scale = (1 / groups.size).sum(axis=0) / df
    pooled = groups.variance @ (groups.size - 1) * scale
    covariance = groups.coefficient @ groups.third * scale / (variance * np.sqrt(pooled))
    return SamplingDistribution(pooled, variance, 1 / df, skewness, _bounded(covariance))


def _restricted_shared(groups: ContrastGroups) -> SamplingDistribution:
    """The paper's (8) and (21): the prevalences are pooled by the groups' sizes."""
    return _with_common_prevalence(groups, [0, 1], groups.size)


def _restricted(groups: ContrastGroups) -> SamplingDistribution:
    """The paper's (5) and (19): each prevalence is weighted by the other's variance."""
    treated, controls = [0, 2], [1, 3]
    parts = groups.variance[:, None] / groups.size
    population, baseline = parts[treated] + parts[controls]
    return _with_common_prevalence(groups, treated, np.array([baseline, population]))


def _with_common_prevalence(
    groups: ContrastGroups, treated: list[int], weights: Floats
) -> SamplingDistribution:
    variance, skewness = groups.moments()
    common = groups.prevalence[treated] @ weights / weights.sum(axis=0)
    share = 1 / groups.size
    return SamplingDistribution(
        groups.neutral_variance @ share + common * (1 - common) * share[treated].sum(axis=0),
        variance,
        0.0,
        skewness,
    )


def _bounded(skewness: Floats) -> Floats:
    return within(_core.MAX_SKEWNESS, skewness)


def within(limit: float, values: Floats) -> Floats:
    """The values, clipped to ±`limit`. For a few values, `np.clip` is much slower."""
    return np.minimum(np.maximum(values, -limit), limit)


_IN_SIMPLE_SAMPLES: dict[Procedure, Callable[[ContrastGroups], SamplingDistribution]] = {
    WELCH: _welch,
    CORRECTED: _corrected,
    STUDENT: _student,
    RESTRICTED: _restricted,
    RESTRICTED_SHARED: _restricted_shared,
}


# Clusters and weights


class _Cumulants(NamedTuple):
    variance: Floats
    third: Floats
    inverse_df: Floats


def _in_clusters(scenario: Scenario, sizes: Floats, contrast: Contrast) -> _Cumulants:
    """Adds up the independent sets of clusters, with Satterthwaite's degrees of freedom."""
    variance, third, df_terms = np.zeros((3, sizes.shape[1]))
    sets = {
        scenario.clusters_of[group].groups[0]: scenario.clusters_of[group] for group in contrast
    }
    for shared in sets.values():
        inside = {group: contrast[group] for group in shared.groups if group in contrast}
        part = _of_shared_clusters(scenario, shared, sizes, inside)
        variance, third = variance + part.variance, third + part.third
        df_terms = df_terms + part.inverse_df * part.variance**2
    return _Cumulants(variance, third, df_terms / (variance * variance))


def _of_shared_clusters(
    scenario: Scenario, shared: SharedClusters, sizes: Floats, contrast: Contrast
) -> _Cumulants:
    groups, a = list(contrast), np.array(list(contrast.values()))
    fieldwork, clusters = scenario.fieldwork_of(groups[0]), shared.clusters(sizes)
    rows, weights = scenario.rows(groups), simulated_weights(fieldwork.weight_cv)
    # The moments of the weights, where a non-respondent has a weight of zero.
    second, cube, fourth = (
        (weights**k).mean() / fieldwork.response_rate ** (k - 1) for k in (2, 3, 4)
    )
    person_variance, person_third = scenario.cumulants(groups, sizes)
    variance = (a * a * person_variance) @ (1 / sizes[rows]) * second
    third = (a**3 * person_third) @ (1 / sizes[rows] ** 2) * cube
    unevenness = 1 + shared.size_cv**2
    if fieldwork.is_clustered and not scenario.is_ideal:
        chances = scenario.scores[groups[0]].clusters
        means = np.array([scenario.scores[group].by_cluster for group in groups]) * a[:, None]
        covariance, together = (means * chances) @ means.T, means.sum(axis=0)
        # Every two people in a cluster covary, and large clusters have a disproportionate share of
        # the pairs. The branches below remove the pairing of each person with themselves.
        variance += covariance.sum() * unevenness / clusters
        if shared.is_by_coin:
            variance -= covariance.sum() / (clusters * shared.cluster_size)
        else:
            variance -= covariance.diagonal() @ (1 / sizes[rows])
            if not scenario.is_divisible:
                variance += np.einsum("gh,ghn->n", covariance, _uneven_split(shared, sizes, rows))
        third += chances @ together**3 * unevenness**3 / clusters**2
    # A large weight that shifts the estimate also raises its estimated variance. This halves the
    # weights' cost in degrees of freedom.
    df_penalty = unevenness + (fourth / second**2 - 1) / (2 * shared.cluster_size)
    return _Cumulants(np.maximum(variance, 1e-100), third, df_penalty / np.maximum(clusters - 1, 1))


def _uneven_split(shared: SharedClusters, sizes: Floats, rows: Sequence[int]) -> Floats:
    """The covariance of the groups' shares in one cluster, summed over the clusters.

    Each cluster gives each group its share, rounded up or down to whole people.
    """
    clusters, places = shared.clusters(sizes), [shared.rows.index(row) for row in rows]
    ends = np.cumsum(sizes[shared.rows], axis=0)[places] / clusters
    starts = ends - sizes[rows] / clusters

    def overlap(x: Floats, y: Floats) -> Floats:
        covariance: Floats = np.minimum(x[:, None] % 1, y % 1) - (x[:, None] % 1) * (y % 1)
        return covariance

    def of_counts(first: Floats, last: Floats) -> Floats:
        return (
            overlap(last, last)
            - overlap(last, first)
            - overlap(first, last)
            + overlap(first, first)
        )

    # Clusters of unequal size are rounded differently, so we average over consecutive sizes.
    scales = 1 + np.arange(12 if shared.size_cv else 1) / shared.cluster_size
    counts = np.mean([of_counts(scale * starts, scale * ends) for scale in scales], axis=0)
    covariances: Floats = clusters * counts / (sizes[rows][:, None] * sizes[rows])
    return covariances
