"""Neutral questions: the distribution of the count that hides the sensitive answer."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._base import randomness
from .._base.caching import Cached
from .._base.checks import choice, number, numbers, positive, proportion, show, whole
from .._base.choices import ESTIMATORS, Estimator
from .._base.core_arguments import AnswerModel, CountDistribution, Pmf
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import is_sequence
from .._base.types import Floats, Ints, Rng
from .._output.report import Report, Result, frozen
from .counts import Counts, as_counts
from .pilot import PilotPrecision

NEUTRAL_ESTIMATORS = {
    "moments": _core.NeutralEstimator.Moments,
    "ml": _core.NeutralEstimator.MaximumLikelihood,
}

type NeutralLike = Neutral | Any
"""A `Neutral`, or a frozen SciPy distribution on 0, 1, 2, ..."""


@dataclasses.dataclass(frozen=True, eq=False)
class Distribution:
    """What the formulas and the core need to know about a neutral question."""

    mean: float
    variance: float
    third: float
    """The third central moment."""
    core: CountDistribution | Pmf
    name: Callable[[], str]
    pilot: PilotPrecision | None = None
    """How precisely the variance is known, if it was estimated from a pilot."""

    @property
    def is_unbounded(self) -> bool:
        """Whether the answers have no upper limit, so that `probabilities` truncates the tail."""
        return isinstance(self.core, CountDistribution) and self.mean > 0

    def pmf(self, length: int) -> Floats:
        """The probabilities of the answers below `length`."""
        if isinstance(self.core, Pmf):
            table = self.core.probabilities
            return np.pad(table[:length], (0, max(length - len(table), 0)))
        family = _core.Family.NegativeBinomial if self.core.dispersion else _core.Family.Poisson
        return _core.pmf(AnswerModel(family), *self.core, length)

    def probabilities(self) -> Floats:
        """The probabilities of all answers that are not negligible."""
        if isinstance(self.core, Pmf):
            return self.core.probabilities
        return _whole_pmf(lambda answers: self.pmf(len(answers)), self.name)


class Neutral(Result, Cached):
    """The distribution of the answers to a neutral question.

    This is the base class of `Poisson`, `NegativeBinomial`, `Empirical`, `Binomial`, `BetaBinomial`
    and `ItemList`. Use one of those to describe the neutral question in a `Design`.

    Attributes
    ----------
    mean
        The mean of the answers.
    variance
        The variance of the answers.
    list_length
        The number of neutral items if the question is a list, and otherwise None.
    """

    mean: float
    variance: float
    list_length: int | None = None
    _pilot: PilotPrecision | None = None

    @cached_property
    def _distribution(self) -> Distribution:
        return Distribution(
            self.mean, self.variance, *self._third_and_core(), lambda: show(self), self._pilot
        )

    def _third_and_core(self) -> tuple[float, CountDistribution | Pmf]:
        raise NotImplementedError

    @overload
    def pmf(self, k: float) -> float: ...
    @overload
    def pmf(self, k: NDArray[Any] | list[int] | range) -> Floats: ...
    def pmf(self, k: ArrayLike) -> float | Floats:
        """Computes the probability of each answer (the probability mass function).

        Parameters
        ----------
        k
            An answer, or an array of answers.

        Returns
        -------
        float or array
            The probability of each answer in `k`. It is zero for a value that is not a count.
        """
        answers = numbers("k", k)
        possible = (
            (answers >= 0) & (answers <= 10 * _core.MAX_ANSWER) & (answers == np.floor(answers))
        )
        index = np.where(possible, answers, 0).astype(np.int64)
        chances = self._distribution.pmf(int(index.max(initial=0)) + 1)[index] * possible
        return chances if answers.ndim else float(chances)

    @documented()
    def sample(self, size: int | tuple[int, ...], *, rng: Rng = None) -> Ints:
        """Draws independent random answers from the distribution.

        Parameters
        ----------
        size
            The number of answers, or the shape of their array.

        Returns
        -------
        array of int
            The simulated answers.
        """
        sizes = size if isinstance(size, tuple) else (size,)
        shape = [whole("size", length, 0, _core.MAX_GROUP_SIZE) for length in sizes]
        total = whole("size", math.prod(shape), 0, _core.MAX_GROUP_SIZE)
        return _core.draw_answers(self._distribution.core, total, randomness.key(rng)).reshape(
            shape
        )

    def _extra_keys(self) -> dict[str, Any]:
        return {"family": type(self).__name__, "variance": self.variance}

    def _report(self) -> Report:
        return Report(self._name())

    def _name(self) -> str:
        return f"{type(self).__name__}(mean={self.mean:.6g}, variance={self.variance:.6g})"


def distribution_of(neutral: Neutral) -> Distribution:
    return neutral._distribution


class CountModel(Neutral):
    """The negative binomial, and its Poisson limit."""

    def _third_and_core(self) -> tuple[float, CountDistribution]:
        dispersion = self._dispersion()
        return self.variance * (1 + 2 * self.mean * dispersion), CountDistribution(
            self.mean, dispersion
        )

    def _dispersion(self) -> float:
        excess = self.variance - self.mean
        return excess / (self.mean * self.mean) if excess else 0.0


@frozen
class Poisson(CountModel):
    """A neutral question whose answers have a Poisson distribution.

    It describes a count with no upper limit, whose variance equals its mean.

    Parameters
    ----------
    mean
        The mean of the answers.

    Examples
    --------
    >>> round(Poisson(2.0).pmf(0), 4)
    0.1353
    """

    mean: float

    def __post_init__(self) -> None:
        mean = number("mean", self.mean, 0, _core.MAX_ANSWER)
        vars(self).update(mean=mean, variance=mean)

    def _name(self) -> str:
        return f"Poisson({self.mean:.6g})"


@frozen
class NegativeBinomial(CountModel):
    """A neutral question whose answers have a negative binomial distribution.

    It describes an overdispersed count, which is one whose variance exceeds its mean. If the two
    are equal, the distribution is the Poisson (the Poisson limit).

    Parameters
    ----------
    mean
        The mean of the answers.
    variance
        The variance of the answers, which must be at least the mean.

    Examples
    --------
    >>> NegativeBinomial.from_paper(r=2, p=0.2)
    NegativeBinomial(mean=0.5, variance=0.625)
    """

    mean: float
    variance: float

    def __post_init__(self) -> None:
        mean = number("mean", self.mean, 0, _core.MAX_ANSWER)
        variance = number("variance", self.variance, 0, 1e18 * mean**2 + mean)
        if variance < mean:
            raise InputError(
                f"variance must be at least the mean, {show(mean)}, not {show(variance)}. For "
                "underdispersed answers, use Empirical or scipy.stats.binom"
            )
        vars(self).update(mean=mean, variance=variance)

    @classmethod
    def from_paper(cls, r: float, p: float) -> NegativeBinomial:
        """Builds the distribution from the parameters r and p that the paper uses.

        The mean is rp/(1 − p). The paper's p is therefore one minus the p of SciPy and NumPy.

        Parameters
        ----------
        r, p
            The size parameter, which must be positive, and the probability parameter, which must be
            strictly between 0 and 1.

        Returns
        -------
        NegativeBinomial
            The distribution, expressed by its mean and variance.
        """
        r, p = positive("r", r), proportion("p", p, ends=False)
        mean = r * p / (1 - p)
        return cls(mean, mean / (1 - p))

    @classmethod
    def fit(cls, answers: Counts | ArrayLike, *, method: Estimator = "ml") -> NegativeBinomial:
        """Fits the distribution to the answers of a pilot or a control group.

        If the variance of the answers does not exceed their mean, the fit is the Poisson limit.

        Parameters
        ----------
        answers
            An array with one answer for each respondent, or a `Counts`.
        method
            `"ml"` for maximum likelihood, or `"moments"` for the method of moments.

        Returns
        -------
        NegativeBinomial
            The fitted distribution. A plan that uses it allows for the sampling error of its
            variance.
        """
        counts = as_counts("answers", answers)
        if counts.variance == 0:
            raise InputError("the answers have no variation at all, so there is nothing to fit")
        fitted = fit_negative_binomial(counts, choice("method", method, ESTIMATORS))
        vars(fitted)["_pilot"] = _precision_of(counts)
        return fitted

    @property
    def dispersion(self) -> float:
        """The dispersion 1/r, for which the variance is mean + dispersion × mean²."""
        return self._dispersion()

    @property
    def at_poisson_limit(self) -> bool:
        """Whether the variance equals the mean."""
        return self.variance == self.mean

    @property
    def r(self) -> float:
        """The paper's size parameter r, which is infinite at the Poisson limit."""
        return math.inf if self.at_poisson_limit else 1 / self.dispersion

    @property
    def p(self) -> float:
        """The paper's probability parameter p, which equals 1 − mean/variance."""
        return 0.0 if self.at_poisson_limit else 1 - self.mean / self.variance

    def _name(self) -> str:
        return f"{super()._name()}, the Poisson limit" if self.at_poisson_limit else super()._name()


