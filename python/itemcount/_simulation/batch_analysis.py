"""The comparisons, prevalences and fits of all the surveys in a batch.

The core analyses all the frequency tables together. A survey that needs more than its tables, such
as one with a sampling design, is analysed separately.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._analysis.compare import compare
from .._analysis.estimate import (
    NO_VARIATION,
    has_variance,
    null_value_at,
    pvalues_of,
    statistic_range,
)
from .._analysis.fit import fit_quietly
from .._analysis.methods import (
    LIKELIHOOD_RATIO,
    RESTRICTED,
    RESTRICTED_IS_UNDEFINED,
    Test,
    by_moments,
)
from .._analysis.t_distribution import critical_values, many_pvalues
from .._base.core_arguments import PairedAnswers, SingleAnswers
from .._base.errors import InputError, ModelWarning
from .._base.labels import display_name, item_name, matching_label
from .._base.progress import working
from .._base.types import Flags, Floats, Ints, Label
from .._model.families import FAMILIES, Families, core_questions
from .._model.layout import Group, Layout, Quantity
from .._output.array_table import ArrayTable, Coded, Column
from .._output.report import row_of
from .._survey.batch_data import BatchData, flattened
from .._survey.data import SurveyData
from .._survey.origin import lacks_lower_answers
from .._survey.survey import Survey
from .._survey.undeclared_caps import all_at_the_cap_message
from .study import core_moment_test, core_quantity

_ESTIMATE_COLUMNS = ("estimate", "standard_error", "low", "high", "statistic", "df", "pvalue")
_COMPARISON_COLUMNS = ("difference", "standard_error", "low", "high", "pvalue", "statistic", "df")
_NOT_FROM_ZERO = (
    "nobody answered 0, although many gave the lowest value, so the codes may start at 1; this "
    "method needs counts that start at 0"
)


class Notes:
    """Why each survey without a result has none. Only a survey's first reason is kept."""

    def __init__(self, surveys: int) -> None:
        self.codes, self.reasons = np.full(surveys, -1, np.int32), dict[str, int]()

    def add(self, surveys: Flags | int, reason: str) -> None:
        if np.any(surveys) or isinstance(surveys, int):
            code = self.reasons.setdefault(reason, len(self.reasons))
            earlier = self.codes[surveys]
            self.codes[surveys] = np.where(earlier < 0, code, earlier)


class ResultRows(NamedTuple):
    """The results for one item and one population or pair, with a row for each survey."""

    item: Label
    labels: Mapping[str, Label]
    numbers: dict[str, Floats]
    notes: Notes
    unfinished: Flags
    """Which surveys must be analysed separately, by the function `alone`."""
    alone: Callable[[SurveyData], Mapping[str, Any]]
    counts: Mapping[str, Ints] = {}
    """The columns that a survey has even if it cannot be analysed."""


class Part(NamedTuple):
    """The part of a batch that holds one item's tables for some of the populations."""

    data: BatchData
    layout: Layout
    positions: list[int]
    """The position of each of the layout's groups in the whole batch."""

    @classmethod
    def from_batch(cls, data: BatchData, item: Label, populations: Sequence[Label]) -> Part:
        whole = data.layout.of_one_item
        layout = whole.with_populations({p: p for p in whole.populations if p in populations})
        in_batch = (
            data.layout.treatment_group(g.population, item) if g.arm == "treatment" else g
            for g in layout.groups
        )
        return cls(data, layout, [data.layout.position[group] for group in in_batch])

    def tables(self, surveys: Flags | None = None) -> Ints:
        tables = self.data.tables
        if self.positions != list(range(tables.shape[1])):
            tables = tables[:, self.positions]
        return tables if surveys is None or surveys.all() else tables[surveys]

    def sizes(self, kind: str = "respondents") -> Ints:
        """The counts of this `kind`, with a row for each group and a column for each survey."""
        return self.data.sizes[kind][self.positions]

    def is_too_small(self) -> Mapping[Group, Flags]:
        """For each group, whether it is too small to estimate a variance in each survey."""
        small = self.sizes() < self.layout.least_size
        if self.data.has_blanks:
            tables = self.tables()
            for answered in (tables[:, :, :-1], tables[:, :, :, :-1]):
                small |= answered.sum(axis=(2, 3)).T < 2
        return dict(zip(self.layout.groups, small, strict=True))

    def notes_on_size(self, needed: Sequence[Group]) -> Notes:
        notes, is_too_small = Notes(len(self.data)), self.is_too_small()
        for group in needed:
            notes.add(
                is_too_small[group], f"{group.name} has too few respondents to estimate a variance"
            )
        return notes

    def to_analyse_alone(self, notes: Notes) -> Flags:
        """The surveys that have too small a group, but one that the estimate does not need."""
        has_small: Flags = np.any(list(self.is_too_small().values()), axis=0)
        return has_small & (notes.codes < 0)

    def varies(self) -> Flags:
        varies: Flags = (self.sizes("in_fullest_cell") < self.sizes()).any(axis=0)
        return varies


