from collections.abc import Callable, Sequence
from typing import ClassVar, NotRequired, Protocol, Self, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from ._base import core_arguments as structs
from ._base.types import Floats, Ints

MAX_ANSWER: int
MAX_GROUP_SIZE: int
MAX_PEOPLE: int
MAX_CLUSTERS: int
MAX_LIST_LENGTH: int
MAX_TOP_CODE: int
NEGLIGIBLE_SKEWNESS: float
MAX_SKEWNESS: float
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
    RestrictedClassic: ClassVar[Statistic]

# Simple samples

class Moments(TypedDict):
    mean: float
    variance: float

class Inferences(TypedDict):
    value: Floats
    variance: Floats
    test_variance: Floats
    df: Floats
    skewness: Floats
    statistic: Floats

class Inference(TypedDict):
    value: float
    variance: float
    test_variance: float
    df: float
    skewness: float
    statistic: float

class ChiSquared(TypedDict):
    statistic: float
    df: float

class GroupMoments(TypedDict):
    size: float
    mean: float
    variance: float
    third_moment: float
    df_penalty: float
    """What multiplies the group's term in Satterthwaite's 1/df. It is 1, except for a blend."""

@type_check_only
class PairTable(Protocol):
    answers: Floats
    people: Floats

class Blend(TypedDict):
    weight: float
    inflation: float
    groups: list[GroupMoments]

def tabulate(answers: Ints | Floats) -> Ints | int: ...
def moments(frequencies: Ints) -> Moments: ...
def excess_variance(frequencies: Ints, estimator: NeutralEstimator) -> float: ...
def pmf(model: structs.AnswerModel, mean: float, dispersion: float, length: int) -> Floats: ...
def estimate(
    groups: Sequence[Ints | GroupMoments], test: structs.MomentTest, null: float
) -> Inference: ...
def estimate_pairs(
    groups: Sequence[Ints | GroupMoments],
    levels: Sequence[Sequence[structs.Term]],
    statistic: Statistic,
) -> Inferences: ...
def homogeneity(
    groups: Sequence[Ints | GroupMoments], test: structs.HomogeneityTest
) -> ChiSquared: ...
def below_cap(tables: Sequence[Ints], cap: float) -> list[GroupMoments]: ...
def blend(first: PairTable, second: PairTable) -> Blend: ...
def pair_contrast(
    first: PairTable, second: PairTable, coefficients: Sequence[float]
) -> Inference: ...

# Sampling designs

@final
class SamplingDesign:
    def __init__(
        self,
        weights: Floats,
        units: structs.Clusters | structs.ReplicateWeights,
        blocks: structs.Blocks | None,
    ) -> None: ...
    def df(self) -> int: ...
    def cell(self, rows: Ints) -> WeightedCell | None: ...

@final
class WeightedCell:
    effective_size: float
    empty_replicates: int
    def mean(self, answers: Floats) -> WeightedMean: ...
    def combined_mean(
        self, answers: Sequence[Floats], coefficients: Sequence[float], inflation: float
    ) -> WeightedMean: ...

@final
class WeightedMean:
    value: float
    variance: float

class SampledContrast(TypedDict):
    estimate: Inference
    working_variance: float

def sampled_contrast(
    means: Sequence[WeightedMean], terms: Sequence[structs.Term], corrected: bool, null: float
) -> SampledContrast: ...
def sampled_pairs(
    means: Sequence[WeightedMean], levels: Sequence[Sequence[structs.Term]], corrected: bool
) -> Inferences: ...
def sampled_below_cap(
    means: Sequence[WeightedMean], answers: Sequence[Floats], cap: float
) -> list[WeightedMean]: ...
def sampled_homogeneity(
    means: Sequence[WeightedMean], test: structs.HomogeneityTest
) -> ChiSquared: ...

# Likelihoods

class LikelihoodFit(TypedDict):
    prevalence: list[float]
    at_boundary: list[bool]
    mean: list[float]
    dispersion: list[float]
    loglik: float
    iterations: int | None
    converged: bool

def fit(
    tables: Sequence[Ints], questions: Sequence[structs.Question], em: structs.EmSettings | None
) -> LikelihoodFit: ...

@final
class ProfileLikelihood:
    def __new__(cls, tables: Sequence[Ints], questions: Sequence[structs.Question]) -> Self: ...
    def estimate(self, quantity: structs.Quantity) -> float: ...
    def signed_roots(self, quantity: structs.Quantity, values: Sequence[float]) -> list[float]: ...
    def interval(
        self, quantity: structs.Quantity, levels: Sequence[float]
    ) -> tuple[float, float]: ...

# Regression

@final
class RegressionModel:
    Linear: ClassVar[RegressionModel]
    Logistic: ClassVar[RegressionModel]
    Likelihood: ClassVar[RegressionModel]

