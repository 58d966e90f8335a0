"""Reads a column as categories, as identifiers, or as the arms of the experiment."""

import re
from collections.abc import Sequence

import numpy as np

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import canonical, tidy
from .._base.types import Floats, Ints, Label
from . import cells, missing_codes
from .columns import among, named
from .missing_codes import general_codes_in, refuse_outlying_codes, without_codes
from .reader import ColumnReader

BLANK, OTHER = -1, -2


def categories(reader: ColumnReader, *, screened: bool = True) -> tuple[Ints, list[Label]]:
    """Each row's position among the labels (−1 for a blank), and the labels in order.

    Different spellings of one label are merged.
    """
    rows, values, people = reader.distinct()
    if screened:
        values = without_codes(reader, values, people)
        _require_clear_na(reader, rows, values)
    names = _names(reader, values)
    spelling: dict[str, int] = {}
    for code in sorted(names, key=lambda code: (-people[code], str(names[code]))):
        spelling.setdefault(canonical(names[code]), code)
    if reader.column.ordered:
        order = sorted(spelling.values())
    else:
        sort_values = values if reader.column.labels else names
        order = sorted(spelling.values(), key=lambda code: cells.rank(sort_values[code]))
    place = {canonical(names[code]): index for index, code in enumerate(order)}
    table = np.full(len(people), -1)
    table[list(names)] = [place[canonical(name)] for name in names.values()]
    return table[rows], [names[code] for code in order]


def identifiers(reader: ColumnReader) -> Ints:
    """An integer for each row, which is equal for equal values and −1 for a blank.

    There may be as many distinct values as rows.
    """
    rows, values = reader.column.coded()
    if general_codes_in(reader):
        refuse_outlying_codes(reader, np.array([*map(cells.any_number, values)], np.float64)[rows])
    if reader.column.values is None:
        return np.where(rows == len(values) - 1, -1, rows)
    rows, in_use, people = reader.distinct()
    index: dict[str, int] = {}
    table = np.full(len(people), -1)
    table[list(in_use)] = [
        index.setdefault(canonical(name), len(index)) for name in _names(reader, in_use).values()
    ]
    identifier: Ints = table[rows]
    return identifier


def read_arms(reader: ColumnReader, chosen: Sequence[object]) -> Ints:
    """Each row's arm, or `BLANK` or `OTHER` if the row has none.

    An arm is recognised by the value that the user has `chosen` for it. If the user chose none, it
    is recognised by a usual word, such as "control" or "treated".
    """
    words = (cells.CONTROL, cells.TREATED)
    rows, distinct, people = reader.without(reader.general_codes).distinct()
    labels, values = reader.column.labels, list(distinct.values())
    shown = listing(sorted(set(_names(reader, distinct).values()), key=cells.rank))
    # A label takes precedence over its code, because 1 may be labelled "control".
    by_label = [labels.get(value) for value in values]
    labels_name_arms = bool(labels) and named(by_label, [*words[0], *words[1]]).any()
    arm_of_value = np.full(len(values), OTHER)
    for arm in sorted(range(len(chosen)), key=lambda arm: chosen[arm] is not None):
        if chosen[arm] is None and arm < 2:
            arm_of_value[named(by_label if labels_name_arms else values, words[arm])] = arm
        elif (matches := among(reader.column, values, [chosen[arm]])).any():
            arm_of_value[matches] = arm
        else:
            raise InputError(
                f"{reader.name} has no {show(chosen[arm])}. Choose from its values, which are "
                f"{shown}"
            )
    others = {cells.spelling(values[i]) for i in np.flatnonzero(arm_of_value == OTHER)}
    absent = [arm for arm in range(len(chosen)) if arm not in arm_of_value]
    any_chosen = any(value is not None for value in chosen)
    if len(absent) == len(others) == 1 and any_chosen:
        arm_of_value[arm_of_value == OTHER] = absent[0]
    elif others and (absent or not any_chosen):
        raise InputError(
            f"{reader.name} holds {shown}. Say which values mark the groups with treated_value= "
            "and control_value= (--treated-value, --control-value)"
        )
    table = np.full(len(people), BLANK)
    table[list(distinct)] = arm_of_value
    arms: Ints = table[rows]
    return arms


def read_yes_or_no(reader: ColumnReader) -> Floats:
    """The answers to a direct question: 1 for yes, 0 for no, and NaN for a blank."""
    rows, values, people = reader.without(reader.general_codes).distinct()
    labels = reader.column.labels
    if 0 in values.values() and all(cells.yes_or_no(labels.get(n)) in (..., n) for n in (0, 1)):
        # The labels are consistent with 0 for no and 1 for yes, so the codes can be used.
        labels = {value: label for value, label in labels.items() if value not in (0, 1)}
    codes = sorted(values, key=lambda code: cells.rank(values[code]))
    said = [labels.get(values[code], values[code]) for code in codes]
    is_yes, is_no = named(said, cells.YES), named(said, cells.NO)
    if unclear := {codes[i]: said[i] for i in np.flatnonzero(~is_yes & ~is_no)}:
        rule = "A direct question must hold 1 for yes and 0 for no."
        spelled = {*map(cells.spelling, said)}
        if spelled >= {"1", "2"} and "0" not in spelled:
            rule += " The suggestion below assumes that 1 is yes and 2 is no."
            raise reader.unclear(rows, unclear, rule, _two_as_no)
        raise reader.unclear(rows, unclear, rule, cells.yes_or_no)
    table = np.full(len(people), np.nan)
    table[codes] = is_yes
    answers: Floats = table[rows]
    return answers


def _two_as_no(value: object) -> object:
    return 0 if cells.spelling(value) == "2" else cells.evident_meaning(value)


def _names(reader: ColumnReader, values: dict[int, object]) -> dict[int, Label]:
    def name(value: object) -> Label:
        value = reader.column.labels.get(value, value)
        if isinstance(value, float) and value.is_integer():
            return int(value)
        return tidy(cells.unquoted(value)) if isinstance(value, str) else value

    names = {code: name(value) for code, value in values.items()}
    if reader.from_text:
        numbers = {code: _whole(value) for code, value in names.items()}
        # "1" and "1.0" are one label, but "01" is a code whose zero matters.
        if None not in numbers.values():
            return dict(numbers)
    return names


def _require_clear_na(reader: ColumnReader, rows: Ints, values: dict[int, object]) -> None:
    """Refuses an undeclared "NA" among codes such as "EU", where it may mean North America."""
    short = (isinstance(v, str) and v.isupper() and len(v) <= 5 for v in values.values())
    if values and all(short):
        for code, value in enumerate(reader.column.values or ()):
            if code not in values and value == "NA" and (rows[reader.in_use] == code).any():
                raise InputError(
                    f"{reader.name} holds a value that may be real, or may be a missing-value "
                    f"code: 'NA'. {missing_codes.how_to_declare(['NA'], reader.column.name)}"
                )


def _whole(name: Label) -> int | None:
    text = cells.spelling(name)
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,28}", text) else None
