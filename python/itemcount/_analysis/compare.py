"""The comparison of two populations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.checks import choice
from .._base.choices import COMPARING_METHODS, Alternative, Estimator, Family, Method
from .._base.docstrings import documented
from .._base.labels import difference_name
from .._base.types import Interval, Label, PerPopulation
from .._model.layout import NO_LIMITS
from .._model.neutral import fit_negative_binomial
from .._output import plots
from .._output.report import Caveat, Figure, Report, Result, frozen, warn_of_misfits
from .._output.table import Table, for_print, percent, summary_table
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from .estimate import (
    SIDES,
    Estimate,
    Subject,
    as_level,
    impossible_note,
    inflation_note,
    interval_of,
    pvalue_of,
    shown_df,
)
from .fit import INDEPENDENCE_NOTE, fit_quietly
from .methods import LIKELIHOOD_RATIO, Test, by_moments
from .model_checks import disagreements, family_misfit, family_test
from .profile import Profile

DIFFERENCES_CAPTION = "Differences between populations."


@frozen
class Comparison(Result):
    """The difference between two prevalences, `population` minus `baseline`, and its test.

    Attributes
    ----------
    population
        The population that is compared with the baseline.
    baseline
        The reference population, whose prevalence is subtracted.
    difference
        The population's prevalence minus the baseline's.
    standard_error
        The standard error of the difference.
    statistic
        The test statistic: t, or z if the degrees of freedom are infinite.
    df
        The degrees of freedom. They are infinite if the test uses the normal distribution.
    pvalue
        The p-value for the null hypothesis that the two prevalences are equal.
    alternative
        The alternative hypothesis: `"two-sided"`, `"greater"` or `"less"`.
    method
        The value of `method=` that selects this test.
    test
        The test's name, in words.
    confidence_level
        The confidence level of the interval in the summary, the table and the plot.
    """

    population: Label
    baseline: Label
    difference: float
    standard_error: float
    statistic: float
    df: float
    pvalue: float
    alternative: Alternative
    method: Method
    test: str
    confidence_level: float
    _data: Subject
    _estimate: Estimate
    _profile: Profile | None = None
    """The likelihood-ratio test takes its intervals from this."""
    _method_notes: tuple[str, ...] = ()

    def confidence_interval(self, confidence_level: float | None = None) -> Interval:
        """The confidence interval for the difference: the values that the test does not reject.

        The interval is one-sided if the test is one-sided.

        Parameters
        ----------
        confidence_level
            The confidence level. By default it is the result's `confidence_level`.

        Returns
        -------
        tuple of float
            The lower and the upper limit.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        if self._profile:
            return self._profile.interval(level, SIDES[self.alternative])
        return interval_of(self._estimate, level, SIDES[self.alternative])

    @property
    def inflation(self) -> float:
        """The factor by which the statistic and the interval enlarge the standard error."""
        return self._estimate.inflation

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that are printed below the table in the summary."""
        return (
            *self._method_notes,
            *impossible_note(self.confidence_interval(), -1, "the difference"),
            *inflation_note([self.inflation]),
            *map(Caveat, self._assumptions()),
        )

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the difference with its interval.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_differences([self], ax)

    @property
    def table(self) -> Table:
        """A table of one row, with the interval's limits as `low` and `high`."""
        row = self._row() | {"statistic": self.statistic, "df": self.df}
        return for_print(Table.from_records([row]), self.confidence_level)

    def _name(self) -> str:
        return difference_name(*map(self._data.name_of, (self.population, self.baseline)))

    def _row(self) -> dict[str, Any]:
        low, high = self.confidence_interval()
        names = {"population": self.population, "baseline": self.baseline}
        numbers = {"difference": self.difference, "standard_error": self.standard_error}
        return names | numbers | {"low": low, "high": high, "pvalue": self.pvalue}

    def _assumptions(self) -> list[str]:
        if self._data.layout.is_capped and self._profile is None:
            return ["These are the prevalences among those whose neutral answer is below the cap."]
        if not self._data.layout.is_shared:
            return []
        low, high = self.confidence_interval()
        text = (
            "The shared design assumes that both populations have the same neutral mean, which "
            f"these data cannot test. A gap of {abs(self.difference):.3g} between their neutral "
            "means would explain the whole difference."
        )
        if (margin := max(low, -high)) > 0:
            text += f" A gap of {margin:.3g} would be enough to remove its significance."
        return [text]

    def _extra_keys(self) -> dict[str, Any]:
        return {
            "inflation": self.inflation,
            "confidence_interval": self.confidence_interval(),
            "left_out": self._data.left_out,
            "notes": self.notes,
        }

    def _report(self) -> Report:
        test: dict[str, Any] = {"z": self.statistic}
        if self.df != math.inf:
            test = {"t": self.statistic, "df": shown_df(self.df)}
        columns = ("difference", "standard_error", "interval", *test, "pvalue")
        table = summary_table([self._row() | test], columns, self.confidence_level)
        sided = "" if self.alternative == "two-sided" else f", one-sided ({self.alternative})"
        return self._data.report(
            f"{self._name()}: {self.test}{sided}",
            [table, *self.notes],
            figures=[Figure(self.plot, DIFFERENCES_CAPTION)],
            methods=[self._methods_sentence()],
        )

    def _methods_sentence(self) -> str:
        sided = "two-sided" if self.alternative == "two-sided" else "one-sided"
        article = "" if self.test[0].isupper() else "the "
        source = " (Kowalczyk and Wieczorkowski)" if self.method == "restricted" else ""
        return (
            f"Differences between populations were tested by {article}{self.test}{source}. The "
            f"test was {sided}, and the {percent(self.confidence_level)} confidence interval "
            "contains the values that it does not reject."
        )