def fit_negative_binomial(counts: Counts, method: Estimator) -> NegativeBinomial:
    excess = _core.excess_variance(counts.frequencies, NEUTRAL_ESTIMATORS[method])
    return NegativeBinomial(counts.mean, counts.mean + excess)


class Tabulated(Neutral):
    """A neutral question given by its probabilities."""

    _table: Floats

    def __init__(self, weights: Floats | Ints, list_length: int | None = None) -> None:
        table = weights / weights.sum()
        answers = np.arange(len(table))
        mean = float(table @ answers)
        vars(self).update(_table=table, mean=mean, variance=float(table @ (answers - mean) ** 2))
        vars(self).update(list_length=list_length)

    def _third_and_core(self) -> tuple[float, Pmf]:
        deviations = np.arange(len(self._table)) - self.mean
        return float(self._table @ deviations**3), Pmf(self._table)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot assign to {name!r}: a distribution is frozen")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tabulated) and np.array_equal(self._table, other._table)

    def __hash__(self) -> int:
        return hash(self._table.tobytes())


class Empirical(Tabulated):
    """A neutral question whose answers have exactly the distribution that a pilot observed.

    A plan that uses it allows for the sampling error of the pilot's variance.

    Parameters
    ----------
    answers
        The pilot's answers, as an array with one answer for each respondent or as a `Counts`.

    Examples
    --------
    >>> Empirical([0, 1, 1, 2])
    Empirical(mean=1, variance=0.5)
    """

    def __init__(self, answers: Counts | ArrayLike) -> None:
        counts = as_counts("the pilot", answers)
        if counts.variance == 0:
            raise InputError(
                "the pilot's answers have no variation at all, so this question would not hide "
                "the sensitive answer. Choose another neutral question"
            )
        super().__init__(counts.frequencies)
        vars(self)["_pilot"] = _precision_of(counts)


