"""The whole analysis of one survey, with its printed summary and its HTML report."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

from .._base.checks import choice, counted, flag
from .._base.choices import COMPARING_METHODS, Alternative, Estimator, Family, Method, TMethod
from .._base.docstrings import documented
from .._base.labels import Labelled, item_name
from .._base.progress import working
from .._base.types import Label, PerPopulation
from .._output.files import write_whole
from .._output.page import page
from .._output.report import Caveat, Figure, Report, Result, report_of
from .._output.table import Table, stacked
from .._survey.data import SurveyData
from .._survey.survey import Survey, data_of
from . import wording
from .bounds import Bounds, bounds
from .combined import Combined, combined
from .compare import Comparison, compare
from .diagnose import NONRESPONSE, Diagnosis, diagnose_assumed, diagnostics_report, merge_diagnoses
from .direct import DirectGap, direct_gap
from .estimate import as_level
from .fit import Fit, fit
from .frequencies import frequency_report
from .items import ItemComparisons, compare_all_items
from .many_populations import MAX_PAIRWISE, Homogeneity, Pairwise, homogeneity, pairwise
from .methods import METHODS
from .prevalence import Prevalences, prevalence

MAX_PLOTTED_PAIRS = 45
"""A report plots every pair of populations if there are no more pairs than this."""
_ACROSS_ITEMS = ("prevalence", "item_comparisons")
_PER_ITEM = ("bounds", "comparison", "homogeneity", "pairwise", "direct", "combined", "fit")
_TABLES = (
    "prevalence",
    "bounds",
    "comparison",
    "homogeneity",
    "pairwise",
    "item_comparisons",
    "direct",
    "combined",
    "fit",
    "diagnostics",
)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Analysis(Result):
    """The result of `analyze`. An attribute that does not apply to the survey is None.

    Attributes
    ----------
    survey
        The survey that was analysed.
    prevalence
        Each population's estimated prevalence, from `prevalence`.
    comparison
        The difference between two populations, from `compare`.
    homogeneity
        With three or more populations, the test that all prevalences are equal.
    pairwise
        With three or more populations, the comparison of every pair.
    direct
        With a direct question, its gap from the item count's estimate, from `direct_gap`.
    fit
        The maximum likelihood fit, if a family was named.
    diagnostics
        The checks of the assumptions that these results rest on.
    combined
        The estimates that also use the direct question, if `combined=True`.
    bounds
        For a list or for capped answers, the bounds on each prevalence.
    items
        With several sensitive items, the analysis of each item.
    item_comparisons
        With several sensitive items, the comparison of every pair of items.
    notes
        The results that the survey's columns or options call for but that could not be given,
        each with the reason.
    """

    survey: Survey
    prevalence: Prevalences | None = None
    comparison: Comparison | None = None
    homogeneity: Homogeneity | None = None
    pairwise: Pairwise | None = None
    direct: DirectGap | None = None
    fit: Fit | None = None
    diagnostics: Diagnosis
    combined: Combined | None = None
    bounds: Bounds | None = None
    items: Mapping[Label, Analysis] | None = None
    item_comparisons: ItemComparisons | None = None
    notes: tuple[str, ...] = ()
    _method: str
    _level: float

    @property
    def tables(self) -> Mapping[Label, Table]:
        """The table of each result, by name. With several items, a table has rows for each."""
        tables = {"groups": self.survey.groups}
        for name in _TABLES:
            if (part := getattr(self, name)) is not None:
                tables[name] = part.table
            elif self.items is not None:
                parts = {item: getattr(analysis, name) for item, analysis in self.items.items()}
                if by_item := {item: part.table for item, part in parts.items() if part}:
                    tables[name] = stacked(by_item, "item")
        return Labelled(tables.items())

    @property
    def table(self) -> Table:
        """All the `tables`, one below another, with each one's name in the column `result`."""
        return stacked(self.tables)

    def to_html(self) -> str:
        """Builds a report on the survey, as one self-contained HTML page.

        The report opens with the findings and any failed check. The tables of results, the
        frequencies and a methods paragraph with references follow.

        Returns
        -------
        str
            The page, with its figures embedded.
        """
        data, sections = data_of(self.survey), self._sections()
        # Each kind of result is described once, however many items have it.
        described: dict[str, Sequence[str]] = {}
        for (_, name), section in sections.items():
            described.setdefault(name, section.methods)
        methods = [
            *wording.design_sentences(data),
            *wording.error_sentences(data, self._method),
            *itertools.chain(*described.values()),
            *wording.closing_sentences(data),
        ]
        return page(
            Report(
                "Item count survey",
                [*map(str, self._leading_caveats()), *self._findings()],
                # The failed diagnostics come first among the caveats.
                footer=sections["", "diagnostics"].caveats,
                sections=list(sections.values()),
                figures=self._figures(sections),
                methods=methods,
            )
        )

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the report of `to_html` to a file. A failure never leaves a partial file.

        Parameters
        ----------
        path
            The name of the HTML file. An existing file is replaced.
        """
        write_whole(path, self.to_html())

    def _by_item(self) -> dict[str, Analysis]:
        """Each item's analysis, by the prefix of its titles."""
        if self.items is None:
            return {"": self}
        return {f"[{item_name(item)}] ": analysis for item, analysis in self.items.items()}

    def _findings(self) -> list[str]:
        """A paragraph for each item."""
        return [
            prefix
            + wording.finding(
                data_of(part.survey),
                part.prevalence,
                part.comparison,
                part.homogeneity,
                self._level,
            )
            for prefix, part in self._by_item().items()
        ]

    def _sections(self) -> dict[tuple[str, str], Report]:
        """Each result's report, keyed by its prefix and its name, in the order of the summary."""
        data = data_of(self.survey)
        parts = [("", name, getattr(self, name)) for name in _ACROSS_ITEMS]
        for prefix, analysis in self._by_item().items():
            parts += [(prefix, name, getattr(analysis, name)) for name in _PER_ITEM]
        return {
            ("", "survey"): report_of(self.survey),
            **{
                (prefix, name): report_of(part).as_section(prefix)
                for prefix, name, part in parts
                if part is not None
            },
            **(
                {("", "notes"): Report("Left out", list(map(Caveat, self.notes)))}
                if self.notes
                else {}
            ),
            ("", "diagnostics"): diagnostics_report(data, self.diagnostics.checks),
            ("", "frequencies"): frequency_report(data).as_section(),
        }

    def _figures(self, sections: Mapping[tuple[str, str], Report]) -> list[Figure]:
        shown = [("", "prevalence")]
        for prefix, analysis in self._by_item().items():
            pairs = analysis.pairwise.comparisons if analysis.pairwise else ()
            shown.append(
                (prefix, "pairwise" if 0 < len(pairs) <= MAX_PLOTTED_PAIRS else "comparison")
            )
            shown.append((prefix, "direct"))
        shown.append(("", "fit" if self.fit else "frequencies"))
        return [
            figure._replace(caption=f"{prefix}{figure.caption}")
            for prefix, name in shown
            if (prefix, name) in sections
            for figure in sections[prefix, name].figures
        ]

    def _report(self) -> Report:
        findings, sections = self._findings(), list(self._sections().values())
        if failed := len(self.diagnostics.failed):
            findings.append(
                f"{counted(failed, 'check')} of the assumptions failed. Read the diagnostics below "
                "before you use these results."
            )
        if leading := self._leading_caveats():
            return Report("Take care", leading, sections=[Report("Findings", findings), *sections])
        return Report("Findings", findings, sections=sections)

    def _leading_caveats(self) -> list[str]:
        """Unequal non-response may bias every estimate, so it is reported before them."""
        name_of = data_of(self.survey).name_of
        return [c.sentence(name_of) for c in self.diagnostics.failed if c.name == NONRESPONSE]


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
    """Analyses a survey in one call, as the command `itemcount analyze` does.

    It estimates each prevalence, compares the populations, and checks the assumptions of the
    methods that it used. It adds the bounds for a list or for capped answers, and the gap from a
    direct question if the survey has one. With several sensitive items, it analyses each item and
    compares the items with each other.

    The options are those of `compare`. Naming a `family` also adds the maximum likelihood `fit`
    and the checks of that family.

    Parameters
    ----------
    combined
        Whether to add the `combined` estimate, for a survey with a direct question.

    Returns
    -------
    Analysis
        It holds each result as an attribute, and their `.tables`. Its `.save_report(path)` writes
        an HTML report.
    """
    data = data_of(survey)
    options = _Options(
        population,
        baseline,
        choice("method", method, COMPARING_METHODS),
        family,
        estimator,
        alternative,
        as_level(confidence_level),
        flag("combined", combined),
    )
    with working("Analysing"):
        return (_analyze_items if data.layout.items else _analyze_one_item)(survey, options)


