"""A column as answers, as measurements, as categories or as yes and no.

Only the rows still in use are judged: what an excluded row holds is nobody's concern.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._checks import listing, show
from .._errors import InputError
from .._labels import key, tidy
from .._types import Flags, Floats, Ints, Label
from . import cells, codes
from .arrays import fault
from .columns import Column
from .wording import stated_counts


class Reader(NamedTuple):
    """A column, with what the user declared about it."""

    column: Column
    in_use: Flags
    missing: Collection[str]
    real: Collection[str]
    locate: Callable[[int], str]
    from_text: bool

    @property
    def name(self) -> str:
        return f"column {show(self.column.name)}"

    def error(self, rows: Flags, value: object, reason: str) -> InputError:
        place = self.locate(int(np.argmax(rows & self.in_use)))
        return InputError(f"{self.name} holds {show(value)} ({place}): {reason}")

    def declared(self, value: object, keys: Collection[str]) -> bool:
        return bool(keys) and not cells.spellings(value, self.column.labels).isdisjoint(keys)

    def distinct(self) -> tuple[Ints, dict[int, object], int]:
        """Each row's code; by code, the values in use and not missing; and the number of codes."""
        rows, values = self.column.coded()
        used = np.flatnonzero(np.bincount(rows[self.in_use], minlength=len(values))).tolist()
        given = {
            code: values[code]
            for code in used
            if (not cells.is_blank(values[code]) or self.declared(values[code], self.real))
            and not self.declared(values[code], self.missing)
        }
        return rows, given, len(values)

    def numbers(self) -> Floats:
        """Measurements, with NaN where they are missing."""
        if self.column.values is None and not self.missing:
            return self.column.data.astype(np.float64, copy=False)
        rows, given, count = self.distinct()
        mark, table = cells.decimal_mark(self.column.name, given.values()), np.full(count, np.nan)
        for code, value in given.items():
            table[code] = number = cells.number_of(value, mark)
            if number is None:
                raise self.error(rows == code, value, self._unreadable(value, "number"))
        return table[rows]

    def answers(self) -> Floats:
        """Counts, with NaN where they are missing."""
        rows, given, count = self.distinct()
        mark, table = cells.decimal_mark(self.column.name, given.values()), np.full(count, np.nan)
        labels = self.column.labels
        texts = [value for value in given.values() if isinstance(value, str)]
        stated = stated_counts([*labels.values(), *texts])
        # Where a label states another count than its value, the values are only choice codes.
        choice_codes = any(
            stated[label] != cells.number_of(value, mark)
            for value, label in labels.items()
            if label in stated
        )
        doubtful = {}
        for code, value in given.items():
            text = self.column.labels.get(value, value)
            real = self.declared(value, self.real)
            if isinstance(text, str) and cells.TOP_CODED.search(text):
                raise self.error(rows == code, text, _TOP_CODED)
            unanswered = isinstance(text, str) and cells.NON_RESPONSE.search(text)
            number = cells.number_of(value, mark)
            if isinstance(text, str) and text in stated and not unanswered:
                number = stated[text]
            elif number is None or (not unanswered and (value in labels or choice_codes)):
                raise self.error(rows == code, text, self._unreadable(text, "count"))
            if (
                math.isinf(number)
                or not number.is_integer()
                or (real and not 0 <= number <= _core.MAX_ANSWER)
            ):
                raise self.error(rows == code, value, fault(number))
            table[code] = number
            if not real:
                doubtful[number] = number < 0 or unanswered
        possible = np.unique(table[table >= 0]).tolist()
        vouched = max((number for number in possible if number not in doubtful), default=0)
        far = codes.suspects(possible, vouched=vouched)
        times = np.bincount(rows[self.in_use], minlength=count)
        far += codes.heaped(
            {n: int(times[table == n].sum()) for n in possible[:11] if n not in far}
        )
        codes.refuse(self.name, [n for n in sorted(doubtful) if doubtful[n] or n in far])
        if possible and possible[-1] > _core.MAX_ANSWER:
            raise self.error(table[rows] == possible[-1], possible[-1], fault(possible[-1]))
        return table[rows]

    def categories(self, *, screened: bool = True) -> tuple[Ints, list[Label]]:
        """Each row's position in the ordered labels, or −1. Spellings of one label are merged."""
        rows, given, count = self.distinct()
        names = self._names(given)
        if screened:
            self._screen(rows, names)
        frequency = np.bincount(rows, minlength=count)
        spelling: dict[str, int] = {}
        for code in sorted(names, key=lambda code: (-frequency[code], str(names[code]))):
            spelling.setdefault(key(names[code]), code)
        if self.column.ordered:
            order = sorted(spelling.values())
        else:
            by = given if self.column.labels else names
            order = sorted(spelling.values(), key=lambda code: _rank(by[code]))
        place = {key(names[code]): index for index, code in enumerate(order)}
        table = np.full(count, -1)
        table[list(names)] = [place[key(name)] for name in names.values()]
        return table[rows], [names[code] for code in order]

    def identifiers(self) -> Ints:
        """Equal numbers for equal values, or −1. There may be as many values as rows."""
        if self.column.values is None:
            rows, values = self.column.coded()
            return np.where(rows == len(values) - 1, -1, rows)
        rows, given, count = self.distinct()
        index: dict[str, int] = {}
        table = np.full(count, -1)
        table[list(given)] = [
            index.setdefault(key(name), len(index)) for name in self._names(given).values()
        ]
        return table[rows]

    def sides(
        self, words: Sequence[Collection[str]], chosen: Sequence[object], way_out: str
    ) -> Ints:
        """0 or 1 by each side's `words` or `chosen` value; 2 for others; −1 for blanks."""
        rows, given, count = self.distinct()
        keys = {code: cells.spellings(value, self.column.labels) for code, value in given.items()}
        shown = listing(sorted(set(self._names(given).values()), key=_rank))
        # A label says more than its code: 1 may be labelled "control".
        labelled = {code: {key(self.column.labels.get(value))} for code, value in given.items()}
        worded = any(label.intersection(side) for label in labelled.values() for side in words)
        table = np.full(count, -1)
        table[list(given)] = 2
        for side in sorted((0, 1), key=lambda side: chosen[side] is not None):
            named = chosen[side] is not None
            wanted = cells.spellings(chosen[side], {}) if named else words[side]
            pool = labelled if worded and not named else keys
            matches = [code for code in given if not pool[code].isdisjoint(wanted)]
            if named and not matches:
                raise InputError(f"{self.name} has no {show(chosen[side])}; it holds {shown}")
            table[matches] = side
        others = [code for code in given if table[code] == 2]
        absent = [side for side in (0, 1) if not (table == side).any()]
        if (
            len(absent) == 1
            and chosen[1 - absent[0]] is not None
            and len({min(keys[c]) for c in others}) == 1
        ):
            table[others] = absent[0]
        elif others and (absent or all(value is None for value in chosen)):
            raise InputError(f"{self.name} holds {shown}; {way_out}")
        return table[rows]

    def _unreadable(self, value: object, kind: str) -> str:
        """Only words for no answer are pointed to `missing=`: "None" is an answer."""
        shown, name = show(value), self.column.name
        if isinstance(value, str) and cells.NON_RESPONSE.search(value):
            return (
                f"it is not a number. If it means no answer, declare missing=[{shown}] "
                f"(--missing={shown})"
            )
        flag = show(f"{name}:{value}=N")
        return (
            f"it is not a number that can be read for certain. If it stands for one exact {kind} "
            f"N, say recode={{{show(name)}: {{{shown}: N}}}} (--recode {flag}); "
            "only if the question went unanswered, put None for N (nothing, in --recode)"
        )

    def _names(self, given: dict[int, object]) -> dict[int, Label]:
        def name(value: object) -> Label:
            value = self.column.labels.get(value, value)
            if isinstance(value, float) and value.is_integer():
                return int(value)
            return tidy(cells.unquoted(value)) if isinstance(value, str) else value

        names = {code: name(value) for code, value in given.items()}
        if self.from_text:
            numbers = {code: _whole(value) for code, value in names.items()}
            # "1" and "1.0" are one label, but "01" is a code whose zero matters.
            if None not in numbers.values():
                return dict(numbers)
        return names

    def _screen(self, rows: Ints, names: dict[int, Label]) -> None:
        numbers = [name for name in names.values() if isinstance(name, int)]
        codes.refuse(self.name, codes.among_measurements(numbers, self.real))
        if names and all(
            isinstance(n, str) and n.isupper() and len(n) <= 5 for n in names.values()
        ):
            for code, value in enumerate(self.column.values or ()):
                unclear = code not in names and value == "NA" and "na" not in self.missing
                if unclear and (rows[self.in_use] == code).any():
                    codes.refuse(self.name, ["NA"])


_TOP_CODED = (
    "the answers are top-coded, which biases the estimate, because a yes adds nothing to an answer "
    "in the top category. Export the exact counts"
)


def _whole(name: Label) -> int | None:
    if not isinstance(name, str):
        return name if isinstance(name, int) else None
    whole, _, fraction = name.replace(",", ".").partition(".")
    digits = whole.removeprefix("-")
    plain = digits.isascii() and digits.isdigit() and len(digits) < 30 and str(int(whole)) == whole
    return int(whole) if plain and not fraction.strip("0") else None


def _rank(label: object) -> tuple[float, str]:
    """Numbers in their order, then words in theirs."""
    number = cells.number_of(label, ".")
    return math.inf if number is None else number, key(label)
