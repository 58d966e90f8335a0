"""Bad input gets an error that names the cause."""

import subprocess
import sys

import itemcount as ic
import numpy as np
import pytest
from scipy import stats
from support import COLUMNS, respondents

Y, X, QUESTION = [1, 2, 3], [0, 1, 2], ic.Poisson(2)
SURVEY, SHARED = ic.Survey.classic([Y, X], [X, Y]), ic.Survey.shared([Y, X])
DESIGN = ic.Design.classic((0.1, 0.2), QUESTION)
FLAT = ic.Survey.classic([[1, 1], [2, 2]], [[1, 1], [1, 1]])
FRAME = respondents(1, 200)

CASES = {
    "is empty": lambda: ic.Survey.classic([Y, []], [X, X]),
    "control group of 2 has one respondent": lambda: ic.Survey.classic([Y, Y], [X, [1]]),
    "holds -1 at position 1: answers cannot be negative": lambda: ic.Survey.classic([0, -1], X),
    "holds 1.5 .* whole numbers": lambda: ic.Survey.classic([0, 1.5], X),
    r"missing \(NaN\)": lambda: ic.Survey.classic([0, np.nan], X),
    r"position 1: an answer is missing": lambda: ic.Counts(np.ma.array([0, 1], mask=[0, 1])),
    "limit of 100,000": lambda: ic.Survey.classic([0, 10**12], X),
    "missing-value code: 99": lambda: ic.Survey.classic([0, 1, 99], X),
    "flat array of numbers": lambda: ic.Counts(["1", "2"]),
    "wrapped in Counts.from_table": lambda: ic.Survey.classic({0: 5, 1: 3}, {0: 4, 1: 4}),
    "frequency of answer 1 must be at least 0": lambda: ic.Counts.from_table({1: -2}),
    "labels 'b', but the populations are 'a'": lambda: ic.Survey.classic({"a": Y}, {"b": X}),
    "population must be one of 1, 2": lambda: ic.compare(SURVEY, population="north"),
    "are both 1": lambda: ic.compare(SURVEY, population=1, baseline=1),
    "only one population": lambda: ic.compare(ic.Survey.classic(Y, X)),
    "no variation at all within": lambda: ic.compare(FLAT),
    "no variation": lambda: ic.fit(FLAT, family="poisson"),
    "without a control group estimates only differences": lambda: ic.prevalence(SHARED),
    "add a control group": lambda: ic.simulate_estimates(
        ic.Design.shared((0.1, 0.2), QUESTION), 40
    ).moments.prevalence[1],
    "needs a family": lambda: ic.fit(SURVEY),
    "'restricted' needs a family": lambda: ic.compare(SURVEY, method="restricted"),
    "assumes no family": lambda: ic.compare(SURVEY, family="poisson"),
    "give one family": lambda: ic.fit(SHARED, family=["poisson", "negbin"]),
    "apply to algorithm='em'": lambda: ic.fit(SURVEY, family="poisson", tolerance=1e-3),
    "for 95% write 0.95": lambda: ic.compare(SURVEY).confidence_interval(95),
    "for 20% write 0.2": lambda: ic.Design.classic((0.1, 20), QUESTION),
    "for 80% write 0.8": lambda: ic.sample_size(DESIGN, power=80),
    "alpha must be a finite number": lambda: ic.power(DESIGN, 100, alpha=np.nan),
    "at least the mean": lambda: ic.NegativeBinomial(2, 1),
    "neutral must be Poisson": lambda: ic.Design.classic(0.1, 2.0),
    "starts at -inf": lambda: ic.Design.classic(0.1, stats.skellam(1, 1)),
    "shorter tail": lambda: ic.Design.classic(0.1, stats.zipf(2)),
    "above the limit": lambda: ic.NegativeBinomial(1000, 1e9).sample(1),
    "must be at least 8": lambda: ic.power(DESIGN, [100, 5]),
    "larger than the limit": lambda: ic.simulate_power(DESIGN, 10**11),
    "no closed-form power": lambda: ic.power(DESIGN, 100, method="likelihood-ratio"),
    "rng must be": lambda: DESIGN.draw(100, rng=-1),
    "prevalences are equal": lambda: ic.sample_size(ic.Design.classic((0.1, 0.1), QUESTION)),
    "points away": lambda: ic.sample_size(DESIGN, alternative="less"),
    "must exceed alpha": lambda: ic.sample_size(DESIGN, power=0.01),
    "needs more than": lambda: ic.sample_size(DESIGN, margin=1e-9),
    "too few": lambda: ic.detectable_difference(DESIGN, 20),
    "more than the budget": lambda: ic.allocate(DESIGN, budget=5),
    "did you mean 'region'": lambda: ic.Survey.from_frame(
        FRAME, **COLUMNS | {"population": "regoin"}
    ),
    "name the columns answer and treated": lambda: ic.Survey.from_frame(FRAME, answer="answer"),
    "model='ml' needs a family": lambda: ic.regress(
        "answer ~ age", FRAME, treated="treated", model="ml"
    ),
    "cannot use the formula": lambda: ic.regress("answer ~ age +* 2", FRAME, treated="treated"),
    "not a finite number": lambda: ic.regress("answer ~ log(age)", FRAME, treated="treated"),
}


@pytest.mark.parametrize("message", CASES)
def test_the_error_names_the_cause(message):
    with pytest.raises(ValueError, match=message):
        CASES[message]()


PAST_THE_LIMITS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
import numpy as np
import itemcount as ic

design = ic.Design.classic((0.1, 0.2), ic.Poisson(2))
n = 100_000
frame = {"y": np.arange(n) % 3, "t": np.arange(n) % 2, "id": np.arange(n) + 1000}
with open(sys.argv[1], "wb") as file:
    file.truncate(2**31 + 1)
for call in [
    lambda: ic.Counts([0, 2**62]),
    lambda: ic.Counts.from_table({10**15: 1}),
    lambda: ic.Poisson(1e12),
    lambda: ic.Poisson(2).sample(10**12),
    lambda: ic.NegativeBinomial(10, 1e12).sample(1),
    lambda: ic.Design.shared([0.1] * 10**6, ic.Poisson(2)),
    lambda: design.draw(10**11),
    lambda: ic.simulate_power(design, 100, replicates=10**15),
    lambda: ic.simulate_power(design, 100, workers=10**6),
    lambda: ic.simulate_estimates(design, 100, replicates=10**10, keep_estimates=True),
    lambda: ic.sweep(design, range(100, 10**12)),
    lambda: ic.allocate(design, budget=1e20),
    lambda: design.draw(10**9).to_frame(),
    lambda: ic.Survey.from_frame(frame, answer="y", treated="t", population="id"),
    lambda: ic.Survey.from_frame(frame, answer="y", treated="t", frequency="id", weights="id"),
    lambda: ic.regress("y ~ C(id)", frame, treated="t"),
    lambda: ic.Survey.from_file(sys.argv[1], answer="y", treated="t"),
]:
    try:
        call()
    except ic.InputError:
        continue
    sys.exit(f"line {call.__code__.co_firstlineno} was not refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")
def test_input_past_the_limits_is_refused_under_a_memory_cap(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    done = subprocess.run(
        [sys.executable, "-c", PAST_THE_LIMITS, tmp_path / "huge.csv"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
