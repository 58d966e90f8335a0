"""A survey that has not been run: true prevalences, neutral questions and relative group sizes."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .._base.checks import instance, number, positive, proportion, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, by_population, for_each, is_sequence
from .._base.types import Label, PerPopulation, Rng
from .._model.layout import Layout, Part
from .._model.limits import Limits
from .._model.neutral import Neutral, NeutralLike, Poisson, as_neutral
from .._model.paired import Paired, as_paired, first_of
from .._output.result import Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey
from .blueprint import Blueprint
from .clustered import Clustered
from .fielded import Fielded
from .fieldwork import Fieldwork, Setting

InField: TypeAlias = "Fielded[Design]"


@frozen
class Design(Blueprint):
    """What a survey would be drawn from.

    Build one with `classic`, `shared`, `double` or `several`.
    Arguments for each population take one value, a mapping, or a sequence (labelled 1, 2, ...).
    Shares are relative group sizes.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.classic(prevalence=(0.1, 0.2), neutral=ic.Poisson(2), treatment_share=3)
    >>> design.groups(800)[2, "treatment"]
    300
    """

    @classmethod
    @documented()
    def classic(
        cls,
        prevalence: PerPopulation[float],
        neutral: PerPopulation[NeutralLike],
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: PerPopulation[float] = 1,
    ) -> "Design":
        """Each population has its own neutral question, with a treatment and a control group.

        Returns
        -------
        Design
            For the planning and simulation functions.
        """
        labels = _labels(prevalence, neutral, treatment_share, control_share)
        shares = for_each("control_share", control_share, labels)
        if any(number("control_share", share, 0) == 0 for share in shares):
            raise InputError("the classic design needs control groups; without, see Design.shared")
        neutrals = [as_neutral(question) for question in for_each("neutral", neutral, labels)]
        return cls._of(Layout.classic(labels), prevalence, neutrals * 2, treatment_share, shares)

    @classmethod
    @documented()
    def shared(
        cls,
        prevalence: PerPopulation[float],
        neutral: NeutralLike,
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: float = 0,
    ) -> "Design":
        """All populations get one neutral question. A `control_share` adds one control group.

        Parameters
        ----------
        neutral
            The one neutral question, such as `Poisson(2)`.
        treatment_share, control_share
            The groups' relative sizes. With a `control_share` of 0 there is no control group.

        Returns
        -------
        Design
            For the planning and simulation functions.
        """
        labels = _labels(prevalence, treatment_share)
        if _is_several(neutral):
            raise InputError(
                "the shared design has one neutral question; give one distribution, wrap pilot "
                "answers in Empirical, or see Design.classic"
            )
        shares = [control_share] if number("control_share", control_share, 0) else []
        if len(labels) + len(shares) < 2:
            raise InputError("one population needs a control group; give a positive control_share")
        neutrals = [as_neutral(neutral)] * (len(labels) + len(shares))
        return cls._of(
            Layout.shared(labels, control=bool(shares)),
            prevalence,
            neutrals,
            treatment_share,
            shares,
        )

    @classmethod
    @documented()
    def double(
        cls,
        prevalence: PerPopulation[float],
        neutral: PerPopulation[Paired],
        *,
        first_share: PerPopulation[float] = 1,
        second_share: PerPopulation[float] = 1,
    ) -> "Design":
        """Everyone answers two neutral questions, and has the sensitive item in one of them.

        The shares are those of the groups that have it in the first question, and in the second.

        Parameters
        ----------
        neutral
            Two questions as a `Paired`: one for all populations, or one for each.
        first_share, second_share
            The two groups' relative sizes.

        Returns
        -------
        Design
            For the planning and simulation functions.
        """
        labels = _labels(prevalence, neutral, first_share, second_share)
        pairs = [as_paired(pair) for pair in for_each("neutral", neutral, labels)]
        firsts, seconds = (
            [positive(name, share) for share in for_each(name, shares, labels)]
            for name, shares in (("first_share", first_share), ("second_share", second_share))
        )
        return cls._of(Layout.double(labels), prevalence, pairs * 2, firsts, seconds)

    @classmethod
    @documented()
    def several(
        cls,
        prevalence: Mapping[Label, PerPopulation[float]],
        neutral: PerPopulation[NeutralLike],
        *,
        treatment_share: PerPopulation[float] = 1,
        control_share: PerPopulation[float] = 1,
    ) -> "Design":
        """The classic design for several sensitive items, which share the control groups.

        `prevalence` has an entry for each item. A plan meets its targets for every item, and its
        power is that of the weakest. For k like items `allocate` makes a control group about √k
        times a treatment group.

        Parameters
        ----------
        prevalence
            By item: one value, or one for each population.

        Returns
        -------
        Design
            For the planning and simulation functions.

        Examples
        --------
        >>> import itemcount as ic
        >>> design = ic.Design.several({"tax": (0.1, 0.2), "vote": (0.3, 0.4)}, ic.Poisson(2))
        >>> design.groups(600)[1, "vote"]
        100
        """
        by_item = dict(prevalence) if isinstance(prevalence, Mapping) else {}
        labels = _labels(*by_item.values() or [0], neutral, treatment_share, control_share)
        layout = Layout.several(Layout.classic(labels), list(by_item))
        designs = [
            cls.classic(
                dict(zip(labels, for_each(f"item {show(item)}", values, labels), strict=True)),
                neutral,
                treatment_share=treatment_share,
                control_share=control_share,
            )
            for item, values in by_item.items()
        ]
        count = len(labels)
        groups = [(design, group) for design in designs for group in range(count)]
        groups += [(designs[0], count + group) for group in range(count)]
        each = ((d._prevalence[group], d._neutral[group], d._shares[group]) for d, group in groups)
        return cls(layout.with_limits(designs[0]._layout.limits), *zip(*each, strict=True))

    def item(self, item: Label) -> "Design":
        """One of several sensitive items, with the control groups, as a classic design.

        Parameters
        ----------
        item
            Its name.

        Returns
        -------
        Design
            For the planning and simulation functions.
        """
        return self._of_part(self._layout.parts[self._layout.part("item", item)])

    @property
    def items(self) -> tuple[Label, ...]:
        """The sensitive items, if there are several."""
        return self._layout.items

    def _of_part(self, part: Part) -> "Design":
        each = ((self._prevalence[g], self._neutral[g], self._shares[g]) for g in part.cells)
        return Design(part.layout, *zip(*each, strict=True))

    @classmethod
    def _of(
        cls,
        layout: Layout,
        prevalence: Any,
        neutrals: Sequence[Neutral | Paired],
        treatment: Any,
        control: list[Any],
    ) -> "Design":
        labels = layout.populations
        values = [proportion("prevalence", p) for p in for_each("prevalence", prevalence, labels)]
        shares = [
            positive("treatment_share", s) for s in for_each("treatment_share", treatment, labels)
        ]
        shares += [positive("control_share", share) for share in control]
        layout = _with_lists(layout, neutrals[: len(labels)])
        return cls(layout, (*values, *[0.0] * len(control)), tuple(neutrals), tuple(shares))

    @property
    def populations(self) -> tuple[Label, ...]:
        """Their labels, in order."""
        return self._layout.populations

    @property
    def is_shared(self) -> bool:
        """Whether all populations are taken to answer one neutral question alike."""
        return self._layout.assumes_alike

    @property
    def prevalence(self) -> Mapping[Label, float]:
        """By population; with several items, by (item, population)."""
        if self.items:
            return Labelled(
                zip(itertools.product(self.items, self.populations), self._prevalence, strict=False)
            )
        return Labelled(zip(self.populations, self._prevalence, strict=False))

    @property
    def neutral(self) -> Mapping[Label, Any]:
        """By population, its question; in the double design, a `Paired`."""
        return Labelled(zip(self.populations, self._neutral, strict=False))

    @documented()
    def groups(self, n_total: int) -> Mapping[Label, int]:
        """The whole groups into which `draw` and the simulations split `n_total`.

        The keys are (population, "treatment" or "control"); a shared control group's is None. The
        double design has "first" and "second", and several items have their names.

        Returns
        -------
        mapping
            Each group's size.
        """
        return Labelled(zip(self._layout.groups, self._sizes(n_total), strict=True))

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
        """A simulated survey, for which `n_total` people were approached.

        It has the clusters, weights and cap of the `fieldwork`, and counts those who gave no answer
        as left out. The other options are as in `power`.

        Returns
        -------
        Survey
            The simulated answers.
        """
        return in_field(self, fieldwork, response_rate, design_effect).draw(n_total, rng)

    def _families(self, *, lists: bool) -> list[str]:
        """Each population's family, where a simulation is not told one and may fit `lists`."""
        found = []
        for question in self.neutral.values():
            if lists and question.list_length:
                binomial = question.mean * (1 - question.mean / question.list_length)
                wide = question.variance > binomial * (1 + 1e-9)
                found.append("betabinomial" if wide else "binomial")
            else:
                found.append("poisson" if isinstance(question, Poisson) else "negbin")
        return found

    def _with_shares(self, shares: Sequence[float]) -> "Design":
        return dataclasses.replace(self, _shares=tuple(map(float, shares)))

    def _derived(self) -> dict[str, Any]:
        shares = zip(self._layout.groups, self._fractions, strict=True)
        return {
            "design": self._layout.name,
            "prevalence": {i: self.item(i).prevalence for i in self.items} or self.prevalence,
            "neutral": self.neutral,
            "groups": [{"population": p, "group": arm, "share": s} for (p, arm), s in shares],
        }

    @property
    def table(self) -> Table:
        """One row for each group."""
        rows = (
            (*group, None if cell.adds is None else prevalence, str(neutral), float(share))
            for group, cell, prevalence, neutral, share in zip(
                self._layout.groups,
                self._layout.cells,
                self._prevalence,
                self._neutral,
                self._fractions,
                strict=False,
            )
        )
        columns = ("population", "group", "prevalence", "neutral_question", "share")
        return Table(columns, rows)

    def _summary(self) -> Summary:
        return [self._layout.name.capitalize(), self.table]


