"""A list's likelihood, which is known to be fragile (Ahlquist 2018), beside the moments."""

import math
from collections.abc import Sequence

from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .estimate import Estimate, pvalue_of

DISAGREE_BELOW = 0.05
"""For all the estimates of one result together."""
_MOST_GAIN = 0.8
"""The likelihood is credited with at most this share of the moments' variance."""


@frozen
class AgainstMoments(Result):
    """The `moments` estimate of a quantity, and Hausman's test that the `likelihood`'s agrees.

    Attributes
    ----------
    quantity
        What is estimated, in words.
    likelihood
        Its estimate by the likelihood.
    moments
        The same by moments.
    pvalue
        That of the test.
    """

    quantity: str
    likelihood: float
    moments: Estimate
    pvalue: float

    @classmethod
    def _of(
        cls, quantity: str, likelihood: float, error: float, moments: Estimate
    ) -> "AgainstMoments":
        """If the family is right, the gap's variance is the difference between theirs."""
        variance = (moments.standard_error * moments.inflation) ** 2
        gap_error = math.sqrt(max(variance - error * error, (1 - _MOST_GAIN) * variance))
        pvalue = pvalue_of((likelihood - moments.estimate) / gap_error, 0, moments.df)
        return cls(quantity, likelihood, moments, pvalue)

    @property
    def table(self) -> Table:
        """One row. The standard error is that of the moments."""
        row = self.quantity, self.likelihood, self.moments.estimate, self.moments.standard_error
        return Table(
            ("quantity", "likelihood", "moments", "standard_error", "pvalue"), [(*row, self.pvalue)]
        )

    def _summary(self) -> Summary:
        return [
            f"By moments {self.quantity} is {self.moments.estimate:.4f}, with a standard error of "
            f"{self.moments.standard_error:.4f}, against {self.likelihood:.4f} by the likelihood."
        ]


def disagreements(found: Sequence[AgainstMoments]) -> list[str]:
    return [
        f"The likelihood and the moments disagree on {each.quantity}: {each.likelihood:.3f} "
        f"against {each.moments.estimate:.3f} (p = {each.pvalue:.2g}). On lists a few careless "
        "answers can move the likelihood far, so trust the moments."
        for each in found
        if each.pvalue * len(found) < DISAGREE_BELOW
    ]
