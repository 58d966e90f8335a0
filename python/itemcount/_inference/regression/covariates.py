"""Columns as covariates: measurements, or categories."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._checks import listing, show
from ..._errors import InputError
from ..._input import cells, codes
from ..._input.values import Reader
from ..._labels import key, position
from ..._types import Flags, Floats, Ints, Label

MAX_CATEGORIES = 250
MOST_CODES = 10


class Categories(NamedTuple):
    codes: Ints
    labels: tuple[Label, ...]


Covariate: TypeAlias = Floats | Categories


def read(reader: Reader, general: Reader, notes: list[str]) -> Covariate:
    """NaN or −1 where it is missing. `general` also has the codes declared for all columns.

    Such a code counts in a measurement only where it looks like one: 99 may be a real age.
    """
    if not _is_measurement(general):
        if len(general.distinct()[1]) > MAX_CATEGORIES:
            raise InputError(
                f"{reader.name} has over {MAX_CATEGORIES} categories; merge some, or leave it out"
            )
        found, labels = general.categories()
        return Categories(found, tuple(labels))
    words = {code for code in general.missing if cells.number_of(code, ".") is None}
    numbers = reader._replace(missing={*reader.missing, *words}).numbers()
    used = numbers if reader.in_use.all() else numbers[reader.in_use]
    low, high = np.fmin.reduce(used, initial=np.inf), np.fmax.reduce(used, initial=-np.inf)
    if low <= high and max(-low, high) > 1e100:
        raise reader.error(
            abs(numbers) > 1e100,
            low if low < -1e100 else high,
            "a covariate must be a finite number",
        )
    if low <= high and (general.missing or high > 95 or (low < 0 and low.is_integer())):
        held = used[~np.isnan(used)]
        suspects = codes.declared_among(reader.name, held, general.missing, general.real)
        for code in {cells.number_of(code, ".") for code in general.missing} - {None}:
            hit = numbers == code
            if code in suspects or (code == low < 0 and not (used[used != code] < 0).any()):
                numbers = np.where(hit, np.nan, numbers)
            elif hit[reader.in_use].any():
                name = reader.column.name
                notes.append(
                    f"In {reader.name}, {show(code)} is read as a real value. If it is missing "
                    f"there too, declare missing={{{show(name)}: [{show(code)}]}} "
                    f"(--missing={name}:{show(code)})."
                )
    return numbers


def _is_measurement(reader: Reader) -> bool:
    column = reader.column
    if column.values is None and not column.labels:
        return True
    values = reader.distinct()[1].values()
    if column.ordered or all(value in column.labels for value in values):
        return False
    typed = [value for value in values if reader.from_text or not isinstance(value, str)]
    count = sum(any(cells.number_of(value, mark) is not None for mark in ".,") for value in typed)
    # Many numbers and a few words are a measurement with faults, not dozens of categories.
    return count == len(values) or count > 10


def is_missing(covariate: Covariate) -> Flags:
    return covariate.codes < 0 if isinstance(covariate, Categories) else np.isnan(covariate)


def is_measured(covariate: Covariate) -> bool:
    """Whether fitting it as a line differs from fitting it as a category."""
    if isinstance(covariate, Categories):
        return False
    return bool(((covariate != covariate.min()) & (covariate != covariate.max())).any())


def rows_of(covariate: Covariate, rows: Ints) -> Covariate:
    if isinstance(covariate, Categories):
        return Categories(covariate.codes[rows], covariate.labels)
    return covariate[rows]


def take(covariate: Covariate, rows: Ints) -> Covariate:
    """Those rows, without the categories that they lack."""
    if not isinstance(covariate, Categories):
        return covariate.take(rows)
    found = covariate.codes[rows]
    present = np.bincount(found, minlength=len(covariate.labels)) > 0
    labels = (label for label, there in zip(covariate.labels, present, strict=True) if there)
    return Categories((np.cumsum(present) - 1)[found], tuple(labels))


def levels(name: str, covariate: Covariate) -> Categories:
    """A covariate's few distinct values, as populations."""
    if isinstance(covariate, Categories):
        return covariate
    values, found = np.unique(covariate, return_inverse=True)
    if len(values) > MAX_CATEGORIES:
        raise InputError(f"{show(name)} has {len(values):,} values, too many to be the populations")
    return Categories(found, tuple(int(v) if v.is_integer() else v for v in values.tolist()))


def few_values(covariate: Covariate) -> bool:
    """Whether it could be the populations: categories, or up to ten numbers."""
    if isinstance(covariate, Categories):
        return True
    return all(
        np.isfinite(np.unique(part)).sum() <= MOST_CODES for part in (covariate[:1000], covariate)
    )


def read_like(
    readers: Mapping[str, Reader], fitted: Mapping[str, Covariate]
) -> dict[str, Covariate]:
    """New data, in the kinds and categories of the data that were fitted."""
    found: dict[str, Covariate] = {}
    for name, reader in readers.items():
        known = fitted[name]
        if isinstance(known, Categories):
            given, labels = reader._replace(real={key(label) for label in known.labels}).categories(
                screened=False
            )
            unseen = [label for label in labels if key(label) not in map(key, known.labels)]
            if unseen:
                raise InputError(
                    f"{reader.name} holds {listing(unseen)}, but the model knows only "
                    f"{listing(known.labels)}"
                )
            places = np.array([*(position(name, label, known.labels) for label in labels), -1])
            found[name] = Categories(places[given], known.labels)
        else:
            found[name] = reader.numbers()
        if (blank := is_missing(found[name])).any():
            raise reader.error(blank, "", "a prediction needs every covariate")
    return found
