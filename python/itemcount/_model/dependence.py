"""A sensitive answer that depends on the neutral one."""

import numpy as np
from scipy import special

from .._errors import InputError
from .._types import Floats


def chance_of_yes(probabilities: Floats, prevalence: float, correlation: float) -> Floats:
    """P(yes | neutral answer), with log-odds linear in the answer.

    Of all ways to give the answers this prevalence and this correlation, it is the one in which the
    neutral answer says least about the sensitive one.
    """
    if correlation == 0:
        return np.full(len(probabilities), prevalence)
    from scipy.optimize import brentq

    deviation = np.arange(len(probabilities)) - probabilities @ np.arange(len(probabilities))
    spread = float(np.sqrt(probabilities @ deviation**2))
    if spread == 0:
        raise InputError("a neutral answer that does not vary can have no correlation")
    score = deviation / spread
    weights = probabilities * score / np.sqrt(prevalence * (1 - prevalence))
    low, high = (float(weights @ _extreme(probabilities, prevalence, end)) for end in (1, -1))
    if not low + 1e-6 < correlation < high - 1e-6:
        raise InputError(
            f"this neutral question and a prevalence of {prevalence:g} allow correlations from "
            f"{low:.3f} to {high:.3f}, not {correlation:g}"
        )

    def chances(slope: float) -> Floats:
        def at(level: float) -> Floats:
            found: Floats = special.expit(level + slope * score)
            return found

        reach = abs(slope) * float(abs(score).max()) + 50
        return at(
            brentq(
                lambda level: float(probabilities @ at(level)) - prevalence,
                -reach,
                reach,
                maxiter=500,
            )
        )

    # Neighbouring answers are then 100 apart in log-odds, which is as good as either extreme.
    steepest = 100 * spread
    return chances(
        brentq(
            lambda slope: float(weights @ chances(slope)) - correlation,
            -steepest,
            steepest,
            maxiter=500,
        )
    )


def _extreme(probabilities: Floats, prevalence: float, direction: int) -> Floats:
    """The chances if all the yeses have the lowest answers (1), or the highest (−1)."""
    ordered = probabilities[::direction]
    taken = np.clip(prevalence - (np.cumsum(ordered) - ordered), 0, ordered)
    chances: Floats = (taken / np.maximum(ordered, 1e-300))[::direction]
    return chances
