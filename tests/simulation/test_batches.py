"""A batch's rows are the analyses of its surveys, and its draws are those of the design."""

import json
import os
import warnings

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from itemcount._analysis.t_distribution import critical_values, many_pvalues
from itemcount._cli import main
from scipy import special, stats
from support import (
    COLUMNS,
    FLAGS,
    SAMPLING,
    alternatives,
    assert_distributed,
    monte_carlo,
    respondents,
)

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")

COMPARISON = ("difference", "standard_error", "low", "high", "pvalue", "statistic", "df")
ESTIMATE = ("estimate", "standard_error", "low", "high")
METHODS = [
    {"method": "corrected"},
    {"method": "t"},
    {"method": "restricted", "family": "poisson"},
    {"method": "restricted", "family": "negbin"},
    {"method": "restricted", "family": "negbin", "estimator": "ml"},
    {"method": "likelihood-ratio", "family": "poisson"},
    {"method": "likelihood-ratio", "family": "negbin"},
]


def tables(groups):
    """Small tables, among which some groups are empty and some do not vary."""
    cells = st.sampled_from([0, 0, 1, 2, 3, 5, 8])
    shapes = st.tuples(st.just(groups), st.integers(1, 10), st.integers(2, 5))
    return arrays(np.int64, shapes, elements=cells, fill=st.nothing())


def assert_rows_are(table, analyse_alone, columns, tolerance=1e-8):
    """Each row has the numbers of its survey alone, or a reason where that is refused."""
    for index, row in enumerate(table):
        try:
            with warnings.catch_warnings(action="ignore"):
                alone = analyse_alone(index, row)
        except ic.InputError, KeyError:
            assert row["note"]
            assert all(row[name] is None for name in columns)
        else:
            assert row["note"] is None
            actual, expected = ([numbers[name] for name in columns] for numbers in (row, alone))
            assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance)


def survey_of(tables, make, index, **options):
    counts = [ic.Counts.from_table(table[index]) for table in tables]
    if make == "classic":
        return ic.Survey.classic(counts[:2], counts[2:], **options)
    return ic.Survey.shared(counts[:2], *counts[2:], **options)


def batch_of(tables, make, **options):
    if make == "classic":
        return ic.Batch.classic(tables[:2], tables[2:], **options)
    return ic.Batch.shared(tables[:2], *tables[2:], **options)


layouts = st.one_of(
    st.tuples(tables(4), st.just("classic")),
    st.tuples(tables(2) | tables(3), st.just("shared")),
)


@given(layouts, st.sampled_from(METHODS), alternatives, st.sampled_from([0.8, 0.95]))
def test_each_comparison_is_that_of_its_survey_alone(layout, method, alternative, level):
    options = method | {"alternative": alternative, "confidence_level": level}
    if layout[1] == "shared" and method["method"] == "restricted":
        options.pop("estimator", None)
    table = batch_of(*layout).compare(**options)
    assert len(table) == layout[0].shape[1]
    assert_rows_are(
        table,
        lambda index, _: ic.compare(survey_of(*layout, index), **options).table[0],
        COMPARISON,
        1e-6,
    )


@given(tables(4), st.sampled_from(["corrected", "t"]), st.booleans())
def test_each_prevalence_is_that_of_its_survey_alone(tables, method, capped):
    limits = {"top_code": tables.shape[2] - 1} if capped and tables.shape[2] > 2 else {}

    def alone(_, row):
        pair_of_tables = tables[row["population"] - 1 :: 2, row["survey"]]
        survey = ic.Survey.classic(*map(ic.Counts.from_table, pair_of_tables), **limits)
        return ic.prevalence(survey, method=method).table[0]

    table = batch_of(tables, "classic", **limits).prevalence(method=method)
    assert len(table) == 2 * tables.shape[1]
    assert_rows_are(table, alone, ESTIMATE)


