"""The best group sizes for a budget or a target."""

import itertools
import warnings
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from scipy import special

from .._checks import positive
from .._errors import InputError
from .._model.design import MAX_TOTAL, Design, as_design
from .._model.paired import first_of
from .._names import Alternative, PlannedMethod
from .._types import Floats, Label, PerPopulation
from .formula import Formula
from .goal import Goal
from .plan import Plan

MAX_ALLOCATED = 25
_NEIGHBOURS = 5_000


def allocate(
    design: Design,
    *,
    cost: PerPopulation[float] = 1,
    budget: float | None = None,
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
    """The cheapest whole groups that meet the targets, or the most powerful within a `budget`.

    The design's shares are ignored. `cost` is for each person approached; a shared control group
    is taken from the cheapest population. Where a budget's power cannot vary, because it is alpha
    or 1, the margin of error is minimised instead. Other options are as in `sample_size`.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> plan = ic.allocate(design, cost=(1, 4), budget=9000)
    >>> round(plan.groups[1, "treatment"] / plan.groups[2, "treatment"])
    2
    """
    formula = Formula.of(design, method, alpha, alternative, population, baseline)
    if len(design.populations) > MAX_ALLOCATED or len(design._shares) > 4 * MAX_ALLOCATED:
        raise InputError(
            f"allocate takes at most {MAX_ALLOCATED} populations, and {4 * MAX_ALLOCATED} groups; "
            "use sample_size"
        )
    targets = (power, margin, prevalence_margin)
    if budget is not None and any(target is not None for target in targets):
        raise InputError("give either a budget or targets, not both")
    goal = Goal.of(
        design, formula, targets if budget is None else None, response_rate, design_effect, cost
    )
    return Plan._of(
        goal,
        _cheapest(goal) if budget is None else _best_within(goal, positive("budget", budget, 1e30)),
    )


def compromise(
    design: Design,
    *,
    prevalence_margin: float,
    power: float = 0.8,
    cost: PerPopulation[float] = 1,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> Plan:
    """The cheapest shared design with a control group that meets both targets.

    It takes the prevalences and the one neutral question of `design`, whichever kind that is.
    """
    if len(set(as_design(design).neutral.values())) > 1:
        raise InputError(
            "the compromise design has one neutral question, but this design has several"
        )
    return allocate(
        Design.shared(design.prevalence, first_of(design._neutral[0]), control_share=1),
        cost=cost,
        power=power,
        prevalence_margin=prevalence_margin,
        method=method,
        alpha=alpha,
        alternative=alternative,
        response_rate=response_rate,
        design_effect=design_effect,
    )


def _neyman(goal: Goal) -> Floats:
    """Each group in proportion to its standard deviation over the root of its cost.

    A group that serves k items counts √k times.
    """
    design, groups = goal.design, range(len(goal.cost))
    weights = np.sqrt((design._cumulants(groups)[0] + 1e-9) / (goal.cost * goal.response_rate))
    test, serves = goal.formula.test, np.full(len(groups), 1e-30)
    needed = [term.cell for term in test.layout.contrast(test.quantity)]
    for _, own in design._each_item:
        everyone = goal.prevalence_margin is not None or goal.formula.of_all
        serves[np.array(groups)[own][slice(None) if everyone else needed]] += 1
    weights *= np.sqrt(serves)
    return np.asarray(weights / weights.sum())


def _cheapest(goal: Goal) -> Floats:
    start = goal.smallest(_neyman(goal))
    smooth = _smooth(goal, start, lambda n: np.log(goal.cost @ n), goal.slack)
    # Whole groups in the best proportions are feasible, and close to the best.
    start = min(
        start, goal.smallest(smooth / smooth.sum()), key=lambda sizes: float(goal.cost @ sizes)
    )

    def complete(sizes: Floats, free: int, reach: float) -> Floats:
        """Bisects for the free group's least size that still meets the targets."""
        low = np.maximum(sizes[free] - reach, goal.least[free]) - 1
        high = sizes[free] + reach
        while (high - low).max() > 1:
            sizes[free] = np.maximum(np.ceil((low + high) / 2), goal.least[free])
            met = goal.slack(sizes).min(axis=0) >= 0
            low, high = np.where(met, low, sizes[free]), np.where(met, sizes[free], high)
        sizes[free] = high
        slack = goal.slack(sizes).min(axis=0)
        # Among equal costs, the plan with most to spare.
        return np.where(
            slack >= 0, goal.cost @ sizes - 1e-6 * goal.cost.min() * np.tanh(slack), np.inf
        )

    return _whole(goal, start, complete)


def _best_within(goal: Goal, budget: float) -> Floats:
    spare = budget - float(goal.cost @ goal.least)
    if spare < 0:
        raise InputError(
            f"the smallest valid groups cost {goal.cost @ goal.least:,g}, more than the budget of "
            f"{budget:,g}"
        )
    if budget / goal.cost.min() > MAX_TOTAL:
        raise InputError(f"the budget buys more than the limit of {MAX_TOTAL:,} respondents")
    shares = _neyman(goal)
    start = goal.least + shares * spare / (goal.cost @ shares)
    informative = all(goal.formula.effect(own) != 0 for own, _ in goal.design._each_item)
    by_power = (
        informative and goal.formula.alpha + 1e-9 < goal.power_of(start[:, None])[0] < 1 - 1e-9
    )

    def loss(sizes: Floats) -> Any:
        return (
            -special.ndtri(np.minimum(goal.power_of(sizes), 1 - 1e-16))
            if by_power
            else np.log(goal.margin_of(sizes))
        )

    if goal.design.items:
        smooth = _evened(goal, start, budget, by_power=bool(by_power))
    else:
        smooth = _smooth(goal, start, loss, lambda n: np.log(budget / (goal.cost @ n))[None])
    over = max(float(goal.cost @ (smooth - goal.least)) / max(spare, 1e-300), 1)

    def complete(sizes: Floats, free: int, reach: float) -> Floats:
        sizes[free] += np.floor((budget - goal.cost @ sizes) / goal.cost[free] + 1e-9)
        valid = sizes[free] >= goal.least[free]
        return np.where(valid, loss(np.maximum(sizes, goal.least[:, None])), np.inf)

    return _whole(goal, goal.least + np.floor((smooth - goal.least) / over), complete)


def _evened(goal: Goal, sizes: Floats, budget: float, *, by_power: bool) -> Floats:
    """The weakest item's power has kinks, on which a search stalls.

    So it finds the cheapest groups that do as well for every item, spends the saving, and repeats.
    """
    for _ in range(4):
        if by_power:
            target = goal._replace(power=min(float(goal.power_of(sizes[:, None])[0]), 1 - 1e-9))
        else:
            target = goal._replace(margin=float(goal.margin_of(sizes[:, None])[0]))
        above = _smooth(goal, sizes, lambda n: np.log(goal.cost @ n), target.slack) - goal.least
        spare = budget - goal.cost @ goal.least
        sizes = goal.least + above * spare / max(float(goal.cost @ above), 1e-300)
    return sizes


def _smooth(
    goal: Goal, start: Floats, loss: Callable[[Floats], Any], slack: Callable[[Floats], Any]
) -> Floats:
    """The best sizes if they need not be whole. The search is over their logarithms."""
    from scipy.optimize import minimize

    def slopes(function: Callable[[Floats], Any], x: Floats) -> Any:
        values = function(np.exp(x[:, None] + 1e-6 * np.eye(len(x), len(x) + 1)))
        return (values[..., :-1] - values[..., -1:]) / 1e-6

    constraint: Any = {
        "type": "ineq",
        "fun": lambda x: slack(np.exp(x)[:, None])[:, 0],
        "jac": lambda x: slopes(slack, x),
    }
    with warnings.catch_warnings():
        # Older SciPy warns when it clips a step that rounding took past a bound.
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        found = cast(Any, minimize)(
            lambda x: loss(np.exp(x)[:, None])[0],
            np.log(start),
            jac=lambda x: slopes(loss, x),
            method="SLSQP",
            bounds=[(np.log(least), np.log(MAX_TOTAL)) for least in goal.least],
            constraints=constraint,
            options={"ftol": 1e-12, "maxiter": 200},
        )
    return np.maximum(np.exp(found.x), goal.least) if np.isfinite(found.x).all() else start


def _whole(goal: Goal, sizes: Floats, complete: Callable[[Floats, int, float], Floats]) -> Floats:
    """Tries all whole sizes near `sizes`, and moves to the best until none is better.

    `complete` sets one free group of each candidate, within `reach`, and returns their losses.
    """
    free = int(np.argmax(sizes / goal.cost))
    others = len(sizes) - 1
    radius = min(int((_NEIGHBOURS ** (1 / others) - 1) / 2), 200)
    if radius:
        steps = np.array(list(itertools.product(range(-radius, radius + 1), repeat=others))).T
    else:
        steps = np.hstack([np.zeros((others, 1)), np.eye(others), -np.eye(others)])
    steps = np.insert(steps, free, 0, axis=0)
    reach = float(np.ceil(min(max(radius, 1) * goal.cost.sum() / goal.cost[free], 1e6)))
    best = np.inf
    for _ in range(20):
        candidates = np.maximum(sizes[:, None] + steps, goal.least[:, None])
        losses = complete(candidates, free, reach)
        if not losses.min() < best:
            break
        best, sizes = losses.min(), candidates[:, losses.argmin()]
    return sizes
