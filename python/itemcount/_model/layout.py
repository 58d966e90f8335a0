"""A survey's groups, the questions that each group answers, and the contrasts of their means.

Each design is a constructor of `Layout` that lists the design's cells. Everything else is derived
from the cells.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._base.caching import Cached
from .._base.checks import listing, show, whole
from .._base.errors import InputError
from .._base.labels import (
    MAX_POPULATIONS,
    canonical,
    choose_two,
    for_each,
    is_sequence,
    matching_label,
)
from .._base.types import Ints, Label

MAX_ITEMS = 50


class Group(NamedTuple):
    """The respondents of one population who got the same questionnaire."""

    population: Label
    """None for a control group that serves all populations."""
    arm: Label
    """"treatment" or "control", "first" or "second" in the double design, or an item's name."""

    @property
    def name(self) -> str:
        is_item = self.arm not in ("treatment", "control", "first", "second")
        name = f"the group for item {show(self.arm)}" if is_item else f"the {self.arm} group"
        return name if self.population is None else f"{name} of {show(self.population)}"


class Question(NamedTuple):
    """A neutral question, as one population answers it."""

    population: Label
    """None for a question that all populations are assumed to answer alike."""
    number: int = 1
    """The question's number, which is 1 or 2 in the double design."""


class Cell(NamedTuple):
    """One group's answers to one neutral question."""

    group: Group
    question: Question
    is_treated: bool
    """Whether the sensitive answer is added to the neutral one."""


class Arms(NamedTuple):
    """The two groups whose means differ by a prevalence.

    In the double design they are the first and the second group, and their means are of a blend of
    both answers.
    """

    treatment: Group
    control: Group


class Quantity(NamedTuple):
    """A population's prevalence or, if there is a baseline, its difference from the baseline's."""

    population: Label
    baseline: Label = None
    item: Label = None

    @property
    def populations(self) -> list[Label]:
        return [self.population] if self.baseline is None else [self.population, self.baseline]


type Contrast = dict[Group, float]
"""The coefficient of each group's mean. Groups that answer the same question are adjacent."""


class Limits(NamedTuple):
    """The limits on a question's answers."""

    list_length: int | None = None
    """The number of neutral items, if the question is a list."""
    top_code: int | None = None
    """The cap, which is the answer that stands for that number or more."""

    @classmethod
    def checked(cls, list_length: object, top_code: object) -> Limits:
        length = cap = None
        if list_length is not None:
            length = whole("list_length", list_length, 1, _core.MAX_LIST_LENGTH)
        if top_code is not None:
            cap = whole("top_code", top_code, 1, _core.MAX_TOP_CODE)
        # A cap above the list's length has no effect, so it is dropped.
        return cls(length, None if length and cap and cap > length else cap)

    def largest_answer(self, *, is_treated: bool) -> int | None:
        if self.top_code is not None or self.list_length is None:
            return self.top_code
        return self.list_length + is_treated


NO_LIMITS = Limits()


class Part(NamedTuple):
    """One question of the double design, or one of several items, as a separate design."""

    layout: Layout
    cells: Mapping[Group, Cell]
    """For each of its groups, the cell of the whole design that has the answers."""
    item: Label = None


