"""A grid of designs and sample sizes in one call."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .. import _random
from .._checks import choice, proportion
from .._errors import InputError
from .._inference.fit import em_rule
from .._model.design import Design, as_design
from .._output.table import Table
from .._types import Algorithm, Alternative, Estimator, Family, Label, PerPopulation, Rng
from .estimates import SimulatedEstimates, estimates_study
from .power import SimulatedPower, power_study
from .runner import Outcome, Progress, run
from .study import Study

if TYPE_CHECKING:
    from concurrent.futures import Executor

MAX_CELLS = 100_000


def sweep(
    designs: Design | Iterable[Design] | Mapping[Any, Design],
    n_total: int | Iterable[int],
    *,
    study: Literal["power", "estimates"] = "power",
    method: str | Sequence[str] = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    algorithm: Algorithm | None = "global",
    tolerance: float | None = None,
    replicates: int = 10_000,
    rng: Rng = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: Progress = None,
) -> Table:
    """Simulates every combination of design, total and method, and returns a tidy table.

    `study` chooses between `simulate_power` and `simulate_estimates`, whose options these are;
    intervals have the level 1 − `alpha`. Each row records the seed that repeats its cell alone.
    A progress bar appears on a terminal.

    >>> import itemcount as ic
    >>> designs = [ic.Design.shared((0.1, p), ic.Poisson(2)) for p in (0.2, 0.3)]
    >>> table = ic.sweep(designs, [1000, 4000], rng=1)
    >>> [round(power, 1) for power in table["power"]]
    [0.2, 0.6, 0.6, 1.0]
    """
    choice("study", study, ("power", "estimates"))
    named = isinstance(designs, Mapping)
    axes = [
        _axis(designs.items() if isinstance(designs, Mapping) else designs),
        _axis(n_total),
        _axis(method),
    ]
    if not named:
        axes[0] = list(enumerate(axes[0], 1))
    count = len(axes[0]) * len(axes[1]) * len(axes[2])
    if not 1 <= count <= MAX_CELLS:
        raise InputError(f"a sweep takes from 1 to {MAX_CELLS:,} cells, not {count:,}")
    cells = list(itertools.product(*axes))
    planned: list[tuple[Study, Callable[[Outcome], SimulatedPower | SimulatedEstimates]]] = []
    for ((_, design), total, test), seed in zip(cells, _random.seeds(rng, count), strict=True):
        layout = as_design(design)._layout
        if study == "power":
            # Among several methods, the family is meant for those that assume one.
            assumed = (
                family if test in ("restricted", "likelihood-ratio") or len(axes[2]) == 1 else None
            )
            options: Any = (test, assumed, estimator, alpha, alternative)
            planned.append(power_study(design, total, replicates, seed, *options))
        else:
            rule = em_rule(layout, algorithm, None, tolerance, None)
            options = (family, algorithm, rule, test, 1 - proportion("alpha", alpha, ends=False))
            planned.append(estimates_study(design, total, replicates, seed, *options))
    outcomes = run([plan[0] for plan in planned], workers, executor, progress)
    described = {name: _describe(name, design) for name, design in axes[0]}
    records = []
    for ((name, _), _, _), (_, finish), outcome in zip(cells, planned, outcomes, strict=True):
        result = finish(outcome)
        head = described[name] | {"n_total": result.n_total, "method": result.method}
        tail = {"replicates": result.replicates, "seed": result.seed}
        if isinstance(result, SimulatedPower):
            rows: Any = [
                {key: getattr(result, key) for key in ("power", "standard_error", "undefined")}
            ]
        else:
            rows = result.table
        records += [head | row | tail for row in rows]
    return Table.from_records(records)


def _axis(values: Any) -> list[Any]:
    if isinstance(values, str) or not np.iterable(values):
        return [values]
    return list(itertools.islice(values, MAX_CELLS + 1))


def _describe(name: Label, design: Design) -> dict[str, Any]:
    record: dict[str, Any] = {"design": name, "kind": design._layout.name.replace(" design", "")}
    for index, (prevalence, neutral) in enumerate(
        zip(design.prevalence.values(), design.neutral.values(), strict=True), 1
    ):
        record[f"prevalence_{index}"] = prevalence
        record[f"mean_{index}"], record[f"variance_{index}"] = neutral.mean, neutral.variance
    return record
