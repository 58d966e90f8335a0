"""The double design's size, coverage and plans, on simulated surveys."""

import itertools

import itemcount as ic
import numpy as np
from common import markdown, questions, span

SMALLEST = (25, 50, 100, 500, 5000)
RATIOS = ((1, 1), (1, 4), (4, 1))


def pairs():
    *_, tail = (known := questions()).values()
    return [
        ic.Paired(ic.Poisson(2), ic.Poisson(2)),
        ic.Paired(ic.Poisson(2), ic.Poisson(2), correlation=0.7),
        ic.Paired(ic.Poisson(1), ic.Poisson(4), correlation=0.3),
        ic.Paired(known["Poisson(0.5)"], known["overdispersed"], correlation=-0.2),
        ic.Paired(known["underdispersed"], known["zero-inflated"], correlation=0.4),
        ic.Paired(tail, ic.Poisson(3), correlation=0.3),
        ic.Paired(tail, known["overdispersed"], correlation=0.5),
    ]


def fielded(correlation):
    return {"fieldwork": ic.Fieldwork(correlation=correlation), "replicates": 100_000}


def size(method="corrected", alternatives=("two-sided",)):
    def measure(design, total, correlation, seed):
        options = {"method": method, "rng": seed, **fielded(correlation)}
        return [
            ic.simulate_power(design, total, alternative=side, **options).power
            for side in alternatives
        ]

    return measure


def coverage(quantity):
    def measure(design, total, correlation, seed):
        accuracy = ic.simulate_estimates(design, total, rng=seed, **fielded(correlation)).moments
        return (
            accuracy.difference if quantity == "difference" else accuracy.prevalence[1]
        ).coverage

    return measure


def double_design():
    rows, rng = [], np.random.default_rng(1)
    for name, gaps, measure in [
        ("Size", (0, 0), size()),
        ("Size, one-sided", (0, 0), size(alternatives=("less", "greater"))),
        ("Size, homogeneity of three", (0, 0, 0), size("homogeneity")),
        ("Coverage, difference", (0, 0.2), coverage("difference")),
        ("Coverage, prevalence", (0, 0.2), coverage("prevalence")),
    ]:
        rates = {n: [] for n in SMALLEST}
        grid = itertools.product(pairs(), RATIOS, [(0, 0), (0.1, 0), (0.3, 0), (0.3, 0.3)])
        for pair, (first, second), (p, correlation) in grid:
            prevalence = [p + gap for gap in gaps]
            design = ic.Design.double(prevalence, pair, first_share=first, second_share=second)
            for n in SMALLEST:
                total = len(gaps) * (first + second) * n
                rates[n].append(measure(design, total, correlation, int(rng.integers(2**62))))
        rows.append([name, *map(span, rates.values())])
    header = ["Smallest group", *(f"{n:,}" for n in SMALLEST)]
    markdown("The double design, in percent", header, rows)


def double_plans():
    gaps, rng = {False: [], True: []}, np.random.default_rng(1)
    effects = [(0.1, 0.2), (0.05, 0.3), (0.2, 0.6), (0.5, 0.45), (0.2,)]
    for pair, (first, second), effect, power in itertools.product(
        pairs(), RATIOS, effects, (0.8, 0.9)
    ):
        design = ic.Design.double(effect, pair, first_share=first, second_share=second)
        plan = ic.sample_size(design, power=power)
        gaps[plan.by_simulation].append(plan.simulate(replicates=200_000, rng=rng).power - power)
    rows = (
        [
            "By simulation" if simulated else "By formula",
            len(differences),
            f"{np.abs(differences).max(initial=0):.4f}",
        ]
        for simulated, differences in gaps.items()
    )
    markdown(
        "The double design: simulated less target power", ["Plans", "Number", "Largest gap"], rows
    )


SECTIONS = (double_design, double_plans)
