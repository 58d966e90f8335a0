"""Surveys from data frames, and back."""

import itemcount as ic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from support import COLUMNS, SAMPLING, respondents

MAKERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": lambda columns: pl.DataFrame(columns, strict=False),
    "lazy": lambda columns: pl.LazyFrame(columns, strict=False),
    "arrow": pa.table,
}
SMALL = {
    "answer": [0, 1, 1, 3, 2, 2, 0, 4],
    "treated": [0, 0, 1, 1] * 2,
    "region": ["south"] * 4 + ["north"] * 4,
}
WANTED = ic.Survey.classic({"north": [0, 4], "south": [1, 3]}, {"north": [2, 2], "south": [0, 1]})


@pytest.fixture(params=MAKERS)
def read(request):
    return lambda columns, **options: ic.Survey.from_frame(
        MAKERS[request.param](columns), **COLUMNS | options
    )


def plus(**cells):
    """The small survey with more rows."""
    count = len(next(iter(cells.values())))
    usual = {"answer": 1, "treated": 1, "region": "north"}
    return {name: [*SMALL[name], *cells.get(name, [usual[name]] * count)] for name in SMALL}


@pytest.mark.parametrize(
    "labels",
    [
        (0, 1),
        (False, True),
        (0.0, 1.0),
        ("Control", " TREATMENT"),
        ("no", "yes"),
        ("FALSE", "TRUE"),
    ],
)
def test_group_labels(read, labels):
    assert read(SMALL | {"treated": [labels[arm] for arm in SMALL["treated"]]}) == WANTED


def test_groups_that_are_not_obvious_must_be_named(read):
    coded = SMALL | {"treated": [2 - arm for arm in SMALL["treated"]]}
    with pytest.raises(ic.InputError, match=r"holds 1, 2\. Say which"):
        read(coded)
    assert read(coded, treated_value=1) == read(coded, control_value="2") == WANTED
    assert read(SMALL, treated_value=0).treatment == WANTED.control


def test_two_of_several_groups(read):
    survey = read(plus(treated=[2, 2], answer=[-5, 99]), treated_value=1, control_value=0)
    assert (survey.treatment, survey.control) == (WANTED.treatment, WANTED.control)
    assert survey.left_out == (("north", None, "another group", 2),)


def test_one_column_for_each_group(read):
    pairs = list(zip(SMALL["answer"], SMALL["treated"], strict=True))
    columns = {"region": SMALL["region"]} | {
        f"q{arm}": [y if group == arm else None for y, group in pairs] for arm in (0, 1)
    }
    names = {"answer": None, "treated": None, "control_answer": "q0", "treatment_answer": "Q1"}
    assert read(columns, **names) == WANTED
    with pytest.raises(ic.InputError, match="one group only"):
        read(columns | {"q0": [1] * 8}, **names)


def test_blanks_are_counted_by_group_and_shown_everywhere(read):
    survey = read(
        plus(
            answer=[None, None, 1, 1],
            treated=[1, 0, None, 1],
            region=["north", "south", "north", None],
        )
    )
    assert survey.treatment == WANTED.treatment
    assert set(survey.left_out) == {
        ("north", "treatment", "no answer", 1),
        ("south", "control", "no answer", 1),
        ("north", None, "no group", 1),
        (None, "treatment", "no population", 1),
    }
    for analyse in (
        ic.compare,
        ic.prevalence,
        ic.homogeneity,
        ic.pairwise,
        ic.diagnose,
        ic.analyze,
    ):
        assert "4 rows left out" in str(analyse(survey))


def test_populations_are_sorted_or_follow_their_categories():
    def order(region, make=dict):
        return ic.Survey.from_frame(make(SMALL | {"region": region}), **COLUMNS).populations

    labels = SMALL["region"]
    assert order([10] * 4 + [9] * 4) == (9, 10)
    assert order(["B", "b ", "b", "b"] + ["a"] * 4) == ("a", "b")
    assert order(pd.Categorical(labels, ["south", "east", "north"]), pd.DataFrame) == (
        "south",
        "north",
    )
    assert order(pl.Series(labels, dtype=pl.Enum(["south", "north"])), pl.DataFrame) == (
        "south",
        "north",
    )
    assert order(pl.Series(labels, dtype=pl.Categorical), pl.DataFrame) == ("north", "south")
    assert order(pa.array(labels).dictionary_encode(), pa.table) == ("north", "south")


