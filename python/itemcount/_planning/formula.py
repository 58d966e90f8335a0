"""The chance that a test rejects, from the distribution of its estimate."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from .._analysis.estimate import critical_value
from .._analysis.methods import HOMOGENEITY, METHODS, Test
from .._base.checks import choice, proportion
from .._base.choices import PLANNED_METHODS, SIMULATED_METHODS, Alternative
from .._base.core_arguments import Term
from .._base.errors import InputError
from .._base.types import Floats, Label
from .._design.design import InField
from .spread import Cells, Spread, spread_of


class Formula(NamedTuple):
    test: Test
    alpha: float
    far_tail: bool = True

    @classmethod
    def of(
        cls,
        field: InField,
        method: str,
        alpha: float,
        alternative: Alternative,
        population: Label,
        baseline: Label,
    ) -> "Formula":
        layout = field.layout.of_one_item
        if choice("method", method, SIMULATED_METHODS) not in PLANNED_METHODS:
            raise InputError(f"the {method} test has no closed-form power; use simulate_power")
        test = Test.of(
            layout, method, population=population, baseline=baseline, alternative=alternative
        )
        return cls(test, proportion("alpha", alpha, ends=False)).on(field)

    def on(self, field: InField) -> "Formula":
        """For the same design, in this fieldwork."""
        field.require_moments()
        if not self.honours_sampling:
            field.require_simple(f"method={self.test.method!r}")
            field.layout.require_uncapped("the restricted test")
        return self._replace(test=self.test._replace(layout=field.layout.of_one_item))

    @property
    def honours_sampling(self) -> bool:
        return not METHODS[self.test.method].takes_family

    @property
    def of_all(self) -> bool:
        """Whether it tests all populations at once."""
        return self.test.procedure is HOMOGENEITY

    @property
    def terms(self) -> list[Term]:
        return self.test.layout.contrast(self.test.quantity)

    def effect(self, field: InField) -> float:
        """What there is to detect in one item's answers."""
        if self.of_all:
            return float(np.ptp([field.expected(terms) for terms in self.test.layout.levels()]))
        return field.expected(self.terms)

    def power(self, field: InField, sizes: Floats) -> Floats:
        """The power for groups of `sizes`, which has one row for each group.

        With several items it is that of the weakest.
        """
        least: Floats = functools.reduce(
            np.minimum, (self.of_item(own, sizes) for own in field.each_item)
        )
        return least

    def of_item(self, field: InField, sizes: Floats) -> Floats:
        if self.of_all:
            return _homogeneity(field, sizes, self.alpha)
        return self.at(self.effect(field), self.spread(field, sizes))

    def spread(self, field: InField, sizes: Floats) -> Spread:
        return spread_of(field, sizes, self.terms, self.test.procedure)

    def at(self, difference: float, found: Spread) -> Floats:
        """(4), (8), (17) and (21), and their counterpart for the t tests.

        A t test loses what z²/2 fewer degrees of freedom would cost (Guenther 1981), and its power
        takes the first Edgeworth term, for the skewness of the estimate and of its standard error.
        """
        z = critical_value(self.alpha, self.test.side)
        shift = difference / np.sqrt(found.actual * (1 + z * z / 2 * found.inverse_df))
        threshold = z * np.sqrt(found.null / found.actual)

        def tail(sign: float) -> Floats:
            gap = threshold - sign * shift
            if self.test.procedure.uses_t:
                near = np.clip(gap, -3, 3)
                term = found.skewness * (near * near - 1) / 6 - found.coupling * (z / 2) * near
                gap = gap - sign * (term + found.correction * ((2 * z * z + 1) / 6))
            chance: Floats = special.ndtr(-gap)
            return chance

        if self.test.side:
            return tail(self.test.side)
        side = 1 if difference >= 0 else -1
        return np.minimum(tail(side) + tail(-side), 1) if self.far_tail else tail(side)


def _homogeneity(field: InField, sizes: Floats, alpha: float) -> Floats:
    """From the noncentral chi-squared distribution, each gap shrunk as in a t test."""
    contrasts = field.layout.of_one_item.levels()
    levels = [Cells.of(field, sizes, terms) for terms in contrasts]
    between, prevalence = len(levels) - 1, np.array(list(map(field.expected, contrasts)))[:, None]
    precision = 1 / np.array([(1 / cells.size).sum(axis=0) for cells in levels])
    if field.layout.questions > 1:
        precision /= [cells.variance @ cells.size / cells.size.sum(axis=0) for cells in levels]
    share = precision / precision.sum(axis=0)
    own = [spread_of(field, sizes, terms) for terms in contrasts]

    def of_gaps(values: Floats, power: int) -> Floats:
        """Σ coefficient^power × value, for each population less the weighted mean."""
        weighted = share**power * values
        total: Floats = (1 - share) ** power * values + np.maximum(
            weighted.sum(axis=0) - weighted, 0
        )
        return total

    variance = of_gaps(np.array([level.actual for level in own]), 2) + 1e-100
    spread = of_gaps(np.array([level.inverse_df * level.actual**2 for level in own]), 4)
    critical = special.chdtri(between, alpha)
    lost = 1 + max(critical - between + 1, 0) / 2 * spread / variance**2
    gaps = prevalence - (share * prevalence).sum(axis=0)
    shift = ((1 - share) * gaps**2 / (variance * lost)).sum(axis=0)
    # SciPy's routine gives up on a shift far past the point where the power reaches one.
    certain = (np.sqrt(critical) + 10) ** 2
    missed = special.chndtr(critical, between, np.clip(shift, 1e-12, certain))
    found: Floats = np.where(shift < certain, np.maximum(1 - missed, alpha), 1.0)
    return found
