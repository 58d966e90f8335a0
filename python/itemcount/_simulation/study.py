"""From a design and a task to a study as the core takes it, cut into parts."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from .. import _random
from .._checks import whole
from .._inference.estimate import critical_value
from .._inference.methods import HOMOGENEITY, Test
from .._model import families
from .._model.design import Design
from .._model.layout import Layout
from .._structs import Critical, Estimates, Parts, Power, Quantity, Study

MAX_REPLICATES = 10**12
MOST_PARTS = 1024


def study_of(
    design: Design,
    n_total: int,
    task: Power | Estimates,
    *,
    test: Test,
    alpha: float,
    fitted: Sequence[str],
    replicates: int,
    seed: int,
) -> Study:
    """`test` and `alpha` give the critical value, and `fitted` each question's family, if any."""
    groups, layout = design._core(n_total), design._layout
    replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
    if test.procedure is HOMOGENEITY:
        critical = Critical(1.0, [float(special.chdtri(len(layout.populations) - 1, alpha))])
    elif test.procedure.uses_t:
        critical = t_critical(
            alpha, test.side, min(group.size for group in groups) + 1 - layout.least_size
        )
    else:
        critical = Critical(1.0, [critical_value(alpha, test.side)])
    unit = _unit(task)
    size = unit * math.ceil(replicates / (unit * MOST_PARTS))
    parts = Parts(_random.key(seed), replicates, size, 0, math.ceil(replicates / size))
    # Without a likelihood, the core still wants each group's question.
    asked = Layout.classic(layout.populations) if layout.is_paired else layout
    questions = families.questions(asked, fitted or ["poisson"] * asked.questions)
    return Study(groups, questions, task, critical, parts)


def replicates_in(study: Study) -> int:
    """Those in its own parts, if it is a piece of a study."""
    parts = study.parts
    return min(parts.end * parts.size, parts.replicates) - parts.first * parts.size


def split(study: Study, most: int) -> list[Study]:
    """At most `most` pieces, each long enough to be worth sending away."""
    parts = study.parts
    count = max(min(most, parts.end, parts.replicates // (32 * _unit(study.task))), 1)
    edges = [parts.end * piece // count for piece in range(count + 1)]
    return [
        study._replace(parts=parts._replace(first=first, end=end))
        for first, end in itertools.pairwise(edges)
    ]


def _unit(task: Power | Estimates) -> int:
    """The least part. Fits are slow, so theirs are small; EM's lanes need a queue to stay full."""
    if isinstance(task, Power):
        return 128 if isinstance(task.test, Quantity) else 1024
    return 128 if task.likelihood and task.rule is None else 1024


@functools.lru_cache(maxsize=1024)
def t_critical(alpha: float, side: int, least_df: float) -> Critical:
    # Far from one degree of freedom the quantile is nearly linear, and a few nodes are exact.
    nodes = 20 if least_df < 200 else 6
    angles = (np.arange(nodes) + 0.5) * (np.pi / nodes)
    values = [critical_value(alpha, side, df) for df in 2 * least_df / (1 + np.cos(angles))]
    series = np.cos(np.outer(np.arange(nodes), angles)) @ values * (2 / nodes)
    series[0] /= 2
    return Critical(1 / least_df, series.tolist())
