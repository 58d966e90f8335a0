"""Profile likelihood intervals. Wald's would fail at a prevalence of zero."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import InputError
from .._model import families
from .._model.survey import Survey
from .._output import plots
from .._structs import Quantity, Question
from .._types import Floats, Interval, Ints, Label
from .against_moments import AgainstMoments
from .estimate import Estimate, by_moments, critical_value, statistic_range
from .methods import Test


class Profile(NamedTuple):
    """The likelihood of a prevalence or a difference, maximised over everything else."""

    survey: Survey
    families: Sequence[str]
    quantity: Quantity

    def signed_roots(self, values: Sequence[float] | Floats) -> tuple[float, Floats]:
        """The estimate, and the signed root of the likelihood-ratio statistic at each value."""
        found = _core.signed_roots(*self._concerned(), list(values))
        return found["estimate"], np.array(found["roots"])

    def _concerned(self) -> tuple[list[Ints], list[Question], Quantity]:
        """The likelihood of just those questions that bear on the quantity."""
        layout, populations = self.survey._layout, self.quantity.populations
        wanted = dict.fromkeys(map(layout.question, populations))
        questions = [families.question(layout, index, self.families[index]) for index in wanted]
        cells = [cell for question in questions for cell in question.treatment]
        cells += [question.control for question in questions if question.control is not None]
        place: dict[int | None, int] = {cell: index for index, cell in enumerate(cells)}
        return (
            [self.survey._tables[cell]._frequencies for cell in cells],
            [
                Question([place[cell] for cell in treatment], place.get(control), form)
                for treatment, control, form in questions
            ],
            Quantity(*(place[population] for population in populations)),
        )

    def estimate(self) -> Estimate:
        """Its standard error is half the width of the range in which the root is within ±1."""
        value, roots = self.signed_roots([0.0])
        low, high = self.between(1, -1)
        return Estimate(value, (high - low) / 2, float(roots[0]), math.inf)

    def against_moments(self, name: str, value: float) -> list[AgainstMoments]:
        """For a list's family, if there is a moment estimate. `value` is the likelihood's."""
        layout = self.survey._layout
        assumed = (self.families[layout.question(index)] for index in self.quantity.populations)
        if not any(families.FAMILIES[family].is_list for family in assumed):
            return []
        try:
            moments = by_moments(self.survey, Test(layout, "corrected", self.quantity).by_moments)
        except InputError:
            return []
        low, high = self.between(1, -1)
        return [AgainstMoments._of(name, value, (high - low) / 2, moments)]

    def interval(self, confidence_level: float, side: int = 0) -> Interval:
        return self.between(*statistic_range(confidence_level, side))

    def between(self, at_low: float, at_high: float) -> Interval:
        """The least and the greatest value whose signed root is within the two given."""
        least = 0.0 if self.quantity.baseline is None else -1.0
        estimate = self.signed_roots([])[0]
        return self._end(at_low, least, 1.0, estimate), self._end(at_high, 1.0, least, estimate)

    def _end(self, level: float, outside: float, opposite: float, estimate: float) -> float:
        """Comes in from `outside` by ever finer grids, since the profile may have two peaks."""
        if math.isinf(level):
            return outside
        sign = math.copysign(1, opposite - outside)
        inside = estimate if sign * level > 0 else opposite
        for points in (16, 8, 8, 8):
            grid = np.linspace(outside, inside, points)
            excess = sign * (self.signed_roots(grid)[1] - level)
            first = int(np.argmax(excess <= 0)) if excess.min() <= 0 else None
            if not first:
                return inside if first is None else outside
            outside, inside = float(grid[first - 1]), float(grid[first])
            share = excess[first - 1] / (excess[first - 1] - excess[first])
        return float(outside + share * (inside - outside))


def plot_profiles(
    profiles: Mapping[Label, Profile], level: float, ax: Any, *, managed: bool = True
) -> Any:
    curves = {}
    for label, profile in profiles.items():
        values = np.linspace(*profile.between(3.3, -3.3), 101)
        curves[label] = values, -(profile.signed_roots(values)[1] ** 2) / 2
    return plots.profiles(
        curves, -(critical_value(1 - level, 0) ** 2) / 2, level, ax, managed=managed
    )
