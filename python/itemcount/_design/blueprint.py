"""A design's groups: what each is asked, the truth about it, and its size."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from .._base.checks import whole
from .._base.errors import InputError
from .._base.types import Floats
from .._model.layout import Layout, group_name
from .._model.neutral import Neutral
from .._model.paired import Paired
from .._output.result import Result, frozen

MAX_TOTAL = 10**12


@frozen
class Blueprint(Result):
    """What a `Design` holds."""

    _layout: Layout
    _prevalence: tuple[float, ...]
    """For each group, as are the next two."""
    _neutral: tuple[Neutral | Paired, ...]
    _shares: tuple[float, ...]
    _source: int | None = dataclasses.field(default=None, compare=False, kw_only=True)
    """The population that a plan took a shared control group from."""

    @property
    def _fractions(self) -> Floats:
        return np.array(self._shares, dtype=np.float64) / sum(self._shares)

    def _cumulants(
        self, groups: Iterable[int], sizes: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The variance and the third central moment of one answer in each of `groups`.

        That of a blend depends a little on the groups' `sizes`, which are by default the shares.
        """
        found = []
        for group in groups:
            neutral, p = self._neutral[group], self._prevalence[group]
            if isinstance(neutral, Paired):
                question, population = divmod(group, len(self._layout.populations))
                own = (self._fractions if sizes is None else sizes)[
                    population :: len(self._layout.populations)
                ]
                share = float(own[0].sum() / own.sum())
                found.append(neutral._blend(self._prevalence[population], share, question))
            else:
                yes = p * (1 - p)
                found.append((neutral.variance + yes, neutral._third + yes * (1 - 2 * p)))
        variance, third = np.array(found).T
        return variance, third

    def _sizes(self, n_total: int) -> list[int]:
        """Splits by largest remainders."""
        n_total, total = whole("n_total", n_total, 1, MAX_TOTAL), sum(self._shares)
        exact = [n_total * share / total for share in self._shares]
        sizes = [int(size) for size in exact]
        if short := n_total - sum(sizes):
            for group in sorted(range(len(sizes)), key=lambda g: sizes[g] - exact[g])[:short]:
                sizes[group] += 1
        self._require_enough(n_total, sizes)
        return sizes

    def _require_enough(
        self, n_total: float, sizes: Sequence[float], worth: Floats | float = 1
    ) -> None:
        """`worth` is the share of those in each group who count."""
        least = self._layout.least_size
        if min(sizes) < least - 1e-9:
            group = self._layout.groups[list(sizes).index(min(sizes))]
            raise InputError(
                f"n_total={n_total:g} leaves {group_name(*group)} with fewer than {least} "
                "respondents; it counts everyone, and must be at least "
                f"{np.ceil(least / (self._fractions * worth).min()):,.0f}"
            )
