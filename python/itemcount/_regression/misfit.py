"""What the data say against a regression's family."""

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


def goodness(
    specification: Specification, frequencies: Sequence[_core.FittedFrequencies], fitted: int
) -> GoodnessOfFit:
    """The control and the treatment group's frequencies against the fit's.

    Under a sampling design it has Rao and Scott's first-order correction, and Thomas and Rao's F.
    """
    tables = [
        pooled(np.array(group["observed"]), np.array(group["expected"])) for group in frequencies
    ]
    test = pearson(tables, fitted)
    sampling, answers, treated = (
        specification.sampling,
        specification.answers,
        specification.treated,
    )
    if sampling is None or test.pvalue is None:
        return test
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
    """What a group's cells add to Pearson's statistic on average, and the df of their variances."""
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
    """For a list's family: the sample's mean prevalence, against the linear model's."""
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
