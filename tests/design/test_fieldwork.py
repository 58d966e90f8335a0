"""Surveys as they are fielded: drawing them, simulating them, and their closed-form power."""

import pickle
from concurrent.futures import ProcessPoolExecutor

import itemcount as ic
import numpy as np
import pytest
import reference
from pytest import approx
from scipy import stats
from support import Z, assert_distributed, monte_carlo

QUESTION = ic.Poisson(1)
PAIR = ic.Paired(QUESTION, ic.Binomial(3, 0.4), correlation=0.3)
CLASSIC = ic.Design.classic((0.15, 0.45), QUESTION)
DESIGNS = {
    "classic": ic.Design.classic((0.2, 0.5), QUESTION, treatment_share=2),
    "shared": ic.Design.shared((0.2, 0.35), QUESTION, control_share=1),
    "double": ic.Design.double((0.2, 0.4), PAIR),
    "several": ic.Design.several({"tax": (0.2, 0.55), "vote": (0.2, 0.9)}, QUESTION),
}
CLUSTERS = {"cluster_size": 6, "icc": 0.1, "neutral_icc": 0.2}
EVERYTHING = CLUSTERS | {
    "weight_cv": 0.5,
    "response_rate": 0.7,
    "liars": 0.1,
    "inattentive": 0.05,
    "correlation": 0.2,
}
SETTINGS = {
    "clusters": CLUSTERS,
    "balanced clusters": CLUSTERS | {"randomise": "balanced"},
    "whole clusters": CLUSTERS | {"randomise": "clusters"},
    "weights": {"weight_cv": 0.6},
    "non-response": {"response_rate": 0.6},
    "liars": {"liars": 0.3},
    "inattention": {"inattentive": 0.15},
    "correlation": {"correlation": 0.3},
    "cap": {"top_code": 2},
    "correlation and cap": {"top_code": 2, "correlation": 0.3},
    "everything": EVERYTHING | {"top_code": 3},
}


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_power_bias_and_coverage_are_those_of_the_reference(setting):
    rng, replicates, people = np.random.default_rng(1), 4000, 600
    clusters, chances = people // setting.get("cluster_size", 2), QUESTION.pmf(range(20))
    (first, of_first), (second, of_second) = (
        reference.fielded_prevalence(
            *reference.fielded_population(
                rng, chances, prevalence, clusters, replicates, **setting
            ),
            setting.get("top_code", np.inf),
        )
        for prevalence in (0.15, 0.45)
    )
    gap, margin = (
        second - first,
        stats.t.isf(0.025, 2 * clusters - 2) * np.sqrt(of_first + of_second),
    )
    power, coverage = np.mean(abs(gap) > margin), np.mean(abs(gap - 0.3) < margin)
    options = {"fieldwork": ic.Fieldwork(**setting), "replicates": 5 * replicates, "rng": 1}
    # Both sides have Monte Carlo error.
    both = replicates / 1.2
    simulated = ic.simulate_power(CLASSIC, 2 * people, **options)
    accuracy = ic.simulate_estimates(
        CLASSIC, 2 * people, algorithm=None, **options
    ).moments.difference
    assert simulated.power == approx(power, abs=monte_carlo(power, both))
    assert accuracy.coverage == approx(coverage, abs=monte_carlo(coverage, both))
    assert accuracy.bias == approx(gap.mean() - 0.3, abs=Z * gap.std() / both**0.5)
    squares = (gap - 0.3) ** 2
    assert accuracy.mse == approx(squares.mean(), abs=Z * squares.std() / both**0.5)


