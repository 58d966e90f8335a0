"""The classic, shared, compromise and double designs and a direct question, side by side."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._analysis.estimate import critical_value
from .._base.checks import number
from .._base.choices import Alternative
from .._base.core_arguments import Term
from .._base.docstrings import documented
from .._base.labels import Labelled, for_each
from .._base.progress import working
from .._base.types import Label, PerPopulation
from .._design.clustered import Clustered
from .._design.design import Design, as_design, in_field, with_settings
from .._design.fieldwork import Fieldwork, Setting
from .._model.neutral import Neutral, Poisson
from .._model.paired import Paired, first_of
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .allocation import allocate
from .plan import Plan
from .search import affordable
from .spread import spread_of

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
        The rows that the summary shows, all of them.
    plans
        By design, its `Plan`.
    neutral_gap
        The gap between neutral means at which false rejections are shown.
    notes
        What the summary says besides.
    """

    table: Table
    plans: Mapping[Label, Plan]
    neutral_gap: float
    notes: tuple[str, ...]

    def _summary(self) -> Summary:
        numbers = self.table.to_dict()
        del numbers["estimates"], numbers["assumes"]
        if numbers["cost"] == numbers["n_total"]:
            del numbers["cost"]
        if not any(numbers["bias"]):
            del numbers["bias"]
        return [
            "The best plan in each design",
            Table.from_columns(numbers),
            *(
                f"{row['design'].capitalize()}: estimates {row['estimates']}; assumes that "
                f"{row['assumes']}."
                for row in self.table
            ),
            "False rejection is the test's rate if the prevalences are equal but the neutral "
            f"means differ by {self.neutral_gap:.3g}.",
            *self.notes,
        ]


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
    as_design(design)._layout.require_several()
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
    settings = in_field(design, fieldwork, response_rate, design_effect).settings[:2]
    options: dict[str, Any] = {
        "alpha": alpha,
        "alternative": alternative,
        "cost": two("cost", cost),
        "cluster_cost": two("cluster_cost", cluster_cost),
        "fieldwork": Fieldwork._of(labels[:2], settings),
        "design_effect": design_effect,
    }
    targets: dict[str, Any] = {"power": power, "budget": budget, "assurance": assurance}
    with working("Planning"):
        classic = allocate(Design.classic(prevalence, [first, second]), **targets, **options)
        direct = _direct(prevalence, settings, options | targets)
        if classic._goal.field.layout.is_capped:
            plans, notes = {"classic": classic, "direct": direct}, [_CAPPED]
        else:
            shared = _shared(prevalence, first, second, 0)
            plans, notes = (
                {"classic": classic, "shared": allocate(shared, **targets, **options)},
                [],
            )
            compromise = _shared(prevalence, first, second, 1)
            plans["compromise"] = _compromise(
                compromise, classic, prevalence_margin, targets, options
            )
            plans["direct"] = direct
            plans["double"] = allocate(Design.double(prevalence, pairs), **targets, **options)
        table = Table.from_records([_row(name, plan, gap) for name, plan in plans.items()])
    return DesignChoice(table, Labelled(plans.items()), gap, tuple(notes))


def _shared(prevalence: Any, first: Neutral, second: Neutral, control_share: float) -> Design:
    """Each population keeps its own answers, and a control group gets the more varied."""
    design = Design.shared(prevalence, first, control_share=control_share)
    neutrals = first, second, max(first, second, key=lambda question: question.variance)
    return dataclasses.replace(design, _neutral=neutrals[: len(design._neutral)])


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
        targets = targets | {"power": classic._goal.power}
        return allocate(design, prevalence_margin=margin, **targets, **options)
    like = allocate(design, prevalence_margin=margin, margin=min(classic.margin, 0.999), **options)
    goal = like._goal._replace(margin=None, prevalence_margin=None)
    return Plan._of(goal, affordable(goal, like._sizes, targets["budget"]))


def _direct(
    prevalence: dict[Label, Any], settings: Sequence[Setting], options: dict[str, Any]
) -> Plan:
    """With nothing added to the answer, the pooled test is the usual one of two proportions."""
    design = Design.shared(prevalence, Poisson(0))
    settings = [own._replace(neutral_icc=0, correlation=0, top_code=None) for own in settings]
    is_simple = not isinstance(with_settings(design, settings, 1), Clustered)
    options = options | {"fieldwork": Fieldwork._of(list(prevalence), settings), "assurance": None}
    return allocate(design, method="restricted" if is_simple else "corrected", **options)


def _row(name: str, plan: Plan, gap: float) -> dict[str, Any]:
    estimates, assumes = _TERMS[name]
    widest = max(plan.prevalence_margin.values(), default=None)
    alpha = plan._goal.formula.alpha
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
    goal, (baseline, _, *controls) = plan._goal, plan.design._prevalence
    null = goal.field.of(_prevalence=(baseline, baseline, *controls))
    found = goal.formula.spread(null, plan._sizes[:, None])
    side = goal.formula.test.side
    return float(goal.formula.at(abs(gap) * side if side else gap, found)[0])


def _direct_margin(plan: Plan) -> float:
    field, sizes = plan._goal.field, plan._sizes[:, None]
    # A population in which all answer alike has no spread.
    varied = np.flatnonzero(field.cumulants(range(2))[0]).tolist()
    variance = max(spread_of(field, sizes, [Term(group, 1, 0)]).actual[0] for group in varied)
    return critical_value(plan._goal.formula.alpha, 0) * float(np.sqrt(variance))
