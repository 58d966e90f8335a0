"""The distribution of the answers that one group reports, given the fieldwork.

To model clustering, each cluster draws a neutral and a sensitive answer in the same way as a person
does. Each person in the cluster copies those answers with a probability equal to the square root of
the intraclass correlation. This leaves both marginal distributions unchanged.

A table of probabilities has a row for each answer to the first question. It has a column for each
answer to the second question in the double design, and otherwise one column.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.errors import InputError
from .._base.types import Floats
from .._model.neutral import Neutral, distribution_of
from .._model.paired import Paired, best_weight, joint_distribution_of, questions_of
from .fieldwork import PopulationFieldwork

INATTENTIVE_UP_TO = 0.99
"""For an unbounded count, the quantile up to which inattentive respondents answer at random."""


class ReportDistribution(NamedTuple):
    neutral: Floats
    """The chance of each neutral answer."""
    yes: Floats
    """The probability that a cluster's sensitive answer is yes, given its neutral answer."""
    independent: Floats
    """The probability of drawing each neutral answer independently, split by what is added to it.

    A person adds 0, 1, or the cluster's sensitive answer.
    """
    copying: Floats
    """The probability of copying the cluster's neutral answer, split in the same three ways."""
    question: int | None
    """In the double design, the question that has the sensitive item: 0 or 1."""
    top_code: int | None

    @property
    def clusters(self) -> Floats:
        """The joint distribution of a cluster's sensitive answer and its neutral answer."""
        return np.array([self.neutral * (1 - self.yes), self.neutral * self.yes])

    @property
    def people(self) -> Floats:
        """The joint distribution of what a person adds (0 or 1) and their neutral answer."""
        clusters = self.clusters
        sensitive = clusters.sum(axis=(1, 2), keepdims=True)
        from_cluster = self.copying[:2, None, None] * self.neutral + self.copying[2] * clusters
        chances: Floats = self.independent[:2] + self.independent[2] * sensitive + from_cluster
        return chances

    @property
    def answers(self) -> Floats:
        """For each question, the answer that is reported in each cell of `people`."""
        answers = np.array([np.indices(self.neutral.shape, np.float64)] * 2).swapaxes(0, 1)
        answers[self.question or 0, 1] += 1
        capped: Floats = np.minimum(answers, self.top_code or np.inf)
        return capped

    @property
    def by_answer(self) -> Floats:
        """`independent` and `copying` as one table, with a column for each thing that is added.

        It has a row for each neutral answer, and a last row for copying the cluster's.
        """
        return np.vstack([self.independent.reshape(3, -1).T, self.copying])

    def reports(self) -> Floats:
        """The chance of each report."""
        answers = self.answers.astype(np.int64).reshape(2, -1)
        chances = np.zeros(tuple(answers.max(axis=1) + 1))
        np.add.at(chances, tuple(answers), self.people.ravel())
        return chances

    def by_cluster(self, values: Floats) -> Floats:
        """The mean of the `values` in each kind of cluster. They have the shape of `people`."""
        independent = (self.independent[:2] * values).sum() + (self.independent[2] * values).sum(
            axis=(1, 2), keepdims=True
        )
        means: Floats = (
            independent + np.tensordot(self.copying[:2], values, 1) + self.copying[2] * values
        )
        return means


def report_distribution(
    asked: Neutral | Paired,
    prevalence: float | None,
    fieldwork: PopulationFieldwork,
    question: int | None,
) -> ReportDistribution:
    """The distribution of one group's reports. For a control group, `prevalence` is None."""
    lengths = tuple(one.list_length for one in questions_of(asked))
    return _report_distribution(asked, prevalence, fieldwork, question, lengths)


