"""Compares the classic, shared, compromise and double designs, and a direct question."""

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

_TRUTHFUL = "the sensitive item does not change the neutral answer"
_ALIKE = f"{_TRUTHFUL}, and that the populations have the same neutral mean"
_CAPPED = (
    "The shared and double designs are left out, because their estimates cannot allow for a cap on "
    "the answers."
)
_SAME_LIARS = (
    "The table assumes that people answer a direct question as honestly as the item count "
    "question, so the direct question always looks best. For a fair comparison, set direct_liars "
    "(--direct-liars) to the share of people with the trait who would deny it if asked directly."
)
_NO_DIRECT_PLAN = (
    "A power target does not determine the direct question's sample size here, so the table gives "
    "it as many people as the classic design."
)
_BOTH = "the difference and each prevalence"
_TERMS = {
    "classic": (_BOTH, _TRUTHFUL),
    "shared": ("only the difference", _ALIKE),
    "compromise": (_BOTH, _ALIKE),
    "double": (_BOTH, "the sensitive item does not change either neutral answer"),
    "direct": (_BOTH, "people answer truthfully without any protection of their privacy"),
}
"""What each design estimates, and what it assumes."""


@frozen
class DesignChoice(Result):
    """The best plan in each design, for comparing their costs and their assumptions.

    Attributes
    ----------
    table
        One row for each design, with its sample size, power and errors, and with what it
        `estimates` and `assumes`. The printed summary leaves out the columns that do not apply.
    plans
        The `Plan` for each design. The direct question has none if there is only one population, or
        if its power cannot reach the target.
    neutral_gap
        The difference between the populations' neutral means at which the false rejection rates are
        computed.
    notes
        The notes that are printed below the table.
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
            "The RMSE is the root mean squared error of the tested estimate, including its bias."
        ]
        if "beats_direct_from" not in hidden:
            legend.append(
                "The last column is the sample size above which a design has a smaller RMSE than a "
                "direct question put to the same number of people."
            )
        if "shared" in self.plans:
            legend.append(
                "The false rejection rate is the probability that the test finds a difference when "
                f"the prevalences are equal but the neutral means differ by {self.neutral_gap:.3g}."
            )
        else:
            hidden.append("false_rejection")
        return Report(
            "Comparison of the designs, each with its best group sizes",
            [
                without_columns(self.table, *hidden),
                *map(_description, self.table),
                " ".join(legend),
                *self.notes,
            ],
        )


def _description(row: Mapping[str, Any]) -> str:
    subject = "A direct question" if row["design"] == "direct" else f"The {row['design']} design"
    text = f"{subject} estimates {row['estimates']}. It assumes that {row['assumes']}."
    if row["design"] == "double":
        text += " It needs two questions, and everyone's answers include the sensitive item."
    return text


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
    """Compares the designs by their cost, by what they can estimate, and by what they assume.

    Each design gets its best group sizes, as in `allocate`. Its total can therefore differ from the
    total of `sample_size`, which keeps the groups in the proportions that the design gives.

    The table also shows each design's bias and root mean squared error. If the fieldwork has
    `direct_liars`, it shows the sample size above which each design is more accurate than a direct
    question.

    Only the first two populations of `design` are used. If they have different neutral questions,
    the shared and compromise designs treat those as the two populations' answers to one question.
    If `design` is a double design, the other designs use the first of its `Paired` questions.
    Otherwise the double design uses two uncorrelated copies of the neutral question.

    Parameters
    ----------
    power, budget
        The power that each design must reach, which is 0.8 by default. If a budget is given
        instead, each design gets the greatest power that the budget allows.
    prevalence_margin
        The margin of error for each prevalence in the compromise design. The default is the widest
        margin in the classic plan. With one population, it is a target for every design.
    neutral_gap
        The difference between the populations' neutral means at which the false rejection rates are
        computed. The default is the difference in `design`, or 5% of the mean if that is zero.
    assurance, cost, cluster_cost, fieldwork, response_rate, design_effect
        These work as in `allocate`. If the fieldwork has no `direct_liars`, its `liars` apply to
        the direct question too.

    Returns
    -------
    DesignChoice
        A `.table` with a row for each design, and the `.plans` behind it.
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
    by_population = two(
        "fieldwork", scenario_of(design, fieldwork, response_rate, design_effect).fieldwork
    )
    options: dict[str, Any] = {
        "alpha": alpha,
        "alternative": alternative,
        "cost": two("cost", cost),
        "cluster_cost": two("cluster_cost", cluster_cost),
        "fieldwork": join_fieldwork(by_population),
        "design_effect": design_effect,
    }
    targets: dict[str, Any] = {"power": power, "budget": budget, "assurance": assurance}
    if len(labels) == 1 and prevalence_margin is not None:
        targets["prevalence_margin"] = prevalence_margin
    notes = (
        [] if all(one.direct_liars is not None for one in by_population.values()) else [_SAME_LIARS]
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
    """A shared design in which each population keeps its own distribution of neutral answers.

    A control group gets the distribution with the larger variance.
    """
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
    """The plan for the compromise design.

    A budget is spent in the proportions that would match the classic plan's margins most cheaply.
    """
    if margin is None:
        goal, sizes = goal_of(classic)
        if classic.n_total_interval:
            # `allocate` will allow for the pilot's error, so start from sizes that do not.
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
