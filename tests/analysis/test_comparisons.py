"""Every test statistic against the reference, and every interval against its test."""

import itemcount as ic
import numpy as np
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import alternatives, groups, varied

pytestmark = [
    pytest.mark.filterwarnings("ignore::itemcount.ModelWarning"),
    pytest.mark.usefixtures("made_up_answers"),
]


def pvalue(distribution, statistic, alternative):
    sides = {"less": distribution.cdf(statistic), "greater": distribution.sf(statistic)}
    return sides.get(alternative, 2 * min(sides.values()))


@given(varied, groups, groups, groups, alternatives)
def test_welch_and_its_correction(y1, x1, y2, x2, alternative):
    survey = ic.Survey.classic([y1, y2], [x1, x2])
    value, error, df = reference.welch([y2, x2, y1, x1], (1, -1, -1, 1))
    skew = reference.skewness([(y2, x2), (y1, x1)], [(1, -1), (-1, 1)])
    for method, statistic in [
        ("t", value / error),
        ("corrected", reference.hall(value / error, skew)),
    ]:
        result = ic.compare(survey, method=method, alternative=alternative)
        assert (result.difference, result.standard_error, result.df) == approx((value, error, df))
        assert result.statistic == approx(statistic, abs=1e-10)
        assert result.pvalue == approx(pvalue(stats.t(df), statistic, alternative))


@given(varied, groups)
def test_prevalence(y, x):
    value, error, df = reference.welch([y, x], (1, -1))
    for survey in (ic.Survey.classic(y, x), ic.Survey.shared([y, y], x)):
        plain = ic.prevalence(survey, method="t")[1]
        assert plain.confidence_interval(0.9) == approx(stats.t.interval(0.9, df, value, error))
        skew = reference.skewness([(y, x)], [(1, -1)])
        low, high = ic.prevalence(survey)[1].confidence_interval()
        ends = reference.hall((value - np.array([high, low])) / error, skew)
        assert ends == approx(stats.t.interval(0.95, df))


@given(varied, st.data())
def test_equal_groups_get_exactly_welchs_result(y, data):
    x = data.draw(st.lists(st.integers(0, 30), min_size=len(y), max_size=len(y)))
    survey = ic.Survey.classic([y, x], [x, y])
    assert ic.compare(survey).pvalue == ic.compare(survey, method="t").pvalue


@given(varied, groups, st.none() | groups, alternatives)
def test_shared_design(y1, y2, control, alternative):
    survey = ic.Survey.shared([y1, y2], control)
    student = stats.t(len(y1) + len(y2) - 2)
    for method, lost, distribution in [
        ("t", 2, student),
        ("restricted", 0, stats.norm),
    ]:
        result, statistic = (
            ic.compare(survey, method=method, alternative=alternative),
            reference.pooled(y1, y2, lost),
        )
        assert result.statistic == approx(statistic, abs=1e-10)
        assert result.pvalue == approx(pvalue(distribution, statistic, alternative))


@given(varied, groups, st.none() | groups, alternatives)
def test_the_shared_designs_default_is_welchs_test_corrected(y1, y2, control, alternative):
    result = ic.compare(ic.Survey.shared([y1, y2], control), alternative=alternative)
    value, error, df = reference.welch([y2, y1], (1, -1))
    statistic = reference.hall(value / error, reference.skewness([(y2, y1)], [(1, -1)]))
    assert (result.standard_error, result.df, result.statistic) == approx(
        (error, df, statistic), abs=1e-10
    )
    assert result.pvalue == approx(pvalue(stats.t(df), statistic, alternative))


@given(
    varied,
    groups,
    groups,
    groups,
    st.tuples(*[st.sampled_from(["poisson", "negbin"])] * 2),
    st.sampled_from(["moments", "ml"]),
)
def test_restricted_tests(y1, x1, y2, x2, families, estimator):
    def variance(x, family):
        if family == "negbin" and estimator == "ml":
            return x.mean() + x.mean() ** 2 * reference.best_dispersion(x, np.ones(len(x)))
        return x.mean() if family == "poisson" else max(x.var(ddof=1), x.mean())

    estimates = [y1.mean() - x1.mean(), y2.mean() - x2.mean()]
    variances = [variance(x1, families[0]), variance(x2, families[1])]
    null, _ = reference.restricted_variances(
        estimates, variances, [len(x1), len(x2)], [len(y1), len(y2)]
    )
    survey, options = (
        ic.Survey.classic([y1, y2], [x1, x2]),
        {"family": families, "estimator": estimator},
    )
    if null > 1e-12:
        result = ic.compare(survey, method="restricted", **options)
        assert result.statistic == approx(
            np.diff(estimates)[0] / np.sqrt(null), rel=1e-5, abs=1e-10
        )
    else:
        with pytest.raises(ic.InputError, match="undefined"):
            ic.compare(survey, method="restricted", **options)


