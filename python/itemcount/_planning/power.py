"""Power in closed form."""

from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from .._analysis.compare import two_of
from .._analysis.estimate import critical_value, side_of
from .._checks import choice, proportion, show
from .._errors import InputError
from .._layout import Pair
from .._types import Alternative, Floats, Label
from .design import MAX_TOTAL, Design, as_design

PlannedMethod: TypeAlias = Literal["t", "corrected", "restricted", "homogeneity"]


class Test(NamedTuple):
    """A test whose options are checked."""

    method: str
    pair: Pair
    alpha: float
    side: int
    far_tail: bool = True

    @classmethod
    def of(
        cls,
        design: Design,
        method: str,
        alpha: float,
        alternative: Alternative,
        population: Label,
        baseline: Label,
    ) -> "Test":
        layout, side = as_design(design)._layout, side_of(alternative)
        if method == "homogeneity" and (side or population is not None or baseline is not None):
            raise InputError("the test of homogeneity takes no alternative, population or baseline")
        if method in ("homogeneity", "restricted"):
            two_of(layout)
        alpha = proportion("alpha", alpha, ends=False)
        return cls(method, layout.pair(population, baseline), alpha, side)

    def power(self, design: Design, sizes: Floats) -> Floats:
        """The power for groups of `sizes`, which has one row for each group."""
        if self.method == "homogeneity":
            return _homogeneity(design, sizes, self.alpha)
        return self.from_spread(
            effect(design, self.pair), *spread(design, sizes, self.pair, self.method)
        )

    def from_spread(
        self, difference: float, null: Floats, actual: Floats, inverse_df: Floats
    ) -> Floats:
        """(4), (8), (17) and (21), from the variances under the null and the alternative.

        A t test loses what z²/2 fewer degrees of freedom would cost (Guenther 1981).
        """
        z = critical_value(self.alpha, self.side)
        shift = self.side * difference if self.side else abs(difference)
        shifted = shift / np.sqrt(actual * (1 + z * z / 2 * inverse_df))
        threshold = z * np.sqrt(null / actual)
        near: Floats = special.ndtr(shifted - threshold)
        return (
            near + special.ndtr(-shifted - threshold) if self.far_tail and not self.side else near
        )


def closed_form(design: Design, method: str, *options: Any) -> Test:
    if isinstance(method, str) and method == "likelihood-ratio":
        raise InputError("the likelihood-ratio test has no closed-form power; use simulate_power")
    methods = ("t", "corrected", "restricted", "homogeneity")
    return Test.of(design, choice("method", method, methods), *options)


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
    method: PlannedMethod = "t",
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
        `"t"` (and `"corrected"`, which has the same formula), the paper's `"restricted"` test, or
        `"homogeneity"`. With one population, the test is that its prevalence is zero.
    far_tail
        Whether a rejection in the wrong direction counts. The paper's tables leave it out.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.power(design, 4000, method="restricted", far_tail=False), 3)
    0.582
    """
    test = closed_form(design, method, alpha, alternative, population, baseline)
    test = test._replace(far_tail=bool(far_tail))
    totals = totals_of(design, n_total)
    found = test.power(design, np.multiply.outer(design._fractions, totals.ravel()))
    return found.reshape(totals.shape) if totals.ndim else float(found[0])


def totals_of(design: Design, n_total: ArrayLike) -> Floats:
    try:
        totals = np.asarray(n_total)
    except ValueError:
        totals = np.asarray(None)
    if totals.dtype.kind not in "iuf" or not totals.max(initial=0) <= MAX_TOTAL:
        raise InputError(f"n_total must be numbers up to {MAX_TOTAL:,}, not {show(n_total)}")
    if totals.size:
        design._require_two(totals.min(), (totals.min() * design._fractions).tolist())
    return totals.astype(np.float64, copy=False)


def effect(design: Design, pair: Pair) -> float:
    return design._prevalence[pair[0]] - (0 if pair[1] is None else design._prevalence[pair[1]])


def spread(
    design: Design, sizes: Floats, pair: Pair, method: str = "t"
) -> tuple[Floats, Floats, Floats]:
    """An estimate's variance as the test sees it, its true variance, and one over the test's df."""
    groups = list(design._layout.signs(pair))
    n, variance = sizes[groups], design._variances[groups, None]
    if not variance.any():
        raise InputError("the design's answers have no variation at all; raise the neutral mean")
    parts = variance / n
    actual = parts.sum(axis=0)
    pooled = design.is_shared and pair[1] is not None
    if method != "restricted" and not pooled:
        return actual, actual, (parts * parts / (n - 1)).sum(axis=0) / (actual * actual)
    if method != "restricted":
        df = n[0] + n[1] - 2
        return (variance * (n - 1)).sum(axis=0) / df * (1 / n[0] + 1 / n[1]), actual, 1 / df
    prevalence = np.array(design._prevalence)[groups, None]
    neutral = np.array([design._neutral[group].variance for group in groups])[:, None] / n
    # The weights are the sizes in the shared design, and those of (5) and (19) in the classic one.
    treated = [0, 1] if pooled else [0, 2]
    weights = n if pooled else np.array([parts[2] + parts[3], parts[0] + parts[1]])
    common = (weights * prevalence[treated]).sum(axis=0) / weights.sum(axis=0)
    null = neutral.sum(axis=0) + common * (1 - common) * (1 / n[treated]).sum(axis=0)
    return null, actual, np.zeros(1)


def _homogeneity(design: Design, sizes: Floats, alpha: float) -> Floats:
    """From the noncentral F distribution."""
    count = len(design.populations)
    prevalence = np.array(design._prevalence[:count])[:, None]
    spreads = [spread(design, sizes, (i, None)) for i in range(count * (not design.is_shared))]
    if design.is_shared:
        n, variance = sizes[:count], design._variances[:count, None]
        spread(design, sizes, (1, 0))
        df = n.sum(axis=0) - count
        within = (variance * (n - 1)).sum(axis=0) / df
        weights = n / within
        # Where variances differ, the sum of squares between groups is scaled by this under the null.
        scale = (variance * (1 - n / n.sum(axis=0))).sum(axis=0) / ((count - 1) * within)
    else:
        weights = 1 / np.array([found[1] for found in spreads])
        unevenness = (1 - weights / weights.sum(axis=0)) ** 2 * [found[2] for found in spreads]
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
