"""Checks of what the methods assume, with verdicts in plain words."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._base.checks import REJECT_BELOW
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
from .model_checks import LEAST_EXPECTED, Check, GoodnessOfFit, family_test
from .prevalence import disagreement, overall_prevalence

NONRESPONSE = "non-response"


@frozen
class Diagnosis(Result):
    """Each group's frequencies and dispersion, and the `checks`.

    Attributes
    ----------
    checks
        Each test of an assumption, with its `verdict`.
    family
        The simplest family that each population's neutral question does not reject, if any.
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
        """Each group's unweighted count of the answers, and its variance over its mean."""
        return frequency_table(self._data)

    @property
    def table(self) -> Table:
        """One row for each check."""
        rows = ((c.name, c.population, c.part, c.pvalue, c.passed, c.verdict) for c in self.checks)
        return Table(("check", "population", "part", "pvalue", "passed", "verdict"), rows)

    def plot(self) -> Any:
        """Plots each group's frequencies.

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
        frequencies, verdicts = (
            frequency_report(self._data),
            verdict_report(self._data, self.checks),
        )
        body = [*frequencies.body, verdicts.title, *verdicts.body]
        return dataclasses.replace(frequencies, body=body)


def verdict_report(data: SurveyData, checks: Sequence[Check]) -> Report:
    if not checks:
        return Report("Diagnostics: without a control group, interference cannot be tested.")
    tested = sum(check.pvalue is not None for check in checks)
    failed = sum(not check.passed for check in checks)
    methods = ["We tested that the sensitive item only adds 0 or 1 (Blair and Imai 2012)."]
    if data.nonresponse:
        methods.append("We also tested that the groups skipped the question equally often.")
    return Report(
        f"Diagnostics: {failed} of {tested} failed",
        [check.sentence(data.name_of) for check in checks],
        methods=methods if data.layout.has_control else [],
    )


@documented()
def diagnose(survey: Survey) -> Diagnosis:
    """Checks that treatment adds 0 or 1, which family fits, and that the estimators agree.

    Only interference and non-response bear on the default method; the other checks concern the
    methods that assume a family. The double design has none of those, and a test that its two
    questions agree.

    Returns
    -------
    Diagnosis
        With the `.checks`, those that `.failed`, and the `.frequencies`.
    """
    return _diagnose(data_of(survey))


def _diagnose(data: SurveyData) -> Diagnosis:
    layout = data.layout
    if layout.items:
        return of_all_items(data, {item: _diagnose(data.parts[item]) for item in layout.items})
    checks = _design_checks(data)
    if not data.features.supports("fit"):
        if not layout.is_double:
            verdict = "The tests of a family cannot honour a sampling design."
            if doubt := data.features.doubt_about_origin:
                verdict = f"No family is tested, because {doubt}."
            checks.append(Check("family", None, None, verdict))
        return _diagnosis(data, checks, {})
    best = {question: _best_family(data, question) for question in layout.questions}
    # Where no family fits, the wider one is still set against the moments.
    families = {
        question: family or candidate_families(layout.limits_of(question))[1]
        for question, (family, _) in best.items()
    }
    agreement = _agreement(data, fit_quietly(data, families), families, checks)
    checks = [*checks, *(check for _, check in best.values()), *agreement]
    return _diagnosis(data, checks, {question: family for question, (family, _) in best.items()})


def diagnose_assumed(data: SurveyData, fitted: Fit | None, family: Any) -> Diagnosis:
    """The checks of what an analysis assumes. They include the `family` only if it was fitted."""
    interference_checks = _design_checks(data)
    checks = list(interference_checks)
    if fitted:
        families = as_families(data.layout, data.populations.of_estimated("family", family))
        checks += [_named_family(data, question, name) for question, name in families.items()]
        # A list's fit shows a sharper test of its own.
        if not fitted.against_moments:
            checks += _agreement(data, fitted, families, interference_checks)
    questions = data.layout.questions if data.features.supports("fit") else ()
    return _diagnosis(data, checks, {asked: _best_family(data, asked)[0] for asked in questions})


def of_all_items(data: SurveyData, by_item: Mapping[Label, Diagnosis]) -> Diagnosis:
    """The items' checks together. A check of the control group that they share is listed once."""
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
    """The checks that bear on the default method. Without a control group there are none."""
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
    verdict = f"{treatment:.1%} of the treated and {control:.1%} of the controls gave no answer."
    if pvalue < REJECT_BELOW and treatment < control:
        verdict += " Those who answered may not be alike, so the estimate may be biased either way."
    elif pvalue < REJECT_BELOW:
        verdict += " If people with a yes skipped the question, the estimate is too low."
        if estimate := _estimate_for(data, population):
            # The extra non-respondents may all be noes, or all be yeses.
            (low, high), excess = estimate.confidence_interval(), comparison.excess
            verdict += (
                f" Allowing for that, the 95% interval for the prevalence is "
                f"{(1 - excess) * low:.3f} to {(1 - excess) * high + excess:.3f}."
            )
    return Check(NONRESPONSE, population, pvalue, verdict)


def _estimate_for(data: SurveyData, population: Label) -> Estimate | None:
    """The default estimate for a population, or for everyone, if there is one."""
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
    verdict = f"The first question's estimate less the second's is {gap.estimate:.3f}."
    if gap.pvalue < REJECT_BELOW:
        verdict += (
            " They should agree. The order of the questions may matter, or one protects less; "
            "look at each with survey.question."
        )
    return Check("agreement", population, gap.pvalue, verdict)


