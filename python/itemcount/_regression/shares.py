"""Intervals for the shares that a logistic model fits, and for their differences.

Near 0 or 1, the usual interval reaches too little away from the boundary, and one on the scale of
the log-odds reaches too little towards it. So each end of a share's interval is the farther of
the two. A difference's interval takes its lopsidedness from those of its shares, as in the method
of variance estimates recovery (Zou and Donner 2008).
"""

import dataclasses
import math
from collections.abc import Sequence

from scipy import special

from .._analysis.estimate import Estimate
from .._output.report import frozen

LARGEST_STATISTIC = 1000.0


@frozen
class Share(Estimate):
    """A share from a logistic model. Its interval lies between 0 and 1."""

    def _value_at(self, statistic: float) -> float:
        share, step = (
            min(max(self.estimate, 1e-300), 1 - 1e-16),
            statistic * self.standard_error * self.inflation,
        )
        by_log_odds = float(special.expit(special.logit(share) - step / (share * (1 - share))))
        return max(by_log_odds, min(max(share - step, 0.0), 1.0), key=lambda end: abs(end - share))


@frozen
class Difference(Estimate):
    """Some shares less some others."""

    _added: tuple[Estimate, ...] = ()
    _subtracted: tuple[Estimate, ...] = ()

    def _value_at(self, statistic: float) -> float:
        ends = [(one, statistic) for one in self._added] + [
            (one, -statistic) for one in self._subtracted
        ]
        reach = math.hypot(*(one._value_at(end) - one.estimate for one, end in ends))
        even_reach = math.hypot(*(one.standard_error * one.inflation for one, _ in ends))
        error = self.standard_error * self.inflation
        return self.estimate - math.copysign(error * reach / even_reach, statistic)


def difference_of(
    whole: Estimate, added: Sequence[Estimate], subtracted: Sequence[Estimate]
) -> Difference:
    """The `whole` has the standard error. The test is made to agree with the interval."""
    difference = Difference(**vars(whole), _added=tuple(added), _subtracted=tuple(subtracted))
    farthest = math.copysign(LARGEST_STATISTIC, whole.estimate)
    if not isinstance(added[0], Share) or whole.estimate * difference._value_at(farthest) >= 0:
        return difference
    from scipy.optimize import brentq

    return dataclasses.replace(difference, statistic=brentq(difference._value_at, 0, farthest))
