"""Checks of the assumptions behind a survey's estimates."""

import dataclasses
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._base.checks import REJECT_BELOW, counted
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, item_name
from .._base.types import Label
from .._model.counts import Counts, people_up_to
from .._model.families import FAMILIES, Families, as_families, candidate_families
from .._model.layout import Arms, Limits, Quantity, Question
from .._output.report import Report, Result, frozen
from .._output.table import Table
from .._survey.data import SurveyData
from .._survey.nonresponse import Nonresponse
from .._survey.sample import SimpleSample
from .._survey.survey import Survey, data_of
from .estimate import Estimate, pvalue_of
from .fit import Fit, comparable_with_moments, fit_quietly
from .frequencies import frequency_figure, frequency_report, frequency_table
from .methods import by_moments_if_any
from .model_checks import MIN_EXPECTED_COUNT, Check, GoodnessOfFit, check_summary, family_test
from .prevalence import disagreement, overall_prevalence

NONRESPONSE = "non-response"
_AGAINST_MOMENTS = "maximum likelihood against moments"
_MEANINGS = {
    "interference": "The interference check tests that the sensitive item adds only 0 or 1 to the "
    "neutral count.",
    NONRESPONSE: "The non-response check tests that the treatment and control groups skipped the "
    "question equally often.",
    "agreement": "The agreement check tests that both questions estimate the same prevalence.",
    "family": "The family check tests the distribution that is assumed for the neutral count.",
    _AGAINST_MOMENTS: "Maximum likelihood should agree with the moment estimate (the difference in "
    "means) if that distribution is right.",
}
"""What a summary says once about each kind of check."""


@frozen
class Diagnosis(Result):
    """The result of `diagnose`: the checks of a survey's assumptions, and its frequencies.

    Attributes
    ----------
    checks
        The tests that were made. Each has a `name`, a `population`, a `pvalue`, a flag `passed`
        and a `verdict` in words.
    family
        For each population, the simplest family of distributions that fits the neutral answers.
        It is None if no family fits, or if none could be tested.
    """

    checks: tuple[Check, ...]
    family: Mapping[Label, str | None]
    _data: SurveyData

    @property
    def failed(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if not check.passed)

    @property
    def frequencies(self) -> Table:
        """How often each group gave each answer (unweighted), with its variance-to-mean ratio."""
        return frequency_table(self._data)

    @property
    def table(self) -> Table:
        """A table with one row for each check."""
        rows = ((c.name, c.population, c.part, c.pvalue, c.passed, c.verdict) for c in self.checks)
        return Table(("check", "population", "part", "pvalue", "passed", "verdict"), rows)

    def plot(self) -> Any:
        """Plots how often each group gave each answer.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return frequency_figure(self._data)

    def _extra_keys(self) -> dict[str, Any]:
        checks = [check._asdict() | {"passed": check.passed} for check in self.checks]
        return {"checks": checks, "frequencies": self.frequencies}

    def _report(self) -> Report:
        # Which family fits is a finding of `diagnose`, so those checks are given in full.
        checks = diagnostics_report(self._data, self.checks, in_full=["family"])
        return dataclasses.replace(checks, sections=[frequency_report(self._data)])


def diagnostics_report(
    data: SurveyData, checks: Sequence[Check], *, in_full: Container[str] = ()
) -> Report:
    if not checks:
        return Report("Diagnostics", ["Without a control group, interference cannot be tested."])
    tested = [check.name for check in checks if check.pvalue is not None]
    failed = sum(not check.passed for check in checks)
    body = check_summary(checks, data.name_of, in_full=in_full)
    if tested:
        meanings = " ".join(_MEANINGS[name] for name in dict.fromkeys(tested))
        body.append(f"{meanings} A check fails if its p-value is below {REJECT_BELOW}.")
    methods = [
        "We tested that the sensitive item adds only 0 or 1 to the neutral count (Blair and Imai "
        "2012)."
    ]
    if data.nonresponse:
        methods.append("We also tested that the groups skipped the question equally often.")
    return Report(
        f"Diagnostics: {failed} of {counted(len(tested), 'check')} failed",
        body,
        methods=methods if data.layout.has_control else [],
    )


@documented()
def diagnose(survey: Survey) -> Diagnosis:
    """Tests the assumptions behind a survey's estimates.

    Two checks matter for the default method. The interference check (a test for design effects)
    tests that the sensitive item adds only 0 or 1 to the neutral count. The non-response check
    tests that the treatment and control groups skipped the question equally often.

    Two more checks matter only for the methods that assume a family of distributions. One finds
    the family that fits the neutral answers, and the other tests that maximum likelihood agrees
    with the moment estimate. The double design does not have these two. Instead, it has a test
    that its two questions estimate the same prevalence.

    Returns
    -------
    Diagnosis
        It holds all the `.checks`, those that `.failed`, and the `.frequencies` of the answers.
    """
    return _diagnose(data_of(survey))


def _diagnose(data: SurveyData) -> Diagnosis:
    layout = data.layout
    if layout.items:
        return merge_diagnoses(data, {item: _diagnose(data.parts[item]) for item in layout.items})
    checks = _design_checks(data)
    if not data.features.supports("fit"):
        if not layout.is_double:
            verdict = "No family is tested, because those tests cannot honour a sampling design."
            if doubt := data.features.doubt_about_origin:
                verdict = f"No family is tested, because {doubt}."
            checks.append(Check("family", None, None, verdict))
        return _diagnosis(data, checks, {})
    best = {question: _best_family(data, question) for question in layout.questions}
    # Where no family fits, the overdispersed one is still compared with the moment estimate.
    families = {
        question: family or candidate_families(layout.limits_of(question))[1]
        for question, (family, _) in best.items()
    }
    agreement = _agreement(data, fit_quietly(data, families), families, checks)
    checks = [*checks, *(check for _, check in best.values()), *agreement]
    return _diagnosis(data, checks, {question: family for question, (family, _) in best.items()})


def diagnose_assumed(data: SurveyData, fitted: Fit | None, family: Any) -> Diagnosis:
    """The checks of an analysis's assumptions. The `family` is checked only if it was fitted."""
    interference_checks = _design_checks(data)
    checks = list(interference_checks)
    if fitted:
        families = as_families(data.layout, data.populations.of_estimated("family", family))
        checks += [_named_family(data, question, name) for question, name in families.items()]
        # For a list, the fit's summary already has a more powerful test against the moments.
        if not fitted.against_moments:
            checks += _agreement(data, fitted, families, interference_checks)
    questions = data.layout.questions if data.features.supports("fit") else ()
    return _diagnosis(data, checks, {asked: _best_family(data, asked)[0] for asked in questions})


