"""Builds the study that the core runs from a scenario and a task, and divides it into chunks."""

import dataclasses
import itertools
import math
from collections.abc import Callable

from scipy import special

from .. import _core
from .._analysis.estimate import critical_value
from .._analysis.methods import HOMOGENEITY, LIKELIHOOD_RATIO, Test
from .._analysis.t_distribution import chebyshev_series, t_critical
from .._base import core_arguments, randomness
from .._base.checks import show, whole
from .._base.core_arguments import (
    Chunks,
    CriticalValue,
    EstimationTask,
    HolmTest,
    HomogeneityTest,
    MomentTest,
    PowerTask,
    Study,
    Term,
)
from .._base.errors import InputError
from .._base.types import Label
from .._design.drawing import MAX_REPLICATES, CoreSample, core_sample
from .._design.fieldwork import Fieldwork
from .._design.scenario import Scenario
from .._model.families import Families, core_questions
from .._model.layout import Contrast, Layout, Quantity
from .._model.neutral import Poisson
from .._model.paired import first_of
from .._output.report import report_of

MAX_CHUNKS = 1024


@dataclasses.dataclass(frozen=True)
class PlannedStudy[R]:
    study: Study
    read: Callable[[_core.StudyResult], R]
    """Turns the core's counts and sums into a result for the user."""


def sample_of(scenario: Scenario, n_total: int) -> CoreSample:
    sample = core_sample(scenario, scenario.split_total(n_total))
    if isinstance(sample, core_arguments.ComplexSample) and (
        sum(shared.clusters for shared in sample.cluster_sets) > _core.MAX_CLUSTERS
    ):
        raise InputError(
            f"a simulated survey can have at most {_core.MAX_CLUSTERS:,} clusters, and each person "
            "counts as a cluster if it has weights or a direct question but no clusters. Lower "
            "n_total, or use power, which has a formula for any sample size"
        )
    return sample


def least_df_of(sample: CoreSample, layout: Layout) -> int:
    """The fewest degrees of freedom that a t test can have in the sample."""
    if isinstance(sample, core_arguments.ComplexSample):
        return 1
    return min(group.size for group in sample.groups) + 1 - layout.least_size


def study_of(
    scenario: Scenario,
    sample: CoreSample,
    task: PowerTask | EstimationTask,
    *,
    test: Test,
    alpha: float,
    families: Families,
    replicates: int,
    seed: int,
) -> Study:
    """Builds a study, whose critical value follows from `test` and `alpha`.

    The `families` may be empty if no distribution is fitted.
    """
    layout, least_df = test.layout, least_df_of(sample, test.layout)
    replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
    if test.procedure is HOMOGENEITY:
        critical = chi_squared_critical(alpha, len(layout.populations) - 1, bool(scenario.sampling))
    elif test.procedure.uses_t:
        critical = t_critical(alpha, test.side, least_df)
    else:
        critical = CriticalValue(1.0, [critical_value(alpha, test.side)])
    unit = _min_chunk_size(sample, task)
    size = unit * math.ceil(replicates / (unit * MAX_CHUNKS))
    chunks = Chunks(randomness.key(seed), replicates, size, 0, math.ceil(replicates / size))
    # The core needs each group's question even if no likelihood is fitted.
    asked = Layout.classic(*layout.populations) if layout.is_double else layout
    questions = core_questions(
        asked, families or dict.fromkeys(asked.questions, "poisson"), asked.groups
    )
    return Study(sample, questions, task, critical, chunks)


def core_moment_test(test: Test) -> MomentTest:
    terms = _terms(test.layout, test.layout.contrast(test.quantity))
    return MomentTest(test.statistic, terms, test.neutral_estimators)


def core_quantity(layout: Layout, quantity: Quantity) -> core_arguments.Quantity:
    groups = map(layout.treatment_group, quantity.populations)
    return core_arguments.Quantity(*(layout.position[group] for group in groups))


def core_test(
    test: Test, alpha: float, sample: CoreSample
) -> MomentTest | core_arguments.Quantity | HomogeneityTest | HolmTest:
    if test.method == "pairwise":
        pairs, least_df = test.quantities, least_df_of(sample, test.layout)
        return HolmTest(
            [core_moment_test(test.of(pair)) for pair in pairs],
            [t_critical(alpha / left, 0, least_df) for left in range(len(pairs), 0, -1)],
        )
    if test.procedure is HOMOGENEITY:
        return HomogeneityTest([_terms(test.layout, level) for level in test.layout.levels()])
    if test.procedure is LIKELIHOOD_RATIO:
        return core_quantity(test.layout, test.quantity)
    return core_moment_test(test)


