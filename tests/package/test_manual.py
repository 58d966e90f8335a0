"""The manual's commands and scripts run, and its reference is complete. The rest are doctests."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import itemcount as ic
import pytest
from itemcount._model.support import SUPPORT

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


COMMANDS = [
    line
    for text in PAGES.values()
    for block in blocks("sh", text)
    for line in re.findall(r"^itemcount (.*)", block.replace("\\\n", ""), re.MULTILINE)
]

SCRIPTS = [
    pytest.param(script, id=path.name)
    for path, text in PAGES.items()
    for script in blocks("python", text)
]
UNDER_SPAWN = (
    "import multiprocessing, runpy; multiprocessing.set_start_method('spawn'); "
    "runpy.run_path('script.py', run_name='__main__')"
)


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_runs_cleanly_under_spawn(script, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "script.py").write_text(script, encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-c", UNDER_SPAWN], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "docs" / "tutorial.md"], ids=["readme", "tutorial"]
)
def test_the_first_examples_need_no_file_from_the_source(page):
    examples = blocks("pycon", PAGES[page])
    assert examples
    assert "examples/" not in "".join(examples)


def test_the_version_is_in_the_changelog_and_the_citation():
    assert f"\n## {ic.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert f"\nversion: {ic.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command(command, line, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert command(*shlex.split(line, comments=True)).status == 0


def test_every_public_name_is_in_the_reference():
    assert [
        name
        for name in ic.__all__
        if name[0] != "_" and f"`{name}" not in PAGES[ROOT / "docs" / "reference.md"]
    ] == []


def test_links_lead_somewhere():
    links = [
        path.parent / link
        for path, text in PAGES.items()
        for link in re.findall(r"\]\(([\w/.]+)[)#]", text)
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_table_of_methods_is_the_support_table():
    rows = (
        f"| {row.call} | {'; '.join(obstacle.description for obstacle in row.refusals)} |\n"
        for row in SUPPORT.values()
    )
    assert "".join(rows) in PAGES[ROOT / "docs" / "reference.md"]
