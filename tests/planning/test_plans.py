"""Power formulas, sample sizes, allocations and privacy."""

import itertools

import itemcount as ic
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from itemcount._planning.search import best_groups
from pytest import approx
from scipy import stats
from support import alternatives, monte_carlo

SIDE = {"two-sided": 0, "greater": 1, "less": -1}
CLASSIC, SHARED = (
    make((0.1, 0.2), ic.Poisson(2)) for make in (ic.Design.classic, ic.Design.shared)
)
prevalences = st.tuples(st.floats(0, 1), st.floats(0, 1))
sizes = st.tuples(st.integers(5, 5000), st.integers(5, 5000))
neutrals = st.builds(
    lambda mean, ratio: ic.NegativeBinomial(mean, mean * ratio), st.floats(0.1, 10), st.floats(1, 4)
)
options = st.fixed_dictionaries(
    {"alpha": st.floats(0.001, 0.2), "alternative": alternatives, "far_tail": st.booleans()}
)


def settings(chosen):
    return chosen["alpha"], SIDE[chosen["alternative"]], chosen["far_tail"]


def third(neutral, p):
    k = np.arange(3000)
    pmf = (1 - p) * neutral.pmf(k) + p * neutral.pmf(k - 1)
    return pmf @ (k - neutral.mean - p) ** 3


@given(prevalences, st.tuples(neutrals, neutrals), sizes, sizes, options)
def test_power_in_the_classic_design(p, neutral, t, c, chosen):
    design = ic.Design.classic(p, neutral, treatment_share=t, control_share=c)
    variances = reference.restricted_variances(p, [n.variance for n in neutral], c, t)
    wanted = reference.normal_power(p[1] - p[0], *variances, *settings(chosen))
    assert ic.power(design, sum(t + c), method="restricted", **chosen) == approx(wanted, abs=1e-10)
    groups = [
        [
            (sign, neutral[i].variance + q * (1 - q), third(neutral[i], q), n[i])
            for sign, q, n in cells
        ]
        for i, cells in [(1, [(1, p[1], t), (-1, 0, c)]), (0, [(-1, p[0], t), (1, 0, c)])]
    ]
    for method in ("t", "corrected"):
        wanted = reference.welch_power(
            p[1] - p[0], groups, method == "corrected", *settings(chosen)
        )
        assert ic.power(design, sum(t + c), method=method, **chosen) == approx(wanted, abs=1e-8)


@given(prevalences, neutrals, sizes, options)
def test_power_in_the_shared_design(p, neutral, n, chosen):
    design = ic.Design.shared(p, neutral, treatment_share=n)
    wanted = reference.normal_power(
        p[1] - p[0], *reference.shared_variances(p, neutral.variance, n), *settings(chosen)
    )
    assert ic.power(design, sum(n), method="restricted", **chosen) == approx(wanted, abs=1e-10)
    groups = [(neutral.variance + p[i] * (1 - p[i]), third(neutral, p[i]), n[i]) for i in (1, 0)]
    assert ic.power(design, sum(n), method="t", **chosen) == approx(
        reference.student_power(p[1] - p[0], groups, *settings(chosen)), abs=1e-8
    )
    signed = [[(1, *groups[0]), (-1, *groups[1])]]
    assert ic.power(design, sum(n), **chosen) == approx(
        reference.welch_power(p[1] - p[0], signed, True, *settings(chosen)), abs=1e-8
    )


@pytest.mark.parametrize("method", ["corrected", "t", "restricted", "homogeneity"])
@pytest.mark.parametrize("make", [ic.Design.classic, ic.Design.shared])
def test_power_is_alpha_at_the_null_and_rises_to_one(make, method):
    assert ic.power(make((0.2, 0.2), ic.Poisson(2)), 400, method=method) == approx(0.05)
    curve = ic.power(
        make((0.1, 0.2), ic.Poisson(2)), np.geomspace(100, 1e12, 300).reshape(3, 100), method=method
    )
    assert curve.shape == (3, 100)
    assert (np.diff(curve.ravel()) > -1e-9).all()
    assert curve[-1, -1] == approx(1)