UNEQUAL = {
    f"unequal clusters, {how}": CLUSTERS | {"cluster_size_cv": 0.7, "randomise": how}
    for how in ("people", "balanced", "clusters")
}


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("setting", (SETTINGS | UNEQUAL).values(), ids=SETTINGS | UNEQUAL)
def test_the_formula_agrees_with_simulation(design, setting):
    fieldwork = ic.Fieldwork(**setting)
    if "top_code" in setting and design in (DESIGNS["shared"], DESIGNS["double"]):
        with pytest.raises(ic.InputError, match="cannot honour top_code"):
            ic.power(design, 1440, fieldwork=fieldwork)
        return
    study = ic.simulate_power(design, 1440, fieldwork=fieldwork, replicates=10_000, rng=1)
    # The formula is promised to 0.01.
    allowed = 0.01 + Z * study.standard_error
    assert ic.power(design, 1440, fieldwork=fieldwork) == approx(study.power, abs=allowed)


@pytest.mark.parametrize("method", ["corrected", "t", "homogeneity"])
@pytest.mark.parametrize(
    ("design", "setting"),
    [
        (
            ic.Design.classic((0.2, 0.3, 0.4), QUESTION, treatment_share=2),
            EVERYTHING | {"top_code": (3, None, 2)},
        ),
        (ic.Design.classic((0.2, 0.3), QUESTION), CLUSTERS | {"randomise": ("people", "clusters")}),
        (
            ic.Design.classic((0.2, 0.3), QUESTION),
            {"cluster_size": (None, 7), "response_rate": 0.8},
        ),
        (ic.Design.shared((0.2, 0.3, 0.4), QUESTION, control_share=1), EVERYTHING),
        (ic.Design.double((0.2, 0.3, 0.4), PAIR, first_share=2), EVERYTHING),
        (ic.Design.double((0.2, 0.3), PAIR), {"weight_cv": 1}),
        *((ic.Design.classic((0.2, 0.3), QUESTION), setting) for setting in UNEQUAL.values()),
    ],
)
def test_a_study_tests_each_survey_as_an_analysis_does(design, setting, method):
    """A seed's first replicate is its drawn survey, so it rejects just above that one's p-value."""
    options = {"fieldwork": ic.Fieldwork(**setting)}
    for seed in range(5):
        survey = design.draw(125, rng=seed, **options)
        result = (
            ic.homogeneity(survey) if method == "homogeneity" else ic.compare(survey, method=method)
        )
        rejected = [
            ic.simulate_power(
                design,
                125,
                method=method,
                alpha=result.pvalue * factor,
                replicates=1,
                rng=seed,
                **options,
            ).power
            for factor in (0.9999, 1.0001)
        ]
        assert rejected == [0, 1]


@pytest.mark.parametrize(("icc", "neutral_icc"), [(0.05, 0.3), (0.3, 0), (0.1, 0.1)])
def test_a_drawn_survey_is_as_stated(icc, neutral_icc):
    """The neutral answers are even, so each report reveals its neutral and sensitive parts."""
    stated = {"cluster_size": 4, "icc": icc, "randomise": "clusters", "weight_cv": 0.5}
    fieldwork = ic.Fieldwork(**stated, neutral_icc=neutral_icc, correlation=0.2)
    question = ic.Empirical(ic.Counts.from_table({0: 3, 2: 5, 6: 2}))
    frame = ic.Design.classic(0.3, question).draw(400_000, fieldwork=fieldwork, rng=1).to_frame()
    treated = frame[frame["treated"]].sort_values("cluster")
    z = (treated["answer"] % 2).to_numpy().reshape(-1, 4)
    x = treated["answer"].to_numpy().reshape(-1, 4) - z
    # The tolerance is conservative: it treats each cluster as if it had only one person.
    error = 1.5 * Z / len(x) ** 0.5
    assert z.mean() == approx(0.3, abs=monte_carlo(0.3, len(z)))
    assert np.bincount(x.ravel()) / x.size == approx(
        question.pmf(range(7)), abs=monte_carlo(0.5, len(x))
    )
    assert np.corrcoef(x.ravel(), z.ravel())[0, 1] == approx(0.2, abs=error)
    assert np.corrcoef(z[:, 0], z[:, 1])[0, 1] == approx(icc, abs=error)
    assert np.corrcoef(x[:, 0], x[:, 1])[0, 1] == approx(neutral_icc, abs=error)
    assert stats.variation(frame["weight"]) == approx(0.5, abs=error)
    assert frame.groupby("cluster")["treated"].nunique().max() == 1


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_everyone_approached_is_counted(design):
    for setting in (EVERYTHING, {"response_rate": 0.7}):
        survey = design.draw(720, fieldwork=ic.Fieldwork(**setting), rng=1)
        assert survey.n_total + sum(entry.rows for entry in survey.left_out) == 720
        assert survey.n_total / 720 == approx(0.7, abs=monte_carlo(0.7, 720))