def comparisons(data: BatchData, test: Test, level: float) -> ArrayTable:
    names = {"population": test.quantity.population, "baseline": test.quantity.baseline}
    families = test.assumed_families

    def alone(survey: SurveyData) -> Mapping[str, Any]:
        family: Any = (
            {p: test.families[test.layout.question_of(p)] for p in survey.layout.populations}
            if families
            else None
        )
        return compare(
            Survey(survey),
            **names,
            method=test.method,  # type: ignore[arg-type]
            family=family,
            estimator=test.estimator,
            alternative=test.alternative,
            confidence_level=level,
        ).table[0]

    def rows(item: Label) -> ResultRows:
        analyse = _likelihood_ratios if test.procedure is LIKELIHOOD_RATIO else _moment_tests
        numbers, notes, unfinished = analyse(data, item, test, level)
        numbers["difference"] = numbers["estimate"]
        return ResultRows(
            item,
            names,
            {name: numbers[name] for name in _COMPARISON_COLUMNS},
            notes,
            unfinished,
            alone,
        )

    return _table(data, list(map(rows, data.layout.items or [None])))


def prevalences(
    data: BatchData, populations: Sequence[Label], method: str, level: float
) -> ArrayTable:
    def rows(item: Label, label: Label) -> ResultRows:
        def alone(survey: SurveyData) -> Mapping[str, Any]:
            _require_estimated(survey, label)
            survey.features.require("prevalence")
            return row_of(by_moments(survey, Test(survey.layout, method, Quantity(label)), level))

        test = Test(data.layout.of_one_item, method, Quantity(label))
        counts = {"respondents": Part.from_batch(data, item, [label]).sizes().sum(axis=0)}
        tests = _moment_tests(data, item, test, level)
        return ResultRows(item, {"population": label}, *tests, alone, counts)

    return _table(
        data, [rows(item, label) for item in data.layout.items or [None] for label in populations]
    )


def fits(data: BatchData, populations: Sequence[Label], families: Families) -> ArrayTable:
    return _table(
        data,
        [
            rows
            for item in data.layout.items or [None]
            for rows in _fits(data, item, populations, families)
        ],
    )


def _require_estimated(survey: SurveyData, label: Label) -> None:
    survey.populations.refuse_too_small(label)
    if label not in survey.layout.populations:
        raise InputError(f"{display_name(label)} has no respondents")


