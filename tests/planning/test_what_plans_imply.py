"""A plan's bias and methods, the direct question beside it, and its power under another model."""

import html
import re

import independent_surveys
import itemcount as ic
import numpy as np
import pytest
from pytest import approx
from scipy import stats
from support import Z, monte_carlo

DESIGN = ic.Design.classic({"north": 0.2, "south": 0.4}, ic.Poisson(1))
VILLAGES = {"cluster_size": 20, "icc": 0.05, "neutral_icc": 0.2}


def test_the_bias_of_each_prevalence_is_reported():
    design, fieldwork = ic.Design.classic((0.3, 0.3), ic.Poisson(2)), ic.Fieldwork(liars=0.2)
    plan = ic.sample_size(design, prevalence_margin=0.04, fieldwork=fieldwork)
    assert (plan.bias, dict(plan.prevalence_bias)) == (0, {1: -0.06, 2: -0.06})
    study = ic.simulate_estimates(design, plan.n_total, fieldwork=fieldwork, algorithm=None, rng=1)
    stated = int(re.search(r"cover only (\d+)%", plan.notes[0])[1]) / 100
    coverage = study.moments.prevalence[1].coverage
    assert stated == approx(coverage, abs=0.005 + monte_carlo(coverage, study.replicates))


@pytest.mark.parametrize("randomise", ["people", "balanced", "clusters"])
def test_each_cluster_is_counted_once(randomise):
    plan = ic.sample_size(DESIGN, fieldwork=ic.Fieldwork(**VILLAGES, randomise=randomise))
    assert 20 * plan.table.to_pandas()["clusters"].sum() == plan.n_total


def test_the_methods_paragraph_names_the_test_that_the_analysis_runs():
    plan = ic.sample_size(DESIGN, fieldwork=ic.Fieldwork(**VILLAGES))
    page = plan.to_html()
    methods = html.unescape(re.search("Methods</h2><p>(.*?)</p>", page)[1])
    assert "Taylor linearisation" in methods and "Welch" not in methods
    assert max(len(sentence.split()) for sentence in methods.split(". ")) < 30
    assert "Intraclass correlation of the neutral answer" in page
    analysed = ic.compare(DESIGN.draw(plan.n_total, fieldwork=plan.fieldwork, rng=1))
    assert plan.simulate(replicates=8, rng=1).test == analysed.test


def test_the_mean_power_over_pilots_is_the_target():
    rng, question = np.random.default_rng(1), ic.NegativeBinomial(2, 4)
    truth, powers = ic.Design.classic((0.1, 0.2), question), []
    for _ in range(400):
        pilot = ic.Empirical(ic.Counts(question.sample(50, rng=rng)))
        powers.append(ic.power(truth, ic.sample_size(ic.Design.classic((0.1, 0.2), pilot)).n_total))
    assert np.mean(powers) == approx(0.8, abs=Z * stats.sem(powers))


def test_a_pilots_distribution_can_be_taken_as_known():
    pilot = ic.Empirical(ic.Poisson(2).sample(50, rng=1))
    known = stats.rv_discrete(values=(range(50), pilot.pmf(range(50))))
    plan = ic.sample_size(ic.Design.classic((0.1, 0.2), known))
    assert ic.power(ic.Design.classic((0.1, 0.2), pilot), plan.n_total) == approx(0.8, abs=1e-3)


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
def test_a_simulation_names_its_family_and_counts_its_coverage():
    design = ic.Design.shared((0.1, 0.5), ic.NegativeBinomial(1, 2), control_share=1)
    for seed in range(20):
        options = {"confidence_level": 0.5, "family": "negbin"}
        study = ic.simulate_estimates(
            design, 600, ml_coverage=True, replicates=1, rng=seed, **options
        )
        survey = design.draw(600, rng=seed)
        fit = ic.fit(survey, **options)
        assert study.ml.prevalence[2].bias == approx(fit.prevalence[2] - 0.5, abs=1e-4)
        low, high = fit.confidence_interval(2)
        assert study.ml.prevalence[2].coverage == (low <= 0.5 <= high)
    assert "negative binomial" in str(study)
    assert set(ic.sweep(design, 600, study="estimates", replicates=8)["family"]) == {"negbin"}
    assert ic.simulate_estimates(design, 600, replicates=8).ml.difference.coverage is None


