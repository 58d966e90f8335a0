"""Estimating bias, mean squared error and coverage by simulation."""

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
from .._base.checks import choice, counted, flag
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
    describe_total,
    for_item,
    rate_and_error,
    sample_of,
    setting_notes,
    study_of,
)

MAX_KEPT = 2 * 10**8
_SHOWN = ("truth", "bias", "bias_error", "mse", "mse_error", "coverage", "coverage_error")


@frozen
class Accuracy(Result):
    """How accurately a prevalence or a difference was estimated in simulated surveys.

    Attributes
    ----------
    truth
        The true value in the design.
    bias
        The mean of the estimates minus the true value.
    bias_error
        The Monte Carlo standard error of the bias.
    mse
        The mean squared error.
    mse_error
        The Monte Carlo standard error of the mean squared error.
    coverage
        The share of all replicates whose confidence interval contained the true value. For maximum
        likelihood it is None, unless the simulation had `ml_coverage=True`.
    coverage_error
        The Monte Carlo standard error of the coverage.
    undefined
        The number of replicates that had no confidence interval. It is given for the method of
        moments only.
    at_boundary
        The number of replicates in which a prevalence was estimated as 0 or 1. It is given for
        maximum likelihood only.
    not_converged
        The number of replicates in which the EM algorithm reached its limit of iterations. Their
        estimates are included in the other figures. It is given for maximum likelihood only.
    no_estimate
        The number of undefined replicates that had no estimate either, for example because nobody
        in a group answered. They are NaN in `estimates`, and are left out of the bias and the mean
        squared error.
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
        """The estimate from each replicate. It needs a simulation with `keep_estimates=True`."""
        if self._values is None:
            raise InputError("the estimates were not kept; simulate with keep_estimates=True")
        return self._values

    @property
    def table(self) -> Table:
        """A table with one row, which has the figures that apply to the estimator."""
        shown = {name: value for name, value in self.to_dict().items() if value is not None}
        return Table.from_records([shown])

    def _report(self) -> Report:
        return Report("Accuracy in simulated surveys", [self.table])


@frozen
class Accuracies(Result):
    """One estimator's accuracy for the difference and for each prevalence.

    Attributes
    ----------
    prevalence
        A mapping from each population to the `Accuracy` of its estimated prevalence.
    """

    _difference: Accuracy | None
    prevalence: Mapping[Label, Accuracy]

    @property
    def difference(self) -> Accuracy:
        """The `Accuracy` of the estimated difference between the two populations."""
        if self._difference is None:
            raise InputError(
                "the design has only one population, so there is no difference; use .prevalence"
            )
        return self._difference

    def _extra_keys(self) -> dict[str, Any]:
        return {"difference": self._difference}

    @property
    def table(self) -> Table:
        """A table with a row for the difference, and a row for each prevalence."""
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
        return Report("Accuracy in simulated surveys", [self.table])


@frozen
class SimulatedEstimates(Result):
    """The accuracy of the moment and maximum likelihood estimates in simulated surveys.

    Attributes
    ----------
    moments
        The accuracy of the estimates by the method of moments.
    replicates
        The number of surveys that were simulated.
    seed
        The seed of the simulation. Pass it as `rng` to get the same result again.
    design
        The design that the surveys were drawn from.
    n_total
        The number of people approached, in all groups together.
    population
        The population that is compared with the baseline.
    baseline
        The population whose prevalence is subtracted.
    family
        The distribution that was assumed for the neutral answer, if any.
    algorithm
        How the likelihood was maximised: `"global"` or `"em"`, or None if it was not fitted.
    method
        The method of the moment estimates' confidence intervals, as it was given in `method=`.
    confidence_level
        The confidence level of the intervals whose coverage was counted.
    fieldwork
        The `Fieldwork` that was simulated, or None if the fieldwork was ideal.
    design_effect
        The design effect that was assumed. Each group's size was divided by it.
    item
        The sensitive item that was simulated, if the design has several.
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
                "this simulation has no maximum likelihood estimates; use .moments. The "
                "likelihood is not fitted with algorithm=None, in the double design, or if the "
                "fieldwork has clusters or weights"
            )
        return self._ml

    @property
    def table(self) -> Table:
        """A table with a row for each estimator and each prevalence or difference."""
        estimators = {"moments": self.moments} | ({"ml": self._ml} if self._ml else {})
        return stacked({name: result.table for name, result in estimators.items()}, "estimator")

    def _extra_keys(self) -> dict[str, Any]:
        return {"ml": self._ml, **(self._em._asdict() if self._em else {})}

    def _report(self) -> Report:
        table, columns = self.table, ("estimator", "quantity", "population", *_SHOWN)
        notes = [
            f"{counted(count, 'replicate')} {fault}."
            for column, fault in [
                (
                    "undefined",
                    "had no moment interval, which counts as not covering the true value",
                ),
                (
                    "no_estimate",
                    "had no estimate. The bias and the mean squared error use only the others",
                ),
                (
                    "not_converged",
                    "reached the limit of EM iterations. The estimates at that point are included",
                ),
            ]
            if (count := max(value or 0 for value in table[column]))
        ]
        return Report(
            f"Accuracy of the estimates in {self.replicates:,} simulated surveys of "
            f"{describe_total(self.n_total, self.fieldwork)}, "
            f"{scenario_of(self.design).layout.name} (seed {self.seed})",
            [
                table[list(columns)],
                *(
                    [
                        "Maximum likelihood assumes that the neutral answer is "
                        f"{family_titles(self.family)}."
                    ]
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
    """Measures the bias, mean squared error and coverage of the estimates in simulated surveys.

    Each survey is analysed by the method of moments and, where possible, by maximum likelihood.

    Parameters
    ----------
    family, algorithm, start, tolerance, max_iterations
        The options of the maximum likelihood fit, as in `fit`. The default family is chosen as in
        `simulate_power`. Give `algorithm=None` to skip the fit. It is always skipped in the double
        design, and if the fieldwork has clusters or weights.
    method, confidence_level
        The method and the level of the moment estimates' confidence intervals, whose coverage is
        counted.
    fieldwork, response_rate, design_effect
        How the survey is fielded, as in `power`. The true value is always the design's prevalence,
        so any misreporting shows as bias.
    item
        The sensitive item to simulate. It is required if the design has several.
    ml_coverage
        Whether to count the coverage of the profile likelihood intervals too. This takes one more
        fit for each prevalence and difference.
    keep_estimates
        Whether to keep the estimates from every replicate. They are then in the `.estimates` of
        each `Accuracy`.

    Returns
    -------
    SimulatedEstimates
        The accuracy of the `.moments` and the `.ml` estimates. Its `.table` has both.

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
        raise InputError(
            "ml_coverage=True needs the global maximum of the likelihood; leave out algorithm="
        )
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
            f"keep_estimates holds at most {MAX_KEPT:,} numbers, but {count:,} replicates would "
            f"give {count * width:,}; use fewer replicates, or leave out keep_estimates"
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
    """The accuracy of each moment estimate, and then of each maximum likelihood estimate."""
    truths = [target.truth for target in task.moments]
    truths += [target.truth for target in task.likelihood]
    estimated = [count - lost for lost in outcome["no_estimate"]]
    if not all(estimated):
        raise InputError("no replicate had enough respondents for an estimate; raise n_total")
    # The chunks are added in a fixed order, so the sums do not depend on which worker ran them.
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
    """An `Accuracy` from the means of the errors, of their squares and of their fourth powers."""
    bias_error = math.sqrt(max(mse - bias * bias, 0) / count)
    return Accuracy(truth, bias, bias_error, mse, math.sqrt(max(fourth - mse * mse, 0) / count))
