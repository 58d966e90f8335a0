"""Columns as covariates: measurements, or categories."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import canonical, position
from .._base.types import Flags, Floats, Ints, Label
from .._input import cells
from .._input.categories import categories
from .._input.missing_codes import measurements
from .._input.reader import ColumnReader

MAX_CATEGORIES = 250
MOST_CODES = 10


class Categories(NamedTuple):
    codes: Ints
    labels: tuple[Label, ...]
    is_ordinal: bool = False


type Covariate = Floats | Categories


def read(reader: ColumnReader) -> Covariate:
    """The column as a covariate. A missing measurement is NaN, and a missing category −1."""
    if not _is_measurement(reader):
        if len(reader.distinct().values) > MAX_CATEGORIES:
            raise InputError(
                f"{reader.name} has over {MAX_CATEGORIES} categories; merge some, or leave it out"
            )
        codes, labels = categories(reader)
        return Categories(codes, tuple(labels), reader.column.is_ordinal)
    numbers = measurements(reader)
    if (huge := (abs(numbers) > 1e100) & reader.in_use).any():
        raise reader.error(huge, numbers[huge][0], "a covariate must be a finite number")
    return numbers


def _is_measurement(reader: ColumnReader) -> bool:
    column = reader.column
    if column.values is None and not column.labels:
        return True
    values = reader.distinct().values.values()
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
        return covariate._replace(codes=covariate.codes[rows])
    return covariate[rows]


def take(covariate: Covariate, rows: Ints) -> Covariate:
    """Those rows, without the categories that they lack."""
    if not isinstance(covariate, Categories):
        return covariate.take(rows)
    codes = covariate.codes[rows]
    present = np.bincount(codes, minlength=len(covariate.labels)) > 0
    labels = (label for label, there in zip(covariate.labels, present, strict=True) if there)
    return covariate._replace(codes=(np.cumsum(present) - 1)[codes], labels=tuple(labels))


def levels(name: str, covariate: Covariate) -> Categories:
    """A covariate's few distinct values, as populations."""
    if isinstance(covariate, Categories):
        return covariate
    values, codes = np.unique(covariate, return_inverse=True)
    if len(values) > MAX_CATEGORIES:
        raise InputError(f"{show(name)} has {len(values):,} values, too many to be the populations")
    return Categories(codes, tuple(int(v) if v.is_integer() else v for v in values.tolist()))


def few_values(covariate: Covariate) -> bool:
    """Whether it could be the populations: categories, or up to ten numbers."""
    if isinstance(covariate, Categories):
        return True
    return all(
        np.isfinite(np.unique(part)).sum() <= MOST_CODES for part in (covariate[:1000], covariate)
    )


def read_like(
    readers: Mapping[str, ColumnReader], fitted: Mapping[str, Covariate]
) -> dict[str, Covariate]:
    """New data, in the kinds and categories of the data that were fitted."""
    covariates: dict[str, Covariate] = {}
    for name, reader in readers.items():
        known = fitted[name]
        if isinstance(known, Categories):
            codes, labels = categories(reader._replace(real=known.labels), screened=False)
            unseen = [
                label for label in labels if canonical(label) not in map(canonical, known.labels)
            ]
            if unseen:
                raise InputError(
                    f"{reader.name} holds {listing(unseen)}, but the model knows only "
                    f"{listing(known.labels)}"
                )
            places = np.array([*(position(name, label, known.labels) for label in labels), -1])
            covariates[name] = known._replace(codes=places[codes])
        else:
            covariates[name] = reader.numbers()
        if (blank := is_missing(covariates[name])).any():
            raise reader.error(blank, "", "a prediction needs every covariate")
    return covariates
