"""Everything that a report on one survey needs, in one call."""

from os import PathLike
from typing import Any

from .._checks import choice
from .._data.survey import Survey, as_survey
from .._result import Result, Summary, frozen
from .._types import Alternative, Estimator, Family, Label, Method, PerPopulation
from .compare import METHODS, Comparison, compare
from .diagnose import Diagnosis, diagnose
from .direct import DirectGap, direct_gap
from .fit import Fit, fit
from .prevalence import Prevalences, prevalence
from .several import MAX_PAIRWISE, Homogeneity, Pairwise, homogeneity, pairwise


@frozen
class Analysis(Result):
    """The parts of `analyze`. One that does not apply to the survey is None."""

    survey: Survey
    prevalence: Prevalences | None
    comparison: Comparison | None
    homogeneity: Homogeneity | None
    pairwise: Pairwise | None
    direct: DirectGap | None
    fit: Fit | None
    diagnostics: Diagnosis

    def to_html(self) -> str:
        """One self-contained page, with the tables, the plots and a methods paragraph."""
        from .._output.report import page

        return page(self)

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes `to_html` to a file, whole or not at all."""
        from .._output.files import write_whole

        write_whole(path, self.to_html())

    def _sections(self) -> list[Summary]:
        parts: list[Any] = [
            self.prevalence,
            self.comparison,
            self.homogeneity,
            self.pairwise,
            self.direct,
            self.fit,
        ]
        checks, failed = self.diagnostics.checks, self.diagnostics.failed
        tested = sum(check.pvalue is not None for check in checks)
        return [
            self.survey._summary(),
            ["Frequencies of the answers", self.diagnostics.frequencies],
            *(part._findings() for part in parts if part is not None),
            [f"Diagnostics: {len(failed)} of {tested} failed", *map(str, failed)],
        ]

    def _summary(self) -> Summary:
        return [part for section in self._sections() for part in ("", *section)][1:]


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
