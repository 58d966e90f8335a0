"""Simulated sampling weights."""

import functools

import numpy as np
from scipy import special

from .._base.types import Floats

_LEVELS = 256


@functools.lru_cache(maxsize=64)
def weights_of(cv: float) -> Floats:
    """Equally likely quantiles of a log-normal, with a mean of one and exactly this spread.

    Real weights are trimmed too, and a true log-normal's spread rests on values that a sample
    lacks.
    """
    if cv == 0:
        return np.ones(1)
    normal = special.ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS)
    low, high = 0.0, 3.0
    for _ in range(50):
        weights: Floats = np.exp((low + high) / 2 * normal)
        weights /= weights.mean()
        low, high = ((low + high) / 2, high) if weights.std() < cv else (low, (low + high) / 2)
    return weights
