"""A direct question combined with the item count."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._base.checks import REJECT_BELOW
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.types import Floats, Ints, Label
from .._model.layout import Group
from .._output.report import Report, frozen, warn_of_misfits
from .._survey.respondents import Respondents
from .._survey.sample import sample_among
from .._survey.survey import Survey, data_of
from .direct import lacking_note, where_possible
from .estimate import (
    SHOWN,
    ByPopulation,
    Estimate,
    as_level,
    estimate_from,
    estimate_if_any,
    inflation_note,
    plot_estimates,
)
from .model_checks import Check, check_summary


@frozen
class CombinedEstimate(Estimate):
    """A prevalence that combines the direct question with the item count.

    It is the share who said yes when asked directly, plus the remaining share multiplied by the
    item count's estimate for those remaining respondents.

    Attributes
    ----------
    direct
        The share who said yes to the direct question.
    unanswered
        The number who did not answer the direct question. The item count is used for them.
    among_yes
        The item count's estimate among those who said yes. Its p-value is for the null hypothesis
        that their prevalence is 1.
    group_effect
        The share who said yes in the treatment group, minus that share in the control group.
    """

    direct: float = 0.0
    unanswered: int = 0
    among_yes: Estimate | None = None
    group_effect: Estimate | None = None

    def _row(self) -> dict[str, Any]:
        return super()._row() | {"direct": self.direct, "unanswered": self.unanswered}


@frozen
class Combined(ByPopulation[CombinedEstimate]):
    """A mapping from each population to its combined `Estimate`, with the `checks`."""

    @property
    def checks(self) -> tuple[Check, ...]:
        """The tests of the combined estimate's two assumptions, in each population."""
        return tuple(
            check for label, estimate in self.items() for check in _checks(label, estimate)
        )

    @property
    def failed(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if not check.passed)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the estimates with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(self._by_display_name(), "Prevalence, with the direct question", ax)

    def _report(self) -> Report:
        return self._data.report(
            "Prevalence, combined with the direct question",
            [
                self._summary_table(*SHOWN, "direct", "unanswered"),
                *inflation_note(estimate.inflation for estimate in self.values()),
                *lacking_note(self._data, self._entries.lacking),
                "The combined estimate assumes that nobody confesses falsely, and that being in "
                "the treatment group does not change the direct answer. Both assumptions are "
                f"tested, and a check fails if its p-value is below {REJECT_BELOW}.",
                *check_summary(self.checks, self._data.name_of),
            ],
            methods=[
                "The combined estimate accepted a yes to the direct question as true, and used "
                "the item count for all other respondents (Aronow et al. 2015)."
            ],
        )


def combined(survey: Survey, *, confidence_level: float = 0.95) -> Combined:
    """Estimates each prevalence more precisely, by combining the item count with a direct question.

    A yes to the direct question is accepted as true, and the item count is used only for the other
    respondents. If a share d say yes, the same precision needs about 1 − d times as many
    respondents.

    The estimate assumes that nobody confesses falsely, and that being in the treatment group does
    not change the direct answer. Both assumptions are tested, and a `ModelWarning` is issued if
    either test fails.

    Parameters
    ----------
    survey
        A survey from `Survey.from_frame(..., direct=...)`. Both the treatment group and the control
        group must have been asked the direct question.
    confidence_level
        The confidence level of the intervals in the summary, the table and the plot.

    Returns
    -------
    Combined
        A mapping from each population to an `Estimate`. Its `.checks` are the two tests.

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
    data = data_of(survey)
    data.features.require("combined")
    respondents, level = data.respondents, as_level(confidence_level)
    assert respondents is not None
    estimates = where_possible(data, lambda label: _combined_estimate(respondents, label, level))
    result = Combined(estimates, data, level)
    warn_of_misfits([check.sentence(data.name_of) for check in result.failed])
    return result


def _combined_estimate(
    respondents: Respondents, population: Label, level: float
) -> CombinedEstimate:
    said, arms = respondents.direct[None], respondents.layout.groups_of(population)
    rows = {group: respondents.rows_of[group] for group in arms}
    for group in arms:
        if np.isnan(said[rows[group]]).all():
            raise InputError(
                f"nobody in {group.name} answered the direct question, but the combined estimate "
                "needs it from both groups; use direct_gap instead"
            )
    everyone = np.sort(np.concatenate(list(rows.values())))
    said_yes = {group: rows[group][said[rows[group]] == 1] for group in arms}
    others = {group: rows[group][said[rows[group]] != 1] for group in arms}
    name = "the part of {} that did not say yes"
    sample = sample_among(respondents, respondents.answers, others, name)
    # The gap is conditional on the direct answers, so it is uncorrelated with the direct share.
    gap = sample.mean(arms.treatment) - sample.mean(arms.control)
    direct = sample.share(everyone, (said[everyone] == 1) * 1.0, "the direct question")
    return CombinedEstimate(
        **vars(estimate_from(sample.infer(direct + (1 - direct) * gap), level)),
        direct=direct.value,
        unanswered=int(np.isnan(said[everyone]).sum()),
        among_yes=_test_of_gap(respondents, respondents.answers, said_yes, null=1.0),
        group_effect=_test_of_gap(respondents, (said == 1) * 1.0, rows, null=0.0),
    )


def _test_of_gap(
    respondents: Respondents, answers: Floats, rows: Mapping[Group, Ints], null: float
) -> Estimate | None:
    """The first group's mean minus the second's. None if a group is too small or none varies."""
    try:
        sample = sample_among(respondents, answers, rows)
    except InputError:
        return None
    treatment, control = map(sample.mean, rows)
    return estimate_if_any(sample.infer(treatment - control, null=null))


def _checks(population: Label, estimate: CombinedEstimate) -> Iterator[Check]:
    for name, test, finding, explanation in (
        (
            "no false confessions",
            estimate.among_yes,
            "Among those who said yes, the item count gives {:.3f}, which should be 1.",
            "Some may have confessed falsely, or left the item out of their count.",
        ),
        (
            "no effect on the direct answer",
            estimate.group_effect,
            "The shares who said yes differ by {:.3f} between the groups, and should be equal.",
            "The item count may have changed the direct answer, or the groups are not comparable.",
        ),
    ):
        if test is None:
            yield Check(name, population, None, "Too few respondents said yes to test this.")
            continue
        verdict = finding.format(test.estimate)
        if test.pvalue < REJECT_BELOW:
            verdict += f" {explanation} Trust the item count alone."
        yield Check(name, population, test.pvalue, verdict)
