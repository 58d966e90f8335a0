"""Simulation beside its baselines: one worker against one core, set-up included."""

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


# Each study takes its cell and gives our call and its baselines'. The design is built inside ours.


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
    own, _ = global_fit(neutrals, p, n, replicates)
    return own, lambda: baselines.numba_shared_newton(RNG, mean, p, n, replicates)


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


def sample(neutrals, p, n, replicates=TESTS):
    frozen, question = neutrals[0], ours(neutrals[0])
    numpy = RNG.poisson if frozen.dist.name == "poisson" else RNG.negative_binomial
    return lambda: question.sample(replicates, rng=RNG), lambda: numpy(*frozen.args, replicates)


def paper_cells(design, quantities, negbin=False):
    with resources.as_file(resources.files("itemcount._paper") / "tables.csv") as path:
        table = pd.read_csv(path)
    table = table[
        (table["design"] == design)
        & table["quantity"].str.startswith(quantities)
        & (table["r"].notna() == negbin)
    ]
    for row in table.drop_duplicates(list(table.columns[2:9])).itertuples():
        neutrals = (
            [stats.nbinom(row.r, 1 - row.p)]
            if negbin
            else [stats.poisson(row.lambda1), stats.poisson(row.lambda2)]
        )
        yield (
            neutrals,
            (row.pi1, row.pi2),
            row.n_per_population // (2 if design == "classic" else 1),
        )


def other_cells(make=stats.poisson):
    return [
        ([make(mean)] * 2, USUAL, n)
        for mean, n in itertools.product((0.3, 1.5, 4, 10), (50, 700, 5000))
    ]


def races():
    """Each study with its cells and its replicates."""
    classic, shared = (list(paper_cells(design, "rejection")) for design in ("classic", "shared"))
    negbin, fits = (
        list(paper_cells("shared", "rejection", True)),
        list(paper_cells("shared", "mse")),
    )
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
        "Test (2), the paper's cells": (restricted_classic, classic, TESTS),
        "Test (2)": (restricted_classic, poisson, TESTS),
        "Test (7), the paper's cells": (restricted_shared, shared + negbin, TESTS),
        "Test (7)": (restricted_shared, poisson + dispersed, TESTS),
        "Default test, the paper's cells": (welch, classic, TESTS),
        "Default test": (welch, poisson, TESTS),
        "Test (15) with ML": (restricted_ml, dispersed, SLOW_TESTS),
        "Double design": (double, pairs, SLOW_TESTS),
        "Clusters, split evenly": (clustered, fields, FITS),
        "Clusters, by a coin": (clustered_by_coin, fields, FITS),
        "Global ML, the paper's cells": (against_newton, fits, FITS),
        "Global ML": (against_newton, poisson, FITS),
        "Global ML, against the paper's EM": (global_fit, fits, FITS),
        "Plain EM, the paper's cells": (plain_em, fits, FITS),
        "Plain EM": (plain_em, poisson, FITS),
        "`.sample`": (sample, poisson[::3] + dispersed[::3], TESTS),
    }


def times(side):
    """For each race and cell, a replicate's time: `OURS`, or the best of `THEIRS`."""
    return [
        [min(seconds(call, 0.03) for call in study(*cell)[side]) / replicates for cell in cells]
        for study, cells, replicates in races().values()
    ]


def with_vectors(bits):
    """Our times, from a process that uses no wider vectors."""
    script = "import json, studies; print(json.dumps(studies.times(studies.OURS)))"
    narrowed = os.environ | {"ITEMCOUNT_VECTOR_BITS": str(bits)}
    found = subprocess.check_output(
        [sys.executable, "-c", script], env=narrowed, cwd=Path(__file__).parent
    )
    return json.loads(found)


def against_baselines():
    # A shared machine's speed drifts, so the sides take turns, and each cell keeps its best time.
    rounds = [[times(THEIRS), *map(with_vectors, (512, 256, 128))] for _ in range(3)]
    rows = []
    for index, name in enumerate(races()):
        theirs, *own = np.min([[side[index] for side in sides] for sides in rounds], axis=0)
        gains = np.divide(theirs, own)
        means = [f"**{ratio(gain)}**" for gain in stats.gmean(gains, axis=1)]
        rows.append([name, duration(stats.gmean(own[0])), ratio(gains[0].min()), *means])
    header = ["Study", "A replicate", "Least", "AVX-512", "AVX2", "128 bits"]
    markdown("Speed-up by the width of the vectors", header, rows)


