"""The comparison of two populations."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, Self, cast

from .._base.checks import choice
from .._base.choices import COMPARING_METHODS, Alternative, Estimator, Family, Method
from .._base.docstrings import documented
from .._base.errors import ModelWarning
from .._base.labels import difference_name
from .._base.types import Interval, Label, PerPopulation
from .._model.limits import Limits
from .._model.neutral import NegativeBinomial
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey, as_survey
from .against_moments import disagreements
from .estimate import (
    Estimate,
    as_level,
    by_moments,
    impossible,
    inflated,
    interval_name,
    pvalue_of,
    shown_df,
    side_of,
)
from .family import family_test
from .fit import INDEPENDENCE, fit_quietly, misfit
from .methods import CORRECTED, LIKELIHOOD_RATIO, METHODS, Test
from .profile import Profile


@frozen
class Comparison(Result):
    """The difference between two prevalences, `population` less `baseline`, and its test.

    Attributes
    ----------
    population
        The one that is compared.
    baseline
        The one that it is compared with.
    difference
        The first less the second.
    standard_error
        That of the estimate.
    statistic
        That of the test.
    df
        The degrees of freedom; infinite for a normal reference.
    pvalue
        That of the test.
    alternative
        Whether the test is two-sided, or its side.
    method
        The test, as `method=` names it.
    test
        The test's name, in words.
    confidence_level
        That of the interval, unless another is asked for.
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
    _source: Estimate | Profile
    _survey: Survey
    _notes: tuple[str, ...]

    @classmethod
    def _of(
        cls, names: tuple[Label, Label], test: Test, survey: Survey, found: Estimate, **rest: Any
    ) -> Self:
        return cls(
            *names,
            difference=found.estimate,
            standard_error=found.standard_error,
            statistic=found.statistic,
            df=found.df,
            pvalue=pvalue_of(found.statistic, test.side, found.df),
            alternative=test.alternative,
            method=cast(Method, test.method),
            test=_title(test, survey, found),
            confidence_level=found.confidence_level,
            _survey=survey,
            **rest,
        )

    def confidence_interval(self, confidence_level: float | None = None) -> Interval:
        """The differences that the test does not reject; one-sided if the test is.

        Parameters
        ----------
        confidence_level
            By default the result's own.

        Returns
        -------
        tuple of float
            The low and the high end.
        """
        side = side_of(self.alternative)
        if confidence_level is None:
            confidence_level = self.confidence_level
        if isinstance(self._source, Profile):
            return self._source.interval(confidence_level, side)
        return self._source._interval(confidence_level, side)

    @property
    def inflation(self) -> float:
        """What the statistic and the interval multiply the standard error by."""
        return self._source.inflation if isinstance(self._source, Estimate) else 1.0

    @property
    def notes(self) -> tuple[str, ...]:
        """What the summary says besides the numbers."""
        notes = [*self._notes, *impossible(self.confidence_interval(), -1, "the difference")]
        notes += inflated([self.inflation])
        return (*notes, *self._assumptions())

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """The difference with its interval.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_differences([self], ax)

    @property
    def _name(self) -> str:
        return difference_name(
            *map(self._survey._subgroups.spoken, (self.population, self.baseline))
        )

    @property
    def table(self) -> Table:
        """One row, with the interval's ends as `low` and `high`."""
        return Table.from_records([self._record() | {"statistic": self.statistic, "df": self.df}])

    def _record(self) -> dict[str, Any]:
        low, high = self.confidence_interval()
        names = {"population": self.population, "baseline": self.baseline}
        numbers = {"difference": self.difference, "standard_error": self.standard_error}
        return names | numbers | {"low": low, "high": high, "pvalue": self.pvalue}

    def _assumptions(self) -> list[str]:
        if self._survey._layout.is_capped and isinstance(self._source, Estimate):
            return ["These are the prevalences among those whose neutral answer is below the cap."]
        if not self._survey.is_shared:
            return []
        low, high = self.confidence_interval()
        text = (
            "The shared design assumes that both populations have the same neutral mean, which "
            f"these data cannot test. A gap of {abs(self.difference):.3g} between their neutral "
            "means would explain the whole difference"
        )
        margin = max(low, -high)
        return [text + (f", and one of {margin:.3g} its significance." if margin > 0 else ".")]

    def _derived(self) -> dict[str, Any]:
        return {
            "inflation": self.inflation,
            "confidence_interval": self.confidence_interval(),
            "left_out": self._survey.left_out,
            "notes": self.notes,
        }

    def _findings(self) -> Summary:
        sided = "" if self.alternative == "two-sided" else f", one-sided ({self.alternative})"
        row = {
            "difference": self.difference,
            "standard_error": self.standard_error,
            interval_name(self.confidence_level): self.confidence_interval(),
            "z" if self.df == math.inf else "t": self.statistic,
            **({} if self.df == math.inf else {"df": shown_df(self.df)}),
            "p-value": self.pvalue,
        }
        return [f"{self._name}: {self.test}{sided}", Table.from_records([row]), *self.notes]

    def _summary(self) -> Summary:
        return self._survey._summary_of(self._findings())


