"""A study as the core takes it: plain values that pickle to any worker."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .. import _random
from .._checks import whole
from .._inference.estimate import critical_value
from .._inference.fit import EmRule
from .._model.design import Design
from .._model.layout import Pair

MAX_REPLICATES = 10**12
MOST_PARTS = 1024
_NODES = 20


class PowerTask(NamedTuple):
    method: str
    pair: Pair
    estimators: tuple[str, str]
    side: int


class EstimatesTask(NamedTuple):
    method: str
    moments: list[Pair]
    likelihood: list[Pair]
    rule: EmRule | None
    keep_rows: bool


class Study(NamedTuple):
    layout: tuple[int, list[int]]
    groups: list[Any]
    negbin: list[bool]
    task: PowerTask | EstimatesTask
    critical: tuple[float, list[float]]
    key: bytes
    replicates: int
    part_size: int
    """The replicates that share a random stream. It never depends on the workers."""
    parts: tuple[int, int]

    @classmethod
    def of(
        cls,
        design: Design,
        n_total: int,
        families: list[str],
        task: PowerTask | EstimatesTask,
        alpha: float,
        replicates: int,
        seed: int,
    ) -> "Study":
        groups = design._core(n_total)
        replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
        least_df = math.inf
        if task.method in ("t", "corrected", "homogeneity"):
            least_df = min(size for _, _, size in groups) - 1
        between = len(design.populations) - 1 if task.method == "homogeneity" else 0
        side = task.side if isinstance(task, PowerTask) else 0
        unit = _unit(task)
        size = unit * -(-replicates // (unit * MOST_PARTS))
        return cls(
            design._layout.core,
            groups,
            [family == "negbin" for family in families],
            task,
            _critical(alpha, side, least_df, between),
            _random.key(seed),
            replicates,
            size,
            (0, -(-replicates // size)),
        )

    @property
    def size(self) -> int:
        """The replicates in its parts."""
        return min(self.parts[1] * self.part_size, self.replicates) - self.parts[0] * self.part_size

    def split(self, most: int) -> list["Study"]:
        """At most `most` pieces, each long enough to be worth sending away."""
        parts = self.parts[1]
        count = max(min(most, parts, self.replicates // (32 * _unit(self.task))), 1)
        edges = [parts * piece // count for piece in range(count + 1)]
        return [self._replace(parts=span) for span in itertools.pairwise(edges)]


def _unit(task: PowerTask | EstimatesTask) -> int:
    """The least part. Fits are slow, so theirs are small; EM's lanes need a queue to stay full."""
    if isinstance(task, PowerTask):
        return 128 if task.method == "likelihood-ratio" else 1024
    return 128 if task.likelihood and task.rule is None else 1024


@functools.lru_cache(maxsize=1024)
def _critical(alpha: float, side: int, least_df: float, between: int) -> tuple[float, list[float]]:
    """The critical value of z, t or F as a Chebyshev series in 1/df, from 0 to 1/least_df."""
    if least_df == math.inf:
        return 1.0, [critical_value(alpha, side)]
    # Far from one degree of freedom the quantile is nearly linear, and a few nodes are exact.
    nodes = _NODES if least_df < 200 or between else 6
    angles = (np.arange(nodes) + 0.5) * (np.pi / nodes)
    df = 2 * least_df / (1 + np.cos(angles))
    if between:
        values = special.fdtri(between, np.minimum(df, 1e9), 1 - alpha)
    else:
        values = np.array([critical_value(alpha, side, value) for value in df])
    series = np.cos(np.outer(np.arange(nodes), angles)) @ values * (2 / nodes)
    series[0] /= 2
    return 1 / least_df, series.tolist()
