"""Tests of whether the family that a regression assumes fits the answers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from .. import _core
from .._analysis.estimate import estimate_from
from .._analysis.model_checks import (
    AgainstMoments,
    GoodnessOfFit,
    Pooled,
    hausman_test,
    pearson,
    pooled,
)
from .._base.core_arguments import Term
from .._base.errors import InputError
from .._base.types import Flags, Floats
from .._model.families import FAMILIES
from .._survey.sampling import Sampling
from .model import FittedModel, ModelMatrices, Specification


def goodness_of_fit(
    specification: Specification, frequencies: Sequence[_core.FittedFrequencies], fitted: int
) -> GoodnessOfFit:
    """Pearson's test of the observed against the fitted frequencies in both groups.

    Under a sampling design, the test has Rao and Scott's first-order correction and uses Thomas and
    Rao's F distribution.
    """
    tables = [
        pooled(np.array(group["observed"]), np.array(group["expected"])) for group in frequencies
    ]
    test = pearson(tables, fitted)
    sampling = specification.sampling
    if sampling is None or test.pvalue is None:
        return test
    answers, treated = specification.answers, specification.treated
    effects, dfs = zip(
        _design_effect(sampling, answers, ~treated, tables[0]),
        _design_effect(sampling, answers, treated, tables[1]),
        strict=True,
    )
    statistic = test.statistic * sum(len(table.edges) for table in tables) / max(sum(effects), 1e-9)
    pvalue = special.fdtrc(test.df, test.df * min(dfs), statistic / test.df)
    return GoodnessOfFit(statistic, test.df, float(pvalue))


def _design_effect(
    sampling: Sampling, answers: Floats, inside: Flags, table: Pooled
) -> tuple[float, float]:
    """A group's expected contribution to Pearson's statistic, and its degrees of freedom."""
    rows = np.flatnonzero(inside)
    group, cell = sampling.cell(rows, "a group"), table.edges.searchsorted(answers[rows])
    total, effect, df = float(table.observed.sum()), 0.0, 1.0
    for index, expected in enumerate(table.expected.tolist()):
        share = group.mean((cell == index).astype(np.float64))
        inference = _core.sampled_contrast([share], [Term(0, 1, 0)], True, 0.0)["estimate"]
        if inference["test_variance"] > 0:
            effect += inference["test_variance"] * total * total / expected
            df = inference["df"]
    return effect, df


def against_moments_of(fit: FittedModel, matrices: ModelMatrices) -> list[AgainstMoments]:
    """Tests the mean prevalence under a list's family against the linear model's estimate."""
    specification = fit.specification
    if (
        specification.family is None
        or not FAMILIES[specification.family].is_list
        or specification.top_code
    ):
        return []
    columns = matrices.sensitive_columns
    try:
        linear = FittedModel(
            dataclasses.replace(specification, model="linear", family=None), matrices
        )
        likelihood, moments = (
            estimate_from(model.core.derived(*model.core.mean_prevalence(columns, None)))
            for model in (fit, linear)
        )
    except InputError:
        return []
    return [
        hausman_test("the mean prevalence", likelihood.estimate, likelihood.standard_error, moments)
    ]
