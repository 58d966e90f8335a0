"""A plan: whole groups, and what they achieve."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core, _random
from .._labels import Labelled, spoken
from .._model.design import Design
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._simulation.power import SimulatedPower, simulate_power
from .._types import Floats, Label, Rng
from .goal import Goal
from .power import spread


@frozen
class Plan(Result):
    """How many people to approach in each group, and what that achieves."""

    n_total: int
    groups: Mapping[Label, int]
    """By (population, "treatment" or "control"); a shared control group's population is None."""
    respondents: int
    """How many are expected to answer."""
    cost: float
    power: float
    margin: float
    """Half the width of the interval for the difference, at the level 1 − alpha."""
    prevalence_margin: Mapping[Label, float]
    """The same for each prevalence. It is empty without a control group."""
    design: Design
    """The design, with the planned groups as its shares."""
    notes: tuple[str, ...]
    _goal: Goal = dataclasses.field(compare=False)

    @classmethod
    def _of(cls, goal: Goal, sizes: Floats) -> "Plan":
        design, column = goal.design, sizes[:, None]
        estimable = design.populations if design._layout.controlled else ()
        return cls(
            n_total=int(sizes.sum()),
            groups=Labelled(zip(design._layout.groups, map(int, sizes), strict=True)),
            respondents=round(float(sizes @ goal.response_rate)),
            cost=float(sizes @ goal.cost),
            power=float(goal.power_of(column)[0]),
            margin=float(goal.margin_of(column)[0]),
            prevalence_margin=Labelled(
                (label, float(goal.margin_of(column, i)[0])) for i, label in enumerate(estimable)
            ),
            design=design._with_shares(sizes.tolist()),
            notes=_doubts(goal, column),
            _goal=goal,
        )

    def simulate(self, *, replicates: int = 100_000, rng: Rng = None) -> SimulatedPower:
        """Confirms the power, on the simple random samples that are as precise as the plan's."""
        return self._simulate(1.0, replicates, rng)

    def plot(self, *, replicates: int = 20_000, rng: Rng = None, ax: Any = None) -> Any:
        """Power against sample size, with simulated points. Returns the matplotlib axes."""
        least = float((self._goal.least / self._sizes).max())
        scales, marks = np.linspace(least, 2, 200), np.linspace(max(least, 0.25), 2, 8)
        marks = marks[marks * self._sizes.max() <= _core.MAX_GROUP / 10]
        found = [
            self._simulate(mark, replicates, seed)
            for mark, seed in zip(marks, _random.seeds(rng, len(marks)), strict=True)
        ]
        simulated = (
            marks * self.n_total,
            [f.power for f in found],
            [1.96 * f.standard_error for f in found],
        )
        curve = self._goal.power_of(np.multiply.outer(self._sizes, scales))
        return plots.power_curve(
            scales * self.n_total, curve, simulated, (self.n_total, self.power), ax
        )

    @property
    def _sizes(self) -> Floats:
        return np.array(self.design._shares)

    def _simulate(self, scale: float, replicates: int, rng: Rng) -> SimulatedPower:
        test: Any = self._goal.test
        sizes = np.maximum(self._goal.effective(scale * self._sizes[:, None])[:, 0].round(), 2)
        population, baseline = (
            (None, None) if test.method == "homogeneity" else self.design._layout.labels(test.pair)
        )
        return simulate_power(
            self.design._with_shares(sizes.tolist()),
            int(sizes.sum()),
            method=test.method,
            alpha=test.alpha,
            alternative=test.alternative,
            population=population,
            baseline=baseline,
            replicates=replicates,
            rng=rng,
        )

    def _derived(self) -> dict[str, Any]:
        test = self._goal.test
        return {
            "groups": self._table(),
            "method": test.method,
            "alpha": test.alpha,
            "alternative": test.alternative,
            "design_effect": self._goal.design_effect,
        }

    def _table(self) -> Table:
        rows = zip(self.design._layout.groups, self.groups.values(), strict=True)
        return Table(("population", "group", "people"), ((*group, size) for group, size in rows))

    def _summary(self) -> Summary:
        goal, layout = self._goal, self.design._layout
        title = f"{self.n_total:,} people in the {layout.name}"
        title += f", of whom {self.respondents:,} should answer" * (
            self.respondents != self.n_total
        )
        title += f", at a cost of {self.cost:,.0f}" * (self.cost != self.n_total)
        title += f", allowing for a design effect of {goal.design_effect:g}" * (
            goal.design_effect != 1
        )
        margins = [f"{self.margin:.4f} for the difference"] * (len(layout.populations) > 1)
        margins += [
            f"{margin:.4f} for {spoken(label)}" for label, margin in self.prevalence_margin.items()
        ]
        kind = (
            "in the test of homogeneity"
            if goal.test.method == "homogeneity"
            else goal.test.alternative
        )
        return [
            title,
            self._table(),
            f"Power {self.power:.4f}, {kind} at {goal.test.alpha:g}.",
            f"{100 * (1 - goal.test.alpha):g}% margin of error {', '.join(margins)}.",
            *self.notes,
        ]


def _doubts(goal: Goal, sizes: Floats) -> tuple[str, ...]:
    """Where the formula may miss the true power by more than 0.01. The limits are by simulation."""
    design, test, effective = goal.design, goal.test, goal.effective(sizes)
    several = test.method == "homogeneity"
    pairs = [(i, 0) for i in range(1, len(design.populations))] if several else [test.pair]
    groups = list({group for pair in pairs for group in design._layout.signs(pair)})
    variance, third = design._cumulants(groups)
    n = effective[groups, 0]
    # Each group's own skewness, in units of the whole estimate's: they cancel in the estimate,
    # but each still makes its standard error unsteady.
    lopsided = (abs(third) / n**2).sum() / (variance / n).sum() ** 1.5
    skewness = max(abs(spread(design, effective, pair).skewness[0]) for pair in pairs)
    # The formulas of the t tests allow for skewness; the others do not.
    allowed = (0.15, 0.1) if test.method in ("t", "corrected") else (0.025, 0.02)
    restricted, shared = test.method == "restricted", design.is_shared
    large = design._truth(test.pair) ** 2 > 0.05 * variance.min()
    narrow = any(neutral.variance < neutral.mean for neutral in design._neutral)
    causes = {
        "the groups are small": n.min() < 30,
        "the answers are skewed for groups of this size": lopsided > allowed[0]
        or skewness > allowed[1],
        "the difference is large beside the answers' spread": restricted and shared and large,
        "the populations' variances differ": several
        and shared
        and np.ptp(variance) > 0.08 * variance.min(),
        "the restricted test cannot fit an underdispersed question": restricted
        and narrow
        and not shared,
    }
    found = " and ".join(cause for cause, holds in causes.items() if holds)
    return (
        (
            f"The formula may miss the power by more than 0.01, because {found}; confirm the plan "
            "by simulation.",
        )
        if found
        else ()
    )
