"""Searches for the best group sizes, using the power formula."""

import bisect
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any, Literal, cast

import numpy as np
from scipy import special

from .._base.errors import InputError
from .._base.types import Floats, Label
from .._design.scenario import MAX_TOTAL, Scenario
from .._model.layout import Contrast
from .goal import Goal
from .sampling_distribution import variance_of

MAX_ALLOCATED = 25
_NEIGHBOURS = 5_000
_HOLM_ROUNDS = 3


type Objective = Literal["power", "margin", "prevalence_margin"]
"""The quantity that a budget is used to optimise."""


def smallest_groups(goal: Goal, fractions: Floats) -> Floats:
    """The smallest whole groups in these proportions that meet the targets."""
    sizes = goal.smallest_groups(fractions)
    if not goal.formula.is_holm or goal.power is None:
        return sizes
    for _ in range(_HOLM_ROUNDS):
        sizes = goal.with_levels_at(sizes).smallest_groups(fractions)

    def grown(steps: int) -> Floats:
        return goal.scenario.rounded_up(1.001**steps * sizes[:, None]) if steps else sizes[:, None]

    @functools.cache
    def has_power(steps: int) -> bool:
        return bool(goal.power_of(grown(steps))[0] >= goal.power)

    # Holm's levels change with the group sizes, so the groups may have to grow a little more.
    enough = next(steps for steps in (4**k - 1 for k in itertools.count()) if has_power(steps))
    return grown(bisect.bisect_left(range(enough), True, enough // 4, key=has_power))[:, 0]


def best_groups(goal: Goal, budget: float | None) -> Floats:
    """The cheapest groups that meet the targets, or the best that the budget buys."""
    if len(goal.scenario.fieldwork) > MAX_ALLOCATED or len(goal.cost) > 4 * MAX_ALLOCATED:
        raise InputError(
            f"allocate can handle at most {MAX_ALLOCATED} populations and {4 * MAX_ALLOCATED} "
            "groups; use sample_size instead"
        )
    if goal.formula.is_holm:
        filled = _with_untargeted_groups(goal, _best_under_holm(goal, budget))
    else:
        sizes = _best_whole(goal, budget)
        if np.array_equal(filled := _with_untargeted_groups(goal, sizes), sizes):
            return sizes
    if budget is not None:
        return affordable(goal, filled, budget)
    return smallest_groups(goal, filled / filled.sum())


def _best_under_holm(goal: Goal, budget: float | None) -> Floats:
    """Holm's levels depend on the sizes, so we alternate between searching and updating them."""
    goal = goal._replace(scenario=dataclasses.replace(goal.scenario, is_divisible=True))
    fixed = goal._replace(formula=goal.formula._replace(levels={}))
    for _ in range(_HOLM_ROUNDS):
        if budget is None:
            sizes = _cheapest_continuous(fixed, fixed.smallest_groups(_neyman(fixed)))
        else:
            sizes = _best_continuous(fixed, budget)[0]
        fixed = goal.with_levels_at(sizes)
    return sizes


def _best_whole(goal: Goal, budget: float | None) -> Floats:
    if goal.scenario.real_clusters:
        return _in_clusters(goal, budget)
    return _cheapest(goal) if budget is None else _best_within(goal, budget)


def _with_untargeted_groups(goal: Goal, sizes: Floats) -> Floats:
    """Enlarges the groups that no target involves, until they are as precise as the others.

    These are the groups of the populations outside the targets, and a shared control group.
    """
    layout, sizes = goal.scenario.layout, sizes.copy()
    if goal.is_for_every_prevalence or len(layout.populations) == 1:
        return sizes
    for one in goal.scenario.each_item:
        estimates: dict[Label, Contrast] = dict(
            zip(layout.populations, layout.levels(one.item), strict=True)
        )
        named = {p for _, formula in goal.tests for p in formula.test.quantity.populations}
        if goal.formula.is_homogeneity:
            named = {end(estimates, key=lambda p: one.expected(estimates[p])) for end in (min, max)}
        if layout.is_shared and layout.has_control:
            estimates[None] = {layout.groups_of(layout.populations[0]).control: 1}
        allowed = max(variance_of(one, sizes, estimates[label]) for label in named)
        for contrast in (estimates[label] for label in estimates if label not in named):
            rows, trial = one.rows(contrast), sizes.copy()
            shares = _neyman_weights(goal)[rows]
            trial[rows] = sizes.sum() * shares / shares.sum()
            needed = trial[rows] * variance_of(one, trial, contrast) / allowed
            sizes[rows] = np.maximum(sizes[rows], needed)
    return sizes


def _neyman_weights(goal: Goal) -> Floats:
    """Each group's standard deviation divided by the square root of its cost per respondent."""
    scenario = goal.scenario
    variance, _ = scenario.ideal_cumulants(scenario.layout.groups)
    return np.sqrt((variance + 1e-9) / (goal.cost * scenario.response_rates))


def _neyman(goal: Goal) -> Floats:
    """Neyman's allocation. A group that is used in k tests gets √k times its weight."""
    serves = np.full(len(goal.cost), 1e-30)
    needs_everyone = goal.is_for_every_prevalence or goal.formula.is_homogeneity
    for one, formula in goal.tests:
        serves[one.rows(one.groups if needs_everyone else formula.contrast(one))] += 1
    weights = _neyman_weights(goal) * np.sqrt(serves)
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
        """Finds by bisection the smallest size of the free group that still meets the targets."""
        low = np.maximum(sizes[free] - reach, goal.least[free]) - 1
        high = sizes[free] + reach
        while (high - low).max() > 1:
            sizes[free] = np.maximum(np.ceil((low + high) / 2), goal.least[free])
            met = goal.slack(sizes).min(axis=0) >= 0
            low, high = np.where(met, low, sizes[free]), np.where(met, sizes[free], high)
        sizes[free] = high
        slack = goal.slack(sizes).min(axis=0)
        # Among plans of equal cost, prefer the one that exceeds its targets by the most.
        cost: Floats = goal.cost @ sizes - 1e-6 * goal.cost.min() * np.tanh(slack)
        return np.where(slack >= 0, cost, np.inf)

    return _best_whole_sizes(goal, start, complete)


def _best_continuous(goal: Goal, budget: float) -> tuple[Floats, Objective]:
    """The best group sizes if they need not be whole numbers, and the objective they optimise."""
    spare = budget - float(goal.cost @ goal.least)
    if goal.least_cost > budget:
        raise InputError(
            f"the smallest sample that can be analysed costs {goal.least_cost:,g}, which is more "
            f"than the budget of {budget:,g}"
        )
    if budget / goal.cost.min() > MAX_TOTAL:
        raise InputError(f"the budget buys more than the limit of {MAX_TOTAL:,} respondents")
    shares = _neyman(goal)
    start = goal.least + shares * spare / (goal.cost @ shares)
    objective = _objective(goal, start)
    if objective == "prevalence_margin" or len(goal.tests) > 1:
        return _evened(goal, start, budget, objective), objective
    loss = functools.partial(_loss, goal, objective)
    best = _continuous(goal, start, loss, lambda n: np.log(budget / (goal.cost @ n))[None])
    return best, objective


def _objective(goal: Goal, sizes: Floats) -> Objective:
    """By default the objective is the power, or the margin if the power is stuck at alpha or 1."""
    if goal.minimise is not None:
        return "prevalence_margin"
    if any(formula.effect(one) == 0 for one, formula in goal.tests):
        return "margin"
    least = min(formula.alpha for _, formula in goal.tests)
    return "power" if least + 1e-9 < goal.power_of(sizes[:, None])[0] < 1 - 1e-9 else "margin"


def _achieved(goal: Goal, objective: Objective, sizes: Floats) -> Floats:
    if objective == "power":
        return np.minimum(goal.power_of(sizes), 1 - 1e-16)
    return goal.margin_of(sizes) if objective == "margin" else goal.widest_prevalence_margin(sizes)


def _loss(goal: Goal, objective: Objective, sizes: Floats) -> Any:
    achieved = _achieved(goal, objective, sizes)
    return -special.ndtri(achieved) if objective == "power" else np.log(achieved)


def _best_within(goal: Goal, budget: float) -> Floats:
    smooth, objective = _best_continuous(goal, budget)
    loss, spare = functools.partial(_loss, goal, objective), budget - float(goal.cost @ goal.least)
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
    best, objective = _best_continuous(divisible, budget)
    loss = functools.partial(_loss, goal, objective)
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
    """Spends the rest of the budget one cluster at a time, wherever a cluster helps most."""
    for _ in range(100):
        candidates = np.repeat(sizes[:, None], len(goal.scenario.shared_clusters), axis=1)
        for index, shared in enumerate(goal.scenario.shared_clusters):
            candidates[shared.rows, index] = shared.split(sizes, shared.clusters(sizes) + 1)
        losses = np.where(goal.cost @ candidates <= budget, loss(candidates), np.inf)
        if losses.min() >= loss(sizes[:, None])[0]:
            break
        sizes = candidates[:, losses.argmin()]
    return sizes


def _evened(goal: Goal, sizes: Floats, budget: float, objective: Objective) -> Floats:
    """Optimises the lowest of several powers, or the widest of several margins, within a budget.

    Such an objective has kinks that stall a gradient search. We therefore find the cheapest groups
    that do as well as the current ones on every test, spend the money saved, and repeat.
    """
    for _ in range(4):
        achieved = float(_achieved(goal, objective, sizes[:, None])[0])
        changes: dict[str, Any] = {
            objective: min(achieved, 1 - 1e-9) if objective == "power" else achieved
        }
        target = goal._replace(**changes)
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
    optimum = cast(Any, minimize)(
        lambda x: loss(np.exp(x)[:, None])[0],
        np.log(start),
        jac=lambda x: slopes(loss, x),
        method="SLSQP",
        bounds=[(np.log(least), np.log(MAX_TOTAL)) for least in goal.least],
        constraints=constraint,
        # In the double design the gradient ignores changes in the weight of the two questions, so
        # the search cannot be as precise.
        options={"ftol": 1e-6 if goal.scenario.layout.is_double else 1e-12, "maxiter": 200},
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
