"""Item count regression."""

import itemcount as ic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, special
from support import COLUMNS, SAMPLING, monte_carlo, respondents

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")

MODELS = {
    "linear": {},
    "logistic": {"model": "logistic"},
    "poisson": {"model": "ml", "family": "poisson"},
    "negbin": {"model": "ml", "family": "negbin"},
}
models = pytest.mark.parametrize("model", MODELS)


def regress(frame, model="linear", formula="answer ~ region + age", **options):
    return ic.regress(formula, frame, treated="treated", **MODELS[model], **options)


def numbers(fit):
    return fit.table["estimate"] + fit.table["standard_error"]


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
@settings(max_examples=20)
@pytest.mark.usefixtures("strata_never_become_blocks")
def test_the_maximum_and_its_errors(seed, negbin, clustered):
    frame = respondents(seed, 4000, dispersion=0.3 * negbin)
    try:
        options = {"neutral": "region + age"} | (SAMPLING if clustered else {})
        fit = regress(frame, "negbin" if negbin else "poisson", **options)
    except ic.InputError:
        reject()
    x = np.column_stack([np.ones(4000), frame["region"] == "south", frame["age"]])
    weights = frame["weight"] / frame["weight"].mean() if clustered else np.ones(4000)
    theta = np.array([*fit.table["estimate"], *fit.dispersion.values()])

    def loglik(at, weights=weights):
        return reference.regression_loglik(
            at, frame["answer"], frame["treated"], x, x, weights, negbin
        )

    def slopes(function, at):
        return (
            np.array([function(at + h) - function(at - h) for h in 1e-4 * np.eye(len(at))]) / 2e-4
        )

    assert fit.loglik == approx(loglik(theta))
    assert slopes(loglik, theta) == approx(0, abs=1e-3)
    covariance = np.linalg.inv(-slopes(lambda at: slopes(loglik, at), theta))
    if clustered:
        totals, p = reference.clustered(frame["stratum"], frame["psu"])
        scores = slopes(lambda at: loglik(at, totals * weights), theta)
        covariance = covariance @ scores @ p @ scores.T @ covariance
    assert fit.table["standard_error"] == approx(np.sqrt(np.diag(covariance))[:6], rel=1e-3)


def searched(x, y, treated, rng):
    """The best of eight local searches from random starts."""
    width, constant = x.shape[1], special.gammaln(y + 1).sum()

    def loss(theta):
        log_mean = np.clip(x @ theta[:width], -30, 30)
        mean, prevalence = np.exp(log_mean), treated * special.expit(x @ theta[width:])
        lift = np.maximum(1 - prevalence + prevalence * y / mean, 1e-300)
        yes = prevalence * y / mean / lift
        value = y @ log_mean - mean.sum() + np.log(lift).sum() - constant
        return -value, -np.r_[x.T @ (y - mean - yes), x.T @ (yes - prevalence)]

    neutral = [np.log(y.mean() - 0.3), *[0] * (width - 1)]
    starts = [np.r_[neutral, rng.normal(size=width)] for _ in range(8)]
    return -min(optimize.minimize(loss, start, jac=True, method="BFGS").fun for start in starts)


@pytest.mark.parametrize(("mean", "share"), [(3, 0.5), (3, 0.95), (5, 0.5), (5, 0.95)])
def test_the_search_is_seldom_below_eight_random_starts(mean, share):
    rng, below = np.random.default_rng(1), []
    while len(below) < 50:
        x = np.column_stack([np.ones(2000), rng.integers(2, size=2000), rng.normal(size=2000)])
        treated = rng.random(2000) < share
        y = rng.poisson(mean, 2000) + treated * (
            rng.random(2000) < special.expit(x @ [-1, 0.6, 0.3])
        )
        frame = {"answer": y, "treated": treated, "region": x[:, 1], "age": x[:, 2]}
        try:
            loglik = regress(frame, "poisson").loglik
        except ic.InputError as error:
            assert "boundary" in str(error)
        else:
            below.append(loglik < searched(x, y, treated, rng) - 1e-4)
    assert np.mean(below) <= 0.02