def _moment_tests(
    data: BatchData, item: Label, test: Test, level: float
) -> tuple[dict[str, Floats], Notes, Flags]:
    count = len(data)
    if data.features.sampling:
        return (
            {name: np.full(count, np.nan) for name in _ESTIMATE_COLUMNS},
            Notes(count),
            np.ones(count, bool),
        )
    part = Part.from_batch(data, item, test.quantity.populations)
    layout, tables = part.layout, part.tables()
    answers: SingleAnswers | PairedAnswers = PairedAnswers(tables.shape[-1], data.has_blanks)
    if not layout.is_double:
        answers = SingleAnswers(
            [limits.top_code for limits in layout.limits.values()] if layout.is_capped else []
        )
    results = _core.estimate_each(
        flattened(tables), answers, core_moment_test(test._replace(layout=layout))
    )
    value, variance, inverse_df = results["value"], results["variance"], results["inverse_df"]
    notes = part.notes_on_size(list(layout.contrast(test.quantity)))
    for cell in layout.control_cells.values():
        if cap := layout.limits_of(cell.question).top_code:
            at_cap = ~tables[:, layout.position[cell.group], :cap].any(axis=1)
            notes.add(at_cap, all_at_the_cap_message(cell.group))
    if test.method == "restricted":
        notes.add(_seem_not_from_zero(data, item), _NOT_FROM_ZERO)
    is_undefined = ~has_variance(value, variance)
    if test.procedure is RESTRICTED:
        notes.add(is_undefined & part.varies(), RESTRICTED_IS_UNDEFINED)
    notes.add(is_undefined, NO_VARIATION)
    with np.errstate(all="ignore"):
        error, df = np.sqrt(variance), 1 / inverse_df
        critical = critical_values(1 - level, test.side, np.where(notes.codes < 0, inverse_df, 0))
        low = (
            null_value_at(critical, value, error, results["skewness"])
            if test.side >= 0
            else np.full(count, -np.inf)
        )
        high = (
            null_value_at(-critical, value, error, results["skewness"])
            if test.side <= 0
            else np.full(count, np.inf)
        )
        pvalue = many_pvalues(results["statistic"], test.side, df)
    columns = (value, error, low, high, results["statistic"], df, pvalue)
    return dict(zip(_ESTIMATE_COLUMNS, columns, strict=True)), notes, part.to_analyse_alone(notes)


def _seem_not_from_zero(data: BatchData, item: Label) -> Flags:
    positions = [data.layout.position[group] for group in data.layout.groups_for(item)]

    def pooled(surveys: Any, answer: int) -> Floats:
        counts = data.tables[surveys, :, answer : answer + 1]
        return np.asarray(np.einsum("sga->s", counts[:, positions]), np.float64)

    # Step through the answers until each survey's lowest one is reached.
    seems, surveys = np.zeros(len(data), bool), np.flatnonzero(pooled(slice(None), 0) == 0)
    for answer in range(1, data.tables.shape[2]):
        if not len(surveys):
            break
        counts = pooled(surveys, answer)
        reached, surveys = surveys[counts > 0], surveys[counts == 0]
        seems[reached] = lacks_lower_answers(counts[counts > 0], pooled(reached, answer + 1))
    return seems


def _for_likelihood(
    data: BatchData, item: Label, populations: Sequence[Label]
) -> tuple[Part, Notes, Flags, Flags]:
    """Prepares the likelihood fits for some populations.

    It returns the part of the batch that is needed, the notes, the surveys that can be fitted
    together, and those that must be fitted separately. The shared design needs all its groups, and
    a separate fit can leave out those that are too small.
    """
    layout = data.layout.of_one_item
    part = Part.from_batch(data, item, layout.populations if layout.is_shared else populations)
    notes = part.notes_on_size([g for g in part.layout.groups if g.population in populations])
    notes.add(~part.varies(), NO_VARIATION)
    notes.add(_seem_not_from_zero(data, item), _NOT_FROM_ZERO)
    alone = part.to_analyse_alone(notes)
    return part, notes, (notes.codes < 0) & ~alone, alone


def _for_all_surveys(values: Floats, surveys: Flags) -> Floats:
    """Expands the values of the chosen `surveys` to all surveys, with NaN for the others."""
    if len(values) == len(surveys):
        return values.copy()
    expanded = np.full(len(surveys), np.nan)
    expanded[surveys] = values
    return expanded


def _likelihood_ratios(
    data: BatchData, item: Label, test: Test, level: float
) -> tuple[dict[str, Floats], Notes, Flags]:
    part, notes, together, alone = _for_likelihood(data, item, test.quantity.populations)
    questions = core_questions(part.layout, test.families, part.layout.groups)
    # The standard error is half the width of the range in which the signed root is within ±1.
    intervals = [(1.0, -1.0), statistic_range(level, test.side)]
    rows = _core.profile_each(
        flattened(part.tables(together)),
        questions,
        core_quantity(part.layout, test.quantity),
        intervals,
    )
    value, statistic, below, above, low, high = (
        _for_all_surveys(column, together) for column in rows.reshape(-1, 6).T
    )
    df, pvalue = np.full(len(data), math.inf), pvalues_of(statistic, test.side, math.inf)
    columns = (value, (above - below) / 2, low, high, statistic, df, pvalue)
    return dict(zip(_ESTIMATE_COLUMNS, columns, strict=True)), notes, alone


