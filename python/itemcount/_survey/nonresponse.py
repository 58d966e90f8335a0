"""Whether people skip the question more often in one group than in the other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.checks import REJECT_BELOW
from .._base.types import Flags, Floats, Ints, Label
from .._input.rows import NO_ANSWER, Rows
from .._input.sampling_columns import any_identifiers, renumbered


class Nonresponse(NamedTuple):
    """Compares the share who gave no answer in a treatment group with that in its control group."""

    population: Label
    """None for all the populations together."""
    part: Label
    """The item, or the number of the double design's question, if there are several."""
    treatment: float
    control: float
    """The shares who gave no answer. With blocks, their difference is estimated within blocks."""
    pvalue: float

    @property
    def excess(self) -> float:
        """The share who skipped when treated, among those who would have answered as controls."""
        return (self.treatment - self.control) / max(1 - self.control, 1e-12)


def compare_nonresponse(rows: Rows, population: Ints, labels: Sequence[Label]) -> list[Nonresponse]:
    """One comparison for each population in which anyone skipped the question, and one for all.

    `population` has each row's position among the `labels`, or −1.
    """
    options, asked = rows.options, (rows.in_use | rows.dropped_for(NO_ANSWER)) & (rows.arm >= 0)
    blank = np.isnan(rows.answers).reshape(len(asked), -1)
    if not blank[asked].any():
        return []
    if options.shared:
        population, labels = np.zeros_like(population), [None]
    people = (
        np.ones(len(asked)) if rows.frequency is None else np.nan_to_num(rows.frequency).clip(0)
    )
    # The groups are compared within blocks or strata, whose shares treated may differ.
    block, cluster = (
        np.zeros_like(population) if name is None else any_identifiers(rows, name) + 1
        for name in (options.blocks or options.strata, options.cluster)
    )
    if options.strata is not None:
        cluster = renumbered(
            cluster + (cluster.max() + 1) * (any_identifiers(rows, options.strata) + 1)
        )
    # For each item or question: its name, its answers' column, and the arms with and without it.
    parts: list[tuple[Label, int, int, int]] = [(1, 0, 1, 0), (2, 1, 0, 1)]
    if not options.is_double:
        parts = [(item, 0, arm, 0) for arm, item in enumerate(options.items or [None], 1)]
    comparisons = []
    for part, column, treated, control in parts:
        chosen = asked & (population >= 0) & ((rows.arm == treated) | (rows.arm == control))
        if not chosen.any():
            continue
        sums = _sums(
            blank[chosen, column],
            rows.arm[chosen] == treated,
            people[chosen],
            population[chosen],
            block[chosen],
            None if options.cluster is None else cluster[chosen],
        )
        by_label = dict(zip(labels, sums[:-1], strict=False))
        if len(sums) > 2:
            by_label[None] = sums[-1]
        comparisons += [
            Nonresponse(label, part, *_compared(*row))
            for label, row in by_label.items()
            if row[1] > 0
        ]
    return comparisons


def _sums(
    blank: Flags,
    treated: Flags,
    people: Floats,
    population: Ints,
    block: Ints,
    cluster: Ints | None,
) -> Floats:
    """The sums of the Cochran–Mantel–Haenszel test: a row for each population, and one for all."""
    cell = renumbered(population * (block.max() + 1) + block)
    size = np.maximum(np.bincount(cell, people), 1)
    share_treated, share_blank = (
        (np.bincount(cell, people * values) / size)[cell] for values in (treated, blank)
    )
    score = people * (treated - share_treated) * (blank - share_blank)
    balance = people * share_treated * (1 - share_treated)
    variance = balance * share_blank * (1 - share_blank) * (size / np.maximum(size - 1, 1))[cell]
    columns = (score, variance, balance, people * ~treated * blank, people * ~treated)
    by_population = np.column_stack([np.bincount(population, column) for column in columns])
    sums: Floats = np.vstack([by_population, by_population.sum(axis=0)])
    if cluster is not None:
        # Clusters that were assigned whole may differ in their response, which raises the variance.
        unit = renumbered(population * (cluster.max() + 1) + cluster)
        squares = np.bincount(population, score * np.bincount(unit, score)[unit])
        of_all = np.square(np.bincount(cluster, score)).sum()
        sums[:, 1] = np.maximum(sums[:, 1], np.append(squares, of_all))
    return sums


def _compared(
    score: float, variance: float, balance: float, control_blanks: float, controls: float
) -> tuple[float, float, float]:
    """The two groups' shares, and the p-value with a continuity correction."""
    control = float(control_blanks / controls)
    z = max(abs(score) - 0.5, 0) / math.sqrt(variance)
    return float(np.clip(control + score / balance, 0, 1)), control, float(2 * special.ndtr(-z))


def nonresponse_caveat(comparisons: Sequence[Nonresponse]) -> list[str]:
    """A warning if non-response differs between the groups, after a Bonferroni correction."""
    if all(comparison.pvalue * len(comparisons) >= REJECT_BELOW for comparison in comparisons):
        return []
    worst = min(comparisons, key=lambda comparison: comparison.pvalue)
    return [
        f"The groups differ in how often they skipped the question ({worst.treatment:.1%} of the "
        f"treatment group and {worst.control:.1%} of the control group), so the estimates may be "
        "biased. Use analyze for a range that allows for this."
    ]
