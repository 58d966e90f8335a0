"""Calibrates averages, adjusted differences, direct gaps and pooled prevalences.

The surveys are simulated person by person in NumPy, independently of the package's generators.
"""

import itertools

import itemcount as ic
import numpy as np
from combinations import covers, table
from hard_surveys import many_subgroups, with_covariates
from scipy import special

TERMS = "south + age + income + male + college"
MODELS = {
    "linear": ("count", {}),
    "logistic": ("items", {"model": "logistic", "list_length": 3}),
    "binomial ML": ("items", {"model": "ml", "family": "binomial", "list_length": 3}),
    "Poisson ML": ("count", {"model": "ml", "family": "poisson"}),
}
SETTINGS = {
    "1,000 people": {"count": 1000},
    "2,000, rare trait": {"count": 2000, "intercept": -2.6},
    "1,000 in 50 weighted clusters": {"count": 1000, "clusters": 50},
    "1,000, and 430 asked directly": {"count": 1430, "separate": True},
}


def model_trial(rng, name, penalty, setting):
    frame, (answer, options) = with_covariates(rng, **setting), MODELS[name]
    weights = np.ones(len(frame["age"]))
    if "clusters" in setting:
        options, weights = options | {"cluster": "cluster", "weights": "weight"}, frame["weight"]
    try:
        model = ic.regress(
            f"{answer} ~ {TERMS}",
            frame,
            treated="treated",
            direct="direct",
            penalty=penalty,
            **options,
        )
        difference, gaps = model.adjusted_difference("south"), model.direct_gap(by="south")
    except ic.InputError:
        return [1, *[np.nan] * 7]
    chance, south = frame["chance"], frame["south"]
    listed = weights * ~np.isnan(frame["treated"])
    everywhere = [special.expit(special.logit(chance) + 0.7 * (value - south)) for value in (0, 1)]

    def mean(values, region):
        return np.average(values, weights=weights * (south == region))

    gap = [mean(chance - frame["admitting"], region) for region in (0, 1)]
    by_region = model.average(by="south")
    return [
        0,
        covers(model.average()["all"], np.average(chance, weights=weights)),
        np.mean([covers(by_region[region], mean(chance, region)) for region in (0, 1)]),
        covers(difference, np.average(everywhere[1] - everywhere[0], weights=listed)),
        covers(
            model.direct_gap().gap["all"], np.average(chance - frame["admitting"], weights=weights)
        ),
        np.mean([covers(gaps.gap[region], gap[region]) for region in (0, 1)]),
        covers(gaps.compare(population=1, baseline=0), gap[1] - gap[0]),
        np.nan if name == "linear" else covers(model.sensitive["age"], 0.4),
    ]


def derived():
    jobs = {
        (place, name + ", penalised" * penalty): (model_trial, name, penalty, setting)
        for (place, setting), name, penalty in itertools.product(
            SETTINGS.items(), MODELS, (False, True)
        )
        if not (penalty and name == "linear")
    }
    covered = [
        "Average",
        "By region",
        "Adjusted difference",
        "Gap",
        "By region",
        "Two gaps",
        "Slope",
    ]
    table(
        "Refusals, and coverage among the rest (%)",
        ["Sample", "Model", "Refused", *covered],
        jobs,
        1000,
    )


def gaps_trial(rng, setting):
    frame = with_covariates(rng, **setting)
    design = {"cluster": "cluster"} if "clusters" in setting else {}
    survey = ic.Survey.from_frame(
        frame, answer="count", treated="treated", population="south", direct="direct", **design
    )
    gap = [
        (frame["chance"] - frame["admitting"])[frame["south"] == region].mean() for region in (0, 1)
    ]
    return [covers(ic.direct_gap(survey).compare(population=1, baseline=0), gap[1] - gap[0])]


def pooling_trial(rng, subgroups, people, spread, clusters):
    frame, truth = many_subgroups(rng, subgroups, people, spread, clusters)
    design = {"cluster": "cluster"} if clusters else {}
    survey = ic.Survey.from_frame(
        frame, answer="answer", treated="treated", population="subgroup", **design
    )
    alone = ic.prevalence(survey)
    pooled = alone.pooled()
    errors = [
        np.mean([(one.estimate - truth[label]) ** 2 for label, one in estimates.items()]) ** 0.5
        for estimates in (alone, pooled)
    ]
    hits = {label: covers(one, truth[label]) for label, one in pooled.items()}
    return [*errors, np.mean(list(hits.values())), hits.get(truth.argmax(), np.nan)]


def gaps_and_pooling():
    jobs = {(place,): (gaps_trial, setting) for place, setting in SETTINGS.items()}
    table("Two gaps in a plain survey (%)", ["Sample", "Coverage"], jobs)
    cells = [(20, 150, 0.07), (20, 150, 0.15), (8, 400, 0.07), (50, 60, 0.07), (4, 500, 0.15)]
    cells = [(*cell, None) for cell in cells] + [(20, 150, 0.07, 8), (20, 150, 0.15, 8)]
    jobs = {
        (f"{k} × {n}" + f", in {clusters} clusters each" * bool(clusters), spread): (
            pooling_trial,
            k,
            n,
            spread,
            clusters,
        )
        for k, n, spread, clusters in cells
    }
    header = ["Subgroups × people", "Spread", "Error alone", "Pooled", "Coverage", "Of the highest"]
    table("Partial pooling (%)", header, jobs)


SECTIONS = (derived, gaps_and_pooling)
