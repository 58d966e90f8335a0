"""The power of each test by formula, from the sampling distribution of its estimate."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from .._analysis.estimate import critical_value
from .._analysis.methods import Test
from .._base.checks import choice, flag, numbers, proportion, show
from .._base.choices import PLANNED_METHODS, SIMULATED_METHODS, Alternative, PlannedMethod
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design, scenario_of
from .._design.fieldwork import Fieldwork
from .._design.scenario import MAX_TOTAL, Scenario
from .._model.layout import Contrast, Quantity
from .holm import effective_levels
from .sampling_distribution import (
    ContrastGroups,
    SamplingDistribution,
    sampling_distribution,
    variance_of,
    within,
)


class PowerFormula(NamedTuple):
    test: Test
    alpha: float
    far_tail: bool = True
    """Whether a rejection in the wrong direction counts."""
    levels: Mapping[tuple[Label, Quantity], float] | None = None
    """The level of each item's and pair's test under Holm's method, if a search has fixed it."""

    @classmethod
    def from_options(
        cls,
        scenario: Scenario,
        method: str,
        alpha: float,
        alternative: Alternative,
        population: Label,
        baseline: Label,
    ) -> PowerFormula:
        if choice("method", method, SIMULATED_METHODS) not in PLANNED_METHODS:
            raise InputError(
                f"the {method} test has no closed-form power; use simulate_power instead"
            )
        test = Test.from_options(
            scenario.features,
            method,
            population=population,
            baseline=baseline,
            alternative=alternative,
        )
        return cls(test, proportion("alpha", alpha, ends=False))

    @property
    def is_homogeneity(self) -> bool:
        return self.test.method == "homogeneity"

    def contrast(self, scenario: Scenario) -> Contrast:
        return scenario.contrast(self.test.quantity)

    def effect(self, scenario: Scenario) -> float:
        """The effect that the test should detect, as it appears in one item's reported answers."""
        if self.is_homogeneity:
            return float(
                np.ptp(list(map(scenario.expected, scenario.layout.levels(scenario.item))))
            )
        return scenario.expected(self.contrast(scenario))

    def each_test(self, scenario: Scenario) -> list[tuple[Scenario, PowerFormula]]:
        """The single tests that must all reach the power, each with the scenario of its item."""
        test, items = self.test, scenario.each_item
        if test.method == "direct-gap":
            gaps = [self._replace(test=test.of(gap)) for gap in test.quantities]
            return [(one.less_direct, formula) for one in items for formula in gaps]
        if not test.several:
            return [(one, self) for one in items]
        tests, strictest = [], self.alpha / len(test.several)
        for one in items:
            for pair in filter(one.truth, test.several):
                level = (self.levels or {}).get((one.item, pair), strictest)
                tests.append((one, PowerFormula(test.of(pair), level, self.far_tail)))
            if not any(map(one.truth, test.several)):
                tests.append((one, self._replace(test=test.of(test.quantity))))
        return tests

    @property
    def is_holm(self) -> bool:
        return self.test.method == "pairwise" and bool(self.test.several)

    def with_levels_at(self, scenario: Scenario, sizes: Floats) -> PowerFormula:
        """This formula, with the effective levels of Holm's method at these group sizes."""
        if not self.is_holm:
            return self
        levels: dict[tuple[Label, Quantity], float] = {}
        for one in scenario.each_item:
            contrasts = one.layout.levels(one.item)
            means = np.array(list(map(one.expected, contrasts)))
            variances = np.array([variance_of(one, sizes, contrast) for contrast in contrasts])
            by_pair = zip(
                self.test.several,
                effective_levels(means, variances + 1e-30, self.alpha),
                strict=True,
            )
            levels |= {(one.item, pair): float(level) for pair, level in by_pair}
        return self._replace(levels=levels)

    def power(self, scenario: Scenario, sizes: Floats) -> Floats:
        """The power for each column of `sizes`. With several tests it is the lowest power."""
        if self.is_holm and self.levels is None:
            plans = (
                self.with_levels_at(scenario, plan).power(scenario, plan[:, None])
                for plan in sizes.T
            )
            return np.array([power for (power,) in plans])
        powers = (formula.power_of_item(one, sizes) for one, formula in self.each_test(scenario))
        least: Floats = functools.reduce(np.minimum, powers)
        return least

    def power_of_item(self, scenario: Scenario, sizes: Floats) -> Floats:
        if self.is_homogeneity:
            return _homogeneity(scenario, sizes, self.alpha)
        return self.power_at(self.effect(scenario), self.distribution(scenario, sizes))

    def distribution(self, scenario: Scenario, sizes: Floats) -> SamplingDistribution:
        return sampling_distribution(scenario, sizes, self.contrast(scenario), self.test.procedure)

    def power_at(self, difference: float, estimate: SamplingDistribution) -> Floats:
        """The paper's equations (4), (8), (17) and (21), and their counterpart for the t tests.

        A t test loses about as much power as z²/2 fewer observations would cost (Guenther 1981).
        Its power also includes the first Edgeworth term, which allows for the skewness of the
        estimate and for the covariance between the estimate and its standard error.
        """
        z = critical_value(self.alpha, self.test.side)
        shift = difference / np.sqrt(estimate.variance * (1 + z * z / 2 * estimate.inverse_df))
        threshold = z * np.sqrt(estimate.test_variance / estimate.variance)

        def tail(sign: float) -> Floats:
            gap = threshold - sign * shift
            if self.test.procedure.uses_t:
                near = within(3, gap)
                term = (
                    estimate.skewness * (near * near - 1) / 6
                    - estimate.covariance_with_variance * (z / 2) * near
                )
                gap = gap - sign * (term + estimate.corrected_skewness * ((2 * z * z + 1) / 6))
            chance: Floats = special.ndtr(-gap)
            return chance

        if self.test.side:
            return tail(self.test.side)
        side = 1 if difference >= 0 else -1
        return np.minimum(tail(side) + tail(-side), 1) if self.far_tail else tail(side)


