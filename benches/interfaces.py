"""Times analysis, planning and regression against other tools, and each interface by size."""

import compileall
import functools
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import itemcount as ic
import numpy as np
import pandas as pd
import peers
import polars as pl
import pyarrow as pa
import pyreadstat
import statsmodels.api as sm
from common import DOCTOR_VISITS, duration, markdown, ratio, seconds
from scipy import special, stats
from statsmodels.stats.power import NormalIndPower, TTestIndPower

RNG = np.random.default_rng(2)
COVARIATES = [f"x{i}" for i in range(10)]
FORMULA = f"answer ~ {' + '.join(COVARIATES)}"
COLUMNS = {"answer": "answer", "treated": "treated", "population": "region"}
FLAGS = [word for name, column in COLUMNS.items() for word in (f"--{name}", column)]
SAMPLING = {"weights": "weight", "strata": "stratum", "cluster": "psu"}
RACE = DOCTOR_VISITS.with_name("race.csv")
FOLDER = tempfile.TemporaryDirectory()

warnings.simplefilter("ignore", ic.ModelWarning)


@functools.cache
def frame(rows):
    """A simulated survey with ten covariates, half of them binary, in clusters of 20."""
    x = np.where(np.arange(10) % 2, RNG.normal(size=(rows, 10)), RNG.integers(2, size=(rows, 10)))
    treated, psu = RNG.integers(2, size=rows), RNG.permutation(rows) // 20
    yes = RNG.random(rows) < special.expit(x @ np.resize([0.3, -0.2, -0.3], 10) - 0.6)
    return pd.DataFrame(x, columns=COVARIATES).assign(
        answer=RNG.poisson(np.exp(x @ np.resize([0.1, -0.1], 10) - 0.2)) + yes * treated,
        treated=treated,
        region=np.array(["Kraków", "Zürich"])[RNG.integers(2, size=rows)],
        weight=RNG.lognormal(0, 0.3, rows).round(4),
        stratum=psu % 10,
        psu=psu,
        direct=yes.astype(int),
        second=RNG.poisson(1.5, rows) + yes * (1 - treated),
        listed=RNG.binomial(4, special.expit(x @ np.resize([0.2, -0.1], 10))) + yes * treated,
        arm=treated * RNG.integers(1, 4, rows),
        capped=lambda data: data["answer"].clip(upper=3),
        block=psu % 7,
    )


@functools.cache
def saved(rows, suffix=".csv", columns=("psu", "region", "treated", "answer")):
    path, data = Path(FOLDER.name, f"{rows}-{len(columns)}{suffix}"), frame(rows)[list(columns)]
    writers = {".csv": data.round(4).to_csv, ".parquet": data.to_parquet, ".xlsx": data.to_excel}
    writers[suffix](path, index=False) if suffix in writers else pyreadstat.write_sav(data, path)
    return str(path)


def process(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL
    )


def command(*arguments):
    return process("-m", "itemcount", *arguments)


def usual_design():
    """A design caches its results, so each timed run builds a new one."""
    return ic.Design.classic((0.1, 0.2), ic.Poisson(2))


def regress(data, **options):
    return ic.regress(FORMULA, data, treated="treated", **options)


def ols(data):
    x = np.column_stack([np.ones(len(data)), data[COVARIATES].to_numpy()])
    return (
        sm.OLS(data["answer"].to_numpy(), np.hstack([x, x * data["treated"].to_numpy()[:, None]]))
        .fit(cov_type="HC2")
        .bse
    )


