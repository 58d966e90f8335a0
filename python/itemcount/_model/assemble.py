"""From rows to the parts of a survey."""

from typing import Any, NamedTuple

import numpy as np

from .._checks import show
from .._errors import InputError
from .._input.categories import categories
from .._input.left_out import LeftOut
from .._input.roles import Roles
from .._input.rows import Rows
from .._labels import MAX_POPULATIONS
from .._types import Floats, Ints, Label
from .counts import Counts
from .layout import Layout, group_name
from .pairs import PairCounts, margins
from .records import Records, positions
from .sampling import Sampling


class Assembled(NamedTuple):
    layout: Layout
    tables: tuple[Counts, ...]
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]
    records: Records | None
    pairs: tuple[PairCounts, ...]


def assemble(data: Any, roles: Roles) -> Assembled:
    rows = Rows(data, roles)
    place, labels = _populations(rows)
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
    layout = layout.declaring(roles.list_length, roles.top_code)
    records, answers = None, rows.answers[used]
    if sampling:
        listed = arm >= 0
        group = np.where(listed, layout.groups_of(population, np.maximum(arm, 0)), -1)
        answers[~listed] = np.nan
        _require_everyone(layout, np.bincount(group[listed], minlength=len(layout.groups)))
        sampling = sampling.within_blocks(rows, used, population, kept)
        sampling.require_even_shares(rows, used, population)
        direct = {item: said[used] for item, said in rows.direct.items()}
        records = Records(answers, group, population, direct, sampling)
        group, answers = group[listed], answers[listed]
        rows.drop(rows.arm < 0, "direct question only")
    else:
        group = layout.groups_of(population, arm)
    frequency = None if sampling or rows.frequency is None else rows.frequency[used]
    tables, pairs = tabulated(layout, group, answers, frequency)
    _require_everyone(layout, np.array([each.size for each in pairs or tables]))
    left_out = rows.left_out(place, labels)
    return Assembled(layout, tables, left_out, tuple(rows.notes), records, pairs)


def _populations(rows: Rows) -> tuple[Ints, list[Label]]:
    column = rows.roles.population
    if column is None:
        return np.zeros(len(rows.in_use), dtype=np.int64), ["all"]
    reader = rows.reader(column)
    data, values = reader.column.coded()
    reader = reader._replace(column=reader.column._replace(data=data, values=values))
    too_many = InputError(
        f"column {show(column)} has more populations than the limit of {MAX_POPULATIONS:,}; "
        "check that it is the right column"
    )
    # Merging spellings is slow, so a column of identifiers is refused before it.
    most = 4 * MAX_POPULATIONS
    if len(values) > most and len(reader.distinct().given) > most:
        raise too_many
    place, labels = categories(reader)
    if len(labels) > MAX_POPULATIONS:
        raise too_many
    rows.drop((place < 0) & rows.needs_population, "no population")
    return place, labels


def _layout(roles: Roles, populations: list[Label], *, has_control: bool) -> Layout:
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
    way_out = (
        "if the label is mistyped, correct it; otherwise filter that population out with where= "
        "(--where)"
    )
    if arm in layout.items:
        way_out += ", or leave out that item"
    if arm == "control" and not sizes[controls].any():
        way_out = (
            "if all populations had the same neutral question and answer it alike, say "
            "shared=True (--shared)"
        )
    raise InputError(f"{group_name(label, arm)} is empty; {way_out}")
