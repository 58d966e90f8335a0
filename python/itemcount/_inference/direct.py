"""The indirect estimate against a direct question."""

from collections.abc import Mapping

import numpy as np

from .._checks import show
from .._errors import InputError
from .._labels import Labelled
from .._model.sampling import linearised_means
from .._model.survey import Survey, as_survey
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Label
from .estimate import Estimate


@frozen
class DirectGap(Result):
    """Each population's `direct` share of yeses, and the `gap` up to the indirect estimate."""

    direct: Mapping[Label, float]
    gap: Mapping[Label, Estimate]
    unanswered: Mapping[Label, int]
    """Those who did not answer the direct question. They count in the indirect estimate."""
    _survey: Survey

    def _findings(self) -> Summary:
        rows = (
            (
                label,
                gap.estimate + self.direct[label],
                self.direct[label],
                *gap._row(),
                gap.pvalue,
                self.unanswered[label],
            )
            for label, gap in self.gap.items()
        )
        columns = (
            "population",
            "indirect",
            "direct",
            "gap",
            "standard_error",
            "95% interval",
            "p-value",
            "unanswered",
        )
        return ["Indirect estimate less direct question", Table(columns, rows)]

    def _summary(self) -> Summary:
        return [*self._findings(), *self._survey._remarks()]


def direct_gap(survey: Survey) -> DirectGap:
    """How much more the item count finds than a direct question to the same respondents.

    Name the direct question with `Survey.from_frame(..., direct=...)`. The standard error allows
    for both estimates coming from the same people.
    """
    records, layout = as_survey(survey)._records, survey._layout
    if records is None or records.direct is None:
        raise InputError(
            "the survey has no direct question; name it with Survey.from_frame(..., direct=...)"
        )
    weights = records.design.weights
    means, scores = linearised_means(records.answers, records.group, weights)
    found = []
    for index, label in enumerate(layout.populations):
        signs = np.zeros(len(means))
        signs[[index, layout.control(index)]] = 1, -1
        asked = (records.population == index) & ~np.isnan(records.direct)
        if asked.sum() < 2:
            raise InputError(
                f"fewer than 2 respondents in {show(label)} answered the direct question"
            )
        share, direct_scores = linearised_means(
            records.direct[asked], np.zeros(asked.sum(), np.int64), weights[asked]
        )
        combined = signs[records.group] * scores
        combined[asked] -= direct_scores
        variance = records.design.covariance(combined[:, None])[0, 0]
        gap = Estimate._of(signs @ means - share[0], variance, records.design.df)
        found.append((float(share[0]), gap, int((records.population == index).sum() - asked.sum())))
    direct, gaps, unanswered = (
        Labelled(zip(layout.populations, column, strict=True))
        for column in zip(*found, strict=True)
    )
    return DirectGap(direct, gaps, unanswered, survey)
