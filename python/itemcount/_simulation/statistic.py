"""Studies of a user's own statistic, which is run over batches of simulated surveys."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import listing, show, whole
from .._base.errors import InputError
from .._base.types import Floats, Label
from .._design.drawing import BatchPlan
from .._output.table import Table
from .batch import Batch
from .estimates import accuracy_from
from .runner import MAX_TASKS, MAX_WORKERS, Progress, on_executor, reporter
from .study import rate_and_error

type Statistic = Callable[[Batch], Mapping[str, Any] | Table]

CHUNKS_PER_CALL = 16
"""The number of chunks in each call of a statistic. Their tables take at most about 16 MB."""
_KEYS = ("estimate", "pvalue", "low", "high")


class StatisticStudy(NamedTuple):
    plan: BatchPlan
    truth: float
    alpha: float
    statistics: Mapping[Label, Statistic]


class Tally(NamedTuple):
    """Sums over the replicates. A sum is NaN if the statistic does not return what it needs."""

    estimated: float
    errors: float
    squares: float
    fourth_powers: float
    covered: float
    no_interval: float
    rejected: float
    no_pvalue: float


def named_statistics(statistic: Any) -> dict[Label, Statistic]:
    """The functions in the option `statistic`, which holds one function or several by name."""
    named = (
        dict(statistic)
        if isinstance(statistic, Mapping)
        else {getattr(statistic, "__name__", "statistic"): statistic}
    )
    if not named or not all(map(callable, named.values())):
        raise InputError(
            "statistic must be a function that takes a Batch, or a dict of such functions, not "
            f"{show(statistic)}"
        )
    return named


def run_statistics(
    studies: Sequence[StatisticStudy],
    workers: int | None,
    executor: Executor | None,
    progress: Progress,
) -> list[dict[Label, dict[str, Any]]]:
    """Runs the studies, and returns a row of results for each study and statistic.

    The work is divided and summed in the same way on any executor, so the results are identical.
    """
    workers = 1 if workers is None else whole("workers", workers, 1, MAX_WORKERS)
    tasks = [(index, *edges) for index, study in enumerate(studies) for edges in _tasks_of(study)]
    arguments = [(studies[index], first, end) for index, first, end in tasks]
    totals = [np.zeros((len(study.statistics), len(Tally._fields))) for study in studies]
    replicates, done = sum(study.plan.chunks.replicates for study in studies), 0
    with reporter(progress, replicates) as report:
        for (index, first, end), tallies in zip(
            tasks, _results(arguments, workers, executor), strict=True
        ):
            totals[index] += tallies
            chunks = studies[index].plan.chunks
            done += min(end * chunks.size, chunks.replicates) - first * chunks.size
            report(done)
    return [
        {
            name: _row(name, study, Tally(*sums))
            for name, sums in zip(study.statistics, total.tolist(), strict=True)
        }
        for study, total in zip(studies, totals, strict=True)
    ]


def _tasks_of(study: StatisticStudy) -> Iterator[tuple[int, int]]:
    """Divides a study into ranges of chunks. Each range is a whole number of calls."""
    end = study.plan.chunks.end
    step = CHUNKS_PER_CALL * math.ceil(end / (CHUNKS_PER_CALL * MAX_TASKS))
    return itertools.pairwise([*range(0, end, step), end])


def _results(
    tasks: Sequence[tuple[StatisticStudy, int, int]], workers: int, executor: Executor | None
) -> Iterator[Floats]:
    if executor is not None:
        yield from on_executor(executor, _tally_chunks, tasks, _tally_chunks)
    elif workers == 1:
        yield from map(_tally_chunks, tasks)
    else:
        with ThreadPoolExecutor(workers) as threads:
            yield from threads.map(_tally_chunks, tasks, buffersize=2 * workers)


def _tally_chunks(task: tuple[StatisticStudy, int, int]) -> Floats:
    """Each statistic's tally over a range of chunks. All the statistics get the same surveys."""
    study, first, end = task
    total = np.zeros((len(study.statistics), len(Tally._fields)))
    for start in range(first, end, CHUNKS_PER_CALL):
        batch = Batch(study.plan.draw(start, min(start + CHUNKS_PER_CALL, end)))
        for row, (name, statistic) in enumerate(study.statistics.items()):
            total[row] += _tally(_checked(name, statistic(batch), len(batch)), study)
    return total


