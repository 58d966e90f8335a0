"""Seeded fuzzing: any input gives a result without NaN, or an `InputError`."""

import collections
import inspect
import math
import pickle
from collections.abc import Mapping

import itemcount as ic
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import COLUMNS, EXPORTS, FLAGS, respondents

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")

JUNK = [
    None,
    True,
    -1,
    0,
    1,
    3,
    0.5,
    1e-300,
    1e300,
    10**400,
    math.nan,
    math.inf,
    "",
    "t",
    b"t",
    1j,
    [],
    [0.5],
    [[1], [1, 2]],
    {},
    {1: 2},
    np.array([1, 2]),
    object(),
]
junk = st.sampled_from(JUNK)
tables = st.dictionaries(
    st.integers(0, 6) | st.sampled_from([40, 700]),
    st.integers(1, 5) | st.sampled_from([10**4, 10**12]),
    min_size=1,
    max_size=5,
).map(ic.Counts.from_table)
extremes = st.sampled_from([0, 1e-12, 1e-3, 0.3, 0.5, 1 - 1e-12, 1])
neutrals = st.sampled_from(
    [
        *map(ic.Poisson, (0, 1e-12, 0.01, 2, 5000)),
        ic.NegativeBinomial(0.01, 5),
        ic.NegativeBinomial(2, 3),
        ic.Empirical([0, 90]),
    ]
)


RESULTS = collections.Counter()


def reaching(*names):
    """Requires at least ten results from each named function.

    A fuzz test shows nothing about a function that refuses all its input.
    """

    def wrap(test):
        def run():
            RESULTS.clear()
            test()
            assert [name for name in names if RESULTS[name] < 10] == []

        return run

    return wrap


def has_nan(value):
    if isinstance(value, float | np.ndarray):
        return np.isnan(value).any()
    if isinstance(value, ic.Table):
        value = value.to_dict()
    if isinstance(value, Mapping):
        return any(map(has_nan, value.values()))
    if isinstance(value, list | tuple):
        return any(map(has_nan, value))
    fields = vars(value) if hasattr(value, "_report") and hasattr(value, "__dict__") else {}
    return any(has_nan(item) for name, item in fields.items() if name[0] != "_")


@pytest.fixture(autouse=True)
def rough_plans(monkeypatch):
    """Uses few replicates for plans, because their precision does not matter here."""
    monkeypatch.setattr("itemcount._planning.confirm.REPLICATES", 64)
    monkeypatch.setattr("itemcount._planning.confirm.REPLICATES_IN_CLUSTERS", 8)


def sound(function, *arguments, **options):
    """Calls a function and checks its result. Returns None if the input is refused."""
    try:
        result = function(*arguments, **options)
    except ic.InputError:
        return None
    RESULTS[function.__name__] += 1
    assert not has_nan(result)
    if hasattr(result, "_report"):
        assert "nan" not in str(result).split()
        assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    return result


