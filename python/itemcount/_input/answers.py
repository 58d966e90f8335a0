"""Columns as counts."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.types import Floats, Ints
from . import cells, codes
from .arrays import fault
from .declared import among
from .reader import Reader
from .screening import held_codes
from .wording import stated_cap, stated_counts

_TOP_CODED = (
    "the answers are top-coded, which biases the estimate, because a yes adds nothing to an answer "
    "in the top category. Export the exact counts, or say top_code={0} (--top-code {0}) for all"
)


class _Counts(NamedTuple):
    """A column of counts, with NaN where they are missing."""

    rows: Ints
    table: Floats
    """The count that each of `rows` stands for."""
    people: Ints | Floats
    """How many gave each."""
    real: list[float]
    """The counts that were declared real."""


def read_answers(
    readers: Sequence[Reader],
    frequency: Floats | None,
    others: Sequence[Reader],
    caps: Collection[float],
) -> list[Floats]:
    """Counts, with NaN for blanks. The columns are one question's, and are screened together.

    A code that was declared for all columns is taken to be meant for these, unless it lies among
    the answers and `others` hold it too.
    """
    found = [_counts(reader, frequency, caps) for reader in readers]
    tally = codes.Tally.of(
        np.concatenate([each.table for each in found]),
        np.concatenate([each.people for each in found]),
    )
    suspects = codes.among_answers(tally, [*caps, *(n for each in found for n in each.real)])
    for reader, (rows, table, *_) in zip(readers, found, strict=True):
        top = tally.values.max(initial=0)
        inside = [code for code in held_codes(reader) if 0 <= code <= top + 1]
        unclear = [code for code in inside if any(code in held_codes(other) for other in others)]
        codes.refuse_unclear(reader.column.name, unclear)
        if any(code in table for code in suspects):
            codes.refuse(reader.name, suspects, codes.declare(suspects))
        for code in np.flatnonzero((table < 0) | (table > _core.MAX_ANSWER)):
            raise reader.error(rows == code, table[code], fault(table[code]))
    return [each.table[each.rows] for each in found]


def _counts(reader: Reader, frequency: Floats | None, caps: Collection[float]) -> _Counts:
    rows, given, times = reader.without(reader.general).distinct()
    mark, table = (
        cells.decimal_mark(reader.column.name, given.values()),
        np.full(len(times), np.nan),
    )
    labels = reader.column.labels
    texts = [value for value in given.values() if isinstance(value, str)]
    stated = stated_counts([*labels.values(), *texts])
    # Where a label states another count than its value, the values are only choice codes.
    choice_codes = any(
        stated[label] != cells.number_of(value, mark)
        for value, label in labels.items()
        if label in stated
    )
    plain = {*stated.values(), *(cells.any_number(v) for v in given.values() if v not in labels)}
    vouched = among(reader.column, list(given.values()), reader.real)
    for (code, value), real in zip(given.items(), vouched, strict=True):
        text, number = labels.get(value, value), cells.number_of(value, mark)
        cap = stated_cap(text, plain) if isinstance(text, str) and text not in stated else None
        if cap is not None and {cap} == set(caps):
            number = float(cap)
        elif isinstance(text, str) and cells.TOP_CODED.search(text):
            raise reader.error(rows == code, text, _TOP_CODED.format(cap or "N"))
        elif isinstance(text, str) and cells.NON_RESPONSE.search(text):
            if not real or number is None:
                raise reader.error(rows == code, text, reader.unreadable(text, "count"))
        elif isinstance(text, str) and text in stated:
            number = stated[text]
        elif number is None or value in labels or choice_codes:
            reason = reader.unreadable(text, "count")
            if cap is not None:
                reason += f". If it means {cap} or more, say top_code={cap} (--top-code {cap})"
            raise reader.error(rows == code, text, reason)
        if not number.is_integer():
            raise reader.error(rows == code, value, fault(number))
        table[code] = number
    if frequency is not None:
        times = np.bincount(rows, np.where(reader.in_use, frequency, 0), len(times))
    return _Counts(rows, table, times, table[list(given)][vouched].tolist())
