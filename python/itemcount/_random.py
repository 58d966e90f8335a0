"""From the `rng` argument (SPEC 7) to the core's 256-bit keys."""

import numpy as np

from ._checks import show
from ._errors import InputError
from ._types import Rng


def generator(rng: Rng) -> "np.random.Generator":
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be None, a non-negative integer or a NumPy Generator, not {show(rng)}"
        ) from None


def key(rng: Rng) -> bytes:
    return generator(rng).bit_generator.random_raw(4).astype("<u8").tobytes()


def seeds(rng: Rng, count: int) -> list[int]:
    """Seeds of at most 15 digits, which survive JSON and spreadsheets."""
    drawn: list[int] = generator(rng).integers(10**15, size=count).tolist()
    return drawn


def seed(rng: Rng) -> int:
    """An integer that repeats the run when it is passed as `rng`."""
    return int(rng) if isinstance(rng, int | np.integer) and rng >= 0 else seeds(rng, 1)[0]
