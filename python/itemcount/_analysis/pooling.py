"""Partial pooling: a normal model of the populations' prevalences, averaged over their spread."""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats

MAX_SPREAD, GRID_POINTS = 0.5, 400
"""The prevalences' standard deviation can be at most one half.

Its prior rises in proportion to it (Chung et al. 2013). A flat one pools too hard where the
estimates happen to lie close together.
"""
PRIOR_DF = 30
"""The weight that the pooled variance of an answer gets beside each population's own."""


class Posterior(NamedTuple):
    means: Floats
    variances: Floats


def steadied(variances: Floats, df: Floats, sizes: Floats) -> Floats:
    """The sampling variances, each moved towards what is usual for its sample's size.

    A variance from few answers is noisy, and one that is too small would pull the others its way.
    """
    df = np.minimum(df, sizes)
    usual = np.average(variances * sizes, weights=df) / sizes
    moved: Floats = (df * variances + PRIOR_DF * usual) / (df + PRIOR_DF)
    return moved


def posterior(estimates: Floats, variances: Floats) -> Posterior:
    """Of the true values behind independent estimates, as in Gelman et al. (2013), section 5.4."""
    # The grid is even in the logarithm, so that it suits samples of any size.
    spreads = np.geomspace(min(variances.min() ** 0.5, MAX_SPREAD) / 100, MAX_SPREAD, GRID_POINTS)[
        :, None
    ]
    precisions = 1 / (variances + spreads**2)
    total = precisions.sum(axis=1, keepdims=True)
    centre = (precisions * estimates).sum(axis=1, keepdims=True) / total
    terms = np.log(precisions) - precisions * (estimates - centre) ** 2
    loglik = (terms.sum(axis=1) - np.log(total[:, 0])) / 2
    weights = np.exp(loglik - loglik.max()) * spreads[:, 0] ** 2
    weights[-1] /= 2  # The last point stands for half a step of the grid.
    weights /= weights.sum()
    shrinkage = variances * precisions
    means = estimates + shrinkage * (centre - estimates)
    within = variances * (1 - shrinkage) + shrinkage**2 / total
    mean = weights @ means
    return Posterior(mean, weights @ (within + (means - mean) ** 2))
