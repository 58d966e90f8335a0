"""Checks by simulation that plans with fieldwork, or from a pilot, reach their target power."""

import itertools
from concurrent.futures import ProcessPoolExecutor

import independent_surveys
import itemcount as ic
import numpy as np
from common import markdown, questions

FIELDWORK = {
    "Non-response": {"response_rate": (0.5, 0.8)},
    "Liars and inattention": {"liars": 0.2, "inattentive": 0.05},
    "Correlation and a cap": {"correlation": 0.2, "top_code": 3},
    "Uneven weights": {"weight_cv": 1},
    "Clusters of 5": {"cluster_size": 5, "icc": 0.1, "neutral_icc": 0.2},
    "Clusters of 50": {"cluster_size": 50, "icc": 0.05, "neutral_icc": 0.1},
    "Clusters of 10, assigned whole": {
        "cluster_size": 10,
        "icc": 0.05,
        "neutral_icc": 0.1,
        "randomise": "clusters",
    },
    "Clusters of 20, split evenly": {
        "cluster_size": 20,
        "neutral_icc": 0.2,
        "randomise": "balanced",
    },
    "Unequal clusters": {"cluster_size": 10, "cluster_size_cv": 0.7, "neutral_icc": 0.1},
    "All but the cap": {
        "cluster_size": (20, 8),
        "icc": 0.05,
        "neutral_icc": 0.1,
        "weight_cv": 0.5,
        "response_rate": 0.7,
        "liars": 0.1,
        "inattentive": 0.02,
        "correlation": 0.1,
    },
}


def designs(capped):
    known = questions()
    for name, effect, share in itertools.product(
        ("Poisson(0.5)", "underdispersed", "overdispersed"), ((0.15, 0.45), (0.7, 0.2)), (1, 3)
    ):
        question = known[name]
        yield ic.Design.classic(effect, question, treatment_share=share)
        if not capped:
            yield ic.Design.shared(effect, question, treatment_share=(1, share))
            yield ic.Design.double(
                effect, ic.Paired(question, ic.Poisson(1), correlation=0.3), first_share=share
            )


def fieldwork_plans():
    rows, rng = [], np.random.default_rng(1)
    for name, settings in FIELDWORK.items():
        gaps = {False: [], True: []}
        for design in designs("top_code" in settings):
            plan = ic.sample_size(design, fieldwork=ic.Fieldwork(**settings))
            gaps[plan.by_simulation].append(plan.simulate(replicates=50_000, rng=rng).power - 0.8)
        cells = (
            [len(differences), f"{min(differences):+.4f}" if differences else ""]
            for differences in gaps.values()
        )
        rows.append([name, *itertools.chain(*cells)])
    header = ["Fieldwork", "Plans by formula", "Worst", "Plans by simulation", "Worst"]
    markdown("Plans with fieldwork: simulated less target power", header, rows)


VILLAGES = {"cluster_size": 20, "icc": 0.05, "neutral_icc": 0.15}
WHOLE = VILLAGES | {"randomise": "clusters"}
IMPERFECT = {"weight_cv": 0.5, "response_rate": 0.7, "liars": 0.1, "cluster_size_cv": 0.5}
TWO, THREE = (0.15, 0.4), (0.1, 0.4, 0.65)
INDEPENDENT = {
    "Clusters, by a coin": (TWO, VILLAGES, "corrected"),
    "Clusters, split evenly": (TWO, VILLAGES | {"randomise": "balanced"}, "corrected"),
    "Clusters, assigned whole": (TWO, WHOLE | {"cluster_size": 10}, "corrected"),
    "Unequal clusters, by a coin": (TWO, VILLAGES | {"cluster_size_cv": 0.7}, "corrected"),
    "Unequal clusters, split evenly": (
        TWO,
        VILLAGES | {"cluster_size_cv": 0.7, "randomise": "balanced"},
        "corrected",
    ),
    "Unequal clusters, assigned whole": (
        TWO,
        WHOLE | {"cluster_size": 10, "cluster_size_cv": 0.7},
        "corrected",
    ),
    "Unequal clusters, weights, non-response and liars": (TWO, VILLAGES | IMPERFECT, "corrected"),
    "All pairs of three": (THREE, {}, "pairwise"),
    "All pairs of three, in clusters": (THREE, VILLAGES, "pairwise"),
    "Direct gap": (0.3, {"direct_liars": 0.5, "liars": 0.1}, "direct-gap"),
    "Direct gap, with everything": (
        0.4,
        VILLAGES | IMPERFECT | {"direct_liars": 0.5},
        "direct-gap",
    ),
}


def independent_plan(name):
    prevalence, setting, method = INDEPENDENT[name]
    design = ic.Design.classic(
        prevalence, independent_surveys.question(1.0, setting.get("neutral_icc"))
    )
    plan = ic.allocate(design, method=method, fieldwork=ic.Fieldwork(**setting))
    power = independent_surveys.power_of(plan, setting, method, 10_000, seed=1)
    return [name, f"{plan.n_total:,}", f"{plan.power:.3f}", f"{power - plan.power:+.3f}"]


def independent_plans():
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(independent_plan, INDEPENDENT))
    header = ["Plan", "People", "Promised power", "Real less promised"]
    markdown("Plans against surveys from another model", header, rows)


def pilots():
    rows, rng, known = [], np.random.default_rng(1), questions()
    for name, size in itertools.product(
        ("Poisson(3)", "overdispersed", "doctor visits"), (50, 300)
    ):
        truth = ic.Design.classic((0.1, 0.15), known[name])
        needed, outcomes = ic.sample_size(truth).n_total, []
        for _ in range(1000):
            pilot = ic.Empirical(ic.Counts(known[name].sample(size, rng=rng)))
            design = ic.Design.classic((0.1, 0.15), pilot)
            plans = [ic.sample_size(design, assurance=level) for level in (None, 0.8, 0.95)]
            low, high = plans[0].n_total_interval
            enough = (plan.n_total >= needed for plan in plans[1:])
            outcomes.append([ic.power(truth, plans[0].n_total), *enough, low <= needed <= high])
        rows.append([name, size, *(f"{100 * rate:.1f}" for rate in np.mean(outcomes, axis=0))])
    header = [
        "Question",
        "Pilot",
        "Mean power",
        "Enough at 0.8",
        "Enough at 0.95",
        "The 95% interval covers",
    ]
    markdown("Plans from a pilot, in percent", header, rows)


SECTIONS = (fieldwork_plans, independent_plans, pilots)