def any_design(design: object) -> Design:
    return instance("design", design, Design, "build one with Design.classic or Design.shared")


def in_field(
    design: object,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> InField:
    """From the options that every planning and simulation function takes."""
    design = any_design(design)
    settings = (Setting(),) * len(design.populations)
    if fieldwork is not None:
        given = instance("fieldwork", fieldwork, Fieldwork, "build one with Fieldwork(...)")
        settings = given._settings(design.populations)
    if type(response_rate) is not int or response_rate != 1:
        short = Fieldwork(response_rate=response_rate)._settings(design.populations)
        if all(any(own.response_rate < 1 for own in each) for each in (short, settings)):
            raise InputError("give the response_rate once: in the fieldwork, or by itself")
        settings = tuple(
            own._replace(response_rate=own.response_rate * other.response_rate)
            for own, other in zip(settings, short, strict=True)
        )
    return with_settings(design, settings, number("design_effect", design_effect, 0.1, 1000))


def with_settings(design: Design, settings: Sequence[Setting], design_effect: float) -> InField:
    if not any(own.is_clustered or own.weight_cv for own in settings):
        return Fielded(design, tuple(settings), design_effect)
    if design_effect != 1:
        raise InputError(
            "the fieldwork's clusters and weights give the design effect; leave out design_effect"
        )
    return Clustered(design, tuple(settings))


def as_design(design: object) -> Design:
    """One with a single sensitive item."""
    found = any_design(design)
    found._layout.require_one_item("design")
    return found


def _with_lists(layout: Layout, questions: Sequence[Neutral | Paired]) -> Layout:
    """With the lengths of those of the populations' questions that are lists."""
    asked = list(map(first_of, questions))
    asked += [question.second for question in questions if isinstance(question, Paired)]
    return layout.with_limits([Limits(each.list_length) for each in asked[: layout.questions]])


def _is_several(value: object) -> bool:
    return hasattr(value, "items") or is_sequence(value)


def _labels(prevalence: object, *others: object) -> tuple[Label, ...]:
    """The populations, from the first argument that names them or else lists them."""
    arguments = (prevalence, *others)
    named = [value for value in arguments if hasattr(value, "items")]
    first = named[0] if named else next(filter(is_sequence, arguments), prevalence)
    return tuple(by_population("the design", first))