def test_the_costs_that_motivate_planning():
    assert ic.sample_size(CLASSIC, method="restricted").n_total / 2 == approx(12_955, abs=1)
    table = {row["design"]: row for row in ic.compare_designs(CLASSIC).table}
    assert table["direct"]["n_total"] / 2 == approx(199, abs=1)
    assert (
        table["direct"]["n_total"]
        < table["shared"]["n_total"]
        < table["compromise"]["n_total"]
        < table["classic"]["n_total"]
    )
    assert table["compromise"]["prevalence_margin"] <= table["classic"]["prevalence_margin"]


def test_false_rejections_when_the_neutral_means_differ():
    choice = ic.compare_designs(SHARED, power=0.58, neutral_gap=0.1)
    n, rng = choice.plans["shared"].n_total // 2, np.random.default_rng(1)
    y1, y2 = (rng.poisson(mean, (4000, n)) + (rng.random((4000, n)) < 0.1) for mean in (1.95, 2.05))
    rate = np.mean(stats.ttest_ind(y1, y2, axis=1).pvalue < 0.05)
    assert choice.table[1]["false_rejection"] == approx(rate, abs=monte_carlo(rate, 4000))


QUESTIONS = [
    ic.Poisson(0.5),
    ic.NegativeBinomial(3, 20),
    stats.binom(4, 0.5),
    ic.Empirical([0, 0, 0, 1, 1, 2, 9]),
]


@pytest.mark.parametrize(
    "question", QUESTIONS, ids=["Poisson", "overdispersed", "underdispersed", "pilot"]
)
@pytest.mark.parametrize("method", ["corrected", "t", "restricted", "homogeneity"])
def test_planned_power_is_reached_in_simulation(question, method):
    rng = np.random.default_rng(2)
    for p, share, make in itertools.product([(0.1, 0.2), (0.4, 0.1), (0, 0.9)], (1, 4), (0, 1)):
        p = (*p, 0.15)[: 2 + (method == "homogeneity")]
        others = [1] * (len(p) - 1)
        design = (
            ic.Design.shared(p, question, treatment_share=[share, *others])
            if make
            else ic.Design.classic(p, [question, *map(ic.Poisson, others)], treatment_share=share)
        )
        plan = ic.sample_size(design, method=method)
        assert plan.power >= 0.8
        assert plan.simulate(replicates=200_000, rng=rng).power == approx(
            plan.power, abs=0.01 + monte_carlo(0.8, 200_000)
        )


@given(st.floats(0.1, 0.5), neutrals, st.floats(0.5, 0.99), st.booleans())
def test_a_plan_is_the_smallest_that_reaches_its_power(gap, neutral, power, shared):
    design = (ic.Design.shared if shared else ic.Design.classic)((0.1, 0.1 + gap), neutral)
    plan = ic.sample_size(design, power=power)
    assert sum(plan.groups.values()) == plan.n_total
    assert plan.design.groups(plan.n_total) == plan.groups
    assert plan.power >= power
    # A small plan may have more than its power needs, so that its answers surely vary.
    if not plan.by_simulation and min(plan.groups.values()) > plan._goal.least.max():
        assert ic.power(design, plan.n_total) == approx(plan.power)
        assert ic.power(design, plan.n_total - len(plan.groups)) < power


def test_margins_of_error():
    z = stats.norm.isf(0.025)
    assert ic.sample_size(CLASSIC, margin=0.05).n_total == approx(
        4 * 8.25 * (z / 0.05) ** 2, abs=12
    )
    plan = ic.sample_size(ic.Design.classic(0.2, ic.Poisson(2)), prevalence_margin=0.05)
    assert plan.n_total == approx(2 * 4.16 * (z / 0.05) ** 2, abs=8)
    assert 0.0499 < plan.prevalence_margin[1] <= 0.05


