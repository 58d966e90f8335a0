"""How a survey is really fielded: clusters, weights, non-response and imperfect answers."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .. import _core
from .._base.checks import choice, number, proportion, show, whole
from .._base.choices import RANDOMISATIONS, Randomise
from .._base.errors import InputError
from .._base.labels import Labelled, by_population, for_each, is_sequence
from .._base.types import Floats, Label, PerPopulation
from .._output.report import Report, Result

MAX_CLUSTER_SIZE = 2_000
MAX_CLUSTER_SIZE_CV, MAX_WEIGHT_CV = 2, 3
WEIGHT_LEVELS = 256


class PopulationFieldwork(NamedTuple):
    """One population's fieldwork."""

    cluster_size: int | None = None
    cluster_size_cv: float = 0.0
    icc: float = 0.0
    neutral_icc: float = 0.0
    randomise: str = "people"
    weight_cv: float = 0.0
    response_rate: float = 1.0
    liars: float = 0.0
    direct_liars: float | None = None
    inattentive: float = 0.0
    correlation: float = 0.0
    top_code: int | None = None

    @property
    def is_clustered(self) -> bool:
        return (self.cluster_size or 1) > 1

    @property
    def changes_answers(self) -> bool:
        """Whether the answers are anything but independent draws of X + Z."""
        distorted = self.liars, self.inattentive, self.correlation, self.top_code
        return any(distorted) or (self.is_clustered and bool(self.icc or self.neutral_icc))

    def checked(self) -> PopulationFieldwork:
        needing = [
            name for name in ("icc", "neutral_icc", "cluster_size_cv") if getattr(self, name)
        ]
        needing += ["randomise='clusters'"] if self.randomise == "clusters" else []
        if needing and self.cluster_size is None:
            raise InputError(f"{needing[0]} needs clusters; give a cluster_size (--cluster-size)")
        return self


def _rate(name: str, value: object) -> float:
    if proportion(name, value) < 1e-6:
        raise InputError(f"{name} must be above zero")
    return proportion(name, value)


def _whole_or_none(most: int) -> Callable[[str, object], int | None]:
    return lambda name, value: None if value is None else whole(name, value, 1, most)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "cluster_size": _whole_or_none(MAX_CLUSTER_SIZE),
    "cluster_size_cv": lambda name, value: number(name, value, 0, MAX_CLUSTER_SIZE_CV),
    "icc": proportion,
    "neutral_icc": proportion,
    "randomise": lambda name, value: choice(name, value, RANDOMISATIONS),
    "weight_cv": lambda name, value: number(name, value, 0, MAX_WEIGHT_CV),
    "response_rate": _rate,
    "liars": proportion,
    "direct_liars": lambda name, value: None if value is None else proportion(name, value),
    "inattentive": proportion,
    "correlation": lambda name, value: number(name, value, -1, 1),
    "top_code": _whole_or_none(_core.MAX_TOP_CODE),
}


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Fieldwork(Result):
    """How a survey is fielded, for planning and simulation. Totals then count those approached.

    Each setting is one value, or one for each population.

    Parameters
    ----------
    cluster_size
        The people approached in one village, school or other cluster, on average.
    cluster_size_cv
        The standard deviation of the clusters' sizes over their mean.
    icc, neutral_icc
        The correlation between two people of one cluster, in the sensitive answer and in the
        neutral one.
    randomise
        How the people of a cluster get their group. With `"people"` a coin decides for each person,
        as in survey software. `"balanced"` splits every cluster exactly in the groups' proportions,
        and `"clusters"` assigns each cluster whole.
    weight_cv
        The standard deviation of the weights over their mean. They are unrelated to the answers.
    response_rate
        The share of those approached who answer, at random.
    liars
        The share of yeses who leave out the 1.
    direct_liars
        The share of yeses who deny it when asked directly. If it is given, everyone also answers a
        direct question.
    inattentive
        The share who answer at random: anything on a list, or else any count up to the neutral
        question's 99th percentile.
    correlation
        The correlation between a person's neutral and sensitive answer. In the double design, the
        two neutral answers count by their sum.
    top_code
        The answer that stands for itself or more. The analysis then declares it.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.classic((0.1, 0.2), ic.Poisson(2))
    >>> [round(ic.power(design, 26_000, fieldwork=ic.Fieldwork(liars=x)), 2) for x in (0, 0.3)]
    [0.8, 0.51]
    """

    cluster_size: PerPopulation[int | None] = None
    cluster_size_cv: PerPopulation[float] = 0.0
    icc: PerPopulation[float] = 0.0
    neutral_icc: PerPopulation[float] = 0.0
    randomise: PerPopulation[Randomise] = "people"
    weight_cv: PerPopulation[float] = 0.0
    response_rate: PerPopulation[float] = 1.0
    liars: PerPopulation[float] = 0.0
    direct_liars: PerPopulation[float | None] = None
    inattentive: PerPopulation[float] = 0.0
    correlation: PerPopulation[float] = 0.0
    top_code: PerPopulation[int | None] = None

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            given = getattr(self, name)
            checked: Any
            if hasattr(given, "items"):
                values = by_population(name, given).items()
                checked = Labelled((label, check(name, value)) for label, value in values)
            elif is_sequence(given):
                checked = tuple(check(name, value) for value in by_population(name, given).values())
            else:
                checked = check(name, given)
            vars(self)[name] = checked
        if not any(isinstance(value, Labelled | tuple) for value in vars(self).values()):
            PopulationFieldwork(**vars(self)).checked()

    def _report(self) -> Report:
        changed = (
            f"{name}={value if isinstance(value, Labelled | tuple) else show(value)}"
            for name, value in vars(self).items()
            if value != PopulationFieldwork._field_defaults[name]
        )
        return Report(f"Fieldwork({', '.join(changed)})")


