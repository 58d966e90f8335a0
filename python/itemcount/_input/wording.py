"""The counts that words state: "2 items", "2-mal"."""

import re
from collections.abc import Collection, Iterable

from .._base.labels import key
from .cells import NON_RESPONSE, TOP_CODED

_ONE_NUMBER = re.compile(r"([^\d<>≤≥.,−-]*)([0-9]{1,6})(\D*)")
_ABOVE = re.compile(r">(?!=)|\b(more than|over)\s+\d", re.IGNORECASE)


def stated_counts(texts: Iterable[str]) -> dict[str, float]:
    """Those of one column's `texts` that state a count for certain.

    Each holds one whole number, and is worded as another is. A lone wording may be a cap, such as
    "5 oder mehr", or no answer at all. Only a zero may be lone, or a singular that begins as the
    plural does.
    """
    counts, wordings = {}, {}
    for text in texts:
        if (match := _ONE_NUMBER.fullmatch(text)) and not TOP_CODED.search(text):
            counts[text], wordings[text] = float(match[2]), key(f"{match[1]}#{match[3]}")
    stated_by: dict[str, set[float]] = {}
    for text, wording in wordings.items():
        stated_by.setdefault(wording, set()).add(counts[text])
    usual = {wording for wording, stated in stated_by.items() if len(stated) > 1}
    beginnings = {wording[:4] for wording in usual}
    return {
        text: counts[text]
        for text, wording in wordings.items()
        if wording in usual
        or wording == "#"
        or counts[text] == 0
        or (counts[text] == 1 and wording[:4] in beginnings)
    }


def stated_cap(text: str, others: Collection[float | None]) -> int | None:
    """The least answer that a top such as "5+" or "5 oder mehr" would stand for.

    In words that we do not know, a number that the `others` have too may mean "more than".
    """
    numbers = re.findall(r"[0-9]{1,6}", text)
    if len(numbers) != 1 or NON_RESPONSE.search(text):
        return None
    number = int(numbers[0])
    if TOP_CODED.search(text):
        return number + bool(_ABOVE.search(text))
    return None if number in others else number