DESIGN, FRAME = ic.Design.classic((0.1, 0.2), ic.Poisson(2)), respondents(1, 300)
SURVEY, FEW = DESIGN.draw(200, rng=1), {"replicates": 20}
BATCH = DESIGN.draw_batch(200, **FEW, rng=1)
MODEL = ic.regress("answer ~ region", FRAME, treated="treated", direct="direct")
PAIR = ic.Paired(ic.Poisson(1), ic.Poisson(2), correlation=0.3)
ITEMS = ic.Design.several({"a": (0.1, 0.2), "b": 0.3}, ic.Poisson(2)).draw(300, rng=1)
GOOD = {
    ic.Counts: {"answers": [0, 1]},
    ic.Counts.from_table: {"table": {0: 2}},
    ic.Poisson: {"mean": 2},
    ic.Poisson(2).pmf: {"k": 1},
    ic.Poisson(2).sample: {"size": 3},
    ic.NegativeBinomial: {"mean": 1, "variance": 2},
    ic.NegativeBinomial.from_paper: {"r": 2, "p": 0.2},
    ic.NegativeBinomial.fit: {"answers": [0, 1, 5]},
    ic.Empirical: {"answers": [0, 1]},
    ic.Survey.classic: {"treatment": [[1, 2]], "control": [[0, 1]]},
    ic.Survey.shared: {"treatment": [[1, 2], [0, 1]]},
    ic.Survey.from_frame: {"frame": FRAME, **COLUMNS},
    SURVEY.to_frame: {},
    ic.Design.classic: {"prevalence": (0.1, 0.2), "neutral": ic.Poisson(2)},
    ic.Design.shared: {"prevalence": (0.1, 0.2), "neutral": ic.Poisson(2)},
    DESIGN.draw: {"n_total": 40},
    DESIGN.draw_batch: {"n_total": 40, **FEW},
    ic.Batch.classic: {"treatment": [[1, 2]], "control": [[2, 1]]},
    ic.Batch.shared: {"treatment": [[[1, 2]], [[2, 1]]]},
    ic.Batch.from_frame: {"frame": FRAME, "by": "stratum", **COLUMNS},
    BATCH.compare: {},
    BATCH.prevalence: {},
    BATCH.fit: {"family": "poisson"},
    ic.fit: {"survey": SURVEY, "family": "poisson", "algorithm": "em"},
    ic.fit(SURVEY, family="poisson").confidence_interval: {"population": 1},
    ic.privacy: {"neutral": ic.Poisson(2), "prevalence": 0.2},
    ic.compare_questions: {"candidates": [ic.Poisson(2)], "prevalence": (0.1, 0.2)},
    ic.compromise: {"design": DESIGN, "prevalence_margin": 0.1},
    ic.regress: {"formula": "answer ~ age", "frame": FRAME, "treated": "treated"},
    ic.regress("answer ~ region", FRAME, treated="treated").adjusted_difference: {},
    ic.regress("answer ~ age", FRAME, treated="treated").predict: {"frame": FRAME},
    MODEL.average: {},
    MODEL.direct_gap: {},
    MODEL.direct_gap(by="region").compare: {},
    MODEL.table.to_latex: {},
    ic.regression_table: {"models": [MODEL]},
    ic.direct_gap: {"survey": ic.Survey.from_frame(FRAME, **COLUMNS, direct="direct")},
    ic.combined: {"survey": ic.Survey.from_frame(FRAME, **COLUMNS, direct="direct")},
    ic.Survey.double: {"first": [[1, 2], [0, 1], [3, 1]], "second": [[1, 1], [0, 2], [2, 2]]},
    ic.Survey.several: {"treatment": {"a": [1, 2], "b": [0, 2]}, "control": [0, 1]},
    ic.Paired: {"first": ic.Poisson(1), "second": ic.Poisson(2), "correlation": 0.3},
    ic.Paired.from_pilot: {"first": [0, 1, 2, 2], "second": [1, 0, 3, 1]},
    ic.Design.double: {"prevalence": (0.1, 0.2), "neutral": PAIR},
    ic.Design.several: {"prevalence": {"a": 0.1, "b": 0.2}, "neutral": ic.Poisson(2)},
    ic.compare_pairs: {"pilot": FRAME, "questions": ["answer", "psu"], "prevalence": (0.1, 0.2)},
    ic.bounds: {"survey": ic.Survey.classic([0, 2, 3], [0, 1, 2], list_length=2)},
    ic.ItemList: {"probabilities": [0.2, 0.5]},
    ic.Binomial: {"list_length": 3, "probability": 0.5},
    ic.BetaBinomial: {"list_length": 3, "probability": 0.5, "correlation": 0.1},
    ic.Fieldwork: {"cluster_size": 5},
    ic.sample_size(DESIGN).sensitivity: {"liars": [0.1]},
    ic.compare_cluster_sizes: {
        "design": DESIGN,
        "fieldwork": ic.Fieldwork(),
        "cluster_cost": 5,
        "candidates": [4],
    },
    ic.compare_items: {"survey": ITEMS},
    ITEMS.item: {"item": "a"},
    ic.sweep: {"designs": DESIGN, "n_total": 40, **FEW},
    **{
        f: {"survey": SURVEY}
        for f in (
            ic.prevalence,
            ic.compare,
            ic.homogeneity,
            ic.pairwise,
            ic.diagnose,
            ic.analyze,
        )
    },
    **{f: {"design": DESIGN} for f in (ic.sample_size, ic.allocate, ic.compare_designs)},
    **{f: {"design": DESIGN, "n_total": 4000} for f in (ic.power, ic.detectable_difference)},
    **{
        f: {"design": DESIGN, "n_total": 40, **FEW}
        for f in (ic.simulate_power, ic.simulate_estimates)
    },
}