def _checked(name: Label, result: Any, surveys: int) -> dict[str, Floats]:
    """Checks what a statistic returned: a dict of arrays, or the table from a `Batch` method."""
    if isinstance(result, Table):
        keys = {
            "estimate" if column == "difference" else column: column for column in result.columns
        }
        result = {key: result[column] for key, column in keys.items() if key in _KEYS}
    if not isinstance(result, Mapping) or "estimate" not in result or not set(result) <= set(_KEYS):
        returned = (
            f"the keys {listing(result)}"
            if isinstance(result, Mapping)
            else f"a {type(result).__name__}"
        )
        raise InputError(
            f"the statistic {show(name)} must return a dict with the key 'estimate', and "
            f"optionally 'pvalue', 'low' and 'high', but it returned {returned}"
        )
    if ("low" in result) != ("high" in result):
        raise InputError(
            f"the statistic {show(name)} must return both 'low' and 'high', or neither"
        )
    arrays = {key: np.asarray(np.ma.filled(values, np.nan)) for key, values in result.items()}
    for key, array in arrays.items():
        if array.shape != (surveys,) or array.dtype.kind not in "iuf":
            raise InputError(
                f"the statistic {show(name)} must return one number for each of the batch's "
                f"{surveys:,} surveys, but its {key!r} has the shape {array.shape} and the type "
                f"{array.dtype}"
            )
    return arrays


def _tally(result: Mapping[str, Floats], study: StatisticStudy) -> Tally:
    errors = result["estimate"].astype(np.float64) - study.truth
    errors = errors[np.isfinite(errors)]
    squares = errors * errors
    covered = no_interval = rejected = no_pvalue = math.nan
    if "low" in result:
        covered = float(((result["low"] <= study.truth) & (study.truth <= result["high"])).sum())
        no_interval = float((np.isnan(result["low"]) | np.isnan(result["high"])).sum())
    if "pvalue" in result:
        rejected = float((result["pvalue"] < study.alpha).sum())
        no_pvalue = float(np.isnan(result["pvalue"]).sum())
    sums = errors.sum(), squares.sum(), (squares * squares).sum()
    return Tally(len(errors), *sums, covered, no_interval, rejected, no_pvalue)


def _row(name: Label, study: StatisticStudy, tally: Tally) -> dict[str, Any]:
    """A statistic's row of results.

    A replicate without an interval counts as not covering, and one without a p-value as not
    rejecting.
    """
    count, estimated = study.plan.chunks.replicates, int(tally.estimated)
    if not estimated:
        raise InputError(
            f"the statistic {show(name)} gave no finite estimate in any replicate; check it on a "
            "batch from design.draw_batch"
        )

    def rate(successes: float) -> tuple[float | None, float | None]:
        return (None, None) if math.isnan(successes) else rate_and_error(successes, count)

    means = tally.errors / estimated, tally.squares / estimated, tally.fourth_powers / estimated
    accuracy = accuracy_from(study.truth, *means, estimated)
    names = ("truth", "bias", "bias_error", "mse", "mse_error")
    row = {name: getattr(accuracy, name) for name in names}
    row["coverage"], row["coverage_error"] = rate(tally.covered)
    row["power"], row["standard_error"] = rate(tally.rejected)
    undefined = np.fmax(tally.no_interval, tally.no_pvalue)
    row["undefined"] = None if math.isnan(undefined) else int(undefined)
    row["no_estimate"] = count - estimated
    return row
