"""The column options, as one object that travels from the caller to the rows."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .._checks import choice, flag, show
from .._errors import InputError
from .._labels import is_sequence, key
from .._names import SINGLE_CLUSTER, SingleCluster

MAX_REPLICATES = 1_000

Codes: TypeAlias = Iterable[object] | Mapping[str, Iterable[object]] | float | None
"""Values for all columns, or by column; the key "*" stands for all."""
Recode: TypeAlias = Mapping[str, Mapping[Any, object]] | None
Where: TypeAlias = Mapping[str, object] | Sequence[str] | str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Roles:
    """What each column is for. `Survey.from_frame` documents them."""

    answer: str | None = None
    treated: str | None = None
    control_answer: str | None = None
    treatment_answer: str | None = None
    treated_value: object = None
    control_value: object = None
    population: str | None = None
    shared: bool = False
    direct: str | None = None
    weights: str | None = None
    strata: str | None = None
    cluster: str | None = None
    single_cluster: SingleCluster = "refuse"
    replicate_weights: Sequence[str] | None = None
    replicate_scale: float | Sequence[float] | None = None
    blocks: str | None = None
    absorb: str | None = None
    frequency: str | None = None
    missing: Codes = None
    real: Codes = None
    recode: Recode = None
    where: Where = None
    sheet: str | None = None
    encoding: str | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Roles":
        """The column options among a function's arguments."""
        return cls(**{name: arguments[name] for name in cls.names() if name in arguments})

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    def __post_init__(self) -> None:
        flag("shared", self.shared)
        choice("single_cluster", self.single_cluster, SINGLE_CLUSTER)
        self._check_replicates()
        self._check_recode()
        self._check_encoding()
        for name in (*self.columns, *self.declared_columns, self.sheet):
            if not isinstance(name, str | None):
                raise InputError(f"a column or a sheet is given by its name, not by {show(name)}")
        together = [name for name in (self.answer, self.treated) if name is not None]
        apart = [name for name in (self.control_answer, self.treatment_answer) if name is not None]
        all_treated = self.shared and self.answer is not None
        complete = len(together) == 2 or len(apart) == 2 or all_treated
        if not complete or (together and apart):
            raise InputError(
                "name the columns answer and treated, or else control_answer and treatment_answer; "
                "treated may be left out only in a shared design without a control group"
            )
        if len(set(map(key, together + apart))) < len(together + apart):
            raise InputError(
                "the same column is named twice; the answer and the group need one each"
            )
        if self.treated_value is not None and key(self.treated_value) == key(self.control_value):
            raise InputError("treated_value and control_value are the same; name two groups")

    def _check_recode(self) -> None:
        if self.recode is not None and not _is_recode(self.recode):
            raise InputError(
                "recode gives each column's old and new values, like {'admits': {2: 0}}, not "
                f"{show(self.recode)}"
            )

    def _check_encoding(self) -> None:
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"encoding must be a name such as 'utf-8' or 'cp1252', not {show(self.encoding)}"
            ) from None

    def _check_replicates(self) -> None:
        if self.replicate_weights is None:
            if self.replicate_scale is not None:
                raise InputError("replicate_scale needs the columns of replicate_weights")
            return
        if (
            not is_sequence(self.replicate_weights)
            or not 2 <= len(self.replicates) <= MAX_REPLICATES
        ):
            raise InputError(
                f"replicate_weights must list from 2 to {MAX_REPLICATES:,} columns, not "
                f"{show(self.replicate_weights)}"
            )
        if len(set(map(key, self.replicates))) < len(self.replicates):
            raise InputError("replicate_weights names a column twice")
        if self.strata is not None or self.cluster is not None:
            raise InputError(
                "replicate weights stand for the strata and the clusters; give one or the other"
            )

    @property
    def replicates(self) -> list[str]:
        return [] if self.replicate_weights is None else list(self.replicate_weights)

    @property
    def answers_and_groups(self) -> list[str]:
        names = (self.answer, self.treated, self.control_answer, self.treatment_answer)
        return [name for name in names if name is not None]

    @property
    def columns(self) -> list[str]:
        """Every column that has a role, but for those that only filter."""
        names = (
            self.weights,
            self.strata,
            self.cluster,
            self.blocks,
            self.absorb,
            *self.replicates,
            self.frequency,
            self.population,
            self.direct,
        )
        return self.answers_and_groups + [name for name in names if name is not None]

    @property
    def declared_columns(self) -> list[str]:
        """Those that `missing`, `real` and `recode` name."""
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


def several(values: Any) -> list[object]:
    """None, one value or many as a list."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return [value.item() if hasattr(value, "item") else value for value in values]


def by_column(codes: Codes) -> dict[str, list[object]]:
    given = codes if isinstance(codes, Mapping) else {"*": codes}
    return {name: several(values) for name, values in given.items()}


def _is_recode(given: object) -> bool:
    return isinstance(given, Mapping) and all(
        isinstance(name, str)
        and isinstance(changes, Mapping)
        and all(isinstance(new, Hashable) for new in changes.values())
        for name, changes in given.items()
    )
