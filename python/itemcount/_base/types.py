"""Type names that the whole package shares."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Flags = NDArray[np.bool_]
type Interval = tuple[float, float]

type Label = Hashable
type PerPopulation[T] = T | Sequence[T] | Mapping[Any, T]
type Rng = int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None
