"""Power in closed form."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._checks import flag, numbers, show
from .._errors import InputError
from .._model.design import MAX_TOTAL, Design
from .._names import Alternative, PlannedMethod
from .._types import Floats, Label
from .formula import Formula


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
        With one population, the test is that its prevalence is zero. With several items, the
        power is that of the weakest.
    far_tail
        Whether a rejection in the wrong direction counts. The paper's tables leave it out.

    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.power(design, 4000, method="restricted", far_tail=False), 3)
    0.582
    """
    formula = Formula.of(design, method, alpha, alternative, population, baseline)
    formula = formula._replace(far_tail=flag("far_tail", far_tail))
    totals = totals_of(design, n_total)
    found = formula.power(design, np.multiply.outer(design._fractions, totals.ravel()))
    return found.reshape(totals.shape) if totals.ndim else float(found[0])


def totals_of(design: Design, n_total: ArrayLike) -> Floats:
    totals = numbers("n_total", n_total)
    if totals.max(initial=0) > MAX_TOTAL:
        raise InputError(f"n_total must be at most {MAX_TOTAL:,}, not {show(totals.max())}")
    if totals.size:
        design._require_enough(totals.min(), (totals.min() * design._fractions).tolist())
    return totals.astype(np.float64, copy=False)
