"""Calibrates the overall prevalence, blocks, uneven strata, nonlinear means and caps.

The surveys are simulated person by person in NumPy, independently of the package's generators.
"""

import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor

import itemcount as ic
import numpy as np
from common import markdown
from hard_surveys import (
    capped,
    curved,
    double_in_blocks,
    uncapped,
    uneven_strata,
    urban_clusters,
)

SURVEYS = 2000


def covers(estimate, truth):
    low, high = estimate.confidence_interval()
    return low <= truth <= high


def rates(job):
    """The mean of each figure that `trial` gives for one simulated survey, in percent."""
    (trial, *arguments), seed, surveys = job
    warnings.simplefilter("ignore", ic.ModelWarning)
    warnings.filterwarnings("ignore", "Mean of empty slice")
    rng = np.random.default_rng([22, seed])
    return 100 * np.nanmean([trial(rng, *arguments) for _ in range(surveys)], axis=0)


def table(title, header, jobs, surveys=SURVEYS):
    with ProcessPoolExecutor() as pool:
        results = pool.map(rates, zip(jobs.values(), itertools.count(), itertools.repeat(surveys)))
        rows = [
            [*np.atleast_1d(name), *("" if np.isnan(x) else f"{x:.1f}" for x in row)]
            for name, row in zip(jobs, results, strict=True)
        ]
    markdown(title, header, rows)


def overall_trial(rng, clusters, options):
    frame, truth = urban_clusters(rng, clusters, small=options.get("population") == "district")
    columns = {"answer": "y", "treated": "arm", "population": "urban", "cluster": "cluster"}
    survey = ic.Survey.from_frame(frame, **columns | options)
    return [covers(ic.prevalence(survey).overall, truth)]


def overall():
    jobs = {
        f"{name}, {clusters} clusters": (overall_trial, clusters, options)
        for name, options in {
            "Urban and rural": {},
            "With weights": {"weights": "weight"},
            "A third in districts of one cluster": {"population": "district"},
        }.items()
        for clusters in (40, 100)
    }
    table("Coverage of the overall prevalence", ["Populations", "Coverage"], jobs)


def blocks_trial(rng, size):
    frame, truth = double_in_blocks(rng, size)
    options = {"treated": "arm", "blocks": "block"}
    survey = ic.Survey.from_frame(frame, answer=["a", "b"], **options)
    estimates = (
        ic.prevalence(survey)["all"],
        ic.prevalence(survey.question(2))["all"],
        ic.regress("a + b ~ 1", frame, **options).sensitive["Intercept"],
    )
    return [covers(estimate, truth) for estimate in estimates]


def skipping():
    jobs = {f"{size:,}": (blocks_trial, size) for size in (1000, 10_000)}
    header = ["People", "`prevalence`", "One question", "`regress`"]
    table("Coverage in the double design in blocks, where some skip a question", header, jobs)


def strata_trial(rng, *settings):
    frame, truth = uneven_strata(rng, *settings)
    survey = ic.Survey.from_frame(frame, answer="y", treated="arm", strata="stratum")
    return [covers(ic.prevalence(survey)["all"], truth), bool(survey.notes)]


def strata():
    jobs = {
        f"{count} strata whose means differ by {gap:g}; 50% and {share:.0%}": (
            strata_trial,
            count,
            gap,
            share,
        )
        for count, gap in ((20, 0.5), (20, 1.5), (20, 5), (400, 1.5))
        for share in (0.5, 0.52, 0.54, 0.56, 0.6, 0.8)
    }
    header = ["2,000 people; shares treated", "Coverage", "Within strata"]
    table("Uneven shares treated across strata", header, jobs)


def curvature_trial(rng, shape, strength):
    frame, slope = curved(rng, 3000, shape, strength)
    results = []
    for model in ({"model": "logistic"}, {"model": "ml", "family": "binomial"}):
        try:
            fit = ic.regress("y ~ age + female", frame, treated="arm", list_length=4, **model)
        except ic.InputError:
            results += [np.nan, np.nan]
        else:
            results += [covers(fit.sensitive["age"], slope), len(fit.neutral) > 3]
    return [results[0], results[2], results[1]]


