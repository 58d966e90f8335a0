"""Checks of what the methods assume, with verdicts in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.core_arguments import Quantity
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Label
from .._model.counts import Counts
from .._model.families import FAMILIES, candidates
from .._model.limits import Limits
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey, any_survey
from .blend import disagreement
from .check import Check
from .estimate import by_moments, pvalue_of
from .family import family_test
from .fit import Fit, fit_quietly
from .frequencies import frequency_figure, frequency_table
from .goodness import REJECT_BELOW, GoodnessOfFit
from .interference import interference
from .items import item_name
from .methods import Test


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
    _survey: Survey

    @property
    def failed(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self.checks if not check.passed)

    @property
    def frequencies(self) -> Table:
        """Each group's unweighted count of the answers, and its variance over its mean."""
        return frequency_table(self._survey)

    @property
    def table(self) -> Table:
        """One row for each check."""
        rows = ((c.name, c.population, c.part, c.pvalue, c.passed, c.verdict) for c in self.checks)
        return Table(("check", "population", "part", "pvalue", "passed", "verdict"), rows)

    def plot(self) -> Any:
        """Each group's frequencies.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return frequency_figure(self._survey)

    def _derived(self) -> dict[str, Any]:
        checks = [check._asdict() | {"passed": check.passed} for check in self.checks]
        return {"checks": checks, "frequencies": self.frequencies}

    def _summary(self) -> Summary:
        return self._survey._summary_of([*self._frequencies(), *self._verdicts()])

    def _frequencies(self) -> Summary:
        weighting = ", unweighted" if self._survey._sampling else ""
        return [f"Frequencies of the answers{weighting}", self.frequencies]

    def _verdicts(self) -> Summary:
        tested = sum(check.pvalue is not None for check in self.checks)
        if not self.checks:
            return ["Diagnostics: without a control group, interference cannot be tested."]
        return [
            f"Diagnostics: {len(self.failed)} of {tested} failed",
            *(check.worded(self._survey._subgroups.spoken) for check in self.checks),
        ]


@documented()
def diagnose(survey: Survey) -> Diagnosis:
    """Checks that treatment adds 0 or 1, which family fits, and that the estimators agree.

    Only interference bears on the default method; the other checks concern the methods that
    assume a family. The double design has none of those, and a test that its two questions agree.

    Returns
    -------
    Diagnosis
        With the `.checks`, those that `.failed`, and the `.frequencies`.
    """
    if any_survey(survey).items:
        return of_all_items(survey, {item: diagnose(survey.item(item)) for item in survey.items})
    if survey._layout.is_paired:
        return diagnose_assumed(survey, None)
    effects = _interferences(survey)
    if survey._sampling:
        untested = Check(
            "family", None, None, "The tests of a family cannot honour a sampling design."
        )
        return Diagnosis((*effects, untested), _by_population(survey, []), survey)
    found = [_best_family(survey, question) for question in range(survey._layout.questions)]
    widest = (candidates(survey._layout.limits_of(question))[1] for question in range(len(found)))
    fitted = fit_quietly(
        survey, [best or wide for (best, _), wide in zip(found, widest, strict=True)]
    )
    checks = (*effects, *(check for _, check in found), *_agreement(survey, fitted, effects))
    return Diagnosis(checks, _by_population(survey, [family for family, _ in found]), survey)


def diagnose_assumed(survey: Survey, fitted: Fit | None) -> Diagnosis:
    """The checks of what an analysis assumes: a family only if one was `fitted`."""
    if survey._layout.is_paired:
        return Diagnosis(tuple(_of_both_questions(survey)), _by_population(survey, []), survey)
    effects, questions = _interferences(survey), range(survey._layout.questions)
    checks = list(effects)
    if fitted:
        checks += [_named_family(survey, index, fitted._families[index]) for index in questions]
        # A list's fit shows its own, sharper test.
        checks += [] if fitted.against_moments else _agreement(survey, fitted, effects)
    best = [] if survey._sampling else [_best_family(survey, index)[0] for index in questions]
    return Diagnosis(tuple(checks), _by_population(survey, best), survey)


def of_all_items(survey: Survey, by_item: Mapping[Label, Diagnosis]) -> Diagnosis:
    """A check of the shared control group is listed once."""
    first, *others = by_item.values()
    shared = [c for c in first.checks if c.name == "family" and all(c in o.checks for o in others)]
    own = (
        check._replace(part=item_name(item))
        for item, found in by_item.items()
        for check in found.checks
        if check not in shared
    )
    return Diagnosis((*own, *shared), first.family, survey)


def _of_both_questions(survey: Survey) -> Iterator[Check]:
    for question, part in survey._parts.items():
        yield from (check._replace(part=f"question {question}") for check in _interferences(part))
    for index, label in enumerate(survey.populations):
        if (gap := disagreement(survey, index)) is None:
            yield Check("agreement", label, None, "The two answers always have the same sum.")
            continue
        verdict = f"The first question's estimate less the second's is {gap.estimate:.3f}."
        if gap.pvalue < REJECT_BELOW:
            verdict += (
                " They should agree. The order of the questions may matter, or one protects less; "
                "look at each with survey.question."
            )
        yield Check("agreement", label, gap.pvalue, verdict)


def _by_population(survey: Survey, families: Sequence[str | None]) -> Labelled[str | None]:
    question = survey._layout.question
    labels = enumerate(survey.populations)
    return Labelled((label, families[question(i)] if families else None) for i, label in labels)


def _interferences(survey: Survey) -> list[Check]:
    """One for each population, or none without a control group."""
    if not survey._layout.estimates_prevalences:
        return []
    return [_interference(survey, index) for index in range(len(survey.populations))]


def _interference(survey: Survey, index: int) -> Check:
    found = interference(survey, index)
    if found is None:
        verdict = "There are too few respondents to compare the groups answer by answer."
    elif found.pvalue >= REJECT_BELOW:
        verdict = "The treatment group is consistent with the control answer plus 0 or 1."
    else:
        verdict = (
            f"The treatment group's answers are too {'low' if found.too_low else 'high'} to be the "
            "control answer plus 0 or 1. The sensitive question may have changed how people answer "
            "the neutral one, or the groups are swapped or were not randomised. Every estimate for "
            "this population is in doubt."
        )
    pvalue = None if found is None else found.pvalue
    return Check("interference", survey.populations[index], pvalue, verdict)


class _Evidence(NamedTuple):
    """What a question's family is judged by: its control group, or else the whole survey."""

    survey: Survey
    population: Label
    control: Counts | None
    limits: Limits

    @classmethod
    def of(cls, survey: Survey, question: int) -> "_Evidence":
        layout, cell = survey._layout, survey._layout.controls.get(question)
        if cell is None:
            return cls(survey, None, None, layout.limits_of(question))
        return cls(
            survey,
            layout.groups[layout.cells[cell].group][0],
            survey._tables[cell],
            layout.limits_of(question),
        )

    def test(self, family: str) -> GoodnessOfFit:
        if self.control is None:
            return fit_quietly(self.survey, [family]).goodness_of_fit
        return family_test(self.control, family, self.limits)

    def check(self, test: GoodnessOfFit, verdict: str) -> Check:
        if test.pvalue is None:
            verdict = "There are too few answers to tell which family fits."
        elif self.control is not None and not any(self.limits):
            ratio = self.control.variance / self.control.mean
            verdict += f" The control group's variance is {ratio:.2f} times its mean."
        return Check("family", self.population, test.pvalue, verdict)


