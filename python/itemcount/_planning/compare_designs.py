"""The classic, shared, compromise and double designs and a direct question, side by side."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from .._base.checks import number
from .._base.choices import Alternative
from .._base.docstrings import documented
from .._base.labels import Labelled, for_each
from .._base.progress import working
from .._base.types import Label, PerPopulation
from .._design.design import Design, design_of, require_one_item, scenario_of
from .._design.fieldwork import Fieldwork, join_fieldwork
from .._model.neutral import Neutral
from .._model.paired import Paired, first_of
from .._output.report import Report, Result, frozen
from .._output.table import Table, without_columns
from .direct_alternative import Numbers, direct_question
from .plan import Plan, goal_of, plan_for
from .sample_size import allocate
from .sampling_distribution import variance_of
from .search import affordable, best_groups

_TRUTHFUL = "the sensitive question does not change the neutral answer"
_ALIKE = f"{_TRUTHFUL}, and the populations have the same neutral mean"
_CAPPED = "The shared and double designs are left out: their moment estimates cannot honour a cap."
_SAME_LIARS = (
    "The direct question is taken to be answered as honestly as the item count, so it always wins. "
    "To weigh the two, give the share of yeses who would deny it as direct_liars in the fieldwork."
)
_NO_DIRECT_PLAN = "The direct question has no power to reach, and gets the classic design's people."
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
        The `Plan` of each design. The direct question has none if it has no power to reach.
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
        for column in ("bias", "prevalence_bias", "beats_direct_from"):
            if not any(self.table[column]):
                hidden.append(column)
        legend = [
            "The RMSE is the root mean squared error of what is tested, which counts its bias."
        ]
        if "beats_direct_from" not in hidden:
            legend.append(
                "From the total in the last column on, a design has a smaller RMSE than a direct "
                "question that is put to as many people."
            )
        if "shared" in self.plans:
            legend.append(
                "False rejection is the test's rate if the prevalences are equal but the neutral "
                f"means differ by {self.neutral_gap:.3g}."
            )
        else:
            hidden.append("false_rejection")
        return Report(
            "The best plan in each design",
            [
                without_columns(self.table, *hidden),
                *(
                    f"{row['design'].capitalize()}: estimates {row['estimates']}; assumes that "
                    f"{row['assumes']}."
                    for row in self.table
                ),
                " ".join(legend),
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

    It also shows each design's bias and root mean squared error, and the total from which it beats
    a direct question. Give the fieldwork's `direct_liars` for that.

    It takes the first two populations of `design`, or its only one. Where their neutral questions
    differ, the designs with one question take those for the two populations' answers to it. The
    double design gets the `Paired` questions of a double `design`, of which the others get the
    first; or else two such questions as the design has, which do not correlate.

    Parameters
    ----------
    power, budget
        By default the power is 0.8. With a budget instead, each design is as strong as that buys.
    prevalence_margin
        The compromise's margin of error for each prevalence; by default the classic plan's widest.
        With one population it is a target for every design.
    neutral_gap
        The gap between the populations' neutral means at which false rejections are shown; by
        default that between the design's own, or 5% of the mean if they have none.
    assurance, cost, cluster_cost, fieldwork, response_rate, design_effect
        As in `allocate`. Without `direct_liars`, a direct question has the others' liars.

    Returns
    -------
    DesignChoice
        A `.table` with a row for each design, and their `.plans`.
    """
    require_one_item(design)
    labels = design.populations

    def two(name: str, value: Any) -> dict[Label, Any]:
        return dict(zip(labels[:2], for_each(name, value, labels), strict=False))

    prevalence = two("prevalence", design.prevalence)
    pairs = {
        k: q if isinstance(q, Paired) else Paired(q, q)
        for k, q in two("neutral", design.neutral).items()
    }
    questions = [first_of(pair) for pair in pairs.values()]
    first, second = questions[0], questions[-1]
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
    if len(labels) == 1 and prevalence_margin is not None:
        targets["prevalence_margin"] = prevalence_margin
    notes = (
        [] if all(one.direct_liars is not None for one in in_the_field.values()) else [_SAME_LIARS]
    )
    with working("Planning"):
        plans = {"classic": allocate(Design.classic(prevalence, questions), **targets, **options)}
        is_capped = goal_of(plans["classic"])[0].scenario.layout.is_capped
        if len(labels) > 1 and not is_capped:
            shared, with_control = (_shared(prevalence, first, second, share) for share in (0, 1))
            plans["shared"] = allocate(shared, **targets, **options)
            plans["compromise"] = _compromise(
                with_control, plans["classic"], prevalence_margin, targets, options
            )
        direct_plan, direct = direct_question(plans["classic"], options | targets)
        if direct_plan is not None:
            plans["direct"] = direct_plan
        else:
            notes.append(_NO_DIRECT_PLAN)
        rows = [_row(name, plan, gap, direct) for name, plan in plans.items() if name != "direct"]
        rows.append(_described("direct", direct, alpha))
        if is_capped:
            notes.append(_CAPPED)
        else:
            plans["double"] = allocate(Design.double(prevalence, pairs), **targets, **options)
            rows.append(_row("double", plans["double"], gap, direct))
    if len(labels) == 1:
        rows = [row | {"estimates": "the prevalence"} for row in rows]
    return DesignChoice(Table.from_records(rows), Labelled(plans.items()), gap, tuple(notes))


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
        goal, sizes = goal_of(classic)
        if classic.n_total_interval:
            # The compromise will allow for the pilot itself, so we take the plan before that.
            sizes = best_groups(goal, None)
        margin = min(float(goal.widest_prevalence_margin(sizes[:, None])[0]), 0.999)
    if targets["budget"] is None:
        targets = targets | {"power": goal_of(classic)[0].power}
        return allocate(design, prevalence_margin=margin, **targets, **options)
    like = allocate(design, prevalence_margin=margin, margin=min(classic.margin, 0.999), **options)
    goal, sizes = goal_of(like)
    goal = goal._replace(margin=None, prevalence_margin=None)
    return plan_for(goal, affordable(goal, sizes, targets["budget"]))


