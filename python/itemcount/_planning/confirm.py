"""Where the formula may miss a plan's power, the plan is simulated, always with the same seed."""

import math

import numpy as np
from scipy import special

from .._analysis.estimate import critical_value
from .._analysis.methods import RESTRICTED, RESTRICTED_SHARED
from .._base.core_arguments import Quantity
from .._base.errors import InputError
from .._base.types import Floats
from .._design.clustered import Clustered
from .._design.design import InField
from .._simulation.power import SimulatedPower, power_study, simulated_test, weakest
from .formula import Formula
from .goal import Goal
from .spread import Cells, spread_of

SEED = 0
REPLICATES, IN_CLUSTERS = 2**17, 40_000
"""At a power of 0.8 their Monte Carlo errors are 0.001 and 0.002."""
SHORT, OVER = 0.002, 0.01
"""The formula stands if the simulated power is no further below it, or above it."""
CLOSE = 0.004
"""A search ends at a power that is no further above its target."""


def simulated(goal: Goal, sizes: Floats, replicates: int, seed: int) -> SimulatedPower:
    """With several items, that of the weakest."""
    formula, field = goal.formula, goal.field.of(_shares=tuple(sizes.tolist()))
    test = formula.test
    population, baseline = (None, None) if formula.of_all else test.layout.labels(test.quantity)
    test = simulated_test(
        field, test.method, alternative=test.alternative, population=population, baseline=baseline
    )
    return weakest(
        [
            power_study(own, int(sizes.sum()), test, formula.alpha, replicates, seed)
            for own in field.each_item
        ]
    )


def true_power(goal: Goal, sizes: Floats) -> float | None:
    """The simulated power, or None where the formula's stands."""
    if not any(_may_miss(field, goal.formula, sizes[:, None]) for field in goal.field.each_item):
        return None
    power = _simulated_power(goal, sizes)
    return None if -SHORT <= power - goal.power_of(sizes[:, None])[0] <= OVER else power


def _simulated_power(goal: Goal, sizes: Floats) -> float:
    replicates = IN_CLUSTERS if isinstance(goal.field, Clustered) else REPLICATES
    try:
        return simulated(goal, sizes, replicates, SEED).power
    except InputError as error:
        raise InputError(
            f"the formula may miss this plan's power, and it cannot be simulated: {error}"
        ) from None


def resized(goal: Goal, start: Floats, power: float, target: float) -> tuple[Floats, float]:
    """The smallest groups in these proportions that reach the target, and their simulated power.

    The `start` has the simulated `power`.
    """
    margins, known = goal._replace(power=None), {start.tobytes(): power}
    z = critical_value(goal.formula.alpha, goal.formula.test.side)
    aim = z + special.ndtri(min(target + CLOSE / 2, (1 + target) / 2))
    too_small, enough, scale = 0.0, math.inf, 1.0
    while enough > too_small * 1.002:
        sizes, power = goal.field.whole(scale * start[:, None])[:, 0], 0.0
        if (margins.slack(sizes[:, None]) >= 0).all():
            if sizes.tobytes() not in known:
                known[sizes.tobytes()] = _simulated_power(goal, sizes)
            power = known[sizes.tobytes()]
        if power < target:
            too_small = scale
        else:
            enough, best = scale, (sizes, power)
            if power < target + CLOSE or np.array_equal(sizes, goal.least_whole):
                break
        # The power's normal quantile grows with the root of the size.
        reached = max(z + special.ndtri(np.clip(power, 1e-6, 1 - 1e-6)), 1e-6)
        step = (aim / reached) ** 2
        scale *= np.clip(step, 1.003, 4) if power < target else np.clip(step, 0.5, 0.997)
        if not too_small < scale < enough:
            scale = math.sqrt(too_small * enough)
    return best


def _may_miss(field: InField, formula: Formula, sizes: Floats) -> bool:
    """By more than 0.01. The limits were found by simulation."""
    test, layout = formula.test, formula.test.layout
    quantities = [test.quantity]
    if formula.of_all:
        quantities = [Quantity(index, 0) for index in range(1, len(layout.populations))]
    contrasts = [layout.contrast(quantity) for quantity in quantities]
    groups = list({field.groups[term.cell] for terms in contrasts for term in terms})
    variance, third = field.cumulants(groups, sizes)
    n = field.effective(sizes)[groups, 0]
    # Each group's own skewness, in units of the whole estimate's: they cancel in the estimate,
    # but each still makes its standard error unsteady.
    lopsided = (abs(third) / n**2).sum() / (variance / n).sum() ** 1.5
    spreads = [spread_of(field, sizes, terms) for terms in contrasts]
    skewness = max(abs(spread.skewness[0]) for spread in spreads)
    # The formulas of the t tests allow for skewness; the others do not.
    most_lopsided, most_skewed = (0.15, 0.06) if test.procedure.uses_t else (0.025, 0.01)
    fewest = 200 if layout.is_capped else 50 if formula.of_all else 30
    if n.min() < fewest or lopsided > most_lopsided or skewness > most_skewed:
        return True
    if test.procedure is RESTRICTED_SHARED:
        return not field.is_ideal or bool(field.truth(test.quantity) ** 2 > 0.05 * variance.min())
    if test.procedure is RESTRICTED:
        return not field.is_ideal or any(x.variance < x.mean for x in field.design.neutral.values())
    if not isinstance(field, Clustered):
        return False
    if any(np.max(spread.inverse_df) > 1 / 100 for spread in spreads):
        return True
    if not formula.of_all:
        return False
    # Homogeneity weighs the populations as if they had one design effect.
    effects = [
        spread_of(field, sizes, terms).actual / Cells.of(field, sizes, terms).moments()[0]
        for terms in layout.levels()
    ]
    return bool(np.max(effects) > 1.15 * np.min(effects))
