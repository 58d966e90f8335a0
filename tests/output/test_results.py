"""Results as text, HTML, plots, JSON and CSV."""

import base64
import csv
import json
import pickle
import re
from xml.etree import ElementTree

import itemcount as ic
import pandas as pd
import polars as pl
import pytest
from itemcount._output import plots
from support import COLUMNS, respondents

HOSTILE = ["<script>alert(1)</script>", r"$\frac{$ & $x$", "=1+1"]
DESIGN = ic.Design.classic(dict(zip(HOSTILE, (0.1, 0.2, 0.3), strict=True)), ic.Poisson(2))
SURVEY = DESIGN.draw(3000, rng=1)
FRAME = respondents(1)
FRAME["region"] = [HOSTILE[region == "south"] for region in FRAME["region"]]
REGRESSION = ic.regress(
    "answer ~ region + age", FRAME, treated="treated", model="ml", family="negbin"
)
RESULTS = [
    DESIGN,
    SURVEY,
    SURVEY.treatment["=1+1"],
    ic.Empirical([0, 1]),
    ic.NegativeBinomial(1, 1),
    ic.prevalence(SURVEY),
    ic.compare(SURVEY, alternative="less"),
    ic.compare(SURVEY, method="likelihood-ratio", family="poisson"),
    ic.fit(SURVEY, family="negbin"),
    ic.homogeneity(SURVEY),
    ic.pairwise(SURVEY),
    ic.diagnose(SURVEY),
    ic.analyze(SURVEY, family="poisson"),
    ic.direct_gap(ic.Survey.from_frame(FRAME, **COLUMNS, direct="direct")),
    REGRESSION,
    REGRESSION.adjusted_difference("region"),
    ic.sample_size(DESIGN),
    ic.compare_designs(DESIGN),
    ic.compare_questions(dict.fromkeys(HOSTILE, ic.Poisson(2)), (0.1, 0.2)),
    ic.privacy(ic.Poisson(2), 0.2),
    ic.simulate_power(DESIGN, 600, replicates=100, rng=1),
    ic.simulate_estimates(DESIGN, 600, replicates=100, rng=1),
]


@pytest.mark.parametrize("result", RESULTS, ids=lambda result: type(result).__name__)
def test_results_are_frozen_picklable_and_safe_to_show(result):
    assert json.dumps(result.to_dict(), allow_nan=False) == json.dumps(
        pickle.loads(pickle.dumps(result)).to_dict()
    )
    assert " at 0x" not in repr(result) + json.dumps(result.to_dict())
    html = result._repr_html_()
    assert {element.tag for element in ElementTree.fromstring(html).iter()} <= {
        "div",
        "h4",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "span",
    }
    assert "$" not in html.replace("<span>$</span>", "")
    with pytest.raises(AttributeError):
        result.mean = 1


@pytest.mark.parametrize(
    "result", [r for r in RESULTS if hasattr(r, "plot")], ids=lambda result: type(result).__name__
)
def test_labels_stay_text_in_plots(result):
    import matplotlib.pyplot as plt

    drawn = [result.plot(), *([result.plot_profile()] if isinstance(result, ic.Fit) else [])]
    for each in drawn:
        text = "".join(ElementTree.fromstring(plots.render(each.figure, "svg")).itertext())
        assert isinstance(result, ic.Plan) or any(label[:20] in text for label in HOSTILE[:2])
    plt.close("all")


def test_the_report_is_self_contained():
    page = ic.analyze(SURVEY, family="poisson").to_html()
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(images) == page.count("src=") == 4
    assert all(
        ElementTree.fromstring(base64.b64decode(image)).tag.endswith("svg") for image in images
    )
    assert not re.search("<script|href=|http", re.sub('src="[^"]+"', "", page))
    assert "<h2>Methods</h2>" in page


def test_tables_become_frames_and_inert_csv():
    table = ic.sweep({"=HYPERLINK(1)": DESIGN}, [600, 900], replicates=10, rng=1)
    assert pd.DataFrame(table).equals(table.to_pandas())
    assert pl.DataFrame(table).to_dict(as_series=False) == table.to_dict()
    assert [row["design"] for row in csv.DictReader(table.to_csv().splitlines())] == [
        "'=HYPERLINK(1)"
    ] * 2
    assert ic.Table(["x"], [[-1.5]]).to_csv() == "x\n-1.5\n"
