import json
import signal
from types import SimpleNamespace

import itemcount as ic
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from itemcount._cli import main
from support import real_data

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def command(capsys):
    """Runs the command line in this process. An exception, and so a traceback, fails the test."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        data = (
            json.loads(out, parse_constant=refuse) if "--json" in arguments and not status else None
        )
        return SimpleNamespace(status=status, out=out, err=err, data=data)

    return run


@pytest.fixture
def made_up_answers(monkeypatch):
    """Made-up answers often look capped, and made-up arrays as if they held missing-value codes."""
    monkeypatch.setattr("itemcount._model.counts.screen_for_codes", lambda *_: None)
    monkeypatch.setattr("itemcount._survey.undeclared_caps._require_no_pile", lambda *_: None)


@pytest.fixture
def strata_never_become_blocks(monkeypatch):
    """By chance, about 2% of random surveys are analysed within strata. The reference never is."""
    monkeypatch.setattr(
        "itemcount._survey.assignment._is_beyond_chance",
        lambda shift, *_: np.zeros_like(shift, bool),
    )


@pytest.fixture(params=["simulated", "doctor visits"])
def long_tail(request):
    """Answers with a mean near 3 and a variance near 20."""
    if request.param == "simulated":
        return ic.Counts(ic.NegativeBinomial(2.86, 20).sample(20_000, rng=1))
    visits, respondents = np.loadtxt(real_data("doctor_visits.csv"), delimiter=",", skiprows=1).T
    return ic.Counts.from_table(dict(zip(visits, respondents, strict=True)))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A process that a shell starts in the background ignores Ctrl-C, and so do its children."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
