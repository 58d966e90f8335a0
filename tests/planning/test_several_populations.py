"""Plans for three or more populations, and plans that are large enough to be analysed."""

import itemcount as ic
import numpy as np
import pytest
from pytest import approx
from support import Z, monte_carlo

COUNTRIES = ic.Design.classic({"A": 0.1, "B": 0.2, "C": 0.15}, ic.Poisson(2))
VILLAGES = ic.Fieldwork(cluster_size=10, icc=0.05, neutral_icc=0.1)
SPREAD = (0.1, 0.3, 0.5, 0.5)
DESIGNS = {
    "classic": ic.Design.classic(SPREAD, ic.Poisson(1)),
    "shared": ic.Design.shared(SPREAD, ic.Poisson(1), control_share=1),
    "double": ic.Design.double(SPREAD, ic.Paired(ic.Poisson(1), ic.Poisson(2))),
    "several": ic.Design.several({"a": SPREAD, "b": (0.5, 0.3, 0.1, 0.7)}, ic.Poisson(1)),
}


@pytest.mark.parametrize("target", [{"budget": 30_000}, {"power": 0.8}, {"margin": 0.1}])
@pytest.mark.parametrize("method", ["corrected", "homogeneity"])
@pytest.mark.parametrize("fieldwork", [None, VILLAGES])
def test_a_population_outside_the_target_is_as_precise(target, method, fieldwork):
    plan = ic.allocate(COUNTRIES, cost=(1, 1, 2), method=method, fieldwork=fieldwork, **target)
    named = max(plan.prevalence_margin[label] for label in "AB")
    assert plan.prevalence_margin["C"] == approx(named, rel=0.02)
    assert plan.cost == approx(target.get("budget", plan.cost), rel=0.002)
    assert plan.power >= target.get("power", 0) and plan.margin <= target.get("margin", 1)


def test_a_shared_control_group_is_as_precise_as_the_others():
    plan = ic.allocate(ic.Design.shared((0.15, 0.45), ic.Poisson(1.5), control_share=1))
    assert 1.5 / plan.groups[None, "control"] == approx(
        1.7475 / plan.groups[2, "treatment"], rel=0.01
    )


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"weight_cv": 0.3, "response_rate": 0.2},
        {"cluster_size": 2},
        {"cluster_size": 20, "randomise": "balanced"},
        {"cluster_size": 20, "randomise": "clusters"},
        {"cluster_size": 60, "response_rate": 0.5},
        {"cluster_size": 30, "cluster_size_cv": 1.5, "randomise": "balanced"},
    ],
)
def test_even_the_smallest_plan_can_be_analysed(setting):
    design = ic.Design.classic((0.05, 0.95), ic.Poisson(0.2), treatment_share=5)
    plan = ic.sample_size(design, margin=0.999, fieldwork=ic.Fieldwork(**setting))
    options = {"fieldwork": plan.fieldwork, "replicates": 20_000, "algorithm": None, "rng": 1}
    study = ic.simulate_estimates(plan.design, plan.n_total, **options)
    assert sum(study.table["undefined"]) < 20_000 / 1000


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("planner", [ic.sample_size, ic.allocate])
def test_every_pair_that_differs_reaches_the_power_under_holm(design, planner):
    plan = planner(design, method="pairwise")
    assert 0.8 <= plan.power < 0.81
    assert ic.power(plan.design, plan.n_total, method="pairwise") == approx(plan.power, abs=0.01)
    simulated = plan.simulate(replicates=20_000, rng=1)
    # The formula is promised to 0.01.
    assert simulated.power == approx(plan.power, abs=0.01 + Z * simulated.standard_error)


def test_a_study_of_all_pairs_rejects_as_the_analysis_does():
    design = ic.Design.classic((0.1, 0.3, 0.9), ic.Poisson(1))
    options = {"fieldwork": VILLAGES, "method": "pairwise", "replicates": 1}
    for seed in range(10):
        largest = max(ic.pairwise(design.draw(900, fieldwork=VILLAGES, rng=seed)).adjusted_pvalues)
        rejected = [
            ic.simulate_power(design, 900, alpha=largest * factor, rng=seed, **options).power
            for factor in (0.9999, 1.0001)
        ]
        assert rejected == [0, 1]


def test_holm_keeps_the_level_where_no_pair_differs():
    study = ic.simulate_power(
        ic.Design.classic([0.2] * 4, ic.Poisson(1)), 4000, method="pairwise", rng=1
    )
    assert 0.05 / 2 < study.power < 0.05 + monte_carlo(0.05, study.replicates)
    assert "any pair" in str(study)


def test_a_plan_for_one_pair_shows_the_power_of_the_others():
    plan = ic.sample_size(COUNTRIES)
    for row in plan.to_dict()["pairs"]:
        pair = {key: row[key] for key in ("population", "baseline")}
        assert row["power"] == approx(ic.power(COUNTRIES, plan.n_total, **pair))
        assert f"{row['power']:.4f}" in str(plan)


@pytest.mark.parametrize("fieldwork", [None, VILLAGES])
def test_a_budget_makes_the_widest_margin_narrowest(fieldwork):
    design = ic.Design.classic((0.1, 0.2, 0.4), [ic.Poisson(mean) for mean in (1, 2, 4)])
    options = {"cost": (3, 1, 2), "fieldwork": fieldwork}
    plan = ic.allocate(design, budget=60_000, minimise="prevalence_margin", **options)
    widest = max(plan.prevalence_margin.values())
    assert np.array(list(plan.prevalence_margin.values())) == approx(widest, rel=0.005)
    assert plan.cost <= 60_000
    assert ic.allocate(design, prevalence_margin=0.995 * widest, **options).cost > 60_000
    with pytest.raises(ic.InputError, match="minimise needs a budget"):
        ic.allocate(design, minimise="prevalence_margin")
