"""The rows of a frame or file: their answers and groups, and why any is left out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import InputError
from .._labels import key
from .._types import Flags, Floats, Ints, Label
from . import cells, codes
from .arrays import MAX_RESPONDENTS
from .columns import Source
from .files import read_source
from .filters import conditions
from .left_out import LeftOut
from .recode import recoded
from .roles import Codes, Roles
from .values import Reader

MAX_EXPANDED = 20_000_000
ARMS = ("control", "treatment")


class Rows:
    """Every row's answer and group. A row is in use until `drop` gives a reason why not."""

    def __init__(self, data: Any, roles: Roles, covariates: Sequence[str] = ()) -> None:
        filters = conditions(roles.where)
        named = [*roles.columns, *covariates, *(condition.column for condition in filters)]
        wanted = list(dict.fromkeys([*named, *(roles.recode or ())]))
        numeric = {roles.weights or "", *roles.replicates, *covariates}
        numeric -= {roles.strata, roles.cluster, roles.blocks, roles.absorb}
        self.roles = roles
        self.source = _recoded(read_source(data, wanted, numeric, roles.sheet), roles)
        count = len(self.source.columns[wanted[0]].data)
        if not count:
            raise InputError("the data have no rows")
        self.in_use = np.ones(count, dtype=bool)
        self.notes: list[str] = []
        self._dropped: list[tuple[str, Ints]] = []
        for condition in filters:
            declared = self.reader(condition.column)
            own = self.reader(condition.column, general=False).missing
            holds = condition.holds(declared._replace(missing=own), declared.missing)
            self.drop(~holds, "filtered out")
        self.arm, self.answers = (
            self._in_one_column() if roles.answer is not None else self._in_two_columns()
        )
        self.drop(np.isnan(self.answers), "no answer")
        self.drop(self.arm < 0, "no group")
        self.frequency = self._frequency()
        if self.source.from_qualtrics and not (self.answers[self.in_use] == 0).any():
            self.notes.append(
                "No answer in this Qualtrics export is zero. A numeric export holds choice codes, "
                "not answers, and can move the estimate; export the choice text instead."
            )

    def reader(self, name: str, *, general: bool = True) -> Reader:
        """A column. `general` says whether codes that were declared for all columns apply."""
        missing, real = (
            _codes_for(name, given, general) for given in (self.roles.missing, self.roles.real)
        )
        source = self.source
        return Reader(
            source.columns[name], self.in_use, missing, real, source.locate, source.from_text
        )

    @property
    def needs_population(self) -> Flags:
        """In the shared design the control group needs none."""
        needed: Flags = self.arm == 1 if self.roles.shared else np.ones_like(self.in_use)
        return needed

    def values(self, column: str, rows: Ints) -> list[object]:
        """The distinct values that these rows hold, for a message."""
        found, values = self.source.columns[column].coded()
        return [values[code] for code in np.unique(found[rows]).tolist()]

    def drop(self, rows: Flags, reason: str) -> None:
        newly = np.flatnonzero(rows & self.in_use)
        if newly.size:
            self._dropped.append((reason, newly))
            self.in_use[newly] = False

    def left_out(
        self, population: Ints | None = None, labels: Sequence[Label] = ()
    ) -> tuple[LeftOut, ...]:
        """The dropped rows, counted by reason, population and group."""
        found = []
        for reason, rows in self._dropped:
            arm = np.where(self.arm[rows] > 1, -1, self.arm[rows])
            counts = np.bincount(
                arm + 1 + (0 if population is None else 3 * (population[rows] + 1))
            )
            for cell in np.flatnonzero(counts).tolist():
                place, group = [None, *labels][cell // 3], [None, *ARMS][cell % 3]
                found.append(LeftOut(place, group, reason, int(counts[cell])))
        return tuple(found)

    def used(self) -> Ints:
        rows = np.flatnonzero(self.in_use)
        if not rows.size:
            reasons = ", ".join(f"{len(rows):,} {reason}" for reason, rows in self._dropped)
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
        reader = self.reader(name, general=False)
        numbers = reader.numbers()
        bad = ~((numbers >= least) & (numbers <= most) & (not whole or numbers == numbers.round()))
        if (bad & self.in_use).any():
            raise reader.error(
                bad, numbers[bad & self.in_use][0], f"{rule}; correct it, or filter the row out"
            )
        return numbers

    def _frequency(self) -> Floats | None:
        if self.roles.frequency is None:
            return None
        return self.checked(
            self.roles.frequency,
            0,
            MAX_RESPONDENTS,
            "a frequency must be a whole number from 0 up",
            whole=True,
        )

    def _in_one_column(self) -> tuple[Ints, Floats]:
        roles = self.roles
        arm = np.ones(len(self.in_use), dtype=np.int64)
        if roles.treated is not None:
            arm = self.reader(roles.treated).sides(
                (cells.CONTROL, cells.TREATED),
                (roles.control_value, roles.treated_value),
                "say which groups to use with treated_value= and control_value= "
                "(--treated-value, --control-value)",
            )
            self.drop(arm == 2, "another group")
        return arm, self.reader(roles.answer or "").answers()

    def _in_two_columns(self) -> tuple[Ints, Floats]:
        control, treatment = map(self.reader, self.roles.answers_and_groups)
        x, y = control.answers(), treatment.answers()
        both = ~np.isnan(x) & ~np.isnan(y) & self.in_use
        if both.any():
            reason = f"{treatment.name} has an answer too, but a respondent is in one group only"
            raise control.error(both, x[both][0], reason)
        return np.where(np.isnan(y), np.where(np.isnan(x), -1, 0), 1), np.where(np.isnan(y), x, y)


def _recoded(source: Source, roles: Roles) -> Source:
    columns = dict(source.columns)
    for target, changes in (roles.recode or {}).items():
        for name, column in columns.items():
            if column.name == source.columns[target].name:
                columns[name] = recoded(column, changes)
    return source._replace(columns=columns)


def _codes_for(name: str, given: Codes, general: bool) -> set[str]:
    if given is None:
        return set()
    by_column = given if isinstance(given, Mapping) else {"*": given}
    chosen = (
        v
        for column, v in by_column.items()
        if key(column) == key(name) or (general and column == "*")
    )
    return {
        k
        for values in chosen
        for value in codes.several(values)
        for k in cells.spellings(value, {})
    }
