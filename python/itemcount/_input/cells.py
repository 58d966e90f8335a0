"""What a cell means: a blank, a number as people write it, a label, a yes or a no."""

import math
import re
from collections.abc import Iterable
from numbers import Number
from typing import Any

from .._base.checks import show
from .._base.errors import InputError
from .._base.labels import key

BLANKS = frozenset({"", ".", "na", "n/a", "nan", "null", "<na>"})
"""What programs write for no value. "None" is not among them: people mean zero by it."""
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
    """Without the quotation marks that survive a space after the separator."""
    text = text.strip()
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def spelling(value: object) -> str:
    """What `1`, "1.0" and "1,0" share, or `2.5` and "2,5". "01" is not "1", nor "1.10" "1.1"."""
    if not isinstance(value, str):
        return "" if value is None else key(value)
    text = key(unquoted(value))
    number = text.replace(",", ".")
    if not _NUMBER.fullmatch(number):
        return text
    return re.sub(r"\.0*$", "", number)


def any_number(value: object) -> float | None:
    """The number that it is, with either decimal mark."""
    return number_of(value, "," if isinstance(value, str) and "," in value else ".")


def decimal_mark(name: str, values: Iterable[object]) -> str:
    """A point, unless the column shows that it uses a comma."""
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
            "or thousands; save the column without thousands separators, or with a decimal point"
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
