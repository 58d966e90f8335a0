"""The help of the command line."""

import subprocess
import sys

import pytest
from itemcount._cli import build_parser

COMMANDS = next(action for action in build_parser()._actions if action.choices).choices


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_a_help_text(command, name):
    actions = COMMANDS[name]._actions
    assert [action.dest for action in actions if len((action.help or "").split()) < 4] == []
    printed = command(name, "--help")
    assert printed.status == 0
    assert all(flag in printed.out for action in actions for flag in action.option_strings)


def test_the_help_names_the_technique_and_every_command(command):
    printed = command("--help").out
    assert all(words in printed for words in ("list experiment", "--version", *COMMANDS))


def test_the_help_does_not_import_numpy():
    arguments = [sys.executable, "-X", "importtime", "-m", "itemcount", "--help"]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "itemcount._cli" in imports and "numpy" not in imports
