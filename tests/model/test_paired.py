"""Planning and simulating the double design."""

from concurrent.futures import ProcessPoolExecutor

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from itemcount._model.paired import joint_distribution_of
from pytest import approx
from scipy import stats
from support import assert_distributed, monte_carlo

QUESTIONS = [
    ic.Poisson(0.5),
    ic.Poisson(4),
    ic.NegativeBinomial(2, 6),
    stats.binom(4, 0.5),
    ic.Empirical([2, 3, 3, 7]),
]
PAIR = ic.Paired(ic.Poisson(1), ic.NegativeBinomial(2, 4), correlation=0.4)


def twins(correlation):
    return ic.Paired(ic.Poisson(2), ic.Poisson(2), correlation=correlation)


@settings(max_examples=60)
@given(st.sampled_from(QUESTIONS), st.sampled_from(QUESTIONS), st.floats(-0.4, 0.7))
def test_the_questions_and_their_correlation_come_out_as_stated(first, second, correlation):
    pair = ic.Paired(first, second, correlation=correlation)
    joint = joint_distribution_of(pair).probabilities
    a, b = map(np.arange, joint.shape)
    assert joint.sum(1) == approx(pair.first.pmf(a), abs=1e-11)
    assert joint.sum(0) == approx(pair.second.pmf(b), abs=1e-11)
    covariance = (a - pair.first.mean) @ joint @ (b - pair.second.mean)
    assert covariance / np.sqrt(pair.first.variance * pair.second.variance) == approx(
        correlation, abs=1e-8
    )


def test_an_unattainable_correlation_is_refused():
    coin, rare = stats.bernoulli(0.5), stats.bernoulli(0.1)
    with pytest.raises(ic.InputError, match=r"between -0.333 and 0.333, not 0.4"):
        ic.Paired(coin, rare, correlation=0.4)
    assert joint_distribution_of(ic.Paired(coin, rare, correlation=0.333)).probabilities[
        0, 1
    ] == approx(0, abs=1e-4)
    with pytest.raises(ic.InputError, match="two neutral questions; give Paired"):
        ic.Design.double(0.1, ic.Poisson(2))
    with pytest.raises(ic.InputError, match=r"a pair is for Design.double"):
        ic.Design.classic(0.1, PAIR)


@pytest.mark.parametrize(
    ("correlation", "total", "disclosure"), [(0, 12_951, 0.094), (0.5, 6_672, 0.120)]
)
def test_the_known_totals_and_disclosure(correlation, total, disclosure):
    """Those totals leave out the cost of estimating the weight, which is a person in each group."""
    assert 0 <= ic.sample_size(ic.Design.double((0.1, 0.2), twins(correlation))).n_total - total < 8
    assert ic.privacy(twins(correlation), 0.2).disclosure == approx(disclosure, abs=5e-4)


def test_privacy_is_that_of_the_less_protected_group():
    pair = ic.Paired(ic.Poisson(4), ic.Poisson(1))
    privacy, wanted = ic.privacy(pair, 0.2), ic.privacy(ic.Poisson(1), 0.2)
    for name in ("disclosure", "revealed_no", "revealed_yes", "suspicion"):
        assert getattr(privacy, name) == approx(getattr(wanted, name), abs=1e-7)
    assert ic.privacy(pair, 0.2, correlation=0.3).disclosure > privacy.disclosure


def test_a_drawn_survey_has_the_stated_pairs():
    survey = ic.Design.double(0.3, PAIR, first_share=3).draw(400_000, rng=1)
    frame = survey.to_frame()
    for first, axis in ((True, 0), (False, 1)):
        joint = np.pad(joint_distribution_of(PAIR).probabilities, (0, 1))
        chances = 0.7 * joint + 0.3 * np.roll(joint, 1, axis)
        members = frame[frame["treated"] == first]
        assert len(members) == (300_000 if first else 100_000)
        assert_distributed(
            np.bincount(members["answer_1"] * len(joint.T) + members["answer_2"]), chances.ravel()
        )


@pytest.mark.parametrize("share", [1, 4])
@pytest.mark.parametrize("method", ["corrected", "homogeneity"])
def test_a_study_runs_the_test_that_analyses_a_survey(share, method):
    analyse, total = ic.homogeneity if method == "homogeneity" else ic.compare, 36 * (share + 1)
    # A study of one replicate draws the survey that `draw` gives for its seed.
    groups = 2 if method == "corrected" else 3
    design = ic.Design.double((0.1, 0.7, 0.2)[:groups], PAIR, first_share=share)
    for seed in range(25):
        pvalue = analyse(design.draw(total, rng=seed)).pvalue
        for alpha, rejected in ((pvalue * 0.999, 0), (min(pvalue * 1.001, 1 - 1e-9), 1)):
            options = {"method": method, "alpha": alpha, "replicates": 1, "rng": seed}
            assert ic.simulate_power(design, total, **options).power == rejected


