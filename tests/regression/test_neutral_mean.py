"""The neutral mean gets the curvature and interactions that are detected in the control group."""

import itemcount as ic
import numpy as np
import pytest
from hard_surveys import curved
from support import Z, monte_carlo

MODELS = [{"model": "logistic"}, {"model": "ml", "family": "binomial"}]


def regress(frame, formula="y ~ age + female", **options):
    return ic.regress(formula, frame, treated="arm", list_length=4, **options)


@pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("shape", "words"),
    [("square", "a curve in age"), ("interaction", "interaction of age and female")],
)
def test_curvature_is_not_attributed_to_the_prevalence(model, shape, words):
    frame, slope = curved(np.random.default_rng(1), 60_000, shape, 0.25)
    fit = regress(frame, **model)
    age = fit.sensitive["age"]
    assert abs(age.estimate - slope) < Z * age.standard_error < 0.3
    assert words in " ".join(fit.notes)
    assert np.isfinite(fit.predict({"age": [0.5], "female": [1]})["low"]).all()
    assert list(regress(frame, neutral="age + female", **model).neutral) == list(fit.neutral)[:3]


def test_slight_curvature_does_not_harm_the_coverage():
    rng, hits = np.random.default_rng(2), []
    for _ in range(400):
        frame, slope = curved(rng, 3000, "square", 0.06)
        low, high = (
            regress(frame, "y ~ age", model="logistic").sensitive["age"].confidence_interval()
        )
        hits.append(low <= slope <= high)
    assert np.mean(hits) > 0.92 - monte_carlo(0.92, len(hits))


def test_terms_that_the_formula_has_are_not_added_again():
    frame, _ = curved(np.random.default_rng(3), 20_000, "square", 0.25)
    fit = regress(frame, "y ~ age + I(age**2)", model="logistic")
    assert "age curve 1" not in fit.neutral


def test_any_two_values_of_a_numeric_covariate_can_be_compared():
    frame, _ = curved(np.random.default_rng(4), 3000, "square", 0)
    fit = regress(frame)
    difference = fit.adjusted_difference("age", population=1, baseline="-0.25")
    assert difference.estimate == pytest.approx(1.25 * fit.sensitive["age"].estimate)
    with pytest.raises(ic.InputError, match="outside the values of 'age'"):
        fit.adjusted_difference("age", population=60, baseline=0)


@pytest.mark.parametrize("model", [{}, *MODELS])
def test_a_regression_on_a_handful_of_rows_is_refused(model):
    frame, _ = curved(np.random.default_rng(5), 13, "square", 0)
    with pytest.raises(ic.InputError, match="too few for standard errors"):
        regress(frame, "y ~ age", **model)
