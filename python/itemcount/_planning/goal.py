"""What a plan must achieve, and what given groups do achieve."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._checks import number, positive, proportion, show
from .._errors import InputError
from .._labels import for_each
from .._model.design import MAX_TOTAL, Design
from .._types import Floats, Label, PerPopulation
from .power import Test, spread


class Goal(NamedTuple):
    """The targets that are not None. Group sizes have one row for each group."""

    design: Design
    test: Test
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
        test: Test,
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
            power = _reachable(design, test, proportion("power", power, ends=False))
        if prevalence_margin is not None:
            design._layout.control(0)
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
            test,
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
        """The smallest valid groups: two respondents, after non-response and the design effect."""
        return np.ceil(2 * max(self.design_effect, 1) / self.response_rate - 1e-9)

    def effective(self, sizes: Floats) -> Floats:
        """The simple random samples that are as precise."""
        return sizes * (self.response_rate / self.design_effect)[:, None]

    def power_of(self, sizes: Floats) -> Floats:
        return self.test.power(self.design, self.effective(sizes))

    def margin_of(self, sizes: Floats, population: int | None = None) -> Floats:
        """Half the interval's width: for a population's prevalence, or else for the difference."""
        pair = self.test.pair if population is None else (population, None)
        found = spread(self.design, self.effective(sizes), pair)
        critical = -special.stdtrit(np.minimum(1 / found.inverse_df, 1e10), self.test.alpha / 2)
        margin: Floats = critical * np.sqrt(found.null)
        return margin

    def slack(self, sizes: Floats) -> Floats:
        """One row for each target, at or above zero where it is met, and smooth in the sizes."""
        rows: list[Any] = []
        if self.power is not None:
            rows.append(
                special.ndtri(np.clip(self.power_of(sizes), 1e-300, 1 - 1e-16))
                - special.ndtri(self.power)
            )
        if self.margin is not None:
            rows.append(np.log(self.margin / self.margin_of(sizes)))
        if self.prevalence_margin is not None:
            count = len(self.design.populations)
            rows += [
                np.log(self.prevalence_margin / self.margin_of(sizes, i)) for i in range(count)
            ]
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
            first = len(met) - int(np.argmin(met[::-1])) if not met.all() else 0
            if first == 0 or totals[first] - totals[first - 1] <= 1:
                return groups(totals[first : first + 1])[:, 0]
            totals = np.linspace(totals[first - 1], totals[first], 256).round()


def _reachable(design: Design, test: Test, power: float) -> float:
    if power <= test.alpha:
        raise InputError(
            f"power must exceed alpha, {test.alpha:g}, which even no data reach; not {power:g}"
        )
    difference = design._truth(test.pair)
    if test.method == "homogeneity":
        difference = float(np.ptp(list(design.prevalence.values())))
    if difference == 0:
        raise InputError(
            "the prevalences are equal, so no sample size gives more power than alpha; state the "
            "smallest difference worth detecting, or plan for a margin of error"
        )
    if test.side * difference < 0:
        labels: tuple[Label, Label] = design._layout.labels(test.pair)
        raise InputError(
            f"the prevalence of {show(labels[0])} less that of {show(labels[1])} is "
            f"{difference:g}, "
            "which the alternative points away from; choose the other alternative"
        )
    return power
