"""The indirect estimate against a direct question."""

from collections.abc import Mapping

import numpy as np

from .._checks import show
from .._core import Statistic
from .._errors import InputError
from .._labels import Labelled
from .._model.survey import Survey, as_survey
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._structs import MomentTest, Quantity, Term
from .._types import Label
from .estimate import Estimate, inflated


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
        notes = inflated(gap.inflation for gap in self.gap.values())
        return ["Indirect estimate less direct question", Table(columns, rows), *notes]

    def _summary(self) -> Summary:
        return [*self._findings(), *self._survey._remarks()]


def direct_gap(survey: Survey) -> DirectGap:
    """How much more the item count finds than a direct question.

    Name the direct question with `Survey.from_frame(..., direct=...)`. It may have been put to the
    same people, for which the standard error allows, or to a separate group.
    """
    records, layout = as_survey(survey)._records, survey._layout
    if records is None or records.direct is None:
        raise InputError(
            "the survey has no direct question; name it with Survey.from_frame(..., direct=...)"
        )
    direct, gaps, unanswered = {}, {}, {}
    for index, label in enumerate(layout.populations):
        everyone = np.flatnonzero(records.population == index)
        asked = everyone[~np.isnan(records.direct[everyone])]
        if len(asked) < 2:
            raise InputError(
                f"fewer than 2 respondents in {show(label)} answered the direct question"
            )
        # The direct question is one more cell, which any of the population's groups may answer.
        cell = records.sampling.cell(asked, f"the direct question of {show(label)}")
        share = cell.mean(records.direct[asked])
        terms = [*layout.contrast(Quantity(index)), Term(len(layout.cells), -1, layout.questions)]
        found = survey._respondents.estimate(MomentTest(Statistic.Corrected, terms), [share])
        direct[label], gaps[label] = share.value, Estimate._of(found)
        unanswered[label] = len(everyone) - len(asked)
    return DirectGap(
        Labelled(direct.items()), Labelled(gaps.items()), Labelled(unanswered.items()), survey
    )
