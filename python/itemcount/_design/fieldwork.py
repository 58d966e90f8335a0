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
        """Whether the answers differ from independent draws of neutral plus sensitive answer."""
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
    """How a survey is carried out: its clusters, weights, non-response and imperfect answers.

    Pass it as `fieldwork=` to the planning and simulation functions. Their sample sizes then count
    the people who are approached, whether or not they respond. Each setting takes one value for all
    populations, or one for each.

    Parameters
    ----------
    cluster_size
        The mean number of people approached in a village, school or other cluster.
    cluster_size_cv
        The coefficient of variation of the cluster sizes: their standard deviation divided by their
        mean.
    icc, neutral_icc
        The intraclass correlations of the sensitive answer and of the neutral answer. Each is the
        correlation between the answers of two people in the same cluster.
    randomise
        How the people in a cluster are assigned to groups. `"people"` assigns each person
        independently at random, as survey software does. `"balanced"` splits every cluster exactly
        in the groups' proportions. `"clusters"` assigns everyone in a cluster to the same group.
    weight_cv
        The coefficient of variation of the survey weights. The weights are assumed to be unrelated
        to the answers.
    response_rate
        The share of the people approached who respond. Non-response is assumed to be completely at
        random.
    liars
        Among people who have the sensitive trait, the share who leave it out of their count.
    direct_liars
        Among people who have the sensitive trait, the share who deny it when they are asked
        directly. If you give this setting, everyone is also asked a direct question.
    inattentive
        The share of respondents who answer at random. On a list they may give any possible answer.
        Otherwise they give any count up to the 99th percentile of the neutral question.
    correlation
        The correlation between a person's neutral answer and sensitive answer. In the double
        design, it refers to the sum of the two neutral answers.
    top_code
        The largest answer on the form, such as 5 if the last option is "5 or more". The analysis of
        the simulated surveys allows for this cap.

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
    """Equally likely log-normal quantiles, with a mean of one and this coefficient of variation.

    Quantiles are used because the variance of a log-normal distribution depends on extreme values
    that a sample seldom contains. Real weights are trimmed too.
    """
    return np.ones(1) if cv == 0 else _log_normal_quantiles(cv, WEIGHT_LEVELS)


def simulated_cluster_sizes(people: int, clusters: int, cv: float) -> list[int]:
    """Cluster sizes that sum to `people`: one person each, plus a log-normal share of the rest."""
    rest = max(people - clusters, 1)
    shares = _log_normal_quantiles(cv * people / rest, clusters) / clusters
    ends = np.round(np.cumsum(shares) * (people - clusters)).astype(np.int64)
    sizes: list[int] = (1 + np.diff(ends, prepend=0)).tolist()
    return sizes


def _log_normal_quantiles(cv: float, count: int) -> Floats:
    """Quantiles with a mean of one and, if `count` allows it, this coefficient of variation."""
    normal = special.ndtri((np.arange(count) + 0.5) / count)
    low, high = 0.0, 3.0
    for _ in range(50):
        values: Floats = np.exp((low + high) / 2 * normal)
        values /= values.mean()
        low, high = ((low + high) / 2, high) if values.std() < cv else (low, (low + high) / 2)
    return values
