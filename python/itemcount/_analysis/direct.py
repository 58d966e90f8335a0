"""A direct question beside the item count: the gap between them, and their combination."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .._base.checks import REJECT_BELOW, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Floats, Ints, Label
from .._model.layout import Group, Quantity
from .._output.report import Caveat, Report, Result, frozen, row_of, warn_of_misfits
from .._output.table import Table, summary_table
from .._survey.data import SurveyData
from .._survey.respondents import Respondents
from .._survey.sample import sample_among
from .._survey.survey import Survey, data_of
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
from .model_checks import Check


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
    _lacking: Mapping[Label, str] = dataclasses.field(hash=False)

    @property
    def table(self) -> Table:
        """One row for each population. The `estimate` is the gap."""
        return self._data.populations.table(
            {label: self._row_for(label) for label in self.gap}, 0.95, self._lacking
        )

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
            [
                summary_table(rows, ("population", *columns), level),
                *notes,
                *_lacking_note(self._data, self._lacking),
            ],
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
    respondents, sample = data.respondents, data.sample_of_respondents
    assert respondents is not None
    said, level = respondents.direct[None], as_level(confidence_level)

    def estimate(label: Label) -> tuple[float, Estimate, int]:
        everyone = respondents.members_of[label]
        is_blank, is_grouped = np.isnan(said[everyone]), respondents.group[everyone] >= 0
        if (~is_blank).sum() < 2:
            raise InputError(
                f"fewer than 2 respondents in {show(label)} answered the direct question"
            )
        asked = everyone[~is_blank | is_asked[respondents.group[everyone]]]
        direct = sample.share(asked, said[asked], f"the direct question of {show(label)}")
        indirect = sample.contrast(data.layout.contrast(Quantity(label)))
        gap = estimate_from(sample.infer(indirect - direct), level)
        return direct.value, gap, int((is_blank & is_grouped).sum())

    # A group in which nobody answered the direct question was not asked it.
    is_asked = np.isin([*range(len(data.layout.groups)), -1], respondents.group[~np.isnan(said)])
    results = _where_possible(data, estimate)
    shares, gaps, unanswered = (
        Labelled(zip(results, column, strict=True), lacking={**data.too_small, **results.lacking})
        for column in zip(*results.values(), strict=True)
    )
    return DirectGap(shares, gaps, unanswered, data, results.lacking)


def _where_possible[T](data: SurveyData, estimate: Callable[[Label], T]) -> Labelled[T]:
    """Each population's result. One that has none gets its reason, unless none has a result."""
    results, errors = {}, {}
    for label in data.layout.populations:
        try:
            results[label] = estimate(label)
        except InputError as error:
            errors[label] = error
    if not results:
        raise next(iter(errors.values()))
    reasons = {label: str(error).partition(";")[0] for label, error in errors.items()}
    return Labelled(results.items(), lacking=reasons)


def _lacking_note(data: SurveyData, lacking: Mapping[Label, str]) -> list[str]:
    if not lacking:
        return []
    return [Caveat(f"There is no such estimate for {data.populations.with_reasons(lacking)}.")]


@frozen
class CombinedEstimate(Estimate):
    """Those who said yes, plus the item count's estimate for the others.

    Attributes
    ----------
    direct
        The share who said yes.
    unanswered
        How many did not answer the direct question. The item count is used for them.
    among_yes
        The item count's estimate for those who said yes. Its test is that this is one.
    group_effect
        The treatment group's share of yeses less the control group's.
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
        """The two tests of its assumptions, for each population."""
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
                *_lacking_note(self._data, self._entries.lacking),
                "It assumes that nobody confesses falsely, and that the group does not change the "
                "direct answer.",
                *(check.sentence(self._data.name_of) for check in self.checks),
            ],
            methods=[
                "The combined estimate took a direct yes at its word, and used the item count for "
                "all other respondents (Aronow et al. 2015)."
            ],
        )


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
        The level of the intervals in the summary, the table and the plot.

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
    data = data_of(survey)
    data.features.require("combined")
    respondents, level = data.respondents, as_level(confidence_level)
    assert respondents is not None
    estimates = _where_possible(data, lambda label: _combined_estimate(respondents, label, level))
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
                "needs it from both groups; see direct_gap"
            )
    everyone = np.sort(np.concatenate(list(rows.values())))
    said_yes = {group: rows[group][said[rows[group]] == 1] for group in arms}
    others = {group: rows[group][said[rows[group]] != 1] for group in arms}
    name = "the part of {} that did not say yes"
    sample = sample_among(respondents, respondents.answers, others, name)
    # The two are uncorrelated, because the gap is taken given the direct answers.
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
    """The first group's mean less the second's, unless they are too small or too alike to test."""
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
            "The groups' shares of yeses differ by {:.3f}, which should be 0.",
            "The item count may have changed the direct answer, or the groups are not alike.",
        ),
    ):
        if test is None:
            yield Check(name, population, None, "There are too few yeses to tell.")
            continue
        verdict = finding.format(test.estimate)
        if test.pvalue < REJECT_BELOW:
            verdict += f" {explanation} Trust the item count alone."
        yield Check(name, population, test.pvalue, verdict)
