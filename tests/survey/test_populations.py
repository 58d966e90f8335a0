"""Crossed populations, those that are too small, their average, and their names."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from hard_surveys import urban_clusters
from itemcount._survey.populations import RESULT_COLUMNS
from pytest import approx
from sampled_surveys import jackknife
from support import COLUMNS, SAMPLING, monte_carlo, real_data, respondents

FRAME = pd.DataFrame(respondents(1, 3000)).assign(old=lambda rows: (rows["age"] > 0.5).astype(int))
NAMES = {"answer": "answer", "treated": "treated"}


def numbers(result):
    return result.estimate, result.standard_error, result.df


@pytest.mark.parametrize("sampling", [{}, SAMPLING])
def test_crossed_columns_are_the_subgroups_one_by_one(sampling):
    survey = ic.Survey.from_frame(FRAME, **NAMES, population=["region", "old"], **sampling)
    prevalences = ic.prevalence(survey)
    assert list(prevalences) == ["north, 0", "north, 1", "south, 0", "south, 1"]
    for row in prevalences.table:
        where = {name: [row[name]] for name in ("region", "old")}
        alone = ic.prevalence(ic.Survey.from_frame(FRAME, **NAMES, where=where, **sampling))["all"]
        assert numbers(prevalences[row["region"], row["old"]]) == approx(numbers(alone))
        assert row["estimate"] == approx(alone.estimate)
    compared = ic.compare(survey, population=("south", 1), baseline="north, 1")
    assert str(compared).startswith("(south, old = 1) minus (north, old = 1)")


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
    analysis = ic.analyze(survey)
    table = analysis.prevalence.table
    assert (table["population"], table["note"]) == (["east", "north", "south"], [why, None, None])
    assert table["estimate"][0] is None
    assert table["high"][1:] == approx(ic.prevalence(without).table["high"])
    assert analysis.comparison.pvalue == approx(ic.compare(without).pvalue)
    assert sum(entry.rows for entry in survey.left_out) == len(more)
    assert f"east ({why})" in " ".join(str(analysis).split())
    with pytest.raises(ic.InputError, match=why):
        analysis.prevalence["east"]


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
    prevalences = ic.prevalence(
        ic.Survey.from_frame(FRAME, **NAMES, population="old", weights=weights)
    )
    sizes = FRAME.assign(one=1).groupby("old")[weights or "one"].sum()
    shares = (sizes / sizes.sum()).to_numpy()
    assert prevalences.overall.estimate == approx(shares @ prevalences.table["estimate"])
    known_shares = np.linalg.norm(shares * prevalences.table["standard_error"]) ** 2
    deviations = (np.array(prevalences.table["estimate"]) - prevalences.overall.estimate)[
        FRAME["old"] * 1
    ]
    w = FRAME[weights] if weights else np.ones(len(FRAME))
    of_shares = ((w * deviations / w.sum()) ** 2).sum()
    # With weights the two parts are slightly correlated.
    assert prevalences.overall.standard_error**2 == approx(known_shares + of_shares, rel=2e-3)


def test_overall_counts_a_shared_control_group_once():
    survey = ic.Design.shared((0.1, 0.3), ic.Poisson(2), control_share=1).draw(900, rng=1)
    first, second, control = np.array(survey.groups["variance"]) / 300
    of_shares = ic.compare(survey).difference ** 2 / 4 / 899
    assert ic.prevalence(survey).overall.standard_error ** 2 == approx(
        (first + second) / 4 + control + of_shares
    )


@pytest.mark.parametrize("population", ["urban", "district"])
def test_overall_covers_everyones_prevalence_in_a_cluster_sample(population):
    rng, count, hits = np.random.default_rng(1), 600, 0
    for _ in range(count):
        frame, truth = urban_clusters(rng, 40, small=True)
        columns = {"answer": "y", "treated": "arm", "cluster": "cluster"}
        survey = ic.Survey.from_frame(frame, **columns, population=population)
        low, high = ic.prevalence(survey).overall.confidence_interval()
        hits += low <= truth <= high
    assert hits / count == approx(0.95, abs=monte_carlo(0.95, count))


def with_a_small_subgroup(**changes):
    """Three populations, of which "tiny" has ten people, changed as given."""
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(respondents(2, 3000)).assign(block=rng.integers(2, size=3000))
    frame["item"] = np.where(frame["treated"], rng.choice(["tax", "vote"], 3000), "none")
    tiny = frame[:10].assign(region="tiny", treated=[0, 1] * 5, psu=range(10), block=0, direct=0)
    return pd.concat([frame, tiny.assign(**changes)], ignore_index=True)


@pytest.mark.parametrize(
    ("changes", "options", "why"),
    [
        ({"block": [0, 1] + [0] * 8}, {"blocks": "block"}, "block 1 has nobody in the control"),
        ({"answer": 3}, {"top_code": 3}, "everyone in the control group is at the cap"),
        ({"psu": 0, "stratum": 0}, {"replicates": True}, "lies in a single cluster"),
    ],
)
def test_a_small_subgroup_does_not_stop_the_others(changes, options, why):
    frame = with_a_small_subgroup(**changes)
    frame["answer"] = frame["answer"].clip(upper=options.get("top_code"))
    if "replicates" in options:
        frame["psu"] %= 8
        replicates, options = jackknife(
            *(frame[n].to_numpy() for n in ("weight", "stratum", "psu"))
        )
        frame, options = frame.assign(**replicates), options | {"weights": "weight"}
    survey = ic.Survey.from_frame(frame, **COLUMNS, **options)
    analysis = ic.analyze(survey)
    assert survey.populations == ("north", "south")
    assert why in analysis.prevalence.table["note"][2]
    assert np.isfinite(analysis.prevalence.overall.standard_error)
    with pytest.raises(ic.InputError, match=f"too small to estimate: .*{why}"):
        ic.compare(survey, population="TINY")


@pytest.mark.parametrize("function", [ic.direct_gap, ic.combined])
def test_a_subgroup_without_direct_answers_lacks_only_that_part(function):
    survey = ic.Survey.from_frame(with_a_small_subgroup(direct=np.nan), **COLUMNS, direct="direct")
    result = function(survey)
    assert "tiny" in ic.prevalence(survey)
    assert [note is None for note in result.table["note"]] == [True, True, False]
    assert "direct question" in str(ic.analyze(survey, combined=True))
    with pytest.raises(ic.InputError, match="answered the direct question"):
        getattr(result, "gap", result)["tiny"]


@pytest.mark.parametrize("sampling", [{}, {"weights": "weight"}])
def test_a_subgroup_that_lacks_one_item_has_the_others(sampling):
    frame = with_a_small_subgroup(item=["none", "tax"] * 5, answer=[0, 1, 1, 2, 0] * 2)
    items = {"treated": "item", "treated_value": ["tax", "vote"], "control_value": "none"}
    survey = ic.Survey.from_frame(frame, answer="answer", population="region", **items, **sampling)
    analysis = ic.analyze(survey)
    assert list(analysis.prevalence["tax"]) == ["north", "south", "tiny"]
    assert analysis.item_comparisons.table["population"] == [None, "north", "south"]
    assert "too small to estimate vote: tiny" in " ".join(str(analysis).split())
    assert analysis.to_dict()["prevalence"]["vote"].keys() == {"north", "south"}
    with pytest.raises(ic.InputError, match="too small to estimate"):
        analysis.prevalence["vote", "tiny"]
    with pytest.raises(ic.InputError, match="too small to estimate"):
        ic.compare_items(survey, population="tiny")


@pytest.mark.parametrize("small", [[], [1]])
def test_arrays_go_on_without_a_small_population(small):
    groups = {"a": [0, 1, 2, 1], "b": [1, 1, 3, 0]}
    survey = ic.Survey.classic(groups | {"c": small}, groups | {"c": [0, 2]})
    assert (survey.populations, list(survey.not_estimated)) == (("a", "b"), ["c"])
    assert sum(entry.rows for entry in survey.left_out) == 2 + len(small)
    family = dict.fromkeys("abc", "poisson")
    with pytest.raises(ic.InputError, match="too small to estimate"):
        ic.fit(survey, family=family).confidence_interval("c")


@pytest.mark.parametrize("name", ["item", "result", "estimate", "baseline", "note"])
def test_a_users_column_overwrites_none_of_a_tables_own(name):
    frame = with_a_small_subgroup()[:3000].rename(columns={"item": "arm"})
    frame[name], frame[f"population_{name}"] = frame["block"], 7
    items = {"treated": "arm", "treated_value": ["tax", "vote"], "control_value": "none"}
    columns = ["region", name, f"population_{name}"]
    analysis = ic.analyze(ic.Survey.from_frame(frame, answer="answer", population=columns, **items))
    table = analysis.prevalence.table
    assert (set(table["item"]), set(table[f"population_{name}"])) == ({"tax", "vote"}, {7})
    assert set(table[f"population_{name}_"]) == {0, 1}
    assert set(analysis.table["result"]) == set(analysis.tables)


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
def test_the_names_of_all_the_results_columns_are_reserved():
    frame = respondents(1) | {"second": respondents(2)["answer"]}
    double = ic.Survey.from_frame(
        frame, **COLUMNS | {"answer": ["answer", "second"]}, direct="direct"
    )
    listed = ic.Design.classic((0.1, 0.2, 0.3), ic.Binomial(3, 0.5)).draw(3000, rng=1)
    for analysis in (ic.analyze(double, combined=True), ic.analyze(listed, family="binomial")):
        assert set(analysis.table.columns) <= RESULT_COLUMNS


def test_a_tuple_names_a_crossed_population_everywhere():
    keys = [(region, old) for region in ("north", "south") for old in (0, 1)]
    survey = ic.Survey.from_frame(
        FRAME, **NAMES, population=["region", "old"], top_code=dict.fromkeys(keys, 50)
    )
    fit = ic.fit(survey, family=dict.fromkeys(keys, "poisson"))
    assert fit.confidence_interval(keys[1]) == fit.confidence_interval("north, 1")
    assert ic.compare(survey, population=keys[3]).population == "south, 1"
    assert keys[2] in ic.bounds(survey) and keys[2] in survey.treatment


def test_labels_of_mixed_types_become_an_arrow_table():
    survey = ic.Survey.shared({1: [0, 1], "b": [1, 2]})
    assert survey.to_frame("pyarrow")["population"].to_pylist() == ["1", "1", "b", "b"]


@pytest.mark.parametrize(("kind", "value"), [(int, "1"), (bool, "True")])
def test_outputs_name_the_column(kind, value):
    frame = FRAME.assign(
        old=FRAME["old"].astype(kind), answer=FRAME["answer"].where(FRAME.index > 9)
    )
    analysis = ic.analyze(ic.Survey.from_frame(frame, **NAMES, population="old"), family="poisson")
    text = " ".join(str(analysis).split())
    for part in (
        f"old = {value} minus old =",
        f"interference old = {value}",
        f"in old = {value} ",
        "old estimate",
    ):
        assert part in text
    assert f"population {value}" not in text
    assert analysis.prevalence.table["old"] == [kind(0), kind(1)]
    adjusted = ic.regress("answer ~ old", frame, treated="treated").adjusted_difference()
    assert "old = 1 minus old = 0" in str(adjusted)
    assert analysis.prevalence.plot().get_yticklabels()[1].get_text() == f"old = {value}"
