"""Weights, strata and clusters, and the gap to a direct question."""

import itemcount as ic
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support import COLUMNS, SAMPLING, respondents


def mean_and_scores(frame, values, rows):
    weights = frame["weight"] * rows / (frame["weight"] @ rows)
    return weights @ values, weights * (values - weights @ values)


def error(frame, scores):
    return np.sqrt(
        reference.linearised_covariance(scores[:, None], frame["stratum"], frame["psu"]).item()
    )


@given(st.integers(0, 10**6), st.integers(0, 3))
def test_linearisation_keeps_the_design_of_the_rows_left_out(seed, dropped):
    frame = respondents(seed, 600)
    kept = frame["psu"] >= dropped
    blanked = frame | {"answer": np.where(kept, frame["answer"], np.nan)}
    survey = ic.Survey.from_frame(blanked, **COLUMNS, **SAMPLING, direct="direct")
    south = (frame["region"] == "south") & kept
    cells = [
        (inside & (frame["treated"] == arm)) for inside in (south, ~south & kept) for arm in (1, 0)
    ]
    means, scores = map(
        np.array,
        zip(*(mean_and_scores(frame, frame["answer"], rows) for rows in cells), strict=True),
    )
    found, signs = ic.compare(survey), np.array([1, -1, -1, 1])
    assert (found.difference, found.standard_error) == approx(
        (signs @ means, error(frame, signs @ scores))
    )
    assert found.df == len(set(zip(frame["stratum"], frame["psu"], strict=True))) - 5
    assert found.pvalue == approx(2 * stats.t.sf(abs(found.statistic), found.df))
    assert ic.homogeneity(survey).pvalue == approx(found.pvalue)
    direct, direct_scores = mean_and_scores(frame, frame["direct"], south)
    gap = ic.direct_gap(survey).gap["south"]
    assert (gap.estimate, gap.standard_error) == approx(
        (means[0] - means[1] - direct, error(frame, scores[0] - scores[1] - direct_scores))
    )


def test_a_filter_is_a_domain_and_not_a_smaller_design():
    frame = respondents(1)
    filtered = ic.Survey.from_frame(frame, **COLUMNS, **SAMPLING, where="psu>=2")
    zeroed = ic.Survey.from_frame(
        frame | {"weight": frame["weight"] * (frame["psu"] >= 2)}, **COLUMNS, **SAMPLING
    )
    assert (ic.compare(filtered).standard_error, ic.compare(filtered).df) == approx(
        (ic.compare(zeroed).standard_error, 35)
    )
    assert {entry.reason for entry in zeroed.left_out} == {"zero weight"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: {"psu": f["psu"] * (f["stratum"] != 3)}, "stratum 3 has only one cluster"),
        (lambda f: {"weight": f["weight"] - 1}, "weight must be"),
        (lambda f: {"weight": np.where(f["psu"] == 1, np.nan, 1)}, "weight must be"),
        (
            lambda f: {"psu": np.where(f["psu"] == 1, np.nan, f["psu"])},
            "needs a cluster",
        ),
        (
            lambda f: {"region": np.where((f["psu"] == 1) & (f["stratum"] == 1), "a", "b")},
            "single cluster",
        ),
    ],
)
def test_faulty_designs(change, message):
    frame = respondents(2)
    with pytest.raises(ic.InputError, match=message):
        ic.Survey.from_frame(frame | change(frame), **COLUMNS, **SAMPLING)


def test_methods_that_cannot_honour_weights_refuse_them():
    survey = ic.Survey.from_frame(respondents(3), **COLUMNS, weights="weight")
    for method in ("restricted", "likelihood-ratio"):
        with pytest.raises(ic.InputError, match="cannot honour the survey's weights"):
            ic.compare(survey, method=method, family="poisson")
    with pytest.raises(ic.InputError, match="cannot honour"):
        ic.fit(survey, family="poisson")