type FieldworkByPopulation = Mapping[Label, PopulationFieldwork]


def split_fieldwork(fieldwork: Fieldwork, populations: Sequence[Label]) -> FieldworkByPopulation:
    names = PopulationFieldwork._fields
    by_setting = [for_each(name, getattr(fieldwork, name), populations) for name in names]
    if len({share is None for share in by_setting[names.index("direct_liars")]}) > 1:
        raise InputError("give direct_liars for every population, or for none")
    return {
        label: PopulationFieldwork(*values).checked()
        for label, *values in zip(populations, *by_setting, strict=True)
    }


def join_fieldwork(fieldwork: FieldworkByPopulation) -> Fieldwork:
    settings = {}
    for name in PopulationFieldwork._fields:
        values = {label: getattr(one, name) for label, one in fieldwork.items()}
        common, *others = set(values.values())
        settings[name] = values if others else common
    return Fieldwork(**settings)


@functools.lru_cache(maxsize=64)
def simulated_weights(cv: float) -> Floats:
    """Equally likely quantiles of a log-normal, with a mean of one and exactly this spread.

    Real weights are trimmed too, and a true log-normal's spread rests on values that a sample
    lacks.
    """
    return np.ones(1) if cv == 0 else _log_normal_quantiles(cv, WEIGHT_LEVELS)


def simulated_cluster_sizes(people: int, clusters: int, cv: float) -> list[int]:
    """Whole sizes that add up to the `people`: one person each, and the rest as a log-normal."""
    rest = max(people - clusters, 1)
    shares = _log_normal_quantiles(cv * people / rest, clusters) / clusters
    ends = np.round(np.cumsum(shares) * (people - clusters)).astype(np.int64)
    sizes: list[int] = (1 + np.diff(ends, prepend=0)).tolist()
    return sizes


def _log_normal_quantiles(cv: float, count: int) -> Floats:
    """They have a mean of one, and this coefficient of variation if so few values can have it."""
    normal = special.ndtri((np.arange(count) + 0.5) / count)
    low, high = 0.0, 3.0
    for _ in range(50):
        values: Floats = np.exp((low + high) / 2 * normal)
        values /= values.mean()
        low, high = ((low + high) / 2, high) if values.std() < cv else (low, (low + high) / 2)
    return values
