"""What a survey holds, behind its public face, and how it is read from a frame."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from .._base.caching import Memo
from .._base.checks import counted, listing
from .._base.errors import InputError
from .._base.types import Label
from .._input.options import ColumnOptions
from .._input.rows import LeftOut, Rows, left_out_sentence
from .._model.counts import CellCounts, Counts, GroupAnswers, PairCounts, counts_by_cell
from .._model.layout import Group, Layout
from .._model.support import Features
from .._output.report import Block, Figure, Report
from .assignment import require_even_shares, within_blocks
from .populations import Populations, read_populations, too_small
from .respondents import Respondents, Selection
from .sample import ComplexSample, Sample, SimpleSample
from .sampling import Sampling, lost_replicates


@dataclasses.dataclass(frozen=True)
class SurveyData(Memo):
    layout: Layout
    tables: Mapping[Group, GroupAnswers]
    left_out: tuple[LeftOut, ...] = ()
    reading_notes: tuple[str, ...] = ()
    respondents: Respondents | None = dataclasses.field(default=None, compare=False)
    """They are kept where frequency tables are not enough."""
    populations: Populations = dataclasses.field(default=Populations(), compare=False)

    def __post_init__(self) -> None:
        is_double = self.layout.is_double
        for group, table in self.tables.items():
            if is_double and table.size < 3:
                raise InputError(f"{group.name} needs at least 3 respondents")
        for cell, counts in self.cell_counts.items():
            if counts.size < 2:
                has = "fewer than 2 answers to a question" if is_double else "one respondent"
                raise InputError(f"{cell.group.name} has {has}; a variance needs at least 2")
        if len(self.tables) < 2:
            raise InputError(
                "one treatment group alone estimates nothing; add a control group or a population"
            )

    def __hash__(self) -> int:
        return hash((self.layout, *self.tables.values()))

    @cached_property
    def cell_counts(self) -> CellCounts:
        return counts_by_cell(self.layout, self.tables)

    def counts(self, group: Group) -> Counts:
        """A group's answers, in a design with one question for each."""
        return cast(Counts, self.tables[group])

    @property
    def n_total(self) -> int:
        return sum(table.size for table in self.tables.values())

    @cached_property
    def sampling(self) -> Sampling | None:
        """The sampling design, if there is one to honour."""
        sampling = self.respondents and self.respondents.sampling
        return sampling if sampling and sampling.features else None

    @cached_property
    def features(self) -> Features:
        sampling = self.sampling.features if self.sampling else ()
        has_direct = bool(self.respondents and self.respondents.direct)
        return Features(self.layout, "survey", sampling, has_direct)

    @cached_property
    def sample(self) -> Sample:
        return (
            self.sample_of_respondents if self.sampling else SimpleSample(self.layout, self.tables)
        )

    @cached_property
    def sample_of_respondents(self) -> ComplexSample:
        """Means of overlapping groups need this, even where the sample is simple."""
        people = self.respondents
        assert people is not None and people.sampling is not None
        return ComplexSample(
            self.layout, self.tables, people.sampling, people.answers, people.rows_of
        )

    @cached_property
    def parts(self) -> dict[Label, "SurveyData"]:
        """Each question of the double design, or each item, as an ordinary survey."""
        reason = "no answer to this question" if self.layout.is_double else "another item"
        parts, n_total = {}, self.n_total
        for label, part in self.layout.parts.items():
            tables = {group: self.cell_counts[cell] for group, cell in part.cells.items()}
            others = n_total - sum(counts.size for counts in tables.values())
            left_out = (*self.left_out, *([LeftOut(None, None, reason, others)] if others else []))
            respondents = self.respondents and self.respondents.in_part(part)
            parts[label] = SurveyData(
                part.layout, tables, left_out, self.notes, respondents, self.populations
            )
        return parts

    def population_shares(self) -> dict[Label, float]:
        """Each population's share of the respondents, or of their weight, in its own groups."""
        totals = dict.fromkeys(self.layout.populations, 0.0)
        for group, table in self.tables.items():
            size = float(table.size)
            if self.sampling and self.respondents:
                size = float(self.sampling.weights[self.respondents.rows_of[group]].sum())
            if group.population is not None:
                totals[group.population] += size
        everyone = sum(totals.values())
        return {label: total / everyone for label, total in totals.items()}

    # What reports say of the survey

    @cached_property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.reading_notes)
        pairs = (table for table in self.tables.values() if isinstance(table, PairCounts))
        if incomplete := sum(table.incomplete for table in pairs):
            people = counted(incomplete, "respondent")
            notes.append(f"{people} answered only one question, and count in that one.")
        if self.sampling:
            for group, cell in self.sample_of_respondents.cells.items():
                notes += lost_replicates(
                    cell.empty_replicates, f"no weight is left in {group.name}"
                )
        return tuple(dict.fromkeys(notes))

    def name_of(self, population: Label) -> str:
        return self.populations.display_name(population)

    def report(
        self,
        title: str,
        body: Iterable[Block],
        *,
        figures: Sequence[Figure] = (),
        methods: Sequence[str] = (),
    ) -> Report:
        """The report of a result, with what every summary of this survey must say."""
        body = list(map(self.populations.with_column_names, body))
        return Report(title, body, self._footer, figures=figures, methods=methods)

    @cached_property
    def _footer(self) -> list[str]:
        design = [self.sampling.description] if self.sampling else []
        if self.layout.is_capped:
            design.append(
                f"Answers stop at {listing(self.layout.top_codes)}. An estimate by moments is the "
                "prevalence among those whose neutral answer is below that; bounds gives the range "
                "for everyone."
            )
        # The populations that were too small are named once, and their rows counted together.
        small = self.populations.too_small
        left_out = [entry for entry in self.left_out if entry.population not in small]
        if lost := sum(entry.rows for entry in self.left_out if entry.population in small):
            left_out.append(LeftOut(None, None, "too small a population", lost))
        counts = left_out_sentence(left_out, self.name_of)
        return [*design, *self.populations.notes(), *counts, *self.notes]


