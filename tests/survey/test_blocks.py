"""Groups that were assigned within blocks, in different shares."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hard_surveys import double_in_blocks, uneven_strata
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sampled_surveys import PREVALENCE, blocked, fielded
from support import COLUMNS, FLAGS, SAMPLING, Z, monte_carlo, respondents

GROUPS = {"answer": "answer", "treated": "treated"}
FRAME = blocked(np.random.default_rng(1), 2, 1000)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("size", [250, 1000])
def test_uneven_shares_across_strata_are_estimated_within_them(size, shared):
    frame = blocked(np.random.default_rng(1), 2, size)
    survey = ic.Survey.from_frame(frame, **GROUPS, strata="block", shared=shared)
    blocks = ic.Survey.from_frame(frame, **GROUPS, strata="block", blocks="block")
    assert ic.prevalence(survey)["all"] == ic.prevalence(blocks)["all"]
    assert "compared within strata" in " ".join(str(ic.prevalence(survey)).split())


@pytest.mark.parametrize(("strata", "share"), [(20, 0.54), (20, 0.6), (400, 0.8)])
def test_intervals_cover_at_any_imbalance(strata, share):
    rng, count, hits = np.random.default_rng(4), 800, 0
    for _ in range(count):
        frame, truth = uneven_strata(rng, strata, 1.5, share)
        survey = ic.Survey.from_frame(frame, answer="y", treated="arm", strata="stratum")
        assert survey.n_total + sum(entry.rows for entry in survey.left_out) == 2000
        low, high = ic.prevalence(survey)["all"].confidence_interval()
        hits += low <= truth <= high
    assert hits / count > 0.92 - monte_carlo(0.92, count)


def test_a_balanced_population_keeps_its_numbers_beside_an_uneven_one():
    uneven, _ = uneven_strata(np.random.default_rng(5), 20, 1.5, 0.8)
    balanced = uneven | {"arm": np.zeros(2000, int)}
    balanced["arm"][np.argsort(uneven["stratum"], kind="stable")[::2]] = 1
    frame = pd.concat([pd.DataFrame(uneven).assign(p="a"), pd.DataFrame(balanced).assign(p="b")])
    columns = {"answer": "y", "treated": "arm", "strata": "stratum"}
    both = ic.prevalence(ic.Survey.from_frame(frame, **columns, population="p"))
    alone = ic.prevalence(ic.Survey.from_frame(frame, **columns, where="p=b"))["all"]
    assert both["b"].table[0] == approx(alone.table[0])
    assert abs(both["a"].estimate - 0.2) < Z * both["a"].standard_error


def test_strata_that_mostly_lack_a_group_are_refused():
    frame, _ = uneven_strata(np.random.default_rng(6), 400, 3, 0.99)
    frame["arm"] = np.where(frame["stratum"] < 300, frame["stratum"] % 2, frame["arm"])
    with pytest.raises(ic.InputError, match="most people are in strata that lack a group"):
        ic.Survey.from_frame(frame, answer="y", treated="arm", strata="stratum")


def test_each_question_is_weighted_by_those_who_answered_it():
    frame, truth = double_in_blocks(np.random.default_rng(7), 100_000)
    options = {"treated": "arm", "blocks": "block"}
    survey = ic.Survey.from_frame(frame, answer=["a", "b"], **options)
    blend = ic.prevalence(survey)["all"]
    regression = ic.regress("a + b ~ 1", frame, **options).sensitive["Intercept"]
    for estimate in (blend, *blend.questions, blend.average, regression):
        assert abs(estimate.estimate - truth) < Z * estimate.standard_error < 0.07


def test_the_shared_design_compares_populations_within_blocks():
    rng = np.random.default_rng(8)
    block, group = rng.integers(2, size=60_000), rng.integers(3, size=60_000)
    group[(block == 1) & (rng.random(60_000) < 0.4)] = 1
    y = rng.poisson(1 + 2 * block) + (rng.random(60_000) < np.array([0.1, 0.3, 0])[group])
    frame = {"y": y, "t": group < 2, "p": np.array(["a", "b", ""])[group], "block": block}
    columns = {"answer": "y", "population": "p", "shared": True, "blocks": "block"}
    with_control = ic.Survey.from_frame(frame, treated="t", **columns)
    for survey in (with_control, ic.Survey.from_frame(frame, where={"t": True}, **columns)):
        assert abs(ic.compare(survey).difference - 0.2) < Z * ic.compare(survey).standard_error
    with pytest.raises(ic.InputError, match="every block needs all of them"):
        ic.Survey.from_frame(frame | {"block": group}, treated="t", **columns)


def test_regression_allows_for_uneven_shares_too():
    for way in ({}, {"blocks": "block"}, {"absorb": "block"}, {"neutral": "age + C(block)"}):
        regression = ic.regress("answer ~ age", FRAME, treated="treated", strata="block", **way)
        low, high = regression.sensitive["Intercept"].confidence_interval(0.999)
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
def test_chance_alone_seldom_changes_the_estimate(setting):
    rng, changed, count = np.random.default_rng(2), 0, 1000
    for _ in range(count):
        frame, options = fielded(rng, (60, 60), **setting)
        frame["stratum"] = rng.permutation(120)[frame["cluster"]] // 6
        survey = ic.Survey.from_frame(frame, answer="answer", strata="stratum", **options)
        changed += bool(survey.notes)
    # Each of the two populations is tested at the 5% level at most.
    assert changed / count < 0.1 + monte_carlo(0.1, count)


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
    estimate = ic.prevalence(ic.Survey.from_frame(frame, **COLUMNS, **sampling, blocks="block"))[
        "south"
    ]
    assert estimate.estimate == approx(np.average((means[0] - means[1])[1::2], weights=sizes[1::2]))

    totals, p = reference.clustered(
        frame["stratum"] * ("strata" in sampling), frame["psu"] if sampling else np.arange(300)
    )
    evened = weights * sizes[block] / np.bincount(2 * block + treated, weights)[2 * block + treated]
    design = totals @ reference.block_transfers(weights, block, treated), p
    cells = [(1, south & treated, y), (-1, south & ~treated, y)]
    _, _, variance, df = reference.sampled_contrast(design, evened, cells)
    assert (estimate.standard_error**2, estimate.inflation) == approx((variance, 1))
    assert estimate.df == approx(df, rel=0.1)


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
    regression = ic.regress(
        "answer ~ region", frame, treated="treated", blocks="stratum"
    ).adjusted_difference()
    assert regression.difference == approx(wanted.difference)
    # A regression corrects the whole estimate's variance, and a comparison each group's.
    assert regression.standard_error == approx(wanted.standard_error, rel=0.01)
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
