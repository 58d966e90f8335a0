"""What the benchmarks and the calibration share: timing, tables and neutral questions."""

import os
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path

import itemcount as ic
import numpy as np
from scipy import stats

DOCTOR_VISITS = Path(__file__).resolve().parents[2] / "shared" / "data" / "doctor_visits.csv"


def seconds(function, budget=0.2):
    """The time of the fastest run. It runs at least twice, and until `budget` seconds are used."""
    times = []
    while len(times) < 2 or sum(times) < budget:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(value):
    unit, size = next(
        (u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if value >= s
    )
    return f"{float(f'{value / (size or 1e-9):.3g}'):g} {unit}"


def ratio(value):
    return f"{value:,.0f}x" if value >= 10 else f"{value:.1f}x"


def span(rates):
    """The lowest and the highest of some rates, in percent."""
    return f"{100 * np.min(rates):.1f}-{100 * np.max(rates):.1f}"


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def markdown(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.split(": ")[1] for line in lines if "model name" in line), platform.machine())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy"))
    return f"{name}, {os.cpu_count()} cores; Python {platform.python_version()}, {libraries}"


def run(sections):
    """Runs the sections named on the command line, or else all."""
    by_name = {section.__name__: section for section in sections}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"no section {', '.join(unknown)}; there are {', '.join(by_name)}")
    print(machine())
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def listed(probabilities):
    """The SciPy distribution that gives the answers 0, 1, 2, ... these probabilities."""
    return stats.rv_discrete(
        values=(np.arange(len(probabilities)), probabilities / np.sum(probabilities))
    )


def long_tail():
    """A named question with a long tail.

    It is the real data on doctor visits if that file is present. Otherwise it is a theoretical
    distribution with a similar mean and skewness.
    """
    if DOCTOR_VISITS.exists():
        visits, respondents = np.loadtxt(DOCTOR_VISITS, delimiter=",", skiprows=1, dtype=int).T
        return "doctor visits", listed(np.bincount(visits, respondents))
    return "long tail", listed(stats.betanbinom(1, 3.2, 6.4).pmf(np.arange(80)))


def questions():
    """The calibration's neutral questions, by name."""
    inflated = 0.5 * stats.poisson(3).pmf(np.arange(30)) + 0.5 * (np.arange(30) == 0)
    given = {
        "Poisson(0.5)": ic.Poisson(0.5),
        "Poisson(3)": ic.Poisson(3),
        "overdispersed": ic.NegativeBinomial(2, 5),
        "underdispersed": stats.binom(4, 0.5),
        "zero-inflated": listed(inflated),
    } | dict([long_tail()])
    return {name: ic.Design.classic(0, question).neutral[1] for name, question in given.items()}
