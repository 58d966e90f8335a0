"""The rows of a frame or file: their answers, their groups, and the reasons for leaving any out."""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import counted, listing
from .._base.errors import InputError
from .._base.labels import display_name
from .._base.types import Flags, Floats, Ints, Label
from . import cells
from .answers import MAX_RESPONDENTS, read_answers
from .categories import BLANK, OTHER, read_arms, read_yes_or_no
from .columns import Column, blanked, named, recoded
from .files import Request, read_source
from .filters import Threshold, conditions
from .missing_codes import refuse_outlying_codes
from .options import ColumnOptions, by_column
from .reader import ColumnReader
from .unclear_values import together


class LeftOut(NamedTuple):
    """A number of rows that were left out of the analysis for one reason.

    The population or the group is None if it is unknown.
    """

    population: Label
    group: str | None
    reason: str
    rows: int


def left_out_sentence(
    left_out: Sequence[LeftOut], name: Callable[[Label], str] = display_name
) -> list[str]:
    """The sentence that counts the rows left out, or no sentence if there are none."""
    parts = []
    for population, group, reason, rows in left_out:
        place = " ".join(name(word) for word in (population, group) if word is not None)
        parts.append(f"{rows:,} in {place} ({reason})" if place else f"{rows:,} ({reason})")
    total = sum(entry.rows for entry in left_out)
    return [f"{counted(total, 'row')} left out: {'; '.join(parts)}."] if total else []


MAX_EXPANDED = 20_000_000
NO_ANSWER, FILTERED_OUT = "no answer", "filtered out"
DIRECT = -3
"""The arm code of respondents who were asked only the direct question."""


