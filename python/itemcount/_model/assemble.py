"""From rows to the parts of a survey."""

from typing import Any, NamedTuple

import numpy as np

from .._checks import show
from .._errors import InputError
from .._input.categories import categories
from .._input.left_out import LeftOut, left_out_sentence
from .._input.roles import Roles
from .._input.rows import DIRECT, Rows
from .._labels import MAX_POPULATIONS
from .._types import Floats, Ints, Label
from .counts import Counts
from .layout import Layout, group_name
from .sampling import Sampling
from .variance import Records


class Assembled(NamedTuple):
    layout: Layout
    tables: tuple[Counts, ...]
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]
    records: Records | None


def assemble(data: Any, roles: Roles) -> Assembled:
    rows = Rows(data, roles)
    place, labels = _populations(rows)
    one_by_one = roles.direct is not None or roles.sampling_features
    used, sampling = Sampling.read(rows) if one_by_one else (rows.used(), None)
    arm, own_place = rows.arm[used], place[used]
    treated, listed = arm == 1, arm != DIRECT
    # A population whose rows were all filtered out is no part of the survey.
    counted = own_place[treated] if roles.shared else own_place
    present = np.bincount(counted, minlength=len(labels)) > 0
    kept = [label for label, there in zip(labels, present, strict=True) if there]
    if not kept:
        raise InputError("there is no treatment group; check which group is which")
    population = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[own_place]
    has_control = bool((listed & ~treated).any())
    layout = Layout.shared(kept, control=has_control) if roles.shared else Layout.classic(kept)
    group, answers = layout.groups_of(population, treated), rows.answers[used]
    records = None
    if sampling:
        group[~listed], answers[~listed] = len(layout.groups), np.nan
        sampling = sampling.within_blocks(rows, used, population, kept)
        sampling.require_even_shares(rows, used, np.where(listed, population, -1))
        direct = None if rows.direct is None else rows.direct[used]
        records = Records(answers, group, population, direct, sampling)
        group, answers = group[listed], answers[listed]
        rows.drop(rows.arm == DIRECT, "direct question only")
    frequency = None if sampling or rows.frequency is None else rows.frequency[used]
    tables = _tables(layout, group, answers.astype(np.int64), frequency)
    return Assembled(layout, tables, rows.left_out(place, labels), tuple(rows.notes), records)


def pilot(data: Any, answer: str, **options: Any) -> tuple[Counts, list[str]]:
    """One column of answers, and what must be said about its rows."""
    rows = Rows(data, Roles(answer=answer, shared=True, **options))
    used = rows.used()
    frequency = None if rows.frequency is None else rows.frequency[used]
    counts = Counts.from_table(np.bincount(rows.answers[used].astype(np.int64), frequency))
    left_out = [entry._replace(group=None) for entry in rows.left_out()]
    return counts, [*left_out_sentence(left_out), *rows.notes]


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


def _tables(
    layout: Layout, group: Ints, answers: Ints, frequency: Floats | None
) -> tuple[Counts, ...]:
    count = len(layout.groups)
    lengths = np.zeros(count, dtype=np.int64)
    np.maximum.at(lengths, group, answers + 1)
    ends = np.cumsum(lengths)
    flat = np.bincount((ends - lengths)[group] + answers, frequency).astype(np.int64)
    tables = [np.trim_zeros(table, "b") for table in np.split(flat, ends[:-1])]
    controls = [i for i, (_, arm) in enumerate(layout.groups) if arm == "control"]
    for (label, arm), table in zip(layout.groups, tables, strict=True):
        if not table.size:
            way_out = (
                "if the label is mistyped, correct it; otherwise filter that population out with "
                "where= (--where)"
            )
            if not any(tables[i].size for i in controls) and arm == "control":
                way_out = (
                    "if all populations had the same neutral question and answer it alike, say "
                    "shared=True (--shared)"
                )
            raise InputError(f"{group_name(label, arm)} is empty; {way_out}")
    return tuple(map(Counts._of, tables))
