"""Simulated surveys that combine two features, for the tests and the calibration.

Most functions return a dict of columns and the true value.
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
    """In every second stratum, the neutral mean is larger by `gap` and a `share` is treated."""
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


def with_covariates(rng, count, intercept=-1.0, clusters=None, separate=False):
    """Five covariates, a list of three items, a count, and a direct question with some lying.

    In clusters, people share the region and random effects on the trait and the neutral answer.
    The columns `chance` and `admitting` are each person's probabilities given the covariates.
    """
    cluster = np.arange(count) % (clusters or count)
    south = (rng.permutation(clusters or count) % 5 < 2)[cluster] * 1
    age, income = rng.normal(size=(2, count))
    male, college = (rng.random((2, count)) < [[0.5], [0.4]]) * 1
    chance = special.expit(intercept + 0.7 * south + 0.4 * age + 0.3 * male - 0.3 * college)

    def shared_with_cluster(draws):
        """Some people copy their cluster's draw. This keeps each person's distribution."""
        copies = (rng.random(count) < 0.25) & bool(clusters)
        return np.where(copies, rng.random(clusters or count)[cluster], draws)

    rank = shared_with_cluster(rng.random(count))
    admitting = special.expit(special.logit(chance) - 0.5 - 0.5 * south)
    neutral_rank, predictor = shared_with_cluster(rng.random(count)), 0.2 * age + 0.2 * south
    treated, asked = rng.integers(2, size=count), rng.random(count) < 0.3
    added, listed = treated * (rank < chance), np.where(separate & asked, np.nan, 1)
    return {
        "items": (stats.binom.ppf(neutral_rank, 3, special.expit(predictor)) + added) * listed,
        "count": (stats.poisson.ppf(neutral_rank, np.exp(predictor - 0.3)) + added) * listed,
        "treated": treated * listed,
        "direct": np.where(separate & ~asked, np.nan, rank < admitting),
        **{"south": south, "age": age, "income": income, "male": male, "college": college},
        **{"cluster": cluster, "weight": rng.uniform(0.5, 2, count)},
        **{"chance": chance, "admitting": admitting},
    }


def many_subgroups(rng, subgroups, people, spread, clusters=None):
    """Subgroups of unequal sizes and neutral means, with prevalences from a beta distribution."""
    shape = 0.25 * 0.75 / spread**2 - 1
    truth = rng.beta(0.25 * shape, 0.75 * shape, subgroups)
    subgroup = np.repeat(
        np.arange(subgroups), (people * rng.uniform(0.5, 1.5, subgroups)).astype(int)
    )
    count = len(subgroup)
    cluster = rng.integers(clusters, size=count) if clusters else np.arange(count)
    place = subgroup * (clusters or 0) + cluster
    mean = rng.uniform(0.7, 2, subgroups)[subgroup] * rng.gamma(8, 1 / 8, place.max() + 1)[place]
    rank = np.where(rng.random(count) < 0.25, rng.random(place.max() + 1)[place], rng.random(count))
    treated = rng.integers(2, size=count)
    answer = rng.poisson(mean) + treated * (rank < truth[subgroup])
    return {"answer": answer, "treated": treated, "subgroup": subgroup, "cluster": place}, truth
