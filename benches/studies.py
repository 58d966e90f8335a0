"""Simulation beside its baselines: one worker against one core, set-up included."""

import itertools
import subprocess
import sys
from importlib import resources

import baselines
import itemcount as ic
import numpy as np
import pandas as pd
import peers
from common import duration, long_tail, markdown, ratio, seconds
from scipy import stats

TESTS, FITS, USUAL = 200_000, 10_000, (0.1, 0.2)
RNG = np.random.default_rng(1)
ONE = {"rng": 1, "workers": 1}


def ours(frozen):
    return ic.Design.classic(0, frozen).neutral[1]


def overdispersed(mean):
    return stats.nbinom(2, 2 / (2 + mean))


# Each study takes its cell and gives our call and the baseline's. The design is built inside ours.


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


def plain_em(*cell):
    return global_fit(*cell, algorithm="em", tolerance=1e-6, max_iterations=10_000)


def double(means, correlation, n, replicates=FITS * 5):
    pair = ic.Paired(*map(ic.Poisson, means), correlation=correlation)
    return (
        lambda: ic.simulate_power(
            ic.Design.double(USUAL, pair), 4 * n, replicates=replicates, **ONE
        ),
        lambda: baselines.numpy_double_power(RNG, pair._joint, USUAL, n, replicates),
    )


def clustered(mean, clusters, size, icc, replicates=FITS):
    fieldwork = {"cluster_size": size, "icc": icc, "neutral_icc": icc}
    frozen = stats.poisson(mean)
    return (
        lambda: ic.simulate_power(
            ic.Design.classic(USUAL, ic.Poisson(mean)),
            2 * clusters * size,
            fieldwork=ic.Fieldwork(**fieldwork),
            replicates=replicates,
            **ONE,
        ),
        lambda: baselines.numba_clustered_power(
            RNG, frozen, USUAL, clusters, size, icc, replicates
        ),
    )


def restricted_ml(neutrals, p, n, replicates=FITS * 5):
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


def summary(study, cells, replicates):
    times = np.array([[seconds(call, 0.03) for call in study(*cell)] for cell in cells])
    own, other = stats.gmean(times) / replicates
    return (
        f"**{ratio(other / own)}**, {duration(own)}, least "
        f"{ratio((times[:, 1] / times[:, 0]).min())}"
    )


def targets():
    classic, shared = (list(paper_cells(design, "rejection")) for design in ("classic", "shared"))
    negbin, fits = (
        list(paper_cells("shared", "rejection", True)),
        list(paper_cells("shared", "mse")),
    )
    rows = [
        ("Test (2)", restricted_classic, classic, other_cells(), TESTS),
        ("Test (7), Poisson", restricted_shared, shared, other_cells(), TESTS),
        (
            "Test (7), negative binomial",
            restricted_shared,
            negbin,
            other_cells(overdispersed),
            TESTS,
        ),
        ("Default test, classic", welch, classic, other_cells(), TESTS),
        ("Global ML, shared", global_fit, fits, other_cells(), FITS),
        ("Plain EM", plain_em, fits, other_cells(), FITS),
        ("`.sample`, Poisson", sample, shared[:12:4], other_cells()[::3], TESTS),
        (
            "`.sample`, negative binomial",
            sample,
            negbin[:3],
            other_cells(overdispersed)[::3],
            TESTS,
        ),
    ]
    markdown(
        "Speed-up, our time for a replicate, and the worst cell",
        ["Study", "The paper's cells", "Other cells"],
        (
            [name, summary(study, paper, count), summary(study, other, count)]
            for name, study, paper, other, count in rows
        ),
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
            "Test (15) with ML",
            run(power, classic, negbin, method="restricted", estimator="ml"),
            "Vectorised Newton",
            peers.numpy_restricted_ml,
            negbin,
            FITS,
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

    def peak(n_total, replicates):
        call = (
            f"ic.simulate_power(ic.Design.shared({USUAL}, ic.Poisson(2)), {n_total}, "
            f"replicates={replicates})"
        )
        script = (
            f"import itemcount as ic; {call}; "
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        return f"{int(subprocess.check_output([sys.executable, '-c', script])) / 1000:.0f} MB"

    if sys.platform == "linux":
        rows = (
            [f"{n // 2:,}", *(peak(n, 10**power) for power in (4, 6, 9))] for n in (1000, 2 * 10**7)
        )
        markdown(
            "Peak memory of the whole process", ["Groups of", "10⁴ replicates", "10⁶", "10⁹"], rows
        )


SECTIONS = (targets, extremes, by_group_size, other_paths, scaling)
