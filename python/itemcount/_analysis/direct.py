"""The indirect estimate against a direct question."""

from collections.abc import Mapping

import numpy as np

from .._base.checks import show
from .._base.core_arguments import MomentTest, Quantity
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Floats, Label
from .._core import Statistic
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.records import Records, positions
from .._survey.survey import Survey, as_survey
from .._survey.variance import Share
from .estimate import Estimate, as_level, inflated, interval_name


@frozen
class DirectGap(Result):
    """Each population's `direct` share of yeses, and the `gap` up to the indirect estimate.

    Attributes
    ----------
    direct
        By population, the share who said yes.
    gap
        By population, the indirect estimate less that share.
    unanswered
        Those who did not answer the direct question. They count in the indirect estimate.
    """

    direct: Mapping[Label, float]
    gap: Mapping[Label, Estimate]
    unanswered: Mapping[Label, int]
    _survey: Survey

    @property
    def table(self) -> Table:
        """One row for each population. The `estimate` is the gap."""
        return self._survey._subgroups.table(
            {
                label: {"indirect": gap.estimate + self.direct[label]}
                | {
                    "direct": self.direct[label],
                    **gap._record(),
                    "unanswered": self.unanswered[label],
                }
                for label, gap in self.gap.items()
            }
        )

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
            interval_name(next(iter(self.gap.values())).confidence_level),
            "p-value",
            "unanswered",
        )
        notes = inflated(gap.inflation for gap in self.gap.values())
        return ["Indirect estimate less direct question", Table(columns, rows), *notes]

    def _summary(self) -> Summary:
        return self._survey._summary_of(self._findings())


def direct_answers(survey: Survey) -> tuple[Records, Floats]:
    survey._layout.require_uncapped("a direct question, which is put to everyone,")
    if not survey._has_direct or survey._records is None:
        raise InputError(
            "the survey has no direct question; name it with Survey.from_frame(..., direct=...)"
        )
    return survey._records, survey._records.direct[None]


@documented()
def direct_gap(survey: Survey, *, confidence_level: float = 0.95) -> DirectGap:
    """How much more the item count finds than a direct question.

    Name the direct question with `Survey.from_frame(..., direct=...)`. It may have been put to the
    same people, for which the standard error allows, or to a separate group.
    `confidence_level` is as in `compare`.

    Returns
    -------
    DirectGap
        Each population's `.direct` share, and its `.gap` as an `Estimate`.
    """
    layout = as_survey(survey)._layout
    records, said = direct_answers(survey)
    level = as_level(confidence_level)
    direct, gaps, unanswered = {}, {}, {}
    for index, everyone in enumerate(positions(records.population, len(layout.populations))):
        label, asked = layout.populations[index], everyone[~np.isnan(said[everyone])]
        if len(asked) < 2:
            raise InputError(
                f"fewer than 2 respondents in {show(label)} answered the direct question"
            )
        test = MomentTest(Statistic.Corrected, layout.contrast(Quantity(index)))
        share = Share(asked, said[asked], f"the direct question of {show(label)}")
        gaps[label] = Estimate._of(survey._respondents.with_share(test, share, -1))._at(level)
        direct[label] = records.sampling.cell(asked, share.name).mean(share.said).value
        unanswered[label] = int((np.isnan(said[everyone]) & (records.group[everyone] >= 0)).sum())
    return DirectGap(
        Labelled(direct.items()), Labelled(gaps.items()), Labelled(unanswered.items()), survey
    )
