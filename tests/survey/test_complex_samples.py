"""Weights, strata, clusters and replicate weights, and the gap to a direct question."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from sampled_surveys import jackknife
from scipy import stats
from support import COLUMNS, FLAGS, SAMPLING, respondents

seeds = st.integers(0, 10**6)


def cells_of(frame, kept=True):
    """Those of the south minus the north."""
    south, treated = frame["region"] == "south", frame["treated"] == 1
    rows = [south & treated, south & ~treated, ~south & treated, ~south & ~treated]
    return [
        (a, inside & kept, frame["answer"]) for a, inside in zip((1, -1, -1, 1), rows, strict=True)
    ]


def assert_as_reference(result, value, variance, test_variance, df):
    estimate = result.estimate if isinstance(result, ic.Estimate) else result.difference
    assert (estimate, result.standard_error**2) == approx((value, variance))
    assert ((result.standard_error * result.inflation) ** 2, result.df) == approx(
        (test_variance, df)
    )


@given(seeds, st.integers(0, 3))
def test_linearisation_keeps_the_design_of_the_rows_left_out(seed, dropped):
    frame = respondents(seed, 400)
    kept, weights = frame["psu"] >= dropped, frame["weight"]
    blanked = frame | {"answer": np.where(kept, frame["answer"], np.nan)}
    survey = ic.Survey.from_frame(blanked, **COLUMNS, **SAMPLING, direct="direct")
    assume(not survey.notes)  # By chance, the strata may call for an estimate within them.
    design, cells = reference.clustered(frame["stratum"], frame["psu"]), cells_of(frame, kept)
    value, variance, test_variance, df = reference.sampled_contrast(design, weights, cells)
    comparison = ic.compare(survey)
    assert_as_reference(comparison, value, variance, test_variance, df)
    answers, each = (
        [values[rows] for _, rows, _ in cells] for values in (frame["answer"], weights)
    )
    skew = reference.skewness([answers[:2], answers[2:]], [(1, -1), (-1, 1)], [each[:2], each[2:]])
    statistic = reference.hall(value / np.sqrt(test_variance), skew)
    assert comparison.pvalue == approx(2 * stats.t.sf(abs(statistic), df))
    assert min(map(abs, comparison.confidence_interval(1 - comparison.pvalue))) == approx(
        0, abs=1e-6
    )
    assert ic.homogeneity(survey).pvalue == approx(comparison.pvalue, rel=1e-4)

    plain = ic.compare(survey, method="t")
    units = set(zip(frame["stratum"][kept], frame["psu"][kept], strict=True))
    assert_as_reference(plain, value, variance, variance, len(units) - 5)
    assert plain.pvalue == approx(2 * stats.t.sf(abs(value) / np.sqrt(variance), plain.df))

    asked = (-1, cells[0][1] | cells[1][1], frame["direct"])
    wanted = reference.sampled_contrast(design, weights, [*cells[:2], asked])
    assert_as_reference(ic.direct_gap(survey).gap["south"], *wanted)


def test_a_filter_is_a_domain_and_not_a_smaller_design():
    frame = respondents(1)
    filtered = ic.Survey.from_frame(frame, **COLUMNS, **SAMPLING, where="psu>=2")
    zeroed = ic.Survey.from_frame(
        frame | {"weight": frame["weight"] * (frame["psu"] >= 2)}, **COLUMNS, **SAMPLING
    )
    assert ic.compare(filtered).standard_error == approx(ic.compare(zeroed).standard_error)
    assert ic.compare(filtered, method="t").df == 30 - 5
    assert {entry.reason for entry in zeroed.left_out} == {"zero weight"}


def test_the_plain_test_counts_only_the_clusters_of_its_own_groups():
    frame = respondents(1)
    frame["region"] = np.where((frame["stratum"] == 0) & (frame["psu"] < 3), "few", "many")
    prevalences = ic.prevalence(ic.Survey.from_frame(frame, **COLUMNS, **SAMPLING), method="t")
    assert (prevalences["few"].df, prevalences["many"].df) == approx((3 - 1, 37 - 5))


@given(seeds, st.integers(30, 400), st.sampled_from([1, 7.5]), st.booleans())
def test_equal_weights_change_no_test(seed, count, weight, shared):
    frame = respondents(seed, count, dispersion=1)
    frame |= {"treated": np.arange(count) % 5 > 1, "region": np.arange(count) // 5 % 3}
    frame |= {"weight": np.full(count, weight), "answer": frame["answer"] + np.arange(count) % 2}
    plain, weighted = (
        ic.analyze(ic.Survey.from_frame(frame, **COLUMNS, direct="direct", shared=shared, **more))
        for more in ({}, {"weights": "weight"})
    )

    def pvalues(result):
        tests = [*result.prevalence.values(), *result.pairwise.comparisons, result.homogeneity]
        tests += [*result.direct.gap.values(), *result.diagnostics.checks]
        return [test.pvalue for test in tests]

    assert pvalues(weighted) == approx(pvalues(plain), abs=1e-5)


def test_a_weighted_summary_shows_the_means_that_give_the_estimate():
    survey = ic.Survey.from_frame(frame := respondents(5), **COLUMNS, weights="weight")
    means = {(row["population"], row["group"]): row["mean"] for row in survey.groups}
    for label, estimate in ic.prevalence(survey).items():
        assert means[label, "treatment"] - means[label, "control"] == approx(estimate.estimate)
    rows = cells_of(frame)[0][1]
    assert means["south", "treatment"] == approx(
        np.average(frame["answer"], weights=frame["weight"] * rows)
    )
    assert "weighted mean" in str(survey)
    assert "answers, unweighted" in str(ic.analyze(survey))
    assert "weighted" not in str(ic.analyze(ic.Survey.from_frame(frame, **COLUMNS)))


@given(seeds)
def test_a_stratum_of_one_cluster_can_be_adjusted(seed):
    frame = respondents(seed, 400)
    frame["psu"] = frame["psu"] * (frame["stratum"] != 3)
    survey = ic.Survey.from_frame(frame, **COLUMNS, **SAMPLING, single_cluster="adjust")
    assume(not survey.notes)  # By chance, the strata may call for an estimate within them.
    design = reference.clustered(frame["stratum"], frame["psu"])
    wanted = reference.sampled_contrast(design, frame["weight"], cells_of(frame))
    assert_as_reference(ic.compare(survey), *wanted)


@given(seeds, st.integers(8, 40))
def test_replicate_weights(seed, count):
    frame, rng = respondents(seed, 300), np.random.default_rng(seed)
    replicates = frame["weight"] * rng.exponential(size=(count, 8))[:, frame["psu"]]
    replicates *= frame["weight"] / replicates.mean(axis=0)
    scales, columns = (
        rng.uniform(0.5, 2, count) / count,
        {f"r{i}": w for i, w in enumerate(replicates)},
    )
    options = {"weights": "weight", "replicate_weights": list(columns), "replicate_scale": scales}
    survey, cells = ic.Survey.from_frame(frame | columns, **COLUMNS, **options), cells_of(frame)
    design = reference.replicated(frame["weight"], replicates, scales)
    value, _, test_variance, df = reference.sampled_contrast(design, frame["weight"], cells)
    each = sum(a * (replicates * rows) @ y / (replicates @ rows) for a, rows, y in cells)
    assert_as_reference(ic.compare(survey), value, scales @ (each - value) ** 2, test_variance, df)
    assert ic.compare(survey, method="t").df == approx(np.linalg.matrix_rank(replicates) - 1)


def with_jackknife(frame):
    columns, options = jackknife(frame["weight"], frame["stratum"], frame["psu"])
    return frame | columns, options | {"weights": "weight"}


def test_the_jackknife_gives_the_tests_of_its_clusters(command, tmp_path):
    frame, options = with_jackknife(respondents(6))
    frame["region"] = frame["psu"] % 3
    surveys = [ic.Survey.from_frame(frame, **COLUMNS, **design) for design in (options, SAMPLING)]
    replicated, linearised = map(ic.analyze, surveys)
    assert replicated.comparison.pvalue == approx(linearised.comparison.pvalue)
    assert replicated.homogeneity.pvalue == approx(linearised.homogeneity.pvalue, rel=0.05)
    assert [survey.to_dict()["sampling"]["df"] for survey in surveys] == [35, 35]
    pd.DataFrame(frame).to_csv(path := tmp_path / "survey.csv")
    flags = ["--weights", "weight", "--replicate-scale", 7 / 8, "--json", "--replicate-weights"]
    data = command("analyze", path, *FLAGS, *flags, "r1,r2", *options["replicate_weights"][2:]).data
    assert data["comparison"]["standard_error"] == approx(replicated.comparison.standard_error)

    stored = surveys[0].to_frame()
    options["replicate_weights"] = [name for name in stored if name.startswith("replicate_")]
    again = ic.Survey.from_frame(stored, **COLUMNS | {"population": "population"}, **options)
    assert ic.compare(again).standard_error == approx(replicated.comparison.standard_error)


def test_a_replicate_that_empties_a_group_is_counted():
    frame, options = with_jackknife(respondents(7))
    frame["r1"] = frame["r1"] * (frame["region"] == "north")
    survey = ic.Survey.from_frame(frame, **COLUMNS, **options)
    assert "leave out 1 replicate" in survey.notes[0]
    fewer = options | {name: options[name][1:] for name in ("replicate_weights", "replicate_scale")}
    wanted = ic.compare(ic.Survey.from_frame(frame, **COLUMNS, **fewer))
    assert ic.compare(survey).standard_error == approx(wanted.standard_error)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replicate_scale": None}, "need replicate_scale"),
        ({"replicate_scale": [1, 2]}, "2 values for 40 replicates"),
        ({"replicate_weights": "r1"}, "must list from 2"),
        ({"replicate_weights": ["r1", "R1"]}, "a column twice"),
        ({"replicate_weights": None}, "needs the columns"),
        ({"cluster": "psu"}, "one or the other"),
        ({"weights": None}, "Name the full sample's weights"),
        ({"population": "lone"}, "single cluster"),
    ],
)
def test_faulty_replicates(change, message):
    frame, options = with_jackknife(respondents(8))
    frame["lone"] = (frame["psu"] == 1) & (frame["stratum"] == 1)
    with pytest.raises(ic.InputError, match=message):
        ic.Survey.from_frame(frame, **COLUMNS | options | change)


def test_replicate_factors_are_not_taken_for_weights():
    frame = respondents(8)
    factors, options = jackknife(1.0, frame["stratum"], frame["psu"])
    with pytest.raises(ic.InputError, match="If they are factors, multiply"):
        ic.Survey.from_frame(frame | factors, **COLUMNS, weights="weight", **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: {"psu": f["psu"] * (f["stratum"] != 3)}, "stratum 3 has only one cluster"),
        (lambda f: {"weight": f["weight"] - 1}, "weight must be"),
        (lambda f: {"weight": np.where(f["psu"] == 1, np.nan, 1)}, "weight must be"),
        (
            lambda f: {"psu": np.where(f["psu"] == 1, np.nan, f["psu"])},
            "needs a cluster",
        ),
        (
            lambda f: {"region": np.where((f["psu"] == 1) & (f["stratum"] == 1), "a", "b")},
            "single cluster",
        ),
    ],
)
def test_faulty_designs(change, message):
    frame = respondents(2)
    with pytest.raises(ic.InputError, match=message):
        ic.Survey.from_frame(frame | change(frame), **COLUMNS, **SAMPLING)


def test_methods_that_cannot_honour_weights_refuse_them():
    survey = ic.Survey.from_frame(respondents(3), **COLUMNS, weights="weight")
    for method in ("restricted", "likelihood-ratio"):
        with pytest.raises(ic.InputError, match="cannot honour the survey's weights"):
            ic.compare(survey, method=method, family="poisson")
    with pytest.raises(ic.InputError, match="cannot honour"):
        ic.fit(survey, family="poisson")


@pytest.mark.parametrize("method", ["corrected", "t"])
def test_the_report_names_the_correction_only_if_it_was_made(method):
    survey = ic.Survey.from_frame(respondents(3), answer="answer", treated="treated", **SAMPLING)
    assert ("McCaffrey" in ic.analyze(survey, method=method).to_html()) == (method == "corrected")
