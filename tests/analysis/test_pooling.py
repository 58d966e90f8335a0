"""Partial pooling of many subgroups, and the comparison of two gaps."""

import json

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from hard_surveys import many_subgroups
from itemcount._analysis.pooling import posterior
from scipy import stats
from support import COLUMNS, FLAGS, monte_carlo, respondents

BY_SUBGROUP = {"answer": "answer", "treated": "treated", "population": "subgroup"}


def test_the_posterior_is_that_of_the_multivariate_normal_model():
    estimates, variances = np.array([0.1, 0.5, 0.2, -0.1]), np.array([0.01, 0.04, 0.002, 0.02])
    weights, means, squares = [], [], []
    for spread in np.arange(0.0005, 0.5, 0.001):
        prior = spread**2 * np.eye(4) + 1e4
        gain = prior @ np.linalg.inv(prior + np.diag(variances))
        weights.append(
            spread * stats.multivariate_normal.pdf(estimates, cov=prior + np.diag(variances))
        )
        means.append(gain @ estimates)
        squares.append(np.diag(gain) * variances + means[-1] ** 2)
    mean, square = (np.average(values, axis=0, weights=weights) for values in (means, squares))
    result = posterior(estimates, variances)
    assert result.means == pytest.approx(mean, abs=5e-4)
    assert result.variances == pytest.approx(square - mean**2, rel=5e-3)


@pytest.mark.parametrize("clusters", [None, 8])
def test_pooling_lowers_the_error_and_covers_on_average(clusters):
    rng, errors, covered = np.random.default_rng(1), [], []
    for _ in range(100):
        frame, truth = many_subgroups(rng, 20, 150, 0.12, clusters)
        alone = ic.prevalence(
            ic.Survey.from_frame(frame, **BY_SUBGROUP, cluster=clusters and "cluster")
        )
        table = alone.pooled().table
        errors.append([np.mean((rows["estimate"] - truth) ** 2) for rows in (alone.table, table)])
        covered.append(np.mean((table["low"] <= truth) & (truth <= table["high"])))
    assert np.divide(*np.mean(errors, axis=0)) > 2
    assert np.mean(covered) > 0.95 - monte_carlo(0.95, 2000)


def test_a_shared_control_group_s_error_is_not_pooled_away():
    rng = np.random.default_rng(1)
    treatment = [rng.poisson(2, 2000) + (rng.random(2000) < 0.2) for _ in range(30)]
    control = rng.poisson(2, 100)
    pooled = ic.prevalence(ic.Survey.shared(treatment, control)).pooled()
    assert pooled[1].standard_error == pytest.approx(stats.sem(control), rel=0.02)


def test_the_summary_warns_and_several_items_are_pooled_apart():
    design = ic.Design.several({"a": [0.1] * 5, "b": [0.6] * 5}, ic.Poisson(1))
    survey = design.draw(3000, rng=1)
    pooled = ic.prevalence(survey).pooled()
    assert pooled["a", 3] == ic.prevalence(survey.item("a")).pooled()[3]
    assert "truly extreme" in " ".join(str(pooled["a"]).split())
    assert pooled.pooled().table == pooled.table
    with pytest.raises(ic.InputError, match="at least 3 populations"):
        ic.prevalence(ic.Survey.from_frame(respondents(1), **COLUMNS)).pooled()


def test_independent_gaps_are_compared_by_adding_their_variances():
    gaps = ic.direct_gap(ic.Survey.from_frame(respondents(1), **COLUMNS, direct="direct"))
    north, south, comparison = gaps.gap["north"], gaps.gap["south"], gaps.compare()
    assert isinstance(comparison, ic.Comparison)
    assert comparison.difference == pytest.approx(south.estimate - north.estimate)
    assert comparison.standard_error == pytest.approx(
        np.hypot(north.standard_error, south.standard_error), rel=1e-3
    )
    assert gaps.compare(population="north").difference == pytest.approx(-comparison.difference)


def test_the_command_pools_and_compares_the_gaps(command, tmp_path):
    frame, path = pd.DataFrame(respondents(1)), tmp_path / "survey.csv"
    frame.to_csv(path, index=False)
    flags = [*FLAGS, "--population", "stratum", "--direct", "direct", "--pooled"]
    result = json.loads(command("analyze", path, *flags, "--json").out)
    survey = ic.Survey.from_frame(
        frame, **COLUMNS | {"population": ["region", "stratum"]}, direct="direct"
    )
    assert result["pooled"] == ic.prevalence(survey).pooled().to_dict()
    assert result["gap_comparison"]["difference"] == ic.direct_gap(survey).compare().difference
    assert "partially pooled" in command("analyze", path, *flags).out
