"""Type names that the whole package shares."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Interval: TypeAlias = tuple[float, float]

Label: TypeAlias = Hashable
PerPopulation: TypeAlias = T | Sequence[T] | Mapping[Any, T]
Rng: TypeAlias = (
    "int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None"
)
