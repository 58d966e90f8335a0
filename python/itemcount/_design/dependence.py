"""A sensitive answer that depends on the neutral one."""

import numpy as np
from scipy import special

from .._base.errors import InputError
from .._base.types import Floats


def chance_of_yes(
    probabilities: Floats, prevalence: float, correlation: float, together: float = 1.0
) -> Floats:
    """P(yes | neutral answer), with log-odds linear in the answer.

    Of all ways to give the answers this prevalence and this correlation, it is the one in which the
    neutral answer says least about the sensitive one. A pair of answers counts by its sum.
    In clusters only a share of the people give their two answers `together`, and they carry it all.
    """
    if correlation == 0:
        return np.full(probabilities.shape, float(prevalence))
    if prevalence in (0, 1):
        raise InputError(f"a prevalence of {prevalence:g} can have no correlation")
    if probabilities.ndim == 2:
        totals = np.add.outer(*map(np.arange, probabilities.shape))
        by_total = np.asarray(np.bincount(totals.ravel(), probabilities.ravel()), np.float64)
        by_pair: Floats = chance_of_yes(by_total, prevalence, correlation, together)[totals]
        return by_pair
    from scipy.optimize import brentq

    deviation = np.arange(len(probabilities)) - probabilities @ np.arange(len(probabilities))
    spread = float(np.sqrt(probabilities @ deviation**2))
    if spread == 0:
        raise InputError("a neutral answer that does not vary can have no correlation")
    score = deviation / spread
    weights = together * probabilities * score / np.sqrt(prevalence * (1 - prevalence))
    low, high = (float(weights @ _extreme(probabilities, prevalence, end)) for end in (1, -1))
    if not low + 1e-6 < correlation < high - 1e-6:
        clusters = ", with this icc and neutral_icc," if together < 1 else ""
        raise InputError(
            f"this neutral question and a prevalence of {prevalence:g}{clusters} allow "
            f"correlations from {low:.3f} to {high:.3f}, not {correlation:g}"
        )

    def chances(slope: float) -> Floats:
        def at(level: float) -> Floats:
            by_pair: Floats = special.expit(level + slope * score)
            return by_pair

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
