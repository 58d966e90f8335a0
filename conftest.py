"""The examples in the manual and the docstrings run in a scratch folder with the example data."""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _scratch_folder(request, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        shutil.copytree(Path(__file__).parent / "examples", folder / "examples")
        monkeypatch.chdir(folder)
