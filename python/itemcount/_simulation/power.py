"""Power and size by simulation."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._analysis.methods import METHODS, Test
from .._base import randomness
from .._base.checks import choice, proportion
from .._base.choices import SIMULATED_METHODS, Alternative, Estimator, Family, SimulatedMethod
from .._base.core_arguments import PowerTask, Study
from .._base.docstrings import documented
from .._base.types import Label, PerPopulation, Rng
from .._design.design import Design, InField, in_field
from .._design.fieldwork import Fieldwork
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .circumstances import circumstances, of_item, people
from .runner import Outcome, Progress, run
from .study import study_of

if TYPE_CHECKING:
    from concurrent.futures import Executor


@frozen
class SimulatedPower(Result):
    """How often a test rejected in simulated surveys.

    Attributes
    ----------
    power
        The share of all replicates that rejected. An undefined one did not.
    standard_error
        The Monte Carlo error of `power`.
    undefined
        The replicates in which the test could not be computed.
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
    method
        The test, as `method=` names it.
    family
        What was assumed of the neutral answer, if anything.
    estimator
        That of the restricted test.
    alpha
        The level of the test.
    alternative
        Whether the test is two-sided, or its side.
    fieldwork
        How they were fielded, or None.
    design_effect
        What their groups were divided by.
    item
        With several items, the one whose power this is.
    """

    power: float
    standard_error: float
    undefined: int
    replicates: int
    seed: int
    design: Design
    n_total: int
    population: Label
    baseline: Label
    method: str
    family: tuple[str, ...] | None
    estimator: Estimator
    alpha: float
    alternative: Alternative
    fieldwork: Fieldwork | None
    design_effect: float
    item: Label
    _test: Test

    @property
    def test(self) -> str:
        """The test's name, in words."""
        sizes = self.design._sizes(self.n_total)
        if self.item is not None:
            sizes = [sizes[group] for group in self.design._layout.parts[self.item].cells]
        by_question: dict[int, set[int]] = {}
        for term in self._test.layout.contrast(self._test.quantity):
            by_question.setdefault(term.question, set()).add(sizes[term.cell])
        return self._test.title(skewed=any(len(sizes) > 1 for sizes in by_question.values()))

    @property
    def table(self) -> Table:
        """One row."""
        names = ("n_total", "method", "power", "standard_error", "undefined", "replicates", "seed")
        return Table(names, [[getattr(self, name) for name in names]])

    def _derived(self) -> dict[str, Any]:
        return {"test": self.test}

    def _summary(self) -> Summary:
        row = (self.power, self.standard_error, self.undefined, self.replicates, self.seed)
        return [
            f"Simulated power of {self.test}, {self.alternative} at {self.alpha:g}, for "
            f"{people(self.n_total, self.fieldwork)} in the {self.design._layout.name}",
            Table(("power", "Monte Carlo error", "undefined", "replicates", "seed"), [row]),
            *circumstances(self.fieldwork, self.design_effect, self.item),
        ]


@documented()
def simulate_power(
    design: Design,
    n_total: int,
    *,
    method: SimulatedMethod = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
    item: Label = None,
    replicates: int = 100_000,
    rng: Rng = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress = None,
) -> SimulatedPower:
    """Runs a test of `compare`, or `homogeneity`, on simulated surveys of `n_total` people.

    Parameters
    ----------
    method
        That of `compare`, or `"homogeneity"`.
    family
        By default Poisson for a Poisson question, binomial or beta-binomial for a list's
        likelihood, and negative binomial for any other.
    fieldwork, response_rate, design_effect
        As in `power`. A survey in clusters or with weights is analysed as a real one is, and
        `simulate_estimates` gives the bias and the coverage.
    item
        One of several sensitive items. By default all are simulated, and the weakest is returned.
    rng
        A seed or a NumPy generator. One seed gives one result, wherever the study runs.
    workers
        Threads: by default all cores, or one for each task of an executor.
    executor
        Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.

    Returns
    -------
    SimulatedPower
        With `.power`, its Monte Carlo `.standard_error`, and the `.seed`.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.simulate_power(design, 4000, rng=1).power, 2)
    0.58
    """
    field = in_field(design, fieldwork, response_rate, design_effect)
    test = simulated_test(
        field,
        method,
        family=family,
        estimator=estimator,
        alternative=alternative,
        population=population,
        baseline=baseline,
    )
    items = field.each_item if item is None else [of_item(field, item)]
    seed = randomness.seed(rng)
    planned = [power_study(own, n_total, test, alpha, replicates, seed) for own in items]
    return weakest(planned, workers, executor, progress)


def weakest(
    planned: Sequence[tuple[Study, Callable[[Outcome], SimulatedPower]]],
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress = None,
) -> SimulatedPower:
    outcomes = run([study for study, _ in planned], workers, executor, progress)
    found = (finish(outcome) for (_, finish), outcome in zip(planned, outcomes, strict=True))
    return min(found, key=lambda own: own.power)


def simulated_test(field: InField, method: str, *, family: Any = None, **options: Any) -> Test:
    """A method that takes a family gets the design's own, unless it is given one."""
    if METHODS[choice("method", method, SIMULATED_METHODS)].takes_family:
        field.require_simple(f"method={method!r}")
        if family is None:
            family = field.design._families(lists=method == "likelihood-ratio")
    if method != "likelihood-ratio":
        field.require_moments()
    return Test.of(field.layout.of_one_item, method, family=family, **options)


def power_study(
    field: InField, n_total: int, test: Test, alpha: float, replicates: int, seed: int
) -> tuple[Study, Callable[[Outcome], SimulatedPower]]:
    """The study, and the function that reads its outcome."""
    alpha = proportion("alpha", alpha, ends=False)
    study = study_of(
        field,
        n_total,
        PowerTask(test.core, test.side, field.null(test.layout.contrast(test.quantity))),
        test=test,
        alpha=alpha,
        fitted=test.families,
        replicates=replicates,
        seed=seed,
    )

    def finish(outcome: Outcome) -> SimulatedPower:
        count = study.chunks.replicates
        power = outcome["rejected"] / count
        population, baseline = test.layout.labels(test.quantity)
        return SimulatedPower(
            power=power,
            standard_error=math.sqrt(power * (1 - power) / count),
            undefined=outcome["undefined"],
            replicates=count,
            seed=seed,
            design=field.design,
            n_total=int(n_total),
            population=population,
            baseline=baseline,
            method=test.method,
            family=test.families or None,
            estimator=test.estimator,
            alpha=alpha,
            alternative=test.alternative,
            fieldwork=field.fieldwork,
            design_effect=field.design_effect,
            item=field.item,
            _test=test,
        )

    return study, finish
