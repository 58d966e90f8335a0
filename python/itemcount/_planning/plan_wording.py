"""The wording of a plan: the names of its settings, its assumptions and its methods paragraph."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._analysis.methods import CORRECTED
from .._base.labels import display_name, item_name
from .._base.types import Floats, Label
from .._core import __version__
from .._design.fieldwork import PopulationFieldwork
from .._design.scenario import Scenario
from .._model.paired import questions_of
from .._output.table import Table
from .._survey.sampling import LINEARISATION
from .goal import Goal

SETTING_NAMES = {
    "cluster_size": "People approached in a cluster",
    "cluster_size_cv": "Coefficient of variation of the cluster sizes",
    "icc": "Intraclass correlation of the trait",
    "neutral_icc": "Intraclass correlation of the neutral answer",
    "weight_cv": "Coefficient of variation of the weights",
    "response_rate": "Response rate",
    "liars": "Share of people with the trait who omit it from their count",
    "direct_liars": "Share of people with the trait who deny it when asked directly",
    "inattentive": "Share who answer at random",
    "correlation": "Correlation of the trait and the neutral answer",
    "top_code": "Highest answer on the form",
}
"""The numeric settings of `Fieldwork` in words, for a table of assumptions or a plot's axis."""
_ASSIGNMENTS = {
    "people": "each person will be assigned to a group independently, at random",
    "balanced": "each cluster will be split at random, in the groups' proportions",
    "clusters": "whole clusters will be assigned to the groups at random",
}


def joined(phrases: Sequence[str]) -> str:
    """The phrases as a list in a sentence, such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def what_is_tested(goal: Goal) -> str:
    """The words that complete "the power to detect ..."."""
    test = goal.formula.test
    population, baseline = test.quantity[:2]
    if goal.formula.is_homogeneity:
        return "that the prevalences differ"
    if goal.formula.is_holm:
        return "each difference between two populations"
    if test.method == "direct-gap":
        place = "each population" if test.several else display_name(population)
        return f"under-reporting on the direct question in {place}"
    if baseline is None:
        return "that the prevalence is above zero"
    return f"the difference between {display_name(population)} and {display_name(baseline)}"


def assumption_table(scenario: Scenario) -> Table:
    labels, rows = scenario.layout.populations, dict[str, Sequence[float | None]]()
    for one in scenario.each_item:
        item = "" if one.item is None else f" of {item_name(one.item)}"
        rows[f"Prevalence{item}"] = list(map(one.prevalence, labels))
    neutrals: list[Any] = list(map(scenario.neutral, labels))
    for which, *asked in zip(("", "second "), *map(questions_of, neutrals), strict=False):
        rows[f"Mean of the {which}neutral answer"] = [question.mean for question in asked]
        rows[f"Variance of the {which}neutral answer"] = [question.variance for question in asked]
    if scenario.layout.is_double:
        rows["Correlation of the two neutral answers"] = [pair.correlation for pair in neutrals]
    for name, words in SETTING_NAMES.items():
        values = [getattr(fieldwork, name) for fieldwork in scenario.fieldwork.values()]
        if set(values) != {PopulationFieldwork._field_defaults[name]}:
            rows[words] = values
    return Table(
        ("assumption", "value"), ((name, _each(labels, row)) for name, row in rows.items())
    )


def _each(labels: Sequence[Label], values: Sequence[float | None]) -> str:
    """Each population's value in words, or the range of the values if there are many."""
    texts = ["none" if value is None else f"{value:.4g}" for value in values]
    if len(set(texts)) == 1:
        return texts[0]
    if len(labels) > 6:
        given = [value for value in values if value is not None]
        return f"{min(given):.4g} to {max(given):.4g}, depending on the population"
    return joined(
        [f"{text} in {display_name(label)}" for text, label in zip(texts, labels, strict=True)]
    )