@pytest.mark.parametrize("code", [-1, -99, 77, 88, 97, 99, 998, 9999, 2019, 999_999])
def test_a_missing_code_is_refused_until_it_is_declared(read, code):
    with pytest.raises(ic.InputError, match=f"missing-value code: {code}"):
        read(plus(answer=[code]))
    assert read(plus(answer=[code]), missing=[code]).treatment == WANTED.treatment
    if 0 < code < 10**5:
        assert read(plus(answer=[code]), real=code).treatment["north"].frequencies[code] == 1


def test_na_among_region_codes_is_ambiguous():
    columns = SMALL | {"region": ["EU"] * 4 + ["NA"] * 4}
    with pytest.raises(ic.InputError, match="'NA'"):
        ic.Survey.from_frame(columns, **COLUMNS)
    assert ic.Survey.from_frame(columns, **COLUMNS, real="NA").populations == ("EU", "NA")
    assert ic.Survey.from_frame(columns, **COLUMNS, missing="NA").populations == ("EU",)


def test_frequencies_count_as_respondents(read):
    times = [3, 1, 2, 0, 1, 1, 5, 1]
    repeated = {
        name: np.repeat(values, times).tolist()
        for name, values in (SMALL | {"weight": range(1, 9)}).items()
    }
    counted = SMALL | {"n": times, "weight": list(range(1, 9))}
    assert read(counted, frequency="n") == read(repeated)
    assert ic.compare(read(counted, frequency="n", weights="weight")).pvalue == approx(
        ic.compare(read(repeated, weights="weight")).pvalue
    )


def test_filters(read):
    columns = plus(region=["east", "east"]) | {"age": [30] * 8 + [12, None]}
    for where in (
        "age>=18",
        ["region!=East"],
        {"region": ["north", "south"]},
        "region=north,south",
    ):
        assert read(columns, where=where).treatment == WANTED.treatment
    with pytest.raises(ic.InputError, match="'nrth' is not in"):
        read(columns, where="region=nrth")


def test_the_shared_design_is_never_inferred(read):
    treated = {name: values[2:4] + values[6:] for name, values in SMALL.items()}
    with pytest.raises(ic.InputError, match=r"control group of 'north' is empty.*shared=True"):
        read(treated)
    assert (
        read(treated, shared=True)
        == read(treated, shared=True, treated=None)
        == ic.Survey.shared(WANTED.treatment)
    )
    assert read(SMALL, shared=True) == ic.Survey.shared(WANTED.treatment, [0, 1, 2, 2])


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("shared", [False, True])
def test_a_survey_turns_back_into_a_frame(library, shared):
    design = (ic.Design.shared if shared else ic.Design.classic)(
        {"z": 0.1, "a": 0.3}, ic.Poisson(2), control_share=1
    )
    survey, names = (
        design.draw(500, rng=1),
        COLUMNS | {"population": "population", "shared": shared},
    )
    assert ic.Survey.from_frame(survey.to_frame(library), **names) == survey
    assert (
        ic.Survey.from_frame(
            survey.to_frame(library, frequency=True), frequency="frequency", **names
        )
        == survey
    )
    weighted = ic.Survey.from_frame(
        respondents(1), **COLUMNS, **SAMPLING, where="psu>0", shared=shared
    )
    again = ic.Survey.from_frame(
        weighted.to_frame(library), **names, **SAMPLING | {"cluster": "cluster"}
    )
    assert (ic.compare(again).pvalue, ic.compare(again, method="t").df) == approx(
        (ic.compare(weighted).pvalue, 35 - 5)
    )


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"answer": np.r_[99, np.random.default_rng(1).poisson(20, 1999)]}, 99),
        ({"answer": np.r_[[9] * 40, np.arange(1960) % 5]}, 9),
        ({"region": np.r_[[-9] * 40, np.arange(1960) % 2]}, -9),
        ({"region": np.r_[[-1] * 40, np.arange(1960) % 2 + 1]}, -1),
    ],
)
def test_less_obvious_codes(change, code, made_up_answers):
    with pytest.raises(ic.InputError, match=f"missing-value code: {code}"):
        ic.Survey.from_frame(respondents(1) | change, **COLUMNS)
    assert ic.Survey.from_frame(respondents(1) | change, **COLUMNS, missing=code).left_out


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(SMALL).astype(object),
        pd.concat([pd.DataFrame(SMALL), pd.DataFrame([[1, 2]] * 8, columns=["x", "x"])], axis=1),
        pa.RecordBatch.from_pydict(SMALL),
        {name: pa.array(values) for name, values in SMALL.items()},
        {name: pl.Series(values) for name, values in SMALL.items()},
    ],
    ids=["objects", "repeated names", "record batch", "Arrow arrays", "Polars series"],
)
def test_less_usual_frames(frame):
    assert ic.Survey.from_frame(frame, **COLUMNS) == WANTED


