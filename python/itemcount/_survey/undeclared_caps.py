"""Whether the largest answers are as declared, and whether they stop at a cap that was not."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Floats, Ints
from .._model.counts import CellCounts, Counts
from .._model.layout import Cell, Layout, Question
from .origin import doubts_about_origin

PILE_MIN_PEOPLE, PILE_MIN_SHARE = 15, 0.01
"""With fewer respondents than this at the largest answer, a cap is not suspected."""
CAP_MIN_PEOPLE, CAP_MIN_SHARE = 96, 0.08
"""So large a pile is a cap. A cap that holds a tenth of 1,200 answers nearly always leaves one."""
HIGH_CAP, HIGH_CAP_MIN_SHARE = 5, 0.13
"""From this answer up, even a few people show a cap: lists are shorter, or seldom apply in full."""
DAYS_IN_A_WEEK = 7
"""Answers often pile up at 7 by nature, and in a small survey nobody may happen to say 8."""
P_CAP = 1e-4
LIST_LEEWAY = 0.45
"""By how much chance may flatten the end of a list's log-frequencies, in a pile that large."""
_PLACEBO = (
    "If the control list had a placebo item, count it in list_length=; the difference in means "
    "then holds, but bounds and the binomial families do not"
)


def screen_largest_answers(
    layout: Layout, counts: CellCounts, columns: Sequence[Sequence[str]]
) -> None:
    """The check that all answers from a user get, in a survey and in a regression.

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
                "Check that, and which group is which; declare the answer missing= only if it is "
                "a code"
            )
            if doubt := doubts_about_origin(by_cell, columns).get(cell.question.number):
                advice = f"Also, {doubt}"
            elif not cell.is_treated and largest - 1 == limits.list_length:
                advice += f". {_PLACEBO}"
            raise InputError(
                f"{cell.group.name} has an answer of {largest}, which is past {declared}. {advice}"
            )


def require_some_below_the_cap(layout: Layout, by_cell: CellCounts) -> None:
    for cell in layout.control_cells.values():
        if all_at_the_cap(layout, cell, by_cell[cell]):
            raise InputError(f"everyone in {cell.group.name} is at the cap, which hides all")


def all_at_the_cap(layout: Layout, cell: Cell, counts: Counts) -> bool:
    cap = layout.limits_of(cell.question).top_code
    return cap is not None and counts.size > 0 and not counts.frequencies[:cap].any()


class _Pile(NamedTuple):
    """Some groups whose answers all end at one value."""

    place: str
    pairs: Sequence[Floats]
    """Each has the frequencies of a treatment group and of its control group, which may be zero."""
    is_natural: bool = False
    """Whether the other populations show that the neutral answer ends there, and yeses pass it."""


def _require_no_pile(layout: Layout, by_cell: CellCounts) -> None:
    # Most surveys have a thin tail in every group, which is quickly seen.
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
                    f"and none in any group is larger. If the form stopped at '{top} or more', a "
                    f"yes adds nothing there, which biases the estimate: say top_code={top} "
                    f"(--top-code {top}). If it is a list, or the answer cannot be larger, give "
                    "the largest neutral answer as list_length= (--list-length)"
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
    """Without a cap, every yes with the top neutral answer would have gone one higher."""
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
    # The mean of e^−m, where m is normal about what is expected, and counts as 0 below it.
    z, error = expected / math.sqrt(variance), math.sqrt(variance)
    above = math.exp(variance / 2 - expected + special.log_ndtr(z - error)) if error < 1e4 else 0.0
    return float(special.ndtr(-z) + above)


def _bend(frequencies: Floats) -> tuple[float, float]:
    """The second difference of the last three log-frequencies, and its standard error.

    Towards the end of a list the frequencies fall ever faster, so it is negative. A cap holds the
    whole tail, which raises it.
    """
    last = frequencies[-3:] + 0.5
    return float(np.log(last) @ [1, -2, 1]), math.sqrt([1, 4, 1] @ (1 / last))


def _ends_like_a_list(frequencies: Floats) -> bool:
    """By Newton's inequality, independent items give a bend of at most −log(2J/(J − 1))."""
    items = len(frequencies) - 1
    return _bend(frequencies)[0] < LIST_LEEWAY - math.log(2 * items / (items - 1))
