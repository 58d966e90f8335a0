"""Crossed populations, those that are too small, their average, and their names."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import SAMPLING, real_data, respondents

FRAME = pd.DataFrame(respondents(1, 3000)).assign(old=lambda rows: (rows["age"] > 0.5).astype(int))
NAMES = {"answer": "answer", "treated": "treated"}


def numbers(found):
    return found.estimate, found.standard_error, found.df


@pytest.mark.parametrize("sampling", [{}, SAMPLING])
def test_crossed_columns_are_the_subgroups_one_by_one(sampling):
    survey = ic.Survey.from_frame(FRAME, **NAMES, population=["region", "old"], **sampling)
    found = ic.prevalence(survey)
    assert list(found) == ["north, 0", "north, 1", "south, 0", "south, 1"]
    for row in found.table:
        where = {name: [row[name]] for name in ("region", "old")}
        alone = ic.prevalence(ic.Survey.from_frame(FRAME, **NAMES, where=where, **sampling))["all"]
        assert numbers(found[row["region"], row["old"]]) == approx(numbers(alone))
        assert row["estimate"] == approx(alone.estimate)
    compared = ic.compare(survey, population=("south", 1), baseline="north, 1")
    assert str(compared).startswith("south, old = 1 less north, old = 1")


def test_a_blank_in_any_crossed_column_is_counted():
    frame = FRAME.assign(old=FRAME["old"].where(FRAME.index >= 7))
    survey = ic.Survey.from_frame(frame, **NAMES, population=["region", "old"])
    assert survey.n_total == 3000 - sum(entry.rows for entry in survey.left_out) == 2993


def test_crossed_labels_must_be_distinct():
    frame = FRAME.assign(
        a=np.where(FRAME["old"], "x, y", "x"), b=np.where(FRAME["old"], "z", "y, z")
    )
    with pytest.raises(ic.InputError, match="would have one name"):
        ic.Survey.from_frame(frame, **NAMES, population=["a", "b"])


@pytest.mark.parametrize(
    ("extra", "options", "why"),
    [
        ({"treated": [1, 1, 1], "answer": [0, 1, 2]}, {}, "the control group has 0 respondents"),
        (
            {"treated": [1, 0, 0], "answer": [0, 1, 2]},
            SAMPLING,
            "the treatment group has 1 respondent",
        ),
        ({"treated": [1, 1, 0, 0], "answer": [2, 2, 1, 1]}, {}, "its few answers do not vary"),
        (
            {"treated": [1, 1, 0, 0], "answer": [0, 2, 1, 3]},
            SAMPLING,
            "the treatment group lies in a single cluster",
        ),
    ],
)
def test_a_small_subgroup_gets_a_row_that_says_why(extra, options, why):
    more = pd.DataFrame(extra).assign(region="east", weight=1.0, stratum=0, psu=0)
    survey, without = (
        ic.Survey.from_frame(frame, **NAMES, population="region", **options)
        for frame in (pd.concat([FRAME, more], ignore_index=True), FRAME)
    )
    found = ic.analyze(survey)
    table = found.prevalence.table
    assert (table["population"], table["note"]) == (["east", "north", "south"], [why, None, None])
    assert table["estimate"][0] is None
    assert table["high"][1:] == approx(ic.prevalence(without).table["high"])
    assert found.comparison.pvalue == approx(ic.compare(without).pvalue)
    assert sum(entry.rows for entry in survey.left_out) == len(more)
    assert f"east ({why})" in " ".join(str(found).split())
    with pytest.raises(ic.InputError, match=why):
        found.prevalence["east"]


def test_limits_by_population_may_name_a_small_one():
    frame = pd.concat([FRAME, FRAME[:1].assign(region="east")], ignore_index=True)
    caps = {"east": 30, "north": 20, "south": 25}
    survey = ic.Survey.from_frame(frame, **NAMES, population="region", top_code=caps)
    assert [limits["top_code"] for limits in survey.to_dict()["limits"]] == [20, 25]


def test_race_by_state(command):
    path = real_data("race.csv")
    done = command(
        "analyze", path, "--answer", "y", "--treated", "treat", "--population", "state", "--json"
    )
    survey = done.data["survey"]
    assert survey["not_estimated"]
    assert (
        len(done.data["prevalence"]) + len(survey["not_estimated"])
        == pd.read_csv(path)["state"].nunique()
    )


@pytest.mark.parametrize("weights", [None, "weight"])
def test_overall_is_the_average_by_size_or_weight(weights):
    found = ic.prevalence(ic.Survey.from_frame(FRAME, **NAMES, population="old", weights=weights))
    sizes = FRAME.assign(one=1).groupby("old")[weights or "one"].sum()
    shares = (sizes / sizes.sum()).to_numpy()
    assert found.overall.estimate == approx(shares @ found.table["estimate"])
    assert found.overall.standard_error == approx(
        np.linalg.norm(shares * found.table["standard_error"])
    )


def test_overall_counts_a_shared_control_group_once():
    survey = ic.Design.shared((0.1, 0.3), ic.Poisson(2), control_share=1).draw(900, rng=1)
    first, second, control = np.array(survey.groups["variance"]) / 300
    assert ic.prevalence(survey).overall.standard_error ** 2 == approx(
        (first + second) / 4 + control
    )


@pytest.mark.parametrize(("kind", "value"), [(int, "1"), (bool, "True")])
def test_outputs_name_the_column(kind, value):
    frame = FRAME.assign(
        old=FRAME["old"].astype(kind), answer=FRAME["answer"].where(FRAME.index > 9)
    )
    found = ic.analyze(ic.Survey.from_frame(frame, **NAMES, population="old"), family="poisson")
    text = " ".join(str(found).split())
    for part in (
        f"old = {value} less old =",
        f"Interference, old = {value}",
        f"in old = {value} ",
        "old estimate",
    ):
        assert part in text
    assert f"population {value}" not in text
    assert found.prevalence.table["old"] == [kind(0), kind(1)]
    adjusted = ic.regress("answer ~ old", frame, treated="treated").adjusted_difference()
    assert "old = 1 less old = 0" in str(adjusted)
    assert found.prevalence.plot().get_yticklabels()[1].get_text() == f"old = {value}"