@dataclasses.dataclass(frozen=True)
class Layout(Cached):
    kind: str
    populations: tuple[Label, ...]
    cells: tuple[Cell, ...]
    """The treated cells come first, in the order of the populations, as the core expects."""
    items: tuple[Label, ...] = ()
    """The sensitive items, if there are several."""
    limits: Mapping[Question, Limits] = dataclasses.field(default_factory=dict)
    """Each question's limits. It is empty if no question has any."""

    # The designs. Recent layouts are cached, because many surveys have the same labels.

    @classmethod
    @functools.lru_cache(maxsize=32, typed=True)
    def classic(cls, *populations: Label) -> Layout:
        """Each population has a treatment group (X + Z) and a control group (X)."""
        cells = [
            Cell(Group(population, arm), Question(population), arm == "treatment")
            for arm in ("treatment", "control")
            for population in populations
        ]
        return cls("classic design", populations, tuple(cells))

    @classmethod
    @functools.lru_cache(maxsize=32, typed=True)
    def shared(cls, *populations: Label, control: bool) -> Layout:
        """Each population has a treatment group (X + Z). One control group (X) may serve all."""
        cells = [Cell(Group(label, "treatment"), Question(None), True) for label in populations]
        if not control:
            return cls("shared design", populations, tuple(cells))
        cells.append(Cell(Group(None, "control"), Question(None), False))
        return cls("shared design with a control group", populations, tuple(cells))

    @classmethod
    @functools.lru_cache(maxsize=32, typed=True)
    def double(cls, *populations: Label) -> Layout:
        """Each population has a first group (X₁ + Z, X₂) and a second group (X₁, X₂ + Z)."""
        cells = [
            Cell(Group(population, arm), Question(population, number), arm == treated)
            for number, treated, untreated in ((1, "first", "second"), (2, "second", "first"))
            for arm in (treated, untreated)
            for population in populations
        ]
        return cls("double design", populations, tuple(cells))

    def for_items(self, items: Sequence[Label]) -> Layout:
        """This design with treatment groups for each item. The items share the control groups."""
        count = len(self.populations) * len(items)
        if not 2 <= len(items) <= MAX_ITEMS or count > 10 * MAX_POPULATIONS:
            raise InputError(
                f"give from 2 to {MAX_ITEMS} items by their names, with at most "
                f"{10 * MAX_POPULATIONS:,} treatment groups in all. The number of items is "
                f"{len(items):,}, and the number of treatment groups is {count:,}"
            )
        if len({*map(canonical, items), "control"}) <= len(items):
            raise InputError(
                f"the items {listing(items)} must have different names, and none may be named "
                "'control'"
            )
        treated = [
            cell._replace(group=Group(cell.group.population, item))
            for item in items
            for cell in self.cells
            if cell.is_treated
        ]
        controls = [cell for cell in self.cells if not cell.is_treated]
        return dataclasses.replace(self, cells=(*treated, *controls), items=tuple(items))

    def with_populations(self, limits_from: Mapping[Label, Label]) -> Layout:
        """This design for new populations, each mapped to the old one whose limits it takes."""
        layout = Layout.classic(*limits_from)
        if self.is_double:
            layout = Layout.double(*limits_from)
        elif self.is_shared:
            layout = Layout.shared(*limits_from, control=self.has_control)
        if self.items:
            layout = layout.for_items(self.items)
        return layout.with_limits(
            lambda asked: self.limits_of(
                asked._replace(population=limits_from.get(asked.population))
            )
        )

    def __hash__(self) -> int:
        return hash((self.kind, self.populations, self.items))

    @property
    def name(self) -> str:
        return f"{self.kind} for {len(self.items)} items" if self.items else self.kind

    # Groups and questions

    @cached_property
    def first_cell(self) -> dict[Group, Cell]:
        """Each group's only cell or, in the double design, its cell for question 1."""
        return {cell.group: cell for cell in self.cells if cell.question.number == 1}

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        return tuple(self.first_cell)

    @cached_property
    def position(self) -> dict[Group, int]:
        """Each group's index among the `groups`."""
        return {group: index for index, group in enumerate(self.groups)}

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        return tuple(dict.fromkeys(cell.question for cell in self.cells))

    @cached_property
    def control_cells(self) -> dict[Question, Cell]:
        """Each question's cell without the sensitive item, for the questions that have one."""
        return {cell.question: cell for cell in self.cells if not cell.is_treated}

    @cached_property
    def is_double(self) -> bool:
        return len(self.cells) > len(self.groups)

    @cached_property
    def is_shared(self) -> bool:
        """Whether all populations are assumed to answer one neutral question alike."""
        return self.questions == (Question(None),)

    @property
    def has_control(self) -> bool:
        return bool(self.control_cells)

    @property
    def shares_control(self) -> bool:
        """Whether some population lacks a separate control group."""
        return len(self.control_cells) < len(self.populations)

    @property
    def least_size(self) -> int:
        """The smallest usable group. The double design needs one more, to estimate its weight."""
        return 3 if self.is_double else 2

    @cached_property
    def arms(self) -> tuple[Label, ...]:
        """The names of the arms, starting with that of the control groups."""
        return (
            ("second", "first") if self.is_double else ("control", *(self.items or ["treatment"]))
        )

    def question_of(self, population: Label) -> Question:
        """The population's neutral question or, in the double design, its first."""
        return Question(None if self.is_shared else population)

    def treatment_group(self, population: Label, item: Label = None) -> Group:
        return Group(population, self.arms[1] if item is None else item)

    def groups_of(self, population: Label, item: Label = None) -> Arms:
        """The population's treatment and control group, in a design that has both."""
        control = self.control_cells[self.question_of(population)].group
        return Arms(self.treatment_group(population, item), control)

    def groups_for(self, item: Label) -> Sequence[Group]:
        """The groups that are used for one of several items, or all groups if `item` is None."""
        if item is None:
            return self.groups
        return [cell.group for cell in self.parts[item].cells.values()]

    def group_codes(self, population: Ints, arm: Ints) -> Ints:
        """Each respondent's position among the groups, from their population and arm codes.

        A population of −1 means unknown, which is allowed in a shared control group.
        """
        table = [
            [
                self.position.get(Group(label, name), self.position.get(Group(None, name), -1))
                for name in self.arms
            ]
            for label in (*self.populations, None)
        ]
        codes: Ints = np.ravel(table)[len(self.arms) * population + arm]
        return codes

    def describe(self, cell: Cell) -> dict[str, Label]:
        """The columns that identify the cell in a table."""
        columns = {"population": cell.group.population, "group": cell.group.arm}
        return columns | {"question": cell.question.number} if self.is_double else columns

    # Lists and caps

    def limits_of(self, question: Question) -> Limits:
        return self.limits.get(question, NO_LIMITS)

    @cached_property
    def top_codes(self) -> list[int]:
        return sorted({limits.top_code for limits in self.limits.values() if limits.top_code})

    @property
    def is_capped(self) -> bool:
        return bool(self.top_codes)

    @property
    def has_lists(self) -> bool:
        return any(limits.list_length for limits in self.limits.values())

    def with_limits(self, limits_of: Callable[[Question], Limits]) -> Layout:
        limits = {question: limits_of(question) for question in self.questions}
        return dataclasses.replace(self, limits=limits) if any(map(any, limits.values())) else self

    def with_declared_limits(self, list_length: Any, top_code: Any) -> Layout:
        """This layout with the user's `list_length` and `top_code`."""
        if list_length is None and top_code is None:
            return self
        labels, limits = self.populations, {}
        for number in (1, 2) if self.is_double else (1,):
            lengths, caps = (
                for_each(
                    name, _of_question(name, value, number) if self.is_double else value, labels
                )
                for name, value in (("list_length", list_length), ("top_code", top_code))
            )
            for label, length, cap in zip(labels, lengths, caps, strict=True):
                limits[Question(label, number)] = Limits.checked(length, cap)
        if not self.is_shared:
            return self.with_limits(limits.__getitem__)
        common, *others = set(limits.values())
        if others:
            raise InputError(
                f"the {self.name} has one question for all populations, so give one list_length "
                "and one top_code"
            )
        return self.with_limits(lambda _: common)

    # Contrasts

    def quantity(self, population: Label = None, baseline: Label = None) -> Quantity:
        """The quantity that the user's options name.

        By default it is the second population minus the first, or the only population's prevalence.
        """
        if len(self.populations) > 1 or (population is not None and baseline is not None):
            return Quantity(*choose_two("population", self.populations, population, baseline))
        for name, label in (("population", population), ("baseline", baseline)):
            if label is not None:
                matching_label(name, label, self.populations)
        return Quantity(self.populations[0])

    def neutral_mean_cancels(self, quantity: Quantity) -> bool:
        return self.is_shared and quantity.baseline is not None

    def contrast(self, quantity: Quantity) -> Contrast:
        """The contrast of the groups' means that estimates the quantity."""
        contrast: Contrast = {}
        for population, sign in zip(quantity.populations, (1, -1), strict=False):
            if self.neutral_mean_cancels(quantity):
                contrast[self.treatment_group(population, quantity.item)] = sign
            else:
                treatment, control = self.groups_of(population, quantity.item)
                contrast[treatment], contrast[control] = sign, -sign
        return contrast

    def levels(self, item: Label = None) -> list[Contrast]:
        """Independent contrasts that estimate the prevalences, up to a common constant."""
        if len(self.questions) == 1:
            return [{self.treatment_group(label, item): 1} for label in self.populations]
        return [self.contrast(Quantity(label, item=item)) for label in self.populations]

    # Single items and questions

    @cached_property
    def parts(self) -> dict[Label, Part]:
        """Each item, or each question of the double design by its number."""
        if self.is_double:
            return {
                number: self._part([c for c in self.cells if c.question.number == number], None)
                for number in (1, 2)
            }
        by_arm: dict[Label, list[Cell]] = {arm: [] for arm in self.arms}
        for cell in self.cells:
            by_arm[cell.group.arm].append(cell)
        return {item: self._part(by_arm[item] + by_arm["control"], item) for item in self.items}

    def _part(self, cells: Sequence[Cell], item: Label) -> Part:
        layout = Layout.classic(*self.populations)
        if self.is_shared:
            layout = Layout.shared(*self.populations, control=self.has_control)
        number = cells[0].question.number
        layout = layout.with_limits(lambda asked: self.limits_of(asked._replace(number=number)))
        return Part(layout, dict(zip(layout.groups, cells, strict=True)), item)

    @property
    def of_one_item(self) -> Layout:
        return self.parts[self.items[0]].layout if self.items else self

    def part_label(self, kind: Literal["item", "question"], label: Label) -> Label:
        """The key in `parts` of the item or the question that a user names."""
        if not (self.items if kind == "item" else self.is_double):
            several = "several items" if kind == "item" else "two questions"
            raise InputError(
                f"{kind}() is only for a design with {several}, but this is the {self.name}"
            )
        return matching_label(kind, label, list(self.parts))


def _of_question(name: str, value: Any, number: int) -> Any:
    """One question's limit in the double design, where a pair has a value for each question."""
    if isinstance(value, Mapping):
        return {label: _of_question(name, pair, number) for label, pair in value.items()}
    if is_sequence(value) and len(value) != 2:
        raise InputError(
            f"in the double design, {name} must be one value, a pair with a value for each "
            "question, or a dict of those by population"
        )
    return value[number - 1] if is_sequence(value) else value
