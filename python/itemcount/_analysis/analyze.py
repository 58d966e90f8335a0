"""Everything that a report on one survey needs, in one call."""

from typing import Any

from .._base.checks import choice, flag
from .._base.choices import COMPARING_METHODS, Alternative, Estimator, Family, Method, TMethod
from .._base.docstrings import documented
from .._base.labels import Labelled
from .._base.progress import working
from .._base.types import Label, PerPopulation
from .._model.layout import Layout
from .._survey.survey import Survey, any_survey
from .analysis import Analysis
from .bounds import bounds
from .combined import combined as combined_estimate
from .compare import compare
from .diagnose import diagnose_assumed, of_all_items
from .direct import direct_gap
from .estimate import as_level
from .fit import fit
from .items import all_items
from .methods import METHODS
from .prevalence import prevalence
from .several import MAX_PAIRWISE, homogeneity, pairwise


@documented()
def analyze(
    survey: Survey,
    *,
    population: Label = None,
    baseline: Label = None,
    method: Method = "corrected",
    family: PerPopulation[Family] | None = None,
    estimator: Estimator = "moments",
    alternative: Alternative = "two-sided",
    confidence_level: float = 0.95,
    combined: bool = False,
) -> Analysis:
    """A survey's groups, prevalences, comparisons and diagnostics, as the command prints them.

    The options are those of `compare`. A `family` also adds its maximum likelihood `fit`, and the
    checks of that family. The diagnostics are those of what the methods used assume.
    `combined` adds the estimate of that name, for a survey with a direct question.

    With several items it analyses each, as `.items`, and compares them with each other.

    Parameters
    ----------
    combined
        Whether to add the estimate that uses the direct question.

    Returns
    -------
    Analysis
        Each part, their `.tables`, and `.save_report(path)`.
    """
    settings = {name: value for name, value in locals().items() if name != "survey"}
    with working("Analysing"):
        if any_survey(survey)._layout.items:
            return _of_all_items(survey, settings)
        return _of_one_item(survey, **settings)


def _of_one_item(
    survey: Survey,
    population: Label,
    baseline: Label,
    method: Method,
    family: PerPopulation[Family] | None,
    estimator: Estimator,
    alternative: Alternative,
    confidence_level: float,
    combined: bool,
) -> Analysis:
    layout = survey._layout
    count = len(layout.populations)
    takes_family = METHODS[choice("method", method, COMPARING_METHODS)].takes_family
    level: dict[str, Any] = {"confidence_level": as_level(confidence_level)}
    options: dict[str, Any] = {
        "method": method,
        "family": family if takes_family else None,
        "estimator": estimator,
    } | level
    prevalences = comparison = None
    if layout.estimates_prevalences and (layout.is_classic or not layout.is_capped):
        prevalences = prevalence(survey, method=_t_method(method), **level)
    if (
        count > 1
        or takes_family
        or prevalences is None
        or population is not None
        or baseline is not None
    ):
        comparison = compare(
            survey, population=population, baseline=baseline, alternative=alternative, **options
        )
    fitted = None if family is None else fit(survey, family=family, **level)
    return Analysis(
        survey=survey,
        prevalence=prevalences,
        comparison=comparison,
        homogeneity=homogeneity(survey) if count > 2 else None,
        pairwise=pairwise(survey, **options) if 2 < count <= MAX_PAIRWISE else None,
        direct=direct_gap(survey, **level) if survey._has_direct and not layout.is_capped else None,
        bounds=bounds(survey, **level) if _has_bounds(layout) else None,
        combined=combined_estimate(survey, **level) if flag("combined", combined) else None,
        fit=fitted,
        diagnostics=diagnose_assumed(survey, fitted),
        items=None,
        item_comparisons=None,
        _method=method,
    )


def _of_all_items(survey: Survey, settings: dict[str, Any]) -> Analysis:
    by_item = {}
    for item in survey.items:
        part = survey.item(item)
        # Only some of the items may have a direct question.
        excused: dict[str, Any] = (
            {"combined": False} if survey._has_direct and not part._has_direct else {}
        )
        by_item[item] = _of_one_item(part, **settings | excused)
    method, level = _t_method(settings["method"]), settings["confidence_level"]
    estimable = survey._layout.estimates_prevalences
    return Analysis(
        survey=survey,
        prevalence=prevalence(survey, method=method, confidence_level=level) if estimable else None,
        comparison=None,
        homogeneity=None,
        pairwise=None,
        direct=None,
        combined=None,
        bounds=None,
        fit=None,
        diagnostics=of_all_items(survey, {item: own.diagnostics for item, own in by_item.items()}),
        items=Labelled(by_item.items()),
        item_comparisons=None if survey._layout.is_capped else all_items(survey, method, level),
        _method=settings["method"],
    )


def _has_bounds(layout: Layout) -> bool:
    ends = bool(layout.limits) and all(map(any, layout.limits))
    return ends and layout.estimates_prevalences and not layout.is_paired


def _t_method(method: str) -> TMethod:
    return "t" if method == "t" else "corrected"
