"""The options that say which columns to read and how, collected and checked in one object."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.checks import choice, flag, listing, show
from .._base.choices import SINGLE_CLUSTER, SingleCluster
from .._base.errors import InputError
from .._base.labels import canonical, is_sequence, position
from .._base.types import Label

MAX_REPLICATES = 1_000

type Codes = Iterable[object] | Mapping[str, Iterable[object]] | float | None
"""Values for all columns, or a mapping by column in which the key "*" stands for all columns."""
type Columns = str | Sequence[str] | None
type Direct = str | Sequence[str] | Mapping[Any, str] | None
"""One column, or one for each item: as a sequence in the items' order, or as a mapping by item."""
type Recode = Mapping[str, Mapping[Any, object]] | None
type Where = Mapping[str, object] | Sequence[str] | str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """What each column is for, and how to read it. `Survey.from_frame` documents the options."""

    answer: Columns = None
    treated: str | None = None
    control_answer: Columns = None
    treatment_answer: Columns = None
    treated_value: object = None
    control_value: object = None
    population: Columns = None
    shared: bool = False
    direct: Direct = None
    weights: str | None = None
    strata: str | None = None
    cluster: str | None = None
    single_cluster: SingleCluster = "refuse"
    replicate_weights: Sequence[str] | None = None
    replicate_scale: float | Sequence[float] | None = None
    blocks: str | None = None
    absorb: str | None = None
    list_length: Any = None
    top_code: Any = None
    frequency: str | None = None
    missing: Codes = None
    real: Codes = None
    recode: Recode = None
    where: Where = None
    sheet: str | None = None
    encoding: str | None = None

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> ColumnOptions:
        """The column options among a function's arguments."""
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: arguments[name] for name in names if name in arguments})

    def __post_init__(self) -> None:
        flag("shared", self.shared)
        choice("single_cluster", self.single_cluster, SINGLE_CLUSTER)
        self._check_replicates()
        self._check_recode()
        self._check_encoding()
        for name in (*self.columns, *self.declared_columns, self.sheet):
            if not isinstance(name, str | None):
                raise InputError(
                    f"a column or a sheet must be given by its name, not by {show(name)}"
                )
        if len(set(map(canonical, self.population_columns))) < len(self.population_columns):
            raise InputError(f"population names a column twice: {listing(self.population_columns)}")
        self._check_answers()
        self._check_groups()

    def _check_answers(self) -> None:
        answer, control, treatment = self._answer_lists
        together = answer and (self.treated is not None or self.shared)
        apart = control and treatment and not answer and self.treated is None
        if not (together and not control and not treatment) and not apart:
            raise InputError(
                "name the columns answer and treated, or else control_answer and "
                "treatment_answer. Only a shared design without a control group may leave out "
                "treated"
            )
        names = self.answers_and_groups
        if len(set(map(canonical, names))) < len(names):
            twice = next(
                name for name in names if list(map(canonical, names)).count(canonical(name)) > 1
            )
            raise InputError(
                f"a column is named twice, {show(twice)}. The answers and the groups must each be "
                "in a separate column"
            )
        for name in self.columns[len(names) :]:
            if canonical(name) in map(canonical, names):
                raise InputError(
                    f"column {show(name)} holds the answers or the groups, so it cannot have "
                    "another role too. Check the names of the columns"
                )
        if max(len(answer), len(control)) > 2 or (len(control) == 2 and len(treatment) != 2):
            raise InputError(
                "too many answer columns are named, or their numbers do not match. The double "
                "design has two answers for each respondent, so it takes two columns in answer, "
                "or two each in treatment_answer and control_answer. If the control group "
                "answered each neutral item separately, add those columns up into one count first"
            )
        if self.is_double and (self.shared or self.items):
            raise InputError(
                "the double design supports only one sensitive item, and estimates each "
                "population separately. Give one treated_value, and leave out shared="
            )

    def _check_groups(self) -> None:
        named = [value for value in self.chosen_groups if value is not None]
        if is_sequence(self.control_value) or len(self.chosen_groups) < 2:
            raise InputError("give one control_value, and one treated_value for each item")
        if len(set(map(canonical, named))) < len(named):
            raise InputError(
                f"among the values of treated_value and control_value ({listing(named)}), two are "
                "the same. Give a different value for each group"
            )
        if self.items and self.treated is None and self.answer is not None:
            raise InputError(
                "with several items, treated= must name the column that says which item each "
                "respondent was asked"
            )

    def _check_recode(self) -> None:
        if self.recode is not None and not _is_recode(self.recode):
            raise InputError(
                "recode must map each column to its old and new values, as in "
                f"{{'admits': {{2: 0}}}}, not {show(self.recode)}"
            )
        for column, changes in (self.recode or {}).items():
            if unfilled := [old for old, new in changes.items() if new is ... or new == "..."]:
                raise InputError(
                    f"recode still has dots for {listing(unfilled)} in {show(column)}. Replace "
                    "the dots with the meaning of each value"
                )

    def _check_encoding(self) -> None:
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except LookupError, TypeError, ValueError:
            raise InputError(
                f"encoding must be a name such as 'utf-8' or 'cp1252', not {show(self.encoding)}"
            ) from None

    def _check_replicates(self) -> None:
        if self.replicate_weights is None:
            if self.replicate_scale is not None:
                raise InputError(
                    "replicate_scale needs the columns that it applies to. Name them with "
                    "replicate_weights="
                )
            return
        if (
            not is_sequence(self.replicate_weights)
            or not 2 <= len(self.replicates) <= MAX_REPLICATES
        ):
            raise InputError(
                f"replicate_weights must list from 2 to {MAX_REPLICATES:,} columns, not "
                f"{show(self.replicate_weights)}"
            )
        if len(set(map(canonical, self.replicates))) < len(self.replicates):
            raise InputError("replicate_weights names a column twice")
        if self.strata is not None or self.cluster is not None:
            raise InputError(
                "replicate weights already account for the strata and the clusters, so give one "
                "or the other: either replicate_weights=, or strata= and cluster="
            )

    @property
    def population_columns(self) -> list[str]:
        return _listed(self.population)

    @property
    def replicates(self) -> list[str]:
        return [] if self.replicate_weights is None else list(self.replicate_weights)

    @property
    def _answer_lists(self) -> list[list[Any]]:
        given = (self.answer, self.control_answer, self.treatment_answer)
        return list(map(_listed, given))

    @property
    def answers_and_groups(self) -> list[str]:
        answer, control, treatment = self._answer_lists
        return [*answer, *control, *treatment, *([] if self.treated is None else [self.treated])]

    @property
    def answer_columns_by_arm(self) -> list[list[str]]:
        """Each arm's answer columns, with the control first.

        One entry serves all arms if they share.
        """
        answer, control, treatment = self._answer_lists
        if answer:
            return [answer]
        return [control, treatment] if self.is_double else [control, *([n] for n in treatment)]

    @property
    def answer_columns_by_question(self) -> list[tuple[str, ...]]:
        return list(zip(*self.answer_columns_by_arm, strict=True))

    @property
    def is_double(self) -> bool:
        answer, control, _ = self._answer_lists
        return len(answer or control) == 2

    @property
    def chosen_groups(self) -> list[object]:
        """The value of `treated` that stands for each arm, or None where the user named none."""
        given: Any = self.treated_value
        return [self.control_value, *(as_values(given) if is_sequence(given) else [given])]

    @property
    def items(self) -> list[Label]:
        """The sensitive items, if there are several."""
        names: list[Any] = self.chosen_groups[1:]
        if self.answer is None:
            names = [columns[0] for columns in self.answer_columns_by_arm[1:]]
        return names if len(names) > 1 else []

    @property
    def arms(self) -> list[Label]:
        if self.is_double:
            return ["second", "first"]
        return ["control", *(self.items or ["treatment"])]

    @property
    def top_codes(self) -> set[Any]:
        """Every cap that was declared, for any population or question."""
        given = self.top_code.values() if isinstance(self.top_code, Mapping) else [self.top_code]
        values = (value for entry in given for value in _listed(entry))
        return {value for value in values if isinstance(value, int | float | np.integer)}

    @property
    def direct_columns(self) -> dict[Label, str]:
        """The direct question's column by item, or under None if there is only one item."""
        given: Any = self.direct
        if given is None:
            return {}
        if isinstance(given, Mapping) and self.items:
            return {
                self.items[position("an item of direct", i, self.items)]: given[i] for i in given
            }
        columns, items = _listed(given), self.items or [None]
        if len(columns) != len(items):
            raise InputError(
                f"direct names {listing(columns)}, but each sensitive item needs exactly one "
                "direct question. Give a column for each item, as a list in the items' order or "
                "as a dict by item"
            )
        return dict(zip(items, columns, strict=True))

    @property
    def columns(self) -> list[str]:
        """Every column that the options name, except those that only filter."""
        names = (
            self.weights,
            self.strata,
            self.cluster,
            self.blocks,
            self.absorb,
            *self.replicates,
            self.frequency,
            *self.population_columns,
            *self.direct_columns.values(),
        )
        return self.answers_and_groups + [name for name in names if name is not None]

    @property
    def declared_columns(self) -> list[str]:
        """The columns that `missing`, `real` and `recode` name."""
        named = [*by_column(self.missing), *by_column(self.real), *(self.recode or ())]
        return [name for name in named if name != "*"]

    @property
    def sampling_features(self) -> tuple[str, ...]:
        """The parts of a sampling design that are declared."""
        declared = {
            "weights": self.weights,
            "strata": self.strata,
            "clusters": self.cluster,
            "replicate weights": self.replicate_weights,
            "blocks": self.blocks,
        }
        return tuple(name for name, column in declared.items() if column is not None)


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if is_sequence(given) else [given]


def as_values(values: Any) -> list[object]:
    """The values as a list. None gives an empty list, and a single value a list of one."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return [value.item() if hasattr(value, "item") else value for value in values]


def by_column(codes: Codes) -> dict[str, list[object]]:
    given = codes if isinstance(codes, Mapping) else {"*": codes}
    return {name: as_values(values) for name, values in given.items()}


def _is_recode(given: object) -> bool:
    return isinstance(given, Mapping) and all(
        isinstance(name, str)
        and isinstance(changes, Mapping)
        and all(isinstance(new, Hashable) for new in changes.values())
        for name, changes in given.items()
    )
