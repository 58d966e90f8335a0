"""The two neutral questions of the double design."""

import dataclasses
import math
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._base.caching import Cached
from .._base.checks import number
from .._base.errors import InputError
from .._base.types import Floats
from .._input.frames import require_one_index
from .._output.report import Report, Result, frozen
from .counts import Counts, as_counts
from .neutral import Distribution, Empirical, Neutral, NeutralLike, as_neutral, distribution_of
from .pilot import PilotPrecision


@frozen
class Paired(Result, Cached):
    """The two neutral questions of a double list experiment, for `Design.double`.

    The same people answer both questions, so their answers may be correlated. Power depends almost
    entirely on the two variances and the correlation. Privacy measures and simulations also need
    the joint distribution, for which a Gaussian copula is used. The copula can produce any
    correlation that the two distributions allow.

    Parameters
    ----------
    first
        The first neutral question, such as `Poisson(2)`.
    second
        The second neutral question.
    correlation
        Pearson's correlation between a respondent's two neutral answers.

    Examples
    --------
    >>> import itemcount as ic
    >>> ic.Paired(ic.Poisson(2), ic.Poisson(3), correlation=0.4)
    Poisson(2) and Poisson(3), correlation 0.4
    """

    first: NeutralLike
    second: NeutralLike
    correlation: float = dataclasses.field(default=0.0, kw_only=True)
    _pilot: ClassVar[PilotPrecision | None] = None

    def __post_init__(self) -> None:
        first, second = as_neutral(self.first), as_neutral(self.second)
        correlation = number("correlation", self.correlation, -1, 1)
        vars(self).update(first=first, second=second, correlation=correlation)
        if correlation == 0:
            return
        if not first.variance or not second.variance:
            raise InputError(
                "a neutral answer that does not vary can have no correlation. Give correlation=0"
            )
        spread = math.sqrt(first.variance * second.variance)
        margins = (distribution_of(question).probabilities() for question in (first, second))
        low, high = (bound / spread for bound in covariance_range(*margins))
        if not low + 1e-6 < correlation < high - 1e-6:
            raise InputError(
                f"{first} and {second} allow correlations strictly between {low:.3f} and "
                f"{high:.3f}, not {correlation:g}"
            )

    @classmethod
    def from_pilot(cls, first: ArrayLike, second: ArrayLike) -> Paired:
        """Builds the pair from a pilot in which the same people answered both questions.

        Each question gets the distribution that the pilot observed, and the pair gets the pilot's
        correlation. The pilot's two-way table is not used directly, because its many empty cells
        would wrongly suggest that some answers reveal a yes.

        Parameters
        ----------
        first, second
            The answers to the first and to the second question, as arrays that list the respondents
            in the same order.

        Returns
        -------
        Paired
            The two questions, which you can pass to `Design.double`.
        """
        for name, given in (("first", first), ("second", second)):
            as_counts(f"the pilot's {name} question", given)
        require_one_index({"first": first, "second": second})
        if np.shape(first) != np.shape(second) or not np.ndim(first):
            raise InputError(
                "the pilot's two columns must have one answer each from the same people, in the "
                "same order"
            )
        return paired_from_answers(np.asarray(first, np.float64), np.asarray(second, np.float64))

    @cached_property
    def _distribution(self) -> JointDistribution:
        first, second = distribution_of(self.first), distribution_of(self.second)
        # If the questions come from separate pilots, the less precise pilot is used.
        pilots = filter(None, (first.pilot, second.pilot))
        pilot = self._pilot or max(pilots, key=lambda pilot: pilot.error, default=None)
        covariance = self.correlation * math.sqrt(first.variance * second.variance)
        return JointDistribution(first, second, covariance, pilot)

    def _report(self) -> Report:
        return Report(f"{self.first} and {self.second}, correlation {self.correlation:.3g}")


@dataclasses.dataclass(frozen=True, eq=False)
class JointDistribution:
    """What the formulas and the core need to know about the double design's two questions."""

    first: Distribution
    second: Distribution
    covariance: float
    pilot: PilotPrecision | None
    """How precisely the variance of their blend is known, if it was estimated from a pilot."""

    @cached_property
    def probabilities(self) -> Floats:
        """The probability of each pair of answers."""
        margins = self.first.probabilities(), self.second.probabilities()
        return joint_probabilities(*margins, self.covariance)

    @cached_property
    def _mixed_thirds(self) -> tuple[float, float]:
        """The means of a²b and of ab², for deviations a and b from the questions' means."""
        if self.covariance == 0:
            return 0.0, 0.0
        rows, columns = self.probabilities.shape
        a, b = np.arange(rows) - self.first.mean, np.arange(columns) - self.second.mean
        return float(a**2 @ self.probabilities @ b), float(a @ self.probabilities @ b**2)

    def blend_cumulants(
        self, prevalence: float, first_share: float, treated_question: int
    ) -> tuple[float, float]:
        """The variance and the third central moment of wA − (1 − w)B, at the optimal weight w.

        They are for the group that has the sensitive item in `treated_question`, which is 0 or 1.
        The weight depends on the first group's share of the population's respondents.
        """
        first, second, sensitive = self.first, self.second, prevalence * (1 - prevalence)
        x = best_weight(
            first.variance + sensitive * first_share,
            second.variance + sensitive * (1 - first_share),
            self.covariance,
        )
        y, (aab, abb) = x - 1, self._mixed_thirds
        variance = x * x * first.variance + y * y * second.variance + 2 * x * y * self.covariance
        third = x**3 * first.third + y**3 * second.third + 3 * x * y * (x * aab + y * abb)
        weight = x if treated_question == 0 else y
        return (
            variance + weight**2 * sensitive,
            third + weight**3 * sensitive * (1 - 2 * prevalence),
        )


