"""EM, the global maximum, profile intervals and the likelihood-ratio test."""

import json

import itemcount as ic
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from itemcount import _core
from itemcount._analysis.profile import Profile
from itemcount._model.families import as_families, core_questions
from itemcount._model.layout import Quantity
from itemcount._survey.survey import data_of
from pytest import approx
from scipy import stats
from support import DATA, answers_of, groups, monte_carlo, varied

pytestmark = [
    pytest.mark.filterwarnings("ignore::itemcount.ModelWarning"),
    pytest.mark.usefixtures("made_up_answers"),
]

CASES = json.loads((DATA / "maximum_likelihood.json").read_text())
NOBODY = np.zeros(0, dtype=int)
families = st.sampled_from(["poisson", "negbin"])


def survey_of(treatment, control):
    table = ic.Counts.from_table
    return ic.Survey.shared(
        list(map(table, treatment)), table(control) if np.sum(control) else None
    )


def dispersion(neutral):
    return getattr(neutral, "dispersion", 0.0)


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_hard_likelihoods(case):
    result = ic.fit(survey_of(case["treatment"], case["control"] or [0]), family=case["family"])
    assert result.loglik == approx(case["loglik"], abs=1e-6)
    assert list(result.prevalence.values()) == approx(case["prevalence"], abs=1e-3)
    assert (result.neutral[1].mean, result.neutral[1].variance) == approx(
        (case["mean"], case["variance"]), abs=2e-3
    )
    assert result.at_boundary == any(p in (0, 1) for p in case["prevalence"])


def loglik(survey, family):
    """Unlike `fit`, the core also takes answers without variation."""
    data = data_of(survey)
    tables, layout = [counts.frequencies for counts in data.tables.values()], data.layout
    questions = core_questions(layout, as_families(layout, family), layout.groups)
    return _core.fit(tables, questions, None)["loglik"]


def profile_of(survey, family, *positions):
    """The profile likelihood of one population's prevalence, or of a difference between two."""
    data, labels = data_of(survey), (survey.populations[position] for position in positions)
    return Profile(data, as_families(data.layout, family), Quantity(*labels))


def random_tables(rng):
    """Small and large, well and ill fitting, with and without a control group."""
    count, kind = rng.choice([1, 2, 2, 2, 3, 5]), rng.integers(4)
    mean, size = np.exp(rng.uniform(np.log([0.05, 2]), np.log([10, rng.choice([30, 1e5])])))

    def table(prevalence):
        n = max(int(size * rng.choice([1, rng.lognormal(0, 0.7)])), 2)
        if kind == 3:
            return rng.multinomial(n, rng.dirichlet(np.full(rng.integers(2, 9), 0.5)))
        x = (
            rng.poisson([mean, rng.gamma(2, mean / 2, n)][kind], n)
            if kind < 2
            else rng.binomial(int(2 * mean) + 1, 0.5, n)
        )
        return np.bincount(x + (rng.random(n) < prevalence))

    treatment = [table(p) for p in rng.random(count) * rng.choice([0.1, 0.4, 1])]
    return treatment, table(0) if count == 1 or rng.random() < 0.35 else np.zeros(1, dtype=int)


@pytest.mark.parametrize(("negbin", "samples"), [(False, 1500), (True, 500)])
@pytest.mark.parametrize("seed", range(2))
def test_never_below_a_dense_search(negbin, samples, seed):
    rng = np.random.default_rng([seed, negbin])
    for sample in range(samples):
        treatment, control = random_tables(rng)
        survey, family = survey_of(treatment, control), "negbin" if negbin else "poisson"
        best = loglik(survey, family)
        assert best > reference.dense_search(treatment, control, negbin) - 1e-6
        if sample % 4 == 0:
            tied = len(treatment) > 1 and sample % 8 == 0
            value = rng.choice([0, rng.uniform(-0.9, 0.9)]) if tied else rng.random()
            profile = profile_of(survey, family, *((1, 0) if tied else (0,)))
            root = profile.signed_roots([value])[1][0]
            dense = reference.dense_search(
                treatment, control, negbin, **{"gap" if tied else "held": value}
            )
            assert best - root**2 / 2 > dense - 1e-6


