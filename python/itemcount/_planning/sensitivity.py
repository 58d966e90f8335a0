"""How a plan's power and bias decay as each imperfection of the fieldwork grows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import listing, numbers, show
from .._base.errors import InputError
from .._base.types import Floats
from .._design.design import with_settings
from .._design.fieldwork import Fieldwork
from .._model.paired import first_of
from .._output import plots
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .goal import Goal

LEVELS: dict[str, Sequence[float]] = {
    "liars": (0, 0.1, 0.2, 0.3, 0.5),
    "inattentive": (0, 0.02, 0.05, 0.1, 0.2),
    "response_rate": (1, 0.9, 0.7, 0.5, 0.3),
    "weight_cv": (0, 0.25, 0.5, 1, 1.5),
    "correlation": (0, 0.1, 0.2, 0.3),
    "icc": (0, 0.02, 0.05, 0.1, 0.2),
    "neutral_icc": (0, 0.02, 0.05, 0.1, 0.2),
}
MOST_LEVELS = 200


@frozen
class Sensitivity(Result):
    """A row of `table` for each level of each imperfection, with all else as planned.

    Attributes
    ----------
    table
        The rows that the summary shows, all of them.
    """

    table: Table

    def plot(self) -> Any:
        """Power and bias against each imperfection.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        return self._figure(managed=True)

    def _figure(self, *, managed: bool) -> Any:
        curves: dict[str, list[tuple[float, float, float]]] = {}
        for row in self.table:
            if row["power"] is not None:
                point = row["level"], row["power"], row["bias"]
                curves.setdefault(row["imperfection"], []).append(point)
        if not curves:
            raise InputError("none of these levels is possible, so there is nothing to plot")
        return plots.decay(curves, managed=managed)

    def _summary(self) -> Summary:
        numbers = self.table.to_dict()
        return [
            "The plan's power and bias by formula, with one setting changed in every population",
            Table.from_columns({name: numbers[name] for name in self.table.columns[:-1]}),
            *(
                f"{row['imperfection']}={row['level']:g} is impossible: {row['impossible']}."
                for row in self.table
                if row["impossible"]
            ),
        ]


def sensitivity(goal: Goal, sizes: Floats, asked: Mapping[str, Any]) -> Sensitivity:
    names = [*LEVELS, "top_code", "cluster_size"]
    rows: list[tuple[str, float, float | None, float | None, str | None]] = []
    for name, levels in (asked or _usual(goal)).items():
        if name not in names:
            raise InputError(f"{show(name)} is no imperfection; choose from {listing(names)}")
        if not 1 <= numbers(name, levels).size <= MOST_LEVELS:
            raise InputError(f"give from 1 to {MOST_LEVELS} levels of {name}")
        for level in np.ravel(levels).tolist():
            checked = getattr(Fieldwork(**{"cluster_size": 2, name: level}), name)
            try:
                rows.append((name, float(level), *_with(goal, sizes, {name: checked}), None))
            except InputError as error:
                rows.append((name, float(level), None, None, str(error)))
    return Sensitivity(Table(("imperfection", "level", "power", "bias", "impossible"), rows))


def _with(goal: Goal, sizes: Floats, change: Mapping[str, Any]) -> tuple[float, float]:
    settings = [setting._replace(**change).checked() for setting in goal.field.settings]
    field = with_settings(goal.field.design, settings, goal.field.design_effect)
    field.require_enough(sizes.sum(), sizes)
    changed = goal._replace(field=field, formula=goal.formula.on(field))
    return float(changed.power_of(sizes[:, None])[0]), changed.bias


def _usual(goal: Goal) -> dict[str, Sequence[float]]:
    """Those that apply to the plan."""
    field, found = goal.field, dict(LEVELS)
    if not all(setting.is_clustered for setting in field.settings):
        del found["icc"], found["neutral_icc"]
    if field.design_effect != 1 or not goal.formula.honours_sampling:
        del found["weight_cv"]
    if field.layout.of_one_item.is_classic and goal.formula.honours_sampling:
        below = np.cumsum(first_of(field.design._neutral[0])._probabilities())
        caps = below.searchsorted([0.999, 0.99, 0.9, 0.7]).clip(1, _core.MAX_TOP_CODE)
        found["top_code"] = sorted(set(caps.tolist()), reverse=True)
    return found
