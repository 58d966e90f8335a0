"""A regression's covariance matrix, and the joint test of a term."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import SAMPLING, monte_carlo, respondents

FRAME = pd.DataFrame(respondents(1, 6000)).assign(
    band=lambda rows: pd.qcut(rows["age"], 4, labels=[*"abcd"])
)


def test_the_covariance_is_that_of_least_squares():
    fit = ic.regress("answer ~ age", FRAME, treated="treated")
    terms = np.c_[np.ones(len(FRAME)), FRAME["age"]]
    x, y = np.c_[terms * FRAME[["treated"]].to_numpy(), terms], FRAME["answer"].to_numpy()
    pulls = np.linalg.pinv(x)
    variances = (y - x @ pulls @ y) ** 2 / (1 - (x * pulls.T).sum(axis=1))
    assert fit.covariance == approx(pulls * variances @ pulls.T)


@pytest.mark.parametrize("model", ["linear", "logistic"])
@pytest.mark.parametrize("sampling", [{}, SAMPLING, {"blocks": "stratum"}])
def test_the_covariance_and_the_test_agree_with_the_coefficients(model, sampling):
    fit = ic.regress("answer ~ region + age", FRAME, treated="treated", model=model, **sampling)
    assert np.sqrt(fit.covariance.diagonal()) == approx(fit.table["standard_error"])
    assert fit.joint_test("age").pvalue == approx(fit.sensitive["age"].pvalue)


def test_a_term_is_found_as_people_name_it():
    fit = ic.regress("answer ~ region * band + poly(weight, 2)", FRAME, treated="treated")
    assert [fit.joint_test(term).df[0] for term in ("Band", "band : region", "weight")] == [3, 3, 2]
    joint = fit.joint_test("band")
    places = [fit.table["term"].index(name) for name in joint.coefficients]
    estimates = np.take(fit.table["estimate"], places)
    wald = estimates @ np.linalg.solve(fit.covariance[np.ix_(places, places)], estimates)
    # Each t is converted to the common degrees of freedom, which moves it by the order of 1 / df.
    df = joint.df[1]
    assert 3 * joint.statistic * (df + 2) / df == approx(wald, rel=1 / df)
    with pytest.raises(ic.InputError, match="term must be one of"):
        fit.joint_test("age")


@pytest.mark.parametrize(("clusters", "sizes"), [(None, 60), (12, 60), (None, [8, 112, 72, 48])])
def test_the_joint_test_holds_its_size(clusters, sizes):
    rng, count, surveys = np.random.default_rng(1), 480, 1000
    frame = {"treated": np.arange(count) // 12 % 2, "village": np.arange(count) % 12}
    frame["band"], pvalues = np.full(count, "a"), []
    for _ in range(surveys):
        for arm in (0, 1):
            frame["band"][frame["treated"] == arm] = rng.permutation(np.repeat([*"abcd"], sizes))
        frame["y"] = rng.poisson(2, count) + frame["treated"] * (rng.random(count) < 0.3)
        fit = ic.regress("y ~ band", frame, treated="treated", cluster=clusters and "village")
        pvalues.append(fit.joint_test("band").pvalue)
    # A large level is the sharper check of the whole distribution.
    for level in (0.05, 0.5):
        assert np.mean(np.less(pvalues, level)) == approx(level, abs=monte_carlo(level, surveys))


def test_too_few_clusters_are_refused():
    fit = ic.regress(
        "answer ~ band", FRAME.assign(psu=FRAME["psu"] % 3), treated="treated", cluster="psu"
    )
    with pytest.raises(ic.InputError, match="too few clusters"):
        fit.joint_test("band")
