"""The methods paragraph of a plan's report."""

from collections.abc import Iterator, Sequence
from typing import Any

from .._base.labels import display_name
from .._base.types import Label
from .._core import __version__
from .._design.fieldwork import PopulationFieldwork
from .._design.scenario import Scenario
from .._model.paired import questions_of
from .goal import Goal

_ASSUMED = {
    "cluster_size": "a cluster size of {}",
    "icc": "an intraclass correlation in the sensitive answer of {}",
    "neutral_icc": "an intraclass correlation in the neutral answer of {}",
    "weight_cv": "a coefficient of variation in the weights of {}",
    "response_rate": "a response rate of {}",
    "liars": "a share of true yeses withheld of {}",
    "inattentive": "a share answering at random of {}",
    "correlation": "a correlation between the neutral and the sensitive answer of {}",
    "top_code": "a cap on the answers of {}",
}


def what_is_tested(goal: Goal) -> str:
    """What the power is for."""
    population, baseline = goal.formula.test.quantity[:2]
    if goal.formula.is_homogeneity:
        return "that the prevalences differ"
    if baseline is None:
        return "that the prevalence is above zero"
    return f"the difference between {display_name(population)} and {display_name(baseline)}"


def _assumptions(scenario: Scenario) -> Iterator[str]:
    labels = scenario.layout.populations
    for one in scenario.each_item:
        item = "" if one.item is None else f" for {one.item}"
        yield f"a prevalence{item} of {_each(labels, list(map(one.prevalence, labels)))}"
    neutrals: list[Any] = list(map(scenario.neutral, labels))
    for which, *asked in zip(("a", "a second"), *map(questions_of, neutrals), strict=False):
        yield f"{which} neutral answer with a mean of {_each(labels, [q.mean for q in asked])}"
        yield f"a variance in it of {_each(labels, [q.variance for q in asked])}"
    if scenario.layout.is_double:
        correlations = [pair.correlation for pair in neutrals]
        yield f"a correlation between the two of {_each(labels, correlations)}"
    for name, words in _ASSUMED.items():
        values = [getattr(fieldwork, name) for fieldwork in scenario.fieldwork.values()]
        if set(values) != {PopulationFieldwork._field_defaults[name]}:
            yield words.format(_each(labels, values))
    if any(fieldwork.randomise == "clusters" for fieldwork in scenario.fieldwork.values()):
        yield "clusters assigned whole to the groups"


def _each(labels: Sequence[Label], values: Sequence[float | None]) -> str:
    """Many populations get the range of their values."""
    texts = ["none" if value is None else f"{value:.4g}" for value in values]
    if len(set(texts)) == 1:
        return texts[0]
    if len(labels) > 3:
        given = [value for value in values if value is not None]
        return f"{min(given):.4g} to {max(given):.4g}, by population"
    return " and ".join(
        f"{text} in {display_name(label)}" for text, label in zip(texts, labels, strict=True)
    )


def methods_sentences(
    goal: Goal, n_total: int, power: float, *, by_simulation: bool, design_effect: float
) -> Iterator[str]:
    layout, formula = goal.scenario.layout, goal.formula
    yield (
        f"We planned an item count survey (Tian et al. 2017) in the {layout.name} "
        f"({'Glynn 2013' if layout.is_double else 'Kowalczyk and Wieczorkowski'})."
    )
    *others, last = _assumptions(goal.scenario)
    yield f"We assumed {'; '.join(others)}; and {last}."
    if round(design_effect, 2) != 1:
        yield f"The design effect (Kish 1965) is {design_effect:.2f}."
    how = "by simulation" if by_simulation else "from the test's large-sample distribution"
    test = formula.test.procedure.title
    yield (
        f"With {n_total:,} people approached, {'' if test[0].isupper() else 'the '}{test}, "
        f"{'one-sided' if formula.test.side else 'two-sided'} at a level of {formula.alpha:g}, has "
        f"a power of {power:.2f} to detect {what_is_tested(goal)}, found {how}."
    )
    if goal.assurance is not None:
        yield (
            "The neutral question's variance came from a pilot, and the sample was sized to meet "
            f"its targets with probability {goal.assurance:g}, given that pilot's sampling error."
        )
    yield f"Computations were made with itemcount {__version__}."
