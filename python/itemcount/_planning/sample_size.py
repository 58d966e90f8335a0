"""Sample sizes for a target or a budget, and the difference that a given sample can detect."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from .._base.checks import choice, number, positive, proportion
from .._base.choices import COMPARING_METHODS, Alternative, PlannedMethod
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.progress import working
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design, require_one_item, scenario_of
from .._design.fieldwork import Fieldwork
from .._design.scenario import MAX_TOTAL
from .._model.paired import first_of
from .goal import Goal, Targets, require_above_alpha
from .plan import Plan, plan_for, plan_meeting
from .power import PowerFormula
from .search import best_groups, smallest_groups


@documented()
def sample_size(
    design: Design,
    *,
    power: float | None = None,
    margin: float | None = None,
    prevalence_margin: float | None = None,
    assurance: float | None = None,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> Plan:
    """Finds the smallest sample that meets every target, for a power or a margin of error.

    The groups keep the proportions that the design gives them, which are equal by default. To
    choose the best proportions as well, use `allocate`.

    The power formula can be inaccurate with small groups, skewed answers or few clusters. Such a
    plan is checked by simulation, and its size is corrected if necessary. The simulation has a
    fixed seed, so the same call always gives the same plan.

    Parameters
    ----------
    method
        The test to plan for, as in `power`.
    power
        The power that the test must reach. If no target is given, it is 0.8.
    margin, prevalence_margin
        The largest acceptable margin of error for the difference, and for each prevalence. A margin
        of error is half the width of the confidence interval at the level 1 − `alpha`.
    fieldwork, response_rate, design_effect
        These work as in `power`. The group sizes count everyone who is approached, and are rounded
        up to whole clusters.

    Returns
    -------
    Plan
        The plan, with its `.n_total`, `.groups`, `.power` and `.cost`. Its `.simulate()` checks the
        power by simulation.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> ic.sample_size(design, power=0.8).n_total
    6674
    """
    scenario = scenario_of(design, fieldwork, response_rate, design_effect)
    formula = PowerFormula.from_options(scenario, method, alpha, alternative, population, baseline)
    goal = Goal.from_options(
        scenario, formula, Targets(power, margin, prevalence_margin, assurance)
    )
    return plan_meeting(goal, smallest_groups(goal, scenario.fractions))


@documented()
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
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> float:
    """Finds the smallest difference in prevalence that `n_total` people can detect.

    The baseline keeps the prevalence that the design gives it, and the other population's
    prevalence is varied until the test reaches the `power`. The difference has the sign of a
    one-sided alternative, or otherwise the sign of the difference in the design.

    Returns
    -------
    float
        The difference in prevalence.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.detectable_difference(design, 2000), 3)
    0.184
    """
    from scipy.optimize import brentq

    require_one_item(design)
    scenario = scenario_of(design, fieldwork, response_rate, design_effect)
    formula = PowerFormula.from_options(scenario, method, alpha, alternative, population, baseline)
    if method not in COMPARING_METHODS:
        raise InputError(
            f"method={method!r} does not test one difference between two populations, so it has "
            "no detectable difference; choose another method"
        )
    require_above_alpha(proportion("power", power, ends=False), formula.alpha)
    sizes = number("n_total", n_total, 1, MAX_TOTAL) * scenario.fractions
    scenario.require_enough(n_total, sizes)
    difference, test = scenario.truth(formula.test.quantity), formula.test
    start = scenario.prevalence(test.quantity.population) - difference
    sign = 1 if (test.side or difference) >= 0 else -1

    def excess(prevalence: float) -> float:
        inside = float(np.clip(prevalence, 1e-12, 1 - 1e-12))
        changed = scenario.with_prevalences({test.quantity.population: inside})
        # A bias can make the test reject in the wrong direction, which is not a detection.
        if formula.effect(changed) * sign < -1e-9:
            return -power
        return float(formula.power(changed, sizes[:, None])[0]) - power

    near, end = start, (1 + sign) / 2
    if any(fieldwork.correlation for fieldwork in scenario.fieldwork.values()):
        near, end = (_possible(excess, start + difference, wanted) for wanted in (near, end))
    if excess(end) < 0:
        raise InputError(
            f"n_total={n_total:,} is too few: even a prevalence of {end:g}, against {start:g} in "
            f"the baseline, gives a power of only {excess(end) + power:.2f}"
        )
    return (near if excess(near) >= 0 else float(brentq(excess, near, end, xtol=1e-12))) - start


def _possible(function: Callable[[float], float], known: float, wanted: float) -> float:
    """The prevalence nearest to the `wanted` one that can have the fieldwork's correlation."""
    function(known)
    trial = wanted
    for _ in range(12):
        try:
            function(trial)
            known = trial
        except InputError:
            wanted = trial
        trial = (known + wanted) / 2
    return known


