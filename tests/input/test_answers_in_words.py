"""Answers in words, and `recode=`."""

import itemcount as ic
import pandas as pd
import pyreadstat
import pytest
from support import COLUMNS, EXPORTS, FLAGS

FRAME = pd.read_csv(EXPORTS / "clean.csv")
WANTED = ic.Survey.from_frame(FRAME, **COLUMNS)
TOP = int(FRAME["answer"].max())
WORDS = ["None", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight"][: TOP + 1]
ITEMS = [f"{k} item{'s' * (k != 1)}" for k in range(TOP + 1)]


@pytest.fixture(params=["cells", "labels of reversed codes"])
def saved(request, tmp_path):
    def save(texts):
        if request.param == "cells":
            frame = FRAME.assign(answer=[texts[k] for k in FRAME["answer"]])
            frame.to_csv(path := tmp_path / "survey.csv")
            return path
        labels = {"answer": {TOP + 1 - k: text for k, text in enumerate(texts)}}
        frame, path = FRAME.assign(answer=TOP + 1 - FRAME["answer"]), tmp_path / "survey.sav"
        pyreadstat.write_sav(frame, str(path), variable_value_labels=labels)
        return path

    return save


@pytest.mark.parametrize(
    "texts", [ITEMS, ["0 (none)", *ITEMS[1:]], [f"{k}-mal" for k in range(TOP + 1)]]
)
def test_a_text_with_one_number_states_the_count(saved, texts):
    assert ic.Survey.from_file(saved(texts), **COLUMNS) == WANTED


@pytest.mark.parametrize("top", [f"{TOP} oder mehr", f"{TOP} items o más", f"{TOP}-10 items"])
def test_a_top_worded_unlike_the_rest_may_be_a_cap(saved, top):
    path = saved([*ITEMS[:-1], top])
    with pytest.raises(ic.InputError, match=f"'{top}'.*recode="):
        ic.Survey.from_file(path, **COLUMNS)
    assert ic.Survey.from_file(path, **COLUMNS, recode={"answer": {top: TOP}}) == WANTED


def test_words_need_recoding(saved, command):
    path, changes = saved(WORDS), {word: k for k, word in enumerate(WORDS)}
    with pytest.raises(ic.InputError, match="recode=") as caught:
        ic.Survey.from_file(path, **COLUMNS)
    assert "missing=" not in str(caught.value)
    assert ic.Survey.from_file(path, **COLUMNS, recode={"Answer": changes}) == WANTED
    fit = ic.regress("answer ~ region", path, treated="treated", recode={"answer": changes})
    assert fit.adjusted_difference().difference == pytest.approx(-0.275)
    flag = "answer:" + ",".join(f"{word}={k}" for word, k in changes.items())
    printed = command("analyze", path, *FLAGS, "--recode", flag, "--json").data
    assert printed["comparison"]["difference"] == pytest.approx(-0.275)


def test_values_swap_and_blanks_are_counted():
    swapped = FRAME.assign(treated=1 - FRAME["treated"])
    assert ic.Survey.from_frame(swapped, **COLUMNS, recode={"treated": {0: 1, 1: 0}}) == WANTED
    survey_with_blanks = ic.Survey.from_frame(FRAME, **COLUMNS, recode={"answer": {2: None}})
    assert sum(entry.rows for entry in survey_with_blanks.left_out) == (FRAME["answer"] == 2).sum()


@pytest.mark.parametrize(("yes", "no"), [(1, 2), ("Sim", "Não")])
def test_a_direct_question_in_other_codes(yes, no):
    admits = FRAME["id"] % 8 == 0
    frame, options = FRAME.assign(d=admits.map({True: yes, False: no})), COLUMNS | {"direct": "d"}
    with pytest.raises(ic.InputError, match="recode="):
        ic.Survey.from_frame(frame, **options)
    recoded = ic.Survey.from_frame(frame, **options, recode={"d": {yes: 1, no: 0}})
    wanted = ic.Survey.from_frame(FRAME.assign(d=admits), **options)
    assert ic.direct_gap(recoded).to_dict() == ic.direct_gap(wanted).to_dict()


@pytest.mark.parametrize(
    ("recode", "message"),
    [({"anwser": {1: 2}}, "did you mean 'answer'"), ({1: 2}, "old and new"), ("a", "old and new")],
)
def test_a_faulty_recode(recode, message):
    with pytest.raises(ic.InputError, match=message):
        ic.Survey.from_frame(FRAME, **COLUMNS, recode=recode)


def test_codes_without_labels_are_not_trusted_beside_recoded_ones(tmp_path):
    path, labels = tmp_path / "survey.sav", {"answer": {1: "None", 2: "One"}}
    coded = FRAME.assign(answer=FRAME["answer"] + 1)
    pyreadstat.write_sav(coded, str(path), variable_value_labels=labels)
    with pytest.raises(ic.InputError, match=r"holds 3.*recode="):
        ic.Survey.from_file(path, **COLUMNS, recode={"answer": {"None": 0, "One": 1}})


def test_a_number_that_is_both_a_code_and_a_label_is_ambiguous(tmp_path):
    path, labels = tmp_path / "survey.sav", {"treated": {1: "0", 2: "1"}}
    coded = FRAME.assign(treated=FRAME["treated"] + 1)
    pyreadstat.write_sav(coded, str(path), variable_value_labels=labels)
    assert ic.Survey.from_file(path, **COLUMNS) == WANTED
    with pytest.raises(ic.InputError, match="one value's code and another's label"):
        ic.Survey.from_file(path, **COLUMNS, treated_value=1)


@pytest.mark.parametrize("code", ["A{}", "AO0{}", "option_{}", "Option {}", "{}a", "{}_choice"])
def test_choice_codes_are_not_counts(saved, code):
    with pytest.raises(ic.InputError, match="recode="):
        ic.Survey.from_file(saved([code.format(k + 1) for k in range(TOP + 1)]), **COLUMNS)


def test_choice_codes_with_their_meanings():
    frame = pd.read_csv(EXPORTS / "choice_codes.csv")
    for arm, name in enumerate(["short", "long"]):
        frame[name] = frame["answer"].where(frame["treated"] == arm)
    counts = {f"A{k + 1}": k for k in range(5)}
    survey = ic.Survey.from_frame(
        frame,
        control_answer="short",
        treatment_answer="long",
        frequency="people",
        recode={"short": counts | {"A5": None}, "long": counts | {"A6": None}},
    )
    assert ic.prevalence(survey)["all"].estimate == pytest.approx(0.10)
