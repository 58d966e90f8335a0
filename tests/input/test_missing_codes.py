"""Missing-value codes: one rule, on every path."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import COLUMNS, EXPORTS, FLAGS, answers_of, monte_carlo, respondents

FRAME = pd.DataFrame(respondents(1))
YEARS = 18 + FRAME.index % 60


def verdict(read):
    """The codes that are named, if any."""
    try:
        read()
    except ic.InputError as error:
        if "top_code=" in str(error):
            return None
        return str(error).partition("missing-value code: ")[2].partition(". ")[0] or str(error)
    return None


def paths(answers):
    """The ways by which the same answers can come in."""
    treated = np.arange(len(answers)) % 2
    frame = pd.DataFrame({"y": answers, "arm": treated})
    wide = {f"y{arm}": np.where(treated == arm, answers, np.nan) for arm in (0, 1)}
    table, names = frame.value_counts().reset_index(), {"answer": "y", "treated": "arm"}
    return [
        lambda: ic.Survey.classic(answers[1::2], answers[::2]),
        lambda: ic.Empirical(answers),
        lambda: ic.Survey.from_frame(frame, **names),
        lambda: ic.Survey.from_frame(frame.astype(str), **names),
        lambda: ic.Survey.from_frame(table, **names, frequency="count"),
        lambda: ic.Survey.from_frame(wide, control_answer="y0", treatment_answer="y1"),
        lambda: ic.regress("y ~ 1", frame, treated="arm"),
    ]


@given(
    seed=st.integers(0, 1000),
    mean=st.sampled_from([1, 3, 20]),
    codes=st.dictionaries(st.sampled_from([7, 8, 9, 77, 88, 99, 500]), st.integers(1, 30)),
)
def test_every_path_gives_one_verdict(seed, mean, codes):
    real = np.random.default_rng(seed).negative_binomial(2, 2 / (2 + mean), 200)
    answers = np.r_[real, np.repeat(list(codes), list(codes.values()))].astype(int)
    assert len(set(map(verdict, paths(answers)))) == 1


@pytest.mark.parametrize(
    ("added", "named"),
    [
        ([88] * 4, "88"),
        ([77, 88, 99], "77, 88, 99"),
        ([9] * 30 + [8], "9"),
        ([8] * 25 + [9] * 30, "8, 9"),
        ([99] * 3 + [60], "99"),
        ([2019, 2020], "2019, 2020"),
        ([8, 9], None),
        ([10] * 60 + [15] * 20 + [20] * 30 + [50] * 5 + [100] * 5, None),
    ],
)
def test_codes_among_poisson_answers(added, named):
    answers = np.r_[np.repeat(range(8), [270, 541, 541, 361, 180, 72, 24, 7]), added]
    assert set(map(verdict, paths(answers))) == {named}


def test_seven_is_a_code_after_a_list_and_not_among_days():
    assert verdict(paths(np.repeat([0, 1, 2, 3, 4, 7], [20, 60, 90, 60, 20, 12]))[0]) == "7"
    assert verdict(paths(np.repeat(range(8), [90, 40, 30, 30, 15, 20, 4, 70]))[0]) is None


@pytest.mark.parametrize("size", [50, 200, 2000])
def test_long_tails_are_seldom_refused(long_tail, size):
    answers, rng, samples = answers_of(long_tail), np.random.default_rng(1), 4000
    assert verdict(lambda: ic.Empirical(answers)) is None
    drawn = rng.choice(answers, (samples, 2, size // 2))
    refused = np.mean([verdict(lambda y=y: ic.Survey.classic(*y)) is not None for y in drawn])
    # The rate is known to be about 1 in 1,000, so this limit is beyond its Monte Carlo error.
    assert refused < 1 / 200 > 1 / 1000 + monte_carlo(1 / 1000, samples)


def test_the_heap_of_nines(command):
    arguments = ["analyze", EXPORTS / "heap_of_nines.csv", *FLAGS[:4]]
    assert "missing-value code: 9." in command(*arguments).err
    printed = command(*arguments, "--missing=9", "--json").data
    assert printed["prevalence"]["all"]["estimate"] == pytest.approx(0.180175, abs=5e-7)


def regress(values, **options):
    return ic.regress("answer ~ x", FRAME.assign(x=values), treated="treated", **options)


def filtered(values, **options):
    return ic.Survey.from_frame(FRAME.assign(x=values), **COLUMNS, where="x>=0", **options)


def grouped(values, **options):
    return ic.Survey.from_frame(FRAME.assign(x=values), **COLUMNS | {"population": "x"}, **options)


@pytest.mark.parametrize("read", [regress, filtered, grouped])
def test_a_code_for_all_columns_is_never_real_in_another(read):
    scale = FRAME.index % 9 + 1
    with pytest.raises(ic.InputError, match=r"'x' holds 9.*could be a real.*missing={'x': \[9\]}"):
        read(scale, missing=9)
    assert read(scale, missing=9, real={"x": 9}).n_total == 2000
    assert read(scale, missing={"answer": 9}).n_total == 2000
    assert read(scale, missing={"*": 9, "X": 9}).n_total == (scale != 9).sum()
    apart = np.where(scale == 9, 9, scale % 3)
    assert read(apart, missing=9).n_total == (scale != 9).sum()


def test_a_code_that_is_meant_for_a_covariate_takes_no_real_answer(made_up_answers):
    frame = FRAME.assign(answer=FRAME.index % 11, x=np.where(FRAME.index < 40, 9, FRAME.index % 3))
    for options, message in [({}, r"missing={'x': \[9\]}"), ({"missing": 9}, "'answer' holds 9")]:
        with pytest.raises(ic.InputError, match=message):
            ic.regress("answer ~ x", frame, treated="treated", **options)
    assert ic.regress("answer ~ x", frame, treated="treated", missing={"x": 9}).n_total == 1960


@pytest.mark.parametrize("read", [regress, filtered])
@pytest.mark.parametrize(
    ("values", "code"),
    [(YEARS, 99), (YEARS, 999), (YEARS, -1), (YEARS % 5, 9), (FRAME["age"], -99)],
)
def test_codes_among_measurements(read, values, code):
    assert verdict(lambda: read(values)) is None
    assert verdict(lambda: read(np.where(FRAME.index < 40, code, values))) == str(code)


@pytest.mark.parametrize(
    "values",
    [
        np.resize([6, 9, 9, 9, 9, 12, 12, 16], 2000),
        np.resize([3, 6, 9], 2000),
        np.resize([-1, 0, 1], 2000),
        np.resize([1, 2, 3, 4, 5, 5, 5, 6, 7, 8, 9], 2000),
        np.r_[YEARS[1:], 99],
        np.r_[np.round(np.exp(FRAME["age"][1:] + 9)), 10**7],
    ],
    ids=["years of school", "months", "effect codes", "a scale", "an old person", "incomes"],
)
def test_measurements_that_only_look_like_codes(values):
    assert regress(values).n_total == 2000


@pytest.mark.parametrize(("option", "column"), [("weights", "weight"), ("cluster", "psu")])
def test_a_declared_code_is_no_weight_or_cluster(option, column):
    frame = FRAME.assign(**{column: np.where(FRAME.index < 9, 999, FRAME[column])})
    with pytest.raises(ic.InputError, match=f"'{column}' holds 999.*declared missing"):
        ic.Survey.from_frame(frame, **COLUMNS, **{option: column}, missing=999)
    frame = FRAME.assign(**{column: FRAME.index % 200 + 1})
    assert ic.Survey.from_frame(frame, **COLUMNS, **{option: column}, missing=99).n_total == 2000


@pytest.mark.parametrize("option", ["missing", "real"])
def test_a_mistyped_column_is_an_error(command, option):
    with pytest.raises(ic.InputError, match="no column 'anwser'; did you mean 'answer'"):
        ic.Survey.from_frame(FRAME, **COLUMNS, **{option: {"anwser": [99]}})
    assert "anwser" in command("analyze", EXPORTS / "clean.csv", *FLAGS, f"--{option}=anwser:9").err


@pytest.mark.parametrize("text", ["Other: no answer", "Don't know, refused", "99:99"])
def test_declared_words_may_hold_a_colon_or_a_comma(command, tmp_path, text):
    frame = FRAME.astype({"answer": object})
    frame.loc[:4, "answer"] = text
    frame.to_csv(path := tmp_path / "survey.csv")
    printed = command("analyze", path, *FLAGS, "--missing", text, "--json").data
    assert printed["survey"]["n_total"] == 1995


@pytest.mark.parametrize(
    ("cells", "where", "kept"),
    [
        (["1.1", "1.10", "1.2", "2"], "x=1.1", 1),
        (["1.1", "1.10", "1.2", "2"], "x!=1.10", 3),
        (["1.1", "1.1", "1.2", "2"], "x!=1.10", 4),
        (["1.9", "1.10", "1.2", "2"], "x!=1.1", 4),
        (["1", "01", "01", "2"], "x=01", 2),
        (["1", "1.0", "1,00", "2"], "x=1", 3),
        (["01", "02", "03", "04"], "x=1", 1),
        (["2,50", "5,00", "7,25", "2,50"], "x!=2.5", 2),
        ([1.1, 1.2, 1.1, 2], "x=1.10", 2),
    ],
)
def test_texts_are_numbers_only_where_that_is_certain(cells, where, kept):
    frame = FRAME.assign(x=cells * 500)
    assert ic.Survey.from_frame(frame, **COLUMNS, where=where).n_total == 500 * kept
