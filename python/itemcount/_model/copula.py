"""Two counts with given distributions and a given covariance."""

import numpy as np
from scipy import special

from .._base.errors import InputError
from .._base.types import Floats

MAX_PAIRS = 10**6
_TAIL = 1e-13
"""Answers that are rarer than this in all count as the largest one that is not."""


def covariance_range(first: Floats, second: Floats) -> tuple[float, float]:
    """The least and the greatest covariance that two distributions allow (Fréchet's bounds)."""
    deviations = [np.arange(len(each)) - each @ np.arange(len(each)) for each in (first, second)]

    def in_step(direction: int) -> float:
        below = np.cumsum(first), np.cumsum(second[::direction])
        edges = np.union1d(*below)
        starts = np.append(0, edges[:-1])
        a, b = (np.minimum(each.searchsorted(starts, "right"), len(each) - 1) for each in below)
        return float((edges - starts) @ (deviations[0][a] * deviations[1][::direction][b]))

    return in_step(-1), in_step(1)


def joint_probabilities(first: Floats, second: Floats, covariance: float) -> Floats:
    """The probability of each pair, under the Gaussian copula that gives this covariance."""
    first, second = _without_tail(first), _without_tail(second)
    if len(first) * len(second) > MAX_PAIRS or max(len(first), len(second)) >= 2**16:
        raise InputError(
            f"the two questions allow more than the limit of {MAX_PAIRS:,} pairs of answers; use "
            "questions with a smaller mean or variance"
        )
    if covariance == 0:
        return np.outer(first, second)
    from scipy.optimize import brentq

    # The chances of a larger answer, which are exact in the tail.
    beyond = [np.cumsum(each[::-1])[::-1][1:] for each in (first, second)]
    h, k = np.meshgrid(*map(_normal_quantiles, beyond), indexing="ij", sparse=True)
    independent = np.outer(*beyond)

    def excess(rho: float) -> float:
        """By Hoeffding's identity."""
        return float((_both_below(h, k, rho) - independent).sum()) - covariance

    rho = brentq(excess, -1 + 1e-15, 1 - 1e-15, xtol=1e-12)
    at_least = np.zeros((len(first) + 1, len(second) + 1))
    at_least[0, 0], at_least[1:-1, 0], at_least[0, 1:-1] = 1, *beyond
    at_least[1:-1, 1:-1] = _both_below(h, k, rho)
    joint = np.maximum(np.diff(np.diff(at_least, axis=0), axis=1), 0)
    probabilities: Floats = np.where((np.outer(first, second) > 0) & (joint > 1e-15), joint, 0)
    return probabilities


def _without_tail(probabilities: Floats) -> Floats:
    at_least = np.cumsum(probabilities[::-1])[::-1]
    last = np.flatnonzero(at_least > _TAIL)[-1]
    return np.append(probabilities[:last], at_least[last]) / float(at_least[0])


def _normal_quantiles(chances: Floats) -> Floats:
    """The normal quantiles. Owen's formula divides by them, so none is exactly zero."""
    quantiles = special.ndtri(np.minimum(chances, 1 - 1e-16))
    return np.where(quantiles == 0, 1e-100, quantiles)


def _both_below(h: Floats, k: Floats, rho: float) -> Floats:
    """The bivariate normal distribution function, by Owen (1956)."""
    root = np.sqrt((1 - rho) * (1 + rho))
    owen = special.owens_t(h, (k / h - rho) / root) + special.owens_t(k, (h / k - rho) / root)
    probabilities: Floats = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2 - owen
    return probabilities
