"""Counts that were stored as the answer plus one."""

import ast
import re

import itemcount as ic
import pandas as pd
import pytest
from pytest import approx
from support import EXPORTS

PATH = EXPORTS / "coded_from_one.csv"
OPTIONS = {"answer": "answer", "treated": "treated", "frequency": "people"}
DOUBT = "nobody answered 0.*may start at 1"


def test_the_difference_in_means_goes_on():
    survey = ic.Survey.from_file(PATH, **OPTIONS, list_length=4)
    analysis = ic.analyze(survey)
    assert analysis.prevalence["all"].estimate == approx(0.10)
    assert analysis.bounds is None
    assert re.search(DOUBT, analysis.notes[0])
    assert re.search(DOUBT, ic.diagnose(survey).checks[-1].verdict)


def test_whatever_depends_on_the_origin_refuses():
    twice = pd.concat([pd.read_csv(PATH).assign(region=name) for name in "ab"])
    survey = ic.Survey.from_frame(twice, **OPTIONS, population="region", list_length=4)
    regression = {"frame": twice, "treated": "treated", "frequency": "people"}
    for call in (
        lambda: ic.bounds(survey),
        lambda: ic.fit(survey, family="binomial"),
        lambda: ic.compare(survey, method="restricted", family="poisson"),
        lambda: ic.compare(survey, method="likelihood-ratio", family="binomial"),
        lambda: ic.regress("answer ~ 1", **regression, model="logistic"),
        lambda: ic.regress("answer ~ 1", **regression, model="ml", family="poisson"),
    ):
        with pytest.raises(ic.InputError, match=DOUBT):
            call()
    assert ic.regress("answer ~ 1", **regression).sensitive["Intercept"].estimate == approx(0.10)


def test_the_advice_gives_the_right_bounds():
    with pytest.raises(ic.InputError, match=DOUBT) as caught:
        ic.Survey.from_file(PATH, **OPTIONS, list_length=3)
    recode = ast.literal_eval(re.search(r"recode=({.*?}})", str(caught.value))[1])
    bounds = ic.bounds(ic.Survey.from_file(PATH, **OPTIONS, list_length=3, recode=recode))["all"]
    assert (bounds.low, bounds.high) == approx((0.10, 0.37))


def test_only_the_question_that_starts_at_one_is_doubted():
    frame = (
        ic.Design.double(0.2, ic.Paired(ic.Poisson(1), ic.Poisson(1.5)))
        .draw(2000, rng=1)
        .to_frame()
    )
    first, second = (name for name in frame.columns if name.startswith("answer"))
    frame[second] += 1
    survey = ic.Survey.from_frame(frame, answer=[first, second], treated="treated")
    assert ic.fit(survey.question(1), family="poisson").prevalence["all"] > 0
    with pytest.raises(ic.InputError, match=f"{DOUBT}.*{second}"):
        ic.fit(survey.question(2), family="poisson")


@pytest.mark.parametrize("question", [ic.Poisson(6), ic.Poisson(12), ic.Binomial(3, 0.9)])
def test_counts_that_seldom_reach_zero_are_not_doubted(question):
    design = ic.Design.classic(0.2, question)
    for seed in range(100):
        assert "nobody answered 0" not in repr(ic.diagnose(design.draw(600, rng=seed)))
