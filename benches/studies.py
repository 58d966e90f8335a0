"""Times simulation studies against their baselines, on one core and with set-up included."""

import functools
import itertools
import json
import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

import baselines
import itemcount as ic
import numpy as np
import pandas as pd
import peers
from common import duration, long_tail, markdown, ratio, seconds
from itemcount import _core
from itemcount._model.paired import joint_distribution_of
from scipy import stats

TESTS, SLOW_TESTS, FITS, USUAL = 200_000, 50_000, 10_000, (0.1, 0.2)
RNG = np.random.default_rng(1)
OURS, THEIRS = slice(1), slice(1, None)
ONE = {"rng": 1, "workers": 1}


def ours(frozen):
    return ic.Design.classic(0, frozen).neutral[1]


def overdispersed(mean):
    return stats.nbinom(2, 2 / (2 + mean))


# Each function below takes the settings of one cell. It returns a call of the package, followed by
# the calls of its baselines. The package's call includes building the design.


def restricted_classic(neutrals, p, n, replicates=TESTS):
    questions = list(map(ours, neutrals))
    means = [question.mean for question in questions]
    return (
        lambda: ic.simulate_power(
            ic.Design.classic(p, questions),
            4 * n,
            method="restricted",
            replicates=replicates,
            **ONE,
        ),
        lambda: baselines.numpy_classic_restricted(RNG, means, p, n, replicates),
    )


def restricted_shared(neutrals, p, n, replicates=TESTS):
    question = ours(neutrals[0])
    return (
        lambda: ic.simulate_power(
            ic.Design.shared(p, question), 2 * n, method="restricted", replicates=replicates, **ONE
        ),
        lambda: baselines.numpy_shared_restricted(RNG, neutrals[0], p, n, replicates),
    )


def welch(neutrals, p, n, replicates=TESTS):
    question = ours(neutrals[0])
    return (
        lambda: ic.simulate_power(
            ic.Design.classic(p, question), 4 * n, replicates=replicates, **ONE
        ),
        lambda: baselines.numpy_classic_welch(RNG, neutrals[0], p, n, replicates),
    )


def global_fit(neutrals, p, n, replicates=FITS, **options):
    question = ours(neutrals[0])
    return (
        lambda: ic.simulate_estimates(
            ic.Design.shared(p, question), 2 * n, replicates=replicates, **ONE, **options
        ),
        lambda: baselines.numba_shared_em(RNG, question.mean, p, n, replicates, 1e-6),
    )


def against_newton(neutrals, p, n, replicates=FITS):
    mean = float(neutrals[0].mean())
    our_call, _ = global_fit(neutrals, p, n, replicates)
    return our_call, lambda: baselines.numba_shared_newton(RNG, mean, p, n, replicates)


def plain_em(*cell):
    return global_fit(*cell, algorithm="em", tolerance=1e-6, max_iterations=10_000)


def double(means, correlation, n, replicates=SLOW_TESTS):
    pair = ic.Paired(*map(ic.Poisson, means), correlation=correlation)
    joint = joint_distribution_of(pair).probabilities
    return (
        lambda: ic.simulate_power(
            ic.Design.double(USUAL, pair), 4 * n, replicates=replicates, **ONE
        ),
        lambda: baselines.numpy_double_power(RNG, joint, USUAL, n, replicates),
    )


def clustered(mean, clusters, size, icc, replicates=FITS, randomise="balanced"):
    fieldwork = {"cluster_size": size, "icc": icc, "neutral_icc": icc, "randomise": randomise}
    frozen, cell = stats.poisson(mean), (USUAL, clusters, size, icc, replicates)
    loop, sums = {
        "balanced": (baselines.numba_clustered_power, baselines.numpy_clustered_power),
        "people": (baselines.numba_coin_power, baselines.numpy_coin_power),
    }[randomise]
    return (
        lambda: ic.simulate_power(
            ic.Design.classic(USUAL, ic.Poisson(mean)),
            2 * clusters * size,
            fieldwork=ic.Fieldwork(**fieldwork),
            replicates=replicates,
            **ONE,
        ),
        lambda: loop(RNG, frozen, *cell),
        lambda: sums(RNG, mean, *cell),
    )


