"""The rows of a frame or file: their answers and groups, and why any is left out."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.types import Flags, Floats, Ints, Label
from . import cells
from .answers import read_answers
from .arrays import MAX_RESPONDENTS
from .categories import BLANK, OTHER, sides
from .columns import Column
from .declared import blanked, named, recoded
from .files import Request, read_source
from .filters import Comparing, conditions
from .left_out import LeftOut
from .reader import Reader
from .roles import Roles, by_column
from .screening import refuse_codes_apart

MAX_EXPANDED = 20_000_000
DIRECT = -3
"""The arm of those who were asked only the direct question."""

T = TypeVar("T")


class Rows:
    """Every row's answer and group. A row is in use until `drop` gives a reason why not."""

    def __init__(self, data: Any, roles: Roles, covariates: Sequence[str] = ()) -> None:
        filters = conditions(roles.where)
        used = [*roles.columns, *covariates, *(condition.column for condition in filters)]
        wanted = list(dict.fromkeys([*used, *roles.declared_columns]))
        numeric = {roles.weights or "", *roles.replicates, *covariates}
        numeric -= {roles.strata, roles.cluster, roles.blocks, roles.absorb}
        self.roles = roles
        compared = [each.column for each in filters if isinstance(each, Comparing)]
        self._screened = [
            *covariates,
            *compared,
            *roles.population_columns,
            *roles.direct_columns.values(),
        ]
        self.source = read_source(data, Request(wanted, numeric, roles.sheet, roles.encoding))
        count = len(self.source.columns[wanted[0]].data)
        if not count:
            raise InputError("the data have no rows")
        self.in_use = np.ones(count, dtype=bool)
        self.notes: list[str] = []
        self._dropped: dict[str, Ints] = {}
        for condition in filters:
            holds = condition.holds(self.column(condition.column), self.reader(condition.column))
            self.drop(~holds, "filtered out")
        self.frequency = None if roles.frequency is None else self.reader(roles.frequency).numbers()
        self.arm, self.answers = self._groups_and_answers()
        self.direct = {item: self._direct(name) for item, name in roles.direct_columns.items()}
        self.arm[self._asked_only_directly()] = DIRECT
        self.drop(self.arm == OTHER, "another group")
        self.drop(~_answered(self.answers) & (self.arm != DIRECT), "no answer")
        self.drop(self.arm == BLANK, "no group")
        if roles.frequency is not None:
            rule = "a frequency must be a whole number from 0 up"
            self.checked(roles.frequency, 0, MAX_RESPONDENTS, rule, whole=True)
        if self.source.from_qualtrics and not (self.answers[self.in_use] == 0).any():
            self.notes.append(
                "No answer in this Qualtrics export is zero. A numeric export holds choice codes, "
                "not answers, and can move the estimate; export the choice text instead."
            )

    def column(self, name: str) -> Column:
        """As it was written, but for `recode=`."""
        column = self.source.columns[name]
        for changes in self._given_for(name, self.roles.recode or {}):
            column = recoded(column, changes)
        return column

    def reader(self, name: str) -> Reader:
        missing, real = by_column(self.roles.missing), by_column(self.roles.real)
        own_missing, own_real = (
            [code for codes in self._given_for(name, given) for code in codes]
            for given in (missing, real)
        )
        general = missing.get("*", [])
        general = list(itertools.compress(general, ~named(general, own_real)))
        # Unlike a number, "Refused" cannot be real in another column.
        words = [code for code in general if cells.any_number(code) is None]
        return Reader(
            blanked(self.column(name), [*own_missing, *words]),
            self.in_use,
            sorted({number for number in map(cells.any_number, general) if number is not None}),
            [*own_real, *real.get("*", [])],
            self.source.locate,
            self.source.from_text,
        )

    def _given_for(self, name: str, by_name: Mapping[str, T]) -> list[T]:
        """The entries that name this column, however they spell it."""
        columns = self.source.columns
        return [
            entry
            for other, entry in by_name.items()
            if other != "*" and columns[other].name == columns[name].name
        ]

    @property
    def needs_population(self) -> Flags:
        """In the shared design the control group needs none."""
        needed: Flags = self.arm != 0 if self.roles.shared else np.ones_like(self.in_use)
        return needed

    def one_answer(self, rows: Ints) -> Floats:
        """Where these rows have two answers, the first that was given."""
        answers = self.answers[rows]
        if answers.ndim == 1:
            return answers
        return np.where(np.isnan(answers[:, 0]), answers[:, 1], answers[:, 0])

    def values(self, column: str, rows: Ints) -> list[object]:
        """The distinct values that these rows hold, for a message."""
        found, values = self.column(column).coded()
        return [values[code] for code in np.unique(found[rows]).tolist()]

    def drop(self, rows: Flags, reason: str) -> None:
        newly = np.flatnonzero(rows & self.in_use)
        if newly.size:
            self._dropped[reason] = np.concatenate([self._dropped.get(reason, newly[:0]), newly])
            self.in_use[newly] = False

    def left_out(
        self, population: Ints | None = None, labels: Sequence[Label] = ()
    ) -> tuple[LeftOut, ...]:
        """The dropped rows, counted by reason, population and group."""
        found, places, groups = [], [None, *labels], [None, *map(str, self.roles.arms)]
        for reason, rows in self._dropped.items():
            place = 0 if population is None else population[rows] + 1
            counts = np.bincount(len(groups) * place + np.maximum(self.arm[rows] + 1, 0))
            for cell in np.flatnonzero(counts).tolist():
                index, arm = divmod(cell, len(groups))
                found.append(LeftOut(places[index], groups[arm], reason, int(counts[cell])))
        return tuple(found)

    def used(self) -> Ints:
        rows = np.flatnonzero(self.in_use)
        if not rows.size:
            reasons = ", ".join(f"{len(rows):,} {reason}" for reason, rows in self._dropped.items())
            raise InputError(f"no row is left to analyse ({reasons})")
        return rows

    def respondents(self) -> Ints:
        """The rows in use, each as often as its frequency says."""
        rows = self.used()
        if self.frequency is None:
            return rows
        if self.frequency[rows].sum() > MAX_EXPANDED:
            raise InputError(
                f"with a sampling design or covariates, frequencies may add up to {MAX_EXPANDED:,}"
            )
        return np.repeat(rows, self.frequency[rows].astype(np.int64))

    def checked(
        self, name: str, least: float, most: float, rule: str, *, whole: bool = False
    ) -> Floats:
        reader = self.reader(name)
        numbers = reader.numbers()
        if name != self.roles.frequency:
            refuse_codes_apart(reader, numbers)
        bad = ~((numbers >= least) & (numbers <= most) & (not whole or numbers == numbers.round()))
        if (bad & self.in_use).any():
            raise reader.error(
                bad, numbers[bad & self.in_use][0], f"{rule}; correct it, or filter the row out"
            )
        return numbers

    def _groups_and_answers(self) -> tuple[Ints, Floats]:
        roles = self.roles
        if roles.answer is None:
            return self._in_columns_of_their_own()
        arm = np.ones(len(self.in_use), dtype=np.int64)
        if roles.treated is not None:
            arm = sides(
                self.reader(roles.treated),
                (cells.CONTROL, cells.TREATED),
                roles.chosen_groups,
                "say which groups to use with treated_value= and control_value= "
                "(--treated-value, --control-value)",
            )
        return arm, self._answers(self.in_use & (arm != OTHER))[0]

    def _in_columns_of_their_own(self) -> tuple[Ints, Floats]:
        by_arm, columns = self._answers(self.in_use), self.roles.answers_by_arm
        arm, answers = np.full(len(self.in_use), BLANK), by_arm[0]
        for index, own in enumerate(by_arm):
            given = _answered(own)
            if (both := given & (arm != BLANK) & self.in_use).any():
                row = int(both.argmax())
                raise InputError(
                    f"there are answers both in {listing(columns[arm[row]])} and in "
                    f"{listing(columns[index])} ({self.source.locate(row)}), but a respondent is "
                    "in one group only"
                )
            arm[given], answers[given] = index, own[given]
        return arm, answers

    def _answers(self, judged: Flags) -> list[Floats]:
        """For each entry of `answers_by_arm`. Two questions give two columns."""
        others = list(map(self.reader, self._screened))
        by_question = [
            read_answers(
                [self.reader(n)._replace(in_use=judged) for n in names],
                self.frequency,
                others,
                self.roles.top_codes,
            )
            for names in zip(*self.roles.answers_by_arm, strict=True)
        ]
        if len(by_question) == 1:
            return by_question[0]
        return list(map(np.column_stack, zip(*by_question, strict=True)))

    def _direct(self, column: str) -> Floats:
        way_out = (
            "a direct question must hold 0 for no and 1 for yes. Say what each value means: if 1 "
            f"is yes and 2 is no, recode={{{show(column)}: {{2: 0}}}} "
            f"(--recode {show(f'{column}:2=0')})"
        )
        said = sides(self.reader(column), (cells.NO, cells.YES), (None, None), way_out)
        return np.where(said < 0, np.nan, said)

    def _asked_only_directly(self) -> Flags:
        """Those in neither group; or all who answered it, if none of them gave a count."""
        if not self.direct:
            return np.zeros_like(self.in_use)
        asked = self.in_use & _answered(np.column_stack(list(self.direct.values())))
        grouped = self.arm >= 0
        return asked & ~grouped if (asked & grouped & _answered(self.answers)).any() else asked


def _answered(answers: Floats) -> Flags:
    """Whether each row has an answer, in any of its columns."""
    blank = np.isnan(answers)
    return ~blank if answers.ndim == 1 else ~functools.reduce(np.logical_and, blank.T)