def _homogeneity(scenario: Scenario, sizes: Floats, alpha: float) -> Floats:
    """The power of the test of homogeneity, from the noncentral chi-squared distribution.

    Each population's distance from the mean is reduced for its degrees of freedom, as in a t test.
    """
    contrasts = scenario.layout.levels(scenario.item)
    levels = [ContrastGroups.from_scenario(scenario, sizes, contrast) for contrast in contrasts]
    between, prevalence = (
        len(levels) - 1,
        np.array(list(map(scenario.expected, contrasts)))[:, None],
    )
    precision = 1 / np.array([(1 / groups.size).sum(axis=0) for groups in levels])
    if len(scenario.layout.questions) > 1:
        precision /= [groups.variance @ groups.size / groups.size.sum(axis=0) for groups in levels]
    share = precision / precision.sum(axis=0)
    distributions = [sampling_distribution(scenario, sizes, contrast) for contrast in contrasts]

    def of_gaps(values: Floats, power: int) -> Floats:
        """Σ coefficient^power × value, for each population minus the weighted mean."""
        weighted = share**power * values
        total: Floats = (1 - share) ** power * values + np.maximum(
            weighted.sum(axis=0) - weighted, 0
        )
        return total

    variance = of_gaps(np.array([level.variance for level in distributions]), 2) + 1e-100
    df_terms = of_gaps(
        np.array([level.inverse_df * level.variance**2 for level in distributions]), 4
    )
    critical = special.chdtri(between, alpha)
    lost = 1 + max(critical - between + 1, 0) / 2 * df_terms / variance**2
    gaps = prevalence - (share * prevalence).sum(axis=0)
    shift = ((1 - share) * gaps**2 / (variance * lost)).sum(axis=0)
    # SciPy's routine fails for a noncentrality far beyond the point where the power is one.
    certain = (np.sqrt(critical) + 10) ** 2
    missed = special.chndtr(critical, between, np.clip(shift, 1e-12, certain))
    power: Floats = np.where(shift < certain, np.maximum(1 - missed, alpha), 1.0)
    return power


@overload
def power(
    design: Design,
    n_total: float,
    *,
    method: PlannedMethod = ...,
    alpha: float = ...,
    alternative: Alternative = ...,
    far_tail: bool = ...,
    population: Label = ...,
    baseline: Label = ...,
    fieldwork: Fieldwork | None = ...,
    response_rate: PerPopulation[float] = ...,
    design_effect: float = ...,
) -> float: ...
@overload
def power(
    design: Design,
    n_total: NDArray[Any] | list[int] | range,
    *,
    method: PlannedMethod = ...,
    alpha: float = ...,
    alternative: Alternative = ...,
    far_tail: bool = ...,
    population: Label = ...,
    baseline: Label = ...,
    fieldwork: Fieldwork | None = ...,
    response_rate: PerPopulation[float] = ...,
    design_effect: float = ...,
) -> Floats: ...
@documented()
def power(
    design: Design,
    n_total: ArrayLike,
    *,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    far_tail: bool = True,
    population: Label = None,
    baseline: Label = None,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> float | Floats:
    """Computes the power of a test by formula, for one sample size or for an array of them.

    The power is the probability that the test rejects the null hypothesis, if the design's
    prevalences are the true ones. With several sensitive items, the lowest power is returned.

    Parameters
    ----------
    n_total
        The number of people approached in all groups together, or an array of such numbers.
    method
        The test. `"corrected"`, `"t"` and `"restricted"` are the tests of `compare`. With one
        population, they test whether its prevalence is zero. `"homogeneity"` tests whether all the
        prevalences are equal. `"pairwise"` tests every pair of populations with Holm's adjustment,
        and gives the lowest power among the pairs that differ. `"direct-gap"` tests whether a
        direct question gives a lower prevalence than the item count. It does so in the named
        `population`, or by default in the population where the power is lowest.
    far_tail
        Whether a rejection in the wrong direction counts towards the power. The tables of Kowalczyk
        and Wieczorkowski do not count it.

    Returns
    -------
    float or array
        The power for each sample size.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.power(design, 4000, method="restricted", far_tail=False), 3)
    0.582
    """
    scenario = scenario_of(design, fieldwork, response_rate, design_effect)
    formula = PowerFormula.from_options(scenario, method, alpha, alternative, population, baseline)
    formula = formula._replace(far_tail=flag("far_tail", far_tail))
    totals = _checked_totals(scenario, n_total)
    powers = formula.power(scenario, np.multiply.outer(scenario.fractions, totals.ravel()))
    return powers.reshape(totals.shape) if totals.ndim else float(powers[0])


def _checked_totals(scenario: Scenario, n_total: ArrayLike) -> Floats:
    totals = numbers("n_total", n_total)
    if totals.max(initial=0) > MAX_TOTAL:
        raise InputError(f"n_total must be at most {MAX_TOTAL:,}, not {show(totals.max())}")
    if totals.size:
        scenario.require_enough(totals.min(), totals.min() * scenario.fractions)
    return totals.astype(np.float64, copy=False)
