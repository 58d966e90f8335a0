"""The data inside a `Survey`: the answers of the populations that can be estimated."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import cast

from .._base.caching import Memo
from .._base.checks import counted, listing
from .._base.errors import InputError
from .._base.labels import item_name
from .._base.types import Label
from .._input.rows import LeftOut, left_out_sentence
from .._model.counts import CellCounts, Counts, GroupAnswers, PairCounts
from .._model.layout import Group, Layout
from .._model.support import Features
from .._output.report import Block, Caveat, Figure, Report
from .assignment import refuse_incomplete_blocks
from .collected import Collected
from .nonresponse import Nonresponse, nonresponse_caveat
from .origin import doubts_about_origin
from .populations import Populations
from .respondents import Respondents
from .sample import ComplexSample, Linearised, Sample, SimpleSample
from .sampling import Sampling, lost_replicates

TOO_SMALL = "too small a population"
ONE_GROUP = (
    "nothing can be estimated from a single treatment group, so add a control group or a second "
    "population"
)


@dataclasses.dataclass(frozen=True)
class SurveyData(Memo):
    """The collected answers, and the notes from reading them. Everything else is derived."""

    collected: Collected
    rows_left_out: tuple[LeftOut, ...] = ()
    reading_notes: tuple[str, ...] = ()
    source: Populations = dataclasses.field(default=Populations(), compare=False)
    """The populations' columns and sizes, if they came from a frame."""
    nonresponse: tuple[Nonresponse, ...] = dataclasses.field(default=(), compare=False)
    keeps_all: bool = dataclasses.field(default=False, compare=False)
    """Whether a population that is too small raises an error instead of being left out."""
    answer_columns: Sequence[Sequence[str]] = dataclasses.field(default=((), ()), compare=False)
    """The columns that held each question's answers, for messages."""

    def __post_init__(self) -> None:
        if len(self.tables) < 2:
            raise InputError(ONE_GROUP)
        is_double, excused = self.layout.is_double, self.excused_groups
        for group, table in self.tables.items():
            if not table.size and group not in excused:
                raise InputError(f"{group.name} is empty. {self._advice_for_empty(group)}")
        refuse_incomplete_blocks(self.estimated.incomplete_blocks, self.layout)
        for cell, counts in self.cell_counts.items():
            group = cell.group
            if group in excused:
                continue
            if is_double and self.tables[group].size < 3:
                raise InputError(f"{group.name} needs at least 3 respondents")
            if counts.size < 2:
                has = "fewer than 2 answers to a question" if is_double else "one respondent"
                raise InputError(f"{group.name} has {has}, but a variance needs at least 2")

    def _advice_for_empty(self, empty: Group) -> str:
        if not self.source.sizes:
            return "Every group needs respondents"
        controls = sum(table.size for group, table in self.tables.items() if group.arm == "control")
        if empty.arm == "control" and not controls:
            return (
                "If all populations were asked the same neutral question and can be assumed to "
                "answer it alike, add shared=True (--shared)"
            )
        return (
            "If a label is mistyped, correct it. Otherwise, filter that population out with "
            "where= "
            f"(--where){', or leave out that item' if empty.arm in self.layout.items else ''}"
        )

    def __hash__(self) -> int:
        return hash((self.layout, *self.tables.values()))

    # The populations that are estimated

    @cached_property
    def too_small(self) -> dict[Label, str]:
        """The populations that are left out, each with the reason.

        With several items, a population is left out only if no item can be estimated in it. If
        fewer than two populations would remain, none is left out, and the first fault raises an
        error.
        """
        collected, count = self.collected, len(self.collected.layout.populations)
        if count < 3 or self.keeps_all:
            return {}
        if collected.layout.items and collected.too_small():
            first, *others = (collected.part(item).too_small() for item in collected.layout.items)
            small = {label: why for label, why in first.items() if all(label in o for o in others)}
        else:
            small = collected.too_small()
        return small if count - len(small) >= 2 else {}

    @cached_property
    def estimated(self) -> Collected:
        if not self.too_small:
            return self.collected
        labels = self.collected.layout.populations
        return self.collected.regrouped({p: p for p in labels if p not in self.too_small})

    @cached_property
    def excused_groups(self) -> Mapping[Group, str]:
        """With several items, the groups that are too small in a population that is still kept."""
        layout = self.layout
        if not layout.items or len(layout.populations) < 3 or not self.estimated.unusable_groups:
            return {}
        return {
            group: reason
            for group, reason in self.estimated.unusable_groups.items()
            if group.arm in layout.items and group.population in self.parts[group.arm].too_small
        }

    @cached_property
    def layout(self) -> Layout:
        return self.estimated.layout

    @cached_property
    def tables(self) -> Mapping[Group, GroupAnswers]:
        return self.estimated.tables

    @property
    def cell_counts(self) -> CellCounts:
        return self.estimated.cell_counts

    @property
    def respondents(self) -> Respondents | None:
        return self.estimated.respondents

    @cached_property
    def populations(self) -> Populations:
        sizes = self.source.sizes or _sizes_of(self.collected, self.rows_left_out)
        return self.source._replace(sizes=sizes, too_small=self.too_small)

    @cached_property
    def left_out(self) -> tuple[LeftOut, ...]:
        small = (
            LeftOut(group.population, str(group.arm), TOO_SMALL, table.size)
            for group, table in self.collected.tables.items()
            if group.population in self.too_small and table.size
        )
        return (*self.rows_left_out, *small)

    def counts(self, group: Group) -> Counts:
        """A group's answers, in a design where each group answers one question."""
        return cast(Counts, self.tables[group])

    @property
    def n_total(self) -> int:
        return sum(table.size for table in self.tables.values())

    @cached_property
    def sampling(self) -> Sampling | None:
        """The sampling design, or None for a simple sample."""
        sampling = self.respondents and self.respondents.sampling
        return sampling if sampling and sampling.features else None

    @cached_property
    def features(self) -> Features:
        sampling = self.sampling.features if self.sampling else ()
        has_direct = bool(self.respondents and self.respondents.direct)
        doubts = doubts_about_origin(self.cell_counts, self.answer_columns).values()
        return Features(self.layout, "survey", sampling, has_direct, next(iter(doubts), ""))

    @cached_property
    def sample(self) -> Sample:
        return (
            self.sample_of_respondents if self.sampling else SimpleSample(self.layout, self.tables)
        )

    @cached_property
    def sample_of_respondents(self) -> ComplexSample:
        """The sample by respondent. Means of overlapping groups need it, even without a design."""
        people = self.respondents
        assert people is not None and people.sampling is not None
        rows = {g: rows for g, rows in people.rows_of.items() if g not in self.excused_groups}
        return ComplexSample(self.layout, self.tables, people.sampling, people.answers, rows)

    @cached_property
    def parts(self) -> dict[Label, SurveyData]:
        """Each question of the double design, or each item, as an ordinary survey."""
        whole, parts = self.estimated if self.layout.is_double else self.collected, {}
        reason = "no answer to this question" if whole.layout.is_double else "another item"
        n_total = sum(table.size for table in whole.tables.values())
        left_out = self.left_out if self.layout.is_double else self.rows_left_out
        for label in whole.layout.parts:
            part, cell = whole.part(label), next(iter(whole.layout.parts[label].cells.values()))
            others = n_total - sum(table.size for table in part.tables.values())
            parts[label] = SurveyData(
                part,
                (*left_out, *([LeftOut(None, None, reason, others)] if others else [])),
                (*self.reading_notes, *self._incomplete_note()),
                self.populations,
                tuple(one._replace(part=None) for one in self.nonresponse if one.part == label),
                keeps_all=self.layout.is_double,
                answer_columns=[self.answer_columns[cell.question.number - 1]],
            )
        return parts

    # Overall estimates

    def overall(
        self, estimator: Callable[[Sample, Label], Linearised]
    ) -> tuple[Sample, Linearised]:
        """The average of a quantity over all populations, and the sample that gives its error.

        The `estimator` gives the quantity in one population. Each population is weighted by its
        share of all respondents, and the error allows for those shares being estimates.
        """
        data, sizes = self._with_small_populations_pooled
        everyone = sum(sizes.values())
        shares = {label: size / everyone for label, size in sizes.items()}
        estimates = {label: estimator(data.sample, label) for label in shares}
        average = Linearised.total(shares[label] * estimates[label] for label in shares)
        if len(shares) > 1:
            value = average.value
            deviations = {label: estimate.value - value for label, estimate in estimates.items()}
            average += data.sample.error_of_shares(shares, deviations, data.respondents)
        return data.sample, average

    @cached_property
    def _with_small_populations_pooled(self) -> tuple[SurveyData, dict[Label, float]]:
        data, new_label = self, {label: label for label in self.layout.populations}
        if self.too_small or self.excused_groups:
            pooled, new_label = self.collected.with_small_populations_pooled()
            data = SurveyData(pooled, keeps_all=True)
        sizes = dict.fromkeys(data.layout.populations, 0.0)
        for label, new in new_label.items():
            sizes[new] += self.populations.sizes[label]
        return data, sizes

    # The notes in reports

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = [*self.reading_notes, *self._incomplete_note()]
        if self.sampling:
            for group, cell in self.sample_of_respondents.cells.items():
                notes += lost_replicates(
                    cell.empty_replicates, f"no weight is left in {group.name}"
                )
        return tuple(dict.fromkeys(notes))

    def _incomplete_note(self) -> list[str]:
        pairs = (table for table in self.tables.values() if isinstance(table, PairCounts))
        people = sum(table.incomplete for table in pairs)
        note = (
            f"{counted(people, 'respondent')} answered only one of the two questions. Their "
            "answers are used for that question."
        )
        return [note] if people else []

    def name_of(self, population: Label) -> str:
        return self.source.display_name(population)

    def report(
        self,
        title: str,
        body: Iterable[Block],
        *,
        figures: Sequence[Figure] = (),
        methods: Sequence[str] = (),
    ) -> Report:
        """The report of a result, with the footer that every summary of this survey has."""
        body = list(map(self.populations.with_column_names, body))
        return Report(title, body, self._footer, figures=figures, methods=methods)

    @cached_property
    def _footer(self) -> list[str]:
        design = [self.sampling.description] if self.sampling else []
        if self.layout.is_capped:
            design.append(
                f"The answers are capped at {listing(self.layout.top_codes)}. A moment estimate "
                "is therefore the prevalence among people whose neutral answer is below the cap. "
                "Use bounds for the range of the prevalence among everyone."
            )
        # The populations that were too small are named once, and their rows counted together.
        small = self.populations.too_small
        left_out = [entry for entry in self.left_out if entry.population not in small]
        if lost := sum(entry.rows for entry in self.left_out if entry.population in small):
            left_out.append(LeftOut(None, None, TOO_SMALL, lost))
        counts = left_out_sentence(left_out, self.name_of)
        caveats = [*self.populations.notes(), *nonresponse_caveat(self.nonresponse)]
        for item in self.layout.items:
            if small := {
                g.population: why for g, why in self.excused_groups.items() if g.arm == item
            }:
                too_small = self.populations.with_reasons(small)
                caveats.append(
                    Caveat(
                        f"Some populations are too small to estimate {item_name(item)}: "
                        f"{too_small}."
                    )
                )
        return [*design, *caveats, *counts, *self.notes]


def _sizes_of(collected: Collected, left_out: Sequence[LeftOut]) -> dict[Label, float]:
    """Each population's size, with the rows left out, for a survey not read from a frame."""
    sizes = dict.fromkeys((*collected.layout.populations, None), 0.0)
    for group, table in collected.tables.items():
        sizes[group.population] += table.size
    for entry in left_out:
        sizes[entry.population] += entry.rows
    del sizes[None]
    return sizes
