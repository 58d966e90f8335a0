"""Profile likelihood intervals. Wald intervals would fail at a prevalence of zero."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import core_arguments
from .._base.types import Floats, Interval, Label
from .._model.families import FAMILIES, Families, core_questions
from .._model.layout import Group, Quantity
from .._output import plots
from .._survey.data import SurveyData
from .estimate import Estimate, critical_value, statistic_range
from .methods import by_moments_if_any
from .model_checks import AgainstMoments, hausman_test


class Profile(NamedTuple):
    """The likelihood of a prevalence or a difference, maximised over everything else."""

    data: SurveyData
    families: Families
    quantity: Quantity

    def signed_roots(self, values: Sequence[float] | Floats) -> tuple[float, Floats]:
        """The estimate, and the signed root of the likelihood-ratio statistic at each value."""
        likelihood, quantity = self._likelihood()
        roots = likelihood.signed_roots(quantity, list(values))
        return likelihood.estimate(quantity), np.array(roots)

    def estimate(self, level: float) -> Estimate:
        value, roots = self.signed_roots([0.0])
        error, statistic = self._standard_error(), float(roots[0])
        return Estimate(value, error, statistic, math.inf, confidence_level=level)

    def interval(self, confidence_level: float, side: int = 0) -> Interval:
        return self.between(*statistic_range(confidence_level, side))

    def between(self, at_low: float, at_high: float) -> Interval:
        """The least and the greatest value whose signed root is within the two given."""

        def search() -> Interval:
            likelihood, quantity = self._likelihood()
            return likelihood.interval(quantity, (at_low, at_high))

        key = "interval", self.quantity, at_low, at_high, *self._assumed_families()
        return self.data.once(key, search)

    def against_moments(self, name: str, value: float) -> list[AgainstMoments]:
        """For a list, tests the likelihood's `value` against the moment estimate, if one exists."""
        if not any(FAMILIES[family].is_list for family in self._assumed_families()):
            return []
        moments = by_moments_if_any(self.data, self.quantity, "corrected")
        return [hausman_test(name, value, self._standard_error(), moments)] if moments else []

    def _standard_error(self) -> float:
        """Half the width of the range in which the signed root is within ±1."""
        low, high = self.between(1, -1)
        return (high - low) / 2

    def _assumed_families(self) -> list[str]:
        question_of = self.data.layout.question_of
        return [self.families[question_of(label)] for label in self.quantity.populations]

    def _likelihood(self) -> tuple[_core.ProfileLikelihood, core_arguments.Quantity]:
        """The fitted likelihood of only those groups that bear on the quantity."""
        layout, populations = self.data.layout, self.quantity.populations

        def fitted(groups: Sequence[Group]) -> _core.ProfileLikelihood:
            tables = [self.data.counts(group).frequencies for group in groups]
            return _core.ProfileLikelihood(tables, core_questions(layout, self.families, groups))

        if len(layout.questions) == 1:
            key = "likelihood", *self.families.values()
            positions = (layout.position[layout.treatment_group(label)] for label in populations)
            likelihood = self.data.once(key, lambda: fitted(layout.groups))
            return likelihood, core_arguments.Quantity(*positions)
        treatments, controls = zip(*map(layout.groups_of, populations), strict=True)
        return fitted(treatments + controls), core_arguments.Quantity(*range(len(populations)))


def plot_profiles(profiles: Mapping[Label, Profile], level: float, ax: Any) -> Any:
    curves = {}
    for label, profile in profiles.items():
        values = np.linspace(*profile.between(3.3, -3.3), 101)
        curves[label] = values, -(profile.signed_roots(values)[1] ** 2) / 2
    return plots.profiles(curves, -(critical_value(1 - level, 0) ** 2) / 2, level, ax)