class _Options(NamedTuple):
    population: Label
    baseline: Label
    method: Method
    family: PerPopulation[Family] | None
    estimator: Estimator
    alternative: Alternative
    level: float
    combined: bool

    @property
    def t_method(self) -> TMethod:
        """The method for the parts that assume no family."""
        return "t" if self.method == "t" else "corrected"


def _analyze_one_item(survey: Survey, options: _Options) -> Analysis:
    data = data_of(survey)
    supports, count = data.features.supports, len(data.layout.populations)
    takes_family = METHODS[options.method].takes_family
    level: dict[str, Any] = {"confidence_level": options.level}
    test: dict[str, Any] = level | {
        "method": options.method,
        "family": options.family if takes_family else None,
        "estimator": options.estimator,
    }
    prevalences = comparison = None
    if supports("prevalence") or not supports("compare"):
        prevalences = prevalence(survey, method=options.t_method, **level)
    # If any option of a comparison was given, `compare` runs, and says why if it cannot be done.
    asked = options.population, options.baseline, options.alternative, options.estimator
    if supports("compare") or takes_family or asked != (None, None, "two-sided", "moments"):
        comparison = compare(
            survey,
            population=options.population,
            baseline=options.baseline,
            alternative=options.alternative,
            **test,
        )
    fitted = None if options.family is None else fit(survey, family=options.family, **level)
    return Analysis(
        survey=survey,
        prevalence=prevalences,
        comparison=comparison,
        homogeneity=homogeneity(survey) if count > 2 else None,
        pairwise=pairwise(survey, **test) if 2 < count <= MAX_PAIRWISE else None,
        direct=direct_gap(survey, **level) if supports("direct_gap") else None,
        bounds=bounds(survey, **level) if supports("bounds") else None,
        combined=combined(survey, **level) if options.combined else None,
        fit=fitted,
        diagnostics=diagnose_assumed(data, fitted, options.family),
        notes=tuple(_left_out(data)),
        _level=options.level,
        _method=options.method,
    )


