"""The sample that a target needs, and the difference that a sample can detect."""

import dataclasses

import numpy as np

from .._checks import number, proportion
from .._errors import InputError
from .._model.design import MAX_TOTAL, Design, as_design
from .._names import Alternative, PlannedMethod
from .._types import Label, PerPopulation
from .formula import Formula
from .goal import Goal
from .plan import Plan


def sample_size(
    design: Design,
    *,
    power: float | None = None,
    margin: float | None = None,
    prevalence_margin: float | None = None,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> Plan:
    """The smallest whole groups, in the design's proportions, that meet every target given.

    Parameters
    ----------
    power
        Of the test that `method` names, as in `power`. With no target at all, it is 0.8.
    margin, prevalence_margin
        The largest margin of error, at the level 1 − `alpha`, for the difference and for each
        prevalence.
    response_rate
        The share of those approached who answer. The groups count everyone approached.
    design_effect
        How much the sampling design multiplies the variance.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> ic.sample_size(design, power=0.8).n_total
    6674
    """
    formula = Formula.of(design, method, alpha, alternative, population, baseline)
    goal = Goal.of(
        design, formula, (power, margin, prevalence_margin), response_rate, design_effect
    )
    return Plan._of(goal, goal.smallest(design._fractions))


def detectable_difference(
    design: Design,
    n_total: int,
    *,
    power: float = 0.8,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> float:
    """The smallest difference from the baseline's prevalence that `n_total` people detect.

    Its sign is that of the alternative, or else of the design's own difference.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.detectable_difference(design, 2000), 3)
    0.184
    """
    from scipy.optimize import brentq

    formula = Formula.of(as_design(design), method, alpha, alternative, population, baseline)
    if formula.of_all:
        raise InputError(
            "a detectable difference is between two populations; choose another method"
        )
    if proportion("power", power, ends=False) <= formula.alpha:
        raise InputError(f"power must exceed alpha, {formula.alpha:g}, not {power:g}")
    goal = Goal.of(design, formula, None, response_rate, design_effect)
    sizes = goal.effective(number("n_total", n_total, 1, MAX_TOTAL) * design._fractions[:, None])
    design._require_enough(n_total, sizes[:, 0].tolist())
    difference, test = formula.effect(design), formula.test
    start = design._prevalence[test.quantity.population] - difference
    end = 1.0 if (test.side or difference) >= 0 else 0.0

    def excess(prevalence: float) -> float:
        values = list(design._prevalence)
        values[test.quantity.population] = float(np.clip(prevalence, 1e-12, 1 - 1e-12))
        return (
            float(formula.power(dataclasses.replace(design, _prevalence=tuple(values)), sizes)[0])
            - power
        )

    if excess(end) < 0:
        raise InputError(
            f"n_total={n_total:,} is too few: even a prevalence of {end:g} against {start:g} gives "
            f"a power of only {excess(end) + power:.2f}"
        )
    return 0.0 if excess(start) >= 0 else float(brentq(excess, start, end, xtol=1e-12)) - start
