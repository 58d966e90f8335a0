"""Several sensitive items that share a control group."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import given
from pytest import approx
from support import SAMPLING, respondents, varied

FRAME = pd.DataFrame(respondents(2, 3000))
FRAME["arm"] = np.where(FRAME["treated"], np.where(FRAME.index % 2, "tax", "vote"), "none")
NAMES = {"answer": "answer", "treated": "arm", "population": "region", "control_value": "none"}
BOTH = NAMES | {"treated_value": ["tax", "vote"]}
SURVEY = ic.Survey.from_frame(FRAME, **BOTH)


@pytest.mark.usefixtures("made_up_answers")
@given(tax=varied, vote=varied, control=varied)
def test_the_control_group_cancels_between_items(tax, vote, control):
    groups = {"tax": ic.Counts(tax), "vote": ic.Counts(vote)}
    survey = ic.Survey.several(groups, ic.Counts(control))
    result = ic.compare_items(survey, item="vote", baseline="tax")
    estimate, error, df = reference.welch([vote, tax], (1, -1))
    assert (result.difference, result.standard_error, result.df) == approx((estimate, error, df))
    skew = reference.skewness([[vote, tax]], [(1, -1)])
    assert result.statistic == approx(reference.hall(estimate / error, skew), abs=1e-9)
    assert ic.prevalence(survey)["tax", 1].estimate == approx(tax.mean() - control.mean())


@pytest.mark.parametrize("design", [{}, SAMPLING, {"shared": True}])
def test_an_item_is_an_ordinary_survey(design):
    survey = ic.Survey.from_frame(FRAME, **BOTH, **design)
    alone = ic.Survey.from_frame(FRAME, **NAMES, treated_value="vote", **design)
    assert survey.item("Vote").treatment == alone.treatment
    result, wanted = ic.compare(survey.item("vote")), ic.compare(alone)
    assert (result.difference, result.standard_error, result.df) == approx(
        (wanted.difference, wanted.standard_error, wanted.df)
    )
    assert ic.prevalence(survey)["vote"]["north"].estimate == approx(
        ic.prevalence(alone)["north"].estimate
    )
    assert survey.item("vote").n_total + survey.item("vote").left_out[-1].rows == 3000


@pytest.mark.parametrize("design", [{}, SAMPLING])
def test_a_contrast_sets_one_treatment_group_against_the_other(design):
    survey = ic.Survey.from_frame(FRAME, **BOTH, **design)
    options = NAMES | {"treated_value": "vote", "control_value": "tax"}
    wanted = ic.prevalence(ic.Survey.from_frame(FRAME, **options, **design))
    result = ic.compare_items(survey, population="south")
    assert (result.difference, result.standard_error, result.pvalue) == approx(
        (wanted["south"].estimate, wanted["south"].standard_error, wanted["south"].pvalue)
    )
    sizes = FRAME.groupby("region")["weight"].agg("sum" if design else "size")
    estimates = [each.estimate for each in wanted.values()]
    assert ic.compare_items(survey).difference == approx(np.average(estimates, weights=sizes))


def test_within_blocks_each_item_is_weighted_up_to_the_whole_block():
    survey = ic.Survey.from_frame(FRAME, **BOTH | {"population": None}, blocks="stratum")
    means = FRAME.groupby(["arm", "stratum"])["answer"].mean()
    wanted = np.average(means["vote"] - means["tax"], weights=FRAME.groupby("stratum").size())
    assert ic.compare_items(survey).difference == approx(wanted)


def test_a_column_for_each_item():
    wide = FRAME.assign(
        **{arm: FRAME["answer"].where(FRAME["arm"] == arm) for arm in ("none", "tax", "vote")}
    )
    columns = {
        "control_answer": "none",
        "treatment_answer": ["tax", "vote"],
        "population": "region",
    }
    assert ic.Survey.from_frame(wide, **columns) == SURVEY


@pytest.mark.parametrize("design", [{}, {"weights": "weight"}])
def test_it_turns_back_into_a_frame(design):
    survey = ic.Survey.from_frame(FRAME, **BOTH, **design)
    names = {"answer": "answer", "treated": "treated", "population": "population"}
    assert (
        ic.Survey.from_frame(survey.to_frame(), **names, treated_value=survey.items, **design)
        == survey
    )


def test_one_analysis_for_all():
    survey = ic.Survey.from_frame(FRAME, **BOTH, direct={"vote": "direct"})
    result = ic.analyze(survey, family="negbin", combined=True)
    assert result.prevalence.table["item"] == ["tax", "tax", "vote", "vote"]
    assert result.item_comparisons.table["population"] == [None, "north", "south"]
    assert result.items["vote"].comparison.pvalue == ic.compare(survey.item("vote")).pvalue
    assert (result.items["tax"].combined, len(result.items["vote"].combined)) == (None, 2)
    assert {check.part for check in ic.diagnose(survey).checks} == {"tax", "vote", None}
    assert "[vote] south - north" in result.to_html()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ic.compare(SURVEY), r"choose one, as in survey.item\('tax'\)"),
        (lambda: ic.fit(SURVEY, family="poisson"), "choose one"),
        (lambda: SURVEY.item("fraud"), "one of 'tax', 'vote'"),
        (lambda: ic.compare_items(SURVEY, item="tax", baseline="tax"), "both 'tax'"),
        (lambda: ic.compare_items(SURVEY.item("tax")), "one sensitive item"),
        (
            lambda: ic.Survey.from_frame(FRAME.query("arm != 'tax' or region == 'north'"), **BOTH),
            "group for item 'tax' of 'south' is empty",
        ),
        (
            lambda: ic.Survey.from_frame(FRAME, **NAMES, treated_value=["tax", "fraud"]),
            "has no 'fraud'",
        ),
        (
            lambda: ic.Survey.from_frame(FRAME, **NAMES, treated_value=["tax", "Tax"]),
            "two are the same",
        ),
        (lambda: ic.Survey.from_frame(FRAME, **BOTH, direct="direct"), "a column for each item"),
        (
            lambda: ic.regress("answer ~ age", FRAME, treated="arm", treated_value=["tax", "vote"]),
            "one sensitive item",
        ),
        (
            lambda: ic.Survey.several({"a": {"n": [1, 2]}, "b": {"s": [1, 2]}}, {"n": [0, 1]}),
            "item 'b' has the labels 's'",
        ),
    ],
)
def test_what_is_refused(call, message):
    with pytest.raises(ic.InputError, match=message):
        call()


@pytest.mark.parametrize("count", [2, 4, 9])
def test_the_control_group_grows_with_the_root_of_the_items(count):
    design = ic.Design.several(dict.fromkeys(range(count), (0.1, 0.2)), ic.Poisson(2))
    plan = ic.allocate(design)
    assert plan.groups[1, "control"] / plan.groups[1, 0] == approx(
        np.sqrt(count * 2 / 2.09), rel=0.02
    )
    assert plan.n_total < ic.sample_size(design).n_total
    assert ic.allocate(design, budget=plan.n_total).power == approx(0.8, abs=2e-4)


def test_every_item_reaches_its_power():
    design = ic.Design.several({"tax": (0.1, 0.2), "vote": (0.2, 0.5)}, ic.Poisson(2))
    plan = ic.allocate(design, cost=(1, 3))
    for item in design.items:
        total = sum(size for (_, arm), size in plan.groups.items() if arm in (item, "control"))
        assert ic.power(plan.design.item(item), total) == approx(0.8, abs=0.003)
    assert plan.simulate(rng=1).power == approx(0.8, abs=0.01)
    assert ic.power(plan.design, plan.n_total) == approx(plan.power)
    assert ic.allocate(design, cost=(1, 3), budget=plan.cost).power == approx(0.8, abs=1e-3)
    assert design.draw(600, rng=1).item("vote").n_total == 400