@functools.lru_cache(maxsize=16)
def _report_distribution(
    asked: Neutral | Paired,
    prevalence: float | None,
    fieldwork: PopulationFieldwork,
    question: int | None,
    lengths: tuple[int | None, ...],
) -> ReportDistribution:
    neutral = (
        joint_distribution_of(asked).probabilities
        if isinstance(asked, Paired)
        else distribution_of(asked).probabilities()[:, None]
    )
    tops = [
        _largest_random_answer(neutral.sum(axis=1 - axis), length)
        for axis, length in enumerate(lengths)
    ]
    # All groups of a population get tables of the same shape, large enough for any random answer.
    room = [max(top + 2 - size, 0) for top, size in zip(tops, neutral.shape, strict=False)]
    neutral = np.pad(neutral / neutral.sum(), [(0, more) for more in (*room, 0)[:2]])
    if prevalence is not None and lengths[question or 0]:
        tops[question or 0] += 1
    at_random = np.zeros(neutral.shape)
    at_random[tuple(slice(min(top, fieldwork.top_code or top) + 1) for top in tops)] = 1

    copies_x, copies_z = math.sqrt(fieldwork.neutral_icc), math.sqrt(fieldwork.icc)
    if not fieldwork.is_clustered:
        copies_x = copies_z = 0.0
    both, either = min(copies_x, copies_z), max(copies_x, copies_z)
    yes, adds = np.zeros(neutral.shape), 0.0
    if prevalence is not None:
        yes = chance_of_yes(neutral, prevalence, fieldwork.correlation, together=1 - either + both)
        adds = 1 - fieldwork.liars
    independent = (
        np.array([0 * neutral, (1 - either) * neutral * yes, (copies_z - both) * neutral]) * adds
    )
    independent[0] = np.maximum((1 - copies_x) * neutral - independent[1] - independent[2], 0)
    copying = np.array([0, (copies_x - both) * (prevalence or 0), both]) * adds
    copying[0] = max(copies_x - copying[1] - copying[2], 0)
    independent *= 1 - fieldwork.inattentive
    copying *= 1 - fieldwork.inattentive
    independent[0] += fieldwork.inattentive * at_random / at_random.sum()
    return ReportDistribution(neutral, yes, independent, copying, question, fieldwork.top_code)


def _largest_random_answer(chances: Floats, list_length: int | None) -> int:
    """The largest neutral answer that an inattentive respondent can give."""
    return list_length or max(int(np.cumsum(chances).searchsorted(INATTENTIVE_UP_TO)), 1)


class Score(NamedTuple):
    """The moments of one person's contribution to an estimate."""

    mean: float
    variance: float
    third: float
    by_cluster: Floats
    """How far each kind of cluster's mean is from the overall mean."""
    clusters: Floats
    """The chance of each kind of cluster."""

    @classmethod
    def from_values(cls, group: ReportDistribution, values: Floats) -> Score:
        chances = group.people.ravel()
        mean = float(chances @ values.ravel())
        gaps = values - mean
        variance, third = (float(chances @ gaps.ravel() ** power) for power in (2, 3))
        return cls(mean, variance, third, group.by_cluster(gaps).ravel(), group.clusters.ravel())


def plain_score(group: ReportDistribution) -> Score:
    return Score.from_values(group, group.answers[0])


def scores_below_cap(
    treatment: ReportDistribution, control: ReportDistribution
) -> tuple[Score, Score]:
    """The two groups' scores for the linearised estimate of the prevalence below the cap."""
    top = control.answers[0] == control.top_code
    at_top = float((control.people * top).sum())
    if at_top > 1 - 1e-9:
        raise InputError(
            f"everyone would be at top_code={control.top_code}, so nothing could be estimated; "
            "raise the cap, or choose a neutral question with lower answers"
        )
    prevalence = (plain_score(treatment).mean - plain_score(control).mean) / (1 - at_top)
    return (
        Score.from_values(treatment, treatment.answers[0] / (1 - at_top)),
        Score.from_values(
            control, (control.answers[0] - prevalence * (top - at_top)) / (1 - at_top)
        ),
    )


