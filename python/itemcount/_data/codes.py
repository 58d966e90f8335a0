"""Telling missing-value codes from real answers. One stray 99 can triple an estimate."""

import re
from collections.abc import Collection, Iterable, Sequence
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


def suspects(values: Sequence[float], *, typed: bool = True, vouched: float = 0) -> list[float]:
    """Those of the sorted, distinct `values` that look like codes.

    A code stands beyond a gap, and the less it looks like one, the wider the gap must be: 3 times
    the largest other value for 96-99 and 996-999, 6 times for 77 and 888, 20 times for any value
    from 100 on. The last two apply only to data that people may have `typed`; simulated samples
    from a long tail would trip them now and then. Values up to `vouched` are known to be real.
    """
    found, largest = [], max(vouched, 1.0)
    for value in values:
        digits = f"{value:.15g}" if value > 3 * largest else ""
        if (
            _NINES.fullmatch(digits)
            or (typed and value > 6 * largest and _REPEATED.fullmatch(digits))
            or (typed and value > 20 * largest and value >= 100)
        ) and value != values[0]:
            found.append(value)
        else:
            largest = max(largest, value)
    return found


def among_measurements(values: ArrayLike, real: Collection[str]) -> list[float]:
    """Codes in a covariate or a label, where other negative values may be real."""
    ordered = np.unique(np.asarray(values, dtype=np.float64))
    # Only the far ends can hold codes, and the values between them are as good as one.
    sizes = np.unique(abs(np.concatenate([ordered[:16], ordered[-16:]])))
    far = suspects(sizes.tolist(), typed=False, vouched=abs(ordered[16:-16]).max(initial=0))
    found = ordered[np.isin(abs(ordered), far)].tolist() if far else []
    if len(ordered) > 2 and ordered[1] >= 0 and _NINES.fullmatch(f"{-ordered[0]:.15g}"):
        found = [float(ordered[0]), *(value for value in found if value > 0)]
    return [value for value in found if key(value) not in real]


def refuse(where: str, codes: Collection[object], way_out: str = "") -> None:
    if codes:
        shown = listing(codes)
        bare = shown.replace("'", "").replace(", ", ",")
        way_out = way_out or (
            f"Declare missing=[{shown}] (--missing={bare}) to leave them out, or, for those that "
            f"are real values, real=[{shown}] (--real={bare})"
        )
        raise InputError(f"{where} holds what looks like a missing-value code: {shown}. {way_out}")
