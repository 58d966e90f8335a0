"""Runs studies on this machine's cores or on an executor, with the same results either way."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import flag, show, whole
from .._base.core_arguments import Study
from .._base.errors import InputError
from .._base.progress import working
from .study import PlannedStudy, replicates_in, split

type Progress = bool | Callable[[int, int], object] | None
"""Whether to draw a progress bar, or a function of the replicates done and their total."""
type Outcome = _core.StudyResult


MAX_WORKERS = 1024
_STUDIES_AT_ONCE = 256
MAX_TASKS = 512


def run[R](
    planned: Sequence[PlannedStudy[R]],
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress = None,
) -> list[R]:
    studies = [plan.study for plan in planned]
    if workers is None:
        workers = 1 if executor is not None else cores()
    workers = whole("workers", workers, 1, MAX_WORKERS)
    with reporter(progress, sum(study.chunks.replicates for study in studies)) as report:
        if executor is None:
            outcomes = list(_run_locally(studies, workers, report))
        else:
            outcomes = list(_run_on_executor(studies, workers, executor, report))
    return [plan.read(outcome) for plan, outcome in zip(planned, outcomes, strict=True)]


def cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(len(usable) or os.cpu_count() or 1, MAX_WORKERS)


def _run_locally(
    studies: Sequence[Study], workers: int, report: Callable[[int], object]
) -> Iterator[Outcome]:
    before = 0
    for start in range(0, len(studies), _STUDIES_AT_ONCE):
        batch = studies[start : start + _STUDIES_AT_ONCE]
        yield from _core.simulate(batch, workers, lambda done, base=before: report(base + done))
        before += sum(map(replicates_in, batch))
        report(before)


def _task(pieces: list[Study], workers: int) -> list[Outcome]:
    return _core.simulate(pieces, workers, None)


def _run_on_executor(
    studies: Sequence[Study], workers: int, executor: Any, report: Callable[[int], object]
) -> Iterator[Outcome]:
    by_study = [split(study, MAX_TASKS // len(studies)) for study in studies]
    pieces = [piece for study in by_study for piece in study]
    step = math.ceil(len(pieces) / MAX_TASKS)
    tasks = [pieces[start : start + step] for start in range(0, len(pieces), step)]
    outcomes, done = [], 0
    results = on_executor(
        executor, partial(_task, workers=workers), tasks, partial(_task, workers=cores())
    )
    for task, result in zip(tasks, results, strict=True):
        outcomes += result
        done += sum(map(replicates_in, task))
        report(done)
    remaining = iter(outcomes)
    for study_pieces in by_study:
        yield _joined([next(remaining) for _ in study_pieces])


def on_executor[T, R](
    executor: Any, work: Callable[[T], R], tasks: Sequence[T], work_here: Callable[[T], R]
) -> Iterator[R]:
    """Yields each task's result in order. If the executor breaks, the rest run in this process."""
    if not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {show(executor)}")
    futures, done = [], 0
    try:
        for task in tasks:
            futures.append(executor.submit(work, task))
        for task, future in zip(tasks, futures, strict=True):
            try:
                result = future.result()
            except Exception:
                # Dask reports a failure if a worker dies just after finishing a task, so we try
                # once more. A real error is raised again.
                result = executor.submit(work, task).result()
            done += 1
            yield result
    except BrokenExecutor:
        # Dask and Ray rerun a dead worker's tasks, but the standard library's pools stay broken.
        warnings.warn(
            "the executor lost a worker, so the remaining tasks will run on this machine; the "
            "result is not affected",
            stacklevel=5,
        )
        yield from map(work_here, tasks[done:])
    finally:
        for future in futures:
            future.cancel()


def _joined(pieces: Sequence[Outcome]) -> Outcome:
    """Combines the outcomes of a study's pieces, which must be in the order of their chunks."""

    def total(counts: Iterable[list[int]]) -> list[int]:
        return [sum(column) for column in zip(*counts, strict=True)]

    return {
        "rejected": sum(piece["rejected"] for piece in pieces),
        "undefined": sum(piece["undefined"] for piece in pieces),
        "rejected_by_pair": total(piece["rejected_by_pair"] for piece in pieces),
        "covered": total(piece["covered"] for piece in pieces),
        "no_interval": total(piece["no_interval"] for piece in pieces),
        "no_estimate": total(piece["no_estimate"] for piece in pieces),
        "at_boundary": total(piece["at_boundary"] for piece in pieces),
        "not_converged": total(piece["not_converged"] for piece in pieces),
        "error_sums": np.concatenate([piece["error_sums"] for piece in pieces]),
        "estimates": np.concatenate([piece["estimates"] for piece in pieces]),
    }


@contextmanager
def reporter(progress: Progress, total: int) -> Iterator[Callable[[int], object]]:
    if callable(progress):
        yield lambda done: progress(done, total)
        return
    shown = None if progress is None else flag("progress", progress)
    with working("Simulating", total, "replicates", shown) as step:
        yield lambda done: setattr(step, "done", done)