def against_peers():
    small, large = RNG.poisson(2, (4, 500)), RNG.poisson(2, (4, 2_500_000))
    totals, effect, csv = np.linspace(100, 50_000, 10_000), 0.1 / np.sqrt(4.125), saved(10**6)

    def compare(groups):
        return lambda: ic.compare(ic.Survey.classic(list(groups[:2]), list(groups[2:])))

    rows = [
        (
            "`compare`, 4 × 500 answers",
            compare(small),
            "`ttest_ind`",
            [lambda: stats.ttest_ind(*small[:2], equal_var=False)],
        ),
        (
            "`compare`, 10 million answers",
            compare(large),
            "`bincount`",
            [lambda: np.bincount(large.ravel())],
        ),
        (
            "`analyze`, CSV of a million rows",
            command("analyze", csv, *FLAGS),
            "a script with `read_csv`",
            [process("-c", f"import pandas; pandas.read_csv({csv!r})")],
        ),
        (
            "`power`, 10,000 points",
            lambda: ic.power(usual_design(), totals),
            "`TTestIndPower`",
            [lambda: TTestIndPower().power(effect, totals / 2, 0.05)],
        ),
        (
            "The paper's formula, 10,000 points",
            lambda: ic.power(usual_design(), totals, method="restricted"),
            "`NormalIndPower`",
            [lambda: NormalIndPower().power(effect, totals / 2, 0.05)],
        ),
        (
            "`sample_size`",
            lambda: ic.sample_size(usual_design()),
            "`TTestIndPower`",
            [lambda: TTestIndPower().solve_power(effect, alpha=0.05, power=0.8)],
        ),
    ]
    for count in (2000, 10**6):
        data = frame(count)
        searches = [
            functools.partial(peers.scipy_regression, data, COVARIATES, method)
            for method in ("BFGS", "L-BFGS-B")
        ]
        default = functools.partial(regress, data, model="ml", family="poisson")
        same_model = functools.partial(default, neutral=" + ".join(COVARIATES))
        np.testing.assert_allclose(
            searches[1]()[11:],
            [each.estimate for each in same_model().sensitive.values()],
            atol=1e-3,
        )
        rows.append((f"ML regression, {count:,} rows", same_model, "BFGS or L-BFGS-B", searches))
        rows.append(("The same, choosing the neutral terms", default, "The same", searches))
        rows.append(
            (
                f"Linear regression, {count:,} rows",
                functools.partial(regress, data),
                "OLS with HC2",
                [functools.partial(ols, data)],
            )
        )

    def row(name, ours, peer, others):
        our_time, peer_time = seconds(ours, 1), min(seconds(other, 1) for other in others)
        return name, duration(our_time), peer, duration(peer_time), ratio(peer_time / our_time)

    markdown(
        "Beside the nearest peer",
        ["Task", "Ours", "Peer", "Its time", "Speed-up"],
        (row(*r) for r in rows),
    )


def list_regression():
    def row(name, data, names, items):
        options = {"treated": "treated", "model": "ml", "family": "binomial", "list_length": items}
        ours = functools.partial(ic.regress, f"answer ~ {' + '.join(names)}", data, **options)
        peer = functools.partial(peers.scipy_list_regression, data, names, items)
        # By default we may add terms to the neutral mean, which the peer's model lacks.
        estimates = [each.estimate for each in ours(neutral=" + ".join(names)).sensitive.values()]
        np.testing.assert_allclose(peer()[len(names) + 1 :], estimates, atol=1e-3)
        our_time, peer_time = seconds(ours), seconds(peer)
        return name, duration(our_time), duration(peer_time), ratio(peer_time / our_time)

    samples = [
        (
            f"{rows:,} rows, {width} covariates",
            frame(rows).assign(answer=lambda data: data["listed"]),
            COVARIATES[:width],
            4,
        )
        for rows, width in [(600, 2), (3000, 10), (20_000, 6), (200_000, 10)]
    ]
    if RACE.exists():
        race = pd.read_csv(RACE).rename(columns={"y": "answer", "treat": "treated"})
        samples.append(("The race survey", race, ["age", "south", "male", "college"], 3))
    header = ["Sample", "Ours", "One BFGS run", "Speed-up"]
    markdown("Binomial ML regression", header, (row(*sample) for sample in samples))


