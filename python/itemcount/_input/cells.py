"""Interprets one cell: as a blank, a number as people write it, a label, or a yes or no."""

import math
import re
from collections.abc import Collection, Iterable
from numbers import Number
from typing import Any

from .._base.checks import show
from .._base.errors import InputError
from .._base.labels import canonical

BLANKS = frozenset({"", ".", "na", "n/a", "nan", "null", "<na>"})
"""What programs write for a missing value. "None" is left out, because people use it for zero."""
ERROR = re.compile(r"#(N/?[ADV]|[¡¿]?[A-Z][A-Z/0_]+[!?])")
"""What a spreadsheet shows for a formula that failed, in any language: `#VALUE!`, `#WERT!`."""

_TRUE = "1 true t yes y wahr vrai verdadero vero prawda waar ja oui sí si tak"
_FALSE = "0 false f no n falsch faux falso fałsz onwaar nein non nie nee"
YES, NO = frozenset(_TRUE.split()), frozenset(_FALSE.split())
TREATED = YES | {"treated", "treatment", "treat", "treatment group", "experimental", "sensitive"}
CONTROL = NO | {"control", "control group", "ctrl", "c", "untreated", "neutral", "baseline"}

TOP_CODED = re.compile(
    r"\d\s*\+|^\s*(>|≥)|\b(or|and)\s+(more|over|above|higher|greater)\b"
    r"|\b(more than|at least|over)\s+\d",
    re.IGNORECASE,
)
NON_RESPONSE = re.compile(
    r"(n.?t|not) know|unknown|refus|^missing|no (answer|response)|skip|prefer not|^dk|^n/?a$"
    r"|not (applicable|answered|asked|sure|stated)",
    re.IGNORECASE,
)

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’\u00a0\u202f])\d{3}(?:\1\d{3})*([.,]\d*)?")


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return unquoted(value).casefold() in BLANKS
    return value is None or value != value


def unquoted(text: str) -> str:
    """Strips the quotation marks that remain when a space follows the separator in a text file."""
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def spelling(value: object) -> str:
    """A normalised spelling, by which values are compared.

    The values `1`, "1.0" and "1,0" have the same spelling, and so do `2.5` and "2,5". But "01"
    differs from "1", and "1.10" differs from "1.1".
    """
    if not isinstance(value, str):
        return "" if value is None else canonical(value)
    text = canonical(unquoted(value))
    number = text.replace(",", ".")
    if not _NUMBER.fullmatch(number):
        return text
    return re.sub(r"\.0*$", "", number)


def any_number(value: object) -> float | None:
    """The value as a number, with either decimal mark, or None if it is not a number."""
    return number_of(value, "," if isinstance(value, str) and "," in value else ".")


def decimal_mark(name: str, values: Iterable[object]) -> str:
    """The column's decimal mark. It is a point unless the values show that it is a comma."""
    marks: set[str] = set()
    doubtful = None
    for text in (unquoted(value) for value in values if isinstance(value, str)):
        if "," in text or "." in text:
            readings = [mark for mark in ".," if number_of(text, mark) is not None]
            marks.update(readings if len(readings) == 1 else ())
            doubtful = text if len(readings) == 2 and "," in text else doubtful
    if doubtful and len(marks) != 1:
        raise InputError(
            f"column {show(name)} holds {show(doubtful)}, in which the comma could mark decimals "
            "or thousands. Save the column without thousands separators, or with a decimal point"
        )
    return "," if marks == {","} else "."


def number_of(value: Any, mark: str) -> float | None:
    if not isinstance(value, str):
        real = isinstance(value, Number) and not isinstance(value, complex)
        return float(value if abs(value) < 1e300 else math.inf) if real else None
    text = unquoted(value).replace("−", "-")
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[1] != mark:
        text = text.replace(grouped[1], "")
    if mark == ",":
        text = "" if "." in text else text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def rank(value: object) -> tuple[float, str]:
    """A sort key that puts numbers first in numerical order, and then words alphabetically."""
    number = number_of(value, ".")
    return math.inf if number is None else number, canonical(value)


def evident_meaning(value: object) -> object:
    """None for words that mean no answer, such as "Don't know", and `...` (unknown) otherwise."""
    return None if isinstance(value, str) and NON_RESPONSE.search(value) else ...


def yes_or_no(value: object) -> object:
    """1 or 0 for a text that begins with a yes or a no, and its `evident_meaning` otherwise."""
    first_word = re.split(r"\W+", canonical(value))[0]
    if evident_meaning(value) is None or not first_word.isalpha() or first_word not in YES | NO:
        return evident_meaning(value)
    return int(first_word in YES)


_COUNT_AND_UNIT = re.compile(r"([0-9]{1,6})(|x|(?:[ (-]|[^\0-\x7f]|[a-z]{3})[^\d_]*)")
_ABOVE = re.compile(r">(?!=)|\b(more than|over)\s+\d", re.IGNORECASE)


def stated_counts(texts: Iterable[str]) -> dict[str, float]:
    """The count that each of a column's `texts` states, for the texts that are unambiguous.

    A text is unambiguous if it is a whole number, either alone or with a unit that another count
    also has, as in "2 times" and "3 times". A number that follows letters, as in "A1" or "Option
    1", is a choice code. A wording that occurs only once may be a cap, such as "5 oder mehr", or
    may mean no answer. It is accepted only for a count of 0, or for a count of 1 whose unit begins
    like the plural.
    """
    counts, units = {}, {}
    for text in texts:
        match = _COUNT_AND_UNIT.fullmatch(canonical(unquoted(text)))
        if match and not TOP_CODED.search(text):
            counts[text], units[text] = float(match[1]), match[2]
    stated_by: dict[str, set[float]] = {}
    for text, unit in units.items():
        stated_by.setdefault(unit, set()).add(counts[text])
    usual = {unit for unit, stated in stated_by.items() if len(stated) > 1}
    beginnings = {unit[:3] for unit in usual}
    return {
        text: counts[text]
        for text, unit in units.items()
        if unit in usual
        or not unit
        or (counts[text] == 0 and (usual or len(units) == 1))
        or (counts[text] == 1 and unit[:3] in beginnings)
    }


def stated_cap(text: str, others: Collection[float | None]) -> int | None:
    """The smallest count in a top category such as "5+" or "5 oder mehr", or None if unclear.

    If the wording is not recognised and its number is also among the `others`, the wording may mean
    "more than", so the result is None.
    """
    numbers = re.findall(r"[0-9]{1,6}", text)
    if len(numbers) != 1 or NON_RESPONSE.search(text):
        return None
    number = int(numbers[0])
    if TOP_CODED.search(text):
        return number + bool(_ABOVE.search(text))
    return None if number in others else number
