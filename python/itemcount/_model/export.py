"""From a survey back to a frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._checks import choice
from .._errors import InputError
from .._extras import optional
from .._input.rows import MAX_EXPANDED
from .counts import Counts
from .layout import Layout
from .sampling import Records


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
    count = len(layout.populations)
    population = np.where(group < count, group, -1 if layout.shared else group - count)
    return population, {"treated": group < count, "answer": answer} | (
        {"frequency": times} if frequency else {}
    )


def _from_records(layout: Layout, records: Records) -> tuple[Any, dict[str, Any]]:
    """A cluster with no respondent in use gets a row without an answer, to keep the design."""
    design = records.design
    empty = np.flatnonzero(np.bincount(design.cluster, minlength=len(design.stratum)) == 0)

    def padded(values: Any, filler: object) -> Any:
        return np.concatenate([values, np.full(len(empty), filler)]) if len(empty) else values

    cluster = np.concatenate([design.cluster, empty])
    sampling = {
        "weights": ("weight", padded(design.weights, 1.0)),
        "strata": ("stratum", design.stratum[cluster]),
        "clusters": ("cluster", cluster),
    }
    columns = {
        "treated": padded(records.group < len(layout.populations), False),
        "answer": padded(records.answers.astype(np.int64), np.nan),
        **dict(sampling[feature] for feature in design.features),
        **({} if records.direct is None else {"direct": padded(records.direct, np.nan)}),
    }
    return padded(records.population, -1), columns
