"""Neutral questions: the distribution of the count that hides the sensitive answer."""

import math
from typing import Any, ClassVar, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base import randomness
from .._base.checks import choice, number, numbers, positive, proportion, show, whole
from .._base.choices import ESTIMATORS, Estimator
from .._base.core_arguments import AnswerModel, CountDistribution, Pmf
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.types import Floats, Ints, Rng
from .._core import Family as CoreFamily
from .._output.result import Result, Summary, frozen
from .counts import Counts, as_counts
from .piloted import Piloted

NEUTRAL_ESTIMATORS = {
    "moments": _core.NeutralEstimator.Moments,
    "ml": _core.NeutralEstimator.MaximumLikelihood,
}

NeutralLike: TypeAlias = "Neutral | Any"
"""One of ours, or a frozen SciPy distribution on 0, 1, 2, ..."""


class Neutral(Result):
    """The distribution of a neutral question's answers.

    Attributes
    ----------
    mean
        That of the answers.
    variance
        That of the answers.
    list_length
        How many items it counts, if it is a list.
    """

    mean: float
    variance: float
    list_length: int | None = None
    _pilot: Piloted | None = None
    """How well its variance is known, if it was estimated."""

    @property
    def _core(self) -> CountDistribution | Pmf:
        raise NotImplementedError

    @property
    def _third(self) -> float:
        """The third central moment."""
        raise NotImplementedError

    @property
    def _endless(self) -> bool:
        """Whether there is no largest answer, so that `_probabilities` is merely cut off."""
        raise NotImplementedError

    def _first(self, length: int) -> Floats:
        """The probabilities of the answers below `length`."""
        raise NotImplementedError

    def _probabilities(self) -> Floats:
        """The probabilities of all answers that are not negligible."""
        return _whole_pmf(lambda answers: self._first(len(answers)), self)

    @overload
    def pmf(self, k: float) -> float: ...
    @overload
    def pmf(self, k: NDArray[Any] | list[int] | range) -> Floats: ...
    def pmf(self, k: ArrayLike) -> float | Floats:
        """The probability of each answer `k`; zero where it is not a count.

        Parameters
        ----------
        k
            An answer, or an array of them.

        Returns
        -------
        float or array
            One for each of `k`.
        """
        answers = numbers("k", k)
        possible = (
            (answers >= 0) & (answers <= 10 * _core.MAX_ANSWER) & (answers == np.floor(answers))
        )
        index = np.where(possible, answers, 0).astype(np.int64)
        found = self._first(int(index.max(initial=0)) + 1)[index] * possible
        return found if answers.ndim else float(found)

    @documented()
    def sample(self, size: int | tuple[int, ...], *, rng: Rng = None) -> Ints:
        """Independent answers, as an array of the given size or shape.

        Parameters
        ----------
        size
            How many, or their shape.

        Returns
        -------
        array of int
            The answers.
        """
        sizes = size if isinstance(size, tuple) else (size,)
        shape = [whole("size", length, 0, _core.MAX_GROUP_SIZE) for length in sizes]
        total = whole("size", math.prod(shape), 0, _core.MAX_GROUP_SIZE)
        return _core.draw_answers(self._core, total, randomness.key(rng)).reshape(shape)

    def _derived(self) -> dict[str, Any]:
        return {"family": type(self).__name__, "variance": self.variance}

    def _summary(self) -> Summary:
        return [f"{type(self).__name__}(mean={self.mean:.6g}, variance={self.variance:.6g})"]


class CountModel(Neutral):
    """The negative binomial, and its Poisson limit."""

    _family: ClassVar[CoreFamily]

    @property
    def _core(self) -> CountDistribution:
        excess = self.variance - self.mean
        return CountDistribution(self.mean, excess / (self.mean * self.mean) if excess else 0.0)

    @property
    def _third(self) -> float:
        return self.variance * (1 + 2 * self.mean * self._core.dispersion)

    @property
    def _endless(self) -> bool:
        return self.mean > 0

    def _first(self, length: int) -> Floats:
        return _core.pmf(AnswerModel(self._family), *self._core, length)


@frozen
class Poisson(CountModel):
    """A neutral question whose variance equals its mean.

    Parameters
    ----------
    mean
        That of the answers.

    Examples
    --------
    >>> round(Poisson(2.0).pmf(0), 4)
    0.1353
    """

    mean: float
    _family = CoreFamily.Poisson

    def __post_init__(self) -> None:
        mean = number("mean", self.mean, 0, _core.MAX_ANSWER)
        vars(self).update(mean=mean, variance=mean)

    def _summary(self) -> Summary:
        return [f"Poisson({self.mean:.6g})"]