@pytest.mark.parametrize(
    ("treatment", "control", "negbin"),
    [
        ([[2, 0, 1], [1, 2], [2, 1]], [0], True),
        ([[2, 0, 1], [0, 0, 0, 2, 1], [0, 3], [0, 0, 2, 1], [2, 1]], [0], True),
        ([[0, 1, 0, 1, 1]], [0, 1, 0, 0, 0, 0, 0, 0, 1, 1], True),
        ([[2, 0, 0, 0, 2, 0, 0, 1], [1, 4]], [1, 0, 0, 0, 0, 4], True),
        ([[0, 2], [0, 2, 2], [0, 2, 2, 1], [1, 1, 1, 1], [0, 3, 3, 2]], [0, 3, 1, 2], False),
        (
            [[280, 176, 349, 21, 172, 394, 146, 215], [1, 165, 12, 582, 195, 641, 117, 40]],
            [0],
            False,
        ),
    ],
)
def test_peaks_beside_a_prevalence_of_one_or_along_the_dispersion(treatment, control, negbin):
    result = ic.fit(survey_of(treatment, control), family="negbin" if negbin else "poisson")
    assert result.loglik > reference.dense_search(treatment, control, negbin) - 1e-6


@given(st.lists(varied, min_size=2, max_size=3), st.none() | groups, families)
def test_the_loglik_has_its_constants(treatment, control, family):
    result = ic.fit(ic.Survey.shared(treatment, control), family=family)
    neutral, control = result.neutral[1], NOBODY if control is None else control
    wanted = reference.loglik(
        treatment, control, result.prevalence.values(), neutral.mean, dispersion(neutral)
    )
    assert result.loglik == approx(wanted, abs=1e-8)


@given(
    st.lists(varied, min_size=2, max_size=3),
    st.none() | groups,
    families,
    st.floats(0.05, 0.95),
    st.integers(1, 6),
)
def test_em_steps(treatment, control, family, start, steps):
    survey = ic.Survey.shared(treatment, control)
    result = ic.fit(
        survey, family=family, algorithm="em", start=start, tolerance=0, max_iterations=steps
    )
    control = NOBODY if control is None else control
    everyone = np.concatenate([*treatment, control])
    mean = max(everyone.mean() - start * (1 - len(control) / len(everyone)), 1e-3)
    spread = max(everyone.var() - everyone.mean(), 0) / everyone.mean() ** 2
    state = [start] * len(treatment), mean, spread * (family == "negbin")
    for _ in range(steps):
        state = reference.em_step(treatment, control, *state, family == "negbin")
    assert list(result.prevalence.values()) == approx(state[0], abs=1e-6)
    assert result.neutral[1].mean == approx(state[1], abs=1e-6)
    assert result.neutral[1].variance == approx(
        state[1] + state[2] * state[1] ** 2, abs=1e-5, rel=1e-5
    )
    assert (result.iterations, result.converged) == (steps, False)


@pytest.mark.parametrize("family", ["poisson", "negbin", ("poisson", "negbin")])
def test_em_converges_to_the_maximum_in_the_classic_design(family):
    survey = ic.Design.classic((0.3, 0.5), [ic.Poisson(1), ic.NegativeBinomial(2, 4)]).draw(
        4000, rng=1
    )
    em, best = ic.fit(survey, family=family, algorithm="em"), ic.fit(survey, family=family)
    assert em.converged
    assert em.loglik == approx(best.loglik, abs=1e-8)
    assert dict(em.prevalence) == approx(dict(best.prevalence), abs=1e-5)


@pytest.mark.parametrize("family", ["poisson", "negbin"])
@pytest.mark.parametrize("seed", range(6))
def test_the_likelihood_ratio_across_questions(family, seed):
    design = ic.Design.classic((0.2, 0.5), [ic.Poisson(0.7), ic.NegativeBinomial(2, 3)])
    survey = design.draw(40 * 3**seed, rng=seed)
    tables = [([survey.treatment[i].frequencies], survey.control[i].frequencies) for i in (1, 2)]
    low, high = 0.0, 1.0
    for points in (21, 9, 9, 9):
        grid = np.linspace(low, high, points)
        heights = [
            sum(reference.dense_search(*t, family == "negbin", held=p) for t in tables)
            for p in grid
        ]
        top = int(np.argmax(heights))
        low, high = grid[max(top - 1, 0)], grid[min(top + 1, points - 1)]
    result = ic.compare(survey, method="likelihood-ratio", family=family)
    null = ic.fit(survey, family=family).loglik - result.statistic**2 / 2
    assert -1e-6 < null - max(heights) < 0.01
    assert result.pvalue == approx(stats.chi2.sf(result.statistic**2, 1))


def test_a_profile_interval_ends_where_the_likelihood_has_dropped_enough():
    case = CASES[11]
    result = ic.fit(survey_of(case["treatment"], case["control"]), family="poisson")
    for end in result.confidence_interval(1, 0.9):
        height = reference.dense_search(case["treatment"], case["control"], False, held=end)
        assert result.loglik - height == approx(stats.chi2.ppf(0.9, 1) / 2, abs=1e-4)
    boundary = ic.fit(survey_of(CASES[9]["treatment"], CASES[9]["control"]), family="poisson")
    assert boundary.confidence_interval()[0] == 0


