"""The replication loops: that they measure the analysis, repeat exactly, and can be stopped."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import itemcount as ic
import numpy as np
import pytest
from itemcount._analysis.t_distribution import t_critical
from pytest import approx
from scipy import stats
from support import FALSE_ALARM, monte_carlo

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

SKEWED = ic.NegativeBinomial(1, 4)
CLASSIC = ic.Design.classic((0.1, 0.6), [SKEWED, ic.Poisson(1)], treatment_share=3)
SHARED = ic.Design.shared(
    (0.1, 0.4, 0.3), ic.Poisson(1), treatment_share=(1, 2, 1), control_share=1
)


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (CLASSIC, {}),
        (CLASSIC, {"method": "t", "alternative": "greater", "alpha": 0.1}),
        (CLASSIC, {"method": "restricted", "family": "poisson"}),
        (CLASSIC, {"method": "restricted", "family": ("negbin", "poisson")}),
        (CLASSIC, {"method": "restricted", "family": "negbin", "estimator": "ml"}),
        (CLASSIC, {"method": "likelihood-ratio", "family": "negbin"}),
        (CLASSIC, {"method": "homogeneity"}),
        (SHARED, {"population": 1, "baseline": 3, "alternative": "less"}),
        (SHARED, {"method": "restricted"}),
        (SHARED, {"method": "likelihood-ratio", "family": "poisson"}),
        (SHARED, {"method": "homogeneity"}),
    ],
)
def test_simulated_power_is_that_of_analysing_surveys_one_by_one(design, options):
    study = ic.simulate_power(design, 100, replicates=20_000, rng=1, **options)
    options, rng, pvalues = dict(options), np.random.default_rng(2), []
    alpha = options.pop("alpha", 0.05)
    for _ in range(2000):
        survey = design.draw(100, rng=rng)
        try:
            several = options.get("method") == "homogeneity"
            pvalues.append(
                (ic.homogeneity(survey) if several else ic.compare(survey, **options)).pvalue
            )
        except ic.InputError:
            pvalues.append(np.nan)
    for rate, wanted in [
        (np.less(pvalues, alpha), study.power),
        (np.isnan(pvalues), study.undefined / 20_000),
    ]:
        assert rate.mean() == approx(
            wanted, abs=monte_carlo(max(wanted, 0.005), 1 / (1 / 2000 + 1 / 20_000))
        )


@pytest.mark.parametrize(
    "options", [{}, {"family": "negbin"}, {"algorithm": "em", "tolerance": 1e-3}]
)
def test_simulated_estimates_are_those_of_fit(options):
    options, rng = {"family": "poisson"} | options, np.random.default_rng(3)
    study = ic.simulate_estimates(
        SHARED, 300, replicates=5001, rng=4, keep_estimates=True, **options
    )
    direct = [ic.fit(SHARED.draw(300, rng=rng), **options).prevalence[2] for _ in range(1500)]
    accuracy = study.ml.prevalence[2]
    assert stats.ks_2samp(accuracy.estimates, direct, method="asymp").pvalue > FALSE_ALARM
    errors = accuracy.estimates - 0.4
    assert (accuracy.bias, accuracy.mse) == approx((errors.mean(), np.mean(errors**2)))
    assert accuracy.mse_error == approx(np.std(errors**2) / np.sqrt(5001))
    assert study.ml.difference.estimates == approx(
        accuracy.estimates - study.ml.prevalence[1].estimates
    )
    assert study.moments.difference.bias == approx(study.moments.difference.estimates.mean() - 0.3)


def test_coverage_is_one_minus_the_size():
    design = ic.Design.classic((0.2, 0.2), [SKEWED, ic.Poisson(1)], treatment_share=3)
    study = ic.simulate_estimates(
        design, 200, algorithm=None, replicates=50_000, rng=5
    ).moments.difference
    assert study.coverage == approx(
        1 - ic.simulate_power(design, 200, replicates=50_000, rng=5).power
    )


def test_no_replicate_goes_uncounted():
    design = ic.Design.shared((0, 0), ic.Poisson(0.1))
    constant = (stats.poisson(0.1).pmf(range(9)) ** 2).sum() ** 2
    undefined = ic.simulate_power(design, 4, rng=1).undefined
    assert undefined / 1e5 == approx(constant, abs=monte_carlo(constant, 1e5))
    study = ic.simulate_estimates(
        SHARED, 300, algorithm="em", max_iterations=2, replicates=99, rng=1
    )
    assert study.ml.difference.not_converged == 99
    assert "99 replicates reached the limit" in str(study)


@pytest.mark.parametrize("least_df", [1, 9, 200, 10**6])
def test_critical_values_are_scipys(least_df):
    reach, series = t_critical(0.05, 0, least_df)
    df = least_df * np.array([1, 1.7, 4, 30])
    wanted = stats.t.isf(0.025, df)
    assert np.polynomial.chebyshev.chebval(2 / (df * reach) - 1, series) == approx(wanted, rel=1e-8)


@pytest.mark.parametrize(("control", "treatment"), [(100, 100), (100, 400), (800, 200)])
@pytest.mark.parametrize("other", [None, ic.Poisson(1)])
def test_the_default_test_holds_its_size_with_a_long_tail(long_tail, control, treatment, other):
    visits = ic.Empirical(long_tail)
    design = ic.Design.classic(
        0.1, [visits, other or visits], control_share=control, treatment_share=treatment
    )
    assert (
        0.04
        < ic.simulate_power(design, 2 * (control + treatment), replicates=400_000, rng=6).power
        < 0.06
    )


def studies(**where):
    designs = {"classic": CLASSIC, "shared": SHARED}
    estimates = ic.simulate_estimates(
        SHARED, 400, replicates=20_003, rng=7, keep_estimates=True, **where
    )
    return (
        ic.simulate_power(CLASSIC, 4000, replicates=1_500_001, rng=7, **where),
        ic.simulate_estimates(
            CLASSIC, 400, algorithm="em", tolerance=1e-2, replicates=3000, rng=7, **where
        ),
        estimates,
        estimates.ml.difference.estimates.tolist(),
        ic.sweep(designs, range(100, 400), replicates=200, rng=7, **where),
    )


@pytest.fixture(scope="module")
def on_one_worker():
    return studies(workers=1)


@pytest.mark.parametrize("workers", [2, 7])
def test_workers_change_nothing(workers, on_one_worker):
    assert studies(workers=workers) == on_one_worker


def test_a_process_pool_changes_nothing(on_one_worker):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert studies(executor=pool) == on_one_worker


def kill_once(pid):
    """A progress function that kills a worker while there is still work to do."""
    killed = []

    def progress(done, total):
        if not killed and done < total / 2:
            killed.append(os.kill(pid(), signal.SIGKILL))

    return progress, killed


LONG = {"design": CLASSIC, "n_total": 4000, "replicates": 20_000_000, "rng": 8}


@posix
def test_a_pool_that_loses_a_worker_changes_nothing():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        progress, killed = kill_once(lambda: next(iter(pool._processes)))
        with pytest.warns(UserWarning, match="lost a worker"):
            study = ic.simulate_power(**LONG, executor=pool, progress=progress)
    assert killed
    assert study == ic.simulate_power(**LONG)


def test_a_task_that_fails_once_is_sent_again():
    class Unreliable(ThreadPoolExecutor):
        failed = False

        def submit(self, *arguments):
            if self.failed:
                return super().submit(*arguments)
            self.failed = True
            return super().submit(int, "lost")

    with Unreliable(1) as pool:
        assert ic.simulate_power(CLASSIC, 400, rng=1, executor=pool) == ic.simulate_power(
            CLASSIC, 400, rng=1
        )


@posix
def test_a_dask_cluster_that_loses_a_worker_changes_nothing(on_one_worker):
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        assert studies(executor=client.get_executor()) == on_one_worker
        victim = next(iter(client.run(os.getpid).values()))
        progress, killed = kill_once(lambda: victim)
        study = ic.simulate_power(**LONG, executor=client.get_executor(), progress=progress)
    assert killed
    assert study == ic.simulate_power(**LONG)


def test_a_result_records_the_seed_that_repeats_it():
    for rng in (None, np.random.default_rng(9)):
        first = ic.simulate_power(CLASSIC, 400, replicates=5000, rng=rng)
        assert ic.simulate_power(CLASSIC, 400, replicates=5000, rng=first.seed) == first
    assert first.power == ic.simulate_power(CLASSIC, 400, replicates=5000, rng=9).power
    row = ic.sweep([CLASSIC, SHARED], [200, 400], method=["t", "restricted"], rng=9)[-1]
    assert (
        row["power"]
        == ic.simulate_power(
            SHARED, 400, method="restricted", replicates=10_000, rng=row["seed"]
        ).power
    )


def test_a_sweep_of_estimates_is_tidy():
    table = ic.sweep(SHARED, [200, 400], study="estimates", replicates=300, rng=1)
    assert len(table) == 2 * 2 * 4
    assert {"estimator", "quantity", "mse", "coverage", "seed"} < set(table.columns)


def test_threads_do_not_disturb_each_other():
    survey = CLASSIC.draw(2000, rng=1)

    def work(seed):
        return (
            ic.simulate_power(CLASSIC, 400, rng=seed % 2),
            ic.fit(survey, family="negbin"),
            ic.compare(survey),
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == [work(0), work(1)] * 12


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_use_works():
    before = ic.simulate_power(CLASSIC, 400, rng=1, workers=2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(ic.simulate_power, CLASSIC, 400, rng=1, workers=2).result(60) == before


def test_other_threads_run_during_a_study():
    ticks, stop = [], threading.Event()

    def progress(done, total):
        ticks.append(done)
        if stop.is_set():
            raise TimeoutError

    threading.Timer(0.2, stop.set).start()
    with pytest.raises(TimeoutError):
        ic.simulate_power(CLASSIC, 400, replicates=10**12, progress=progress)
    assert ticks == sorted(ticks)


@posix
@pytest.mark.parametrize(
    "endless",
    [
        "ic.simulate_power(design, 400, replicates=10**12)",
        "ic.simulate_estimates(design, 400, algorithm='em', tolerance=0, max_iterations=10**9)",
        "ic.fit(design.draw(400), family='negbin', algorithm='em', tolerance=0, "
        "max_iterations=10**9)",
    ],
)
def test_ctrl_c_stops_endless_work(endless):
    script = (
        "import itemcount as ic; design = ic.Design.shared((.1, .2), ic.Poisson(2)); "
        f"print(flush=True); {endless}"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        try:
            assert "KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("shares", [(1, 4), (4, 1)])
@pytest.mark.parametrize("neutral", [ic.Poisson(0.5), ic.NegativeBinomial(2, 20)], ids=str)
def test_the_shared_designs_default_covers_and_holds_its_size(neutral, shares):
    count = 200_000
    apart = ic.Design.shared((0, 0.2), neutral, treatment_share=shares)
    study = ic.simulate_estimates(apart, 500, algorithm=None, replicates=count, rng=1)
    assert study.moments.difference.coverage == approx(0.95, abs=0.01 + monte_carlo(0.95, count))
    alike = ic.Design.shared((0.1, 0.1), neutral, treatment_share=shares)
    for alternative in ("two-sided", "less", "greater"):
        size = ic.simulate_power(alike, 500, alternative=alternative, replicates=count, rng=1).power
        assert size == approx(0.05, abs=0.01 + monte_carlo(0.05, count))


@pytest.mark.parametrize("shares", [(1, 4), (4, 1)])
def test_homogeneity_holds_its_size_with_a_long_tail(shares):
    neutral = [ic.NegativeBinomial(3, 30), ic.Poisson(1), ic.Poisson(1)]
    design = ic.Design.classic(0.1, neutral, treatment_share=shares[0], control_share=shares[1])
    size = ic.simulate_power(design, 1500, method="homogeneity", replicates=200_000, rng=1).power
    assert size == approx(0.05, abs=0.005 + monte_carlo(0.05, 200_000))