@frozen
class NegativeBinomial(CountModel):
    """A neutral question whose variance exceeds its mean, or equals it at the Poisson limit.

    Parameters
    ----------
    mean
        That of the answers.
    variance
        That of the answers.

    Examples
    --------
    >>> NegativeBinomial.from_paper(r=2, p=0.2)
    NegativeBinomial(mean=0.5, variance=0.625)
    """

    mean: float
    variance: float
    _family = CoreFamily.NegativeBinomial

    def __post_init__(self) -> None:
        mean = number("mean", self.mean, 0, _core.MAX_ANSWER)
        variance = number("variance", self.variance, 0, 1e18 * mean**2 + mean)
        if variance < mean:
            raise InputError(
                f"variance must be at least the mean, {show(mean)}, not {show(variance)}; for "
                "underdispersed answers use Empirical or scipy.stats.binom"
            )
        vars(self).update(mean=mean, variance=variance)

    @classmethod
    def from_paper(cls, r: float, p: float) -> "NegativeBinomial":
        """From the paper's r and p. Its p is SciPy's and NumPy's 1 − p: the mean is rp/(1 − p).

        Parameters
        ----------
        r, p
            The size, above 0, and the probability, between 0 and 1.

        Returns
        -------
        NegativeBinomial
            With that mean and variance.
        """
        r, p = positive("r", r), proportion("p", p, ends=False)
        mean = r * p / (1 - p)
        return cls(mean, mean / (1 - p))

    @classmethod
    def fit(cls, answers: Counts | ArrayLike, *, method: Estimator = "ml") -> "NegativeBinomial":
        """Fitted to a control group, by maximum likelihood or by `"moments"`.

        Answers whose variance does not exceed their mean give the Poisson limit.

        Parameters
        ----------
        answers
            An array with one for each respondent, or `Counts`.
        method
            `"ml"` or `"moments"`.

        Returns
        -------
        NegativeBinomial
            A plan allows for its variance being an estimate.
        """
        counts = as_counts("answers", answers)
        if counts.variance == 0:
            raise InputError("the answers have no variation at all, so there is nothing to fit")
        found = cls._fitted(counts, choice("method", method, ESTIMATORS))
        vars(found)["_pilot"] = _piloted(counts)
        return found

    @classmethod
    def _fitted(cls, counts: Counts, method: Estimator) -> "NegativeBinomial":
        excess = _core.excess_variance(counts._frequencies, NEUTRAL_ESTIMATORS[method])
        return cls(counts.mean, counts.mean + excess)

    @property
    def dispersion(self) -> float:
        """1/r, so that the variance is mean + dispersion × mean²."""
        return self._core.dispersion

    @property
    def at_poisson_limit(self) -> bool:
        """Whether the variance equals the mean."""
        return self.variance == self.mean

    @property
    def r(self) -> float:
        """The paper's r; infinite at the Poisson limit."""
        return math.inf if self.at_poisson_limit else 1 / self.dispersion

    @property
    def p(self) -> float:
        """The paper's p."""
        return 0.0 if self.at_poisson_limit else 1 - self.mean / self.variance

    def _summary(self) -> Summary:
        (title,) = super()._summary()
        return [f"{title}, the Poisson limit" if self.at_poisson_limit else title]


class Tabulated(Neutral):
    """A neutral question given by its probabilities."""

    _table: Floats

    def __init__(self, weights: Floats | Ints, list_length: int | None = None) -> None:
        table = weights / weights.sum()
        answers = np.arange(len(table))
        mean = float(table @ answers)
        vars(self).update(_table=table, mean=mean, variance=float(table @ (answers - mean) ** 2))
        vars(self).update(list_length=list_length)

    @property
    def _core(self) -> Pmf:
        return Pmf(self._table)

    @property
    def _third(self) -> float:
        return float(self._table @ (np.arange(len(self._table)) - self.mean) ** 3)

    @property
    def _endless(self) -> bool:
        return False

    def _first(self, length: int) -> Floats:
        return np.pad(self._table[:length], (0, max(length - len(self._table), 0)))

    def _probabilities(self) -> Floats:
        return self._table

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot assign to {name!r}: a distribution is frozen")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tabulated) and np.array_equal(self._table, other._table)

    def __hash__(self) -> int:
        return hash(self._table.tobytes())


class Empirical(Tabulated):
    """A neutral question that is answered exactly as in a pilot.

    Parameters
    ----------
    answers
        The pilot's: an array with one for each respondent, or `Counts`.

    Examples
    --------
    >>> Empirical([0, 1, 1, 2])
    Empirical(mean=1, variance=0.5)
    """

    def __init__(self, answers: Counts | ArrayLike) -> None:
        counts = as_counts("the pilot", answers)
        if counts.variance == 0:
            raise InputError("the pilot's answers have no variation at all, so they hide nothing")
        super().__init__(counts.frequencies)
        vars(self)["_pilot"] = _piloted(counts)


def _piloted(counts: Counts) -> Piloted:
    people = counts.frequencies.astype(np.float64)
    return Piloted.of(np.arange(len(people), dtype=np.float64), people, counts=True)


def as_neutral(value: NeutralLike) -> Neutral:
    if isinstance(value, Neutral):
        return value
    if isinstance(value, Counts):
        return Empirical(value)
    if hasattr(value, "correlation"):
        raise InputError("this takes one neutral question; a pair is for Design.double")
    try:
        least, pmf = value.support()[0], value.pmf
    except (AttributeError, TypeError):
        raise InputError(
            "neutral must be Poisson(mean), NegativeBinomial(mean, variance), Empirical(answers) "
            f"or a frozen discrete SciPy distribution, not {show(value)}"
        ) from None
    if np.ndim(least) or not least >= 0:
        raise InputError(f"neutral must be one distribution on 0, 1, 2, ..., but starts at {least}")
    family = getattr(getattr(value, "dist", None), "name", None)
    if least == 0 and family == "poisson":
        return Poisson(value.mean())
    if least == 0 and family == "nbinom":
        return NegativeBinomial(value.mean(), value.var())
    most = value.support()[1]
    is_list = least == 0 and family in ("binom", "betabinom") and 1 <= most <= _core.MAX_LIST_LENGTH
    return Tabulated(_whole_pmf(pmf, value), int(most) if is_list else None)


def _whole_pmf(pmf: Any, source: object) -> Floats:
    for length in (64, 512, 4096, 32768, _core.MAX_ANSWER + 1):
        table = np.asarray(pmf(np.arange(length)), dtype=np.float64)
        if abs(table.sum() - 1) < 1e-9 and table[-8:].sum() < 1e-18:
            return table[: np.flatnonzero(table > 1e-22)[-1] + 1]
    raise InputError(
        f"the neutral question {show(source)} gives answers that are not whole numbers up to the "
        f"limit of {_core.MAX_ANSWER:,}; use one with a shorter tail"
    )
