"""Reads data frames from R's files with rdata, and converts only the wanted columns."""

import dataclasses
import datetime
import zoneinfo
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._base.checks import show
from .._base.errors import InputError, optional
from .._base.labels import canonical
from . import cells
from .columns import Column

_INTEGER64_NA = np.iinfo(np.int64).min


class RObject:
    """An object as rdata has parsed it."""

    def __init__(self, parsed: Any, convert: Callable[[Any], Any]) -> None:
        self._parsed, self._convert = parsed, convert

    @classmethod
    def from_file(cls, path: Path, encoding: str | None) -> RObject:
        rdata = optional("rdata", "reading R's files")
        converter = rdata.conversion.SimpleConverter({}, default_encoding=encoding or "utf-8")
        return cls(rdata.parser.parse_file(path).object, converter.convert)

    def values(self) -> Any:
        """A vector's values, without its attributes."""
        return self._convert(dataclasses.replace(self._parsed, attributes=None))

    def attributes(self) -> dict[str, RObject]:
        return dict(self._tagged(self._parsed.attributes))

    def attribute(self, name: str) -> list[Any]:
        attribute = self.attributes().get(name)
        return [] if attribute is None else attribute.values().tolist()

    def members(self) -> list[tuple[str, RObject]]:
        """A workspace's objects, a list's entries or a data frame's columns, each with its name."""
        if not self.is_list:
            return list(self._tagged(self._parsed))
        entries = (RObject(entry, self._convert) for entry in self._parsed.value)
        return list(zip(self.attribute("names"), entries, strict=False))

    def _tagged(self, pairlist: Any) -> Iterator[tuple[str, RObject]]:
        while pairlist is not None and pairlist.info.type.name == "LIST":
            entry, rest = pairlist.value
            yield str(self._convert(pairlist.tag)), RObject(entry, self._convert)
            pairlist = rest

    @property
    def is_list(self) -> bool:
        return bool(self._parsed.info.type.name == "VEC")

    @property
    def is_frame(self) -> bool:
        return self.is_list and "data.frame" in self.attribute("class")


def frames_in(stored: RObject) -> dict[str, list[tuple[str, RObject]]]:
    """Each data frame's columns. An .rds file holds one object, and an .RData file any number."""
    objects = [("", stored)] if stored.is_frame else stored.members()
    return {name: member.members() for name, member in objects if member.is_frame}


def as_column(name: str, vector: RObject) -> Column:
    if vector.is_list or vector.attribute("dim")[1:] not in ([], [1]):
        raise InputError(f"column {show(name)} is a list or a matrix, but it must be a vector")
    classes, values, labels = vector.attribute("class"), vector.values(), _labels(vector)
    if "factor" in classes:
        levels, codes = vector.attribute("levels"), np.ma.filled(values, 0).astype(np.int64)
        # A factor that was made from labelled codes has those codes as its levels.
        by_spelling = {cells.spelling(code): label for code, label in labels.items()}
        labels = {level: by_spelling[level] for level in levels if level in by_spelling}
        return Column(name, codes, [None, *levels], True, labels, is_ordinal="ordered" in classes)
    if "integer64" in classes:
        values = np.ma.masked_equal(np.ma.getdata(values).view(np.int64), _INTEGER64_NA)
        return Column.from_cells(name, values.tolist())
    blank = np.isin(values, vector.attribute("na_values")) | np.ma.getmaskarray(values)
    if limits := vector.attribute("na_range"):
        blank |= np.ma.filled((values >= limits[0]) & (values <= limits[1]), False)
    if values.dtype.kind not in "if":
        texts = np.ma.masked_where(blank, values).tolist()
        return Column.from_cells(name, texts)._replace(labels=labels)
    labels = {cells.any_number(code): label for code, label in labels.items()}
    column = Column(name, np.where(blank, np.nan, np.ma.getdata(values)), labels=labels)
    return _dates(column, vector) if "Date" in classes or "POSIXct" in classes else column


def _labels(vector: RObject) -> Mapping[Any, str]:
    """The value labels that haven, sjlabelled or foreign attached, whatever the vector's class."""
    attributes = vector.attributes()
    labels = attributes.get("labels") or attributes.get("value.labels")
    if labels is None:
        return {}
    return dict(zip(labels.values().tolist(), labels.attribute("names"), strict=False))


def _dates(column: Column, vector: RObject) -> Column:
    """Converts R's days or seconds since 1970 to text such as "2024-03-01"."""
    seconds = 86_400 if "Date" in vector.attribute("class") else 1
    zone_name = next(iter(vector.attribute("tzone")), "")
    zone = datetime.UTC if zone_name in ("", "UTC") else zoneinfo.ZoneInfo(zone_name)
    start = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)

    def text(elapsed: Any) -> str:
        moment = (start + datetime.timedelta(seconds=seconds * elapsed)).astimezone(zone)
        return canonical(moment.replace(tzinfo=None))

    rows, values = column.coded()
    return Column(column.name, rows, [None if value is None else text(value) for value in values])
