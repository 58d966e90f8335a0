"""Whether the treatment group could be "the control answer plus 0 or 1" (Blair and Imai 2012)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._model.sampling import Records
from .._model.survey import Survey
from .._types import Floats, Ints
from .goodness import LEAST_EXPECTED

MOST_THRESHOLDS = 40


class DesignEffect(NamedTuple):
    pvalue: float
    too_low: bool
    """Whether the worst finding is that treated answers are too low, rather than too high."""


def design_effect(survey: Survey, population: int) -> DesignEffect | None:
    """Tests P(X ≤ k − 1) ≤ P(Y ≤ k) ≤ P(X ≤ k) for each k with enough respondents on both sides.

    The smallest one-sided p-value is multiplied by the number of inequalities that are not
    clearly slack. None if no inequality can be tested.
    """
    groups = population, survey._layout.control(population)
    y, x = (np.cumsum(survey._groups[group].frequencies) for group in groups)
    t, c = int(y[-1]), int(x[-1])
    # Each inequality compares Y ≤ k with X ≤ k − lag.
    k = np.tile(np.arange(max(len(y), len(x))), 2)
    lag = np.repeat([0, 1], len(k) // 2)
    below_y = y[np.minimum(k, len(y) - 1)]
    below_x = np.append(0, x)[np.minimum(k - lag + 1, len(x))]
    pooled = (below_y + below_x) / (t + c)
    testable = np.flatnonzero(np.minimum(pooled, 1 - pooled) * min(t, c) >= LEAST_EXPECTED)
    if not testable.size:
        return None
    use = testable[
        np.unique(np.linspace(0, len(testable) - 1, MOST_THRESHOLDS).round().astype(int))
    ]
    if survey._complex:
        gap, variance = _linearised(survey._complex, groups, k[use], (k - lag)[use])
        df: float = survey._complex.design.df
    else:
        gap = below_y[use] / t - below_x[use] / c
        variance, df = pooled[use] * (1 - pooled[use]) * (1 / t + 1 / c), t + c - 2
    excess = (1 - 2 * lag[use]) * gap / np.sqrt(np.maximum(variance, 1e-30))
    binding = max(int((excess > -math.sqrt(math.log(t + c))).sum()), 1)
    pvalue = min(binding * float(special.stdtr(df, -excess.max())), 1.0)
    return DesignEffect(pvalue, bool(lag[use][excess.argmax()] == 0))


def _linearised(
    records: Records, groups: tuple[int, int], top_y: Ints, top_x: Ints
) -> tuple[Floats, Floats]:
    """P(Y ≤ top_y) − P(X ≤ top_x) and its variance, from the weights' totals in bins of answers."""
    edges = np.unique(np.concatenate([top_y, top_x]))
    bins = len(edges) + 1
    side = np.select([records.group == group for group in groups], [0, 1], 2)
    cell = np.minimum(side * bins + edges.searchsorted(records.answers), 2 * bins)
    totals = np.bincount(cell, records.design.weights, 2 * bins + 1)[:-1].reshape(2, bins)
    gap, slopes = np.zeros(len(top_y)), []
    for sign, top, total in zip((1, -1), (top_y, top_x), totals, strict=True):
        inside = np.arange(bins) <= edges.searchsorted(top)[:, None]
        share = inside @ total / total.sum()
        gap += sign * share
        slopes.append(sign * (inside - share[:, None]) / total.sum())
    covariance = records.design.covariance(records.design.weights, cell)[: 2 * bins, : 2 * bins]
    slope = np.hstack(slopes)[:, : len(covariance)]
    return gap, ((slope @ covariance) * slope).sum(axis=1)
