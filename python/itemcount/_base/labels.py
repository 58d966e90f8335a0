"""The labels of populations and items: how spellings are matched, and arguments given by label."""

import datetime
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .checks import listing, show
from .errors import InputError
from .types import Label

MAX_POPULATIONS = 1_000


class UnknownLabelError(InputError, KeyError):
    __str__ = InputError.__str__


class Labelled[T](Mapping[Label, T]):
    """A read-only mapping that keeps its order, and lists its keys when one is not found."""

    def __init__(
        self,
        items: Iterable[tuple[Label, T]],
        why_empty: str = "",
        lacking: Mapping[Label, str] | None = None,
    ) -> None:
        self._items, self._why_empty = dict(items), why_empty
        self.lacking = lacking or {}
        """The labels that have no entry, each with the reason."""

    def __getitem__(self, label: Label) -> T:
        try:
            return self._items[label]
        except KeyError:
            spelled = crossed_label(label) if isinstance(label, tuple) else label
            if spelled in self._items:
                return self._items[spelled]
            message = self._why_empty or f"there is no {show(label)}; choose from {listing(self)}"
            if spelled in self.lacking:
                message = f"{show(label)} is too small to estimate: {self.lacking[spelled]}"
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
    """The text in one Unicode form, with its white space collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def crossed_label(values: Sequence[Label]) -> str:
    """The label of a population that several columns define."""
    return ", ".join(map(str, values))


def canonical(label: object) -> str:
    """A normalised spelling. `1`, `1.0` and `" 1"` agree, and so do `"North"` and `"north"`."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    if isinstance(label, tuple):
        label = crossed_label(label)
    if isinstance(label, datetime.datetime):
        label = str(label).removesuffix(" 00:00:00")
    return tidy(str(label)).casefold()


def display_name(label: Label) -> str:
    """A population's name for a sentence. A number gets a prefix, so as not to read as a count."""
    return label if isinstance(label, str) else f"population {label}"


def item_name(item: Label) -> str:
    """A sensitive item's name for a sentence."""
    return item if isinstance(item, str) and not item.isdigit() else f"item {item}"


def difference_name(population: str, baseline: str) -> str:
    """The name of a difference. A name such as "south = 1" is joined by a word, not a sign."""
    if " = " not in population:
        return f"{population} - {baseline}"
    if ", " in population:
        return f"({population}) minus ({baseline})"
    return f"{population} minus {baseline}"


def position(name: str, label: Label, labels: Sequence[Label]) -> int:
    """The position of `label`. An exact match is preferred to one in another spelling."""
    if type(label) in (str, int) and label in labels:
        first = labels.index(label)
        if type(labels[first]) is type(label):
            return first
    matches = [i for i, other in enumerate(labels) if type(other) is type(label) and other == label]
    matches = matches or [
        i for i, other in enumerate(labels) if canonical(other) == canonical(label)
    ]
    if not matches and isinstance(label, int | float | np.number):
        matches = [i for i, other in enumerate(labels) if other == label]
    if len(matches) != 1:
        raise InputError(f"{name} must be one of {listing(labels)}, not {show(label)}")
    return matches[0]


def matching_label(name: str, label: Label, labels: Sequence[Label]) -> Label:
    """The one of `labels` that the user means by `label`."""
    return labels[position(name, label, labels)]


def choose_two(
    name: str, labels: Sequence[Label], chosen: Label, baseline: Label
) -> tuple[Label, Label]:
    """The label to compare and its baseline. By default they are the second and the first."""
    compared = None if chosen is None else position(name, chosen, labels)
    reference = None if baseline is None else position("baseline", baseline, labels)
    if compared is not None and compared == reference:
        raise InputError(
            f"{name} and baseline are both {show(chosen)}. Choose two different ones from "
            f"{listing(labels)}"
        )
    if reference is None:
        reference = 1 if compared == 0 else 0
    if compared is None:
        compared = 0 if reference == 1 else 1
    return labels[compared], labels[reference]


def is_sequence(value: object) -> bool:
    if isinstance(value, (list, tuple, int, float)):
        return isinstance(value, (list, tuple))
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def by_population(name: str, value: Any) -> dict[Label, Any]:
    """An argument as a dict by population. A sequence or a single value is labelled 1, 2, ..."""
    if not hasattr(value, "items") and not is_sequence(value):
        return {1: value}
    if not 1 <= len(value) <= MAX_POPULATIONS:
        raise InputError(
            f"{name} has {len(value):,} populations, but it must have from 1 to {MAX_POPULATIONS:,}"
        )
    items = value.items() if hasattr(value, "items") else enumerate(value, 1)
    return {k.item() if isinstance(k, np.generic) else k: item for k, item in items}


def for_each(name: str, value: Any, labels: Sequence[Label]) -> list[Any]:
    """A value for each of `labels`, from a single value, a mapping or a sequence."""
    if hasattr(value, "items"):
        given = by_population(name, value)
        # A crossed population may be named by the tuple of its values.
        given = {
            crossed_label(label) if isinstance(label, tuple) and label not in labels else label: one
            for label, one in given.items()
        }
        if set(given) != set(labels):
            raise InputError(
                f"{name} has the labels {listing(given)}, but the populations are "
                f"{listing(labels)}. Use the same labels in both"
            )
        return [given[label] for label in labels]
    if not is_sequence(value):
        return [value] * len(labels)
    if len(value) != len(labels):
        raise InputError(
            f"{name} has {len(value)} values for {len(labels)} populations. Give one value, or "
            "one for each population"
        )
    return list(value)
