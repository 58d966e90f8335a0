"""Each group's frequencies, as a table and as a figure."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._output import plots
from .._output.table import Table
from .._survey.survey import Survey
from .goodness import FittedGroup

MOST_COLUMNS = 12


def frequency_table(survey: Survey) -> Table:
    """Each group's unweighted count of the answers, and its variance over its mean."""
    given = np.concatenate([np.flatnonzero(counts.frequencies) for counts in survey._tables])
    least, most = int(given.min()), int(given.max())
    step = 1 if least < MOST_COLUMNS else math.ceil((most - least + 1) / MOST_COLUMNS)
    starts = range(least, most + 1, step)[:MOST_COLUMNS]
    ends = [*(start - 1 for start in starts[1:]), most]
    spans = list(zip(starts, ends, strict=True))
    rows = []
    for group, counts in zip(survey._layout.cell_labels, survey._tables, strict=True):
        within = [int(counts.frequencies[start : end + 1].sum()) for start, end in spans]
        rows.append((*group, *within, counts.variance / counts.mean if counts.mean else None))
    names = [f"{start}" if start == end else f"{start}-{end}" for start, end in spans]
    return Table((*survey._layout.cell_columns, *names, "dispersion"), rows)


def frequency_figure(
    survey: Survey, fitted: Sequence[FittedGroup] = (), *, managed: bool = True
) -> Any:
    """Each population's control group beside its treatment group, for the first few."""
    groups = survey._layout.cell_labels
    place = {label: index for index, label in enumerate((None, *survey.populations))}
    order = sorted(range(len(groups)), key=lambda group: (place[groups[group][0]], -group))
    length = max(len(counts.frequencies) for counts in survey._tables)
    panels = []
    for group in order[: plots.MOST_PANELS]:
        label, arm, *question = groups[group]
        words = [*([] if label is None else [survey._subgroups.spoken(label)]), str(arm)]
        title = plots.text(", ".join([*words, *(f"question {each}" for each in question)]))
        expected = fitted[group].expected(length) if fitted else None
        panels.append(plots.Panel(title, survey._tables[group].frequencies, expected))
    return plots.frequencies(panels, len(groups), managed=managed)
