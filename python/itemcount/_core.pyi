from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict

from ._types import Floats, Ints

MAX_ANSWER: int
MAX_GROUP: int
NEGLIGIBLE_SKEWNESS: float
LARGEST_SKEWNESS: float
__version__: str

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
def excess_variance(frequencies: Ints, estimator: str) -> float: ...
def pmf(mean: float, dispersion: float, length: int) -> Floats: ...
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
    studies: Sequence[Any], workers: int, progress: Callable[..., object] | None
) -> list[tuple[Floats, Floats]]: ...
def read_delimited(
    data: bytes,
    rows: int,
    choose: Callable[[list[list[list[str]]]], tuple[int, int, int, list[tuple[int, bool]]]],
    /,
) -> tuple[list[tuple[Floats, None] | tuple[Ints, list[str]]], Ints]: ...

_Data: TypeAlias = tuple[str, tuple[Floats, Floats, Floats], tuple[Floats, Floats, Floats]]

class _Regressed(TypedDict):
    theta: Floats
    value: float
    gradient: Floats
    hessian: Floats
    iterations: int
    converged: bool

def regress(data: _Data, start: list[float], most_steps: int) -> _Regressed: ...
def regression_scores(data: _Data, theta: list[float]) -> list[Floats]: ...
def regression_expected(data: _Data, theta: list[float], length: int) -> list[Floats]: ...
