"""Reads a batch from a frame or a file, with one survey for each value of the `by` columns."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._base.checks import show
from .._base.errors import InputError
from .._base.labels import canonical
from .._base.types import Flags, Ints
from .._input.categories import categories
from .._input.options import ColumnOptions, as_values
from .._input.rows import FILTERED_OUT, LeftOut, Rows
from .._input.sampling_columns import read_weights
from .._model.support import Features
from .._output.array_table import Coded, Column
from .batch_data import BatchData, require_room
from .data import ONE_GROUP, SurveyData
from .nonresponse import compare_nonresponse, nonresponse_caveat
from .populations import RESULT_COLUMNS, Populations, read_populations
from .reading import survey_from
from .respondents import Respondents, Selection


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ReadBatch(BatchData):
    """A batch that keeps its rows, to give each survey its sampling design and exclusions."""

    rows: Rows
    survey_of: Ints
    """Each row's survey, or −1."""
    population_of: Ints
    populations: Populations
    by: Mapping[str, Column]

    @property
    def keys(self) -> Mapping[str, Column]:
        return self.by

    @property
    def features(self) -> Features:
        return super().features._replace(sampling=self.rows.options.sampling_features)

    @cached_property
    def _rows_by_survey(self) -> tuple[Ints, Ints]:
        """The rows sorted by survey, and the position at which each survey's rows begin."""
        order = np.argsort(self.survey_of, kind="stable")
        return order, np.cumsum(np.bincount(self.survey_of + 1, minlength=len(self) + 1))

    def survey(self, index: int) -> SurveyData:
        order, starts = self._rows_by_survey
        chosen = order[starts[index] : starts[index + 1]]
        return survey_from(self.rows.subset(chosen), self.population_of[chosen], self.populations)


def read_batch(frame: Any, by: Any, options: ColumnOptions) -> ReadBatch:
    names = _by_columns(by, options)
    rows = Rows(frame, options, names)
    survey_of, keys = _read_surveys(rows, names)
    population_of, populations = read_populations(rows)
    read_weights(rows)
    _copy_design_columns(rows)
    labels, selection = list(populations.values) or ["all"], Selection.counted(rows)
    respondents = Respondents.from_selection(selection, population_of[selection.used], labels)
    surveys = int(survey_of.max()) + 1
    tables, has_blanks = _tabulate(respondents, survey_of[selection.used], surveys)
    left_out = rows.left_out(population_of, labels)
    if rows.direct and (only_direct := int((respondents.group < 0).sum())):
        left_out += (LeftOut(None, None, "direct question only", only_direct),)
    nonresponse = nonresponse_caveat(compare_nonresponse(rows, population_of, labels))
    batch = ReadBatch(
        respondents.layout,
        tables,
        left_out,
        (*rows.notes, *nonresponse),
        has_blanks,
        rows=rows,
        survey_of=survey_of,
        population_of=population_of,
        populations=populations,
        by=keys,
    )
    if len(batch.layout.groups) < 2:
        raise InputError(ONE_GROUP)
    batch.screen(tables.sum(axis=0), options.answer_columns_by_question)
    return batch


def _by_columns(by: Any, options: ColumnOptions) -> list[str]:
    names: list[Any] = as_values(by)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"by must name one or more columns, not {show(by)}")
    taken = [*options.answers_and_groups, *options.population_columns]
    for index, name in enumerate(names):
        if canonical(name) in map(canonical, [*taken, *names[:index]]):
            raise InputError(
                f"column {show(name)} cannot identify the surveys, because it is named twice or "
                "already holds the answers, the groups or the populations. Choose another column "
                "for by="
            )
    return names


def _read_surveys(rows: Rows, names: Sequence[str]) -> tuple[Ints, dict[str, Column]]:
    """Each row's survey (or −1), and each survey's value in each of the columns.

    A survey in which nobody answered is kept, so that a result has a row for it with the reason.
    """
    counts, survey_of, keys = ~rows.dropped_for(FILTERED_OUT), None, dict[str, Coded]()
    for name in names:
        codes, labels = _read_labels(rows, name, counts)
        rows.drop(codes < 0, f"no {rows.source.columns[name].name}")
        if survey_of is not None:
            codes = np.where((survey_of < 0) | (codes < 0), -1, survey_of * len(labels) + codes)
        survey_of, present = _without_gaps(codes, counts)
        earlier, current = np.divmod(present, max(len(labels), 1))
        keys = {other: key._replace(codes=key.codes[earlier]) for other, key in keys.items()}
        heading = rows.source.columns[name].name
        keys[f"by_{heading}" if heading in RESULT_COLUMNS else heading] = Coded(current, labels)
    assert survey_of is not None
    return survey_of, dict(keys)


def _read_labels(rows: Rows, name: str, counts: Flags) -> tuple[Ints, Sequence[Any]]:
    """Each row's position among a column's labels, or −1. There may be very many labels."""
    reader = rows.reader(name)._replace(in_use=counts)
    column, data = reader.column, reader.column.data
    if column.values is None and not column.labels and data.dtype.kind in "iu":
        low, high = int(data.min()), int(data.max())
        if high - low < len(data):
            return (data - data.dtype.type(low)).astype(np.int64, copy=False), range(low, high + 1)
    return categories(reader, screened=False)


def _without_gaps(codes: Ints, counts: Flags) -> tuple[Ints, Ints]:
    """The codes renumbered from 0 up, and the old code of each new one. Others become −1."""
    held = codes if counts.all() and codes.min() >= 0 else codes[counts & (codes >= 0)]
    if codes.max() >= 4 * len(codes):
        present = np.unique(held)
        return np.where(np.isin(codes, present), present.searchsorted(codes), -1), present
    is_present = np.bincount(held, minlength=codes.max() + 2) > 0
    renumbered = np.where(is_present, np.cumsum(is_present) - 1, -1)
    return codes if is_present[:-1].all() else renumbered[codes], np.flatnonzero(is_present)


def _copy_design_columns(rows: Rows) -> None:
    """Copies the columns that are read later, by which time the user's frame may have changed."""
    options, columns = rows.options, dict(rows.source.columns)
    for name in set(options.columns) - {*options.answers_and_groups, *options.population_columns}:
        columns[name] = columns[name]._replace(data=columns[name].data.copy())
    rows.source = rows.source._replace(columns=columns)
    rows.frequency = None if rows.frequency is None else rows.frequency.copy()


def _tabulate(respondents: Respondents, survey_of: Ints, surveys: int) -> tuple[Ints, bool]:
    """The array of tables, and whether it has a row and a column for a skipped question."""
    group, answers, frequency = respondents.group, respondents.answers, respondents.frequency
    if group.min() < 0:
        grouped = group >= 0
        group, answers, survey_of = group[grouped], answers[grouped], survey_of[grouped]
        frequency = None if frequency is None else frequency[grouped]
    questions = [answers] if answers.ndim == 1 else list(answers.T)
    has_blanks = len(questions) == 2 and bool(np.isnan(answers).any())
    widths = [int(np.fmax.reduce(question, initial=0)) + 1 + has_blanks for question in questions]
    shape = (surveys, len(respondents.layout.groups), *widths)
    require_room(
        surveys, math.prod(shape[1:]), "check the largest answer, or read fewer surveys at a time"
    )
    cell = survey_of * shape[1]
    cell += group
    for question, width in zip(questions, widths, strict=True):
        cell *= width
        cell += (np.nan_to_num(question, nan=width - 1) if has_blanks else question).astype(
            np.int64
        )
    counts = np.bincount(cell, frequency, math.prod(shape)).astype(np.int64, copy=False)
    return counts.reshape(shape), has_blanks
