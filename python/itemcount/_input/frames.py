"""Reads columns from data frames, through narwhals, and from dicts."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.checks import show
from .._base.errors import InputError, optional
from .columns import Column, Source, find


def read_frame(frame: Any, wanted: Sequence[str]) -> Source:
    # A pandas frame is read as a mapping too, since narwhals refuses one with any repeated name.
    if hasattr(frame, "keys") and getattr(frame, "ndim", 2) == 2:
        chosen = _spelled(wanted, list(frame))
        columns = {name: _column(str(actual), frame[actual]) for name, actual in chosen.items()}
    else:
        frame = _frame(frame)
        schema = frame.collect_schema()
        chosen = _spelled(wanted, schema.names())
        if isinstance(frame, nw.LazyFrame):
            frame = frame.select(*dict.fromkeys(chosen.values())).collect()
        columns = {
            name: _declared(frame, actual, schema[actual]) for name, actual in chosen.items()
        }
    if len({len(column.data) for column in columns.values()}) > 1:
        raise InputError("the columns differ in length. Give every column a value for every row")
    if isinstance(frame, Mapping):
        require_one_index({actual: frame[actual] for actual in chosen.values()})
    return Source(columns)


def _declared(frame: nw.DataFrame[Any], name: str, declared_type: object) -> Column:
    """A column with the type it was declared with in DuckDB or pandas, which Arrow partly loses."""
    if not frame.implementation.is_pyarrow():
        return _series(name, frame[name])
    if isinstance(declared_type, nw.Enum):
        column = _series(name, frame[name]).in_order(declared_type.categories)
        return column._replace(is_ordinal=True)
    table = frame.to_native()
    stored = (table.schema.pandas_metadata or {}).get("columns", ())
    in_pandas = next((entry for entry in stored if entry["field_name"] == name), None)
    if in_pandas is None:
        return _series(name, frame[name])
    cells = table[name]
    # Only pandas knows what its periods and intervals stand for.
    if in_pandas["numpy_type"].startswith(("period", "interval")):
        optional("pandas", "reading pandas' periods and intervals")
        return _column(name, table.select([name]).to_pandas()[name])
    if in_pandas["pandas_type"] != "categorical":
        return _series(name, frame[name])
    # Parquet stores the order of categories only if they are text. Other categories are sorted.
    if not hasattr(cells.type, "index_type"):
        column = _series(name, frame[name]).in_order(cells.unique().drop_null().sort().to_pylist())
    else:
        cells = cells.combine_chunks()
        order = cells.dictionary
        values = order.to_pandas().tolist() if hasattr(order, "storage") else order.to_pylist()
        codes = cells.indices.cast("int64").fill_null(len(values)).to_numpy()
        column = Column(name, codes, [*values, None], ordered=True)
    return column._replace(is_ordinal=in_pandas["metadata"]["ordered"])


def require_one_index(columns: Mapping[Any, Any]) -> None:
    """Refuses pandas Series with different indexes, because rows are paired by position."""
    indexes = [
        (name, values.index)
        for name, values in columns.items()
        if hasattr(getattr(values, "index", None), "equals")
    ]
    for (first, index), (second, other) in itertools.pairwise(indexes):
        if not index.equals(other):
            raise InputError(
                f"the Series {show(first)} and {show(second)} have different indexes, so their "
                "rows may not be the same people. Pass pandas.DataFrame(columns), which aligns "
                "them"
            )


def _spelled(wanted: Sequence[str], names: Sequence[Any]) -> dict[str, Any]:
    return {name: names[find(name, names)] for name in wanted}


def _frame(native: Any) -> nw.DataFrame[Any] | nw.LazyFrame[Any]:
    frame = nw.from_native(native, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return frame
    if hasattr(native, "__arrow_c_stream__") and hasattr(native, "schema"):
        return nw.from_arrow(native, backend=optional("pyarrow", "reading an Arrow stream"))
    raise InputError(
        "frame must be a pandas, Polars or Arrow table, a dict of columns or a path, "
        f"not {type(native).__name__}"
    )


def _column(name: str, values: Any) -> Column:
    if isinstance(values, Column):
        return values._replace(name=name)
    if _is_plain_numbers(values):
        return Column(name, np.asarray(values))
    series = nw.from_native(values, allow_series=True, pass_through=True)
    if not isinstance(series, nw.Series) and hasattr(values, "__arrow_c_array__"):
        chunks = optional("pyarrow", "reading an Arrow array").chunked_array([values])
        series = nw.from_native(chunks, series_only=True)
    if isinstance(series, nw.Series):
        return _series(name, series)
    if isinstance(values, str) or not np.iterable(values) or getattr(values, "ndim", 1) != 1:
        raise InputError(f"column {show(name)} must be a flat array, with one value in each row")
    if isinstance(values, np.ndarray) and values.dtype.kind not in "mM":
        return Column.from_cells(name, values.tolist())
    return Column.from_cells(name, values)


def _is_plain_numbers(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    numeric = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
    return numeric and values.ndim == 1 and not isinstance(values, np.ma.MaskedArray)


def _series(name: str, series: nw.Series[Any]) -> Column:
    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and not series.null_count()):
        return Column(name, series.to_numpy())
    declared = None
    try:
        declared = _declared_order(series)
        if dtype == nw.String and series.implementation.is_pandas():
            # This is several times as fast as the look-up below.
            rows, texts = series.to_native().factorize()
            return Column(name, np.where(rows < 0, len(texts), rows), [*texts.tolist(), None])
        values = series.unique().drop_nulls().to_list() if declared is None else declared
        codes = {value: code for code, value in enumerate(values)}
        positions = series.replace_strict(codes, default=len(values), return_dtype=nw.Int64)
    except Exception:
        # Each library has types that it cannot look up, such as lists, and raises different errors.
        cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return Column.from_cells(name, (None if blank else cell for cell, blank in cells), declared)
    column = Column(name, positions.to_numpy(), [*values, None], declared is not None)
    return column._replace(is_ordinal=nw.is_ordered_categorical(series))


def _declared_order(series: nw.Series[Any]) -> list[Any] | None:
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    # Only in pandas do unordered categories keep an order that the user may have chosen.
    if series.dtype == nw.Categorical and (
        series.implementation.is_pandas_like() or nw.is_ordered_categorical(series)
    ):
        return series.cat.get_categories().to_list()
    return None
