"""The comparison of two populations."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, get_args

from .._checks import choice
from .._errors import InputError, ModelWarning
from .._labels import spoken
from .._model.layout import Layout, Pair
from .._model.neutral import NegativeBinomial
from .._model.survey import Survey, as_survey
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Alternative, Estimator, Family, Interval, Label, Method, PerPopulation
from .estimate import Estimate, by_moments, impossible, pvalue_of, side_of
from .family import family_test
from .fit import family_phrase, fit_quietly, misfit
from .profile import Profile

METHODS = get_args(Method)


@frozen
class Comparison(Result):
    """The difference between two prevalences, `population` less `baseline`, and its test."""

    population: Label
    baseline: Label
    difference: float
    standard_error: float
    statistic: float
    df: float
    """The degrees of freedom; infinite for a normal reference."""
    pvalue: float
    alternative: Alternative
    method: Method
    test: str
    """The test's name, in words."""
    _source: Estimate | Profile
    _survey: Survey
    _notes: tuple[str, ...]

    def confidence_interval(self, confidence_level: float = 0.95) -> Interval:
        """The differences that the test does not reject; one-sided if the test is."""
        side = side_of(self.alternative)
        if isinstance(self._source, Profile):
            return self._source.interval(confidence_level, side)
        return self._source._interval(confidence_level, side)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [*self._notes, *impossible(self.confidence_interval(), -1, "the difference")]
        if self._survey.is_shared:
            notes.append(self._assumption())
        return tuple(notes)

    def plot(self, *, ax: Any = None) -> Any:
        """The difference with its 95% interval. Returns the matplotlib axes."""
        return plot_differences([self], ax)

    @property
    def _name(self) -> str:
        return f"{spoken(self.population)} - {spoken(self.baseline)}"

    def _assumption(self) -> str:
        low, high = self.confidence_interval()
        text = (
            "The shared design assumes that both populations have the same neutral mean, which "
            f"these data cannot test. A gap of {abs(self.difference):.3g} between their neutral "
            "means would explain the whole difference"
        )
        margin = max(low, -high)
        return text + (f", and one of {margin:.3g} its significance." if margin > 0 else ".")

    def _derived(self) -> dict[str, Any]:
        return {
            "confidence_interval": self.confidence_interval(),
            "left_out": self._survey.left_out,
            "notes": self.notes,
        }

    def _findings(self) -> Summary:
        sided = "" if self.alternative == "two-sided" else f", one-sided ({self.alternative})"
        row = {
            "difference": self.difference,
            "standard_error": self.standard_error,
            "95% interval": self.confidence_interval(),
            "z" if self.df == math.inf else "t": self.statistic,
            **({} if self.df == math.inf else {"df": round(self.df)}),
            "p-value": self.pvalue,
        }
        return [f"{self._name}: {self.test}{sided}", Table.from_records([row]), *self.notes]

    def _summary(self) -> Summary:
        return [*self._findings(), *self._survey._remarks()]


def plot_differences(comparisons: Sequence[Comparison], ax: Any, *, managed: bool = True) -> Any:
    rows = [(c._name, c.difference, c.confidence_interval()) for c in comparisons]
    return plots.intervals(rows, "Difference in prevalence", ax, managed=managed)


