"""Simulated surveys in which two features meet, for the tests and the calibration.

Most return a dict of columns and the true value.
"""

import functools

import numpy as np
from scipy import optimize, special, stats


def coin(rng, chance, size):
    return (rng.random(size) < chance).astype(int)


def urban_clusters(rng, clusters, small=False):
    """Being urban is a property of the cluster, so the populations' shares are themselves sampled.

    Urban people are treated more often, give larger counts, and skip the question more often.
    """
    cluster = np.repeat(np.arange(clusters), 60)
    size = len(cluster)
    urban = np.r_[1, 1, 0, 0, coin(rng, 0.5, clusters - 4)][cluster]
    arm = coin(rng, 0.4 + 0.25 * urban, size)
    y = rng.binomial(4, 0.3 + 0.2 * urban) + arm * coin(rng, 0.1 + 0.5 * urban, size)
    return {
        "cluster": cluster,
        "urban": urban,
        "district": np.where(small & (cluster >= 2 * clusters // 3), 100 + cluster, urban),
        "arm": arm,
        "y": np.where(coin(rng, 0.3 * urban, size), np.nan, y),
        "weight": rng.gamma(4, 0.25, size),
    }, 0.35


def double_in_blocks(rng, size):
    """In the block with the larger counts, a third of one group skips the second question."""
    block, yes = coin(rng, 0.5, size), coin(rng, 0.2, size)
    arm, mean = coin(rng, 0.4 + 0.2 * block, size), 1 + 2 * block
    skipped = block * (1 - arm) * coin(rng, 1 / 3, size) == 1
    second = np.where(skipped, np.nan, rng.poisson(mean) + yes * (1 - arm))
    return {"block": block, "arm": arm, "a": rng.poisson(mean) + yes * arm, "b": second}, 0.2


def uneven_strata(rng, strata, gap, share, size=2000):
    """Every other stratum has a neutral mean that is larger by `gap`, and that `share` treated."""
    stratum = rng.permutation(size) % strata
    arm = coin(rng, np.where(stratum % 2, share, 0.5), size)
    y = rng.poisson(1 + gap * (stratum % 2)) + arm * coin(rng, 0.2, size)
    return {"stratum": stratum, "arm": arm, "y": y}, 0.2


def curved(rng, size, shape, strength):
    """A list of 4 whose items' log-odds are not linear in the covariates."""
    age, female, arm = rng.uniform(-1.7, 1.7, size), coin(rng, 0.5, size), coin(rng, 0.5, size)
    bend = {"square": age**2, "step": age > 0.8, "interaction": age * female}[shape]
    yes = coin(rng, special.expit(-1.2 + 0.8 * age), size)
    y = rng.binomial(4, special.expit(-0.2 + strength * bend)) + arm * yes
    return {"age": age, "female": female, "arm": arm, "y": y}, 0.8


def _with_subgroups(rng, neutral, prevalence):
    size = len(neutral)
    arm, subgroup = coin(rng, 0.5, size), rng.integers(101, 113, size)
    y = neutral + arm * coin(rng, prevalence, size)
    return {"arm": arm, "subgroup": subgroup, "half": subgroup % 2, "y": y}


@functools.cache
def _with_a_tenth_at(kind, cap):
    def question(mean):
        return stats.poisson(mean) if kind == "poisson" else stats.geom(1 / (1 + mean), loc=-1)

    def excess(mean):
        return question(mean).sf(cap - 1) + 0.1 * question(mean).pmf(cap - 1) - 0.1

    return question(optimize.brentq(excess, 0.01, 50))


def capped(rng, size, kind, cap):
    """A tenth of the answers are at the cap."""
    frame = _with_subgroups(rng, _with_a_tenth_at(kind, cap).rvs(size, random_state=rng), 0.2)
    return frame | {"y": np.minimum(frame["y"], cap)}


def uncapped(rng, kind, size):
    counts = rng.negative_binomial(2, 0.35, size)
    neutral = {
        "days in a week": rng.choice(8, size, p=[0.35, 0.08, 0.12, 0.13, 0.08, 0.1, 0.03, 0.11]),
        "list of 3": (rng.random((size, 3)) < [0.3, 0.5, 0.8]).sum(axis=1),
        "list of 5": rng.binomial(5, rng.beta(6, 6, size)),
        "rare count": rng.poisson(0.2, size),
        "heaped count": np.where(
            (counts > 3) & (rng.random(size) < 0.5), 5 * (counts / 5).round(), counts
        ),
    }[kind]
    return _with_subgroups(rng, neutral.astype(int), 0.1)
