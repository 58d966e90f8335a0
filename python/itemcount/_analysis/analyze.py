"""Everything that a report on one survey needs, in one call."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

from .._base.checks import choice, flag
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
from .diagnose import NONRESPONSE, Diagnosis, diagnose_assumed, of_all_items, verdict_report
from .direct import DirectGap, direct_gap
from .estimate import as_level
from .fit import Fit, fit
from .frequencies import frequency_report
from .items import ItemComparisons, compare_all_items
from .many_populations import MAX_PAIRWISE, Homogeneity, Pairwise, homogeneity, pairwise
from .methods import METHODS
from .prevalence import Prevalences, prevalence

MOST_DIFFERENCES = 45
"""A page plots every pair of populations if there are no more pairs than this."""
_OF_ALL_ITEMS = ("prevalence", "item_comparisons")
_OF_EACH_ITEM = ("bounds", "comparison", "homogeneity", "pairwise", "direct", "combined", "fit")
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
    """The parts of `analyze`. One that does not apply to the survey is None.

    Attributes
    ----------
    survey
        The survey that was analysed.
    prevalence
        The result of `prevalence`.
    comparison
        The result of `compare`.
    homogeneity
        The result of `homogeneity`, for over two populations.
    pairwise
        The result of `pairwise`, for over two populations.
    direct
        The result of `direct_gap`.
    fit
        The result of `fit`, if a family was named.
    diagnostics
        The checks of what the methods assume.
    combined
        The result of `combined`, if it was asked for.
    bounds
        The result of `bounds`, for a list or a cap.
    items
        With several items, the analysis of each item.
    item_comparisons
        With several items, the comparison of every pair of them.
    notes
        The parts that the survey's columns or options call for but that were left out, and why.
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

    @property
    def tables(self) -> Mapping[Label, Table]:
        """The table of each part that applies, by name. Several items share each table."""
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
        """One self-contained page: the finding, any failed check, the detail, and the methods.

        Returns
        -------
        str
            The page, with its figures inside it.
        """
        data, sections = data_of(self.survey), self._sections()
        findings = [
            f"{prefix}{wording.finding(data, part.prevalence, part.comparison, part.homogeneity)}"
            for prefix, part in self._by_item().items()
        ]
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
                [*map(str, self._leading_caveats()), *findings],
                # The failed diagnostics come first among the caveats.
                footer=sections["", "diagnostics"].caveats,
                sections=list(sections.values()),
                figures=self._figures(sections),
                methods=methods,
            )
        )

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes `to_html` to a file, whole or not at all.

        Parameters
        ----------
        path
            The HTML file. One that exists is replaced.
        """
        write_whole(path, self.to_html())

    def _by_item(self) -> dict[str, Analysis]:
        """Each item's analysis, by the prefix of its titles."""
        if self.items is None:
            return {"": self}
        return {f"[{item_name(item)}] ": analysis for item, analysis in self.items.items()}

    def _sections(self) -> dict[tuple[str, str], Report]:
        """The report of each part in the order of the summary, by its prefix and its name."""
        data = data_of(self.survey)
        parts = [("", name, getattr(self, name)) for name in _OF_ALL_ITEMS]
        for prefix, analysis in self._by_item().items():
            parts += [(prefix, name, getattr(analysis, name)) for name in _OF_EACH_ITEM]
        return {
            ("", "survey"): report_of(self.survey),
            ("", "frequencies"): frequency_report(data).as_section(),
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
            ("", "diagnostics"): verdict_report(data, self.diagnostics.checks),
        }

    def _figures(self, sections: Mapping[tuple[str, str], Report]) -> list[Figure]:
        shown = [("", "prevalence")]
        for prefix, analysis in self._by_item().items():
            pairs = analysis.pairwise.comparisons if analysis.pairwise else ()
            shown.append(
                (prefix, "pairwise" if 0 < len(pairs) <= MOST_DIFFERENCES else "comparison")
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
        survey, *others = self._sections().values()
        leading = self._leading_caveats()
        if not leading:
            return dataclasses.replace(survey, sections=others)
        return Report("Take care", leading, sections=[survey, *others])

    def _leading_caveats(self) -> list[str]:
        """Unequal non-response may bias every estimate, so it is said before them."""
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
        return (_of_all_items if data.layout.items else _of_one_item)(survey, options)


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


def _of_one_item(survey: Survey, options: _Options) -> Analysis:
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
    # Options that only a comparison can honour ask for one, and so get the reason if there is none.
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
        _method=options.method,
    )


def _left_out(data: SurveyData) -> Iterator[str]:
    """The parts that one item's columns call for but that cannot be given, each with the reason."""
    called_for = {
        "prevalence": ("Each prevalence", data.layout.has_control),
        "direct_gap": ("The direct question", data.features.has_direct),
        "bounds": ("The bounds", bool(data.layout.limits)),
    }
    for method, (name, is_called_for) in called_for.items():
        if is_called_for and (reason := data.features.why_not(method)):
            yield f"{name}: {reason}."
    if len(data.layout.populations) > MAX_PAIRWISE:
        yield f"The table of all pairs: it takes at most {MAX_PAIRWISE} populations."


def _of_all_items(survey: Survey, options: _Options) -> Analysis:
    data, by_item, notes = data_of(survey), {}, list[str]()
    for item, part in data.parts.items():
        # Only some of the items may have a direct question.
        is_excused = data.features.has_direct and not part.features.has_direct
        wanted = options._replace(combined=False) if is_excused else options
        by_item[item] = _of_one_item(survey.item(item), wanted)
        notes += by_item[item].notes
        if is_excused and options.combined:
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
        diagnostics=of_all_items(data, {item: part.diagnostics for item, part in by_item.items()}),
        items=Labelled(by_item.items()),
        item_comparisons=comparisons,
        notes=tuple(dict.fromkeys(notes)),
        _method=options.method,
    )
