"""Checks a plan by simulation, with a fixed seed, where the power formula may be inaccurate."""

import math

import numpy as np
from scipy import special

from .._analysis.estimate import critical_value
from .._analysis.methods import RESTRICTED, RESTRICTED_SHARED
from .._base.errors import InputError
from .._base.types import Floats
from .._design.scenario import Scenario
from .._model.layout import Quantity
from .._model.paired import first_of
from .._simulation.power import SimulatedPower, power_studies, simulated_test, weakest
from .._simulation.runner import run
from .goal import Goal
from .power import PowerFormula
from .sampling_distribution import ContrastGroups, sampling_distribution

SEED = 0
REPLICATES, REPLICATES_IN_CLUSTERS = 2**17, 40_000
"""At a power of 0.8 their Monte Carlo errors are 0.001 and 0.002."""
MOST_SHORT, MOST_OVER = 0.002, 0.01
"""The formula's power is kept if the simulated power is at most this far below or above it."""
CLOSE = 0.004
"""The search for a sample size stops when the power exceeds its target by less than this."""


def simulated(goal: Goal, sizes: Floats, replicates: int, seed: int) -> SimulatedPower:
    """The simulated power of these groups. With several items it is the lowest power."""
    formula, scenario = goal.formula, goal.scenario.with_shares(sizes)
    is_of_all = formula.test.several or formula.test.method in ("homogeneity", "pairwise")
    population, baseline = (None, None) if is_of_all else formula.test.quantity[:2]
    test = simulated_test(
        scenario,
        formula.test.method,
        alternative=formula.test.alternative,
        population=population,
        baseline=baseline,
    )
    planned = power_studies(
        scenario.each_item, int(sizes.sum()), test, formula.alpha, replicates, seed
    )
    return weakest(run(planned))


def true_power(goal: Goal, sizes: Floats) -> float | None:
    """The simulated power, or None if the formula is accurate enough."""
    if not any(_may_miss(scenario, formula, sizes[:, None]) for scenario, formula in goal.tests):
        return None
    power = _simulated_power(goal, sizes)
    return None if -MOST_SHORT <= power - goal.power_of(sizes[:, None])[0] <= MOST_OVER else power


def _simulated_power(goal: Goal, sizes: Floats) -> float:
    is_by_person = goal.scenario.sampling or goal.formula.test.method == "direct-gap"
    replicates = REPLICATES_IN_CLUSTERS if is_by_person else REPLICATES
    try:
        return simulated(goal, sizes, replicates, SEED).power
    except InputError as error:
        raise InputError(
            "the power formula may be inaccurate for this plan, and the plan cannot be checked by "
            f"simulation: {error}"
        ) from None


def resized(goal: Goal, start: Floats, power: float, target: float) -> tuple[Floats, float]:
    """The smallest groups in these proportions that reach the target, and their simulated power.

    The search begins at the sizes `start`, whose simulated power is `power`.
    """
    margins, known = goal._replace(power=None), {start.tobytes(): power}
    z = critical_value(goal.formula.alpha, goal.formula.test.side)
    aim = z + special.ndtri(min(target + CLOSE / 2, (1 + target) / 2))
    too_small, enough, scale = 0.0, math.inf, 1.0
    while enough > too_small * 1.002:
        sizes, power = goal.scenario.rounded_up(scale * start[:, None])[:, 0], 0.0
        if (margins.slack(sizes[:, None]) >= 0).all():
            if sizes.tobytes() not in known:
                known[sizes.tobytes()] = _simulated_power(goal, sizes)
            power = known[sizes.tobytes()]
        if power < target:
            too_small = scale
        else:
            enough, best = scale, (sizes, power)
            if power < target + CLOSE or np.array_equal(sizes, goal.least_groups):
                break
        # The power's normal quantile grows with the square root of the sample size.
        reached = max(z + special.ndtri(np.clip(power, 1e-6, 1 - 1e-6)), 1e-6)
        step = (aim / reached) ** 2
        scale *= np.clip(step, 1.003, 4) if power < target else np.clip(step, 0.5, 0.997)
        if not too_small < scale < enough:
            scale = math.sqrt(too_small * enough)
    return best


def _may_miss(scenario: Scenario, formula: PowerFormula, sizes: Floats) -> bool:
    """Whether the formula's power may be wrong by 0.01. The limits were found by simulation."""
    test, layout = formula.test, scenario.layout
    quantities = [test.quantity]
    if formula.is_homogeneity:
        first, *others = layout.populations
        quantities = [Quantity(label, first) for label in others]
    contrasts = list(map(scenario.contrast, quantities))
    groups = list(dict.fromkeys(group for contrast in contrasts for group in contrast))
    variance, third = scenario.cumulants(groups, sizes)
    n = scenario.effective_sizes(sizes)[scenario.rows(groups), 0]
    # The sum of the groups' absolute skewnesses, on the scale of the whole estimate. They may
    # cancel in the estimate, but each of them still makes its standard error more variable.
    total_skewness = (abs(third) / n**2).sum() / (variance / n).sum() ** 1.5
    distributions = [sampling_distribution(scenario, sizes, contrast) for contrast in contrasts]
    skewness = max(abs(estimate.skewness[0]) for estimate in distributions)
    # The formulas of the t tests allow for skewness; the others do not.
    most_total_skewness, most_skewed = (0.15, 0.06) if test.procedure.uses_t else (0.025, 0.01)
    fewest = 200 if layout.is_capped else 50 if formula.is_homogeneity else 30
    if n.min() < fewest or total_skewness > most_total_skewness or skewness > most_skewed:
        return True
    if test.procedure is RESTRICTED_SHARED:
        return not scenario.is_ideal or bool(
            scenario.truth(test.quantity) ** 2 > 0.05 * variance.min()
        )
    if test.procedure is RESTRICTED:
        neutrals = (first_of(truth.neutral) for truth in scenario.truths.values())
        return not scenario.is_ideal or any(x.variance < x.mean for x in neutrals)
    if not scenario.sampling:
        return False
    if any(np.max(estimate.inverse_df) > 1 / 100 for estimate in distributions):
        return True
    if not formula.is_homogeneity:
        return False
    # The formula for homogeneity weights the populations as if their design effects were equal.
    effects = [
        sampling_distribution(scenario, sizes, contrast).variance
        / ContrastGroups.from_scenario(scenario, sizes, contrast).moments()[0]
        for contrast in layout.levels(scenario.item)
    ]
    return bool(np.max(effects) > 1.15 * np.min(effects))
