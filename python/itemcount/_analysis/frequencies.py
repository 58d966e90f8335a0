"""Each group's frequencies, as a table and as a figure."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._model.layout import Cell
from .._output import plots
from .._output.report import Figure, Report
from .._output.table import Table
from .._survey.data import SurveyData
from .model_checks import FittedGroup

MAX_COLUMNS = 12


def frequency_table(data: SurveyData) -> Table:
    """How often each group gave each answer (unweighted), with its variance-to-mean ratio."""
    tables = data.cell_counts
    answers = np.concatenate([np.flatnonzero(counts.frequencies) for counts in tables.values()])
    least, most = int(answers.min()), int(answers.max())
    step = 1 if least < MAX_COLUMNS else math.ceil((most - least + 1) / MAX_COLUMNS)
    starts = range(least, most + 1, step)[:MAX_COLUMNS]
    ends = [*(start - 1 for start in starts[1:]), most]
    spans = {
        f"{start}" if start == end else f"{start}-{end}": slice(start, end + 1)
        for start, end in zip(starts, ends, strict=True)
    }
    return Table.from_records(
        [
            data.layout.describe(cell)
            | {name: int(counts.frequencies[span].sum()) for name, span in spans.items()}
            | {
                "dispersion": counts.variance / counts.mean
                if counts.size > 1 and counts.mean
                else None
            }
            for cell, counts in tables.items()
        ]
    )


def frequency_figure(data: SurveyData, fitted: Mapping[Cell, FittedGroup] | None = None) -> Any:
    """Plots each control group beside its treatment group. Many groups are cut to the first few."""
    layout, tables = data.layout, data.cell_counts
    place = {label: index for index, label in enumerate((None, *layout.populations))}
    controls_first = layout.cells[::-1]
    cells = sorted(controls_first, key=lambda cell: place[cell.group.population])
    length = max(len(counts.frequencies) for counts in tables.values())
    panels = []
    for cell in cells[: plots.MAX_PANELS]:
        population, arm = cell.group
        words = [str(arm)] if population is None else [data.name_of(population), str(arm)]
        if layout.is_double:
            words.append(f"question {cell.question.number}")
        expected = fitted[cell].expected(length) if fitted else None
        panels.append(plots.Panel(plots.text(", ".join(words)), tables[cell].frequencies, expected))
    return plots.frequencies(panels, len(cells))


def frequency_report(data: SurveyData) -> Report:
    caption = "Observed frequencies of the answers, unweighted."
    return data.report(
        f"Frequencies of the answers{', unweighted' if data.sampling else ''}",
        [
            frequency_table(data),
            "The dispersion is the variance divided by the mean, which is 1 for a Poisson count.",
        ],
        figures=[Figure(lambda: frequency_figure(data), caption)],
    )
