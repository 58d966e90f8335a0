"""The methods paragraph of a plan's report."""

from collections.abc import Iterator

from .._core import __version__
from .._labels import spoken
from .._model.fieldwork import Setting
from .goal import Goal

_ASSUMED = {
    "cluster_size": "clusters of {} people approached",
    "icc": "an intraclass correlation of {:g} in the sensitive answer",
    "neutral_icc": "an intraclass correlation of {:g} in the neutral answer",
    "randomise": "whole {} assigned to the groups",
    "weight_cv": "weights with a coefficient of variation of {:g}",
    "response_rate": "a response rate of {:.4g}",
    "liars": "a share of {:g} of the true yeses withheld",
    "inattentive": "a share of {:g} answering at random",
    "correlation": "a correlation of {:g} between the neutral and the sensitive answer",
    "top_code": "answers capped at {}",
}


def methods(
    goal: Goal, n_total: int, power: float, *, by_simulation: bool, design_effect: float
) -> Iterator[str]:
    design, formula = goal.field.design, goal.formula
    yield (
        f"We planned an item count survey (Tian et al. 2017) in the {design._layout.name} "
        f"({'Glynn 2013' if design._layout.is_paired else 'Kowalczyk and Wieczorkowski'})."
    )
    for index, label in enumerate(design.populations):
        values = [own.design._prevalence[own.groups[index]] for own in goal.field.each_item]
        prevalence = " and ".join(f"{value:g}" for value in values)
        variance = design._cumulants([index])[0][0]
        assumed = [
            f"a prevalence of {prevalence}",
            f"a variance of {variance:.3g} in a treated respondent's answer",
        ]
        assumed += [
            _ASSUMED[name].format(value)
            for name, value in goal.field.settings[index]._asdict().items()
            if value != Setting._field_defaults[name]
        ]
        yield f"In {spoken(label)} we assumed {', '.join(assumed[:-1])} and {assumed[-1]}."
    if round(design_effect, 2) != 1:
        yield f"The design effect (Kish 1965) is {design_effect:.2f}."
    how = "by simulation" if by_simulation else "from the test's large-sample distribution"
    test = formula.test.procedure.title
    yield (
        f"With {n_total:,} people approached, {'' if test[0].isupper() else 'the '}{test}, "
        f"{'one-sided' if formula.test.side else 'two-sided'} at a level of {formula.alpha:g}, has "
        f"a power of {power:.2f}, found {how}."
    )
    if goal.assurance is not None:
        yield (
            "The neutral question's variance came from a pilot, and the sample was sized to meet "
            f"its targets with probability {goal.assurance:g}, given that pilot's sampling error."
        )
    yield f"Computations were made with itemcount {__version__}."
