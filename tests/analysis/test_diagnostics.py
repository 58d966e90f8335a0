"""The diagnostics find what they look for, and otherwise keep their size."""

import re

import itemcount as ic
import numpy as np
import pytest
from scipy import stats
from support import COLUMNS, SAMPLING, monte_carlo, respondents

UNDERDISPERSED = ic.Empirical(ic.Counts.from_table([1, 4, 6, 4, 1]))


@pytest.mark.parametrize(
    ("neutral", "family"),
    [
        (ic.Poisson(2), "poisson"),
        (ic.NegativeBinomial(2, 5), "negbin"),
        (stats.binom(4, 0.5), "binomial"),
        (UNDERDISPERSED, None),
    ],
)
def test_the_family_is_recognised(neutral, family):
    design, rng = ic.Design.classic(0.2, neutral), np.random.default_rng(1)
    result = [ic.diagnose(design.draw(2000, rng=rng)).family[1] for _ in range(300)]
    assert result.count(family) / 300 > 0.99 - monte_carlo(0.99, 300)


@pytest.mark.parametrize("neutral", [ic.Poisson(2), ic.NegativeBinomial(2, 5)], ids=str)
@pytest.mark.parametrize(("prevalence", "size"), [(0, 500), (0.3, 50), (1, 500)])
def test_no_check_exceeds_its_size(neutral, prevalence, size):
    design, rng = (
        ic.Design.classic(prevalence, neutral, treatment_share=2),
        np.random.default_rng(2),
    )
    pvalues = np.array(
        [
            [c.pvalue for c in ic.diagnose(design.draw(3 * size, rng=rng)).checks]
            for _ in range(1500)
        ]
    )
    assert ((pvalues < 0.01).mean(axis=0) < 0.01 + monte_carlo(0.01, 1500)).all()


@pytest.mark.parametrize("sampling", [{}, SAMPLING], ids=["simple", "complex"])
@pytest.mark.parametrize(("shift", "words"), [(-1, "too low"), (2, "too high"), (0, "consistent")])
def test_interference_is_found(sampling, shift, words):
    frame = respondents(3, 6000)
    frame["answer"] = np.maximum(frame["answer"] + shift * frame["treated"], 0)
    check = ic.diagnose(ic.Survey.from_frame(frame, **COLUMNS, **sampling)).checks[0]
    assert (check.name, check.passed) == ("interference", shift == 0)
    assert words in check.verdict


def test_maximum_likelihood_is_seen_to_fail_on_underdispersed_answers():
    result = ic.diagnose(ic.Design.classic(0.2, UNDERDISPERSED).draw(4000, rng=4))
    assert [check.name for check in result.failed] == [
        "family",
        "maximum likelihood against moments",
    ]


def test_a_shared_design_without_a_control_group():
    result = ic.diagnose(ic.Design.shared((0.2, 0.3), ic.NegativeBinomial(2, 6)).draw(4000, rng=5))
    assert dict(result.family) == {1: "negbin", 2: "negbin"}
    assert sum(value for name, value in result.frequencies[0].items() if name[0].isdigit()) == 2000


def test_an_analysis_checks_only_what_its_methods_assume():
    survey = ic.Design.classic(0.2, UNDERDISPERSED).draw(4000, rng=4)
    result = ic.analyze(survey)
    assert [check.name for check in result.diagnostics.checks] == ["interference"]
    assert re.search(r"0 of 1 check failed\n.*\n  interference +population 1 +passed", str(result))
    with pytest.warns(ic.ModelWarning):
        fitted = ic.analyze(survey, family="poisson")
    assert [check.name for check in fitted.diagnostics.failed] == [
        "family",
        "maximum likelihood against moments",
    ]
    assert "Trust the moment estimate" in fitted.diagnostics.failed[1].verdict


def test_the_family_that_was_asked_for_is_the_one_checked():
    survey = ic.Design.classic(0.2, ic.NegativeBinomial(2, 5)).draw(4000, rng=4)
    with pytest.warns(ic.ModelWarning):
        check = ic.analyze(survey, family="poisson").diagnostics.checks[1]
    assert (check.passed, ic.diagnose(survey).checks[1].passed) == (False, True)


def test_the_moments_are_not_trusted_beside_interference():
    rng = np.random.default_rng(6)
    result = ic.diagnose(ic.Survey.classic(rng.poisson(1.5, 2000), rng.poisson(2, 2000)))
    assert {"interference", "maximum likelihood against moments"} <= {c.name for c in result.failed}
    assert "trust" not in str(result).lower()


def test_passed_checks_are_rows_of_a_table_and_failed_ones_also_have_a_sentence():
    frame = respondents(3, 6000)
    frame["answer"] = frame["answer"] + 2 * frame["treated"] * (frame["region"] == "south")
    survey = ic.Survey.from_frame(frame, **COLUMNS)
    for summary in map(str, (ic.analyze(survey), ic.diagnose(survey))):
        assert re.search(r"check +population +result +p-value", summary)
        assert re.search(r"interference +north +passed +\d", summary)
        assert re.search(r"interference +south +FAILED +\d", summary)
        assert "Interference, north" not in summary
        assert "Interference, south (FAILED" in summary
        assert "Check that the groups are not swapped" in " ".join(summary.split())
        assert summary.index("FAILED") < summary.index("Frequencies of the answers")


def test_diagnose_says_which_family_fits():
    survey = ic.Design.classic(0.2, ic.NegativeBinomial(2, 5)).draw(4000, rng=4)
    assert "consistent with the negative binomial" in " ".join(str(ic.diagnose(survey)).split())


def test_a_check_that_could_not_be_made_gives_the_reason():
    summary = str(ic.analyze(ic.Survey.classic([1, 3, 2], [2, 2, 1])))
    assert re.search("interference +population 1 +not tested", summary)
    assert "(not tested): There are too few respondents" in summary


def test_analyze_names_what_it_leaves_out():
    frame = respondents(1)
    frame |= {
        "answer": np.minimum(frame["answer"], 2),
        "arm": frame["treated"] * (1 + frame["psu"] % 2),
    }
    direct = ic.Survey.from_frame(frame, **COLUMNS, direct="direct", top_code=2)
    items = {"treated": "arm", "treated_value": [1, 2], "control_value": 0}
    several = ic.Survey.from_frame(frame, **COLUMNS | items, top_code=2)
    for survey, part in (
        (direct, "The direct question"),
        (several, "The differences between items"),
    ):
        (note,) = ic.analyze(survey).notes
        assert note.startswith(part) and "top_code=" in note
        assert f"Left out\n{part}" in str(ic.analyze(survey))


@pytest.mark.parametrize(
    "call",
    [
        lambda design: ic.compare(design.draw(400, rng=1), estimator="ml"),
        lambda design: ic.analyze(design.draw(400, rng=1), estimator="ml", family="negbin"),
        lambda design: ic.simulate_power(design, 400, estimator="ml"),
        lambda design: ic.sweep(design, 400, method=["corrected", "t"], estimator="ml"),
        lambda design: ic.sweep(design, 400, study="estimates", estimator="ml"),
    ],
)
def test_an_estimator_that_nothing_would_use_is_refused(call):
    with pytest.raises(ic.InputError, match="estimator="):
        call(ic.Design.classic((0.1, 0.2), ic.NegativeBinomial(1, 2)))
