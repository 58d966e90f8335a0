"""What R's classes become as rdata reads them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .columns import Column


class Frame(NamedTuple):
    columns: Mapping[str, Any]


def _factor(codes: Any, attributes: Mapping[str, Any]) -> Column:
    levels = attributes["levels"].tolist()
    return Column("", np.ma.filled(codes, 0).astype(np.int64), [None, *levels], ordered=True)


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Column:
    """A column that R's haven read from SPSS or Stata, with its labels and its missing values."""
    blank = np.isin(values, attributes.get("na_values", ()))
    if "na_range" in attributes:
        blank |= (values >= attributes["na_range"][0]) & (values <= attributes["na_range"][1])
    column = Column.from_cells("", np.ma.masked_where(blank, values).tolist())
    labels = attributes.get("labels")
    if labels is None:
        return column
    texts = labels.coords[labels.dims[0]].values.tolist()
    return column._replace(labels=dict(zip(labels.values.tolist(), texts, strict=True)))


CLASSES = {
    "data.frame": lambda columns, _: Frame(columns),
    "factor": _factor,
    "haven_labelled": _labelled,
    "Date": lambda days, _: np.ma.masked_invalid(days).astype("datetime64[D]").astype(str),
}
