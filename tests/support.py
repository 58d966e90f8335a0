"""Strategies, data and Monte Carlo tolerances that several test files use."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy import stats

DATA = Path(__file__).parent / "data"
EXPORTS = DATA / "exports"
FALSE_ALARM = 1e-6
"""The chance that one statistical check fails although the code is right."""
Z = stats.norm.isf(FALSE_ALARM / 2)

groups = st.lists(st.integers(0, 12), min_size=2, max_size=40).map(np.array)
varied = groups.filter(lambda answers: answers.var() > 0)
alternatives = st.sampled_from(["two-sided", "greater", "less"])


def real_data(name):
    path = Path(__file__).resolve().parents[2] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} belongs to others, and is read from ../shared/data, which is absent")
    return path


def answers_of(counts):
    return np.repeat(np.arange(len(counts.frequencies)), counts.frequencies)


def monte_carlo(rate, replicates):
    """How far a simulated rate may lie from its true value."""
    return Z * np.sqrt(rate * (1 - rate) / replicates)


def assert_distributed(observed, probabilities):
    """Pearson's test of a frequency table, with the rare answers pooled."""
    length = max(len(observed), len(probabilities))
    observed, chance = (np.pad(a, (0, length - len(a))) for a in (observed, probabilities))
    expected = chance * observed.sum()
    common = expected >= 20
    gaps = (observed - expected)[common] ** 2 / expected[common]
    assert stats.chi2.sf(gaps.sum(), common.sum()) > FALSE_ALARM
    rare = stats.binom(observed.sum(), min(chance[~common].sum() + 1e-15, 1))
    assert (
        min(rare.sf(observed[~common].sum() - 1), rare.cdf(observed[~common].sum())) > FALSE_ALARM
    )


def respondents(seed, count=2000, dispersion=0.0):
    """A simulated survey with covariates and a sampling design, as a dict of columns."""
    rng = np.random.default_rng(seed)
    region, age = rng.integers(2, size=count), rng.normal(size=count)
    yes = rng.random(count) < stats.logistic.cdf(-0.8 + 0.6 * region + 0.3 * age)
    treated, cluster = rng.integers(2, size=count), rng.integers(40, size=count)
    frailty = rng.gamma(1 / dispersion, dispersion, count) if dispersion else 1
    return {
        "answer": rng.poisson(frailty * np.exp(0.2 * age - 0.2)) + treated * yes,
        "treated": treated,
        "region": np.array(["north", "south"])[region],
        "age": age,
        "weight": rng.uniform(0.5, 2, count),
        "stratum": cluster % 5,
        "psu": cluster // 5,
        "direct": (yes & (rng.random(count) < 0.5)).astype(int),
    }


COLUMNS = {"answer": "answer", "treated": "treated", "population": "region"}
SAMPLING = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
FLAGS = ["--answer", "answer", "--treated", "treated", "--population", "region"]