def compare(
    survey: Survey,
    *,
    population: Label = None,
    baseline: Label = None,
    method: Method = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alternative: Alternative = "two-sided",
) -> Comparison:
    """Estimates and tests the difference between two populations' prevalences.

    Parameters
    ----------
    population, baseline
        The difference is `population` less `baseline`; by default the second less the first.
    method
        `"t"` is Welch's test in the classic design and Student's in the shared one. The default,
        `"corrected"`, also corrects Welch's test for the skewness that unequal groups leave.
        Neither assumes a family, and both honour a sampling design. `"restricted"` is the paper's
        test (2), (7) or (15). `"likelihood-ratio"` compares maximum likelihood fits.
    family
        `"poisson"` or `"negbin"`, or one for each population. The likelihood-ratio test needs it,
        and so does the restricted test in the classic design.
    estimator
        How test (15) estimates r and p: `"moments"` or `"ml"`.
    alternative
        `"two-sided"`, or that the difference is `"greater"` or `"less"` than zero.

    References
    ----------
    B. Kowalczyk and R. Wieczorkowski, "Comparing proportions of sensitive items in two populations
    when using Poisson and negative binomial item count techniques".

    Examples
    --------
    >>> import itemcount as ic
    >>> survey = ic.Survey.shared({"north": [0, 2, 1, 3], "south": [2, 2, 1, 3]})
    >>> ic.compare(survey).difference
    0.5
    """
    layout = as_survey(survey)._layout
    pair = two_of(layout, population, baseline)
    side = side_of(alternative)
    families = families_for(layout, choice("method", method, METHODS), family, estimator)
    source: Estimate | Profile
    if method == "likelihood-ratio":
        misfits = [(families, fit_quietly(survey, families).goodness_of_fit)]
        source = Profile(survey, families, pair)
        difference, roots = source.signed_roots([0.0])
        low, high = source.between(1, -1)
        found = Estimate(difference, (high - low) / 2, float(roots[0]), math.inf)
    else:
        if method == "restricted":
            survey._require_simple("the restricted test")
        source = found = by_moments(
            survey, pair, method, layout.estimators(pair, families, estimator)
        )
        trusted = [
            i for i in pair if i is not None and method == "restricted" and not layout.shared
        ]
        misfits = [
            ([families[i]], family_test(survey._groups[layout.control(i)], "poisson"))
            for i in trusted
            if families[i] == "poisson"
        ]
    messages = tuple(misfit(names, test) for names, test in misfits if test.rejected)
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=2)
    if method == "restricted" and not layout.shared:
        messages += _at_poisson_limit(survey, pair, families, estimator)
    if survey._complex:
        test = "t test with linearised standard errors"
    else:
        test = name_of_test(layout, pair, method, families, bool(found.skewness))
    return Comparison(
        *layout.labels(pair),
        found.estimate,
        found.standard_error,
        found.statistic,
        found.df,
        pvalue_of(found.statistic, side, found.df),
        alternative,
        method,
        test,
        source,
        survey,
        messages,
    )


def _at_poisson_limit(
    survey: Survey, pair: Pair, families: list[str], estimator: Estimator
) -> tuple[str, ...]:
    return tuple(
        f"The control group of {spoken(survey.populations[index])} is not overdispersed, so its "
        "negative binomial is at the Poisson limit."
        for index in pair
        if index is not None
        and families[index] == "negbin"
        and NegativeBinomial._fitted(
            survey._groups[survey._layout.control(index)], estimator
        ).at_poisson_limit
    )


def two_of(layout: Layout, population: Label = None, baseline: Label = None) -> Pair:
    if len(layout.populations) < 2:
        raise InputError("there is only one population, so nothing to compare; use prevalence")
    return layout.pair(population, baseline)


def families_for(layout: Layout, method: str, family: Any, estimator: Estimator) -> list[str]:
    """Each question's family. A method that assumes none gets a placeholder, and refuses one."""
    choice("estimator", estimator, ("moments", "ml"))
    if method == "likelihood-ratio" or (method == "restricted" and not layout.shared):
        return layout.families(family, f"method={method!r}")
    if family is not None and method != "restricted":
        raise InputError(
            f"method={method!r} assumes no family; leave it out, or choose method='restricted' "
            "or method='likelihood-ratio'"
        )
    return layout.families("poisson" if family is None else family, "")


def name_of_test(
    layout: Layout, pair: Pair, method: str, families: Sequence[str], skewed: bool
) -> str:
    used = [
        families[layout.questions[index]] for index in pair[::-1] if index is not None and families
    ]
    pooled = layout.shared and pair[1] is not None
    if method == "homogeneity":
        return "analysis of variance" if pooled else "Welch's analysis of variance"
    if method == "likelihood-ratio":
        return f"likelihood-ratio test, {family_phrase(used)}"
    if method == "restricted":
        equation = 15 if "negbin" in used else 2
        return (
            "restricted test (7)"
            if pooled
            else f"restricted test ({equation}), {family_phrase(used)}"
        )
    return "Student's t test" if pooled else "Welch's t test" + ", corrected for skewness" * skewed
