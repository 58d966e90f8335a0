"""Long work shows on a terminal, and stops on Ctrl-C."""

import _thread
import sys
import threading

import itemcount as ic
import pandas as pd
import pyreadstat
import pytest
from itemcount._base import progress as _progress
from support import respondents

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")

DESIGN = ic.Design.classic((0.1, 0.2, 0.4), ic.Poisson(1))
SURVEY = DESIGN.draw(3000, rng=1)
FRAME = pd.DataFrame(respondents(1, 3000))
FEW_CLUSTERS = ic.Fieldwork(cluster_size=400, icc=0.01)
WORK = {
    "100% of 1,000 replicates": lambda: ic.simulate_power(DESIGN, 600, replicates=1000),
    "100% of 10,000 replicates": lambda: ic.simulate_estimates(DESIGN, 600),
    "100% of 3 pairs": lambda: ic.pairwise(SURVEY, method="restricted", family="poisson"),
    "100% of 3 populations": lambda: str(ic.fit(SURVEY, family="poisson")),
    "Planning": lambda: ic.sample_size(DESIGN, fieldwork=FEW_CLUSTERS),
    "Analysing": lambda: ic.analyze(SURVEY, family="poisson"),
    "Reading": lambda: ic.Survey.from_frame(FRAME, answer="answer", treated="treated"),
    "Fitting the regression": lambda: ic.regress("answer ~ age", FRAME, treated="treated"),
}


def shown(work, capsys, monkeypatch, *, terminal=True, delay=0):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(_progress, "DELAY", delay)
    threads = threading.active_count()
    work()
    assert threading.active_count() == threads
    return capsys.readouterr().err


@pytest.mark.parametrize("words", WORK)
def test_work_is_shown_on_a_terminal_alone_and_only_when_it_is_slow(words, capsys, monkeypatch):
    assert words in shown(WORK[words], capsys, monkeypatch)
    assert shown(WORK[words], capsys, monkeypatch, terminal=False) == ""
    assert shown(WORK[words], capsys, monkeypatch, delay=1000) == ""


@pytest.mark.parametrize("words", ["Planning", "Analysing"])
def test_work_within_work_shares_one_line(words, capsys, monkeypatch):
    assert shown(WORK[words], capsys, monkeypatch).count("\n") == 1


@pytest.mark.parametrize("progress", [False, True])
def test_a_study_can_insist_on_its_bar_or_refuse_it(progress, capsys, monkeypatch):
    def work():
        ic.simulate_power(DESIGN, 600, replicates=1000, progress=progress)

    assert ("100%" in shown(work, capsys, monkeypatch, terminal=not progress)) == progress


def interrupt(work):
    def for_ever():
        threading.Timer(0.15, _thread.interrupt_main).start()
        while True:
            work()

    with pytest.raises(KeyboardInterrupt):
        for_ever()


def test_ctrl_c_stops_a_regression_and_leaves_the_next_alone():
    def regress(frame):
        return ic.regress("answer ~ age", frame, treated="treated", model="ml", family="negbin")

    before, large = regress(FRAME).loglik, pd.concat([FRAME] * 100)
    interrupt(lambda: regress(large))
    assert regress(FRAME).loglik == before


def test_ctrl_c_is_not_taken_for_the_end_of_an_spss_file(tmp_path):
    large, path = pd.concat([FRAME[["answer", "treated"]]] * 30), tmp_path / "large.sav"
    pyreadstat.write_sav(large, path, row_compress=True)
    whole = ic.Survey.from_frame(large, answer="answer", treated="treated")

    def read():
        assert ic.Survey.from_file(path, answer="answer", treated="treated") == whole

    read()
    interrupt(read)
