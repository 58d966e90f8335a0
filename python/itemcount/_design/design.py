"""A survey that has not been run: true prevalences, neutral questions and relative group sizes."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import itemcount

from .._base import randomness
from .._base.checks import instance, number, positive, proportion, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, by_population, for_each, is_sequence
from .._base.progress import working
from .._base.types import Label, PerPopulation, Rng
from .._model.layout import Group, Layout, Limits
from .._model.neutral import Neutral, NeutralLike, as_neutral
from .._model.paired import Paired, as_paired, questions_of
from .._model.support import Features
from .._output.report import Report, Result, frozen
from .._output.table import Table
from .._survey.batch_data import require_room
from .._survey.survey import Survey
from .drawing import BatchPlan, draw_survey
from .fieldwork import Fieldwork, FieldworkByPopulation, PopulationFieldwork, split_fieldwork
from .scenario import GroupTruth, Scenario


@frozen
class Design(Result):
    """The assumptions about a survey that has not been run, for planning and simulation.

    A design holds the true prevalences, the distribution of the answers to each neutral question,
    and the relative sizes of the groups. Build one with `Design.classic`, `Design.shared`,
    `Design.double` or `Design.several`.

    An argument that can differ between populations takes one value for all of them, a mapping from
    each population to its value, or a sequence. With a sequence, the populations are labelled 1, 2,
    and so on. The arguments that end in `_share` are relative group sizes, and need not add up to
    1.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.classic(prevalence=(0.1, 0.2), neutral=ic.Poisson(2), treatment_share=3)
    >>> design.groups(800)[2, "treatment"]
    300
    """

    _scenario: Scenario

    @classmethod
    @documented()
    def classic(
        cls,
        prevalence: PerPopulation[float],
        neutral: PerPopulation[NeutralLike],
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: PerPopulation[float] = 1,
    ) -> Design:
        """Builds a design in which each population has a treatment group and a control group.

        The populations may have different neutral questions.

        Returns
        -------
        Design
            The design, for the planning and simulation functions.
        """
        labels = _labels(prevalence, neutral, treatment_share, control_share)
        shares = for_each("control_share", control_share, labels)
        if any(number("control_share", share, 0) == 0 for share in shares):
            raise InputError(
                "the classic design needs control groups, so control_share must be above zero; "
                "for a survey without them, use Design.shared"
            )
        neutrals = [as_neutral(question) for question in for_each("neutral", neutral, labels)]
        return _design(
            Layout.classic(*labels),
            {"treatment": _prevalences(prevalence, labels)},
            dict(zip(labels, neutrals, strict=True)),
            {
                "treatment": _shares("treatment_share", treatment_share, labels),
                "control": _shares("control_share", control_share, labels),
            },
        )

    @classmethod
    @documented()
    def shared(
        cls,
        prevalence: PerPopulation[float],
        neutral: NeutralLike,
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: float = 0,
    ) -> Design:
        """Builds a design in which all populations answer one neutral question alike.

        Under this assumption, the difference between two prevalences can be estimated without a
        control group. To add one control group for all populations, give a `control_share`.

        Parameters
        ----------
        neutral
            The distribution of the answers to the neutral question, such as `Poisson(2)`.
        treatment_share, control_share
            The groups' relative sizes. With a `control_share` of 0 there is no control group.

        Returns
        -------
        Design
            The design, for the planning and simulation functions.
        """
        labels = _labels(prevalence, treatment_share)
        if _is_several(neutral):
            raise InputError(
                "the shared design has one neutral question, so give one distribution. If these "
                "are answers from a pilot, wrap them in Empirical. For a different question in "
                "each population, use Design.classic"
            )
        has_control = number("control_share", control_share, 0) > 0
        if len(labels) + has_control < 2:
            raise InputError(
                "a design with one population needs a control group; give a positive control_share"
            )
        neutrals = dict.fromkeys((*labels, None), as_neutral(neutral))
        prevalences = _prevalences(prevalence, labels)
        shares = {"treatment": _shares("treatment_share", treatment_share, labels)}
        if has_control:
            shares["control"] = _shares("control_share", control_share, [None])
        layout = Layout.shared(*labels, control=has_control)
        return _design(layout, {"treatment": prevalences}, neutrals, shares)

    @classmethod
    @documented()
    def double(
        cls,
        prevalence: PerPopulation[float],
        neutral: PerPopulation[Paired],
        *,
        first_share: PerPopulation[float] = 1,
        second_share: PerPopulation[float] = 1,
    ) -> Design:
        """Builds a double list design, in which everyone answers two neutral questions.

        One group has the sensitive item added to the first question, and the other group has it
        added to the second.

        Parameters
        ----------
        neutral
            The two neutral questions, as a `Paired`. Give one pair for all populations, or one for
            each.
        first_share, second_share
            The relative sizes of the groups that have the sensitive item in the first question, and
            in the second.

        Returns
        -------
        Design
            The design, for the planning and simulation functions.
        """
        labels = _labels(prevalence, neutral, first_share, second_share)
        pairs = [as_paired(pair) for pair in for_each("neutral", neutral, labels)]
        shares = {
            "first": _shares("first_share", first_share, labels),
            "second": _shares("second_share", second_share, labels),
        }
        prevalences = dict.fromkeys(shares, _prevalences(prevalence, labels))
        neutrals = dict(zip(labels, pairs, strict=True))
        return _design(Layout.double(*labels), prevalences, neutrals, shares)

    @classmethod
    @documented()
    def several(
        cls,
        prevalence: Mapping[Label, PerPopulation[float]],
        neutral: PerPopulation[NeutralLike],
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: PerPopulation[float] = 1,
    ) -> Design:
        """Builds a classic design for several sensitive items, which share the control groups.

        Each item has a separate treatment group. A plan for this design meets its targets for every
        item, and reports the lowest of the items' powers. With k similar items, `allocate` makes a
        control group about √k times as large as a treatment group.

        Parameters
        ----------
        prevalence
            A mapping from each item to its true prevalence. That is one value for all populations,
            or one for each.

        Returns
        -------
        Design
            The design, for the planning and simulation functions.

        Examples
        --------
        >>> import itemcount as ic
        >>> design = ic.Design.several({"tax": (0.1, 0.2), "vote": (0.3, 0.4)}, ic.Poisson(2))
        >>> design.groups(600)[1, "vote"]
        100
        """
        by_item = dict(prevalence) if isinstance(prevalence, Mapping) else {}
        labels = _labels(*by_item.values() or [0], neutral, treatment_share, control_share)
        layout = Layout.classic(*labels).for_items(list(by_item))
        truths: dict[Group, GroupTruth] = {}
        for item, values in by_item.items():
            alone = cls.classic(
                dict(zip(labels, for_each(f"item {show(item)}", values, labels), strict=True)),
                neutral,
                treatment_share=treatment_share,
                control_share=control_share,
            )
            for group, cell in layout.parts[item].cells.items():
                truths[cell.group] = scenario_of(alone).truths[group]
        return design_from(layout, truths)

    def item(self, item: Label) -> Design:
        """Extracts one of several sensitive items, with the control groups, as a classic design.

        Parameters
        ----------
        item
            The item's name.

        Returns
        -------
        Design
            The design, for the planning and simulation functions.
        """
        layout, truths = self._scenario.layout, self._scenario.truths
        part = layout.parts[layout.part_label("item", item)]
        return design_from(
            part.layout, {group: truths[cell.group] for group, cell in part.cells.items()}
        )

    @property
    def items(self) -> tuple[Label, ...]:
        """The names of the sensitive items, if there are several."""
        return self._scenario.layout.items

    @property
    def populations(self) -> tuple[Label, ...]:
        """The labels of the populations, in order."""
        return self._scenario.layout.populations

    @property
    def is_shared(self) -> bool:
        """Whether all populations are assumed to answer one neutral question alike."""
        return self._scenario.layout.is_shared

    @property
    def prevalence(self) -> Mapping[Label, float]:
        """The true prevalence by population or, with several items, by (item, population)."""
        return Labelled(
            ((one.item, label) if self.items else label, one.prevalence(label))
            for one in self._scenario.each_item
            for label in self.populations
        )

    @property
    def neutral(self) -> Mapping[Label, Any]:
        """Each population's neutral question. In the double design it is a `Paired`."""
        return Labelled((label, self._scenario.neutral(label)) for label in self.populations)

    @documented()
    def groups(self, n_total: int) -> Mapping[Label, int]:
        """Splits a total sample size into groups, as `draw` and the simulations do.

        Returns
        -------
        mapping
            The number of people in each group. The keys are `(population, "treatment")` and
            `(population, "control")`, and the population of a shared control group is None. In the
            double design the groups are called "first" and "second". With several items, each
            treatment group has the name of its item.
        """
        return by_group(self._scenario.layout, self._scenario.split_total(n_total))

    @documented()
    def draw(
        self,
        n_total: int,
        *,
        fieldwork: Fieldwork | None = None,
        response_rate: PerPopulation[float] = 1,
        design_effect: float = 1,
        rng: Rng = None,
    ) -> Survey:
        """Simulates one survey in which `n_total` people are approached.

        The survey has the clusters, weights and cap of the `fieldwork`. People who did not respond
        are counted in its `left_out`.

        Returns
        -------
        Survey
            The simulated survey, which can be analysed like a real one.
        """
        return Survey(
            draw_survey(scenario_of(self, fieldwork, response_rate, design_effect), n_total, rng)
        )

    @documented()
    def draw_batch(
        self,
        n_total: int,
        *,
        replicates: int = 10_000,
        fieldwork: Fieldwork | None = None,
        response_rate: PerPopulation[float] = 1,
        design_effect: float = 1,
        rng: Rng = None,
    ) -> itemcount.Batch:
        """Simulates many surveys at once, as frequency tables.

        Frequency tables cannot hold clusters, weights or the answers to a direct question. Use
        `draw` if you need those.

        Returns
        -------
        Batch
            The simulated surveys, with their `.frequencies`.

        Examples
        --------
        >>> import itemcount as ic
        >>> design = ic.Design.classic((0.1, 0.2), ic.Poisson(2))
        >>> batch = design.draw_batch(2000, replicates=500, rng=1)
        >>> batch.frequencies.shape[:2]
        (500, 4)
        """
        scenario = scenario_of(self, fieldwork, response_rate, design_effect)
        plan = BatchPlan.from_options(scenario, n_total, replicates, randomness.key(rng))
        advice = "draw fewer replicates, or let sweep(statistic=...) draw them in parts"
        require_room(plan.chunks.replicates, plan.cells, advice)
        with working("Drawing"):
            # `Batch` has analyses as methods, so it is in a higher layer and cannot be imported
            # from its module here.
            return itemcount.Batch(plan.draw(0, plan.chunks.end))

    @property
    def table(self) -> Table:
        """A table with each group's prevalence, neutral question and share of the sample."""
        scenario, rows = self._scenario, []
        for (group, truth), share in zip(scenario.truths.items(), scenario.fractions, strict=True):
            prevalence = truth.prevalence if scenario.layout.first_cell[group].is_treated else None
            rows.append((*group, prevalence, str(truth.neutral), float(share)))
        return Table(("population", "group", "prevalence", "neutral_question", "share"), rows)

    def _extra_keys(self) -> dict[str, Any]:
        shares = zip(self._scenario.layout.groups, self._scenario.fractions, strict=True)
        by_item = {item: self.item(item).prevalence for item in self.items}
        return {
            "design": self._scenario.layout.name,
            "prevalence": by_item or self.prevalence,
            "neutral": self.neutral,
            "groups": [
                {"population": group.population, "group": group.arm, "share": share}
                for group, share in shares
            ],
        }

    def _report(self) -> Report:
        return Report(self._scenario.layout.name.capitalize(), [self.table])


