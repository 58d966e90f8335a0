"""The search for the best group sizes, by the formula."""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from scipy import special

from .._base.errors import InputError
from .._base.types import Floats
from .._design.scenario import MAX_TOTAL, Scenario
from .goal import Goal

MAX_ALLOCATED = 25
_NEIGHBOURS = 5_000


def best_groups(goal: Goal, budget: float | None) -> Floats:
    if len(goal.scenario.fieldwork) > MAX_ALLOCATED or len(goal.cost) > 4 * MAX_ALLOCATED:
        raise InputError(
            f"allocate takes at most {MAX_ALLOCATED} populations, and {4 * MAX_ALLOCATED} groups; "
            "use sample_size"
        )
    if goal.scenario.real_clusters:
        return _in_clusters(goal, budget)
    return _cheapest(goal) if budget is None else _best_within(goal, budget)


def _neyman(goal: Goal) -> Floats:
    """Each group in proportion to its standard deviation over the root of its cost.

    A group that serves k items counts √k times.
    """
    scenario = goal.scenario
    variance, _ = scenario.ideal_cumulants(scenario.layout.groups)
    weights = np.sqrt((variance + 1e-9) / (goal.cost * scenario.response_rates))
    serves = np.full(len(weights), 1e-30)
    needs_everyone = goal.prevalence_margin is not None or goal.formula.is_homogeneity
    for one in scenario.each_item:
        serves[one.rows(one.groups if needs_everyone else goal.formula.contrast(one))] += 1
    weights *= np.sqrt(serves)
    return np.asarray(weights / weights.sum())


def _cheapest_continuous(goal: Goal, start: Floats) -> Floats:
    return _continuous(goal, start, lambda n: np.log(goal.cost @ n), goal.slack)