@documented()
def allocate(
    design: Design,
    *,
    cost: PerPopulation[float] = 1,
    cluster_cost: PerPopulation[float] = 0,
    budget: float | None = None,
    minimise: Literal["prevalence_margin"] | None = None,
    power: float | None = None,
    margin: float | None = None,
    prevalence_margin: float | None = None,
    assurance: float | None = None,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> Plan:
    """Finds the cheapest group sizes that meet the targets, or the most powerful for a `budget`.

    Unlike `sample_size`, this function ignores the design's group shares and chooses the best ones.
    A shared control group is drawn from the cheapest population. If the power is alpha or 1 however
    the budget is spent, the margin of error is minimised instead. The targets and the other options
    work as in `sample_size`.

    A population that the targets do not involve still gets enough people to be estimated about as
    precisely as the other populations. The same holds for a shared control group.

    Parameters
    ----------
    minimise
        With `"prevalence_margin"`, the budget is used to make the widest margin of error of any
        prevalence as small as possible, instead of maximising the power.
    method
        The test to plan for, as in `power`.

    Returns
    -------
    Plan
        The plan, with its `.n_total`, `.groups`, `.power` and `.cost`. Its `.simulate()` checks the
        power by simulation.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> plan = ic.allocate(design, cost=(1, 4), budget=9000)
    >>> round(plan.groups[1, "treatment"] / plan.groups[2, "treatment"])
    2
    """
    scenario = scenario_of(design, fieldwork, response_rate, design_effect)
    formula = PowerFormula.from_options(scenario, method, alpha, alternative, population, baseline)
    budget = None if budget is None else positive("budget", budget, 1e30)
    targets = Targets(power, margin, prevalence_margin, assurance).unless_budget(budget)
    if method == "direct-gap":
        # This test's scores depend on the group shares. We assume equal shares, since the best
        # shares are nearly equal.
        scenario = scenario.with_shares(np.ones(len(scenario.truths)))
    goal = Goal.from_options(scenario, formula, targets, cost, cluster_cost)
    if choice("minimise", minimise, ("prevalence_margin", None)) is not None:
        if budget is None:
            raise InputError("minimise needs a budget; without one, give prevalence_margin=")
        scenario.features.require("prevalence")
        goal = goal._replace(minimise=minimise)
    with working("Planning"):
        return planned(goal, best_groups(goal, budget), budget)


def planned(goal: Goal, sizes: Floats, budget: float | None) -> Plan:
    return plan_meeting(goal, sizes) if budget is None else plan_for(goal, sizes)


@documented()
def compromise(
    design: Design,
    *,
    prevalence_margin: float,
    power: float = 0.8,
    assurance: float | None = None,
    cost: PerPopulation[float] = 1,
    cluster_cost: PerPopulation[float] = 0,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> Plan:
    """Finds the cheapest plan in the compromise design, which is a shared design with a control.

    The shared design estimates only the difference between the prevalences. Adding one control
    group makes it possible to estimate each prevalence too. The plan meets both the `power` for the
    difference and the `prevalence_margin`. Only the prevalences and the neutral question are taken
    from `design`, and all its populations must have the same neutral question.

    Returns
    -------
    Plan
        The plan, with its `.n_total`, `.groups`, `.power` and `.cost`. Its `.simulate()` checks the
        power by simulation.
    """
    require_one_item(design)
    neutral, *others = set(design.neutral.values())
    if others:
        raise InputError(
            "the compromise design has one neutral question, but this design has several"
        )
    return allocate(
        Design.shared(design.prevalence, first_of(neutral), control_share=1),
        cost=cost,
        cluster_cost=cluster_cost,
        assurance=assurance,
        power=power,
        prevalence_margin=prevalence_margin,
        method=method,
        alpha=alpha,
        alternative=alternative,
        fieldwork=fieldwork,
        response_rate=response_rate,
        design_effect=design_effect,
    )
