"""The families of neutral answers that can be fitted. Each one's model is a file of the core."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._base.checks import choice
from .._base.core_arguments import AnswerModel, Question
from .._base.errors import InputError
from .._base.labels import for_each
from .layout import Layout
from .limits import Limits
from .lists import BetaBinomial, Binomial
from .neutral import NegativeBinomial, Neutral, Poisson


class AnswerFamily(NamedTuple):
    title: str
    core: _core.Family
    neutral: Callable[[float, float, Any], Neutral]
    """The question that has a given mean and dispersion, and a list's length."""
    dispersed: bool
    is_list: bool = False


FAMILIES = {
    "poisson": AnswerFamily("Poisson", _core.Family.Poisson, lambda mean, *_: Poisson(mean), False),
    "negbin": AnswerFamily(
        "negative binomial",
        _core.Family.NegativeBinomial,
        lambda mean, dispersion, _: NegativeBinomial(mean, mean + dispersion * mean * mean),
        dispersed=True,
    ),
    "binomial": AnswerFamily(
        "binomial",
        _core.Family.Binomial,
        lambda mean, _, length: Binomial(length, mean / length),
        dispersed=False,
        is_list=True,
    ),
    "betabinomial": AnswerFamily(
        "beta-binomial",
        _core.Family.BetaBinomial,
        lambda mean, rho, length: BetaBinomial(length, mean / length, correlation=rho),
        dispersed=True,
        is_list=True,
    ),
}


def candidates(limits: Limits) -> tuple[str, str]:
    """The families for such answers: that without a dispersion, and that with one."""
    return ("binomial", "betabinomial") if limits.list_length else ("poisson", "negbin")


def form(family: str, limits: Limits) -> AnswerModel:
    if FAMILIES[family].is_list and limits.list_length is None:
        raise InputError(
            f"the {FAMILIES[family].title} family is for lists; give the number of neutral items "
            "as list_length= (--list-length), or in a design a question such as Binomial(3, 0.5)"
        )
    return AnswerModel(FAMILIES[family].core, *limits)


def require_open(layout: Layout, families: Sequence[str], method: str) -> None:
    """For the paper's own methods."""
    layout.require_uncapped(method)
    if any(FAMILIES[family].is_list for family in families):
        raise InputError(f"{method} is for the paper's families, 'poisson' and 'negbin'")


def require_family(family: object, needed_for: str) -> None:
    if family is None:
        raise InputError(
            f"{needed_for} needs a family, 'poisson' or 'negbin', or for a list 'binomial' or "
            "'betabinomial'. There is no default, because the wrong family gives a wrong answer; "
            "diagnose shows which one fits"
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
    return Question(
        layout.treated[index], layout.controls.get(index), form(family, layout.limits_of(index))
    )


def questions(layout: Layout, families: Sequence[str]) -> list[Question]:
    return [question(layout, index, family) for index, family in enumerate(families)]


def phrase(families: Sequence[str]) -> str:
    return " and ".join(FAMILIES[family].title for family in dict.fromkeys(families))
