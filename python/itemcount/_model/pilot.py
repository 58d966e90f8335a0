"""How precisely a pilot estimates the variance of its neutral question."""

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats


class PilotPrecision(NamedTuple):
    size: int
    error: float
    """The standard error of the variance's logarithm."""

    @classmethod
    def from_answers(cls, values: Floats, people: Floats, *, are_counts: bool) -> PilotPrecision:
        """Computes the precision from the distinct `values` in order and their frequencies.

        It uses Bonett's (2006) estimate of the kurtosis, about a trimmed mean. A pilot that missed
        the tail understates both the variance and the kurtosis. For overdispersed counts, the
        kurtosis is therefore taken to be at least that of the negative binomial.
        """
        size = float(people.sum())
        shares, trimmed = people / size, 1 / (2 * math.sqrt(max(size - 4, 4)))
        kept = np.diff(np.clip(np.cumsum(shares), trimmed, 1 - trimmed), prepend=trimmed)
        mean, centre = shares @ values, kept @ values / kept.sum()
        variance = shares @ (values - mean) ** 2
        kurtosis = shares @ (values - centre) ** 4 / max(variance * variance, 1e-300)
        unbiased = variance * size / (size - 1)
        if are_counts and unbiased > mean:
            kurtosis = max(kurtosis, 3 + 6 * (unbiased - mean) / mean**2 + 1 / unbiased)
        error = math.sqrt(max(kurtosis - (size - 3) / size, 0) / (size - 1))
        # An error above 1 means that a few answers dominate the variance, and no formula holds.
        return cls(int(size), min(error, 1.0))

    def factor(self, z: float) -> float:
        """The ratio of the true variance to the pilot's estimate, at the normal quantile `z`.

        A pilot that underestimates the variance also underestimates its standard error, so the
        upper quantiles are raised further.
        """
        bend = (1 + max(z, 0) ** 2) / 2
        return self.size / (self.size - 1) * math.exp(z * self.error + bend * self.error**2)
