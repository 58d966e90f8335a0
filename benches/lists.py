"""Lists and capped answers: size, coverage, and the rule for an undeclared cap, by simulation."""

import itertools
import warnings

import itemcount as ic
import numpy as np
from common import covers, markdown, questions, span
from scipy import stats

SMALLEST = (50, 100, 500, 5000)
HEADER = ["Smallest group", *(f"{n:,}" for n in SMALLEST)]
BINOMIAL = [ic.Binomial(3, 0.3), ic.Binomial(3, 0.7), ic.Binomial(5, 0.5)]
BETA_BINOMIAL = [
    ic.BetaBinomial(4, 0.4, correlation=0.15),
    ic.BetaBinomial(3, 0.6, correlation=0.3),
]


def row(name, cells, measure):
    """The least and the greatest rate over the cells, for each size of the smallest group."""
    cells, rng = list(cells), np.random.default_rng(1)
    return [name, *(span([measure(n, rng, *cell) for cell in cells]) for n in SMALLEST)]


def likelihood_ratio(n, rng, question, prevalence, share):
    design = ic.Design.classic((prevalence, prevalence), question, treatment_share=share)
    total = 2 * (1 + share) * n
    return ic.simulate_power(
        design, total, method="likelihood-ratio", replicates=4000, rng=rng
    ).power


def surveys(n, rng, question, prevalence, replicates, hidden=(), cap=None):
    """Simulated surveys of one population.

    A respondent whose neutral count is in `hidden` does not add a yes to the answer.
    """
    chances = question.pmf(range(400))
    added = prevalence * chances * ~np.isin(range(400), hidden)
    groups = [chances - added + np.roll(added, 1), chances]
    if cap:
        groups = [np.append(each[:cap], each[cap:].sum()) for each in groups]
    drawn = [rng.multinomial(n, each / each.sum(), replicates) for each in groups]
    for tables in zip(*drawn, strict=True):
        counts = (ic.Counts.from_table(np.trim_zeros(table, "b")) for table in tables)
        yield ic.Survey.classic(*counts, list_length=question.list_length, top_code=cap)


def profile(family):
    def measure(n, rng, question, prevalence, cap=None):
        fits = (
            ic.fit(s, family=family) for s in surveys(n, rng, question, prevalence, 1000, cap=cap)
        )
        return np.mean([covers(fit.confidence_interval(), prevalence) for fit in fits])

    return measure


def disagreement(n, rng, question, prevalence):
    fits = (ic.fit(s, family="binomial") for s in surveys(n, rng, question, prevalence, 1000))
    return np.mean([fit.against_moments[0].pvalue < 0.05 for fit in fits])


def bounded(n, rng, question, prevalence, hidden, cap):
    drawn = surveys(n, rng, question, prevalence, 4000, hidden, cap)
    return np.mean([covers(ic.bounds(s)[1].confidence_interval(), prevalence) for s in drawn])


def below_cap(n, rng, question, cap):
    drawn = surveys(n, rng, question, 0.3, 4000, cap=cap)
    return np.mean([covers(ic.prevalence(s)[1].confidence_interval(), 0.3) for s in drawn])


def lists():
    warnings.simplefilter("ignore", ic.ModelWarning)
    sizes = (0.1, 0.3), (1, 4)
    capped = [(ic.Poisson(1.5), 5), (ic.Poisson(4.2), 5), (ic.NegativeBinomial(2, 5), 3)]
    # The true prevalence equals a bound if nobody hides a yes, or if everyone with the lowest or
    # the highest neutral count hides one.
    hiding = [(q, 0.3, hidden, None) for q in BINOMIAL for hidden in ((), (0, q.list_length))]
    hiding += [(q, 1.0, (0, q.list_length), None) for q in BINOMIAL]
    rows = [
        row(
            "Size, likelihood ratio, binomial",
            itertools.product(BINOMIAL, *sizes),
            likelihood_ratio,
        ),
        row("The same, beta-binomial", itertools.product(BETA_BINOMIAL, *sizes), likelihood_ratio),
        row("Coverage, profile, binomial", itertools.product(BINOMIAL, [0.2]), profile("binomial")),
        row(
            "The same, beta-binomial",
            itertools.product(BETA_BINOMIAL, [0.2]),
            profile("betabinomial"),
        ),
        row(
            "The same, capped Poisson", [(q, 0.3, cap) for q, cap in capped[:2]], profile("poisson")
        ),
        row("False warnings against moments", itertools.product(BINOMIAL, [0.2]), disagreement),
        row("Coverage, bounds of a list", hiding, bounded),
        row(
            "Coverage, bounds under a cap",
            [(q, p, (), cap) for q, cap in capped for p in (0, 0.3, 1)],
            bounded,
        ),
        row("Coverage, below a cap", capped, below_cap),
    ]
    markdown("Lists and capped answers, in percent", HEADER, rows)


def refused(rng, question, n, prevalence, replicates, cap=None):
    chances = question.pmf(range(400))
    groups = [(1 - prevalence) * chances + prevalence * np.roll(chances, 1), chances]
    if cap:
        groups = [np.append(each[:cap], each[cap:].sum()) for each in groups]
    count = 0
    for tables in zip(*(rng.multinomial(n, g / g.sum(), replicates) for g in groups), strict=True):
        try:
            ic.Survey.classic(*(ic.Counts.from_table(np.trim_zeros(t, "b")) for t in tables))
        except ic.InputError:
            count += 1
    return count / replicates


def undeclared_caps():
    rng, sizes = np.random.default_rng(1), (30, 100, 300, 1000, 10_000)
    counts = {f"Poisson({mean})": ic.Poisson(mean) for mean in (0.1, 1, 2)} | questions()
    counts["a list of 5"] = ic.Design.classic(0, stats.binom(5, 0.5)).neutral[1]
    rows = [
        [
            name,
            *(
                f"{100 * max(refused(rng, q, n, p, 5000) for p in (0, 0.1, 0.3)):.2f}"
                for n in sizes
            ),
        ]
        for name, q in counts.items()
    ]
    for mean, cap in [(1.5, 5), (3, 5), (4.2, 5), (2, 3), (3, 3)]:
        rates = (refused(rng, ic.Poisson(mean), n, 0.3, 1000, cap) for n in sizes)
        rows.append([f"Poisson({mean}), capped at {cap}", *(f"{100 * rate:.0f}" for rate in rates)])
    header = ["Each group", *(f"{n:,}" for n in sizes)]
    markdown("Surveys refused for a pile at the top, in percent", header, rows)


SECTIONS = (lists, undeclared_caps)
