"""How people were assigned to the groups: within blocks, or in equal shares across the strata."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.checks import listing, show
from .._base.core_arguments import Blocks, Clusters
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints
from .._input.rows import DIRECT
from .._input.sampling_columns import read_identifiers, renumbered
from .respondents import Respondents, Selection

P_CERTAIN = 1e-6
"""The shares treated are uneven if their p-value is below this."""
P_LIKELY = 1e-3
MATERIAL_SHIFT = 0.5
"""They are also uneven below `P_LIKELY`, if they move a prevalence by so many standard errors."""


def within_blocks(respondents: Respondents, selection: Selection) -> Respondents:
    """With the blocks, if any are declared. Each population has its own part of a block."""
    rows, used = selection.rows, selection.used
    column, population, labels = (
        rows.options.blocks,
        respondents.population,
        respondents.layout.populations,
    )
    if column is None or respondents.sampling is None:
        return respondents
    arms = selection.arm
    declared = read_identifiers(rows, column, "block")[used]
    block = renumbered(declared * (len(labels) + 1) + population + 1)
    needed = dict(enumerate(rows.options.arms)) | ({DIRECT: "direct"} if DIRECT in arms else {})
    for code, arm in reversed(needed.items()):
        lacking = (np.bincount(block, arms == code) == 0)[block]
        if lacking.any():
            first = population[lacking.argmax()]
            names = rows.values(column, used[lacking & (population == first)])
            whose = f" from {show(labels[first])}" if len(labels) > 1 and first >= 0 else ""
            raise InputError(
                f"block {listing(names)} has nobody{whose} in the {arm} group, so nothing can "
                "be estimated within it; merge it with a block that had the same share "
                "treated, filter it out, or use regress with absorb="
            )
    blocks = Blocks(block, renumbered(arms - arms.min()))
    sampling = dataclasses.replace(respondents.sampling, blocks=blocks)
    return dataclasses.replace(respondents, sampling=sampling)


def require_even_shares(selection: Selection, within: Ints) -> None:
    """Unless there are blocks, the share treated must be alike across the strata.

    Only respondents with the same value of `within` are compared, and none with −1.
    """
    rows, used, sampling = selection.rows, selection.used, selection.sampling
    column = rows.options.strata
    if column is None or rows.options.blocks is not None or sampling is None:
        return
    assert isinstance(sampling.units, Clusters)
    arms, answers = selection.arm, rows.one_answer(used)
    # Each item is set against the control group.
    for arm in range(1, len(rows.options.arms)):
        compared = np.where((arms == 0) | (arms == arm), within, -1)
        uneven = _uneven_shares(answers, sampling.weights, arms == arm, sampling.units, compared)
        if not uneven:
            continue
        low, high = (
            f"{share:.0%} in stratum {listing(rows.values(column, used[[row]]))}"
            for row, share in uneven
        )
        raise InputError(
            f"the share treated differs between strata beyond chance, from {low} to {high}, "
            "so the groups are not alike and the estimate would be biased. If the groups were "
            f"assigned within strata, say blocks={show(column)} (--blocks), or name the column "
            "within which they were"
        )


class Extreme(NamedTuple):
    row: int
    """One of the stratum's respondents."""
    share: float


def _uneven_shares(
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
    if pvalue > P_LIKELY:
        return None
    if (
        pvalue > P_CERTAIN
        and _shift(answers[rows], weights, share[cell[part]], within) < MATERIAL_SHIFT
    ):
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
