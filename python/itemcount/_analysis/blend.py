"""A prevalence in the double design, and what each question contributes to it."""

from collections.abc import Mapping
from typing import Any

from .._base.core_arguments import Quantity
from .._base.errors import InputError
from .._base.types import Label
from .._output.result import Summary, frozen
from .._output.table import Table
from .._survey.survey import Survey
from .estimate import Estimate, by_moments
from .methods import Test


@frozen
class BlendedEstimate(Estimate):
    """The two questions' estimates, averaged with the weights that give the least variance.

    Attributes
    ----------
    questions
        Each question's own estimate; None if its answers do not vary.
    weight
        That of the first question. The second has the rest.
    gain
        How many times the respondents the better question would need, if it were asked alone.
    disagreement
        The first question's estimate less the second's, and the test that they agree.
    average
        Their simple average, which much of the literature reports.
    """

    questions: tuple[Estimate | None, ...] = ()
    weight: float = 0.5
    gain: float | None = None
    disagreement: Estimate | None = None
    average: Estimate | None = None

    def _record(self) -> dict[str, Any]:
        agree = self.disagreement and self.disagreement.pvalue
        return super()._record() | {
            "weight": self.weight,
            "gain": self.gain,
            "agreement_pvalue": agree,
        }


def blended(survey: Survey, test: Test, found: Estimate) -> BlendedEstimate:
    def at_level(each: Estimate | None) -> Estimate | None:
        return each and each._at(found.confidence_level)

    population = test.quantity.population
    questions = tuple(_alone(part, test.method, population) for part in survey._parts.values())
    least = min(0.0 if each is None else each.standard_error for each in questions)
    return BlendedEstimate(
        **vars(found),
        questions=tuple(map(at_level, questions)),
        weight=survey._blends[population]["weight"],
        gain=(least / found.standard_error) ** 2 if least else None,
        disagreement=at_level(disagreement(survey, population)),
        average=at_level(_combination(survey, population, (0.5, -0.5))),
    )


def _alone(part: Survey, method: str, population: int) -> Estimate | None:
    try:
        return by_moments(part, Test(part._layout, method, Quantity(population)).by_moments)
    except InputError:
        return None


def disagreement(survey: Survey, population: int) -> Estimate | None:
    return _combination(survey, population, (1, 1))


def _combination(
    survey: Survey, population: int, coefficients: tuple[float, float]
) -> Estimate | None:
    """None if that combination of the two answers does not vary."""
    try:
        return Estimate._of(survey._variance.of_pairs(population, coefficients))
    except InputError:
        return None


def by_question(estimates: Mapping[Label, Estimate]) -> Summary:
    """Nothing, unless the estimates are blends."""
    rows = []
    for label, found in estimates.items():
        if isinstance(found, BlendedEstimate):
            own = [
                number
                for each in found.questions
                for number in ((each.estimate, each.standard_error) if each else (None, None))
            ]
            agree = found.disagreement and found.disagreement.pvalue
            rows.append((label, *own, found.weight, found.gain, agree))
    if not rows:
        return []
    own_columns = ("question 1", "error 1", "question 2", "error 2")
    return [
        "Each question alone, with its standard error; the first's weight; the gain over the "
        "better one; and the test that they agree:",
        Table(("population", *own_columns, "weight", "gain", "p-value"), rows),
    ]
