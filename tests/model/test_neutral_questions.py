"""The samplers' distributions, in each of their regimes."""

import itemcount as ic
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import FALSE_ALARM, Z, assert_distributed, monte_carlo

PILOT = [0, 0, 0, 1, 1, 4, 30]
QUESTIONS = {
    "rare": (ic.Poisson(0.01), stats.poisson(0.01)),
    "usual": (ic.Poisson(2), stats.poisson(2)),
    "large": (ic.Poisson(900), stats.poisson(900)),
    "paper's p": (ic.NegativeBinomial.from_paper(2, 0.2), stats.nbinom(2, 0.8)),
    "long tail": (ic.NegativeBinomial(3, 60), stats.nbinom(9 / 57, 0.05)),
    "near Poisson": (ic.NegativeBinomial(5, 5 + 1e-9), stats.poisson(5)),
    "pilot": (ic.Empirical(PILOT), stats.rv_discrete(values=(range(31), np.bincount(PILOT) / 7))),
    "SciPy": (stats.binom(6, 0.3), stats.binom(6, 0.3)),
    "shifted": (stats.poisson(2, loc=3), stats.poisson(2, loc=3)),
}
ANSWERS = np.arange(2000)
questions = pytest.mark.parametrize(("given", "truth"), QUESTIONS.values(), ids=QUESTIONS)


@questions
def test_single_answers(given, truth):
    neutral = ic.Design.classic(0, given).neutral[1]
    assert (neutral.mean, neutral.variance) == approx((truth.mean(), truth.var()))
    assert neutral.pmf(ANSWERS) == approx(truth.pmf(ANSWERS), abs=1e-9)
    assert_distributed(np.bincount(neutral.sample(1_000_000, rng=1)), truth.pmf(ANSWERS))


@questions
@pytest.mark.parametrize(("size", "surveys"), [(2, 3000), (300, 200), (10**8, 1)])
def test_whole_groups(given, truth, size, surveys):
    design, rng, total = (
        ic.Design.classic(0.3, given),
        np.random.default_rng(2),
        np.zeros(2000, dtype=int),
    )
    for _ in range(surveys):
        counts = design.draw(2 * size, rng=rng).treatment[1]
        assert counts.size == size
        total[: len(counts.frequencies)] += counts.frequencies
    assert_distributed(total, 0.7 * truth.pmf(ANSWERS) + 0.3 * truth.pmf(ANSWERS - 1))


@questions
@pytest.mark.parametrize(
    ("size", "replicates"), [(3, 50_000), (200, 300), (200, 300_000), (10**7, 300), (10**7, 30_000)]
)
def test_the_means_of_simulated_tables(given, truth, size, replicates):
    """Few replicates are drawn directly, and many from tables split into digits."""
    design = ic.Design.classic(0.3, given)
    study = ic.simulate_estimates(
        design, 2 * size, algorithm=None, replicates=replicates, rng=3, keep_estimates=True
    )
    accuracy, variance = study.moments.prevalence[1], (2 * truth.var() + 0.21) / size
    assert abs(accuracy.bias) < Z * np.sqrt(variance / replicates)
    assert abs(accuracy.mse - variance) < Z * accuracy.mse_error
    if size == 10**7:
        assert (
            stats.kstest((accuracy.estimates - 0.3) / np.sqrt(variance), "norm").pvalue
            > FALSE_ALARM
        )


@pytest.mark.parametrize("neutral", [ic.Poisson(2), ic.NegativeBinomial(2, 6)], ids=str)
@pytest.mark.parametrize(
    ("size", "replicates"), [(500, 200_000), (10**5, 200_000), (10**7, 5000), (10**9, 20_000)]
)
def test_sums_drawn_from_one_table_from_two_and_directly(neutral, size, replicates):
    """Test (2) draws only sums. With a known variance its power is that of a normal variable."""
    error = np.sqrt((4 * neutral.variance + 0.5) / size)
    design = ic.Design.classic((0.5 - error / 2, 0.5 + error / 2), neutral)
    study = ic.simulate_power(
        design, 4 * size, method="restricted", family="poisson", replicates=replicates, rng=4
    )
    wanted = reference.normal_power(error, 8.5 / size, error**2, 0.05, 0)
    assert study.power == approx(wanted, abs=monte_carlo(wanted, replicates))


@given(st.floats(0.01, 50), st.floats(0, 5))
def test_probabilities(mean, dispersion):
    neutral = ic.NegativeBinomial(mean, mean + dispersion * mean**2)
    assert neutral.pmf(range(60)) == approx(
        reference.pmf(np.arange(60), mean, neutral.dispersion), rel=1e-9, abs=1e-300
    )
    assert neutral.pmf([-1, 0.5, np.inf]).tolist() == [0, 0, 0]


def test_seeds_follow_spec_7():
    sample, rng = ic.Poisson(2).sample, np.random.default_rng(5)
    assert np.array_equal(sample((4, 25), rng=5), sample((4, 25), rng=rng))
    assert not np.array_equal(sample(100, rng=5), sample(100, rng=rng))
    assert not np.array_equal(sample(100), sample(100))
    assert sample(0).shape == (0,)