def merge_diagnoses(data: SurveyData, by_item: Mapping[Label, Diagnosis]) -> Diagnosis:
    """The checks of all the items. A check of their common control group is listed only once."""
    first, *others = by_item.values()
    shared = [
        check
        for check in first.checks
        if check.name == "family" and all(check in other.checks for other in others)
    ]
    separate = (
        check._replace(part=item_name(item))
        for item, diagnosis in by_item.items()
        for check in diagnosis.checks
        if check not in shared
    )
    return Diagnosis((*separate, *shared), first.family, data)


def _diagnosis(
    data: SurveyData, checks: Iterable[Check], families: Mapping[Question, str | None]
) -> Diagnosis:
    layout = data.layout
    by_population = (
        (label, families.get(layout.question_of(label))) for label in layout.populations
    )
    return Diagnosis(tuple(checks), Labelled(by_population), data)


def _design_checks(data: SurveyData) -> list[Check]:
    """The checks that matter for the default method. Without a control group there are none."""
    populations = data.layout.populations
    if data.layout.is_double:
        return [
            check._replace(part=f"question {number}")
            for number, part in data.parts.items()
            for check in _design_checks(part)
        ] + [_questions_agree(data, label) for label in populations]
    checks = [_interference(data, label) for label in populations if data.layout.has_control]
    return checks + [
        _nonresponse(data, comparison)
        for comparison in data.nonresponse
        if comparison.population is None or comparison.population in populations
    ]


def _nonresponse(data: SurveyData, comparison: Nonresponse) -> Check:
    population, _, treatment, control, pvalue = comparison
    verdict = (
        f"{treatment:.1%} of the treatment group and {control:.1%} of the control group gave no "
        "answer."
    )
    if pvalue < REJECT_BELOW and treatment < control:
        verdict += (
            " Those who answered may differ between the groups, so the estimate may be biased in "
            "either direction. Find out why the control group skipped the question more often."
        )
    elif pvalue < REJECT_BELOW:
        verdict += (
            " If people with the sensitive trait skipped the question, the estimate is too low."
        )
        if estimate := _estimate_for(data, population):
            # At the extremes, none or all of the extra non-respondents have the sensitive trait.
            (low, high), excess = estimate.confidence_interval(), comparison.excess
            scope = " in the whole sample" if population is None else ""
            verdict += (
                " Report the wider interval that allows for this. That 95% interval for the "
                f"prevalence{scope} is {(1 - excess) * low:.3f} to "
                f"{(1 - excess) * high + excess:.3f}."
            )
    return Check(NONRESPONSE, population, pvalue, verdict)


