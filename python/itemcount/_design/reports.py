"""What one group's people report in the field.

A cluster has a neutral and a sensitive answer of its own, drawn as a person's are. Each of its
people copies them with a chance that is the root of the intraclass correlation, which leaves both
distributions as they are. Tables have a row for each answer to the first question, and a column
for each answer to the second, or else one column.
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
"""The quantile of an open count that ends the range of answers at random."""


class ReportDistribution(NamedTuple):
    neutral: Floats
    """The chance of each neutral answer."""
    yes: Floats
    """The chance that a cluster's own sensitive answer is yes, given its neutral one."""
    independent: Floats
    """The chance of drawing each neutral answer for oneself, and adding 0, 1, or the cluster's."""
    copying: Floats
    """The chances of copying the cluster's neutral answer, and adding the same three."""
    question: int | None
    """In the double design, the question that has the sensitive item: 0 or 1."""
    top_code: int | None

    @property
    def clusters(self) -> Floats:
        """The chance that a cluster has each neutral answer with a no, and with a yes."""
        return np.array([self.neutral * (1 - self.yes), self.neutral * self.yes])

    @property
    def people(self) -> Floats:
        """The chance that a person has each neutral answer and adds 0, and adds 1."""
        clusters = self.clusters
        sensitive = clusters.sum(axis=(1, 2), keepdims=True)
        from_cluster = self.copying[:2, None, None] * self.neutral + self.copying[2] * clusters
        chances: Floats = self.independent[:2] + self.independent[2] * sensitive + from_cluster
        return chances

    @property
    def answers(self) -> Floats:
        """For each question, what those people report."""
        answers = np.array([np.indices(self.neutral.shape, np.float64)] * 2).swapaxes(0, 1)
        answers[self.question or 0, 1] += 1
        capped: Floats = np.minimum(answers, self.top_code or np.inf)
        return capped

    @property
    def by_answer(self) -> Floats:
        """A row for each neutral answer, and last for copying it, with the three things to add."""
        return np.vstack([self.independent.reshape(3, -1).T, self.copying])

    def reports(self) -> Floats:
        """The chance of each report."""
        answers = self.answers.astype(np.int64).reshape(2, -1)
        chances = np.zeros(tuple(answers.max(axis=1) + 1))
        np.add.at(chances, tuple(answers), self.people.ravel())
        return chances

    def by_cluster(self, values: Floats) -> Floats:
        """The mean of these values, which are laid out as `people`, in each kind of cluster."""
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
    """A control group has no prevalence."""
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
    tops = [_top(neutral.sum(axis=1 - axis), length) for axis, length in enumerate(lengths)]
    # Every group of a population has the same table, with room for any answer at random.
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
    independent, copying = (
        independent * (1 - fieldwork.inattentive),
        copying * (1 - fieldwork.inattentive),
    )
    independent[0] += fieldwork.inattentive * at_random / at_random.sum()
    return ReportDistribution(neutral, yes, independent, copying, question, fieldwork.top_code)


def _top(chances: Floats, list_length: int | None) -> int:
    """The largest neutral answer that someone gives at random."""
    return list_length or max(int(np.cumsum(chances).searchsorted(INATTENTIVE_UP_TO)), 1)


class Score(NamedTuple):
    """The moments of what one person adds to an estimate."""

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
    """The linearised estimate of the prevalence among those below the cap."""
    top = control.answers[0] == control.top_code
    at_top = float((control.people * top).sum())
    if at_top > 1 - 1e-9:
        raise InputError(f"everyone would be at top_code={control.top_code}, which hides all")
    prevalence = (plain_score(treatment).mean - plain_score(control).mean) / (1 - at_top)
    return (
        Score.from_values(treatment, treatment.answers[0] / (1 - at_top)),
        Score.from_values(
            control, (control.answers[0] - prevalence * (top - at_top)) / (1 - at_top)
        ),
    )


def blended_scores(groups: Sequence[ReportDistribution], shares: Sequence[float]) -> list[Score]:
    """The double design's two groups, each by its blend of the two answers."""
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
    """P(yes | neutral answer), with log-odds linear in the answer.

    Of all ways to give the answers this prevalence and this correlation, it is the one in which the
    neutral answer says least about the sensitive one. A pair of answers counts by its sum.
    In clusters only a share of the people give their two answers `together`, and they carry it all.
    """
    if correlation == 0:
        return np.full(probabilities.shape, float(prevalence))
    if prevalence in (0, 1):
        raise InputError(f"a prevalence of {prevalence:g} can have no correlation")
    if probabilities.ndim == 2:
        totals = np.add.outer(*map(np.arange, probabilities.shape))
        by_total = np.asarray(np.bincount(totals.ravel(), probabilities.ravel()), np.float64)
        by_pair: Floats = chance_of_yes(by_total, prevalence, correlation, together)[totals]
        return by_pair
    from scipy.optimize import brentq

    deviation = np.arange(len(probabilities)) - probabilities @ np.arange(len(probabilities))
    spread = float(np.sqrt(probabilities @ deviation**2))
    if spread == 0:
        raise InputError("a neutral answer that does not vary can have no correlation")
    score = deviation / spread
    weights = together * probabilities * score / np.sqrt(prevalence * (1 - prevalence))
    low, high = (float(weights @ _extreme(probabilities, prevalence, end)) for end in (1, -1))
    if not low + 1e-6 < correlation < high - 1e-6:
        clusters = ", with this icc and neutral_icc," if together < 1 else ""
        raise InputError(
            f"this neutral question and a prevalence of {prevalence:g}{clusters} allow "
            f"correlations from {low:.3f} to {high:.3f}, not {correlation:g}"
        )

    def chances(slope: float) -> Floats:
        def at(level: float) -> Floats:
            by_pair: Floats = special.expit(level + slope * score)
            return by_pair

        reach = abs(slope) * float(abs(score).max()) + 50
        return at(
            brentq(
                lambda level: float(probabilities @ at(level)) - prevalence,
                -reach,
                reach,
                maxiter=500,
            )
        )

    # Neighbouring answers are then 100 apart in log-odds, which is as good as either extreme.
    steepest = 100 * spread
    return chances(
        brentq(
            lambda slope: float(weights @ chances(slope)) - correlation,
            -steepest,
            steepest,
            maxiter=500,
        )
    )


def _extreme(probabilities: Floats, prevalence: float, direction: int) -> Floats:
    """The chances if all the yeses have the lowest answers (1), or the highest (−1)."""
    ordered = probabilities[::direction]
    taken = np.clip(prevalence - (np.cumsum(ordered) - ordered), 0, ordered)
    chances: Floats = (taken / np.maximum(ordered, 1e-300))[::direction]
    return chances


@functools.lru_cache(maxsize=64)
def chance_of_commonest(question: Neutral, top_code: int | None) -> float:
    """The chance of the question's most common answer, which may be its cap."""
    chances = distribution_of(question).probabilities()
    return float(max(chances.max(), chances[top_code:].sum() if top_code else 0))
