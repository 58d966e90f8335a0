"""A fitted regression: its coefficients, predictions and adjusted differences."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._analysis.direct import DirectGap
from .._analysis.estimate import (
    SHOWN,
    Estimate,
    as_level,
    estimate_from,
    inflation_note,
    plot_estimates,
)
from .._analysis.model_checks import AgainstMoments, GoodnessOfFit
from .._analysis.t_distribution import critical_values
from .._base.checks import listing, number, show
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled, difference_name, position
from .._base.types import Floats, Label
from .._input import cells
from .._input.files import Request, read_source
from .._input.reader import ColumnReader
from .._input.rows import LeftOut, left_out_sentence
from .._model.families import FAMILIES
from .._model.layout import Layout
from .._model.support import Features
from .._output.report import Block, Report, Result, frozen, report_of, row_of
from .._output.table import Table, for_print, summary_table
from .._survey.populations import Populations
from . import covariates
from .average import Averages, FittedShare, averages, share_estimate
from .covariates import Categories, Covariate
from .direct import fitted_gaps
from .formula import INTERCEPT
from .joint import JointTest, coefficients_of, correlation_of, joint_test
from .model import MODELS, FittedModel, ModelMatrices
from .read import Participants
from .shares import Difference, difference_of


@frozen
class AdjustedDifference(Difference):
    """The difference in prevalence between two populations, adjusted for covariates.

    Both populations are given the covariates of the whole sample, so differences in their
    composition do not contribute to the result.

    Attributes
    ----------
    population
        The population that is compared with the baseline.
    baseline
        The population whose prevalence is subtracted.
    prevalence
        The `Estimate` of each of the two populations' adjusted prevalence.
    notes
        The notes that the summary prints below the table.
    column
        The name of the covariate that identifies the populations.
    """

    population: Label = None
    baseline: Label = None
    prevalence: Mapping[Label, Estimate] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    column: str | None = None

    @property
    def difference(self) -> float:
        """The adjusted difference, `population` minus `baseline`. It equals `estimate`."""
        return self.estimate

    @property
    def table(self) -> Table:
        """A table with a row for each adjusted prevalence, and a last row for the difference."""
        rows = [(label, None, estimate) for label, estimate in self.prevalence.items()]
        records = [
            {"population": label, "baseline": baseline} | row_of(estimate)
            for label, baseline, estimate in [*rows, (self.population, self.baseline, self)]
        ]
        return for_print(Table.from_records(records), self.confidence_level)

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the two adjusted prevalences and their difference, with their intervals.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        return plot_estimates(self._by_display_name(), "Adjusted prevalence", ax)

    def _by_display_name(self) -> dict[Label, Estimate]:
        values = {label: (label,) for label in self.prevalence}
        name_of = Populations((self.column or "population",), values).display_name
        named: dict[Label, Estimate] = {
            name_of(label): one for label, one in self.prevalence.items()
        }
        return named | {difference_name(name_of(self.population), name_of(self.baseline)): self}

    def _extra_keys(self) -> dict[str, Any]:
        return super()._extra_keys() | {"difference": self.estimate}

    def _report(self) -> Report:
        table = summary_table(
            (
                {"population": name, "prevalence": one.estimate}
                | row_of(one)
                | ({} if one is self else {"pvalue": None})
                for name, one in self._by_display_name().items()
            ),
            ("population", "prevalence", "standard_error", "interval", "pvalue"),
            self.confidence_level,
        )
        return Report(
            "Prevalences adjusted to the covariates of the whole sample", [table, *self.notes]
        )


@frozen
class Regression(Result):
    """A fitted item count regression, as `regress` returns it.

    The model has two sets of coefficients. The `sensitive` coefficients describe the prevalence,
    and the `neutral` coefficients describe the mean answer to the neutral question.

    Attributes
    ----------
    formula
        The formula, as it was given.
    model
        The kind of model: `"linear"`, `"logistic"` or `"ml"`.
    family
        The distribution that was assumed for the neutral answer, if any.
    sensitive
        A mapping from each term to the `Estimate` of its coefficient in the prevalence. In the
        logistic and `"ml"` models, the coefficients are on the log-odds scale.
    neutral
        A mapping from each term to the `Estimate` of its coefficient in the neutral mean. The
        summary says which scale these coefficients are on.
    dispersion
        The dispersion 1/r of the negative binomial family, or the correlation between two items in
        the beta-binomial family. The keys are the populations, or "all" if there is one value.
    loglik
        The log-likelihood of the `"ml"` model. It is None for the other models.
    goodness_of_fit
        The test of whether the family fits the answers. It is None if no family was assumed.
    against_moments
        For the binomial and beta-binomial families, the mean prevalence according to the linear
        model, with a test of whether the maximum likelihood estimate agrees with it.
    n_total
        The number of respondents to whom the model was fitted.
    left_out
        The rows that were not used, counted by reason.
    notes
        The notes that the summary prints below the tables.
    population
        The name of the covariate that identifies the populations, if there is one.
    confidence_level
        The confidence level of the intervals, both here and in the results derived from the model.
    penalty
        Whether the coefficients had a weakly informative prior.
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
    penalty: bool
    _fitted: FittedModel = dataclasses.field(compare=False)
    _people: Participants = dataclasses.field(compare=False)

    @property
    def table(self) -> Table:
        """A table with a row for each coefficient, including its confidence interval."""
        records = [
            {"part": part, "term": term} | row_of(estimate)
            for part, terms in (("sensitive", self.sensitive), ("neutral", self.neutral))
            for term, estimate in terms.items()
        ]
        columns = ["part", "term", "estimate", "standard_error", "low", "high", "pvalue", "df"]
        return for_print(Table.from_records(records)[columns], self.confidence_level)

    @property
    def covariance(self) -> Floats:
        """The coefficients' covariance matrix, in the order of the rows of `table`."""
        errors = np.array(
            [e.standard_error for e in (*self.sensitive.values(), *self.neutral.values())]
        )
        covariance: Floats = correlation_of(self._fitted.core) * np.outer(errors, errors)
        return covariance

    def joint_test(self, term: str) -> JointTest:
        """Tests that a term has no effect on the prevalence.

        Parameters
        ----------
        term
            A term as it is written in the formula, such as `"region"` or `"region:age"`. If you
            name a column that appears only inside a transformation, such as `bs(age, df=4)`, all
            the terms that use only that column are tested together.

        Returns
        -------
        JointTest
            The test, with its `.statistic`, `.df` and `.pvalue`. If the term has one coefficient,
            the p-value is the one in the table of coefficients.
        """
        names = coefficients_of(self._fitted.sensitive, term)
        places: dict[Label, int] = {name: list(self.sensitive).index(name) for name in names}
        return joint_test(str(term), places, self._fitted.core)

    def average(self, *, by: str | Sequence[str] | None = None) -> Averages:
        """Averages the fitted prevalence over the respondents, or over subgroups of them.

        The average uses any survey weights. The standard errors treat the covariates as fixed.

        Parameters
        ----------
        by
            The covariate of the prevalence that defines the subgroups, or a list of covariates to
            cross. Each average is taken over the respondents in that subgroup, so the subgroups
            still differ in their other covariates. To remove such differences, use
            `adjusted_difference`.

        Returns
        -------
        Averages
            A mapping from each subgroup to its `Estimate`, with a `.table` and a `.plot()`. Without
            `by`, the only key is "all".
        """
        return averages(self._fitted, self._people, by, self.confidence_level)

    def direct_gap(self, *, by: str | Sequence[str] | None = None) -> DirectGap:
        """Estimates how much respondents under-report the trait when they are asked directly.

        The gap is the item count estimate minus the estimate from the direct question, whose column
        you must have given to `regress` as `direct=`. The direct answers are regressed on the terms
        of the prevalence. That regression uses least squares if the model is linear, and is
        logistic otherwise. Both fits are then averaged over all the respondents, whichever question
        they were asked.

        Parameters
        ----------
        by
            The covariate of the prevalence that defines the subgroups, or a list of covariates to
            cross.

        Returns
        -------
        DirectGap
            The `.direct` estimate and the `.gap` of each subgroup, with `.compare()` and `.plot()`.
        """
        return fitted_gaps(self._fitted, self._people, by, self.confidence_level)

    def predict(self, frame: Any, *, confidence_level: float | None = None) -> Table:
        """Predicts the prevalence for each row of new data, with a confidence interval.

        Parameters
        ----------
        frame
            A data frame, a dict of columns, or the path of a file. It must have all the covariates
            of the prevalence.
        confidence_level
            The confidence level of the intervals. By default it is the level given to `regress`.

        Returns
        -------
        Table
            A row for each row of the data, with the columns `prevalence`, `standard_error`, `low`
            and `high`.
        """
        fit, specification = self._fitted, self._fitted.specification
        alpha = 1 - as_level(
            self.confidence_level if confidence_level is None else confidence_level
        )
        fit.require_rebuildable()
        names = specification.sensitive.variables
        source = read_source(frame, Request(names, names))
        count = len(source.columns[names[0]].data) if names else 1
        readers = {
            name: ColumnReader(
                column, np.ones(count, bool), (), (), source.locate, source.from_text
            )
            for name, column in source.columns.items()
        }
        new = covariates.read_like(readers, specification.covariates)
        predicted = fit.core.predict(
            fit.sensitive.columns(new, count), specification.population_of(new, count)
        )
        margin = predicted["predictor_error"] * critical_values(alpha, 0, 1 / predicted["df"])
        columns = {
            "prevalence": predicted["prevalence"],
            "standard_error": predicted["standard_error"],
            "low": fit.core.inverse_link(predicted["predictor"] - margin),
            "high": fit.core.inverse_link(predicted["predictor"] + margin),
        }
        return Table.from_columns({name: values.tolist() for name, values in columns.items()})

    @documented()
    def adjusted_difference(
        self, column: str | None = None, *, population: Label = None, baseline: Label = None
    ) -> AdjustedDifference:
        """Compares the prevalences of two populations, adjusting for the other covariates.

        The model predicts the prevalence twice for every respondent: once as a member of
        `population`, and once as a member of `baseline`. The result is the first mean prediction
        minus the second. The standard errors treat the covariates as fixed.

        By default the two populations are chosen as in `compare`. For a numeric covariate such as
        age, give both values.

        Parameters
        ----------
        column
            The covariate that identifies the populations. By default it is the `population` of
            `regress`. If the model treated the column's codes as a numeric variable, or left the
            column out of the neutral mean, the model is refitted first.

        Returns
        -------
        AdjustedDifference
            The `Estimate` of the difference. Its `.prevalence` holds the two adjusted prevalences.
        """
        fit, specification, notes = self._fitted, self._fitted.specification, []
        names = specification.sensitive.variables
        if column is None and self.population is None:
            raise InputError(
                "the model has no column of populations; name the covariate to compare, which "
                f"must be one of {listing(names)}"
            )
        wanted = self.population if column is None else column
        name = names[position("the column of populations", wanted, names)]
        if covariates.has_few_values(specification.covariates[name]):
            if not specification.treats_as_population(name):
                refitted = specification.with_population(name)
                fit = FittedModel(refitted, ModelMatrices.build(refitted))
                notes.append(
                    f"The model was refitted with {show(name)} as the population, so that it is "
                    "categorical and each of its values has a separate neutral mean."
                )
        elif population is None or baseline is None:
            raise InputError(
                f"{show(name)} was fitted as a numeric variable. Name the two values to compare "
                "with population= and baseline=. If its values are codes for categories, fit the "
                f"regression again with population={show(name)}"
            )
        fit.require_rebuildable(name)
        sample, count = fit.specification.covariates, len(specification.answers)
        population, baseline = _two_values(name, sample[name], population, baseline)

        def everyone_at(value: Any) -> FittedShare:
            covariate = sample[name]
            if isinstance(covariate, Categories):
                covariate = covariate._replace(codes=np.full(count, covariate.labels.index(value)))
            else:
                covariate = np.full(count, value, dtype=np.float64)
            columns = fit.sensitive.columns({**sample, name: covariate}, count)
            return FittedShare(*fit.core.mean_prevalence(columns, None))

        first, second, level = everyone_at(population), everyone_at(baseline), self.confidence_level
        prevalences = {
            baseline: share_estimate(fit.core, self.model, second, level),
            population: share_estimate(fit.core, self.model, first, level),
        }
        inference = fit.core.derived(first.value - second.value, first.gradient - second.gradient)
        difference = difference_of(
            estimate_from(inference, level), [prevalences[population]], [prevalences[baseline]]
        )
        notes += inflation_note(
            estimate.inflation for estimate in (difference, *prevalences.values())
        )
        return AdjustedDifference(
            **vars(difference),
            population=population,
            baseline=baseline,
            prevalence=Labelled(prevalences.items()),
            notes=tuple(notes),
            column=name,
        )

    @documented()
    def plot(self, *, ax: Any = None) -> Any:
        """Plots the coefficients of the prevalence with their confidence intervals.

        The intercept is left out if there are other coefficients, because it would dwarf them.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        slopes = {term: one for term, one in self.sensitive.items() if term != INTERCEPT}
        title = f"Effect on the {MODELS[self.model].sensitive_scale}"
        return plot_estimates(slopes or self.sensitive, title, ax)

    def _report(self) -> Report:
        row = MODELS[self.model]
        title = f"{row.title} regression on {self.n_total:,} respondents"
        if self.family:
            title += f", {FAMILIES[self.family].title}, log-likelihood {self.loglik:.4f}"
        parts: list[Block] = []
        for scale, terms in (
            (row.sensitive_scale, self.sensitive),
            (self._fitted.specification.neutral_scale, self.neutral),
        ):
            if terms:
                rows = ({"term": term} | row_of(estimate) for term, estimate in terms.items())
                table = summary_table(rows, ("term", *SHOWN, "pvalue"), self.confidence_level)
                parts += [f"Effects on the {scale}:", table]
        if self.dispersion:
            values = (f"{value:.4f} ({label})" for label, value in self.dispersion.items())
            name = (
                "Correlation between two neutral items"
                if self.family == "betabinomial"
                else "Dispersion 1/r"
            )
            parts.append(f"{name}: {', '.join(values)}.")
        if self.goodness_of_fit:
            parts.append(report_of(self.goodness_of_fit).title)
        parts += [*left_out_sentence(self.left_out), *self.notes]
        return Report(f"{title}: {self.formula}", parts)


def _two_values(
    name: str, covariate: Covariate, population: Label, baseline: Label
) -> tuple[Label, Label]:
    """The two values to compare: two categories, or two numbers within the covariate's range."""
    if isinstance(covariate, Categories) or covariates.has_few_values(covariate):
        layout = Layout.classic(*covariates.levels(name, covariate).labels)
        Features(layout, "survey").require("compare")
        return layout.quantity(population, baseline)[:2]
    low, high, values = covariate.min(), covariate.max(), []
    for option, given in (("population", population), ("baseline", baseline)):
        value = number(
            f"{option}, a value of {show(name)},",
            cells.any_number(given) if isinstance(given, str) else given,
        )
        if not low <= value <= high:
            raise InputError(
                f"{option}={show(given)} is outside the values of {show(name)} in the data; choose "
                f"a value from {low:g} to {high:g}"
            )
        values.append(int(value) if value.is_integer() else value)
    if values[0] == values[1]:
        raise InputError(
            f"population and baseline are both {show(population)}; choose two different values"
        )
    return values[0], values[1]