def curvature():
    settings = [("square", k) for k in (0, 0.02, 0.04, 0.06, 0.08, 0.12, 0.25)]
    settings += [(shape, k) for shape in ("step", "interaction") for k in (0.1, 0.2, 0.4)]
    jobs = {f"{shape}, {k:g}": (curvature_trial, shape, k) for shape, k in settings}
    header = ["The neutral log-odds have", "Logistic", "Maximum likelihood", "Terms added"]
    table("Coverage of a slope with 3,000 people", header, jobs)


def is_refused(frame, **options):
    try:
        ic.Survey.from_frame(frame, answer="y", **options)
    except ic.InputError as error:
        return "top_code=" in str(error)
    return False


def refusals(frame):
    treated = {name: column[frame["arm"] == 1] for name, column in frame.items()}
    return [
        is_refused(frame, treated="arm"),
        is_refused(frame, treated="arm", population="subgroup"),
        is_refused(treated, shared=True, population="half"),
    ]


def capped_trial(rng, *settings):
    """Without a control group only the treated half is used, so twice as many are drawn."""
    with_control, doubled = (refusals(capped(rng, size, *settings)) for size in (1200, 2400))
    return [*with_control[:2], doubled[2]]


def uncapped_trial(rng, *settings):
    return refusals(uncapped(rng, *settings))


def caps():
    header = ["Answers", "Classic", "By 12 subgroups", "No control group"]
    jobs = {
        f"{kind.capitalize()}, capped at {cap}": (capped_trial, kind, cap)
        for kind in ("geometric", "poisson")
        for cap in (2, 3, 4, 6)
    }
    table("Caps that hold a tenth of 1,200 answers: the share refused", header, jobs)
    jobs = {
        f"{kind.capitalize()}, {size:,} people": (uncapped_trial, kind, size)
        for kind in ("days in a week", "list of 3", "list of 5", "rare count", "heaped count")
        for size in (300, 1200, 6000)
    }
    table("Surveys without a cap: the share refused", header, jobs)


def joint_trial(rng, shares, clusters, is_nested=False):
    size = 1500
    frame = {"arm": rng.integers(2, size=size), "band": rng.choice(len(shares), size, p=shares)}
    frame["village"] = rng.integers(clusters or 1, size=size)
    if is_nested:
        frame["band"] = np.searchsorted(np.cumsum(shares) * clusters, frame["village"] + 0.5)
    level = rng.gamma(10, 0.1, clusters or 1)[frame["village"]]
    frame["y"] = rng.poisson(2 * level) + frame["arm"] * (rng.random(size) < 0.3)
    try:
        fit = ic.regress("y ~ C(band)", frame, treated="arm", cluster=clusters and "village")
        return [fit.joint_test("band").pvalue < 0.05]
    except ic.InputError:
        return [np.nan]


def joint():
    bands = {
        "4 equal": [0.25] * 4,
        "5, one of 2%": [0.4, 0.3, 0.2, 0.08, 0.02],
        "12": [1 / 12] * 12,
    }
    jobs = {
        f"{name}; {clusters or 'no'} clusters": (joint_trial, shares, clusters)
        for name, shares in bands.items()
        for clusters in (None, 15, 40)
    }
    for shares in ([0.25] * 4, [0.45, 0.4, 0.075, 0.075], [0.075, 0.075, 0.4, 0.45]):
        name = f"In {', '.join(str(round(40 * share)) for share in shares)} clusters of their own"
        jobs[name] = (joint_trial, shares, 40, True)
    table("Size of the joint test at 5%", ["Categories of 1,500 people", "Size"], jobs)


SECTIONS = (overall, skipping, strata, curvature, caps, joint)