@pytest.mark.parametrize("function", GOOD, ids=lambda function: function.__qualname__)
def test_junk_in_each_argument(function):
    assert sound(function, **GOOD[function]) is not None
    parameters = inspect.signature(function).parameters.values()
    for name in (
        parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD
    ):
        for value in JUNK:
            try:
                sound(function, **GOOD[function] | {name: value})
            except Exception as error:
                raise AssertionError(f"{name}={value!r:.40}") from error


@reaching("prevalence", "compare", "homogeneity", "diagnose", "fit")
@settings(max_examples=200)
@given(
    st.lists(tables, min_size=4, max_size=4),
    st.sampled_from(["classic", "shared", "control"]),
    st.sampled_from(["poisson", "negbin"]),
)
def test_odd_surveys(groups, kind, family):
    control = {"classic": groups[2:], "shared": None, "control": groups[2]}[kind]
    survey = sound(
        ic.Survey.classic if kind == "classic" else ic.Survey.shared, groups[:2], control
    )
    if survey is not None:
        for function in (ic.prevalence, ic.compare, ic.homogeneity, ic.diagnose):
            sound(function, survey)
        sound(ic.fit, survey, family=family, algorithm="em", max_iterations=5)
        sound(ic.compare, survey, method="restricted", family=family, estimator="ml")
        sound(ic.compare, survey, method="likelihood-ratio", family=family)


@reaching("analyze", "diagnose", "fit", "bounds")
@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.sampled_from([0, 0, 1, 7, 10**9]), min_size=4, max_size=4),
        min_size=4,
        max_size=4,
    ),
    st.sampled_from([(3, None), (3, 3), (None, 3), (50, None), (None, 1000)]),
    st.sampled_from(["poisson", "negbin", "binomial", "betabinomial"]),
)
def test_odd_lists_and_caps(frequencies, limits, family):
    groups = [ic.Counts.from_table([1 + each[0], *each[1:]]) for each in frequencies]
    if survey := sound(
        ic.Survey.classic, groups[:2], groups[2:], list_length=limits[0], top_code=limits[1]
    ):
        for function in (ic.analyze, ic.diagnose, ic.bounds):
            sound(function, survey)
        sound(ic.fit, survey, family=family)
        sound(ic.compare, survey, method="likelihood-ratio", family=family)


@reaching(
    "power",
    "sample_size",
    "allocate",
    "detectable_difference",
    "compare_designs",
    "privacy",
    "simulate_power",
    "simulate_estimates",
)
@settings(max_examples=120)
@given(
    st.lists(extremes, min_size=1, max_size=3),
    neutrals,
    st.booleans(),
    st.sampled_from([1, 1e-3, 50]),
    st.sampled_from([12, 10**4, 10**9]),
    st.sampled_from(["corrected", "restricted", "homogeneity", "likelihood-ratio"]),
)
def test_odd_designs(prevalence, neutral, shared, share, n_total, method):
    design = (ic.Design.shared if shared else ic.Design.classic)(
        prevalence, neutral, control_share=share
    )
    sound(ic.power, design, n_total, method=method)
    sound(ic.sample_size, design, method=method)
    sound(ic.allocate, design, budget=n_total, method=method)
    sound(ic.detectable_difference, design, n_total, method=method)
    sound(ic.compare_designs, design)
    sound(ic.privacy, neutral, prevalence[0])
    sound(ic.simulate_power, design, n_total, method=method, replicates=9, rng=1)
    sound(ic.simulate_estimates, design, n_total, replicates=9, rng=1, keep_estimates=True)


