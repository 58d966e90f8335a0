"""Allows for how respondents were assigned: within blocks, or in shares that differ by stratum."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._base.checks import listing, show
from .._base.core_arguments import Clusters
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints, Label
from .._input.rows import DIRECT
from .._input.sampling_columns import read_identifiers, renumbered
from .._model.layout import Layout
from .populations import MOST_NAMED
from .respondents import Respondents, Selection
from .sampling import blocks_from

BEYOND_CHANCE = ((0.01, 0.4), (0.05, 0.75))
"""Pairs of a p-value and a number of standard errors.

Uneven shares treated are corrected if, for either pair, the shift that they cause has a smaller
p-value and exceeds that many standard errors of the estimate. Smaller shifts cost the intervals
little coverage.
"""
MAX_CHEAP_LOSS, COSTLY_VARIANCE_FACTOR = 0.15, 3
"""If a larger share of people would be dropped, the shift's variance is scaled by the factor."""
LACKS_A_GROUP = "stratum lacks a group"


def within_blocks(
    respondents: Respondents, selection: Selection
) -> tuple[Respondents, dict[Label, str]]:
    """Applies any declared blocks, and gives the reason for each population that they leave out.

    A population is left out if one of its blocks lacks a group. Blocks are normally crossed with
    the populations. The shared design compares the populations directly, so it weights them all to
    the same mix of blocks where the blocks allow that.
    """
    rows, layout = selection.rows, respondents.layout
    column = rows.options.blocks
    if column is None:
        return respondents, {}
    declared = renumbered(read_identifiers(rows, column, "block")[selection.used])
    # One row of each block, from which a message can look up the block's name.
    row_of = np.zeros(declared.max() + 1, np.int64)
    row_of[declared] = selection.used

    def names(blocks: Ints) -> str:
        return listing(rows.values(column, row_of[blocks]))

    if layout.is_shared:
        reasons = _absent_from_blocks(respondents, declared, names)
        if not reasons or (None not in reasons and len(layout.populations) - len(reasons) >= 2):
            # Those who were only asked directly need no block, since they are not compared.
            block = np.where(respondents.group < 0, -1, declared)
            return respondents.with_blocks(blocks_from(block, respondents.group)), reasons
        if not layout.has_control or (respondents.population < 0).any():
            label, reason = next(iter(reasons.items()))
            raise InputError(
                f"{reason}{'' if label is None else f' of {show(label)}'}. The shared design "
                "compares the populations within each block, so every block needs all of them, "
                "and the control group if there is one. Merge blocks, filter this block out, or "
                "leave out blocks="
            )
    block = renumbered(declared * len(layout.populations) + respondents.population)
    blocked, reasons = respondents.with_blocks(blocks_from(block, selection.arm)), {}
    arms = dict(enumerate(rows.options.arms)) | (
        {DIRECT: "direct"} if DIRECT in selection.arm else {}
    )
    for code, arm in reversed(arms.items()):
        needed = {"": selection.arm == code}
        if layout.is_double and code != DIRECT:
            for number, answers in enumerate(respondents.answers.T, 1):
                needed[f" who answered question {number}"] = needed[""] & ~np.isnan(answers)
        for who, members in needed.items():
            lacking = (np.bincount(block, members) == 0)[block]
            for population in np.unique(respondents.population[lacking]).tolist():
                blocks = names(declared[lacking & (respondents.population == population)])
                reason = f"block {blocks} has nobody in the {arm} group{who}"
                reasons.setdefault(layout.populations[population], reason)
    return blocked, reasons


def _absent_from_blocks(
    respondents: Respondents, block: Ints, names: Callable[[Ints], str]
) -> dict[Label, str]:
    """The populations with a group that is not in every block. None stands for a shared control."""
    reasons, every_block = dict[Label, str](), np.arange(block.max() + 1)
    for group, rows in respondents.rows_of.items():
        if (absent := np.setdiff1d(every_block, block[rows])).size:
            reason = f"block {names(absent)} has nobody in {group._replace(population=None).name}"
            reasons.setdefault(group.population, reason)
    return reasons


def refuse_incomplete_blocks(reasons: Mapping[Label, str], layout: Layout) -> None:
    for label, reason in reasons.items():
        whose = f" from {show(label)}" if len(layout.populations) > 1 else ""
        raise InputError(
            f"{reason.replace(' has nobody', f' has nobody{whose}')}, so nothing can be estimated "
            "within it. Merge it with a block that had the same share treated, filter it out, or "
            "use regress with absorb="
        )