@pytest.mark.parametrize("prevalence", [0.3, (0.2, 0.4)])
def test_the_total_from_which_the_item_count_beats_a_direct_question(prevalence):
    design = ic.Design.classic(prevalence, ic.Poisson(1))
    choice = ic.compare_designs(design, fieldwork=ic.Fieldwork(liars=0.05, direct_liars=0.4))
    rows = {row["design"]: row for row in choice.table}
    truths = np.atleast_1d(prevalence)
    tested = truths[-1] - truths[:-1].sum()
    assert (rows["direct"]["bias"], rows["classic"]["bias"]) == approx(
        (-0.4 * tested, -0.05 * tested)
    )
    total, plan = rows["classic"]["beats_direct_from"], choice.plans["classic"]
    study = ic.simulate_estimates(
        plan.design, total, fieldwork=plan.fieldwork, algorithm=None, rng=1
    )
    accuracy = study.moments.difference if len(truths) > 1 else study.moments.prevalence[1]
    # With the best allocation, a direct question's variance is (Σσ)²/n.
    direct = np.sqrt(0.6 * truths * (1 - 0.6 * truths)).sum() ** 2 / total + (0.4 * tested) ** 2
    assert accuracy.mse == approx(direct, abs=Z * accuracy.mse_error)


def test_without_direct_liars_the_table_asks_for_them():
    choice = ic.compare_designs(DESIGN, fieldwork=ic.Fieldwork(liars=0.2))
    assert set(choice.table["beats_direct_from"]) == {None}
    assert "direct_liars" in choice.notes[0]


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"inattentive": 0.05, "correlation": 0.2, "response_rate": 0.8},
        VILLAGES | {"weight_cv": 0.5},
        VILLAGES | {"neutral_icc": 0.02, "randomise": "clusters"},
    ],
)
def test_the_power_for_the_direct_gap(setting):
    fieldwork = ic.Fieldwork(**setting, liars=0.1, direct_liars=0.7)
    options = {"method": "direct-gap", "fieldwork": fieldwork, "population": "south"}
    plan = ic.sample_size(DESIGN, **options)
    simulated = plan.simulate(replicates=5000, rng=1)
    assert simulated.power == approx(plan.power, abs=0.01 + Z * simulated.standard_error)
    # A study's first replicate is the drawn survey. Their tests differ by the order of 1/n.
    pvalue = (
        ic.direct_gap(DESIGN.draw(plan.n_total, fieldwork=fieldwork, rng=1)).gap["south"].pvalue
    )
    rejected = [
        ic.simulate_power(
            DESIGN, plan.n_total, alpha=pvalue * factor, replicates=1, rng=1, **options
        ).power
        for factor in (0.8, 1.25)
    ]
    assert rejected == [0, 1]


def test_a_direct_gap_that_is_not_there_is_refused():
    with pytest.raises(ic.InputError, match="direct_liars must exceed liars"):
        ic.sample_size(
            DESIGN, method="direct-gap", fieldwork=ic.Fieldwork(liars=0.3, direct_liars=0.2)
        )


@pytest.mark.parametrize("randomise", ["people", "clusters"])
def test_plans_keep_their_power_under_another_model(randomise):
    setting = {"cluster_size": 8, "cluster_size_cv": 0.7, "neutral_icc": 0.2, "icc": 0.05}
    setting["randomise"] = randomise
    design = ic.Design.classic((0.1, 0.5), independent_surveys.question(1, 0.2))
    plan = ic.sample_size(design, fieldwork=ic.Fieldwork(**setting))
    power = independent_surveys.power_of(plan, setting, "corrected", 1000, seed=1)
    assert power == approx(plan.power, abs=monte_carlo(0.8, 1000))


def test_the_commands(command):
    flags = ["--prevalence=0.1,0.3,0.5", "--neutral=1", "--json"]
    design = ic.Design.classic((0.1, 0.3, 0.5), ic.Poisson(1))
    setting = {"cluster_size": 10, "cluster_size_cv": 0.5, "direct_liars": 0.8, "neutral_icc": 0.1}
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in setting.items()]
    fieldwork = ic.Fieldwork(**setting)
    for method in ("pairwise", "direct-gap"):
        plan = ic.sample_size(design, method=method, fieldwork=fieldwork)
        assert command("plan", *flags, "--method", method).data["plan"]["n_total"] == plan.n_total
        more = ["--method", method, f"--n-total={plan.n_total}", "--replicates=500", "--seed=1"]
        (row,) = command("simulate", *flags, *more).data
        assert row["power"] == approx(0.8, abs=0.01 + monte_carlo(0.8, 500))
    printed = command("plan", *flags, "--budget=9000", "--minimise=prevalence-margin").data
    assert np.ptp(list(printed["plan"]["prevalence_margin"].values())) < 0.002
    lone = command("plan", "--prevalence=0.3", *flags[1:], "--compare-designs").data
    assert lone["designs"]["table"][0]["beats_direct_from"] > 0
