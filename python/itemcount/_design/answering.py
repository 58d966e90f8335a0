"""What one group's people report in the field.

A cluster has a neutral and a sensitive answer of its own, drawn as a person's are. Each of its
people copies them with a chance that is the root of the intraclass correlation, which leaves both
distributions as they are. Tables have a row for each answer to the first question, and a column
for each answer to the second, or else one column.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._model.neutral import Neutral
from .._model.paired import Paired, questions_of
from .dependence import chance_of_yes
from .fieldwork import Setting

INATTENTIVE_UP_TO = 0.99
"""The quantile of an open count that ends the range of answers at random."""


class Answering(NamedTuple):
    neutral: Floats
    yes: Floats
    """The chance that a cluster's own sensitive answer is yes, given its neutral one."""
    own: Floats
    """The chance of each neutral answer of one's own, adding 0, 1, or the cluster's 0 or 1."""
    copied: Floats
    """The same three chances, with the cluster's neutral answer."""
    question: int | None
    """In the double design, the one that has the sensitive item."""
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
        copying = self.copied[:2, None, None] * self.neutral + self.copied[2] * clusters
        found: Floats = self.own[:2] + self.own[2] * sensitive + copying
        return found

    @property
    def answers(self) -> Floats:
        """For each question, what those people report."""
        answers = np.array([np.indices(self.neutral.shape, np.float64)] * 2).swapaxes(0, 1)
        answers[self.question or 0, 1] += 1
        found: Floats = np.minimum(answers, self.top_code or np.inf)
        return found

    def reports(self) -> Floats:
        """The chance of each report."""
        answers = self.answers.astype(np.int64).reshape(2, -1)
        found = np.zeros(answers.max(axis=1) + 1)
        np.add.at(found, tuple(answers), self.people.ravel())
        return found

    def by_cluster(self, values: Floats) -> Floats:
        """The mean of these values, which are laid out as `people`, in each kind of cluster."""
        own = (self.own[:2] * values).sum() + (self.own[2] * values).sum(axis=(1, 2), keepdims=True)
        found: Floats = own + np.tensordot(self.copied[:2], values, 1) + self.copied[2] * values
        return found


def answering(
    asked: Neutral | Paired, prevalence: float | None, setting: Setting, question: int | None
) -> Answering:
    """A control group has no prevalence."""
    lengths = tuple(own.list_length for own in questions_of(asked))
    return _answering(asked, prevalence, setting, question, lengths)


@functools.lru_cache(maxsize=16)
def _answering(
    asked: Neutral | Paired,
    prevalence: float | None,
    setting: Setting,
    question: int | None,
    lengths: tuple[int | None, ...],
) -> Answering:
    neutral = asked._joint if isinstance(asked, Paired) else asked._probabilities()[:, None]
    tops = [_top(neutral.sum(axis=1 - axis), length) for axis, length in enumerate(lengths)]
    # Every group of a population has the same table, with room for any answer at random.
    room = [max(top + 2 - size, 0) for top, size in zip(tops, neutral.shape, strict=False)]
    neutral = np.pad(neutral / neutral.sum(), [(0, more) for more in (*room, 0)[:2]])
    if prevalence is not None and lengths[question or 0]:
        tops[question or 0] += 1
    at_random = np.zeros(neutral.shape)
    at_random[tuple(slice(min(top, setting.top_code or top) + 1) for top in tops)] = 1

    copies_x, copies_z = math.sqrt(setting.neutral_icc), math.sqrt(setting.icc)
    if not setting.is_clustered:
        copies_x = copies_z = 0.0
    both, either = min(copies_x, copies_z), max(copies_x, copies_z)
    yes, adds = np.zeros(neutral.shape), 0.0
    if prevalence is not None:
        yes = chance_of_yes(neutral, prevalence, setting.correlation, together=1 - either + both)
        adds = 1 - setting.liars
    own = np.array([0 * neutral, (1 - either) * neutral * yes, (copies_z - both) * neutral]) * adds
    own[0] = np.maximum((1 - copies_x) * neutral - own[1] - own[2], 0)
    copied = np.array([0, (copies_x - both) * (prevalence or 0), both]) * adds
    copied[0] = max(copies_x - copied[1] - copied[2], 0)
    own, copied = own * (1 - setting.inattentive), copied * (1 - setting.inattentive)
    own[0] += setting.inattentive * at_random / at_random.sum()
    return Answering(neutral, yes, own, copied, question, setting.top_code)


def _top(chances: Floats, list_length: int | None) -> int:
    return list_length or max(int(np.cumsum(chances).searchsorted(INATTENTIVE_UP_TO)), 1)
