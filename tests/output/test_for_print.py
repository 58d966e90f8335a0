"""Tables and figures as a paper needs them."""

import itertools

import itemcount as ic
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from support import COLUMNS, respondents

FRAME = respondents(1)
SURVEY = ic.Survey.from_frame(FRAME, **COLUMNS, direct="direct")
LINEAR = ic.regress("answer ~ region", FRAME, treated="treated")
ML = ic.regress("answer ~ region + age", FRAME, treated="treated", model="ml", family="poisson")


def header(table):
    return table.to_markdown().splitlines()[0].strip("| ").split(" | ")


def test_print_has_the_columns_of_a_paper_and_a_frame_has_all():
    table = ic.prevalence(SURVEY, confidence_level=0.9).table
    assert header(table) == [
        "population",
        "estimate",
        "standard error",
        "90% interval",
        "respondents",
    ]
    assert header(table[:1]) == header(table)
    assert header(table[["estimate", "df"]]) == ["estimate", "df"]
    assert {"statistic", "df", "pvalue", "low", "high"} < set(table.to_pandas())
    assert sum(table["respondents"]) == 2000
    assert header(LINEAR.table)[-2:] == ["95% interval", "p-value"]
    assert LINEAR.table[0]["df"] == LINEAR.sensitive["Intercept"].df


def test_a_caption_stays_text():
    table = ic.compare(SURVEY).table
    latex = table.to_latex(caption=r"5% of \input{x}", label="tab:main_1")
    assert r"\caption{5\% of \textbackslash{}input\{x\}}" + "\n" + r"\label{tab:main_1}" in latex
    assert latex.startswith(r"\begin{table}")
    assert "$ to $" in latex
    assert table.to_markdown(caption="<b>\nx").startswith("Table: \\<b\\> x\n\n|")
    with pytest.raises(ic.InputError, match="label may hold"):
        table.to_latex(label=r"x}\input{y")


def test_models_stand_side_by_side():
    table = ic.regression_table({"Linear": LINEAR, "$ML": ML})
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in table.to_markdown(digits=2).splitlines()
    ]
    age, place = ML.sensitive["age"], [row[0] for row in rows].index("age")
    assert rows[place : place + 2] == [
        ["age", "", f"{age.estimate:.2f}"],
        ["", "", f"({age.standard_error:.2f})"],
    ]
    assert ["Respondents", "2,000", "2,000"] in rows
    assert ["Log-likelihood", "", f"{ML.loglik:,.1f}"] in rows
    assert r" & Linear & \$ML \\" in table.to_latex()
    assert "Model & Linear & Maximum likelihood" in table.to_latex()
    assert len(table.to_pandas()) == len(LINEAR.table) + len(ML.table)
    with pytest.raises(ic.InputError, match="fit it with regress"):
        ic.regression_table([SURVEY])


def test_a_notebook_shows_the_ends_of_a_long_table():
    html = ic.Table(["row"], [[f"row {index}."] for index in range(500)])._repr_html_()
    assert [f"row {index}." in html for index in (0, 250, 499)] == [True, False, True]
    assert "480 more" in html


def test_two_results_share_axes_in_different_colours():
    ax = Figure().add_subplot()
    LINEAR.plot(ax=ax)
    ML.plot(ax=ax)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["region[T.south]", "age"]
    first, second = ax.lines[1:]
    assert first.get_color() != second.get_color()
    assert first.get_transform().transform((0, 0))[1] != second.get_transform().transform((0, 0))[1]
    assert [mark.get_color() for mark in ax.legend(["a", "b"]).legend_handles] == [
        first.get_color(),
        second.get_color(),
    ]


def test_the_gap_s_figure_has_three_estimates_for_each_population():
    gaps = ic.direct_gap(SURVEY)
    ax = gaps.plot(ax=Figure().add_subplot())
    for line, column in zip(ax.lines[1:], ("direct", "indirect", "estimate"), strict=True):
        assert line.get_xdata() == pytest.approx(gaps.table[column])


def test_the_names_of_close_points_do_not_overprint():
    candidates = {f"question {index}": ic.Poisson(2 + index / 100) for index in range(12)}
    ax = ic.compare_questions(candidates, prevalence=(0.1, 0.2)).plot(ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) == 12
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
