"""Tests of the neutral mean in the control group, for curvature, interactions and omitted terms.

In the logistic and maximum likelihood models, any pattern that the neutral mean misses is
attributed to the prevalence. The linear model is not affected, because its two groups have the same
terms.
"""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np

from .._analysis.estimate import estimate_from
from .._base.checks import REJECT_BELOW, show
from .._base.core_arguments import ModelMatrix
from .._base.errors import InputError
from .._base.types import Flags, Floats
from .._output.report import Misfit
from .covariates import Categories, is_continuous, levels
from .formula import made_categorical, variables_of
from .joint import joint_test
from .model import FittedModel, ModelMatrices, Specification

P_SQUARE, P_CUBE, P_INTERACTIONS = 0.15, 0.01, 0.05
"""The p-values below which terms are added.

A needless term costs little precision, whereas a missing term causes bias.
"""
MIN_PEOPLE = 20
"""A candidate interaction must be non-zero for at least this many people in the control group."""
MAX_INTERACTION_COLUMNS = 60

type Candidates = dict[str, dict[str, Floats]]
"""Sets of named columns that are tested together. The key of a set describes it in words."""


def with_flexible_neutral_mean(
    specification: Specification, matrices: ModelMatrices
) -> tuple[Specification, list[str]]:
    """Adds the curvature and interactions that are detected in the control group, with a note."""
    splines, interactions = _splines(specification), _interactions(specification)
    powers: Candidates = {}
    for name, columns in splines.items():
        square, *higher = columns
        powers[square] = {square: columns[square]}
        powers |= {f"cube of {name}": {cube: columns[cube]} for cube in higher[:1]}
    if not powers and not interactions:
        return specification, []
    try:
        pvalues = _tests(specification, matrices, powers | interactions)
    except InputError:
        # A sparse interaction may leave the control group without an estimate.
        try:
            pvalues = _tests(specification, matrices, powers)
        except InputError as error:
            return specification, [f"The neutral mean could not be tested for curvature: {error}."]
    added = {
        f"a curve in {name}": columns
        for name, columns in splines.items()
        if pvalues.get(next(iter(columns)), 1) < P_SQUARE
        or pvalues.get(f"cube of {name}", 1) < P_CUBE
    } | {
        description: columns
        for description, columns in interactions.items()
        if pvalues.get(description, 1) * len(interactions) < P_INTERACTIONS
    }
    if not added:
        return specification, []
    columns = {name: column for group in added.values() for name, column in group.items()}
    control = ~specification.treated
    present = [column[control] for column in matrices.neutral_columns]
    new = _independent(present, [column[control] for column in columns.values()])
    neutral, sample = specification.neutral, dict(specification.covariates)
    for name in itertools.compress(columns, new):
        neutral, sample[name] = neutral.plus(name), columns[name]
    note = (
        f"The control group's answers show {', and '.join(added)}. The neutral mean was extended "
        "to allow for this pattern, which would otherwise be attributed to the prevalence. To "
        "choose its terms yourself, give neutral=."
    )
    return dataclasses.replace(specification, neutral=neutral, covariates=sample), [note]


def _splines(specification: Specification) -> Candidates:
    """Each numeric covariate's non-linear terms in a cubic spline with a knot at the median."""
    splines, is_categorical = {}, set(map(made_categorical, specification.neutral.factors))
    for name in specification.neutral.variables:
        covariate = specification.covariates[name]
        if (
            isinstance(covariate, Categories)
            or name in is_categorical
            or not is_continuous(covariate)
        ):
            continue
        z = _standardised(covariate)
        # The square and the cube are tested separately, so the cube is made orthogonal to the lower
        # powers.
        cube = z * z * z
        square = z * z - cube.mean() * z - 1
        cube = cube - cube.mean() - np.mean(cube * z) * z
        cube -= cube @ square / (square @ square) * square
        above = np.maximum(z - np.median(z), 0)
        knot = above * above * above
        splines[name] = {f"{name} curve {k}": c for k, c in enumerate((square, cube, knot), 1)}
    return splines


