"""What the people in one group report if they are also asked the sensitive question directly.

The two kinds of lying are nested: anyone who hides the trait from the question with fewer liars
also hides it from the other question. Inattentive respondents answer the direct question yes or no
with equal probability.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._model.neutral import Neutral
from .._model.paired import Paired
from .fieldwork import PopulationFieldwork
from .reports import ReportDistribution, Score, report_distribution


class Disclosure(NamedTuple):
    """One combination of answers that attentive people give if they have the sensitive trait.

    The `share` is a share of all respondents, including the inattentive.
    """

    share: float
    adds: int
    """1 if they include the trait in their count, and otherwise 0."""
    admits: int
    """1 if they admit the trait to the direct question, and otherwise 0."""


class DirectReports(NamedTuple):
    honest: ReportDistribution
    """The reports if everyone were attentive and truthful."""
    at_random: ReportDistribution
    disclosures: Sequence[Disclosure]
    inattentive: float

    @classmethod
    def from_truth(
        cls,
        asked: Neutral | Paired,
        prevalence: float,
        fieldwork: PopulationFieldwork,
        question: int | None,
        *,
        is_treated: bool,
    ) -> DirectReports:
        hides, denies = fieldwork.liars if is_treated else 1.0, fieldwork.direct_liars or 0.0
        shares = {
            (1, 1): 1 - max(hides, denies),
            (1, 0): max(denies - hides, 0),
            (0, 1): max(hides - denies, 0),
            (0, 0): min(hides, denies),
        }
        honest, careless = (fieldwork._replace(liars=0, inattentive=share) for share in (0, 1))
        return cls(
            report_distribution(asked, prevalence, honest, question),
            report_distribution(asked, prevalence if is_treated else None, careless, question),
            [
                Disclosure(share * (1 - fieldwork.inattentive), *way)
                for way, share in shares.items()
            ],
            fieldwork.inattentive,
        )

    @property
    def by_answer(self) -> Floats:
        """`ReportDistribution.by_answer`, split by direct answer: 0, 1, or the cluster's answer."""
        honest = self.honest.by_answer
        chances = np.zeros((3, *honest.shape))
        for share, adds, admits in self.disclosures:
            for truth in range(3):
                chances[truth * admits, :, truth * adds] += share * honest[:, truth]
        chances[:2] += self.inattentive / 2 * self.at_random.by_answer
        return chances

    def score(self, on_direct: float) -> Score:
        """The moments of a person's count plus `on_direct` times their direct answer."""
        neutral = self.honest.answers[0, 0]
        parts = [
            (
                share,
                Score.from_values(
                    self.honest, np.array([neutral, neutral + adds + on_direct * admits])
                ),
            )
            for share, adds, admits in self.disclosures
        ]
        for direct in (0, on_direct):
            values = np.array([neutral + direct] * 2)
            parts.append((self.inattentive / 2, Score.from_values(self.at_random, values)))
        return _mixture(parts)


def _mixture(parts: Sequence[tuple[float, Score]]) -> Score:
    """The score of a mixture, from each kind of person's share and score.

    The probabilities of the kinds of cluster are taken from the first part.
    """
    mean = sum(share * score.mean for share, score in parts)
    variance = third = 0.0
    for share, score in parts:
        gap = score.mean - mean
        variance += share * (score.variance + gap**2)
        third += share * (score.third + 3 * score.variance * gap + gap**3)
    by_cluster = np.sum([share * score.by_cluster for share, score in parts], axis=0)
    return Score(mean, variance, third, by_cluster, parts[0][1].clusters)