def test_non_response_and_a_design_effect():
    plain, plan = (
        ic.sample_size(SHARED),
        ic.sample_size(SHARED, response_rate=0.5, design_effect=1.5),
    )
    assert plan.n_total == approx(3 * plain.n_total, abs=6)
    assert plan.respondents == plan.n_total / 2
    assert plan.simulate(rng=1).power == approx(0.8, abs=0.001 + monte_carlo(0.8, 1e5))


def test_a_huge_effect_still_needs_some_variation():
    """The test is undefined until somebody gives a neutral answer above zero."""
    plan = ic.sample_size(ic.Design.classic((0, 1), ic.Poisson(0.001)))
    for label in (1, 2):
        people = plan.groups[label, "treatment"] + plan.groups[label, "control"]
        assert np.exp(-0.001 * people) < 0.001


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
def test_the_detectable_difference_has_the_power(alternative):
    design = ic.Design.classic((0.5, 0.6), ic.Poisson(2))
    found = ic.detectable_difference(design, 5000, power=0.9, alternative=alternative)
    assert (found < 0) == (alternative == "less")
    assert ic.power(
        ic.Design.classic((0.5, 0.5 + found), ic.Poisson(2)), 5000, alternative=alternative
    ) == approx(0.9)


def everything(goal, most):
    """Every allocation with groups of at most `most`, and its cost."""
    grid = np.array(np.meshgrid(*map(np.arange, goal.least, np.add(most, 1), strict=True))).reshape(
        len(most), -1
    )
    return grid, goal.cost @ grid


@pytest.mark.parametrize(
    ("design", "cost", "targets", "most"),
    [
        (ic.Design.shared((0.1, 0.5), ic.Poisson(1)), (1, 3), {"power": 0.8}, (300, 300)),
        (ic.Design.shared((0.1, 0.5), ic.Poisson(1)), (2.5, 1), {"margin": 0.2}, (600, 600)),
        (
            ic.Design.classic((0.1, 0.9), [ic.Poisson(0.2), ic.Poisson(0.5)]),
            (1, 2),
            {"power": 0.8},
            (32,) * 4,
        ),
        (
            ic.Design.shared((0.1, 0.6), ic.Poisson(0.5), control_share=1),
            (1, 2),
            {"power": 0.8, "prevalence_margin": 0.3},
            (100,) * 3,
        ),
    ],
)
def test_the_cheapest_allocation_matches_brute_force(design, cost, targets, most):
    plan = ic.allocate(design, cost=cost, **targets)
    grid, costs = everything(plan._goal, most)
    by_formula = plan._goal.cost @ best_groups(plan._goal, None)
    assert by_formula == approx(costs[plan._goal.slack(grid).min(axis=0) >= 0].min())
    if "prevalence_margin" in targets:
        assert ic.compromise(design, cost=cost, **targets).groups == plan.groups


@pytest.mark.parametrize(
    ("design", "budget", "most"),
    [
        (SHARED, 1000, (1000, 340)),
        (
            ic.Design.classic((0.1, 0.7), [ic.Poisson(0.5), ic.NegativeBinomial(1, 2)]),
            130,
            (30,) * 4,
        ),
    ],
)
def test_the_best_allocation_of_a_budget_matches_brute_force(design, budget, most):
    plan = ic.allocate(design, cost=(1, 3), budget=budget)
    grid, costs = everything(plan._goal, most)
    assert plan.cost <= budget
    by_formula = ic.power(plan.design, plan.n_total)
    assert by_formula == approx(plan._goal.power_of(grid[:, costs <= budget]).max(), abs=1e-12)


def test_a_large_allocation_follows_neyman():
    design = ic.Design.classic((0.1, 0.12), [ic.Poisson(1), ic.Poisson(4)])
    found = np.array(list(ic.allocate(design, cost=(4, 1)).groups.values()))
    wanted = np.sqrt(np.array([1.09, 4.1056, 1, 4]) / [4, 1, 4, 1])
    assert found / found.sum() == approx(wanted / wanted.sum(), rel=0.01)


