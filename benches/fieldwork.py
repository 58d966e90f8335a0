"""Plans with fieldwork and from pilots: whether they keep their word, by simulation."""

import itertools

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
        cells = ([len(found), f"{min(found):+.4f}" if found else ""] for found in gaps.values())
        rows.append([name, *itertools.chain(*cells)])
    header = ["Fieldwork", "Plans by formula", "Worst", "Plans by simulation", "Worst"]
    markdown("Plans with fieldwork: simulated less target power", header, rows)


def pilots():
    rows, rng, known = [], np.random.default_rng(1), questions()
    for name, size in itertools.product(
        ("Poisson(3)", "overdispersed", "doctor visits"), (50, 300)
    ):
        truth = ic.Design.classic((0.1, 0.15), known[name])
        needed, found = ic.sample_size(truth).n_total, []
        for _ in range(1000):
            pilot = ic.Empirical(ic.Counts(known[name].sample(size, rng=rng)))
            design = ic.Design.classic((0.1, 0.15), pilot)
            plans = [ic.sample_size(design, assurance=level) for level in (None, 0.8, 0.95)]
            low, high = plans[0].n_total_interval
            found.append([*(plan.n_total >= needed for plan in plans), low <= needed <= high])
        rows.append([name, size, *(f"{100 * rate:.0f}" for rate in np.mean(found, axis=0))])
    header = ["Question", "Pilot", "No assurance", "0.8", "0.95", "The 95% interval covers"]
    markdown("Plans from a pilot that have enough people, in percent", header, rows)


SECTIONS = (fieldwork_plans, pilots)
