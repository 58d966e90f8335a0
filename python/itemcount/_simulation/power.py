"""Power and size by simulation."""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

from .._analysis.methods import METHODS, Test
from .._base import randomness
from .._base.checks import choice, proportion
from .._base.choices import SIMULATED_METHODS, Alternative, Estimator, Family, SimulatedMethod
from .._base.core_arguments import PowerTask
from .._base.docstrings import documented
from .._base.labels import display_name
from .._base.types import Label, PerPopulation, Rng
from .._design.design import Design, design_of, scenario_of
from .._design.fieldwork import Fieldwork
from .._design.scenario import Scenario
from .._model.layout import Quantity, Question
from .._output.report import Report, Result, frozen
from .._output.table import Table
from .._survey.sampling import LINEARISATION
from .runner import Outcome, Progress, run
from .study import (
    PlannedStudy,
    core_test,
    default_families,
    for_item,
    people,
    rate_and_error,
    sample_of,
    setting_notes,
    study_of,
)


@frozen
class SimulatedPower(Result):
    """How often a test rejected in simulated surveys.

    Attributes
    ----------
    power
        The share of all replicates that rejected. An undefined one did not. For all pairs, it is
        that of the weakest pair that differs; if none does, it is the share in which any rejected.
    standard_error
        The Monte Carlo error of `power`.
    undefined
        The replicates in which the test could not be computed.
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
    method
        The test, as `method=` names it.
    family
        The distribution that was assumed for the neutral answer, if any.
    estimator
        How the restricted test estimated the negative binomial.
    alpha
        The level of the test.
    alternative
        `"two-sided"`, `"greater"` or `"less"`.
    fieldwork
        The fieldwork, or None.
    design_effect
        The factor by which the groups' sizes were divided.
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
        scenario = for_item(scenario_of(self.design), self.item)
        size = dict(zip(scenario.layout.groups, scenario.split_total(self.n_total), strict=True))
        # Only groups of unequal size that answer one question leave any skewness.
        by_question: dict[Question, set[int]] = {}
        for group in scenario.contrast(self._test.quantity):
            by_question.setdefault(scenario.layout.first_cell[group].question, set()).add(
                size[group]
            )
        title = self._test.title(
            skewed=any(len(sizes) > 1 for sizes in by_question.values()),
            technique=LINEARISATION if scenario_of(self.design, self.fieldwork).sampling else None,
        )
        if self.method == "pairwise":
            return f"{title}, with Holm's adjustment for all pairs"
        return f"{title}, for the direct gap" if self.method == "direct-gap" else title

    @property
    def table(self) -> Table:
        """One row."""
        names = ("n_total", "method", "power", "standard_error", "undefined", "replicates", "seed")
        return Table(names, [[getattr(self, name) for name in names]])

    def _extra_keys(self) -> dict[str, Any]:
        return {"test": self.test}

    def _report(self) -> Report:
        row = (self.power, self.standard_error, self.undefined, self.replicates, self.seed)
        return Report(
            f"Simulated power of {self.test}, {self.alternative} at {self.alpha:g}, for "
            f"{people(self.n_total, self.fieldwork)} in the {scenario_of(self.design).layout.name}",
            [
                Table(("power", "Monte Carlo error", "undefined", "replicates", "seed"), [row]),
                *self._weakest_note(),
                *setting_notes(self.fieldwork, self.design_effect, self.item),
            ],
        )

    def _weakest_note(self) -> list[str]:
        if not self._test.several:
            return []
        if self.population is None:
            return ["No pair differs, so this is how often any pair was rejected."]
        named = (label for label in (self.population, self.baseline) if label is not None)
        return [
            f"This is the weakest test, which is that of {' less '.join(map(display_name, named))}."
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
    executor: Executor | None = None,
    progress: Progress = None,
) -> SimulatedPower:
    """Runs a test of `compare`, or `homogeneity`, on simulated surveys of `n_total` people.

    Parameters
    ----------
    method
        A method of `compare`, or `"homogeneity"`, `"pairwise"` or `"direct-gap"`, as in `power`.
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
    scenario = scenario_of(design, fieldwork, response_rate, design_effect)
    test = simulated_test(
        scenario,
        method,
        family=family,
        estimator=estimator,
        alternative=alternative,
        population=population,
        baseline=baseline,
    )
    items = scenario.each_item if item is None else [for_item(scenario, item)]
    seed = randomness.seed(rng)
    planned = power_studies(items, n_total, test, alpha, replicates, seed)
    return weakest(run(planned, workers, executor, progress))


def weakest(results: Iterable[SimulatedPower]) -> SimulatedPower:
    return min(results, key=lambda result: result.power)


def simulated_test(scenario: Scenario, method: str, *, family: Any = None, **options: Any) -> Test:
    """A method that takes a family gets the design's own, unless it is given one."""
    if METHODS[choice("method", method, SIMULATED_METHODS)].takes_family and family is None:
        family = default_families(scenario, for_lists=method == "likelihood-ratio")
    return Test.from_options(scenario.features, method, family=family, **options)


def power_studies(
    items: Iterable[Scenario], n_total: int, test: Test, alpha: float, replicates: int, seed: int
) -> list[PlannedStudy[SimulatedPower]]:
    """A study for each item, and for the direct gap one for each population too."""
    if test.method != "direct-gap":
        return [power_study(one, n_total, test, alpha, replicates, seed) for one in items]
    return [
        power_study(one.less_direct, n_total, test._replace(quantity=gap), alpha, replicates, seed)
        for one in items
        for gap in test.quantities
    ]


def power_study(
    scenario: Scenario, n_total: int, test: Test, alpha: float, replicates: int, seed: int
) -> PlannedStudy[SimulatedPower]:
    alpha, sample = proportion("alpha", alpha, ends=False), sample_of(scenario, n_total)
    null = scenario.neutral_gap(scenario.contrast(test.quantity))
    study = study_of(
        scenario,
        sample,
        PowerTask(core_test(test, alpha, sample), test.side, null),
        test=test,
        alpha=alpha,
        families=test.families,
        replicates=replicates,
        seed=seed,
    )

    def read(outcome: Outcome) -> SimulatedPower:
        count, rejected, tested = study.chunks.replicates, outcome["rejected"], test.quantity
        if test.method == "pairwise":
            by_pair = dict(zip(test.quantities, outcome["rejected_by_pair"], strict=True))
            tested = min(
                filter(scenario.truth, by_pair), key=by_pair.__getitem__, default=Quantity(None)
            )
            rejected = by_pair.get(tested, rejected)
        power, error = rate_and_error(rejected, count)
        return SimulatedPower(
            power=power,
            standard_error=error,
            undefined=outcome["undefined"],
            replicates=count,
            seed=seed,
            design=design_of(scenario),
            n_total=int(n_total),
            population=tested.population,
            baseline=tested.baseline,
            method=test.method,
            family=tuple(test.families.values()) or None,
            estimator=test.estimator,
            alpha=alpha,
            alternative=test.alternative,
            fieldwork=scenario.public_fieldwork,
            design_effect=scenario.design_effect,
            item=scenario.item,
            _test=test,
        )

    return PlannedStudy(study, read)