class Rows:
    """Every row's answer and group. A row is in use until `drop` leaves it out with a reason."""

    def __init__(self, data: Any, options: ColumnOptions, covariates: Sequence[str] = ()) -> None:
        filters = conditions(options.where)
        used = [*options.columns, *covariates, *(condition.column for condition in filters)]
        wanted = list(dict.fromkeys([*used, *options.declared_columns]))
        numeric = {options.weights or "", *options.replicates, *covariates}
        numeric -= {options.strata, options.cluster, options.blocks, options.absorb}
        self.options = options
        compared = [condition.column for condition in filters if isinstance(condition, Threshold)]
        self._screened = [
            *covariates,
            *compared,
            *options.population_columns,
            *options.direct_columns.values(),
        ]
        self.source = read_source(data, Request(wanted, numeric, options.sheet, options.encoding))
        count = len(self.source.columns[wanted[0]].data)
        if not count:
            raise InputError("the data have no rows")
        self.in_use = np.ones(count, dtype=bool)
        self.notes: list[str] = []
        self._dropped: dict[str, Ints] = {}
        for condition in filters:
            holds = condition.holds(self.column(condition.column), self.reader(condition.column))
            self.drop(~holds, FILTERED_OUT)
        self.frequency = (
            None if options.frequency is None else self.reader(options.frequency).numbers()
        )
        self.arm: Ints
        self.answers: Floats
        self.direct: dict[Label, Floats] = {}
        directs = (partial(self._read_direct, *entry) for entry in options.direct_columns.items())
        together([partial(self._read_groups_and_answers), *directs])
        self.arm[self._asked_only_directly()] = DIRECT
        self.drop(self.arm == OTHER, "another group")
        self.drop(~_answered(self.answers) & (self.arm != DIRECT), NO_ANSWER)
        self.drop(self.arm == BLANK, "no group")
        if options.frequency is not None:
            rule = "a frequency must be a whole number that is not negative"
            self.checked(options.frequency, 0, MAX_RESPONDENTS, rule, whole=True)
        if self.source.from_qualtrics and not (self.answers[self.in_use] == 0).any():
            self.notes.append(
                "No answer in this Qualtrics export is zero. A numeric export holds choice codes "
                "rather than the answers, which can bias the estimate. Export the choice text "
                "instead."
            )

    def subset(self, rows: Ints) -> Rows:
        """Some of the rows in their current state, without reading or screening them again."""
        part, source = copy.copy(self), self.source
        part.source = source._replace(
            columns={name: column.of_rows(rows) for name, column in source.columns.items()},
            locate=lambda row: source.locate(int(rows[row])),
        )
        part.in_use, part.arm, part.answers = self.in_use[rows], self.arm[rows], self.answers[rows]
        part.direct = {item: said[rows] for item, said in self.direct.items()}
        part.frequency = None if self.frequency is None else self.frequency[rows]
        part.notes, part._dropped = list(self.notes), {}
        for reason, dropped in self._dropped.items():
            is_dropped = dropped.take(dropped.searchsorted(rows), mode="clip") == rows
            if is_dropped.any():
                part._dropped[reason] = np.flatnonzero(is_dropped)
        return part

    def column(self, name: str) -> Column:
        """The column as it was written, apart from `recode=`."""
        column = self.source.columns[name]
        for changes in self._given_for(name, self.options.recode or {}):
            column = recoded(column, changes)
        return column

    def reader(self, name: str) -> ColumnReader:
        missing, real = by_column(self.options.missing), by_column(self.options.real)
        missing_here, real_here = (
            [code for codes in self._given_for(name, given) for code in codes]
            for given in (missing, real)
        )
        general = missing.get("*", [])
        general = list(itertools.compress(general, ~named(general, real_here)))
        # A word such as "Refused" is missing in every column, whereas a number may be real in some.
        words = [code for code in general if cells.any_number(code) is None]
        return ColumnReader(
            blanked(self.column(name), [*missing_here, *words]),
            self.in_use,
            sorted({number for number in map(cells.any_number, general) if number is not None}),
            [*real_here, *real.get("*", [])],
            self.source.locate,
            self.source.from_text,
        )

    def _given_for[T](self, name: str, by_name: Mapping[str, T]) -> list[T]:
        """The entries that name this column, however they spell it."""
        columns = self.source.columns
        return [
            entry
            for other, entry in by_name.items()
            if other != "*" and columns[other].name == columns[name].name
        ]

    @property
    def needs_population(self) -> Flags:
        """The rows that must have a population. A shared control group needs none."""
        needed: Flags = self.arm != 0 if self.options.shared else np.ones_like(self.in_use)
        return needed

    def one_answer(self, rows: Ints) -> Floats:
        """One answer for each row. In the double design, it is the first that is not blank."""
        answers = self.answers[rows]
        if answers.ndim == 1:
            return answers
        return np.where(np.isnan(answers[:, 0]), answers[:, 1], answers[:, 0])

    def values(self, column: str, rows: Ints) -> list[object]:
        """The distinct values that these rows hold, for a message."""
        codes, values = self.column(column).coded()
        return [values[code] for code in np.unique(codes[rows]).tolist()]

    def drop(self, rows: Flags, reason: str) -> None:
        newly = np.flatnonzero(rows & self.in_use)
        if newly.size:
            self._dropped[reason] = (
                np.union1d(self._dropped[reason], newly) if reason in self._dropped else newly
            )
            self.in_use[newly] = False

    def dropped_for(self, reason: str) -> Flags:
        dropped = np.zeros_like(self.in_use)
        dropped[self._dropped.get(reason, [])] = True
        return dropped

    def left_out(
        self, population: Ints | None = None, labels: Sequence[Label] = ()
    ) -> tuple[LeftOut, ...]:
        """The dropped rows, counted by reason, population and group."""
        entries, places, groups = [], [None, *labels], [None, *map(str, self.options.arms)]
        for reason, rows in self._dropped.items():
            place = 0 if population is None else population[rows] + 1
            counts = np.bincount(len(groups) * place + np.maximum(self.arm[rows] + 1, 0))
            for cell in np.flatnonzero(counts).tolist():
                index, arm = divmod(cell, len(groups))
                entries.append(LeftOut(places[index], groups[arm], reason, int(counts[cell])))
        return tuple(entries)

    def used(self) -> Ints:
        rows = np.flatnonzero(self.in_use)
        if not rows.size:
            reasons = ", ".join(f"{len(rows):,} {reason}" for reason, rows in self._dropped.items())
            raise InputError(f"no row is left to analyse. All rows were left out ({reasons})")
        return rows

    def respondents(self) -> Ints:
        """The rows in use, each repeated according to its frequency."""
        rows = self.used()
        if self.frequency is None:
            return rows
        if self.frequency[rows].sum() > MAX_EXPANDED:
            raise InputError(
                "with a sampling design or covariates, the frequencies may add up to at most "
                f"{MAX_EXPANDED:,}. Check the column of frequencies, or analyse fewer rows"
            )
        return np.repeat(rows, self.frequency[rows].astype(np.int64))

    def checked(
        self, name: str, least: float, most: float, rule: str, *, whole: bool = False
    ) -> Floats:
        """A column of numbers that must lie between two limits. The error message quotes `rule`."""
        reader = self.reader(name)
        numbers = reader.numbers()
        if name != self.options.frequency:
            refuse_outlying_codes(reader, numbers)
        bad = ~((numbers >= least) & (numbers <= most) & (not whole or numbers == numbers.round()))
        if (bad & self.in_use).any():
            raise reader.error(
                bad, numbers[bad & self.in_use][0], f"{rule}. Correct it, or filter the row out"
            )
        return numbers

    def _read_groups_and_answers(self) -> None:
        options = self.options
        if options.answer is None:
            self.arm, self.answers = self._from_separate_columns()
            return
        self.arm = np.ones(len(self.in_use), dtype=np.int64)
        if options.treated is not None:
            self.arm = read_arms(self.reader(options.treated), options.chosen_groups)
        self.answers = self._answers(self.in_use & (self.arm != OTHER))[0]

    def _from_separate_columns(self) -> tuple[Ints, Floats]:
        by_arm, columns = self._answers(self.in_use), self.options.answer_columns_by_arm
        arm, answers = np.full(len(self.in_use), BLANK), by_arm[0]
        for index, arm_answers in enumerate(by_arm):
            answered = _answered(arm_answers)
            if (both := answered & (arm != BLANK) & self.in_use).any():
                row = int(both.argmax())
                raise InputError(
                    f"there are answers both in {listing(columns[arm[row]])} and in "
                    f"{listing(columns[index])} ({self.source.locate(row)}), but a respondent can "
                    "be in one group only. Correct the row, or filter it out"
                )
            arm[answered], answers[answered] = index, arm_answers[answered]
        if (arm == BLANK).any():
            # A missing-value code in the columns of only one arm shows that the row is in that arm.
            written = np.array([np.any(list(map(self._is_written, names)), 0) for names in columns])
            is_known = (arm == BLANK) & (written.sum(axis=0) == 1)
            arm[is_known] = written.argmax(axis=0)[is_known]
        return arm, answers

    def _is_written(self, name: str) -> Flags:
        codes, values = self.source.columns[name].coded()
        written: Flags = np.array([not cells.is_blank(value) for value in values])[codes]
        return written

    def _answers(self, judged: Flags) -> list[Floats]:
        """The answers for each entry of `answer_columns_by_arm`, with a column per question."""
        others = list(map(self.reader, self._screened))
        by_question = together(
            partial(
                read_answers,
                [self.reader(n)._replace(in_use=judged) for n in names],
                self.frequency,
                others,
                self.options.top_codes,
            )
            for names in self.options.answer_columns_by_question
        )
        if len(by_question) == 1:
            return by_question[0]
        return list(map(np.column_stack, zip(*by_question, strict=True)))

    def _read_direct(self, item: Label, column: str) -> None:
        self.direct[item] = read_yes_or_no(self.reader(column))

    def _asked_only_directly(self) -> Flags:
        """The rows of a separate group that was asked only the direct question.

        Normally these are the rows that have a direct answer and no arm. But if no respondent in an
        arm gave both a direct answer and a count, they are all the rows that have a direct answer.
        """
        if not self.direct:
            return np.zeros_like(self.in_use)
        asked = self.in_use & _answered(np.column_stack(list(self.direct.values())))
        grouped = self.arm >= 0
        return asked & ~grouped if (asked & grouped & _answered(self.answers)).any() else asked


def _answered(answers: Floats) -> Flags:
    """Whether each row has an answer, in any of its columns."""
    blank = np.isnan(answers)
    return ~blank if answers.ndim == 1 else ~reduce(np.logical_and, blank.T)
