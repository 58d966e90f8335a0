"""The arguments of the Rust core. Each is read, by its fields' names, into its namesake there.

They are plain values, so they pickle to any worker.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ._core import Family, Model, NeutralEstimator, Statistic
from ._types import Floats, Ints

# Tests


class Term(NamedTuple):
    """One cell's part in a contrast. The terms of one question stand together."""

    cell: int
    coefficient: float
    question: int


class MomentTest(NamedTuple):
    statistic: Statistic
    terms: Sequence[Term]
    estimators: Sequence[NeutralEstimator] = ()


class Homogeneity(NamedTuple):
    levels: Sequence[Sequence[Term]]


# Likelihoods


class Quantity(NamedTuple):
    """A population's prevalence, or its difference from a baseline's. Both are positions."""

    population: int
    baseline: int | None = None

    @property
    def populations(self) -> list[int]:
        return [self.population] if self.baseline is None else [self.population, self.baseline]


class Form(NamedTuple):
    family: Family
    list_length: int | None = None
    top_code: int | None = None


class Question(NamedTuple):
    treatment: Sequence[int]
    control: int | None
    form: Form


class EmRule(NamedTuple):
    start: Sequence[float]
    tolerance: float
    max_iterations: int


# Sampling designs


class Clusters(NamedTuple):
    cluster: Ints
    """Each respondent's cluster. Without a column of clusters, everyone is their own."""
    stratum: Ints
    """Each cluster's stratum. A cluster whose rows are all left out was sampled too, and counts."""


class Replicates(NamedTuple):
    weights: Floats
    """One row for each replicate, and one column for each respondent."""
    scales: Sequence[float]


class Blocks(NamedTuple):
    block: Ints
    group: Ints


# Regression


class Terms(NamedTuple):
    names: Sequence[str]
    """As a message quotes them."""
    intercept: int | None
    columns: Sequence[Floats]


class Problem(NamedTuple):
    model: Model
    answers: Floats
    treated: Floats
    neutral: Terms | None
    """None if they are the sensitive ones."""
    sensitive: Terms
    population: Ints
    absorbed: Ints | None
    lengths: Floats | None
    form: Form
    own_dispersions: bool


# Simulation


class Parametric(NamedTuple):
    mean: float
    dispersion: float


class Listed(NamedTuple):
    probabilities: Floats


class Joint(NamedTuple):
    joint: Floats
    """The probability of each pair of reports."""


class Group(NamedTuple):
    neutral: Parametric | Listed | Joint
    prevalence: float
    size: int


class Groups(NamedTuple):
    groups: Sequence[Group]
    caps: Sequence[int | None]
    """Each population's, if the means are to give the prevalence below them."""


class Approached(NamedTuple):
    group: int
    size: int
    start: int
    question: int | None
    chances: Floats
    response_rate: float
    yes: Floats


class Site(NamedTuple):
    clusters: int
    width: int
    neutral: Floats
    weights: Floats
    top_code: int | None
    groups: Sequence[Approached]


class Sites(NamedTuple):
    sites: Sequence[Site]


class Power(NamedTuple):
    test: MomentTest | Quantity | Homogeneity
    """A quantity stands for its likelihood-ratio test."""
    side: int
    null: float


class ByMoments(NamedTuple):
    test: MomentTest
    truth: float


class ByLikelihood(NamedTuple):
    quantity: Quantity
    truth: float


class Estimates(NamedTuple):
    moments: Sequence[ByMoments]
    likelihood: Sequence[ByLikelihood]
    rule: EmRule | None
    keep_rows: bool


class Critical(NamedTuple):
    """A critical value, as a Chebyshev series in 1/df from 0 to `reach`."""

    reach: float
    coefficients: Sequence[float]


class Parts(NamedTuple):
    key: bytes
    replicates: int
    size: int
    """The replicates that share a random stream. It never depends on the workers."""
    first: int
    end: int


class Study(NamedTuple):
    sample: Groups | Sites
    questions: Sequence[Question]
    task: Power | Estimates
    critical: Critical
    parts: Parts


# Files


class Wanted(NamedTuple):
    position: int
    numeric: bool


class Shape(NamedTuple):
    delimiter: int
    skip: int
    width: int
    wanted: Sequence[Wanted]
