from collections.abc import Callable, Sequence
from typing import ClassVar, NotRequired, Protocol, Self, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from . import _structs as structs
from ._types import Floats, Ints

MAX_ANSWER: int
MAX_GROUP: int
MAX_APPROACHED: int
MAX_CLUSTERS: int
LONGEST_LIST: int
HIGHEST_CAP: int
NEGLIGIBLE_SKEWNESS: float
LARGEST_SKEWNESS: float
__version__: str

def vector_bits() -> int: ...

@final
class Family:
    Poisson: ClassVar[Family]
    NegativeBinomial: ClassVar[Family]
    Binomial: ClassVar[Family]
    BetaBinomial: ClassVar[Family]

@final
class NeutralEstimator:
    Poisson: ClassVar[NeutralEstimator]
    Moments: ClassVar[NeutralEstimator]
    MaximumLikelihood: ClassVar[NeutralEstimator]

@final
class Statistic:
    Welch: ClassVar[Statistic]
    Corrected: ClassVar[Statistic]
    Student: ClassVar[Statistic]
    RestrictedShared: ClassVar[Statistic]
    Restricted: ClassVar[Statistic]

# Simple samples

class Moments(TypedDict):
    mean: float
    variance: float

class Estimated(TypedDict):
    value: float
    variance: float
    test_variance: float
    df: float
    skewness: float
    statistic: float

class ChiSquared(TypedDict):
    statistic: float
    df: float

class GroupSummary(TypedDict):
    size: float
    mean: float
    variance: float
    third: float
    unsteadiness: float

@type_check_only
class Pairs(Protocol):
    answers: Floats
    people: Floats

class Blended(TypedDict):
    weight: float
    inflation: float
    groups: list[GroupSummary]

def tabulate(answers: Ints | Floats) -> Ints | int: ...
def moments(frequencies: Ints) -> Moments: ...
def excess_variance(frequencies: Ints, estimator: NeutralEstimator) -> float: ...
def pmf(form: structs.Form, mean: float, dispersion: float, length: int) -> Floats: ...
def estimate(
    groups: Sequence[Ints | GroupSummary], test: structs.MomentTest, null: float
) -> Estimated: ...
def homogeneity(groups: Sequence[Ints | GroupSummary], test: structs.Homogeneity) -> ChiSquared: ...
def below_cap(tables: Sequence[Ints], cap: float) -> list[GroupSummary]: ...
def blend(first: Pairs, second: Pairs) -> Blended: ...
def pair_contrast(first: Pairs, second: Pairs, coefficients: Sequence[float]) -> Estimated: ...

# Sampling designs

@final
class Sampling:
    def __init__(
        self,
        weights: Floats,
        units: structs.Clusters | structs.Replicates,
        blocks: structs.Blocks | None,
    ) -> None: ...
    def df(self) -> int: ...
    def cell(self, rows: Ints) -> Cell | None: ...

@final
class Cell:
    effective_size: float
    empty_replicates: int
    def mean(self, answers: Floats) -> Mean: ...
    def combined_mean(
        self, answers: Sequence[Floats], coefficients: Sequence[float], inflation: float
    ) -> Mean: ...

@final
class Mean:
    value: float
    variance: float

class Contrasted(TypedDict):
    estimate: Estimated
    working_variance: float

def contrast(
    means: Sequence[Mean], terms: Sequence[structs.Term], corrected: bool, null: float
) -> Contrasted: ...
def sampled_below_cap(
    means: Sequence[Mean], answers: Sequence[Floats], cap: float
) -> list[Mean]: ...
def sampled_homogeneity(means: Sequence[Mean], test: structs.Homogeneity) -> ChiSquared: ...

# Likelihoods

class Fitted(TypedDict):
    prevalence: list[float]
    at_boundary: list[bool]
    mean: list[float]
    dispersion: list[float]
    loglik: float
    iterations: int | None
    converged: bool

def fit(
    tables: Sequence[Ints], questions: Sequence[structs.Question], rule: structs.EmRule | None
) -> Fitted: ...

@final
class Profiles:
    def __new__(cls, tables: Sequence[Ints], questions: Sequence[structs.Question]) -> Self: ...
    def estimate(self, quantity: structs.Quantity) -> float: ...
    def signed_roots(self, quantity: structs.Quantity, values: Sequence[float]) -> list[float]: ...
    def interval(
        self, quantity: structs.Quantity, levels: Sequence[float]
    ) -> tuple[float, float]: ...

# Regression

@final
class Model:
    Linear: ClassVar[Model]
    Logistic: ClassVar[Model]
    Likelihood: ClassVar[Model]

class Frequencies(TypedDict):
    observed: list[float]
    expected: list[float]

class Summary(TypedDict):
    neutral: list[Estimated]
    sensitive: list[Estimated]
    absorbed_terms: list[int]
    lost_replicates: int
    dispersion: list[float]
    loglik: float | None
    frequencies: list[Frequencies] | None

class Adjusted(TypedDict):
    population: Estimated
    baseline: Estimated
    difference: Estimated

class Predictions(TypedDict):
    predictor: Floats
    prevalence: Floats
    standard_error: Floats
    test_error: Floats
    df: Floats

@final
class Regression:
    def __init__(self, given: structs.Problem, sampling: Sampling | None) -> None: ...
    def summary(self) -> Summary: ...
    def covariance(self, for_tests: bool) -> Floats: ...
    def adjusted(self, population: Sequence[Floats], baseline: Sequence[Floats]) -> Adjusted: ...
    def predict(self, terms: Sequence[Floats], population: Ints) -> Predictions: ...
    def link(self, predictors: Floats) -> Floats: ...

# Simulation

class Outcome(TypedDict):
    rejected: int
    undefined: int
    covered: list[int]
    no_interval: list[int]
    no_estimate: list[int]
    at_boundary: list[int]
    not_converged: list[int]
    errors: Floats
    rows: Floats

class Drawn(TypedDict):
    answers: Floats
    people: Floats

class DrawnPeople(TypedDict):
    answers: list[Floats]
    weights: Floats
    clusters: Ints

def draw_people(sites: Sequence[structs.Site], key: bytes) -> list[DrawnPeople]: ...
def sample(distribution: structs.Parametric | structs.Listed, size: int, key: bytes) -> Ints: ...
def draw(groups: Sequence[structs.Group], key: bytes) -> list[Drawn]: ...
def simulate(
    studies: Sequence[structs.Study], workers: int, progress: Callable[..., object] | None
) -> list[Outcome]: ...

# Files

class DelimitedColumn(TypedDict):
    numbers: NotRequired[Floats]
    codes: NotRequired[NDArray[np.uint32]]
    texts: NotRequired[list[str]]

class Delimited(TypedDict):
    columns: list[DelimitedColumn]
    lines: NDArray[np.uint32]

def read_delimited(
    data: NDArray[np.uint8],
    delimiters: bytes,
    rows: int,
    choose: Callable[[list[list[list[str]]]], structs.Shape],
    /,
) -> Delimited: ...

class SheetColumns(TypedDict):
    columns: list[list[float | bool | str]]
    rows: list[int]

@final
class Workbook:
    def __new__(cls, path: str, /) -> Workbook: ...
    def sheets(self) -> list[str]: ...
    def head(self, sheet: str, rows: int, /) -> list[list[float | bool | str]]: ...
    def read(self, sheet: str, skip: int, positions: Sequence[int], /) -> SheetColumns: ...
