"""Telling missing-value codes from real answers. One stray 99 can triple an estimate."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .._checks import listing
from .._errors import InputError
from .._labels import key

_NINES = re.compile(r"9+[6-9]")
_REPEATED = re.compile(r"([5-8])\1+")


def declared(values: Any) -> set[str]:
    """The keys of one value or of several, as `missing` and `real` take them."""
    if values is None:
        return set()
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return set(map(key, values if several else [values]))


def suspects(values: Sequence[float], *, typed: bool = True) -> list[float]:
    """Those of the sorted, distinct `values` that look like codes.

    A code stands beyond a gap, and the less it looks like one, the wider the gap must be: 3 times
    the largest other value for 96-99 and 996-999, 6 times for 77 and 888, 20 times for any value
    from 100 on. The last two apply only to data that people may have `typed`; simulated samples
    from a long tail would trip them now and then.
    """
    found, largest = [], 1.0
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


def refuse(where: str, codes: Collection[object], way_out: str = "") -> None:
    if codes:
        shown = listing(codes)
        bare = shown.replace("'", "").replace(", ", ",")
        way_out = way_out or (
            f"Declare missing=[{shown}] (--missing={bare}) to leave them out, or, for those that "
            f"are real values, real=[{shown}] (--real={bare})"
        )
        raise InputError(f"{where} holds what looks like a missing-value code: {shown}. {way_out}")