def small_calls():
    groups = RNG.poisson(2, (20, 4, 500))

    def surveys():
        return [ic.Survey.classic(list(four[:2]), list(four[2:])) for four in groups]

    rows = {
        "`power`": seconds(lambda: ic.power(usual_design(), 2000)),
        "A survey from four arrays of 500": seconds(surveys) / len(groups),
        "A study of 1,000 replicates": seconds(
            lambda: ic.simulate_power(usual_design(), 2000, replicates=1000, rng=1, workers=1)
        ),
    }
    markdown("Small calls", ["Call", "Time"], ([name, duration(t)] for name, t in rows.items()))


def start_up():
    compileall.compile_dir(Path(ic.__file__).parent, quiet=1)  # as an installer does
    base = "import numpy, scipy.special"
    timed = "import time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"

    def beyond(statement):
        script = f"{base}; {timed.format(statement)}"
        return min(
            float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(10)
        )

    rows = [
        ("`import itemcount`, beyond NumPy and `scipy.special`", beyond("import itemcount")),
        ("The same, with every public name loaded", beyond("from itemcount import *")),
        ("`itemcount --help`, the whole process", seconds(command("--help"), 1)),
        (f"`python -c '{base}'`, the whole process", seconds(process("-c", base), 1)),
    ]
    markdown("Start-up", ["", "Time"], ((name, duration(value)) for name, value in rows))


