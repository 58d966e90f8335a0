"""Item count regression."""

import itemcount as ic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from itemcount import _core
from pytest import approx
from scipy import special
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


def numbers(found):
    return found.table["estimate"] + found.table["standard_error"]


@given(st.integers(0, 10**6), st.integers(1, 300), st.booleans(), st.floats(0.01, 2))
def test_the_likelihood_and_its_derivatives(seed, count, negbin, dispersion):
    rng = np.random.default_rng(seed)
    y, treated, weights = (
        rng.poisson(2, count) * 1.0,
        rng.integers(2, size=count) * 1.0,
        rng.uniform(0, 2, count),
    )
    z, x, theta = (
        rng.normal(size=(2, count)),
        rng.normal(size=(3, count)),
        rng.normal(0, 0.5, 5 + negbin),
    )
    theta[2] = dispersion if negbin else theta[2]
    data = ("likelihood", (y, treated, weights), (z, np.ones((int(negbin), count)), x))

    def wanted(at):
        return reference.regression_loglik(
            np.r_[at[-3:], at[:-3]], y, treated, x.T, z.T, weights, negbin
        )

    def slopes(function):
        return (
            np.array([function(theta + h) - function(theta - h) for h in 1e-6 * np.eye(len(theta))])
            / 2e-6
        )

    found = _core.regress(data, theta.tolist(), 0)
    assert found["value"] == approx(wanted(theta))
    assert found["gradient"] == approx(slopes(wanted), rel=1e-5, abs=1e-5)
    assert found["hessian"] == approx(
        slopes(lambda at: _core.regress(data, at.tolist(), 0)["gradient"]).ravel(),
        rel=1e-5,
        abs=1e-5,
    )
    scores = _core.regression_scores(data, theta.tolist())
    assert np.concatenate(
        [matrix @ rows for matrix, rows in zip(data[2], scores, strict=True)]
    ) == approx(found["gradient"])


@models
@pytest.mark.parametrize("seed", range(3))
def test_the_population_alone_gives_compare_and_fit(model, seed):
    frame = respondents(seed, 4000, dispersion=0.3 * seed)
    found, survey = regress(frame, model, "answer ~ region"), ic.Survey.from_frame(frame, **COLUMNS)
    adjusted = found.adjusted_difference()
    if model in ("linear", "logistic"):
        wanted = ic.compare(survey)
        assert adjusted.difference == approx(wanted.difference, abs=1e-6)
        assert adjusted.standard_error == approx(
            wanted.standard_error, rel=1e-9 if model == "linear" else 1e-3
        )
    else:
        wanted = ic.fit(survey, family=model)
        assert found.loglik == approx(wanted.loglik, abs=1e-7)
        assert [each.estimate for each in adjusted.prevalence.values()] == approx(
            list(wanted.prevalence.values()), abs=1e-5
        )


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_a_sampling_design_gives_the_errors_of_compare(model):
    frame = respondents(4)
    wanted = ic.compare(ic.Survey.from_frame(frame, **COLUMNS, **SAMPLING))
    found = regress(frame, model, "answer ~ region", **SAMPLING).adjusted_difference()
    assert (found.difference, found.standard_error, found.df) == approx(
        (wanted.difference, wanted.standard_error, 35), rel=1e-5
    )


@models
@pytest.mark.parametrize("sampling", [{}, SAMPLING], ids=["simple", "complex"])
def test_intervals_cover(model, sampling):
    ages, hits = special.ndtri((np.arange(9999) + 0.5) / 9999), []
    gap = np.mean(special.expit(-0.2 + 0.3 * ages) - special.expit(-0.8 + 0.3 * ages))
    for seed in range(600):
        found = regress(respondents(seed, 5000, 0.4 * (model == "negbin")), model, **sampling)
        pairs = [(found.adjusted_difference("region"), gap)]
        pairs += [(found.sensitive["age"], 0.3), (found.neutral["age"], 0.2)] * (model != "linear")
        hits.append(
            [
                low <= truth <= high
                for each, truth in pairs
                for low, high in [each.confidence_interval()]
            ]
        )
    assert np.mean(hits, axis=0) == approx(0.95, abs=monte_carlo(0.95, 600))


@models
def test_plain_formulas_match_formulaic_and_any_scale(model):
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
    found = regress(
        frame, model, "answer ~ region * age + C(stratum)", neutral="age", population="region"
    )
    assert list(found.neutral) == ["Intercept", "age"]
    predicted = found.predict(frame.assign(region="South"))
    assert np.mean(predicted["prevalence"]) == approx(
        found.adjusted_difference().prevalence["south"].estimate
    )
    assert all(row["low"] < row["prevalence"] < row["high"] for row in predicted[:50])
    for change, message in [
        ({"region": "east"}, "knows only"),
        ({"age": np.nan}, "every covariate"),
        ({"stratum": 9}, "formula"),
    ]:
        with pytest.raises(ic.InputError, match=message):
            found.predict(frame.assign(**change))


def test_a_large_sample_starts_from_a_part_and_ends_at_the_same_maximum(monkeypatch):
    frame = respondents(7, 170_000)
    warm = regress(frame, "poisson")
    monkeypatch.setattr("itemcount._inference.regression.models._WARM_START_ROWS", 10**9)
    assert numbers(warm) == approx(numbers(regress(frame, "poisson")), abs=1e-6)


def test_missing_covariates_are_counted_and_codes_are_caught():
    frame = respondents(8)
    age = np.round(50 + 12 * frame["age"]).clip(18, 98)
    age[:6] = [np.nan, np.nan, -99, -99, -99, 99]
    with pytest.raises(
        ic.InputError, match="column 'age' holds what looks like a missing-value code: -99"
    ):
        regress(frame | {"age": age})
    found = regress(frame | {"age": age}, missing=[99, -99])
    assert (found.n_total, {entry.reason for entry in found.left_out}) == (1995, {"no age"})
    assert "99 is read as a real value" in found.notes[0]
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


def test_non_convergence_is_named(monkeypatch):
    monkeypatch.setattr("itemcount._inference.regression.models.MOST_STEPS", 1)
    with pytest.raises(ic.InputError, match="did not converge"):
        regress(respondents(1), "poisson")


@pytest.mark.parametrize("sampling", [{}, SAMPLING], ids=["simple", "complex"])
def test_a_rejected_family_warns(sampling):
    frame = respondents(10, 4000, dispersion=1)
    with pytest.warns(ic.ModelWarning, match="reject the Poisson"):
        regress(frame, "poisson", **sampling)
    assert regress(frame, "negbin", **sampling).dispersion["all"] == approx(1, abs=0.3)


def test_columns_are_found_inside_any_transform():
    frame = respondents(11)
    frame |= {"my age": frame["age"], "exp": frame["weight"]}
    formula = "answer ~ center(`my age`) + bs(exp, df=4) + np.log(Q('weight')) + C(region, Sum)"
    found = regress(frame, formula=formula)
    assert len(found.sensitive) == 8
    first = {name: values[:3] for name, values in frame.items()}
    assert found.predict(first)["prevalence"] == approx(found.predict(frame)["prevalence"][:3])