@pytest.mark.parametrize("share", [1, 4, 0.25])
@pytest.mark.parametrize("prevalence", [(0.1, 0.2), (0.2, 0.6), (0.2,)])
def test_a_plan_has_its_power(share, prevalence):
    plan = ic.sample_size(ic.Design.double(prevalence, PAIR, first_share=share))
    assert plan.simulate(rng=1).power == approx(plan.power, abs=0.01)


def test_the_estimates_are_unbiased_and_their_intervals_cover():
    design, replicates = ic.Design.double((0.1, 0.3), PAIR, first_share=4), 50_000
    study = ic.simulate_estimates(design, 1000, replicates=replicates, rng=1)
    for accuracy in (study.moments.difference, study.moments.prevalence[2]):
        assert abs(accuracy.bias) < 5 * accuracy.bias_error
        assert accuracy.coverage == approx(0.95, abs=monte_carlo(0.95, replicates))
    with pytest.raises(ic.InputError, match="not for the double design"):
        ic.simulate_estimates(design, 1000, family="poisson")


def test_sweeps_and_executors():
    design = ic.Design.double((0.1, 0.3), PAIR)
    with ProcessPoolExecutor(2) as pool:
        there = ic.sweep(design, [200, 2000], replicates=70_000, rng=1, executor=pool)
    assert there == ic.sweep(design, [200, 2000], replicates=70_000, rng=1, workers=1)
    assert (there[0]["kind"], there[0]["correlation_1"]) == ("double", 0.4)


def test_allocation_and_the_table_of_designs():
    design = ic.Design.double((0.1, 0.2), PAIR)
    plan = ic.allocate(design, cost=(1, 4))
    assert plan.groups[1, "first"] / plan.groups[2, "first"] == approx(2, abs=0.1)
    assert plan.cost < 2.5 * ic.sample_size(design).n_total
    plans = ic.compare_designs(design).plans
    assert plans["double"].n_total == ic.allocate(design).n_total
    assert (
        plans["classic"].n_total == ic.allocate(ic.Design.classic((0.1, 0.2), PAIR.first)).n_total
    )
    plans = ic.compare_designs(ic.Design.classic((0.1, 0.2), ic.Poisson(2))).plans
    assert plans["classic"].n_total / plans["double"].n_total == approx(2, abs=0.01)


def test_the_best_pair_of_a_pilot():
    rng = np.random.default_rng(1)
    common, pilot = rng.poisson(1.5, 500), {}
    for name, parameter in {"a": 0.4, "b": 0.5, "c": 2}.items():
        pilot[name] = common + rng.poisson(parameter, 500)
    pilot = pd.DataFrame(pilot | {"d": rng.poisson(3, 500)})
    pair = ic.Paired.from_pilot(pilot["a"], pilot["b"])
    assert pair.correlation == approx(pilot["a"].corr(pilot["b"]))
    free = ic.compare_pairs(pilot, list("abcd"), (0.1, 0.2))
    assert (free.best, free.neutral, len(free.table)) == (("a", "b"), pair, 6)
    assert free.table[0]["n_total"] == ic.sample_size(ic.Design.double((0.1, 0.2), pair)).n_total
    limited = ic.compare_pairs(pilot, list("abcd"), (0.1, 0.2), max_disclosure=0.12)
    allowed = [row for row in free.table if row["disclosure"] <= 0.12]
    assert free.best != limited.best == (allowed[0]["first"], allowed[0]["second"])
    with pytest.raises(ic.InputError, match=r"no pair keeps the disclosure to 0.01; the least"):
        ic.compare_pairs(pilot, list("abcd"), (0.1, 0.2), max_disclosure=0.01)
    holes = ic.compare_pairs(pilot.assign(d=pilot["d"].mask(pilot.index < 9)), list("abd"), 0.1)
    assert (holes.neutral, holes.notes) == (pair, ("d: 9 rows left out: 9 (no answer).",))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ([0, 1, 2, 2], "the same, so give two"),
        ([0, 1, 2], "same people"),
        ([1, 1, 1, 1], "no variation"),
    ],
)
def test_a_faulty_pilot(second, message):
    with pytest.raises(ic.InputError, match=message):
        ic.Paired.from_pilot([0, 1, 2, 2], second)
