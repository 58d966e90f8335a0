"""The sampling distribution of an estimate from clusters, or with weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.core_arguments import Term
from .._base.types import Floats
from .._design.clustered import Clustered, Sharing
from .._design.design import Design
from .._design.weights import weights_of


class Sampled(NamedTuple):
    variance: Floats
    third: Floats
    inverse_df: Floats


def sampled(field: Clustered[Design], sizes: Floats, terms: Sequence[Term]) -> Sampled:
    """Each set of clusters adds its part, and the degrees of freedom are Satterthwaite's."""
    coefficient = {field.groups[term.cell]: term.coefficient for term in terms}
    variance, third, spread = np.zeros((3, sizes.shape[1]))
    for site in dict.fromkeys(field.site_of[group] for group in coefficient):
        own = {g: coefficient[g] for g in field.sites[site].groups if g in coefficient}
        part = _of_site(field, field.sites[site], sizes, own)
        variance, third = variance + part.variance, third + part.third
        spread = spread + part.inverse_df * part.variance**2
    return Sampled(variance, third, spread / (variance * variance))


def _of_site(
    field: Clustered[Design], site: Sharing, sizes: Floats, coefficient: dict[int, float]
) -> Sampled:
    groups, a = list(coefficient), np.array(list(coefficient.values()))
    setting, clusters = field.setting(groups[0]), site.clusters(sizes)
    weights = weights_of(setting.weight_cv)
    # Whoever gives no answer has a weight of zero.
    second, cube, fourth = (
        (weights**k).mean() / setting.response_rate ** (k - 1) for k in (2, 3, 4)
    )
    own_variance, own_third = field.cumulants(groups, sizes)
    variance = (a * a * own_variance) @ (1 / sizes[groups]) * second
    third = (a**3 * own_third) @ (1 / sizes[groups] ** 2) * cube
    if setting.is_clustered and not field.is_ideal:
        chances = field.scores[groups[0]].clusters
        means = np.array([field.scores[group].by_cluster for group in groups]) * a[:, None]
        covariance, together = (means * chances) @ means.T, means.sum(axis=0)
        # Every two people of a cluster covary, but nobody is counted with themselves.
        variance += covariance.sum() / clusters - covariance.diagonal() @ (1 / sizes[groups])
        if not field.divisible:
            variance += np.einsum("gh,ghn->n", covariance, _uneven(site, sizes, groups))
        third += chances @ together**3 / clusters**2
    # A heavy weight also raises the variance when it throws the estimate, which halves its toll.
    unsteady = 1 + (fourth / second**2 - 1) / (2 * site.cluster_size)
    return Sampled(np.maximum(variance, 1e-100), third, unsteady / np.maximum(clusters - 1, 1))


def _uneven(site: Sharing, sizes: Floats, groups: Sequence[int]) -> Floats:
    """The covariance of the groups' shares in one cluster, summed over the clusters.

    People are dealt round the clusters, so a group's last round may reach only some of them.
    """
    clusters, places = site.clusters(sizes), [site.groups.index(group) for group in groups]
    ends = np.cumsum(sizes[site.groups], axis=0)[places] / clusters
    last, first = ends % 1, (ends - sizes[groups] / clusters) % 1

    def overlap(x: Floats, y: Floats) -> Floats:
        found: Floats = np.minimum(x[:, None], y) - x[:, None] * y
        return found

    counts = (
        overlap(last, last) - overlap(last, first) - overlap(first, last) + overlap(first, first)
    )
    found: Floats = clusters * counts / (sizes[groups][:, None] * sizes[groups])
    return found
