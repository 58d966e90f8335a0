"""The targets that a plan must meet, and how close given group sizes come to them."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._analysis.methods import Test
from .._base.checks import number, positive, proportion, show
from .._base.errors import InputError
from .._base.labels import display_name, for_each
from .._base.types import Floats, Label, PerPopulation
from .._design.scenario import MAX_TOTAL, Scenario
from .._model.layout import Quantity
from .power import PowerFormula


class Targets(NamedTuple):
    """The targets as a user gives them. If all are None, the power is 0.8."""

    power: float | None
    margin: float | None
    prevalence_margin: float | None
    assurance: float | None

    def unless_budget(self, budget: float | None) -> Targets | None:
        if budget is not None and any(target is not None for target in self):
            raise InputError(
                "give either a budget or targets such as power and margin, but not both"
            )
        return self if budget is None else None


class Goal(NamedTuple):
    """A scenario with its test, its costs and its targets. A target that is not set is None."""

    scenario: Scenario
    formula: PowerFormula
    cost: Floats
    """The cost of a person in each group, with their share of the cost of a cluster."""
    power: float | None = None
    margin: float | None = None
    prevalence_margin: float | None = None
    assurance: float | None = None
    minimise: str | None = None
    """The quantity that a budget should minimise, instead of maximising the power."""

    @classmethod
    def from_options(
        cls,
        scenario: Scenario,
        formula: PowerFormula,
        targets: Targets | None,
        cost: PerPopulation[float] = 1,
        cluster_cost: PerPopulation[float] = 0,
    ) -> Goal:
        by_population = _costs(scenario, cost, cluster_cost)
        if scenario.layout.is_shared:
            # A shared control group may come from any population, so it comes from the cheapest.
            fieldwork = scenario.fieldwork
            cheapest = min(fieldwork, key=lambda p: by_population[p] / fieldwork[p].response_rate)
            scenario = dataclasses.replace(scenario, control_source=cheapest)
        costs = np.array([by_population[scenario.source_of(g)] for g in scenario.layout.groups])
        if targets is None:
            return cls(scenario, formula, costs)
        if targets.power is None and targets.margin is None and targets.prevalence_margin is None:
            targets = targets._replace(power=0.8)
        checked: dict[str, Any] = {
            name: None if value is None else proportion(name, value, ends=False)
            for name, value in targets._asdict().items()
        }
        goal = cls(scenario, formula, costs, **checked)
        if goal.power is not None:
            require_above_alpha(goal.power, formula.alpha)
            for one, single in formula.each_test(scenario):
                _require_reachable(one, single)
        if goal.prevalence_margin is not None:
            scenario.features.require("prevalence")
        return goal

    @property
    def least(self) -> Floats:
        return self.scenario.least_sizes

    @property
    def least_groups(self) -> Floats:
        """The smallest valid groups, in whole clusters if there are any."""
        return self.scenario.rounded_up(self.least[:, None])[:, 0]

    @property
    def least_cost(self) -> float:
        return float(self.cost @ self.least_groups)

    @property
    def tests(self) -> list[tuple[Scenario, PowerFormula]]:
        return self.formula.each_test(self.scenario)

    @property
    def is_for_every_prevalence(self) -> bool:
        return self.prevalence_margin is not None or self.minimise == "prevalence_margin"

    def with_levels_at(self, sizes: Floats) -> Goal:
        return self._replace(formula=self.formula.with_levels_at(self.scenario, sizes))

    def bias_of(self, quantity: Quantity) -> float:
        """The bias that the fieldwork causes in an estimate, or the largest over the items."""
        biases = (
            one.expected(one.contrast(quantity)) - one.truth(quantity)
            for one in self.scenario.each_item
        )
        largest: float = max(biases, key=abs)
        return round(largest, 10) + 0.0

    @property
    def bias(self) -> float:
        """The largest bias of an estimate that is tested."""
        return max(map(self.bias_of, self.formula.test.quantities), key=abs)

    @property
    def prevalence_bias(self) -> dict[Label, float]:
        """The bias of each prevalence. It is empty if the design estimates none."""
        labels = self.scenario.layout.populations
        if not self.scenario.features.supports("prevalence"):
            return {}
        return {label: self.bias_of(Quantity(label)) for label in labels}

    def power_of(self, sizes: Floats) -> Floats:
        return self.formula.power(self.scenario, sizes)

    def margin_of(self, sizes: Floats, population: Label = None) -> Floats:
        """The margin of error of a population's prevalence, or by default of the tested estimate.

        With several items or tests it is the widest margin.
        """
        widest: Floats = functools.reduce(np.maximum, self._margins(sizes, population))
        return widest

    def widest_prevalence_margin(self, sizes: Floats) -> Floats:
        margins = (self.margin_of(sizes, label) for label in self.scenario.layout.populations)
        widest: Floats = functools.reduce(np.maximum, margins)
        return widest

    def _margins(self, sizes: Floats, population: Label) -> Iterator[Floats]:
        planned = self.formula.test
        method = planned.method if planned.procedure.uses_t else "corrected"
        estimates = [(one, Quantity(population)) for one in self.scenario.each_item]
        if population is None:
            estimates = [(one, formula.test.quantity) for one, formula in self.tests]
        for scenario, quantity in estimates:
            formula = PowerFormula(Test(planned.layout, method, quantity), self.formula.alpha)
            estimate = formula.distribution(scenario, sizes)
            critical = -special.stdtrit(
                np.minimum(1 / estimate.inverse_df, 1e10), formula.alpha / 2
            )
            yield critical * np.sqrt(estimate.test_variance)

    def slack(self, sizes: Floats) -> Floats:
        """One row for each target. A value is smooth in the sizes, and negative if not met."""
        rows: list[Any] = []
        if self.power is not None:
            for scenario, formula in self.tests:
                power = formula.power_of_item(scenario, sizes)
                rows.append(
                    special.ndtri(np.clip(power, 1e-300, 1 - 1e-16)) - special.ndtri(self.power)
                )
        if self.margin is not None:
            rows += [np.log(self.margin / margin) for margin in self._margins(sizes, None)]
        if self.prevalence_margin is not None:
            for label in self.scenario.layout.populations:
                rows += [np.log(self.prevalence_margin / m) for m in self._margins(sizes, label)]
        return np.array(rows)

    def smallest_groups(self, fractions: Floats) -> Floats:
        """The smallest whole groups in these proportions that meet every target."""

        def groups(totals: Floats) -> Floats:
            return self.scenario.rounded_up(np.multiply.outer(fractions, totals))

        totals = np.geomspace(1, MAX_TOTAL, 96).round()
        while True:
            met = self.slack(groups(totals)).min(axis=0) >= 0
            if not met[-1]:
                raise InputError(
                    f"the target needs more than {MAX_TOTAL:,} respondents; plan for a larger "
                    "difference or margin, or a neutral question with less variance"
                )
            # Start after the last failure, because the formulas can be optimistic for tiny samples.
            first = int(np.flatnonzero(~met).max(initial=-1)) + 1
            if first == 0 or totals[first] - totals[first - 1] <= 1:
                return groups(totals[first : first + 1])[:, 0]
            totals = np.linspace(totals[first - 1], totals[first], 256).round()


def _costs(
    scenario: Scenario, cost: PerPopulation[float], cluster_cost: PerPopulation[float]
) -> dict[Label, float]:
    """The cost of one person in each population, including a share of the cluster's cost."""
    labels = scenario.layout.populations
    people = [positive("cost", value) for value in for_each("cost", cost, labels)]
    clusters = [
        number("cluster_cost", c, 0, 1e15) for c in for_each("cluster_cost", cluster_cost, labels)
    ]
    sizes = [fieldwork.cluster_size or np.inf for fieldwork in scenario.fieldwork.values()]
    if any(clusters) and min(sizes) == np.inf:
        raise InputError("cluster_cost needs clusters; give a fieldwork with a cluster_size")
    return dict(zip(labels, (people + np.divide(clusters, sizes)).tolist(), strict=True))