def _row(name: str, plan: Plan, gap: float, direct: Numbers) -> dict[str, Any]:
    goal, sizes = goal_of(plan)
    variance = variance_of(goal.scenario, sizes, goal.formula.contrast(goal.scenario))
    numbers = Numbers(
        n_total=plan.n_total,
        cost=plan.cost,
        power=plan.power,
        prevalence_margin=max(plan.prevalence_margin.values(), default=None),
        bias=plan.bias,
        prevalence_bias=max(plan.prevalence_bias.values(), key=abs, default=None),
        variance=variance,
    )
    false_rejection = (
        _false_rejection(plan, gap) if _TERMS[name][1] == _ALIKE else goal.formula.alpha
    )
    return _described(name, numbers, false_rejection) | {
        "beats_direct_from": numbers.beats_from(direct)
    }


def _described(name: str, numbers: Numbers, false_rejection: float) -> dict[str, Any]:
    estimates, assumes = _TERMS[name]
    return {
        "design": name,
        "n_total": numbers.n_total,
        "cost": int(numbers.cost) if numbers.cost.is_integer() else numbers.cost,
        "power": numbers.power,
        "prevalence_margin": numbers.prevalence_margin,
        "false_rejection": false_rejection,
        "bias": numbers.bias,
        "estimates": estimates,
        "assumes": assumes,
        "prevalence_bias": numbers.prevalence_bias,
        "rmse": math.sqrt(numbers.variance + numbers.bias**2),
    }


def _false_rejection(plan: Plan, gap: float) -> float:
    goal, sizes = goal_of(plan)
    baseline, population = goal.scenario.layout.populations
    null = goal.scenario.with_prevalences({population: goal.scenario.prevalence(baseline)})
    side, distribution = goal.formula.test.side, goal.formula.distribution(null, sizes[:, None])
    return float(goal.formula.power_at(abs(gap) * side if side else gap, distribution)[0])
