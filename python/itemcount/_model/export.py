"""From a survey back to a frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._checks import choice
from .._errors import InputError
from .._extras import optional
from .._input.rows import MAX_EXPANDED
from .._structs import Clusters
from .._types import Ints
from .counts import Counts
from .layout import Layout
from .variance import Records


def to_frame(
    layout: Layout, groups: Sequence[Counts], records: Records | None, library: str, frequency: bool
) -> Any:
    module = optional(choice("library", library, ("pandas", "polars", "pyarrow")), "to_frame")
    population, columns = (
        _from_records(layout, records) if records else _from_tables(layout, groups, frequency)
    )
    labels = list(layout.populations)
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
    names = module.DictionaryArray.from_arrays(
        module.array(population, mask=population < 0), labels, ordered=True
    )
    return module.table({"population": names, **columns})


def _from_tables(
    layout: Layout, groups: Sequence[Counts], frequency: bool
) -> tuple[Any, dict[str, Any]]:
    total = sum(counts.size for counts in groups)
    if not frequency and total > MAX_EXPANDED:
        raise InputError(f"{total:,} rows are more than {MAX_EXPANDED:,}; use frequency=True")
    given = [np.flatnonzero(counts.frequencies) for counts in groups]
    times = np.concatenate([c.frequencies[k] for c, k in zip(groups, given, strict=True)])
    group, answer = np.repeat(np.arange(len(given)), list(map(len, given))), np.concatenate(given)
    if not frequency:
        group, answer = np.repeat(group, times), np.repeat(answer, times)
    population, treated = _membership(layout)
    columns = {"treated": treated[group], "answer": answer}
    return population[group], columns | {"frequency": times} if frequency else columns


def _from_records(layout: Layout, records: Records) -> tuple[Any, dict[str, Any]]:
    """A cluster with no respondent in use gets a row without an answer, to keep the design."""
    sampling, units = records.sampling, records.sampling.units
    empty = np.empty(0, dtype=np.int64)
    if isinstance(units, Clusters):
        empty = np.flatnonzero(np.bincount(units.cluster, minlength=len(units.stratum)) == 0)

    def padded(values: Any, filler: object) -> Any:
        return np.concatenate([values, np.full(len(empty), filler)]) if len(empty) else values

    treated, answers = _membership(layout)[1], records.answers
    if (records.group == len(treated)).any():
        treated = np.append(treated, np.nan)  # Those asked only the direct question have no group.
    else:
        answers = answers.astype(np.int64)
    columns = {"treated": padded(treated[records.group], False), "answer": padded(answers, np.nan)}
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
    if sampling.blocks is not None:
        columns["block"] = padded(sampling.blocks.block, -1)
    if records.direct is not None:
        columns["direct"] = padded(records.direct, np.nan)
    return padded(records.population, -1), columns


def _membership(layout: Layout) -> tuple[Ints, Any]:
    """Each group's population, or −1, and whether it is treated."""
    place = {label: index for index, label in enumerate(layout.populations)}
    population = np.array([place.get(label, -1) for label, _ in layout.groups])
    return population, np.array([arm == "treatment" for _, arm in layout.groups])
