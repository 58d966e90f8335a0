"""Everything that a report on one survey needs, in one call."""

from typing import Any

from .._checks import choice
from .._model.survey import Survey, as_survey
from .._names import COMPARING_METHODS, Alternative, Estimator, Family, Method
from .._types import Label, PerPopulation
from .analysis import Analysis
from .compare import compare
from .diagnose import diagnose_assumed
from .direct import direct_gap
from .fit import fit
from .methods import METHODS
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

    The options are those of `compare`. A `family` also adds its maximum likelihood `fit`, and the
    checks of that family. The diagnostics are those of what the methods used assume.
    """
    layout = as_survey(survey)._layout
    count = len(layout.populations)
    takes_family = METHODS[choice("method", method, COMPARING_METHODS)].takes_family
    options: dict[str, Any] = {
        "method": method,
        "family": family if takes_family else None,
        "estimator": estimator,
    }
    prevalences = comparison = None
    if layout.estimates_prevalences:
        prevalences = prevalence(survey, method="t" if method == "t" else "corrected")
    if count > 1 or takes_family or population is not None or baseline is not None:
        comparison = compare(
            survey, population=population, baseline=baseline, alternative=alternative, **options
        )
    has_direct = survey._records is not None and survey._records.direct is not None
    fitted = None if family is None else fit(survey, family=family)
    return Analysis(
        survey=survey,
        prevalence=prevalences,
        comparison=comparison,
        homogeneity=homogeneity(survey) if count > 2 else None,
        pairwise=pairwise(survey, **options) if 2 < count <= MAX_PAIRWISE else None,
        direct=direct_gap(survey) if has_direct else None,
        fit=fitted,
        diagnostics=diagnose_assumed(survey, fitted),
        _method=method,
    )