@given(layouts, st.sampled_from(["poisson", "negbin", "binomial"]))
def test_each_fit_is_that_of_its_survey_alone(layout, family):
    limits = {"list_length": 4} if family == "binomial" else {}

    def alone(_, row):
        tables, make = layout
        if make == "classic":
            pair_of_tables = tables[row["population"] - 1 :: 2, row["survey"]]
            counts = ({row["population"]: ic.Counts.from_table(table)} for table in pair_of_tables)
            survey = ic.Survey.classic(*counts, **limits)
        else:
            survey = survey_of(*layout, row["survey"], **limits)
        fit = ic.fit(survey, family=family)
        neutral = fit.neutral[row["population"]]
        estimate = fit.prevalence[row["population"]]
        return {
            "estimate": estimate,
            "neutral_mean": neutral.mean,
            "neutral_variance": neutral.variance,
        }

    table = batch_of(*layout, **limits).fit(family=family)
    assert_rows_are(table, alone, ("estimate", "neutral_mean", "neutral_variance"), 1e-6)


@pytest.mark.parametrize(("alpha", "side"), [(0.05, 0), (0.2, 1), (0.001, 0)])
@pytest.mark.parametrize("least_df", [1, 30, 200])
def test_the_series_gives_the_critical_value(alpha, side, least_df):
    df = np.geomspace(least_df, 1e9, 500)
    exact = -special.stdtrit(df, alpha if side else alpha / 2)
    assert critical_values(alpha, side, 1 / df) == pytest.approx(exact, rel=1e-11)


@pytest.mark.parametrize("side", [-1, 0, 1])
def test_the_series_gives_the_pvalue(side):
    df, statistics = (
        grid.ravel() for grid in np.meshgrid(np.geomspace(1, 1e9, 300), np.linspace(-30, 30, 601))
    )
    exact = stats.t.sf(side * statistics if side else abs(statistics), df) * (1 if side else 2)
    assert np.allclose(many_pvalues(statistics, side, df), exact, rtol=1e-9, atol=0)


def waves(seed, count=3000):
    """A frame with six usual waves, one too small, and one that lacks a region."""
    rng = np.random.default_rng([seed, 1])
    frame = pd.DataFrame(respondents(seed, count))
    frame["wave"] = rng.choice(list("abcdef"), count)
    frame.loc[:2, "wave"] = "tiny"
    frame.loc[frame.index[frame["region"] == "north"][10:100], "wave"] = "north only"
    frame["second"] = rng.poisson(2, count) + (1 - frame["treated"]) * (rng.random(count) < 0.3)
    frame["item"] = frame["treated"] * rng.integers(1, 3, count)
    frame["times"] = rng.integers(1, 3, count)
    for name in ("answer", "second"):
        frame[name] = frame[name].mask(rng.random(count) < 0.05)
    return frame


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"frequency": "times", "where": "age<1"},
        {"answer": ["answer", "second"]},
        {"weights": "weight"},
        SAMPLING,
        {"answer": ["answer", "second"], "cluster": "psu"},
        {"blocks": "stratum"},
        {"treated": "item", "treated_value": [1, 2]},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_rows_from_a_frame_are_those_of_each_wave(options):
    frame, options = waves(1), COLUMNS | options
    batch = ic.Batch.from_frame(frame, by="wave", **options)

    def survey(row):
        survey = ic.Survey.from_frame(frame[frame["wave"] == row["wave"]], **options)
        return survey.item(row["item"]) if "item" in row else survey

    def prevalence(_, row):
        rows = {line["population"]: line for line in ic.prevalence(survey(row)).table}
        if rows[row["population"]]["estimate"] is None:
            raise KeyError
        return rows[row["population"]]

    comparisons = batch.compare()
    assert list(dict.fromkeys(comparisons["wave"])) == sorted(set(frame["wave"]))
    assert {row["wave"] for row in comparisons if row["note"]} == {"tiny", "north only"}
    assert_rows_are(comparisons, lambda _, row: ic.compare(survey(row)).table[0], COMPARISON)
    assert_rows_are(batch.prevalence(), prevalence, ESTIMATE)


def test_every_row_of_a_frame_is_in_a_table_or_counted():
    frame = waves(2)
    frame.loc[100:119, "wave"] = None
    batch = ic.Batch.from_frame(frame, by="wave", **COLUMNS)
    assert batch.frequencies.sum() + sum(entry.rows for entry in batch.left_out) == len(frame)
    assert "no wave" in str(batch)


