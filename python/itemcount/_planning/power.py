"""Power in closed form."""

from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from .. import _core
from .._checks import choice, flag, numbers, show
from .._errors import InputError
from .._inference import methods
from .._inference.estimate import critical_value
from .._model.design import MAX_TOTAL, Design
from .._model.layout import Pair
from .._types import Alternative, Floats, Label

PlannedMethod: TypeAlias = Literal["t", "corrected", "restricted", "homogeneity"]


class Test(methods.Test):
    def power(self, design: Design, sizes: Floats) -> Floats:
        """The power for groups of `sizes`, which has one row for each group."""
        if self.method == "homogeneity":
            return _homogeneity(design, sizes, self.alpha)
        return self.at(design._truth(self.pair), spread(design, sizes, self.pair, self.method))

    def at(self, difference: float, found: "Spread") -> Floats:
        """(4), (8), (17) and (21), and their counterpart for the t tests.

        A t test loses what z²/2 fewer degrees of freedom would cost (Guenther 1981), and its power
        takes the first Edgeworth term, for the skewness of the estimate and of its standard error.
        """
        z = critical_value(self.alpha, self.side)
        shift = difference / np.sqrt(found.actual * (1 + z * z / 2 * found.inverse_df))
        threshold = z * np.sqrt(found.null / found.actual)

        def tail(sign: float) -> Floats:
            gap = threshold - sign * shift
            if self.method != "restricted":
                near = np.clip(gap, -3, 3)
                term = found.skewness * (near * near - 1) / 6 - found.coupling * (z / 2) * near
                gap = gap - sign * (term + found.correction * ((2 * z * z + 1) / 6))
            chance: Floats = special.ndtr(-gap)
            return chance

        side = self.side or (1 if difference >= 0 else -1)
        return (
            tail(side)
            if self.side or not self.far_tail
            else np.minimum(tail(side) + tail(-side), 1)
        )


def closed_form(design: Design, method: str, *options: Any) -> Test:
    if isinstance(method, str) and method == "likelihood-ratio":
        raise InputError("the likelihood-ratio test has no closed-form power; use simulate_power")
    names = ("t", "corrected", "restricted", "homogeneity")
    return Test.of(design, choice("method", method, names), *options)


@overload
def power(
    design: Design,
    n_total: float,
    *,
    method: PlannedMethod = ...,
    alpha: float = ...,
    alternative: Alternative = ...,
    far_tail: bool = ...,
    population: Label = ...,
    baseline: Label = ...,
) -> float: ...
@overload
def power(
    design: Design,
    n_total: NDArray[Any] | list[int] | range,
    *,
    method: PlannedMethod = ...,
    alpha: float = ...,
    alternative: Alternative = ...,
    far_tail: bool = ...,
    population: Label = ...,
    baseline: Label = ...,
) -> Floats: ...
def power(
    design: Design,
    n_total: ArrayLike,
    *,
    method: PlannedMethod = "corrected",
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    far_tail: bool = True,
    population: Label = None,
    baseline: Label = None,
) -> float | Floats:
    """The chance that a test rejects, for `n_total` respondents in all, or an array of totals.

    Parameters
    ----------
    method
        `"corrected"`, `"t"` or `"restricted"`, as in `compare`, or `"homogeneity"`.
        With one population, the test is that its prevalence is zero.
    far_tail
        Whether a rejection in the wrong direction counts. The paper's tables leave it out.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.power(design, 4000, method="restricted", far_tail=False), 3)
    0.582
    """
    test = closed_form(design, method, alpha, alternative, population, baseline)
    test = test._replace(far_tail=flag("far_tail", far_tail))
    totals = totals_of(design, n_total)
    found = test.power(design, np.multiply.outer(design._fractions, totals.ravel()))
    return found.reshape(totals.shape) if totals.ndim else float(found[0])


def totals_of(design: Design, n_total: ArrayLike) -> Floats:
    totals = numbers("n_total", n_total)
    if totals.max(initial=0) > MAX_TOTAL:
        raise InputError(f"n_total must be at most {MAX_TOTAL:,}, not {show(totals.max())}")
    if totals.size:
        design._require_two(totals.min(), (totals.min() * design._fractions).tolist())
    return totals.astype(np.float64, copy=False)


