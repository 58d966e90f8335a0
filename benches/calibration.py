"""The size of every test and the coverage of every interval, on simulated surveys.

Prints the tables of docs/validation.md. Name sections to run only those.
"""

import contextlib
import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor

import codes
import combinations
import double
import fieldwork
import itemcount as ic
import lists
import models
import numpy as np
import sampled
from common import covers, markdown, questions, run, span
from scipy import special

QUESTIONS = questions()
POISSON = {name: q for name, q in QUESTIONS.items() if "Poisson" in name}
OVERDISPERSED = {"overdispersed": QUESTIONS["overdispersed"]}
SMALLEST = (25, 50, 100, 500, 5000)
RATIOS = ((1, 1), (1, 4), (4, 1))
PREVALENCES = (0, 0.1, 0.3, 0.5)
HEADER = ["Smallest group", *(f"{n:,}" for n in SMALLEST)]

warnings.simplefilter("ignore", ic.ModelWarning)


def classic(neutrals, populations=2, gap=0.0, mixed=True):
    """Yields classic designs, each with its total size as a multiple of its smallest group.

    The first population answers one of the `neutrals`. The others answer the same question and, if
    `mixed`, Poisson(1) in a second design.
    """
    for question, ratio, p in itertools.product(neutrals.values(), RATIOS, PREVALENCES):
        for other in (question, ic.Poisson(1))[: 1 + mixed]:
            prevalence, neutral = (
                [p, p + gap, p][:populations],
                [question, other, other][:populations],
            )
            yield (
                ic.Design.classic(
                    prevalence, neutral, control_share=ratio[0], treatment_share=ratio[1]
                ),
                populations * sum(ratio),
            )


def shared(neutrals, populations=2, gap=0.0):
    for question, ratio, p in itertools.product(neutrals.values(), RATIOS, PREVALENCES):
        shares = [*ratio, 1][:populations]
        yield (
            ic.Design.shared([p, p + gap, p][:populations], question, treatment_share=shares),
            sum(shares),
        )


def by_size(name, cells, measure):
    """The least and the greatest rate over the cells, for each size of the smallest group."""
    cells, rng = list(cells), np.random.default_rng(1)
    return [
        name,
        *(
            span(np.ravel([measure(design, units * n, rng) for design, units in cells]))
            for n in SMALLEST
        ),
    ]


def size(replicates=200_000, **options):
    return lambda design, total, rng: (
        ic.simulate_power(design, total, replicates=replicates, rng=rng, **options).power
    )


def one_sided(**options):
    sides = [size(50_000, alternative=side, **options) for side in ("less", "greater")]
    return lambda *cell: [side(*cell) for side in sides]


def coverage(quantity, **options):
    def measure(design, total, rng):
        accuracy = ic.simulate_estimates(
            design, total, algorithm=None, replicates=100_000, rng=rng, **options
        ).moments
        return (
            accuracy.difference if quantity == "difference" else accuracy.prevalence[1]
        ).coverage

    return measure


def tests():
    likelihood = size(10_000, method="likelihood-ratio")
    rows = [
        ("Default, classic", classic(QUESTIONS), size()),
        ("Welch's, classic", classic(QUESTIONS), size(method="t")),
        ("Default, one-sided", classic(QUESTIONS), one_sided()),
        ("Welch's, one-sided", classic(QUESTIONS), one_sided(method="t")),
        ("Default, shared", shared(QUESTIONS), size()),
        ("Default, shared, one-sided", shared(QUESTIONS), one_sided()),
        ("Student's, shared, one-sided", shared(QUESTIONS), one_sided(method="t")),
        ("Homogeneity, classic", classic(QUESTIONS, 3), size(50_000, method="homogeneity")),
        ("Homogeneity, shared", shared(QUESTIONS, 3), size(50_000, method="homogeneity")),
        ("Test (7)", shared(QUESTIONS), size(method="restricted")),
        ("Test (2), Poisson questions", classic(POISSON), size(method="restricted")),
        (
            "Test (2), any question",
            classic(QUESTIONS),
            size(50_000, method="restricted", family="poisson"),
        ),
        ("Test (15), moments", classic(OVERDISPERSED), size(method="restricted")),
        (
            "Test (15), ML",
            classic(OVERDISPERSED),
            size(50_000, method="restricted", estimator="ml"),
        ),
        ("Likelihood ratio, Poisson, classic", classic(POISSON), likelihood),
        ("Likelihood ratio, Poisson, shared", shared(POISSON), likelihood),
        ("Likelihood ratio, negative binomial", classic(OVERDISPERSED, mixed=False), likelihood),
    ]
    markdown("Rejections of a true null at 5%, in percent", HEADER, (by_size(*row) for row in rows))


