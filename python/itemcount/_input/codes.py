"""Telling missing-value codes from real answers. One stray 99 can triple an estimate."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import listing
from .._errors import InputError
from .._labels import key

_NINES = re.compile(r"9+[6-9]")
_REPEATED = re.compile(r"([5-8])\1+")


def several(values: Any) -> list[object]:
    """None, one value or many as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return [value.item() if hasattr(value, "item") else value for value in values]


def suspects(
    values: Sequence[float], *, nines_beyond: float | None = None, vouched: float = 0
) -> list[float]:
    """Those of the sorted, distinct `values` that look like codes.

    A code stands beyond a gap, and the less it looks like one, the wider the gap must be. With
    `nines_beyond` only nines count, above that many times the other values: a long tail would now
    and then trip the other rules. Values up to `vouched` are known to be real.
    """
    typed = nines_beyond is None
    found, largest = [], max(vouched, 1.0)
    for value in values[1:]:
        largest = max(largest, values[0])
        far = (
            value - values[0] > 2.5 * max(largest - values[0], 4)
            if nines_beyond is None
            else value > nines_beyond * largest
        )
        digits = f"{value:.15g}" if far else ""
        if (
            _NINES.fullmatch(digits)
            or (typed and value > 6 * largest and _REPEATED.fullmatch(digits))
            or (typed and value > 20 * largest and value >= 100)
        ):
            found.append(value)
        else:
            largest = max(largest, value)
    return found


def heaped(frequencies: Mapping[float, int]) -> list[float]:
    """An 8 or a 9 that many gave, past a gap that ends all the other answers."""
    below = [value for value in frequencies if value < 8]
    top = [value for value in frequencies if value >= 8]
    apart = below and top and min(top) - max(below) > 2 and max(top) <= 9
    many = sum(frequencies[value] for value in top) >= 5 and len(below) > 2
    return top if apart and many else []


def among_measurements(values: ArrayLike, real: Collection[str]) -> list[float]:
    """Codes in a covariate or a label, where other negative values may be real."""
    ordered = np.unique(np.asarray(values, dtype=np.float64))
    # Only the far ends can hold codes, and the values between them are as good as one.
    sizes = np.unique(abs(np.concatenate([ordered[:16], ordered[-16:]])))
    far = suspects(sizes.tolist(), nines_beyond=3, vouched=abs(ordered[16:-16]).max(initial=0))
    found = set(ordered[np.isin(abs(ordered), far)].tolist() if far else ())
    count = int(ordered.searchsorted(0))
    if count <= 4 and len(ordered) - count > 1:
        # A few negative values below a scale are codes if all of them look so. −1, 0, 1 is a scale.
        usual = (7, 8, 9, *[1] * int(ordered[count] >= 1))
        negative = ordered[:count].tolist()
        if all(-value in usual or _NINES.fullmatch(f"{-value:.15g}") for value in negative):
            found.update(negative)
    return [value for value in sorted(found) if key(value) not in real]


def declared_among(
    where: str, values: ArrayLike, missing: Collection[str], real: Collection[str]
) -> list[float]:
    """The codes among measurements. Any that is not declared `missing` is refused."""
    found = among_measurements(values, real)
    refuse(where, [value for value in found if key(value) not in missing])
    return found


def refuse(where: str, codes: Collection[object], way_out: str = "") -> None:
    if codes:
        shown = listing(codes)
        bare = shown.replace("'", "").replace(", ", ",")
        way_out = way_out or (
            f"Declare missing=[{shown}] (--missing={bare}) to leave them out, or, for those that "
            f"are real values, real=[{shown}] (--real={bare})"
        )
        raise InputError(f"{where} holds what looks like a missing-value code: {shown}. {way_out}")
