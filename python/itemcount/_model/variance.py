"""The cells' means and their errors: from independent tables, or under a sampling design."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _core
from .._errors import InputError
from .._input.units import MAX_REPLICATE_CELLS
from .._structs import Homogeneity, MomentTest, Replicates, Term
from .._types import Floats, Ints
from .cached import Cached
from .counts import Counts
from .layout import Layout
from .sampling import Sampling


class Records(NamedTuple):
    """The respondents one by one, kept where frequency tables are not enough."""

    answers: Floats
    group: Ints
    """One past the last for those who were asked only the direct question."""
    population: Ints
    """Each respondent's population; −1 in a shared control group that did not say."""
    direct: Floats | None
    """The direct question's 0 or 1; NaN where it was not answered."""
    sampling: Sampling


class Gaps(NamedTuple):
    """Differences between two cells' shares of answers at or below given values."""

    gap: Floats
    scale: Floats | float
    """A gap's variance is this times that of one answer's being below."""


class Independent(NamedTuple):
    """A simple sample."""

    tables: Sequence[Counts]

    def moments(self, cell: int) -> tuple[float, float]:
        """The mean that gives the estimates, and the variance about it."""
        return self.tables[cell].mean, self.tables[cell].variance

    def estimate(self, test: MomentTest) -> "_core.Estimated":
        tables = [self.tables[term.cell]._frequencies for term in test.terms]
        return _core.estimate(
            tables, MomentTest(test.statistic, _renumbered(test.terms), test.estimators)
        )

    def homogeneity(self, test: Homogeneity) -> "_core.ChiSquared":
        return _core.homogeneity([counts._frequencies for counts in self.tables], test)

    def gaps(self, cells: tuple[int, int], tops: tuple[Ints, Ints]) -> Gaps:
        first, second = (self.tables[cell] for cell in cells)
        gap = first._at_most(tops[0]) / first.size - second._at_most(tops[1]) / second.size
        return Gaps(gap, 1 / first.size + 1 / second.size)


@dataclasses.dataclass(frozen=True, eq=False)
class Sampled(Cached):
    """Respondents with a sampling design, be it linearised or by replicate weights."""

    layout: Layout
    records: Records

    @cached_property
    def _rows(self) -> list[Ints]:
        group = self.records.group
        order = np.argsort(group.astype(np.int16), kind="stable")
        by_group = np.split(order, np.cumsum(np.bincount(group))[:-1])
        return [by_group[cell.group] for cell in self.layout.cells]

    @cached_property
    def cells(self) -> list[_core.Cell]:
        sampling, name = self.records.sampling, self.layout.group_name
        # Each cell keeps the covariance of its replicates.
        count = len(sampling.units.scales) if isinstance(sampling.units, Replicates) else 0
        if len(self._rows) * count * count > MAX_REPLICATE_CELLS:
            raise InputError(
                f"{len(self._rows):,} groups are too many for {count:,} replicates; analyse fewer "
                "populations at a time"
            )
        return [sampling.cell(rows, name(cell)) for cell, rows in enumerate(self._rows)]

    @cached_property
    def means(self) -> list[_core.Mean]:
        pairs = zip(self.cells, self._rows, strict=True)
        return [cell.mean(self.records.answers[rows]) for cell, rows in pairs]

    def moments(self, cell: int) -> tuple[float, float]:
        return self.means[cell].value, self.means[cell].variance

    def estimate(self, test: MomentTest, others: Sequence[_core.Mean] = ()) -> "_core.Estimated":
        """`others` are the means of further cells, which are numbered after the layout's."""
        every = [*self.means, *others] if others else self.means
        means = [every[term.cell] for term in test.terms]
        corrected = test.statistic == _core.Statistic.Corrected
        return _core.contrast(means, _renumbered(test.terms), corrected)["estimate"]

    def homogeneity(self, test: Homogeneity) -> "_core.ChiSquared":
        return _core.sampled_homogeneity(self.means, test)

    def gaps(self, cells: tuple[int, int], tops: tuple[Ints, Ints]) -> Gaps:
        """Clusters may raise a gap's variance, but their own noise is not allowed to lower it."""
        shares = []
        for cell, top in zip(cells, tops, strict=True):
            answers, mean = self.records.answers[self._rows[cell]], self.cells[cell].mean
            by_top = {k: mean((answers <= k).astype(np.float64)) for k in set(top.tolist())}
            shares.append([by_top[k] for k in top.tolist()])
        gaps, effects = [], []
        for pair in zip(*shares, strict=True):
            found = _core.contrast(pair, [Term(0, 1, 0), Term(1, -1, 0)], True)
            actual, independent = found["estimate"]["test_variance"], found["working_variance"]
            gaps.append(found["estimate"]["value"])
            effects.append(actual / independent if actual > independent > 0 else 1.0)
        scale = sum(1 / self.cells[cell].effective_size for cell in cells)
        return Gaps(np.array(gaps), scale * np.array(effects))


def _renumbered(terms: Sequence[Term]) -> list[Term]:
    """For a list of just these terms' cells, which spares passing those of a thousand others."""
    return [Term(index, term.coefficient, term.question) for index, term in enumerate(terms)]
