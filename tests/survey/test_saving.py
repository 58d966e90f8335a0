"""A saved survey reopens whole, and so do the frames of earlier releases."""

import datetime
import json

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sampled_surveys import jackknife
from support import DATA, SAMPLING, respondents

FRAME = pd.DataFrame(respondents(1, 3000)).assign(second=respondents(2, 3000)["answer"])
FRAME["item"] = np.where(FRAME["treated"], np.where(FRAME.index % 2, "tax", "vote"), "none")
FRAME["region"] = pd.Categorical(FRAME["region"], ["tiny", "south", "north"])
FRAME.loc[:2, "region"], FRAME.loc[100:130, "answer"] = "tiny", np.nan
REPLICATES, REPLICATE_OPTIONS = jackknife(*(FRAME[n].to_numpy() for n in SAMPLING.values()))
FRAME = FRAME.assign(**REPLICATES, capped=FRAME["answer"].clip(upper=2), block=FRAME.index % 3)
ONE_ANSWER = {"answer": "answer", "treated": "treated"}
DESIGNS = {
    "classic": ONE_ANSWER | {"direct": "direct"},
    "shared": ONE_ANSWER | {"shared": True},
    "no control": {"answer": "answer", "shared": True, "where": "treated=1"},
    "capped": {"answer": "capped", "treated": "treated", "top_code": 2},
    "double": {"answer": ["answer", "second"], "treated": "treated", "list_length": (20, 30)},
    "items": ONE_ANSWER
    | {"treated": "item", "treated_value": ["vote", "tax"], "control_value": "none"},
}
SAMPLES = {
    "simple": {},
    "clusters": SAMPLING,
    "replicates": REPLICATE_OPTIONS | {"weights": "weight"},
    "blocks": {"blocks": "block"},
}


def reopened(survey, tmp_path):
    survey.save(tmp_path / "survey.json")
    return ic.Survey.from_file(tmp_path / "survey.json")


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("design", DESIGNS)
def test_every_result_is_identical(design, sample, tmp_path):
    survey = ic.Survey.from_frame(FRAME, population="region", **DESIGNS[design], **SAMPLES[sample])
    again = reopened(survey, tmp_path)
    assert again == survey
    assert ic.analyze(again).to_dict() == ic.analyze(survey).to_dict()
    assert str(ic.analyze(again)) == str(ic.analyze(survey))
    assert again.to_frame().equals(survey.to_frame())
    if design != "no control":
        first, second = (ic.prevalence(s.item("tax") if s.items else s) for s in (survey, again))
        assert first.overall == second.overall


def test_labels_keep_their_types(tmp_path):
    labels = [2, "2 ", 0.5, True, ("a", 1), datetime.date(2024, 1, 31)]
    survey = ic.Survey.shared(dict.fromkeys(labels, (0, 1, 2)))
    assert list(map(repr, reopened(survey, tmp_path).populations)) == list(map(repr, labels))


def test_the_command_needs_no_options(command, tmp_path):
    fieldwork = ic.Fieldwork(cluster_size=10, response_rate=0.8)
    survey = ic.Design.shared((0.1, 0.3), ic.Poisson(2)).draw(2000, fieldwork=fieldwork, rng=1)
    survey.save(path := tmp_path / "survey.json")
    assert command("analyze", path, "--json").data == json.loads(
        json.dumps(ic.analyze(survey).to_dict())
    )
    assert "no options" in command("analyze", path, "--answer", "y", "--treated", "t").err
    assert "no options" in command("regress", path, "--formula", "y ~ 1", "--treated", "t").err


def test_version_1_still_opens():
    """The sample files hold simulated surveys."""
    capped = ic.Survey.from_file(DATA / "saved" / "version_1_capped.json")
    assert (capped.populations, capped.to_dict()["limits"][0]["top_code"]) == (
        ("south", "north"),
        2,
    )
    treatment, control = capped.treatment["north"], capped.control["north"]
    below_the_cap = control.frequencies[:2].sum() / control.size
    assert ic.prevalence(capped)["north"].estimate == approx(
        (treatment.mean - control.mean) / below_the_cap
    )
    saved = json.loads((path := DATA / "saved" / "version_1_clusters.json").read_text())[
        "respondents"
    ]
    answers, weights, group = (np.array(saved[name]) for name in ("answers", "weights", "group"))
    first, second = (np.average(answers[group == g], weights=weights[group == g]) for g in (0, 1))
    survey = ic.Survey.from_file(path)
    assert ic.prevalence(survey)["all"].estimate == approx(first - second)
    assert survey.to_dict()["sampling"] == {"features": ["weights", "strata", "clusters"], "df": 35}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": "other"}, "Survey.save wrote"),
        ({"version": 2}, "upgrade itemcount"),
        ({"design": "triple"}, "damaged"),
        ({"groups": [{"frequencies": [-1, 5]}] * 2}, "not a count"),
        ({"groups": [{"frequencies": [9, 5]}] * 2}, "do not add up"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(change, words, tmp_path):
    saved = json.loads((DATA / "saved" / "version_1_clusters.json").read_text())
    (path := tmp_path / "survey.json").write_text(json.dumps(saved | change))
    with pytest.raises(ic.InputError, match=words):
        ic.Survey.from_file(path)


def test_a_frame_of_frequencies_keeps_the_sampling_design():
    survey = ic.Survey.from_frame(FRAME, **ONE_ANSWER, cluster="psu", direct="direct")
    frame = survey.to_frame(frequency=True)
    assert (len(frame) < 400, frame["frequency"].sum()) == (True, survey.n_total)
    again = ic.Survey.from_frame(frame, **ONE_ANSWER, cluster="cluster", frequency="frequency")
    assert ic.prevalence(again)["all"].table[0] == approx(ic.prevalence(survey)["all"].table[0])
