"""What a plan must achieve, and what given groups do achieve."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._analysis.methods import Test
from .._base.checks import number, positive, proportion, show
from .._base.core_arguments import Quantity
from .._base.errors import InputError
from .._base.labels import for_each
from .._base.types import Floats, PerPopulation
from .._design.blueprint import MAX_TOTAL
from .._design.design import InField
from .._model.layout import NO_CONTROL
from .formula import Formula


class Targets(NamedTuple):
    """As a user gives them. If all are None, the power is 0.8."""

    power: float | None
    margin: float | None
    prevalence_margin: float | None
    assurance: float | None

    def unless(self, budget: float | None) -> "Targets | None":
        if budget is not None and any(target is not None for target in self):
            raise InputError("give either a budget or targets, not both")
        return self if budget is None else None


class Goal(NamedTuple):
    """The targets that are not None. Group sizes have one row for each group."""

    field: InField
    formula: Formula
    cost: Floats
    """For a person in each group, with their share of a cluster's."""
    power: float | None = None
    margin: float | None = None
    prevalence_margin: float | None = None
    assurance: float | None = None

    @classmethod
    def of(
        cls,
        field: InField,
        formula: Formula,
        targets: Targets | None,
        cost: PerPopulation[float] = 1,
        cluster_cost: PerPopulation[float] = 0,
    ) -> "Goal":
        costs = _costs(field, cost, cluster_cost)
        if field.layout.groups[-1][0] is None:
            # A shared control group may come from any population, so it comes from the cheapest.
            rates = [setting.response_rate for setting in field.settings]
            field = field.of(_source=int(np.argmin(costs / rates)))
        if targets is None:
            return cls(field, formula, costs[field.sources])
        if targets.power is None and targets.margin is None and targets.prevalence_margin is None:
            targets = targets._replace(power=0.8)
        checked = (
            None if value is None else proportion(name, value, ends=False)
            for name, value in targets._asdict().items()
        )
        goal = cls(field, formula, costs[field.sources], *checked)
        if goal.power is not None:
            for own in field.each_item:
                _require_reachable(own, formula, goal.power)
        if goal.prevalence_margin is not None and not field.layout.estimates_prevalences:
            raise InputError(NO_CONTROL)
        return goal

    @property
    def least(self) -> Floats:
        return self.field.least

    @property
    def least_whole(self) -> Floats:
        """The same, in whole clusters if there are any."""
        return self.field.whole(self.least[:, None])[:, 0]

    @property
    def least_cost(self) -> float:
        return float(self.cost @ self.least_whole)

    @property
    def bias(self) -> float:
        """That of the estimate which is tested. With several items it is the largest."""
        terms, quantity = self.formula.terms, self.formula.test.quantity
        each = (own.expected(terms) - own.truth(quantity) for own in self.field.each_item)
        largest: float = max(each, key=abs)
        return round(largest, 10) + 0.0

    def power_of(self, sizes: Floats) -> Floats:
        return self.formula.power(self.field, sizes)

    def margin_of(self, sizes: Floats, population: int | None = None) -> Floats:
        """Half the interval's width: for a population's prevalence, or else for the difference.

        With several items it is the widest.
        """
        widest: Floats = functools.reduce(np.maximum, self._margins(sizes, population))
        return widest

    def _margins(self, sizes: Floats, population: int | None) -> Iterator[Floats]:
        planned = self.formula.test
        quantity = planned.quantity if population is None else Quantity(population)
        method = planned.method if planned.procedure.uses_t else "corrected"
        formula = self.formula._replace(test=Test(planned.layout, method, quantity))
        for field in self.field.each_item:
            found = formula.spread(field, sizes)
            critical = -special.stdtrit(np.minimum(1 / found.inverse_df, 1e10), formula.alpha / 2)
            yield critical * np.sqrt(found.null)

    def slack(self, sizes: Floats) -> Floats:
        """One row for each target, at or above zero where it is met, and smooth in the sizes."""
        rows: list[Any] = []
        if self.power is not None:
            for field in self.field.each_item:
                power = self.formula.of_item(field, sizes)
                rows.append(
                    special.ndtri(np.clip(power, 1e-300, 1 - 1e-16)) - special.ndtri(self.power)
                )
        if self.margin is not None:
            rows += [np.log(self.margin / margin) for margin in self._margins(sizes, None)]
        if self.prevalence_margin is not None:
            for index in range(len(self.field.settings)):
                rows += [np.log(self.prevalence_margin / m) for m in self._margins(sizes, index)]
        return np.array(rows)

    def smallest(self, fractions: Floats) -> Floats:
        """The smallest whole groups in these proportions that meet every target."""

        def groups(totals: Floats) -> Floats:
            return self.field.whole(np.multiply.outer(fractions, totals))

        totals = np.geomspace(1, MAX_TOTAL, 96).round()
        while True:
            met = self.slack(groups(totals)).min(axis=0) >= 0
            if not met[-1]:
                raise InputError(
                    f"the target needs more than {MAX_TOTAL:,} respondents; plan for a larger "
                    "difference or margin, or a neutral question with less variance"
                )
            # Past the last failure, because the formulas can flatter a handful of respondents.
            first = int(np.flatnonzero(~met).max(initial=-1)) + 1
            if first == 0 or totals[first] - totals[first - 1] <= 1:
                return groups(totals[first : first + 1])[:, 0]
            totals = np.linspace(totals[first - 1], totals[first], 256).round()


def _costs(
    field: InField, cost: PerPopulation[float], cluster_cost: PerPopulation[float]
) -> Floats:
    labels = field.layout.populations
    people = [positive("cost", each) for each in for_each("cost", cost, labels)]
    clusters = [
        number("cluster_cost", c, 0, 1e15) for c in for_each("cluster_cost", cluster_cost, labels)
    ]
    sizes = [setting.cluster_size or np.inf for setting in field.settings]
    if any(clusters) and min(sizes) == np.inf:
        raise InputError("cluster_cost needs clusters; give a fieldwork with a cluster_size")
    found: Floats = people + np.divide(clusters, sizes)
    return found


def _require_reachable(field: InField, formula: Formula, power: float) -> None:
    if power <= formula.alpha:
        raise InputError(
            f"power must exceed alpha, {formula.alpha:g}, which even no data reach; not {power:g}"
        )
    difference, test = formula.effect(field), formula.test
    if not formula.of_all and difference * field.truth(test.quantity) <= 0 < abs(
        field.truth(test.quantity)
    ):
        raise InputError(
            f"with this fieldwork a true {field.truth(test.quantity):g} is estimated as "
            f"{difference:.3g}, so no sample size would find it; see its liars, inattentive and "
            "top_code"
        )
    if difference == 0 or not (formula.of_all or field.truth(test.quantity)):
        raise InputError(
            "the prevalences are equal, so no sample size gives more power than alpha; state the "
            "smallest difference worth detecting, or plan for a margin of error"
        )
    if test.side * difference < 0:
        population, baseline = test.layout.labels(test.quantity)
        raise InputError(
            f"the prevalence of {show(population)} less that of {show(baseline)} is "
            f"{difference:g}, which the alternative points away from; choose the other alternative"
        )
