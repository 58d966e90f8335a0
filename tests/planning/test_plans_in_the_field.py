"""Plans meet their targets with fieldwork, where the formula is inaccurate, and from a pilot."""

import dataclasses
import itertools

import itemcount as ic
import numpy as np
import pytest
from pytest import approx
from support import Z, monte_carlo

DESIGN = ic.Design.classic({"north": 0.1, "south": 0.2}, ic.Poisson(2))
LARGE = ic.Design.classic((0.1, 0.6), ic.Poisson(0.5))
VILLAGES = ic.Fieldwork(cluster_size=20, icc=0.05, neutral_icc=0.1, response_rate=0.8)
WHOLE = ic.Fieldwork(cluster_size=20, icc=0.05, neutral_icc=0.1, randomise="clusters")


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (ic.Design.shared((0.02, 0.98), ic.NegativeBinomial(0.5, 9)), {}),
        (ic.Design.classic((0.05, 0.95), ic.NegativeBinomial(0.3, 3)), {"method": "restricted"}),
        (
            ic.Design.shared((0.05, 0.95, 0.05), ic.NegativeBinomial(1, 9)),
            {"method": "homogeneity"},
        ),
        (ic.Design.several({"a": (0, 0.9), "b": (0.9, 0.1)}, ic.Poisson(0.2)), {}),
        (LARGE, {"fieldwork": VILLAGES}),
        (
            LARGE,
            {"fieldwork": dataclasses.replace(WHOLE, cluster_size=50, neutral_icc=0.01)},
        ),
    ],
)
def test_a_doubtful_plan_is_sized_by_simulation(design, options):
    plan = ic.sample_size(design, **options)
    found = plan.simulate(replicates=30_000, rng=1)
    assert (plan.by_simulation, plan.notes) == (True, ())
    assert plan.power >= 0.8
    # The plan's own simulation is the larger.
    assert found.power == approx(plan.power, abs=2**0.5 * Z * found.standard_error + 1e-4)
    assert ic.sample_size(design, **options) == plan


def test_a_plan_sized_by_simulation_keeps_its_margin_and_a_budget_its_cost():
    assert ic.sample_size(LARGE, power=0.8, margin=0.3).margin <= 0.3
    plan = ic.allocate(ic.Design.shared((0, 1), ic.NegativeBinomial(0.5, 9)), budget=120)
    found = plan.simulate(rng=1)
    assert (plan.by_simulation, plan.cost) == (True, 120)
    assert plan.power == approx(found.power, abs=2**0.5 * Z * found.standard_error)


def test_what_is_randomised_decides_the_design_effect():
    people, whole = (ic.sample_size(DESIGN, fieldwork=each) for each in (VILLAGES, WHOLE))
    balanced = dataclasses.replace(VILLAGES, randomise="balanced")
    assert 0.88 < ic.sample_size(DESIGN, fieldwork=balanced).design_effect < 1
    # Under a coin the clusters' neutral means cancel only on average, as in a simple sample.
    assert people.design_effect == approx(1 + 19 * 0.8 * 0.05 * 0.25 / 2 / 8.25)
    # Kish's 1 + (m − 1)ρ, where the treatment groups' variance holds a little of the smaller icc.
    assert whole.design_effect == approx(1 + 19 * (0.1 * 8 + 0.05 * 0.25) / 8.25)
    assert people.n_total == 20 * (
        people.clusters["north", "control"] + people.clusters["south", "control"]
    )
    assert whole.n_total == 20 * sum(whole.clusters.values())
    assert ic.power(people.design, people.n_total, fieldwork=people.fieldwork) == approx(
        people.power
    )


