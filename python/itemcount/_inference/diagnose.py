"""Checks of what the methods assume, with verdicts in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._errors import InputError
from .._labels import Labelled, spoken
from .._model.counts import Counts
from .._model.survey import Survey, as_survey
from .._output.result import Result, Summary, frozen
from .._output.table import Table, cell
from .._types import Label
from .design_effect import design_effect
from .estimate import by_moments, pvalue_of
from .family import family_test
from .fit import FAMILY_NAMES, fit_quietly
from .frequencies import frequency_figure, frequency_table
from .goodness import REJECT_BELOW, GoodnessOfFit


class Check(NamedTuple):
    """One diagnostic. It fails at a p-value below 0.01; without a p-value it was not possible."""

    name: str
    population: Label
    pvalue: float | None
    verdict: str

    @property
    def passed(self) -> bool:
        return self.pvalue is None or self.pvalue >= REJECT_BELOW

    def __str__(self) -> str:
        place = "" if self.population is None else f", {spoken(self.population)}"
        status = (
            "not tested"
            if self.pvalue is None
            else f"{'passed' if self.passed else 'FAILED'}, p = {cell(self.pvalue)}"
        )
        return f"{self.name.capitalize()}{place} ({status}): {self.verdict}"


@frozen
class Diagnosis(Result):
    """Each group's frequencies and dispersion, and the `checks`."""

    checks: tuple[Check, ...]
    family: Mapping[Label, str | None]
    """The simplest family that each population's neutral question does not reject, if any."""
    _survey: Survey

    @property
    def failed(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if not check.passed)

    @property
    def frequencies(self) -> Table:
        """Each group's unweighted count of the answers, and its variance over its mean."""
        return frequency_table(self._survey)

    def plot(self) -> Any:
        """Each group's frequencies. Returns the matplotlib figure."""
        return frequency_figure(self._survey)

    def _derived(self) -> dict[str, Any]:
        checks = [check._asdict() | {"passed": check.passed} for check in self.checks]
        return {"checks": checks, "frequencies": self.frequencies}

    def _summary(self) -> Summary:
        return ["Diagnostics", self.frequencies, *map(str, self.checks), *self._survey._remarks()]


def diagnose(survey: Survey) -> Diagnosis:
    """Checks which family fits, that treatment adds 0 or 1, and that the estimators agree.

    Only the design effect bears on the default method; the other checks concern the methods that
    assume a family.
    """
    layout = as_survey(survey)._layout
    count = len(layout.populations)
    checks = [_design_effect(survey, index) for index in range(count)] if layout.controlled else []
    families: list[str | None] = [None]
    if survey._complex:
        checks.append(
            Check("family", None, None, "The tests of a family cannot honour a sampling design.")
        )
    else:
        found = list(_families(survey))
        families = [family for family, _ in found]
        checks += [check for _, check in found]
        checks += _agreement(survey, [family or "negbin" for family in families])
    each = families * count if len(families) == 1 else families
    return Diagnosis(tuple(checks), Labelled(zip(layout.populations, each, strict=True)), survey)


def _design_effect(survey: Survey, index: int) -> Check:
    found = design_effect(survey, index)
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
    return Check("design effect", survey.populations[index], found and found.pvalue, verdict)


def _families(survey: Survey) -> Iterator[tuple[str | None, Check]]:
    layout = survey._layout
    if not layout.controlled:
        tests = {name: fit_quietly(survey, [name]).goodness_of_fit for name in FAMILY_NAMES}
        yield _family(None, tests, None)
    for (label, arm), counts in zip(layout.groups, survey._groups, strict=True):
        if arm == "control":
            yield _family(label, {name: family_test(counts, name) for name in FAMILY_NAMES}, counts)


def _family(
    label: Label, tests: dict[str, GoodnessOfFit], control: Counts | None
) -> tuple[str | None, Check]:
    subject = "The control group" if control else "The answers"
    if tests["poisson"].pvalue is None:
        return None, Check(
            "family", label, None, "There are too few answers to tell which family fits."
        )
    spread = (
        f", with a variance {control.variance / control.mean:.2f} times its mean" if control else ""
    )
    narrow = control is not None and control.variance < control.mean
    for name in ["poisson"] if narrow else FAMILY_NAMES:
        if not tests[name].rejected:
            other = "" if name == "poisson" else ", but not with the Poisson"
            verdict = (
                f"{subject}{spread}{',' * bool(spread)} {'is' if control else 'are'} consistent "
                f"with the {FAMILY_NAMES[name]} family{other}."
            )
            return name, Check("family", label, tests[name].pvalue, verdict)
    verdict = (
        f"Neither the Poisson nor the negative binomial family fits {subject.lower()}{spread}. "
        "Avoid the restricted test and maximum likelihood; the default method is not affected."
    )
    return None, Check("family", label, tests["poisson" if narrow else "negbin"].pvalue, verdict)


def _agreement(survey: Survey, families: list[str]) -> Iterator[Check]:
    """If the family is right, the gap varies less than the moment estimate does (Hausman 1978)."""
    layout, name = survey._layout, "maximum likelihood against moments"
    fitted = list(fit_quietly(survey, families).prevalence.values())
    for index, label in enumerate(layout.populations):
        if not layout.controlled and index == 0:
            continue
        try:
            moments = by_moments(survey, (index, None if layout.controlled else 0), "t")
        except InputError:
            yield Check(name, label, None, "The answers do not vary.")
            continue
        value = fitted[index] - (0 if layout.controlled else fitted[0])
        gap = (value - moments.estimate) / moments.standard_error
        pvalue = pvalue_of(gap, 0, moments.df)
        family = FAMILY_NAMES[families[layout.questions[index]]]
        of = (
            "" if layout.controlled else f" for the difference from {spoken(layout.populations[0])}"
        )
        verdict = (
            f"The {family} fit gives {value:.3f}{of} and the moments give {moments.estimate:.3f}, "
            f"{abs(gap):.1f} standard errors apart."
        )
        yield Check(name, label, pvalue, verdict + " Trust the moments." * (pvalue < REJECT_BELOW))
