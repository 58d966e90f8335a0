"""The best group sizes for a budget or a target."""

from .._base.checks import positive
from .._base.choices import Alternative, PlannedMethod
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.progress import working
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design, require_one_item, scenario_of
from .._design.fieldwork import Fieldwork
from .._model.paired import first_of
from .formula import PowerFormula
from .goal import Goal, Targets
from .plan import Plan, plan_for, plan_meeting
from .search import best_groups


@documented()
def allocate(
    design: Design,
    *,
    cost: PerPopulation[float] = 1,
    cluster_cost: PerPopulation[float] = 0,
    budget: float | None = None,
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

    Parameters
    ----------
    method
        `"corrected"`, `"t"` or `"restricted"`, as in `compare`, or `"homogeneity"`.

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
    goal = Goal.from_options(scenario, formula, targets, cost, cluster_cost)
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
