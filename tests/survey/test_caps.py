"""Answers on a form that stops at "5 or more"."""

import hard_surveys
import itemcount as ic
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from support import COLUMNS, EXPORTS, FLAGS, SAMPLING, answers_of, monte_carlo, respondents

FILE, PEOPLE = EXPORTS / "capped_at_5.csv", {"frequency": "people"}
SURVEY = ic.Survey.from_file(FILE, **COLUMNS, **PEOPLE, top_code=5)
FRAME = pd.DataFrame(respondents(1)).assign(answer=lambda rows: rows["answer"].clip(upper=2))
capped = st.lists(st.integers(0, 3), min_size=3, max_size=30).map(np.array)


def test_the_file_that_stops_at_five(command):
    arguments = ["analyze", FILE, *FLAGS, "--frequency=people"]
    assert "top_code=5" in command(*arguments).err
    assert "Prevalence among those below the cap" in command(*arguments, "--top-code=5").out
    data = command(*arguments, "--top-code=5", "--family=poisson", "--json").data
    for region, ends in {"north": (0.294, 0.313), "south": (0.177, 0.587)}.items():
        assert data["prevalence"][region]["estimate"] == approx(0.30, abs=5e-4)
        assert data["fit"]["prevalence"][region] == approx(0.30, abs=5e-4)
        assert (data["bounds"][region]["low"], data["bounds"][region]["high"]) == approx(
            ends, abs=5e-4
        )
    assert data["comparison"]["pvalue"] > 0.9


def test_the_file_with_four_plus(command):
    arguments = ["analyze", EXPORTS / "top_coded.csv", *FLAGS]
    assert "top_code=4" in command(*arguments).err
    assert "top_code=4" in command(*arguments, "--top-code=5").err
    clean = pd.read_csv(EXPORTS / "clean.csv").assign(
        answer=lambda rows: rows["answer"].clip(upper=4)
    )
    wanted = ic.Survey.from_frame(clean, **COLUMNS, top_code=4)
    assert ic.Survey.from_file(EXPORTS / "top_coded.csv", **COLUMNS, top_code=4) == wanted


@pytest.mark.parametrize("top", ["2+", "2 or more", "More than 1", ">1", "≥2", "2 oder mehr"])
def test_a_top_in_words(top, tmp_path):
    wanted, path = ic.Survey.from_frame(FRAME, **COLUMNS, top_code=2), tmp_path / "survey.sav"
    labels = {"answer": {1: "0", 2: "1", 3: top}}
    pyreadstat.write_sav(
        FRAME.assign(answer=FRAME["answer"] + 1), str(path), variable_value_labels=labels
    )
    for data in (FRAME.assign(answer=FRAME["answer"].astype(str).replace("2", top)), path):
        with pytest.raises(ic.InputError, match="top_code=2"):
            ic.Survey.from_frame(data, **COLUMNS)
        assert ic.Survey.from_frame(data, **COLUMNS, top_code=2) == wanted


def test_unknown_words_for_more_than_are_not_taken_for_the_cap():
    frame = FRAME.assign(answer=FRAME["answer"].astype(str).replace("2", "mehr als 1"))
    with pytest.raises(ic.InputError, match=r"'mehr als 1'.*recode="):
        ic.Survey.from_frame(frame, **COLUMNS, top_code=1)


@given(treatment=capped, control=capped)
def test_the_estimate_is_that_of_the_reference(treatment, control):
    assume(control.min() < 3 and treatment.var() > 0)
    estimate, error = reference.below_cap(treatment, control, 3)
    survey = ic.Survey.classic(treatment, control, top_code=3)
    below_cap, ends = ic.prevalence(survey)[1], ic.bounds(survey)[1]
    assert (below_cap.estimate, below_cap.standard_error) == approx((estimate, error), abs=1e-9)
    skew = reference.skewness([[treatment, control + estimate * (control < 3)]], [(1, -1)])
    assert below_cap.skewness == approx(skew, abs=1e-7)
    assert (ends.low, ends.high - ends.low) == approx(
        (treatment.mean() - control.mean(), np.mean(control == 3))
    )