@final
class Prior:
    Flat: ClassVar[Prior]
    Weak: ClassVar[Prior]

class FittedFrequencies(TypedDict):
    observed: list[float]
    expected: list[float]

class RegressionSummary(TypedDict):
    neutral: list[Inference]
    sensitive: list[Inference]
    absorbed_terms: list[int]
    lost_replicates: int
    dispersion: list[float]
    loglik: float | None
    frequencies: list[FittedFrequencies] | None

class Predictions(TypedDict):
    predictor: Floats
    prevalence: Floats
    standard_error: Floats
    predictor_error: Floats
    """The standard error of the linear predictor that its interval uses."""
    df: Floats

@final
class RegressionFit:
    def __init__(
        self, problem: structs.RegressionProblem, sampling: SamplingDesign | None
    ) -> None: ...
    def summary(self) -> RegressionSummary: ...
    def covariance(self, for_tests: bool) -> Floats: ...
    def combination(self, multiples: Floats) -> Inference: ...
    def mean_prevalence(
        self, terms: Sequence[Floats], weights: Floats | None
    ) -> tuple[float, Floats]: ...
    def derived(self, value: float, gradient: Floats) -> Inference: ...
    def influence(self, gradient: Floats) -> Floats: ...
    def predict(self, terms: Sequence[Floats], population: Ints) -> Predictions: ...
    def inverse_link(self, predictors: Floats) -> Floats: ...

# Simulation

class StudyResult(TypedDict):
    rejected: int
    undefined: int
    rejected_by_pair: list[int]
    covered: list[int]
    no_interval: list[int]
    no_estimate: list[int]
    at_boundary: list[int]
    not_converged: list[int]
    error_sums: Floats
    """The sums of the errors, their squares and fourth powers, by chunk, estimate and power."""
    estimates: Floats
    """If they were kept, the estimates of one replicate after another."""

class DrawnTable(TypedDict):
    answers: Floats
    people: Floats

class DrawnPeople(TypedDict):
    answers: list[Floats]
    direct_answers: Floats
    weights: Floats
    clusters: Ints

def draw_people(cluster_sets: Sequence[structs.ClusterSet], key: bytes) -> list[DrawnPeople]: ...
def draw_answers(
    distribution: structs.CountDistribution | structs.Pmf, size: int, key: bytes
) -> Ints: ...
def draw_tables(groups: Sequence[structs.Group], key: bytes) -> list[DrawnTable]: ...
def simulate(
    studies: Sequence[structs.Study], workers: int, progress: Callable[..., object] | None
) -> list[StudyResult]: ...

# Many surveys at once. Their tables are indexed by survey, group and cell.

class GroupSizes(TypedDict):
    respondents: Ints
    in_fullest_cell: Ints

class MomentResults(TypedDict):
    value: Floats
    variance: Floats
    inverse_df: Floats
    skewness: Floats
    statistic: Floats

class Fits(TypedDict):
    prevalence: list[Floats]
    mean: list[Floats]
    dispersion: list[Floats]

def draw_array(groups: Sequence[structs.Group], chunks: structs.Chunks) -> Ints: ...
def group_sizes(tables: Ints) -> GroupSizes: ...
def estimate_each(
    tables: Ints, answers: structs.SingleAnswers | structs.PairedAnswers, test: structs.MomentTest
) -> MomentResults: ...
def fit_each(tables: Ints, questions: Sequence[structs.Question]) -> Fits: ...
def profile_each(
    tables: Ints,
    questions: Sequence[structs.Question],
    quantity: structs.Quantity,
    intervals: Sequence[tuple[float, float]],
) -> Floats: ...

# Files

class DelimitedColumn(TypedDict):
    numbers: NotRequired[Floats]
    codes: NotRequired[NDArray[np.uint32]]
    texts: NotRequired[list[str]]

class DelimitedColumns(TypedDict):
    columns: list[DelimitedColumn]
    lines: NDArray[np.uint32]

def read_delimited(
    data: NDArray[np.uint8],
    delimiters: bytes,
    rows: int,
    choose: Callable[[list[list[list[str]]]], structs.DelimitedLayout],
    /,
) -> DelimitedColumns: ...

class SheetColumns(TypedDict):
    columns: list[list[float | bool | str]]
    rows: list[int]

@final
class Workbook:
    def __new__(cls, path: str, /) -> Workbook: ...
    def sheets(self, with_very_hidden: bool) -> list[str]: ...
    def head(self, sheet: str, rows: int, /) -> list[list[float | bool | str]]: ...
    def read(self, sheet: str, skip_rows: int, positions: Sequence[int], /) -> SheetColumns: ...
