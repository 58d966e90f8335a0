"""The arguments of the Rust core. Each is read by field name into the struct of the same name.

They are plain values, so they can be pickled and sent to any worker.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .._core import Family, NeutralEstimator, Prior, RegressionModel, Statistic
from .types import Floats, Ints

# Tests


class Term(NamedTuple):
    """One cell's mean in a contrast. The terms of one question must be adjacent."""

    cell: int
    coefficient: float
    question: int


class MomentTest(NamedTuple):
    """A contrast of cell means, and the statistic that tests it."""

    statistic: Statistic
    terms: Sequence[Term]
    estimators: Sequence[NeutralEstimator] = ()
    """For `RestrictedClassic`, how each population's neutral variance is estimated."""


class HomogeneityTest(NamedTuple):
    contrasts: Sequence[Sequence[Term]]
    """For each population, the terms that give its prevalence, up to a constant common to all."""


# Likelihoods


class Quantity(NamedTuple):
    """A population's prevalence, or its difference from a baseline's. Both are positions."""

    population: int
    baseline: int | None = None


class AnswerModel(NamedTuple):
    """The family of a neutral question, and the limits within which answers were recorded."""

    family: Family
    list_length: int | None = None
    top_code: int | None = None


class Question(NamedTuple):
    """The cells that answer one neutral question. Treated cell i belongs to population i."""

    treatment: Sequence[int]
    control: int | None
    answer_model: AnswerModel


class EmSettings(NamedTuple):
    start: Sequence[float]
    """Each population's starting prevalence."""
    tolerance: float
    max_iterations: int


# Sampling designs


class Clusters(NamedTuple):
    cluster: Ints
    """Each respondent's cluster. Without a column of clusters, each respondent is a cluster."""
    stratum: Ints
    """Each cluster's stratum. A cluster whose rows are all left out was sampled too, and counts."""


class ReplicateWeights(NamedTuple):
    weights: Floats
    """One row for each replicate, and one column for each respondent."""
    scales: Sequence[float]


class Blocks(NamedTuple):
    """Each respondent's block of randomisation, and the group that they were assigned to."""

    block: Ints
    """Each respondent's block, or −1 for a respondent who needs no block."""
    group: Ints


# Regression


class ModelMatrix(NamedTuple):
    names: Sequence[str]
    """The columns' names, quoted as an error message shows them."""
    intercept: int | None
    columns: Sequence[Floats]


class RegressionProblem(NamedTuple):
    model: RegressionModel
    answers: Floats
    treated: Floats
    neutral: ModelMatrix | None
    """None if the neutral mean has the same terms as the prevalence."""
    sensitive: ModelMatrix
    population: Ints
    absorbed: Ints | None
    """Each row's level of the fixed effects."""
    list_lengths: Floats | None
    """For a list, each row's number of neutral items."""
    prior: Prior
    keeps_influence: bool
    answer_model: AnswerModel
    dispersion_by_population: bool


# Simulation


class CountDistribution(NamedTuple):
    """The negative binomial distribution, or the Poisson at a dispersion of zero."""

    mean: float
    dispersion: float


class Pmf(NamedTuple):
    probabilities: Floats
    """The probabilities of the answers 0, 1, 2, ..."""


class JointPmf(NamedTuple):
    joint: Floats
    """The probability of each pair of reports in the double design."""


class Group(NamedTuple):
    neutral: CountDistribution | Pmf | JointPmf
    prevalence: float
    size: int


class SimpleSample(NamedTuple):
    """Groups of independent respondents, which are drawn as frequency tables."""

    groups: Sequence[Group]
    caps: Sequence[int | None]
    """Each population's top code if the estimate is the prevalence below it. Otherwise empty."""


