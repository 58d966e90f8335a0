"""A fitted regression: its coefficients, predictions and adjusted differences."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from .._analysis.against_moments import AgainstMoments
from .._analysis.estimate import (
    Estimate,
    as_level,
    critical_value,
    inflated,
    interval_name,
    plot_estimates,
)
from .._analysis.estimate import columns as estimate_columns
from .._analysis.goodness import GoodnessOfFit
from .._base.checks import listing, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, difference_name, position
from .._base.types import Floats, Label
from .._input.files import Request, read_source
from .._input.reader import ColumnReader
from .._input.rows import LeftOut, left_out_sentence
from .._model.families import FAMILIES
from .._model.layout import Layout
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.subgroups import Subgroups
from . import covariates
from .covariates import Categories, Covariate
from .fitted import Built, Fitted
from .joint import JointTest, coefficients_of, joint_test
from .specification import MODELS


@frozen
class AdjustedDifference(Estimate):
    """The difference in prevalence if both populations had the whole sample's covariates.

    Attributes
    ----------
    population
        The one that is compared.
    baseline
        The one that it is compared with.
    prevalence
        The two adjusted prevalences.
    notes
        What the summary says besides.
    column
        The covariate that holds the populations.
    """

    population: Label = None
    baseline: Label = None
    prevalence: Mapping[Label, Estimate] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    column: str | None = None

    @property
    def difference(self) -> float:
        """That between the two populations."""
        return self.estimate

    @property
    def table(self) -> Table:
        """A row for each adjusted prevalence, and one with a `baseline` for their difference."""
        rows = [(label, None, found) for label, found in self.prevalence.items()]
        return Table.from_records(
            [
                {"population": label, "baseline": baseline} | found._record()
                for label, baseline, found in [*rows, (self.population, self.baseline, self)]
            ]
        )

    def _derived(self) -> dict[str, Any]:
        return super()._derived() | {"difference": self.estimate}

    def _summary(self) -> Summary:
        named = Subgroups((self.column or "population",), {k: (k,) for k in self.prevalence}).spoken
        rows = [(named(label), found) for label, found in self.prevalence.items()]
        rows.append((difference_name(named(self.population), named(self.baseline)), self))
        columns = (
            "population",
            "prevalence",
            "standard_error",
            interval_name(self.confidence_level),
            "p-value",
        )
        return [
            "Adjusted to the covariates of the whole sample",
            Table(
                columns,
                (
                    (name, *found._row(), found.pvalue if found is self else None)
                    for name, found in rows
                ),
            ),
            *self.notes,
        ]


@frozen
class Regression(Result):
    """The `sensitive` coefficients, for the prevalence, and the `neutral` ones, for the mean.

    Attributes
    ----------
    formula
        As it was given.
    model
        `"linear"`, `"logistic"` or `"ml"`.
    family
        What was assumed of the neutral answer, if anything.
    sensitive
        By term, the `Estimate` of its effect on the prevalence.
    neutral
        The same for the neutral mean.
    dispersion
        The negative binomial's 1/r or a list's correlation, by population or for "all".
    loglik
        The log-likelihood, for `"ml"`.
    goodness_of_fit
        The test of the family.
    against_moments
        For a list's family, the linear model's mean prevalence and the test that it agrees.
    n_total
        The respondents that were fitted.
    left_out
        The rows that were not used, counted by reason.
    notes
        What the summary says besides.
    population
        The column of populations, if there is one.
    confidence_level
        That of the intervals, here and in predictions and adjusted differences.
    """

    formula: str
    model: str
    family: str | None
    sensitive: Mapping[Label, Estimate]
    neutral: Mapping[Label, Estimate]
    dispersion: Mapping[Label, float]
    loglik: float | None
    goodness_of_fit: GoodnessOfFit | None
    against_moments: tuple[AgainstMoments, ...]
    n_total: int
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]
    population: str | None
    confidence_level: float
    _fitted: Fitted = dataclasses.field(compare=False)

    @property
    def table(self) -> Table:
        """One row for each coefficient, with its interval."""
        rows = (
            (
                part,
                term,
                found.estimate,
                found.standard_error,
                *found.confidence_interval(),
                found.pvalue,
            )
            for part, terms in (("sensitive", self.sensitive), ("neutral", self.neutral))
            for term, found in terms.items()
        )
        return Table(("part", "term", "estimate", "standard_error", "low", "high", "pvalue"), rows)

    @property
    def covariance(self) -> Floats:
        """The coefficients' covariance matrix, in the order of the rows of `table`."""
        errors = np.array(
            [e.standard_error for e in (*self.sensitive.values(), *self.neutral.values())]
        )
        found: Floats = self._correlation(for_tests=False) * np.outer(errors, errors)
        return found

    def _correlation(self, *, for_tests: bool) -> Floats:
        count = len(self.sensitive) + len(self.neutral)
        covariance = self._fitted.core.covariance(for_tests).reshape(count, count)
        spread = np.sqrt(covariance.diagonal())
        found: Floats = (covariance + covariance.T) / 2 / np.outer(spread, spread)
        return found

    def joint_test(self, term: str) -> JointTest:
        """Tests that a term has no effect on the prevalence.

        Parameters
        ----------
        term
            As in the formula, such as `"region"` or `"region:age"`. A column that is no term by
            itself stands for all the terms that are made of it alone, such as `bs(age, df=4)`.

        Returns
        -------
        JointTest
            With `.statistic`, `.df` and `.pvalue`. For one coefficient it is that one's own test.
        """
        names = coefficients_of(self._fitted.sensitive, term)
        places = list(map(list(self.sensitive).index, names))
        correlation = self._correlation(for_tests=True)[np.ix_(places, places)]
        return joint_test(str(term), {name: self.sensitive[name] for name in names}, correlation)

    def predict(self, frame: Any, *, confidence_level: float | None = None) -> Table:
        """The prevalence for each row of new data, with its standard error and interval.

        Parameters
        ----------
        frame
            A frame, a dict of columns or a file, with the covariates of the prevalence.
        confidence_level
            By default the result's own.

        Returns
        -------
        Table
            With `prevalence`, `standard_error`, `low` and `high`.
        """
        fit, given = self._fitted, self._fitted.specification
        alpha = 1 - as_level(
            self.confidence_level if confidence_level is None else confidence_level
        )
        _require_rebuildable(list(fit.tied_to_sample))
        names = given.sensitive.variables
        source = read_source(frame, Request(names, names))
        count = len(source.columns[names[0]].data) if names else 1
        readers = {
            name: ColumnReader(
                column, np.ones(count, bool), (), (), source.locate, source.from_text
            )
            for name, column in source.columns.items()
        }
        new = covariates.read_like(readers, given.covariates)
        found = fit.core.predict(fit.sensitive.columns(new, count), given.population_of(new, count))
        margin = found["predictor_error"] * _critical_values(alpha, found["df"])
        columns = {
            "prevalence": found["prevalence"],
            "standard_error": found["standard_error"],
            "low": fit.core.inverse_link(found["predictor"] - margin),
            "high": fit.core.inverse_link(found["predictor"] + margin),
        }
        return Table.from_columns({name: values.tolist() for name, values in columns.items()})

    @documented()
    def adjusted_difference(
        self, column: str | None = None, *, population: Label = None, baseline: Label = None
    ) -> AdjustedDifference:
        """The mean predicted prevalence with everyone in one population, less that in the other.

        `column` holds the populations; by default it is the one given to `regress`. If the model
        fitted its codes as a line, or left it out of the neutral mean, it is fitted anew. The
        default pair is that of `compare`; for a measurement, such as age, name both values. The
        errors take the covariates as given.

        Parameters
        ----------
        column
            The covariate that holds the populations.

        Returns
        -------
        AdjustedDifference
            An `Estimate` of the difference, with each adjusted `.prevalence`.
        """
        fit, given, notes = self._fitted, self._fitted.specification, []
        names = given.sensitive.variables
        if column is None and self.population is None:
            raise InputError(f"name the column of populations, one of {listing(names)}")
        wanted = self.population if column is None else column
        name = names[position("the column of populations", wanted, names)]
        if covariates.few_values(given.covariates[name]):
            if not given.treats_as_population(name):
                anew = given.with_population(name)
                fit = Fitted(anew, Built.of(anew))
                notes.append(
                    f"Fitted anew with {show(name)} as the population: a category, with its own "
                    "neutral mean."
                )
        elif population is None or baseline is None:
            raise InputError(
                f"{show(name)} was fitted as a measurement. Name two of its values with "
                f"population= and baseline=; or, if it holds codes, give regress "
                f"population={show(name)}"
            )
        _require_rebuildable([term for term, used in fit.tied_to_sample.items() if name in used])
        sample, count = fit.specification.covariates, len(given.answers)
        layout = Layout.classic(covariates.levels(name, sample[name]).labels)
        layout.require_several()
        quantity = layout.quantity(population, baseline)

        def everyone_in(index: int) -> list[Floats]:
            same: Covariate = Categories(np.full(count, index), layout.populations)
            if not isinstance(sample[name], Categories):
                same = np.full(count, layout.populations[index], dtype=np.float64)
            return fit.sensitive.columns({**sample, name: same}, count)

        found = fit.core.adjusted(*map(everyone_in, quantity.populations))
        population, baseline = layout.labels(quantity)
        each = {
            baseline: Estimate._of(found["baseline"])._at(self.confidence_level),
            population: Estimate._of(found["population"])._at(self.confidence_level),
        }
        difference = Estimate._of(found["difference"])._at(self.confidence_level)
        notes += inflated(estimate.inflation for estimate in (difference, *each.values()))
        return AdjustedDifference(
            **vars(difference),
            population=population,
            baseline=baseline,
            prevalence=Labelled(each.items()),
            notes=tuple(notes),
            column=name,
        )

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """The sensitive coefficients with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(
            self.sensitive, f"Effect on the {MODELS[self.model].sensitive_scale}", ax
        )

    def _summary(self) -> Summary:
        row = MODELS[self.model]
        title = f"{row.title} regression on {self.n_total:,} respondents"
        if self.family:
            title += f", {FAMILIES[self.family].title}, log-likelihood {self.loglik:.4f}"
        parts: list[str | Table] = [f"{title}: {self.formula}"]
        names = ("term", *estimate_columns(self.confidence_level), "p-value")
        for scale, terms in (
            (row.sensitive_scale, self.sensitive),
            (self._fitted.specification.neutral_scale, self.neutral),
        ):
            if terms:
                rows = ((term, *found._row(), found.pvalue) for term, found in terms.items())
                parts += [f"Effects on the {scale}:", Table(names, rows)]
        if self.dispersion:
            each = (f"{value:.4f} ({label})" for label, value in self.dispersion.items())
            name = "Correlation of two items" if self.family == "betabinomial" else "Dispersion 1/r"
            parts.append(f"{name}: {', '.join(each)}.")
        if self.goodness_of_fit:
            parts += self.goodness_of_fit._summary()
        return [*parts, *left_out_sentence(self.left_out), *self.notes]


def _require_rebuildable(terms: list[str]) -> None:
    if terms:
        raise InputError(
            f"the term {listing(terms)} depends on the rows that were fitted, and cannot be "
            "rebuilt for others; use center() or scale(), write the number into the formula, or "
            "make the term a column"
        )


def _critical_values(alpha: float, df: Floats) -> Floats:
    """Student's quantile is slow, so it is taken once for each df, cut to three digits."""
    if df.size and df.min() == df.max():
        return np.full(len(df), critical_value(alpha, 0, df[0]))
    unit = 10 ** np.floor(np.log10(np.minimum(df, 1e9)) - 2)
    steps, place = np.unique(
        np.floor(np.minimum(df, 1e9) / unit + 1e-6) * unit, return_inverse=True
    )
    return np.asarray(-special.stdtrit(steps, alpha / 2)[place], dtype=np.float64)
