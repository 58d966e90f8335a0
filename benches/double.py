"""The double design's size, coverage and plans, on simulated surveys."""

import itertools

import itemcount as ic
import numpy as np
from common import markdown, questions
from itemcount._model.dependence import chance_of_yes
from itemcount._model.reports import reports
from itemcount._simulation.estimates import estimates_study
from itemcount._simulation.power import power_study, simulated_test
from itemcount._simulation.runner import run
from itemcount._structs import Joint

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


def dependent(study, design, correlation):
    """The study, with a sensitive answer that correlates with the sum of the neutral ones."""
    groups = []
    for index, group in enumerate(study.groups):
        question, population = divmod(index, len(design.populations))
        joint, prevalence = design._neutral[index]._joint, design._prevalence[population]
        totals = np.add.outer(*map(np.arange, joint.shape))
        by_total = np.bincount(totals.ravel(), joint.ravel())
        chances = chance_of_yes(by_total, prevalence, correlation if prevalence else 0)
        groups.append(group._replace(neutral=Joint(sum(reports(joint, chances[totals], question)))))
    return study._replace(groups=groups)


def outcome(planned, design, correlation):
    study, finish = planned
    return finish(run([dependent(study, design, correlation)], None, None, False)[0])


def size(method="corrected", alternatives=("two-sided",)):
    def measure(design, total, correlation, seed):
        tests = (simulated_test(design, method, alternative=side) for side in alternatives)
        studies = (power_study(design, total, test, 0.05, 100_000, seed) for test in tests)
        return [outcome(study, design, correlation).power for study in studies]

    return measure


def coverage(quantity):
    def measure(design, total, correlation, seed):
        found = outcome(estimates_study(design, total, 100_000, seed), design, correlation).moments
        return (found.difference if quantity == "difference" else found.prevalence[1]).coverage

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
            for n, found in rates.items():
                total = len(gaps) * (first + second) * n
                found.append(measure(design, total, correlation, int(rng.integers(2**62))))
        spans = (f"{100 * np.min(found):.1f}-{100 * np.max(found):.1f}" for found in rates.values())
        rows.append([name, *spans])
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
        gaps[bool(plan.notes)].append(plan.simulate(replicates=200_000, rng=rng).power - power)
    rows = (
        [
            "With a warning" if warned else "Without",
            len(found),
            f"{np.abs(found).max(initial=0):.4f}",
        ]
        for warned, found in gaps.items()
    )
    markdown(
        "The double design: simulated less target power", ["Plans", "Number", "Largest gap"], rows
    )


SECTIONS = (double_design, double_plans)
