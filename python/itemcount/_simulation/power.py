"""Power and size by simulation."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import _random
from .._checks import choice, proportion
from .._inference.methods import METHODS, Test
from .._model.design import Design, as_design
from .._names import SIMULATED_METHODS, Alternative, Estimator, Family, SimulatedMethod
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._structs import Power, Study
from .._types import Label, PerPopulation, Rng
from .runner import Outcome, Progress, run
from .study import study_of

if TYPE_CHECKING:
    from concurrent.futures import Executor


@frozen
class SimulatedPower(Result):
    """How often a test rejected in simulated surveys."""

    power: float
    """The share of all replicates that rejected. An undefined one did not."""
    standard_error: float
    """The Monte Carlo error of `power`."""
    undefined: int
    """The replicates in which the test could not be computed."""
    replicates: int
    seed: int
    """Pass it as `rng` to repeat the run."""
    design: Design
    n_total: int
    population: Label
    baseline: Label
    method: str
    family: tuple[str, ...] | None
    estimator: Estimator
    alpha: float
    alternative: Alternative
    _test: Test

    @property
    def test(self) -> str:
        """The test's name, in words."""
        sizes = self.design._sizes(self.n_total)
        by_question: dict[int, set[int]] = {}
        for term in self.design._layout.contrast(self._test.quantity):
            by_question.setdefault(term.question, set()).add(sizes[term.cell])
        return self._test.title(skewed=any(len(sizes) > 1 for sizes in by_question.values()))

    def _derived(self) -> dict[str, Any]:
        return {"test": self.test}

    def _summary(self) -> Summary:
        row = (self.power, self.standard_error, self.undefined, self.replicates, self.seed)
        return [
            f"Simulated power of {self.test}, {self.alternative} at {self.alpha:g}, for "
            f"{self.n_total:,} respondents in the {self.design._layout.name}",
            Table(("power", "Monte Carlo error", "undefined", "replicates", "seed"), [row]),
        ]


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
    replicates: int = 100_000,
    rng: Rng = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress = False,
) -> SimulatedPower:
    """Runs a test of `compare`, or `homogeneity`, on simulated surveys of `n_total` respondents.

    Parameters
    ----------
    family
        By default Poisson for a Poisson question, binomial or beta-binomial for a list's
        likelihood, and negative binomial for any other.
    rng
        A seed or a NumPy generator. One seed gives one result, wherever the study runs.
    workers
        Threads: by default all cores, or one for each task of an executor.
    executor
        Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
    progress
        True for a progress bar, or a function of the replicates done and due.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.simulate_power(design, 4000, rng=1).power, 2)
    0.58
    """
    test = simulated_test(
        design,
        method,
        family=family,
        estimator=estimator,
        alternative=alternative,
        population=population,
        baseline=baseline,
    )
    study, finish = power_study(design, n_total, test, alpha, replicates, _random.seed(rng))
    return finish(run([study], workers, executor, progress)[0])


def simulated_test(design: Design, method: str, *, family: Any = None, **options: Any) -> Test:
    """A method that takes a family gets the design's own, unless it is given one."""
    layout = as_design(design)._layout
    if METHODS[choice("method", method, SIMULATED_METHODS)].takes_family and family is None:
        family = design._families(lists=method == "likelihood-ratio")
    return Test.of(layout, method, family=family, **options)


def power_study(
    design: Design, n_total: int, test: Test, alpha: float, replicates: int, seed: int
) -> tuple[Study, Callable[[Outcome], SimulatedPower]]:
    """The study, and the function that reads its outcome."""
    alpha = proportion("alpha", alpha, ends=False)
    study = study_of(
        design,
        n_total,
        Power(test.core, test.side),
        test=test,
        alpha=alpha,
        fitted=test.families,
        replicates=replicates,
        seed=seed,
    )

    def finish(outcome: Outcome) -> SimulatedPower:
        count = study.parts.replicates
        power = outcome["rejected"] / count
        population, baseline = test.layout.labels(test.quantity)
        return SimulatedPower(
            power=power,
            standard_error=math.sqrt(power * (1 - power) / count),
            undefined=outcome["undefined"],
            replicates=count,
            seed=seed,
            design=design,
            n_total=int(n_total),
            population=population,
            baseline=baseline,
            method=test.method,
            family=test.families or None,
            estimator=test.estimator,
            alpha=alpha,
            alternative=test.alternative,
            _test=test,
        )

    return study, finish
