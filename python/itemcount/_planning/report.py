"""The methods paragraph of a plan's report."""

from collections.abc import Iterator, Sequence

from .._base.labels import display_name
from .._base.types import Label
from .._core import __version__
from .._design.design import InField
from .._design.fieldwork import Setting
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


def tested(goal: Goal) -> str:
    """What the power is for."""
    population, baseline = goal.formula.test.layout.labels(goal.formula.test.quantity)
    if goal.formula.of_all:
        return "that the prevalences differ"
    if baseline is None:
        return "that the prevalence is above zero"
    return f"the difference between {display_name(population)} and {display_name(baseline)}"


def _assumptions(field: InField) -> Iterator[str]:
    design, labels = field.design, field.layout.populations
    for own in field.each_item:
        values = [design._prevalence[group] for group in own.groups[: len(labels)]]
        item = "" if own.item is None else f" for {own.item}"
        yield f"a prevalence{item} of {_each(labels, values)}"
    for index in range(1 + field.layout.is_paired):
        asked = [questions_of(own)[index] for own in design.neutral.values()]
        which = "a second" if index else "a"
        yield f"{which} neutral answer with a mean of {_each(labels, [q.mean for q in asked])}"
        yield f"a variance in it of {_each(labels, [q.variance for q in asked])}"
    if field.layout.is_paired:
        correlations = [pair.correlation for pair in design.neutral.values()]
        yield f"a correlation between the two of {_each(labels, correlations)}"
    for name, words in _ASSUMED.items():
        values = [getattr(setting, name) for setting in field.settings]
        if set(values) != {Setting._field_defaults[name]}:
            yield words.format(_each(labels, values))
    if any(setting.randomise == "clusters" for setting in field.settings):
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


def methods(
    goal: Goal, n_total: int, power: float, *, by_simulation: bool, design_effect: float
) -> Iterator[str]:
    design, formula = goal.field.design, goal.formula
    yield (
        f"We planned an item count survey (Tian et al. 2017) in the {design._layout.name} "
        f"({'Glynn 2013' if design._layout.is_paired else 'Kowalczyk and Wieczorkowski'})."
    )
    *others, last = _assumptions(goal.field)
    yield f"We assumed {'; '.join(others)}; and {last}."
    if round(design_effect, 2) != 1:
        yield f"The design effect (Kish 1965) is {design_effect:.2f}."
    how = "by simulation" if by_simulation else "from the test's large-sample distribution"
    test = formula.test.procedure.title
    yield (
        f"With {n_total:,} people approached, {'' if test[0].isupper() else 'the '}{test}, "
        f"{'one-sided' if formula.test.side else 'two-sided'} at a level of {formula.alpha:g}, has "
        f"a power of {power:.2f} to detect {tested(goal)}, found {how}."
    )
    if goal.assurance is not None:
        yield (
            "The neutral question's variance came from a pilot, and the sample was sized to meet "
            f"its targets with probability {goal.assurance:g}, given that pilot's sampling error."
        )
    yield f"Computations were made with itemcount {__version__}."
