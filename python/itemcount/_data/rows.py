"""The rows of a frame or file: their answers and groups, and why any is left out."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._checks import listing, show
from .._errors import InputError
from .._labels import key
from .._types import Flags, Floats, Ints, Label
from . import cells, codes
from .counts import MAX_RESPONDENTS
from .files import read_source
from .sampling import SamplingDesign
from .survey import LeftOut
from .values import Reader

Codes: TypeAlias = Iterable[object] | Mapping[str, Iterable[object]] | float | None
"""Values for all columns, or by column; the key "*" stands for all."""
Where: TypeAlias = Mapping[str, object] | Sequence[str] | str | None

MAX_EXPANDED = 20_000_000
ARMS = ("control", "treatment")

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Roles(NamedTuple):
    """The arguments that `Survey.from_frame` and `regress` have in common."""

    answer: str | None
    treated: str | None = None
    control_answer: str | None = None
    treatment_answer: str | None = None
    treated_value: object = None
    control_value: object = None
    weights: str | None = None
    strata: str | None = None
    cluster: str | None = None
    frequency: str | None = None
    missing: Codes = None
    real: Codes = None
    where: Where = None
    sheet: str | None = None

    @property
    def is_complex(self) -> bool:
        return any(column is not None for column in (self.weights, self.strata, self.cluster))


class Rows:
    """Every row's answer and group. A row is in use until `drop` gives a reason why not."""

    def __init__(
        self,
        data: Any,
        roles: Roles,
        others: Sequence[str | None],
        *,
        numeric: Collection[str] = (),
        all_treated: bool = False,
    ) -> None:
        conditions = _conditions(roles.where)
        named = [*roles[:4], roles.weights, roles.strata, roles.cluster, roles.frequency, *others]
        _check(roles, named, all_treated)
        wanted = [
            name
            for name in dict.fromkeys([*named, *(c[0] for c in conditions)])
            if name is not None
        ]
        labels = {roles.strata, roles.cluster}
        self.roles = roles
        self.source = read_source(
            data, wanted, {roles.weights or "", *numeric} - labels, roles.sheet
        )
        count = len(self.source.columns[wanted[0]].data)
        if not count:
            raise InputError("the data have no rows")
        self.in_use = np.ones(count, dtype=bool)
        self.notes: list[str] = []
        self._dropped: list[tuple[str, Ints]] = []
        for condition in conditions:
            self.drop(~self._holds(*condition), "filtered out")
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

    def design(self) -> tuple[Ints, SamplingDesign]:
        """The respondents' rows, and how they were sampled."""
        roles, count = self.roles, len(self.in_use)
        weights = np.ones(count)
        if roles.weights is not None:
            weights = self._checked(roles.weights, 1e30, "a weight must be a number from 0 up")
            self.drop(weights == 0, "zero weight")
        used = self.respondents()
        # The rows left out were sampled too, and keep their place in the design.
        sampled = np.concatenate([used, np.flatnonzero(~self.in_use)])
        strata = (
            np.zeros(len(sampled), np.int64)
            if roles.strata is None
            else self._units(roles.strata)[sampled]
        )
        units = (
            np.arange(len(sampled))
            if roles.cluster is None
            else self._units(roles.cluster)[sampled]
        )
        known = (strata >= 0) & (units >= 0)
        sampled, strata, units = sampled[known], _renumbered(strata[known]), units[known]
        cluster = _renumbered(
            units if roles.cluster is None else strata * (units.max() + 1) + units
        )
        stratum = np.empty(cluster.max() + 1, dtype=np.int64)
        stratum[cluster] = strata
        lonely = np.flatnonzero(np.bincount(stratum) == 1)
        if lonely.size and roles.strata is None:
            raise InputError("the sample is a single cluster, which gives no variance")
        if lonely.size:
            rows, values = self.source.columns[roles.strata or ""].coded()
            names = (values[rows[sampled[np.argmax(strata == lone)]]] for lone in lonely[:12])
            raise InputError(
                f"stratum {listing(names)} has only one cluster (sampling unit), which gives no "
                "variance; merge it with a similar stratum"
            )
        declared = {"weights": roles.weights, "strata": roles.strata, "clusters": roles.cluster}
        features = tuple(name for name, column in declared.items() if column is not None)
        weights = weights[used]
        return used, SamplingDesign(
            weights / weights.mean(), cluster[: len(used)], stratum, features
        )

    def _units(self, name: str) -> Ints:
        reader = self.reader(name, general=False)
        units = reader._replace(in_use=np.ones_like(self.in_use)).identifiers()
        if (units[self.in_use] < 0).any():
            raise reader.error(
                units < 0,
                "",
                "a respondent needs a stratum and a cluster; fill it in, or filter the row out",
            )
        return units

    def _checked(self, name: str, most: float, rule: str, *, whole: bool = False) -> Floats:
        reader = self.reader(name, general=False)
        numbers = reader.numbers()
        bad = ~((numbers >= 0) & (numbers <= most) & (not whole or numbers == numbers.round()))
        if (bad & self.in_use).any():
            raise reader.error(
                bad, numbers[bad & self.in_use][0], f"{rule}; correct it, or filter the row out"
            )
        return numbers

    def _frequency(self) -> Floats | None:
        if self.roles.frequency is None:
            return None
        return self._checked(
            self.roles.frequency,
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
        control, treatment = (self.reader(name or "") for name in self.roles[2:4])
        x, y = control.answers(), treatment.answers()
        both = ~np.isnan(x) & ~np.isnan(y) & self.in_use
        if both.any():
            reason = f"{treatment.name} has an answer too, but a respondent is in one group only"
            raise control.error(both, x[both][0], reason)
        return np.where(np.isnan(y), np.where(np.isnan(x), -1, 0), 1), np.where(np.isnan(y), x, y)

    def _holds(self, name: str, sign: str, values: list[object]) -> Flags:
        reader = self.reader(name, general=False)
        if sign in _ORDERINGS:
            bound = cells.number_of(values[0], ".")
            if bound is None or len(values) > 1:
                raise InputError(f"the condition on {show(name)} needs one number after {sign}")
            holds: Flags = _ORDERINGS[sign](reader.numbers(), bound)
            return holds
        rows, distinct = reader.column.coded()
        used = np.flatnonzero(np.bincount(rows)).tolist()
        keys = {code: cells.spellings(distinct[code], reader.column.labels) for code in used}
        matched = np.zeros(len(distinct), dtype=bool)
        for value in values:
            found = [code for code in used if keys[code] & cells.spellings(value, {})]
            if not found:
                held = listing(distinct[code] for code in used)
                raise InputError(
                    f"the filter's {show(value)} is not in {reader.name}, which holds {held}"
                )
            matched[found] = True
        return ~matched[rows] if sign == "!=" else matched[rows]


def _check(roles: Roles, named: Sequence[object], all_treated: bool) -> None:
    for name in (*named, roles.sheet):
        if not isinstance(name, str | None):
            raise InputError(f"a column or a sheet is given by its name, not by {show(name)}")
    given = [column is not None for column in roles[:4]]
    if given not in ([True, True, False, False], [False, False, True, True]) and not (
        all_treated and given == [True, False, False, False]
    ):
        raise InputError(
            "name the columns answer and treated, or else control_answer and treatment_answer; "
            "treated may be left out only in a shared design without a control group"
        )
    if key(roles.answer or roles.control_answer) == key(roles.treated or roles.treatment_answer):
        raise InputError("the same column is named twice; the answer and the group need one each")
    if roles.treated_value is not None and key(roles.treated_value) == key(roles.control_value):
        raise InputError("treated_value and control_value are the same; name two groups")


def _conditions(where: Where) -> list[tuple[str, str, list[object]]]:
    if isinstance(where, Mapping):
        return [(name, "=", codes.several(values)) for name, values in where.items()]
    conditions: list[tuple[str, str, list[object]]] = []
    for text in codes.several(where):
        if not (match := _CONDITION.fullmatch(str(text))):
            raise InputError(
                f"cannot read the condition {show(text)}; write it like wave=1,2 or age>=18 or "
                "status!=test"
            )
        conditions.append((match[1].strip(), match[2], list(match[3].split(","))))
    return conditions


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


def _renumbered(numbers: Ints) -> Ints:
    """0, 1, 2, ... without gaps."""
    if numbers.max() > 8 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