@reaching("sample_size", "allocate", "privacy", "simulate_power", "analyze", "compare_designs")
@settings(max_examples=90)
@given(
    st.lists(extremes, min_size=1, max_size=3),
    st.tuples(neutrals, neutrals),
    st.sampled_from([0, 0.3, -0.2]),
    st.sampled_from([1, 1e-3, 50]),
    st.sampled_from([20, 10**4, 10**9]),
)
def test_odd_double_designs_and_items(prevalence, questions, correlation, share, n_total):
    designs = [ic.Design.several({"a": prevalence, "b": prevalence[::-1]}, questions[0])]
    if pair := sound(ic.Paired, *questions, correlation=correlation):
        designs.append(ic.Design.double(prevalence, pair, first_share=share))
        sound(ic.privacy, pair, prevalence[0])
    for design in designs:
        sound(ic.sample_size, design)
        sound(ic.allocate, design, budget=n_total)
        sound(ic.compare_designs, design)
        sound(ic.simulate_power, design, n_total, replicates=9, rng=1)
        sound(ic.simulate_estimates, design, n_total, replicates=9, rng=1)
        if survey := sound(design.draw, n_total, rng=1):
            sound(ic.analyze, survey)


@reaching(
    "power", "simulate_power", "simulate_estimates", "draw", "analyze", "sample_size", "allocate"
)
@settings(max_examples=200)
@given(
    st.sampled_from([(0.1, 0.2), (0, 0.05), (0.99, 1), (0.3,), (0.1, 0.2, 0.3)]),
    st.sampled_from(
        [ic.Poisson(0), ic.Poisson(2), ic.Binomial(2, 0.5), ic.NegativeBinomial(3, 40)]
    ),
    st.sampled_from(["classic", "shared", "double", "several"]),
    st.fixed_dictionaries(
        {"cluster_size": st.sampled_from([1, 2, 7, 2000])},
        optional={
            "icc": st.sampled_from([0.1, 1]),
            "neutral_icc": st.sampled_from([0.1, 1]),
            "randomise": st.sampled_from(["clusters", "balanced"]),
            "cluster_size_cv": st.sampled_from([1e-9, 2]),
            "direct_liars": st.sampled_from([0, 0.6, 1]),
            "weight_cv": st.sampled_from([1e-9, 3]),
            "response_rate": st.sampled_from([1e-6, 0.3]),
            "liars": st.sampled_from([0.5, 1]),
            "inattentive": st.sampled_from([0.1, 1]),
            "correlation": st.just(-0.1),
            "top_code": st.sampled_from([1, 1000]),
        },
    ),
    st.sampled_from([30, 9000]),
)
def test_odd_fieldwork(prevalence, question, kind, setting, n_total):
    design = {
        "classic": lambda: ic.Design.classic(prevalence, question),
        "shared": lambda: ic.Design.shared(prevalence, question, control_share=1),
        "double": lambda: ic.Design.double(prevalence, ic.Paired(question, ic.Poisson(1))),
        "several": lambda: ic.Design.several({"a": prevalence, "b": 0.5}, question),
    }[kind]()
    fielded = {"fieldwork": ic.Fieldwork(**setting)}
    sound(ic.power, design, n_total, **fielded)
    sound(ic.allocate, design, budget=n_total, **fielded)
    sound(ic.sample_size, design, margin=0.3, **fielded)
    sound(ic.allocate, design, budget=n_total, method="pairwise", **fielded)
    for method in ("pairwise", "direct-gap"):
        sound(ic.power, design, n_total, method=method, **fielded)
        sound(ic.simulate_power, design, n_total, method=method, replicates=9, rng=1, **fielded)
    for simulate in (ic.simulate_power, ic.simulate_estimates):
        sound(simulate, design, n_total, replicates=9, rng=1, **fielded)
    if survey := sound(design.draw, n_total, rng=1, **fielded):
        sound(ic.analyze, survey)


@reaching("regress", "adjusted_difference", "predict")
@settings(max_examples=300)
@given(
    st.integers(0, 10**6),
    st.integers(4, 60),
    st.sampled_from([("linear", None), ("logistic", None), ("ml", "poisson"), ("ml", "negbin")]),
    st.sampled_from(
        [{}, {"cluster": "psu"}, {"blocks": "half", "weights": "weight"}, {"absorb": "stratum"}]
    ),
)
def test_small_regressions(seed, count, model, design):
    fit = sound(
        ic.regress,
        "answer ~ region + age",
        respondents(seed, count) | {"half": np.arange(count) % 2},
        treated="treated",
        model=model[0],
        family=model[1],
        **design,
    )
    if fit is not None:
        sound(fit.adjusted_difference, "region")
        sound(fit.predict, FRAME)


