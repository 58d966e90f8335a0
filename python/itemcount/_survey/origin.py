"""Checks that the counts start at zero. Survey software often stores the answer plus one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.checks import counted
from .._input.unclear_values import MOST_LISTED, recode_option
from .._model.counts import CellCounts, Counts

P_ORIGIN = 1e-3


def doubts_about_origin(counts: CellCounts, columns: Sequence[Sequence[str]]) -> dict[int, str]:
    """The questions whose counts seem not to start at 0, by number, each with the reason.

    The `columns` are those that held each question's answers, where they are known.
    """
    by_question: dict[int, list[Counts]] = {}
    for cell, table in counts.items():
        if table.size:
            by_question.setdefault(cell.question.number, []).append(table)
    doubts = {number: _doubt(tables, columns[number - 1]) for number, tables in by_question.items()}
    return {number: doubt for number, doubt in doubts.items() if doubt}


def _doubt(tables: Sequence[Counts], columns: Sequence[str]) -> str:
    if any(table.frequencies[0] for table in tables):
        return ""
    frequencies = np.zeros(max(len(table.frequencies) for table in tables) + 1)
    for table in tables:
        frequencies[: len(table.frequencies)] += table.frequencies
    values = np.flatnonzero(frequencies).tolist()
    lowest = values[0]
    if not lacks_lower_answers(frequencies[lowest], frequencies[lowest + 1]):
        return ""
    advice = f"subtract {lowest} from every answer"
    if columns and len(values) <= MOST_LISTED:
        changes = {value: value - lowest for value in values}
        advice += f" with {recode_option(dict.fromkeys(columns, changes))}"
    return (
        f"nobody answered 0, although {counted(int(frequencies[lowest]), 'respondent')} answered "
        f"{lowest}, so the codes may start at {lowest}. If they do, {advice}. If instead an item "
        "on the list applies to everyone, subtract in the same way, and do not count that item in "
        "list_length="
    )


def lacks_lower_answers(at_lowest: Any, at_next: Any) -> Any:
    """Whether the lowest answer is so frequent that someone should have given the answer below it.

    We extrapolate from the two lowest frequencies as if they came from a list of three items. That
    is conservative, because frequencies fall off faster there than in longer lists or Poisson
    counts.
    """
    expected = at_lowest**2 / (3 * np.maximum(at_lowest, at_next))
    return expected > -math.log(P_ORIGIN)
