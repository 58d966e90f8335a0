"""Maximum likelihood."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import choice, number, proportion, whole
from .._base.choices import ALGORITHMS, Algorithm, Family
from .._base.core_arguments import EmSettings, Quantity
from .._base.docstrings import documented
from .._base.errors import InputError, ModelWarning
from .._base.labels import Labelled, for_each, position
from .._base.progress import tracked, working
from .._base.types import Interval, Label, PerPopulation
from .._model import families
from .._model.layout import Layout
from .._model.neutral import Neutral
from .._output.result import Result, Summary, frozen
from .._output.table import Table, percent
from .._survey.survey import Survey, as_survey
from .against_moments import AgainstMoments, disagreements
from .estimate import NO_VARIATION, as_level
from .frequencies import frequency_figure
from .goodness import FittedGroup, GoodnessOfFit, goodness_of_fit
from .profile import Profile, plot_profiles

INDEPENDENCE = (
    "The likelihood assumes that the neutral answer is independent of the sensitive one. Goodness "
    "of fit seldom shows when it is not; the default method does not need it."
)


@frozen
class Fit(Result):
    """Maximum likelihood estimates of each prevalence and neutral question.

    Attributes
    ----------
    prevalence
        By population, its estimate.
    neutral
        By population, the fitted question.
    loglik
        The log-likelihood, constants included.
    converged
        False if EM ran out of steps.
    at_boundary
        Whether any prevalence is 0 or 1.
    algorithm
        How the likelihood was maximised.
    iterations
        EM's steps; None for the global search.
    goodness_of_fit
        The test of the family.
    confidence_level
        That of the intervals, unless another is asked for.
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
    _survey: Survey
    _families: tuple[str, ...]
    _groups: tuple[FittedGroup, ...]

    def confidence_interval(
        self, population: Label = None, confidence_level: float | None = None
    ) -> Interval:
        """The profile likelihood interval for a prevalence, about the global maximum.

        Parameters
        ----------
        population
            Which one; it may be left out if there is only one.
        confidence_level
            By default the result's own.

        Returns
        -------
        tuple of float
            The low and the high end.
        """
        level = self.confidence_level if confidence_level is None else confidence_level
        return self._profile(population).interval(level)

    @property
    def table(self) -> Table:
        """One row for each population, with its profile interval and its neutral question."""
        rows = (
            (
                label,
                value,
                *self._intervals[label],
                self.neutral[label].mean,
                self.neutral[label].variance,
            )
            for label, value in self.prevalence.items()
        )
        names = ("population", "estimate", "low", "high", "neutral_mean", "neutral_variance")
        return Table(names, rows)

    def plot(self) -> Any:
        """Observed against fitted frequencies, group by group.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return frequency_figure(self._survey, self._groups)

    @documented()
    def plot_profile(self, *, ax: Any = None) -> Any:
        """Each prevalence's profile likelihood.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_profiles(
            {label: self._profile(label) for label in self.prevalence}, self.confidence_level, ax
        )

    @cached_property
    def _intervals(self) -> dict[Label, Interval]:
        labels = list(self.prevalence)
        found = tracked("Finding intervals", labels, "populations", self.confidence_interval)
        return dict(zip(labels, found, strict=True))

    @cached_property
    def _beside(self) -> list[AgainstMoments]:
        """Without a control group the moments give only differences, from the first population."""
        labels, values, found = list(self.prevalence), list(self.prevalence.values()), []
        baseline = None if self._survey._layout.estimates_prevalences else 0
        for index in range(baseline is not None, len(labels)):
            name = (
                f"the prevalence of {self._survey._subgroups.spoken(labels[index])}"
                if len(labels) > 1
                else "the prevalence"
            )
            value = values[index]
            if baseline is not None:
                name, value = (
                    f"{name} less that of {self._survey._subgroups.spoken(labels[0])}",
                    value - values[0],
                )
            profile = Profile(self._survey, self._families, Quantity(index, baseline))
            found += profile.against_moments(name, value)
        return found

    @property
    def against_moments(self) -> tuple[AgainstMoments, ...]:
        """For a list's family, the moment estimates and the tests that they agree."""
        return tuple(self._beside)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the summary says besides the numbers."""
        notes = [*map(str, self._beside), *self._warnings()]
        if not self._survey._layout.estimates_prevalences:
            notes.append(
                "Without a control group the prevalences rest wholly on the family: 5% more "
                "variance than it allows can take a prevalence of 0.2 to zero."
            )
        if self.at_boundary:
            notes.append("A prevalence is at its boundary, 0 or 1; read its interval.")
        return (*notes, INDEPENDENCE)

    def _warnings(self) -> list[str]:
        found = [*misfit(self._families, self.goodness_of_fit), *disagreements(self._beside)]
        if not self.converged:
            found.append(
                f"EM did not converge in {self.iterations:,} steps; raise max_iterations, or use "
                "algorithm='global'."
            )
        return found

    def _profile(self, population: Label) -> Profile:
        labels = self._survey.populations
        alone = population is None and len(labels) == 1
        index = 0 if alone else position("population", population, labels)
        return Profile(self._survey, self._families, Quantity(index))

    def _derived(self) -> dict[str, Any]:
        return {
            "confidence_interval": self._intervals,
            "against_moments": self._beside,
            "notes": self.notes,
        }

    def _findings(self) -> Summary:
        rows = (
            (label, value, self._intervals[label], str(self.neutral[label]))
            for label, value in self.prevalence.items()
        )
        how = "global maximum" if self.iterations is None else f"EM, {self.iterations:,} steps"
        return [
            f"Maximum likelihood ({how}), log-likelihood {self.loglik:.4f}",
            Table(
                (
                    "population",
                    "prevalence",
                    f"{percent(self.confidence_level)} profile interval",
                    "neutral_question",
                ),
                rows,
            ),
            *self.goodness_of_fit._summary(),
            *self.notes,
        ]

    def _summary(self) -> Summary:
        return self._survey._summary_of(self._findings())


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
    """Fits the prevalences and the neutral questions by maximum likelihood.

    It assumes that the neutral answer is independent of the sensitive one. A correlation of 0.2 can
    take a prevalence of 0.20 to 0.14, unseen by the test of fit. `prevalence` does not assume it.

    Parameters
    ----------
    family
        `"poisson"` or `"negbin"`; for a list, `"binomial"` or `"betabinomial"`; or one for each
        population. It must be given: the wrong family gives a wrong prevalence. A `ModelWarning`
        says when the answers reject it, and when a list's fit disagrees with the moments. Answers
        at a cap are censored.
    algorithm
        `"global"` finds the global maximum. `"em"` is the paper's (10)-(13), which can be slow and
        can stop at a lower peak.
    start, tolerance, max_iterations
        For EM: the first prevalences (0.5), the move of every parameter below which it stops
        (1e-8), and the most steps (100,000).
    confidence_level
        That of the intervals in the summary, the table and the plot.

    Returns
    -------
    Fit
        With `.prevalence`, `.neutral`, `.goodness_of_fit` and `.confidence_interval()`.

    Examples
    --------
    >>> import itemcount as ic
    >>> table = ic.Counts.from_table
    >>> survey = ic.Survey.classic(table([25, 37, 24, 10, 4]), table([37, 37, 18, 6, 2]))
    >>> round(ic.fit(survey, family="poisson").prevalence[1], 3)
    0.33
    """
    layout = as_survey(survey)._layout
    layout.require_one_answer("maximum likelihood")
    rule = em_rule(layout, algorithm, start, tolerance, max_iterations)
    families.require_family(family, "maximum likelihood")
    assumed = families.by_question(layout, family)
    if rule is not None:
        families.require_open(layout, assumed, "EM")
    with working("Fitting"):
        result = fit_quietly(survey, assumed, rule, as_level(confidence_level))
        messages = result._warnings()
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=2)
    return result


def fit_quietly(
    survey: Survey, assumed: Sequence[str], rule: EmSettings | None = None, level: float = 0.95
) -> Fit:
    """`assumed` has each question's family."""
    survey._require_simple("maximum likelihood")
    if not any(counts.variance for counts in survey._tables):
        raise InputError(NO_VARIATION)
    layout, tables = survey._layout, [counts._frequencies for counts in survey._tables]
    found = _core.fit(tables, families.questions(layout, assumed), rule)
    questions = [
        families.FAMILIES[name].neutral(
            found["mean"][index], found["dispersion"][index], layout.limits_of(index).list_length
        )
        for index, name in enumerate(assumed)
    ]
    groups = tuple(
        FittedGroup(
            counts,
            questions[cell.question],
            0.0 if cell.adds is None else found["prevalence"][cell.adds],
            layout.limits_of(cell.question).top_code,
        )
        for counts, cell in zip(survey._tables, layout.cells, strict=True)
    )
    # A parameter that is stuck at its boundary takes no degree of freedom.
    free = (
        found["at_boundary"].count(False) + len(questions) + np.count_nonzero(found["dispersion"])
    )
    neutral = (questions[layout.question(index)] for index in range(len(layout.populations)))
    return Fit(
        prevalence=Labelled(zip(layout.populations, found["prevalence"], strict=True)),
        neutral=Labelled(zip(layout.populations, neutral, strict=True)),
        loglik=found["loglik"],
        converged=found["converged"],
        at_boundary=any(found["at_boundary"]),
        algorithm="global" if rule is None else "em",
        iterations=found["iterations"],
        goodness_of_fit=goodness_of_fit(groups, int(free)),
        confidence_level=level,
        _survey=survey,
        _families=tuple(assumed),
        _groups=groups,
    )


def em_rule(
    layout: Layout,
    algorithm: Algorithm | None,
    start: PerPopulation[float] | None,
    tolerance: float | None,
    max_iterations: int | None,
) -> EmSettings | None:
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


def misfit(assumed: Sequence[str], test: GoodnessOfFit) -> list[str]:
    """A warning, if the test rejects the families."""
    if not test.rejected:
        return []
    return [
        f"The answers reject the {families.phrase(assumed)} family (goodness of fit p = "
        f"{test.pvalue:.2g}), so results that assume it may be far off. The default method "
        "assumes no family."
    ]
