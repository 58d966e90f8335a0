"""From rows to a survey."""

from typing import Any

import numpy as np

from .._checks import show
from .._errors import InputError
from .._input import cells
from .._input.left_out import LeftOut, left_out_sentence
from .._input.roles import Roles
from .._input.rows import Rows
from .._labels import MAX_POPULATIONS
from .._types import Floats, Ints, Label
from .counts import Counts
from .layout import Layout, group_name
from .sampling import Records, linearised_means, read_design


def assemble(
    data: Any, roles: Roles
) -> tuple[Layout, tuple[Counts, ...], tuple[LeftOut, ...], tuple[str, ...], Records | None]:
    rows, population, direct, shared = (
        Rows(data, roles),
        roles.population,
        roles.direct,
        roles.shared,
    )
    place, labels = _populations(rows, population, shared)
    sampled = direct is not None or bool(roles.sampling_features)
    used, design = read_design(rows) if sampled else (rows.used(), None)
    treated = rows.arm[used] == 1
    # A population whose rows were all filtered out is no part of the survey.
    present = np.bincount(place[used][treated | (not shared)], minlength=len(labels)) > 0
    order = np.append(np.where(present, np.cumsum(present) - 1, -1), -1)[place[used]]
    kept = tuple(label for label, there in zip(labels, present, strict=True) if there)
    if not kept:
        raise InputError("there is no treatment group; check which group is which")
    layout = Layout(kept, shared, not shared or not treated.all())
    group = np.where(treated, order, len(kept) + (0 if shared else order))
    answers = rows.answers[used]
    frequency = None if sampled or rows.frequency is None else rows.frequency[used]
    groups = _tables(layout, group, answers.astype(np.int64), frequency)
    records = None
    if design is not None:
        for index, name in enumerate(layout.groups if roles.cluster is not None else ()):
            if np.ptp(design.cluster[group == index]) == 0:
                raise InputError(
                    f"{group_name(*name)} lies in a single cluster, which gives no variance"
                )
        means, scores = linearised_means(answers, group, design.weights)
        said = None if direct is None else _direct(rows, direct)[used]
        records = Records(
            answers, group, order, design, said, means, design.covariance(scores, group)
        )
    return (layout, groups, rows.left_out(place, labels), tuple(rows.notes), records)


def pilot(data: Any, answer: str, **options: Any) -> tuple[Counts, list[str]]:
    """One column of answers, and what must be said about its rows."""
    rows = Rows(data, Roles(answer=answer, shared=True, **options))
    used = rows.used()
    frequency = None if rows.frequency is None else rows.frequency[used]
    counts = Counts.from_table(np.bincount(rows.answers[used].astype(np.int64), frequency))
    left_out = [entry._replace(group=None) for entry in rows.left_out()]
    return counts, [*left_out_sentence(left_out), *rows.notes]


def _populations(rows: Rows, column: str | None, shared: bool) -> tuple[Ints, list[Label]]:
    if column is None:
        return np.zeros(len(rows.in_use), dtype=np.int64), ["all"]
    reader = rows.reader(column)
    if (
        len(reader.distinct()[1]) > 4 * MAX_POPULATIONS
        or len((found := reader.categories())[1]) > MAX_POPULATIONS
    ):
        raise InputError(
            f"column {show(column)} has more populations than the limit of {MAX_POPULATIONS:,}; "
            "check that it is the right column"
        )
    # In the shared design the control group needs no population.
    rows.drop((found[0] < 0) & ((rows.arm == 1) | (not shared)), "no population")
    return found


def _tables(
    layout: Layout, group: Ints, answers: Ints, frequency: Floats | None
) -> tuple[Counts, ...]:
    count = len(layout.groups)
    lengths = np.zeros(count, dtype=np.int64)
    np.maximum.at(lengths, group, answers + 1)
    ends = np.cumsum(lengths)
    flat = np.bincount((ends - lengths)[group] + answers, frequency).astype(np.int64)
    tables = [np.trim_zeros(table, "b") for table in np.split(flat, ends[:-1])]
    for (label, arm), table in zip(layout.groups, tables, strict=True):
        if not table.size:
            way_out = "filter that population out with where= (--where)"
            if arm == "control":
                way_out = (
                    "if all populations had the same neutral question and answer it alike, say "
                    "shared=True (--shared)"
                )
            raise InputError(f"{group_name(label, arm)} is empty; {way_out}")
    return tuple(map(Counts._of, tables))


def _direct(rows: Rows, column: str) -> Floats:
    way_out = "a direct question must hold 0 and 1, or no and yes; declare other values missing"
    said = rows.reader(column).sides((cells.NO, cells.YES), (None, None), way_out)
    return np.where(said < 0, np.nan, said)
