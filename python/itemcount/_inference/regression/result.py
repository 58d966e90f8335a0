"""A fitted regression: its coefficients, predictions and adjusted differences."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ..._checks import listing
from ..._errors import InputError
from ..._input.files import read_source
from ..._input.left_out import LeftOut, left_out_sentence
from ..._input.values import Reader
from ..._labels import Labelled, position
from ..._model.layout import Layout
from ..._output.result import Result, Summary, frozen
from ..._output.table import Table
from ..._types import Floats, Label
from ..compare import two_of
from ..estimate import Estimate, plot_estimates, statistic_range
from ..fit import FAMILY_NAMES
from ..goodness import GoodnessOfFit
from . import covariates
from .covariates import Categories, Covariate
from .formula import Terms

_SCALES = {
    "linear": ("Linear", "prevalence", "neutral mean"),
    "logistic": ("Logistic", "log-odds of the prevalence", "log of the neutral mean"),
    "ml": ("Maximum likelihood", "log-odds of the prevalence", "log of the neutral mean"),
}


class Predictor(NamedTuple):
    """The prevalence's part of a fit, with the sample that it was fitted to."""

    terms: Terms
    coefficients: Floats
    covariance: Floats
    df: float
    covariates: Mapping[str, Covariate]
    weights: Floats


@frozen
class AdjustedDifference(Estimate):
    """The difference in prevalence if both populations had the whole sample's covariates."""

    population: Label = None
    baseline: Label = None
    prevalence: Mapping[Label, Estimate] = dataclasses.field(default_factory=dict)
    """The two adjusted prevalences."""

    @property
    def difference(self) -> float:
        return self.estimate

    def _derived(self) -> dict[str, Any]:
        return super()._derived() | {"difference": self.estimate}

    def _summary(self) -> Summary:
        rows = [*self.prevalence.items(), (f"{self.population} - {self.baseline}", self)]
        columns = ("population", "prevalence", "standard_error", "95% interval", "p-value")
        return [
            "Adjusted to the covariates of the whole sample",
            Table(
                columns,
                (
                    (name, *found._row(), found.pvalue if found is self else None)
                    for name, found in rows
                ),
            ),
        ]


@frozen
class Regression(Result):
    """The `sensitive` coefficients, for the prevalence, and the `neutral` ones, for the mean."""

    formula: str
    model: str
    family: str | None
    sensitive: Mapping[Label, Estimate]
    neutral: Mapping[Label, Estimate]
    dispersion: Mapping[Label, float]
    """The negative binomial's 1/r, by population or for "all"."""
    loglik: float | None
    goodness_of_fit: GoodnessOfFit | None
    n_total: int
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]
    population: str | None
    """The column of populations, if there is one."""
    _predictor: Predictor = dataclasses.field(compare=False)

    @property
    def table(self) -> Table:
        """One row for each coefficient, with its 95% interval."""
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

    def predict(self, frame: Any, *, confidence_level: float = 0.95) -> Table:
        """The prevalence for each row of new data, with its standard error and interval."""
        terms, coefficients, covariance, df, fitted, _ = self._predictor
        source = read_source(frame, terms.side.variables, terms.side.variables)
        count = len(next(iter(source.columns.values())).data) if source.columns else 1
        readers = {
            name: Reader(column, np.ones(count, bool), (), (), source.locate, source.from_text)
            for name, column in source.columns.items()
        }
        matrix = terms.matrix(covariates.read_like(readers, fitted), count)
        predictor = coefficients @ matrix
        error = np.sqrt(np.einsum("ij,ij->j", covariance @ matrix, matrix))
        prevalence, slope = self._link(predictor)
        low, high = (
            self._link(predictor - error * end)[0]
            for end in statistic_range(confidence_level, 0, df)
        )
        columns = {
            "prevalence": prevalence,
            "standard_error": error * slope,
            "low": low,
            "high": high,
        }
        return Table.from_columns({name: values.tolist() for name, values in columns.items()})

    def adjusted_difference(
        self, column: str | None = None, *, population: Label = None, baseline: Label = None
    ) -> AdjustedDifference:
        """The mean predicted prevalence with everyone in one population, less that in the other.

        `column` holds the populations; by default it is the one given to `regress`. The default
        pair is that of `compare`. The errors take the covariates as given.
        """
        terms, coefficients, covariance, df, sample, weights = self._predictor
        names = terms.side.variables
        if column is None and self.population is None:
            raise InputError(f"name the column of populations, one of {listing(names)}")
        name = names[
            position(
                "the column of populations", self.population if column is None else column, names
            )
        ]
        labels = covariates.levels(name, sample[name]).labels
        pair = two_of(Layout(labels, False, True), population, baseline)
        found = {}
        for index in pair:
            assert index is not None
            same: Covariate = (
                np.full(len(weights), labels[index], dtype=float)
                if not isinstance(sample[name], Categories)
                else Categories(np.full(len(weights), index), labels)
            )
            matrix = terms.matrix({**sample, name: same}, len(weights))
            prevalence, slope = self._link(coefficients @ matrix)
            found[labels[index]] = (
                weights @ prevalence / weights.sum(),
                matrix @ (weights * slope) / weights.sum(),
            )

        def estimate(value: float, gradient: Floats) -> Estimate:
            return Estimate._of(value, float(gradient @ covariance @ gradient), df)

        (first, (a, slope_a)), (second, (b, slope_b)) = found.items()
        each = Labelled((label, estimate(*found[label])) for label in (second, first))
        return AdjustedDifference(
            **vars(estimate(a - b, slope_a - slope_b)),
            population=first,
            baseline=second,
            prevalence=each,
        )

    def plot(self, *, ax: Any = None) -> Any:
        """The sensitive coefficients with their 95% intervals. Returns the matplotlib axes."""
        return plot_estimates(self.sensitive, f"Effect on the {_SCALES[self.model][1]}", ax)

    def _link(self, predictor: Floats) -> tuple[Floats, Floats | float]:
        """The prevalence, and its slope in the predictor."""
        if self.model == "linear":
            return predictor, 1.0
        prevalence = special.expit(predictor)
        return prevalence, prevalence * (1 - prevalence)

    def _summary(self) -> Summary:
        name, *scales = _SCALES[self.model]
        family = (
            f", {FAMILY_NAMES[self.family]}, log-likelihood {self.loglik:.4f}"
            if self.family
            else ""
        )
        parts: list[str | Table] = [
            f"{name} regression on {self.n_total:,} respondents{family}: {self.formula}"
        ]
        for scale, terms in zip(scales, (self.sensitive, self.neutral), strict=True):
            rows = ((term, *found._row(), found.pvalue) for term, found in terms.items())
            parts += [
                f"Effects on the {scale}:",
                Table(("term", "estimate", "standard_error", "95% interval", "p-value"), rows),
            ]
        if self.dispersion:
            parts.append(
                "Dispersion 1/r: "
                f"{', '.join(f'{v:.4f} ({k})' for k, v in self.dispersion.items())}."
            )
        fit = self.goodness_of_fit._summary() if self.goodness_of_fit else []
        return [*parts, *fit, *left_out_sentence(self.left_out), *self.notes]