def test_a_budget_buys_whole_clusters():
    costs = {"cost": {"north": 10, "south": 25}, "cluster_cost": {"north": 500, "south": 300}}
    plan = ic.allocate(DESIGN, fieldwork=VILLAGES, budget=600_000, **costs)
    north, south = (plan.clusters[label, "control"] for label in DESIGN.populations)
    assert 600_000 - 700 < plan.cost == 700 * north + 800 * south <= 600_000
    assert north / south == approx((800 / 700) ** 0.5, abs=0.03)
    cheapest = ic.allocate(DESIGN, fieldwork=VILLAGES, power=plan.power, **costs)
    assert cheapest.cost == approx(plan.cost, abs=1500)


@pytest.mark.parametrize("size", [3, 8, 55])
def test_a_budget_and_a_target_agree_in_clusters_that_split_unevenly(size):
    design = ic.Design.classic((0.1, 0.2), [ic.Poisson(0.5), ic.NegativeBinomial(3, 20)])
    fieldwork = ic.Fieldwork(cluster_size=size, neutral_icc=0.2, response_rate=(0.5, 0.9))
    options = {"fieldwork": fieldwork, "cost": (1, 3), "cluster_cost": 20}
    cheapest = ic.allocate(design, power=0.8, **options)
    assert ic.allocate(design, budget=cheapest.cost, **options).power == approx(0.8, abs=0.002)


def test_the_best_cluster_size_is_the_textbook_one():
    """It is √(cluster's cost/person's × (1 − ρ)/ρ), where ρ is about 0.1."""
    options = {"fieldwork": WHOLE, "cost": 10, "cluster_cost": {"north": 1000, "south": 160}}
    for target in ({"power": 0.8}, {"budget": 2e6}):
        found = ic.compare_cluster_sizes(
            DESIGN, candidates=[6, 12, 20, 30, 60], **options, **target
        )
        assert (
            dict(found.best)
            == dict(found.plan.fieldwork.cluster_size)
            == {"north": 30, "south": 12}
        )
    assert found.plan.power > max(found.table["power"])


def test_bias_and_its_decay():
    plan = ic.sample_size(DESIGN, fieldwork=ic.Fieldwork(liars=0.2, inattentive=0.1))
    assert plan.bias == approx(0.1 * (0.8 * 0.9 - 1))
    found = plan.sensitivity(liars=[0.2, 0.5], correlation=[0.99])
    assert found.table["bias"] == [approx(plan.bias), approx(0.1 * (0.5 * 0.9 - 1)), None]
    assert found.table["power"][0] == approx(plan.power)
    assert "correlation=0.99 is impossible" in str(found)
    usual = ic.sample_size(DESIGN, fieldwork=WHOLE).sensitivity()
    for name, rows in itertools.groupby(usual.table, lambda row: row["imperfection"]):
        power = [row["power"] for row in rows]
        assert name == "top_code" or power == sorted(power, reverse=True)
    assert len(usual.plot().axes) == 16


def test_a_bias_that_reverses_the_difference_cannot_be_planned_for():
    with pytest.raises(ic.InputError, match=r"a true value of 0\.1 would be estimated as -0\.02"):
        ic.sample_size(DESIGN, fieldwork=ic.Fieldwork(liars=(0, 0.6)))


@pytest.mark.parametrize("setting", [{"liars": 0.3}, {"correlation": 0.3, "top_code": 4}])
def test_the_detectable_difference_has_its_power(setting):
    fieldwork = ic.Fieldwork(**setting)
    found = ic.detectable_difference(DESIGN, 20_000, fieldwork=fieldwork)
    design = ic.Design.classic((0.1, 0.1 + found), ic.Poisson(2))
    assert ic.power(design, 20_000, fieldwork=fieldwork) == approx(0.8)


def test_assurance_is_the_chance_that_a_pilot_gives_enough():
    rng, question, pilots = np.random.default_rng(1), ic.NegativeBinomial(2, 4), 600
    needed, enough = ic.sample_size(ic.Design.classic((0.1, 0.2), question)).n_total, []
    for _ in range(pilots):
        design = ic.Design.classic(
            (0.1, 0.2), ic.Empirical(ic.Counts(question.sample(50, rng=rng)))
        )
        plan = ic.sample_size(design, assurance=0.8)
        low, high = plan.n_total_interval
        enough.append([plan.n_total >= needed, low <= needed <= high])
    reached, covered = np.mean(enough, axis=0)
    assert reached == approx(0.8, abs=monte_carlo(0.8, pilots))
    assert covered == approx(0.95, abs=monte_carlo(0.95, pilots))


