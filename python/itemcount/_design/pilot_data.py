"""A pilot's answers to neutral questions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import Floats
from .._input.options import ColumnOptions
from .._input.rows import Rows, left_out_sentence
from .._model.counts import Counts


def read_pilot(data: Any, answer: str, **options: Any) -> tuple[Counts, list[str]]:
    """Reads one column of answers, and returns its counts with any notes on its rows."""
    rows = Rows(data, ColumnOptions(answer=answer, shared=True, **options))
    used = rows.used()
    frequency = None if rows.frequency is None else rows.frequency[used]
    counts = Counts.from_table(np.bincount(rows.answers[used].astype(np.int64), frequency))
    return counts, _pilot_notes(rows)


def read_pilot_columns(
    data: Any, names: Sequence[str], **options: Any
) -> tuple[dict[str, Floats], list[str]]:
    """Reads several columns of answers, with NaN for blanks, and any notes on their rows."""
    by_column = [Rows(data, ColumnOptions(answer=name, shared=True, **options)) for name in names]
    people = np.max(
        [np.bincount(rows.respondents(), minlength=len(rows.in_use)) for rows in by_column], axis=0
    )
    columns, notes = {}, []
    for name, rows in zip(names, by_column, strict=True):
        columns[name] = np.repeat(np.where(rows.in_use, rows.answers, np.nan), people)
        notes += [f"{name}: {note}" for note in _pilot_notes(rows)]
    return columns, notes


def _pilot_notes(rows: Rows) -> list[str]:
    left_out = [entry._replace(group=None) for entry in rows.left_out()]
    return [*left_out_sentence(left_out), *rows.notes]
