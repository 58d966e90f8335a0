"""Whether the treatment group could be "the control answer plus 0 or 1" (Blair and Imai 2012)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.core_arguments import Quantity
from .._survey.survey import Survey
from .._survey.variance import Independent
from .goodness import LEAST_EXPECTED
from .methods import Test

MOST_THRESHOLDS = 40


class Interference(NamedTuple):
    pvalue: float
    too_low: bool
    """Whether the worst finding is that treated answers are too low, rather than too high."""


def interference(survey: Survey, population: int) -> Interference | None:
    """Tests P(X ≤ k − 1) ≤ P(Y ≤ k) ≤ P(X ≤ k) for each k with enough respondents on both sides.

    The smallest one-sided p-value is multiplied by the number of inequalities that are not
    clearly slack. None if no inequality can be tested.
    """
    cells = population, survey._layout.control(population)
    treatment, control = (survey._tables[cell] for cell in cells)
    # Each inequality compares Y ≤ k with X ≤ k − lag.
    k = np.tile(np.arange(max(len(treatment.frequencies), len(control.frequencies))), 2)
    lag = np.repeat([0, 1], len(k) // 2)
    total = treatment.size + control.size
    pooled = (treatment._at_most(k) + control._at_most(k - lag)) / total
    rarer = np.minimum(pooled, 1 - pooled) * min(treatment.size, control.size)
    testable = np.flatnonzero(rarer >= LEAST_EXPECTED)
    if not testable.size:
        return None
    spaced = np.linspace(0, len(testable) - 1, MOST_THRESHOLDS).round().astype(int)
    k, lag, pooled = (values[testable[np.unique(spaced)]] for values in (k, lag, pooled))
    gap, scale = survey._observed.gaps(cells, (k, k - lag))
    excess = np.where(lag == 0, gap, -gap) / np.sqrt(pooled * (1 - pooled) * scale)
    binding = max(int((excess > -math.sqrt(math.log(total))).sum()), 1)
    df = 1 / (1 / (total - 2) + _lost_to_the_design(survey, population))
    pvalue = min(binding * float(special.stdtr(df, -excess.max())), 1.0)
    return Interference(pvalue, bool(lag[excess.argmax()] == 0))


def _lost_to_the_design(survey: Survey, population: int) -> float:
    """By how much a sampling design raises 1/df for the population's prevalence."""
    if survey._sampling is None:
        return 0.0
    test = Test(survey._layout, "corrected", Quantity(population)).by_moments
    designed = survey._observed.estimate(test)["df"]
    simple = Independent(survey._tables).estimate(test)["df"]
    return 1 / designed - 1 / simple if designed < simple else 0.0