@given(st.floats(0.1, 10), st.floats(0.01, 0.99))
def test_privacy_of_a_poisson_question(mean, p):
    found = ic.privacy(ic.Poisson(mean), p)
    y = np.array(found.table["answer"])
    assert found.table["p_sensitive"] == approx(p * y / (p * y + (1 - p) * mean))
    assert (found.revealed_no, found.revealed_yes) == approx(((1 - p) * np.exp(-mean), 0))
    assert np.dot(found.table["share"], found.table["p_sensitive"]) == approx(p)


def test_a_bounded_question_reveals_at_both_ends():
    found = ic.privacy(ic.Empirical([0, 1, 1, 2]), 0.2)
    assert (found.revealed_no, found.revealed_yes) == approx((0.8 / 4, 0.2 / 4))
    assert ic.privacy(ic.Poisson(0), 0.2).disclosure == approx(1)


def test_more_variance_buys_privacy_with_respondents():
    table = ic.compare_questions([ic.Poisson(mean) for mean in (1, 2, 4)], (0.1, 0.2)).table
    assert table["n_total"] == sorted(table["n_total"])
    assert table["disclosure"] == sorted(table["disclosure"], reverse=True)


@given(
    st.lists(st.tuples(st.floats(0.01, 0.99), sizes), min_size=2, max_size=5),
    neutrals,
    st.booleans(),
)
def test_power_for_homogeneity(populations, neutral, shared):
    p, (t, c) = [each[0] for each in populations], np.array([each[1] for each in populations]).T
    shares = {"treatment_share": t} | ({} if shared else {"control_share": c})
    design = (ic.Design.shared if shared else ic.Design.classic)(p, neutral, **shares)
    critical = stats.chi2.isf(0.05, len(p) - 1)
    shift = reference.noncentrality(p, neutral.variance, t, None if shared else c, critical)
    wanted = stats.ncx2.sf(critical, len(p) - 1, shift + 1e-12)
    assert ic.power(design, np.sum(list(shares.values())), method="homogeneity") == approx(
        wanted, abs=1e-4
    )


@pytest.mark.parametrize("alpha", [1e-4, 1e-7, 1e-10, 1e-14])
@pytest.mark.parametrize("method", ["corrected", "homogeneity"])
def test_power_at_tiny_alphas(alpha, method):
    """CI runs this at the oldest SciPy too, whose F quantiles are wrong here."""
    design = ic.Design.shared((0.1, 0.2, 0.3)[: 3 if method == "homogeneity" else 2], ic.Poisson(2))
    assert ic.power(design, [10**6, 10**9, 10**12], method=method, alpha=alpha) == approx(1)
    plan = ic.sample_size(design, method=method, alpha=alpha)
    assert plan.simulate(rng=1).power == approx(0.8, abs=0.005 + monte_carlo(0.8, 100_000))


@pytest.mark.parametrize("correlation", [-0.3, 0.17, 0.6])
def test_privacy_with_a_correlation(correlation):
    neutral = ic.Poisson(2)
    found = ic.privacy(neutral, 0.2, correlation=correlation)
    answer, share, yes = (np.array(found.table[name]) for name in found.table.columns)
    with_yes = np.append((share * yes)[1:], 0)
    assert share * (1 - yes) + with_yes == approx(neutral.pmf(answer), abs=1e-12)
    assert with_yes.sum() == approx(0.2)
    assert with_yes @ (answer - 2) / np.sqrt(2 * 0.2 * 0.8) == approx(correlation)
    assert f"a correlation of {correlation}." in " ".join(str(found).split())


def test_privacy_says_what_it_assumes():
    independent = ic.privacy(ic.Poisson(2), 0.2)
    assert "independent" in str(independent)
    assert independent.disclosure == approx(0.094, abs=0.0005)
    assert ic.privacy(ic.Poisson(2), 0.2, correlation=0.17).disclosure == approx(0.184, abs=0.005)
    with pytest.raises(ic.InputError, match=r"allow correlations from -0.500 to 0.500, not 0.6"):
        ic.privacy(ic.Empirical([0, 1]), 0.2, correlation=0.6)
