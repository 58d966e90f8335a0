"""The populations of a frame: one column's categories or several crossed, and those too small."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import counted, listing, show
from .._base.core_arguments import Clusters
from .._base.errors import InputError
from .._base.labels import MAX_POPULATIONS, canonical, crossed_label, display_name
from .._base.types import Floats, Ints, Label
from .._input.categories import categories
from .._input.rows import Rows
from .._model.layout import Layout
from .._output.result import Summary
from .._output.table import Table
from .records import positions
from .sampling import Sampling

FEW = 30
"""So few people may all answer alike by chance. In more, it points to a wrong column."""
MOST_NAMED = 8


class Subgroups(NamedTuple):
    columns: tuple[str, ...] = ()
    values: Mapping[Label, tuple[Label, ...]] = {}
    """Each population's value in each column, in their order. Those too small are among them."""
    too_small: Mapping[Label, str] = {}
    """Why each of those gives no estimate."""

    def spoken(self, label: Label) -> str:
        """A population in a sentence. A value that is not a word has its column's name."""
        if label not in self.values:
            return display_name(label)
        pairs = zip(self.columns, self.values[label], strict=True)
        return ", ".join(own if isinstance(own, str) else f"{name} = {own}" for name, own in pairs)

    @property
    def _speak_for_themselves(self) -> bool:
        return len(self.columns) < 2 and all(isinstance(label, str) for label in self.values)

    def headed(self, summary: Summary) -> Summary:
        """Unless the labels are words, the tables' columns of them take the frame's own names."""
        if self._speak_for_themselves:
            return summary
        return [self._headed(part) if isinstance(part, Table) else part for part in summary]

    def _headed(self, table: Table) -> Table:
        if (
            "population" not in table.columns
            or (heading := ", ".join(self.columns)) in table.columns
        ):
            return table
        return table._with_labels("population", heading)

    def table(self, records: Mapping[Label, Mapping[str, Any]]) -> Table:
        """A row for each population, with its own columns, or with why it has no record."""
        taken, rows = {"population", "note", *next(iter(records.values()))}, []
        names = [f"population_{name}" if name in taken else name for name in self.columns]
        if self._speak_for_themselves:
            names = []
        blank = dict.fromkeys(next(iter(records.values())))
        for label in self.values or records:
            parts = dict(zip(names, self.values[label], strict=True)) if names else {}
            note = {"note": self.too_small.get(label)} if self.too_small else {}
            rows.append({"population": label, **parts, **records.get(label, blank), **note})
        return Table.from_records(rows)

    def remarks(self) -> list[str]:
        if not self.too_small:
            return []
        each = [f"{self.spoken(label)} ({why})" for label, why in self.too_small.items()]
        rest = f"; and {len(each) - MOST_NAMED:,} more" if len(each) > MOST_NAMED else ""
        return [
            f"{counted(len(each), 'population')} too small to estimate, and in no result: "
            f"{'; '.join(each[:MOST_NAMED])}{rest}. If a label is mistyped, correct it."
        ]


def read_populations(rows: Rows) -> tuple[Ints, Subgroups]:
    """Each row's position among the populations, or −1."""
    columns = rows.options.population_columns
    place, values = np.zeros(len(rows.in_use), np.int64), [tuple[Label, ...]()]
    if not columns:
        return place, Subgroups()
    for index, column in enumerate(columns):
        own, labels = _categories(rows, column)
        place = np.where((place < 0) | (own < 0), -1, place * len(labels) + own)
        present = (
            np.flatnonzero(np.bincount(place[place >= 0])) if index else np.arange(len(labels))
        )
        if len(present) > MAX_POPULATIONS:
            raise _too_many(columns)
        values = [(*values[code // len(labels)], labels[code % len(labels)]) for code in present]
        if index:
            place = np.where(place < 0, -1, present.searchsorted(place))
    rows.drop((place < 0) & rows.needs_population, "no population")
    by_label = {own[0] if len(own) == 1 else crossed_label(own): own for own in values}
    if len(columns) > 1 and len(set(map(canonical, by_label))) < len(values):
        raise InputError(
            f"two populations of {listing(columns)} would have one name; recode the labels that "
            "hold a comma"
        )
    return place, Subgroups(tuple(rows.source.columns[name].name for name in columns), by_label)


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


def too_small(
    layout: Layout, group: Ints, answers: Floats, people: Floats | None, sampling: Sampling | None
) -> dict[Label, str]:
    """The populations that give no estimate, and why. A row stands for so many `people`."""
    count, listed, found = len(layout.groups), np.maximum(group, -1) + 1, dict[Label, str]()
    sizes = np.bincount(listed, people, minlength=count + 1)[1:]
    complete = answers.ndim == 1 or not np.isnan(answers).any()
    clusters = None
    if sampling and isinstance(sampling.units, Clusters) and "clusters" in sampling.features:
        clusters = sampling.units.cluster
    if sizes.min() >= FEW and complete and clusters is None:
        return found
    alike: dict[Label, list[bool]] = {}
    for (label, arm), size, rows in zip(layout.groups, sizes, positions(group, count), strict=True):
        own = answers[rows if people is None else rows[people[rows] > 0]]
        given = (~np.isnan(answers[rows])).T @ (
            np.ones(len(rows)) if people is None else people[rows]
        )
        if size < layout.least_size:
            found.setdefault(label, f"the {arm} group has {counted(int(size), 'respondent')}")
        elif np.min(given) < 2:
            found.setdefault(label, f"the {arm} group has fewer than 2 answers to a question")
        elif clusters is not None and np.ptp(clusters[rows]) == 0:
            found.setdefault(label, f"the {arm} group lies in a single cluster")
        else:
            same = (np.nanmax(own, axis=0) == np.nanmin(own, axis=0)).all()
            alike.setdefault(label, []).append(bool(same and size < FEW))
    for label, each in alike.items():
        if len(each) > 1 and all(each):
            found.setdefault(label, "its few answers do not vary")
    return {label: found[label] for label in layout.populations if label in found}
