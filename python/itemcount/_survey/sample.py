"""Linearised estimates, and the samples that compute their standard errors.

An estimator is written once, as algebra on the means of a `Sample`:

    gap = sample.mean(treatment) - sample.mean(control)
    combined = direct + (1 - direct) * gap

The result is `Linearised`, which is a linear combination of means. Where the algebra is not linear,
the delta method is applied. Only this module distinguishes simple samples from those with a
sampling design.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _core
from .._base.core_arguments import HomogeneityTest, MomentTest, ReplicateWeights, Term
from .._base.errors import InputError
from .._base.types import Floats, Ints, Label
from .._core import NeutralEstimator, Statistic
from .._input.sampling_columns import MAX_REPLICATE_CELLS
from .._model.counts import Counts, GroupAnswers, PairCounts, counts_from, people_up_to
from .._model.layout import Arms, Contrast, Group, Layout
from .respondents import Respondents
from .sampling import Sampling

type Scores = Ints | _core.GroupMoments | _core.WeightedMean
"""What the core needs for a mean's standard error: frequencies, moments or cluster totals."""


class Mean:
    """The mean of some respondents' values."""

    __slots__ = ("_value", "question", "scores")

    def __init__(self, scores: Scores, question: Hashable) -> None:
        self.scores = scores
        self._value: float | None = None
        self.question = question
        """The means of one question share their estimate of its skewness."""

    @property
    def value(self) -> float:
        if isinstance(self.scores, np.ndarray):
            if self._value is None:
                self._value = _core.moments(self.scores)["mean"]
            return self._value
        return self.scores["mean"] if isinstance(self.scores, dict) else self.scores.value


class Linearised:
    """An estimate, written as a constant plus a linear combination of means."""

    __slots__ = ("coefficients", "constant")

    def __init__(self, coefficients: Mapping[Mean, float], constant: float = 0.0) -> None:
        self.coefficients, self.constant = coefficients, constant

    @classmethod
    def total(cls, terms: Iterable[Linearised]) -> Linearised:
        """The sum of the terms, in linear time. Repeated `+` would take quadratic time."""
        coefficients, constant = dict[Mean, float](), 0.0
        for term in terms:
            constant += term.constant
            for mean, coefficient in term.coefficients.items():
                coefficients[mean] = coefficients.get(mean, 0) + coefficient
        return cls(coefficients, constant)

    @property
    def value(self) -> float:
        return self.constant + sum(a * mean.value for mean, a in self.coefficients.items())

    def __add__(self, other: Linearised | float) -> Linearised:
        if isinstance(other, Linearised):
            return Linearised.total((self, other))
        return Linearised(self.coefficients, self.constant + other)

    def __sub__(self, other: Linearised | float) -> Linearised:
        return self + -1 * other

    def __rsub__(self, other: float) -> Linearised:
        return -1 * self + other

    def __mul__(self, other: Linearised | float) -> Linearised:
        if isinstance(other, Linearised):
            return self.value * other + other.value * self - self.value * other.value
        scaled = {mean: other * coefficient for mean, coefficient in self.coefficients.items()}
        return Linearised(scaled, other * self.constant)

    __rmul__ = __mul__


class CumulativeGaps(NamedTuple):
    """The treatment group's cumulative shares at some answers, minus the control group's."""

    gap: Floats
    scale: Floats | float
    """Each gap's variance is this factor times p(1 − p), where p is the pooled share."""


