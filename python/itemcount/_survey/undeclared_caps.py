"""Whether the largest answers are as declared, and whether they stop at a cap that was not."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from .._base.checks import show
from .._base.errors import InputError
from .._base.types import Floats
from .._model.counts import Counts
from .._model.layout import Layout

FEWEST = 15
"""Fewer respondents than this at the top are no pile, and nor is a smaller share than the next."""
SLIGHT = 0.01
LARGE, LONG = 0.1, 5
"""So large a share, so high, is a cap: lists are shorter, or seldom apply in full."""
CHANCE = 1e-4


def require_within_limits(layout: Layout, tables: Sequence[Counts]) -> None:
    for index, (cell, counts) in enumerate(zip(layout.cells, tables, strict=True)):
        limits, given = layout.limits_of(cell.question), len(counts._frequencies) - 1
        largest = limits.largest(treated=cell.adds is not None)
        if largest is not None and given > largest:
            declared = f"top_code={largest}"
            if limits.top_code is None:
                added = " and the sensitive one" if cell.adds is not None else ""
                declared = f"the list of {limits.list_length} neutral items{added}"
            raise InputError(
                f"{layout.group_name(index)} has an answer of {given}, which is past {declared}. "
                "Check that, and which group is which; declare the answer missing= only if it is "
                "a code"
            )
        if (
            cell.adds is None
            and limits.top_code
            and 0 < counts.size == counts._frequencies[limits.top_code :].sum()
        ):
            raise InputError(
                f"everyone in {layout.group_name(index)} is at the cap, which hides all"
            )


def require_no_pile(layout: Layout, tables: Sequence[Counts]) -> None:
    """Each treatment group is judged with its control; then those at the largest top together.

    Among many populations some stop at a lower top by chance, and together they would look capped.
    """
    by_top: dict[int, list[Floats]] = {}
    places, largest = [], 0
    for index, cell in enumerate(layout.cells):
        if cell.adds is None or any(layout.limits_of(cell.question)):
            continue
        treated = tables[index]._frequencies
        control = tables[layout.controls.get(cell.question, index)]._frequencies
        largest = max(largest, len(treated) - 1, len(control) - 1)
        if len(treated) == len(control) > 1:
            pair = np.array([treated, control * (cell.question in layout.controls)], np.float64)
            by_top.setdefault(len(treated) - 1, []).append(pair)
            places.append((f" in {show(layout.populations[cell.adds])}", [pair]))
    if len(layout.populations) == 1 and len(places) == 1:
        places = [("", places[0][1])]
    # A control group that several share must not count several times.
    if 2 * len(layout.controls) in (0, len(layout.cells)):
        together = by_top.get(largest, [])
        places += [("", together)] if len(together) > 1 else []
    for place, pairs in places:
        if _is_pile(pairs, CHANCE / len(places)):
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
    if everyone[top] < FEWEST or share < SLIGHT:
        return False
    if top >= LONG and share >= LARGE:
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
