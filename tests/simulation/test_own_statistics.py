"""`sweep(statistic=...)` judges a user's estimator as it does our own."""

import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import methodcaller

import itemcount as ic
import numpy as np
import pytest
from scipy import stats
from support import Z, monte_carlo

DESIGN = ic.Design.shared((0.1, 0.3), ic.Poisson(2))
OURS = methodcaller("compare")


def known_variance(batch):
    """The z test of two means, whose variances are 2.09 and 2.21."""
    means = batch.frequencies @ np.arange(batch.frequencies.shape[2]) / 500
    estimate, error = means[:, 1] - means[:, 0], np.sqrt(4.3 / 500)
    pvalue = 2 * stats.norm.sf(abs(estimate) / error)
    return {
        "estimate": estimate,
        "pvalue": pvalue,
        "low": estimate - error,
        "high": estimate + error,
    }


def test_the_figures_are_those_of_theory():
    (row,) = ic.sweep(DESIGN, 1000, statistic=known_variance, replicates=40_000, rng=1)
    difference = np.arange(-200, 400)
    # The two sums are Poisson plus binomial, so their difference's distribution is exact.
    yeses = np.convolve(
        stats.binom.pmf(np.arange(501), 500, 0.3), stats.binom.pmf(np.arange(501), 500, 0.9)
    )
    chance = stats.skellam.pmf(difference[:, None] - np.arange(-500, 501), 1000, 1000) @ yeses
    error = np.sqrt(4.3 * 500)
    power = chance[abs(difference) > stats.norm.isf(0.025) * error].sum()
    coverage = chance[abs(difference - 100) <= error].sum()
    assert (row["method"], row["truth"]) == ("known_variance", pytest.approx(0.2))
    assert abs(row["bias"]) < Z * row["bias_error"]
    assert row["bias_error"] == pytest.approx(np.sqrt(4.3 / 500 / 40_000), rel=0.02)
    assert row["mse"] == pytest.approx(4.3 / 500, abs=Z * row["mse_error"])
    assert row["power"] == pytest.approx(power, abs=monte_carlo(power, 40_000))
    assert row["coverage"] == pytest.approx(coverage, abs=monte_carlo(coverage, 40_000))


def test_workers_and_executors_give_identical_results():
    def run(**where):
        return list(
            ic.sweep(
                DESIGN, [200, 1000], statistic={"ours": OURS}, replicates=150_000, rng=1, **where
            )
        )

    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert run() == run(workers=3) == run(executor=pool)


def test_a_row_s_seed_draws_its_surveys():
    row = ic.sweep(DESIGN, [200, 1000], statistic=known_variance, replicates=500, rng=1)[1]
    estimates = known_variance(DESIGN.draw_batch(1000, replicates=500, rng=row["seed"]))["estimate"]
    assert row["bias"] == pytest.approx(estimates.mean() - 0.2)


def test_a_long_study_comes_in_parts():
    sizes = []

    def record(batch):
        sizes.append(len(batch))
        return {"estimate": np.zeros(len(batch))}

    (row,) = ic.sweep(DESIGN, 1000, statistic=record, replicates=1_000_001, rng=1)
    assert sum(sizes) == 1_000_001
    assert max(sizes) < 150_000
    assert (row["power"], row["coverage"]) == (None, None)


def test_replicates_without_a_result_are_counted():
    def sometimes(batch):
        missing = np.where(np.arange(len(batch)) % 4 == 0, np.nan, 0)
        return {"estimate": missing + 0.2, "pvalue": missing}

    (row,) = ic.sweep(DESIGN, 1000, statistic=sometimes, replicates=400, rng=1)
    assert (row["no_estimate"], row["undefined"], row["power"]) == (100, 100, 0.75)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_exception_arrives_with_its_traceback(workers):
    def broken(batch):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        ic.sweep(DESIGN, 1000, statistic=broken, workers=workers)
    assert "in broken" in "".join(traceback.format_exception(caught.value))


def test_an_exception_in_another_process_arrives_with_its_traceback():
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,
        pytest.raises(AttributeError) as caught,
    ):
        ic.sweep(DESIGN, 1000, statistic=methodcaller("no_such_method"), executor=pool)
    assert "_tally_chunks" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.zeros(10), "must return a dict"),
        ({"estimate": np.zeros(9)}, r"10 surveys, but its 'estimate' has the shape \(9,\)"),
        ({"estimate": 0.2}, r"shape \(\)"),
        ({"estimate": np.zeros(10), "p": np.zeros(10)}, "the keys"),
        ({"estimate": np.zeros(10), "low": np.zeros(10)}, "both 'low' and 'high'"),
        ({"estimate": np.full(10, np.nan)}, "no finite estimate"),
    ],
)
def test_a_result_of_the_wrong_shape_is_refused(result, message):
    with pytest.raises(ic.InputError, match=message):
        ic.sweep(DESIGN, 1000, statistic=lambda batch: result, replicates=10)


def test_options_of_our_own_methods_are_refused():
    with pytest.raises(ic.InputError, match="method= does not apply"):
        ic.sweep(DESIGN, 1000, statistic=OURS, method="t")