def blended_scores(groups: Sequence[ReportDistribution], shares: Sequence[float]) -> list[Score]:
    """The scores of the double design's two groups, from a weighted difference of both answers."""
    pooled = sum(
        np.cov(group.answers.reshape(2, -1), aweights=group.people.ravel(), ddof=0) * share
        for group, share in zip(groups, shares, strict=True)
    )
    (first, both), (_, second) = np.asarray(pooled)
    weight = best_weight(first, second, both)
    return [
        Score.from_values(group, np.tensordot([weight, weight - 1], group.answers, 1))
        for group in groups
    ]


def chance_of_yes(
    probabilities: Floats, prevalence: float, correlation: float, together: float = 1.0
) -> Floats:
    """P(yes | neutral answer), with log-odds that are linear in the answer.

    Among all joint distributions with this prevalence and correlation, this is the one in which the
    neutral answer says least about the sensitive answer. For a pair of neutral answers, their sum
    is used. In clusters, only the share `together` of people take both answers from the same
    source, so those people must produce the whole correlation.
    """
    if correlation == 0:
        return np.full(probabilities.shape, float(prevalence))
    if prevalence in (0, 1):
        raise InputError(
            f"with a prevalence of {prevalence:g} the sensitive answer does not vary, so it can "
            "have no correlation; leave out correlation"
        )
    if probabilities.ndim == 2:
        totals = np.add.outer(*map(np.arange, probabilities.shape))
        by_total = np.asarray(np.bincount(totals.ravel(), probabilities.ravel()), np.float64)
        by_pair: Floats = chance_of_yes(by_total, prevalence, correlation, together)[totals]
        return by_pair
    from scipy.optimize import brentq

    deviation = np.arange(len(probabilities)) - probabilities @ np.arange(len(probabilities))
    standard_deviation = float(np.sqrt(probabilities @ deviation**2))
    if standard_deviation == 0:
        raise InputError(
            "the neutral answer does not vary, so it can have no correlation; leave out correlation"
        )
    score = deviation / standard_deviation
    weights = together * probabilities * score / np.sqrt(prevalence * (1 - prevalence))
    low, high = (float(weights @ _extreme(probabilities, prevalence, end)) for end in (1, -1))
    if not low + 1e-6 < correlation < high - 1e-6:
        clusters = ", with this icc and neutral_icc," if together < 1 else ""
        raise InputError(
            f"this neutral question and a prevalence of {prevalence:g}{clusters} allow "
            f"correlations from {low:.3f} to {high:.3f}, not {correlation:g}; choose a correlation "
            "in that range"
        )

    def chances(slope: float) -> Floats:
        def at(level: float) -> Floats:
            by_pair: Floats = special.expit(level + slope * score)
            return by_pair

        bound = abs(slope) * float(abs(score).max()) + 50
        return at(
            brentq(
                lambda level: float(probabilities @ at(level)) - prevalence,
                -bound,
                bound,
                maxiter=500,
            )
        )

    # At this slope, neighbouring answers are 100 apart in log-odds, which is in effect the most
    # extreme dependence.
    steepest = 100 * standard_deviation
    return chances(
        brentq(
            lambda slope: float(weights @ chances(slope)) - correlation,
            -steepest,
            steepest,
            maxiter=500,
        )
    )


def _extreme(probabilities: Floats, prevalence: float, direction: int) -> Floats:
    """P(yes | answer) if the trait goes with the lowest (`direction` 1) or highest (−1) answers."""
    ordered = probabilities[::direction]
    taken = np.clip(prevalence - (np.cumsum(ordered) - ordered), 0, ordered)
    chances: Floats = (taken / np.maximum(ordered, 1e-300))[::direction]
    return chances


@functools.lru_cache(maxsize=64)
def chance_of_commonest(question: Neutral, top_code: int | None) -> float:
    """The chance of the question's most common answer, which may be its cap."""
    chances = distribution_of(question).probabilities()
    return float(max(chances.max(), chances[top_code:].sum() if top_code else 0))