@reaching("prevalence", "compare", "homogeneity", "diagnose", "direct_gap")
@settings(max_examples=300)
@given(
    st.integers(0, 10**6),
    st.integers(8, 80),
    st.sampled_from([0, 1, 8]),
    st.fixed_dictionaries(
        {},
        optional={
            "strata": st.just("stratum"),
            "cluster": st.just("psu"),
            "blocks": st.just("half"),
            "shared": st.booleans(),
        },
    ),
)
def test_small_complex_samples(seed, count, unevenness, design):
    frame = respondents(seed, count)
    frame |= {"weight": np.exp(unevenness * frame["age"]), "half": np.arange(count) % 2}
    frame["region"] = np.arange(count) // 2 % 3
    options = {"weights": "weight", "direct": "direct", "single_cluster": "adjust"}
    survey = sound(ic.Survey.from_frame, frame, **COLUMNS, **options, **design)
    if survey is not None:
        for function in (ic.prevalence, ic.compare, ic.homogeneity, ic.diagnose, ic.direct_gap):
            sound(function, survey)
        sound(ic.compare, survey, method="t")


SAMPLES = [
    (EXPORTS / name).read_bytes()
    for name in ("clean.csv", "missing_codes.csv", "spreadsheet_export.csv", "unicode_text.txt")
]
PIECES = [
    b"",
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b".",
    b"1e999",
    b"9" * 400,
    b"nan",
    b"inf",
    b"\xc2\xb2",
    b"\xd9\xa3",
    b"=",
    b" ",
]


@settings(max_examples=500)
@given(
    st.sampled_from(SAMPLES),
    st.lists(
        st.tuples(st.integers(0, 2500), st.integers(0, 4) | st.just(9999), st.sampled_from(PIECES)),
        max_size=3,
    ),
    st.integers(0, 3),
)
def test_damaged_files_from_the_command_line(command, tmp_path, content, edits, task):
    (path := tmp_path / "survey.csv").write_bytes(content)
    arguments = [
        ["analyze", path, *FLAGS],
        ["analyze", path, *FLAGS, "--weights", "id", "--cluster", "id"],
        [
            "analyze",
            path,
            *FLAGS,
            "--frequency",
            "id",
            "--shared",
            "--where",
            "id>3",
            "--list-length=20",
        ],
        ["regress", path, "--formula", "answer ~ region + id", "--treated", "treated"],
    ][task]
    arguments += ["--missing=answer:99,-99", "--json"]
    assert command(*arguments).status == 0
    for start, length, piece in edits:
        content = content[:start] + piece + content[start + length :]
    path.write_bytes(content)
    done = command(*arguments)
    assert (done.status, done.err) == (0, "") or (done.status, done.out, done.err[:17]) == (
        1,
        "",
        "itemcount: error:",
    )


@pytest.mark.parametrize("suffix", [".xlsx", ".sav", ".dta", ".parquet"])
def test_damaged_binary_files(command, tmp_path, suffix):
    import pandas as pd
    import pyreadstat

    path, frame, rng = (
        tmp_path / f"survey{suffix}",
        pd.read_csv(EXPORTS / "clean.csv"),
        np.random.default_rng(1),
    )
    writers = {
        ".xlsx": pd.DataFrame.to_excel,
        ".sav": pyreadstat.write_sav,
        ".dta": pyreadstat.write_dta,
        ".parquet": pd.DataFrame.to_parquet,
    }
    writers[suffix](frame, str(path))
    whole = path.read_bytes()
    assert command("analyze", path, *FLAGS).status == 0
    for _ in range(60):
        damaged = bytearray(whole[: rng.choice([len(whole), rng.integers(1, len(whole))])])
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        path.write_bytes(damaged)
        done = command("analyze", path, *FLAGS)
        assert done.status == 0 or (done.status, done.err[:17]) == (1, "itemcount: error:")
