"""Values by population."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .checks import listing, show
from .errors import InputError
from .types import Label

T_co = TypeVar("T_co", covariant=True)

MAX_POPULATIONS = 1_000


class UnknownLabelError(InputError, KeyError):
    __str__ = InputError.__str__


class Labelled(Mapping[Label, T_co]):
    """A read-only mapping that keeps its order, and says why a key is absent."""

    def __init__(self, items: Iterable[tuple[Label, T_co]], absent: str = "") -> None:
        self._items = dict(items)
        self._absent = absent

    def __getitem__(self, label: Label) -> T_co:
        try:
            return self._items[label]
        except KeyError:
            if isinstance(label, tuple) and crossed(label) in self._items:
                return self._items[crossed(label)]
            message = self._absent or f"there is no {show(label)}; choose from {listing(self)}"
            raise UnknownLabelError(message) from None

    def __iter__(self) -> Iterator[Label]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items))

    def __repr__(self) -> str:
        return repr(self._items)


def tidy(text: str) -> str:
    """Text without the differences that nobody sees."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def crossed(values: Sequence[Label]) -> str:
    """The label of a population that several columns define."""
    return ", ".join(map(str, values))


def key(label: object) -> str:
    """What all spellings of one label share: `1`, `1.0` and `" 1"`, or `"North"` and `"north"`."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    if isinstance(label, tuple):
        label = crossed(label)
    return tidy(str(label)).casefold()


def spoken(label: Label) -> str:
    """A population in a sentence, where a bare number would read as a count."""
    return label if isinstance(label, str) else f"population {label}"


def difference_name(population: str, baseline: str) -> str:
    """With a hyphen, "south = 1 - south = 0" would read as a sum."""
    return f"{population} {'less' if ' = ' in population else '-'} {baseline}"


def position(name: str, label: Label, labels: Sequence[Label]) -> int:
    """Where `label` stands, in its own spelling or else in the only other one."""
    found = [i for i, other in enumerate(labels) if type(other) is type(label) and other == label]
    found = found or [i for i, other in enumerate(labels) if key(other) == key(label)]
    if not found and isinstance(label, int | float | np.number):
        found = [i for i, other in enumerate(labels) if other == label]
    if len(found) != 1:
        raise InputError(f"{name} must be one of {listing(labels)}, not {show(label)}")
    return found[0]


def is_sequence(value: object) -> bool:
    if isinstance(value, (list, tuple, int, float)):
        return isinstance(value, (list, tuple))
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def by_population(name: str, value: Any) -> dict[Label, Any]:
    """A mapping as it is; a sequence, or a single value, labelled 1, 2, ..."""
    if not hasattr(value, "items") and not is_sequence(value):
        return {1: value}
    if not 1 <= len(value) <= MAX_POPULATIONS:
        raise InputError(
            f"{name} has {len(value):,} populations; give from 1 to {MAX_POPULATIONS:,}"
        )
    items = value.items() if hasattr(value, "items") else enumerate(value, 1)
    return {k.item() if isinstance(k, np.generic) else k: item for k, item in items}


def for_each(name: str, value: Any, labels: Sequence[Label]) -> list[Any]:
    """One value for each of `labels`, from one for all, a mapping or a sequence."""
    if hasattr(value, "items"):
        given = by_population(name, value)
        if set(given) != set(labels):
            raise InputError(
                f"{name} has the labels {listing(given)}, but the populations are "
                f"{listing(labels)}; use the same labels in both"
            )
        return [given[label] for label in labels]
    if not is_sequence(value):
        return [value] * len(labels)
    if len(value) != len(labels):
        raise InputError(
            f"{name} has {len(value)} values for {len(labels)} populations; "
            "give one value, or one for each"
        )
    return list(value)
