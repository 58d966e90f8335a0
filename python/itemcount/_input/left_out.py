"""Rows that are not analysed, and the sentence that counts them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._base.checks import counted
from .._base.labels import spoken
from .._base.types import Label


class LeftOut(NamedTuple):
    """Rows that are not analysed. The population or the group is None where it is unknown."""

    population: Label
    group: str | None
    reason: str
    rows: int


def left_out_sentence(
    left_out: Sequence[LeftOut], name: Callable[[Label], str] = spoken
) -> list[str]:
    """One sentence, or none if every row is used."""
    parts = []
    for population, group, reason, rows in left_out:
        place = " ".join(name(word) for word in (population, group) if word is not None)
        parts.append(f"{rows:,} in {place} ({reason})" if place else f"{rows:,} ({reason})")
    total = sum(entry.rows for entry in left_out)
    return [f"{counted(total, 'row')} left out: {'; '.join(parts)}."] if total else []
