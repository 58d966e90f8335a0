"""Whether a control group follows a family."""

from scipy import special

from .._model.counts import Counts
from .._model.neutral import NegativeBinomial
from .goodness import FittedGroup, GoodnessOfFit, goodness_of_fit


def family_test(counts: Counts, family: str) -> GoodnessOfFit:
    """Fisher's two-sided index of dispersion for the Poisson family; else Pearson's test.

    What the Poisson tests trust is the variance, and the index is the sharpest check of that.
    """
    size, mean = counts.size, counts.mean
    if family == "poisson":
        if size * mean < 10:
            return GoodnessOfFit(0.0, 0, None)
        index = (size - 1) * counts.variance / mean
        tail = min(special.chdtr(size - 1, index), special.chdtrc(size - 1, index))
        return GoodnessOfFit(index, size - 1, float(2 * tail))
    fitted = NegativeBinomial._fitted(counts, "ml")
    return goodness_of_fit([FittedGroup(counts, fitted, 0.0)], 1 if fitted.at_poisson_limit else 2)
