"""What a regression's formula means: its columns, its population and its neutral mean."""

import pickle
import warnings

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import EXPORTS, monte_carlo, respondents

pytestmark = pytest.mark.filterwarnings("error::itemcount.ModelWarning")

MODELS = [{}, {"model": "logistic"}, {"model": "ml", "family": "poisson"}]


def regress(frame, formula="answer ~ region + age", **options):
    return ic.regress(formula, frame, treated="treated", **options)


def regions(prevalence, means, count=30_000, slope=0.0):
    """Populations coded 1, 2, ..., with different prevalences and neutral means."""
    rng = np.random.default_rng(1)
    region, treated = rng.integers(len(means), size=count), rng.integers(2, size=count)
    age, yes = rng.normal(size=count), rng.random(count) < np.array(prevalence)[region]
    answer = rng.poisson(np.array(means)[region] * np.exp(slope * age)) + treated * yes
    return {"answer": answer, "treated": treated, "region": region + 1, "age": age}


def assert_recovers(result, truth):
    assert result.estimate == approx(truth, abs=4 * result.standard_error)
    assert result.standard_error < 0.04


@pytest.mark.parametrize("model", MODELS)
def test_populations_coded_by_numbers_are_categories(model):
    frame = regions((0.1, 0.5, 0.1), (1, 1, 1))
    named = regress(frame, population="region", **model)
    assert list(named.sensitive) == ["Intercept", "region[T.2]", "region[T.3]", "age"]
    assert_recovers(named.adjusted_difference(), 0.4)
    assert_recovers(regress(frame, "answer ~ region", **model).adjusted_difference(), 0.4)
    assert named.predict({"region": [2], "age": [0]})["prevalence"] == approx([0.5], abs=0.08)
    with warnings.catch_warnings(action="ignore"):
        later = regress(frame, **model).adjusted_difference("region")
    assert later.difference == approx(named.adjusted_difference().difference)
    assert "model was refitted" in str(later)


def test_a_numeric_covariate_needs_two_values_to_compare():
    frame = respondents(1) | {"age": np.arange(2000) % 60 + 18}
    fit = regress(frame)
    with pytest.raises(ic.InputError, match="'age' was fitted as a numeric variable"):
        fit.adjusted_difference("age")
    gap = fit.adjusted_difference("age", population=60, baseline=30)
    assert gap.difference == approx(30 * fit.sensitive["age"].estimate)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("named", [{}, {"population": "region"}])
def test_the_population_stays_in_the_neutral_mean(model, named):
    frame = regions((0.2, 0.28), (0.9, 1.2))
    frame["region"] = np.array(["", "north", "south"])[frame["region"]]
    fit = regress(frame, neutral="age", **model, **named)
    assert list(fit.neutral) == ["Intercept", "age", "region[T.south]"]
    assert_recovers(fit.adjusted_difference("region"), 0.08)


def test_a_population_named_only_afterwards_gets_its_neutral_mean_then():
    with pytest.warns(ic.ModelWarning, match="leaves out 'region'"):
        fit = regress(regions((0.2, 0.28), (0.9, 1.2)), neutral="age")
    assert_recovers(fit.adjusted_difference("region"), 0.08)


def test_a_shared_question_leaves_the_population_out_and_tests_that():
    options = {"population": "region", "shared": True}
    frame = regions((0.2, 0.3), (1, 1))
    fit = regress(frame, **options)
    assert list(fit.neutral) == ["Intercept", "age"]
    assert_recovers(fit.adjusted_difference(), 0.1)
    unsaid = regress(
        frame | {"region": np.where(frame["treated"], frame["region"], np.nan)}, **options
    )
    assert (unsaid.n_total, unsaid.adjusted_difference().difference) == approx(
        (30_000, fit.adjusted_difference().difference)
    )
    with pytest.warns(ic.ModelWarning, match="leaves out 'region'"):
        regress(regions((0.2, 0.3), (1, 1.2)), **options)
    with pytest.raises(ic.InputError, match="needs the column of populations"):
        regress(frame, shared=True)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("sampling", [{}, {"cluster": "psu"}])
def test_leaving_a_needed_term_out_of_the_neutral_mean_warns(model, sampling):
    frame = regions((0.3, 0.4), (1, 1), slope=0.05) | {"psu": np.arange(30_000) % 50}
    with pytest.warns(ic.ModelWarning) as caught:
        fit = regress(frame, neutral="1", population="region", **model, **sampling)
    assert "leaves out 'age'" in str(caught[0].message)
    assert str(caught[0].message) in fit.notes


def test_terms_that_the_neutral_mean_does_not_need_seldom_warn():
    rng, count, warned = np.random.default_rng(2), 400, 0
    for _ in range(count):
        frame = {"answer": rng.poisson(2, 300), "treated": np.arange(300) % 2}
        frame |= {name: rng.normal(size=300) for name in "abc"}
        with warnings.catch_warnings(action="ignore"):
            warned += bool(regress(frame, "answer ~ a + b + c", neutral="1").notes)
    assert warned / count < 0.01 + monte_carlo(0.01, count)


