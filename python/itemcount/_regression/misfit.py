"""What the data say against a regression: its family, and terms that its neutral mean lacks."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from .. import _core
from .._analysis.estimate import estimate_from
from .._analysis.model_checks import (
    REJECT_BELOW,
    AgainstMoments,
    GoodnessOfFit,
    Pooled,
    hausman_test,
    pearson,
    pooled,
)
from .._base.checks import show
from .._base.core_arguments import ModelMatrix, Term
from .._base.errors import InputError
from .._base.types import Flags, Floats
from .._model.families import FAMILIES
from .._output.report import Misfit
from .._survey.sampling import Sampling
from .formula import variables_of
from .model import FittedModel, ModelMatrices, Specification


def goodness(
    specification: Specification, frequencies: Sequence["_core.FittedFrequencies"], fitted: int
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


def left_out_terms(
    fit: FittedModel, matrices: ModelMatrices, untestable: Sequence[str]
) -> list[Misfit]:
    """A note if, in the control group, a term that the neutral mean lacks does change it.

    Terms with an `untestable` variable are passed over.
    """
    specification, control = fit.specification, ~fit.specification.treated
    lacking = [
        term for term in specification.sensitive.terms if term not in specification.neutral.terms
    ]
    lacking = [term for term in lacking if not set(variables_of(term)).intersection(untestable)]
    if not lacking:
        return []
    kept, sensitive = fit.neutral.core(matrices.neutral_columns), matrices.sensitive_columns
    added = [place for term in lacking for place in fit.sensitive.positions(term)]
    columns = [column[control] for column in (*kept.columns, *(sensitive[j] for j in added))]
    names = [*kept.names, *(show(fit.sensitive.names[j]) for j in added)]
    usable = [j for j in _independent(columns) if j >= len(kept.names)]
    chosen = [*range(len(kept.names)), *usable]
    matrix = kept._replace(names=[names[j] for j in chosen], columns=[columns[j] for j in chosen])
    try:
        summary = specification.control_group().fit(matrix, ModelMatrix([], None, [])).summary()
        fitted = [j for place, j in enumerate(chosen) if place not in summary["absorbed_terms"]]
        pairs = zip(fitted, summary["neutral"], strict=True)
        pvalues = {
            names[j]: estimate_from(inference).pvalue for j, inference in pairs if j in usable
        }
    except InputError as error:
        return [Misfit(f"The terms left out of the neutral mean could not be tested: {error}.")]
    worst = min(pvalues, key=pvalues.__getitem__, default=None)
    if worst is None or pvalues[worst] * len(pvalues) >= REJECT_BELOW:
        return []
    return [
        Misfit(
            f"The neutral mean leaves out {worst}, but the control group's answers change with it "
            f"(p = {pvalues[worst] * len(pvalues):.2g}). That change is being counted as "
            "prevalence, so the results may be far off. Put the term in the neutral mean."
        )
    ]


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
            estimate_from(model.core.adjusted(columns, columns)["population"])
            for model in (fit, linear)
        )
    except InputError:
        return []
    return [
        hausman_test("the mean prevalence", likelihood.estimate, likelihood.standard_error, moments)
    ]


def _independent(columns: Sequence[Floats]) -> list[int]:
    """The columns that are not combinations of earlier ones."""
    triangle = np.linalg.qr(np.column_stack(columns), mode="r")
    left = abs(np.diag(triangle)) > 1e-9 * np.linalg.norm(triangle, axis=0)[: len(triangle)]
    positions: list[int] = np.flatnonzero(left).tolist()
    return positions
