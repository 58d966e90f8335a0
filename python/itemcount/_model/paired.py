"""The two neutral questions of the double design."""

import dataclasses
import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._base.caching import Cached
from .._base.checks import number
from .._base.errors import InputError
from .._base.types import Floats
from .._input.frames import require_one_index
from .._output.result import Result, Summary, frozen
from . import copula
from .counts import Counts, as_counts
from .neutral import Empirical, Neutral, NeutralLike, as_neutral
from .piloted import Piloted


@frozen
class Paired(Result, Cached):
    """Two neutral questions that the same people answer, with Pearson's `correlation` between them.

    Power depends on little but the variances and the correlation. For privacy and for simulation
    the answers are joined by a Gaussian copula, which can reach any correlation that they allow.

    Parameters
    ----------
    first
        One neutral question.
    second
        The other.
    correlation
        Pearson's, between their answers.

    Examples
    --------
    >>> import itemcount as ic
    >>> ic.Paired(ic.Poisson(2), ic.Poisson(3), correlation=0.4)
    Poisson(2) and Poisson(3), correlation 0.4
    """

    first: NeutralLike
    second: NeutralLike
    correlation: float = dataclasses.field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        first, second = as_neutral(self.first), as_neutral(self.second)
        correlation = number("correlation", self.correlation, -1, 1)
        vars(self).update(first=first, second=second, correlation=correlation)
        if correlation == 0:
            return
        if not first.variance or not second.variance:
            raise InputError("a neutral answer that does not vary can have no correlation")
        spread = math.sqrt(first.variance * second.variance)
        low, high = (bound / spread for bound in copula.covariance_range(*self._margins))
        if not low + 1e-6 < correlation < high - 1e-6:
            raise InputError(
                f"{first} and {second} allow correlations strictly between {low:.3f} and "
                f"{high:.3f}, not {correlation:g}"
            )

    @classmethod
    def from_pilot(cls, first: ArrayLike, second: ArrayLike) -> "Paired":
        """From the same people's answers to both questions, in the same order.

        Each question is answered exactly as in the pilot, with the pilot's correlation. Its table
        of pairs is not taken as it stands: its many empty cells would seem to prove a yes.

        Parameters
        ----------
        first, second
            Arrays of the answers to each question.

        Returns
        -------
        Paired
            For `Design.double`.
        """
        for name, given in (("first", first), ("second", second)):
            as_counts(f"the pilot's {name} question", given)
        require_one_index({"first": first, "second": second})
        if np.shape(first) != np.shape(second) or not np.ndim(first):
            raise InputError(
                "the pilot's two columns must have one answer each from the same people, in the "
                "same order"
            )
        return cls._of_answers(np.asarray(first, np.float64), np.asarray(second, np.float64))

    @classmethod
    def _of_answers(cls, first: Floats, second: Floats) -> "Paired":
        if len(first) < 3:
            raise InputError("fewer than 3 people in the pilot answered both questions")
        if np.array_equal(first, second):
            raise InputError("the pilot's two columns are the same; give two different questions")
        questions = Empirical(Counts(first)), Empirical(Counts(second))
        found = cls(*questions, correlation=float(np.corrcoef(first, second)[0, 1]))
        weight = best_weight(questions[0].variance, questions[1].variance, found._covariance)
        blends, people = np.unique(weight * first - (1 - weight) * second, return_counts=True)
        vars(found)["_own_pilot"] = Piloted.of(blends, people.astype(np.float64), counts=False)
        return found

    @property
    def _pilot(self) -> Piloted | None:
        """That of the blend; or, if each question had a pilot of its own, the less certain."""
        each = filter(None, (self.first._pilot, self.second._pilot))
        return vars(self).get("_own_pilot") or max(each, key=lambda own: own.error, default=None)

    @property
    def _margins(self) -> tuple[Floats, Floats]:
        return self.first._probabilities(), self.second._probabilities()

    @property
    def _covariance(self) -> float:
        return self.correlation * math.sqrt(self.first.variance * self.second.variance)

    @cached_property
    def _joint(self) -> Floats:
        """The probability of each pair of answers."""
        return copula.joined(*self._margins, self._covariance)

    @cached_property
    def _mixed_thirds(self) -> tuple[float, float]:
        """The means of a²b and of ab², for deviations a and b from the questions' means."""
        if self.correlation == 0:
            return 0.0, 0.0
        rows, columns = self._joint.shape
        a, b = np.arange(rows) - self.first.mean, np.arange(columns) - self.second.mean
        return float(a**2 @ self._joint @ b), float(a @ self._joint @ b**2)

    def _blend(self, prevalence: float, first_share: float, group: int) -> tuple[float, float]:
        """The variance and the third moment of wA − (1 − w)B in group 0 or 1, at the best w."""
        yes, both = prevalence * (1 - prevalence), self._covariance
        a, b = (
            self.first.variance + yes * first_share,
            self.second.variance + yes * (1 - first_share),
        )
        x = best_weight(a, b, both)
        y, (aab, abb) = x - 1, self._mixed_thirds
        variance = x * x * self.first.variance + y * y * self.second.variance + 2 * x * y * both
        third = (
            x**3 * self.first._third + y**3 * self.second._third + 3 * x * y * (x * aab + y * abb)
        )
        carried = (x, y)[group]
        return variance + carried**2 * yes, third + carried**3 * yes * (1 - 2 * prevalence)

    def _summary(self) -> Summary:
        return [f"{self.first} and {self.second}, correlation {self.correlation:.3g}"]


def best_weight(first: float, second: float, both: float) -> float:
    """The first question's, from the two variances and the covariance."""
    return (second + both) / (first + second + 2 * both) if first + second else 0.5


def as_paired(value: object) -> Paired:
    if not isinstance(value, Paired):
        raise InputError(
            "the double design has two neutral questions; give Paired(first, second, "
            f"correlation=...) or Paired.from_pilot(a, b), not {type(value).__name__}"
        )
    return value


def questions_of(asked: Neutral | Paired) -> tuple[Neutral, ...]:
    """One, or the double design's two."""
    return (asked.first, asked.second) if isinstance(asked, Paired) else (asked,)


def first_of(asked: Neutral | Paired) -> Neutral:
    """The question to ask if there is room for only one."""
    return questions_of(asked)[0]