def _cheapest(goal: Goal) -> Floats:
    start = goal.smallest_groups(_neyman(goal))
    smooth = _cheapest_continuous(goal, start)
    # Whole groups in the best proportions are feasible, and close to the best.
    start = min(
        start,
        goal.smallest_groups(smooth / smooth.sum()),
        key=lambda sizes: float(goal.cost @ sizes),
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
        cost: Floats = goal.cost @ sizes - 1e-6 * goal.cost.min() * np.tanh(slack)
        return np.where(slack >= 0, cost, np.inf)

    return _best_whole_sizes(goal, start, complete)


def _best_continuous(goal: Goal, budget: float) -> tuple[Floats, bool]:
    """The best groups if they need not be whole, and whether power tells them apart."""
    spare = budget - float(goal.cost @ goal.least)
    if goal.least_cost > budget:
        raise InputError(
            f"the smallest valid groups cost {goal.least_cost:,g}, more than the budget of "
            f"{budget:,g}"
        )
    if budget / goal.cost.min() > MAX_TOTAL:
        raise InputError(f"the budget buys more than the limit of {MAX_TOTAL:,} respondents")
    shares = _neyman(goal)
    start = goal.least + shares * spare / (goal.cost @ shares)
    informative = all(goal.formula.effect(one) != 0 for one in goal.scenario.each_item)
    by_power = bool(
        informative and goal.formula.alpha + 1e-9 < goal.power_of(start[:, None])[0] < 1 - 1e-9
    )

    if goal.scenario.layout.items:
        return _evened_across_items(goal, start, budget, by_power=by_power), by_power
    loss = functools.partial(_loss, goal, by_power)
    return _continuous(
        goal, start, loss, lambda n: np.log(budget / (goal.cost @ n))[None]
    ), by_power


def _loss(goal: Goal, by_power: bool, sizes: Floats) -> Any:
    if by_power:
        return -special.ndtri(np.minimum(goal.power_of(sizes), 1 - 1e-16))
    return np.log(goal.margin_of(sizes))


def _best_within(goal: Goal, budget: float) -> Floats:
    smooth, by_power = _best_continuous(goal, budget)
    loss, spare = functools.partial(_loss, goal, by_power), budget - float(goal.cost @ goal.least)
    over = max(float(goal.cost @ (smooth - goal.least)) / max(spare, 1e-300), 1)

    def complete(sizes: Floats, free: int, reach: float) -> Floats:
        sizes[free] += np.floor((budget - goal.cost @ sizes) / goal.cost[free] + 1e-9)
        losses: Floats = loss(np.maximum(sizes, goal.least[:, None]))
        return np.where(sizes[free] >= goal.least[free], losses, np.inf)

    return _best_whole_sizes(goal, goal.least + np.floor((smooth - goal.least) / over), complete)


def _in_clusters(goal: Goal, budget: float | None) -> Floats:
    """Whole clusters in the best proportions, or in the nearest that split every cluster alike."""
    scenario = goal.scenario
    divisible = goal._replace(scenario=dataclasses.replace(scenario, is_divisible=True))
    if budget is None:
        best = _cheapest_continuous(divisible, divisible.smallest_groups(_neyman(goal)))
        candidates = [
            goal.smallest_groups(shares / shares.sum())
            for shares in (_alike_in_every_cluster(scenario, best), best)
        ]
        return min(candidates, key=lambda sizes: float(goal.cost @ sizes))
    best, by_power = _best_continuous(divisible, budget)
    loss = functools.partial(_loss, goal, by_power)
    candidates = [
        _more_clusters(goal, affordable(goal, shares, budget), budget, loss)
        for shares in (_alike_in_every_cluster(scenario, best), best)
    ]
    return min(candidates, key=lambda sizes: float(loss(sizes[:, None])[0]))


def _alike_in_every_cluster(scenario: Scenario, sizes: Floats) -> Floats:
    """The nearest groups that take the same whole number of people from each cluster."""
    sizes = sizes.copy()
    for shared in scenario.shared_clusters:
        in_one_cluster = shared.split(sizes, np.ones(()))
        if in_one_cluster.all():
            sizes[shared.rows] = in_one_cluster * shared.clusters(sizes)
    return sizes


def affordable(goal: Goal, shares: Floats, budget: float) -> Floats:
    """The largest whole groups in these proportions that the budget buys."""
    low, high = 0.0, 2 * budget / float(goal.cost @ shares)
    for _ in range(6):
        scales = np.linspace(low, high, 256)
        groups = goal.scenario.rounded_up(np.multiply.outer(shares, scales))
        last = int(np.flatnonzero(goal.cost @ groups <= budget * (1 + 1e-14)).max(initial=0))
        low, high = scales[last], scales[min(last + 1, 255)]
    return groups[:, last]


def _more_clusters(
    goal: Goal, sizes: Floats, budget: float, loss: Callable[[Floats], Any]
) -> Floats:
    """Spends what is left on whichever cluster does most, one at a time."""
    for _ in range(100):
        candidates = np.repeat(sizes[:, None], len(goal.scenario.shared_clusters), axis=1)
        for index, shared in enumerate(goal.scenario.shared_clusters):
            candidates[shared.rows, index] = shared.split(sizes, shared.clusters(sizes) + 1)
        losses = np.where(goal.cost @ candidates <= budget, loss(candidates), np.inf)
        if losses.min() >= loss(sizes[:, None])[0]:
            break
        sizes = candidates[:, losses.argmin()]
    return sizes


def _evened_across_items(goal: Goal, sizes: Floats, budget: float, *, by_power: bool) -> Floats:
    """The weakest item's power has kinks, on which a search stalls.

    So it finds the cheapest groups that do as well for every item, spends the saving, and repeats.
    """
    for _ in range(4):
        if by_power:
            target = goal._replace(power=min(float(goal.power_of(sizes[:, None])[0]), 1 - 1e-9))
        else:
            target = goal._replace(margin=float(goal.margin_of(sizes[:, None])[0]))
        above = _cheapest_continuous(target, sizes) - goal.least
        spare = budget - goal.cost @ goal.least
        sizes = goal.least + above * spare / max(float(goal.cost @ above), 1e-300)
    return sizes


def _continuous(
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
        optimum = cast(Any, minimize)(
            lambda x: loss(np.exp(x)[:, None])[0],
            np.log(start),
            jac=lambda x: slopes(loss, x),
            method="SLSQP",
            bounds=[(np.log(least), np.log(MAX_TOTAL)) for least in goal.least],
            constraints=constraint,
            options={"ftol": 1e-12, "maxiter": 200},
        )
    return np.maximum(np.exp(optimum.x), goal.least) if np.isfinite(optimum.x).all() else start


def _best_whole_sizes(
    goal: Goal, sizes: Floats, complete: Callable[[Floats, int, float], Floats]
) -> Floats:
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