class ClusteredGroup(NamedTuple):
    """A group whose people come from the clusters of a `ClusterSet`."""

    group: int
    size: int
    """The number of people approached, whether or not they answer."""
    first_person: int
    """The group's first position among the set's people, unless a coin toss assigns them."""
    item: int
    """Neighbouring groups with the same number share their clusters' sensitive answers."""
    sensitive_question: int | None
    """In the double design, the question that has the sensitive item."""
    probabilities: Floats
    """The joint probabilities of a neutral answer and of what is added to it.

    There is a row for each neutral answer, and a last row for copying the cluster's neutral answer.
    The columns are for adding 0, 1 or the cluster's sensitive answer. With a direct question there
    are three such tables, for a direct answer of 0, of 1, or equal to the cluster's.
    """
    response_rate: float
    cluster_yes: Floats
    """The probability that a cluster's sensitive answer is yes, given each neutral answer."""


class ClusterSet(NamedTuple):
    """Clusters that some groups share. With weights alone, each person is a cluster."""

    clusters: int
    people: int
    cluster_sizes: Sequence[int]
    """The size of each cluster. It is empty if the sizes are as equal as possible."""
    is_by_coin: bool
    has_direct: bool
    second_answers: int
    """The number of possible answers to the double design's second question, and otherwise 1."""
    cluster_neutral: Floats
    """The distribution of a cluster's neutral answer. Pairs of answers are listed row by row."""
    weights: Floats
    """The sampling weights, which are equally likely. There is either one weight or 256."""
    top_code: int | None
    groups: Sequence[ClusteredGroup]


class ComplexSample(NamedTuple):
    """A sample in clusters or with weights, which is drawn person by person."""

    cluster_sets: Sequence[ClusterSet]


class HolmTest(NamedTuple):
    pairs: Sequence[MomentTest]
    steps: Sequence[CriticalValue]
    """With m pairs, the two-sided critical values for α/m, α/(m − 1), ..., α."""


class PowerTask(NamedTuple):
    test: MomentTest | Quantity | HomogeneityTest | HolmTest
    """A quantity stands for its likelihood-ratio test."""
    side: int
    """1 or -1 for a one-sided test, and 0 for a two-sided one."""
    null: float


class MomentTarget(NamedTuple):
    test: MomentTest
    truth: float


class LikelihoodTarget(NamedTuple):
    quantity: Quantity
    truth: float


class EstimationTask(NamedTuple):
    moments: Sequence[MomentTarget]
    likelihood: Sequence[LikelihoodTarget]
    em: EmSettings | None
    """None for the global maximum."""
    critical_root: float | None
    """The normal quantile at which the profile intervals end, if their coverage is counted."""
    keep_estimates: bool


class CriticalValue(NamedTuple):
    """A critical value, as a Chebyshev series in 1/df from 0 to `max_inverse_df`."""

    max_inverse_df: float
    coefficients: Sequence[float]


class Chunks(NamedTuple):
    """A study's replicates in chunks of `size`, of which those from `first` to `end` are run."""

    key: bytes
    replicates: int
    size: int
    """The number of replicates that share a random stream. It never depends on the workers."""
    first: int
    end: int


class Study(NamedTuple):
    sample: SimpleSample | ComplexSample
    questions: Sequence[Question]
    task: PowerTask | EstimationTask
    critical_value: CriticalValue
    chunks: Chunks


# Many surveys at once


class SingleAnswers(NamedTuple):
    caps: Sequence[int | None]
    """Each population's top code if the estimate is the prevalence below it. Otherwise empty."""


class PairedAnswers(NamedTuple):
    """The double design's tables, whose rows have this `width`."""

    width: int
    has_blanks: bool
    """Whether the last row and the last column are for those who did not answer that question."""


# Files


class ColumnRequest(NamedTuple):
    position: int
    numeric: bool
    """Whether to try the column as numbers before reading it as text."""


class DelimitedLayout(NamedTuple):
    """Where the data are in a CSV or TSV file."""

    delimiter: int
    skip_rows: int
    width: int
    """The number of cells in the header."""
    columns: Sequence[ColumnRequest]
