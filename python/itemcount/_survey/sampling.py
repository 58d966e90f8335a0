"""How the respondents were sampled: weights, strata, clusters or replicate weights."""

import dataclasses
from functools import cached_property

import numpy as np

from .. import _core
from .._base.caching import Cached
from .._base.checks import counted
from .._base.core_arguments import Blocks, Clusters, ReplicateWeights
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints
from .._input.rows import Rows
from .._input.sampling_columns import read_clusters, read_replicates, read_weights, renumbered

LINEARISATION = "Taylor linearisation"


@dataclasses.dataclass(frozen=True, eq=False)
class Sampling(Cached):
    weights: Floats
    """Each respondent's weight, scaled to average one."""
    units: Clusters | ReplicateWeights
    blocks: Blocks | None
    features: tuple[str, ...]
    """The parts of the design that were declared, such as "weights" and "clusters"."""

    def subset(self, chosen: Flags) -> Sampling:
        """The design for some of the respondents. All the clusters stay in it."""
        rows = np.flatnonzero(chosen)
        return self.repeated(rows, np.ones(len(rows)))

    def repeated(self, respondents: Ints, factors: Floats) -> Sampling:
        """The design for rows that each belong to a respondent, with a multiple of their weight."""
        factors = factors / (self.weights[respondents] * factors).mean()
        units: Clusters | ReplicateWeights
        if isinstance(self.units, Clusters):
            units = self.units._replace(cluster=self.units.cluster[respondents])
        else:
            units = self.units._replace(weights=self.units.weights[:, respondents] * factors)
        blocks = self.blocks and blocks_from(*(codes[respondents] for codes in self.blocks))
        return Sampling(self.weights[respondents] * factors, units, blocks, self.features)

    @cached_property
    def core(self) -> _core.SamplingDesign:
        return _core.SamplingDesign(self.weights, self.units, self.blocks)

    @cached_property
    def df(self) -> int:
        """The degrees of freedom: clusters minus strata, or the replicates' rank minus one."""
        return self.core.df()

    def cell(self, rows: Ints, name: str) -> _core.WeightedCell:
        cell = self.core.cell(rows)
        if cell is None:
            alone = ", or has one respondent in each stratum" if self.blocks else ""
            raise InputError(
                f"{name} lies in a single cluster{alone}, so its variance cannot be estimated; "
                "merge it with another population, or filter it out with where= (--where)"
            )
        return cell

    def completed_within_blocks(self, rows: Ints, values: Floats) -> Floats:
        """Fills in missing values, so that those who answered represent their group in their block.

        A NaN becomes the mean of its group in its block. The other values' deviations from that
        mean are divided by the share who answered. This is the linearisation of the reweighted
        mean.
        """
        answered = ~np.isnan(values)
        if self.blocks is None or answered.all():
            return values
        block, group = (codes[rows] for codes in self.blocks)
        cell, weights = renumbered((block + 1) * (group.max() + 1) + group), self.weights[rows]
        given, weight_given = np.where(answered, values, 0), np.bincount(cell, weights * answered)
        if not weight_given.all():
            raise InputError(
                "in one of the blocks, nobody in one of the groups answered the question; merge "
                "that block with another, or filter it out"
            )
        mean = (np.bincount(cell, weights * given) / weight_given)[cell]
        response_rate = (weight_given / np.bincount(cell, weights))[cell]
        completed: Floats = mean + answered * (given - mean) / response_rate
        return completed

    @property
    def has_only_equal_weights(self) -> bool:
        return self.features == ("weights",) and self.weights.min() == self.weights.max()

    @property
    def description(self) -> str:
        freedom = counted(self.df, "degree")
        return f"Sampling design: {', '.join(self.features)}; {freedom} of freedom in all."

    @property
    def technique(self) -> str:
        return LINEARISATION if isinstance(self.units, Clusters) else "replication"


def blocks_from(block: Ints, group: Ints) -> Blocks | None:
    """The blocks in the form that the core takes. A block of −1 means no block."""
    inside = block >= 0
    if not inside.any():
        return None
    numbered = Blocks(np.full(len(block), -1), np.zeros(len(block), np.int64))
    numbered.block[inside] = renumbered(block[inside])
    numbered.group[inside] = renumbered(group[inside] - group[inside].min())
    return numbered


def read_sampling(rows: Rows) -> tuple[Ints, Sampling]:
    """The row of each respondent, and how the respondents were sampled."""
    weights = read_weights(rows)
    used = rows.respondents()
    weights = weights[used]
    scale = weights.mean()
    if weights.min() < 1e-30 * scale:
        raise InputError(
            "some weights are below 1e-30 times the mean weight. Check that weights= names the "
            "right column"
        )
    units: Clusters | ReplicateWeights
    if rows.options.replicates:
        units = read_replicates(rows, used, weights)
        np.divide(units.weights, scale, out=units.weights)
    else:
        units = read_clusters(rows, used)
    return used, Sampling(weights / scale, units, None, rows.options.sampling_features)


def lost_replicates(count: int, cause: str) -> list[str]:
    """A note on replicates that gave no estimate, if there are any."""
    if not count:
        return []
    return [
        f"The standard errors leave out {counted(count, 'replicate')} where {cause}, as R's survey "
        "package does. Tests and intervals use every replicate."
    ]
