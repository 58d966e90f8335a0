"""The errors of the estimates, by simulation."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._analysis.estimate import as_level
from .._analysis.fit import em_rule
from .._analysis.methods import Test
from .._base import randomness
from .._base.checks import choice, flag
from .._base.choices import T_METHODS, Algorithm, Family, TMethod
from .._base.core_arguments import (
    EmSettings,
    EstimationTask,
    LikelihoodTarget,
    MomentTarget,
    Quantity,
    Study,
)
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.labels import Labelled
from .._base.types import Floats, Label, PerPopulation, Rng
from .._design.clustered import Clustered
from .._design.design import Design, InField, in_field
from .._design.fieldwork import Fieldwork
from .._model import families
from .._model.layout import NO_CONTROL
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .circumstances import circumstances, of_item, people
from .runner import Outcome, Progress, run
from .study import study_of

if TYPE_CHECKING:
    from concurrent.futures import Executor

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
        Its Monte Carlo error.
    mse
        The mean squared error.
    mse_error
        Its Monte Carlo error.
    coverage
        For moments: the share of all replicates whose interval held the truth.
    coverage_error
        Its Monte Carlo error.
    undefined
        For moments: the replicates that had no interval.
    at_boundary
        For maximum likelihood: the replicates with a prevalence of 0 or 1.
    not_converged
        For maximum likelihood: the replicates in which EM ran out of steps. They are included.
    no_estimate
        Those of the undefined that had no estimate either, as when a group gave no answers. They
        are NaN in `estimates`, and the bias and the error are of the others.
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

    def _summary(self) -> Summary:
        return ["Accuracy", self.table]


@frozen
class Accuracies(Result):
    """One estimator's accuracy for the difference and for each prevalence.

    Attributes
    ----------
    prevalence
        By population, its `Accuracy`.
    """

    _difference: Accuracy | None
    prevalence: Mapping[Label, Accuracy]

    @property
    def difference(self) -> Accuracy:
        """That between the two populations."""
        if self._difference is None:
            raise InputError("there is only one population, so no difference; see .prevalence")
        return self._difference

    def _records(self) -> Iterator[dict[str, Any]]:
        difference = [("difference", None, self._difference)] if self._difference else []
        for quantity, label, found in difference + [
            ("prevalence", *item) for item in self.prevalence.items()
        ]:
            yield {"quantity": quantity, "population": label} | found.to_dict()

    def _derived(self) -> dict[str, Any]:
        return {"difference": self._difference}

    @property
    def table(self) -> Table:
        """One row for each quantity."""
        return Table.from_records(list(self._records()))

    def _summary(self) -> Summary:
        return ["Accuracy", self.table]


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
        What they were drawn from.
    n_total
        Everyone approached, in all groups.
    population
        The one that is compared.
    baseline
        The one that it is compared with.
    family
        What was assumed of the neutral answer, if anything.
    algorithm
        How the likelihood was maximised.
    method
        The test, as `method=` names it.
    confidence_level
        That of the intervals.
    fieldwork
        How they were fielded, or None.
    design_effect
        What their groups were divided by.
    item
        Which of several items, or None.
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
    _rule: EmSettings | None = dataclasses.field(hash=False)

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
        return Table.from_records(
            [
                {"estimator": name} | row
                for name, found in estimators.items()
                for row in found._records()
            ]
        )

    def _derived(self) -> dict[str, Any]:
        return {"ml": self._ml, **(self._rule._asdict() if self._rule else {})}

    def _summary(self) -> Summary:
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
        return [
            f"Estimates in {self.replicates:,} simulated surveys of "
            f"{people(self.n_total, self.fieldwork)}, {self.design._layout.name} (seed "
            f"{self.seed})",
            Table(columns, zip(*(table[name] for name in columns), strict=True)),
            *circumstances(self.fieldwork, self.design_effect, self.item),
            *notes,
        ]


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
    keep_estimates: bool = False,
    replicates: int = 10_000,
    rng: Rng = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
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
    field = of_item(in_field(design, fieldwork, response_rate, design_effect), item)
    rule = em_rule(field.layout.of_one_item, algorithm, start, tolerance, max_iterations)
    study, finish = estimates_study(
        field,
        n_total,
        replicates,
        randomness.seed(rng),
        family=family,
        algorithm=algorithm,
        rule=rule,
        method=method,
        confidence_level=confidence_level,
        population=population,
        baseline=baseline,
        keep=keep_estimates,
    )
    return finish(run([study], workers, executor, progress)[0])


def estimates_study(
    field: InField,
    n_total: int,
    replicates: int,
    seed: int,
    *,
    family: PerPopulation[Family] | None = None,
    algorithm: Algorithm | None = "global",
    rule: EmSettings | None = None,
    method: TMethod = "corrected",
    confidence_level: float = 0.95,
    population: Label = None,
    baseline: Label = None,
    keep: bool = False,
) -> tuple[Study, Callable[[Outcome], SimulatedEstimates]]:
    """The study, and the function that reads its outcome."""
    design, layout = field.design, field.layout.of_one_item
    field.require_moments()
    if family is not None or rule is not None:
        layout.require_one_answer("maximum likelihood")
        field.require_simple("maximum likelihood")
    fitted: tuple[str, ...] = ()
    if layout.is_paired or isinstance(field, Clustered):
        algorithm = None
    else:
        own = design._families(lists=rule is None)
        fitted = families.by_question(layout, own if family is None else family)
        if rule is not None:
            families.require_open(layout, fitted, "EM")
    test = Test.of(
        layout, choice("method", method, T_METHODS), population=population, baseline=baseline
    )
    level = as_level(confidence_level)
    differences = [] if test.quantity.baseline is None else [test.quantity]
    everything = differences + [Quantity(index) for index in range(len(layout.populations))]
    by_moments = everything if layout.estimates_prevalences else differences
    by_likelihood = everything if algorithm else []
    task = EstimationTask(
        [MomentTarget(test._replace(quantity=q).by_moments, field.truth(q)) for q in by_moments],
        [LikelihoodTarget(q, field.truth(q)) for q in by_likelihood],
        rule,
        flag("keep_estimates", keep),
    )
    study = study_of(
        field,
        n_total,
        task,
        test=test,
        alpha=1 - level,
        fitted=fitted,
        replicates=replicates,
        seed=seed,
    )
    count, width = study.chunks.replicates, len(by_moments) + len(by_likelihood)
    if keep and count * width > MAX_KEPT:
        raise InputError(
            f"keep_estimates holds at most {MAX_KEPT:,} numbers, and {count:,} replicates would "
            f"give {count * width:,}; use fewer, or do without"
        )

    def grouped(found: list[Accuracy]) -> Accuracies:
        prevalences = found[len(differences) :]
        each = Labelled(
            zip(layout.populations, prevalences, strict=False), "" if prevalences else NO_CONTROL
        )
        return Accuracies(found[0] if differences else None, each)

    def finish(outcome: Outcome) -> SimulatedEstimates:
        found = _accuracies(task, outcome, count)
        return SimulatedEstimates(
            grouped(found[: len(by_moments)]),
            grouped(found[len(by_moments) :]) if algorithm else None,
            count,
            seed,
            design,
            int(n_total),
            *layout.labels(test.quantity),
            family=fitted,
            algorithm=algorithm,
            method=method,
            confidence_level=level,
            fieldwork=field.fieldwork,
            design_effect=field.design_effect,
            item=field.item,
            _rule=rule,
        )

    return study, finish


def _accuracies(task: EstimationTask, outcome: Outcome, count: int) -> list[Accuracy]:
    """Those by moments, and then those by maximum likelihood."""

    def error(mean: float, mean_square: float, count: int) -> float:
        return math.sqrt(max(mean_square - mean * mean, 0) / count)

    truths = [target.truth for target in task.moments] + [
        target.truth for target in task.likelihood
    ]
    estimated = count - np.array(outcome["no_estimate"])
    if not estimated.all():
        raise InputError("no replicate had enough respondents for an estimate; raise n_total")
    # The parts are added in their own order, whoever ran them.
    means = outcome["error_sums"].reshape(-1, len(truths), 3).sum(axis=0) / estimated[:, None]
    rows = outcome["estimates"].reshape(-1, len(truths))
    rows.flags.writeable = False
    found = []
    for index, (truth, (bias, mse, fourth)) in enumerate(zip(truths, means.tolist(), strict=True)):
        counts: dict[str, Any]
        if index < len(task.moments):
            coverage = outcome["covered"][index] / count
            counts = {
                "coverage": coverage,
                "coverage_error": error(coverage, coverage, count),
                "undefined": outcome["no_interval"][index],
                "no_estimate": outcome["no_estimate"][index],
            }
        else:
            counts = {
                "at_boundary": outcome["at_boundary"][index],
                "not_converged": outcome["not_converged"][index],
            }
        values = rows[:, index] if task.keep_estimates else None
        bias_error, mse_error = (
            error(bias, mse, estimated[index]),
            error(mse, fourth, estimated[index]),
        )
        found.append(Accuracy(truth, bias, bias_error, mse, mse_error, **counts, _values=values))
    return found