def _precision_of(counts: Counts) -> PilotPrecision:
    people = counts.frequencies.astype(np.float64)
    return PilotPrecision.from_answers(
        np.arange(len(people), dtype=np.float64), people, are_counts=True
    )


def as_neutral(value: NeutralLike) -> Neutral:
    if isinstance(value, Neutral):
        return value
    if isinstance(value, Counts):
        return Empirical(value)
    if hasattr(value, "correlation"):
        raise InputError(
            "one neutral question is needed here, and a pair is for Design.double only"
        )
    try:
        least, pmf = value.support()[0], value.pmf
    except AttributeError, TypeError:
        raise InputError(
            "neutral must be Poisson(mean), NegativeBinomial(mean, variance), Empirical(answers) "
            f"or a frozen discrete SciPy distribution, not {show(value)}"
        ) from None
    if np.ndim(least) or not least >= 0:
        raise InputError(
            f"neutral must be a single distribution on 0, 1, 2, ..., but this one starts at {least}"
        )
    family = getattr(getattr(value, "dist", None), "name", None)
    if least == 0 and family == "poisson":
        return Poisson(value.mean())
    if least == 0 and family == "nbinom":
        return NegativeBinomial(value.mean(), value.var())
    most = value.support()[1]
    is_list = least == 0 and family in ("binom", "betabinom") and 1 <= most <= _core.MAX_LIST_LENGTH
    return Tabulated(_whole_pmf(pmf, lambda: show(value)), int(most) if is_list else None)


def _whole_pmf(pmf: Any, name: Callable[[], str]) -> Floats:
    """Evaluates the `pmf` far enough for its tail to be negligible."""
    for length in (64, 512, 4096, 32768, _core.MAX_ANSWER + 1):
        table = np.asarray(pmf(np.arange(length)), dtype=np.float64)
        if abs(table.sum() - 1) < 1e-9 and table[-8:].sum() < 1e-18:
            return table[: np.flatnonzero(table > 1e-22)[-1] + 1]
    raise InputError(
        f"the neutral question {name()} can give answers that are fractions, or that exceed the "
        f"limit of {_core.MAX_ANSWER:,}. Use a distribution of counts with a shorter tail"
    )


