"""What a plan's total may really need to be, given that its questions come from a pilot."""

import math

import numpy as np
from scipy import special

from .._base.types import Floats
from .._model.paired import pilot_of
from .._model.pilot import PilotPrecision
from .goal import Goal


def pilots(goal: Goal, sizes: Floats) -> dict[PilotPrecision, float]:
    """Each pilot, with the share of the estimate's variance that rests on it."""
    scenario = goal.scenario.each_item[0]
    if not any(pilot_of(truth.neutral) for truth in scenario.truths.values()):
        return {}
    groups = scenario.groups
    if goal.prevalence_margin is None and not goal.formula.is_homogeneity:
        groups = list(goal.formula.contrast(scenario))
    no_yeses = scenario.with_prevalences(dict.fromkeys(scenario.layout.populations, 0.0))
    weights = 1 / scenario.effective_sizes(sizes[:, None])[scenario.rows(groups), 0]
    neutral, total = (one.ideal_cumulants(groups)[0] for one in (no_yeses, scenario))
    shares: dict[PilotPrecision, float] = {}
    for group, share in zip(groups, neutral * weights / (total @ weights), strict=True):
        if pilot := pilot_of(scenario.truths[group].neutral):
            shares[pilot] = shares.get(pilot, 0) + share
    return shares


def factor(shares: dict[PilotPrecision, float], level: float) -> float:
    """The total that is needed is below this multiple of the plan's, with that probability.

    Each pilot's distance from its median counts as an independent error (Zou and Donner 2008).
    """
    z = float(special.ndtri(level))
    middle = sum(share * (pilot.factor(0) - 1) for pilot, share in shares.items())
    gaps = [share * (pilot.factor(z) - pilot.factor(0)) for pilot, share in shares.items()]
    return 1 + middle + math.copysign(float(np.linalg.norm(gaps)), z)
