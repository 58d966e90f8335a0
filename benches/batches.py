"""Times `Batch` against the code that a user would write by hand, on one core."""

import itertools
import os
from contextlib import contextmanager

import baselines
import itemcount as ic
import numpy as np
import pandas as pd
from common import duration, markdown, ratio, seconds
from scipy import stats

USUAL, SURVEYS, FITS = (0.1, 0.2), 50_000, 10_000
RNG = np.random.default_rng(1)
CELLS = list(itertools.product((0.3, 1.5, 4, 10), (50, 700, 5000)))


@contextmanager
def one_core():
    """Restricts the process to one core, because a batch would otherwise use all of them."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    yield
    os.sched_setaffinity(0, cores)


def tables(mean, prevalences, n, surveys):
    return [baselines.draw_tables(RNG, stats.poisson(mean), p, n, surveys) for p in prevalences]


def drawing(mean, n):
    def ours():
        return ic.Design.classic(USUAL, ic.Poisson(mean)).draw_batch(4 * n, replicates=SURVEYS)

    answers = np.arange(int(stats.poisson(mean).isf(1e-12)) + 2)
    no, yes = stats.poisson.pmf(answers, mean), stats.poisson.pmf(answers - 1, mean)
    pmfs = [(1 - p) * no + p * yes for p in (*USUAL, 0, 0)]
    return ours, lambda: [RNG.multinomial(n, pmf / pmf.sum(), SURVEYS) for pmf in pmfs], SURVEYS


def comparing(mean, n):
    groups = [group.astype(int) for group in tables(mean, (*USUAL, 0, 0), n, SURVEYS)]
    together = np.stack(groups, axis=1).astype(float)
    return (
        lambda: ic.Batch.classic(groups[:2], groups[2:]).compare(),
        lambda: baselines.numpy_welch_table(together),
        SURVEYS,
    )


def fitting(mean, n):
    groups = tables(mean, USUAL, n, FITS)
    batch = ic.Batch.shared(groups)
    return lambda: batch.fit(family="poisson"), lambda: baselines.newton_fits(*groups), FITS


def grouping(waves, n, labels):
    rows = 4 * n * waves
    wave, region, treated = RNG.integers(waves, size=rows), *RNG.integers(2, size=(2, rows))
    frame = pd.DataFrame(
        {
            "wave": wave if labels is int else np.char.add("wave ", wave.astype(str)),
            "region": region if labels is int else np.array(["north", "south"])[region],
            "treated": treated,
            "answer": RNG.poisson(2, rows) + treated * (RNG.random(rows) < 0.2),
        }
    )
    columns = {"answer": "answer", "treated": "treated", "population": "region"}
    return (
        lambda: ic.Batch.from_frame(frame, by="wave", **columns).compare(),
        lambda: frame.groupby(["wave", "region", "treated"])["answer"].agg(["mean", "var"]),
        waves,
    )


def batches():
    frames = itertools.product(((20, 500), (1000, 100), (1000, 500), (100_000, 10)), (int, str))
    races = [
        ("`draw_batch`", "NumPy's `multinomial`", drawing, CELLS),
        ("`Batch.classic(...).compare()`", "Welch's test in NumPy", comparing, CELLS),
        ("`batch.fit`, Poisson", "Newton's method in Numba", fitting, CELLS),
        (
            "`Batch.from_frame(...).compare()`",
            "pandas' `groupby`, for means and variances alone",
            grouping,
            [(*size, labels) for size, labels in frames],
        ),
    ]

    def row(name, peer, race, cells):
        times = []
        for cell in cells:
            ours, theirs, surveys = race(*cell)
            times.append((seconds(ours) / surveys, seconds(theirs) / surveys))
        our_times, peer_times = np.transpose(times)
        gains = peer_times / our_times
        return (
            name,
            peer,
            duration(stats.gmean(our_times)),
            ratio(gains.min()),
            ratio(stats.gmean(gains)),
        )

    with one_core(), np.errstate(all="ignore"):
        header = ["Call", "Against", "A survey", "Least", "Speed-up"]
        markdown("Batches", header, itertools.starmap(row, races))


SECTIONS = (batches,)