class Sample(ABC):
    """Some groups' answers, and the way in which their respondents were sampled."""

    def __init__(self, layout: Layout, tables: Mapping[Group, GroupAnswers]) -> None:
        self.layout, self.tables = layout, tables
        self._means: dict[Group, Mean] = {}
        self._blends: dict[Arms, _core.Blend] = {}

    def mean(self, group: Group) -> Linearised:
        """The group mean that the estimates use.

        In the double design it is the mean of the optimally weighted blend of both answers. Under a
        cap it is scaled so that a population's two means differ by the prevalence below the cap.
        """
        return Linearised({self._estimating_mean(group): 1})

    def contrast(self, contrast: Contrast) -> Linearised:
        return Linearised({self._estimating_mean(group): a for group, a in contrast.items()})

    def recoded_mean(self, group: Group, values: Ints | None = None) -> Linearised:
        """The plain mean of the answers. If `values` is given, answer k counts as `values[k]`."""
        return Linearised({self._mean(group, self._plain(group, values)): 1})

    def combination_gap(self, arms: Arms, coefficients: tuple[float, float]) -> _core.Inference:
        """The double design's difference between groups in a linear combination of both answers."""
        return _core.pair_contrast(*self._pairs(arms), coefficients)

    def blend(self, arms: Arms) -> _core.Blend:
        """The optimal blend of the double design's two answers, ignoring any sampling weights."""
        if arms not in self._blends:
            self._blends[arms] = _core.blend(*self._pairs(arms))
        return self._blends[arms]

    def infer(
        self,
        estimate: Linearised,
        statistic: Statistic = Statistic.Corrected,
        estimators: Sequence[NeutralEstimator] = (),
        *,
        null: float = 0.0,
    ) -> _core.Inference:
        """The estimate's standard error, and its test against the `null` value."""
        scores, (terms,) = _core_terms([estimate])
        test = MomentTest(statistic, terms, estimators)
        inference = self._infer(scores, test, null - estimate.constant)
        inference["value"] += estimate.constant
        return inference

    def _estimating_mean(self, group: Group) -> Mean:
        if group not in self._means:
            cap = self.layout.limits_of(self.layout.first_cell[group].question).top_code
            groups: Sequence[Group] = [group]
            if isinstance(self.tables[group], PairCounts):
                groups = self.layout.groups_of(group.population)
                scores = self._blended(groups)
            elif cap is not None:
                # A cap needs the classic design, but a single population may be declared shared.
                owner = self.layout.populations[0] if self.layout.is_shared else group.population
                groups = self.layout.groups_of(owner)
                scores = self._below_cap(groups, cap)
            else:
                scores = [self._plain(group, None)]
            self._means.update(
                zip(groups, map(self._mean, groups, scores, strict=True), strict=True)
            )
        return self._means[group]

    def _mean(self, group: Group, scores: Scores) -> Mean:
        return Mean(scores, self.layout.first_cell[group].question)

    def _pairs(self, arms: Arms) -> tuple[PairCounts, PairCounts]:
        return cast(tuple[PairCounts, PairCounts], tuple(self.tables[group] for group in arms))

    @abstractmethod
    def share(self, rows: Ints, is_yes: Floats, name: str) -> Linearised:
        """The share of yes answers among some respondents. Messages call them by `name`."""

    @abstractmethod
    def error_of_shares(
        self,
        shares: Mapping[Label, float],
        deviations: Mapping[Label, float],
        respondents: Respondents | None,
    ) -> Linearised:
        """The term that adds the error of the estimated population shares to an overall average.

        Its value is zero. A person's score is their population's deviation from the average.
        """

    @abstractmethod
    def moments(self, group: Group) -> tuple[float, float]:
        """The mean of a group's answers, and their variance about it."""

    @abstractmethod
    def cumulative_gaps(self, arms: Arms, values: tuple[Ints, Ints]) -> CumulativeGaps:
        """The gaps in cumulative shares. Each group's shares are taken at its entry of `values`."""

    @abstractmethod
    def homogeneity(self, levels: Sequence[Linearised]) -> _core.ChiSquared:
        """The test that these independent estimates all have the same expectation."""

    @abstractmethod
    def infer_pairs(self, levels: Sequence[Linearised], statistic: Statistic) -> _core.Inferences:
        """Tests each estimate minus each earlier one, in the order of `itertools.combinations`."""

    @abstractmethod
    def _plain(self, group: Group, values: Ints | None) -> Scores: ...

    @abstractmethod
    def _blended(self, arms: Arms) -> Sequence[Scores]: ...

    @abstractmethod
    def _below_cap(self, arms: Arms, cap: int) -> Sequence[Scores]: ...

    @abstractmethod
    def _infer(self, scores: list[Any], test: MomentTest, null: float) -> _core.Inference: ...


