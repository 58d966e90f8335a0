"""The populations of a frame: one column's categories or several crossed, and those too small."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import counted, listing, show
from .._base.core_arguments import Clusters
from .._base.errors import InputError
from .._base.labels import MAX_POPULATIONS, canonical, crossed_label, display_name
from .._base.types import Ints, Label
from .._input.categories import categories
from .._input.rows import Rows
from .._output.report import Block, Caveat
from .._output.table import Table, with_heading
from .respondents import Respondents

FEW_PEOPLE = 30
"""Fewer people than this may all answer alike by chance. In more, it points to a wrong column."""
MOST_NAMED = 8


class Populations(NamedTuple):
    """Where a survey's populations came from, which decides how tables and sentences name them."""

    columns: tuple[str, ...] = ()
    values: Mapping[Label, tuple[Label, ...]] = {}
    """Each population's value in each of the columns. It includes those that are too small."""
    too_small: Mapping[Label, str] = {}
    """The populations that give no estimate, each with the reason."""

    def display_name(self, label: Label) -> str:
        """A population's name for a sentence. A value that is not a word gets its column's name."""
        if label not in self.values:
            return display_name(label)
        pairs = zip(self.columns, self.values[label], strict=True)
        return ", ".join(
            value if isinstance(value, str) else f"{column} = {value}" for column, value in pairs
        )

    @property
    def _labels_are_words(self) -> bool:
        return len(self.columns) < 2 and all(isinstance(label, str) for label in self.values)

    def with_column_names(self, block: Block) -> Block:
        """Unless the labels are words, a summary's table heads them with their columns' names."""
        if not isinstance(block, Table) or self._labels_are_words:
            return block
        heading = ", ".join(self.columns)
        if "population" not in block.columns or heading in block.columns:
            return block
        return with_heading(block, "population", heading)

    def table(self, records: Mapping[Label, Mapping[str, Any]]) -> Table:
        """A tidy table with each population's record, or a note on why it has none."""
        blank = dict.fromkeys(next(iter(records.values())))
        taken = {"population", "note", *blank}
        names = [f"population_{name}" if name in taken else name for name in self.columns]
        if self._labels_are_words:
            names = []
        rows = []
        for label in self.values or records:
            values = dict(zip(names, self.values[label], strict=True)) if names else {}
            note = {"note": self.too_small.get(label)} if self.too_small else {}
            rows.append({"population": label, **values, **records.get(label, blank), **note})
        return Table.from_records(rows)

    def notes(self) -> list[str]:
        if not self.too_small:
            return []
        named = [f"{self.display_name(label)} ({why})" for label, why in self.too_small.items()]
        rest = f"; and {len(named) - MOST_NAMED:,} more" if len(named) > MOST_NAMED else ""
        return [
            Caveat(
                f"{counted(len(named), 'population')} too small to estimate, and in no result: "
                f"{'; '.join(named[:MOST_NAMED])}{rest}. If a label is mistyped, correct it."
            )
        ]


def read_populations(rows: Rows) -> tuple[Ints, Populations]:
    """Each row's position among the populations, or −1."""
    columns = rows.options.population_columns
    population, values = np.zeros(len(rows.in_use), np.int64), [tuple[Label, ...]()]
    if not columns:
        return population, Populations()
    for index, column in enumerate(columns):
        codes, labels = _categories(rows, column)
        population = np.where((population < 0) | (codes < 0), -1, population * len(labels) + codes)
        present = (
            np.flatnonzero(np.bincount(population[population >= 0]))
            if index
            else np.arange(len(labels))
        )
        if len(present) > MAX_POPULATIONS:
            raise _too_many(columns)
        values = [(*values[code // len(labels)], labels[code % len(labels)]) for code in present]
        if index:
            population = np.where(population < 0, -1, present.searchsorted(population))
    rows.drop((population < 0) & rows.needs_population, "no population")
    by_label = {crossed_label(value) if len(value) > 1 else value[0]: value for value in values}
    if len(columns) > 1 and len(set(map(canonical, by_label))) < len(values):
        raise InputError(
            f"two populations of {listing(columns)} would have one name; recode the labels that "
            "hold a comma"
        )
    return population, Populations(
        tuple(rows.source.columns[name].name for name in columns), by_label
    )


def _categories(rows: Rows, column: str) -> tuple[Ints, list[Label]]:
    reader = rows.reader(column)
    data, values = reader.column.coded()
    reader = reader._replace(column=reader.column._replace(data=data, values=values))
    # Merging spellings is slow, so a column of identifiers is refused before it.
    most = 4 * MAX_POPULATIONS
    if len(values) > most and len(reader.distinct().values) > most:
        raise _too_many([column])
    return categories(reader)


def _too_many(columns: Sequence[str]) -> InputError:
    return InputError(
        f"column {' by '.join(map(show, columns))} has more populations than the limit of "
        f"{MAX_POPULATIONS:,}; check that it is the right column"
    )


def too_small(respondents: Respondents) -> dict[Label, str]:
    """The populations that give no estimate, each with the reason."""
    layout, sampling, answers = respondents.layout, respondents.sampling, respondents.answers
    sizes, clusters = respondents.group_sizes(), None
    if sampling and isinstance(sampling.units, Clusters) and "clusters" in sampling.features:
        clusters = sampling.units.cluster
    has_gaps = layout.is_double and np.isnan(answers).any()
    if min(sizes.values()) >= FEW_PEOPLE and not has_gaps and clusters is None:
        return {}
    reasons: dict[Label, str] = {}
    all_alike: dict[Label, list[bool]] = {}
    for group, rows in respondents.rows_of.items():
        (label, arm), size = group, sizes[group]
        people = (
            np.ones(len(rows)) if respondents.frequency is None else respondents.frequency[rows]
        )
        if size < layout.least_size:
            reasons.setdefault(label, f"the {arm} group has {counted(size, 'respondent')}")
        elif np.min(people @ ~np.isnan(answers[rows])) < 2:
            reasons.setdefault(label, f"the {arm} group has fewer than 2 answers to a question")
        elif clusters is not None and np.ptp(clusters[rows]) == 0:
            reasons.setdefault(label, f"the {arm} group lies in a single cluster")
        else:
            given = answers[rows[people > 0]]
            is_constant = (np.nanmax(given, axis=0) == np.nanmin(given, axis=0)).all()
            all_alike.setdefault(label, []).append(bool(is_constant and size < FEW_PEOPLE))
    for label, by_group in all_alike.items():
        if len(by_group) > 1 and all(by_group):
            reasons.setdefault(label, "its few answers do not vary")
    return {label: reasons[label] for label in layout.populations if label in reasons}
