"""What a report says first, and its methods paragraph."""

import html
import re
import runpy
from pathlib import Path

import itemcount as ic
import pandas as pd
import pytest
from itemcount._output.page import cited_in
from support import COLUMNS, SAMPLING, respondents

FRAME = pd.DataFrame(respondents(1, 6000))
QUESTION = ic.Poisson(1)
SURVEYS = {
    "one": ic.Design.classic(0.2, QUESTION).draw(2000, rng=1),
    "two": ic.Survey.from_frame(FRAME, **COLUMNS, **SAMPLING),
    "many": ic.Design.classic((0.1, 0.2, 0.6), ic.Binomial(3, 0.5)).draw(6000, rng=1),
    "shared": ic.Design.shared((0.1, 0.2, 0.3), QUESTION).draw(900, rng=1),
    "double": ic.Design.double((0.1, 0.2), ic.Paired(QUESTION, QUESTION)).draw(900, rng=1),
    "items": ic.Design.several({"a": (0.1, 0.2), "b": 0.3}, QUESTION).draw(900, rng=1),
}


def findings(page):
    return list(map(html.unescape, re.findall('class="finding">(.*?)</p>', page)))


@pytest.mark.parametrize("name", SURVEYS)
def test_the_order_and_the_references(name):
    page = ic.analyze(SURVEYS[name]).to_html()
    places = [page.index(part) for part in ('class="finding"', "<figure", "<table", "<h2>Methods")]
    assert places == sorted(places)
    methods = re.search("<h2>Methods</h2><p>(.*?)</p>", page)[1]
    assert "above" not in methods
    citations = re.findall(r"\(([A-Z][^()]* \d{4})\)", methods)
    assert citations
    assert all(html.escape(work) in page for (work,) in map(cited_in, citations))


def test_the_finding_has_the_numbers_and_the_direction():
    found = ic.compare(SURVEYS["two"])
    low, high = (f"{100 * end:.1f}" for end in found.confidence_interval())
    for baseline, words in [
        ("north", "higher in south than in north"),
        ("south", "lower in north than in south"),
    ]:
        (finding,) = findings(ic.analyze(SURVEYS["two"], baseline=baseline).to_html())
        assert (
            f"{100 * found.difference:.1f} percentage points {words} (95% interval {low} to {high};"
            in finding
        )
    (finding,) = findings(ic.analyze(SURVEYS["many"]).to_html())
    assert "in population 3, which is more than chance would give (p < 0.001)" in finding


def test_a_failed_check_comes_before_the_detail():
    frame = FRAME.assign(answer=FRAME["answer"] + 2 * FRAME["treated"])
    page = ic.analyze(ic.Survey.from_frame(frame, **COLUMNS)).to_html()
    assert page.index("<figure") < page.index("FAILED") < page.index("<table")
    assert "<aside" not in ic.analyze(SURVEYS["one"]).to_html()


def test_a_plans_report(command, tmp_path):
    flags = [
        "--prevalence",
        "0.1,0.4",
        "--neutral",
        "1",
        "--liars",
        "0,0.1",
        "--response-rate",
        "0.5",
    ]
    done = command("plan", *flags, "--report", tmp_path / "plan.html", "--json")
    page = (tmp_path / "plan.html").read_text()
    assert findings(page)[0].startswith(f"Approach {done.data['plan']['n_total']:,} people")
    assert page.index("fieldwork biases") < page.index("<table")
    assert (
        page.count("<figure"),
        page.count(">0 in population 1 and 0.1 in population 2"),
    ) == (2, 1)


def test_from_a_raw_export_to_a_table_and_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "publish.py"))["survey"]
    assert survey.n_total + sum(entry.rows for entry in survey.left_out) == 4000
    table = Path("subgroups.tex").read_text()
    assert f"south & 18-34 & ${ic.prevalence(survey)['south', '18-34'].estimate:.3f}$" in table
    assert "overall" in findings(Path("report.html").read_text())[0]
