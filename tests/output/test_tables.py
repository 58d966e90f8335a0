"""Every result as a tidy table, at any confidence level, in every format."""

import html
import json
import math
import re

import itemcount as ic
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pytest import approx
from support import COLUMNS, FLAGS, respondents

FRAME = pd.DataFrame(respondents(1))
SURVEY = ic.Survey.from_frame(FRAME, **COLUMNS, direct="direct")
DESIGN = ic.Design.classic((0.1, 0.2, 0.3), ic.Binomial(3, 0.5))
LIST = DESIGN.draw(3000, rng=1)
ITEMS = ic.Design.several({"a": (0.1, 0.2), "b": 0.3}, ic.Poisson(2)).draw(900, rng=1)
DOUBLE = ic.Design.double((0.1, 0.2), ic.Paired(ic.Poisson(1), ic.Poisson(2))).draw(400, rng=1)


def regress(**level):
    return ic.regress("answer ~ region", FRAME, treated="treated", **level)


WITH_INTERVALS = {
    "estimate": lambda **level: ic.prevalence(SURVEY, **level)["north"],
    "prevalence": lambda **level: ic.prevalence(SURVEY, **level),
    "double": lambda **level: ic.prevalence(DOUBLE, **level),
    "one question": lambda **level: ic.prevalence(DOUBLE, **level)[1].questions[0],
    "items": lambda **level: ic.prevalence(ITEMS, **level),
    "compare": lambda **level: ic.compare(SURVEY, **level),
    "likelihood ratio": lambda **level: ic.compare(
        SURVEY, method="likelihood-ratio", family="poisson", **level
    ),
    "compare_items": lambda **level: ic.compare_items(ITEMS, **level),
    "pairwise": lambda **level: ic.pairwise(LIST, **level),
    "direct_gap": lambda **level: ic.direct_gap(SURVEY, **level),
    "combined": lambda **level: ic.combined(SURVEY, **level),
    "bounds": lambda **level: ic.bounds(LIST, **level),
    "fit": lambda **level: ic.fit(SURVEY, family="poisson", **level),
    "regress": regress,
    "adjusted": lambda **level: regress(**level).adjusted_difference(),
    "analyze": lambda **level: ic.analyze(SURVEY, family="poisson", combined=True, **level),
    "analyze a list": lambda **level: ic.analyze(LIST, **level),
    "analyze items": lambda **level: ic.analyze(ITEMS, **level),
}
OTHERS = {
    "survey": lambda: SURVEY,
    "design": lambda: DESIGN,
    "homogeneity": lambda: ic.homogeneity(LIST),
    "diagnose": lambda: ic.diagnose(LIST),
    "goodness": lambda: ic.fit(LIST, family="binomial").goodness_of_fit,
    "against moments": lambda: ic.fit(LIST, family="binomial").against_moments[0],
    "plan": lambda: ic.sample_size(DESIGN),
    "designs": lambda: ic.compare_designs(DESIGN),
    "privacy": lambda: ic.privacy(ic.Poisson(2), 0.2),
    "power": lambda: ic.simulate_power(DESIGN, 600, replicates=9),
    "estimates": lambda: ic.simulate_estimates(DESIGN, 600, replicates=9),
    "one estimator": lambda: ic.simulate_estimates(DESIGN, 600, replicates=9).ml,
    "accuracy": lambda: ic.simulate_estimates(DESIGN, 600, replicates=9).ml.difference,
}


@pytest.mark.parametrize("name", WITH_INTERVALS | OTHERS)
def test_every_result_has_a_typed_table(name):
    table = (WITH_INTERVALS | OTHERS)[name]().table
    assert len(table)
    for column in table.to_dict().values():
        kinds = {type(value) for value in column} - {type(None)}
        assert len(kinds) <= 1
        assert all(issubclass(kind, int | float | str) for kind in kinds)
    assert table.to_polars().to_dicts() == table.to_arrow().to_pylist() == list(table)
    assert table.to_pandas().shape == (len(table), len(table.columns))
    assert table.to_latex().count(r" \\") == table.to_markdown().count("\n") - 1 == len(table) + 1


@pytest.mark.parametrize("name", WITH_INTERVALS)
def test_the_confidence_level_reaches_the_table_and_the_summary(name):
    usual, narrow = WITH_INTERVALS[name](), WITH_INTERVALS[name](confidence_level=0.8)
    assert "95%" not in str(narrow)
    assert "80%" in str(narrow)
    ends = [
        (wide.get("interval_high") or wide["high"], tight.get("interval_high") or tight["high"])
        for wide, tight in zip(usual.table, narrow.table, strict=True)
        if wide.get("high") is not None
    ]
    assert ends
    assert all(wide > tight for wide, tight in ends)
    with pytest.raises(ic.InputError, match="confidence_level"):
        WITH_INTERVALS[name](confidence_level=95)


