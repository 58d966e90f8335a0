"""What a plan's total may really need to be, given that its questions come from a pilot."""

import dataclasses
import math

import numpy as np
from scipy import special

from .._base.types import Floats
from .._model.piloted import Piloted
from .goal import Goal


def pilots(goal: Goal, sizes: Floats) -> dict[Piloted, float]:
    """Each pilot, with the share of the estimate's variance that rests on it."""
    field, test = goal.field.each_item[0], goal.formula.test
    design, groups = field.design, field.groups
    if not any(question._pilot for question in design._neutral):
        return {}
    if goal.prevalence_margin is None and not goal.formula.of_all:
        groups = [groups[term.cell] for term in test.layout.contrast(test.quantity)]
    no_yeses = dataclasses.replace(design, _prevalence=(0.0,) * len(sizes))
    weights = 1 / field.effective(sizes[:, None])[groups, 0]
    shares = no_yeses._cumulants(groups)[0] * weights / (design._cumulants(groups)[0] @ weights)
    found: dict[Piloted, float] = {}
    for group, share in zip(groups, shares, strict=True):
        if pilot := design._neutral[group]._pilot:
            found[pilot] = found.get(pilot, 0) + share
    return found


def factor(shares: dict[Piloted, float], level: float) -> float:
    """The total that is needed is below this multiple of the plan's, with that probability.

    Each pilot's distance from its median counts as an independent error (Zou and Donner 2008).
    """
    z = float(special.ndtri(level))
    middle = sum(share * (pilot.factor(0) - 1) for pilot, share in shares.items())
    gaps = [share * (pilot.factor(z) - pilot.factor(0)) for pilot, share in shares.items()]
    return 1 + middle + math.copysign(float(np.linalg.norm(gaps)), z)
