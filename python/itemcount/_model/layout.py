"""Which cells each group answers, and the contrast of their means that estimates a quantity.

A design is a constructor of `Layout`. Everything else follows from the cells.
"""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._checks import listing, show
from .._errors import InputError
from .._labels import position
from .._structs import Quantity, Term
from .._types import Flags, Ints, Label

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


@dataclasses.dataclass(frozen=True)
class Layout:
    """The first cells carry the populations' prevalences, in order."""

    name: str
    populations: tuple[Label, ...]
    groups: tuple[tuple[Label, str], ...]
    """Each group's population and arm. A group that serves all populations has None."""
    cells: tuple[Cell, ...]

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
        return not any(arm == "control" and label is not None for label, arm in self.groups)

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

    def groups_of(self, population: Ints, treated: Flags) -> Ints:
        """Each respondent's group, from their population's position, or −1 for none."""
        place = {group: index for index, group in enumerate(self.groups)}
        table = [
            [
                place.get((label, arm), place.get((None, arm), -1))
                for arm in ("control", "treatment")
            ]
            for label in (*self.populations, None)
        ]
        return np.ravel(table)[2 * population + treated]

    def group_name(self, cell: int) -> str:
        return group_name(*self.groups[self.cells[cell].group])

    def quantity(self, population: Label = None, baseline: Label = None) -> Quantity:
        """By default the second population against the first; a lone one against zero."""
        labels = self.populations
        first = None if population is None else position("population", population, labels)
        second = None if baseline is None else position("baseline", baseline, labels)
        if first is not None and first == second:
            raise InputError(
                f"population and baseline are both {show(population)}; "
                f"choose two of {listing(labels)}"
            )
        if len(labels) == 1:
            return Quantity(0)
        if second is None:
            second = 1 if first == 0 else 0
        if first is None:
            first = 0 if second == 1 else 1
        return Quantity(first, second)

    def labels(self, quantity: Quantity) -> tuple[Label, Label]:
        population, baseline = quantity
        return self.populations[population], None if baseline is None else self.populations[
            baseline
        ]

    def require_several(self) -> None:
        if len(self.populations) < 2:
            raise InputError("there is only one population, so nothing to compare; use prevalence")


def group_name(population: Label, arm: str) -> str:
    return f"the {arm} group" if population is None else f"the {arm} group of {show(population)}"