@models
@pytest.mark.parametrize("seed", range(3))
def test_the_population_alone_gives_compare_and_fit(model, seed):
    frame = respondents(seed, 4000, dispersion=0.3 * seed)
    fit, survey = regress(frame, model, "answer ~ region"), ic.Survey.from_frame(frame, **COLUMNS)
    adjusted = fit.adjusted_difference()
    if model in ("linear", "logistic"):
        wanted = ic.compare(survey)
        assert adjusted.difference == approx(wanted.difference, abs=1e-6)
        assert adjusted.standard_error == approx(
            wanted.standard_error, rel=1e-9 if model == "linear" else 1e-3
        )
    else:
        wanted = ic.fit(survey, family=model)
        assert fit.loglik == approx(wanted.loglik, abs=1e-7)
        assert [each.estimate for each in adjusted.prevalence.values()] == approx(
            list(wanted.prevalence.values()), abs=1e-5
        )


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_a_sampling_design_gives_the_errors_of_compare(model):
    frame = respondents(4)
    wanted = ic.compare(ic.Survey.from_frame(frame, **COLUMNS, **SAMPLING))
    adjusted = regress(frame, model, "answer ~ region", **SAMPLING).adjusted_difference()
    assert (adjusted.difference, adjusted.standard_error) == approx(
        (wanted.difference, wanted.standard_error), rel=1e-5
    )
    assert adjusted.df == approx(wanted.df, rel=0.01)


@models
@pytest.mark.parametrize("sampling", [{}, SAMPLING], ids=["simple", "complex"])
def test_intervals_cover(model, sampling):
    ages, hits = special.ndtri((np.arange(9999) + 0.5) / 9999), []
    gap = np.mean(special.expit(-0.2 + 0.3 * ages) - special.expit(-0.8 + 0.3 * ages))
    for seed in range(600):
        fit = regress(respondents(seed, 5000, 0.4 * (model == "negbin")), model, **sampling)
        pairs = [(fit.adjusted_difference("region"), gap)]
        pairs += [(fit.sensitive["age"], 0.3), (fit.neutral["age"], 0.2)] * (model != "linear")
        hits.append(
            [
                low <= truth <= high
                for each, truth in pairs
                for low, high in [each.confidence_interval()]
            ]
        )
    assert np.mean(hits, axis=0) == approx(0.95, abs=monte_carlo(0.95, 600))


@models
def test_the_result_is_the_same_on_any_scale(model):
    frame = respondents(5)
    plain = regress(frame, model)
    assert list(plain.sensitive) == ["Intercept", "region[T.south]", "age"]
    assert numbers(regress(pl.DataFrame(frame), model, "answer ~ region + I(age)")) == approx(
        numbers(plain)
    )
    assert (
        list(regress(frame, model, "answer ~ region + I(age)").sensitive)[:2]
        == list(plain.sensitive)[:2]
    )
    shifted = regress(frame | {"age": 1e6 + 1e3 * frame["age"]}, model)
    assert shifted.sensitive["age"].statistic == approx(plain.sensitive["age"].statistic)
    bare = regress(frame, model, "answer ~ 0 + region + age")
    assert bare.adjusted_difference("region").pvalue == approx(
        plain.adjusted_difference("region").pvalue, rel=1e-4
    )


@models
def test_predictions_average_to_the_adjusted_prevalence(model):
    frame = pd.DataFrame(respondents(6))
    fit = regress(
        frame, model, "answer ~ region * age + C(stratum)", neutral="age", population="region"
    )
    assert list(fit.neutral) == ["Intercept", "age", "region[T.south]"]
    predicted = fit.predict(frame.assign(region="South"))
    assert np.mean(predicted["prevalence"]) == approx(
        fit.adjusted_difference().prevalence["south"].estimate
    )
    assert all(row["low"] < row["prevalence"] < row["high"] for row in predicted[:50])
    for change, message in [
        ({"region": "east"}, "was fitted only to"),
        ({"age": np.nan}, "every covariate"),
        ({"stratum": 9}, "formula"),
    ]:
        with pytest.raises(ic.InputError, match=message):
            fit.predict(frame.assign(**change))


def test_a_large_sample_starts_from_a_part_and_ends_at_the_same_maximum():
    frame = respondents(7, 170_000)
    wanted = ic.fit(ic.Survey.from_frame(frame, **COLUMNS), family="poisson")
    assert regress(frame, "poisson", "answer ~ region").loglik == approx(wanted.loglik, abs=1e-6)


