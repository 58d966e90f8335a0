"""The indirect estimate against a direct question."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base.checks import show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Label
from .._model.layout import Quantity
from .._output.report import Report, Result, frozen, row_of
from .._output.table import Table, summary_table
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from .estimate import Estimate, as_level, estimate_from, inflation_note


@frozen
class DirectGap(Result):
    """Each population's `direct` share of yeses, and the `gap` up to the indirect estimate.

    Attributes
    ----------
    direct
        Each population's share who said yes when asked directly.
    gap
        Each population's indirect estimate less that share.
    unanswered
        How many did not answer the direct question. They still count in the indirect estimate.
    """

    direct: Mapping[Label, float]
    gap: Mapping[Label, Estimate]
    unanswered: Mapping[Label, int]
    _data: SurveyData

    @property
    def table(self) -> Table:
        """One row for each population. The `estimate` is the gap."""
        return self._data.populations.table({label: self._row_for(label) for label in self.gap})

    def _row_for(self, population: Label) -> dict[str, Any]:
        gap, direct = self.gap[population], self.direct[population]
        shares = {"indirect": gap.estimate + direct, "direct": direct}
        return shares | row_of(gap) | {"unanswered": self.unanswered[population]}

    def _report(self) -> Report:
        rows = (
            {"population": label, "gap": gap.estimate} | self._row_for(label)
            for label, gap in self.gap.items()
        )
        columns = "indirect", "direct", "gap", "standard_error", "interval", "pvalue", "unanswered"
        level = next(iter(self.gap.values())).confidence_level
        notes = inflation_note(gap.inflation for gap in self.gap.values())
        return self._data.report(
            "Indirect estimate less direct question",
            [summary_table(rows, ("population", *columns), level), *notes],
        )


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
    data = data_of(survey)
    data.features.require("direct_gap")
    respondents, sample, level = (
        data.respondents,
        data.sample_of_respondents,
        as_level(confidence_level),
    )
    assert respondents is not None
    said, shares, gaps, unanswered = respondents.direct[None], {}, {}, {}
    for label, everyone in respondents.members_of.items():
        is_blank = np.isnan(said[everyone])
        asked = everyone[~is_blank]
        if len(asked) < 2:
            raise InputError(
                f"fewer than 2 respondents in {show(label)} answered the direct question"
            )
        direct = sample.share(asked, said[asked], f"the direct question of {show(label)}")
        indirect = sample.contrast(data.layout.contrast(Quantity(label)))
        shares[label], gaps[label] = (
            direct.value,
            estimate_from(sample.infer(indirect - direct), level),
        )
        unanswered[label] = int((is_blank & (respondents.group[everyone] >= 0)).sum())
    return DirectGap(
        Labelled(shares.items()), Labelled(gaps.items()), Labelled(unanswered.items()), data
    )
