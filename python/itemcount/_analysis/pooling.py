"""Partial pooling: a hierarchical normal model of the populations' prevalences."""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats

MAX_SD, GRID_POINTS = 0.5, 400
"""The prevalences' standard deviation can be at most one half.

The prior density is proportional to the standard deviation (Chung et al. 2013). A flat prior pools
too strongly when the estimates happen to lie close together.
"""
PRIOR_DF = 30
"""The weight, in degrees of freedom, of the pooled variance against one population's variance."""


class Posterior(NamedTuple):
    means: Floats
    variances: Floats


def moderated_variances(variances: Floats, df: Floats, sizes: Floats) -> Floats:
    """The sampling variances, each shrunk towards the typical variance for its sample size.

    A variance from few answers is noisy. If it is too small, its estimate gets too much weight.
    """
    df = np.minimum(df, sizes)
    usual = np.average(variances * sizes, weights=df) / sizes
    moved: Floats = (df * variances + PRIOR_DF * usual) / (df + PRIOR_DF)
    return moved


def posterior(estimates: Floats, variances: Floats) -> Posterior:
    """The posterior of the true values, given independent estimates (Gelman et al. 2013, 5.4)."""
    # The grid is evenly spaced on the log scale, so that it suits samples of any size.
    spreads = np.geomspace(min(variances.min() ** 0.5, MAX_SD) / 100, MAX_SD, GRID_POINTS)[:, None]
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
