"""The classic, shared, compromise and double designs and a direct question, side by side."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._analysis.estimate import critical_value
from .._base.checks import number
from .._base.choices import Alternative
from .._base.docstrings import documented
from .._base.labels import Labelled, for_each
from .._base.progress import working
from .._base.types import Label, PerPopulation
from .._design.design import Design, design_of, scenario_of
from .._design.fieldwork import Fieldwork, FieldworkByPopulation, join_fieldwork
from .._model.neutral import Neutral, Poisson
from .._model.paired import Paired, first_of
from .._model.support import Features
from .._output.report import Report, Result, frozen
from .._output.table import Table, without_columns
from .plan import Plan, goal_of, plan_for
from .sample_size import allocate
from .sampling_distribution import sampling_distribution
from .search import affordable

_TRUTHFUL = "the sensitive question does not change the neutral answer"
_ALIKE = f"{_TRUTHFUL}, and the populations have the same neutral mean"
_CAPPED = "The shared and double designs are left out: their moment estimates cannot honour a cap."
_TERMS = {
    "classic": ("the difference and each prevalence", _TRUTHFUL),
    "shared": ("only the difference", _ALIKE),
    "compromise": ("the difference and each prevalence", _ALIKE),
    "double": (
        "the difference and each prevalence",
        "the sensitive question does not change either neutral answer; it takes two questions, and "
        "everyone gives a sensitive answer",
    ),
    "direct": (
        "the difference and each prevalence",
        "people answer truthfully without any protection",
    ),
}


@frozen
class DesignChoice(Result):
    """One row of `table`, and one of `plans`, for each design.

    Attributes
    ----------
    table
        All the rows, of which the summary may show only some.
    plans
        The `Plan` of each design.
    neutral_gap
        The gap between neutral means at which false rejections are shown.
    notes
        The remarks that the summary makes below the numbers.
    """

    table: Table
    plans: Mapping[Label, Plan]
    neutral_gap: float
    notes: tuple[str, ...]

    def _report(self) -> Report:
        hidden = ["estimates", "assumes"]
        if self.table["cost"] == self.table["n_total"]:
            hidden.append("cost")
        if not any(self.table["bias"]):
            hidden.append("bias")
        return Report(
            "The best plan in each design",
            [
                without_columns(self.table, *hidden),
                *(
                    f"{row['design'].capitalize()}: estimates {row['estimates']}; assumes that "
                    f"{row['assumes']}."
                    for row in self.table
                ),
                "False rejection is the test's rate if the prevalences are equal but the neutral "
                f"means differ by {self.neutral_gap:.3g}.",
                *self.notes,
            ],
        )


@documented()
def compare_designs(
    design: Design,
    *,
    power: float | None = None,
    budget: float | None = None,
    prevalence_margin: float | None = None,
    neutral_gap: float | None = None,
    assurance: float | None = None,
    cost: PerPopulation[float] = 1,
    cluster_cost: PerPopulation[float] = 0,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> DesignChoice:
    """What each design costs for one power, what it can estimate, and what it must assume.

    It takes the first two populations of `design`. Where their neutral questions differ, the
    designs with one question take those for the two populations' answers to it. The double design
    gets the `Paired` questions of a double `design`, of which the others get the first; or else two
    such questions as the design has, which do not correlate.

    Parameters
    ----------
    power, budget
        By default the power is 0.8. With a budget instead, each design is as strong as that buys.
    prevalence_margin
        The compromise's margin of error for each prevalence; by default the classic plan's widest.
    neutral_gap
        The gap between the populations' neutral means at which false rejections are shown; by
        default that between the design's own, or 5% of the mean if they have none.
    assurance, cost, cluster_cost, fieldwork, response_rate, design_effect
        As in `allocate`. A direct question has the same liars as the others.

    Returns
    -------
    DesignChoice
        A `.table` with a row for each design, and their `.plans`.
    """
    Features(scenario_of(design).layout, "design").require("compare")
    labels = design.populations

    def two(name: str, value: Any) -> dict[Label, Any]:
        return dict(zip(labels[:2], for_each(name, value, labels), strict=False))

    prevalence = two("prevalence", design.prevalence)
    pairs = {
        k: q if isinstance(q, Paired) else Paired(q, q)
        for k, q in two("neutral", design.neutral).items()
    }
    first, second = (first_of(pair) for pair in pairs.values())
    gap = second.mean - first.mean or 0.05 * first.mean
    if neutral_gap is not None:
        gap = number("neutral_gap", neutral_gap, -1e5, 1e5)
    in_the_field = two(
        "fieldwork", scenario_of(design, fieldwork, response_rate, design_effect).fieldwork
    )
    options: dict[str, Any] = {
        "alpha": alpha,
        "alternative": alternative,
        "cost": two("cost", cost),
        "cluster_cost": two("cluster_cost", cluster_cost),
        "fieldwork": join_fieldwork(in_the_field),
        "design_effect": design_effect,
    }
    targets: dict[str, Any] = {"power": power, "budget": budget, "assurance": assurance}
    shared = _shared(prevalence, first, second, 0)
    with working("Planning"):
        plans = {
            "classic": allocate(Design.classic(prevalence, [first, second]), **targets, **options)
        }
        direct = _direct(prevalence, in_the_field, options | targets)
        if goal_of(plans["classic"])[0].scenario.layout.is_capped:
            plans["direct"], notes = direct, [_CAPPED]
        else:
            plans["shared"], notes = allocate(shared, **targets, **options), []
            with_control = _shared(prevalence, first, second, 1)
            plans["compromise"] = _compromise(
                with_control, plans["classic"], prevalence_margin, targets, options
            )
            plans["direct"] = direct
            plans["double"] = allocate(Design.double(prevalence, pairs), **targets, **options)
        table = Table.from_records([_row(name, plan, gap) for name, plan in plans.items()])
    return DesignChoice(table, Labelled(plans.items()), gap, tuple(notes))


def _shared(prevalence: Any, first: Neutral, second: Neutral, control_share: float) -> Design:
    """Each population keeps its own answers, and a control group gets the more varied."""
    alike = scenario_of(Design.shared(prevalence, first, control_share=control_share))
    neutral = dict(zip(prevalence, (first, second), strict=True))
    neutral[None] = max(first, second, key=lambda question: question.variance)
    truths = {
        group: truth._replace(neutral=neutral[group.population])
        for group, truth in alike.truths.items()
    }
    return design_of(dataclasses.replace(alike, truths=truths))


def _compromise(
    design: Design,
    classic: Plan,
    margin: float | None,
    targets: dict[str, Any],
    options: dict[str, Any],
) -> Plan:
    """A budget buys the proportions that would match the classic plan most cheaply."""
    if margin is None:
        margin = min(max(classic.prevalence_margin.values()), 0.999)
    if targets["budget"] is None:
        targets = targets | {"power": goal_of(classic)[0].power}
        return allocate(design, prevalence_margin=margin, **targets, **options)
    like = allocate(design, prevalence_margin=margin, margin=min(classic.margin, 0.999), **options)
    goal, sizes = goal_of(like)
    goal = goal._replace(margin=None, prevalence_margin=None)
    return plan_for(goal, affordable(goal, sizes, targets["budget"]))


def _direct(
    prevalence: dict[Label, Any], fieldwork: FieldworkByPopulation, options: dict[str, Any]
) -> Plan:
    """With nothing added to the answer, the pooled test is the usual one of two proportions."""
    design = Design.shared(prevalence, Poisson(0))
    no_neutral: dict[str, Any] = {"neutral_icc": 0, "correlation": 0, "top_code": None}
    asked = join_fieldwork({label: one._replace(**no_neutral) for label, one in fieldwork.items()})
    can_pool = scenario_of(design, asked).features.supports("restricted")
    options = options | {"fieldwork": asked, "assurance": None}
    return allocate(design, method="restricted" if can_pool else "corrected", **options)


def _row(name: str, plan: Plan, gap: float) -> dict[str, Any]:
    estimates, assumes = _TERMS[name]
    widest = max(plan.prevalence_margin.values(), default=None)
    alpha = goal_of(plan)[0].formula.alpha
    return {
        "design": name,
        "n_total": plan.n_total,
        "cost": int(plan.cost) if plan.cost.is_integer() else plan.cost,
        "power": plan.power,
        "prevalence_margin": _direct_margin(plan) if name == "direct" else widest,
        "false_rejection": _false_rejection(plan, gap) if assumes == _ALIKE else alpha,
        "bias": plan.bias,
        "estimates": estimates,
        "assumes": assumes,
    }


def _false_rejection(plan: Plan, gap: float) -> float:
    goal, sizes = goal_of(plan)
    baseline, population = goal.scenario.layout.populations
    null = goal.scenario.with_prevalences({population: goal.scenario.prevalence(baseline)})
    side, distribution = goal.formula.test.side, goal.formula.distribution(null, sizes[:, None])
    return float(goal.formula.power_at(abs(gap) * side if side else gap, distribution)[0])


def _direct_margin(plan: Plan) -> float:
    goal, sizes = goal_of(plan)
    scenario = goal.scenario
    # A population in which all answer alike has no sampling error.
    varied = itertools.compress(scenario.groups, scenario.cumulants(scenario.groups)[0])
    variance = max(
        sampling_distribution(scenario, sizes[:, None], {group: 1}).variance[0] for group in varied
    )
    return critical_value(goal.formula.alpha, 0) * float(np.sqrt(variance))