def _interactions(specification: Specification) -> Candidates:
    """The interactions of each pair of covariates, starting with those that have fewest columns."""
    control, factors = ~specification.treated, {}
    for name in specification.neutral.variables:
        covariate = specification.covariates[name]
        if name in map(made_categorical, specification.neutral.factors):
            covariate = levels(name, covariate)
        factors[name] = covariate

    def width(name: str) -> int:
        covariate = factors[name]
        return len(covariate.labels) - 1 if isinstance(covariate, Categories) else 1

    @functools.cache
    def columns_of(name: str) -> dict[str, Floats]:
        covariate = factors[name]
        if not isinstance(covariate, Categories):
            if is_continuous(covariate):
                return {name: _standardised(covariate)}
            return {name: (covariate > covariate.min()).astype(np.float64)}
        return {
            f"{name}[{label}]": (covariate.codes == code).astype(np.float64)
            for code, label in enumerate(covariate.labels)
            if code
        }

    columns_left = min(MAX_INTERACTION_COLUMNS, int(control.sum()) // MIN_PEOPLE)
    interactions = {}
    pairs = itertools.combinations(factors, 2)
    for first, second in sorted(pairs, key=lambda pair: width(pair[0]) * width(pair[1])):
        if (columns_left := columns_left - width(first) * width(second)) < 0:
            break
        products = {
            f"{a} by {b}".replace("`", "'"): product
            for (a, x), (b, y) in itertools.product(
                columns_of(first).items(), columns_of(second).items()
            )
            if np.count_nonzero(((product := x * y) != 0) & control) >= MIN_PEOPLE
        }
        if products:
            interactions[f"an interaction of {first} and {second}"] = products
    return interactions


def _standardised(values: Floats) -> Floats:
    standardised: Floats = (values - values.mean()) / values.std()
    return standardised


def left_out_terms(
    fit: FittedModel, matrices: ModelMatrices, untestable: Sequence[str]
) -> list[Misfit]:
    """A warning if the neutral mean omits a term of the prevalence that affects it.

    Terms that use an `untestable` variable are skipped.
    """
    specification, names = fit.specification, fit.sensitive.names
    candidates = {
        names[place]: {names[place]: matrices.sensitive_columns[place]}
        for term in specification.sensitive.terms
        if term not in specification.neutral.terms and not set(variables_of(term)) & set(untestable)
        for place in fit.sensitive.positions(term)
    }
    try:
        pvalues = _tests(specification, matrices, candidates)
    except InputError as error:
        return [Misfit(f"The terms left out of the neutral mean could not be tested: {error}.")]
    worst = min(pvalues, key=pvalues.__getitem__, default=None)
    if worst is None or pvalues[worst] * len(pvalues) >= REJECT_BELOW:
        return []
    return [
        Misfit(
            f"The neutral mean leaves out {show(worst)}, but the control group's answers depend on "
            f"that term (p = {pvalues[worst] * len(pvalues):.2g}). Its effect on the neutral "
            "answers is attributed to the prevalence, so the results may be badly biased. Add the "
            "term to the neutral mean."
        )
    ]


def _tests(
    specification: Specification, matrices: ModelMatrices, candidates: Candidates
) -> dict[str, float]:
    """Adds all the candidates to the control group's model, and returns the p-value of each.

    A candidate that is collinear with the existing terms gets no p-value.
    """
    control = np.flatnonzero(~specification.treated)
    matrix = matrices.neutral.core(matrices.neutral_columns)
    offered = [
        (description, name, column[control])
        for description, columns in candidates.items()
        for name, column in columns.items()
    ]
    if not offered:
        return {}
    present = [column[control] for column in matrix.columns]
    added = list(itertools.compress(offered, _independent(present, [c for *_, c in offered])))
    if not added:
        return {}
    owners, names, columns = zip(*added, strict=True)
    matrix = matrix._replace(names=[*matrix.names, *map(show, names)], columns=[*present, *columns])
    fit = specification.control_group().fit(matrix, ModelMatrix([], None, []))
    summary, by_owner = fit.summary(), dict[str, list[int]]()
    fitted = [j for j in range(len(matrix.names)) if j not in summary["absorbed_terms"]]
    for place, j in enumerate(fitted):
        if j >= len(present):
            by_owner.setdefault(owners[j - len(present)], []).append(place)
    return {
        description: joint_test(description, dict(enumerate(places)), fit).pvalue
        if len(places) > 1
        else estimate_from(summary["neutral"][places[0]]).pvalue
        for description, places in by_owner.items()
    }


def _independent(present: Sequence[Floats], offered: Sequence[Floats]) -> Flags:
    """Which `offered` columns are linearly independent of the `present` and the earlier columns."""
    columns = np.array([*present, *offered])
    products = columns @ columns.T
    lengths, is_new = products.diagonal().copy(), np.zeros(len(columns), bool)
    for j in range(len(columns)):
        if products[j, j] > 1e-10 * lengths[j]:
            is_new[j] = True
            products = products - np.outer(products[j], products[j] / products[j, j])
    return is_new[len(present) :]
