"""Planned surveys, simulated person by person from a different model than the package uses.

Each cluster has a prevalence from a beta distribution and a neutral mean from a gamma distribution.
The cluster sizes and the weights also have gamma distributions. The surveys are then analysed as
real ones would be.
"""

import itemcount as ic
import numpy as np


def question(mean, neutral_icc):
    """The neutral question that results from Poisson answers with a gamma mean in each cluster."""
    return ic.NegativeBinomial(mean, mean / (1 - neutral_icc)) if neutral_icc else ic.Poisson(mean)


def gamma(rng, cv, count):
    return rng.gamma(1 / cv**2, cv**2, count) if cv else np.ones(count)


def population(rng, prevalence, mean, treated, controls, setting):
    """One population's columns. `setting` has the arguments of `Fieldwork`."""
    people, size = treated + controls, setting.get("cluster_size", 1)
    clusters, randomise = round(people / size), setting.get("randomise", "people")
    sizes = np.maximum(np.round(size * gamma(rng, setting.get("cluster_size_cv"), clusters)), 1)
    cluster = np.repeat(np.arange(clusters), sizes.astype(int))
    count, share = len(cluster), treated / people
    arm = rng.random(count) < share
    if randomise == "clusters":
        arm = cluster < round(share * clusters)
    elif randomise == "balanced" or size == 1:
        arm = np.diff(np.floor(share * np.arange(count + 1) + rng.random())) > 0

    icc, neutral_icc = setting.get("icc", 0), setting.get("neutral_icc", 0)
    chance = np.full(clusters, prevalence)
    if icc:
        chance = rng.beta(prevalence * (1 / icc - 1), (1 - prevalence) * (1 / icc - 1), clusters)
    level = mean * gamma(rng, np.sqrt(neutral_icc / (1 - neutral_icc) / mean), clusters)
    yes, candour = rng.random(count) < chance[cluster], rng.random(count)
    answer = rng.poisson(level[cluster]) + (arm & yes & (candour >= setting.get("liars", 0)))
    columns = {
        "answer": answer,
        "treated": arm * 1,
        "direct": (yes & (candour >= setting.get("direct_liars", 0))) * 1,
        "cluster": cluster,
        "weight": gamma(rng, setting.get("weight_cv"), count) + 1e-9,
    }
    answers = rng.random(count) < setting.get("response_rate", 1)
    return {name: values[answers] for name, values in columns.items()}


def survey(rng, plan, setting, with_direct):
    """A survey of a plan in the classic design."""
    design, parts = plan.design, []
    for index, label in enumerate(design.populations):
        sizes = plan.groups[label, "treatment"], plan.groups[label, "control"]
        part = population(
            rng, design.prevalence[label], design.neutral[label].mean, *sizes, setting
        )
        part["cluster"] += index * plan.n_total
        parts.append(part | {"population": np.full(len(part["answer"]), label)})
    return ic.Survey.from_frame(
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        answer="answer",
        treated="treated",
        population="population",
        cluster="cluster" if "cluster_size" in setting else None,
        weights="weight" if "weight_cv" in setting else None,
        direct="direct" if with_direct else None,
        real=range(100),
    )


def power_of(plan, setting, method, surveys, seed):
    """The simulated power of the plan. If it has several tests, this is the lowest power."""
    rng, rejected = np.random.default_rng(seed), []
    for _ in range(surveys):
        drawn = survey(rng, plan, setting, method == "direct-gap")
        if method == "direct-gap":
            pvalues = [gap.pvalue for gap in ic.direct_gap(drawn).gap.values()]
        elif method == "pairwise":
            pvalues = ic.pairwise(drawn).adjusted_pvalues
        else:
            pvalues = [ic.compare(drawn).pvalue]
        rejected.append(np.less(pvalues, 0.05))
    return np.mean(rejected, axis=0).min()
