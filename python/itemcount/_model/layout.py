"""Which groups answer which neutral question. Surveys and designs have this in common."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from .._checks import choice, listing, show
from .._errors import InputError
from .._labels import for_each, position
from .._types import Label

Pair: TypeAlias = tuple[int, int | None]
"""A population's position, and its baseline's if it is compared with one."""

NO_CONTROL = (
    "the shared design without a control group estimates only differences; add a control group, "
    "or use fit, which rests wholly on its family"
)


class Layout(NamedTuple):
    """The groups are the populations' treatment groups, in order, and then the control groups."""

    populations: tuple[Label, ...]
    shared: bool
    controlled: bool

    @property
    def questions(self) -> list[int]:
        """Each group's neutral question."""
        count = len(self.populations)
        return [0] * (count + self.controlled) if self.shared else [*range(count)] * 2

    @property
    def core(self) -> tuple[int, list[int]]:
        return len(self.populations), self.questions

    @property
    def groups(self) -> list[tuple[Label, str]]:
        """Each group's population and arm. A shared control group has no population."""
        controls = [None] * self.controlled if self.shared else self.populations
        treated = [(label, "treatment") for label in self.populations]
        return treated + [(label, "control") for label in controls]

    @property
    def name(self) -> str:
        if not self.shared:
            return "classic design"
        return "shared design with a control group" if self.controlled else "shared design"

    def control(self, population: int) -> int:
        """The group that a population's treatment group is set against."""
        if not self.controlled:
            raise InputError(NO_CONTROL)
        return len(self.populations) + (0 if self.shared else population)

    def signs(self, pair: Pair) -> dict[int, float]:
        """The groups whose means estimate a prevalence or a difference, with their signs."""
        population, baseline = pair
        if baseline is None:
            return {population: 1, self.control(population): -1}
        if self.shared:
            return {population: 1, baseline: -1}
        return {
            population: 1,
            self.control(population): -1,
            baseline: -1,
            self.control(baseline): 1,
        }

    def pair(self, population: Label = None, baseline: Label = None) -> Pair:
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
            return 0, None
        if second is None:
            second = 1 if first == 0 else 0
        return (0 if second == 1 else 1) if first is None else first, second

    def labels(self, pair: Pair) -> tuple[Label, Label]:
        return self.populations[pair[0]], None if pair[1] is None else self.populations[pair[1]]

    def families(self, family: Any, needed_for: str) -> list[str]:
        """Each question's family, from one for all or one for each population."""
        require_family(family, needed_for)
        given = for_each("family", family, self.populations)
        families = [choice("family", name, ("poisson", "negbin")) for name in given]
        if self.shared and len(set(families)) > 1:
            raise InputError("the shared design has one neutral question; give one family")
        return families[:1] if self.shared else families

    def estimators(self, pair: Pair, families: Sequence[str], estimator: str) -> tuple[str, str]:
        """How the restricted test estimates the population's and the baseline's question."""
        first, second = [families[0 if self.shared else index or 0] for index in pair]
        return (
            estimator if first == "negbin" else first,
            estimator if second == "negbin" else second,
        )


def require_family(family: object, needed_for: str) -> None:
    if family is None:
        raise InputError(
            f"{needed_for} needs a family, 'poisson' or 'negbin'. There is no default, because "
            "the wrong family gives a wrong answer; diagnose shows which one fits"
        )


def group_name(population: Label, arm: str) -> str:
    return f"the {arm} group" + ("" if population is None else f" of {show(population)}")
