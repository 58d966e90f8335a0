"""From a scenario and a task to a study as the core takes it, cut into chunks."""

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

MOST_CHUNKS = 1024


@dataclasses.dataclass(frozen=True)
class PlannedStudy[R]:
    study: Study
    read: Callable[[_core.StudyResult], R]
    """Turns what the core counted into a result for the user."""


def sample_of(scenario: Scenario, n_total: int) -> CoreSample:
    sample = core_sample(scenario, scenario.split_total(n_total))
    if isinstance(sample, core_arguments.ComplexSample) and (
        sum(shared.clusters for shared in sample.cluster_sets) > _core.MAX_CLUSTERS
    ):
        raise InputError(
            f"a study has at most {_core.MAX_CLUSTERS:,} clusters, and with only weights or a "
            "direct question each person is one; power has a closed form for any size"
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
    """`test` and `alpha` give the critical value. The `families` may be empty if none is fitted."""
    layout, least_df = test.layout, least_df_of(sample, test.layout)
    replicates = whole("replicates", replicates, 1, MAX_REPLICATES)
    if test.procedure is HOMOGENEITY:
        critical = chi_squared_critical(alpha, len(layout.populations) - 1, bool(scenario.sampling))
    elif test.procedure.uses_t:
        critical = t_critical(alpha, test.side, least_df)
    else:
        critical = CriticalValue(1.0, [critical_value(alpha, test.side)])
    unit = _least_chunk(sample, task)
    size = unit * math.ceil(replicates / (unit * MOST_CHUNKS))
    chunks = Chunks(randomness.key(seed), replicates, size, 0, math.ceil(replicates / size))
    # Without a likelihood, the core still wants each group's question.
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
    """The core knows a question by the position of the first group that answers it."""
    terms = []
    for group, coefficient in contrast.items():
        owner = layout.groups[0] if layout.is_shared else layout.treatment_group(group.population)
        terms.append(Term(layout.position[group], coefficient, layout.position[owner]))
    return terms


def default_families(scenario: Scenario, *, for_lists: bool) -> list[str]:
    """Each population's family, where a study is not told one."""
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


def people(n_total: int, fieldwork: Fieldwork | None) -> str:
    return f"{n_total:,} {'people approached' if fieldwork else 'respondents'}"


def setting_notes(fieldwork: Fieldwork | None, design_effect: float, item: Label) -> list[str]:
    """What a study's summary says of its item and its fieldwork."""
    notes = [] if item is None else [f"For the item {show(item)}."]
    if fieldwork is not None:
        notes.append(f"{report_of(fieldwork).title}.")
    if design_effect != 1:
        notes.append(f"The groups are divided by a design effect of {design_effect:g}.")
    return notes


def replicates_in(study: Study) -> int:
    """The number of replicates to run. In a piece of a study, those of its own chunks."""
    chunks = study.chunks
    return min(chunks.end * chunks.size, chunks.replicates) - chunks.first * chunks.size


def split(study: Study, most: int) -> list[Study]:
    """At most `most` pieces, each long enough to be worth sending away."""
    chunks = study.chunks
    count = max(
        min(most, chunks.end, chunks.replicates // (32 * _least_chunk(study.sample, study.task))), 1
    )
    edges = [chunks.end * piece // count for piece in range(count + 1)]
    return [
        study._replace(chunks=chunks._replace(first=first, end=end))
        for first, end in itertools.pairwise(edges)
    ]


def _least_chunk(sample: CoreSample, task: PowerTask | EstimationTask) -> int:
    """Fits are slow, so their chunks are small. But EM needs a queue to keep its lanes full."""
    if isinstance(sample, core_arguments.ComplexSample):
        return 64
    if isinstance(task, PowerTask):
        return 128 if isinstance(task.test, core_arguments.Quantity) else 1024
    return 128 if task.likelihood and task.em is None else 1024


def chi_squared_critical(alpha: float, df: int, sampled: bool) -> CriticalValue:
    """Under a sampling design the statistic keeps its mean, but may lose degrees of freedom."""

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