def test_under_a_sampling_design_it_is_the_linearised_ratio():
    frame = FRAME[:600]
    result = ic.prevalence(
        ic.Survey.from_frame(frame, answer="answer", treated="treated", top_code=2, **SAMPLING)
    )["all"]
    y, treated, weights = (
        frame["answer"].to_numpy(),
        frame["treated"].to_numpy() == 1,
        frame["weight"].to_numpy(),
    )
    design, below = (
        reference.clustered(frame["stratum"], frame["psu"]),
        np.average((y < 2)[~treated], weights=weights[~treated]),
    )
    estimate = (
        reference.sampled_contrast(design, weights, [(1, treated, y), (-1, ~treated, y)])[0] / below
    )
    variance = reference.sampled_contrast(
        design, weights, [(1, treated, y), (-1, ~treated, y + estimate * (y < 2))]
    )[1]
    assert (result.estimate, result.standard_error) == approx((estimate, np.sqrt(variance) / below))


def test_a_regression_censors_the_top():
    fit = ic.regress(
        "answer ~ region",
        FILE,
        treated="treated",
        **PEOPLE,
        model="ml",
        family="poisson",
        top_code=5,
    )
    assert fit.loglik == approx(ic.fit(SURVEY, family="poisson").loglik, abs=1e-6)
    assert fit.goodness_of_fit.pvalue > 0.99


@pytest.mark.filterwarnings("ignore:The answers reject")
def test_a_lone_answer_at_a_far_cap_still_counts():
    treatment, control = (
        [*np.repeat(range(4), counts), 60] for counts in ([25, 40, 25, 10], [37, 37, 18, 7])
    )
    censored = ic.fit(ic.Survey.classic(treatment, control, top_code=60), family="negbin")
    exact = ic.fit(ic.Survey.classic(*map(ic.Counts, (treatment, control))), family="negbin")
    assert 0 < censored.loglik - exact.loglik < 4


def test_a_cap_of_nine_is_no_missing_code():
    answers = np.minimum(np.random.default_rng(1).poisson(7.5, 2000), 9)
    assert ic.Survey.classic(answers[::2], answers[1::2], top_code=9).n_total == 2000


def drawn(rng, mean, size, cap):
    answers = rng.poisson(mean, (2, size)) + [[1], [0]] * (rng.random(size) < 0.3)
    return np.minimum(answers, cap)


@pytest.mark.parametrize(("mean", "size", "cap"), [(4, 100, 5), (3, 1000, 3), (1.5, 10_000, 5)])
def test_a_pile_is_refused_on_every_path(mean, size, cap):
    treatment, control = drawn(np.random.default_rng(1), mean, size, cap)
    frame = {"y": np.r_[treatment, control], "arm": np.repeat([1, 0], size)}
    for read in (
        lambda: ic.Survey.classic(treatment, control),
        lambda: ic.Survey.from_frame(frame, answer="y", treated="arm"),
        lambda: ic.regress("y ~ 1", frame, treated="arm"),
    ):
        with pytest.raises(ic.InputError, match=f"top_code={cap}.*list_length="):
            read()


@pytest.mark.parametrize("mean", [0.1, 0.5, 2, None])
def test_uncapped_counts_are_seldom_refused(mean, long_tail):
    rng, refused, surveys = np.random.default_rng(1), 0, 3000
    for size in rng.choice([30, 300, 3000], surveys):
        neutral = (
            rng.poisson(mean, (2, size)) if mean else rng.choice(answers_of(long_tail), (2, size))
        )
        try:
            ic.Survey.classic(
                ic.Counts(neutral[0] + (rng.random(size) < 0.1)), ic.Counts(neutral[1])
            )
        except ic.InputError:
            refused += 1
    assert refused / surveys <= 1 / 1000