def methods_sentences(
    goal: Goal,
    sizes: Floats,
    power: float,
    *,
    by_simulation: bool,
    design_effect: float,
    has_pilot: bool,
) -> Iterator[str]:
    """A paragraph for a pre-registration: the design, the test, and the sample size's basis."""
    yield from _design_sentences(goal.scenario, sizes)
    yield from _test_sentences(goal)
    scenario, labels = goal.scenario, goal.scenario.layout.populations
    if not scenario.layout.items:
        yield f"We expect a prevalence of {_each(labels, list(map(scenario.prevalence, labels)))}."
    how = "by simulation" if by_simulation else "from the test's large-sample distribution"
    yield (
        f"Under the assumptions in the table, the power to detect {what_is_tested(goal)} is "
        f"{'at least ' if len(goal.tests) > 1 else ''}{power:.2f}."
    )
    yield f"We computed the power {how}, using itemcount {__version__}."
    if round(design_effect, 2) != 1:
        yield f"The calculation allows for a design effect (Kish 1965) of {design_effect:.2f}."
    if has_pilot:
        how = "on average" if goal.assurance is None else f"with probability {goal.assurance:g}"
        yield "The variance of the neutral answer was estimated from a pilot survey."
        yield f"We allowed for the pilot's sampling error, so that the targets are met {how}."


def _design_sentences(scenario: Scenario, sizes: Floats) -> Iterator[str]:
    layout = scenario.layout
    technique = "Miller 1984" if layout.has_lists else "Tian et al. 2017"
    design = "Glynn 2013" if layout.is_double else "Kowalczyk and Wieczorkowski"
    yield f"We will use the item count technique ({technique}) in the {layout.name} ({design})."
    people, respondents = round(sizes.sum()), round(float(sizes @ scenario.response_rates))
    clusters = sum(round(float(shared.clusters(sizes))) for shared in scenario.real_clusters)
    place = f" in {clusters:,} clusters" if clusters else ""
    answering = f", and expect {respondents:,} to answer" if respondents != people else ""
    yield f"We will approach {people:,} people{place}{answering}."
    by_assignment: dict[str, list[str]] = {}
    for label, fieldwork in scenario.fieldwork.items():
        randomise = fieldwork.randomise if fieldwork.is_clustered else "people"
        by_assignment.setdefault(_ASSIGNMENTS[randomise], []).append(display_name(label))
    if len(layout.groups) > len(layout.populations):
        for assignment, names in by_assignment.items():
            where = "each population" if len(by_assignment) == 1 else joined(names)
            yield f"In {where}, {assignment}."
    if layout.is_shared:
        yield "We assume that the neutral answer has the same distribution in all populations."


def _test_sentences(goal: Goal) -> Iterator[str]:
    scenario, test = goal.scenario, goal.formula.test
    is_corrected = test.procedure is CORRECTED
    if goal.formula.is_homogeneity:
        yield "We will test that all the prevalences are equal (Alexander and Govern 1994)."
    elif scenario.sampling:
        yield "We will use a t test on the difference in means."
    else:
        article = "" if test.procedure.title[0].isupper() else "the "
        skewness = ", corrected for any skewness (Hall 1992)" if is_corrected else ""
        yield f"We will use {article}{test.procedure.title}{skewness}."
    if scenario.sampling:
        features = " and the ".join(scenario.sampling)
        yield f"Standard errors will be estimated by {LINEARISATION}, allowing for the {features}."
        if is_corrected:
            yield (
                "The test will be corrected for few clusters and uneven weights (Bell and "
                "McCaffrey 2002), and for skewness (Hall 1992)."
            )
    if test.method == "direct-gap":
        yield (
            "Everyone will also be asked the sensitive question directly, and we will test the "
            "difference between the item count estimate and the direct estimate."
        )
    if goal.formula.is_holm:
        yield "We will test every pair of populations, and adjust the p-values (Holm 1979)."
    sides = "" if goal.formula.is_homogeneity else "one-sided, " if test.side else "two-sided, "
    yield f"The test will be {sides}at a significance level of {goal.formula.alpha:g}."
