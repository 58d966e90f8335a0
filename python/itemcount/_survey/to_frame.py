"""Converts a survey back to a frame."""

from typing import Any

import numpy as np

from .._base.checks import choice
from .._base.core_arguments import Clusters
from .._base.errors import InputError, optional
from .._base.types import Ints
from .._input.rows import MAX_EXPANDED
from .._input.sampling_columns import renumbered
from .._model.counts import GroupAnswers, PairCounts
from .._model.layout import Layout
from .data import SurveyData
from .respondents import Respondents


def to_frame(data: SurveyData, library: str, frequency: bool) -> Any:
    module = optional(choice("library", library, ("pandas", "polars", "pyarrow")), "to_frame")
    if data.respondents:
        population, columns = _from_respondents(data.respondents)
        if frequency:
            population, columns = _counted(population, columns)
    else:
        population, columns = _from_tables(data, frequency)
    labels = list(data.layout.populations)
    # Categories keep the populations' order.
    if library == "pandas":
        return module.DataFrame(
            {
                "population": module.Categorical.from_codes(population, labels, ordered=True),
                **columns,
            }
        )
    if library == "polars":
        names = module.Series([*map(str, labels), None], dtype=module.Enum([*map(str, labels)]))
        return module.DataFrame(
            {"population": names[population % len(names)], **columns}, nan_to_null=True
        )
    if len(set(map(type, labels))) > 1 or isinstance(labels[0], tuple):
        labels = list(map(str, labels))
    names = module.DictionaryArray.from_arrays(
        module.array(population, mask=population < 0), labels, ordered=True
    )
    return module.table({"population": names, **columns})


def _counted(population: Ints, columns: dict[str, Any]) -> tuple[Ints, dict[str, Any]]:
    """Merges identical rows, and adds a column with their frequency."""
    kind = population + 1
    for values in columns.values():
        kind = renumbered(kind * len(kind) + np.unique(values, return_inverse=True)[1])
    _, first, frequency = np.unique(kind, return_index=True, return_counts=True)
    distinct = {name: values[first] for name, values in columns.items()}
    return population[first], distinct | {"frequency": frequency}


def _from_tables(data: SurveyData, frequency: bool) -> tuple[Any, dict[str, Any]]:
    layout, total = data.layout, data.n_total
    if not frequency and total > MAX_EXPANDED:
        raise InputError(
            f"the frame would have {total:,} rows, which is more than the limit of "
            f"{MAX_EXPANDED:,}. To merge identical rows, use frequency=True"
        )
    given, people = zip(*map(_distinct, data.tables.values()), strict=True)
    times = np.concatenate(people).astype(np.int64)
    group, answers = np.repeat(np.arange(len(given)), list(map(len, given))), np.concatenate(given)
    if not frequency:
        group, answers = np.repeat(group, times), np.repeat(answers, times, axis=0)
    columns = {"treated": _arms(layout, group), **_answer_columns(answers)}
    place = {label: index for index, label in enumerate(layout.populations)}
    population = np.array([place.get(label, -1) for label, _ in layout.groups])
    return population[group], columns | {"frequency": times} if frequency else columns


def _distinct(group: GroupAnswers) -> tuple[Any, Any]:
    """The answers that were given, and how many people gave each."""
    if isinstance(group, PairCounts):
        return group.answers, group.people
    given = np.flatnonzero(group.frequencies)
    return given, group.frequencies[given]


def _answer_columns(answers: Any) -> dict[str, Any]:
    columns = {"answer": answers}
    if answers.ndim == 2:
        columns = {"answer_1": answers[:, 0], "answer_2": answers[:, 1]}
    return {
        name: values if np.isnan(values).any() else values.astype(np.int64, copy=False)
        for name, values in columns.items()
    }


def _arms(layout: Layout, group: Ints) -> Any:
    """Whether each respondent is treated or, with several items, their item. Some have no group."""
    if layout.items:
        return np.array([*(str(arm) for _, arm in layout.groups), ""])[group]
    treated = np.array([arm == layout.arms[1] for _, arm in layout.groups])
    return (np.append(treated, np.nan) if (group < 0).any() else treated)[group]


def _from_respondents(respondents: Respondents) -> tuple[Any, dict[str, Any]]:
    """The respondents' columns. An empty cluster gets a row with no answer, to keep the design."""
    layout, sampling = respondents.layout, respondents.sampling
    assert sampling is not None
    units = sampling.units
    empty = np.empty(0, dtype=np.int64)
    if isinstance(units, Clusters):
        empty = np.flatnonzero(np.bincount(units.cluster, minlength=len(units.stratum)) == 0)

    def padded(values: Any, filler: object) -> Any:
        return np.concatenate([values, np.full(len(empty), filler)]) if len(empty) else values

    columns = {"treated": _arms(layout, padded(respondents.group, len(layout.groups) - 1))}
    for name, answers in _answer_columns(respondents.answers).items():
        columns[name] = padded(answers, np.nan)
    if "weights" in sampling.features:
        columns["weight"] = padded(sampling.weights, 1.0)
    if isinstance(units, Clusters):
        cluster = np.concatenate([units.cluster, empty])
        if "strata" in sampling.features:
            columns["stratum"] = units.stratum[cluster]
        if "clusters" in sampling.features:
            columns["cluster"] = cluster
    else:
        columns |= {f"replicate_{i}": weights for i, weights in enumerate(units.weights, 1)}
    if sampling.blocks is not None and "blocks" in sampling.features:
        columns["block"] = padded(sampling.blocks.block, -1)
    for item, said in respondents.direct.items():
        columns["direct" if item is None else f"direct_{item}"] = padded(said, np.nan)
    return padded(respondents.population, -1), columns