def test_a_column_of_blanks_or_of_lists(read):
    with pytest.raises(ic.InputError, match="no row is left"):
        read(SMALL | {"region": [None] * 8})
    with pytest.raises(ic.InputError, match="one number or word"):
        read(SMALL | {"region": [[1]] * 8})


def test_series_are_paired_only_under_one_index():
    frame = pd.DataFrame(SMALL, index=list("abcdefgh"))
    assert ic.Survey.from_frame(dict(frame) | {"region": SMALL["region"]}, **COLUMNS) == WANTED
    shuffled = dict(frame) | {"answer": frame["answer"].sort_values()}
    with pytest.raises(ic.InputError, match="different indexes"):
        ic.Survey.from_frame(shuffled, **COLUMNS)
    assert ic.Survey.from_frame(pd.DataFrame(shuffled), **COLUMNS) == WANTED


def test_a_filter_may_exclude_what_is_not_there():
    frame = SMALL | {"status": ["live"] * 8}
    assert ic.Survey.from_frame(frame, **COLUMNS, where="status!=test") == WANTED


def test_a_mistyped_population_is_not_steered_to_the_shared_design():
    frame = pd.DataFrame(SMALL)
    frame.loc[len(frame)] = {"answer": 1, "treated": 1, "region": "nroth"}
    said = " ".join(str(ic.Survey.from_frame(frame, **COLUMNS)).split())
    assert "nroth (the" in said
    assert "mistyped" in said
    assert "shared=" not in said


def test_a_missing_code_is_never_filtered_as_a_real_value():
    frame = pd.DataFrame(respondents(1)).assign(years=lambda rows: 18 + rows.index % 60)
    options = COLUMNS | {"where": "years>=50"}
    frame.loc[::9, "years"] = 999
    wanted = frame["years"].between(50, 100).sum()
    with pytest.raises(ic.InputError, match=r"'years'.*missing-value code: 999"):
        ic.Survey.from_frame(frame, **options)
    for missing in ([999], {"years": [999]}):
        assert ic.Survey.from_frame(frame, **options, missing=missing).n_total == wanted
    assert ic.Survey.from_frame(frame, **options, real=999).n_total == (frame["years"] >= 50).sum()
    with pytest.raises(ic.InputError, match="holds 77, which is declared missing for all columns"):
        ic.Survey.from_frame(frame, **options, missing=[77, 999])
    named = {"answer": [77], "years": [999]}
    assert ic.Survey.from_frame(frame, **options, missing=named).n_total == wanted


def test_groups_that_are_all_blank(read):
    with pytest.raises(ic.InputError, match="no row is left"):
        read(SMALL | {"treated": [None] * 8})


@pytest.mark.parametrize(
    "role", ["blocks", "weights", "strata", "cluster", "frequency", "population"]
)
@pytest.mark.parametrize("column", ["Answer", "treated"])
def test_the_answers_and_the_groups_have_no_second_role(role, column):
    with pytest.raises(ic.InputError, match="cannot have another role"):
        ic.Survey.from_frame(respondents(1), **COLUMNS | {role: column})
