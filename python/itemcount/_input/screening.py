"""Missing-value codes in the columns that are not answers."""

from collections.abc import Sequence

import numpy as np

from .._base.checks import show
from .._base.types import Floats, Ints
from . import cells, codes
from .declared import rows_with
from .reader import Reader


def measurements(reader: Reader) -> Floats:
    """With NaN for blanks and for codes."""
    numbers = reader.numbers()
    held = numbers if reader.in_use.all() else numbers[reader.in_use]
    # Most measurements hold nothing suspect, which is found out without sorting them.
    labels, whole = reader.column.labels, _tally(held[held == held.round()]).values
    ends = [*whole[: codes.AT_THE_END], *whole[-codes.AT_THE_END :]]
    if not labels and not held_codes(reader) and not any(map(codes.may_be, ends)):
        return numbers
    tally = _tally(held)
    unanswered = [v for v in labels if cells.NON_RESPONSE.search(labels[v]) and v in tally.values]
    found = _codes(reader, tally, [*codes.among_measurements(tally), *unanswered])
    return np.where(np.isin(numbers, found), np.nan, numbers)


def refuse_codes_apart(reader: Reader, numbers: Floats) -> None:
    """A weight or a cluster may well be 99, but not one that stands apart from the others."""
    if declared := held_codes(reader):
        found = codes.among_measurements(_tally(numbers[reader.in_use]), declared)
        for code in set(found).intersection(declared):
            reason = (
                "it is declared missing, but every respondent needs a value here; fill it in, "
                f"filter the row out, or add real={{{show(reader.column.name)}: [{show(code)}]}}"
            )
            raise reader.error(numbers == code, code, reason)


def without_codes(reader: Reader, given: dict[int, object], frequency: Ints) -> dict[int, object]:
    """A category may be of any size, so only its number can show an undeclared code."""
    numbers = np.array([cells.any_number(value) for value in given.values()], dtype=np.float64)
    numbers[np.isinf(numbers)] = np.nan
    labels = [reader.column.labels.get(value) for value in given.values()]
    bare = codes.Tally.of(numbers, np.array([label is None for label in labels]))
    evident = codes.among_measurements(bare._replace(counts=np.ones(len(bare.values))))
    # "Don't know" may be a category, unless its code was declared.
    unanswered = [bool(label and cells.NON_RESPONSE.search(label)) for label in labels]
    evident += [code for code in numbers[np.array(unanswered, bool)] if code in reader.general]
    found = _codes(reader, codes.Tally.of(numbers, frequency[list(given)]), evident)
    return {c: v for (c, v), n in zip(given.items(), numbers, strict=True) if n not in found}


def held_codes(reader: Reader) -> list[float]:
    """The codes that were declared for all columns and occur in this one."""
    return [
        code for code in reader.general if rows_with(reader.column, [code])[reader.in_use].any()
    ]


def _codes(reader: Reader, tally: codes.Tally, evident: Sequence[float]) -> list[float]:
    """The declared codes among some numbers. Any doubt about a code is refused.

    Those that are `evident` must have been declared, missing or real. And a code that was
    declared for all columns must look like one in this column: 99 may be an age.
    """
    declared = [code for code in reader.general if code in tally.values]
    real = set(map(cells.any_number, reader.real))
    undeclared = sorted(set(evident).difference(declared, real))
    codes.refuse(reader.name, undeclared, codes.declare(undeclared, reader.column.name))
    if not declared or len(declared) == len(tally.values):
        return declared
    apart = [*evident, *codes.among_measurements(tally, declared)]
    codes.refuse_unclear(reader.column.name, [code for code in declared if code not in apart])
    return declared


def _tally(numbers: Floats) -> codes.Tally:
    return codes.Tally(*np.unique(numbers[np.isfinite(numbers)], return_counts=True))
