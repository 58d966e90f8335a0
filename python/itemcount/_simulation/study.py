"""From a design and a task to a study as the core takes it, cut into parts."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from .. import _core
from .._analysis.estimate import critical_value
from .._analysis.methods import HOMOGENEITY, Test
from .._base import randomness
from .._base.checks import whole
from .._base.core_arguments import (
    Chunks,
    ComplexSample,
    CriticalValue,
    EstimationTask,
    PowerTask,
    Quantity,
    SimpleSample,
    Study,
)
from .._base.errors import InputError
from .._design.design import InField
from .._model import families
from .._model.layout import Layout

MAX_REPLICATES = 10**12
MOST_PARTS = 1024


def study_of(
    field: InField,
    n_total: int,
    task: PowerTask | EstimationTask,
    *,
    test: Test,
    alpha: float,
    fitted: Sequence[str],
    replicates: int,
    seed: int,
) -> Study:
    """`test` and `alpha` give the critical value, and `fitted` each question's family, if any."""
    sample, layout = field.sample(field.sizes(n_total)), field.layout.of_one_item
    if (
        isinstance(sample, ComplexSample)
        and sum(own.clusters for own in sample.cluster_sets) > _core.MAX_CLUSTERS
    ):
        raise InputError(
            f"a study has at most {_core.MAX_CLUSTERS:,} clusters, and with weights alone each "
            "person is one; power has a closed form for any size"
        )
    replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
    if test.procedure is HOMOGENEITY:
        critical = chi_squared_critical(
            alpha, len(layout.populations) - 1, isinstance(sample, ComplexSample)
        )
    elif isinstance(sample, ComplexSample):
        critical = t_critical(alpha, test.side, 1)
    elif test.procedure.uses_t:
        least = min(group.size for group in sample.groups)
        critical = t_critical(alpha, test.side, least + 1 - layout.least_size)
    else:
        critical = CriticalValue(1.0, [critical_value(alpha, test.side)])
    unit = _unit(sample, task)
    size = unit * math.ceil(replicates / (unit * MOST_PARTS))
    parts = Chunks(randomness.key(seed), replicates, size, 0, math.ceil(replicates / size))
    # Without a likelihood, the core still wants each group's question.
    asked = Layout.classic(layout.populations) if layout.is_paired else layout
    questions = families.questions(asked, fitted or ["poisson"] * asked.questions)
    return Study(sample, questions, task, critical, parts)


def replicates_in(study: Study) -> int:
    """Those in its own parts, if it is a piece of a study."""
    parts = study.chunks
    return min(parts.end * parts.size, parts.replicates) - parts.first * parts.size


def split(study: Study, most: int) -> list[Study]:
    """At most `most` pieces, each long enough to be worth sending away."""
    parts = study.chunks
    count = max(min(most, parts.end, parts.replicates // (32 * _unit(study.sample, study.task))), 1)
    edges = [parts.end * piece // count for piece in range(count + 1)]
    return [
        study._replace(chunks=parts._replace(first=first, end=end))
        for first, end in itertools.pairwise(edges)
    ]


def _unit(sample: SimpleSample | ComplexSample, task: PowerTask | EstimationTask) -> int:
    """The least part. Fits are slow, so theirs are small; EM's lanes need a queue to stay full."""
    if isinstance(sample, ComplexSample):
        return 64
    if isinstance(task, PowerTask):
        return 128 if isinstance(task.test, Quantity) else 1024
    return 128 if task.likelihood and task.em is None else 1024


@functools.lru_cache(maxsize=1024)
def t_critical(alpha: float, side: int, least_df: float) -> CriticalValue:
    # Far from one degree of freedom the quantile is nearly linear, and a few nodes are exact.
    nodes = 20 if least_df < 200 else 6
    return _series(lambda inverse: critical_value(alpha, side, 1 / inverse), 1 / least_df, nodes)


def chi_squared_critical(alpha: float, df: int, sampled: bool) -> CriticalValue:
    """Under a sampling design the statistic keeps its mean, but may lose degrees of freedom."""

    def at(excess: float) -> float:
        own = 1 / (1 / df + excess)
        return float(special.chdtri(own, alpha)) * df / own

    return _series(at, 1 - 1 / df, 20) if sampled and df > 1 else CriticalValue(1.0, [at(0)])


def _series(function: Callable[[float], float], reach: float, nodes: int) -> CriticalValue:
    angles = (np.arange(nodes) + 0.5) * (np.pi / nodes)
    values = [function(x) for x in reach * (1 + np.cos(angles)) / 2]
    series = np.cos(np.outer(np.arange(nodes), angles)) @ values * (2 / nodes)
    series[0] /= 2
    return CriticalValue(reach, series.tolist())