def scenario_of(
    design: object,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> Scenario:
    """Combines a user's `design` with the fieldwork options of planning and simulation."""
    advice = "build one with Design.classic or Design.shared"
    ideal = instance("design", design, Design, advice)._scenario
    by_population, labels = ideal.fieldwork, ideal.layout.populations
    if fieldwork is not None:
        instance("fieldwork", fieldwork, Fieldwork, "build one with Fieldwork(...)")
        by_population = split_fieldwork(fieldwork, labels)
    if type(response_rate) is not int or response_rate != 1:
        short_form = split_fieldwork(Fieldwork(response_rate=response_rate), labels)
        if all(
            any(one.response_rate < 1 for one in way.values())
            for way in (short_form, by_population)
        ):
            raise InputError(
                "give the response_rate once, either in the fieldwork or as a separate option"
            )
        by_population = {
            label: one._replace(response_rate=one.response_rate * short_form[label].response_rate)
            for label, one in by_population.items()
        }
    design_effect = number("design_effect", design_effect, 0.1, 1000)
    if by_population is ideal.fieldwork and design_effect == 1:
        return ideal
    return dataclasses.replace(ideal, fieldwork=by_population, design_effect=design_effect)


def design_of(scenario: Scenario) -> Design:
    """The scenario without its fieldwork."""
    layout, source = scenario.design_layout, scenario.control_source
    return Design(Scenario(layout, scenario.truths, _ideal(layout), control_source=source))


def design_from(layout: Layout, truths: Mapping[Group, GroupTruth]) -> Design:
    """Builds a design, and records in its layout the length of each question that is a list."""
    lengths = {
        question: questions_of(truths[group].neutral)[question.number - 1].list_length
        for group, question, is_treated in layout.cells
        if is_treated
    }
    if any(lengths.values()):
        layout = layout.with_limits(lambda question: Limits(lengths[question]))
    return Design(
        Scenario(layout, {group: truths[group] for group in layout.groups}, _ideal(layout))
    )


def require_one_item(design: object) -> None:
    Features(scenario_of(design).layout, "design").require("one item")


def by_group(layout: Layout, sizes: Iterable[float]) -> Labelled[int]:
    """Labels the groups' sizes as users see them, by (population, arm)."""
    return Labelled(zip(map(tuple, layout.groups), map(int, sizes), strict=True))


def _ideal(layout: Layout) -> FieldworkByPopulation:
    return dict.fromkeys(layout.populations, PopulationFieldwork())


def _design(
    layout: Layout,
    prevalences: Mapping[str, Mapping[Label, float]],
    neutrals: Mapping[Label, Neutral | Paired],
    shares: Mapping[str, Mapping[Label, float]],
) -> Design:
    """Builds a design from prevalences and shares that are keyed by arm and then by population."""
    truths = {}
    for group in layout.groups:
        population, arm = group.population, str(group.arm)
        prevalence = prevalences[arm][population] if arm in prevalences else None
        truths[group] = GroupTruth(prevalence, neutrals[population], shares[arm][population])
    return design_from(layout, truths)


def _prevalences(prevalence: Any, labels: Sequence[Label]) -> dict[Label, float]:
    values = for_each("prevalence", prevalence, labels)
    return {label: proportion("prevalence", p) for label, p in zip(labels, values, strict=True)}


def _shares(name: str, shares: Any, labels: Sequence[Label]) -> dict[Label, float]:
    values = for_each(name, shares, labels)
    return {label: positive(name, share) for label, share in zip(labels, values, strict=True)}


def _is_several(value: object) -> bool:
    return hasattr(value, "items") or is_sequence(value)


def _labels(prevalence: object, *others: object) -> tuple[Label, ...]:
    """The populations' labels, from the first mapping or else the first sequence."""
    arguments = (prevalence, *others)
    named = [value for value in arguments if hasattr(value, "items")]
    first = named[0] if named else next(filter(is_sequence, arguments), prevalence)
    return tuple(by_population("the design", first))
