"""The manual's commands run, and its reference is complete. Its Python examples run as doctests."""

import re
import shlex
import shutil
from pathlib import Path

import itemcount as ic
import pytest
from itemcount._model.support import SUPPORT

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
COMMANDS = [
    line
    for text in PAGES.values()
    for line in re.findall(r"^itemcount (.*)", text.replace("\\\n", ""), re.MULTILINE)
]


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
