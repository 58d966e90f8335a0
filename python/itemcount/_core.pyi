from collections.abc import Callable, Sequence
from typing import TypeAlias, TypedDict

from ._simulation.study import Study
from ._types import Floats, Ints

MAX_ANSWER: int
MAX_GROUP: int
VERSION: str

_Survey: TypeAlias = tuple[tuple[int, list[int]], list[Ints]]
_Pair: TypeAlias = tuple[int, int | None]
_Distribution: TypeAlias = tuple[float, float] | Floats

class _Fitted(TypedDict):
    prevalence: list[float]
    at_boundary: list[bool]
    mean: list[float]
    dispersion: list[float]
    loglik: float
    iterations: int | None
    converged: bool

def tabulate(answers: Ints | Floats) -> Ints | int: ...
def moments(frequencies: Ints) -> list[float]: ...
def fitted_variance(frequencies: Ints, estimator: str) -> float: ...
def log_pmf(mean: float, dispersion: float, length: int) -> Floats: ...
def estimate(
    survey: _Survey, pair: _Pair, method: str, estimators: tuple[str, str]
) -> list[float]: ...
def homogeneity(survey: _Survey) -> list[float]: ...
def fit(
    survey: _Survey, negbin: list[bool], rule: tuple[list[float], float, int] | None
) -> _Fitted: ...
def signed_roots(
    survey: _Survey, negbin: list[bool], pair: _Pair, values: list[float]
) -> tuple[float, list[float]]: ...
def sample(distribution: _Distribution, size: int, key: bytes) -> Ints: ...
def draw(groups: Sequence[tuple[_Distribution, float, int]], key: bytes) -> list[Ints]: ...
def simulate(
    studies: Sequence[Study], workers: int, progress: Callable[..., object] | None
) -> list[tuple[Floats, Floats]]: ...