def _named_family(survey: Survey, question: int, family: str) -> Check:
    evidence = _Evidence.of(survey, question)
    test, title = evidence.test(family), FAMILIES[family].title
    verb = "reject" if test.rejected else "are consistent with"
    return evidence.check(test, f"The answers {verb} the {title} family.")


def _best_family(survey: Survey, question: int) -> tuple[str | None, Check]:
    """The simplest family that is not rejected, if any."""
    evidence = _Evidence.of(survey, question)
    names = candidates(evidence.limits)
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


def _agreement(survey: Survey, fitted: Fit, effects: Sequence[Check]) -> Iterator[Check]:
    """If the family is right, the gap varies less than the moment estimate does (Hausman 1978)."""
    layout, name = survey._layout, "maximum likelihood against moments"
    values = list(fitted.prevalence.values())
    baseline = None if layout.estimates_prevalences else 0
    for index, label in enumerate(layout.populations):
        if index == baseline:
            continue
        try:
            moments = by_moments(survey, Test(layout, "t", Quantity(index, baseline)).by_moments)
        except InputError:
            yield Check(name, label, None, "There is no moment estimate to set against it.")
            continue
        value, what = values[index], ""
        if baseline is not None:
            value -= values[baseline]
            what = (
                f" for the difference from {survey._subgroups.spoken(layout.populations[baseline])}"
            )
        gap = (value - moments.estimate) / moments.standard_error
        pvalue = pvalue_of(gap, 0, moments.df)
        family = FAMILIES[fitted._families[layout.question(index)]].title
        verdict = (
            f"The {family} fit gives {value:.3f}{what} and the moments give "
            f"{moments.estimate:.3f}, {abs(gap):.1f} standard errors apart."
        )
        if pvalue < REJECT_BELOW and all(effect.passed for effect in effects):
            verdict += " Trust the moments."
        elif pvalue < REJECT_BELOW:
            verdict += " The interference check failed too, which puts both in doubt."
        yield Check(name, label, pvalue, verdict)
