"""Groups that were assigned within blocks, in different shares."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sampled_surveys import PREVALENCE, blocked, fielded
from support import COLUMNS, FLAGS, SAMPLING, monte_carlo, respondents

GROUPS = {"answer": "answer", "treated": "treated"}
FRAME = blocked(np.random.default_rng(1), 2, 1000)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("size", [250, 1000])
def test_uneven_shares_across_strata_are_refused(size, shared):
    frame = blocked(np.random.default_rng(1), 2, size)
    message = "from 50% in stratum 0 to 70% in stratum 1.*blocks='block'"
    with pytest.raises(ic.InputError, match=message):
        ic.Survey.from_frame(frame, **GROUPS, strata="block", shared=shared)


def test_regression_refuses_them_unless_the_neutral_mean_allows_for_them():
    with pytest.raises(ic.InputError, match="blocks='block'"):
        ic.regress("answer ~ age", FRAME, treated="treated", strata="block")
    for way in ({"blocks": "block"}, {"absorb": "block"}, {"neutral": "age + C(block)"}):
        found = ic.regress("answer ~ age", FRAME, treated="treated", strata="block", **way)
        low, high = found.sensitive["Intercept"].confidence_interval(0.999)
        assert low < PREVALENCE < high < 0.4


def test_shares_may_differ_between_populations_or_be_evened_by_the_weights():
    assert (
        len(
            ic.prevalence(ic.Survey.from_frame(FRAME, **GROUPS, strata="block", population="block"))
        )
        == 2
    )
    share = np.where(FRAME["block"] == 1, 0.7, 0.5)
    frame = FRAME | {"weight": 1 / np.where(FRAME["treated"], share, 1 - share)}
    weighted = ic.Survey.from_frame(frame, **GROUPS, strata="block", weights="weight")
    wanted = ic.prevalence(ic.Survey.from_frame(FRAME, **GROUPS, blocks="block"))["all"]
    assert ic.prevalence(weighted)["all"].estimate == approx(wanted.estimate)


@pytest.mark.parametrize("setting", [{"whole": True}, {"log_weight_sd": 1.5}, {"unlike": True}])
def test_chance_alone_is_hardly_ever_refused(setting):
    rng, refused, count = np.random.default_rng(2), 0, 1000
    for _ in range(count):
        frame, options = fielded(rng, (60, 60), **setting)
        frame["stratum"] = rng.permutation(120)[frame["cluster"]] // 6
        try:
            ic.Survey.from_frame(frame, answer="answer", strata="stratum", **options)
        except ic.InputError:
            refused += 1
    assert refused / count < 0.001 + monte_carlo(0.001, count)


@given(st.integers(0, 10**6), st.sampled_from([{}, {"cluster": "psu"}, SAMPLING]))
def test_estimates_are_made_within_blocks_and_averaged_by_size(seed, sampling):
    frame = respondents(seed, 300)
    frame["block"] = np.arange(300) % 3
    y, treated, south = frame["answer"], frame["treated"] == 1, frame["region"] == "south"
    weights = frame["weight"] if "weights" in sampling else np.ones(300)
    block = 2 * frame["block"] + south
    sizes = np.bincount(block, weights)
    means = [
        np.bincount(block, weights * arm * y) / np.bincount(block, weights * arm)
        for arm in (treated, ~treated)
    ]
    found = ic.prevalence(ic.Survey.from_frame(frame, **COLUMNS, **sampling, blocks="block"))[
        "south"
    ]
    assert found.estimate == approx(np.average((means[0] - means[1])[1::2], weights=sizes[1::2]))

    totals, p = reference.clustered(
        frame["stratum"] * ("strata" in sampling), frame["psu"] if sampling else np.arange(300)
    )
    evened = weights * sizes[block] / np.bincount(2 * block + treated, weights)[2 * block + treated]
    design = totals @ reference.block_transfers(weights, block, treated), p
    cells = [(1, south & treated, y), (-1, south & ~treated, y)]
    _, _, variance, df = reference.sampled_contrast(design, evened, cells)
    assert (found.standard_error**2, found.inflation) == approx((variance, 1))
    assert found.df == approx(df, rel=0.1)


@pytest.mark.parametrize(
    ("blocks", "size", "options"),
    [
        (2, 200, {"strata": "block"}),
        (100, 2, {}),
        (50, 4, {"strata": "block"}),
        (6, 30, {"cluster": "block"}),
    ],
)
def test_intervals_within_blocks_cover(blocks, size, options):
    rng, count, hits = np.random.default_rng(3), 3000, []
    for _ in range(count):
        survey = ic.Survey.from_frame(
            blocked(rng, blocks, size), **GROUPS, blocks="block", **options
        )
        low, high = ic.prevalence(survey)["all"].confidence_interval()
        hits.append(low <= PREVALENCE <= high)
    assert np.mean(hits) == approx(0.95, abs=monte_carlo(0.95, count))


def test_blocks_are_the_same_in_every_interface(command, tmp_path):
    frame = respondents(4)
    frame["treated"] = frame["treated"] | (frame["stratum"] > 2) & (frame["age"] > 0)
    survey = ic.Survey.from_frame(frame, **COLUMNS, blocks="stratum")
    wanted = ic.compare(survey)
    found = ic.regress(
        "answer ~ region", frame, treated="treated", blocks="stratum"
    ).adjusted_difference()
    assert found.difference == approx(wanted.difference)
    # A regression corrects the whole estimate's variance, and a comparison each group's.
    assert found.standard_error == approx(wanted.standard_error, rel=0.01)
    pd.DataFrame(frame).to_csv(path := tmp_path / "survey.csv")
    data = command("analyze", path, *FLAGS, "--blocks", "stratum", "--json").data
    assert data["comparison"]["pvalue"] == approx(wanted.pvalue)
    again = ic.Survey.from_frame(
        survey.to_frame(), **GROUPS, population="population", blocks="block"
    )
    assert ic.compare(again).pvalue == approx(wanted.pvalue)
    with pytest.raises(ic.InputError, match="cannot honour the survey's blocks"):
        ic.fit(survey, family="poisson")


def test_a_block_needs_both_groups():
    frame = respondents(5)
    frame["treated"] = frame["treated"] * ((frame["psu"] != 3) | (frame["region"] == "north"))
    with pytest.raises(
        ic.InputError, match="block 3 has nobody from 'south' in the treatment group"
    ):
        ic.Survey.from_frame(frame, **COLUMNS, blocks="psu")