def test_missing_covariates_are_counted_and_codes_are_caught():
    frame = respondents(8)
    age = np.round(50 + 12 * frame["age"]).clip(18, 98)
    age[:6] = [np.nan, np.nan, -99, -99, -99, 99]
    with pytest.raises(ic.InputError, match=r"column 'age' holds .* a missing-value code: -99"):
        regress(frame | {"age": age})
    with pytest.raises(ic.InputError, match=r"'age' holds 99.*could be a real value"):
        regress(frame | {"age": age}, missing=[99, -99])
    fit = regress(frame | {"age": age}, missing=[99, -99], real={"age": 99})
    assert (fit.n_total, {entry.reason for entry in fit.left_out}) == (1995, {"no age"})
    assert regress(frame | {"age": age}, missing={"age": [99, -99]}).n_total == 1994


def faults(frame):
    south, treated = frame["region"] == "south", frame["treated"] == 1
    rng = np.random.default_rng(9)
    return {
        "'twice' is collinear with 'age'": {"twice": 2 * frame["age"] + 1},
        "'twice' is constant": {"twice": np.full(2000, 3.0)},
        "in the treatment group, the term 'twice' is constant": {
            "twice": frame["age"] ** 2 * ~treated
        },
        "category 'east' of 'region' does not occur in the treatment group": {
            "region": np.where(~treated & (frame["psu"] == 0), "east", frame["region"])
        },
        r"boundary, 0 or 1, for some values of 'region\[T.south\]'": {
            "answer": np.where(south & treated, rng.poisson(0.4, 2000), frame["answer"])
        },
        "boundary, 0 or 1,": {"answer": frame["answer"] + 2 * treated},
        "neutral mean goes to zero": {
            "answer": np.where(south, treated * frame["direct"], frame["answer"])
        },
    }


@pytest.mark.parametrize("model", ["logistic", "poisson", "negbin"])
@pytest.mark.parametrize("message", faults(respondents(9)))
def test_what_cannot_be_estimated_is_named(model, message):
    frame = respondents(9)
    change = faults(frame)[message]
    with pytest.raises(ic.InputError, match=message):
        regress(frame | change, model, "answer ~ region + age" + " + twice" * ("twice" in change))


@pytest.mark.parametrize("sampling", [{}, SAMPLING], ids=["simple", "complex"])
def test_a_rejected_family_warns(sampling):
    frame = respondents(10, 4000, dispersion=1)
    with pytest.warns(ic.ModelWarning, match="reject the Poisson"):
        regress(frame, "poisson", **sampling)
    assert regress(frame, "negbin", **sampling).dispersion["all"] == approx(1, abs=0.3)


@pytest.mark.parametrize("sampling", [{}, SAMPLING], ids=["simple", "complex"])
@pytest.mark.parametrize("stray", [501, 700])
def test_one_large_answer_does_not_stop_the_test_of_fit(stray, sampling):
    frame = respondents(10, 4000, dispersion=1)
    frame["answer"][np.argmin(frame["treated"])] = stray
    frame["weight"][np.argmin(frame["treated"])] = 1e-3
    with pytest.warns(ic.ModelWarning, match="reject the Poisson"):
        regress(frame, "poisson", "answer ~ 1", real=stray, **sampling)


@pytest.mark.parametrize("binomial", [False, True])
def test_means_whose_chance_of_zero_underflows_are_tested_too(binomial):
    rng, treated = np.random.default_rng(1), np.arange(400_000) % 2
    neutral = rng.binomial(9000, 0.1, 400_000) if binomial else rng.poisson(900, 400_000)
    frame = {"answer": neutral + treated * (rng.random(400_000) < 0.5), "treated": treated}
    assert regress(frame, "poisson", "answer ~ 1").goodness_of_fit.rejected == binomial


def test_likelihoods_say_that_they_assume_independence():
    survey = ic.Survey.from_frame(frame := respondents(1), **COLUMNS)
    ratio = ic.compare(survey, method="likelihood-ratio", family="poisson")
    for result in (ic.fit(survey, family="poisson"), ratio, regress(frame, "poisson")):
        assert any("independent of the sensitive" in note for note in result.to_dict()["notes"])
        assert "independent" in str(result)
    assert "independent" not in str(ic.compare(survey))