def _terms(layout: Layout, contrast: Contrast) -> list[Term]:
    """A contrast's terms. The core identifies a question by the first group that answers it."""
    terms = []
    for group, coefficient in contrast.items():
        owner = layout.groups[0] if layout.is_shared else layout.treatment_group(group.population)
        terms.append(Term(layout.position[group], coefficient, layout.position[owner]))
    return terms


def default_families(scenario: Scenario, *, for_lists: bool) -> list[str]:
    """The family to assume for each population if the user gives none."""
    families = []
    for population in scenario.layout.populations:
        question = first_of(scenario.neutral(population))
        if for_lists and question.list_length:
            binomial = question.mean * (1 - question.mean / question.list_length)
            is_wider = question.variance > binomial * (1 + 1e-9)
            families.append("betabinomial" if is_wider else "binomial")
        else:
            families.append("poisson" if isinstance(question, Poisson) else "negbin")
    return families


def for_item(scenario: Scenario, item: Label) -> Scenario:
    """The scenario for the item that a user names."""
    layout = scenario.layout
    if item is None and layout.items:
        raise InputError(
            f"the design has several items; choose one, as in item={show(layout.items[0])}"
        )
    if item is None:
        return scenario
    return dataclasses.replace(scenario, item=layout.part_label("item", item))


def describe_total(n_total: int, fieldwork: Fieldwork | None) -> str:
    return f"{n_total:,} {'people approached' if fieldwork else 'respondents'}"


def setting_notes(fieldwork: Fieldwork | None, design_effect: float, item: Label) -> list[str]:
    """The notes on the item and the fieldwork in a study's summary."""
    notes = [] if item is None else [f"The results are for the item {show(item)}."]
    if fieldwork is not None:
        notes.append(f"The surveys were simulated with {report_of(fieldwork).title}.")
    if design_effect != 1:
        notes.append(f"Each group's size was divided by the design effect, {design_effect:g}.")
    return notes


def replicates_in(study: Study) -> int:
    """The number of replicates in the chunks of a study, or of a piece of one."""
    chunks = study.chunks
    return min(chunks.end * chunks.size, chunks.replicates) - chunks.first * chunks.size


def split(study: Study, most: int) -> list[Study]:
    """Splits a study into at most `most` pieces, each large enough to be worth a task."""
    chunks = study.chunks
    count = max(
        min(
            most, chunks.end, chunks.replicates // (32 * _min_chunk_size(study.sample, study.task))
        ),
        1,
    )
    edges = [chunks.end * piece // count for piece in range(count + 1)]
    return [
        study._replace(chunks=chunks._replace(first=first, end=end))
        for first, end in itertools.pairwise(edges)
    ]


def _min_chunk_size(sample: CoreSample, task: PowerTask | EstimationTask) -> int:
    """The smallest number of replicates in a chunk.

    Fits are slow, so their chunks are small. EM is the exception, because it needs a queue of
    surveys to keep its vector lanes busy.
    """
    if isinstance(sample, core_arguments.ComplexSample):
        return 64
    if isinstance(task, PowerTask):
        return 128 if isinstance(task.test, core_arguments.Quantity) else 1024
    return 128 if task.likelihood and task.em is None else 1024


def chi_squared_critical(alpha: float, df: int, sampled: bool) -> CriticalValue:
    """The critical value of the test of homogeneity.

    Under a sampling design, the statistic keeps its mean but may have fewer degrees of freedom.
    """

    def at(excess: float) -> float:
        effective_df = 1 / (1 / df + excess)
        return float(special.chdtri(effective_df, alpha)) * df / effective_df

    return (
        chebyshev_series(at, 1 - 1 / df, 20) if sampled and df > 1 else CriticalValue(1.0, [at(0)])
    )


def rate_and_error(successes: float, replicates: int) -> tuple[float, float]:
    """A simulated rate, and its Monte Carlo error."""
    rate = successes / replicates
    return rate, math.sqrt(rate * (1 - rate) / replicates)
