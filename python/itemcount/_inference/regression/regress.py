"""Item count regression: from a formula and a frame to a fitted model."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from ..._checks import choice, instance, show
from ..._errors import InputError, ModelWarning
from ..._input.roles import Codes, Roles, Where
from ..._input.rows import Rows
from ..._labels import Labelled, key, position
from ..._model.layout import require_family
from ..._model.sampling import read_design
from ..._types import Family, Floats, Label
from ..estimate import Estimate
from ..fit import misfit
from . import covariates, models
from .covariates import Categories, Covariate
from .formula import Side, Terms, parse
from .result import Predictor, Regression


def regress(
    formula: str,
    frame: Any,
    *,
    treated: str | None = None,
    model: Literal["linear", "logistic", "ml"] = "linear",
    family: Family | None = None,
    neutral: str | None = None,
    population: str | None = None,
    weights: str | None = None,
    strata: str | None = None,
    cluster: str | None = None,
    missing: Codes = None,
    real: Codes = None,
    control_answer: str | None = None,
    treatment_answer: str | None = None,
    treated_value: object = None,
    control_value: object = None,
    frequency: str | None = None,
    where: Where = None,
    sheet: str | None = None,
) -> Regression:
    """Regresses the prevalence, and the neutral mean, on covariates.

    A formula is Python code, so never build one from text that you do not trust.

    Parameters
    ----------
    formula
        Such as `"q5 ~ region + age"`. With one answer column for each group, leave out the left.
    frame
        A frame or a file. It is read as by `Survey.from_frame`, whose other arguments these are.
    model
        `"linear"` and `"logistic"` assume no distribution. `"ml"` has a logistic prevalence, and
        needs a `family` for the neutral count; a `ModelWarning` says when the answers reject it.
    neutral
        The neutral mean's own formula, such as `"age"`. By default it has the same terms.
    population
        The covariate that holds the populations: the default of `adjusted_difference`. In the
        negative binomial family each then has its own dispersion. A lone covariate with up to ten
        values is taken to be it.
    """
    choice("model", model, ("linear", "logistic", "ml"))
    if model == "ml":
        require_family(choice("family", family, ("poisson", "negbin", None)), "model='ml'")
    elif family is not None:
        raise InputError(f"model={model!r} assumes no family; leave it out, or choose model='ml'")
    answer, sensitive_side = parse(
        instance("formula", formula, str, "write it like 'q5 ~ region + age'")
    )
    neutral_side = (
        sensitive_side
        if neutral is None
        else parse(instance("neutral", neutral, str, "write it like 'age'"))[1]
    )
    names = list(dict.fromkeys([*sensitive_side.variables, *neutral_side.variables]))
    taken = set(map(key, (answer, treated, control_answer, treatment_answer)))
    for name in names:
        if key(name) in taken:
            raise InputError(
                f"{show(name)} is the answer or the group, and cannot be a covariate too"
            )
    roles = Roles.among(locals() | {"population": None})
    rows = Rows(frame, roles, names)
    given = {
        name: covariates.read(rows.reader(name, general=False), rows.reader(name), rows.notes)
        for name in names
    }
    for name, covariate in given.items():
        rows.drop(covariates.is_missing(covariate), f"no {name}")
    used, design = read_design(rows) if roles.sampling_features else (rows.respondents(), None)
    count = len(used)
    chosen = slice(None) if frequency is None and count == len(rows.in_use) else used
    sample = {name: covariates.take(covariate, chosen) for name, covariate in given.items()}
    arm = rows.arm[chosen].astype(np.float64)
    _require_seen(sample, neutral_side, arm == 0, "control")
    _require_seen(sample, sensitive_side, arm == 1, "treatment")
    sensitive_terms, x = Terms.fitted(sensitive_side, sample, count)
    neutral_terms, z = (
        (sensitive_terms, x) if neutral is None else Terms.fitted(neutral_side, sample, count)
    )
    problem = models.Problem(
        rows.answers[chosen],
        arm,
        design.weights if design else np.ones(count),
        z,
        x,
        (neutral_terms.names, sensitive_terms.names),
        design,
    )
    models.require_identified(problem)
    population = _population(population, sensitive_side, sample)
    labels: tuple[Label, ...] = ()
    if model == "ml":
        own = population if population in neutral_side.variables else None
        labels, indicators = _dispersions(family, own, sample, count)
        solution = models.likelihood(problem, indicators)
    else:
        solution = (models.linear if model == "linear" else models.logistic)(problem)
    notes = [*([design.description] if design else []), *rows.notes]
    if family and solution.goodness_of_fit and solution.goodness_of_fit.rejected:
        notes.append(misfit([family], solution.goodness_of_fit))
        warnings.warn(notes[-1], ModelWarning, stacklevel=2)
    first, second = slice(len(z)), slice(len(z), None)

    def estimates(terms: Terms, part: slice) -> Labelled[Estimate]:
        back = terms.to_original
        values = back @ solution.coefficients[part]
        variances = ((back @ solution.covariance[part, part]) * back).sum(axis=1)
        found = (
            Estimate._of(*pair, solution.df)
            for pair in zip(values.tolist(), variances.tolist(), strict=True)
        )
        return Labelled(zip(terms.names, found, strict=True))

    return Regression(
        formula,
        model,
        family,
        estimates(sensitive_terms, second),
        estimates(neutral_terms, first),
        Labelled(zip(labels, solution.dispersion, strict=True)),
        solution.loglik,
        solution.goodness_of_fit,
        count,
        rows.left_out(),
        tuple(notes),
        population,
        Predictor(
            sensitive_terms,
            solution.coefficients[second],
            solution.covariance[second, second],
            solution.df,
            # The measurements may be views of the user's frame, which may change.
            {name: c if isinstance(c, Categories) else c.copy() for name, c in sample.items()},
            problem.weights,
        ),
    )


def _require_seen(sample: Mapping[str, Covariate], side: Side, inside: Any, arm: str) -> None:
    if not inside.any():
        raise InputError(f"the {arm} group is empty; regression needs both groups")
    for name in side.variables:
        if isinstance(found := sample[name], Categories):
            counts = np.bincount(found.codes[inside], minlength=len(found.labels))
            if not counts.all():
                raise InputError(
                    f"the category {show(found.labels[counts.argmin()])} of {show(name)} does not "
                    f"occur in the {arm} group; merge it with another, or filter it out"
                )


def _population(column: str | None, side: Side, sample: Mapping[str, Covariate]) -> str | None:
    if column is not None:
        return side.variables[
            position("population, a covariate of the formula,", column, side.variables)
        ]
    if len(side.variables) != 1:
        return None
    lone = sample[side.variables[0]]
    return side.variables[0] if isinstance(lone, Categories) or len(np.unique(lone)) <= 10 else None


def _dispersions(
    family: str | None, column: str | None, sample: Mapping[str, Covariate], count: int
) -> tuple[tuple[Label, ...], Floats]:
    """The dispersions' labels, and which rows each belongs to."""
    if family == "poisson":
        return (), np.empty((0, count))
    if column is None:
        return ("all",), np.ones((1, count))
    found = covariates.levels(column, sample[column])
    return found.labels, np.equal.outer(np.arange(len(found.labels)), found.codes).astype(
        np.float64
    )
