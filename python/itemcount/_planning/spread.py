"""The sampling distribution of each test's estimate, at a design's true values.

`sizes` counts the people approached. It has one row for each group, and one column for each plan.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._analysis import methods
from .._base.core_arguments import Term
from .._base.errors import InputError
from .._base.types import Floats
from .._design.clustered import Clustered
from .._design.design import InField
from .._design.weights import weights_of
from .._model.neutral import Poisson
from .sampled import sampled


class Spread(NamedTuple):
    null: Floats
    """The variance that the test divides by."""
    actual: Floats
    inverse_df: Floats | float
    skewness: Floats
    coupling: Floats | float = 0.0
    """The covariance of the estimate with its estimated variance, standardised."""
    correction: Floats | float = 0.0
    """The skewness that the test corrects for."""


class Cells(NamedTuple):
    """The cells of a contrast, one in each row."""

    coefficient: Floats
    question: list[int]
    size: Floats
    """That of a simple sample which is as precise, but for any clusters."""
    prevalence: Floats
    """The share who add a yes."""
    neutral: Floats
    """The variance that a restricted test finds in the neutral answer."""
    variance: Floats
    third: Floats

    @classmethod
    def of(cls, field: InField, sizes: Floats, terms: Sequence[Term]) -> "Cells":
        cells, coefficient, question = zip(*terms, strict=True)
        groups = [field.groups[cell] for cell in cells]
        variance, third = field.cumulants(groups, sizes)
        if not variance.any():
            raise InputError(
                "the design's answers have no variation at all; raise the neutral mean"
            )
        prevalence = np.array([field.design._prevalence[group] for group in groups])
        neutral = variance - prevalence * (1 - prevalence)
        if not field.is_ideal:
            prevalence, neutral = _as_reported(field, groups, prevalence, variance)
        size = field.effective(sizes)[groups]
        if field.layout.is_paired:
            # Estimating the weight costs a population one respondent's worth of precision.
            both = np.repeat(size[::2] + size[1::2], 2, axis=0)
            size = size * (both - 3) / (both - 2)
        return cls(
            np.array(coefficient), list(question), size, prevalence, neutral, variance, third
        )

    def moments(self) -> tuple[Floats, Floats]:
        """The variance and the skewness of the estimate."""
        share = 1 / self.size
        variance = self.variance @ share
        third = (self.coefficient * self.third) @ (share * share)
        return variance, _bounded(third / (variance * np.sqrt(variance)))


def _as_reported(
    field: InField, groups: Sequence[int], prevalence: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The classic design's restricted test takes the neutral variance from the control group."""
    settings = map(field.setting, groups)
    prevalence = prevalence * [(1 - own.liars) * (1 - own.inattentive) for own in settings]
    if field.layout.assumes_alike or len(groups) < 4:
        return prevalence, variance - prevalence * (1 - prevalence)
    found = []
    for control in groups[1::2]:
        score, trusted = field.scores[control], isinstance(field.design._neutral[control], Poisson)
        found.append(score.mean if trusted else max(score.variance, score.mean))
    return prevalence, np.repeat(found, 2)


def welch(cells: Cells) -> Spread:
    variance, skewness = cells.moments()
    spread = cells.variance**2 @ (1 / (cells.size * cells.size * (cells.size - 1)))
    return Spread(variance, variance, spread / (variance * variance), skewness, skewness)


def corrected(cells: Cells) -> Spread:
    """The test sees each question's third moment averaged over the cells that answer it."""
    found, third = welch(cells), 0.0
    for question in dict.fromkeys(cells.question):
        first = cells.question.index(question)
        own = slice(first, first + cells.question.count(question))
        size = cells.size[own]
        pooled = cells.third[own] @ size / size.sum(axis=0)
        third += pooled * (cells.coefficient[own] @ (1 / (size * size)))
    seen = third / (found.actual * np.sqrt(found.actual))
    negligible = np.clip(seen, -_core.NEGLIGIBLE_SKEWNESS, _core.NEGLIGIBLE_SKEWNESS)
    return found._replace(correction=_bounded(seen - negligible))


def student(cells: Cells) -> Spread:
    variance, skewness = cells.moments()
    df = cells.size.sum(axis=0) - 2
    scale = (1 / cells.size).sum(axis=0) / df
    null = cells.variance @ (cells.size - 1) * scale
    coupling = cells.coefficient @ cells.third * scale / (variance * np.sqrt(null))
    return Spread(null, variance, 1 / df, skewness, _bounded(coupling))


def restricted_shared(cells: Cells) -> Spread:
    """(8) and (21): the prevalences are pooled by the groups' sizes."""
    return _restricted(cells, [0, 1], cells.size)


def restricted(cells: Cells) -> Spread:
    """(5) and (19): each prevalence is weighted by the other's variance."""
    treated, controls = [0, 2], [1, 3]
    parts = cells.variance[:, None] / cells.size
    population, baseline = parts[treated] + parts[controls]
    return _restricted(cells, treated, np.array([baseline, population]))


def _restricted(cells: Cells, treated: list[int], weights: Floats) -> Spread:
    variance, skewness = cells.moments()
    common = cells.prevalence[treated] @ weights / weights.sum(axis=0)
    share = 1 / cells.size
    return Spread(
        cells.neutral @ share + common * (1 - common) * share[treated].sum(axis=0),
        variance,
        0.0,
        skewness,
    )


def _bounded(skewness: Floats) -> Floats:
    return np.clip(skewness, -_core.MAX_SKEWNESS, _core.MAX_SKEWNESS)


SPREADS: dict[methods.Procedure, Callable[[Cells], Spread]] = {
    methods.WELCH: welch,
    methods.CORRECTED: corrected,
    methods.STUDENT: student,
    methods.RESTRICTED: restricted,
    methods.RESTRICTED_SHARED: restricted_shared,
}


def spread_of(
    field: InField,
    sizes: Floats,
    terms: Sequence[Term],
    procedure: methods.Procedure = methods.WELCH,
) -> Spread:
    cells = Cells.of(field, sizes, terms)
    if not isinstance(field, Clustered):
        return SPREADS[procedure](cells)
    variance, third, inverse_df = sampled(field, sizes, terms)
    skewness = _bounded(third / (variance * np.sqrt(variance)))
    correction: Floats | float = 0.0
    if procedure is methods.CORRECTED:
        weights = [weights_of(field.setting(field.groups[term.cell]).weight_cv) for term in terms]
        heavy = np.array([(w**3).mean() / (w**2).mean() ** 2 for w in weights])
        correction = corrected(cells._replace(third=cells.third * heavy)).correction
    return Spread(variance, variance, inverse_df, skewness, skewness, correction)
