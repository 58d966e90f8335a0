"""The classic, shared, compromise and double designs and a direct question, side by side."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._checks import number
from .._inference.estimate import critical_value
from .._labels import Labelled, for_each
from .._model.design import Design, as_design
from .._model.neutral import Poisson
from .._model.paired import Paired, first_of
from .._names import Alternative
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Label, PerPopulation
from .allocation import allocate, compromise
from .plan import Plan

_TRUTHFUL = "the sensitive question does not change the neutral answer"
_ALIKE = f"{_TRUTHFUL}, and the populations have the same neutral mean"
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
    """One row of `table`, and one of `plans`, for each design."""

    table: Table
    plans: Mapping[Label, Plan]
    neutral_gap: float

    def _summary(self) -> Summary:
        numbers = self.table.to_dict()
        del numbers["estimates"], numbers["assumes"]
        if numbers["cost"] == numbers["n_total"]:
            del numbers["cost"]
        return [
            "The cheapest plan in each design",
            Table.from_columns(numbers),
            *(
                f"{row['design'].capitalize()}: estimates {row['estimates']}; assumes that "
                f"{row['assumes']}."
                for row in self.table
            ),
            "False rejection is the test's rate if the prevalences are equal but the neutral "
            f"means differ by {self.neutral_gap:.3g}.",
            *(
                f"{str(name).capitalize()}: {note}"
                for name, plan in self.plans.items()
                for note in plan.notes
            ),
        ]


def compare_designs(
    design: Design,
    *,
    power: float = 0.8,
    prevalence_margin: float | None = None,
    neutral_gap: float | None = None,
    cost: PerPopulation[float] = 1,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> DesignChoice:
    """What each design costs for one power, what it can estimate, and what it must assume.

    It takes the first two populations of `design`. The designs with one neutral question get the
    first population's. The double design gets the `Paired` questions of a double `design`, of which
    the others get the first; or else two such questions as the design has, which do not correlate.

    Parameters
    ----------
    prevalence_margin
        The compromise's margin of error for each prevalence; by default the classic plan's widest.
    neutral_gap
        The gap between the populations' neutral means at which false rejections are shown; by
        default 5% of the mean.
    """
    as_design(design)._layout.require_several()
    labels, neutral = design.populations, first_of(design._neutral[0])

    def two(name: str, value: Any) -> dict[Label, Any]:
        return dict(zip(labels[:2], for_each(name, value, labels), strict=False))

    prevalence = two("prevalence", design.prevalence)
    gap = (
        0.05 * neutral.mean
        if neutral_gap is None
        else number("neutral_gap", neutral_gap, -1e5, 1e5)
    )
    options: dict[str, Any] = {
        "power": power,
        "alpha": alpha,
        "alternative": alternative,
        "design_effect": design_effect,
        "cost": two("cost", cost),
        "response_rate": two("response_rate", response_rate),
    }
    shared = Design.shared(prevalence, neutral)
    questions = two("neutral", design.neutral)
    pairs = {k: q if isinstance(q, Paired) else Paired(q, q) for k, q in questions.items()}
    classic = allocate(
        Design.classic(prevalence, {k: p.first for k, p in pairs.items()}), **options
    )
    widest = min(max(classic.prevalence_margin.values()), 0.999)
    plans = {
        "classic": classic,
        "shared": allocate(shared, **options),
        "compromise": compromise(
            shared,
            prevalence_margin=widest if prevalence_margin is None else prevalence_margin,
            **options,
        ),
        # With nothing added to the answer, the pooled test is the usual one of two proportions.
        "direct": allocate(Design.shared(prevalence, Poisson(0)), method="restricted", **options),
        "double": allocate(Design.double(prevalence, pairs), **options),
    }
    table = Table.from_records([_row(name, plan, gap) for name, plan in plans.items()])
    return DesignChoice(table, Labelled(plans.items()), gap)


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
        "estimates": estimates,
        "assumes": assumes,
    }


def _false_rejection(plan: Plan, gap: float) -> float:
    goal, (baseline, _, *controls) = plan._goal, plan.design._prevalence
    null = dataclasses.replace(plan.design, _prevalence=(baseline, baseline, *controls))
    found = goal.formula.spread(null, goal.effective(plan._sizes[:, None]))
    return float(goal.formula.at(gap * (goal.formula.test.side or 1), found)[0])


def _direct_margin(plan: Plan) -> float:
    variances = (
        plan.design._cumulants(range(2))[0] / plan._goal.effective(plan._sizes[:, None])[:, 0]
    )
    return critical_value(plan._goal.formula.alpha, 0) * float(np.sqrt(variances.max()))