class ListQuestion(Tabulated):
    """A neutral question that asks how many items on a list apply."""

    def __init__(self, chances: Floats, **parameters: Any) -> None:
        super().__init__(chances, len(chances) - 1)
        vars(self).update(parameters)

    @property
    def ceiling(self) -> float:
        """The share of people to whom every neutral item applies.

        If the sensitive item applies to them too, their answer reveals it (the ceiling effect).
        """
        return float(self._table[-1])

    @property
    def floor(self) -> float:
        """The share of people to whom no neutral item applies.

        They may fear that an answer of 1 would reveal the sensitive item (the floor effect).
        """
        return float(self._table[0])

    def _extra_keys(self) -> dict[str, Any]:
        return super()._extra_keys() | {"ceiling": self.ceiling, "floor": self.floor}


class ItemList(ListQuestion):
    """A list of neutral items that apply independently, with different probabilities.

    Parameters
    ----------
    probabilities
        For each neutral item, the probability that it applies to a respondent.

    Examples
    --------
    >>> items = ItemList([0.9, 0.5, 0.1])
    >>> items.mean, round(items.variance, 2), round(items.ceiling, 3)
    (1.5, 0.43, 0.045)
    """

    probabilities: tuple[float, ...]

    def __init__(self, probabilities: Sequence[float]) -> None:
        if not is_sequence(probabilities) or not 1 <= len(probabilities) <= _core.MAX_LIST_LENGTH:
            raise InputError(
                f"probabilities must be a list of 1 to {_core.MAX_LIST_LENGTH} numbers, one for "
                f"each item, not {show(probabilities)}"
            )
        checked = tuple(proportion("an item's probability", p) for p in probabilities)
        chances = functools.reduce(np.convolve, (np.array([1 - p, p]) for p in checked))
        super().__init__(chances, probabilities=checked)

    def _name(self) -> str:
        return f"ItemList({', '.join(f'{p:g}' for p in self.probabilities)})"


class BetaBinomial(ListQuestion):
    """A list of correlated neutral items that all apply with the same probability.

    Every pair of items has the same correlation, and the number that apply is beta-binomial.

    Parameters
    ----------
    list_length
        The number of neutral items.
    probability
        The probability that an item applies to a respondent.
    correlation
        The correlation between any two items. It must be at least 0 and less than 1.

    Examples
    --------
    >>> round(BetaBinomial(3, 0.5, correlation=0.2).variance, 2)
    1.05
    """

    probability: float
    correlation: float

    def __init__(self, list_length: int, probability: float, *, correlation: float) -> None:
        length = whole("list_length", list_length, 1, _core.MAX_LIST_LENGTH)
        p, rho = (
            proportion("probability", probability),
            number("correlation", correlation, 0, 1 - 1e-10),
        )
        chances = _core.pmf(
            AnswerModel(_core.Family.BetaBinomial, length), length * p, rho, length + 1
        )
        if p in (0, 1):
            chances = chances.round()
        super().__init__(chances, probability=p, correlation=rho)

    def _name(self) -> str:
        shown = f"{self.list_length}, {self.probability:.6g}, correlation={self.correlation:.6g}"
        return f"BetaBinomial({shown})"


class Binomial(BetaBinomial):
    """A list of independent neutral items that all apply with the same probability.

    Parameters
    ----------
    list_length
        The number of neutral items.
    probability
        The probability that an item applies to a respondent.

    Examples
    --------
    >>> Binomial(4, 0.5)
    Binomial(4, 0.5)
    """

    def __init__(self, list_length: int, probability: float) -> None:
        super().__init__(list_length, probability, correlation=0.0)

    def _name(self) -> str:
        return f"Binomial({self.list_length}, {self.probability:.6g})"


def report_probabilities(
    probabilities: Floats, prevalence: float | Floats, axis: int = 0
) -> tuple[Floats, Floats]:
    """The joint probabilities of each report 0, 1, 2, ... with a no, and with a yes.

    The prevalence may depend on the neutral answer. For pairs of answers, `axis` is the question
    that has the sensitive item.
    """
    shape = list(probabilities.shape)
    shape[axis] = 1
    none = np.zeros(shape)
    no, yes = (1 - prevalence) * probabilities, prevalence * probabilities
    return np.concatenate([no, none], axis), np.concatenate([none, yes], axis)