@given(
    st.integers(0, 10**6),
    st.booleans(),
    st.sampled_from(["corrected", "t", "restricted", "likelihood-ratio"]),
    alternatives,
)
def test_an_interval_ends_at_zero_at_the_level_of_the_pvalue(seed, shared, method, alternative):
    make = ic.Design.shared if shared else ic.Design.classic
    survey = make((0.3, 0.45), ic.NegativeBinomial(1, 1.5), treatment_share=(3, 2)).draw(
        900, rng=seed
    )
    family = None if method in ("corrected", "t") else "negbin"
    result = ic.compare(survey, method=method, family=family, alternative=alternative)
    assume(1e-6 < result.pvalue < 0.99)
    assert min(map(abs, result.confidence_interval(1 - result.pvalue))) == approx(0, abs=1e-6)


@given(st.lists(st.tuples(varied, groups), min_size=2, max_size=5))
def test_homogeneity(populations):
    treatment, control = map(list, zip(*populations, strict=True))
    for survey, cells in [
        (ic.Survey.classic(treatment, control), populations),
        (ic.Survey.shared(treatment), [(y,) for y in treatment]),
    ]:
        result, between = ic.homogeneity(survey), len(populations) - 1
        statistic = reference.alexander_govern(cells)
        assert (result.statistic * between, *result.df) == approx(
            (statistic, between, np.inf), abs=1e-9
        )
        assert result.pvalue == approx(stats.chi2.sf(statistic, between))


@pytest.mark.parametrize("make", [ic.Design.classic, ic.Design.shared])
def test_homogeneity_of_two_is_their_comparison(make):
    survey = make((0.1, 0.5), ic.NegativeBinomial(1, 3), treatment_share=(1, 4)).draw(200, rng=1)
    assert ic.homogeneity(survey).pvalue == approx(ic.compare(survey).pvalue, rel=1e-6)


def test_pairs_are_adjusted_by_holms_method():
    design = ic.Design.shared({"a": 0.1, "b": 0.2, "c": 0.5}, ic.Poisson(1))
    table = ic.pairwise(design.draw(1500, rng=1)).table
    assert list(zip(table["population"], table["baseline"], strict=True)) == [
        ("b", "a"),
        ("c", "a"),
        ("c", "b"),
    ]
    p = sorted(table["pvalue"])
    assert sorted(table["adjusted_pvalue"]) == approx(
        [3 * p[0], max(3 * p[0], 2 * p[1]), max(2 * p[1], p[2])]
    )
    assert np.argsort(table["pvalue"]).tolist() == np.argsort(table["adjusted_pvalue"]).tolist()


def test_the_direction_of_a_comparison():
    survey = ic.Survey.shared({"z": [0, 1], "a": [1, 2], "m": [3, 4]})
    assert ic.compare(survey).difference == 1
    assert ic.compare(survey, population="z").difference == -1
    assert ic.compare(survey, baseline="a").difference == -1
    assert ic.compare(survey, population="m", baseline="A").difference == 2


def test_an_impossible_estimate_is_flagged_but_not_clipped():
    result = ic.prevalence(ic.Survey.classic([0, 1] * 50, [3, 4] * 50))
    assert result[1].estimate == approx(-3)
    assert "wholly outside" in str(result)


def test_the_shared_design_states_the_gap_that_would_explain_its_result():
    assert "A gap of 0.5 " in " ".join(str(ic.compare(ic.Survey.shared([[0, 1], [0, 2]]))).split())


def test_large_answers_lose_no_precision():
    y = np.array([99_998, 99_999, 100_000] * 1000)
    assert ic.Counts(y).variance == approx(y.var(ddof=1), rel=1e-13)


def test_the_restricted_test_says_when_it_is_at_the_poisson_limit():
    survey = ic.Survey.classic([[1, 2, 3], [1, 2, 3]], [[1, 2, 2], [0, 0, 5]])
    (note,) = ic.compare(survey, method="restricted", family="negbin").notes
    assert "population 1 is not overdispersed" in note
