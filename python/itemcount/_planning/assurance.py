"""Allows for the sampling error of a pilot, from which the neutral variance was estimated."""

import math

import numpy as np
from scipy import special

from .._base.types import Floats
from .._model.paired import pilot_of
from .._model.pilot import PilotPrecision
from .goal import Goal

LEVELS = 64
MOST_FOR_THE_MEAN = 20


def pilots(goal: Goal, sizes: Floats) -> dict[PilotPrecision, float]:
    """Maps each pilot to the share of the estimate's variance that was estimated from it."""
    scenario = goal.scenario.each_item[0]
    if not any(pilot_of(truth.neutral) for truth in scenario.truths.values()):
        return {}
    groups = scenario.groups
    test = goal.formula.test
    if not (goal.is_for_every_prevalence or goal.formula.is_homogeneity or test.several):
        groups = list(goal.formula.contrast(scenario))
    without_trait = scenario.with_prevalences(dict.fromkeys(scenario.layout.populations, 0.0))
    weights = 1 / scenario.effective_sizes(sizes[:, None])[scenario.rows(groups), 0]
    neutral, total = (one.ideal_cumulants(groups)[0] for one in (without_trait, scenario))
    shares: dict[PilotPrecision, float] = {}
    for group, share in zip(groups, neutral * weights / (total @ weights), strict=True):
        if pilot := pilot_of(scenario.truths[group].neutral):
            shares[pilot] = shares.get(pilot, 0) + share
    return shares


def factor(shares: dict[PilotPrecision, float], level: float) -> float:
    """The quantile, at this `level`, of the required sample size divided by the planned one.

    With several pilots, each one's distance from its median is treated as an independent error
    (Zou and Donner 2008).
    """
    z = float(special.ndtri(level))
    middle = sum(share * (pilot.factor(0) - 1) for pilot, share in shares.items())
    gaps = [share * (pilot.factor(z) - pilot.factor(0)) for pilot, share in shares.items()]
    return 1 + middle + math.copysign(float(np.linalg.norm(gaps)), z)


def _likely_factors(shares: dict[PilotPrecision, float]) -> Floats:
    """Equally likely values of the ratio of the true variance to the variance in the plan."""
    return np.array([factor(shares, level) for level in (np.arange(LEVELS) + 0.5) / LEVELS])


def mean_power(goal: Goal, sizes: Floats, shares: dict[PilotPrecision, float]) -> float:
    """The power by the formula, averaged over the pilots' uncertainty about the variance."""
    return float(_mean_powers(goal, sizes, _likely_factors(shares), np.ones(1))[0])


def _mean_powers(goal: Goal, sizes: Floats, factors: Floats, scales: Floats) -> Floats:
    """The mean power when the groups are multiplied by each of the `scales`.

    Multiplying the variance by a factor is treated as dividing the sample size by that factor.
    """
    effective = np.divide.outer(scales, factors)
    grid = np.geomspace(effective.min(), effective.max(), 128)
    groups = np.maximum(np.multiply.outer(sizes, grid), goal.least[:, None])
    powers: Floats = np.interp(effective, grid, goal.with_levels_at(sizes).power_of(groups)).mean(
        axis=1
    )
    return powers


def factor_for_the_mean(
    goal: Goal, sizes: Floats, shares: dict[PilotPrecision, float], power: float
) -> float:
    """The factor by which the groups must grow to meet the targets on average.

    The given `sizes` meet the targets, with this `power`, if the pilots' variances are exact.
    """
    factors, needed = _likely_factors(shares), [1.0]
    slack = goal._replace(power=None).slack(sizes[:, None])
    if slack.size:
        needed.append(np.sqrt(factors).mean() ** 2 * np.exp(-2 * slack.min()))
    if goal.power is not None:
        # If the power was simulated, we assume that the formula's error stays the same.
        target = goal.power + goal.power_of(sizes[:, None])[0] - power
        scales = np.geomspace(1, MOST_FOR_THE_MEAN, 256)
        needed.append(np.interp(target, _mean_powers(goal, sizes, factors, scales), scales))
    return float(max(needed))
