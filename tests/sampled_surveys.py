"""Simulated surveys in few clusters or with uneven weights, for the tests and the calibration."""

import numpy as np

PREVALENCE = 0.2


def fielded(
    rng,
    clusters,
    *,
    size=20,
    icc=0.05,
    means=None,
    unlike=False,
    whole=False,
    crossed=False,
    strata=False,
    log_weight_sd=0.0,
):
    """A frame in which every population has the same prevalence, and its column options.

    `clusters` has the number of clusters in each population. With `unlike` their sizes vary, and
    with `whole` each cluster is assigned to one group. With `crossed`, all the populations share
    the first population's clusters. With `strata`, each population is a stratum.
    """
    counts = clusters[:1] if crossed else clusters
    home = np.repeat(np.arange(len(counts)), counts)
    sizes = np.full(len(home), size)
    if unlike:
        sizes = np.maximum(rng.lognormal(np.log(size), 0.6, len(home)).round().astype(int), 4)
    cluster = np.repeat(np.arange(len(home)), sizes)
    count = len(cluster)
    population = rng.integers(len(clusters), size=count) if crossed else home[cluster]
    treated = cluster % 2 if whole else rng.integers(2, size=count)
    shape = 2 * (1 - icc) / icc if icc else 1e12
    mean = np.array(means or [2] * len(clusters))[population]
    neutral = rng.poisson(mean * rng.gamma(shape, 1 / shape, len(home))[cluster])
    yes = rng.random(count) < PREVALENCE
    frame = {
        "answer": neutral + treated * yes,
        "treated": treated,
        "population": population,
        "weight": rng.lognormal(0, log_weight_sd, count),
        "cluster": cluster,
        "stratum": home[cluster],
        "age": rng.normal(size=count),
        "direct": yes.astype(int),
    }
    options = {"treated": "treated", "population": "population", "weights": "weight"}
    if size > 1:
        options["cluster"] = "cluster"
    if strata:
        options["strata"] = "stratum"
    return frame, options


def jackknife(weights, strata, clusters):
    """Columns of replicate weights that each leave out one cluster, and their column options."""
    columns, scales = {}, []
    for stratum in np.unique(strata):
        units = np.unique(clusters[strata == stratum])
        for unit in units:
            factor = np.where(strata == stratum, (clusters != unit) / (1 - 1 / len(units)), 1)
            columns[f"r{len(columns) + 1}"] = weights * factor
            scales.append(1 - 1 / len(units))
    return columns, {"replicate_weights": list(columns), "replicate_scale": scales}


def blocked(rng, blocks, size):
    """A simulated survey in blocks.

    Half the blocks have 50% treated and a neutral mean of 1. The others have 70% treated and a
    neutral mean of 2.
    """
    block = np.repeat(np.arange(blocks), size)
    second = block % 2 == 1
    treated = np.tile(np.arange(size), blocks) < np.floor(size * np.where(second, 0.7, 0.5))
    yes = rng.random(len(block)) < PREVALENCE
    return {
        "answer": rng.poisson(1 + second) + treated * yes,
        "treated": treated,
        "block": block,
        "age": rng.normal(size=len(block)),
        "direct": yes.astype(int),
    }