@given(varied)
def test_fitting_a_negative_binomial(x):
    by_moments, by_ml = (ic.NegativeBinomial.fit(x, method=method) for method in ("moments", "ml"))
    assert (by_moments.mean, by_moments.variance) == approx(
        (x.mean(), max(x.var(ddof=1), x.mean()))
    )
    assert by_ml.dispersion == approx(
        reference.best_dispersion(x, np.ones(len(x))), abs=1e-6, rel=1e-5
    )


@pytest.mark.parametrize("excess", [1e-3, 1e-5, 1e-7, -1e-7, -0.1])
def test_the_fit_is_stable_near_the_poisson_limit(excess):
    source = (
        stats.nbinom(2 / excess, 1 / (1 + excess))
        if excess > 0
        else stats.binom(round(-2 / excess), -excess)
    )
    result = ic.NegativeBinomial.fit(
        ic.Counts.from_table(np.round(source.pmf(np.arange(30)) * 1e12))
    )
    assert result.variance / result.mean - 1 == approx(max(excess, 0), rel=0.02)
    assert ("Poisson limit" in str(result)) == (excess < 0)


def test_a_rejected_family_warns(long_tail):
    design = ic.Design.classic((0.2, 0.2), ic.Empirical(long_tail))
    survey = design.draw(4000, rng=1)
    with pytest.warns(ic.ModelWarning, match="reject the Poisson"):
        ic.fit(survey, family="poisson")
    with pytest.warns(ic.ModelWarning, match="reject the Poisson"):
        ic.compare(survey, method="restricted", family="poisson")
    assert ic.NegativeBinomial.fit(answers_of(long_tail)).variance > 10


@pytest.mark.parametrize(
    ("family", "neutral"), [("poisson", ic.Poisson(2)), ("negbin", ic.NegativeBinomial(2, 4))]
)
def test_goodness_of_fit_and_profile_intervals_are_calibrated(family, neutral):
    design, rng, count = ic.Design.classic(0.4, neutral), np.random.default_rng(1), 2000
    fits = [ic.fit(design.draw(4000, rng=rng), family=family) for _ in range(count)]
    rejected = np.mean([result.goodness_of_fit.pvalue < 0.05 for result in fits])
    missed = np.mean(
        [not low <= 0.4 <= high for low, high in (f.confidence_interval() for f in fits)]
    )
    assert [rejected, missed] == approx([0.05, 0.05], abs=monte_carlo(0.05, count))


def test_a_zigzag_between_two_points_of_the_grid():
    treatment, held = [[0, 15, 2], [7, 10], [4, 13]], 0.1157
    survey = survey_of(treatment, [0])
    root = profile_of(survey, "poisson", 0).signed_roots([held])[1][0]
    height = loglik(survey, "poisson") - root**2 / 2
    assert height > reference.dense_search(treatment, [0], False, held=held) - 1e-6


@pytest.mark.parametrize("family", ["poisson", "negbin"])
@pytest.mark.parametrize("control", [False, True])
@pytest.mark.parametrize("size", [30, 3000])
def test_intervals_among_many_populations_are_those_of_the_global_search(family, control, size):
    """They climb from the unrestricted peaks alone, where single roots search everywhere."""
    rng = np.random.default_rng([control, size])
    treatment = [rng.poisson(1.5, size) + (rng.random(size) < p) for p in rng.random(30) * 0.6]
    survey = ic.Survey.shared(treatment, rng.poisson(1.5, size) if control else None)
    for positions, least in [([0], 0), ([7], 0), ([3, 11], -1)]:
        profile = profile_of(survey, family, *positions)
        ends = profile.between(2, -2)
        for end, root, level in zip(ends, profile.signed_roots(ends)[1], (2, -2), strict=True):
            assert abs(root) <= 2 if end in (least, 1) else root == approx(level, abs=1e-5)


@pytest.mark.parametrize("seed", range(40))
def test_a_fit_that_skips_the_search_along_the_dispersion_is_global(seed):
    """Groups this large and well fitting do skip it, at a bound of the mean too."""
    rng = np.random.default_rng(seed)
    mean, shape, size = rng.uniform(0.2, 5), rng.uniform(0.7, 20), rng.choice([60, 500, 20_000])
    treatment = [
        np.bincount(rng.poisson(rng.gamma(shape, mean / shape, size)) + (rng.random(size) < p))
        for p in rng.random(2) * rng.choice([0, 0.5])
    ]
    result = loglik(survey_of(treatment, [0]), "negbin")
    assert result > reference.dense_search(treatment, np.zeros(1, dtype=int), True) - 1e-6
