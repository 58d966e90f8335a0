"""A direct question that a separate group was asked."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import COLUMNS, SAMPLING, respondents

ALL = pd.DataFrame(respondents(3, 3000))
ASKED = ALL.index % 3 == 0
FRAME = ALL.assign(answer=ALL["answer"].mask(ASKED), direct=ALL["direct"].where(ASKED))
LAYOUTS = {
    "no group": (FRAME.assign(treated=FRAME["treated"].mask(ASKED)), {}),
    "among the untreated": (FRAME.assign(treated=FRAME["treated"].mask(ASKED, 0)), {}),
    "a third label": (
        FRAME.assign(treated=FRAME["treated"].mask(ASKED, 2)),
        {"treated_value": 1, "control_value": 0},
    ),
    "a column each": (
        FRAME.assign(**{f"q{k}": FRAME["answer"].where(FRAME["treated"] == k) for k in (0, 1)}),
        {"answer": None, "treated": None, "control_answer": "q0", "treatment_answer": "q1"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_gap_is_between_independent_estimates(layout):
    frame, options = LAYOUTS[layout]
    survey = ic.Survey.from_frame(frame, **COLUMNS | options, direct="direct")
    indirect = ic.prevalence(ic.Survey.from_frame(ALL[~ASKED], **COLUMNS))["south"]
    said = ALL["direct"][ASKED & (ALL["region"] == "south")]
    result = ic.direct_gap(survey)
    assert result.direct["south"] == approx(said.mean())
    assert result.gap["south"].estimate == approx(indirect.estimate - said.mean())
    error = np.hypot(indirect.standard_error, said.sem())
    assert result.gap["south"].standard_error == approx(error, rel=2e-3)
    assert survey.n_total + sum(entry.rows for entry in survey.left_out) == len(frame)
    assert {entry.reason for entry in survey.left_out} == {"direct question only"}


@pytest.mark.parametrize("design", [SAMPLING, {"blocks": "stratum"}])
def test_under_a_sampling_design(design):
    frame = LAYOUTS["no group"][0]
    survey = ic.Survey.from_frame(frame, **COLUMNS, **design, direct="direct")
    south = frame[frame["region"] == "south"]
    asked = south.dropna(subset="direct")
    if "blocks" in design:
        shares = asked.groupby("stratum")["direct"].mean()
        wanted = np.average(shares, weights=south.groupby("stratum").size())
    else:
        wanted = np.average(asked["direct"], weights=asked["weight"])
    assert ic.direct_gap(survey).direct["south"] == approx(wanted)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_the_separate_group_is_stored(library):
    survey = ic.Survey.from_frame(LAYOUTS["no group"][0], **COLUMNS, direct="direct")
    names = COLUMNS | {"population": "population", "direct": "direct"}
    again = ic.Survey.from_frame(survey.to_frame(library), **names)
    assert ic.direct_gap(again).to_dict() == ic.direct_gap(survey).to_dict()