def clustered_by_coin(*cell):
    return clustered(*cell, randomise="people")


def restricted_ml(neutrals, p, n, replicates=SLOW_TESTS):
    question, options = ours(neutrals[0]), {"method": "restricted", "estimator": "ml"}
    return (
        lambda: ic.simulate_power(
            ic.Design.classic(p, question), 4 * n, replicates=replicates, **options, **ONE
        ),
        lambda: peers.numpy_restricted_ml(RNG, neutrals[0], p, n, replicates),
    )


def paper_cells():
    """The settings of the paper's simulations of the shared Poisson design's estimates."""
    with resources.as_file(resources.files("itemcount._paper") / "tables.csv") as path:
        table = pd.read_csv(path)
    is_chosen = (table["design"] == "shared") & table["quantity"].str.startswith("mse")
    settings = table[is_chosen & table["r"].isna()].drop_duplicates(list(table.columns[2:9]))
    for row in settings.itertuples():
        yield [stats.poisson(row.lambda1)], (row.pi1, row.pi2), row.n_per_population


def other_cells(make=stats.poisson):
    return [
        ([make(mean)] * 2, USUAL, n)
        for mean, n in itertools.product((0.3, 1.5, 4, 10), (50, 700, 5000))
    ]


def races():
    """Each study with its cells and its replicates."""
    poisson, dispersed = other_cells(), other_cells(overdispersed)
    pairs = [
        (*pair, n)
        for pair in (((0.5, 1), 0.2), ((2, 2), 0.5), ((3, 6), 0))
        for n in (50, 700, 5000)
    ]
    fields = [
        (mean, *sizes, icc)
        for mean, icc in ((0.5, 0.02), (3, 0.1))
        for sizes in ((15, 10), (200, 6), (50, 20), (30, 50), (12, 100))
    ]
    return {
        "Test (2)": (restricted_classic, poisson, TESTS),
        "Test (2), with 10,000 replicates": (
            restricted_classic,
            [(*cell, FITS) for cell in poisson],
            FITS,
        ),
        "Test (7)": (restricted_shared, poisson + dispersed, TESTS),
        "Default test": (welch, poisson, TESTS),
        "Test (15) with ML": (restricted_ml, dispersed, SLOW_TESTS),
        "Double design": (double, pairs, SLOW_TESTS),
        "Clusters, split evenly": (clustered, fields, FITS),
        "Clusters, by a coin": (clustered_by_coin, fields, FITS),
        "Global ML": (against_newton, poisson, FITS),
        "Global ML, against the paper's EM": (global_fit, list(paper_cells())[::2], FITS),
        "Plain EM": (plain_em, poisson, FITS),
    }


def times(side):
    """The time for one replicate in each cell of each study.

    `side` is `OURS` for the package, or `THEIRS` for the fastest baseline.
    """
    return [
        [min(seconds(call, 0.03) for call in study(*cell)[side]) / replicates for cell in cells]
        for study, cells, replicates in races().values()
    ]


def with_vectors(bits):
    """The package's times, from a process whose vectors are at most `bits` wide."""
    script = "import json, studies; print(json.dumps(studies.times(studies.OURS)))"
    narrowed = os.environ | {"ITEMCOUNT_VECTOR_BITS": str(bits)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=narrowed, cwd=Path(__file__).parent
    )
    return json.loads(printed)


def against_baselines():
    widths = {256: "AVX2", 512: "AVX-512", 128: "128 bits"}
    widths = {bits: name for bits, name in widths.items() if bits <= _core.vector_bits()}
    # A shared machine's speed drifts, so the sides take turns, and each cell keeps its best time.
    rounds = [[times(THEIRS), *map(with_vectors, widths)] for _ in range(2)]
    rows = []
    for index, name in enumerate(races()):
        theirs, *by_width = np.min([[side[index] for side in sides] for sides in rounds], axis=0)
        gains = np.divide(theirs, by_width)
        means = map(ratio, stats.gmean(gains, axis=1))
        rows.append([name, duration(stats.gmean(by_width[0])), ratio(gains[0].min()), *means])
    header = ["Study", "A replicate", "Least", *widths.values()]
    markdown("Speed-up by the width of the vectors", header, rows)


