"""How the respondents were sampled, and how they were assigned to groups."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .. import _core
from .._base.caching import Cached
from .._base.checks import counted, listing, show
from .._base.core_arguments import Blocks, Clusters, ReplicateWeights
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints, Label
from .._input.rows import DIRECT, Rows
from .._input.sampling_columns import (
    identifiers,
    read_clusters,
    read_replicates,
    read_weights,
    renumbered,
)
from .assignment import uneven_shares


@dataclasses.dataclass(frozen=True, eq=False)
class Sampling(Cached):
    weights: Floats
    """They average to one."""
    units: Clusters | ReplicateWeights
    blocks: Blocks | None
    features: tuple[str, ...]
    """The parts that were declared."""

    @classmethod
    def read(cls, rows: Rows) -> tuple[Ints, "Sampling"]:
        """The respondents' rows, and how they were sampled."""
        weights = read_weights(rows)
        respondents = rows.respondents()
        weights = weights[respondents]
        scale = weights.mean()
        if weights.min() < 1e-30 * scale:
            raise InputError(
                "some weights are below 1e-30 of the mean; check that they are weights"
            )
        units: Clusters | ReplicateWeights
        if rows.options.replicates:
            units = read_replicates(rows, respondents, weights)
            np.divide(units.weights, scale, out=units.weights)
        else:
            units = read_clusters(rows, respondents)
        return respondents, cls(weights / scale, units, None, rows.options.sampling_features)

    def within_blocks(
        self, rows: Rows, respondents: Ints, population: Ints, labels: Sequence[Label]
    ) -> "Sampling":
        """With the blocks, if any are declared. Each population has its own part of a block."""
        if (column := rows.options.blocks) is None:
            return self
        arms = rows.arm[respondents]
        whole = identifiers(rows, column, "block")[respondents]
        block = renumbered(whole * (len(labels) + 1) + population + 1)
        needed = dict(enumerate(rows.options.arms)) | ({DIRECT: "direct"} if DIRECT in arms else {})
        for code, arm in reversed(needed.items()):
            lacking = (np.bincount(block, arms == code) == 0)[block]
            if lacking.any():
                first = population[lacking.argmax()]
                names = rows.values(column, respondents[lacking & (population == first)])
                whose = f" from {show(labels[first])}" if len(labels) > 1 and first >= 0 else ""
                raise InputError(
                    f"block {listing(names)} has nobody{whose} in the {arm} group, so nothing can "
                    "be estimated within it; merge it with a block that had the same share "
                    "treated, filter it out, or use regress with absorb="
                )
        return dataclasses.replace(self, blocks=Blocks(block, renumbered(arms - arms.min())))

    def require_even_shares(self, rows: Rows, respondents: Ints, within: Ints) -> None:
        """Unless there are blocks, the share treated must be alike across the strata.

        It is judged among those with one value of `within`, and not for those with −1.
        """
        column = rows.options.strata
        if column is None or self.blocks is not None or not isinstance(self.units, Clusters):
            return
        arms, answers = rows.arm[respondents], rows.one_answer(respondents)
        # Each item is set against the control group.
        for arm in range(1, len(rows.options.arms)):
            judged = np.where((arms == 0) | (arms == arm), within, -1)
            uneven = uneven_shares(answers, self.weights, arms == arm, self.units, judged)
            if not uneven:
                continue
            low, high = (
                f"{share:.0%} in stratum {listing(rows.values(column, respondents[[row]]))}"
                for row, share in uneven
            )
            raise InputError(
                f"the share treated differs between strata beyond chance, from {low} to {high}, "
                "so the groups are not alike and the estimate would be biased. If the groups were "
                f"assigned within strata, say blocks={show(column)} (--blocks), or name the column "
                "within which they were"
            )

    def of_some(self, chosen: Flags) -> "Sampling":
        """For these respondents, without blocks. The others' clusters keep their place."""
        rows = np.flatnonzero(chosen)
        return dataclasses.replace(self.repeated(rows, np.ones(len(rows))), blocks=None)

    def repeated(self, respondents: Ints, factors: Floats) -> "Sampling":
        """For rows that each belong to one of the respondents, with a multiple of their weight."""
        factors = factors / (self.weights[respondents] * factors).mean()
        units: Clusters | ReplicateWeights
        if isinstance(self.units, Clusters):
            units = self.units._replace(cluster=self.units.cluster[respondents])
        else:
            units = self.units._replace(weights=self.units.weights[:, respondents] * factors)
        blocks = self.blocks and Blocks(*(codes[respondents] for codes in self.blocks))
        return Sampling(self.weights[respondents] * factors, units, blocks, self.features)

    @cached_property
    def core(self) -> _core.SamplingDesign:
        return _core.SamplingDesign(self.weights, self.units, self.blocks)

    @cached_property
    def df(self) -> int:
        """Clusters less strata, or the rank of the replicate weights less one."""
        return self.core.df()

    def cell(self, rows: Ints, name: str) -> _core.WeightedCell:
        cell = self.core.cell(rows)
        if cell is None:
            alone = ", or has one respondent in each stratum" if self.blocks else ""
            raise InputError(
                f"{name} lies in a single cluster{alone}, which gives no variance; merge it with "
                "another, or filter it out with where= (--where)"
            )
        return cell

    @property
    def is_simple(self) -> bool:
        """Whether all that was declared is weights, and they are equal."""
        return self.features == ("weights",) and self.weights.min() == self.weights.max()

    @property
    def description(self) -> str:
        freedom = counted(self.df, "degree")
        return f"Sampling design: {', '.join(self.features)}; {freedom} of freedom in all."

    @property
    def technique(self) -> str:
        return "Taylor linearisation" if isinstance(self.units, Clusters) else "replication"


def lost_replicates(count: int, cause: str) -> list[str]:
    """A note on replicates that gave no estimate, if there are any."""
    if not count:
        return []
    return [
        f"{counted(count, 'replicate')} left out of the standard errors, as R's survey does: "
        f"{cause}. Tests and intervals use every replicate."
    ]
