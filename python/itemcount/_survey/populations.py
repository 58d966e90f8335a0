"""A survey's populations, which are the categories of one column or of several crossed columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.checks import counted, listing, show
from .._base.errors import InputError
from .._base.labels import (
    MAX_POPULATIONS,
    UnknownLabelError,
    canonical,
    crossed_label,
    display_name,
    for_each,
    is_sequence,
)
from .._base.types import Ints, Label
from .._input.categories import categories
from .._input.rows import Rows
from .._output.report import Block, Caveat
from .._output.table import Table, for_print, with_heading

MOST_NAMED = 8
RESULT_COLUMNS = {
    "result", "item", "population", "baseline", "note", "group", "question", "respondents",
    "mean", "variance", "estimate", "difference", "standard_error", "low", "high", "statistic",
    "df", "pvalue", "adjusted_pvalue", "weight", "gain", "agreement_pvalue", "low_error",
    "high_error", "interval_low", "interval_high", "indirect", "direct", "unanswered",
    "neutral_mean", "neutral_variance", "check", "part", "passed", "verdict",
}  # fmt: skip
"""The column names that result tables use. A user's column with such a name gets a prefix."""


class Populations(NamedTuple):
    """Where a survey's populations came from, which decides how tables and sentences name them."""

    columns: tuple[str, ...] = ()
    values: Mapping[Label, tuple[Label, ...]] = {}
    """Each population's value in each of the columns. It includes those that are too small."""
    sizes: Mapping[Label, float] = {}
    """The number or the weight of everyone in each population, whether or not they answered."""
    too_small: Mapping[Label, str] = {}
    """The populations that give no estimate, each with the reason."""

    def display_name(self, label: Label) -> str:
        """A population's name for a sentence. A value that is not text gets its column's name."""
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
        """Heads a table's populations with their columns' names, unless the labels are words."""
        if not isinstance(block, Table) or self._labels_are_words:
            return block
        heading = ", ".join(self.columns)
        if "population" not in block.columns or heading in block.columns:
            return block
        return with_heading(block, "population", heading)

    def table(
        self,
        records: Mapping[Label, Mapping[str, Any]],
        level: float,
        lacking: Mapping[Label, str] = {},
        omitted: Sequence[str] = (),
    ) -> Table:
        """A tidy table with a row for each population, and a note for those `lacking` an estimate.

        `level` is the confidence level of the intervals. The `omitted` columns are not printed.
        """
        reasons = {**self.too_small, **lacking}
        blank = dict.fromkeys(next(iter(records.values())))
        names: list[str] = []
        for name in () if self._labels_are_words else self.columns:
            others = {*RESULT_COLUMNS, *self.columns, *names} - {name}
            if name in RESULT_COLUMNS:
                name = f"population_{name}"
            while name in others:
                name += "_"
            names.append(name)
        rows = []
        for label in self.sizes or records:
            values = dict(zip(names, self.values[label], strict=True)) if names else {}
            note = {"note": reasons.get(label)} if reasons else {}
            rows.append({"population": label, **values, **records.get(label, blank), **note})
        repeated = ["population"] if names else []
        return for_print(Table.from_records(rows), level, *repeated, *omitted, labels=names)

    def notes(self) -> list[str]:
        if not self.too_small:
            return []
        count = len(self.too_small)
        return [
            Caveat(
                f"{counted(count, 'population')} {'is' if count == 1 else 'are'} too small to "
                f"estimate: {self.with_reasons(self.too_small)}. Such populations count only "
                "towards overall estimates. If a label is mistyped, correct it."
            )
        ]

    def with_reasons(self, reasons: Mapping[Label, str]) -> str:
        """The first few of these populations, each with its reason."""
        named = [f"{self.display_name(label)} ({why})" for label, why in reasons.items()]
        rest = f"; and {len(named) - MOST_NAMED:,} more" if len(named) > MOST_NAMED else ""
        return "; ".join(named[:MOST_NAMED]) + rest

    def refuse_too_small(self, *labels: Label) -> None:
        """Raises an error with the reason if the user names a population that has no estimate."""
        for small, why in self.too_small.items():
            for label in labels:
                if label is not None and canonical(label) == canonical(small):
                    raise UnknownLabelError(f"{show(label)} is too small to estimate: {why}")

    def of_estimated(self, name: str, option: Any) -> Any:
        """Removes the populations that are too small from an option that has a value for each."""
        has_each = hasattr(option, "items") or is_sequence(option)
        if not self.too_small or not has_each or len(option) != len(self.sizes):
            return option
        values = zip(self.sizes, for_each(name, option, list(self.sizes)), strict=True)
        return {label: value for label, value in values if label not in self.too_small}


def read_populations(rows: Rows) -> tuple[Ints, Populations]:
    """Each row's position among the populations, or −1."""
    columns = rows.options.population_columns
    if not columns:
        return np.zeros(len(rows.in_use), np.int64), Populations()
    population, by_label = crossed(
        columns, (_categories(rows, name) for name in columns), len(rows.in_use)
    )
    rows.drop((population < 0) & rows.needs_population, "no population")
    names = tuple(rows.source.columns[name].name for name in columns)
    return population, Populations(names, by_label)


def crossed(
    columns: Sequence[str], coded: Iterable[tuple[Ints, Sequence[Label]]], count: int
) -> tuple[Ints, dict[Label, tuple[Label, ...]]]:
    """Crosses the codes and labels of several columns, each of which has `count` rows.

    Returns each row's position among the combinations (or −1), and a mapping from each
    combination's label to its values.
    """
    population, values = np.zeros(count, np.int64), [tuple[Label, ...]()]
    for index, (codes, labels) in enumerate(coded):
        population = np.where((population < 0) | (codes < 0), -1, population * len(labels) + codes)
        present = (
            np.flatnonzero(np.bincount(population[population >= 0]))
            if index
            else np.arange(len(labels))
        )
        if len(present) > MAX_POPULATIONS:
            raise _too_many(columns)
        values = [
            (*values[code // len(labels)], labels[code % len(labels)]) for code in present.tolist()
        ]
        if index:
            population = np.where(population < 0, -1, present.searchsorted(population))
    by_label = {crossed_label(value) if len(value) > 1 else value[0]: value for value in values}
    if len(columns) > 1 and len(set(map(canonical, by_label))) < len(values):
        raise InputError(
            f"two populations that are crossed from {listing(columns)} would have one name, "
            "because a label contains a comma. Recode the labels that contain a comma"
        )
    return population, by_label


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
        f"{MAX_POPULATIONS:,}. Check that it is the right column"
    )
