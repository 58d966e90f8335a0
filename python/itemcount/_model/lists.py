"""Neutral questions that ask how many of a list's items apply."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import number, proportion, show, whole
from .._base.core_arguments import AnswerModel
from .._base.errors import InputError
from .._base.labels import is_sequence
from .._base.types import Floats
from .._output.result import Summary
from .neutral import Tabulated


class Listing(Tabulated):
    """A question that is a list."""

    def __init__(self, chances: Floats, **parameters: Any) -> None:
        super().__init__(chances, len(chances) - 1)
        vars(self).update(parameters)

    @property
    def ceiling(self) -> float:
        """The share for whom every item applies, and so the share of yeses who are exposed."""
        return float(self._table[-1])

    @property
    def floor(self) -> float:
        """The share for whom none does."""
        return float(self._table[0])

    def _derived(self) -> dict[str, Any]:
        return super()._derived() | {"ceiling": self.ceiling, "floor": self.floor}


class ItemList(Listing):
    """A list of neutral items that apply independently, each with its own probability.

    Parameters
    ----------
    probabilities
        The chance that each item applies.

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
                f"probabilities must list from 1 to {_core.MAX_LIST_LENGTH} items' own, not "
                f"{show(probabilities)}"
            )
        each = tuple(proportion("an item's probability", p) for p in probabilities)
        chances = functools.reduce(np.convolve, (np.array([1 - p, p]) for p in each))
        super().__init__(chances, probabilities=each)

    def _summary(self) -> Summary:
        return [f"ItemList({', '.join(f'{p:g}' for p in self.probabilities)})"]


class BetaBinomial(Listing):
    """A list whose items each apply with one `probability`, and any two of which correlate alike.

    Parameters
    ----------
    list_length
        How many neutral items there are.
    probability
        The chance that each applies.
    correlation
        That between any two items.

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

    def _summary(self) -> Summary:
        shown = f"{self.list_length}, {self.probability:.6g}, correlation={self.correlation:.6g}"
        return [f"BetaBinomial({shown})"]


class Binomial(BetaBinomial):
    """A list whose items apply independently, all with one `probability`.

    Parameters
    ----------
    list_length
        How many neutral items there are.
    probability
        The chance that each applies.

    Examples
    --------
    >>> Binomial(4, 0.5)
    Binomial(4, 0.5)
    """

    def __init__(self, list_length: int, probability: float) -> None:
        super().__init__(list_length, probability, correlation=0.0)

    def _summary(self) -> Summary:
        return [f"Binomial({self.list_length}, {self.probability:.6g})"]
