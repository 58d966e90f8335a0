"""From neutral answers to what people report."""

import numpy as np

from .._base.types import Floats


def reports(
    probabilities: Floats, prevalence: float | Floats, axis: int = 0
) -> tuple[Floats, Floats]:
    """The chance of each report 0, 1, 2, ... together with a no, and together with a yes.

    The prevalence may differ by the neutral answer. For pairs of answers, `axis` is the question
    that has the sensitive item.
    """
    shape = list(probabilities.shape)
    shape[axis] = 1
    none = np.zeros(shape)
    no, yes = (1 - prevalence) * probabilities, prevalence * probabilities
    return np.concatenate([no, none], axis), np.concatenate([none, yes], axis)