def test_independent_assignment_is_binomial_in_each_cluster_and_the_sizes_are_as_stated():
    def drawn(**setting):
        fieldwork = ic.Fieldwork(cluster_size=10, **setting)
        frame = (
            ic.Design.classic(0.3, QUESTION).draw(100_000, fieldwork=fieldwork, rng=1).to_frame()
        )
        return frame.groupby("cluster")["treated"].agg(["sum", "size"])

    assert_distributed(np.bincount(drawn()["sum"]), stats.binom.pmf(range(11), 10, 0.5))
    unequal = drawn(cluster_size_cv=0.7, randomise="balanced")
    # Rounding to whole people adds a variance of about a sixth.
    assert unequal["size"].var() == approx(7**2, abs=0.25)
    assert (unequal["sum"] - unequal["size"] / 2).abs().max() <= 1


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("setting", [{}, CLUSTERS | {"response_rate": 0.7}])
def test_a_drawn_direct_question_is_under_reported_as_stated(design, setting):
    fieldwork = ic.Fieldwork(**setting, liars=0.1, direct_liars=0.4, inattentive=0.1)
    survey = design.draw(120_000, fieldwork=fieldwork, rng=1)
    if design.items:
        survey, design = survey.item("vote"), design.item("vote")
    shares = ic.direct_gap(survey).direct
    for label, prevalence in design.prevalence.items():
        wanted = 0.9 * 0.6 * prevalence + 0.1 / 2
        # The smallest group has 14,000 respondents, and a design effect below 2.
        assert shares[label] == approx(wanted, abs=monte_carlo(wanted, 7000))


def test_a_drawn_frame_reads_back():
    survey = CLASSIC.draw(600, fieldwork=ic.Fieldwork(**EVERYTHING), rng=1)
    names = {name: name for name in ("answer", "treated", "population", "cluster")}
    again = ic.Survey.from_frame(survey.to_frame(), **names, weights="weight")
    assert ic.compare(again).pvalue == approx(ic.compare(survey).pvalue)


def test_workers_and_executors_change_nothing():
    options = {"fieldwork": ic.Fieldwork(**EVERYTHING), "replicates": 5000, "rng": 1}
    here = ic.simulate_estimates(CLASSIC, 120, workers=1, **options)
    assert ic.simulate_estimates(CLASSIC, 120, workers=3, **options) == here
    with ProcessPoolExecutor(2) as pool:
        assert ic.simulate_estimates(CLASSIC, 120, executor=pool, **options) == here
    assert pickle.loads(pickle.dumps(here)) == here


def test_the_short_form_means_the_same_everywhere():
    short = {"response_rate": 0.5, "design_effect": 2}
    plan = ic.sample_size(CLASSIC, **short)
    assert ic.power(CLASSIC, plan.n_total, **short) == approx(plan.power)
    assert ic.power(CLASSIC, 4000, **short) == approx(ic.power(CLASSIC, 1000))
    assert ic.power(CLASSIC, 2000, fieldwork=ic.Fieldwork(response_rate=0.5)) == approx(
        ic.power(CLASSIC, 1000)
    )
    assert (
        ic.simulate_power(CLASSIC, 4000, rng=1, **short).power
        == ic.simulate_power(CLASSIC, 1000, rng=1).power
    )
    assert CLASSIC.draw(4000, rng=1, **short).n_total == 1000


