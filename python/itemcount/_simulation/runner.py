"""Runs studies on this machine's cores or on an executor, with the same results either way."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _core
from .._checks import flag, show, whole
from .._errors import InputError
from .._types import Floats
from .study import Study

if TYPE_CHECKING:
    from concurrent.futures import Executor

Progress: TypeAlias = bool | Callable[[int, int], object] | None
"""Whether to draw a bar (None: on a terminal), or a function of the replicates done and due."""
Outcome: TypeAlias = tuple[Floats, Floats]
"""A study's sums, and its rows, flattened."""

MAX_WORKERS = 1024
_STUDIES_AT_ONCE = 256
_TASKS = 512


def run(
    studies: Sequence[Study], workers: int | None, executor: "Executor | None", progress: Progress
) -> list[Outcome]:
    if workers is None:
        workers = 1 if executor is not None else _cores()
    workers = whole("workers", workers, 1, MAX_WORKERS)
    with _reporter(progress, sum(study.replicates for study in studies)) as report:
        if executor is None:
            found = _here(studies, workers, report)
        else:
            found = _elsewhere(studies, workers, executor, report)
        # Parts are added in their own order, whoever ran them.
        return [
            (sums.reshape(study.parts[1], -1).sum(axis=0) if study.parts[1] > 1 else sums, rows)
            for study, (sums, rows) in zip(studies, found, strict=True)
        ]


def _cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(len(usable) or os.cpu_count() or 1, MAX_WORKERS)


def _here(
    studies: Sequence[Study], workers: int, report: Callable[[int], object]
) -> Iterator[Outcome]:
    before = 0
    for start in range(0, len(studies), _STUDIES_AT_ONCE):
        batch = studies[start : start + _STUDIES_AT_ONCE]
        yield from _core.simulate(batch, workers, lambda done, base=before: report(base + done))
        before += sum(study.size for study in batch)
        report(before)


def _task(pieces: list[Study], workers: int) -> list[Outcome]:
    return _core.simulate(pieces, workers, None)


def _elsewhere(
    studies: Sequence[Study], workers: int, executor: Any, report: Callable[[int], object]
) -> Iterator[Outcome]:
    from concurrent.futures import BrokenExecutor

    if not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {show(executor)}")
    split = [study.split(_TASKS // len(studies)) for study in studies]
    pieces = [piece for study in split for piece in study]
    step = -(-len(pieces) // _TASKS)
    tasks = [pieces[start : start + step] for start in range(0, len(pieces), step)]
    futures, outcomes, done = [], [], 0
    try:
        for task in tasks:
            futures.append(executor.submit(_task, task, workers))
        for task, future in zip(tasks, futures, strict=True):
            outcomes += future.result()
            done += sum(piece.size for piece in task)
            report(done)
    except BrokenExecutor:
        # Dask and Ray rerun a dead worker's tasks; the standard pools give up for good.
        warnings.warn("the executor lost a worker; finishing on this machine", stacklevel=4)
        outcomes += _here(pieces[len(outcomes) :], _cores(), lambda more: report(done + more))
    finally:
        for future in futures:
            future.cancel()
    remaining = iter(outcomes)
    for study_pieces in split:
        sums, rows = zip(*(next(remaining) for _ in study_pieces), strict=True)
        yield np.concatenate(sums), np.concatenate(rows)


@contextmanager
def _reporter(progress: Progress, total: int) -> Iterator[Callable[[int], object]]:
    if callable(progress):
        yield lambda done: progress(done, total)
        return
    if not (
        sys.stderr is not None and sys.stderr.isatty()
        if progress is None
        else flag("progress", progress)
    ):
        yield lambda done: None
        return

    def draw(done: int) -> None:
        bar = "#" * (30 * done // total)
        print(
            f"\r[{bar:<30}] {done / total:4.0%} of {total:,} replicates",
            end="",
            file=sys.stderr,
            flush=True,
        )

    try:
        draw(0)
        yield draw
    finally:
        print(file=sys.stderr)
