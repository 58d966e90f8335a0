"""The three models, on standardised matrices with a column for each respondent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ... import _core
from ..._checks import listing, show
from ..._errors import InputError
from ..._model.sampling import SamplingDesign
from ..._types import Floats
from ..estimate import NO_VARIATION
from ..goodness import GoodnessOfFit, pearson, pooled, reach

MOST_STEPS = 200
DIVERGED = 100.0
"""A standardised coefficient with a standard error above this is running off to infinity."""
LARGEST_TESTED = 500
"""Above this answer, the chance of a zero can underflow, and the fit is not tested."""
_WARM_START_ROWS = 20_000
_BLOCK = 8192


class Problem(NamedTuple):
    answers: Floats
    treated: Floats
    weights: Floats
    neutral: Floats
    sensitive: Floats
    names: tuple[Sequence[str], Sequence[str]]
    """The neutral and the sensitive terms."""
    design: SamplingDesign | None


class Solution(NamedTuple):
    """The neutral coefficients, then the sensitive ones."""

    coefficients: Floats
    covariance: Floats
    df: float
    loglik: float | None = None
    dispersion: Sequence[float] = ()
    goodness_of_fit: GoodnessOfFit | None = None


def require_identified(problem: Problem) -> None:
    """Neutral terms must vary independently among controls, sensitive ones among the treated."""
    sides = (
        (problem.neutral, 1 - problem.treated, "control"),
        (problem.sensitive, problem.treated, "treatment"),
    )
    for (matrix, inside, arm), names in zip(sides, problem.names, strict=True):
        if inside.sum() <= len(names):
            raise InputError(
                f"the {arm} group has {inside.sum():.0f} respondents, too few for {len(names)} "
                "terms"
            )
        # Terms that vary independently in the first rows do so in all.
        if np.linalg.eigvalsh(_gram(matrix[:, :512], inside[:512]))[0] > 1e-10 * len(inside):
            continue
        gram = _gram(matrix, inside) / inside.sum()
        if np.linalg.eigvalsh(gram)[0] > 1e-10:
            continue
        last = next(
            k for k in range(len(names)) if np.linalg.eigvalsh(gram[: k + 1, : k + 1])[0] <= 1e-10
        )
        involved = np.flatnonzero(
            abs(np.linalg.eigh(gram[: last + 1, : last + 1])[1][:-1, 0]) > 1e-3
        )
        others = [names[k] for k in involved.tolist() if names[k] != "Intercept"]
        how = f"collinear with {listing(others)}" if others else "constant"
        raise InputError(
            f"in the {arm} group, the term {show(names[last])} is {how}; leave it out, or merge "
            "categories"
        )


def linear(problem: Problem) -> Solution:
    """Least squares on the neutral terms and on the sensitive ones times treatment (Imai 2011)."""
    count, weights = len(problem.answers), problem.weights
    blocks = [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]

    def columns(rows: slice) -> Floats:
        return np.concatenate(
            [problem.neutral[:, rows], problem.sensitive[:, rows] * problem.treated[rows]]
        )

    width = len(problem.neutral) + len(problem.sensitive)
    gram, moment = np.zeros((width, width)), np.zeros(width)
    for rows in blocks:
        x = columns(rows)
        weighted = x * weights[rows] if problem.design else x
        gram, moment = gram + weighted @ x.T, moment + weighted @ problem.answers[rows]
    bread = np.linalg.inv(gram)
    coefficients = bread @ moment
    influences, covariance, squares = [], np.zeros_like(bread), 0.0
    for rows in blocks:
        x = columns(rows)
        influence, residuals = bread @ x, problem.answers[rows] - coefficients @ x
        squares += float(residuals @ residuals)
        if problem.design:
            influences.append(influence * (weights[rows] * residuals))
            continue
        free = 1 - np.einsum("ij,ij->j", influence, x)
        if free.min() < 1e-9:
            term = [*problem.names[0], *problem.names[1]][
                int(abs(influence[:, free.argmin()]).argmax())
            ]
            raise InputError(
                f"the term {show(term)} rests on one respondent in a group, so it has no standard "
                "error"
            )
        influence *= residuals / np.sqrt(free)
        covariance += influence @ influence.T
    if squares <= 1e-20 * count:
        raise InputError(NO_VARIATION)
    if problem.design:
        return Solution(
            coefficients, problem.design.covariance(np.hstack(influences).T), problem.design.df
        )
    return Solution(coefficients, covariance, count - len(coefficients))


def logistic(problem: Problem) -> Solution:
    """The neutral mean by Poisson's estimating equations, then the prevalence by least squares."""
    y, treated, weights, z, x = problem[:5]
    nothing = np.empty((0, len(y)))
    control_weights, treated_weights = weights * (1 - treated), weights * treated
    neutral_start, sensitive_start = _start(problem)
    first = _climb(
        ("likelihood", (y, 0 * y, control_weights), (z, nothing, nothing)), neutral_start
    )
    mean = np.exp(np.minimum(first["theta"] @ z, 35))
    first_bread = _inverse(
        _gram(z, control_weights * mean), first["converged"], problem.names[0], ()
    )
    second = _climb(
        ("least squares", (y - mean, treated, treated_weights), (nothing, nothing, x)),
        sensitive_start,
    )
    prevalence = special.expit(second["theta"] @ x)
    slope = treated_weights * prevalence * (1 - prevalence)
    second_bread = _inverse(
        _gram(x, slope * prevalence * (1 - prevalence)), second["converged"], (), problem.names[1]
    )
    # An error in the neutral mean passes into the prevalence.
    carried = second_bread @ (x * (slope * mean)) @ z.T @ first_bread
    bread = np.block([[first_bread, np.zeros((len(z), len(x)))], [-carried, second_bread]])
    scores = np.concatenate(
        [z * (control_weights * (y - mean)), x * (slope * (y - mean - prevalence))]
    )
    meat = (
        problem.design.covariance(scores.T)
        if problem.design
        else scores @ scores.T * len(y) / (len(y) - len(scores))
    )
    df = problem.design.df if problem.design else np.inf
    return Solution(np.concatenate([first["theta"], second["theta"]]), bread @ meat @ bread.T, df)