def costs_of_fits():
    """The cost of a study of estimates, as a multiple of the same study of Poisson answers."""
    both, sizes, means = (ic.Design.shared, ic.Design.classic), (50, 700, 5000), (0.8, 2)

    def cost(make, n, question, cap=None):
        design, fieldwork = make(USUAL, question), ic.Fieldwork(top_code=cap)
        total = n * (2 if design.is_shared else 4)
        options = {"fieldwork": fieldwork, "replicates": FITS, **ONE}
        return seconds(lambda: ic.simulate_estimates(design, total, **options), 0.03)

    def row(name, question, is_capped=False):
        multiples = [
            cost(make, n, question(mean), int(mean + 3) if is_capped else None)
            / cost(make, n, ic.Poisson(mean))
            # A cap needs control groups.
            for make, n, mean in itertools.product(both[is_capped:], sizes, means)
        ]
        return name, f"{stats.gmean(multiples):.1f}", f"{max(multiples):.1f}"

    def negative_binomial(mean):
        return ic.NegativeBinomial(mean, 1.6 * mean)

    rows = [
        ("Negative binomial", negative_binomial),
        ("Binomial", lambda mean: ic.Binomial(4, mean / 4)),
        ("Beta-binomial", lambda mean: ic.BetaBinomial(4, mean / 4, correlation=0.1)),
        ("Poisson under a cap", ic.Poisson, True),
        ("Negative binomial under a cap", negative_binomial, True),
    ]
    markdown("Cost over Poisson", ["Family", "Mean", "Most"], itertools.starmap(row, rows))


def costs_of_fieldwork():
    """The time for each person of each replicate."""
    question, clusters = ic.Poisson(2), {"cluster_size": 20, "icc": 0.05}
    classic = ic.Design.classic(USUAL, question)

    def row(name, design, method="corrected", **settings):
        def cost(people, replicates):
            options = {"fieldwork": ic.Fieldwork(**settings), "replicates": replicates, **ONE}
            study = functools.partial(ic.simulate_power, design, people, method=method, **options)
            return duration(seconds(study, 0.03) / people / replicates)

        return name, *itertools.starmap(cost, sizes)

    sizes = ((2400, 5000), (2400, 1000), (24_000, 1000), (240_000, 200))
    rows = [
        row("Clusters, split evenly", classic, **clusters, randomise="balanced"),
        row("Clusters, by a coin", classic, **clusters),
        row("Weights alone", classic, weight_cv=0.5),
        row(
            "Clusters, weights, non-response", classic, **clusters, weight_cv=0.5, response_rate=0.7
        ),
        row(
            "Clusters, double design",
            ic.Design.double(USUAL, ic.Paired(question, question)),
            **clusters,
        ),
        row(
            "Clusters, homogeneity of 5",
            ic.Design.classic([0.2] * 5, question),
            "homogeneity",
            **clusters,
        ),
    ]
    header = ["People × replicates", *(f"{people:,} × {count:,}" for people, count in sizes)]
    markdown("Our time for a person", header, rows)


def extremes():
    usual, (name, tail) = [stats.poisson(2)] * 2, long_tail()
    cases = {
        "1,000 replicates": (usual, USUAL, 500, 1000),
        "Groups of 10": (usual, USUAL, 10),
        "Groups of 10 million": (usual, USUAL, 10**7),
        "Neutral mean of 100": ([stats.poisson(100)] * 2, USUAL, 500),
        name.capitalize(): ([tail], USUAL, 500),
    }

    @np.errstate(all="ignore")  # the baselines divide by zero in tiny groups
    def speed_up(study, cell):
        if cell[0][0] is tail and study not in (restricted_shared, welch):
            return ""
        fits = study is against_newton
        our_time, baseline_time = (
            seconds(call) for call in study(*cell, *[2000] * (fits and len(cell) == 3))
        )
        return ratio(baseline_time / our_time)

    studies = (restricted_classic, restricted_shared, welch, against_newton)
    header = ["Case", "Test (2)", "Test (7)", "Default", "Global ML"]
    markdown(
        "Extreme cases",
        header,
        ([name, *(speed_up(study, cell) for study in studies)] for name, cell in cases.items()),
    )


