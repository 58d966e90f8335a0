"""How a plan's power and bias change as each imperfection of the fieldwork grows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base.checks import listing, numbers, show
from .._base.errors import InputError
from .._base.types import Floats
from .._design.fieldwork import Fieldwork
from .._model.layout import Limits
from .._model.neutral import distribution_of
from .._model.paired import first_of
from .._output import plots
from .._output.report import Report, Result, frozen
from .._output.table import Table, without_columns
from .goal import Goal
from .plan_wording import SETTING_NAMES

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
HIGHER_IS_BETTER = ("response_rate", "top_code")
_LEGEND = (
    "Each row changes one setting of the fieldwork in every population, and keeps the group sizes. "
    "The power comes from the formula. The bias is that of the tested estimate, and the prevalence "
    "bias is the largest in any population."
)


@frozen
class Sensitivity(Result):
    """A plan's power and bias when one setting of the fieldwork is changed at a time.

    Attributes
    ----------
    table
        One row for each `level` of each `imperfection`, with all other settings as planned. `bias`
        is the bias of the tested estimate, and `prevalence_bias` is the largest bias of a
        prevalence. If a level cannot occur in this plan, `impossible` gives the reason.
    """

    table: Table

    def plot(self) -> Any:
        """Plots the power and the bias against each imperfection.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        curves: dict[str, list[tuple[float, float, float]]] = {}
        for row in self.table:
            if row["power"] is not None:
                point = row["level"], row["power"], row["bias"]
                curves.setdefault(row["imperfection"], []).append(point)
        if not curves:
            raise InputError("none of these levels is possible, so there is nothing to plot")
        return plots.power_and_bias(
            {
                SETTING_NAMES[name]: sorted(points, reverse=name in HIGHER_IS_BETTER)
                for name, points in curves.items()
            }
        )

    def _report(self) -> Report:
        impossible = (
            f"{row['imperfection']}={row['level']:g} is impossible: {row['impossible']}."
            for row in self.table
            if row["impossible"]
        )
        return Report(
            "Sensitivity of the plan to imperfect fieldwork",
            [without_columns(self.table, "impossible"), _LEGEND, *impossible],
        )


def sensitivity(goal: Goal, sizes: Floats, asked: Mapping[str, Any]) -> Sensitivity:
    rows: list[tuple[object, ...]] = []
    for name, levels in (asked or _usual(goal)).items():
        if name not in SETTING_NAMES:
            raise InputError(
                f"{show(name)} is not a setting that can be varied; choose from "
                f"{listing(SETTING_NAMES)}"
            )
        if not 1 <= numbers(name, levels).size <= MOST_LEVELS:
            raise InputError(f"give from 1 to {MOST_LEVELS} levels of {name}")
        for level in np.ravel(levels).tolist():
            checked = getattr(Fieldwork(**{"cluster_size": 2, name: level}), name)
            try:
                rows.append((name, float(level), *_with(goal, sizes, {name: checked}), None))
            except InputError as error:
                rows.append((name, float(level), None, None, None, str(error)))
    columns = ("imperfection", "level", "power", "bias", "prevalence_bias", "impossible")
    return Sensitivity(Table(columns, rows))


def _with(
    goal: Goal, sizes: Floats, change: Mapping[str, Any]
) -> tuple[float, float, float | None]:
    """The power, the bias and the largest bias of a prevalence, after changing all populations."""
    fieldwork = {
        label: one._replace(**change).checked() for label, one in goal.scenario.fieldwork.items()
    }
    scenario = dataclasses.replace(goal.scenario, fieldwork=fieldwork)
    scenario.require_enough(sizes.sum(), sizes)
    scenario.features.require(goal.formula.test.method)
    changed = goal._replace(scenario=scenario)
    of_prevalence = max(changed.prevalence_bias.values(), key=abs, default=None)
    return float(changed.power_of(sizes[:, None])[0]), changed.bias, of_prevalence


def _usual(goal: Goal) -> dict[str, Sequence[float]]:
    """The default levels of each imperfection that the plan's design and test allow."""
    scenario, levels, method = goal.scenario, dict(LEVELS), goal.formula.test.method
    features, layout = scenario.features, scenario.features.layout
    if not all(fieldwork.is_clustered for fieldwork in scenario.fieldwork.values()):
        del levels["icc"], levels["neutral_icc"]
    if scenario.design_effect != 1 or not features._replace(sampling=("weights",)).supports(method):
        del levels["weight_cv"]
    capped = layout.with_limits(lambda _: Limits(top_code=1))
    if features._replace(layout=capped).supports(method):
        neutral = first_of(scenario.neutral(layout.populations[0]))
        cumulative = np.cumsum(distribution_of(neutral).probabilities())
        caps = cumulative.searchsorted([0.999, 0.99, 0.9, 0.7]).clip(1, _core.MAX_TOP_CODE)
        levels["top_code"] = sorted(set(caps.tolist()), reverse=True)
    return levels
