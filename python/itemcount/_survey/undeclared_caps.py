"""Checks the largest answers against the declared limits, and looks for an undeclared cap.

A pile is a large number of respondents at the largest answer, with nobody above it in any group.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Floats, Ints
from .._model.counts import CellCounts, Counts
from .._model.layout import Cell, Group, Layout, Question
from .origin import doubts_about_origin

PILE_MIN_PEOPLE, PILE_MIN_SHARE = 15, 0.01
"""With fewer respondents than this at the largest answer, a cap is not suspected."""
CAP_MIN_PEOPLE, CAP_MIN_SHARE = 96, 0.08
"""A pile this large is taken for a cap.

A cap that holds a tenth of 1,200 answers nearly always leaves such a pile.
"""
HIGH_CAP, HIGH_CAP_MIN_SHARE = 5, 0.13
"""From this answer up, even a small pile is taken for a cap.

Most lists are shorter than that, and in a longer list it is rare for every item to apply.
"""
DAYS_IN_A_WEEK = 7
"""Real answers often pile up at 7, and in a small survey it may happen that nobody says 8."""
P_CAP = 1e-4
LIST_LEEWAY = 0.45
"""How much chance may flatten the end of a list's log-frequencies, when the pile is large."""
_PLACEBO = (
    "If the control list had a placebo item, count it in list_length=. The difference in means is "
    "then still valid, but bounds and the binomial families are not"
)


def screen_largest_answers(
    layout: Layout, counts: CellCounts, columns: Sequence[Sequence[str]]
) -> None:
    """Screens the largest answers. Every survey and regression from a user gets this check.

    The `columns` are those that held each question's answers, where they are known.
    """
    _require_within_limits(layout, counts, columns)
    _require_no_pile(layout, counts)


def _require_within_limits(
    layout: Layout, by_cell: CellCounts, columns: Sequence[Sequence[str]]
) -> None:
    for cell, counts in by_cell.items():
        limits, largest = layout.limits_of(cell.question), len(counts.frequencies) - 1
        possible = limits.largest_answer(is_treated=cell.is_treated)
        if possible is not None and largest > possible:
            declared = f"top_code={possible}"
            if limits.top_code is None:
                added = " and the sensitive one" if cell.is_treated else ""
                declared = f"the list of {limits.list_length} neutral items{added}"
            advice = (
                "Check this limit, and check that the groups are not swapped. Declare the answer "
                "with missing= only if it is a missing-value code"
            )
            if doubt := doubts_about_origin(by_cell, columns).get(cell.question.number):
                advice = f"Also, {doubt}"
            elif not cell.is_treated and largest - 1 == limits.list_length:
                advice += f". {_PLACEBO}"
            raise InputError(
                f"{cell.group.name} has an answer of {largest}, which is too large for "
                f"{declared}. {advice}"
            )


def require_some_below_the_cap(layout: Layout, by_cell: CellCounts) -> None:
    for cell in layout.control_cells.values():
        if all_at_the_cap(layout, cell, by_cell[cell]):
            raise InputError(f"{all_at_the_cap_message(cell.group)}. Check top_code=")


def all_at_the_cap_message(group: Group) -> str:
    return (
        f"everyone in {group.name} is at the cap, so the answers say nothing about the prevalence"
    )


def all_at_the_cap(layout: Layout, cell: Cell, counts: Counts) -> bool:
    cap = layout.limits_of(cell.question).top_code
    return cap is not None and counts.size > 0 and not counts.frequencies[:cap].any()


class _Pile(NamedTuple):
    """Some groups whose answers all end at one value."""

    place: str
    pairs: Sequence[Floats]
    """Each pair has the frequencies of a treatment group and of its control group, or zeros."""
    is_natural: bool = False
    """Whether other populations show that the neutral answer ends here and a yes exceeds it."""


def _require_no_pile(layout: Layout, by_cell: CellCounts) -> None:
    # This is a quick exit for the usual case, in which every group has a thin tail.
    at_top = [(int(table.frequencies[-1]), table.size) for table in by_cell.values() if table.size]
    if sum(people for people, _ in at_top) < PILE_MIN_PEOPLE or all(
        people < PILE_MIN_SHARE * size for people, size in at_top
    ):
        return
    for number in {question.number for question in layout.questions}:
        undeclared = {
            cell: counts.frequencies
            for cell, counts in by_cell.items()
            if cell.question.number == number and not any(layout.limits_of(cell.question))
        }
        piles = _piles(layout, undeclared)
        for pile in piles:
            if _is_cap(pile, P_CAP / len(piles)):
                everyone = np.sum(pile.pairs, axis=(0, 1))
                top = len(everyone) - 1
                raise InputError(
                    f"{everyone[top] / everyone.sum():.0%} of the answers{pile.place} are {top}, "
                    "and no answer in any group is larger. If the questionnaire stopped at "
                    f"'{top} or more', a yes adds nothing to that answer, which biases the "
                    f"estimate. In that case, add top_code={top} (--top-code {top}). If the "
                    "question is a list, or the neutral answer cannot be larger, give the largest "
                    "possible neutral answer as list_length= (--list-length)"
                )


