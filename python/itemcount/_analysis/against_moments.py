"""A list's likelihood, which is known to be fragile (Ahlquist 2018), beside the moments."""

import math
from collections.abc import Sequence

from .._output.report import Misfit, Report, Result, frozen
from .._output.table import Table
from .estimate import Estimate, pvalue_of

DISAGREE_BELOW = 0.05
"""The level of the test, for all the estimates of one result together."""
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
        The maximum likelihood estimate.
    moments
        The moment estimate of the same quantity.
    pvalue
        The p-value for the null hypothesis that both estimate the same value.
    """

    quantity: str
    likelihood: float
    moments: Estimate
    pvalue: float

    @property
    def table(self) -> Table:
        """One row. The standard error is that of the moments."""
        row = self.quantity, self.likelihood, self.moments.estimate, self.moments.standard_error
        return Table(
            ("quantity", "likelihood", "moments", "standard_error", "pvalue"), [(*row, self.pvalue)]
        )

    def _report(self) -> Report:
        return Report(
            f"By moments {self.quantity} is {self.moments.estimate:.4f}, with a standard error of "
            f"{self.moments.standard_error:.4f}, against {self.likelihood:.4f} by the likelihood."
        )


def hausman_test(
    quantity: str, likelihood: float, error: float, moments: Estimate
) -> AgainstMoments:
    """If the family is right, the gap's variance is the moments' less the likelihood's."""
    variance = (moments.standard_error * moments.inflation) ** 2
    gap_error = math.sqrt(max(variance - error * error, (1 - _MOST_GAIN) * variance))
    pvalue = pvalue_of((likelihood - moments.estimate) / gap_error, 0, moments.df)
    return AgainstMoments(quantity, likelihood, moments, pvalue)


def disagreements(tests: Sequence[AgainstMoments]) -> list[Misfit]:
    return [
        Misfit(
            f"The likelihood and the moments disagree on {test.quantity}: {test.likelihood:.3f} "
            f"against {test.moments.estimate:.3f} (p = {test.pvalue:.2g}). On lists a few careless "
            "answers can move the likelihood far, so trust the moments."
        )
        for test in tests
        if test.pvalue * len(tests) < DISAGREE_BELOW
    ]
