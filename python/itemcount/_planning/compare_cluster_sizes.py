"""Chooses the cluster size, given the cost of a cluster and the cost of a person."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.checks import instance, positive, show, whole
from .._base.choices import Alternative
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, display_name, is_sequence
from .._base.progress import working
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design, scenario_of
from .._design.fieldwork import MAX_CLUSTER_SIZE, Fieldwork
from .._output.report import Report, Result, frozen, report_of
from .._output.table import Table
from .goal import Goal, Targets
from .plan import Plan
from .plan_wording import joined
from .power import PowerFormula
from .sample_size import planned
from .search import best_groups

CANDIDATES = (2, 4, 6, 8, 10, 12, 16, 20, 24, 30, 40, 50, 60, 80, 100)
MOST_CANDIDATES = 100


@frozen
class ClusterChoice(Result):
    """The best cluster size for each population, and the plan that uses those sizes.

    Attributes
    ----------
    table
        One row for each candidate size, with the best plan when every population uses that size.
        The power in this table comes from the formula.
    best
        The best cluster size for each population.
    plan
        The plan with the best cluster sizes.
    """

    table: Table
    best: Mapping[Label, int]
    plan: Plan

    def _report(self) -> Report:
        best = joined([f"{size} in {display_name(label)}" for label, size in self.best.items()])
        plan = report_of(self.plan)
        table = candidates_report(self)
        outcome = f"The best cluster size is {best}, which gives this plan:"
        return Report(table.title, [*table.body, outcome, plan.title, *plan.body])


def candidates_report(choice: ClusterChoice) -> Report:
    """The table of candidates, without the plan that was chosen."""
    title = "The best plan for each cluster size, according to the power formula"
    if choice.plan.n_total_interval is None:
        return Report(title, [choice.table])
    note = "Unlike the chosen plan, this table does not allow for the pilot's sampling error."
    return Report(title, [choice.table, note])


@documented()
def compare_cluster_sizes(
    design: Design,
    *,
    fieldwork: Fieldwork,
    cluster_cost: PerPopulation[float],
    cost: PerPopulation[float] = 1,
    candidates: Sequence[int] = CANDIDATES,
    budget: float | None = None,
    power: float | None = None,
    margin: float | None = None,
    prevalence_margin: float | None = None,
    assurance: float | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
) -> ClusterChoice:
    """Finds the cluster sizes that meet the targets at the lowest cost, or best use a `budget`.

    If people are randomised within clusters, the cluster effects mostly cancel in the difference
    between the groups, and the largest candidate is often the best. List only sizes that your
    clusters can really provide. The targets and the other options work as in `allocate`.

    Parameters
    ----------
    fieldwork
        The planned fieldwork. Its `cluster_size` is replaced by each of the candidates.
    cluster_cost, cost
        The cost of each cluster, and the cost of each person approached.
    candidates
        The cluster sizes to try.

    Returns
    -------
    ClusterChoice
        A `.table` of the candidates, the `.best` size for each population, and the `.plan` that
        uses the best sizes.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.classic((0.1, 0.2), ic.Poisson(2))
    >>> fieldwork = ic.Fieldwork(cluster_size=20, neutral_icc=0.1, randomise="clusters")
    >>> ic.compare_cluster_sizes(design, fieldwork=fieldwork, cluster_cost=400, cost=10).best
    {1: 20, 2: 20}
    """
    labels = scenario_of(design).layout.populations
    instance("fieldwork", fieldwork, Fieldwork, "build one with Fieldwork(...)")
    if not is_sequence(candidates) or not 1 <= len(candidates) <= MOST_CANDIDATES:
        raise InputError(
            f"candidates must list 1 to {MOST_CANDIDATES} sizes, not {show(candidates)}"
        )
    sizes = sorted({whole("a candidate", size, 2, MAX_CLUSTER_SIZE) for size in candidates})
    budget = None if budget is None else positive("budget", budget, 1e30)
    targets = Targets(power, margin, prevalence_margin, assurance).unless_budget(budget)

    def goal_for(chosen: Sequence[int]) -> Goal:
        scenario = scenario_of(design, dataclasses.replace(fieldwork, cluster_size=chosen))
        formula = PowerFormula.from_options(
            scenario, "corrected", alpha, alternative, population, baseline
        )
        return Goal.from_options(scenario, formula, targets, cost, cluster_cost)

    tried: dict[tuple[int, ...], tuple[Goal, Floats]] = {}

    def loss(chosen: tuple[int, ...]) -> float:
        if chosen not in tried:
            goal = goal_for(chosen)
            if budget is not None and goal.least_cost > budget and tried:
                return float("inf")
            tried[chosen] = goal, best_groups(goal, budget)
        goal, groups = tried[chosen]
        return float(goal.cost @ groups if budget is None else goal.margin_of(groups[:, None])[0])

    with working("Planning"):
        best = min(((size,) * len(labels) for size in sizes), key=loss)
        rows = [_row(chosen[0], *outcome) for chosen, outcome in tried.items()]
        # One pass is enough, because a population's best size hardly depends on the others' sizes.
        for index in range(len(labels)):
            best = min(
                [best, *((*best[:index], size, *best[index + 1 :]) for size in sizes)], key=loss
            )
        plan = planned(*tried[best], budget)
    return ClusterChoice(Table.from_records(rows), Labelled(zip(labels, best, strict=True)), plan)


def _row(size: int, goal: Goal, groups: Floats) -> dict[str, Any]:
    return {
        "cluster_size": size,
        "clusters": round(groups.sum() / size),
        "n_total": int(groups.sum()),
        "cost": round(float(goal.cost @ groups)),
        "power": float(goal.power_of(groups[:, None])[0]),
    }
