"""Converts the `rng` argument (see SPEC 7) to the core's 256-bit keys."""

import numpy as np

from .checks import show
from .errors import InputError
from .types import Rng

_KEYS = 2**256
"""A seed between this number and twice this number encodes a whole key, drawn from a generator."""


def generator(rng: Rng) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except TypeError, ValueError:
        raise InputError(
            f"rng must be None, a non-negative integer or a NumPy Generator, not {show(rng)}"
        ) from None


def key(rng: Rng) -> bytes:
    """The key of the core's generator."""
    if isinstance(rng, int) and rng // _KEYS == 1:
        return (rng - _KEYS).to_bytes(32)
    return generator(rng).bit_generator.random_raw(4).astype("<u8").tobytes()


def seeds(rng: Rng, count: int) -> list[int]:
    """Seeds of at most 15 digits, which JSON and spreadsheets store exactly."""
    drawn: list[int] = generator(rng).integers(10**15, size=count).tolist()
    return drawn


def seed(rng: Rng) -> int:
    """An integer that repeats the run when it is passed as `rng`."""
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    return seeds(None, 1)[0] if rng is None else _KEYS + int.from_bytes(key(rng))
