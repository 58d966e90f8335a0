"""The families of distributions that can be fitted to neutral answers. The core implements them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._base import core_arguments
from .._base.checks import choice
from .._base.core_arguments import AnswerModel
from .._base.errors import InputError
from .._base.labels import Labelled, for_each
from .._base.types import Floats
from .layout import Group, Layout, Limits, Question
from .neutral import BetaBinomial, Binomial, NegativeBinomial, Neutral, Poisson


class AnswerFamily(NamedTuple):
    title: str
    core: _core.Family
    neutral: Callable[[float, float, Any], Neutral]
    """Builds the neutral question from its mean, its dispersion and a list's length."""
    has_dispersion: bool
    is_list: bool = False

    def variance(self, mean: Floats, dispersion: Floats, list_length: Any) -> Floats:
        """The variance of the neutral answer, for arrays of fitted means and dispersions."""
        if not self.is_list:
            return mean + dispersion * mean * mean
        variance: Floats = mean * (1 - mean / list_length) * (1 + (list_length - 1) * dispersion)
        return variance


FAMILIES = {
    "poisson": AnswerFamily("Poisson", _core.Family.Poisson, lambda mean, *_: Poisson(mean), False),
    "negbin": AnswerFamily(
        "negative binomial",
        _core.Family.NegativeBinomial,
        lambda mean, dispersion, _: NegativeBinomial(mean, mean + dispersion * mean * mean),
        has_dispersion=True,
    ),
    "binomial": AnswerFamily(
        "binomial",
        _core.Family.Binomial,
        lambda mean, _, length: Binomial(length, mean / length),
        has_dispersion=False,
        is_list=True,
    ),
    "betabinomial": AnswerFamily(
        "beta-binomial",
        _core.Family.BetaBinomial,
        lambda mean, rho, length: BetaBinomial(length, mean / length, correlation=rho),
        has_dispersion=True,
        is_list=True,
    ),
}


type Families = Mapping[Any, str]
"""The name of the family of each `Question`."""
NO_FAMILIES: Families = Labelled(())


def candidate_families(limits: Limits) -> tuple[str, str]:
    """The two families for answers with these limits: without a dispersion, and with one."""
    return ("binomial", "betabinomial") if limits.list_length else ("poisson", "negbin")


def answer_model(family: str, limits: Limits) -> AnswerModel:
    if FAMILIES[family].is_list and limits.list_length is None:
        raise InputError(
            f"the {FAMILIES[family].title} family is only for lists, so give the number of "
            "neutral items as list_length= (--list-length). In a Design, use a list question such "
            "as Binomial(3, 0.5)"
        )
    return AnswerModel(FAMILIES[family].core, *limits)


def require_count_families(families: Families, method: str) -> None:
    """Refuses the families for lists, which the paper's methods do not support."""
    if any(FAMILIES[family].is_list for family in families.values()):
        raise InputError(f"{method} supports only the paper's families, 'poisson' and 'negbin'")


def require_family(family: object, needed_for: str) -> None:
    if family is None:
        raise InputError(
            f"{needed_for} needs a family for the neutral answer: 'poisson' or 'negbin' for a "
            "count, and 'binomial' or 'betabinomial' for a list. There is no default, because a "
            "wrong family gives a wrong estimate. Use diagnose to see which family fits"
        )


def as_families(layout: Layout, family: Any) -> Families:
    """Each question's family, from the user's one family for all populations or one for each."""
    families: dict[Question, str] = {}
    names = for_each("family", family, layout.populations)
    for population, name in zip(layout.populations, names, strict=True):
        choice("family", name, list(FAMILIES))
        if families.setdefault(layout.question_of(population), name) != name:
            raise InputError(f"the {layout.name} has one neutral question, so give one family")
    return Labelled(families.items())


def core_questions(
    layout: Layout, families: Families, groups: Sequence[Group]
) -> list[core_arguments.Question]:
    """The questions that these groups answer, for a likelihood with the tables in this order."""
    treated: dict[Question, list[int]] = {}
    controls: dict[Question, int] = {}
    for index, group in enumerate(groups):
        cell = layout.first_cell[group]
        if cell.is_treated:
            treated.setdefault(cell.question, []).append(index)
        else:
            controls[cell.question] = index
    return [
        core_arguments.Question(
            tables, controls.get(asked), answer_model(families[asked], layout.limits_of(asked))
        )
        for asked, tables in treated.items()
    ]


def family_titles(names: Iterable[str]) -> str:
    return " and ".join(FAMILIES[name].title for name in dict.fromkeys(names))
