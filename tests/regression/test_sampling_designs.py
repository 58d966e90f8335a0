"""Regression with fixed effects and under sampling designs, against least squares with dummies."""

import itemcount as ic
import numpy as np
import pandas as pd
import pytest
import reference
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx
from sampled_surveys import jackknife
from support import SAMPLING, respondents

pytestmark = pytest.mark.filterwarnings("ignore::itemcount.ModelWarning")

MODELS = [{}, {"model": "logistic"}, {"model": "ml", "family": "negbin"}]
seeds = st.integers(0, 10**6)


def regress(frame, **options):
    return ic.regress("answer ~ region + age", frame, treated="treated", **options)


def columns(frame, levels=None):
    """The sensitive terms come last."""
    x = np.column_stack([np.ones(len(frame["age"])), frame["region"] == "south", frame["age"]])
    neutral = (
        x if levels is None else np.hstack([np.equal.outer(levels, np.unique(levels)), x[:, 1:]])
    )
    return np.hstack([neutral, x * frame["treated"][:, None]])


def working_variances(frame, maker):
    kind, residuals = 2 * (frame["region"] == "south") + frame["treated"], maker @ frame["answer"]
    return (np.bincount(kind, residuals**2) / np.bincount(kind, np.diag(maker)))[kind]


def sensitive(fit, name):
    return [getattr(each, name) for each in fit.sensitive.values()]


@given(seeds)
@settings(max_examples=30)
@example(453)
@pytest.mark.usefixtures("strata_never_become_blocks")
def test_the_linear_models_errors_and_their_correction(seed):
    frame = respondents(seed, 400)
    found, y = regress(frame, **SAMPLING), frame["answer"]
    totals, p = design = reference.clustered(frame["stratum"], frame["psu"])
    _, influence, maker = reference.least_squares(columns(frame), y, frame["weight"])
    variances = working_variances(frame, maker)
    for each, own in zip(
        [*found.neutral.values(), *found.sensitive.values()], influence, strict=True
    ):
        scores = totals @ (own * (maker @ y))
        assert (each.estimate, each.standard_error**2) == approx((own @ y, scores @ p @ scores))
        wanted = reference.bell_mccaffrey(design, [(own, maker, variances, y)])
        assert ((each.standard_error * each.inflation) ** 2, each.df) == approx(wanted, rel=1e-3)


def test_a_small_population_has_its_own_df_in_a_simple_sample():
    frame = respondents(1)
    frame["region"] = np.where(np.arange(2000) < 14, "few", "many")
    adjusted = ic.regress("answer ~ region", frame, treated="treated").adjusted_difference()
    survey = ic.Survey.from_frame(frame, answer="answer", treated="treated", population="region")
    assert adjusted.df == approx(ic.compare(survey).df, rel=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_equal_weights_change_nothing(model):
    frame = respondents(2, dispersion=0.3) | {"weight": np.ones(2000)}
    assert regress(frame, **model, weights="weight").table == regress(frame, **model).table


@given(seeds, st.integers(2, 150), st.booleans())
@settings(max_examples=30)
@pytest.mark.usefixtures("strata_never_become_blocks")
def test_absorbed_levels_equal_dummies(seed, count, clustered):
    frame = respondents(seed, 400)
    # Among this many, some levels have one row or lack a group.
    frame["village"] = np.random.default_rng(seed + 1).integers(count, size=400)
    found = regress(frame, absorb="village", **(SAMPLING if clustered else {}))
    x, y = columns(frame, frame["village"]), frame["answer"]
    values, influence, maker = reference.least_squares(
        x, y, frame["weight"] if clustered else np.ones(400)
    )
    scores = influence[-3:] * (maker @ y)
    if clustered:
        totals, p = design = reference.clustered(frame["stratum"], frame["psu"])
        variances = np.diag(scores @ totals.T @ p @ totals @ scores.T)
        for each, own in zip(found.sensitive.values(), influence[-3:], strict=True):
            wanted, _ = reference.bell_mccaffrey(
                design, [(own, maker, working_variances(frame, maker), y)]
            )
            assert (each.standard_error * each.inflation) ** 2 == approx(wanted, rel=0.03)
    else:
        variances = scores**2 @ (1 / np.maximum(np.diag(maker), 1e-9))
    assert sensitive(found, "estimate") == approx(values[-3:])
    assert sensitive(found, "standard_error") == approx(np.sqrt(variances))
    assert [each.estimate for each in found.neutral.values()] == approx(values[-5:-3])


def test_thousands_of_levels_that_hold_the_population(command, tmp_path):
    rng, frame = np.random.default_rng(3), respondents(3, 30_000)
    village = 2 * rng.integers(2500, size=30_000) + (frame["region"] == "south")
    frame |= {"village": village, "answer": frame["answer"] + village % 7}
    fit = regress(frame, absorb="village", population="region")
    assert list(fit.neutral) == ["age"]
    assert "They absorb the terms 'Intercept', 'region[T.south]'" in fit.notes[-1]
    wanted = regress(frame | {"answer": frame["answer"] - village % 7}, absorb="village")
    assert sensitive(fit, "estimate") == approx(sensitive(wanted, "estimate"))
    pd.DataFrame(frame).to_csv(path := tmp_path / "survey.csv")
    flags = ["--formula", "answer ~ region + age", "--treated", "treated", "--population", "region"]
    data = command("regress", path, *flags, "--absorb", "village", "--json").data
    assert data["adjusted_difference"]["pvalue"] == approx(fit.adjusted_difference().pvalue)


def test_what_cannot_be_absorbed():
    frame = respondents(4)
    with pytest.raises(ic.InputError, match="needs model='linear'"):
        regress(frame, absorb="psu", model="logistic")
    with pytest.raises(ic.InputError, match="within the absorbed levels"):
        regress(frame | {"village": 2 * frame["psu"] + frame["treated"]}, absorb="village")
    with pytest.raises(ic.InputError, match="needs a level to absorb"):
        regress(frame | {"village": np.where(frame["psu"], 1, np.nan)}, absorb="village")


@pytest.mark.parametrize("model", [*MODELS, {"absorb": "psu"}])
def test_each_replicate_is_refitted(model):
    frame, model = respondents(5, 4000, dispersion=0.3), model | {"neutral": "region + age"}
    replicates, options = jackknife(frame["weight"], frame["stratum"], frame["psu"])
    regression = regress(frame | replicates, weights="weight", **options, **model)
    each = [regress(frame | {"weight": w}, weights="weight", **model) for w in replicates.values()]
    changes = np.array([sensitive(fit, "estimate") for fit in each]) - sensitive(
        regression, "estimate"
    )
    errors = np.sqrt(options["replicate_scale"] @ changes**2)
    assert sensitive(regression, "standard_error") == approx(errors, rel=1e-4)
    linearised = regress(frame, **SAMPLING, **model)
    assert sensitive(regression, "pvalue") == approx(sensitive(linearised, "pvalue"), rel=0.01)


def test_a_design_in_which_every_stratum_has_one_cluster():
    frame = respondents(6, 40_000) | {"id": np.arange(40_000)}
    fit = regress(frame, strata="id", single_cluster="adjust")
    assert sensitive(fit, "pvalue") == approx(sensitive(regress(frame), "pvalue"), abs=0.002)