def _estimate_for(data: SurveyData, population: Label) -> Estimate | None:
    """The default estimate, if there is one. A `population` of None means the whole sample."""
    if not data.features.supports("prevalence"):
        return None
    if population is not None:
        return by_moments_if_any(data, Quantity(population), "corrected")
    try:
        return overall_prevalence(data, "corrected", 0.95)
    except InputError:
        return None


def _questions_agree(data: SurveyData, population: Label) -> Check:
    if not data.features.supports("prevalence"):
        verdict = "Under a cap the two questions estimate the prevalence among different people."
        return Check("agreement", population, None, verdict)
    if (gap := disagreement(data, population)) is None:
        return Check("agreement", population, None, "The two answers always have the same sum.")
    verdict = f"The first question's estimate minus the second's is {gap.estimate:.3f}."
    if gap.pvalue < REJECT_BELOW:
        verdict += (
            " The two should agree. The order of the questions may matter, or one question may "
            "protect privacy less well. Analyse each of them separately, with survey.question(1) "
            "and survey.question(2)."
        )
    return Check("agreement", population, gap.pvalue, verdict)


def _interference(data: SurveyData, population: Label) -> Check:
    test = interference(data, population)
    if test is None:
        verdict = "There are too few respondents to compare the groups answer by answer."
    elif test.pvalue >= REJECT_BELOW:
        verdict = "The treatment group's answers are consistent with a control answer plus 0 or 1."
    else:
        verdict = (
            f"The treatment group's answers are too {'low' if test.too_low else 'high'} to be a "
            "control answer plus 0 or 1, so every estimate for this population is in doubt. Check "
            "that the groups are not swapped and that they were randomised. If both hold, the "
            "sensitive item may have changed how people answer the neutral question."
        )
    pvalue = None if test is None else test.pvalue
    return Check("interference", population, pvalue, verdict)


class _FamilyEvidence(NamedTuple):
    """The answers that test a question's family: its control group, or else the whole survey."""

    data: SurveyData
    question: Question

    @property
    def control(self) -> Counts | None:
        cell = self.data.layout.control_cells.get(self.question)
        return None if cell is None else self.data.cell_counts[cell]

    @property
    def limits(self) -> Limits:
        return self.data.layout.limits_of(self.question)

    def test(self, family: str) -> GoodnessOfFit:
        if self.control is None:
            return fit_quietly(self.data, {self.question: family}).goodness_of_fit
        return family_test(self.control, family, self.limits)

    def check(self, test: GoodnessOfFit, verdict: str) -> Check:
        if test.pvalue is None:
            verdict = "There are too few answers to tell which family fits."
        elif self.control is not None and not any(self.limits):
            ratio = self.control.variance / self.control.mean
            verdict += f" The control group's variance is {ratio:.2f} times its mean."
        return Check("family", self.question.population, test.pvalue, verdict)


def _named_family(data: SurveyData, question: Question, family: str) -> Check:
    evidence = _FamilyEvidence(data, question)
    test, title = evidence.test(family), FAMILIES[family].title
    if not test.rejected:
        return evidence.check(test, f"The answers are consistent with the {title} family.")
    advice = "Use another family, or the default method, which assumes none."
    return evidence.check(test, f"The answers reject the {title} family. {advice}")


def _best_family(data: SurveyData, question: Question) -> tuple[str | None, Check]:
    """The simplest family that is not rejected, if any."""
    evidence = _FamilyEvidence(data, question)
    names = candidate_families(evidence.limits)
    plain, dispersed = (FAMILIES[name].title for name in names)
    test = evidence.test(names[0])
    if not test.rejected:
        check = evidence.check(test, f"The answers are consistent with the {plain} family.")
        return None if test.pvalue is None else names[0], check
    control = evidence.control
    # An overdispersed family cannot fit underdispersed counts, so the first test stands for those.
    if control is None or any(evidence.limits) or control.variance >= control.mean:
        wider = evidence.test(names[1])
        if not wider.rejected:
            verdict = (
                f"The answers are consistent with the {dispersed} family, but not the {plain}."
            )
            return names[1], evidence.check(wider, verdict)
        test = wider
    verdict = (
        f"Neither the {plain} nor the {dispersed} family fits. Avoid the restricted test and "
        "maximum likelihood. Use the default method, which assumes no family."
    )
    return None, evidence.check(test, verdict)


