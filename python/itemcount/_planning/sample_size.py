"""The groups that meet a target or suit a budget, and the difference that a sample can detect."""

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
from .goal import Goal, Targets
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
    """The smallest whole groups, in the design's proportions, that meet every target given.

    Where the formula may miss the power, as with small or skewed groups or few clusters, the plan
    is simulated, and sized anew if it did miss. The same call always gives the same plan.

    Parameters
    ----------
    method
        The test to plan for, as in `power`.
    power
        Of the test that `method` names, as in `power`. With no target at all, it is 0.8.
    margin, prevalence_margin
        The largest margin of error, at the level 1 − `alpha`, for the difference and for each
        prevalence.
    fieldwork, response_rate, design_effect
        As in `power`. The groups count everyone approached, and fill whole clusters.

    Returns
    -------
    Plan
        With `.n_total`, `.groups`, `.power` and `.cost`; `.simulate()` confirms it.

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
    """The smallest difference from the baseline's prevalence that `n_total` people detect.

    Its sign is that of the alternative, or else of the design's own difference.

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
            "a detectable difference is between two populations; choose another method"
        )
    if proportion("power", power, ends=False) <= formula.alpha:
        raise InputError(f"power must exceed alpha, {formula.alpha:g}, not {power:g}")
    sizes = number("n_total", n_total, 1, MAX_TOTAL) * scenario.fractions
    scenario.require_enough(n_total, sizes)
    difference, test = scenario.truth(formula.test.quantity), formula.test
    start = scenario.prevalence(test.quantity.population) - difference
    sign = 1 if (test.side or difference) >= 0 else -1

    def excess(prevalence: float) -> float:
        inside = float(np.clip(prevalence, 1e-12, 1 - 1e-12))
        changed = scenario.with_prevalences({test.quantity.population: inside})
        # What a bias makes significant in the wrong direction is not detected.
        if formula.effect(changed) * sign < -1e-9:
            return -power
        return float(formula.power(changed, sizes[:, None])[0]) - power

    near, end = start, (1 + sign) / 2
    if any(fieldwork.correlation for fieldwork in scenario.fieldwork.values()):
        near, end = (_possible(excess, start + difference, wanted) for wanted in (near, end))
    if excess(end) < 0:
        raise InputError(
            f"n_total={n_total:,} is too few: even a prevalence of {end:g} against {start:g} gives "
            f"a power of only {excess(end) + power:.2f}"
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
    """The cheapest whole groups that meet the targets, or the most powerful within a `budget`.

    The design's shares are ignored. `cost` is for each person approached, and `cluster_cost` for
    each cluster; a shared control group is taken from the cheapest population. Where a budget's
    power cannot vary, because it is alpha or 1, the margin of error is minimised instead. Other
    options are as in `sample_size`.

    No group is starved. A population that the targets do not name, and a shared control group, get
    enough people to be about as precise as the populations that they do name.

    Parameters
    ----------
    minimise
        With `"prevalence_margin"`, a budget makes the widest margin of a prevalence as narrow as it
        can be, instead of making the power large.
    method
        The test to plan for, as in `power`.

    Returns
    -------
    Plan
        With `.n_total`, `.groups`, `.power` and `.cost`; `.simulate()` confirms it.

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
        # The groups' shares enter its scores, and the best groups are nearly equal.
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
    """The cheapest shared design with a control group that meets both targets.

    It takes the prevalences and the one neutral question of `design`, whichever kind that is.

    Returns
    -------
    Plan
        With `.n_total`, `.groups`, `.power` and `.cost`; `.simulate()` confirms it.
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
