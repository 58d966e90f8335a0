"""The plan, bias and error of a direct question, as the alternative to an item count."""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from .._analysis.estimate import critical_value
from .._base.errors import InputError
from .._design.design import Design, scenario_of
from .._design.fieldwork import PopulationFieldwork, join_fieldwork
from .._model.layout import Contrast
from .._model.neutral import Poisson
from .plan import Plan, goal_of
from .sample_size import allocate
from .sampling_distribution import variance_of


class Numbers(NamedTuple):
    """What a design achieves. The `bias` and the `variance` are those of the tested estimate."""

    n_total: int
    cost: float
    power: float | None
    prevalence_margin: float | None
    bias: float
    prevalence_bias: float | None
    variance: float

    def beats_from(self, other: Numbers) -> int | None:
        """The sample size above which this design has the smaller mean squared error, if any.

        Both variances are inversely proportional to the sample size, and the biases are constant.
        """
        gain = other.bias**2 - self.bias**2
        excess = self.variance * self.n_total - other.variance * other.n_total
        return max(math.ceil(excess / gain), 1) if gain > 1e-12 else None


def direct_question(classic: Plan, options: dict[str, Any]) -> tuple[Plan | None, Numbers]:
    """The direct question's plan for the `options` of `allocate`, and what it achieves.

    There is no plan for a single population, because the first "yes" would prove that the
    prevalence is above zero. Nor is there one if lying hides the difference. In those cases the
    direct question is assessed with as many people as the `classic` plan has.
    """
    goal, classic_sizes = goal_of(classic)
    labels = goal.scenario.layout.populations
    # A direct question is a shared design whose neutral answer is always zero. That design needs
    # two populations, so a single population is entered twice.
    source = {labels[0]: labels[0], (labels[-1] if len(labels) > 1 else object()): labels[-1]}
    design = Design.shared(
        {new: goal.scenario.prevalence(old) for new, old in source.items()}, Poisson(0)
    )
    fieldwork = join_fieldwork(
        {new: _asked_directly(goal.scenario.fieldwork[old]) for new, old in source.items()}
    )
    scenario, plan = scenario_of(design, fieldwork, 1, options["design_effect"]), None
    if len(labels) > 1:
        # With a neutral answer of zero, the restricted test is the usual test of two proportions.
        method = "restricted" if scenario.features.supports("restricted") else "corrected"
        options = options | {"fieldwork": fieldwork, "assurance": None, "method": method}
        with contextlib.suppress(InputError):
            plan = allocate(design, **options)
    people = (
        classic_sizes[goal.scenario.rows(goal.scenario.layout.groups_of(old))].sum()
        for old in source.values()
    )
    sizes = np.array(list(people)) if plan is None else goal_of(plan)[1]
    shares: list[Contrast] = [{group: 1} for group in scenario.groups]
    variances = [variance_of(scenario, sizes, share) for share in shares]
    biases = [
        round(scenario.expected(share) - scenario.prevalence(label), 10) + 0.0
        for share, label in zip(shares, source, strict=True)
    ]
    return plan, Numbers(
        n_total=(plan or classic).n_total,
        cost=(plan or classic).cost,
        power=plan.power if plan else None,
        prevalence_margin=critical_value(goal.formula.alpha, 0) * math.sqrt(max(variances)),
        bias=round(biases[1] - biases[0], 10) if len(labels) > 1 else biases[0],
        prevalence_bias=max(biases, key=abs),
        variance=sum(variances[: len(labels)]),
    )


def _asked_directly(fieldwork: PopulationFieldwork) -> PopulationFieldwork:
    liars = fieldwork.liars if fieldwork.direct_liars is None else fieldwork.direct_liars
    return fieldwork._replace(
        liars=liars, direct_liars=None, neutral_icc=0, correlation=0, top_code=None
    )
