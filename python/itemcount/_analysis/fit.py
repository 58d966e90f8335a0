"""Maximum likelihood estimates of the prevalences and of the neutral count's distribution."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from .. import _core
from .._base.checks import choice, number, proportion, whole
from .._base.choices import ALGORITHMS, Algorithm, Family
from .._base.core_arguments import EmSettings
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, for_each, matching_label
from .._base.progress import tracked, working
from .._base.types import Interval, Label, PerPopulation
from .._model.families import (
    FAMILIES,
    Families,
    as_families,
    core_questions,
    family_titles,
    require_count_families,
    require_family,
)
from .._model.layout import Layout, Quantity
from .._model.neutral import Neutral
from .._output.report import Figure, Misfit, Report, Result, frozen, report_of, warn_of_misfits
from .._output.table import Table, percent
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from .estimate import NO_VARIATION, as_level
from .frequencies import frequency_figure
from .model_checks import (
    AgainstMoments,
    FittedGroup,
    GoodnessOfFit,
    disagreements,
    family_misfit,
    goodness_of_fit,
)
from .profile import Profile, plot_profiles

MAX_PROFILES = 10
INDEPENDENCE_NOTE = (
    "The likelihood assumes that the neutral answer is independent of the sensitive one. The "
    "goodness-of-fit test seldom detects a violation. The default method does not assume "
    "independence."
)


@frozen
class Fit(Result):
    """Maximum likelihood estimates of each prevalence and of the neutral count's distribution.

    Attributes
    ----------
    prevalence
        Each population's estimated prevalence.
    neutral
        The fitted distribution of the neutral count in each population.
    loglik
        The maximised log-likelihood, including its constant terms.
    converged
        False if the EM algorithm reached `max_iterations` before it converged.
    at_boundary
        Whether any estimated prevalence is 0 or 1.
    algorithm
        How the likelihood was maximised: `"global"` or `"em"`.
    iterations
        The number of steps that the EM algorithm took, or None for the global search.
    goodness_of_fit
        The chi-squared test of the fitted model against the observed frequencies.
    confidence_level
        The confidence level of the intervals in the summary and the table.
    """

    prevalence: Mapping[Label, float]
    neutral: Mapping[Label, Neutral]
    loglik: float
    converged: bool
    at_boundary: bool
    algorithm: Algorithm
    iterations: int | None
    goodness_of_fit: GoodnessOfFit
    confidence_level: float
    _data: SurveyData
    _families: Families
    _groups: tuple[FittedGroup, ...]

    def confidence_interval(
        self, population: Label = None, confidence_level: float | None = None
    ) -> Interval:
        """The profile likelihood interval for a prevalence.

        The interval is always taken around the global maximum, whichever algorithm made the fit.

        Parameters
        ----------
        population
            The population. It may be left out if there is only one.
        confidence_level
            The confidence level. By default it is the result's `confidence_level`.

        Returns
        -------
        tuple of float
            The lower and the upper limit.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        self._data.populations.refuse_too_small(population)
        labels = self._data.layout.populations
        if population is None and len(labels) == 1:
            population = labels[0]
        return self._profile(matching_label("population", population, labels)).interval(level)

    @property
    def table(self) -> Table:
        """A table of each population's prevalence, interval, and neutral mean and variance."""
        records = {}
        for label, neutral in self.neutral.items():
            low, high = self._intervals[label]
            records[label] = {"estimate": self.prevalence[label], "low": low, "high": high}
            records[label] |= {"neutral_mean": neutral.mean, "neutral_variance": neutral.variance}
        return self._data.populations.table(records, self.confidence_level)

    def plot(self) -> Any:
        """Plots the observed against the fitted frequencies, group by group.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        fitted = dict(zip(self._data.layout.cells, self._groups, strict=True))
        return frequency_figure(self._data, fitted)

    @documented()
    def plot_profile(self, *, ax: Any = None) -> Any:
        """Plots each prevalence's profile likelihood.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return self._plot_profiles(list(self.prevalence), ax)

    @property
    def against_moments(self) -> tuple[AgainstMoments, ...]:
        """For a list, the moment estimates, each with a test that the fit agrees with it."""
        return self._against_moments

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes that are printed below the table in the summary."""
        notes = [
            *map(str, self.against_moments),
            *family_misfit(self._families.values(), self.goodness_of_fit),
            *disagreements(self.against_moments),
        ]
        if not self.converged:
            notes.append(
                Misfit(
                    f"EM did not converge in {self.iterations:,} steps. Raise max_iterations, or "
                    "use algorithm='global'."
                )
            )
        if not self._data.layout.has_control:
            notes.append(
                "Without a control group, the prevalences depend entirely on the assumed family. "
                "If the answers have 5% more variance than the family allows, a prevalence of 0.2 "
                "can be estimated as zero."
            )
        if self.at_boundary:
            notes.append(
                "An estimated prevalence is at the boundary, 0 or 1. Rely on its interval."
            )
        return (*notes, INDEPENDENCE_NOTE)

    def _profile(self, population: Label) -> Profile:
        return Profile(self._data, self._families, Quantity(population))

    def _plot_profiles(self, populations: Sequence[Label], ax: Any = None) -> Any:
        profiles = {label: self._profile(label) for label in populations}
        return plot_profiles(profiles, self.confidence_level, ax)

    @cached_property
    def _intervals(self) -> dict[Label, Interval]:
        def interval(population: Label) -> Interval:
            return self._profile(population).interval(self.confidence_level)

        labels = list(self.prevalence)
        intervals = tracked("Finding intervals", labels, "populations", interval)
        return dict(zip(labels, intervals, strict=True))

    @cached_property
    def _against_moments(self) -> tuple[AgainstMoments, ...]:
        data, tests = self._data, []
        for quantity, value in comparable_with_moments(data.layout, self).items():
            name = "the prevalence"
            if len(self.prevalence) > 1:
                name += f" of {data.name_of(quantity.population)}"
            if quantity.baseline is not None:
                name += f" minus that of {data.name_of(quantity.baseline)}"
            tests += Profile(data, self._families, quantity).against_moments(name, value)
        return tuple(tests)

    def _extra_keys(self) -> dict[str, Any]:
        return {
            "confidence_interval": self._intervals,
            "against_moments": self.against_moments,
            "notes": self.notes,
        }

    def _report(self) -> Report:
        interval = f"{percent(self.confidence_level)} profile interval"
        rows = (
            (label, value, self._intervals[label], str(self.neutral[label]))
            for label, value in self.prevalence.items()
        )
        table = Table(("population", "prevalence", interval, "neutral_question"), rows)
        how = "global maximum" if self.iterations is None else f"EM, {self.iterations:,} steps"
        first_few = list(self.prevalence)[:MAX_PROFILES]
        return self._data.report(
            f"Maximum likelihood ({how}), log-likelihood {self.loglik:.4f}",
            [table, report_of(self.goodness_of_fit).title, *self.notes],
            figures=[
                Figure(self.plot, "Observed and fitted frequencies of the answers."),
                Figure(
                    lambda: self._plot_profiles(first_few), "Profile likelihood of the prevalences."
                ),
            ],
            methods=[
                f"Maximum likelihood estimates assumed a {family_titles(self._families.values())} "
                "neutral count that is independent of the sensitive answer. Their intervals are "
                "profile likelihood intervals."
            ],
        )


def comparable_with_moments(layout: Layout, fitted: Fit) -> dict[Quantity, float]:
    """The fit's values for the quantities that also have a moment estimate.

    Without a control group those are only the differences from the first population.
    """
    if layout.has_control:
        return {Quantity(label): value for label, value in fitted.prevalence.items()}
    (baseline, start), *others = fitted.prevalence.items()
    return {Quantity(label, baseline): value - start for label, value in others}


@documented()
def fit(
    survey: Survey,
    *,
    family: PerPopulation[Family] | None = None,
    algorithm: Algorithm = "global",
    start: PerPopulation[float] | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    confidence_level: float = 0.95,
) -> Fit:
    """Estimates the prevalences and the neutral count's distribution by maximum likelihood.

    The fit assumes that the neutral answer is independent of the sensitive one. With a correlation
    of 0.2 between them, a prevalence of 0.20 can be estimated as 0.14, and the goodness-of-fit test
    does not detect it. The function `prevalence` does not make this assumption.

    Parameters
    ----------
    family
        The distribution of the neutral count: `"poisson"` or `"negbin"`, or for a list `"binomial"`
        or `"betabinomial"`. Give one for all populations, or one for each. It is required, because
        the wrong family gives a wrong prevalence. A `ModelWarning` is issued if the answers reject
        the family, or if the fit of a list disagrees with the moment estimate. Answers at a cap are
        treated as censored.
    algorithm
        `"global"` finds the global maximum. `"em"` is the EM algorithm of Kowalczyk and
        Wieczorkowski, equations (10)-(13). It can be slow, and it can stop at a local maximum.
    start
        For EM, the starting value of each prevalence. The default is 0.5.
    tolerance
        EM stops when no parameter changes by this much in a step. The default is 1e-8.
    max_iterations
        The largest number of steps that EM may take. The default is 100,000.
    confidence_level
        The confidence level of the intervals in the summary, the table and the plot.

    Returns
    -------
    Fit
        It holds the `.prevalence`, `.neutral`, `.goodness_of_fit` and `.confidence_interval()`.

    Examples
    --------
    >>> import itemcount as ic
    >>> table = ic.Counts.from_table
    >>> survey = ic.Survey.classic(table([25, 37, 24, 10, 4]), table([37, 37, 18, 6, 2]))
    >>> round(ic.fit(survey, family="poisson").prevalence[1], 3)
    0.33
    """
    data = data_of(survey)
    family, start = (
        data.populations.of_estimated(*given) for given in (("family", family), ("start", start))
    )
    em = em_settings(data.layout, algorithm, start, tolerance, max_iterations)
    data.features.require("fit" if em is None else "em")
    require_family(family, "maximum likelihood")
    families = as_families(data.layout, family)
    if em is not None:
        require_count_families(families, "EM")
    with working("Fitting"):
        result = fit_quietly(data, families, em, as_level(confidence_level))
        notes = result.notes
    warn_of_misfits(notes)
    return result


def fit_quietly(
    data: SurveyData, families: Families, em: EmSettings | None = None, level: float = 0.95
) -> Fit:
    """The fit without its warnings, for a survey that supports it."""
    layout, tables = data.layout, list(data.cell_counts.values())
    if not any(counts.variance for counts in tables):
        raise InputError(NO_VARIATION)
    questions = core_questions(layout, families, layout.groups)
    maximum = _core.fit([counts.frequencies for counts in tables], questions, em)
    prevalence = dict(zip(layout.populations, maximum["prevalence"], strict=True))
    parameters = zip(layout.questions, maximum["mean"], maximum["dispersion"], strict=True)
    neutral = {
        asked: FAMILIES[families[asked]].neutral(mean, spread, layout.limits_of(asked).list_length)
        for asked, mean, spread in parameters
    }
    groups = tuple(
        FittedGroup(
            counts,
            neutral[cell.question],
            prevalence[cell.group.population] if cell.is_treated else 0.0,
            layout.limits_of(cell.question).top_code,
        )
        for cell, counts in data.cell_counts.items()
    )
    # A parameter that is stuck at its boundary takes no degree of freedom.
    free = (
        maximum["at_boundary"].count(False) + len(neutral) + sum(map(bool, maximum["dispersion"]))
    )
    return Fit(
        prevalence=Labelled(prevalence.items(), lacking=data.too_small),
        neutral=Labelled(
            ((label, neutral[layout.question_of(label)]) for label in prevalence),
            lacking=data.too_small,
        ),
        loglik=maximum["loglik"],
        converged=maximum["converged"],
        at_boundary=any(maximum["at_boundary"]),
        algorithm="global" if em is None else "em",
        iterations=maximum["iterations"],
        goodness_of_fit=goodness_of_fit(groups, free),
        confidence_level=level,
        _data=data,
        _families=families,
        _groups=groups,
    )


def em_settings(
    layout: Layout,
    algorithm: Algorithm | None,
    start: PerPopulation[float] | None,
    tolerance: float | None,
    max_iterations: int | None,
) -> EmSettings | None:
    """Checks a user's options for EM. The result is None for the global search."""
    if algorithm is None or choice("algorithm", algorithm, ALGORITHMS) == "global":
        if any(option is not None for option in (start, tolerance, max_iterations)):
            raise InputError("start, tolerance and max_iterations apply to algorithm='em' only")
        return None
    starts = for_each("start", 0.5 if start is None else start, layout.populations)
    return EmSettings(
        tuple(proportion("start", value, ends=False) for value in starts),
        number("tolerance", 1e-8 if tolerance is None else tolerance, 0, 1),
        whole("max_iterations", 100_000 if max_iterations is None else max_iterations, 1, 10**9),
    )
