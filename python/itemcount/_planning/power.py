"""Power in closed form."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import flag, numbers, show
from .._base.choices import Alternative, PlannedMethod
from .._base.docstrings import documented
from .._base.errors import InputError
from .._base.types import Floats, Label, PerPopulation
from .._design.design import Design, scenario_of
from .._design.fieldwork import Fieldwork
from .._design.scenario import MAX_TOTAL, Scenario
from .formula import PowerFormula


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
    fieldwork: Fieldwork | None = ...,
    response_rate: PerPopulation[float] = ...,
    design_effect: float = ...,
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
    fieldwork: Fieldwork | None = ...,
    response_rate: PerPopulation[float] = ...,
    design_effect: float = ...,
) -> Floats: ...
@documented()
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
    fieldwork: Fieldwork | None = None,
    response_rate: PerPopulation[float] = 1,
    design_effect: float = 1,
) -> float | Floats:
    """The chance that a test rejects, for `n_total` people approached, or an array of totals.

    Parameters
    ----------
    n_total
        Everyone approached, in all groups; or an array of such totals.
    method
        `"corrected"`, `"t"` or `"restricted"`, as in `compare`, or `"homogeneity"`.
        With one population, the test is that its prevalence is zero. With several items, the
        power is that of the weakest.
    far_tail
        Whether a rejection in the wrong direction counts. The paper's tables leave it out.
    fieldwork
        Clusters, weights, non-response and imperfect answers.
    response_rate, design_effect
        The short form: the share of those approached who answer, and Kish's design effect, by which
        the sampling design multiplies the variance.

    Returns
    -------
    float or array
        The power for each total.

    Examples
    --------
    >>> import itemcount as ic
    >>> design = ic.Design.shared(prevalence=(0.1, 0.2), neutral=ic.Poisson(2))
    >>> round(ic.power(design, 4000, method="restricted", far_tail=False), 3)
    0.582
    """
    scenario = scenario_of(design, fieldwork, response_rate, design_effect)
    formula = PowerFormula.from_options(scenario, method, alpha, alternative, population, baseline)
    formula = formula._replace(far_tail=flag("far_tail", far_tail))
    totals = _checked_totals(scenario, n_total)
    powers = formula.power(scenario, np.multiply.outer(scenario.fractions, totals.ravel()))
    return powers.reshape(totals.shape) if totals.ndim else float(powers[0])


def _checked_totals(scenario: Scenario, n_total: ArrayLike) -> Floats:
    totals = numbers("n_total", n_total)
    if totals.max(initial=0) > MAX_TOTAL:
        raise InputError(f"n_total must be at most {MAX_TOTAL:,}, not {show(totals.max())}")
    if totals.size:
        scenario.require_enough(totals.min(), totals.min() * scenario.fractions)
    return totals.astype(np.float64, copy=False)
