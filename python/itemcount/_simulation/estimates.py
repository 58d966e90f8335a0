"""The errors of the estimates, by simulation."""

import dataclasses
import math
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, cast

import numpy as np

from .._analysis.estimate import as_level, critical_value
from .._analysis.fit import em_settings
from .._analysis.methods import Test
from .._base import randomness
from .._base.checks import choice, flag
from .._base.choices import T_METHODS, Algorithm, Family, TMethod
from .._base.core_arguments import EmSettings, EstimationTask, LikelihoodTarget, MomentTarget
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Floats, Label, PerPopulation, Rng
from .._design.design import Design, design_of, scenario_of
from .._design.fieldwork import Fieldwork
from .._design.scenario import Scenario
from .._model.families import Families, as_families, family_titles, require_count_families
from .._model.layout import Quantity
from .._output.report import Report, Result, frozen
from .._output.table import Table, stacked
from .runner import Outcome, Progress, run
from .study import (
    PlannedStudy,
    core_moment_test,
    core_quantity,
    default_families,
    for_item,
    people,
    rate_and_error,
    sample_of,
    setting_notes,
    study_of,
)

MAX_KEPT = 2 * 10**8
_SHOWN = ("truth", "bias", "bias_error", "mse", "mse_error", "coverage", "coverage_error")


@frozen
class Accuracy(Result):
    """How well one quantity was estimated. Each `_error` is a Monte Carlo standard error.

    Attributes
    ----------
    truth
        The true value.
    bias
        The mean error.
    bias_error
        The Monte Carlo error of the bias.
    mse
        The mean squared error.
    mse_error
        The Monte Carlo error of the mean squared error.
    coverage
        The share of all replicates whose interval held the truth. For maximum likelihood it is
        there only if `ml_coverage` was asked for.
    coverage_error
        The Monte Carlo error of the coverage.
    undefined
        For moments: the replicates that had no interval.
    at_boundary
        For maximum likelihood: the replicates with a prevalence of 0 or 1.
    not_converged
        For maximum likelihood: the replicates in which EM ran out of steps. They are included.
    no_estimate
        The undefined replicates that had no estimate either, as when a group gave no answers.
        They are NaN in `estimates`, and are left out of the bias and the error.
    """

    truth: float
    bias: float
    bias_error: float
    mse: float
    mse_error: float
    coverage: float | None = None
    coverage_error: float | None = None
    undefined: int | None = None
    at_boundary: int | None = None
    not_converged: int | None = None
    no_estimate: int | None = None
    _values: Floats | None = dataclasses.field(default=None, compare=False)

    @property
    def estimates(self) -> Floats:
        """Every replicate's estimate."""
        if self._values is None:
            raise InputError("the estimates were not kept; simulate with keep_estimates=True")
        return self._values

    @property
    def table(self) -> Table:
        """One row, with the figures that apply to the estimator."""
        shown = {name: value for name, value in self.to_dict().items() if value is not None}
        return Table.from_records([shown])

    def _report(self) -> Report:
        return Report("Accuracy", [self.table])


@frozen
class Accuracies(Result):
    """One estimator's accuracy for the difference and for each prevalence.

    Attributes
    ----------
    prevalence
        The `Accuracy` of each population's prevalence.
    """

    _difference: Accuracy | None
    prevalence: Mapping[Label, Accuracy]

    @property
    def difference(self) -> Accuracy:
        """The result for the difference between the two populations."""
        if self._difference is None:
            raise InputError("there is only one population, so no difference; see .prevalence")
        return self._difference

    def _extra_keys(self) -> dict[str, Any]:
        return {"difference": self._difference}

    @property
    def table(self) -> Table:
        """One row for each quantity."""
        rows = [("prevalence", label, accuracy) for label, accuracy in self.prevalence.items()]
        if self._difference:
            rows.insert(0, ("difference", None, self._difference))
        return Table.from_records(
            [
                {"quantity": quantity, "population": label} | accuracy.to_dict()
                for quantity, label, accuracy in rows
            ]
        )

    def _report(self) -> Report:
        return Report("Accuracy", [self.table])