def lacks_a_group(block: Ints, group: Ints, answers: Floats) -> Flags:
    """Whether each respondent's block lacks a group, or lacks a group's answers to a question.

    A block of −1 means that the respondent is in no block.
    """
    inside = block >= 0
    block, group = renumbered(block + 1), renumbered(group - group.min())
    groups, blocks = group.max() + 1, block.max() + 1
    lacking = np.zeros(blocks, bool)
    answered: Any = inside & ~np.isnan(answers.T) if answers.ndim == 2 else []
    for members in (inside, *answered):
        cells = np.unique((block * groups + group)[members])
        lacking |= np.bincount(cells // groups, minlength=blocks) < len(np.unique(group[members]))
    result: Flags = inside & lacking[block]
    return result


class WithinStrata(NamedTuple):
    """The decision to estimate some populations within their strata."""

    block: Ints
    """The block of each row of the frame, or −1 if the row's population needs no blocks."""
    note: str

    def applied(self, respondents: Respondents, selection: Selection) -> Respondents:
        return respondents.with_blocks(blocks_from(self.block[selection.used], selection.arm))


def within_strata(
    respondents: Respondents,
    selection: Selection,
    name_of: Callable[[Label], str],
    classes: Ints | None = None,
) -> WithinStrata | None:
    """Uses the strata as blocks where uneven shares treated shift an estimate beyond chance.

    In such a population, a stratum that lacks a group says nothing about the prevalence, so its
    rows are dropped. A regression passes the `classes` for which it fits separate neutral means,
    and the differences between those classes do not count towards the shift.
    """
    rows, sampling, layout = selection.rows, selection.sampling, respondents.layout
    if rows.options.strata is None or rows.options.blocks is not None or sampling is None:
        return None
    assert isinstance(sampling.units, Clusters)
    # If a shared control group has no populations, it is compared with all the treated together.
    is_pooled = bool((respondents.population < 0).any())
    population = np.zeros_like(respondents.population) if is_pooled else respondents.population
    shifts = np.zeros(len(layout.populations))
    for answers in respondents.answers.reshape(len(population), -1).T:
        if classes is not None:
            answers = answers - _means(classes, np.nan_to_num(answers), ~np.isnan(answers))[classes]
        for arm in range(1, len(rows.options.arms)):
            compared = ((selection.arm == 0) | (selection.arm == arm)) & ~np.isnan(answers)
            shift = _shifts_beyond_chance(
                answers[compared],
                selection.arm[compared] == arm,
                sampling.weights[compared],
                sampling.units._replace(cluster=sampling.units.cluster[compared]),
                population[compared],
                len(shifts),
            )
            shifts = np.maximum(shifts, abs(shift))
    if not shifts.any():
        return None
    is_uneven = shifts[population] > 0
    block = sampling.units.stratum[sampling.units.cluster] * len(shifts) + population
    lacking = is_uneven & lacks_a_group(block, selection.arm, respondents.answers)
    lost = _means(population, lacking, sampling.weights)
    if lost.max() > 0.5:
        raise InputError(
            f"the share treated differs between the strata of {show(rows.options.strata)} by more "
            "than chance explains, so the groups are not comparable overall. They cannot be "
            "compared within strata either, because most people are in strata that lack a group. "
            "Merge strata that had the same share treated, and name the merged column with "
            "blocks= (--blocks)"
        )
    by_row = np.full(len(rows.in_use), -1)
    by_row[selection.used[is_uneven]] = block[is_uneven]
    rows.drop(np.isin(np.arange(len(by_row)), selection.used[lacking]), LACKS_A_GROUP)
    place = ""
    if len(layout.populations) > 1 and not is_pooled:
        names = [name_of(layout.populations[index]) for index in np.flatnonzero(shifts)]
        more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
        place = f" in {'; '.join(names[:MOST_NAMED])}{more}"
    note = (
        f"The share treated differs between the strata{place}. That would shift an estimate by up "
        f"to {shifts.max():.3f}, which is more than chance explains. The groups were therefore "
        "compared within strata, as if the strata had been declared with blocks=."
    )
    return WithinStrata(by_row, note)


def _shifts_beyond_chance(
    answers: Floats,
    treated: Flags,
    weights: Floats,
    clusters: Clusters,
    population: Ints,
    count: int,
) -> Floats:
    """How far uneven shares treated shift each population's estimate, or 0 if chance explains it.

    Each respondent is given the mean neutral answer of their stratum. The shift is the difference
    between the two groups' means of those values, and its variance under random assignment is
    known.
    """
    cell = renumbered(population * len(clusters.stratum) + clusters.stratum[clusters.cluster])
    weights = weights / np.bincount(population, weights)[population]

    def total(values: Floats | Flags) -> Floats:
        return np.asarray(np.bincount(population, weights * values, count), np.float64)

    def ratio(numerator: Floats, denominator: Floats) -> Floats:
        return np.divide(numerator, denominator, out=np.zeros(count), where=denominator > 1e-12)

    share, cell_share = total(treated), _means(cell, treated, weights)[cell]
    surplus = treated - cell_share
    within_balance = total(surplus**2)
    neutral = answers - treated * ratio(total(surplus * answers), within_balance)[population]
    neutral -= total(neutral)[population]
    of_stratum, balance = _means(cell, neutral, weights)[cell], share * (1 - share)
    shift = ratio(total(of_stratum * treated), balance) * (within_balance > 1e-12)
    # If whole clusters were assigned, fewer pairs within a cluster are in different groups than
    # individual assignment would give.
    unit = renumbered(population * len(clusters.stratum) + clusters.cluster)
    whole, in_treatment = (np.bincount(unit, w)[unit] for w in (weights, weights * treated))
    mixed = weights @ (~treated * in_treatment)
    by_chance = weights @ (cell_share * (1 - cell_share) * (whole - weights))
    mixing = min(float(mixed / by_chance), 1.0) if by_chance > 1e-12 else 0.0
    assigned_with = mixing * weights + (1 - mixing) * whole
    shift_variance = ratio(total(assigned_with * of_stratum**2), balance)
    residual = (neutral - of_stratum) * surplus
    variance = shift_variance + ratio(total(weights * residual**2), within_balance**2)
    # The neutral answers were derived with an estimated prevalence, whose error matters in small
    # strata.
    kept, by_unit = ratio(within_balance, balance), np.bincount(unit, weights * residual)[unit]
    shift_variance += (1 - kept) ** 2 * ratio(total(by_unit * residual), within_balance**2 * kept)
    # That error also hides real shifts, so the threshold is lowered. It is raised instead where
    # many people would be dropped, as when few clusters are assigned in each stratum.
    is_costly = total(cell_share * (1 - cell_share) == 0) > MAX_CHEAP_LOSS
    shift_variance *= np.where(is_costly, COSTLY_VARIANCE_FACTOR, np.maximum(kept**3, 0.5))
    is_beyond = _is_beyond_chance(shift, shift_variance, variance)
    # Small shifts in the same direction add up in the overall prevalence.
    rest = np.bincount(population, minlength=count) * ~is_beyond
    if _is_beyond_chance(rest @ shift, rest**2 @ shift_variance, rest**2 @ variance):
        return shift
    return np.where(is_beyond, shift, 0.0)


def _is_beyond_chance(shift: Any, shift_variance: Any, estimate_variance: Any) -> Any:
    least = (
        np.maximum(special.ndtri(pvalue / 2) ** 2 * shift_variance, errors**2 * estimate_variance)
        for pvalue, errors in BEYOND_CHANCE
    )
    return shift**2 > np.minimum(*least) + 1e-20


def _means(codes: Ints, values: Floats | Flags, weights: Floats | Flags) -> Floats:
    totals = np.bincount(codes, weights)
    means: Floats = np.bincount(codes, weights * values) / np.where(totals > 0, totals, 1)
    return means


def merged_until_complete(block: Ints, group: Ints, answers: Floats, inside: Flags) -> Ints:
    """Merges the blocks that lack a group into one block, among the respondents `inside`.

    If the merged block still lacks a group, it joins the smallest complete block. If there is no
    complete block, its respondents are put in no block.
    """
    block = block.copy()
    for attempt in range(3):
        lacking = inside & lacks_a_group(block, group, answers)
        complete, sizes = np.unique(block[inside & ~lacking], return_counts=True)
        if not lacking.any():
            break
        if attempt == 0:
            block[lacking] = block[lacking][0]
        else:
            block[lacking] = complete[sizes.argmin()] if complete.size else -1
    return block
