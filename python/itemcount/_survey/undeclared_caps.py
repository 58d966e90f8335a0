"""Whether the largest answers are as declared, and whether they stop at a cap that was not."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Floats
from .._model.counts import CellCounts
from .._model.layout import Layout

PILE_MIN_PEOPLE, PILE_MIN_SHARE = 15, 0.01
"""With fewer respondents than this at the largest answer, a cap is not suspected."""
CAP_MIN_SHARE, CAP_MIN_ANSWER = 0.1, 5
"""So large a share at so large an answer is a cap: lists are shorter, or seldom apply in full."""
P_CAP = 1e-4


def screen_largest_answers(layout: Layout, counts: CellCounts) -> None:
    """The check that all answers from a user get, in a survey and in a regression."""
    _require_within_limits(layout, counts)
    _require_no_pile(layout, counts)


def _require_within_limits(layout: Layout, by_cell: CellCounts) -> None:
    for cell, counts in by_cell.items():
        limits, largest = layout.limits_of(cell.question), len(counts.frequencies) - 1
        possible = limits.largest_answer(is_treated=cell.is_treated)
        if possible is not None and largest > possible:
            declared = f"top_code={possible}"
            if limits.top_code is None:
                added = " and the sensitive one" if cell.is_treated else ""
                declared = f"the list of {limits.list_length} neutral items{added}"
            raise InputError(
                f"{cell.group.name} has an answer of {largest}, which is past {declared}. "
                "Check that, and which group is which; declare the answer missing= only if it is "
                "a code"
            )
        if (
            not cell.is_treated
            and limits.top_code
            and 0 < counts.size == counts.frequencies[limits.top_code :].sum()
        ):
            raise InputError(f"everyone in {cell.group.name} is at the cap, which hides all")


def _require_no_pile(layout: Layout, by_cell: CellCounts) -> None:
    """Each treatment group is tested with its control, and then all at the largest answer together.

    Among many populations some stop at a lower answer by chance. Together they would look capped.
    """
    by_top: dict[int, list[Floats]] = {}
    places, largest = [], 0
    for cell, counts in by_cell.items():
        if not cell.is_treated or any(layout.limits_of(cell.question)):
            continue
        treated = counts.frequencies
        control = by_cell[layout.control_cells.get(cell.question, cell)].frequencies
        largest = max(largest, len(treated) - 1, len(control) - 1)
        if len(treated) == len(control) > 1:
            pair = np.array([treated, control * layout.has_control], np.float64)
            by_top.setdefault(len(treated) - 1, []).append(pair)
            places.append((f" in {show(cell.group.population)}", [pair]))
    if len(layout.populations) == 1 and len(places) == 1:
        places = [("", places[0][1])]
    # A control group that several share must not count several times.
    if 2 * len(layout.control_cells) in (0, len(layout.cells)):
        together = by_top.get(largest, [])
        places += [("", together)] if len(together) > 1 else []
    for place, pairs in places:
        if _is_pile(pairs, P_CAP / len(places)):
            everyone = np.sum(pairs, axis=(0, 1))
            top = len(everyone) - 1
            raise InputError(
                f"{everyone[top] / everyone.sum():.0%} of the answers{place} are {top}, and none "
                f"in any group is larger. If the form stopped at '{top} or more', a yes adds "
                f"nothing there, which biases the estimate: say top_code={top} (--top-code {top}). "
                "If it is a list, give its neutral items as list_length= (--list-length)"
            )


def _is_pile(pairs: Sequence[Floats], chance: float) -> bool:
    """Each pair has a treatment and a control group's frequencies, which end at the same top."""
    everyone = np.sum(pairs, axis=(0, 1))
    top, share = len(everyone) - 1, everyone[-1] / everyone.sum()
    if everyone[top] < PILE_MIN_PEOPLE or share < PILE_MIN_SHARE:
        return False
    if top >= CAP_MIN_ANSWER and share >= CAP_MIN_SHARE:
        return True
    return min(_chance_of_none_above(pairs), _chance_of_the_rise(everyone)) < chance


def _chance_of_none_above(pairs: Sequence[Floats]) -> float:
    """Without a cap, every yes with the top neutral answer would have gone one higher."""
    expected = variance = 0.0
    for pair in pairs:
        sizes, answers = pair.sum(axis=1), np.arange(pair.shape[1])
        if not sizes.all():
            return 1.0
        means = pair @ answers / sizes
        spread = (pair @ answers**2 / sizes - means**2) @ (1 / sizes)
        share, gap = pair[1, -1] / sizes[1], means[0] - means[1]
        expected += sizes[0] * share * gap
        variance += sizes[0] ** 2 * (share**2 * spread + gap**2 * share / sizes[1])
    # The mean of e^−m, where m is normal about what is expected, and counts as 0 below it.
    z, error = expected / math.sqrt(variance), math.sqrt(variance)
    above = math.exp(variance / 2 - expected + special.log_ndtr(z - error)) if error < 1e4 else 0.0
    return float(special.ndtr(-z) + above)


def _chance_of_the_rise(everyone: Floats) -> float:
    """Towards the end of a list the frequencies fall ever faster. A cap holds the whole tail."""
    if len(everyone) < 3:
        return 1.0
    last = everyone[-3:] + 0.5
    bend = np.log(last) @ [1, -2, 1]
    return float(special.ndtr(-bend / math.sqrt([1, 4, 1] @ (1 / last))))