def correction():
    """The corrected test against Welch's on the same simulated surveys, cell by cell."""

    def cell(n):
        rates = [
            [size(method=method)(design, units * n, seed) for method in ("corrected", "t")]
            for seed, (design, units) in enumerate(classic(QUESTIONS))
        ]
        corrected, welch = abs(np.array(rates).T - 0.05)
        return f"{(corrected < welch - 0.002).sum()} / {(corrected > welch + 0.002).sum()}"

    title = "Cells in which the correction moves the size 0.2 points or more"
    markdown(title, HEADER, [["Towards 5% / away", *map(cell, SMALLEST)]])


def intervals():
    rows = [
        ("Difference, default, classic", classic(QUESTIONS, gap=0.2), coverage("difference")),
        ("Difference, Welch's", classic(QUESTIONS, gap=0.2), coverage("difference", method="t")),
        ("Difference, default, shared", shared(QUESTIONS, gap=0.2), coverage("difference")),
        ("Difference, Student's", shared(QUESTIONS, gap=0.2), coverage("difference", method="t")),
        ("Prevalence, default", classic(QUESTIONS, 1, mixed=False), coverage("prevalence")),
        (
            "Prevalence, Welch's",
            classic(QUESTIONS, 1, mixed=False),
            coverage("prevalence", method="t"),
        ),
    ]
    markdown("Coverage of 95% intervals, in percent", HEADER, (by_size(*row) for row in rows))


# The core cannot simulate the following methods, so they are run on one survey at a time.


def modelled(rng, family, n, p, is_shared=False):
    question = ic.Poisson(2) if family == "poisson" else ic.NegativeBinomial(2, 5)
    design = (ic.Design.shared if is_shared else ic.Design.classic)((p, p + 0.2), question)
    survey = design.draw(n * (2 if is_shared else 4), rng=rng)
    fit = ic.fit(survey, family=family)
    outcomes = {
        f"Profile interval, {'shared' if is_shared else 'classic'}, {family}": covers(
            fit.confidence_interval(1), p
        ),
        "Goodness of fit rejects at 5%": (fit.goodness_of_fit.pvalue or 1) < 0.05,
    }
    for method in ("likelihood-ratio", "restricted"):
        with contextlib.suppress(ic.InputError):
            outcomes[f"Interval of the {method} test"] = False
            interval = ic.compare(survey, method=method, family=family).confidence_interval()
            outcomes[f"Interval of the {method} test"] = covers(interval, 0.2)
    return outcomes


def diagnosed(rng, name, n, ratio, p):
    design = ic.Design.classic(
        [p] * 3, QUESTIONS[name], control_share=ratio[0], treatment_share=ratio[1]
    )
    survey = design.draw(3 * n * sum(ratio), rng=rng)
    outcomes = {
        "Any of three pairs rejects at 5%, by Holm": min(ic.pairwise(survey).adjusted_pvalues)
        < 0.05
    }
    for check in ic.diagnose(survey).checks:
        if check.population == 1 and (
            check.name == "interference" or name in POISSON | OVERDISPERSED
        ):
            outcomes[f"Diagnostic fails at 1%: {check.name}"] = not check.passed
    return outcomes


def respondents(rng, count, clusters=None, variance=1.0):
    """A simulated sample with covariates and weights. Answers are correlated within clusters."""
    cluster = rng.integers(clusters or 1, size=count)
    frame = {
        "treated": rng.integers(2, size=count),
        "region": rng.integers(2, size=count),
        "age": rng.normal(size=count),
    }
    frailty = (
        rng.gamma(20, 1 / 20, clusters)[cluster]
        if clusters
        else rng.gamma(1 / (variance - 1 + 1e-9), variance - 1 + 1e-9, count)
    )
    yes = rng.random(count) < special.expit(-1 + 0.6 * frame["region"] + 0.3 * frame["age"])
    frame["answer"] = rng.poisson(frailty * np.exp(0.2 * frame["age"])) + yes * frame["treated"]
    return frame | {
        "cluster": cluster,
        "stratum": cluster % 10,
        "weight": rng.lognormal(0, 0.4, count),
        "direct": yes.astype(int),
    }


AGES = special.ndtri((np.arange(10_000) + 0.5) / 10_000)
TRUE_GAP = float(np.mean(special.expit(-0.4 + 0.3 * AGES) - special.expit(-1 + 0.3 * AGES)))
SAMPLING = {"weights": "weight", "strata": "stratum", "cluster": "cluster"}


def clustered(rng, count, clusters):
    frame = respondents(rng, count, clusters)
    frame["third"] = rng.integers(3, size=count)
    columns = {"answer": "answer", "treated": "treated", **SAMPLING}
    survey = ic.Survey.from_frame(frame, population="region", direct="direct", **columns)
    three = ic.Survey.from_frame(frame, population="third", **columns)
    return {
        "Complex sample: interval for the difference": covers(
            ic.compare(survey).confidence_interval(), TRUE_GAP
        ),
        "Complex sample: interval for the direct gap": covers(
            ic.direct_gap(survey).gap[0].confidence_interval(), 0
        ),
        "Complex sample: homogeneity rejects at 5%": ic.homogeneity(three).pvalue < 0.05,
        "Complex sample: interference fails at 1%": not ic.diagnose(survey).checks[0].passed,
    }


