"""Profile likelihood intervals. Wald's would fail at a prevalence of zero."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.core_arguments import Quantity, Question
from .._base.errors import InputError
from .._base.types import Floats, Interval, Label
from .._model import families
from .._output import plots
from .._survey.survey import Survey
from .against_moments import AgainstMoments
from .estimate import Estimate, by_moments, critical_value, statistic_range
from .methods import Test


class Profile(NamedTuple):
    """The likelihood of a prevalence or a difference, maximised over everything else."""

    survey: Survey
    families: Sequence[str]
    quantity: Quantity

    @property
    def _assumed(self) -> list[str]:
        question = self.survey._layout.question
        return [self.families[question(index)] for index in self.quantity.populations]

    def signed_roots(self, values: Sequence[float] | Floats) -> tuple[float, Floats]:
        """The estimate, and the signed root of the likelihood-ratio statistic at each value."""
        core, quantity = self._concerned()
        return core.estimate(quantity), np.array(core.signed_roots(quantity, list(values)))

    def _concerned(self) -> tuple[_core.ProfileLikelihood, Quantity]:
        """The likelihood of just those questions that bear on the quantity, fitted."""
        if self.survey._layout.questions == 1:
            return self.survey.once(("profiles", *self.families), self._fitted)[0], self.quantity
        return self._fitted()

    def _fitted(self) -> tuple[_core.ProfileLikelihood, Quantity]:
        layout, populations = self.survey._layout, self.quantity.populations
        wanted = dict.fromkeys(map(layout.question, populations))
        questions = [families.question(layout, index, self.families[index]) for index in wanted]
        cells = [cell for question in questions for cell in question.treatment]
        cells += [question.control for question in questions if question.control is not None]
        place: dict[int | None, int] = {cell: index for index, cell in enumerate(cells)}
        tables = [self.survey._tables[cell]._frequencies for cell in cells]
        own = [
            Question([place[cell] for cell in treatment], place.get(control), form)
            for treatment, control, form in questions
        ]
        quantity = Quantity(*(place[population] for population in populations))
        return _core.ProfileLikelihood(tables, own), quantity

    def estimate(self) -> Estimate:
        """Its standard error is half the width of the range in which the root is within ±1."""
        value, roots = self.signed_roots([0.0])
        low, high = self.between(1, -1)
        return Estimate(value, (high - low) / 2, float(roots[0]), math.inf)

    def against_moments(self, name: str, value: float) -> list[AgainstMoments]:
        """For a list's family, if there is a moment estimate. `value` is the likelihood's."""
        layout = self.survey._layout
        if not any(families.FAMILIES[family].is_list for family in self._assumed):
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

        def search() -> Interval:
            core, quantity = self._concerned()
            return core.interval(quantity, (at_low, at_high))

        return self.survey.once(
            ("interval", self.quantity, at_low, at_high, *self._assumed), search
        )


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
