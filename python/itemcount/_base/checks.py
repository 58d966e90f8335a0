"""Checks on scalar arguments. Each returns a plain Python value, and none lets NaN through."""

import math
import reprlib
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

REJECT_BELOW = 0.01
"""The p-value below which a diagnostic check fails, or a fit gives a warning."""


def show(value: object) -> str:
    """Formats a value for a message."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return repr(value[:80]) if isinstance(value, str) else reprlib.repr(value)


def listing(values: Iterable[object], most: int = 12) -> str:
    """Formats several values for a message, showing at most `most` of them."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(show, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "2,000 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    real = type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))
    if not real or not abs(cast(float, value)) < 1e300:
        raise InputError(f"{name} must be a finite number, not {show(value)}")
    checked = float(cast(float, value))
    if not low <= checked <= high:
        limit = f"at least {low:,.15g}" if checked < low else f"at most {high:,.15g}"
        raise InputError(f"{name} must be {limit}, not {show(value)}")
    return checked


def positive(name: str, value: object, high: float = 1e15) -> float:
    checked = number(name, value, high=high)
    if checked < 1e-15:
        raise InputError(f"{name} must be positive, and at least 1e-15, not {show(value)}")
    return checked


def whole(name: str, value: object, low: float, high: float) -> int:
    checked = number(name, value, low, high)
    if not checked.is_integer():
        raise InputError(f"{name} must be a whole number, not {show(value)}")
    return int(checked)


def proportion(name: str, value: object, *, ends: bool = True) -> float:
    """Checks a number from 0 to 1. If `ends` is false, 0 and 1 themselves are refused."""
    checked = number(name, value)
    if not (0 <= checked <= 1 if ends else 1e-15 <= checked <= 1 - 1e-15):
        hint = f"; for {checked:g}% write {checked / 100:g}" if 1 < checked <= 100 else ""
        span = "from 0 to 1" if ends else "strictly between 0 and 1"
        raise InputError(f"{name} must be a proportion {span}, not {show(value)}{hint}")
    return checked


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {show(value)}")
    return bool(value)


def numbers(name: str, value: object) -> NDArray[Any]:
    """An array of numbers, of any shape."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "iuf" or np.isnan(array).any():
        raise InputError(f"{name} must hold numbers, not {show(value)}")
    return array


def choice[T](name: str, value: T, options: Sequence[object]) -> T:
    if not (isinstance(value, str) or value is None) or value not in options:
        raise InputError(f"{name} must be one of {listing(options)}, not {show(value)}")
    return value


def instance[T](name: str, value: object, kind: type[T], advice: str) -> T:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not {type(value).__name__}; {advice}")
    return value