def require_above_alpha(power: float, alpha: float) -> None:
    if power <= alpha:
        raise InputError(
            f"power must exceed alpha ({alpha:g}), not {power:g}; a test rejects with probability "
            "alpha even when there is no difference"
        )


def _require_reachable(scenario: Scenario, formula: PowerFormula) -> None:
    difference, test = formula.effect(scenario), formula.test
    if scenario.subtracts_direct:
        if difference <= 0 or test.side < 0:
            raise InputError(
                f"in {display_name(test.quantity.population)} the item count estimate minus the "
                f"direct estimate would be {difference:.3g}, so no sample size would show "
                "under-reporting; direct_liars must exceed liars, and alternative may not be 'less'"
            )
        return
    if not formula.is_homogeneity and difference * scenario.truth(test.quantity) <= 0 < abs(
        scenario.truth(test.quantity)
    ):
        raise InputError(
            f"with this fieldwork a true value of {scenario.truth(test.quantity):g} would be "
            f"estimated as {difference:.3g}, so no sample size would detect it; check the settings "
            "liars, inattentive and top_code"
        )
    if difference == 0 or not (formula.is_homogeneity or scenario.truth(test.quantity)):
        raise InputError(
            "the prevalences are equal, so no sample size gives more power than alpha; state the "
            "smallest difference worth detecting, or plan for a margin of error"
        )
    if test.side * difference < 0:
        population, baseline = test.quantity[:2]
        raise InputError(
            f"the prevalence of {show(population)} minus the prevalence of {show(baseline)} is "
            f"{difference:g}, but the one-sided alternative points away from it; choose the "
            "opposite alternative"
        )
