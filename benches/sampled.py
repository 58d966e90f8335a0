"""The size of tests and intervals with few clusters, uneven weights and blocks."""

import collections
from concurrent.futures import ProcessPoolExecutor

import itemcount as ic
import numpy as np
from common import markdown
from sampled_surveys import PREVALENCE, blocked, fielded, jackknife

SURVEYS = 4000
WEIGHTS = {"size": 1, "icc": 0}
SETTINGS = {
    **{f"{count} clusters": {"clusters": (count, 60)} for count in (2, 3, 4, 5, 10)},
    "4 clusters, as a stratum": {"clusters": (4, 60), "strata": True},
    "4 unlike clusters": {"clusters": (4, 60), "unlike": True},
    "5 clusters, 8 times the variance": {"clusters": (5, 60), "means": [8, 1]},
    "5 clusters, an eighth of it": {"clusters": (5, 60), "means": [0.5, 4]},
    "5 clusters, by jackknife": {"clusters": (5, 20), "replicated": True},
    **{
        f"{count} unlike clusters, assigned whole": {
            "clusters": (count, 60),
            "unlike": True,
            "whole": True,
        }
        for count in (4, 6, 10)
    },
    "4 clusters in every population": {"clusters": (4, 4)},
    "5 clusters that hold every population": {"clusters": (5, 5), "crossed": True, "size": 60},
    **{
        f"Groups of 100, log-weights of SD {sd}": {
            "clusters": (200, 200),
            "log_weight_sd": sd,
            **WEIGHTS,
        }
        for sd in (1, 1.5)
    },
}
LARGE = {
    f"{count} clusters": {"clusters": (count, 12), "size": 500, "icc": 0.002, "means": [0.3, 0.3]}
    for count in (3, 5, 10)
}
BLOCKS = {
    "2 blocks of 200, as strata": (2, 200, {"strata": "block"}),
    "50 blocks of 4, as strata": (50, 4, {"strata": "block"}),
    "100 pairs": (100, 2, {}),
    "6 blocks of 30, as clusters": (6, 30, {"cluster": "block"}),
}


def draw(rng, replicated=False, more=0, **setting):
    """A simulated frame and its column options, with `more` copies of the last population."""
    for name in ("clusters", "means"):
        if name in setting:
            setting[name] = [*setting[name], *[setting[name][-1]] * more]
    frame, options = fielded(rng, **setting)
    if replicated:
        columns, given = jackknife(frame["weight"], 0 * frame["cluster"], frame["cluster"])
        return frame | columns, options | given | {"cluster": None}
    return frame, options


def misses(low, high):
    return not low <= PREVALENCE <= high


def regressed(frame, options, **model):
    fit = ic.regress("answer ~ population + age", frame, **options, **model)
    row = fit.predict({"population": [0], "age": [1.0]})[0]
    rejected = {
        "Adjusted difference": fit.adjusted_difference().pvalue < 0.05,
        "Slope": fit.sensitive["age"].pvalue < 0.05,
        "Prediction": misses(row["low"], row["high"]),
    }
    return rejected | ({"Goodness of fit": fit.goodness_of_fit.pvalue < 0.05} if fit.family else {})


def by_moments(rng, setting):
    frame, options = draw(rng, **setting)
    survey = ic.Survey.from_frame(frame, answer="answer", direct="direct", **options)
    third, third_options = draw(rng, more=1, **setting)
    three = ic.Survey.from_frame(third, answer="answer", **third_options)
    return {
        "Difference": ic.compare(survey).pvalue < 0.05,
        '`method="t"`': ic.compare(survey, method="t").pvalue < 0.05,
        "Prevalence": misses(*ic.prevalence(survey)[0].confidence_interval()),
        "Direct gap": ic.direct_gap(survey).gap[0].pvalue < 0.05,
        "Homogeneity": ic.homogeneity(three).pvalue < 0.05,
        **regressed(frame, options),
    }


def by_model(rng, setting, model):
    return regressed(*draw(rng, **setting), **model)


def within_blocks(rng, blocks, size, design):
    frame = blocked(rng, blocks, size)
    survey = ic.Survey.from_frame(
        frame, answer="answer", treated="treated", blocks="block", **design
    )
    estimates = {"Prevalence": ic.prevalence(survey)["all"]}
    for name in ("blocks", "absorb"):
        fit = ic.regress("answer ~ age", frame, treated="treated", **design, **{name: "block"})
        estimates[f"`regress` with `{name}=`"] = fit.sensitive["Intercept"]
    return {name: misses(*each.confidence_interval()) for name, each in estimates.items()}


def rates(job):
    """The rejection rates among the surveys that are not refused, and the share refused."""
    seed, (function, *arguments) = job
    rng, totals, refused = np.random.default_rng([4, seed]), collections.Counter(), 0
    for _ in range(SURVEYS):
        try:
            totals.update(function(rng, *arguments))
        except ic.InputError:
            refused += 1
    shares = {name: total / (SURVEYS - refused) for name, total in totals.items()}
    return shares | {"Refused": refused / SURVEYS}


def table(title, first, jobs):
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(rates, enumerate(jobs.values())))
    names = list(max(results, key=len))
    rows = (
        [label, *(f"{100 * row[name]:.1f}" if name in row else "" for name in names)]
        for label, row in zip(jobs, results, strict=True)
    )
    markdown(f"{title}: false rejections at 5%, in percent", [first, *names], rows)


def few_clusters():
    jobs = {name: (by_moments, setting) for name, setting in SETTINGS.items()}
    table("Few clusters and uneven weights", "The first population has", jobs)


def few_clusters_by_model():
    models = {"Logistic": {"model": "logistic"}, "ML": {"model": "ml", "family": "negbin"}}
    jobs = {
        f"{title}, {name}": (by_model, setting, model)
        for title, model in models.items()
        for name, setting in LARGE.items()
    }
    table("Few clusters in the other regressions", "Model", jobs)


def blocks():
    table("Blocks", "Design", {name: (within_blocks, *setting) for name, setting in BLOCKS.items()})


SECTIONS = (few_clusters, few_clusters_by_model, blocks)