def test_a_frame_may_have_a_hundred_thousand_groups_in_crossed_columns():
    rng, rows = np.random.default_rng(1), np.arange(800_000)
    frame = {"shop": np.char.add("shop ", (rows % 1000).astype(str)), "week": rows // 1000 % 100}
    frame |= {"treated": rows // 100_000 % 2, "answer": rng.poisson(2, len(rows))}
    batch = ic.Batch.from_frame(frame, by=["shop", "week"], answer="answer", treated="treated")
    table = batch.prevalence(method="t").to_pandas().set_index(["shop", "week"])
    means = pd.DataFrame(frame).groupby(["shop", "week", "treated"])["answer"].mean().unstack()
    gaps = table["estimate"] - (means[1] - means[0])
    assert len(gaps) == 100_000
    assert gaps.abs().max() < 1e-12
    assert table["estimate"].isna().equals(table["note"].notna())


def test_years_are_printed_as_they_stand():
    frame = waves(3).assign(year=lambda frame: 2024 + frame["stratum"])
    batch = ic.Batch.from_frame(frame, by="year", **COLUMNS)
    by_year = ic.Survey.from_frame(frame, **COLUMNS | {"population": "year"})
    for table in (batch.compare(), ic.prevalence(by_year).table):
        assert "2,024" not in repr(table) + table.to_latex() + table._repr_html_()
    assert batch.prevalence()["respondents"].sum() == sum(
        ic.prevalence(by_year).table["respondents"]
    )


def test_the_columns_are_arrays_in_every_library():
    table = ic.Batch.from_frame(waves(3), by="wave", **COLUMNS).compare()
    assert table["difference"].dtype == np.float64
    expected = {name: [row[name] for row in table] for name in table.columns}
    assert table.to_polars().to_dict(as_series=False) == expected
    assert table.to_arrow().to_pydict() == expected
    frame = table.to_pandas()
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == expected
    assert table.to_csv().count("\n") == len(table) + 1


GOOD = [[3, 2, 1], [2, 2, 2]]


@pytest.mark.parametrize(
    ("treatment", "message"),
    [
        ([[3, -2, 1], [2, 2, 2]], "-2 for the answer 1 in survey 0, which is negative"),
        ([[3, 2, 1], [2, 2, 2.5]], "answer 2 in survey 1, which is not a whole number"),
        ([[3, 2, 1], [2, np.nan, 2]], "not a whole number"),
        ([[3, 2, 1], [2, 1e30, 2]], "too large"),
        ([[3, 2, 1], [2, 2]], "differ in length"),
        (np.ma.masked_equal(np.array(GOOD, float), 1), "not a whole number"),
        ([3, 2, 1], "a row for each survey"),
        ([["a"], ["b"]], "an array of counts"),
        ([[3, 2, 1]], "a row for every survey"),
        (np.empty((0, 3)), "an array of counts"),
    ],
)
def test_bad_tables_are_refused_by_name(treatment, message):
    with pytest.raises(ic.InputError, match=message):
        ic.Batch.classic({"north": treatment}, {"north": GOOD})


def test_a_batch_that_would_not_fit_in_memory_is_refused():
    huge = np.broadcast_to(1, (10**9, 10))
    with pytest.raises(ic.InputError, match=r"160\.0 GB"):
        ic.Batch.classic(huge, huge)
    with pytest.raises(ic.InputError, match="sweep"):
        ic.Design.classic(0.1, ic.Poisson(2)).draw_batch(100, replicates=10**9)


def test_a_batch_keeps_its_own_tables():
    treatment = np.array(GOOD)
    batch = ic.Batch.classic(treatment, GOOD)
    treatment[:] = 0
    assert batch.frequencies[:, 0].tolist() == GOOD
    assert [survey.treatment[1].size for survey in batch] == [6, 6]
    with pytest.raises(IndexError, match="2 surveys"):
        batch[2]


QUESTION, PAIR = ic.NegativeBinomial(2, 3), ic.Paired(ic.Poisson(1), ic.Poisson(2), correlation=0.3)
DESIGNS = {
    "classic": ic.Design.classic((0.1, 0.3), QUESTION),
    "shared": ic.Design.shared((0.1, 0.3), QUESTION, control_share=1),
    "double": ic.Design.double((0.1, 0.3), PAIR),
    "list": ic.Design.classic((0.1, 0.3), ic.Binomial(4, 0.4)),
    "several": ic.Design.several({"a": (0.1, 0.3), "b": (0.2, 0.2)}, QUESTION),
}


@pytest.mark.parametrize("n_total", [40, 4000, 4_000_000])
def test_the_drawn_tables_have_the_distribution_of_the_design(n_total):
    batch = DESIGNS["classic"].draw_batch(n_total, replicates=20_000, rng=1)
    assert (batch.frequencies.sum(axis=2) == n_total // 4).all()
    answers = np.arange(200)
    for (population, group), tables in zip(
        batch.groups, batch.frequencies.swapaxes(0, 1), strict=True
    ):
        yes = {1: 0.1, 2: 0.3}[population] * (group == "treatment")
        pmf = (1 - yes) * QUESTION.pmf(answers) + yes * QUESTION.pmf(answers - 1)
        assert_distributed(tables.sum(axis=0), pmf)
        ones = stats.binom(n_total // 4, pmf[1])
        edges = np.unique(ones.ppf(np.arange(1, 20) / 20))
        observed = np.bincount(edges.searchsorted(tables[:, 1]))
        assert_distributed(observed, np.diff([0, *ones.cdf(edges), 1]))


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize(
    "fieldwork",
    [None, ic.Fieldwork(liars=0.2, inattentive=0.05, response_rate=0.8)],
    ids=["ideal", "liars"],
)
def test_the_tests_of_a_batch_have_the_simulated_power(name, fieldwork):
    design, options = DESIGNS[name], {"fieldwork": fieldwork, "replicates": 20_000}
    batch = design.draw_batch(1500, rng=1, **options)
    table, item = batch.compare(), {"item": "a"} if name == "several" else {}
    power = (table["pvalue"][:: 2 if item else 1] < 0.05).mean()
    expected = ic.simulate_power(design, 1500, rng=2, **options, **item).power
    assert power == pytest.approx(expected, abs=monte_carlo(expected, 10_000))
    survey = batch[7].item("a") if item else batch[7]
    assert table["difference"][14 if item else 7] == pytest.approx(ic.compare(survey).difference)


def test_a_drawn_cap_is_declared():
    batch = DESIGNS["classic"].draw_batch(
        2000, replicates=9, fieldwork=ic.Fieldwork(top_code=4), rng=1
    )
    assert batch.frequencies.shape == (9, 4, 5)
    assert_rows_are(batch.compare(), lambda index, _: ic.compare(batch[index]).table[0], COMPARISON)


def test_the_double_design_has_an_axis_for_each_answer():
    batch = DESIGNS["double"].draw_batch(4000, replicates=2000, rng=1)
    joint = batch.frequencies[:, 0].mean(axis=0) / 1000
    first, second = (np.arange(len(margin)) @ margin for margin in (joint.sum(1), joint.sum(0)))
    assert batch.groups[0] == (1, "first")
    assert (first, second) == pytest.approx((1.1, 2), abs=0.006)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the cores cannot be chosen here")
def test_one_seed_gives_one_batch_on_any_number_of_cores():
    def draw():
        return DESIGNS["classic"].draw_batch(1000, replicates=50_000, rng=1).frequencies

    cores, everywhere = os.sched_getaffinity(0), draw()
    os.sched_setaffinity(0, [min(cores)])
    try:
        assert np.array_equal(draw(), everywhere)
    finally:
        os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("fieldwork", [{"cluster_size": 10}, {"weight_cv": 0.5}])
def test_clusters_and_weights_are_sent_to_draw(fieldwork):
    with pytest.raises(ic.InputError, match=r"\bdraw\b"):
        DESIGNS["classic"].draw_batch(1000, fieldwork=ic.Fieldwork(**fieldwork))


def test_the_command_analyses_each_wave(tmp_path, capsys):
    path, frame = tmp_path / "waves.csv", waves(4)
    frame.to_csv(path, index=False)
    command = ["analyze", str(path), *FLAGS, "--by", "wave"]
    assert main([*command, "--family", "poisson", "--json"]) == 0
    output = json.loads(capsys.readouterr().out)
    expected = ic.Batch.from_frame(frame, by="wave", **COLUMNS).compare()
    assert list(output) == ["batch", "prevalence", "comparison", "fit"]
    assert [row["difference"] for row in output["comparison"]] == [
        row["difference"] for row in expected
    ]
    assert main(command) == 0
    assert "too few respondents" in capsys.readouterr().out
