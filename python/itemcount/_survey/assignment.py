"""Whether the share treated differs between strata by more than random assignment allows."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.core_arguments import Clusters
from .._base.types import Flags, Floats, Ints
from .._input.sampling_columns import renumbered

SURELY = 1e-6
"""Shares with a p-value below this are uneven."""
PROBABLY = 1e-3
MATERIAL = 0.5
"""So are those below the second, if they move a prevalence by this many standard errors."""


class Extreme(NamedTuple):
    row: int
    """One of the stratum's respondents."""
    share: float


def uneven_shares(
    answers: Floats, weights: Floats, treated: Flags, clusters: Clusters, within: Ints
) -> tuple[Extreme, Extreme] | None:
    """The strata furthest below and above their population's share, if chance cannot explain them.

    It is Pearson's test on the weighted shares, in all populations together and in each alone.
    """
    rows = np.flatnonzero(within >= 0)
    weights, treated, cluster = weights[rows], treated[rows], clusters.cluster[rows]
    within = renumbered(within[rows])
    # A part is a cluster's respondents in one population, and a cell a stratum's.
    part = renumbered(within * len(clusters.stratum) + cluster)
    row_of_part = _one_of_each(part)
    stratum = clusters.stratum[cluster[row_of_part]]
    cell = renumbered(within[row_of_part] * (stratum.max() + 1) + stratum)
    row_of_cell = row_of_part[_one_of_each(cell)]
    population = within[row_of_cell]
    total, in_treatment, squares = (
        _sums(part, values) for values in (weights, weights * treated, weights**2)
    )
    share = _sums(cell, in_treatment) / _sums(cell, total)

    # Clusters may have been assigned whole, and then they hold fewer mixed pairs than chance gives.
    by_chance = (share * (1 - share))[cell] @ (total**2 - squares)
    mixed = float(in_treatment @ (total - in_treatment))
    mixing = min(mixed / float(by_chance), 1.0) if by_chance > 0 else 0.0
    spread = _sums(cell, mixing * squares + (1 - mixing) * total**2)
    size = _sums(cell, total) ** 2 / spread

    common = (_sums(population, size * share) / _sums(population, size))[population]
    variance = np.maximum(common * (1 - common), 1e-9)
    # As in Mantel and Haenszel's test, so that many small populations do not add up to a finding.
    finite = 1 - 1 / _sums(population, size)[population]
    score = (share - common) * np.sqrt(size / variance * np.maximum(finite, 0))
    informative = _sums(population, variance > 1e-9) > 1
    if not informative.any():
        return None
    statistic, df, excess = (
        _sums(population, values)[informative]
        for values in (score**2, np.ones(len(size)), np.maximum(1 / variance - 6, 0) / size)
    )
    together = _pvalue(statistic.sum(), (df - 1).sum(), excess.sum())
    pvalue = 2 * min(together, len(df) * _pvalue(statistic, df - 1, excess).min())
    if pvalue > PROBABLY:
        return None
    if pvalue > SURELY and _shift(answers[rows], weights, share[cell[part]], within) < MATERIAL:
        return None
    worst = population == population[abs(score).argmax()]
    ends = np.where(worst, score, np.inf).argmin(), np.where(worst, score, -np.inf).argmax()
    low, high = (Extreme(rows[row_of_cell[end]], share[end]) for end in ends)
    return low, high


def _shift(answers: Floats, weights: Floats, share: Floats, population: Ints) -> float:
    """The most that the strata's shares move a population's prevalence, in standard errors."""
    weights = weights / _sums(population, weights)[population]
    common = _sums(population, weights * share)
    deviation = answers - _sums(population, weights * answers)[population]
    covariance = _sums(population, weights * share * deviation)
    chance = common * (1 - common) * _sums(population, (weights * deviation) ** 2)
    return float((abs(covariance) / np.sqrt(np.maximum(chance, 1e-300))).max())


def _sums(codes: Ints, values: Floats | Flags) -> Floats:
    return np.asarray(np.bincount(codes, values), dtype=np.float64)


def _one_of_each(codes: Ints) -> Ints:
    positions = np.empty(codes.max() + 1, dtype=np.int64)
    positions[codes] = np.arange(len(codes))
    return positions


def _pvalue(statistic: Floats, df: Floats, excess: Floats) -> Floats:
    """Small strata and a rare group give the statistic an `excess` of variance over chi-squared."""
    scale = 1 + excess / (2 * df)
    pvalue: Floats = special.chdtrc(df / scale, statistic / scale)
    return pvalue