class Spread(NamedTuple):
    """The sampling distribution of an estimate, and of the test's view of it."""

    null: Floats
    """The variance that the test divides by."""
    actual: Floats
    inverse_df: Floats | float
    skewness: Floats
    coupling: Floats | float = 0.0
    """The covariance of the estimate with its estimated variance, standardised."""
    correction: Floats | float = 0.0
    """The skewness that the test corrects for."""


def spread(design: Design, sizes: Floats, pair: Pair, method: str = "t") -> Spread:
    signs = design._layout.signs(pair)
    groups, sign = list(signs), np.array(list(signs.values()))
    n, (variance, third) = sizes[groups], design._cumulants(groups)
    if not variance.any():
        raise InputError("the design's answers have no variation at all; raise the neutral mean")
    share = 1 / n
    parts = variance[:, None] * share
    actual = parts.sum(axis=0)
    cubed = actual * np.sqrt(actual)
    skewness = _bounded((sign * third) @ (share * share) / cubed)
    pooled = design.is_shared and pair[1] is not None
    if method != "restricted" and not pooled:
        inverse_df = (parts * parts / (n - 1)).sum(axis=0) / (actual * actual)
        correction: Floats | float = 0.0
        if method == "corrected":
            t, c = n[::2], n[1::2]
            seen = (
                sign[::2]
                @ ((third[::2, None] * t + third[1::2, None] * c) * (c - t) / (t * c) ** 2)
                / cubed
            )
            correction = _bounded(
                seen - np.clip(seen, -_core.NEGLIGIBLE_SKEWNESS, _core.NEGLIGIBLE_SKEWNESS)
            )
        return Spread(actual, actual, inverse_df, skewness, skewness, correction)
    if method != "restricted":
        scale = (share[0] + share[1]) / (df := n[0] + n[1] - 2)
        null = variance @ (n - 1) * scale
        return Spread(
            null,
            actual,
            1 / df,
            skewness,
            _bounded(sign @ third * scale / (actual * np.sqrt(null))),
        )
    prevalence = np.array(design._prevalence)[groups, None]
    neutral = np.array([design._neutral[group].variance for group in groups])[:, None] / n
    # The weights are the sizes in the shared design, and those of (5) and (19) in the classic one.
    treated = [0, 1] if pooled else [0, 2]
    weights = n if pooled else np.array([parts[2] + parts[3], parts[0] + parts[1]])
    common = (weights * prevalence[treated]).sum(axis=0) / weights.sum(axis=0)
    null = neutral.sum(axis=0) + common * (1 - common) * (1 / n[treated]).sum(axis=0)
    return Spread(null, actual, 0.0, skewness)


def _bounded(skewness: Floats) -> Floats:
    return np.clip(skewness, -_core.LARGEST_SKEWNESS, _core.LARGEST_SKEWNESS)


def _homogeneity(design: Design, sizes: Floats, alpha: float) -> Floats:
    """From the noncentral F distribution."""
    count = len(design.populations)
    prevalence = np.array(design._prevalence[:count])[:, None]
    spreads = [spread(design, sizes, (i, None)) for i in range(count * (not design.is_shared))]
    if design.is_shared:
        n, variance = sizes[:count], design._cumulants(range(count))[0][:, None]
        spread(design, sizes, (1, 0))
        df = n.sum(axis=0) - count
        within = (variance * (n - 1)).sum(axis=0) / df
        weights = n / within
        # Unequal variances scale the sum of squares between groups by this, under the null.
        scale = (variance * (1 - n / n.sum(axis=0))).sum(axis=0) / ((count - 1) * within)
    else:
        weights = 1 / np.array([found.actual for found in spreads])
        unevenness = (1 - weights / weights.sum(axis=0)) ** 2 * [
            found.inverse_df for found in spreads
        ]
        df, scale = (count**2 - 1) / (3 * unevenness.sum(axis=0)), 1.0
    centre = (weights * prevalence).sum(axis=0) / weights.sum(axis=0)
    # Past these limits the power no longer changes, and SciPy's routines give up.
    shift = np.minimum((weights * (prevalence - centre) ** 2).sum(axis=0) / scale, 1e5)
    df = np.minimum(df, 1e7)
    critical = special.fdtri(count - 1, df, 1 - alpha) / scale
    missed = special.ncfdtr(count - 1, df, np.maximum(shift, 1e-12), critical)
    # SciPy gives NaN where that lower tail underflows.
    found: Floats = 1 - np.nan_to_num(missed)
    return found
