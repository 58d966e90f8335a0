"""The command line, when there is nowhere to write."""

import sys

from support import EXPORTS, FLAGS


def test_closed_standard_output(command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        found = command("analyze", EXPORTS / "clean.csv", *FLAGS)
    assert found.status == 1
    assert "standard output is closed" in found.err


def test_an_output_path_that_is_a_loop_of_links(command, tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    found = command("analyze", EXPORTS / "clean.csv", *FLAGS, "--report", loop / "report.html")
    assert found.status == 1
    assert "cannot write" in found.err
