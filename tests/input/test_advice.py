"""The advice in a refusal, applied as it stands, gets the user further."""

import ast
import pickle
import re
import shlex

import itemcount as ic
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pytest import approx
from support import COLUMNS, EXPORTS, FLAGS

FRAME = pd.read_csv(EXPORTS / "clean.csv")
WORDS = ["None", "One", "Two", "Three", "Four", "Five", "Six"]
MEANINGS = {word: k for k, word in enumerate(WORDS)} | {"Sim": 1, "Não": 0}
MEANINGS |= {f"{k} ({word})": k for k, word in enumerate(["zero", *map(str.lower, WORDS[1:])])}
ADMITS = FRAME["id"] % 8 == 0


def refusal(data, **options):
    with pytest.raises(ic.InputError) as caught:
        ic.Survey.from_frame(data, **options)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    return str(caught.value)


def advised(message, option):
    """The option as the message gives it for Python, and as its flags."""
    value, flags = re.search(rf"{option}=([\[{{].*?) \((--.*?)\)(?:\.|$)", message).groups()
    value = ast.literal_eval(value)
    if option == "recode":
        for changes in value.values():
            for old in [old for old, new in changes.items() if new is ...]:
                changes[old] = MEANINGS[old]
                flags = flags.replace(f"{old}=...", f"{old}={MEANINGS[old]}")
    return {option: value}, shlex.split(flags)


def with_answers(*texts):
    return FRAME.assign(answer=[*texts, *FRAME["answer"][len(texts) :]])


def with_direct(yes, no):
    return FRAME.assign(admits=np.where(ADMITS, yes, no))


CASES = {
    "sentences": ("direct_sentences.sav", {"direct": "admits"}, "recode", 160),
    "1 and 2": ("direct_coded_1_2.csv", {"direct": "admits"}, "recode", 160),
    "another language": (with_direct("Sim", "Não"), {"direct": "admits"}, "recode", 160),
    "signs": (with_direct("Yes = I did", "No, I didn't"), {"direct": "admits"}, "recode", 160),
    "word labels": ("word_labels.sav", {}, "recode", 160),
    "number and word": ("number_and_word.csv", {}, "recode", 160),
    "words and refusals": (with_answers("Two", "Refused", "Don't know"), {}, "recode", 158),
    "refusals": (with_answers("Refused", "Don't know, sorry"), {}, "missing", 158),
    "failed formulas": (with_answers("#N/A", "#REF!"), {}, "missing", 158),
    "two codes": ("missing_codes.csv", {}, "missing", 160),
    "a code": ("only_99.csv", {}, "missing", 160),
    "a real 99": ("only_99.csv", {}, "real", 161),
    "an age": ("age_999.csv", {"where": "age>=50"}, "missing", 69),
}


@pytest.mark.parametrize("name", CASES)
def test_one_step_is_enough(name, command, tmp_path):
    data, options, option, size = CASES[name]
    path = EXPORTS / data if isinstance(data, str) else tmp_path / "survey.csv"
    if not isinstance(data, str):
        data.to_csv(path)
    argument, flags = advised(refusal(path, **COLUMNS, **options), option)
    survey = ic.Survey.from_file(path, **COLUMNS, **options, **argument)
    assert survey.n_total == size
    if "direct" in options:
        whole = ic.Survey.from_file(path, **COLUMNS | {"population": None}, **options, **argument)
        assert ic.direct_gap(whole).direct["all"] == approx(0.125)
    flags += [f"--{key}={value}" for key, value in options.items()]
    printed = command("analyze", path, *FLAGS, *flags, "--json").data
    assert printed["comparison"]["difference"] == approx(ic.compare(survey).difference)


def test_one_message_covers_every_column(tmp_path):
    codes = FRAME["answer"] + 1
    frame = FRAME.assign(
        short=codes.where(FRAME["treated"] == 0), long=codes.where(FRAME["treated"] == 1)
    ).assign(admits=2 - ADMITS)
    words = dict(enumerate(WORDS, 1))
    labels = {"short": words, "long": words, "admits": {1: "Sim", 2: "Não"}}
    pyreadstat.write_sav(frame, path := str(tmp_path / "a.sav"), variable_value_labels=labels)
    options = {"control_answer": "short", "treatment_answer": "long", "direct": "admits"}
    argument, _ = advised(refusal(path, **options), "recode")
    survey = ic.Survey.from_file(path, **options, **argument, population="region")
    assert ic.compare(survey).difference == approx(-0.275)


@pytest.mark.parametrize("labels", [{0: "No, I did not", 1: "Yes, I did"}, {0: "Não", 1: "Sim"}])
def test_labels_that_agree_with_zero_and_one_need_no_recoding(labels, tmp_path):
    options = {"answer": "answer", "treated": "treated", "direct": "admits"}
    path = str(tmp_path / "a.sav")
    pyreadstat.write_sav(with_direct(1, 0), path, variable_value_labels={"admits": labels})
    assert ic.direct_gap(ic.Survey.from_file(path, **options)).direct["all"] == approx(0.125)
    reversed_labels = {"admits": {0: "Yes, I did", 1: "No, I did not"}}
    pyreadstat.write_sav(with_direct(0, 1), path, variable_value_labels=reversed_labels)
    argument, _ = advised(refusal(path, **options), "recode")
    survey = ic.Survey.from_file(path, **options, **argument)
    assert ic.direct_gap(survey).direct["all"] == approx(0.125)


def test_dots_that_were_not_filled_in_are_refused():
    assert "still has dots for 'Two'" in refusal(FRAME, **COLUMNS, recode={"answer": {"Two": ...}})


def test_a_heavy_top_gets_both_readings_with_the_frequencies():
    trust = np.resize(np.repeat(np.arange(1, 10), [1] * 8 + [12]), 800)
    frame = pd.concat([FRAME] * 5).assign(trust=trust)
    message = refusal(frame, **COLUMNS, where="trust>=1")
    assert "8 (40 times), 9 (480 times)" in message
    assert message.index("real=") < message.index("missing=")
    argument, _ = advised(message, "real")
    assert ic.Survey.from_frame(frame, **COLUMNS, where="trust>=1", **argument).n_total == 800


def test_the_command_names_its_flags_and_the_columns(command):
    for name in ("clean.csv", "spreadsheet_export.csv", "r_spaces.txt", "clean.rds"):
        error = command("analyze", EXPORTS / name).err.lower()
        assert all(word in error for word in ("--answer", "--treated", "'region', 'treated'"))


def test_advice_for_data_that_need_preparing():
    assert "slider, round them" in refusal(with_answers(1.4), **COLUMNS)
    items = {"control_answer": ["a", "b", "c"], "treatment_answer": "answer"}
    assert "add those columns up" in refusal(FRAME, **items)
    with pytest.raises(ic.InputError, match="placebo item, count it in list_length="):
        ic.Survey.classic([0, 1, 2, 4], [0, 1, 2, 4], list_length=3)


@pytest.mark.parametrize("name", ["age group", "age-group", "age (years)"])
def test_a_name_that_needs_backticks(name):
    frame = FRAME.assign(**{name: FRAME["id"]})
    with pytest.raises(ic.InputError, match="backticks"):
        ic.regress(f"answer ~ {name}", frame, treated="treated")
    assert name in ic.regress(f"answer ~ `{name}`", frame, treated="treated").sensitive