def test_every_kind_of_pilot_gives_an_interval():
    first, second = ic.NegativeBinomial(2, 4).sample((2, 80), rng=1)

    def width(design):
        low, high = ic.sample_size(design).n_total_interval
        return high / low

    one = width(ic.Design.classic((0.1, 0.2), ic.Empirical(first)))
    assert 1 < width(ic.Design.classic((0.1, 0.2), [ic.Empirical(first), ic.Poisson(4)])) < one
    assert width(ic.Design.classic((0.1, 0.2), ic.NegativeBinomial.fit(first))) == approx(
        one, rel=0.01
    )
    assert width(ic.Design.double((0.1, 0.2), ic.Paired.from_pilot(first, second))) > 1.5
    assert ic.sample_size(DESIGN).n_total_interval is None
    with pytest.raises(ic.InputError, match="needs a neutral question from a pilot"):
        ic.sample_size(DESIGN, assurance=0.8)


def test_the_shared_design_is_priced_with_both_questions():
    questions = [ic.Poisson(1), ic.Poisson(4)]
    found = [
        ic.compare_designs(ic.Design.classic((0.1, 0.2), q)) for q in (questions, questions[::-1])
    ]
    shared = [each.table[1] for each in found]
    spread = (1.09**0.5 + 4.16**0.5) ** 2
    assert shared[0]["n_total"] == approx(spread * (2.8016 / 0.1) ** 2, rel=0.01)
    assert shared[1]["n_total"] == approx(shared[0]["n_total"], rel=0.02)
    assert [row["false_rejection"] for row in shared] == approx([1, 1])
    simulated = found[0].plans["shared"].simulate(rng=1)
    assert simulated.power == approx(0.8, abs=0.01 + Z * simulated.standard_error)


def test_designs_within_a_budget():
    found = ic.compare_designs(
        DESIGN, budget=300_000, cost=10, cluster_cost=200, fieldwork=VILLAGES
    )
    assert all(299_000 < cost <= 300_000 for cost in found.table["cost"])
    power = dict(zip(found.table["design"], found.table["power"], strict=True))
    assert power["classic"] < power["double"] < power["direct"]
    capped = ic.compare_designs(DESIGN, fieldwork=ic.Fieldwork(top_code=5))
    assert capped.table["design"] == ["classic", "direct"]
    assert "cannot allow for a cap" in " ".join(capped.notes)


def test_a_plan_for_three_populations_names_its_difference():
    design = ic.Design.classic({"a": 0.1, "b": 0.2, "c": 0.3}, ic.Poisson(2))
    plan = ic.sample_size(design, population="c")
    assert "The power for c minus a is 0.80" in str(plan)
    assert (plan.to_dict()["population"], plan.to_dict()["baseline"]) == ("c", "a")


def test_both_commands_take_fieldwork(command):
    flags = ["--prevalence", "0.1,0.2", "--neutral", "2", "--cluster-size", "20", "--icc", "0.05"]
    flags += ["--neutral-icc", "0.1", "--response-rate", "0.8", "--json"]
    planned = command("plan", *flags, "--sensitivity").data
    assert planned["plan"]["n_total"] == ic.sample_size(DESIGN, fieldwork=VILLAGES).n_total
    assert planned["sensitivity"]["table"]
    (row,) = command("simulate", *flags, "--n-total", "400", "--replicates", "500").data
    alone = ic.simulate_power(DESIGN, 400, fieldwork=VILLAGES, replicates=500, rng=row["seed"])
    assert row["power"] == alone.power
