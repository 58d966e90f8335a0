"""Results as text, HTML, plots, JSON and CSV; the command line; the package as installed."""

import base64
import csv
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import itemcount as ic
import pandas as pd
import polars as pl
import pytest
from itemcount._output import plots
from support import COLUMNS, EXPORTS, FLAGS, respondents

HOSTILE = ["<script>alert(1)</script>", r"$\frac{$ & $x$", "=1+1"]
DESIGN = ic.Design.classic(dict(zip(HOSTILE, (0.1, 0.2, 0.3), strict=True)), ic.Poisson(2))
SURVEY = DESIGN.draw(3000, rng=1)
FRAME = respondents(1)
FRAME["region"] = [HOSTILE[region == "south"] for region in FRAME["region"]]
REGRESSION = ic.regress(
    "answer ~ region + age", FRAME, treated="treated", model="ml", family="negbin"
)
PLAN = ["plan", "--prevalence", "0.1,0.2", "--neutral", "2"]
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


def test_analyze_prints_every_part(command, tmp_path):
    pd.DataFrame(respondents(2, dispersion=1)).to_csv(path := tmp_path / "survey.csv")
    flags = [
        "--direct",
        "DIRECT",
        "--family",
        "poisson",
        "--compare",
        "North",
        "--report",
        tmp_path / "r.html",
    ]
    done = command("analyze", path, *FLAGS, *flags)
    for words in (
        "Frequencies",
        "Prevalence",
        "north - south",
        "direct question",
        "reject the Poisson",
        "Diagnostics",
    ):
        assert words in done.out
    assert (tmp_path / "r.html").read_text(encoding="utf-8").startswith("<!doctype html>")


def test_the_input_is_never_overwritten(command, tmp_path):
    (path := tmp_path / "survey.csv").write_bytes(content := (EXPORTS / "clean.csv").read_bytes())
    (tmp_path / "link.html").hardlink_to(path)
    for target in (path, tmp_path / "link.html"):
        assert "will not be overwritten" in command("analyze", path, *FLAGS, "--report", target).err
    assert path.read_bytes() == content


def test_an_interrupted_command_leaves_the_old_output(command, tmp_path, monkeypatch):
    (path := tmp_path / "out.csv").write_text("old")

    def half_written(self, content):
        self.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", half_written)
    assert command("simulate", *PLAN[1:], "--n-total", 100, "--output", path).status == 130
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.csv": "old"}


def test_simulate_writes_the_sweep(command, tmp_path):
    arguments = [
        "simulate",
        *PLAN[1:],
        "--neutral",
        "negbin:1,2",
        "--n-total",
        "100,1e3",
        "--seed",
        1,
    ]
    wanted = ic.sweep(
        [ic.Design.classic((0.1, 0.2), q) for q in (ic.Poisson(2), ic.NegativeBinomial(1, 2))],
        [100, 1000],
        rng=1,
    )
    assert [
        float(row["power"]) for row in csv.DictReader(command(*arguments).out.splitlines())
    ] == wanted["power"]
    command(*arguments, "--output", tmp_path / "out.json")
    assert [row["power"] for row in json.loads((tmp_path / "out.json").read_text())] == wanted[
        "power"
    ]


def test_plan_gives_every_answer(command, tmp_path):
    more = ["--neutral", "4", "--compare-designs", "--privacy", "--simulate", "--n-total", "5000"]
    files = ["--plot", tmp_path / "power.png", "--privacy-plot", tmp_path / "privacy.svg"]
    data = command(*PLAN, *more, *files, "--json").data
    assert set(data) == {
        "pilot",
        "plan",
        "simulation",
        "detectable_difference",
        "designs",
        "privacy",
        "questions",
    }
    design = ic.Design.classic((0.1, 0.2), ic.Poisson(2))
    assert data["plan"] == json.loads(json.dumps(ic.sample_size(design).to_dict()))
    assert len(list(tmp_path.iterdir())) == 2
    found = command(
        *PLAN, "--design", "compromise", "--prevalence-margin", "0.05", "--cost", "1,2", "--json"
    ).data
    assert found["plan"]["cost"] == ic.compromise(design, prevalence_margin=0.05, cost=(1, 2)).cost
    assert (
        "people in the shared design"
        in command(*PLAN, "--design", "shared", "--budget", "5000").out
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name a command"),
        (["analyze", "absent.csv", *FLAGS], "No such file"),
        (
            ["analyze", EXPORTS / "clean.csv", *FLAGS, "--report", "absent/r.html"],
            "folder does not exist",
        ),
        (["plan", "--prevalence", "10,20", "--neutral", "2"], "for 10% write 0.1"),
        (["plan", "--prevalence", "0.1,0.2", "--neutral", "normal:2"], "cannot read 'normal:2'"),
        (["simulate", *PLAN[1:], "--n-total", "nan"], "n_total"),
    ],
)
def test_errors_go_to_standard_error(command, arguments, words):
    done = command(*arguments)
    assert (bool(done.status), done.out) == (True, "")
    assert words in done.err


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


def test_a_pilot_of_frequencies(command, tmp_path):
    (path := tmp_path / "pilot.csv").write_text("visits,people\n0,50\n1,30\n4,20\n")
    pilot = ["--pilot", path, "--answer", "visits", "--frequency", "people"]
    data = command("plan", "--prevalence", "0.1,0.2", *pilot, "--json").data
    neutral = data["plan"]["design"]["neutral"]["1"]
    assert (neutral["mean"], neutral["variance"]) == pytest.approx((1.1, 2.29))


def test_privacy_with_a_correlation_from_the_command_line(command):
    data = command(*PLAN, "--privacy", "--correlation", 0.2, "--json").data
    assert data["privacy"][1] == ic.privacy(ic.Poisson(2), 0.2, correlation=0.2).to_dict()