def _left_out(data: SurveyData) -> Iterator[str]:
    """The results that one item's columns call for but that cannot be given, with the reasons."""
    called_for = {
        "prevalence": ("Each prevalence", data.layout.has_control),
        "direct_gap": ("The direct question", data.features.has_direct),
        "bounds": ("The bounds", bool(data.layout.limits)),
    }
    for method, (name, is_called_for) in called_for.items():
        if is_called_for and (reason := data.features.why_not(method)):
            yield f"{name}: {reason}."
    if len(data.layout.populations) > MAX_PAIRWISE:
        yield f"The table of all pairs: it is made for at most {MAX_PAIRWISE} populations."


def _analyze_items(survey: Survey, options: _Options) -> Analysis:
    data, by_item, notes = data_of(survey), {}, list[str]()
    for item, part in data.parts.items():
        # Only some of the items may have a direct question.
        lacks_direct = data.features.has_direct and not part.features.has_direct
        wanted = options._replace(combined=False) if lacks_direct else options
        by_item[item] = _analyze_one_item(survey.item(item), wanted)
        notes += by_item[item].notes
        if lacks_direct and options.combined:
            notes.append(f"The combined estimate for {item_name(item)}: it has no direct question.")
    prevalences = comparisons = None
    if data.features.supports("prevalence"):
        prevalences = prevalence(survey, method=options.t_method, confidence_level=options.level)
    if reason := data.features.why_not("compare_items"):
        notes.append(f"The differences between items: {reason}.")
    else:
        comparisons = compare_all_items(survey, options.t_method, options.level)
    return Analysis(
        survey=survey,
        prevalence=prevalences,
        diagnostics=merge_diagnoses(
            data, {item: part.diagnostics for item, part in by_item.items()}
        ),
        items=Labelled(by_item.items()),
        item_comparisons=comparisons,
        notes=tuple(dict.fromkeys(notes)),
        _level=options.level,
        _method=options.method,
    )
