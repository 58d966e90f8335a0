"""The cells' means and their errors: from independent tables, or under a sampling design."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.core_arguments import HomogeneityTest, MomentTest, ReplicateWeights, Term
from .._base.errors import InputError
from .._base.types import Floats, Ints
from .._input.sampling_columns import MAX_REPLICATE_CELLS
from .._model.counts import Counts
from .._model.pairs import PairCounts, blends
from .sampling import Sampling

GAP = [Term(0, 1, 0), Term(1, -1, 0)]
"""The first of two cells less the second."""


class Share(NamedTuple):
    """Some respondents' answers to a direct question."""

    rows: Ints
    said: Floats
    name: str


class Gaps(NamedTuple):
    """Differences between two cells' shares of answers at or below given values."""

    gap: Floats
    scale: Floats | float
    """A gap's variance is this times that of one answer's being below."""


class Independent(NamedTuple):
    """A simple sample."""

    tables: Sequence[Counts]
    summaries: Sequence["Ints | _core.GroupMoments"] = ()
    """What stands for each group in a contrast, if not its table: a blend, or those below a cap."""
    pairs: Sequence[PairCounts] = ()

    def moments(self, cell: int) -> tuple[float, float]:
        """The mean that gives the estimates, and the variance about it."""
        return self.tables[cell].mean, self.tables[cell].variance

    def _group(self, group: int) -> "Ints | _core.GroupMoments":
        return self.summaries[group] if self.summaries else self.tables[group]._frequencies

    def below_caps(self, caps: Sequence[int | None]) -> "Independent":
        """For the classic design, with each population's cap."""
        groups: list[Any] = [counts._frequencies for counts in self.tables]
        for index, cap in enumerate(caps):
            if cap is not None:
                groups[index :: len(caps)] = _core.below_cap(groups[index :: len(caps)], cap)
        return self._replace(summaries=groups)

    def of_values(self, test: MomentTest, values: Sequence[Ints]) -> "_core.Inference":
        """The contrast, with each term's answers replaced by these whole values."""
        least, tables = min(own.min() for own in values), []
        for term, own in zip(test.terms, values, strict=True):
            counts = self.tables[term.cell]._frequencies
            tables.append(np.bincount(own[: len(counts)] - least, counts).astype(np.int64))
        return _core.estimate(tables, test._replace(terms=_renumbered(test.terms)), 0.0)

    def estimate(self, test: MomentTest, null: float = 0.0) -> "_core.Inference":
        groups = [self._group(term.cell) for term in test.terms]
        return _core.estimate(groups, test._replace(terms=_renumbered(test.terms)), null)

    def with_share(
        self, test: MomentTest, share: "Share", coefficient: float, null: float = 0.0
    ) -> "_core.Inference":
        """The contrast plus a multiple of a share that is independent of it."""
        size, mean = len(share.said), share.said.mean()
        # A share's variance is known from its mean, so no degree of freedom is taken for it.
        variance = mean * (1 - mean) * (size - 1) / size
        summary = {"size": size, "mean": mean, "variance": variance, "df_penalty": 1.0}
        groups: list[Any] = [self._group(term.cell) for term in test.terms]
        groups.append(summary | {"third_moment": variance * (1 - 2 * mean)})
        return _core.estimate(groups, test._replace(terms=_extended(test, coefficient)), null)

    def homogeneity(self, test: HomogeneityTest) -> "_core.ChiSquared":
        count = len(self.summaries or self.tables)
        return _core.homogeneity(list(map(self._group, range(count))), test)

    def of_pairs(self, population: int, coefficients: Sequence[float]) -> "_core.Inference":
        """The first group's mean of a combination of the two answers, less the second's."""
        first, second = self.pairs[population :: len(self.pairs) // 2]
        return _core.pair_contrast(first, second, coefficients)

    def gaps(self, cells: tuple[int, int], tops: tuple[Ints, Ints]) -> Gaps:
        first, second = (self.tables[cell] for cell in cells)
        gap = first._at_most(tops[0]) / first.size - second._at_most(tops[1]) / second.size
        return Gaps(gap, 1 / first.size + 1 / second.size)


@dataclasses.dataclass(frozen=True, eq=False)
class Sampled:
    """Respondents with a sampling design, be it linearised or by replicate weights."""

    sampling: Sampling
    answers: Floats
    rows: Sequence[Ints]
    """Each group's, as are the `names`."""
    names: Sequence[str]
    blends: Sequence["_core.Blend"] = ()
    """In the double design, one for each population. The weights need no design to be found."""
    caps: Sequence[int | None] = ()
    """Each population's, if the means are to give the prevalence among those below them."""

    @cached_property
    def cells(self) -> list[_core.WeightedCell]:
        sampling = self.sampling
        # Each cell keeps the covariance of its replicates.
        count = len(sampling.units.scales) if isinstance(sampling.units, ReplicateWeights) else 0
        if len(self.rows) * count * count > MAX_REPLICATE_CELLS:
            raise InputError(
                f"{len(self.rows):,} groups are too many for {count:,} replicates; analyse fewer "
                "populations at a time"
            )
        return list(map(sampling.cell, self.rows, self.names))

    @cached_property
    def means(self) -> list[_core.WeightedMean]:
        if not self.blends:
            pairs = zip(self.cells, self.rows, strict=True)
            means = [cell.mean(self.answers[rows]) for cell, rows in pairs]
            for index, cap in enumerate(self.caps):
                if cap is not None:
                    own = slice(index, None, len(self.caps))
                    answers = [self.answers[rows] for rows in self.rows[own]]
                    means[own] = _core.sampled_below_cap(means[own], answers, cap)
            return means
        return [
            self._combined(group, (blend["weight"], blend["weight"] - 1), blend["inflation"])
            for group, blend in enumerate([*self.blends] * 2)
        ]

    def below_caps(self, caps: Sequence[int | None]) -> "Sampled":
        found = dataclasses.replace(self, caps=caps)
        vars(found)["cells"] = self.cells
        return found

    def of_values(self, test: MomentTest, values: Sequence[Ints]) -> "_core.Inference":
        means = []
        for (cell, *_), own in zip(test.terms, values, strict=True):
            replaced = own[self.answers[self.rows[cell]].astype(np.int64)]
            means.append(self.cells[cell].mean(replaced.astype(np.float64)))
        return _contrast(means, _renumbered(test.terms), test.statistic, 0.0)

    def _combined(
        self, group: int, coefficients: Sequence[float], inflation: float
    ) -> _core.WeightedMean:
        columns = [self.answers[self.rows[group], column] for column in (0, 1)]
        return self.cells[group].combined_mean(columns, coefficients, inflation)

    def moments(self, cell: int) -> tuple[float, float]:
        return self.means[cell].value, self.means[cell].variance

    def estimate(self, test: MomentTest, null: float = 0.0) -> "_core.Inference":
        means = [self.means[term.cell] for term in test.terms]
        return _contrast(means, _renumbered(test.terms), test.statistic, null)

    def with_share(
        self, test: MomentTest, share: "Share", coefficient: float, null: float = 0.0
    ) -> "_core.Inference":
        """The contrast plus a multiple of a share, which may be of the same respondents."""
        mean = self.sampling.cell(share.rows, share.name).mean(share.said)
        means = [*(self.means[term.cell] for term in test.terms), mean]
        return _contrast(means, _extended(test, coefficient), test.statistic, null)

    def of_pairs(self, population: int, coefficients: Sequence[float]) -> "_core.Inference":
        groups = population, population + len(self.blends)
        totals = [self._combined(group, coefficients, 1) for group in groups]
        return _contrast(totals, GAP, _core.Statistic.Corrected, 0.0)

    def homogeneity(self, test: HomogeneityTest) -> "_core.ChiSquared":
        return _core.sampled_homogeneity(self.means, test)

    def gaps(self, cells: tuple[int, int], tops: tuple[Ints, Ints]) -> Gaps:
        """Clusters may raise a gap's variance, but their own noise is not allowed to lower it."""
        shares = []
        for cell, top in zip(cells, tops, strict=True):
            answers, mean = self.answers[self.rows[cell]], self.cells[cell].mean
            by_top = {k: mean((answers <= k).astype(np.float64)) for k in set(top.tolist())}
            shares.append([by_top[k] for k in top.tolist()])
        gaps, effects = [], []
        for pair in zip(*shares, strict=True):
            found = _core.sampled_contrast(pair, GAP, True, 0.0)
            actual, independent = found["estimate"]["test_variance"], found["working_variance"]
            gaps.append(found["estimate"]["value"])
            effects.append(actual / independent if actual > independent > 0 else 1.0)
        scale = sum(1 / self.cells[cell].effective_size for cell in cells)
        return Gaps(np.array(gaps), scale * np.array(effects))


def among(
    sampling: Sampling, answers: Floats, rows: Sequence[Ints], names: Sequence[str]
) -> Independent | Sampled:
    """For groups that are made of these `rows`, which may be any of the respondents."""
    paired = answers.ndim == 2
    for name, each in zip(names, rows, strict=True):
        if len(each) < 2 + paired or np.isfinite(answers[each]).sum(axis=0).min() < 2:
            raise InputError(f"{name} has too few respondents for a variance")
    found = blends([PairCounts(answers[each]) for each in rows]) if paired else []
    if sampling.features:
        return Sampled(sampling, answers, rows, names, found)
    return Independent([] if paired else [Counts(answers[each]) for each in rows], blended(found))


def blended(blends: Sequence["_core.Blend"]) -> list["_core.GroupMoments"]:
    """In the order of the groups."""
    return [blend["groups"][arm] for arm in (0, 1) for blend in blends]


def _contrast(
    means: Sequence[_core.WeightedMean],
    terms: Sequence[Term],
    statistic: _core.Statistic,
    null: float,
) -> "_core.Inference":
    return _core.sampled_contrast(means, terms, statistic == _core.Statistic.Corrected, null)[
        "estimate"
    ]


def _extended(test: MomentTest, coefficient: float) -> list[Term]:
    """With one more cell, which answers a question of its own."""
    question = max(term.question for term in test.terms) + 1
    return [*_renumbered(test.terms), Term(len(test.terms), coefficient, question)]


def _renumbered(terms: Sequence[Term]) -> list[Term]:
    """For a list of just these terms' cells, which spares passing those of a thousand others."""
    return [Term(index, term.coefficient, term.question) for index, term in enumerate(terms)]
