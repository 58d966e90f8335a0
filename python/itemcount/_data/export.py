"""From a survey back to a frame."""

from typing import Any

import numpy as np

from .._checks import choice
from .._errors import InputError
from .._extras import optional
from .rows import MAX_EXPANDED
from .survey import Survey


def to_frame(survey: Survey, library: str, frequency: bool) -> Any:
    module = optional(choice("library", library, ("pandas", "polars", "pyarrow")), "to_frame")
    population, columns = (
        _from_records(survey) if survey._records else _from_tables(survey, frequency)
    )
    labels = list(survey.populations)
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


def _from_tables(survey: Survey, frequency: bool) -> tuple[Any, dict[str, Any]]:
    if not frequency and survey.n_total > MAX_EXPANDED:
        raise InputError(
            f"{survey.n_total:,} rows are more than {MAX_EXPANDED:,}; use frequency=True"
        )
    given = [np.flatnonzero(counts.frequencies) for counts in survey._groups]
    times = np.concatenate([c.frequencies[k] for c, k in zip(survey._groups, given, strict=True)])
    group, answer = np.repeat(np.arange(len(given)), list(map(len, given))), np.concatenate(given)
    if not frequency:
        group, answer = np.repeat(group, times), np.repeat(answer, times)
    count = len(survey.populations)
    population = np.where(group < count, group, -1 if survey.is_shared else group - count)
    return population, {"treated": group < count, "answer": answer} | (
        {"frequency": times} if frequency else {}
    )


def _from_records(survey: Survey) -> tuple[Any, dict[str, Any]]:
    """A cluster with no respondent in use gets a row without an answer, to keep the design."""
    records = survey._records
    assert records is not None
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
        "treated": padded(records.group < len(survey.populations), False),
        "answer": padded(records.answers.astype(np.int64), np.nan),
        **dict(sampling[feature] for feature in design.features),
        **({} if records.direct is None else {"direct": padded(records.direct, np.nan)}),
    }
    return padded(records.population, -1), columns