def by_rows():
    def survey(n, **options):
        return ic.Survey.from_frame(frame(n), **COLUMNS | options)

    def on(make, function):
        return lambda n: functools.partial(function, make(n))

    def read(data):
        return ic.Survey.from_frame(data, **COLUMNS)

    # A survey caches its fits and its clusters' totals, so each run reads a new one.
    def analysed(options=None, **columns):
        return lambda n: lambda: str(ic.analyze(survey(n, **columns), **options or {}))

    def reopened(survey):
        path = Path(FOLDER.name, "survey.json")
        survey.save(path)
        return ic.Survey.from_file(path)

    def logistic(then, **options):
        return on(frame, lambda data: str(then(regress(data, model="logistic", **options), data)))

    def wide(n):
        return saved(n, ".csv", tuple(frame(n).columns))

    tasks = {
        "`from_frame`, pandas": on(frame, read),
        "`from_frame`, Polars": on(lambda n: pl.from_pandas(frame(n)), read),
        "`from_frame`, Arrow": on(lambda n: pa.table(frame(n)), read),
        **{
            f"`from_file`, {suffix}": on(functools.partial(saved, suffix=suffix), read)
            for suffix in (".csv", ".parquet", ".sav")
        },
        "`from_file`, .xlsx, a tenth of the rows": on(lambda n: saved(n // 10, ".xlsx"), read),
        "`from_frame` and `to_frame`": lambda n: lambda: survey(n).to_frame(),
        "`save` and `from_file`, in clusters": on(functools.partial(survey, **SAMPLING), reopened),
        "Clustered `from_frame` and `compare`": lambda n: lambda: ic.compare(survey(n, **SAMPLING)),
        "Frame to likelihood ratio and its interval": lambda n: (
            lambda: str(ic.compare(survey(n), method="likelihood-ratio", family="negbin"))
        ),
        "Frame to printed analysis: negative binomial": analysed({"family": "negbin"}),
        "The same: weights alone": analysed(weights="weight"),
        "The same: a direct question, in clusters": analysed(direct="direct", **SAMPLING),
        "The same: blocks and clusters": analysed(blocks="block", **SAMPLING),
        "The same: double design": analysed(answer=["answer", "second"]),
        "The same: double design in clusters": analysed(answer=["answer", "second"], **SAMPLING),
        "The same: three items": analysed(treated="arm", treated_value=[1, 2, 3], control_value=0),
        "The same: `combined`": analysed({"combined": True}, direct="direct"),
        "The same: a list, beta-binomial": analysed(
            {"family": "betabinomial"}, answer="listed", list_length=4
        ),
        "The same: a cap, negative binomial": analysed(
            {"family": "negbin"}, answer="capped", top_code=3
        ),
        "`regress`, logistic": on(frame, functools.partial(regress, model="logistic")),
        "`regress`, negative binomial, clustered": on(
            frame, functools.partial(regress, model="ml", family="negbin", **SAMPLING)
        ),
        "`regress`, with `absorb`": on(frame, functools.partial(regress, absorb="psu")),
        "`regress`, double design": on(
            frame, lambda data: ic.regress("answer + second ~ region + x1", data, treated="treated")
        ),
        "`regress`, with an interaction": on(
            frame, lambda data: ic.regress("answer ~ region * x1 + x2", data, treated="treated")
        ),
        "`regress`, ML with the penalty": on(
            frame, functools.partial(regress, model="ml", family="poisson", penalty=True)
        ),
        "Logistic `regress` and `predict`": logistic(lambda fit, data: fit.predict(data)[:1]),
        "The same, and `average` by subgroup": logistic(lambda fit, _: fit.average(by="x0")),
        "The same, and `direct_gap` by subgroup": logistic(
            lambda fit, _: fit.direct_gap(by="x0"), direct="direct"
        ),
        "Frame to `pooled` prevalences of 7 subgroups": lambda n: (
            lambda: str(ic.prevalence(survey(n, population="block")).pooled())
        ),
        "`itemcount analyze`": lambda n: command("analyze", saved(n), *FLAGS),
        "`itemcount analyze`, a list in clusters": lambda n: command(
            "analyze",
            wide(n),
            *FLAGS[2:],
            "--answer",
            "listed",
            "--list-length",
            "4",
            "--cluster",
            "psu",
        ),
        "`itemcount analyze`, double design": lambda n: command(
            "analyze", wide(n), *FLAGS, "--answer", "second"
        ),
        "`itemcount analyze --report`": lambda n: command(
            "analyze", saved(n), *FLAGS, "--report", os.path.join(FOLDER.name, "r.html")
        ),
        "`itemcount regress --by --direct`": lambda n: command(
            "regress",
            wide(n),
            "--formula",
            FORMULA,
            "--treated",
            "treated",
            "--by",
            "x0",
            "--direct",
            "direct",
        ),
        "`itemcount regress`": lambda n: command(
            "regress", wide(n), "--formula", FORMULA, "--treated", "treated"
        ),
    }
    sizes = (3000, 10**5, 10**6)
    markdown(
        "By the number of rows",
        ["Task", *(f"{n:,}" for n in sizes)],
        ([name, *(duration(seconds(task(n))) for n in sizes)] for name, task in tasks.items()),
    )


def by_populations():
    def design(count):
        return ic.Design.classic(np.linspace(0.1, 0.3, count), ic.NegativeBinomial(3, 7))

    tasks = {
        "`draw`": lambda d: d.draw(10**6),
        "`sample_size`, homogeneity": lambda d: ic.sample_size(d, method="homogeneity"),
        "`sample_size`, all pairs": lambda d: ic.sample_size(d, method="pairwise"),
        "`sample_size`, unequal clusters": lambda d: ic.sample_size(
            d, fieldwork=ic.Fieldwork(cluster_size=20, cluster_size_cv=0.5, icc=0.05)
        ),
        "`sample_size`, direct gap": lambda d: ic.sample_size(
            d, method="direct-gap", fieldwork=ic.Fieldwork(direct_liars=0.4)
        ),
        "`detectable_difference`": lambda d: ic.detectable_difference(d, 10**6),
        "`allocate`": lambda d: ic.allocate(
            d, cost=np.linspace(1, 3, len(d.populations)), power=0.8, prevalence_margin=0.05
        ),
        "`compromise`": lambda d: ic.compromise(d, prevalence_margin=0.05),
        "`compare_designs`": ic.compare_designs,
        "`compare_questions`, 10 candidates": lambda d: ic.compare_questions(
            [ic.Poisson(m) for m in range(1, 11)], d.prevalence
        ),
        "`simulate_estimates`, 10,000 replicates": lambda d: ic.simulate_estimates(d, 10**5),
    }
    rows = (
        [name, *(duration(seconds(lambda t=task, c=count: t(design(c)))) for count in (2, 20))]
        for name, task in tasks.items()
    )
    markdown("By the number of populations", ["Task", "2", "20"], rows)
    plan = ["--prevalence", "0.1,0.2", "--neutral", "2"]
    commands = {
        "`itemcount paper`": command("paper"),
        "`itemcount plan --simulate`": command("plan", *plan, "--simulate"),
        "`itemcount plan --compare-designs`": command("plan", *plan, "--compare-designs"),
        "`itemcount simulate`, 100 cells": command(
            "simulate", *plan, "--n-total", ",".join(map(str, range(100, 10_100, 100)))
        ),
    }
    markdown(
        "Other commands, on two cores",
        ["Command", "Time"],
        ([name, duration(seconds(call))] for name, call in commands.items()),
    )


def many_populations():
    def task(make, question, work):
        def timed(count):
            design = make(np.linspace(0.1, 0.3, count), question)
            # A survey caches its likelihoods, so each run draws a new one.
            return seconds(lambda: str(work(design.draw(600 * count, rng=1))))

        return timed

    def pairs(survey):
        return ic.pairwise(survey, method="likelihood-ratio", family="negbin")

    def crossing(count):
        data = frame(10**6)[: 1000 * count].assign(region=lambda rows: rows.index % count)
        return seconds(lambda: str(ic.analyze(ic.Survey.from_frame(data, **COLUMNS, **SAMPLING))))

    def many_items(count):
        design = ic.Design.several({item: [0.2] * count for item in range(50)}, ic.Poisson(2))
        return seconds(lambda: str(ic.analyze(design.draw(51 * 50 * count, rng=1))))

    shared, classic, poisson, negbin = (
        ic.Design.shared,
        ic.Design.classic,
        ic.Poisson(2),
        ic.NegativeBinomial(2, 4),
    )
    tasks = {
        "Shared `fit`, Poisson": (
            task(shared, poisson, functools.partial(ic.fit, family="poisson")),
            1000,
        ),
        "Shared `fit`, negative binomial": (
            task(shared, negbin, functools.partial(ic.fit, family="negbin")),
            1000,
        ),
        "`analyze`, across the same clusters": (crossing, 1000),
        "`analyze`, 50 items": (many_items, 200),
        "Likelihood ratios of all pairs, shared": (task(shared, negbin, pairs), 50),
        "Likelihood ratios of all pairs, classic": (task(classic, negbin, pairs), 50),
    }
    rows = ([name, f"{count:,}", duration(timed(count))] for name, (timed, count) in tasks.items())
    markdown("Many populations, printed", ["Task", "Populations", "Time"], rows)


def simulated_plans():
    def timed(design, method, size, **more):
        fieldwork = ic.Fieldwork(cluster_size=size, icc=0.02, neutral_icc=0.05, **more)
        plan = functools.partial(ic.sample_size, design, method=method, fieldwork=fieldwork)
        return duration(seconds(plan))

    question = ic.Poisson(2)
    plans = {
        "Classic": (ic.Design.classic((0.1, 0.25), question), "corrected", 400),
        "Double": (ic.Design.double((0.1, 0.25), ic.Paired(question, question)), "corrected", 400),
        "Homogeneity of 3": (ic.Design.classic((0.1, 0.2, 0.4), question), "homogeneity", 200),
        "Homogeneity of 10": (
            ic.Design.classic(np.linspace(0.1, 0.5, 10), question),
            "homogeneity",
            100,
        ),
    }
    rows = (
        [name, plan[2], timed(*plan), timed(*plan, weight_cv=0.5, response_rate=0.7)]
        for name, plan in plans.items()
    )
    header = ["Plan", "Clusters of", "Time", "With weights and non-response"]
    markdown("Plans that are checked by simulation, on two cores", header, rows)


SECTIONS = (
    against_peers,
    list_regression,
    small_calls,
    start_up,
    by_rows,
    by_populations,
    many_populations,
    simulated_plans,
)