def _fits(
    data: BatchData, item: Label, populations: Sequence[Label], families: Families
) -> Iterator[ResultRows]:
    """Yields each population's fits. Populations that share a question are fitted together."""
    layout, fitted = data.layout.of_one_item, {}
    for label in populations:
        part, notes, together, unfinished = _for_likelihood(data, item, [label])
        question = layout.question_of(label)
        if question not in fitted:
            questions = core_questions(part.layout, families, part.layout.groups)
            fitted = {question: _core.fit_each(flattened(part.tables(together)), questions)}
        (mean,), (dispersion,) = fitted[question]["mean"], fitted[question]["dispersion"]
        length = layout.limits_of(question).list_length
        numbers = {
            "estimate": fitted[question]["prevalence"][part.layout.populations.index(label)],
            "neutral_mean": mean,
            "neutral_variance": FAMILIES[families[question]].variance(mean, dispersion, length),
        }

        def alone(survey: SurveyData, label: Label = label) -> Mapping[str, Any]:
            _require_estimated(survey, label)
            fit = fit_quietly(survey, families)
            neutral = fit.neutral[label]
            return {
                "estimate": fit.prevalence[label],
                "neutral_mean": neutral.mean,
                "neutral_variance": neutral.variance,
            }

        expanded = {name: _for_all_surveys(values, together) for name, values in numbers.items()}
        yield ResultRows(item, {"population": label}, expanded, notes, unfinished, alone)


def _finish_alone(data: BatchData, blocks: Sequence[ResultRows]) -> None:
    """Fills in the rows of the surveys that must be analysed separately."""
    indices = np.flatnonzero(np.any([block.unfinished for block in blocks], axis=0)).tolist()
    with (
        warnings.catch_warnings(action="ignore", category=ModelWarning),
        working("Analysing", len(indices), "surveys") as step,
    ):
        for index in indices:
            survey = None
            for block in (block for block in blocks if block.unfinished[index]):
                try:
                    survey = survey or data.survey(index)
                    if block.item is not None and block.item not in survey.parts:
                        raise InputError(f"nobody was asked {item_name(block.item)}")
                    row = block.alone(survey if block.item is None else survey.parts[block.item])
                except InputError as error:
                    block.notes.add(index, str(error))
                    continue
                for name, column in block.numbers.items():
                    column[index] = row[name]
            step.done += 1


def _table(data: BatchData, blocks: Sequence[ResultRows]) -> ArrayTable:
    """Joins the `blocks` into one table, ordered by survey and then by block."""
    if any(block.unfinished.any() for block in blocks):
        _finish_alone(data, blocks)
    reasons = list(dict.fromkeys(reason for block in blocks for reason in block.notes.reasons))
    place = {reason: index for index, reason in enumerate(reasons)}

    def interleaved(columns: Sequence[Any]) -> Any:
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1).ravel()

    def for_each_block(key: Column) -> Column:
        if isinstance(key, Coded):
            return key._replace(codes=np.repeat(key.codes, len(blocks)))
        return np.repeat(key, len(blocks))

    def of_each_block(labels: Sequence[Label]) -> Coded:
        return Coded(np.tile(np.arange(len(blocks), dtype=np.int32), len(data)), labels)

    columns = {name: for_each_block(key) for name, key in data.keys.items()}
    if data.layout.items:
        columns["item"] = of_each_block([block.item for block in blocks])
    for name in blocks[0].labels:
        columns[name] = of_each_block([block.labels[name] for block in blocks])
    notes = interleaved(
        [
            np.array([*map(place.get, block.notes.reasons), -1], np.int32)[block.notes.codes]
            for block in blocks
        ]
    )
    for name in blocks[0].numbers:
        columns[name] = numbers = interleaved([block.numbers[name] for block in blocks])
        if reasons:
            numbers[notes >= 0] = np.nan
    for name in blocks[0].counts:
        columns[name] = interleaved([block.counts[name] for block in blocks])
    return ArrayTable(columns | {"note": Coded(notes, reasons)})


def chosen_populations(layout: Layout, population: Label) -> Sequence[Label]:
    return (
        layout.populations
        if population is None
        else [matching_label("population", population, layout.populations)]
    )