class SimpleSample(Sample):
    """Independent respondents of equal weight, for whom frequency tables are enough.

    All means are treated as independent. Their respondents must therefore not overlap, unless the
    means are known to be uncorrelated.
    """

    def share(self, rows: Ints, is_yes: Floats, name: str) -> Linearised:
        size, share = len(rows), float(is_yes.mean())
        # A share's variance follows from its mean, so no degree of freedom is subtracted for it.
        variance = share * (1 - share) * (size - 1) / size
        moments: _core.GroupMoments = {
            "size": size,
            "mean": share,
            "variance": variance,
            "third_moment": variance * (1 - 2 * share),
            "df_penalty": 1.0,
        }
        return Linearised({Mean(moments, name): 1})

    def error_of_shares(
        self,
        shares: Mapping[Label, float],
        deviations: Mapping[Label, float],
        respondents: Respondents | None,
    ) -> Linearised:
        moments: _core.GroupMoments = {
            "size": sum(table.size for table in self.tables.values()),
            "mean": 0.0,
            "variance": sum(share * deviations[label] ** 2 for label, share in shares.items()),
            "third_moment": sum(share * deviations[label] ** 3 for label, share in shares.items()),
            "df_penalty": 1.0,
        }
        return Linearised({Mean(moments, "the shares"): 1})

    def moments(self, group: Group) -> tuple[float, float]:
        return self._counts(group).mean, self._counts(group).variance

    def cumulative_gaps(self, arms: Arms, values: tuple[Ints, Ints]) -> CumulativeGaps:
        treatment, control = map(self._counts, arms)
        gap = (
            people_up_to(treatment, values[0]) / treatment.size
            - people_up_to(control, values[1]) / control.size
        )
        return CumulativeGaps(gap, 1 / treatment.size + 1 / control.size)

    def homogeneity(self, levels: Sequence[Linearised]) -> _core.ChiSquared:
        scores, terms = _core_terms(levels)
        return _core.homogeneity(scores, HomogeneityTest(terms))

    def infer_pairs(self, levels: Sequence[Linearised], statistic: Statistic) -> _core.Inferences:
        return _core.estimate_pairs(*_core_terms(levels), statistic)

    def _counts(self, group: Group) -> Counts:
        return cast(Counts, self.tables[group])

    def _plain(self, group: Group, values: Ints | None) -> Scores:
        frequencies = self._counts(group).frequencies
        if values is None:
            return frequencies
        return np.bincount(values[: len(frequencies)], frequencies).astype(np.int64)

    def _blended(self, arms: Arms) -> Sequence[Scores]:
        return self.blend(arms)["groups"]

    def _below_cap(self, arms: Arms, cap: int) -> Sequence[Scores]:
        return _core.below_cap([self._counts(group).frequencies for group in arms], cap)

    def _infer(self, scores: list[Any], test: MomentTest, null: float) -> _core.Inference:
        return _core.estimate(scores, test, null)


