"""From rows to the parts of a survey."""

from typing import Any, NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.types import Floats, Ints, Label
from .._input.options import ColumnOptions
from .._input.rows import LeftOut, Rows
from .._model.counts import Counts
from .._model.layout import Layout, group_name
from .._model.pairs import PairCounts, margins
from .records import Records, positions
from .sampling import Sampling
from .subgroups import Subgroups, read_populations, too_small


class Assembled(NamedTuple):
    layout: Layout
    tables: tuple[Counts, ...]
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]
    records: Records | None
    pairs: tuple[PairCounts, ...]
    subgroups: Subgroups


def assemble(data: Any, roles: ColumnOptions) -> Assembled:
    rows = Rows(data, roles)
    place, subgroups = read_populations(rows)
    labels, small = list(subgroups.values) or ["all"], dict[Label, str]()
    used, sampling, layout, population, group = _grouped(rows, place, labels)
    # Several items must all be asked of every population.
    if len(layout.populations) > 2 and not roles.items:
        people = None if sampling or rows.frequency is None else rows.frequency[used]
        small = too_small(layout, group, rows.answers[used], people, sampling)
    # If nothing would be left to compare, the first fault is an error.
    if small and len(layout.populations) - len(small) >= 2:
        lost = np.array([label in small for label in labels] + [False])[place]
        rows.drop(lost & rows.needs_population, "too small a population")
        used, sampling, layout, population, group = _grouped(rows, place, labels)
    else:
        small = {}
    kept, everyone = list(layout.populations), {*layout.populations, *small}
    values = {label: own for label, own in subgroups.values.items() if label in everyone}
    layout = _with_limits(layout, roles, [label for label in labels if label in everyone])
    records, answers = None, rows.answers[used]
    if sampling:
        listed = group >= 0
        answers[~listed] = np.nan
        _require_everyone(layout, np.bincount(group[listed], minlength=len(layout.groups)))
        sampling = sampling.within_blocks(rows, used, population, kept)
        sampling.require_even_shares(rows, used, population)
        direct = {item: said[used] for item, said in rows.direct.items()}
        records = Records(answers, group, population, direct, sampling)
        group, answers = group[listed], answers[listed]
        rows.drop(rows.arm < 0, "direct question only")
    frequency = None if sampling or rows.frequency is None else rows.frequency[used]
    tables, pairs = tabulated(layout, group, answers, frequency)
    _require_everyone(layout, np.array([each.size for each in pairs or tables]))
    left_out = rows.left_out(place, labels)
    return Assembled(
        layout,
        tables,
        left_out,
        tuple(rows.notes),
        records,
        pairs,
        Subgroups(subgroups.columns, values, small),
    )


def _grouped(
    rows: Rows, place: Ints, labels: list[Label]
) -> tuple[Ints, Sampling | None, Layout, Ints, Ints]:
    """The rows in use, their sampling and layout, and each one's population and group, or −1."""
    roles = rows.options
    one_by_one = rows.direct or roles.sampling_features
    used, sampling = Sampling.read(rows) if one_by_one else (rows.used(), None)
    arm, own_place = rows.arm[used], place[used]
    # A population whose rows were all filtered out is no part of the survey.
    present = np.bincount(own_place[arm > 0] if roles.shared else own_place, minlength=len(labels))
    kept = [label for label, there in zip(labels, present, strict=True) if there]
    if not kept:
        raise InputError("there is no treatment group; check which group is which")
    population = np.append(np.where(present, np.cumsum(present > 0) - 1, -1), -1)[own_place]
    layout = _layout(roles, kept, has_control=bool((arm == 0).any()))
    group = layout.groups_of(population, np.maximum(arm, 0))
    group[arm < 0] = -1
    return used, sampling, layout, population, group


def _with_limits(layout: Layout, roles: ColumnOptions, everyone: list[Label]) -> Layout:
    """They are given for `everyone`, which includes the populations that were too small."""
    if len(everyone) == len(layout.populations):
        return layout.declaring(roles.list_length, roles.top_code)
    whole = _layout(roles, everyone, has_control=True).declaring(roles.list_length, roles.top_code)
    kept = set(layout.populations)
    questions = (cell.question for cell in whole.cells if whole.groups[cell.group][0] in kept)
    return layout.with_limits([whole.limits_of(question) for question in sorted(set(questions))])


def _layout(roles: ColumnOptions, populations: list[Label], *, has_control: bool) -> Layout:
    if roles.is_paired:
        return Layout.double(populations)
    layout = Layout.classic(populations)
    if roles.shared:
        layout = Layout.shared(populations, control=has_control)
    return Layout.several(layout, roles.items) if roles.items else layout


def tabulated(
    layout: Layout, group: Ints, answers: Floats, frequency: Floats | None = None
) -> tuple[tuple[Counts, ...], tuple[PairCounts, ...]]:
    """Each cell's table, and in the double design each group's pairs."""
    if not layout.is_paired:
        return _tables(layout, group, answers, frequency), ()
    pairs = _pairs(layout, group, answers, frequency)
    return margins(pairs), pairs


def _tables(
    layout: Layout, group: Ints, given: Floats, frequency: Floats | None
) -> tuple[Counts, ...]:
    answers, lengths = given.astype(np.int64), np.zeros(len(layout.groups), dtype=np.int64)
    np.maximum.at(lengths, group, answers + 1)
    ends = np.cumsum(lengths)
    flat = np.bincount((ends - lengths)[group] + answers, frequency).astype(np.int64)
    return tuple(Counts._of(np.trim_zeros(table, "b")) for table in np.split(flat, ends[:-1]))


def _pairs(
    layout: Layout, group: Ints, answers: Floats, frequency: Floats | None
) -> tuple[PairCounts, ...]:
    return tuple(
        PairCounts(answers[rows], None if frequency is None else frequency[rows])
        for rows in positions(group, len(layout.groups))
    )


def _require_everyone(layout: Layout, sizes: Ints) -> None:
    if sizes.all():
        return
    label, arm = layout.groups[sizes.argmin()]
    controls = [index for index, group in enumerate(layout.groups) if group[1] == "control"]
    advice = (
        "if the label is mistyped, correct it; otherwise filter that population out with where= "
        "(--where)"
    )
    if arm in layout.items:
        advice += ", or leave out that item"
    if arm == "control" and not sizes[controls].any():
        advice = (
            "if all populations had the same neutral question and answer it alike, say "
            "shared=True (--shared)"
        )
    raise InputError(f"{group_name(label, arm)} is empty; {advice}")
