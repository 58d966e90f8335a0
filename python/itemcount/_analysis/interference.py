"""Whether the treatment group could be "the control answer plus 0 or 1" (Blair and Imai 2012)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.types import Label
from .._model.counts import people_up_to
from .._model.layout import Arms
from .._survey.data import SurveyData
from .._survey.sample import SimpleSample
from .goodness import LEAST_EXPECTED

MOST_THRESHOLDS = 40


class Interference(NamedTuple):
    pvalue: float
    too_low: bool
    """Whether the worst finding is that treated answers are too low, rather than too high."""


def interference(data: SurveyData, population: Label) -> Interference | None:
    """Tests P(X ≤ k − 1) ≤ P(Y ≤ k) ≤ P(X ≤ k) for each k with enough respondents on both sides.

    The smallest one-sided p-value is multiplied by the number of inequalities that are not
    clearly slack. None if no inequality can be tested.
    """
    arms = data.layout.groups_of(population)
    treatment, control = map(data.counts, arms)
    # Each inequality compares Y ≤ k with X ≤ k − lag.
    k = np.tile(np.arange(max(len(treatment.frequencies), len(control.frequencies))), 2)
    lag = np.repeat([0, 1], len(k) // 2)
    total = treatment.size + control.size
    pooled = (people_up_to(treatment, k) + people_up_to(control, k - lag)) / total
    rarer = np.minimum(pooled, 1 - pooled) * min(treatment.size, control.size)
    testable = np.flatnonzero(rarer >= LEAST_EXPECTED)
    if not testable.size:
        return None
    spaced = np.linspace(0, len(testable) - 1, MOST_THRESHOLDS).round().astype(int)
    k, lag, pooled = (values[testable[np.unique(spaced)]] for values in (k, lag, pooled))
    gap, scale = data.sample.cumulative_gaps(arms, (k, k - lag))
    excess = np.where(lag == 0, gap, -gap) / np.sqrt(pooled * (1 - pooled) * scale)
    binding = max(int((excess > -math.sqrt(math.log(total))).sum()), 1)
    df = 1 / (1 / (total - 2) + _lost_to_the_design(data, arms))
    pvalue = min(binding * float(special.stdtr(df, -excess.max())), 1.0)
    return Interference(pvalue, bool(lag[excess.argmax()] == 0))


def _lost_to_the_design(data: SurveyData, arms: Arms) -> float:
    """By how much a sampling design raises 1/df for the difference between the two groups."""
    if data.sampling is None:
        return 0.0
    designed, simple = (
        sample.infer(sample.recoded_mean(arms.treatment) - sample.recoded_mean(arms.control))["df"]
        for sample in (data.sample, SimpleSample(data.layout, data.tables))
    )
    return 1 / designed - 1 / simple if designed < simple else 0.0
