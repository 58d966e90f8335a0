"""Non-response is compared between the groups."""

import re

import itemcount as ic
import numpy as np
import pytest
from hard_surveys import coin
from support import monte_carlo

COLUMNS = {"answer": "y", "treated": "arm"}


def yeses_skip(rng, size=3000):
    arm, yes = coin(rng, 0.5, size), coin(rng, 0.25, size)
    skips = arm * yes * coin(rng, 0.3, size) | coin(rng, 0.02, size)
    return {"arm": arm, "y": np.where(skips, np.nan, rng.binomial(4, 0.4, size) + arm * yes)}


def check_of(survey):
    (check,) = (check for check in ic.analyze(survey).diagnostics.checks if "resp" in check.name)
    return check


def test_a_failure_leads_the_report_with_a_range_that_covers():
    rng, count, hits = np.random.default_rng(1), 300, 0
    for _ in range(count):
        check = check_of(survey := ic.Survey.from_frame(yeses_skip(rng), **COLUMNS))
        assert not check.passed
        low, high = map(float, re.search(r"is (\S+) to (\S+)\.$", check.verdict).groups())
        hits += low <= 0.25 <= high
    assert hits / count > 0.95 - monte_carlo(0.95, count)
    analysis = ic.analyze(survey)
    assert str(analysis).startswith("Take care\nNon-response")
    assert '</h1>\n<p class="finding">Non-response' in analysis.to_html()


def test_every_path_says_so():
    frame = yeses_skip(np.random.default_rng(2))
    apart = {
        name: np.where(frame["arm"] == arm, np.nan_to_num(frame["y"], nan=99), np.nan)
        for arm, name in enumerate("ct")
    }
    double = frame | {"b": np.random.default_rng(3).poisson(2, 3000)}
    results = [
        ic.prevalence(ic.Survey.from_frame(frame, **COLUMNS)),
        ic.prevalence(
            ic.Survey.from_frame(apart, control_answer="c", treatment_answer="t", missing=99)
        ),
        ic.prevalence(ic.Survey.from_frame(double, answer=["y", "b"], treated="arm")),
        ic.regress("y ~ 1", frame, treated="arm"),
    ]
    for result in results:
        assert "how often they skipped the question" in " ".join(str(result).split())


@pytest.mark.parametrize("design", ["blocks", "cluster"])
def test_the_check_keeps_its_size_where_response_differs_by_place(design):
    """Blocks differ in the share treated too, and clusters are assigned whole."""
    rng, count, failed = np.random.default_rng(4), 400, 0
    place = np.repeat(np.arange(40), 50)
    for _ in range(count):
        skipping = rng.beta(2, 8, 40)
        arm = coin(rng, 0.35 + skipping[place] / 2, 2000) if design == "blocks" else place % 2
        y = np.where(coin(rng, skipping[place], 2000), np.nan, rng.poisson(2, 2000))
        frame = {"y": y, "arm": arm, "place": place}
        failed += not check_of(ic.Survey.from_frame(frame, **COLUMNS, **{design: "place"})).passed
    assert failed / count < 0.01 + monte_carlo(0.01, count)