def _piles(layout: Layout, frequencies: Mapping[Cell, Ints]) -> list[_Pile]:
    """Each population, and the whole survey, if its groups all stop at the same answer."""
    by_question: dict[Question, tuple[list[Ints], list[Ints]]] = {}
    for cell, table in frequencies.items():
        by_question.setdefault(cell.question, ([], []))[not cell.is_treated].append(table)
    longest = max(map(len, frequencies.values()), default=0)
    longest_control = max(
        (len(t) for cell, t in frequencies.items() if not cell.is_treated), default=0
    )
    piles, pairs = [], []
    for question, (treated, controls) in by_question.items():
        length = max(map(len, (*treated, *controls)))
        pairs.append(np.array([_added(treated, length), _added(controls, length)]))
        if len(by_question) > 1:
            is_natural = length == longest_control == longest - 1
            piles.append(_Pile(f" in {show(question.population)}", pairs[-1:], is_natural))
    if pairs:
        padded = [np.array([_added([table], longest) for table in pair]) for pair in pairs]
        piles.append(_Pile("", padded))
    return [pile for pile in piles if _all_reach_the_top(np.sum(pile.pairs, axis=0))]


def _added(tables: Sequence[Ints], length: int) -> Floats:
    total = np.zeros(length)
    for table in tables:
        total[: len(table)] += table
    return total


def _all_reach_the_top(pair: Floats) -> bool:
    treated, control = pair
    return len(treated) > 1 and bool(treated[-1] and (control[-1] or not control.any()))


def _is_cap(pile: _Pile, pvalue: float) -> bool:
    treated, control = np.sum(pile.pairs, axis=0)
    everyone = treated + control
    top, people, share = len(everyone) - 1, everyone[-1], everyone[-1] / everyone.sum()
    if people < PILE_MIN_PEOPLE or share < PILE_MIN_SHARE:
        return False
    if _chance_of_none_above(pile.pairs) < pvalue:
        return True
    if pile.is_natural or (top == 1 and not control.any()):
        return False
    if people >= CAP_MIN_PEOPLE and share >= CAP_MIN_SHARE:
        # Without a control group, the treated answers to a short list pile up too.
        return bool(control.any()) or not _ends_like_a_list(everyone)
    if top == DAYS_IN_A_WEEK or top < 2:
        return False
    bend, error = _bend(everyone)
    is_high = top >= HIGH_CAP and share >= HIGH_CAP_MIN_SHARE and not pile.place
    return bool(is_high or special.ndtr(-bend / error) < pvalue)


def _chance_of_none_above(pairs: Sequence[Floats]) -> float:
    """The probability that nobody exceeds the top answer if there is no cap.

    Without a cap, a treated respondent with the top neutral answer and a yes would answer one more.
    """
    expected = variance = 0.0
    for pair in pairs:
        sizes, answers = pair.sum(axis=1), np.arange(pair.shape[1])
        if not sizes.all():
            continue
        means = pair @ answers / sizes
        spread = (pair @ answers**2 / sizes - means**2) @ (1 / sizes)
        share, gap = pair[1, -1] / sizes[1], means[0] - means[1]
        expected += sizes[0] * share * gap
        variance += sizes[0] ** 2 * (share**2 * spread + gap**2 * share / sizes[1])
    if variance <= 0:
        return 1.0
    # This is the mean of e^−m, where m is normal around the expected number, and is 0 if negative.
    z, error = expected / math.sqrt(variance), math.sqrt(variance)
    above = math.exp(variance / 2 - expected + special.log_ndtr(z - error)) if error < 1e4 else 0.0
    return float(special.ndtr(-z) + above)


def _bend(frequencies: Floats) -> tuple[float, float]:
    """The second difference of the last three log-frequencies, and its standard error.

    It is negative at the end of a list, where the frequencies fall ever faster. A cap raises it,
    because the top category holds the whole tail.
    """
    last = frequencies[-3:] + 0.5
    return float(np.log(last) @ [1, -2, 1]), math.sqrt([1, 4, 1] @ (1 / last))


def _ends_like_a_list(frequencies: Floats) -> bool:
    """By Newton's inequality, independent items give a bend of at most −log(2J/(J − 1))."""
    items = len(frequencies) - 1
    return _bend(frequencies)[0] < LIST_LEEWAY - math.log(2 * items / (items - 1))