class ComplexSample(Sample):
    """Individual respondents with a sampling design. The means may be of overlapping groups."""

    def __init__(
        self,
        layout: Layout,
        tables: Mapping[Group, GroupAnswers],
        sampling: Sampling,
        answers: Floats,
        rows: Mapping[Group, Ints],
        name: str = "{}",
    ) -> None:
        """`name` is a template that messages fill in with a group's name."""
        super().__init__(layout, tables)
        self.sampling, self._answers, self._rows = sampling, answers, rows
        # Each cell keeps the covariance matrix of its replicates.
        count = len(sampling.units.scales) if isinstance(sampling.units, ReplicateWeights) else 0
        if len(rows) * count * count > MAX_REPLICATE_CELLS:
            raise InputError(
                f"{len(rows):,} groups are too many for {count:,} replicates, so analyse fewer "
                "populations at a time"
            )
        self.cells = {group: sampling.cell(rows[group], name.format(group.name)) for group in rows}

    def share(self, rows: Ints, is_yes: Floats, name: str) -> Linearised:
        values = self.sampling.completed_within_blocks(rows, is_yes)
        given = ~np.isnan(values)
        return Linearised(
            {Mean(self.sampling.cell(rows[given], name).mean(values[given]), name): 1}
        )

    def error_of_shares(
        self,
        shares: Mapping[Label, float],
        deviations: Mapping[Label, float],
        respondents: Respondents | None,
    ) -> Linearised:
        assert respondents is not None
        rows = np.flatnonzero(respondents.population >= 0)
        population, labels = respondents.population[rows], self.layout.populations
        # Those who answered represent everyone in their population.
        answering = np.bincount(population, self.sampling.weights[rows])
        totals = np.array([shares[label] * deviations[label] for label in labels])
        scores = self.share(rows, (totals * answering.sum() / answering)[population], "everyone")
        return scores - scores.value

    def combination_gap(self, arms: Arms, coefficients: tuple[float, float]) -> _core.Inference:
        first, second = (self._mean(g, self._combination(g, coefficients, 1)) for g in arms)
        return self.infer(Linearised({first: 1, second: -1}))

    def moments(self, group: Group) -> tuple[float, float]:
        mean = self._plain(group, None)
        return mean.value, mean.variance

    def cumulative_gaps(self, arms: Arms, values: tuple[Ints, Ints]) -> CumulativeGaps:
        """Clustering may raise a gap's variance, but a design effect below 1 is ignored."""
        shares = []
        for group, limits in zip(arms, values, strict=True):
            answers, mean = self._answers[self._rows[group]], self.cells[group].mean
            up_to = {k: mean((answers <= k).astype(np.float64)) for k in set(limits.tolist())}
            shares.append([up_to[k] for k in limits.tolist()])
        gaps, design_effects = [], []
        for pair in zip(*shares, strict=True):
            gap = _core.sampled_contrast(pair, [Term(0, 1, 0), Term(1, -1, 0)], True, 0.0)
            actual, independent = gap["estimate"]["test_variance"], gap["working_variance"]
            gaps.append(gap["estimate"]["value"])
            design_effects.append(actual / independent if actual > independent > 0 else 1.0)
        scale = sum(1 / self.cells[group].effective_size for group in arms)
        return CumulativeGaps(np.array(gaps), scale * np.array(design_effects))

    def homogeneity(self, levels: Sequence[Linearised]) -> _core.ChiSquared:
        scores, terms = _core_terms(levels)
        return _core.sampled_homogeneity(scores, HomogeneityTest(terms))

    def infer_pairs(self, levels: Sequence[Linearised], statistic: Statistic) -> _core.Inferences:
        return _core.sampled_pairs(*_core_terms(levels), statistic == Statistic.Corrected)

    def _plain(self, group: Group, values: Ints | None) -> _core.WeightedMean:
        answers = self._answers[self._rows[group]]
        if values is not None:
            answers = values[answers.astype(np.int64)].astype(np.float64)
        return self.cells[group].mean(answers)

    def _blended(self, arms: Arms) -> Sequence[Scores]:
        weight, inflation = self.blend(arms)["weight"], self.blend(arms)["inflation"]
        return [self._combination(group, (weight, weight - 1), inflation) for group in arms]

    def _combination(
        self, group: Group, coefficients: tuple[float, float], inflation: float
    ) -> _core.WeightedMean:
        rows = self._rows[group]
        columns = [
            self.sampling.completed_within_blocks(rows, self._answers[rows, column])
            for column in (0, 1)
        ]
        return self.cells[group].combined_mean(columns, coefficients, inflation)

    def _below_cap(self, arms: Arms, cap: int) -> Sequence[Scores]:
        means = [self._plain(group, None) for group in arms]
        answers = [self._answers[self._rows[group]] for group in arms]
        return _core.sampled_below_cap(means, answers, cap)

    def _infer(self, scores: list[Any], test: MomentTest, null: float) -> _core.Inference:
        is_corrected = test.statistic == Statistic.Corrected
        return _core.sampled_contrast(scores, test.terms, is_corrected, null)["estimate"]


def sample_among(
    respondents: Respondents, answers: Floats, rows: Mapping[Group, Ints], name: str = "{}"
) -> Sample:
    """A sample of only the given `rows` of each group. `answers` has a row for every respondent."""
    tables: dict[Group, GroupAnswers] = {}
    are_pairs = answers.ndim == 2
    for group, members in rows.items():
        given = answers[members]
        if len(members) < 2 + are_pairs or np.isfinite(given).sum(axis=0).min() < 2:
            raise InputError(f"{name.format(group.name)} has too few respondents for a variance")
        tables[group] = (
            PairCounts(given) if are_pairs else counts_from(np.bincount(given.astype(np.int64)))
        )
    layout, sampling = respondents.layout, respondents.sampling
    if sampling is None or not sampling.features:
        return SimpleSample(layout, tables)
    return ComplexSample(layout, tables, sampling, answers, rows, name)


def _core_terms(estimates: Sequence[Linearised]) -> tuple[list[Any], list[list[Term]]]:
    """The scores of all their means, and each estimate's terms, ordered by question."""
    means: dict[Mean, int] = {}
    questions: dict[Hashable, int] = {}
    by_estimate = []
    for estimate in estimates:
        terms = [
            Term(
                means.setdefault(mean, len(means)),
                coefficient,
                questions.setdefault(mean.question, len(questions)),
            )
            for mean, coefficient in estimate.coefficients.items()
        ]
        by_estimate.append(sorted(terms, key=operator.attrgetter("question")))
    return [mean.scores for mean in means], by_estimate