def likelihood(problem: Problem, indicators: Floats) -> Solution:
    """`indicators` has a row for each dispersion, and none in the Poisson family."""
    y, treated, weights, z, x = problem[:5]
    data = ("likelihood", (y, treated, weights), (z, indicators, x))
    neutral_start, sensitive_start = _start(problem)
    spread = max(y.var() - y.mean(), 0) / y.mean() ** 2 if len(indicators) else 0
    found = _climb(
        data, np.concatenate([neutral_start, np.full(len(indicators), spread), sensitive_start])
    )
    theta = found["theta"]
    dispersion = theta[len(z) : len(z) + len(indicators)]
    # A dispersion at zero stays there, and adds nothing to the errors.
    order = np.r_[: len(z), len(theta) - len(x) : len(theta), len(z) + np.flatnonzero(dispersion)]
    covariance = _inverse(
        -found["hessian"][np.ix_(order, order)], found["converged"], *problem.names
    )
    if problem.design:
        rows = _core.regression_scores(data, theta.tolist())
        scores = np.concatenate([matrix * row for matrix, row in zip(data[2], rows, strict=True)])
        covariance = covariance @ problem.design.covariance(scores[order].T) @ covariance
    kept = len(z) + len(x)
    return Solution(
        theta[order[:kept]],
        covariance[:kept, :kept],
        problem.design.df if problem.design else np.inf,
        found["value"],
        dispersion.tolist(),
        _goodness(problem, data, theta, 2 + bool(dispersion.any())),
    )


def _gram(matrix: Floats, weights: Floats) -> Any:
    blocks = (slice(start, start + _BLOCK) for start in range(0, len(weights), _BLOCK))
    return sum((matrix[:, rows] * weights[rows]) @ matrix[:, rows].T for rows in blocks)


