"""Tests keep their size when few clusters, or a few heavy weights, carry an estimate.

`make calibration` measures the same more finely.
"""

import itemcount as ic
import numpy as np
import pytest
from sampled_surveys import PREVALENCE, fielded, jackknife
from support import monte_carlo

SETTINGS = {
    "3 clusters": {"clusters": (3, 60)},
    "5 clusters as a stratum": {"clusters": (5, 60), "strata": True},
    "6 unlike clusters assigned whole": {"clusters": (6, 60), "unlike": True, "whole": True},
    "4 clusters among three populations": {"clusters": (4, 20, 20)},
    "5 clusters shared by four populations": {"clusters": (5,) * 4, "crossed": True, "size": 80},
    "uneven weights": {"clusters": (200, 200), "size": 1, "icc": 0, "log_weight_sd": 1.5},
}


def assert_sizes(rejections, least):
    count = len(rejections)
    for rate in np.mean(rejections, axis=0):
        assert least - monte_carlo(least, count) < rate < 0.06 + monte_carlo(0.06, count)


def misses(low, high):
    return not low <= PREVALENCE <= high


@pytest.mark.parametrize("name", SETTINGS)
def test_comparisons_and_intervals(name):
    rng, rejections = np.random.default_rng(1), []
    for _ in range(3000):
        frame, options = fielded(rng, **SETTINGS[name])
        survey = ic.Survey.from_frame(frame, answer="answer", direct="direct", **options)
        tests = [ic.compare(survey), ic.homogeneity(survey), ic.direct_gap(survey).gap[0]]
        missed = misses(*ic.prevalence(survey)[0].confidence_interval())
        rejections.append([missed, *(test.pvalue < 0.05 for test in tests)])
    assert_sizes(rejections, 0.03)


@pytest.mark.parametrize("name", ["3 clusters", "uneven weights"])
def test_regression(name):
    rng, rejections = np.random.default_rng(2), []
    for _ in range(1000):
        frame, options = fielded(rng, **SETTINGS[name])
        fit = ic.regress("answer ~ population + age", frame, **options)
        predicted = fit.predict({"population": [0], "age": [0.5]})[0]
        tests = [fit.sensitive["population"], fit.sensitive["age"]]
        rejections.append(
            [misses(predicted["low"], predicted["high"]), *(t.pvalue < 0.05 for t in tests)]
        )
    assert_sizes(rejections, 0.03)


@pytest.mark.parametrize("model", [{}, {"model": "logistic"}, {"model": "ml", "family": "poisson"}])
def test_every_regression_takes_the_few_clusters_own_df(model):
    frame, options = fielded(np.random.default_rng(3), (3, 60), size=2000, icc=0)
    fit = ic.regress("answer ~ population + age", frame, **options, **model)
    wanted = ic.compare(ic.Survey.from_frame(frame, answer="answer", **options))
    for estimate in (fit.sensitive["population"], fit.adjusted_difference()):
        assert (estimate.df, estimate.inflation) == pytest.approx(
            (wanted.df, wanted.inflation), rel=0.1
        )
    assert fit.sensitive["age"].df > 50


@pytest.mark.parametrize("replicated", [False, True])
@pytest.mark.parametrize("formula", ["population + age", "C(population) + age", "population"])
@pytest.mark.parametrize("named", [False, True])
def test_a_population_in_one_cluster_is_refused(formula, named, replicated):
    frame, options = fielded(np.random.default_rng(4), (1, 60))
    if replicated:
        columns, more = jackknife(frame["weight"], 0 * frame["cluster"], frame["cluster"])
        frame, options = frame | columns, options | more | {"cluster": None}
    with pytest.raises(ic.InputError, match="single cluster"):
        ic.Survey.from_frame(frame, answer="answer", **options)
    with pytest.raises(ic.InputError, match="single cluster"):
        ic.regress(
            f"answer ~ {formula}", frame, **options | ({} if named else {"population": None})
        )


def test_the_summary_says_when_the_error_is_enlarged():
    for clusters, says in [((3, 60), True), ((60, 60), False)]:
        frame, options = fielded(np.random.default_rng(5), clusters)
        comparison = ic.compare(ic.Survey.from_frame(frame, answer="answer", **options))
        assert ("enlarge" in str(comparison)) == says