def _interference(data: SurveyData, population: Label) -> Check:
    test = interference(data, population)
    if test is None:
        verdict = "There are too few respondents to compare the groups answer by answer."
    elif test.pvalue >= REJECT_BELOW:
        verdict = "The treatment group is consistent with the control answer plus 0 or 1."
    else:
        verdict = (
            f"The treatment group's answers are too {'low' if test.too_low else 'high'} to be the "
            "control answer plus 0 or 1. The sensitive question may have changed how people answer "
            "the neutral one, or the groups are swapped or were not randomised. Every estimate for "
            "this population is in doubt."
        )
    pvalue = None if test is None else test.pvalue
    return Check("interference", population, pvalue, verdict)


class _FamilyEvidence(NamedTuple):
    """What a question's family is judged by: its control group, or else the whole survey."""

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
    verb = "reject" if test.rejected else "are consistent with"
    return evidence.check(test, f"The answers {verb} the {title} family.")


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
    # Answers that vary too little are best judged by the first test.
    if control is None or any(evidence.limits) or control.variance >= control.mean:
        wider = evidence.test(names[1])
        if not wider.rejected:
            verdict = f"The answers are consistent with the {dispersed} family, not the {plain}."
            return names[1], evidence.check(wider, verdict)
        test = wider
    verdict = (
        f"Neither the {plain} nor the {dispersed} family fits. Avoid the restricted test and "
        "maximum likelihood; the default method assumes no family."
    )
    return None, evidence.check(test, verdict)


def _agreement(
    data: SurveyData, fitted: Fit, families: Families, interference_checks: Sequence[Check]
) -> Iterator[Check]:
    """If the family is right, the gap varies less than the moment estimate does (Hausman 1978)."""
    name = "maximum likelihood against moments"
    for quantity, value in comparable_with_moments(data.layout, fitted).items():
        population, baseline, _ = quantity
        moments = by_moments_if_any(data, quantity, "t")
        if moments is None:
            yield Check(name, population, None, "There is no moment estimate to set against it.")
            continue
        gap = (value - moments.estimate) / moments.standard_error
        pvalue = pvalue_of(gap, 0, moments.df)
        family = FAMILIES[families[data.layout.question_of(population)]].title
        what = "" if baseline is None else f" for the difference from {data.name_of(baseline)}"
        verdict = (
            f"The {family} fit gives {value:.3f}{what} and the moments give "
            f"{moments.estimate:.3f}, {abs(gap):.1f} standard errors apart."
        )
        if pvalue < REJECT_BELOW and all(
            c.passed for c in interference_checks if c.name == "interference"
        ):
            verdict += " Trust the moments."
        elif pvalue < REJECT_BELOW:
            verdict += " The interference check failed too, which puts both in doubt."
        yield Check(name, population, pvalue, verdict)


MOST_THRESHOLDS = 40


class Interference(NamedTuple):
    pvalue: float
    too_low: bool
    """Whether the worst finding is that treated answers are too low, rather than too high."""


def interference(data: SurveyData, population: Label) -> Interference | None:
    """Tests P(X ≤ k − 1) ≤ P(Y ≤ k) ≤ P(X ≤ k) for each k with enough respondents on both sides.

    The smallest one-sided p-value is multiplied by the number of inequalities that are not
    clearly slack. None if no inequality can be tested.
    """
    arms = data.layout.groups_of(population)
    treatment, control = map(data.counts, arms)
    # Each inequality compares Y ≤ k with X ≤ k − lag.
    k = np.tile(np.arange(max(len(treatment.frequencies), len(control.frequencies))), 2)
    lag = np.repeat([0, 1], len(k) // 2)
    total = treatment.size + control.size
    pooled = (people_up_to(treatment, k) + people_up_to(control, k - lag)) / total
    rarer = np.minimum(pooled, 1 - pooled) * min(treatment.size, control.size)
    testable = np.flatnonzero(rarer >= LEAST_EXPECTED)
    if not testable.size:
        return None
    if len(testable) > MOST_THRESHOLDS:
        testable = testable[np.linspace(0, len(testable) - 1, MOST_THRESHOLDS).round().astype(int)]
    k, lag, pooled = k[testable], lag[testable], pooled[testable]
    gap, scale = data.sample.cumulative_gaps(arms, (k, k - lag))
    excess = np.where(lag == 0, gap, -gap) / np.sqrt(pooled * (1 - pooled) * scale)
    binding = max(int((excess > -math.sqrt(math.log(total))).sum()), 1)
    df = 1 / (1 / (total - 2) + _lost_to_the_design(data, arms))
    pvalue = min(binding * float(special.stdtr(df, -excess.max())), 1.0)
    return Interference(pvalue, bool(lag[excess.argmax()] == 0))


def _lost_to_the_design(data: SurveyData, arms: Arms) -> float:
    """By how much a sampling design raises 1/df for the difference between the two groups."""
    if data.sampling is None:
        return 0.0
    designed, simple = (
        sample.infer(sample.recoded_mean(arms.treatment) - sample.recoded_mean(arms.control))["df"]
        for sample in (data.sample, SimpleSample(data.layout, data.tables))
    )
    return 1 / designed - 1 / simple if designed < simple else 0.0
