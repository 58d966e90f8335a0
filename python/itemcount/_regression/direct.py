"""Under-reporting: a regression of the direct answers, compared with the item count regression."""

import dataclasses
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._analysis.direct import DirectGap, Gap, direct_gap_from, where_possible
from .._analysis.estimate import Estimate, estimate_from
from .._base.caching import Memo
from .._base.core_arguments import ModelMatrix, Term
from .._base.errors import InputError
from .._base.types import Flags, Floats, Label
from . import covariates
from .average import FittedShare, Subgroups, columns_for, mean_shares, share_estimate
from .model import FittedModel, require_enough
from .read import Participants
from .shares import difference_of


def fitted_gaps(fit: FittedModel, people: Participants, by: Any, level: float) -> DirectGap:
    if people.direct is None or people.skipped_direct is None:
        raise InputError(
            "the model has no direct question; fit it again, and name the column of direct "
            "answers with direct="
        )
    subgroups = Subgroups.by(by, fit.specification.sensitive.variables, people)
    both, skipped = BothModels(fit, people, people.direct, subgroups, level), people.skipped_direct

    def estimate(label: Label) -> Gap:
        indirect, direct = both.estimates(label)
        unanswered = int(skipped[subgroups.rows[label]].sum())
        return Gap(both.gap(label), direct.estimate, direct, indirect, unanswered)

    return direct_gap_from(subgroups, where_possible(subgroups, estimate), both.gap)


@dataclasses.dataclass(frozen=True, eq=False)
class BothModels(Memo):
    """The models of the item count and the direct question, averaged over the same respondents."""

    fit: FittedModel
    people: Participants
    direct_answers: Floats
    subgroups: Subgroups
    level: float

    @cached_property
    def answered(self) -> Flags:
        answered: Flags = ~np.isnan(self.direct_answers) & self.people.has_covariates
        return answered

    @cached_property
    def _fits(self) -> list[tuple[_core.RegressionFit, dict[Label, FittedShare]]]:
        """The two fits, with the item count first. Each comes with its mean in every subgroup."""
        columns = columns_for(self.fit, self.people)
        return [
            (core, mean_shares(core, columns, self.people, self.subgroups))
            for core in (self.fit.core, self._fit_direct(columns))
        ]

    def _fit_direct(self, columns: Sequence[Floats]) -> _core.RegressionFit:
        """Fits the direct answers as if they were a control group's answers to a one-item list."""
        specification, people = self.fit.specification, self.people
        rows = np.flatnonzero(self.answered)
        require_enough("the direct question", len(rows), len(columns))
        is_linear = specification.model == "linear"
        direct = dataclasses.replace(
            specification,
            model="linear" if is_linear else "ml",
            family=None if is_linear else "binomial",
            answers=self.direct_answers[rows],
            treated=np.zeros(len(rows), bool),
            covariates={
                name: covariates.take(one, rows) for name, one in people.covariates.items()
            },
            sampling=people.sampling and people.sampling.subset(self.answered),
            absorbed=None,
            lengths=np.ones(len(rows)),
            top_code=None,
        )
        try:
            terms = self.fit.sensitive.core([column[rows] for column in columns])
            return direct.fit(terms, ModelMatrix([], None, []))
        except InputError as error:
            # The core's messages speak of a control group and a list, so they are reworded.
            cause = str(error).replace("in the control group", "among those who answered it")
            cause = cause.replace(
                "the neutral mean goes to an end of the list", "the share of yeses goes to 0 or 1"
            )
            cause = cause.replace("the control group", "the direct question")
            raise InputError(f"the direct question cannot be fitted: {cause}") from None

    def estimates(self, label: Label) -> list[Estimate]:
        """A subgroup's prevalence according to the item count, and to the direct question."""
        model = self.fit.specification.model
        return self.once(
            label,
            lambda: [
                share_estimate(core, model, shares[label], self.level)
                for core, shares in self._fits
            ],
        )

    @cached_property
    def _everyone(self) -> _core.WeightedCell | None:
        """The whole sample under its sampling design, if it has one."""
        sampling = self.people.sampling
        return (
            None
            if sampling is None
            else sampling.cell(np.arange(len(self.direct_answers)), "the sample")
        )

    def gap(self, label: Label, baseline: Label = None) -> Estimate:
        """A subgroup's gap, minus the gap of the `baseline` subgroup if there is one."""
        inferences, influences = [], []
        for core, shares in self._fits:
            value, gradient = shares[label]
            if baseline is not None:
                value, gradient = (
                    value - shares[baseline].value,
                    gradient - shares[baseline].gradient,
                )
            inferences.append(core.derived(value, gradient))
            influences.append(core.influence(gradient))
        symmetric = estimate_from(
            _difference(*inferences, correlation=self._correlation(*influences)), self.level
        )
        indirect, direct = self.estimates(label)
        other_indirect, other_direct = [], []
        if baseline is not None:
            other_indirect, other_direct = ([one] for one in self.estimates(baseline))
        return difference_of(symmetric, [indirect, *other_direct], [direct, *other_indirect])

    def _correlation(self, on_indirect: Floats, on_direct: Floats) -> float:
        """The correlation of the two estimates, from the influence of each answer on them."""
        people, count = self.people, len(self.direct_answers)
        first = np.bincount(people.respondent_of_answer, on_indirect, count)
        second = np.bincount(np.flatnonzero(self.answered), on_direct, count)

        def variance(influence: Any) -> float:
            if self._everyone is None:
                return float(influence @ influence)
            mean = self._everyone.mean(influence / people.weights)
            contrast = _core.sampled_contrast([mean], [Term(0, 1, 0)], False, 0.0)
            return contrast["estimate"]["variance"]

        scale = 4 * math.sqrt(variance(first) * variance(second))
        return (variance(first + second) - variance(first - second)) / scale if scale else 0.0


def _difference(
    first: _core.Inference, second: _core.Inference, *, correlation: float
) -> _core.Inference:
    """The first estimate minus the second, with Satterthwaite's degrees of freedom."""

    def combined(one: float, other: float) -> float:
        return one + other - 2 * correlation * math.sqrt(one * other)

    value = first["value"] - second["value"]
    parts = first["test_variance"], second["test_variance"]
    per_df = (parts[0] ** 2 / first["df"] + parts[1] ** 2 / second["df"]) / max(
        sum(parts) ** 2, 1e-300
    )
    test_variance = combined(*parts)
    return {
        "value": value,
        "variance": combined(first["variance"], second["variance"]),
        "test_variance": test_variance,
        # Both estimates may come from the same clusters, and then their degrees of freedom do not
        # add up.
        "df": min(1 / per_df if per_df else math.inf, max(first["df"], second["df"])),
        "skewness": 0.0,
        "statistic": value / math.sqrt(test_variance) if test_variance > 0 else 0.0,
    }