def plot_differences(comparisons: Sequence[Comparison], ax: Any, *, managed: bool = True) -> Any:
    rows = [(c._name, c.difference, c.confidence_interval()) for c in comparisons]
    return plots.intervals(
        rows, "Difference in prevalence", comparisons[0].confidence_level, ax, managed=managed
    )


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
        The difference is `population` less `baseline`; by default the second less the first.
    method
        The default, `"corrected"`, is Welch's test, corrected for the skewness that unequal groups
        leave, and under a sampling design for few clusters and uneven weights. `"t"` is the plain
        test: Welch's in the classic design, Student's in the shared one, and that of R's `survey`
        under a sampling design. Neither assumes a family. `"restricted"` is the paper's test (2),
        (7) or (15). `"likelihood-ratio"` compares maximum likelihood fits, and so assumes that the
        neutral answer is independent of the sensitive one.
    family
        As in `fit`. The likelihood-ratio test needs it,
        and so does the restricted test in the classic design.
    estimator
        How test (15) estimates r and p: `"moments"` or `"ml"`.
    alternative
        `"two-sided"`, or that the difference is `"greater"` or `"less"` than zero.
    confidence_level
        That of the intervals in the summary, the table and the plot.

    Returns
    -------
    Comparison
        With `.difference`, `.standard_error`, `.pvalue` and `.confidence_interval()`.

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
    layout.require_several()
    test = Test.of(
        layout,
        choice("method", method, COMPARING_METHODS),
        population=population,
        baseline=baseline,
        alternative=alternative,
        family=family,
        estimator=estimator,
    )
    level = as_level(confidence_level)
    assumed, notes = test.assumed, []
    if METHODS[method].takes_family:
        survey._require_simple(f"method={method!r}")
    source: Estimate | Profile
    if test.procedure is LIKELIHOOD_RATIO:
        source = Profile(survey, test.families, test.quantity)
        goodness = survey.once(
            ("goodness", *test.families), lambda: fit_quietly(survey, test.families).goodness_of_fit
        )
        misfits = misfit(test.families, goodness)
        found = source.estimate()
        beside = source.against_moments("the difference", found.estimate)
        misfits += disagreements(beside)
        notes += [*map(str, beside), INDEPENDENCE]
    else:
        source = found = by_moments(survey, test.by_moments)
        misfits = []
        for index, name in assumed.items():
            control = survey._tables[layout.control(index)]
            if name == "poisson":
                misfits += misfit([name], family_test(control, name, Limits()))
            elif NegativeBinomial._fitted(control, estimator).at_poisson_limit:
                notes.append(
                    f"The control group of {survey._subgroups.spoken(layout.populations[index])} "
                    "is not overdispersed, so its negative binomial is at the Poisson limit."
                )
    for message in misfits:
        warnings.warn(message, ModelWarning, stacklevel=2)
    names = layout.labels(test.quantity)
    return Comparison._of(
        names, test, survey, found._at(level), _source=source, _notes=(*misfits, *notes)
    )


def _title(test: Test, survey: Survey, found: Estimate) -> str:
    if survey._sampling is None:
        return test.title(skewed=found.skewness != 0)
    title = f"t test with standard errors by {survey._sampling.technique}"
    return f"{title}, corrected for the design" if test.procedure is CORRECTED else title