def test_columns_are_found_inside_any_transform():
    frame = respondents(11)
    frame |= {"my age": frame["age"], "exp": frame["weight"]}
    formula = "answer ~ center(`my age`) + bs(exp, df=4) + np.log(Q('weight')) + C(region, Sum)"
    fit = regress(frame, formula)
    assert len(fit.sensitive) == 8
    first = {name: values[:3] for name, values in frame.items()}
    assert fit.predict(first)["prevalence"] == approx(fit.predict(frame)["prevalence"][:3])


@pytest.mark.parametrize("name", ["Treatment", "Sum", "Poly", "np", "log", "scale", "abs", "id"])
@pytest.mark.parametrize("term", ["{}", "C({})", "I({} * 2)", "C({}, contr.treatment)"])
def test_a_column_named_like_a_transform_is_read_as_a_column(name, term):
    frame = respondents(12)
    frame[name] = frame["stratum"]
    wanted = regress(frame, f"answer ~ age + {term.format('stratum')}")
    fit = regress(frame, f"answer ~ age + {term.format(name)}")
    assert fit.table["estimate"] == approx(wanted.table["estimate"])


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("abs(age)", np.abs),
        ("round(age)", np.round),
        ("I((age > 0).astype(int))", lambda age: age > 0),
        ("I(age.map(lambda x: max(x, 0)))", lambda age: np.maximum(age, 0)),
    ],
)
def test_functions_are_not_columns(term, values):
    frame = respondents(13)
    fit = regress(frame, f"answer ~ {term}")
    wanted = regress(frame | {"x": 1.0 * values(frame["age"])}, "answer ~ I(x)")
    assert fit.table["estimate"] == approx(wanted.table["estimate"])
    assert len(fit.predict({"age": [0.3]})) == 1


@pytest.mark.parametrize(
    "term",
    [
        "I(age - age.mean())",
        "I(age / age.std())",
        "I(age - age.min())",
        "I(age > age.median())",
        "I(age.rank())",
        "region:I(age - np.mean(age))",
    ],
)
def test_a_term_that_cannot_be_rebuilt_refuses_to_predict(term):
    fit = regress(respondents(14), f"answer ~ region + {term}")
    with pytest.raises(ic.InputError, match="cannot be rebuilt"):
        fit.predict({"region": ["north"] * 2, "age": [0, 1]})


def test_a_hand_centred_term_can_adjust_a_difference_and_center_can_predict():
    frame, new = respondents(14), {"region": ["north", "south"], "age": [0, 1]}
    wanted = regress(frame)
    centred = regress(frame, "answer ~ region + I(age - age.mean())").adjusted_difference("region")
    assert centred.difference == approx(wanted.adjusted_difference("region").difference)
    centred = pickle.loads(pickle.dumps(regress(frame, "answer ~ region + center(age)")))
    assert centred.predict(new)["high"] == approx(wanted.predict(new)["high"])


@pytest.mark.parametrize("source", ["frame", "csv", "R"])
def test_booleans_and_ordered_categories_in_code(source, tmp_path):
    frame = pd.read_csv(EXPORTS / "clean.csv")
    frame["employed"], level = frame["id"] % 5 < 2, frame["id"] % 3
    frame["education"] = pd.Categorical.from_codes(level, ["low", "mid", "high"], ordered=True)
    frame.to_csv(tmp_path / "a.csv")
    data = {"frame": frame, "csv": tmp_path / "a.csv", "R": EXPORTS / "session.RData"}[source]
    terms = {
        "I(~employed)": ~frame["employed"],
        "I(employed & (id > 40))": frame["employed"] & (frame["id"] > 40),
        **({} if source == "csv" else {"I(education >= 'mid')": level >= 1}),
    }
    for term, values in terms.items():
        model = ic.regress(
            f"answer ~ region + {term}", data, treated="treated", population="region"
        )
        by_hand = ic.regress("answer ~ region + x", frame.assign(x=1.0 * values), treated="treated")
        assert model.table["estimate"] == approx(by_hand.table["estimate"])
        assert model.predict(frame[:4])["prevalence"] == approx(
            by_hand.predict(frame.assign(x=1.0 * values)[:4])["prevalence"]
        )
    both = ic.regress("answer ~ employed + I(employed & (id > 40))", data, treated="treated")
    frame["x"] = 1.0 * terms["I(employed & (id > 40))"]
    by_hand = ic.regress("answer ~ employed + x", frame, treated="treated")
    assert both.table["estimate"] == approx(by_hand.table["estimate"])


def test_categories_without_an_order_are_not_compared_by_size():
    frame = pd.read_csv(EXPORTS / "clean.csv").astype({"region": "category"})
    with pytest.raises(ic.InputError, match="Unordered"):
        ic.regress("answer ~ I(region >= 'Zürich')", frame, treated="treated")
