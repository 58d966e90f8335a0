"""The families of neutral answers that can be fitted. Each one's model is a file of the core."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._checks import choice
from .._errors import InputError
from .._labels import for_each
from .._structs import Question
from .layout import Layout
from .neutral import NegativeBinomial, Neutral, Poisson


class AnswerFamily(NamedTuple):
    title: str
    core: _core.Family
    neutral: Callable[[float, float], Neutral]
    """The question that has a given mean and dispersion."""
    dispersed: bool


FAMILIES = {
    "poisson": AnswerFamily("Poisson", _core.Family.Poisson, lambda mean, _: Poisson(mean), False),
    "negbin": AnswerFamily(
        "negative binomial",
        _core.Family.NegativeBinomial,
        lambda mean, dispersion: NegativeBinomial(mean, mean + dispersion * mean * mean),
        True,
    ),
}


def require_family(family: object, needed_for: str) -> None:
    if family is None:
        raise InputError(
            f"{needed_for} needs a family, {' or '.join(map(repr, FAMILIES))}. There is no "
            "default, because the wrong family gives a wrong answer; diagnose shows which one fits"
        )


def by_question(layout: Layout, family: Any) -> tuple[str, ...]:
    """Each question's family, from one for all or one for each population."""
    families: dict[int, str] = {}
    for population, given in enumerate(for_each("family", family, layout.populations)):
        name = choice("family", given, list(FAMILIES))
        if families.setdefault(layout.question(population), name) != name:
            raise InputError(f"the {layout.name} has one neutral question; give one family")
    return tuple(families.values())


def question(layout: Layout, index: int, family: str) -> Question:
    """One of the layout's questions, as a likelihood sees it."""
    return Question(layout.treated[index], layout.controls.get(index), FAMILIES[family].core)


def questions(layout: Layout, families: Sequence[str]) -> list[Question]:
    return [question(layout, index, family) for index, family in enumerate(families)]


def phrase(families: Sequence[str]) -> str:
    return " and ".join(FAMILIES[family].title for family in dict.fromkeys(families))
