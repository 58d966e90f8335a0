"""Whether a control group follows a family."""

from scipy import special

from .. import _core
from .._base.core_arguments import Question
from .._model import families
from .._model.counts import Counts
from .._model.limits import Limits
from .goodness import FittedGroup, GoodnessOfFit, goodness_of_fit


def family_test(counts: Counts, family: str, limits: Limits) -> GoodnessOfFit:
    """Fisher's two-sided index of dispersion for the Poisson family; else Pearson's test.

    What the Poisson tests trust is the variance, and the index is the sharpest check of that.
    """
    size, mean = counts.size, counts.mean
    if family == "poisson" and limits.top_code is None:
        if size * mean < 10:
            return GoodnessOfFit(0.0, 0, None)
        index = (size - 1) * counts.variance / mean
        tail = min(special.chdtr(size - 1, index), special.chdtrc(size - 1, index))
        return GoodnessOfFit(index, size - 1, float(2 * tail))
    alone = Question([], 0, families.form(family, limits))
    found = _core.fit([counts._frequencies], [alone], None)
    (mean,), (dispersion,) = found["mean"], found["dispersion"]
    fitted = families.FAMILIES[family].neutral(mean, dispersion, limits.list_length)
    group = FittedGroup(counts, fitted, 0.0, limits.top_code)
    return goodness_of_fit([group], 2 if dispersion else 1)
