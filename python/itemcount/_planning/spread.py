"""The sampling distribution of each test's estimate, at a design's true values.

`sizes` has one row for each group, and one column for each plan.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._errors import InputError
from .._inference import methods
from .._model.design import Design
from .._structs import Term
from .._types import Floats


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
    prevalence: Floats
    variance: Floats
    third: Floats

    @classmethod
    def of(cls, design: Design, sizes: Floats, terms: Sequence[Term]) -> "Cells":
        cells, coefficient, question = zip(*terms, strict=True)
        variance, third = design._cumulants(cells, sizes)
        if not variance.any():
            raise InputError(
                "the design's answers have no variation at all; raise the neutral mean"
            )
        prevalence = np.array([design._prevalence[cell] for cell in cells])
        size = sizes[list(cells)]
        if design._layout.is_paired:
            # Estimating the weight costs a population one respondent's worth of precision.
            both = np.repeat(size[::2] + size[1::2], 2, axis=0)
            size = size * (both - 3) / (both - 2)
        return cls(np.array(coefficient), list(question), size, prevalence, variance, third)

    def moments(self) -> tuple[Floats, Floats]:
        """The variance and the skewness of the estimate."""
        share = 1 / self.size
        variance = self.variance @ share
        third = (self.coefficient * self.third) @ (share * share)
        return variance, _bounded(third / (variance * np.sqrt(variance)))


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
    neutral = cells.variance - cells.prevalence * (1 - cells.prevalence)
    common = cells.prevalence[treated] @ weights / weights.sum(axis=0)
    share = 1 / cells.size
    return Spread(
        neutral @ share + common * (1 - common) * share[treated].sum(axis=0),
        variance,
        0.0,
        skewness,
    )


def _bounded(skewness: Floats) -> Floats:
    return np.clip(skewness, -_core.LARGEST_SKEWNESS, _core.LARGEST_SKEWNESS)


SPREADS: dict[methods.Procedure, Callable[[Cells], Spread]] = {
    methods.WELCH: welch,
    methods.CORRECTED: corrected,
    methods.STUDENT: student,
    methods.RESTRICTED: restricted,
    methods.RESTRICTED_SHARED: restricted_shared,
}
