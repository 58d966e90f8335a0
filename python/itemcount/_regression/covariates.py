"""Reading columns as covariates, which are either numeric or categorical."""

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
MAX_POPULATION_CODES = 10


class Categories(NamedTuple):
    codes: Ints
    labels: tuple[Label, ...]
    is_ordinal: bool = False


type Covariate = Floats | Categories


def read(reader: ColumnReader) -> Covariate:
    """Reads a column as a covariate. A missing number becomes NaN, and a missing category −1."""
    if not _is_numeric(reader):
        if len(reader.distinct().values) > MAX_CATEGORIES:
            raise InputError(
                f"{reader.name} has more than {MAX_CATEGORIES} categories; merge some of them, or "
                "leave the column out of the formula"
            )
        codes, labels = categories(reader)
        return Categories(codes, tuple(labels), reader.column.is_ordinal)
    numbers = measurements(reader)
    if (huge := (abs(numbers) > 1e100) & reader.in_use).any():
        raise reader.error(huge, numbers[huge][0], "a covariate must be a finite number")
    return numbers


def _is_numeric(reader: ColumnReader) -> bool:
    column = reader.column
    if column.values is None and not column.labels:
        return True
    values = reader.distinct().values.values()
    if column.ordered or all(value in column.labels for value in values):
        return False
    typed = [value for value in values if reader.from_text or not isinstance(value, str)]
    count = sum(any(cells.number_of(value, mark) is not None for mark in ".,") for value in typed)
    # A column with many numbers and a few words is numeric with some bad cells, rather than
    # categorical with dozens of categories.
    return count == len(values) or count > 10


def is_missing(covariate: Covariate) -> Flags:
    return covariate.codes < 0 if isinstance(covariate, Categories) else np.isnan(covariate)


def is_continuous(covariate: Covariate) -> bool:
    """Whether it is numeric with more than two values, so that a slope differs from categories."""
    if isinstance(covariate, Categories):
        return False
    return bool(((covariate != covariate.min()) & (covariate != covariate.max())).any())


def rows_of(covariate: Covariate, rows: Ints) -> Covariate:
    if isinstance(covariate, Categories):
        return covariate._replace(codes=covariate.codes[rows])
    return covariate[rows]


def take(covariate: Covariate, rows: Ints) -> Covariate:
    """Selects some rows, and drops the categories that do not occur in them."""
    if not isinstance(covariate, Categories):
        return covariate.take(rows)
    codes = covariate.codes[rows]
    present = np.bincount(codes, minlength=len(covariate.labels)) > 0
    labels = (
        label for label, is_present in zip(covariate.labels, present, strict=True) if is_present
    )
    return covariate._replace(codes=(np.cumsum(present) - 1)[codes], labels=tuple(labels))


def levels(name: str, covariate: Covariate) -> Categories:
    """The covariate as a categorical one, with a category for each distinct value."""
    if isinstance(covariate, Categories):
        return covariate
    values, codes = np.unique(covariate, return_inverse=True)
    if len(values) > MAX_CATEGORIES:
        raise InputError(
            f"{show(name)} has {len(values):,} distinct values, too many to be the populations; "
            f"group them into at most {MAX_CATEGORIES} categories"
        )
    return Categories(codes, tuple(int(v) if v.is_integer() else v for v in values.tolist()))


def has_few_values(covariate: Covariate) -> bool:
    """Whether it could identify populations: it is categorical, or has at most ten values."""
    if isinstance(covariate, Categories):
        return True
    return all(
        np.isfinite(np.unique(part)).sum() <= MAX_POPULATION_CODES
        for part in (covariate[:1000], covariate)
    )


def read_like(
    readers: Mapping[str, ColumnReader], fitted: Mapping[str, Covariate]
) -> dict[str, Covariate]:
    """Reads new data with the same types and categories as the data that were fitted."""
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
                    f"{reader.name} holds {listing(unseen)}, but the model was fitted only to "
                    f"{listing(known.labels)}; recode or remove those rows"
                )
            places = np.array([*(position(name, label, known.labels) for label in labels), -1])
            covariates[name] = known._replace(codes=places[codes])
        else:
            covariates[name] = reader.numbers()
        if (blank := is_missing(covariates[name])).any():
            raise reader.error(blank, "", "a prediction needs every covariate")
    return covariates
