"""Analysing the double design."""

import pickle

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import SAMPLING, monte_carlo, respondents

pairs = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=3, max_size=30).map(
    np.array
)
NAMES = {"answer": ["a", "b"], "treated": "treated", "population": "region"}


def simulated(seed, count=2000):
    """The treated have the sensitive item in `a`, and the others in `b`."""
    frame, rng = pd.DataFrame(respondents(seed, count)), np.random.default_rng([seed, 1])
    yes = rng.random(count) < stats.logistic.cdf(
        -1 + 0.6 * (frame["region"] == "south") + 0.3 * frame["age"]
    )
    common = rng.poisson(np.exp(0.2 * frame["age"] - 0.5))
    return frame.assign(
        a=common + rng.poisson(0.5, count) + yes * frame["treated"],
        b=common + rng.poisson(2, count) + yes * (1 - frame["treated"]),
        direct=yes & (rng.random(count) < 0.5),
    )


FRAME = simulated(1)
SURVEY = ic.Survey.from_frame(FRAME, **NAMES)


def groups_of(frame, region):
    rows = frame[frame["region"] == region]
    return [rows.loc[rows["treated"] == arm, ["a", "b"]].to_numpy() for arm in (1, 0)]


def varies(first, second):
    both = np.vstack([first - first.mean(0), second - second.mean(0)])
    return np.linalg.det(both.T @ both) > 1e-6


@given(first=pairs, second=pairs)
@pytest.mark.usefixtures("made_up_answers")
def test_a_prevalence_is_that_of_the_reference(first, second):
    assume(varies(first, second))
    weight, blends, variance, df, agreement = reference.double(first, second)
    estimate, skew = blends[0].mean() - blends[1].mean(), reference.skewness([blends], [(1, -1)])
    result = ic.prevalence(ic.Survey.double(first, second))[1]
    assert (result.estimate, result.standard_error**2, result.df, result.weight) == approx(
        (estimate, variance, df, weight), abs=1e-9
    )
    assert result.statistic == approx(reference.hall(estimate / variance**0.5, skew), abs=1e-8)
    assert result.disagreement.statistic == approx(agreement, abs=1e-9)
    assert result.questions[1].estimate == approx(second[:, 1].mean() - first[:, 1].mean())


@pytest.mark.usefixtures("made_up_answers")
@given(st.lists(pairs, min_size=4, max_size=4))
@pytest.mark.usefixtures("made_up_answers")
def test_a_difference_is_that_of_the_reference(groups):
    assume(varies(*groups[:2]) and varies(*groups[2:]))
    north, south = reference.double(*groups[:2]), reference.double(*groups[2:])
    survey = ic.Survey.double(groups[::2], groups[1::2])
    result, variance = ic.compare(survey, method="t"), north[2] + south[2]
    estimates = [blends[0].mean() - blends[1].mean() for _, blends, *_ in (north, south)]
    df = variance**2 / (north[2] ** 2 / north[3] + south[2] ** 2 / south[3])
    assert (result.difference, result.standard_error**2, result.df) == approx(
        (estimates[1] - estimates[0], variance, df), abs=1e-9
    )
    if df > 5:
        assert ic.homogeneity(survey).pvalue == approx(ic.compare(survey).pvalue, abs=2e-3)


def test_arrays_two_columns_and_four_give_one_survey():
    groups = {region: groups_of(FRAME, region) for region in ("north", "south")}
    assert (
        ic.Survey.double(*({r: arms[arm] for r, arms in groups.items()} for arm in (0, 1)))
        == SURVEY
    )
    wide = FRAME.assign(
        **{f"{q}{arm}": FRAME[q].where(FRAME["treated"] == arm) for q in "ab" for arm in (0, 1)}
    )
    columns = {
        "treatment_answer": ["a1", "b1"],
        "control_answer": ["a0", "b0"],
        "population": "region",
    }
    assert ic.Survey.from_frame(wide, **columns) == SURVEY
    with pytest.raises(
        ic.InputError, match=r"'a0', 'b0' and in 'a1', 'b1' \(row \d+\).*one group only"
    ):
        ic.Survey.from_frame(wide.assign(b0=1), **columns)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("frequency", [False, True])
def test_it_turns_back_into_a_frame(library, frequency):
    survey = ic.Survey.from_frame(FRAME.assign(b=FRAME["b"].mask(FRAME.index < 9)), **NAMES)
    names = NAMES | {"answer": ["answer_1", "answer_2"], "population": "population"}
    stored = survey.to_frame(library, frequency=frequency)
    assert (
        ic.Survey.from_frame(stored, **names, frequency="frequency" if frequency else None)
        == survey
    )


