"""What is derived from a fitted model: averages, gaps to a direct question, and their intervals."""

import json
import pickle

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from hard_surveys import with_covariates
from scipy import optimize, special, stats
from support import COLUMNS, SAMPLING, Z, monte_carlo, real_data, respondents

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")

BINOMIAL = {"treated": "treat", "model": "ml", "family": "binomial"}
MODELS = [{}, {"model": "logistic"}, {"model": "ml", "family": "poisson"}]
DESIGNS = [{}, {"weights": "weight"}, SAMPLING]


def assert_matches(estimate, value, error):
    assert estimate.estimate == pytest.approx(value, abs=1e-3)
    assert estimate.standard_error == pytest.approx(error, rel=0.03)


def test_the_averages_of_the_race_data_are_those_of_r():
    model = ic.regress(
        "y ~ south + age + male + college", real_data("race.csv"), list_length=3, **BINOMIAL
    )
    assert_matches(model.average()["all"], 0.155329, 0.027217)
    assert_matches(model.average(by="south")[0], 0.105212, 0.023803)
    assert_matches(model.average(by="south")[1], 0.318517, 0.077616)


def test_the_gap_to_a_separate_group_is_that_of_r():
    formula, path = "y ~ age + college + male + south", real_data("list_or_direct.csv")
    assert_matches(
        ic.regress(formula, path, list_length=4, **BINOMIAL).average()["all"], 0.412337, 0.055859
    )
    model = ic.regress(formula, path, list_length=4, direct="sensitive", **BINOMIAL)
    gap = model.direct_gap()
    assert (model.n_total, model.loglik) == (443, pytest.approx(-594.11543, abs=1e-4))
    assert_matches(model.average()["all"], 0.420555, 0.056355)
    assert_matches(gap.gap["all"], 0.073051, 0.064754)
    assert (gap.direct["all"], gap.unanswered["all"]) == (pytest.approx(0.347504, abs=1e-5), 0)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("design", [*DESIGNS, {"blocks": "stratum"}])
