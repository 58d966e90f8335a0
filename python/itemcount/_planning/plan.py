"""A plan for a survey: the size of each group, and the power and precision that result."""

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
from .plan_wording import assumption_table, joined, methods_sentences, what_is_tested
from .sampling_distribution import sampling_distribution
from .sensitivity import Sensitivity, sensitivity

_EXPOSED = (
    "Of the people with the trait, {:.1%} would agree with every item on the list. Their answer "
    "would reveal the trait (the ceiling effect), so they may conceal it."
)


@frozen
class Plan(Result):
    """How many people to approach in each group, and the power and precision that result.

    Plans are made by `sample_size`, `allocate` and `compromise`.

    Attributes
    ----------
    n_total
        The number of people approached, in all groups together.
    groups
        The size of each group. The keys are (population, group), as in `Design.groups`.
    respondents
        The number of people who are expected to answer.
    cost
        The total cost of the people approached and of their clusters.
    power
        The probability that the test rejects the null hypothesis. With several items or tests, it
        is the lowest of their powers. If the neutral question comes from a pilot, this is the power
        when the pilot's variance equals the true variance.
    by_simulation
        Whether `power` comes from simulation, because the formula was not accurate for this plan.
    margin
        The margin of error of the difference, which is half the width of its confidence interval at
        the level 1 − alpha.
    prevalence_margin
        The margin of error of each population's prevalence. It is empty if the design has no
        control group.
    design
        The design, with its group shares set to the planned group sizes.
    n_total_interval
        If the neutral question comes from a pilot, a 95% confidence interval for the sample size
        that the targets require. Otherwise it is None.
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
        """The fieldwork that the plan assumes, including a `response_rate` given separately."""
        return self._goal.scenario.public_fieldwork

    @property
    def clusters(self) -> Mapping[Label, int]:
        """The number of clusters in each group. A shared cluster is counted in all its groups."""
        return Labelled(
            (tuple(group), round(float(shared.clusters(self._sizes))))
            for shared in self._goal.scenario.real_clusters
            for group in shared.groups
        )

    @property
    def design_effect(self) -> float:
        """Kish's design effect for the estimate that is tested.

        It is the variance of the estimate divided by its variance in a simple random sample with
        the same number of respondents.
        """
        (scenario, formula), sizes = self._goal.tests[0], self._sizes[:, None]
        if not scenario.sampling:
            return scenario.design_effect
        contrast = formula.contrast(scenario)
        respondents = (self._sizes * scenario.response_rates)[scenario.rows(contrast)]
        simple = scenario.cumulants(contrast, sizes)[0] @ (1 / respondents)
        return float(sampling_distribution(scenario, sizes, contrast).variance[0] / simple)

    @property
    def bias(self) -> float:
        """The bias that the fieldwork causes in the tested estimate. The margins exclude it."""
        return self._goal.bias

    @property
    def prevalence_bias(self) -> Mapping[Label, float]:
        """The bias that the fieldwork causes in each prevalence, if there is a control group."""
        return Labelled(self._goal.prevalence_bias.items())

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes on bias, privacy and the pilot that are printed below the plan."""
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
                "The variance of the neutral answer is estimated from a pilot. With 95% "
                f"confidence, the sample size that is really needed is {low:,} to {high:,}."
            )
        if goal.assurance is not None:
            yield f"The planned sample is large enough with probability {goal.assurance:g}."
        elif pilots := assurance.pilots(goal, sizes):
            miss = self.power - goal.power_of(sizes[:, None])[0]
            mean = assurance.mean_power(goal, sizes, pilots) + miss
            yield f"Averaged over the pilot's sampling error, the power is {mean:.2f}."

    @property
    def exposed(self) -> float | None:
        """The share of people with the trait who would reveal it by agreeing with every item.

        This is the ceiling effect of a list. With several lists the largest share is given, and
        without a list the value is None.
        """
        questions = [one for asked in self.design.neutral.values() for one in questions_of(asked)]
        return max((q.pmf(q.list_length) for q in questions if q.list_length), default=None)

    @documented()
    def simulate(self, *, replicates: int = 100_000, rng: Rng = None) -> SimulatedPower:
        """Checks the plan's power by simulating the survey, with its planned fieldwork.

        With several sensitive items, the result is for the item that has the lowest power.

        Returns
        -------
        SimulatedPower
            The simulated `.power` and its Monte Carlo `.standard_error`.
        """
        return confirm.simulated(self._goal, self._sizes, replicates, randomness.seed(rng))

    def sensitivity(self, **levels: Sequence[float]) -> Sensitivity:
        """Shows how the power and the bias change if the fieldwork is not as planned.

        The group sizes stay fixed, and one setting of `Fieldwork` is changed at a time. By default,
        each imperfection that can apply to the plan is tried at a few typical values.

        Parameters
        ----------
        levels
            The values to try, named after settings of `Fieldwork`, as in `liars=[0, 0.1, 0.2]`.

        Returns
        -------
        Sensitivity
            The power and the bias at each value, as a `.table` or a `.plot()`.
        """
        return sensitivity(self._goal, self._sizes, levels)

    @documented()
    def plot(self, *, replicates: int | None = None, rng: Rng = None, ax: Any = None) -> Any:
        """Plots the power against the number of people approached.

        The curve comes from the formula, and the points come from simulation. By default each point
        has 20,000 replicates, or 1,000 if the fieldwork has clusters or weights.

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
        """Makes a report on the plan, as one self-contained web page.

        The page has the plan, its assumptions, a power curve, a plot of `sensitivity`, and a
        methods paragraph for a proposal or a pre-registration.

        Returns
        -------
        str
            The HTML of the page, with its figures embedded.
        """
        return plan_page(self, with_sensitivity_table=False)

    def save_report(self, path: str | PathLike[str]) -> None:
        """Saves the report of `to_html` in a file. If writing fails, no partial file is left.

        Parameters
        ----------
        path
            The name of the HTML file. An existing file is replaced.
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
        """The size of each group. Clusters that groups share appear in the first group's row."""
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
            title += f", of whom {self.respondents:,} are expected to answer"
        if self.cost != self.n_total:
            title += f", at a cost of {self.cost:,.0f}"
        if round(self.design_effect, 2) != 1:
            title += f", allowing for a design effect of {self.design_effect:.3g}"
        body: list[Block] = [table]
        if any(len(shared.groups) > 1 for shared in scenario.real_clusters):
            total = sum(filter(None, table["clusters"]))
            body.append(
                f"There are {total:,} clusters in all. The groups of a population share the same "
                "clusters, so the table lists them only once."
            )
        body += [self._power_sentence(), self._margin_sentence(), *self._pairs()]
        return Report(title, [*body, *self.notes])

    def _tested(self) -> str:
        """The name of the quantity that the power and the first margin of error refer to."""
        test = self._goal.formula.test
        if test.method == "direct-gap":
            place = "" if test.several else f" in {display_name(test.quantity.population)}"
            return f"the direct gap{place}"
        if test.several:
            return "a pair that differs"
        if len(test.layout.populations) > 2:
            return " minus ".join(map(display_name, test.quantity.populations))
        return "the difference"

    def _power_sentence(self) -> str:
        layout, formula = self._goal.scenario.layout, self._goal.formula
        test = "a two-sided test"
        if formula.test.side:
            test = f"a one-sided test ({formula.test.alternative} than zero)"
        subject = ""
        if formula.is_homogeneity:
            test = "the test of equal prevalences (homogeneity)"
        elif formula.is_holm:
            subject, test = " for every pair that differs", f"{test} with Holm's adjustment"
        elif formula.test.several:
            subject = " for the direct gap in every population"
        elif len(layout.populations) > 2 or formula.test.method == "direct-gap":
            subject = f" for {self._tested()}"
        if layout.items:
            subject += " on every item" if subject else " for every item"
        at_least = "at least " if formula.test.several or layout.items else ""
        how = " by simulation" if self.by_simulation else ""
        return (
            f"The power{subject} is {at_least}{self.power:.4f}{how}, in {test} at the "
            f"{formula.alpha:g} level."
        )

    def _margin_sentence(self) -> str:
        formula = self._goal.formula
        margins = [
            f"{m:.4f} for {display_name(label)}" for label, m in self.prevalence_margin.items()
        ]
        if formula.test.quantity.baseline is not None or formula.test.method == "direct-gap":
            at_most = "at most " if formula.test.several else ""
            margins.insert(0, f"{at_most}{self.margin:.4f} for {self._tested()}")
        return f"The {100 * (1 - formula.alpha):g}% margin of error is {joined(margins)}."

    def _pairs(self) -> list[Block]:
        formula = self._goal.formula
        if len(formula.test.layout.populations) < 3 or formula.test.method == "direct-gap":
            return []
        table = pair_table(self._goal, self._sizes)
        how = "with Holm's adjustment" if formula.is_holm else "in unadjusted two-sided tests"
        which = "each pair" if len(formula.test.layout.populations) <= 10 else "the first pairs"
        shown = table if any(table["bias"]) else without_columns(table, "bias")
        return [f"The formula gives this power for {which}, {how}:", shown]


