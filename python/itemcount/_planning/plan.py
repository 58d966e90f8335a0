"""A plan: whole groups, and what they achieve."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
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
from .._design.design import Design, by_group, design_of
from .._design.fieldwork import Fieldwork
from .._model.paired import questions_of
from .._output import plots
from .._output.files import write_whole
from .._output.page import page
from .._output.report import Block, Caveat, Figure, Report, Result, frozen, report_of
from .._output.table import Table, without_columns
from .._simulation.power import SimulatedPower
from . import assurance, confirm
from .goal import Goal
from .implications import bias_sentences, pair_table
from .plan_wording import assumption_table, methods_sentences, what_is_tested
from .sampling_distribution import sampling_distribution
from .sensitivity import Sensitivity, sensitivity

_EXPOSED = "The list's ceiling exposes {:.1%} of the yeses, who may then hide."


@frozen
class Plan(Result):
    """How many people to approach in each group, and what that achieves.

    Attributes
    ----------
    n_total
        The number of people approached, in all groups together.
    groups
        The size of each group, by (population, group), as in `Design.groups`.
    respondents
        How many are expected to answer.
    cost
        The cost of everyone approached, and of their clusters.
    power
        The chance that the test rejects. With several items or tests it is that of the weakest. For
        a question from a pilot, it holds if the pilot's variance is the true one.
    by_simulation
        Whether the power was simulated, because the formula missed it.
    margin
        Half the width of the interval for the difference, at the level 1 − alpha.
    prevalence_margin
        Half the width of the interval for each prevalence. It is empty without a control group.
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

    @property
    def fieldwork(self) -> Fieldwork | None:
        """The fieldwork that was planned for, including any `response_rate` given by itself."""
        return self._goal.scenario.public_fieldwork

    @property
    def clusters(self) -> Mapping[Label, int]:
        """The number of clusters of each group. Groups that share clusters each count them."""
        return Labelled(
            (tuple(group), round(float(shared.clusters(self._sizes))))
            for shared in self._goal.scenario.real_clusters
            for group in shared.groups
        )

    @property
    def design_effect(self) -> float:
        """Kish's: the estimate's variance over that in a simple sample of as many respondents."""
        (scenario, formula), sizes = self._goal.tests[0], self._sizes[:, None]
        if not scenario.sampling:
            return scenario.design_effect
        contrast = formula.contrast(scenario)
        respondents = (self._sizes * scenario.response_rates)[scenario.rows(contrast)]
        simple = scenario.cumulants(contrast, sizes)[0] @ (1 / respondents)
        return float(sampling_distribution(scenario, sizes, contrast).variance[0] / simple)

    @property
    def bias(self) -> float:
        """What the fieldwork adds to the estimate that is tested. The margins leave it out."""
        return self._goal.bias

    @property
    def prevalence_bias(self) -> Mapping[Label, float]:
        """What the fieldwork adds to each prevalence. It is empty without a control group."""
        return Labelled(self._goal.prevalence_bias.items())

    @property
    def notes(self) -> tuple[str, ...]:
        """The remarks that the summary makes below the numbers."""
        notes = [
            " ".join(bias_sentences(self._goal, self._sizes)),
            " ".join(self._pilot_sentences()),
        ]
        if self.exposed is not None:
            notes.insert(1, _EXPOSED.format(self.exposed))
        return tuple(filter(None, notes))

    def _pilot_sentences(self) -> Iterator[str]:
        goal, sizes = self._goal, self._sizes
        if self.n_total_interval:
            low, high = self.n_total_interval
            yield (
                f"A pilot's variance is an estimate: the total needed is {low:,} to {high:,}, with "
                "95% confidence."
            )
        if goal.assurance is not None:
            yield f"The plan has enough with probability {goal.assurance:g}."
        elif pilots := assurance.pilots(goal, sizes):
            miss = self.power - goal.power_of(sizes[:, None])[0]
            mean = assurance.mean_power(goal, sizes, pilots) + miss
            yield f"Averaged over the pilot's error, the power is {mean:.2f}."

    @property
    def exposed(self) -> float | None:
        """For lists, the largest share of the yeses that the ceiling gives away."""
        questions = [one for asked in self.design.neutral.values() for one in questions_of(asked)]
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
            The values to try for each setting of `Fieldwork`, by its name.

        Returns
        -------
        Sensitivity
            With a `.table` and a `.plot()`.
        """
        return sensitivity(self._goal, self._sizes, levels)

    @documented()
    def plot(self, *, replicates: int | None = None, rng: Rng = None, ax: Any = None) -> Any:
        """Plots the power against the people approached, with simulated points.

        By default a point has 20,000 replicates, or 1,000 in clusters or with weights.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        goal, most, usual = self._goal, _core.MAX_GROUP_SIZE / 10, 20_000
        if goal.scenario.sampling:
            smallest = min(shared.cluster_size for shared in goal.scenario.shared_clusters)
            most, usual = min(_core.MAX_PEOPLE, _core.MAX_CLUSTERS * smallest) / 2, 1000
        least = float((goal.least / self._sizes).max())
        scales, marks = np.linspace(least, 2, 200), np.linspace(max(least, 0.25), 2, 8)
        marked = goal.scenario.rounded_up(
            np.multiply.outer(self._sizes, marks[marks * self.n_total <= most])
        )
        count = usual if replicates is None else replicates
        with working("Simulating"):
            studies = [
                confirm.simulated(goal, sizes, count, seed)
                for sizes, seed in zip(
                    marked.T, randomness.seeds(rng, marked.shape[1]), strict=True
                )
            ]
        simulated = (
            marked.sum(axis=0),
            [study.power for study in studies],
            [1.96 * study.standard_error for study in studies],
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
        goal, summary, decay = self._goal, self._report(), self.sensitivity()
        finding = (
            f"Approach {summary.title}, for a power of {self.power:.2f} to detect "
            f"{what_is_tested(goal)}."
        )
        detail = Report("The plan", [block for block in summary.body if block not in self.notes])
        curve = Figure(
            lambda: self.plot(rng=confirm.SEED), "Power against the number of people approached."
        )
        methods = methods_sentences(
            goal,
            self._sizes,
            self.power,
            by_simulation=self.by_simulation,
            design_effect=self.design_effect,
            has_pilot=self.n_total_interval is not None,
        )
        return page(
            Report(
                "Plan of an item count survey",
                [finding],
                footer=list(map(Caveat, self.notes)),
                sections=[
                    detail,
                    Report("Assumptions", [assumption_table(goal.scenario)]),
                    report_of(decay),
                ],
                figures=[curve, Figure(decay.plot, "Power and bias as each imperfection grows.")],
                methods=list(methods),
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
        return np.array(list(self.groups.values()), np.float64)

    def _extra_keys(self) -> dict[str, Any]:
        test = self._goal.formula.test
        return {
            "groups": self.table,
            "method": test.method,
            "alpha": self._goal.formula.alpha,
            "alternative": test.alternative,
            "population": test.quantity.population,
            "baseline": test.quantity.baseline,
            "fieldwork": self.fieldwork,
            "design_effect": self.design_effect,
            "bias": self.bias,
            "prevalence_bias": self.prevalence_bias,
            "pairs": pair_table(self._goal, self._sizes),
            "assurance": self._goal.assurance,
            "exposed": self.exposed,
            "notes": self.notes,
        }

    @property
    def table(self) -> Table:
        """One row for each group. Clusters that groups share are counted in the first one's row."""
        scenario, records = self._goal.scenario, []
        first_groups = {shared.groups[0] for shared in scenario.real_clusters}
        clusters = {group: count for group, count in self.clusters.items() if group in first_groups}
        for group, size in zip(scenario.layout.groups, self.groups.values(), strict=True):
            record = {"population": group.population, "group": group.arm, "people": size}
            records.append(record | ({"clusters": clusters.get(group)} if clusters else {}))
        return Table.from_records(records)

    def _report(self) -> Report:
        scenario, table = self._goal.scenario, self.table
        title = f"{self.n_total:,} people in the {scenario.layout.name}"
        if self.respondents != self.n_total:
            title += f", of whom {self.respondents:,} should answer"
        if self.cost != self.n_total:
            title += f", at a cost of {self.cost:,.0f}"
        if round(self.design_effect, 2) != 1:
            title += f", allowing for a design effect of {self.design_effect:.3g}"
        body: list[Block] = [table]
        if any(len(shared.groups) > 1 for shared in scenario.real_clusters):
            total = sum(filter(None, table["clusters"]))
            body.append(f"There are {total:,} clusters in all. A population's groups share theirs.")
        body += [self._power_sentence(), self._margin_sentence(), *self._pairs()]
        return Report(title, [*body, *self.notes])

    def _tested(self) -> str:
        """The quantity that has the power and the first margin."""
        test = self._goal.formula.test
        if test.method == "direct-gap":
            place = "" if test.several else f" of {display_name(test.quantity.population)}"
            return f"the direct gap{place}"
        if test.several:
            return "a pair that differs"
        if len(test.layout.populations) > 2:
            return " less ".join(map(display_name, test.quantity.populations))
        return "the difference"

    def _power_sentence(self) -> str:
        layout, formula = self._goal.scenario.layout, self._goal.formula
        kind: str = formula.test.alternative
        if formula.is_homogeneity:
            kind = "in the test of homogeneity"
        elif formula.is_holm:
            kind = f"for the weakest pair that differs, under Holm's adjustment, {kind}"
        elif formula.test.several:
            kind = f"for the direct gap in the weakest population, {kind}"
        elif len(layout.populations) > 2 or formula.test.method == "direct-gap":
            kind = f"for {self._tested()}, {kind}"
        if layout.items:
            kind += ", for the weakest item,"
        how = " by simulation" if self.by_simulation else ""
        return f"Power {self.power:.4f}{how}, {kind} at {formula.alpha:g}."

    def _margin_sentence(self) -> str:
        formula = self._goal.formula
        margins = [
            f"{m:.4f} for {display_name(label)}" for label, m in self.prevalence_margin.items()
        ]
        if formula.test.quantity.baseline is not None or formula.test.method == "direct-gap":
            at_most = "at most " if formula.test.several else ""
            margins.insert(0, f"{at_most}{self.margin:.4f} for {self._tested()}")
        return f"{100 * (1 - formula.alpha):g}% margin of error {', '.join(margins)}."

    def _pairs(self) -> list[Block]:
        formula = self._goal.formula
        if len(formula.test.layout.populations) < 3 or formula.test.method == "direct-gap":
            return []
        table = pair_table(self._goal, self._sizes)
        how = "under Holm's adjustment" if formula.is_holm else "two-sided and without adjustment"
        which = "each pair" if len(formula.test.layout.populations) <= 10 else "the first pairs"
        shown = table if any(table["bias"]) else without_columns(table, "bias")
        return [f"The power for {which}, by the formula and {how}:", shown]


def goal_of(plan: Plan) -> tuple[Goal, Floats]:
    """What the plan was made for, and the sizes of its groups."""
    return plan._goal, plan._sizes


def plan_meeting(goal: Goal, sizes: Floats) -> Plan:
    """The plan that really meets the targets, from groups that meet them by the formula."""
    with working("Planning"):
        power = confirm.true_power(goal, sizes)
        if goal.power is not None and power is not None:
            sizes, power = confirm.resized(goal, sizes, power, goal.power)
    pilots = assurance.pilots(goal, sizes)
    if not pilots:
        if goal.assurance is not None:
            raise InputError(
                "assurance allows for a pilot's error, so it needs a question from one, such as "
                "Empirical(answers)"
            )
        return _plan(goal, sizes, power, None)
    low, high = (round(sizes.sum() * assurance.factor(pilots, p)) for p in (0.025, 0.975))
    if goal.assurance is not None:
        factor = assurance.factor(pilots, goal.assurance)
    else:
        reached = goal.power_of(sizes[:, None])[0] if power is None else power
        factor = assurance.factor_for_the_mean(goal, sizes, pilots, reached)
    return plan_for(goal, goal.scenario.rounded_up(sizes[:, None] * factor)[:, 0], (low, high))


def plan_for(goal: Goal, sizes: Floats, interval: Interval | None = None) -> Plan:
    """The plan with exactly these groups."""
    return _plan(goal, sizes, confirm.true_power(goal, sizes), interval)


def _plan(goal: Goal, sizes: Floats, simulated: float | None, interval: Interval | None) -> Plan:
    scenario, column = goal.scenario, sizes[:, None]
    estimable = scenario.layout.populations if scenario.features.supports("prevalence") else ()
    return Plan(
        n_total=int(sizes.sum()),
        groups=by_group(scenario.layout, sizes),
        respondents=round(float(sizes @ scenario.response_rates)),
        cost=float(f"{sizes @ goal.cost:.15g}"),
        power=float(goal.power_of(column)[0]) if simulated is None else simulated,
        by_simulation=simulated is not None,
        margin=float(goal.margin_of(column)[0]),
        prevalence_margin=Labelled(
            (label, float(goal.margin_of(column, label)[0])) for label in estimable
        ),
        design=design_of(scenario.with_shares(sizes)),
        n_total_interval=interval,
        _goal=goal,
    )
