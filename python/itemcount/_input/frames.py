"""Columns out of pandas, Polars and Arrow tables. None of these is imported unless it is given."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._checks import show
from .._errors import InputError
from .columns import Column, Source, find


def read_frame(frame: Any, wanted: Sequence[str]) -> Source:
    libraries = {kind.__module__.partition(".")[0] for kind in type(frame).__mro__}
    if "polars" in libraries and hasattr(frame, "collect_schema"):
        names = frame.collect_schema().names()
    elif "pyarrow" in libraries and hasattr(frame, "column_names"):
        names = frame.column_names
    elif isinstance(frame, Mapping) or ("pandas" in libraries and hasattr(frame, "columns")):
        names = list(frame)
    else:
        raise InputError(
            "frame must be a pandas, Polars or Arrow table, a dict of columns or a path, "
            f"not {type(frame).__name__}"
        )
    chosen = {name: names[find(name, names)] for name in wanted}
    if "polars" in libraries:
        frame = frame.lazy().select(*dict.fromkeys(chosen.values())).collect()
    columns = {name: _column(str(actual), frame[actual]) for name, actual in chosen.items()}
    if len({len(column.data) for column in columns.values()}) > 1:
        raise InputError("the columns differ in length; give each one a value for every row")
    return Source(columns)


def _column(name: str, series: Any) -> Column:
    library = type(series).__module__.partition(".")[0]
    if library == "pandas" and hasattr(series, "factorize"):
        return _pandas(name, series)
    if library == "polars":
        return _polars(name, series)
    if library == "pyarrow":
        return _arrow(name, series)
    if isinstance(series, str) or not np.iterable(series) or getattr(series, "ndim", 1) != 1:
        raise InputError(f"column {show(name)} must be a flat array, with one value in each row")
    if type(series) is np.ndarray and series.dtype.kind in "iuf":
        return Column(name, series)
    return Column.of(name, series.tolist() if isinstance(series, np.ndarray) else series)


def _with_blank(name: str, codes: Any, values: list[object], ordered: bool = False) -> Column:
    """From codes in which −1 is a blank."""
    return Column(
        name, np.where(codes < 0, len(values), codes.astype(np.int64)), [*values, None], ordered
    )


def _pandas(name: str, series: Any) -> Column:
    if series.dtype.name == "category":
        return _with_blank(name, series.cat.codes.to_numpy(), series.cat.categories.tolist(), True)
    if series.dtype.kind in "iuf" and isinstance(series.dtype, np.dtype):
        return Column(name, series.to_numpy())
    if series.dtype.kind == "f":
        return Column(name, series.to_numpy(dtype=np.float64, na_value=np.nan))
    try:
        codes, values = series.factorize()
    except TypeError:
        return Column.of(name, series)
    return _with_blank(name, codes, values.tolist())


def _polars(name: str, series: Any) -> Column:
    polars = sys.modules["polars"]
    if series.dtype.is_float() or (series.dtype.is_integer() and not series.null_count()):
        return Column(name, series.to_numpy())
    if series.dtype.is_nested() or series.dtype in (polars.Object, polars.Null):
        return Column.of(name, series.to_list())
    ordered = series.dtype == polars.Enum
    if ordered:
        values, codes = series.dtype.categories, series.to_physical()
    else:
        series = series.cast(polars.String) if series.dtype == polars.Categorical else series
        values = series.drop_nulls().unique(maintain_order=True)
        codes = series.replace_strict(
            values, np.arange(len(values)), default=None, return_dtype=polars.Int64
        )
    return _with_blank(
        name, codes.cast(polars.Int64).fill_null(-1).to_numpy(), values.to_list(), ordered
    )


def _arrow(name: str, array: Any) -> Column:
    types = sys.modules["pyarrow"].types
    if types.is_floating(array.type) or (types.is_integer(array.type) and not array.null_count):
        return Column(name, np.asarray(array))
    if types.is_nested(array.type) or types.is_null(array.type):
        return Column.of(name, array.to_pylist())
    array = array.combine_chunks() if hasattr(array, "combine_chunks") else array
    # An unordered dictionary lists its values as the rows happened to bring them.
    ordered = types.is_dictionary(array.type) and array.type.ordered
    array = array.dictionary_encode()
    codes = array.indices.cast("int64").fill_null(-1).to_numpy()
    return _with_blank(name, codes, array.dictionary.to_pylist(), ordered)
