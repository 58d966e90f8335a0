"""Simulating a grid of designs and sample sizes in one call."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, Literal, cast

import numpy as np

from .._analysis.estimate import side_of
from .._analysis.fit import em_settings
from .._analysis.methods import METHODS
from .._base import randomness
from .._base.checks import choice, flag, proportion
from .._base.choices import (
    ALGORITHMS,
    ESTIMATORS,
    SIMULATED_METHODS,
    Algorithm,
    Alternative,
    Estimator,
    Family,
)
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.progress import working
from .._base.types import Label, PerPopulation, Rng
from .._design.design import Design, scenario_of
from .._design.drawing import BatchPlan
from .._design.fieldwork import Fieldwork
from .._design.scenario import Scenario
from .._model.paired import Paired, first_of
from .._output.table import Table
from .estimates import SimulatedEstimates, estimates_study
from .power import SimulatedPower, power_studies, simulated_test, weakest
from .runner import Progress, run
from .statistic import Statistic, StatisticStudy, named_statistics, run_statistics
from .study import PlannedStudy

MAX_CELLS = 100_000
_Planned = PlannedStudy[SimulatedPower | SimulatedEstimates]


@documented()
def sweep(
    designs: Design | Iterable[Design] | Mapping[Any, Design],
    n_total: int | Iterable[int],
    *,
    study: Literal["power", "estimates"] = "power",
    statistic: Statistic | Mapping[Any, Statistic] | None = None,
    method: str | Sequence[str] = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    algorithm: Algorithm | None = "global",
    tolerance: float | None = None,
    ml_coverage: bool = False,
    fieldwork: Fieldwork
    | Iterable[Fieldwork | None]
    | Mapping[Any, Fieldwork | None]
    | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
    replicates: int = 10_000,
    rng: Rng = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = None,
) -> Table:
    """Simulates every combination of design, fieldwork, sample size and method.

    Use it to see how power or accuracy changes across a grid of scenarios. Each combination is
    called a cell, and is simulated as by `simulate_power` or `simulate_estimates`, whose options
    apply here too. Confidence intervals have the level 1 − `alpha`.

    Parameters
    ----------
    designs
        One design, a sequence of designs, or a mapping from names to designs.
    n_total
        The number of people approached in all groups together, or a sequence of such numbers.
    study
        What to simulate: `"power"` for the power of a test, or `"estimates"` for bias, mean squared
        error and coverage.
    statistic
        An estimator of your own, to be studied in place of a `study` and a `method`. It is a
        function that takes a `Batch` and returns a dict of arrays, each with one number for each
        survey. The dict must have `"estimate"`, and may have `"pvalue"` and the confidence limits
        `"low"` and `"high"`. The estimates are compared with the second population's prevalence
        minus the first's, or with the prevalence if there is one population. To run several
        functions on the same surveys, give a mapping from names to functions. They run on one
        thread, unless you give `workers` or an `executor`.
    method
        One of the methods of `simulate_power`, or a sequence of them.
    ml_coverage
        Whether a study of estimates also counts the coverage of the profile likelihood intervals.
    fieldwork
        One `Fieldwork`, a sequence of them, or a mapping from names to them.

    Returns
    -------
    Table
        A row for each cell or, in a study of estimates, for each estimate in each cell. If a design
        has several sensitive items, each item has separate rows. Every row records the seed with
        which its cell can be repeated alone.

    Examples
    --------
    >>> import itemcount as ic
    >>> designs = [ic.Design.shared((0.1, p), ic.Poisson(2)) for p in (0.2, 0.3)]
    >>> table = ic.sweep(designs, [1000, 4000], rng=1)
    >>> [round(power, 1) for power in table["power"]]
    [0.2, 0.6, 0.6, 1.0]
    """
    choice("study", study, ("power", "estimates"))
    others = {
        "estimator": choice("estimator", estimator, ESTIMATORS) != "moments",
        "alternative": side_of(alternative) != 0,
    }
    if study == "power":
        others = {
            "algorithm": choice("algorithm", algorithm, (*ALGORITHMS, None)) == "em",
            "tolerance": tolerance is not None,
            "ml_coverage": flag("ml_coverage", ml_coverage),
        }
    subject = f"study={study!r}"
    if statistic is not None:
        subject = "a statistic of your own"
        others |= {
            "study": study != "power",
            "method": _axis(method) != ["corrected"],
            "family": family is not None,
            "estimator": estimator != "moments",
            "alternative": alternative != "two-sided",
        }
    for option, is_given in others.items():
        if is_given:
            raise InputError(f"{option}= does not apply to {subject}; leave it out")
    axes, totals, methods = (_named(designs), _named(fieldwork)), _axis(n_total), _axis(method)
    _checked_cell_count(len(axes[0]) * len(axes[1]) * len(totals) * len(methods))
    named: list[tuple[dict[str, Any], Scenario]] = []
    for (name, design), (fieldwork_name, setting) in itertools.product(*axes):
        for scenario in scenario_of(design, setting, response_rate, design_effect).each_item:
            head = {"design": name} | ({} if fieldwork is None else {"fieldwork": fieldwork_name})
            named.append((head | _describe(scenario), scenario))
    count = _checked_cell_count(len(named) * len(totals) * len(methods))
    if statistic is not None:
        run_all = partial(run_statistics, workers=workers, executor=executor, progress=progress)
        grid = list(itertools.product(named, totals))
        return _sweep_statistics(statistic, grid, alpha, replicates, rng, run_all)
    cells = list(itertools.product(named, totals, methods))

    any_uses_estimator = "restricted" in methods and not all(s.layout.is_shared for _, s in named)

    def plan(scenario: Scenario, total: int, name: Any, seed: int) -> Sequence[_Planned]:
        if study == "estimates":
            planned = estimates_study(
                scenario,
                total,
                replicates,
                seed,
                family=family,
                algorithm=algorithm,
                em=em_settings(scenario.features.layout, algorithm, None, tolerance, None),
                method=name,
                confidence_level=1 - proportion("alpha", alpha, ends=False),
                ml_coverage=ml_coverage,
            )
            return [planned]
        # If there are several methods, the family goes only to those that assume one.
        gets_family = (
            len(methods) == 1 or METHODS[choice("method", name, SIMULATED_METHODS)].takes_family
        )
        # Likewise, the estimator goes only to the restricted test of the classic design.
        uses_estimator = name == "restricted" and not scenario.layout.is_shared
        options: dict[str, Any] = {"alternative": alternative}
        if uses_estimator or not any_uses_estimator:
            options["estimator"] = estimator
        test = simulated_test(scenario, name, family=family if gets_family else None, **options)
        return power_studies([scenario], total, test, alpha, replicates, seed)

    with working("Setting up", shown=None if progress is None else False):
        seeded = zip(cells, randomness.seeds(rng, count), strict=True)
        planned = [
            plan(scenario, total, name, seed) for ((_, scenario), total, name), seed in seeded
        ]
    records = []
    outcomes = run(list(itertools.chain(*planned)), workers, executor, progress)
    results, is_any_fitted = iter(outcomes), any(map(_family_of, outcomes))
    for ((described, _), _, _), studies in zip(cells, planned, strict=True):
        result, *_ = cell_results = [next(results) for _ in studies]
        head = described | {"n_total": result.n_total, "method": result.method}
        tail = {"replicates": result.replicates, "seed": result.seed}
        if isinstance(result, SimulatedPower):
            result = weakest(cast(list[SimulatedPower], cell_results))
            rows: Any = [
                {key: getattr(result, key) for key in ("power", "standard_error", "undefined")}
            ]
        else:
            rows = result.table
        if is_any_fitted:
            head["family"] = _family_of(result)
        records += [head | row | tail for row in rows]
    return Table.from_records(records)


def _sweep_statistics(
    statistic: Any,
    grid: Sequence[tuple[tuple[dict[str, Any], Scenario], int]],
    alpha: float,
    replicates: int,
    rng: Rng,
    run_all: Callable[[list[StatisticStudy]], list[dict[Label, dict[str, Any]]]],
) -> Table:
    """A table with a row for each of the user's statistics in each cell of the `grid`."""
    seeds = randomness.seeds(rng, len(grid))
    statistics, alpha = named_statistics(statistic), proportion("alpha", alpha, ends=False)
    studies = [
        StatisticStudy(
            BatchPlan.from_options(scenario, total, replicates, randomness.key(seed)),
            scenario.truth(scenario.layout.quantity()),
            alpha,
            statistics,
        )
        for ((_, scenario), total), seed in zip(grid, seeds, strict=True)
    ]
    outcomes = zip(grid, seeds, run_all(studies), strict=True)
    return Table.from_records(
        [
            described
            | {
                "n_total": int(total),
                "method": name,
                **row,
                "replicates": int(replicates),
                "seed": seed,
            }
            for ((described, _), total), seed, rows in outcomes
            for name, row in rows.items()
        ]
    )