def test_an_average_is_the_weighted_mean_of_the_predictions(model, design):
    frame = pd.DataFrame(respondents(1))
    fit = ic.regress("answer ~ region + age", frame, treated="treated", **model, **design)
    frame["fitted"], weights = (
        fit.predict(frame)["prevalence"],
        frame["weight"] ** ("weights" in design),
    )
    expected = (frame["fitted"] * weights).groupby(frame["region"]).sum() / weights.groupby(
        frame["region"]
    ).sum()
    table = fit.average(by="Region").table
    assert table["estimate"] == pytest.approx(expected.tolist())
    assert table["respondents"] == frame.groupby("region").size().tolist()
    assert fit.average()["all"].estimate == pytest.approx(
        np.average(frame["fitted"], weights=weights)
    )


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("model", MODELS[:2])
def test_a_saturated_model_gives_the_plain_prevalences_and_gaps(model, design):
    frame = respondents(2)
    survey = ic.Survey.from_frame(frame, **COLUMNS, direct="direct", **design)
    fit = ic.regress(
        "answer ~ region", frame, treated="treated", direct="direct", **model, **design
    )
    plain, fitted = ic.direct_gap(survey), fit.direct_gap(by="region")
    pairs = [(plain.gap[label], fitted.gap[label]) for label in plain.gap]
    pairs += [
        (one, fit.average(by="region")[label]) for label, one in ic.prevalence(survey).items()
    ]
    for expected, actual in pairs:
        assert actual.estimate == pytest.approx(expected.estimate, abs=1e-6)
        assert actual.standard_error == pytest.approx(expected.standard_error, rel=0.01)
    assert fitted.compare().difference == pytest.approx(plain.compare().difference, abs=1e-6)
    assert fitted.compare().standard_error == pytest.approx(
        plain.compare().standard_error, rel=0.01
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("design", [{}, {"cluster": "cluster"}])
def test_the_gap_s_error_allows_for_asking_the_same_people(model, design):
    """The neutral mean is tiny, so ignoring the correlation would add a third or more."""
    rng, gaps, errors = np.random.default_rng(1), [], []
    for _ in range(300):
        age, treated, cluster = rng.normal(size=600), rng.integers(2, size=600), np.arange(600) % 60
        yes = rng.random(600) < special.expit(
            0.5 * age + bool(design) * rng.normal(size=60)[cluster]
        )
        frame = {
            "y": rng.poisson(0.1, 600) + treated * yes,
            "t": treated,
            "age": age,
            "d": yes,
            "cluster": cluster,
        }
        gap = (
            ic.regress("y ~ age", frame, treated="t", direct="d", neutral="1", **model, **design)
            .direct_gap()
            .gap["all"]
        )
        gaps.append(gap.estimate)
        errors.append(gap.standard_error)
    assert np.std(gaps) == pytest.approx(np.mean(errors), rel=Z / np.sqrt(2 * 300))


def test_those_who_got_the_list_instead_are_not_unanswered():
    frame = with_covariates(np.random.default_rng(1), 2000, separate=True)
    options = {"treated": "treated", "direct": "direct"}
    survey = ic.Survey.from_frame(frame, answer="count", **options)
    assert list(ic.direct_gap(survey).unanswered.values()) == [0]
    assert ic.regress("count ~ age", frame, **options).direct_gap().unanswered["all"] == 0
    frame = with_covariates(np.random.default_rng(1), 2000)
    frame["direct"][:7] = np.nan
    assert ic.regress("count ~ age", frame, **options).direct_gap().unanswered["all"] == 7


@pytest.mark.parametrize(
    "options",
    [
        {"blocks": "male"},
        {"absorb": "cluster"},
        {"cluster": "cluster", "weights": "weight"},
        {"model": "logistic"},
        {"strata": "male"},
    ],
)
def test_a_separate_direct_group_changes_no_coefficient(options):
    frame = with_covariates(np.random.default_rng(2), 2000, clusters=40, separate=True)
    alone, both = (
        ic.regress("count ~ south + age", frame, treated="treated", **options, **direct)
        for direct in ({}, {"direct": "direct"})
    )
    assert both.table["estimate"] == pytest.approx(alone.table["estimate"])
    assert both.average().table["respondents"] == [2000]
    gap = both.direct_gap().gap["all"]
    assert (
        abs(gap.estimate - np.mean(frame["chance"] - frame["admitting"])) < Z * gap.standard_error
    )


def test_the_double_design_counts_each_respondent_once():
    frame, rng = respondents(3), np.random.default_rng(1)
    frame["second"] = rng.poisson(1, 2000) + (1 - frame["treated"]) * frame["direct"]
    fit = ic.regress("answer + second ~ region", frame, treated="treated", direct="direct")
    survey = ic.Survey.from_frame(
        frame, **COLUMNS | {"answer": ["answer", "second"]}, direct="direct"
    )
    assert fit.average().table["respondents"] == [2000]
    for column in ("estimate", "standard_error"):
        assert fit.direct_gap(by="region").table[column] == pytest.approx(
            ic.direct_gap(survey).table[column], rel=0.01
        )


def test_a_shared_control_group_without_populations_is_not_averaged():
    frame = pd.DataFrame(respondents(4))
    frame["region"] = frame["region"].where(frame["treated"] == 1)
    fit = ic.regress(
        "answer ~ region + age", frame, treated="treated", population="region", shared=True
    )
    assert fit.average(by="region").table["respondents"] == frame.groupby("region").size().tolist()


def test_subgroups_may_be_crossed_but_must_be_in_the_model():
    frame = with_covariates(np.random.default_rng(3), 2000)
    fit = ic.regress("count ~ south * male", frame, treated="treated")
    assert fit.average(by=["south", "male"]).table.columns[:3] == ("population", "south", "male")
    with pytest.raises(ic.InputError, match="add it to the formula"):
        fit.average(by="college")
    with pytest.raises(ic.InputError, match="direct="):
        fit.direct_gap()


def test_crossed_subgroups_that_would_share_a_name_are_refused():
    frame = with_covariates(np.random.default_rng(3), 2000)
    frame["first"] = np.where(frame["south"], "a, b", "a")
    frame["second"] = np.where(frame["male"], "c", "b, c")
    fit = ic.regress("count ~ first + second", frame, treated="treated")
    with pytest.raises(ic.InputError, match="would have one name"):
        fit.average(by=["first", "second"])


def test_a_difference_s_test_agrees_with_its_interval():
    frame = with_covariates(np.random.default_rng(4), 1500, intercept=-2)
    fit = ic.regress(
        "items ~ south + age",
        frame,
        treated="treated",
        direct="direct",
        list_length=3,
        model="logistic",
        penalty=True,
    )
    gaps = pickle.loads(pickle.dumps(fit.direct_gap(by="south")))
    for result in (fit.adjusted_difference("south"), gaps.gap[1], gaps.compare()):
        assert min(map(abs, result.confidence_interval(1 - result.pvalue))) < 1e-7
    low, high = fit.average(by="south")[0].confidence_interval(1 - 1e-12)
    assert 0 <= low < high <= 1


def test_the_penalised_fit_is_the_posterior_mode():
    frame = with_covariates(np.random.default_rng(5), 500)
    fit = ic.regress(
        "count ~ age",
        frame,
        treated="treated",
        model="ml",
        family="poisson",
        neutral="age",
        penalty=True,
    )
    age, count = stats.zscore(frame["age"]), frame["count"]

    def loglik(theta):
        mean, yes = (
            np.exp(theta[2] + theta[3] * age),
            frame["treated"] * special.expit(theta[0] + theta[1] * age),
        )
        return np.log(
            (1 - yes) * stats.poisson.pmf(count, mean) + yes * stats.poisson.pmf(count - 1, mean)
        ).sum()

    mode = optimize.minimize(
        lambda theta: np.sum((theta / [2.5, 1, 10, 10]) ** 2) / 2 - loglik(theta),
        np.zeros(4),
        method="Nelder-Mead",
        tol=1e-9,
        options={"maxiter": 5000, "initial_simplex": np.eye(5, 4) / 2},
    ).x
    assert fit.sensitive["age"].estimate == pytest.approx(mode[1] / frame["age"].std(), abs=1e-5)
    assert fit.loglik == pytest.approx(loglik(mode), abs=1e-4)


@pytest.mark.parametrize("model", MODELS[1:])
@pytest.mark.parametrize("design", [{}, {"cluster": "cluster", "weights": "weight"}])
def test_with_the_penalty_every_small_fit_is_finite_and_covers(model, design):
    rng, covered, refusals = np.random.default_rng(6), [], []
    formula, options = (
        "count ~ south + age + income + male + college",
        {"treated": "treated"} | model | design,
    )
    for trial in range(200):
        frame = with_covariates(rng, 400, intercept=-2, clusters=design and 40)
        low, high = (
            ic.regress(formula, frame, penalty=True, **options)
            .average()["all"]
            .confidence_interval()
        )
        covered.append(low <= frame["chance"].mean() <= high)
        try:
            trial < 20 and ic.regress(formula, frame, **options)
        except ic.InputError as error:
            refusals.append(str(error))
    assert np.mean(covered) > 0.95 - monte_carlo(0.95, 200)
    assert refusals
    assert all("penalty=True" in message for message in refusals)


def test_a_direct_question_that_nobody_in_a_category_admits_points_to_the_penalty():
    frame = with_covariates(np.random.default_rng(7), 3000)
    frame["direct"] = frame["direct"] * frame["south"]
    options = {"treated": "treated", "direct": "direct", "model": "logistic"}
    with pytest.raises(ic.InputError, match=r"direct question.*share of yeses.*penalty=True"):
        ic.regress("count ~ south", frame, **options).direct_gap()
    assert (
        ic.regress("count ~ south", frame, penalty=True, **options).direct_gap(by="south").direct[0]
        < 0.02
    )
    with pytest.raises(ic.InputError, match="always finite"):
        ic.regress("count ~ south", frame, treated="treated", penalty=True)


def test_the_command_gives_the_averages_and_the_gaps(command, tmp_path):
    frame, path = pd.DataFrame(respondents(5)), tmp_path / "survey.csv"
    frame.to_csv(path, index=False)
    flags = [
        "--treated",
        "treated",
        "--direct",
        "direct",
        "--by",
        "region",
        "--model",
        "logistic",
        "--penalty",
    ]
    output = json.loads(
        command("regress", path, "--formula", "answer ~ region + age", *flags, "--json").out
    )
    fit = ic.regress(
        "answer ~ region + age",
        frame,
        treated="treated",
        direct="direct",
        model="logistic",
        penalty=True,
    )
    assert output["average"]["south"]["estimate"] == pytest.approx(
        fit.average(by="region")["south"].estimate
    )
    assert output["direct_gap"]["direct"] == pytest.approx(dict(fit.direct_gap(by="region").direct))