def read_survey(frame: Any, options: ColumnOptions) -> SurveyData:
    rows = Rows(frame, options)
    population, populations = read_populations(rows)
    labels = list(populations.values) or ["all"]

    def select() -> tuple[Selection, Respondents]:
        if rows.direct or options.sampling_features:
            selection = Selection.one_by_one(rows, with_sampling=True)
        else:
            selection = Selection.counted(rows)
        return selection, Respondents.from_selection(selection, population[selection.used], labels)

    selection, respondents = select()
    present = respondents.layout.populations
    # Several items must all be asked of every population.
    small = too_small(respondents) if len(present) > 2 and not options.items else {}
    # If nothing would be left to compare, the first fault is an error.
    if small and len(present) - len(small) >= 2:
        is_small = np.array([label in small for label in labels] + [False])[population]
        rows.drop(is_small & rows.needs_population, "too small a population")
        selection, respondents = select()
    else:
        small = {}
    values = {label: populations.values[label] for label in present if populations.values}
    respondents = respondents.with_declared_limits(options, present)
    _require_every_group(respondents)
    respondents = within_blocks(respondents, selection)
    require_even_shares(selection, respondents.population)
    rows.drop(rows.arm < 0, "direct question only")
    return SurveyData(
        respondents.layout,
        respondents.tabulate(),
        rows.left_out(population, labels),
        tuple(rows.notes),
        respondents if respondents.sampling else None,
        Populations(populations.columns, values, small),
    )


def _require_every_group(respondents: Respondents) -> None:
    sizes = respondents.group_sizes()
    empty = next((group for group, size in sizes.items() if not size), None)
    if empty is None:
        return
    advice = (
        "if the label is mistyped, correct it; otherwise filter that population out with where= "
        "(--where)"
    )
    if empty.arm in respondents.layout.items:
        advice += ", or leave out that item"
    controls = sum(size for group, size in sizes.items() if group.arm == "control")
    if empty.arm == "control" and not controls:
        advice = (
            "if all populations had the same neutral question and answer it alike, say "
            "shared=True (--shared)"
        )
    raise InputError(f"{empty.name} is empty; {advice}")