def test_replicates_without_an_estimate_are_counted():
    fieldwork = ic.Fieldwork(weight_cv=0.1, response_rate=0.5)
    study = ic.simulate_estimates(CLASSIC, 20, fieldwork=fieldwork, keep_estimates=True, rng=1)
    accuracy, lost = study.moments.prevalence[1], 1 - stats.binom.sf(1, 5, 0.5) ** 2
    assert accuracy.no_estimate == np.isnan(accuracy.estimates).sum() <= accuracy.undefined
    assert accuracy.no_estimate / 10_000 == approx(lost, abs=monte_carlo(lost, 10_000))
    assert accuracy.bias == approx(np.nanmean(accuracy.estimates) - 0.15)
    assert "had no estimate" in str(study)


def test_likelihoods_are_simulated_under_a_cap_and_misled_by_a_correlation():
    design = ic.Design.classic(0.2, ic.NegativeBinomial(2, 5))
    options = {"replicates": 200, "rng": 1}
    capped = ic.simulate_estimates(design, 20_000, fieldwork=ic.Fieldwork(top_code=4), **options)
    assert abs(capped.ml.prevalence[1].bias) < Z * capped.ml.prevalence[1].bias_error
    misled = ic.simulate_estimates(
        design, 20_000, fieldwork=ic.Fieldwork(correlation=0.2), **options
    )
    assert misled.ml.prevalence[1].bias < -Z * misled.ml.prevalence[1].bias_error


def test_a_sweep_over_fieldwork_and_items():
    fieldwork = {"ideal": None, "real": ic.Fieldwork(**EVERYTHING)}
    table = ic.sweep(DESIGNS["several"], 360, fieldwork=fieldwork, replicates=500, rng=1)
    assert list(zip(table["fieldwork"], table["item"], strict=True)) == [
        (name, item) for name in fieldwork for item in ("tax", "vote")
    ]
    alone = ic.simulate_power(
        DESIGNS["several"],
        360,
        fieldwork=fieldwork["real"],
        item="vote",
        replicates=500,
        rng=table[3]["seed"],
    )
    assert alone.power == table[3]["power"]


@pytest.mark.parametrize(
    ("setting", "options", "message"),
    [
        ({"icc": 0.1}, {}, "icc needs clusters"),
        ({"cluster_size_cv": 0.5}, {}, "cluster_size_cv needs clusters"),
        ({"direct_liars": (0.1, None)}, {}, "for every population, or for none"),
        ({}, {"method": "direct-gap"}, "Give it as Fieldwork.direct_liars"),
        ({}, {"method": "pairwise", "alternative": "less"}, "takes no alternative"),
        ({"randomise": "clusters", "cluster_size": (5, None)}, {}, "randomise='clusters' needs"),
        ({"randomise": "villages"}, {}, "randomise must be one of"),
        ({"liars": (0.1, 2)}, {}, "liars must"),
        ({"liars": {"north": 0.1}}, {}, "liars has the labels"),
        ({"response_rate": 0}, {}, "response_rate must be above zero"),
        ({"correlation": 0.9}, {}, "allow correlations from"),
        (
            {"correlation": 0.4, "cluster_size": 5, "neutral_icc": 0.5},
            {},
            "with this icc and neutral_icc",
        ),
        ({"cluster_size": 1000}, {}, "single cluster"),
        ({"response_rate": 0.001}, {}, "fewer than 2"),
        ({"cluster_size": 5}, {"design_effect": 2}, "leave out design_effect"),
        ({"response_rate": 0.5}, {"response_rate": 0.5}, "give the response_rate once"),
        ({"weight_cv": 1}, {"method": "restricted"}, "cannot honour the fieldwork's weights"),
        ({"top_code": 3}, {"method": "restricted"}, "cannot honour top_code"),
    ],
)
@pytest.mark.parametrize("function", [ic.power, ic.simulate_power])
def test_what_is_impossible_is_refused_by_name(function, setting, options, message):
    with pytest.raises(ic.InputError, match=message):
        function(CLASSIC, 1000, fieldwork=ic.Fieldwork(**setting), **options)