def regressed(rng, model, family, count, clusters):
    frame = respondents(rng, count, clusters, 1.5 if family == "negbin" else 1.0)
    if clusters and model == "ml":
        family = "negbin"
    name = f"Regression, {model}"
    try:
        fit = ic.regress(
            "answer ~ region + age",
            frame,
            treated="treated",
            model=model,
            family=family,
            **(SAMPLING if clusters else {}),
        )
    except ic.InputError:
        return {f"{name}: adjusted difference": False, "Regression refused": True}
    outcomes = {
        f"{name}: adjusted difference": covers(
            fit.adjusted_difference("region").confidence_interval(), TRUE_GAP
        ),
        "Regression refused": False,
    }
    if model != "linear":
        low, high = (fit.predict({"region": [1], "age": [0.0]})[0][end] for end in ("low", "high"))
        outcomes[f"{name}: sensitive coefficient"] = covers(
            fit.sensitive["age"].confidence_interval(), 0.3
        )
        outcomes[f"{name}: neutral coefficient"] = covers(
            fit.neutral["age"].confidence_interval(), 0.2
        )
        outcomes[f"{name}: prediction"] = covers((low, high), special.expit(-0.4))
    if model == "ml":
        outcomes["Regression: goodness of fit rejects at 5%"] = fit.goodness_of_fit.pvalue < 0.05
    return outcomes


def repeat(job):
    seed, (function, *arguments) = job
    rng, outcomes = np.random.default_rng([2, seed]), {}
    for _ in range(4000 if function is regressed else 2000):
        for name, outcome in function(rng, *arguments).items():
            outcomes.setdefault(name, []).append(outcome)
    return {name: np.mean(values) for name, values in outcomes.items()}


def others():
    families = ("poisson", "negbin")
    models = [("linear", None), ("logistic", None), ("ml", "poisson"), ("ml", "negbin")]
    jobs = [
        *itertools.product([modelled], families, (100, 2000), (0, 0.3)),
        *itertools.product([modelled], ["poisson"], (100, 2000), (0, 0.3), [True]),
        *itertools.product([diagnosed], QUESTIONS, (25, 500), RATIOS[:2], [0.1]),
        *itertools.product(
            [diagnosed], ["Poisson(3)", "zero-inflated"], [5000], RATIOS[:1], [0, 0.5]
        ),
        *itertools.product([clustered], [3000], (30, 200)),
        *((regressed, *model, 5000, None) for model in models),
        *((regressed, *model, 8000, 200) for model in models[:3]),
    ]
    rates = {}
    with ProcessPoolExecutor() as pool:
        for job_rates in pool.map(repeat, enumerate(jobs)):
            for name, rate in job_rates.items():
                rates.setdefault(name, []).append(rate)
    markdown(
        "Other tests and intervals, in percent",
        ["", "Settings", "Range"],
        ([name, len(r), span(r)] for name, r in rates.items()),
    )


def plans():
    """Simulated power at the planned sizes, separately for plans by formula and by simulation."""
    gaps, rng = {}, np.random.default_rng(3)
    effects = ((0.1, 0.15), (0.1, 0.2), (0.3, 0.1), (0, 0.3), (0.2, 0.7), (0.05, 0.95))
    methods = ("corrected", "t", "restricted", "homogeneity")
    for question, ratio, effect, power, method in itertools.product(
        QUESTIONS.values(), RATIOS, effects, (0.8, 0.9), methods
    ):
        p = (*effect, effect[0])[: 2 + (method == "homogeneity")]
        designs = [ic.Design.shared(p, question, treatment_share=(*ratio, 1)[: len(p)])] + [
            ic.Design.classic(
                p,
                [question, other, other][: len(p)],
                control_share=ratio[0],
                treatment_share=ratio[1],
            )
            for other in (question, ic.Poisson(1))
        ]
        for design in designs:
            plan = ic.sample_size(design, power=power, method=method)
            gaps.setdefault((method, plan.by_simulation), []).append(
                plan.simulate(replicates=200_000, rng=rng).power - power
            )
    cells = {
        key: [len(differences), f"{min(differences):+.4f}"] for key, differences in gaps.items()
    }
    rows = ([method, *cells[method, False], *cells[method, True]] for method in methods)
    markdown(
        "Simulated less target power",
        ["Method", "Plans by formula", "Worst", "Plans by simulation", "Worst"],
        rows,
    )


if __name__ == "__main__":
    run(
        (
            tests,
            correction,
            intervals,
            others,
            plans,
            *sampled.SECTIONS,
            *double.SECTIONS,
            *lists.SECTIONS,
            *fieldwork.SECTIONS,
            *codes.SECTIONS,
            *combinations.SECTIONS,
            *models.SECTIONS,
        )
    )
