"""The parts of an analysis together, as a summary and as a report."""

from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any

from .._core import __version__
from .._labels import Labelled
from .._model import families
from .._model.survey import Survey
from .._output.export import stacked
from .._output.files import write_whole
from .._output.page import page
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .._types import Label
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
    """The parts of `analyze`. One that does not apply to the survey is None."""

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
    """With several items, each one's own analysis."""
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
        """One self-contained page, with the tables, the plots and a methods paragraph."""
        return page(
            "Item count survey", self._sections(), self._figures(), " ".join(self._methods())
        )

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes `to_html` to a file, whole or not at all."""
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

    def _methods(self) -> Iterator[str]:
        survey, analyses = self.survey, [own for _, own in self._by_item()]
        first = analyses[0]
        yield (
            "The sensitive question was put by the item count technique to a sample of "
            f"{survey.n_total:,} respondents, in the {survey._layout.name}: a treated respondent "
            "reported a neutral count, plus one if the sensitive statement applied."
        )
        if survey._layout.is_paired:
            yield (
                "Everyone answered two neutral questions, and was treated in one of them. Each "
                "prevalence is the average of the two differences in means, with the weights that "
                "minimise its variance; the standard error allows for estimating those weights."
            )
        elif self.prevalence:
            yield (
                "Control respondents reported the count alone, and each prevalence was estimated "
                "as the treatment mean less the control mean."
            )
        if survey.is_shared:
            yield "All populations were assumed to have the same distribution of the neutral count."
        if survey._layout.is_capped:
            yield (
                "Answers were capped, so each difference in means was divided by the control "
                "group's share below the cap, which gives the prevalence among those people."
            )
        if first.bounds:
            yield "The bounds allow for every yes that can hide at an end of the answers doing so."
        if self.item_comparisons:
            yield (
                "Items were compared by the difference between their treatment groups, with Holm's "
                "adjustment."
            )
        if any(own.combined for own in analyses):
            yield (
                "The combined estimate took a direct yes at its word, and used the item count for "
                "all other respondents (Aronow et al. 2015)."
            )
        if first.comparison:
            yield (
                f"The comparison ({first.comparison.alternative}) used this test, with the "
                f"interval that agrees with it: {first.comparison.test}."
            )
        if first.pairwise:
            yield "The p-values of all pairs were adjusted by Holm's method."
        if sampling := survey._sampling:
            yield (
                f"Standard errors were found by {sampling.technique}, allowing for "
                f"{' and '.join(sampling.features)}."
            )
            if self._method == "corrected":
                yield (
                    "Tests and intervals were corrected for few clusters and uneven weights after "
                    "Bell and McCaffrey, each on its own degrees of freedom."
                )
        if first.fit:
            yield (
                f"Maximum likelihood estimates assumed a {families.phrase(first.fit._families)} "
                "neutral count that is independent of the sensitive answer, and have profile "
                "likelihood intervals."
            )
        if left_out := sum(entry.rows for entry in survey.left_out):
            yield f"Rows left out, for the reasons given above: {left_out:,}."
        yield f"Computations were made with itemcount {__version__}."