def comparison_fields(data: SurveyData, test: Test, estimate: Estimate) -> dict[str, Any]:
    """The fields that any `Comparison` takes from its test and its estimate."""
    technique = data.sampling.technique if data.sampling else None
    title = test.title(skewed=estimate.skewness != 0, technique=technique)
    return estimate_fields(data, estimate, test.alternative) | {
        "method": test.method,
        "test": title,
    }


def estimate_fields(data: Subject, estimate: Estimate, alternative: str) -> dict[str, Any]:
    return {
        "difference": estimate.estimate,
        "standard_error": estimate.standard_error,
        "statistic": estimate.statistic,
        "df": estimate.df,
        "pvalue": pvalue_of(estimate.statistic, SIDES[alternative], estimate.df),
        "alternative": alternative,
        "confidence_level": estimate.confidence_level,
        "_data": data,
        "_estimate": estimate,
    }


def plot_differences(comparisons: Sequence[Comparison], ax: Any) -> Any:
    rows = [(pair._name(), pair.difference, pair.confidence_interval()) for pair in comparisons]
    return plots.intervals(rows, "Difference in prevalence", comparisons[0].confidence_level, ax)


@documented()
def compare(
    survey: Survey,
    *,
    population: Label = None,
    baseline: Label = None,
    method: Method = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
) -> Comparison:
    """Estimates and tests the difference between two populations' prevalences.

    Parameters
    ----------
    population, baseline
        The difference is the prevalence in `population` minus that in `baseline`. By default it is
        the second population minus the first.
    method
        The test to use. The default, `"corrected"`, is Welch's test with a correction for the
        skewness that arises from unequal groups. Under a sampling design, it also corrects for few
        clusters and uneven weights. `"t"` is the uncorrected t test. That is Welch's test in the
        classic design, Student's in the shared design, and the test of R's `survey` package under
        a sampling design. Neither of these two methods assumes a distribution. `"restricted"` is
        test (2), (7) or (15) of Kowalczyk and Wieczorkowski. `"likelihood-ratio"` compares maximum
        likelihood fits, and assumes that the neutral answer is independent of the sensitive one.
    family
        The distribution of the neutral answer, as in `fit`. The likelihood-ratio test needs it, and
        so does the restricted test in the classic design.
    estimator
        How the restricted test (15) estimates the negative binomial's parameters r and p:
        `"moments"`, or `"ml"` for maximum likelihood.
    alternative
        The alternative hypothesis: `"two-sided"`, or that the difference is `"greater"` or `"less"`
        than zero.
    confidence_level
        The confidence level of the intervals in the summary, the table and the plot.

    Returns
    -------
    Comparison
        It holds the `.difference`, `.standard_error`, `.pvalue` and `.confidence_interval()`.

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
    data = data_of(survey)
    data.features.require("compare")
    if data.too_small:
        data.populations.refuse_too_small(population, baseline)
        family = data.populations.of_estimated("family", family)
    test = Test.from_options(
        data.features,
        choice("method", method, COMPARING_METHODS),
        population=population,
        baseline=baseline,
        alternative=alternative,
        family=family,
        estimator=estimator,
    )
    level, families, profile = as_level(confidence_level), test.assumed_families, None
    if test.procedure is LIKELIHOOD_RATIO:
        profile = Profile(data, test.families, test.quantity)
        estimate = profile.estimate(level)
        notes = _likelihood_notes(profile, estimate)
    else:
        estimate = by_moments(data, test, level)
        notes = _control_group_notes(data, families, estimator)
    warn_of_misfits(notes)
    return Comparison(
        test.quantity.population,
        test.quantity.baseline,
        **comparison_fields(data, test, estimate),
        _profile=profile,
        _method_notes=tuple(notes),
    )


def _likelihood_notes(profile: Profile, difference: Estimate) -> list[str]:
    data, families, _ = profile
    goodness = data.once(
        ("goodness of fit", *families.values()), lambda: fit_quietly(data, families).goodness_of_fit
    )
    checks = profile.against_moments("the difference", difference.estimate)
    misfits = [*family_misfit(families.values(), goodness), *disagreements(checks)]
    return [*misfits, *map(str, checks), INDEPENDENCE_NOTE]


def _control_group_notes(
    data: SurveyData, families: Mapping[Label, str], estimator: Estimator
) -> list[str]:
    """Notes on how well the control groups fit the families that the restricted test assumes."""
    misfits: list[str] = []
    notes = []
    for population, family in families.items():
        control = data.counts(data.layout.groups_of(population).control)
        if family == "poisson":
            misfits += family_misfit([family], family_test(control, family, NO_LIMITS))
        elif fit_negative_binomial(control, estimator).at_poisson_limit:
            notes.append(
                f"The control group of {data.name_of(population)} is not overdispersed, so its "
                "fitted negative binomial distribution is at the Poisson limit."
            )
    return misfits + notes
