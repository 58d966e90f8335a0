"""A plan: whole groups, and what they achieve."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from .. import _core, _random
from .._inference.methods import RESTRICTED, RESTRICTED_SHARED
from .._labels import Labelled, spoken
from .._model.design import Design
from .._model.paired import Paired
from .._names import SimulatedMethod
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._simulation.power import SimulatedPower, simulate_power
from .._structs import Quantity
from .._types import Floats, Label, Rng
from .formula import Formula
from .goal import Goal
from .spread import Cells

_EXPOSED = "The list's ceiling exposes {:.1%} of the yeses, who may then hide."


@frozen
class Plan(Result):
    """How many people to approach in each group, and what that achieves."""

    n_total: int
    groups: Mapping[Label, int]
    """By (population, group), as in `Design.groups`."""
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
        estimable = design.populations if design._layout.estimates_prevalences else ()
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
            notes=tuple(
                dict.fromkeys(
                    note
                    for own, groups in design._each_item
                    for note in _doubts(own, goal.formula, goal.effective(column)[groups])
                )
            ),
            _goal=goal,
        )

    @property
    def exposed(self) -> float | None:
        """For lists, the largest share of the yeses that the ceiling gives away."""
        questions = [
            each
            for asked in self.design.neutral.values()
            for each in ((asked.first, asked.second) if isinstance(asked, Paired) else (asked,))
        ]
        return max((q.pmf(q.list_length) for q in questions if q.list_length), default=None)

    def simulate(self, *, replicates: int = 100_000, rng: Rng = None) -> SimulatedPower:
        """Confirms the power, on the simple random samples that are as precise as the plan's.

        With several items it simulates the weakest.
        """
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
        formula, test = self._goal.formula, self._goal.formula.test
        effective = self._goal.effective(scale * self._sizes[:, None])
        sizes = np.maximum(effective.round(), test.layout.least_size)
        design, groups = min(
            self.design._each_item, key=lambda item: formula.power(item[0], sizes[item[1]])[0]
        )
        sizes = sizes[groups][:, 0]
        population, baseline = (
            (None, None) if formula.of_all else self.design._layout.labels(test.quantity)
        )
        return simulate_power(
            design._with_shares(sizes.tolist()),
            int(sizes.sum()),
            method=cast(SimulatedMethod, test.method),
            alpha=formula.alpha,
            alternative=test.alternative,
            population=population,
            baseline=baseline,
            replicates=replicates,
            rng=rng,
        )

    def _derived(self) -> dict[str, Any]:
        test = self._goal.formula.test
        return {
            "groups": self._table(),
            "method": test.method,
            "alpha": self._goal.formula.alpha,
            "alternative": test.alternative,
            "design_effect": self._goal.design_effect,
            "exposed": self.exposed,
        }

    def _table(self) -> Table:
        rows = zip(self.design._layout.groups, self.groups.values(), strict=True)
        return Table(("population", "group", "people"), ((*group, size) for group, size in rows))

    def _summary(self) -> Summary:
        goal, layout, formula = self._goal, self.design._layout, self._goal.formula
        title = f"{self.n_total:,} people in the {layout.name}"
        if self.respondents != self.n_total:
            title += f", of whom {self.respondents:,} should answer"
        if self.cost != self.n_total:
            title += f", at a cost of {self.cost:,.0f}"
        if goal.design_effect != 1:
            title += f", allowing for a design effect of {goal.design_effect:g}"
        margins = [f"{m:.4f} for {spoken(label)}" for label, m in self.prevalence_margin.items()]
        if len(layout.populations) > 1:
            margins.insert(0, f"{self.margin:.4f} for the difference")
        kind: str = "in the test of homogeneity" if formula.of_all else formula.test.alternative
        if layout.items:
            kind += ", for the weakest item,"
        return [
            title,
            self._table(),
            f"Power {self.power:.4f}, {kind} at {formula.alpha:g}.",
            f"{100 * (1 - formula.alpha):g}% margin of error {', '.join(margins)}.",
            *([] if self.exposed is None else [_EXPOSED.format(self.exposed)]),
            *self.notes,
        ]


def _doubts(design: Design, formula: Formula, effective: Floats) -> tuple[str, ...]:
    """Where the formula may miss the true power by more than 0.01. The limits are by simulation."""
    test = formula.test
    quantities = [test.quantity]
    if formula.of_all:
        quantities = [Quantity(index, 0) for index in range(1, len(design.populations))]
    contrasts = [design._layout.contrast(quantity) for quantity in quantities]
    groups = list({term.cell for terms in contrasts for term in terms})
    variance, third = design._cumulants(groups, effective)
    n = effective[groups, 0]
    # Each group's own skewness, in units of the whole estimate's: they cancel in the estimate,
    # but each still makes its standard error unsteady.
    lopsided = (abs(third) / n**2).sum() / (variance / n).sum() ** 1.5
    skewness = max(abs(Cells.of(design, effective, terms).moments()[1][0]) for terms in contrasts)
    # The formulas of the t tests allow for skewness; the others do not.
    most_lopsided, most_skewed = (0.15, 0.06) if test.procedure.uses_t else (0.025, 0.01)
    causes = []
    if n.min() < (50 if formula.of_all else 30):
        causes.append("the groups are small")
    if lopsided > most_lopsided or skewness > most_skewed:
        causes.append("the answers are skewed for groups of this size")
    large = design._truth(test.quantity) ** 2 > 0.05 * variance.min()
    if test.procedure is RESTRICTED_SHARED and large:
        causes.append("the difference is large beside the answers' spread")
    if test.procedure is RESTRICTED and any(x.variance < x.mean for x in design.neutral.values()):
        causes.append("the restricted test cannot fit an underdispersed question")
    if not causes:
        return ()
    return (
        f"The formula may miss the power by more than 0.01, because {' and '.join(causes)}; "
        "confirm the plan by simulation.",
    )