def test_whoever_answered_one_question_counts_in_it():
    holes = FRAME.assign(
        a=FRAME["a"].mask(FRAME.index % 5 == 0), b=FRAME["b"].mask(FRAME.index % 7 == 0)
    )
    survey = ic.Survey.from_frame(holes, **NAMES)
    assert survey.n_total == 2000 - 58
    assert "570 respondents answered only one" in str(survey)
    result = ic.prevalence(survey)["south"]
    separate = [
        ic.Survey.from_frame(holes, **NAMES | {"answer": "a"}),
        ic.Survey.from_frame(holes, **NAMES | {"answer": "b"}, treated_value=0),
    ]
    assert result.questions == tuple(ic.prevalence(each)["south"] for each in separate)
    weighted = (
        result.weight * result.questions[0].estimate
        + (1 - result.weight) * result.questions[1].estimate
    )
    assert result.estimate == approx(weighted)


def test_intervals_cover_when_many_answer_one_question():
    rng, covered, replicates = np.random.default_rng(1), 0, 3000
    for _ in range(replicates):
        answers = (rng.poisson(2, (200, 1)) + rng.poisson((0.5, 1.5), (200, 2))).astype(float)
        answers[range(200), np.arange(200) // 100] += rng.random(200) < 0.3
        skipped = np.flatnonzero(rng.random(200) < 0.4)
        answers[skipped, rng.integers(2, size=len(skipped))] = np.nan
        low, high = ic.prevalence(ic.Survey.double(answers[:100], answers[100:]))[
            1
        ].confidence_interval()
        covered += low < 0.3 < high
    assert covered / replicates == approx(0.95, abs=monte_carlo(0.95, replicates))


@pytest.mark.parametrize("seed", range(3))
def test_under_a_sampling_design_it_is_the_contrast_of_the_blends(seed):
    frame = simulated(seed, 400).assign(region="all")
    result = ic.prevalence(ic.Survey.from_frame(frame, **NAMES, **SAMPLING))["all"]
    weight, blends, variance, *_ = reference.double(*groups_of(frame, "all"))
    inflation = variance / reference.welch(blends, (1, -1))[1] ** 2
    blend, first = (
        (weight * frame["a"] - (1 - weight) * frame["b"]).to_numpy(),
        frame["treated"].to_numpy() == 1,
    )
    value, plain, corrected, df = reference.sampled_contrast(
        reference.clustered(frame["stratum"], frame["psu"]),
        frame["weight"].to_numpy(),
        [(1, first, blend), (-1, ~first, blend)],
    )
    assert (result.estimate, result.standard_error**2, result.df) == approx(
        (value, plain * inflation, df)
    )
    assert (result.standard_error * result.inflation) ** 2 == approx(corrected * inflation)


@pytest.mark.parametrize("design", [{"weights": "one"}, {"blocks": "one"}])
def test_a_design_that_changes_nothing(design):
    holes = FRAME.assign(one=1, b=FRAME["b"].mask(FRAME.index % 7 == 0))
    plain, designed = (ic.Survey.from_frame(holes, **NAMES, **each) for each in ({}, design))
    for function in (ic.compare, ic.homogeneity):
        assert function(designed).pvalue == approx(function(plain).pvalue, rel=2e-3)


def test_the_direct_gap_allows_for_the_same_people():
    result = ic.direct_gap(ic.Survey.from_frame(FRAME, **NAMES, direct="direct")).gap["south"]
    blend, south = ic.prevalence(SURVEY)["south"], FRAME[FRAME["region"] == "south"]
    assert result.estimate == approx(blend.estimate - south["direct"].mean())
    first = south["treated"] == 1
    u = blend.weight * south["a"] - (1 - blend.weight) * south["b"]
    scores = (u - u.groupby(first).transform("mean")) / np.where(
        first, first.sum(), -(~first).sum()
    )
    scores -= (south["direct"] - south["direct"].mean()) / len(south)
    assert result.standard_error == approx(np.linalg.norm(scores), rel=5e-3)


def test_the_checks_cover_both_questions():
    assert [(c.name, c.part) for c in ic.diagnose(SURVEY).checks if c.population == "north"] == [
        ("interference", "question 1"),
        ("interference", "question 2"),
        ("agreement", None),
    ]
    assert not ic.diagnose(SURVEY).failed
    deflated = FRAME.assign(b=FRAME["b"].where(FRAME["treated"] == 1, FRAME["b"] // 2))
    failed = ic.diagnose(ic.Survey.from_frame(deflated, **NAMES)).failed
    assert {(c.name, c.part) for c in failed} == {
        ("interference", "question 2"),
        ("agreement", None),
    }


def test_the_report_and_a_pickle():
    analysis = ic.analyze(
        ic.Survey.from_frame(FRAME, **NAMES, **SAMPLING, direct="direct"), combined=True
    )
    assert all(
        words in analysis.to_html()
        for words in ("each question separately", "two neutral questions")
    )
    again = pickle.loads(pickle.dumps(analysis))
    assert ic.analyze(again.survey, combined=True).to_dict() == analysis.to_dict()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ic.fit(SURVEY, family="poisson"), "not for the double design.*correlate"),
        (lambda: ic.compare(SURVEY, method="restricted"), "not for the double design"),
        (lambda: ic.compare(SURVEY, method="likelihood-ratio"), "not for the double design"),
        (
            lambda: ic.regress(
                "a + b ~ age", FRAME, treated="treated", model="ml", family="poisson"
            ),
            "not for the double",
        ),
        (lambda: SURVEY.treatment, r"survey.question\(1\)"),
        (lambda: SURVEY.question(3), "one of 1, 2"),
        (lambda: SURVEY.item("tax"), "several items"),
        (lambda: ic.Survey.from_frame(FRAME, **NAMES | {"answer": ["a", "A"]}), "named twice, 'a'"),
        (
            lambda: ic.Survey.from_frame(FRAME, **NAMES | {"answer": ["a", "b", "psu"]}),
            "two answers",
        ),
        (lambda: ic.Survey.from_frame(FRAME, **NAMES | {"answer": "a,b"}), "as a list"),
        (lambda: ic.Survey.from_frame(FRAME, **NAMES, shared=True), "leave out shared"),
        (
            lambda: ic.Survey.from_frame(FRAME.assign(b=np.nan), **NAMES),
            "fewer than 2 answers to a question",
        ),
        (
            lambda: ic.Survey.from_frame(
                FRAME.assign(b=FRAME["b"].mask(FRAME.index < 3, 99)), **NAMES
            ),
            "'b'.*code: 99",
        ),
        (lambda: ic.Survey.double([[1, 2], [0, 1]], [[1, 2], [0, 1], [1, 1]]), "at least 3"),
        (lambda: ic.Survey.double([1, 2, 3], [1, 2, 3]), "a column for each of the two"),
        (
            lambda: ic.Survey.double([[1, 2], [0, 1.5], [1, 1]], [[1, 2]] * 3),
            "question 2.*position 1",
        ),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(ic.InputError, match=message):
        call()


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("design", [{}, SAMPLING, {"blocks": "stratum"}])
def test_a_regression_on_the_population_alone_is_the_comparison(model, design):
    frame = FRAME[(FRAME["treated"] == 1) | (FRAME.index % 3 == 0)]
    fit = ic.regress("a + b ~ region", frame, treated="treated", model=model, **design)
    result, wanted = (
        fit.adjusted_difference(),
        ic.compare(ic.Survey.from_frame(frame, **NAMES, **design)),
    )
    assert fit.n_total == len(frame)
    assert result.difference == approx(wanted.difference, abs=1e-6)
    assert result.standard_error == approx(wanted.standard_error, rel=0.02)


def test_the_linear_regression_is_stacked_least_squares():
    fit = ic.regress("~ age", FRAME, answer=["a", "b"], treated="treated")
    first, n = FRAME["treated"].to_numpy(), len(FRAME)
    w = reference.double(*groups_of(FRAME.assign(region="all"), "all"))[0]
    x, zeros = np.column_stack([np.ones(n), FRAME["age"]]), np.zeros((n, 2))
    terms = np.block([[x, zeros, x * first[:, None]], [zeros, x, x * (1 - first[:, None])]])
    weights = np.outer([w, 1 - w], 1 / np.bincount(first)[first]).ravel()
    y = np.r_[FRAME["a"], FRAME["b"]]
    influence = np.linalg.solve(terms.T * weights @ terms, terms.T * weights)
    beta = influence @ y
    scores = (influence * (y - terms @ beta)).reshape(6, 2, n).sum(1)
    errors = np.sqrt((scores**2).sum(1) * n / (n - 1))
    assert (fit.sensitive["age"].estimate, fit.sensitive["age"].standard_error) == approx(
        (beta[5], errors[5])
    )
    assert fit.neutral["question[2]:age"].estimate == approx(beta[3])


def test_fixed_effects_are_each_questions_own():
    frame = FRAME.assign(b=FRAME["b"] + FRAME["stratum"], question=FRAME["age"])
    absorbed = ic.regress("a + b ~ question", frame, treated="treated", absorb="stratum")
    written = ic.regress(
        "a + b ~ question", frame, treated="treated", neutral="question + C(stratum)"
    )
    assert absorbed.sensitive["question"].estimate == approx(written.sensitive["question"].estimate)
