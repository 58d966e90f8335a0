"""Saves a survey as a versioned JSON file, and reads it back unchanged.

The file holds the collected answers and the notes from reading them. Everything else is derived
again. Keys may be added within a version, but a key that changes its meaning needs a new version
and a migration.
"""

import datetime
import functools
import json
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import number, show
from .._base.core_arguments import Blocks, Clusters, ReplicateWeights
from .._base.errors import InputError
from .._base.types import Floats, Ints, Label
from .._input.answers import MAX_RESPONDENTS
from .._input.files import reading, unpacked
from .._input.rows import LeftOut
from .._model.counts import Counts, GroupAnswers, PairCounts, counts_from
from .._model.layout import Layout, Limits
from .collected import Collected
from .data import SurveyData
from .nonresponse import Nonresponse
from .populations import Populations
from .respondents import Respondents
from .sampling import Sampling

FORMAT, VERSION = "itemcount survey", 1
_DATED: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date}


def is_saved_survey(path: object) -> bool:
    is_path = isinstance(path, str | os.PathLike)
    return is_path and str(path).lower().endswith((".json", ".json.gz"))


def to_json(data: SurveyData) -> str:
    collected, source = data.collected, data.populations
    layout, people = collected.layout, collected.respondents
    saved = {
        "format": FORMAT,
        "version": VERSION,
        "design": "double" if layout.is_double else "shared" if layout.is_shared else "classic",
        "has_control": layout.has_control,
        "populations": [
            {
                "label": _label(label),
                "values": _label(source.values.get(label)),
                "size": source.sizes[label],
                "incomplete_block": collected.incomplete_blocks.get(label),
            }
            for label in layout.populations
        ],
        "population_columns": source.columns,
        "items": _label(layout.items),
        "limits": [limits._asdict() for limits in layout.limits.values()],
        "groups": list(map(_table, collected.tables.values())),
        "respondents": people and _respondents(people),
        "left_out": [_record(entry) for entry in data.rows_left_out],
        "nonresponse": [_record(comparison) for comparison in data.nonresponse],
        "notes": data.reading_notes,
    }
    return json.dumps(saved, allow_nan=False, separators=(",", ":")) + "\n"