@pytest.mark.parametrize(
    "call",
    [
        lambda: ic.compare(SURVEY, method="restricted", family="poisson"),
        lambda: ic.fit(SURVEY, family="poisson", algorithm="em"),
        lambda: ic.regress("answer ~ age", FRAME, treated="treated", top_code=2),
        lambda: ic.regress("answer ~ age", FRAME, treated="treated", top_code=2, model="logistic"),
        lambda: ic.compare(ic.Survey.from_frame(FRAME, **COLUMNS, top_code=2, shared=True)),
        lambda: ic.direct_gap(ic.Survey.from_frame(FRAME, **COLUMNS, top_code=2, direct="direct")),
        lambda: ic.combined(ic.Survey.from_frame(FRAME, **COLUMNS, top_code=2, direct="direct")),
        lambda: ic.compare_items(ic.Survey.several({"a": [0, 2], "b": [1, 2]}, [0, 1], top_code=2)),
        lambda: ic.prevalence(
            ic.Survey.double([[0, 1], [2, 1], [1, 0]], [[0, 1], [1, 2], [1, 0]], top_code=2)
        ),
    ],
)
def test_what_cannot_honour_a_cap_refuses_it(call):
    with pytest.raises(ic.InputError, match="cannot honour top_code"):
        call()


@pytest.mark.parametrize(
    ("control", "message"),
    [([0, 3], "answer of 3, which is too large for top_code=2"), ([2, 2], "everyone in")],
)
def test_answers_that_do_not_fit_the_cap(control, message):
    with pytest.raises(ic.InputError, match=message):
        ic.Survey.classic([0, 2], control, top_code=2)


@pytest.mark.parametrize("seed", range(3))
def test_many_populations_are_no_pile_because_some_stop_at_one_answer(seed):
    rng = np.random.default_rng(seed)
    treatment, control = rng.poisson(2, (2, 1000, 200))
    treatment += rng.random(treatment.shape) < 0.2
    assert ic.Survey.classic(list(treatment), list(control)).n_total == 400_000


def refused(frame, **options):
    try:
        ic.Survey.from_frame(frame, answer="y", **options)
    except ic.InputError as error:
        assert "top_code=" in str(error)
        return True
    return False


@pytest.mark.parametrize("cap", [2, 3, 4])
def test_a_cap_that_holds_a_tenth_of_the_answers_is_caught(cap):
    rng, count, caught = np.random.default_rng(cap), 200, np.zeros(3)
    for _ in range(count):
        frame = hard_surveys.capped(rng, 2400, "poisson", cap)
        half = {name: column[:1200] for name, column in frame.items()}
        caught += [
            refused(half, treated="arm"),
            refused(half, treated="arm", population="subgroup"),
            refused(frame, shared=True, population="half", where="arm=1"),
        ]
    assert caught.min() / count > 0.95 - monte_carlo(0.95, count)


@pytest.mark.parametrize("kind", ["days in a week", "list of 3", "list of 5", "rare count"])
def test_answers_that_end_by_nature_pass_by_subgroup_too(kind):
    rng, count = np.random.default_rng(1), 300
    frames = (hard_surveys.uncapped(rng, kind, 2000) for _ in range(count))
    rate = np.mean([refused(frame, treated="arm", population="subgroup") for frame in frames])
    assert rate < 0.005 + monte_carlo(0.005, count)


def test_a_cap_in_one_population_alone_is_caught():
    frame = hard_surveys.uncapped(np.random.default_rng(2), "heaped count", 3000)
    frame["y"] = np.where(frame["half"], np.minimum(frame["y"], 6), frame["y"])
    with pytest.raises(ic.InputError, match="answers in 1 are 6"):
        ic.Survey.from_frame(frame, answer="y", treated="arm", population="half")


def test_the_plot_of_bounds_shows_the_range_and_no_point():
    survey = ic.Design.classic(0.1, ic.Binomial(3, 0.5)).draw(2000, rng=1)
    bounds = ic.bounds(survey)
    ax = bounds.plot()
    ends = [tuple(lines.get_segments()[0][:, 0]) for lines in ax.collections]
    assert ends == [bounds[1].confidence_interval(), (bounds[1].low, bounds[1].high)]
    assert not any(line.get_marker() == "o" for line in ax.lines)
