"""Estimating the power and the size of a test by simulation."""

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
    describe_total,
    for_item,
    rate_and_error,
    sample_of,
    setting_notes,
    study_of,
)


@frozen
class SimulatedPower(Result):
    """How often a test rejected the null hypothesis in simulated surveys.

    Attributes
    ----------
    power
        The share of all replicates in which the test rejected. An undefined test counts as not
        rejecting. With `method="pairwise"`, it is the lowest power among the pairs whose
        prevalences differ. If no pair differs, it is the share in which any pair was rejected.
    standard_error
        The Monte Carlo standard error of `power`.
    undefined
        The number of replicates in which the test could not be computed.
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
    method
        The name of the test, as it was given in `method=`.
    family
        The distribution that was assumed for the neutral answer, if any.
    estimator
        How the restricted test estimates the parameters of the negative binomial distribution.
    alpha
        The significance level of the test.
    alternative
        The alternative hypothesis: `"two-sided"`, `"greater"` or `"less"`.
    fieldwork
        The `Fieldwork` that was simulated, or None if the fieldwork was ideal.
    design_effect
        The design effect that was assumed. Each group's size was divided by it.
    item
        The sensitive item that the power refers to, if the design has several.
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
        # The estimate is skewed only if groups of unequal size answer the same question.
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
        """The result as a table with one row."""
        names = ("n_total", "method", "power", "standard_error", "undefined", "replicates", "seed")
        return Table(names, [[getattr(self, name) for name in names]])

    def _extra_keys(self) -> dict[str, Any]:
        return {"test": self.test}

    def _report(self) -> Report:
        row = (self.power, self.standard_error, self.undefined, self.replicates, self.seed)
        return Report(
            f"Simulated power of {self.test}, {self.alternative} at the {self.alpha:g} level, for "
            f"{describe_total(self.n_total, self.fieldwork)} in the "
            f"{scenario_of(self.design).layout.name}",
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
            return [
                "No two populations differ in prevalence, so the power shown is the chance that "
                "any pair is wrongly declared different."
            ]
        named = (label for label in (self.population, self.baseline) if label is not None)
        return [
            f"The power shown is for {' minus '.join(map(display_name, named))}, whose test has "
            "the lowest power."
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
    """Estimates the power of a test by running it on many simulated surveys.

    If the design's prevalences are equal, the result is the size of the test, which is its rate of
    false rejections.

    Parameters
    ----------
    method
        The test to run. It is any method of `compare`, or else `"homogeneity"`, `"pairwise"` or
        `"direct-gap"`, which are described under `power`.
    family
        The distribution that the test assumes for the neutral answer, if it assumes one. For the
        likelihood-ratio test on a list, the default is binomial or beta-binomial. Otherwise it is
        Poisson for a `Poisson` question, and negative binomial for any other.
    fieldwork
        How the survey is fielded, as in `power`. A simulated survey with clusters or weights is
        analysed with its sampling design, as a real one would be. To see how the fieldwork affects
        bias and coverage, use `simulate_estimates`.
    item
        The sensitive item to simulate, if the design has several. By default every item is
        simulated, and the result with the lowest power is returned.

    Returns
    -------
    SimulatedPower
        The estimated `.power`, with its Monte Carlo `.standard_error` and the `.seed` of the run.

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
    """The test to simulate. If it needs a family and has none, the design suggests one."""
    if METHODS[choice("method", method, SIMULATED_METHODS)].takes_family and family is None:
        family = default_families(scenario, for_lists=method == "likelihood-ratio")
    return Test.from_options(scenario.features, method, family=family, **options)


def power_studies(
    items: Iterable[Scenario], n_total: int, test: Test, alpha: float, replicates: int, seed: int
) -> list[PlannedStudy[SimulatedPower]]:
    """A study for each item or, for the direct gap, for each item and population."""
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