def _start(problem: Problem) -> list[Floats]:
    """The coefficients that give everyone the overall neutral mean and prevalence."""
    treated, answers = problem.treated, problem.answers
    total, count = answers @ treated, treated.sum()
    control, treatment = (answers.sum() - total) / (len(answers) - count), total / count
    if control == 0:
        raise InputError(
            "the control group answered only zeros, so its mean has no logarithm; use "
            "model='linear'"
        )
    levels = np.log(control), special.logit(np.clip(treatment - control, 0.1, 0.9))
    return [
        level
        * (
            np.equal(names, "Intercept")
            if "Intercept" in names
            else np.linalg.solve(matrix @ matrix.T, matrix.sum(axis=1))
        )
        for level, matrix, names in zip(levels, problem[3:5], problem.names, strict=True)
    ]


def _climb(data: Any, start: Floats) -> Any:
    """A large sample starts from the fit to a part of it, which spares passes over the whole."""
    criterion, vectors, matrices = data
    count = len(vectors[0])
    if count > 8 * _WARM_START_ROWS:
        # A golden-ratio walk cannot fall in step with the order of the rows.
        part = np.sort(
            (np.arange(max(_WARM_START_ROWS, count // 16)) * 0.6180339887498949 % 1 * count).astype(
                np.int64
            )
        )
        pilot = (
            criterion,
            tuple(v[part] for v in vectors),
            tuple(m.take(part, axis=1) for m in matrices),
        )
        rough = _core.regress(pilot, start.tolist(), 30)
        start = rough["theta"] if rough["converged"] and abs(rough["theta"]).max() < 8 else start
    found = _core.regress(data, start.tolist(), MOST_STEPS)
    return found | {"hessian": found["hessian"].reshape(len(start), -1)}


def _inverse(
    information: Floats, converged: bool, neutral: Sequence[str], sensitive: Sequence[str]
) -> Floats:
    """The inverse information, unless some coefficient has run off or the search has failed."""
    values, vectors = np.linalg.eigh(information)
    inverse: Floats = (vectors / np.maximum(abs(values), 1e-30)) @ vectors.T
    runaway = np.diag(inverse) > DIVERGED**2
    for names, flags, what in (
        (neutral, runaway, "the neutral mean goes to zero"),
        (sensitive, runaway[len(neutral) :], "the prevalence goes to its boundary, 0 or 1,"),
    ):
        if terms := [name for name, flag in zip(names, flags, strict=False) if flag]:
            named = [name for name in terms if name != "Intercept"]
            where = f"for some values of {listing(named)} (separation)" if named else "for everyone"
            raise InputError(
                f"{what} {where}, so there is no finite estimate; use fewer terms, or "
                "model='linear'"
            )
    if not converged or values[0] <= 0:
        raise InputError(
            f"the fit did not converge in {MOST_STEPS} steps; use fewer terms, or model='linear'"
        )
    return inverse


def _goodness(problem: Problem, data: Any, theta: Floats, fitted: int) -> GoodnessOfFit:
    """Each arm's frequencies against the fit's, with Rao and Scott's first-order correction."""
    answers, weights = problem.answers.astype(np.int64), problem.weights
    if answers.max() > LARGEST_TESTED:
        return GoodnessOfFit(0.0, 0, None)
    expected = _core.regression_expected(data, theta.tolist(), reach(int(answers.max())))
    treated = np.bincount(answers, weights * problem.treated)
    cells = list(map(pooled, [np.bincount(answers, weights) - treated, treated], expected))
    inflation = 1.0
    if problem.design:
        effects = []
        for inside, (edges, found, wanted) in zip(
            (1 - problem.treated, problem.treated), cells, strict=True
        ):
            covariance = problem.design.covariance(weights * inside, edges.searchsorted(answers))
            centring = (np.eye(len(found)) - (found / found.sum())[:, None])[:, : len(covariance)]
            effects.append(np.diag(centring @ covariance @ centring.T) @ (1 / wanted))
        inflation = max(sum(effects) / max(sum(len(edges) for edges, _, _ in cells), 1), 1e-9)
    return pearson(cells, fitted, inflation)
