"""The moments of what each person adds to an estimate, when the answers are not ideal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.types import Floats
from .._model.paired import best_weight
from .answering import Answering


class Score(NamedTuple):
    mean: float
    variance: float
    third: float
    by_cluster: Floats
    """How far each kind of cluster's mean is from that."""
    clusters: Floats
    """The chance of each kind."""

    @classmethod
    def of(cls, group: Answering, values: Floats) -> "Score":
        chances = group.people.ravel()
        mean = float(chances @ values.ravel())
        gaps = values - mean
        variance, third = (float(chances @ gaps.ravel() ** power) for power in (2, 3))
        return cls(mean, variance, third, group.by_cluster(gaps).ravel(), group.clusters.ravel())


def plain(group: Answering) -> Score:
    return Score.of(group, group.answers[0])


def below_cap(treatment: Answering, control: Answering) -> tuple[Score, Score]:
    """The linearised estimate of the prevalence among those below the cap."""
    top = control.answers[0] == control.top_code
    at_top = float((control.people * top).sum())
    if at_top > 1 - 1e-9:
        raise InputError(f"everyone would be at top_code={control.top_code}, which hides all")
    prevalence = (plain(treatment).mean - plain(control).mean) / (1 - at_top)
    return (
        Score.of(treatment, treatment.answers[0] / (1 - at_top)),
        Score.of(control, (control.answers[0] - prevalence * (top - at_top)) / (1 - at_top)),
    )


def blended(groups: Sequence[Answering], shares: Sequence[float]) -> list[Score]:
    """The double design's two groups, each by its blend of the two answers."""
    pooled = sum(
        np.cov(group.answers.reshape(2, -1), aweights=group.people.ravel(), ddof=0) * share
        for group, share in zip(groups, shares, strict=True)
    )
    (first, both), (_, second) = np.asarray(pooled)
    weight = best_weight(first, second, both)
    return [Score.of(own, np.tensordot([weight, weight - 1], own.answers, 1)) for own in groups]