def _agreement(
    data: SurveyData, fitted: Fit, families: Families, interference_checks: Sequence[Check]
) -> Iterator[Check]:
    """Compares maximum likelihood with the moment estimates.

    If the family is right, their difference varies less than the moment estimate does (Hausman
    1978). The moment estimate's standard error therefore gives a conservative test.
    """
    for quantity, value in comparable_with_moments(data.layout, fitted).items():
        population, baseline, _ = quantity
        moments = by_moments_if_any(data, quantity, "t")
        if moments is None:
            verdict = "There is no moment estimate to compare the fit with."
            yield Check(_AGAINST_MOMENTS, population, None, verdict)
            continue
        gap = (value - moments.estimate) / moments.standard_error
        pvalue = pvalue_of(gap, 0, moments.df)
        family = FAMILIES[families[data.layout.question_of(population)]].title
        what = "" if baseline is None else f" for the difference from {data.name_of(baseline)}"
        verdict = (
            f"The {family} fit gives {value:.3f}{what}, and the moment estimate is "
            f"{moments.estimate:.3f}. They are {abs(gap):.1f} standard errors apart."
        )
        if pvalue < REJECT_BELOW and all(
            c.passed for c in interference_checks if c.name == "interference"
        ):
            verdict += " Trust the moment estimate, which assumes no family."
        elif pvalue < REJECT_BELOW:
            verdict += " The interference check failed too, so both estimates are in doubt."
        yield Check(_AGAINST_MOMENTS, population, pvalue, verdict)


MAX_THRESHOLDS = 40


class Interference(NamedTuple):
    pvalue: float
    too_low: bool
    """Whether the largest violation is that treated answers are too low, rather than too high."""


def interference(data: SurveyData, population: Label) -> Interference | None:
    """Tests P(X ≤ k − 1) ≤ P(Y ≤ k) ≤ P(X ≤ k) for each k with enough respondents on both sides.

    X is a control answer and Y is a treated one. The smallest one-sided p-value is multiplied by
    the number of inequalities that do not clearly hold. The result is None if no inequality can be
    tested.
    """
    arms = data.layout.groups_of(population)
    treatment, control = map(data.counts, arms)
    # Each inequality compares Y ≤ k with X ≤ k − lag.
    k = np.tile(np.arange(max(len(treatment.frequencies), len(control.frequencies))), 2)
    lag = np.repeat([0, 1], len(k) // 2)
    total = treatment.size + control.size
    pooled = (people_up_to(treatment, k) + people_up_to(control, k - lag)) / total
    rarer = np.minimum(pooled, 1 - pooled) * min(treatment.size, control.size)
    testable = np.flatnonzero(rarer >= MIN_EXPECTED_COUNT)
    if not testable.size:
        return None
    if len(testable) > MAX_THRESHOLDS:
        testable = testable[np.linspace(0, len(testable) - 1, MAX_THRESHOLDS).round().astype(int)]
    k, lag, pooled = k[testable], lag[testable], pooled[testable]
    gap, scale = data.sample.cumulative_gaps(arms, (k, k - lag))
    excess = np.where(lag == 0, gap, -gap) / np.sqrt(pooled * (1 - pooled) * scale)
    binding = max(int((excess > -math.sqrt(math.log(total))).sum()), 1)
    df = 1 / (1 / (total - 2) + _design_df_penalty(data, arms))
    pvalue = min(binding * float(special.stdtr(df, -excess.max())), 1.0)
    return Interference(pvalue, bool(lag[excess.argmax()] == 0))


def _design_df_penalty(data: SurveyData, arms: Arms) -> float:
    """By how much a sampling design raises 1/df for the difference between the two groups."""
    if data.sampling is None:
        return 0.0
    designed, simple = (
        sample.infer(sample.recoded_mean(arms.treatment) - sample.recoded_mean(arms.control))["df"]
        for sample in (data.sample, SimpleSample(data.layout, data.tables))
    )
    return 1 / designed - 1 / simple if designed < simple else 0.0
