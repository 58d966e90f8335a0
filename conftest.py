"""The examples in the manual and the docstrings run in a scratch folder with the example data."""

import multiprocessing
import shutil
from pathlib import Path

import pytest


def pytest_configure():
    """Processes start as they do on macOS and Windows, which is the strictest way."""
    multiprocessing.set_start_method("spawn", force=True)


@pytest.fixture(autouse=True)
def _scratch_folder(request, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        shutil.copytree(Path(__file__).parent / "examples", folder / "examples")
        monkeypatch.chdir(folder)
