"""Which cells each group answers, and the contrast of their means that estimates a quantity.

A design is a constructor of `Layout`. Everything else follows from the cells.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import listing, show
from .._base.core_arguments import Quantity, Term
from .._base.errors import InputError
from .._base.labels import MAX_POPULATIONS, canonical, position
from .._base.types import Ints, Label
from .limits import Limits, by_population, by_question

MAX_ITEMS = 50
NO_CONTROL = (
    "the shared design without a control group estimates only differences; add a control group, "
    "or use fit, which rests wholly on its family"
)


class Cell(NamedTuple):
    """A neutral question as one group answers it."""

    group: int
    question: int
    adds: int | None
    """The population whose sensitive answer is added, if any."""


class Part(NamedTuple):
    """One question of the double design, or one of several items, as a design by itself."""

    layout: "Layout"
    cells: list[int]
    """Where its cells stand in the whole."""
    column: int | None = None
    """Which of a respondent's two answers it takes."""
    item: Label = None


@dataclasses.dataclass(frozen=True)
class Layout:
    """The first cells are each group's first, and begin with the populations' prevalences.

    A contrast is of the groups' means. That of a group with two cells is a blend of both.
    """

    name: str
    populations: tuple[Label, ...]
    groups: tuple[tuple[Label, Label], ...]
    """Each group's population and arm. A group that serves all populations has None."""
    cells: tuple[Cell, ...]
    arms: tuple[Label, ...] = ("control", "treatment")
    items: tuple[Label, ...] = ()
    """The sensitive items, if there are several."""
    parts: Mapping[Label, Part] = dataclasses.field(default_factory=dict, compare=False)
    limits: tuple[Limits, ...] = ()
    """Each question's, if any has some."""

    @classmethod
    def classic(cls, populations: Sequence[Label]) -> "Layout":
        """For each population, (X + Z) and (X)."""
        count = len(populations)
        groups = [(label, arm) for arm in ("treatment", "control") for label in populations]
        cells = [Cell(index, index, index) for index in range(count)]
        cells += [Cell(count + index, index, None) for index in range(count)]
        return cls("classic design", tuple(populations), tuple(groups), tuple(cells))

    @classmethod
    def shared(cls, populations: Sequence[Label], *, control: bool) -> "Layout":
        """For each population (X + Z), and perhaps one (X) for all."""
        name = "shared design"
        groups = [(label, "treatment") for label in populations]
        cells = [Cell(index, 0, index) for index in range(len(populations))]
        if control:
            name += " with a control group"
            cells.append(Cell(len(groups), 0, None))
            groups.append((None, "control"))
        return cls(name, tuple(populations), tuple(groups), tuple(cells))

    @classmethod
    def double(cls, populations: Sequence[Label]) -> "Layout":
        """For each population, (X₁ + Z, X₂) and (X₁, X₂ + Z)."""
        one, count = cls.classic(populations), len(populations)
        groups = [(label, arm) for arm in ("first", "second") for label in populations]
        swapped = (
            Cell((group + count) % (2 * count), count + question, adds)
            for group, question, adds in one.cells
        )
        parts: dict[Label, Part] = {
            column + 1: Part(one, list(range(2 * count * column, 2 * count * (column + 1))), column)
            for column in (0, 1)
        }
        cells, arms = (*one.cells, *swapped), ("second", "first")
        return cls("double design", one.populations, tuple(groups), cells, arms, parts=parts)

    @classmethod
    def several(cls, one: "Layout", items: Sequence[Label]) -> "Layout":
        """The treatment groups of `one` for each item, and its control groups for all."""
        count, treated = len(one.populations), len(one.populations) * len(items)
        if not 2 <= len(items) <= MAX_ITEMS or treated > 10 * MAX_POPULATIONS:
            raise InputError(
                f"give from 2 to {MAX_ITEMS} items by their names, with at most "
                f"{10 * MAX_POPULATIONS:,} treatment groups; not {len(items):,} with {treated:,}"
            )
        if len({*map(canonical, items), "control"}) <= len(items):
            raise InputError(
                f"the items {listing(items)} need a name each, and none may be 'control'"
            )
        groups = [(label, item) for item in items for label in one.populations]
        groups += one.groups[count:]
        kinds = [*one.cells[:count] * len(items), *one.cells[count:]]
        cells = tuple(cell._replace(group=group) for group, cell in enumerate(kinds))
        controls = range(treated, len(cells))
        parts = {
            item: Part(one, [*range(index * count, (index + 1) * count), *controls], item=item)
            for index, item in enumerate(items)
        }
        name, arms = f"{one.name} for {len(items)} items", ("control", *items)
        return cls(name, one.populations, tuple(groups), cells, arms, tuple(items), parts)

    def declaring(self, list_length: Any, top_code: Any) -> "Layout":
        """With the limits as a user gives them."""
        if list_length is None and top_code is None:
            return self
        read = by_question if self.is_paired else by_population
        found = read(self.populations, list_length, top_code)
        if self.questions == 1 and len(set(found)) > 1:
            raise InputError(f"the {self.name} has one question; give one list_length and top_code")
        return self.with_limits(found[: self.questions])

    def with_limits(self, limits: Sequence[Limits]) -> "Layout":
        if not any(map(any, limits)):
            return self
        parts = {}
        for label, part in self.parts.items():
            questions = dict.fromkeys(self.cells[cell].question for cell in part.cells)
            own = part.layout.with_limits([limits[question] for question in questions])
            parts[label] = part._replace(layout=own)
        return dataclasses.replace(self, limits=tuple(limits), parts=parts)

    def limits_of(self, question: int) -> Limits:
        return self.limits[question] if self.limits else Limits()

    @cached_property
    def top_codes(self) -> list[int]:
        return sorted({each.top_code for each in self.limits if each.top_code})

    @property
    def is_capped(self) -> bool:
        return bool(self.top_codes)

    @property
    def is_classic(self) -> bool:
        """Whether each population has one treatment group and its own control group."""
        return len(self.cells) == 2 * len(self.populations) == 2 * len(self.controls)

    @property
    def is_paired(self) -> bool:
        """Whether everyone answers two questions."""
        return len(self.cells) > len(self.groups)

    @property
    def least_size(self) -> int:
        """One each for a group's mean and its variance, and for the weight of a blend."""
        return 3 if self.is_paired else 2

    @property
    def of_one_item(self) -> "Layout":
        return self.parts[self.items[0]].layout if self.items else self

    def __hash__(self) -> int:
        return hash((self.name, self.populations))

    @cached_property
    def controls(self) -> dict[int, int]:
        """By question, the cell in which it is answered alone."""
        return {cell.question: index for index, cell in enumerate(self.cells) if cell.adds is None}

    @cached_property
    def treated(self) -> dict[int, list[int]]:
        """By question, the cells in which a sensitive answer is added to it."""
        found: dict[int, list[int]] = {}
        for index, cell in enumerate(self.cells):
            if cell.adds is not None:
                found.setdefault(cell.question, []).append(index)
        return found

    @property
    def questions(self) -> int:
        return len(self.treated)

    @property
    def estimates_prevalences(self) -> bool:
        return len(self.controls) == self.questions

    @cached_property
    def assumes_alike(self) -> bool:
        """Whether it takes all populations to answer the neutral question alike."""
        return all(
            self.groups[self.cells[cell].group][0] is None for cell in self.controls.values()
        )

    def question(self, population: int) -> int:
        return self.cells[population].question

    def control(self, population: int) -> int:
        """The cell that a population's treatment cell is set against."""
        if self.question(population) not in self.controls:
            raise InputError(NO_CONTROL)
        return self.controls[self.question(population)]

    def shares_question(self, quantity: Quantity) -> bool:
        """Whether it is a difference from which the neutral mean cancels."""
        population, baseline = quantity
        return baseline is not None and self.question(population) == self.question(baseline)

    def contrast(self, quantity: Quantity) -> list[Term]:
        cancels, terms = self.shares_question(quantity), []
        for population, sign in zip(quantity.populations, (1, -1), strict=False):
            terms.append(Term(population, sign, self.question(population)))
            if not cancels:
                terms.append(Term(self.control(population), -sign, self.question(population)))
        return terms

    def levels(self) -> list[list[Term]]:
        """For each population, independent terms that give its prevalence up to a common shift."""
        populations = range(len(self.populations))
        if self.questions == 1:
            return [[Term(population, 1, 0)] for population in populations]
        return [self.contrast(Quantity(population)) for population in populations]

    def groups_of(self, population: Ints, arm: Ints) -> Ints:
        """Each respondent's group, from the positions of their arm and population (−1 for none)."""
        place = {group: index for index, group in enumerate(self.groups)}
        table = [
            place.get((label, name), place.get((None, name), -1))
            for label in (*self.populations, None)
            for name in self.arms
        ]
        groups: Ints = np.array(table)[len(self.arms) * population + arm]
        return groups

    @cached_property
    def group_names(self) -> list[str]:
        return [group_name(*group) for group in self.groups]

    @property
    def cell_columns(self) -> tuple[str, ...]:
        """What tells the cells apart in a table."""
        return ("population", "group", "question") if self.is_paired else ("population", "group")

    @property
    def cell_labels(self) -> list[tuple[Label, ...]]:
        return [
            (*self.groups[cell.group], 1 + index // len(self.groups))[: len(self.cell_columns)]
            for index, cell in enumerate(self.cells)
        ]

    def group_name(self, cell: int) -> str:
        return group_name(*self.groups[self.cells[cell].group])

    def quantity(self, population: Label = None, baseline: Label = None) -> Quantity:
        """By default the second population against the first; a lone one against zero."""
        if len(self.populations) > 1 or (population is not None and baseline is not None):
            return Quantity(*self.two_of("population", self.populations, population, baseline))
        for name, label in (("population", population), ("baseline", baseline)):
            if label is not None:
                position(name, label, self.populations)
        return Quantity(0)

    @staticmethod
    def two_of(
        name: str, labels: Sequence[Label], chosen: Label, baseline: Label
    ) -> tuple[int, int]:
        """Their positions; by default the second and the first."""
        first = None if chosen is None else position(name, chosen, labels)
        second = None if baseline is None else position("baseline", baseline, labels)
        if first is not None and first == second:
            raise InputError(
                f"{name} and baseline are both {show(chosen)}; choose two of {listing(labels)}"
            )
        if second is None:
            second = 1 if first == 0 else 0
        if first is None:
            first = 0 if second == 1 else 1
        return first, second

    def labels(self, quantity: Quantity) -> tuple[Label, Label]:
        population, baseline = quantity
        return self.populations[population], None if baseline is None else self.populations[
            baseline
        ]

    def require_several(self) -> None:
        if len(self.populations) < 2:
            raise InputError("there is only one population, so nothing to compare; use prevalence")

    def require_one_item(self, whole: str) -> None:
        """`whole` is what the user calls the survey or the design."""
        if self.items:
            raise InputError(
                f"the {whole} has the items {listing(self.items)}; choose one, as in "
                f"{whole}.item({show(self.items[0])})"
            )

    def require_one_answer(self, method: str) -> None:
        if self.is_paired:
            raise InputError(
                f"{method} is not for the double design: it would take a respondent's two answers "
                "as independent, and its variance is wrong when they correlate. Use a method "
                "that needs no family, or take one question alone, as survey.question(1) does"
            )

    def require_uncapped(self, method: str) -> None:
        if self.is_capped:
            raise InputError(
                f"{method} cannot honour top_code=. The default method can for one question and "
                "one item, where each population has a control group; so can bounds, and the "
                "likelihood"
            )

    def require_moments(self) -> None:
        if not self.is_classic:
            self.require_uncapped(f"the moment estimate in the {self.name}")

    def part(self, name: str, label: Label) -> Label:
        """The `label` of a question or an item, as the layout spells it."""
        if not self.parts or (name == "item") != bool(self.items):
            several = "several items" if name == "item" else "two questions"
            raise InputError(f"{name}() chooses among {several}, which the {self.name} lacks")
        return list(self.parts)[position(name, label, list(self.parts))]


def group_name(population: Label, arm: Label) -> str:
    plain = arm in ("treatment", "control", "first", "second")
    name = f"the {arm} group" if plain else f"the group for item {show(arm)}"
    return name if population is None else f"{name} of {show(population)}"