@frozen
class SimulatedEstimates(Result):
    """The accuracy of the `moments` and `ml` estimates in simulated surveys.

    Attributes
    ----------
    moments
        The accuracy of the estimates by moments.
    replicates
        How many surveys were simulated.
    seed
        Pass it as `rng` to repeat the run.
    design
        The design that the surveys were drawn from.
    n_total
        The number of people approached, in all groups together.
    population
        The population that is compared with the baseline.
    baseline
        The population that it is compared with.
    family
        The distribution that was assumed for the neutral answer, if any.
    algorithm
        How the likelihood was maximised.
    method
        The test, as `method=` names it.
    confidence_level
        The level of the intervals.
    fieldwork
        The fieldwork, or None.
    design_effect
        The factor by which the groups' sizes were divided.
    item
        The item that was simulated, if there are several.
    """

    moments: Accuracies
    _ml: Accuracies | None
    replicates: int
    seed: int
    design: Design
    n_total: int
    population: Label
    baseline: Label
    family: tuple[str, ...]
    algorithm: Algorithm | None
    method: TMethod
    confidence_level: float
    fieldwork: Fieldwork | None
    design_effect: float
    item: Label
    _em: EmSettings | None = dataclasses.field(hash=False)

    @property
    def ml(self) -> Accuracies:
        """The accuracy of the estimates by maximum likelihood."""
        if self._ml is None:
            raise InputError(
                "nothing was fitted, because algorithm was None, the design is double, or the "
                "fieldwork has clusters or weights"
            )
        return self._ml

    @property
    def table(self) -> Table:
        """One row for each estimator and quantity."""
        estimators = {"moments": self.moments} | ({"ml": self._ml} if self._ml else {})
        return stacked({name: result.table for name, result in estimators.items()}, "estimator")

    def _extra_keys(self) -> dict[str, Any]:
        return {"ml": self._ml, **(self._em._asdict() if self._em else {})}

    def _report(self) -> Report:
        table, columns = self.table, ("estimator", "quantity", "population", *_SHOWN)
        notes = [
            f"{count:,} replicates {fault}."
            for column, fault in [
                ("undefined", "had no moment interval, and count as misses"),
                ("no_estimate", "had no estimate, and are left out of the bias and the error"),
                ("not_converged", "ran out of EM steps, and count as they stood"),
            ]
            if (count := max(value or 0 for value in table[column]))
        ]
        return Report(
            f"Estimates in {self.replicates:,} simulated surveys of "
            f"{people(self.n_total, self.fieldwork)}, {scenario_of(self.design).layout.name} (seed "
            f"{self.seed})",
            [
                table[list(columns)],
                *(
                    [f"The likelihood takes the neutral answer to be {family_titles(self.family)}."]
                    if self._ml
                    else []
                ),
                *setting_notes(self.fieldwork, self.design_effect, self.item),
                *notes,
            ],
        )


@documented()
def simulate_estimates(
    design: Design,
    n_total: int,
    *,
    family: PerPopulation[Family] | None = None,
    algorithm: Algorithm | None = "global",
    start: PerPopulation[float] | None = None,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    method: TMethod = "corrected",
    confidence_level: float = 0.95,
    population: Label = None,
    baseline: Label = None,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
    item: Label = None,
    ml_coverage: bool = False,
    keep_estimates: bool = False,
    replicates: int = 10_000,
    rng: Rng = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = None,
) -> SimulatedEstimates:
    """The bias and mean squared error of the estimates, and the moment intervals' coverage.

    Parameters
    ----------
    family, algorithm, start, tolerance, max_iterations
        As in `fit`, with the default family of `simulate_power`. `algorithm=None` fits nothing,
        and nor do the double design and fieldwork with clusters or weights.
    method, confidence_level
        The moment intervals whose coverage is counted.
    fieldwork, response_rate, design_effect
        As in `power`. The truth is the design's prevalence, whatever people report.
    item
        Which of several sensitive items.
    ml_coverage
        Whether to count the coverage of the profile likelihood intervals too. That takes another
        fit for each quantity.
    keep_estimates
        Whether to keep every replicate's estimates, as each accuracy's `.estimates`.
    replicates, rng, workers, executor, progress
        As in `simulate_power`.

    Returns
    -------
    SimulatedEstimates
        The accuracy of the `.moments` and the `.ml` estimates, also as a `.table`.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.05, 0.3), neutral=ic.Poisson(2))
    >>> result = ic.simulate_estimates(design, 400, rng=1)
    >>> result.ml.difference.mse < result.moments.difference.mse
    True
    """
    scenario = for_item(scenario_of(design, fieldwork, response_rate, design_effect), item)
    em = em_settings(scenario.features.layout, algorithm, start, tolerance, max_iterations)
    planned = estimates_study(
        scenario,
        n_total,
        replicates,
        randomness.seed(rng),
        family=family,
        algorithm=algorithm,
        em=em,
        method=method,
        confidence_level=confidence_level,
        population=population,
        baseline=baseline,
        ml_coverage=ml_coverage,
        keep=keep_estimates,
    )
    return run([planned], workers, executor, progress)[0]


