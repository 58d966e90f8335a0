"""Missing-value codes in the columns that are not answers."""

from collections.abc import Sequence

import numpy as np

from .._base.checks import show
from .._base.types import Floats, Ints
from . import cells, missing_codes
from .columns import rows_with
from .reader import ColumnReader


def measurements(reader: ColumnReader) -> Floats:
    """The column as numbers, with NaN for blanks and for declared codes."""
    numbers = reader.numbers()
    held = numbers if reader.in_use.all() else numbers[reader.in_use]
    # Most measurements hold nothing suspect, which is found out without sorting them.
    labels, whole = reader.column.labels, _tally(held[held == held.round()]).values
    ends = [*whole[: missing_codes.VALUES_AT_AN_END], *whole[-missing_codes.VALUES_AT_AN_END :]]
    if (
        not labels
        and not general_codes_in(reader)
        and not any(map(missing_codes.could_be_code, ends))
    ):
        return numbers
    tally = _tally(held)
    unanswered = [v for v in labels if cells.NON_RESPONSE.search(labels[v]) and v in tally.values]
    declared = _codes(reader, tally, [*missing_codes.among_measurements(tally), *unanswered])
    return np.where(np.isin(numbers, declared), np.nan, numbers)


def refuse_outlying_codes(reader: ColumnReader, numbers: Floats) -> None:
    """Refuses a declared code in a column such as the weights, if it lies far from the others."""
    if declared := general_codes_in(reader):
        evident = missing_codes.among_measurements(_tally(numbers[reader.in_use]), declared)
        for code in set(evident).intersection(declared):
            reason = (
                "it is declared missing, but every respondent needs a value here; fill it in, "
                f"filter the row out, or add real={{{show(reader.column.name)}: [{show(code)}]}}"
            )
            raise reader.error(numbers == code, code, reason)


def without_codes(
    reader: ColumnReader, values: dict[int, object], frequency: Ints
) -> dict[int, object]:
    """The categories that are not codes.

    A category may have any number of people, so only its value can show that it is a code.
    """
    numbers = np.array([cells.any_number(value) for value in values.values()], dtype=np.float64)
    numbers[np.isinf(numbers)] = np.nan
    labels = [reader.column.labels.get(value) for value in values.values()]
    bare = missing_codes.Tally.from_counts(numbers, np.array([label is None for label in labels]))
    evident = missing_codes.among_measurements(bare._replace(counts=np.ones(len(bare.values))))
    # "Don't know" may be a category, unless its code was declared.
    unanswered = [bool(label and cells.NON_RESPONSE.search(label)) for label in labels]
    evident += [
        code for code in numbers[np.array(unanswered, bool)] if code in reader.general_codes
    ]
    declared = _codes(
        reader, missing_codes.Tally.from_counts(numbers, frequency[list(values)]), evident
    )
    return {c: v for (c, v), n in zip(values.items(), numbers, strict=True) if n not in declared}


def general_codes_in(reader: ColumnReader) -> list[float]:
    """The codes that were declared for all columns and occur in this one."""
    return [
        code
        for code in reader.general_codes
        if rows_with(reader.column, [code])[reader.in_use].any()
    ]


def _codes(
    reader: ColumnReader, tally: missing_codes.Tally, evident: Sequence[float]
) -> list[float]:
    """The declared codes among some numbers. Any doubt about a code is refused.

    The `evident` codes must have been declared, as missing or as real. And a code that was
    declared for all columns must look like one in this column: 99 may be an age.
    """
    declared = [code for code in reader.general_codes if code in tally.values]
    real = set(map(cells.any_number, reader.real))
    undeclared = sorted(set(evident).difference(declared, real))
    missing_codes.refuse(
        reader.name, undeclared, missing_codes.declare(undeclared, reader.column.name)
    )
    if not declared or len(declared) == len(tally.values):
        return declared
    apart = [*evident, *missing_codes.among_measurements(tally, declared)]
    missing_codes.refuse_unclear(
        reader.column.name, [code for code in declared if code not in apart]
    )
    return declared


def _tally(numbers: Floats) -> missing_codes.Tally:
    return missing_codes.Tally(*np.unique(numbers[np.isfinite(numbers)], return_counts=True))