def test_the_level_is_the_default_of_intervals_plots_and_predictions():
    result = ic.compare(SURVEY, confidence_level=0.9)
    assert result.confidence_interval() == ic.compare(SURVEY).confidence_interval(0.9)
    assert result.confidence_interval(0.95) == ic.compare(SURVEY).confidence_interval()
    assert "90% interval" in result.plot().get_xlabel()
    rows = {"region": ["north"]}
    assert regress(confidence_level=0.9).predict(rows) == regress().predict(
        rows, confidence_level=0.9
    )


def test_labels_of_several_types_keep_their_values():
    labels = [*range(150), 2.5]
    assert (
        pl.DataFrame(ic.Table.from_columns({"population": labels}))["population"].to_list()
        == labels
    )
    mixed = ic.Table.from_columns({"population": [1, "north", None]})
    assert mixed.to_arrow()["population"].to_pylist() == ["1", "north", None]


texts = st.text("ab \\`*_[]()<>|&~$#!{}%^-;:/=", min_size=1).map(str.strip)


@given(texts)
def test_text_stays_text_in_markdown(text):
    page = MarkdownIt("js-default").render(ic.Table(["label", "n"], [[text, 1]]).to_markdown())
    shown, number = re.findall("<td[^>]*>(.*)</td>", page)
    assert ("<" not in shown, html.unescape(shown), number) == (True, text, "1")


def test_latex():
    rows = [[r"[a] \input{x} 5% & $--_^", -1234.5, 1.5e-7, 12_000], ["*", math.inf, None, 1]]
    assert ic.Table(["my_label", "x", "p", "n"], rows).to_latex().splitlines()[2:6] == [
        r"my label & x & p & n \\",
        r"\midrule",
        r"{[}a] \textbackslash{}input\{x\} 5\% \& \$-{}-\_\textasciicircum{} & "
        r"$-1{,}234.5$ & $1.5 \times 10^{-7}$ & $12{,}000$ \\",
        r"{*} & $\infty$ &  & $1$ \\",
    ]


def test_a_workbook_has_a_sheet_for_each_table_and_no_formula(command, tmp_path):
    labels = {"north": "=1+1", "south": "{=SUM(A1)}"}
    FRAME.replace({"region": labels}).to_csv(source := tmp_path / "survey.csv")
    done = command(
        "analyze", source, *FLAGS, "--confidence-level", 0.9, "--output", tmp_path / "a.xlsx"
    )
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert (done.status, book.sheetnames) == (
        0,
        ["Groups", "Prevalence", "Comparison", "Diagnostics"],
    )
    assert {cell.data_type for sheet in book for row in sheet for cell in row} <= {"s", "n", "b"}
    result = pd.read_excel(tmp_path / "a.xlsx", "Prevalence", engine="openpyxl")
    assert list(result["population"]) == list(labels.values())
    assert list(result["low"]) == approx(ic.prevalence(SURVEY, confidence_level=0.9).table["low"])


@pytest.mark.parametrize("suffix", [".csv", ".md", ".tex", ".xlsx", ".json"])
@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("analyze SURVEY --answer answer --treated treated", "estimate"),
        ("regress SURVEY --formula answer~region --treated treated", "estimate"),
        ("plan --prevalence 0.1,0.2 --neutral 2 --privacy --n-total 9000", "people"),
        ("simulate --prevalence 0.1,0.2 --neutral 2 --n-total 90 --replicates 9", "power"),
    ],
)
def test_every_command_writes_every_format(command, tmp_path, line, column, suffix):
    FRAME.to_csv(source := tmp_path / "survey.csv")
    arguments, path = (
        [source if word == "SURVEY" else word for word in line.split()],
        tmp_path / f"out{suffix}",
    )
    assert command(*arguments, "--output", path).status == 0
    if suffix == ".xlsx":
        assert any(
            column in sheet for sheet in pd.read_excel(path, None, engine="openpyxl").values()
        )
    elif suffix == ".json":
        assert column in json.dumps(json.loads(path.read_text()))
    else:
        assert column in path.read_text()
    assert "must end in" in command(*arguments, "--output", tmp_path / "out.doc").err