def against_poisson():
    """The negative binomial's cost, as a multiple of that of the same study of Poisson answers."""

    def cost(make, frozen, n, **options):
        design, simulate = (
            make(USUAL, frozen),
            ic.simulate_power if options else ic.simulate_estimates,
        )
        total = n * (2 if design.is_shared else 4)
        return seconds(lambda: simulate(design, total, replicates=FITS, **ONE, **options), 0.03)

    def row(name, make, **options):
        multiples = [
            cost(make, dispersed[0], n, **options) / cost(make, poisson[0], n, **options)
            for (poisson, _, n), (dispersed, _, _) in zip(
                other_cells(), other_cells(overdispersed), strict=True
            )
        ]
        small = multiples[::3]
        large = [multiple for index, multiple in enumerate(multiples) if index % 3]
        return name, *(f"{stats.gmean(own):.1f}" for own in (multiples, small, large))

    rows = (
        row(f"{study}, {make.__name__}", make, **options)
        for study, options in (("ML", {}), ("Likelihood ratio", {"method": "likelihood-ratio"}))
        for make in (ic.Design.shared, ic.Design.classic)
    )
    markdown(
        "Negative binomial over Poisson", ["Study", "All cells", "Groups of 50", "Larger"], rows
    )


def extremes():
    usual, (name, tail) = [stats.poisson(2)] * 2, long_tail()
    cases = {
        "1,000 replicates": (usual, USUAL, 500, 1000),
        "Groups of 10": (usual, USUAL, 10),
        "Groups of 10 million": (usual, USUAL, 10**7),
        "10 million, 1,000 replicates": (usual, USUAL, 10**7, 1000),
        "Neutral mean of 100": ([stats.poisson(100)] * 2, USUAL, 500),
        name.capitalize(): ([tail], USUAL, 500),
    }

    @np.errstate(all="ignore")  # the baselines divide by zero in tiny groups
    def speed_up(study, cell):
        if cell[0][0] is tail and study not in (restricted_shared, welch):
            return ""
        fits = study in (global_fit, plain_em)
        own, other = (seconds(call) for call in study(*cell, *[2000] * (fits and len(cell) == 3)))
        return ratio(other / own)

    studies = (restricted_classic, restricted_shared, welch, global_fit, plain_em, sample)
    header = ["Case", "Test (2)", "Test (7)", "Default", "Global ML", "EM", "`.sample`"]
    markdown(
        "Extreme cases",
        header,
        ([name, *(speed_up(study, cell) for study in studies)] for name, cell in cases.items()),
    )


def by_group_size():
    sizes, usual = (50, 500, 5000, 10**7), [stats.poisson(2)] * 2
    studies = [
        ("Test (2)", restricted_classic, TESTS),
        ("Test (7)", restricted_shared, TESTS),
        ("Global ML", global_fit, FITS),
    ]
    rows = (
        [name, *(duration(seconds(study(usual, USUAL, n)[0]) / count) for n in sizes)]
        for name, study, count in studies
    )
    markdown("Our time for a replicate", ["Groups of", *(f"{n:,}" for n in sizes)], rows)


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

    def row(name, own, other_name, other, neutral, count):
        mine, theirs = (
            seconds(lambda: own(FITS)) / FITS,
            seconds(lambda: other(RNG, neutral, USUAL, n, count)) / count,
        )
        return name, duration(mine), other_name, duration(theirs), ratio(theirs / mine)

    markdown(
        "Other paths, for a replicate with groups of 500",
        ["Study", "Ours", "Peer", "Its time", "Speed-up"],
        (row(*r) for r in rows),
    )


def other_studies():
    question, items = ic.Poisson(2), ic.Binomial(4, 0.4)
    classic, clusters = ic.Design.classic(USUAL, question), {"cluster_size": 20, "icc": 0.05}

    def power(design=classic, method="corrected", **settings):
        options = {"method": method, "fieldwork": ic.Fieldwork(**settings)}
        return lambda n: ic.simulate_power(design, n, replicates=2000, **options, **ONE)

    def estimates(neutral, **settings):
        design, fieldwork = ic.Design.classic(USUAL, neutral), ic.Fieldwork(**settings)
        return lambda n: ic.simulate_estimates(
            design, n, fieldwork=fieldwork, replicates=2000, **ONE
        )

    studies = {
        "Liars and inattention": power(liars=0.1, inattentive=0.02),
        "Clusters of 20": power(**clusters),
        "Clusters, double design": power(
            ic.Design.double(USUAL, ic.Paired(question, question)), **clusters
        ),
        "Clusters, weights and non-response": power(**clusters, weight_cv=0.5, response_rate=0.7),
        "Clusters, homogeneity of 5 populations": power(
            ic.Design.classic([0.2] * 5, question), "homogeneity", **clusters
        ),
        "Weights alone": power(weight_cv=0.5),
        "Binomial ML": estimates(items),
        "Beta-binomial ML": estimates(ic.BetaBinomial(4, 0.4, correlation=0.1)),
        "Poisson ML under a cap": estimates(question, top_code=4),
    }
    sizes = (2000, 20_000)
    rows = (
        [name, *(duration(seconds(lambda n=n, study=study: study(n)) / 2000) for n in sizes)]
        for name, study in studies.items()
    )
    markdown("Our time for a replicate", ["People", *(f"{n:,}" for n in sizes)], rows)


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


SECTIONS = (
    against_baselines,
    against_poisson,
    extremes,
    by_group_size,
    other_paths,
    other_studies,
    scaling,
)
