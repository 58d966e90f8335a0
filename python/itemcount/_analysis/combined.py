"""The item count and a direct question together (Aronow, Coppock, Crawford and Green 2015)."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.core_arguments import MomentTest
from .._base.docstrings import documented
from .._base.errors import InputError, ModelWarning
from .._base.labels import Labelled
from .._base.types import Floats, Ints, Label
from .._core import Statistic
from .._output.result import Summary, frozen
from .._output.table import Table
from .._survey.records import Records
from .._survey.survey import Survey, as_survey
from .._survey.variance import GAP, Share, among
from .by_population import ByPopulation
from .check import Check
from .direct import direct_answers
from .estimate import Estimate, as_level, columns, inflated, plot_estimates
from .goodness import REJECT_BELOW

_GAP = MomentTest(Statistic.Corrected, GAP)


@frozen
class CombinedEstimate(Estimate):
    """Those who said yes, plus the item count's estimate for the others.

    Attributes
    ----------
    direct
        The share who said yes.
    unanswered
        Those who did not answer the direct question. The item count speaks for them.
    among_yes
        The item count's estimate for those who said yes. Its test is that this is one.
    group_effect
        The treatment group's share of yeses less the control group's.
    """

    direct: float = 0.0
    unanswered: int = 0
    among_yes: Estimate | None = None
    group_effect: Estimate | None = None


@frozen
class Combined(ByPopulation[CombinedEstimate]):
    """A mapping from each population to its combined `Estimate`, with the `checks`."""

    @property
    def checks(self) -> tuple[Check, ...]:
        """The two tests of its assumptions, for each population."""
        return tuple(check for pair in self.items() for check in _checks(*pair))

    @property
    def failed(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if not check.passed)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """The estimates with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(self._by_name, "Prevalence, with the direct question", ax)

    def _record(self, population: Label) -> dict[str, Any]:
        found = self[population]
        return found._record() | {"direct": found.direct, "unanswered": found.unanswered}

    def _findings(self) -> Summary:
        rows = ((label, *e._row(), e.direct, e.unanswered) for label, e in self.items())
        return [
            "Prevalence, combined with the direct question",
            Table(("population", *columns(self._level), "direct", "unanswered"), rows),
            *inflated(found.inflation for found in self.values()),
            "It assumes that nobody confesses falsely, and that the group does not change the "
            "direct answer.",
            *(check.worded(self._survey._subgroups.spoken) for check in self.checks),
        ]


def combined(survey: Survey, *, confidence_level: float = 0.95) -> Combined:
    """Takes a direct yes at its word, and uses the item count only for everyone else.

    With a share d of yeses, it needs about 1 − d times the respondents. It assumes that nobody
    confesses falsely and that the group does not change the direct answer. Both are tested, and a
    `ModelWarning` says when either fails.

    Parameters
    ----------
    survey
        From `Survey.from_frame(..., direct=...)`. Both groups must have been asked directly.
    confidence_level
        That of the intervals in the summary, the table and the plot.

    Returns
    -------
    Combined
        A mapping from each population to an `Estimate`, with `.checks`.

    References
    ----------
    P. Aronow, A. Coppock, F. Crawford and D. Green (2015), "Combining list experiment and direct
    question estimates of sensitive behavior prevalence", doi:10.1093/jssam/smu023.

    Examples
    --------
    >>> import itemcount as ic
    >>> columns = {"answer": "q5", "treated": "arm", "population": "region", "direct": "admits"}
    >>> survey = ic.Survey.from_file("examples/survey.csv", **columns)
    >>> ic.combined(survey)["south"].standard_error < ic.prevalence(survey)["south"].standard_error
    True
    """
    layout = as_survey(survey)._layout
    records, said = direct_answers(survey)
    if len(layout.groups) != 2 * len(layout.populations):
        raise InputError(
            "the combined estimate needs each population's own control group, since those who say "
            "no may have another neutral mean in each; leave out shared="
        )
    rows, names, count = survey._respondents.rows, layout.group_names, len(layout.populations)
    level = as_level(confidence_level)
    estimates = (
        _estimate(records, said, rows[i::count], names[i::count])._at(level) for i in range(count)
    )
    result = Combined(Labelled(zip(layout.populations, estimates, strict=True)), survey, level)
    for check in result.failed:
        warnings.warn(str(check), ModelWarning, stacklevel=2)
    return result


def _estimate(
    records: Records, said: Floats, groups: Sequence[Ints], names: Sequence[str]
) -> CombinedEstimate:
    """For one population's two groups. With Δ among those who did not say yes, π = d + (1 − d)Δ."""
    for name, rows in zip(names, groups, strict=True):
        if np.isnan(said[rows]).all():
            raise InputError(
                f"nobody in {name} answered the direct question, but the combined estimate needs "
                "it from both groups; see direct_gap"
            )
    sampling, everyone = records.sampling, np.sort(np.concatenate(groups))
    yeses = Share(everyone, (said[everyone] == 1).astype(np.float64), "the direct question")
    share = sampling.cell(everyone, yeses.name).mean(yeses.said).value
    others = among(
        sampling,
        records.answers,
        [rows[said[rows] != 1] for rows in groups],
        [f"the part of {name} that did not say yes" for name in names],
    )
    gap = others.estimate(_GAP)["value"]
    # Linearised, π is (1 − d)Δ + (1 − Δ)d, and a constant.
    terms = [term._replace(coefficient=term.coefficient * (1 - share)) for term in _GAP.terms]
    found = others.with_share(_GAP._replace(terms=terms), yeses, 1 - gap, -share * gap)
    estimate = dataclasses.replace(Estimate._of(found), estimate=share + (1 - share) * gap)
    said_yes = [rows[said[rows] == 1] for rows in groups]
    return CombinedEstimate(
        **vars(estimate),
        direct=share,
        unanswered=int(np.isnan(said[everyone]).sum()),
        among_yes=_tested(records, records.answers, said_yes, names, 1.0),
        group_effect=_tested(records, (said == 1).astype(np.float64), groups, names, 0.0),
    )


def _tested(
    records: Records, answers: Floats, groups: Sequence[Ints], names: Sequence[str], null: float
) -> Estimate | None:
    """The gap between two groups, unless they are too small or too alike for a test."""
    try:
        return Estimate._of(among(records.sampling, answers, groups, names).estimate(_GAP, null))
    except InputError:
        return None


def _checks(population: Label, found: CombinedEstimate) -> Iterator[Check]:
    for name, tested, finding, doubt in (
        (
            "no false confessions",
            found.among_yes,
            "Among those who said yes, the item count gives {:.3f}, which should be 1.",
            "Some may have confessed falsely, or left the item out of their count.",
        ),
        (
            "no effect on the direct answer",
            found.group_effect,
            "The groups' shares of yeses differ by {:.3f}, which should be 0.",
            "The item count may have changed the direct answer, or the groups are not alike.",
        ),
    ):
        if tested is None:
            yield Check(name, population, None, "There are too few yeses to tell.")
            continue
        verdict = finding.format(tested.estimate)
        if tested.pvalue < REJECT_BELOW:
            verdict += f" {doubt} Trust the item count alone."
        yield Check(name, population, tested.pvalue, verdict)