def estimates_study(
    scenario: Scenario,
    n_total: int,
    replicates: int,
    seed: int,
    *,
    family: PerPopulation[Family] | None = None,
    algorithm: Algorithm | None = "global",
    em: EmSettings | None = None,
    method: TMethod = "corrected",
    confidence_level: float = 0.95,
    population: Label = None,
    baseline: Label = None,
    ml_coverage: bool = False,
    keep: bool = False,
) -> PlannedStudy[SimulatedEstimates]:
    features, layout = scenario.features, scenario.features.layout
    test = Test.from_options(
        features, choice("method", method, T_METHODS), population=population, baseline=baseline
    )
    if flag("ml_coverage", ml_coverage) and algorithm != "global":
        raise InputError("ml_coverage needs the global maximum; leave out algorithm=")
    if family is not None or em is not None or ml_coverage:
        features.require("fit" if em is None else "em")
    families: Families = {}
    if features.supports("fit"):
        if family is None:
            family = cast(Any, default_families(scenario, for_lists=em is None))
        families = as_families(layout, family)
        if em is not None:
            require_count_families(families, "EM")
    else:
        algorithm = None
    level = as_level(confidence_level)
    differences = [] if test.quantity.baseline is None else [test.quantity]
    everything = differences + [Quantity(label) for label in layout.populations]
    by_moments = everything if features.supports("prevalence") else differences
    by_likelihood = everything if algorithm else []
    task = EstimationTask(
        [
            MomentTarget(core_moment_test(Test(layout, method, quantity)), scenario.truth(quantity))
            for quantity in by_moments
        ],
        [LikelihoodTarget(core_quantity(layout, q), scenario.truth(q)) for q in by_likelihood],
        em,
        critical_value(1 - level, 0) if ml_coverage else None,
        flag("keep_estimates", keep),
    )
    study = study_of(
        scenario,
        sample_of(scenario, n_total),
        task,
        test=test,
        alpha=1 - level,
        families=families,
        replicates=replicates,
        seed=seed,
    )
    count, width = study.chunks.replicates, len(by_moments) + len(by_likelihood)
    if keep and count * width > MAX_KEPT:
        raise InputError(
            f"keep_estimates holds at most {MAX_KEPT:,} numbers, and {count:,} replicates would "
            f"give {count * width:,}; use fewer, or do without"
        )

    def grouped(accuracies: list[Accuracy]) -> Accuracies:
        prevalences = zip(layout.populations, accuracies[len(differences) :], strict=False)
        why_empty = "" if accuracies[len(differences) :] else features.why_not("prevalence") or ""
        return Accuracies(accuracies[0] if differences else None, Labelled(prevalences, why_empty))

    def read(outcome: Outcome) -> SimulatedEstimates:
        accuracies = _accuracies(task, outcome, count)
        return SimulatedEstimates(
            grouped(accuracies[: len(by_moments)]),
            grouped(accuracies[len(by_moments) :]) if algorithm else None,
            count,
            seed,
            design_of(scenario),
            int(n_total),
            test.quantity.population,
            test.quantity.baseline,
            family=tuple(families.values()),
            algorithm=algorithm,
            method=method,
            confidence_level=level,
            fieldwork=scenario.public_fieldwork,
            design_effect=scenario.design_effect,
            item=scenario.item,
            _em=em,
        )

    return PlannedStudy(study, read)


def _accuracies(task: EstimationTask, outcome: Outcome, count: int) -> list[Accuracy]:
    """The accuracy of each estimate by moments, and then of each by maximum likelihood."""

    truths = [target.truth for target in task.moments] + [
        target.truth for target in task.likelihood
    ]
    estimated = [count - lost for lost in outcome["no_estimate"]]
    if not all(estimated):
        raise InputError("no replicate had enough respondents for an estimate; raise n_total")
    # The chunks are added in their own order, whoever ran them.
    means = (
        outcome["error_sums"].reshape(-1, len(truths), 3).sum(axis=0) / np.array(estimated)[:, None]
    )
    rows = outcome["estimates"].reshape(-1, len(truths))
    rows.flags.writeable = False
    accuracies = []
    for index, (truth, (bias, mse, fourth)) in enumerate(zip(truths, means.tolist(), strict=True)):
        counts: dict[str, Any] = {}
        if index < len(task.moments) or task.critical_root is not None:
            coverage, coverage_error = rate_and_error(outcome["covered"][index], count)
            counts = {"coverage": coverage, "coverage_error": coverage_error}
        if index < len(task.moments):
            counts |= {
                "undefined": outcome["no_interval"][index],
                "no_estimate": outcome["no_estimate"][index],
            }
        else:
            counts |= {
                "at_boundary": outcome["at_boundary"][index],
                "not_converged": outcome["not_converged"][index],
            }
        values = rows[:, index] if task.keep_estimates else None
        accuracy = accuracy_from(truth, bias, mse, fourth, estimated[index])
        accuracies.append(dataclasses.replace(accuracy, **counts, _values=values))
    return accuracies


def accuracy_from(truth: float, bias: float, mse: float, fourth: float, count: int) -> Accuracy:
    """From the means of the errors, of their squares and of their fourth powers."""
    bias_error = math.sqrt(max(mse - bias * bias, 0) / count)
    return Accuracy(truth, bias, bias_error, mse, math.sqrt(max(fourth - mse * mse, 0) / count))
