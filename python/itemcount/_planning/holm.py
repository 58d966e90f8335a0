"""The effective significance level at which Holm's method tests each of m pairs.

The level lies between α/m and α, and depends on how many of the other pairs are rejected. We find
it by integrating over the populations' estimates, which are independent and approximately normal.
"""

import functools
import itertools

import numpy as np
from scipy import special

from .._base.types import Floats

POINTS = 2**14
CERTAIN = 0.999
"""A power above this limit says too little about the level, so α/m is used instead."""


def effective_levels(means: Floats, variances: Floats, alpha: float) -> Floats:
    """For each pair, the level at which a test of it alone has the power that Holm's method gives.

    The pairs are in the order of `itertools.combinations`.
    """
    first, second = np.array(list(itertools.combinations(range(len(means)), 2))).T
    errors = np.sqrt(variances[first] + variances[second])
    estimates = means + np.sqrt(variances) * _normal_points(len(means))
    statistics = abs(estimates.take(second, axis=1) - estimates.take(first, axis=1)) / errors
    steps = -special.ndtri(alpha / 2 / np.arange(len(errors), 0, -1))
    # The method stops at the largest statistic that fails its step, or else after the last step.
    fails = np.sort(statistics)[:, ::-1] <= steps
    fails[:, -1] = True
    power = (statistics > steps[fails.argmax(axis=1), None]).mean(axis=0)
    critical = abs(means[second] - means[first]) / errors - special.ndtri(power)
    critical = np.where(power > CERTAIN, steps[0], np.clip(critical, steps[-1], steps[0]))
    levels: Floats = 2 * special.ndtr(-critical)
    return levels


@functools.lru_cache(maxsize=4)
def _normal_points(dimensions: int) -> Floats:
    """Quasi-random normal points, made from the multiples of the square roots of primes."""
    primes = (n for n in itertools.count(2) if all(n % divisor for divisor in range(2, n)))
    roots = np.sqrt(list(itertools.islice(primes, dimensions)))
    points: Floats = special.ndtri(np.outer(np.arange(1, POINTS + 1), roots) % 1)
    return points
