"""What the installed package imports, and its error when an optional dependency is missing."""

import subprocess
import sys

import itemcount as ic
import pytest
from support import COLUMNS, respondents

FRAME = respondents(1)
SURVEY = ic.Survey.from_frame(FRAME, **COLUMNS)


@pytest.mark.parametrize(
    ("module", "call", "extra"),
    [
        ("matplotlib.pyplot", lambda: ic.prevalence(SURVEY).plot(), "plot"),
        (
            "formulaic",
            lambda: ic.regress("answer ~ age + 1", FRAME, treated="treated"),
            "regression",
        ),
    ],
)
def test_a_missing_extra_says_what_to_install(monkeypatch, module, call, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=rf"itemcount\[{extra}\]"):
        call()


def test_the_package_needs_only_numpy_and_scipy_special():
    script = "from itemcount import *; import sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {
        "pandas",
        "polars",
        "pyarrow",
        "matplotlib",
        "formulaic",
        "scipy.stats",
        "scipy.optimize",
    }


def test_every_public_name_loads():
    assert all(getattr(ic, name) for name in ic.__all__)
    assert (
        subprocess.run(
            [sys.executable, "-m", "itemcount", "--version"], capture_output=True, text=True
        ).stdout
        == f"itemcount {ic.__version__}\n"
    )