def goal_of(plan: Plan) -> tuple[Goal, Floats]:
    """The goal that the plan was made for, and the sizes of its groups."""
    return plan._goal, plan._sizes


def plan_page(plan: Plan, *, with_sensitivity_table: bool) -> str:
    """The plan's HTML report."""
    (goal, sizes), summary, imperfections = goal_of(plan), report_of(plan), plan.sensitivity()
    findings = [
        f"Approach {plan.n_total:,} people in the {goal.scenario.layout.name}. This gives a power "
        f"of {plan.power:.2f} to detect {what_is_tested(goal)}."
    ]
    sections = [
        Report(summary.title, [block for block in summary.body if block not in plan.notes]),
        Report("Assumptions", [assumption_table(goal.scenario)]),
    ]
    if with_sensitivity_table:
        sections.append(report_of(imperfections))
    figures = [
        Figure(
            lambda: plan.plot(rng=confirm.SEED),
            "Power against the number of people approached. The line comes from the formula, and "
            "the points with error bars come from simulation.",
        ),
        Figure(
            imperfections.plot,
            "The power and the bias of this plan if the fieldwork is not as assumed. Each column "
            "changes one setting, and leaves the others as planned.",
        ),
    ]
    methods = methods_sentences(
        goal,
        sizes,
        plan.power,
        by_simulation=plan.by_simulation,
        design_effect=plan.design_effect,
        has_pilot=plan.n_total_interval is not None,
    )
    return page(
        Report(
            "Plan for a list experiment (item count survey)",
            findings,
            footer=list(map(Caveat, plan.notes)),
            sections=sections,
            figures=figures,
            methods=list(methods),
        )
    )


def plan_meeting(goal: Goal, sizes: Floats) -> Plan:
    """Makes a plan from group sizes that meet the targets according to the formula.

    The sizes are changed if simulation contradicts the formula, or to allow for a pilot's error.
    """
    with working("Planning"):
        power = confirm.true_power(goal, sizes)
        if goal.power is not None and power is not None:
            sizes, power = confirm.resized(goal, sizes, power, goal.power)
    pilots = assurance.pilots(goal, sizes)
    if not pilots:
        if goal.assurance is not None:
            raise InputError(
                "assurance allows for a pilot's sampling error, so it needs a neutral question "
                "from a pilot, such as Empirical(answers) (--pilot)"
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
    """The plan with exactly these group sizes."""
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
