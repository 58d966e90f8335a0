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
    result = ic.compare(SURVEYS["two"])
    low, high = (f"{100 * end:.1f}" for end in result.confidence_interval())
    for baseline, words in [
        ("north", "higher in south than in north"),
        ("south", "lower in north than in south"),
    ]:
        (finding,) = findings(ic.analyze(SURVEYS["two"], baseline=baseline).to_html())
        points = f"{100 * result.difference:.1f} percentage points"
        assert f"{points} {words} (95% interval {low} to {high};" in finding
    (finding,) = findings(ic.analyze(SURVEYS["many"]).to_html())
    assert finding.endswith("populations are statistically significant (p < 0.001).")


@pytest.mark.parametrize("name", ["one", "many", "double"])
def test_without_weights_the_finding_gives_each_prevalence_and_no_overall_one(name):
    analysis = ic.analyze(SURVEYS[name])
    (finding,) = findings(analysis.to_html())
    percentages = [f"{estimate.estimate:.1%}" for estimate in analysis.prevalence.values()]
    assert finding.startswith(f"The estimated prevalence is {percentages[0]}")
    assert all(percentage in finding for percentage in percentages)
    assert "overall" not in finding


def test_the_overall_prevalence_leads_only_with_weights():
    analysis = ic.analyze(SURVEYS["two"])
    (finding,) = findings(analysis.to_html())
    overall = analysis.prevalence.overall.estimate
    assert finding.startswith(f"The estimated prevalence is {overall:.1%} overall")
    assert f"{analysis.prevalence['south'].estimate:.1%} in south" in finding
    clustered = ic.Survey.from_frame(FRAME, **COLUMNS, strata="stratum", cluster="psu")
    assert "overall" not in str(ic.analyze(clustered))


def test_many_populations_are_summarised_by_their_range():
    survey = ic.Design.classic((0.3, 0, 0.3, 0.9, 0.3, 0.3), QUESTION).draw(12000, rng=1)
    summary = " ".join(str(ic.analyze(survey)).split())
    assert re.search(
        r"6 populations from \S+ in population 2 \(.*?\) to \S+ in population 4", summary
    )


def test_without_a_control_group_the_finding_is_the_test_of_all_populations():
    (finding,) = findings(ic.analyze(SURVEYS["shared"]).to_html())
    assert finding.startswith("Taken together, the differences between the populations")


def test_an_unweighted_average_over_populations_says_what_it_is():
    summary = " ".join(str(ic.analyze(SURVEYS["items"])).split())
    assert "in proportion to their sample sizes" in summary


@pytest.mark.parametrize("name", SURVEYS)
def test_the_findings_come_first_and_the_frequencies_last(name):
    analysis = ic.analyze(SURVEYS[name])
    page, summary = analysis.to_html(), str(analysis)
    assert " ".join(summary.split()).startswith(" ".join(["Findings", *findings(page)]))
    assert summary.split("\n\n")[-1].startswith("Frequencies of the answers")
    assert re.findall("<h4>(.*?)</h4>", page)[-1].startswith("Frequencies of the answers")


def test_the_respondent_types_are_shown_only_on_request():
    analysis = ic.analyze(ic.Design.classic(0.2, ic.Binomial(3, 0.5)).draw(2000, rng=1))
    share = f"{analysis.bounds.types['share'][0]:.4f}"
    assert share in str(analysis.bounds.types)
    for text in (str(analysis.bounds), str(analysis), analysis.to_html()):
        assert "Bounds on the prevalence" in text
        assert share not in text and "Respondent types" not in text


def test_a_failed_check_comes_before_the_detail():
    frame = FRAME.assign(answer=FRAME["answer"] + 2 * FRAME["treated"])
    survey = ic.Survey.from_frame(frame, **COLUMNS)
    page = ic.analyze(survey).to_html()
    assert page.index("<figure") < page.index("FAILED") < page.index("<table")
    assert "2 checks of the assumptions failed" in str(ic.analyze(survey))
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
    (finding,) = findings(Path("report.html").read_text())
    assert finding.startswith("The estimated prevalence ranges over the 6 populations")
