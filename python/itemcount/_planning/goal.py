"""What a plan must achieve, and what given groups do achieve."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._checks import number, positive, proportion, show
from .._errors import InputError
from .._inference.methods import Test
from .._labels import for_each
from .._model.design import MAX_TOTAL, Design
from .._model.layout import NO_CONTROL
from .._structs import Quantity
from .._types import Floats, PerPopulation
from .formula import Formula


class Goal(NamedTuple):
    """The targets that are not None. Group sizes have one row for each group."""

    design: Design
    formula: Formula
    power: float | None
    margin: float | None
    prevalence_margin: float | None
    response_rate: Floats
    """For each group, as is the cost."""
    cost: Floats
    design_effect: float

    @classmethod
    def of(
        cls,
        design: Design,
        formula: Formula,
        targets: tuple[float | None, float | None, float | None] | None,
        response_rate: PerPopulation[float],
        design_effect: float,
        cost: PerPopulation[float] = 1,
    ) -> "Goal":
        """`targets` are the power and the two margins. If all are None, the power is 0.8."""
        power, margin, prevalence_margin = targets or (None, None, None)
        if targets and all(target is None for target in targets):
            power = 0.8
        if power is not None:
            power = proportion("power", power, ends=False)
            for own, _ in design._each_item:
                _require_reachable(own, formula, power)
        if prevalence_margin is not None and not design._layout.estimates_prevalences:
            raise InputError(NO_CONTROL)
        labels = design.populations
        rates = [
            proportion("response_rate", r) for r in for_each("response_rate", response_rate, labels)
        ]
        costs = [positive("cost", c) for c in for_each("cost", cost, labels)]
        if min(rates) < 1e-6:
            raise InputError("response_rate must be above zero")
        # A shared control group may come from any population, so it comes from the cheapest.
        cheapest = int(np.argmin(np.divide(costs, rates)))
        source = [
            cheapest if label is None else labels.index(label) for label, _ in design._layout.groups
        ]
        return cls(
            design,
            formula,
            power,
            None if margin is None else proportion("margin", margin, ends=False),
            None
            if prevalence_margin is None
            else proportion("prevalence_margin", prevalence_margin, ends=False),
            np.array(rates)[source],
            np.array(costs)[source],
            number("design_effect", design_effect, 0.1, 1000),
        )

    @property
    def least(self) -> Floats:
        """The smallest valid groups: a few respondents, after non-response and design effect."""
        least = self.design._layout.least_size
        return np.ceil(least * max(self.design_effect, 1) / self.response_rate - 1e-9)

    def effective(self, sizes: Floats) -> Floats:
        """The simple random samples that are as precise."""
        return sizes * (self.response_rate / self.design_effect)[:, None]

    def power_of(self, sizes: Floats) -> Floats:
        return self.formula.power(self.design, self.effective(sizes))

    def margin_of(self, sizes: Floats, population: int | None = None) -> Floats:
        """Half the interval's width: for a population's prevalence, or else for the difference.

        With several items it is the widest.
        """
        widest: Floats = functools.reduce(np.maximum, self._margins(sizes, population))
        return widest

    def _margins(self, sizes: Floats, population: int | None) -> Iterator[Floats]:
        planned, effective = self.formula.test, self.effective(sizes)
        quantity = planned.quantity if population is None else Quantity(population)
        method = planned.method if planned.procedure.uses_t else "corrected"
        formula = self.formula._replace(test=Test(planned.layout, method, quantity))
        for design, groups in self.design._each_item:
            found = formula.spread(design, effective[groups])
            critical = -special.stdtrit(np.minimum(1 / found.inverse_df, 1e10), formula.alpha / 2)
            yield critical * np.sqrt(found.null)

    def slack(self, sizes: Floats) -> Floats:
        """One row for each target, at or above zero where it is met, and smooth in the sizes."""
        rows: list[Any] = []
        if self.power is not None:
            for design, groups in self.design._each_item:
                power = self.formula.power(design, self.effective(sizes)[groups])
                rows.append(
                    special.ndtri(np.clip(power, 1e-300, 1 - 1e-16)) - special.ndtri(self.power)
                )
        if self.margin is not None:
            rows += [np.log(self.margin / margin) for margin in self._margins(sizes, None)]
        if self.prevalence_margin is not None:
            for index in range(len(self.design.populations)):
                rows += [np.log(self.prevalence_margin / m) for m in self._margins(sizes, index)]
        return np.array(rows)

    def smallest(self, fractions: Floats) -> Floats:
        """The smallest whole groups in these proportions that meet every target."""

        def groups(totals: Floats) -> Floats:
            return np.maximum(
                np.ceil(np.multiply.outer(fractions, totals) - 1e-9), self.least[:, None]
            )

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


def _require_reachable(design: Design, formula: Formula, power: float) -> None:
    if power <= formula.alpha:
        raise InputError(
            f"power must exceed alpha, {formula.alpha:g}, which even no data reach; not {power:g}"
        )
    difference, test = formula.effect(design), formula.test
    if difference == 0:
        raise InputError(
            "the prevalences are equal, so no sample size gives more power than alpha; state the "
            "smallest difference worth detecting, or plan for a margin of error"
        )
    if test.side * difference < 0:
        population, baseline = design._layout.labels(test.quantity)
        raise InputError(
            f"the prevalence of {show(population)} less that of {show(baseline)} is "
            f"{difference:g}, which the alternative points away from; choose the other alternative"
        )