def _family_of(result: SimulatedPower | SimulatedEstimates) -> str | None:
    """The families that a study assumed, if it assumed any."""
    is_assumed = result.family and (isinstance(result, SimulatedPower) or result.algorithm)
    return ", ".join(dict.fromkeys(result.family or ())) if is_assumed else None


def _checked_cell_count(count: int) -> int:
    if not 1 <= count <= MAX_CELLS:
        raise InputError(
            f"a sweep must have from 1 to {MAX_CELLS:,} cells, but this one has {count:,}; change "
            "the number of designs, fieldwork settings, sample sizes or methods"
        )
    return count


def _named(values: Any) -> list[tuple[Label, Any]]:
    return (
        _axis(values.items()) if isinstance(values, Mapping) else list(enumerate(_axis(values), 1))
    )


def _axis(values: Any) -> list[Any]:
    if isinstance(values, str) or not np.iterable(values):
        return [values]
    return list(itertools.islice(values, MAX_CELLS + 1))


def _describe(scenario: Scenario) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": scenario.layout.name.replace(" design", "")}
    if scenario.item is not None:
        record["item"] = scenario.item
    for index, label in enumerate(scenario.layout.populations, 1):
        prevalence, neutral = scenario.prevalence(label), scenario.neutral(label)
        record[f"prevalence_{index}"] = prevalence
        first = first_of(neutral)
        record[f"mean_{index}"], record[f"variance_{index}"] = first.mean, first.variance
        if isinstance(neutral, Paired):
            record[f"second_mean_{index}"] = neutral.second.mean
            record[f"second_variance_{index}"] = neutral.second.variance
            record[f"correlation_{index}"] = neutral.correlation
    return record