def _label(label: object) -> Any:
    """A label in a form that keeps its type."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, tuple):
        return list(map(_label, label))
    for name, kind in _DATED.items():
        if isinstance(label, kind):
            return {name: label.isoformat()}
    if isinstance(label, float) and not math.isfinite(label):
        return str(label)
    return label if isinstance(label, str | int | float | None) else str(label)


def _record(entry: Any) -> dict[str, Any]:
    return {name: _label(value) for name, value in entry._asdict().items()}


def _table(table: GroupAnswers) -> dict[str, Any]:
    if isinstance(table, Counts):
        return {"frequencies": table.frequencies.tolist()}
    return {"pairs": _whole_numbers(table.answers), "frequencies": _whole_numbers(table.people)}


def _whole_numbers(values: Floats) -> Any:
    """As lists, with None for NaN."""
    numbers = np.nan_to_num(values).astype(np.int64).astype(object)
    numbers[np.isnan(values)] = None
    return numbers.tolist()


def _respondents(people: Respondents) -> dict[str, Any]:
    sampling = people.sampling
    assert sampling is not None

    def lists(arrays: Any) -> dict[str, Any]:
        return {name: np.asarray(values).tolist() for name, values in arrays._asdict().items()}

    return {
        "answers": _whole_numbers(people.answers),
        "group": people.group.tolist(),
        "population": people.population.tolist(),
        "direct": [
            {"item": _label(item), "answers": _whole_numbers(said)}
            for item, said in people.direct.items()
        ],
        "features": sampling.features,
        "weights": sampling.weights.tolist(),
        "clusters" if isinstance(sampling.units, Clusters) else "replicates": lists(sampling.units),
        "blocks": sampling.blocks and lists(sampling.blocks),
    }


def read_saved(path: str | os.PathLike[str]) -> SurveyData:
    with reading(Path(path)), unpacked(Path(path)) as file:
        saved = json.loads(file.read_bytes())
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise InputError(
                "it is not a file that Survey.save wrote, and no other .json file can be read"
            )
        if saved.get("version") != VERSION:
            raise InputError(
                f"it is in version {show(saved.get('version'))} of the format, but this release "
                f"reads version {VERSION}. To read it, upgrade itemcount"
            )
        try:
            return _survey(saved)
        except (LookupError, TypeError) as error:
            raise InputError(f"it is damaged ({type(error).__name__}: {error})") from error


def _survey(saved: Mapping[str, Any]) -> SurveyData:
    populations = {_read_label(entry["label"]): entry for entry in saved["populations"]}
    constructors: dict[str, Callable[..., Layout]] = {
        "classic": Layout.classic,
        "double": Layout.double,
        "shared": functools.partial(Layout.shared, control=bool(saved["has_control"])),
    }
    layout = constructors[saved["design"]](*populations)
    if saved["items"]:
        layout = layout.for_items(_read_label(saved["items"]))
    if saved["limits"]:
        limits = dict(zip(layout.questions, saved["limits"], strict=True))
        layout = layout.with_limits(lambda question: Limits.checked(**limits[question]))
    tables = dict(
        zip(layout.groups, (_read_table(layout, t) for t in saved["groups"]), strict=True)
    )
    people = saved["respondents"] and _read_respondents(layout, saved["respondents"])
    if people and people.tabulate() != tables:
        raise InputError("it is damaged: its respondents do not add up to its groups")

    def by_population(key: str, read: Callable[[Any], Any]) -> dict[Label, Any]:
        return {p: read(entry[key]) for p, entry in populations.items() if entry[key] is not None}

    def records(key: str) -> list[dict[str, Any]]:
        return [{name: _read_label(value) for name, value in row.items()} for row in saved[key]]

    return SurveyData(
        Collected(layout, tables, people, by_population("incomplete_block", str)),
        tuple(LeftOut(**entry) for entry in records("left_out")),
        tuple(map(str, saved["notes"])),
        Populations(
            tuple(saved["population_columns"]),
            by_population("values", _read_label),
            by_population("size", lambda size: number("a population's size", size, 0)),
        ),
        tuple(Nonresponse(**entry) for entry in records("nonresponse")),
    )


def _read_label(saved: Any) -> Any:
    if isinstance(saved, dict):
        ((name, text),) = saved.items()
        return _DATED[name].fromisoformat(text)
    return tuple(map(_read_label, saved)) if isinstance(saved, list) else saved


def _read_answers(saved: Any, most: int = _core.MAX_ANSWER + 1) -> Floats:
    answers = np.array(saved, np.float64)
    given = answers[~np.isnan(answers)]
    if not ((given >= 0) & (given <= most) & (given == given.round())).all():
        raise InputError("it is damaged: an answer or a frequency is not a count")
    return answers


def _read_table(layout: Layout, saved: Mapping[str, Any]) -> GroupAnswers:
    frequencies = _read_answers(list(map(float, saved["frequencies"])), MAX_RESPONDENTS)
    if layout.is_double:
        return PairCounts(_read_answers(saved["pairs"]).reshape(-1, 2), frequencies)
    return counts_from(np.trim_zeros(frequencies.astype(np.int64), "b"))


def _read_respondents(layout: Layout, saved: Mapping[str, Any]) -> Respondents:
    count = len(saved["answers"])

    def codes(values: Any, below: int = count) -> Ints:
        array = np.array(values, np.int64).reshape(count)
        if array.min() < -1 or array.max() >= below:
            raise InputError(
                "it is damaged: a respondent is in no group or population of the survey"
            )
        return array

    units: Clusters | ReplicateWeights
    if "clusters" in saved:
        stratum = np.array(saved["clusters"]["stratum"], np.int64)
        units = Clusters(codes(saved["clusters"]["cluster"], len(stratum)), stratum)
    else:
        replicates = saved["replicates"]
        matrix = np.array(replicates["weights"], np.float64).reshape(-1, count)
        units = ReplicateWeights(matrix, list(map(float, replicates["scales"])))
    blocks = saved["blocks"] and Blocks(
        codes(saved["blocks"]["block"]), codes(saved["blocks"]["group"])
    )
    weights = np.array(saved["weights"], np.float64).reshape(count)
    return Respondents(
        layout,
        _read_answers(saved["answers"]).reshape((count, 2) if layout.is_double else count),
        codes(saved["group"], len(layout.groups)),
        codes(saved["population"], len(layout.populations)),
        Sampling(weights, units, blocks, tuple(saved["features"])),
        {
            _read_label(entry["item"]): _read_answers(entry["answers"], 1).reshape(count)
            for entry in saved["direct"]
        },
    )
