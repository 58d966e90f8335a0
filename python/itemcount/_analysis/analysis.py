"""The parts of an analysis together, as a summary and as a report."""

from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

from .._base.labels import Labelled
from .._base.types import Label
from .._output.export import stacked
from .._output.files import write_whole
from .._output.page import Report, page
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey
from . import report
from .bounds import Bounds
from .combined import Combined
from .compare import Comparison, plot_differences
from .diagnose import Diagnosis
from .direct import DirectGap
from .estimate import plot_estimates
from .fit import Fit
from .frequencies import frequency_figure
from .items import ItemComparisons, item_name
from .prevalence import Prevalences
from .profile import plot_profiles
from .several import Homogeneity, Pairwise

MOST_DIFFERENCES = 45
MOST_PROFILES = 10
_PARTS = (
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


@frozen
class Analysis(Result):
    """The parts of `analyze`. One that does not apply to the survey is None.

    Attributes
    ----------
    survey
        The answers.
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
        With several items, each one's own analysis.
    item_comparisons
        Every pair of items.
    """

    survey: Survey
    prevalence: Prevalences | None
    comparison: Comparison | None
    homogeneity: Homogeneity | None
    pairwise: Pairwise | None
    direct: DirectGap | None
    fit: Fit | None
    diagnostics: Diagnosis
    combined: Combined | None
    bounds: Bounds | None
    items: "Mapping[Label, Analysis] | None"
    item_comparisons: ItemComparisons | None
    _method: str

    @property
    def tables(self) -> Mapping[Label, Table]:
        """By name, the table of each part that applies. Several items share one for each part."""
        found = {"groups": self.survey.groups}
        for name in _PARTS:
            if (part := getattr(self, name)) is not None:
                found[name] = part.table
            elif self.items is not None:
                parts = {item: getattr(own, name) for item, own in self.items.items()}
                rows = [
                    {"item": item} | row for item, own in parts.items() if own for row in own.table
                ]
                found |= {name: Table.from_records(rows)} if rows else {}
        return Labelled(found.items())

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
        figures, methods = self._figures(), " ".join(self._methods())
        return page(
            Report(
                "Item count survey",
                self._findings(),
                self._alerts(),
                self._sections(),
                figures,
                methods,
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

    def _sections(self) -> list[Summary]:
        return list(map(self.survey._subgroups.headed, self._parts()))

    def _parts(self) -> list[Summary]:
        parts: list[Any] = [self.prevalence, self.item_comparisons]
        return [
            self.survey._summary(),
            self.diagnostics._frequencies(),
            *(part._findings() for part in parts if part is not None),
            *(
                [f"{prefix}{title}", *rest]
                for prefix, own in self._by_item()
                for title, *rest in own._further_findings()
            ),
            self.diagnostics._verdicts(),
        ]

    def _by_item(self) -> list[tuple[str, "Analysis"]]:
        """Each item's analysis, with what its titles begin with."""
        if self.items is None:
            return [("", self)]
        return [(f"[{item_name(item)}] ", own) for item, own in self.items.items()]

    def _further_findings(self) -> list[Summary]:
        parts: list[Any] = [self.bounds, self.comparison, self.homogeneity, self.pairwise]
        parts += [self.direct, self.combined, self.fit]
        return [part._findings() for part in parts if part is not None]

    def _summary(self) -> Summary:
        first, *others = self._sections()
        return [*first, *(part for section in others for part in ("", *section))]

    def _figures(self) -> Iterator[tuple[Any, str]]:
        if self.prevalence:
            ax = plot_estimates(
                self.prevalence._by_name, self.prevalence._title, None, managed=False
            )
            yield ax.figure, "Each population's prevalence."
        for prefix, own in self._by_item():
            if own.comparison:
                pairs = own.pairwise.comparisons if own.pairwise else ()
                shown = pairs if 0 < len(pairs) <= MOST_DIFFERENCES else [own.comparison]
                ax = plot_differences(shown, None, managed=False)
                yield ax.figure, f"{prefix}Differences between populations."
        if self.fit is None:
            figure = frequency_figure(self.survey, managed=False)
            yield figure, "Observed frequencies of the answers, unweighted."
        else:
            figure = frequency_figure(self.survey, self.fit._groups, managed=False)
            yield figure, "Observed and fitted frequencies of the answers."
            labels = self.survey.populations[:MOST_PROFILES]
            profiles = {label: self.fit._profile(label) for label in labels}
            ax = plot_profiles(profiles, self.fit.confidence_level, None, managed=False)
            yield ax.figure, "Profile likelihood of the prevalences."

    def _findings(self) -> list[str]:
        return [
            f"{prefix}{report.finding(own.prevalence, own.comparison, own.homogeneity)}"
            for prefix, own in self._by_item()
        ]

    def _alerts(self) -> list[str]:
        name = self.survey._subgroups.spoken
        alerts = [check.worded(name) for check in self.diagnostics.failed]
        for prefix, own in self._by_item():
            found = [check.worded(name) for check in own.combined.failed] if own.combined else []
            found += own.fit._warnings() if own.fit else []
            found += own.comparison._assumptions() if own.comparison else []
            alerts += [f"{prefix}{alert}" for alert in found]
        return alerts + self.survey._subgroups.remarks()

    def _methods(self) -> Iterator[str]:
        analyses = [own for _, own in self._by_item()]
        first = analyses[0]
        yield from report.on_the_design(self.survey)
        yield from report.on_the_errors(self.survey, self._method)
        if first.comparison:
            yield report.on_the_comparison(first.comparison)
        if first.homogeneity:
            yield "We also tested that all prevalences are equal (Alexander and Govern 1994)."
        if first.pairwise:
            yield "The p-values of all pairs were adjusted for their number (Holm 1979)."
        if self.item_comparisons:
            yield (
                "Items were compared by the difference between their treatment groups, with "
                "p-values adjusted for their number (Holm 1979)."
            )
        if first.bounds:
            yield (
                "The bounds allow for every yes that can hide at an end of the answers doing so "
                "(Blair and Imai 2012)."
            )
        if any(own.combined for own in analyses):
            yield (
                "The combined estimate took a direct yes at its word, and used the item count for "
                "all other respondents (Aronow et al. 2015)."
            )
        if first.fit:
            yield report.on_the_fit(first.fit)
        if self.survey._layout.estimates_prevalences:
            yield "We tested that the sensitive item only adds 0 or 1 (Blair and Imai 2012)."
        yield from report.on_the_rows(self.survey)
