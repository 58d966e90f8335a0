"""Student's distribution for many tests at once. SciPy's functions are too slow for that."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebval
from scipy import special

from .._base.core_arguments import CriticalValue
from .._base.types import Floats
from .estimate import critical_value, pvalues_of

SERIES_FROM_DF = 30
"""From this many degrees of freedom on, a short series gives the critical value to 12 digits."""


@functools.lru_cache(maxsize=1024)
def t_critical(alpha: float, side: int, least_df: float) -> CriticalValue:
    """The critical value as a series in 1/df, which holds from `least_df` on."""
    # Far from one degree of freedom the quantile is nearly linear, and a few nodes are exact.
    nodes = 20 if least_df < 200 else 6
    return chebyshev_series(
        lambda inverse: critical_value(alpha, side, 1 / inverse), 1 / least_df, nodes
    )


def chebyshev_series(function: Callable[[float], float], reach: float, nodes: int) -> CriticalValue:
    """The Chebyshev series that interpolates the function from 0 to `reach`."""
    angles = (np.arange(nodes) + 0.5) * (np.pi / nodes)
    values = [function(x) for x in reach * (1 + np.cos(angles)) / 2]
    series = np.cos(np.outer(np.arange(nodes), angles)) @ values * (2 / nodes)
    series[0] /= 2
    return CriticalValue(reach, series.tolist())


def critical_values(alpha: float, side: int, inverse_df: Floats) -> Floats:
    """The critical value for each of many degrees of freedom. Most come from a series."""
    largest = float(inverse_df.max(initial=0))
    reach, coefficients = t_critical(alpha, side, SERIES_FROM_DF if largest > 1 / 200 else 200)
    critical: Floats = chebval(inverse_df * (2 / reach) - 1, coefficients)
    if largest > reach:
        few = inverse_df > reach
        critical[few] = -special.stdtrit(1 / inverse_df[few], alpha if side else alpha / 2)
    return critical


def many_pvalues(statistics: Floats, side: int, df: Floats) -> Floats:
    """The p-value of each statistic. Most use Hill's (1970) transformation to normality."""
    half_less = df - 0.5
    y, b = half_less * np.log1p(statistics * statistics / df), 48 * half_less * half_less
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
    normal = np.copysign((correction / b + 1) * np.sqrt(y), statistics)
    pvalues: Floats = special.ndtr(-side * normal) if side else 2 * special.ndtr(-abs(normal))
    beyond = ~((df >= 2 * SERIES_FROM_DF) & (y < 0.25 * df))
    pvalues[beyond] = pvalues_of(statistics[beyond], side, df[beyond])
    return pvalues