def joint_distribution_of(pair: Paired) -> JointDistribution:
    return pair._distribution


def paired_from_answers(first: Floats, second: Floats) -> Paired:
    """Builds the pair from a pilot's two columns, which must already be valid counts."""
    if len(first) < 3:
        raise InputError("fewer than 3 people in the pilot answered both questions")
    if np.array_equal(first, second):
        raise InputError("the pilot's two columns are the same, so give two different questions")
    a, b = Empirical(Counts(first)), Empirical(Counts(second))
    correlation = float(np.corrcoef(first, second)[0, 1])
    pair = Paired(a, b, correlation=correlation)
    weight = best_weight(a.variance, b.variance, correlation * math.sqrt(a.variance * b.variance))
    blends, people = np.unique(weight * first - (1 - weight) * second, return_counts=True)
    pilot = PilotPrecision.from_answers(blends, people.astype(np.float64), are_counts=False)
    vars(pair)["_pilot"] = pilot
    return pair


def best_weight(first: float, second: float, covariance: float) -> float:
    """The first question's weight in the blend, from the two variances and the covariance."""
    return (second + covariance) / (first + second + 2 * covariance) if first + second else 0.5


def as_paired(value: object) -> Paired:
    if not isinstance(value, Paired):
        raise InputError(
            "the double design has two neutral questions; give Paired(first, second, "
            f"correlation=...) or Paired.from_pilot(a, b), not {type(value).__name__}"
        )
    return value


def questions_of(asked: Neutral | Paired) -> tuple[Neutral, ...]:
    """The one question, or the double design's two."""
    return (asked.first, asked.second) if isinstance(asked, Paired) else (asked,)


def first_of(asked: Neutral | Paired) -> Neutral:
    """The question to use in a design that asks only one."""
    return questions_of(asked)[0]


def pilot_of(asked: Neutral | Paired) -> PilotPrecision | None:
    if isinstance(asked, Paired):
        return joint_distribution_of(asked).pilot
    return distribution_of(asked).pilot


MAX_PAIRS = 10**6
_TAIL = 1e-13
"""A tail with less probability than this is merged into the largest answer that is kept."""


def covariance_range(first: Floats, second: Floats) -> tuple[float, float]:
    """The least and the greatest covariance that two distributions allow (Fréchet's bounds)."""
    deviations = [
        np.arange(len(margin)) - margin @ np.arange(len(margin)) for margin in (first, second)
    ]

    def in_step(direction: int) -> float:
        below = np.cumsum(first), np.cumsum(second[::direction])
        edges = np.union1d(*below)
        starts = np.append(0, edges[:-1])
        a, b = (
            np.minimum(margin.searchsorted(starts, "right"), len(margin) - 1) for margin in below
        )
        return float((edges - starts) @ (deviations[0][a] * deviations[1][::direction][b]))

    return in_step(-1), in_step(1)


def joint_probabilities(first: Floats, second: Floats, covariance: float) -> Floats:
    """The probability of each pair, under the Gaussian copula that gives this covariance."""
    first, second = _without_tail(first), _without_tail(second)
    if len(first) * len(second) > MAX_PAIRS or max(len(first), len(second)) >= 2**16:
        raise InputError(
            f"the two questions allow more than the limit of {MAX_PAIRS:,} pairs of answers; use "
            "questions with a smaller mean or variance"
        )
    if covariance == 0:
        return np.outer(first, second)
    from scipy.optimize import brentq

    # The survival probabilities are summed from the top, which keeps them accurate in the tail.
    beyond = [np.cumsum(margin[::-1])[::-1][1:] for margin in (first, second)]
    h, k = np.meshgrid(*map(_normal_quantiles, beyond), indexing="ij", sparse=True)
    independent = np.outer(*beyond)

    def excess(rho: float) -> float:
        """The copula's covariance, by Hoeffding's identity, minus the target covariance."""
        return float((_both_below(h, k, rho) - independent).sum()) - covariance

    rho = brentq(excess, -1 + 1e-15, 1 - 1e-15, xtol=1e-12)
    at_least = np.zeros((len(first) + 1, len(second) + 1))
    at_least[0, 0], at_least[1:-1, 0], at_least[0, 1:-1] = 1, *beyond
    at_least[1:-1, 1:-1] = _both_below(h, k, rho)
    joint = np.maximum(np.diff(np.diff(at_least, axis=0), axis=1), 0)
    probabilities: Floats = np.where((np.outer(first, second) > 0) & (joint > 1e-15), joint, 0)
    return probabilities


def _without_tail(probabilities: Floats) -> Floats:
    at_least = np.cumsum(probabilities[::-1])[::-1]
    last = np.flatnonzero(at_least > _TAIL)[-1]
    return np.append(probabilities[:last], at_least[last]) / float(at_least[0])


def _normal_quantiles(chances: Floats) -> Floats:
    """The normal quantiles. Owen's formula divides by them, so none is exactly zero."""
    quantiles = special.ndtri(np.minimum(chances, 1 - 1e-16))
    return np.where(quantiles == 0, 1e-100, quantiles)


def _both_below(h: Floats, k: Floats, rho: float) -> Floats:
    """The bivariate normal distribution function, by Owen (1956)."""
    root = np.sqrt((1 - rho) * (1 + rho))
    owen = special.owens_t(h, (k / h - rho) / root) + special.owens_t(k, (h / k - rho) / root)
    probabilities: Floats = (special.ndtr(h) + special.ndtr(k) - (h * k < 0)) / 2 - owen
    return probabilities
