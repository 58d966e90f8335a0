"""Confidence intervals for the proportions that a logistic model fits, and for their differences.

Near 0 or 1, the Wald interval is too short on the side away from the boundary, and an interval on
the log-odds scale is too short on the side towards it. Each limit of a proportion's interval is
therefore the farther of those two limits. The interval of a difference takes its asymmetry from the
intervals of the proportions, as in the method of variance estimates recovery (Zou and Donner 2008).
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
    """A proportion estimated by a logistic model. Its confidence interval lies between 0 and 1."""

    def _value_at(self, statistic: float) -> float:
        share = min(max(self.estimate, 1e-300), 1 - 1e-16)
        step = statistic * self.standard_error * self.inflation
        by_log_odds = float(special.expit(special.logit(share) - step / (share * (1 - share))))
        return max(by_log_odds, min(max(share - step, 0.0), 1.0), key=lambda end: abs(end - share))


@frozen
class Difference(Estimate):
    """A difference between proportions, whose confidence interval may be asymmetric."""

    _added: tuple[Estimate, ...] = ()
    _subtracted: tuple[Estimate, ...] = ()

    def _value_at(self, statistic: float) -> float:
        ends = [(one, statistic) for one in self._added] + [
            (one, -statistic) for one in self._subtracted
        ]
        distance = math.hypot(*(one._value_at(end) - one.estimate for one, end in ends))
        symmetric_distance = math.hypot(*(one.standard_error * one.inflation for one, _ in ends))
        error = self.standard_error * self.inflation
        return self.estimate - math.copysign(error * distance / symmetric_distance, statistic)


def difference_of(
    symmetric: Estimate, added: Sequence[Estimate], subtracted: Sequence[Estimate]
) -> Difference:
    """Gives the `symmetric` estimate an asymmetric interval, and a test that agrees with it."""
    difference = Difference(**vars(symmetric), _added=tuple(added), _subtracted=tuple(subtracted))
    farthest = math.copysign(LARGEST_STATISTIC, symmetric.estimate)
    if not isinstance(added[0], Share) or symmetric.estimate * difference._value_at(farthest) >= 0:
        return difference
    from scipy.optimize import brentq

    return dataclasses.replace(difference, statistic=brentq(difference._value_at, 0, farthest))
