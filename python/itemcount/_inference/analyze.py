"""Everything that a report on one survey needs, in one call."""

from typing import Any

from .._checks import choice
from .._model.survey import Survey, as_survey
from .._types import Alternative, Estimator, Family, Label, Method, PerPopulation
from .analysis import Analysis
from .compare import METHODS, compare
from .diagnose import diagnose
from .direct import direct_gap
from .fit import fit
from .prevalence import prevalence
from .several import MAX_PAIRWISE, homogeneity, pairwise


def analyze(
    survey: Survey,
    *,
    population: Label = None,
    baseline: Label = None,
    method: Method = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alternative: Alternative = "two-sided",
) -> Analysis:
    """A survey's groups, prevalences, comparisons and diagnostics, as the command prints them.

    The options are those of `compare`. A `family` also adds its maximum likelihood `fit`.
    """
    layout = as_survey(survey)._layout
    count, by_t = len(layout.populations), choice("method", method, METHODS) in ("corrected", "t")
    options: dict[str, Any] = {
        "method": method,
        "family": None if by_t else family,
        "estimator": estimator,
    }
    asked = count > 1 or not by_t or population is not None or baseline is not None
    has_direct = survey._records is not None and survey._records.direct is not None
    return Analysis(
        survey,
        prevalence(survey, method="t" if method == "t" else "corrected")
        if layout.controlled
        else None,
        compare(
            survey, population=population, baseline=baseline, alternative=alternative, **options
        )
        if asked
        else None,
        homogeneity(survey)
        if count > 2 and (not survey._complex or survey._complex.design.df >= count)
        else None,
        pairwise(survey, **options) if 2 < count <= MAX_PAIRWISE else None,
        direct_gap(survey) if has_direct else None,
        None if family is None else fit(survey, family=family),
        diagnose(survey),
    )