def other_paths():
    poisson, negbin, n = stats.poisson(2), overdispersed(2), 500

    def run(function, make, frozen, **options):
        design = make(USUAL, frozen)
        return lambda count: function(
            design, n * (2 if design.is_shared else 4), replicates=count, **ONE, **options
        )

    classic, shared, power, estimates = (
        ic.Design.classic,
        ic.Design.shared,
        ic.simulate_power,
        ic.simulate_estimates,
    )
    rows = [
        (
            "Negative binomial ML, shared",
            run(estimates, shared, negbin),
            "L-BFGS-B",
            peers.scipy_shared_fit,
            negbin,
            200,
        ),
        (
            "Poisson ML, classic",
            run(estimates, classic, poisson),
            "L-BFGS-B",
            peers.scipy_classic_fit,
            poisson,
            200,
        ),
        (
            "Likelihood-ratio test, shared",
            run(power, shared, poisson, method="likelihood-ratio"),
            "L-BFGS-B",
            peers.scipy_likelihood_ratio,
            poisson,
            200,
        ),
        (
            "Student's test",
            run(power, shared, poisson),
            "NumPy, each respondent",
            peers.per_respondent,
            2,
            2000,
        ),
        (
            "Student's test",
            run(power, shared, poisson),
            "`scipy.stats.power`",
            peers.scipy_power,
            2,
            2000,
        ),
    ]

    def row(name, our_call, other_name, other, neutral, count):
        our_time, peer_time = (
            seconds(lambda: our_call(FITS)) / FITS,
            seconds(lambda: other(RNG, neutral, USUAL, n, count)) / count,
        )
        return (
            name,
            duration(our_time),
            other_name,
            duration(peer_time),
            ratio(peer_time / our_time),
        )

    markdown(
        "Other paths, for a replicate with groups of 500",
        ["Study", "Ours", "Peer", "Its time", "Speed-up"],
        (row(*r) for r in rows),
    )


def scaling():
    design = ic.Design.classic(USUAL, ic.Poisson(2))
    designs = [ic.Design.shared((0.1, p), ic.Poisson(2)) for p in np.linspace(0.1, 0.5, 20)]
    work = {
        "Default test, 10⁷ replicates": lambda w: ic.simulate_power(
            design, 2000, replicates=10**7, workers=w
        ),
        "Global ML, 10⁵ replicates": lambda w: ic.simulate_estimates(
            design, 2000, replicates=10**5, workers=w
        ),
        "Sweep of 1,000 cells, 10⁴ replicates each": lambda w: ic.sweep(
            designs, range(200, 5200, 100), workers=w, progress=False
        ),
    }
    rows = (
        (name, *(seconds(lambda w=w, call=call: call(w), 1.5) for w in (1, 2)))
        for name, call in work.items()
    )
    markdown(
        "Two workers",
        ["Study", "One", "Two", "Speed-up"],
        ([name, duration(a), duration(b), f"{a / b:.2f}x"] for name, a, b in rows),
    )

    def peak(arguments, replicates):
        script = (
            f"import itemcount as ic; design = ic.Design.shared({USUAL}, ic.Poisson(2)); "
            f"ic.simulate_power(design, {arguments}, replicates={replicates}); "
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return f"{int(subprocess.check_output([sys.executable, '-c', script])) / 1000:.0f} MB"

    surveys = {
        "Groups of 500": ("1000", 10**9),
        "Groups of 10 million": ("2 * 10**7", 10**9),
        "1,000 people in clusters": (
            "1000, fieldwork=ic.Fieldwork(cluster_size=20, icc=0.05)",
            10**7,
        ),
    }
    if sys.platform == "linux":
        rows = (
            [name, peak(given, 10**4), peak(given, 10**6), f"{peak(given, most)} at {most:,}"]
            for name, (given, most) in surveys.items()
        )
        markdown(
            "Peak memory of the whole process", ["Survey", "10⁴ replicates", "10⁶", "More"], rows
        )


SECTIONS = (against_baselines, costs_of_fits, costs_of_fieldwork, extremes, other_paths, scaling)
