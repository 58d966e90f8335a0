"""Power and size by simulation."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from .. import _random
from .._checks import choice
from .._inference.compare import METHODS, families_for, name_of_test
from .._inference.methods import Test
from .._model.design import Design, as_design
from .._model.layout import Pair
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Alternative, Estimator, Family, Label, Method, PerPopulation, Rng
from .runner import Outcome, Progress, run
from .study import PowerTask, Study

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
    _pair: Pair

    @property
    def test(self) -> str:
        """The test's name, in words."""
        layout, sizes = self.design._layout, self.design._sizes(self.n_total)
        controls = [
            (i, layout.control(i)) for i in self._pair if i is not None and layout.controlled
        ]
        skewed = self.method == "corrected" and any(sizes[t] != sizes[c] for t, c in controls)
        return name_of_test(layout, self._pair, self.method, self.family or (), skewed)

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
    method: Method | Literal["homogeneity"] = "corrected",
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
        By default Poisson for a Poisson question, and negative binomial for any other.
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
    options = (method, family, estimator, alpha, alternative, population, baseline)
    study, finish = power_study(design, n_total, replicates, _random.seed(rng), *options)
    return finish(run([study], workers, executor, progress)[0])


def power_study(
    design: Design,
    n_total: int,
    replicates: int,
    seed: int,
    method: str,
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    population: Label = None,
    baseline: Label = None,
) -> tuple[Study, Callable[[Outcome], SimulatedPower]]:
    """The study, and the function that reads its outcome."""
    layout = as_design(design)._layout
    modelled = choice("method", method, (*METHODS, "homogeneity")) in METHODS[2:]
    test = Test.of(design, method, alpha, alternative, population, baseline)
    families = families_for(
        layout, method, design._families if family is None and modelled else family, estimator
    )
    task = PowerTask(
        method, test.pair, layout.estimators(test.pair, families, estimator), test.side
    )
    study = Study.of(design, n_total, families, task, test.alpha, replicates, seed)

    def finish(outcome: Outcome) -> SimulatedPower:
        rejected, undefined = outcome[0].tolist()
        power = rejected / study.replicates
        return SimulatedPower(
            power,
            math.sqrt(power * (1 - power) / study.replicates),
            int(undefined),
            study.replicates,
            seed,
            design,
            int(n_total),
            *layout.labels(test.pair),
            method,
            tuple(families) if modelled else None,
            estimator,
            test.alpha,
            alternative,
            test.pair,
        )

    return study, finish
