"""A plan: whole groups, and what they achieve."""

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from .. import _core
from .._base import randomness
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, display_name
from .._base.progress import working
from .._base.types import Floats, Interval, Label, Rng
from .._design.clustered import Clustered
from .._design.design import Design
from .._design.fieldwork import Fieldwork
from .._model.paired import questions_of
from .._output import plots
from .._output.files import write_whole
from .._output.page import Report, page
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._simulation.power import SimulatedPower
from . import assurance, confirm
from .goal import Goal
from .report import methods, tested
from .sensitivity import Sensitivity, sensitivity
from .spread import Cells, spread_of

_EXPOSED = "The list's ceiling exposes {:.1%} of the yeses, who may then hide."


@frozen
class Plan(Result):
    """How many people to approach in each group, and what that achieves.

    Attributes
    ----------
    n_total
        Everyone approached, in all groups.
    groups
        By (population, group), as in `Design.groups`.
    respondents
        How many are expected to answer.
    cost
        That of everyone approached, and of their clusters.
    power
        The chance that the test rejects.
    by_simulation
        Whether the power was simulated, because the formula missed it.
    margin
        Half the width of the interval for the difference, at the level 1 − alpha.
    prevalence_margin
        The same for each prevalence. It is empty without a control group.
    design
        The design, with the planned groups as its shares.
    n_total_interval
        For questions from a pilot, the 95% interval of the total that the targets really need.
    """

    n_total: int
    groups: Mapping[Label, int]
    respondents: int
    cost: float
    power: float
    by_simulation: bool
    margin: float
    prevalence_margin: Mapping[Label, float]
    design: Design
    n_total_interval: Interval | None
    _goal: Goal = dataclasses.field(compare=False)

    @classmethod
    def _meeting(cls, goal: Goal, sizes: Floats) -> "Plan":
        """From the groups that meet the goal's targets by the formula."""
        with working("Planning"):
            power, interval = confirm.true_power(goal, sizes), None
            if goal.power is not None and power is not None:
                sizes, power = confirm.resized(goal, sizes, power, goal.power)
        if pilots := assurance.pilots(goal, sizes):
            low, high = (round(sizes.sum() * assurance.factor(pilots, p)) for p in (0.025, 0.975))
            interval = low, high
        if goal.assurance is not None:
            if not pilots:
                raise InputError(
                    "assurance allows for a pilot's error, so it needs a question from one, such "
                    "as Empirical(answers)"
                )
            larger = sizes[:, None] * assurance.factor(pilots, goal.assurance)
            return cls._of(goal, goal.field.whole(larger)[:, 0], interval)
        return cls._with_power(goal, sizes, power, interval)

    @classmethod
    def _of(cls, goal: Goal, sizes: Floats, interval: Interval | None = None) -> "Plan":
        return cls._with_power(goal, sizes, confirm.true_power(goal, sizes), interval)

    @classmethod
    def _with_power(
        cls, goal: Goal, sizes: Floats, simulated: float | None, interval: Interval | None
    ) -> "Plan":
        design, column = goal.field.design, sizes[:, None]
        estimable = design.populations if design._layout.estimates_prevalences else ()
        return cls(
            n_total=int(sizes.sum()),
            groups=Labelled(zip(design._layout.groups, map(int, sizes), strict=True)),
            respondents=round(float(sizes @ goal.field.response_rate)),
            cost=float(f"{sizes @ goal.cost:.15g}"),
            power=float(goal.power_of(column)[0]) if simulated is None else simulated,
            by_simulation=simulated is not None,
            margin=float(goal.margin_of(column)[0]),
            prevalence_margin=Labelled(
                (label, float(goal.margin_of(column, i)[0])) for i, label in enumerate(estimable)
            ),
            design=design._with_shares(sizes.tolist()),
            n_total_interval=interval,
            _goal=goal,
        )

    @property
    def fieldwork(self) -> Fieldwork | None:
        """With any `response_rate` that was given by itself."""
        return self._goal.field.fieldwork

    @property
    def clusters(self) -> Mapping[Label, int]:
        """For each group in clusters, how many. Groups that share clusters each count them."""
        field = self._goal.field
        sites = field.sites if isinstance(field, Clustered) else []
        return Labelled(
            (field.layout.groups[group], round(float(site.clusters(self._sizes))))
            for site in sites
            for group in site.groups
            if site.cluster_size > 1
        )

    @property
    def design_effect(self) -> float:
        """Kish's: the estimate's variance over that in a simple sample of as many respondents."""
        field, terms = self._goal.field.each_item[0], self._goal.formula.terms
        if not isinstance(field, Clustered):
            return field.design_effect
        respondents = (self._sizes * field.response_rate)[[field.groups[t.cell] for t in terms]]
        simple = Cells.of(field, self._sizes[:, None], terms).variance @ (1 / respondents)
        return float(spread_of(field, self._sizes[:, None], terms).actual[0] / simple)

    @property
    def bias(self) -> float:
        """What the fieldwork adds to the estimate that is tested. The margins leave it out."""
        return self._goal.bias

    @property
    def notes(self) -> tuple[str, ...]:
        """What the summary says besides the numbers."""
        notes, assured = [], self._goal.assurance
        if self.bias:
            notes.append(
                f"The fieldwork biases the estimate by {self.bias:+.4f}, which the margins leave "
                "out."
            )
        if self.exposed is not None:
            notes.append(_EXPOSED.format(self.exposed))
        if self.n_total_interval:
            low, high = self.n_total_interval
            chance = (
                f"The plan has enough with probability {assured:g}"
                if assured
                else "assurance= allows for that"
            )
            notes.append(
                f"A pilot's variance is an estimate: the total needed is {low:,} to {high:,}, with "
                f"95% confidence. {chance}."
            )
        return tuple(notes)

    @property
    def exposed(self) -> float | None:
        """For lists, the largest share of the yeses that the ceiling gives away."""
        questions = [own for asked in self.design.neutral.values() for own in questions_of(asked)]
        return max((q.pmf(q.list_length) for q in questions if q.list_length), default=None)

    @documented()
    def simulate(self, *, replicates: int = 100_000, rng: Rng = None) -> SimulatedPower:
        """Confirms the power, in the plan's fieldwork. With several items it is the weakest's.

        Returns
        -------
        SimulatedPower
            With `.power` and its Monte Carlo `.standard_error`.
        """
        return confirm.simulated(self._goal, self._sizes, replicates, randomness.seed(rng))

    def sensitivity(self, **levels: Sequence[float]) -> Sensitivity:
        """How the power and the bias decay as each imperfection of the fieldwork grows.

        Name settings of `Fieldwork` with their levels, as in `liars=[0, 0.1, 0.2]`. By default it
        tries the usual levels of all that apply. The result has a `.table` and a `.plot()`.

        Parameters
        ----------
        levels
            By the name of a setting, the values to try.

        Returns
        -------
        Sensitivity
            With a `.table` and a `.plot()`.
        """
        return sensitivity(self._goal, self._sizes, levels)

    @documented()
    def plot(self, *, replicates: int | None = None, rng: Rng = None, ax: Any = None) -> Any:
        """Power against the people approached, with simulated points.

        By default a point has 20,000 replicates, or 1,000 in clusters or with weights.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        goal, most, usual = self._goal, _core.MAX_GROUP_SIZE / 10, 20_000
        if isinstance(goal.field, Clustered):
            smallest = min(site.cluster_size for site in goal.field.sites)
            most, usual = min(_core.MAX_PEOPLE, _core.MAX_CLUSTERS * smallest) / 2, 1000
        least = float((goal.least / self._sizes).max())
        scales, marks = np.linspace(least, 2, 200), np.linspace(max(least, 0.25), 2, 8)
        marked = goal.field.whole(
            np.multiply.outer(self._sizes, marks[marks * self.n_total <= most])
        )
        count = usual if replicates is None else replicates
        with working("Simulating"):
            found = [
                confirm.simulated(goal, sizes, count, seed)
                for sizes, seed in zip(
                    marked.T, randomness.seeds(rng, marked.shape[1]), strict=True
                )
            ]
        simulated = (
            marked.sum(axis=0),
            [f.power for f in found],
            [1.96 * f.standard_error for f in found],
        )
        curve = goal.power_of(np.multiply.outer(self._sizes, scales))
        return plots.power_curve(
            scales * self.n_total, curve, simulated, (self.n_total, self.power), ax
        )

    def to_html(self) -> str:
        """One self-contained page: the plan, its power, what could go wrong, and the methods.

        Returns
        -------
        str
            The page, with its figures inside it.
        """
        decay, (title, *detail) = self.sensitivity(), self._summary()
        curve = self.plot(rng=confirm.SEED, ax=plots.new_figure(managed=False).add_subplot())
        figures = [
            (curve.figure, "Power against the number of people approached."),
            (decay._figure(managed=False), "Power and bias as each imperfection grows."),
        ]
        said = methods(
            self._goal,
            self.n_total,
            self.power,
            by_simulation=self.by_simulation,
            design_effect=self.design_effect,
        )
        finding = (
            f"Approach {title}, for a power of {self.power:.2f} to detect {tested(self._goal)}."
        )
        sections = [
            ["The plan", *(part for part in detail if part not in self.notes)],
            self.design._summary(),
            decay._summary(),
        ]
        return page(
            Report(
                "Plan of an item count survey",
                [finding],
                self.notes,
                sections,
                figures,
                " ".join(said),
            )
        )

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes `to_html` to a file, whole or not at all.

        Parameters
        ----------
        path
            The HTML file. One that exists is replaced.
        """
        write_whole(path, self.to_html())

    @property
    def _sizes(self) -> Floats:
        return np.array(self.design._shares)

    @property
    def _compared(self) -> tuple[Label, Label]:
        test = self._goal.formula.test
        return test.layout.labels(test.quantity)

    def _derived(self) -> dict[str, Any]:
        test = self._goal.formula.test
        return {
            "groups": self.table,
            "method": test.method,
            "alpha": self._goal.formula.alpha,
            "alternative": test.alternative,
            "population": self._compared[0],
            "baseline": self._compared[1],
            "fieldwork": self.fieldwork,
            "design_effect": self.design_effect,
            "bias": self.bias,
            "assurance": self._goal.assurance,
            "exposed": self.exposed,
            "notes": self.notes,
        }

    @property
    def table(self) -> Table:
        """One row for each group."""
        records, clusters = [], dict(self.clusters)
        for group, size in zip(self.design._layout.groups, self.groups.values(), strict=True):
            record = {"population": group[0], "group": group[1], "people": size}
            records.append(record | ({"clusters": clusters.get(group)} if clusters else {}))
        return Table.from_records(records)

    def _summary(self) -> Summary:
        layout, formula = self.design._layout, self._goal.formula
        title = f"{self.n_total:,} people in the {layout.name}"
        if self.respondents != self.n_total:
            title += f", of whom {self.respondents:,} should answer"
        if self.cost != self.n_total:
            title += f", at a cost of {self.cost:,.0f}"
        if round(self.design_effect, 2) != 1:
            title += f", allowing for a design effect of {self.design_effect:.3g}"
        margins = [
            f"{m:.4f} for {display_name(label)}" for label, m in self.prevalence_margin.items()
        ]
        difference = "the difference"
        if len(layout.populations) > 2:
            difference = " less ".join(map(display_name, self._compared))
        if len(layout.populations) > 1:
            margins.insert(0, f"{self.margin:.4f} for {difference}")
        kind: str = "in the test of homogeneity" if formula.of_all else formula.test.alternative
        if len(layout.populations) > 2 and not formula.of_all:
            kind = f"for {difference}, {kind}"
        if layout.items:
            kind += ", for the weakest item,"
        how = " by simulation" if self.by_simulation else ""
        return [
            title,
            self.table,
            f"Power {self.power:.4f}{how}, {kind} at {formula.alpha:g}.",
            f"{100 * (1 - formula.alpha):g}% margin of error {', '.join(margins)}.",
            *self.notes,
        ]
