"""Which methods work with which designs and features, and the error message if one does not.

Every check of a method reads this table. `analyze` and the planning functions also read it, to
leave out what cannot be done. The manual's table of methods is tested against it.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from .._base.checks import listing
from .._base.errors import InputError
from .layout import Layout


class Features(NamedTuple):
    """The facts about a survey or a planned design that decide which methods can be used."""

    layout: Layout
    subject: Literal["survey", "design"]
    sampling: tuple[str, ...] = ()
    """The parts of a sampling design that it has, such as weights and clusters."""
    has_direct: bool = False
    doubt_about_origin: str = ""
    """Why the counts seem not to start at zero, if they do not."""

    def why_not(self, method: str) -> str | None:
        """The reason why the method cannot be used, or None if it can."""
        for obstacle, reason in SUPPORT[method].refusals.items():
            if obstacle.applies(self):
                return reason.format(**self._words())
        return None

    def supports(self, method: str) -> bool:
        return self.why_not(method) is None

    def require(self, method: str) -> None:
        if reason := self.why_not(method):
            raise InputError(reason)

    def _words(self) -> dict[str, str]:
        """The values of the placeholders in the reasons."""
        is_survey = self.subject == "survey"
        return {
            "subject": self.subject,
            "design": self.layout.name,
            "items": listing(self.layout.items),
            "first_item": listing(self.layout.items[:1]),
            "sampling": f"{'survey' if is_survey else 'fieldwork'}'s {' and '.join(self.sampling)}",
            "doubt_about_origin": self.doubt_about_origin,
            "or_regress": ", or regress with model='ml'" if is_survey else "",
        }


class Obstacle(NamedTuple):
    """A feature that some methods cannot deal with."""

    description: str
    applies: Callable[[Features], bool]


ITEMS = Obstacle("several items at once", lambda has: bool(has.layout.items))
ONE_ITEM = Obstacle("a single item", lambda has: not has.layout.items)
ONE_POPULATION = Obstacle("a single population", lambda has: len(has.layout.populations) < 2)
DOUBLE = Obstacle("the double design", lambda has: has.layout.is_double)
NO_CONTROL = Obstacle("no control group", lambda has: not has.layout.has_control)
SHARED_CONTROL = Obstacle("the shared design", lambda has: has.layout.shares_control)
CAP = Obstacle("a cap", lambda has: has.layout.is_capped)
CAP_OUTSIDE_CLASSIC = Obstacle(
    "a cap in the shared or the double design",
    lambda has: has.layout.is_capped and (has.layout.is_double or has.layout.shares_control),
)
NO_LAST_ANSWER = Obstacle(
    "answers with neither a list's length nor a cap",
    lambda has: not all(any(has.layout.limits_of(asked)) for asked in has.layout.questions),
)
SAMPLING = Obstacle("a sampling design", lambda has: bool(has.sampling))
NO_ZERO = Obstacle("counts that seem to start at 1", lambda has: bool(has.doubt_about_origin))
NO_DIRECT = Obstacle("no direct question", lambda has: not has.has_direct)


def _not_for_the_double_design(method: str) -> str:
    return (
        f"{method} is not for the double design. It would treat a respondent's two answers as "
        "independent, so its variance would be wrong if they are correlated. Use a method that "
        "needs no family, or analyse one question alone, as in survey.question(1)"
    )


def _cannot_honour_a_cap(method: str) -> str:
    return (
        f"{method} cannot honour top_code=. The default method supports a cap if there is one "
        "neutral question, one sensitive item and a control group in each population. The bounds "
        "and the likelihood methods also support a cap"
    )


def _cannot_honour_sampling(method: str) -> str:
    return f"{method} cannot honour the {{sampling}}. Use the default method{{or_regress}}"


def _needs_zero(method: str) -> str:
    return f"{method} needs counts that start at 0, but {{doubt_about_origin}}"


_ONE_ITEM_AT_A_TIME = {
    ITEMS: "the {subject} has the items {items}, so choose one, as in {subject}.item({first_item})"
}
_TWO_POPULATIONS = {
    ONE_POPULATION: (
        "there is only one population, so there is nothing to compare. Use prevalence to estimate "
        "its prevalence"
    )
}
_A_CONTROL_GROUP = {
    NO_CONTROL: (
        "the shared design without a control group estimates only differences. To estimate a "
        "prevalence, add a control group, or use fit, whose estimate depends entirely on the "
        "assumed family"
    )
}
_MOMENTS = {CAP_OUTSIDE_CLASSIC: _cannot_honour_a_cap("the moment estimate in the {design}")}
_LIKELIHOOD = _ONE_ITEM_AT_A_TIME | {
    DOUBLE: _not_for_the_double_design("maximum likelihood"),
    SAMPLING: _cannot_honour_sampling("maximum likelihood"),
    NO_ZERO: _needs_zero("maximum likelihood"),
}
_A_DIRECT_QUESTION = _ONE_ITEM_AT_A_TIME | {
    CAP: _cannot_honour_a_cap("a comparison with a direct question"),
    NO_DIRECT: (
        "the survey has no direct question. Name its column with Survey.from_frame(..., direct=...)"
    ),
}
_GAP_IN_THE_CLASSIC_DESIGN = (
    "method='direct-gap' needs one neutral question and a control group in each population, which "
    "the {design} does not have. Use the classic design"
)
_REGRESSION = {
    ITEMS: (
        "a regression models one sensitive item, but {items} were given. Name one item at a time "
        "in treated_value=, and the control group in control_value="
    )
}


class Support(NamedTuple):
    call: str
    """How the manual's table names the method."""
    refusals: Mapping[Obstacle, str]
    """The reason to give for each obstacle. The first that applies is given."""


SUPPORT = {
    "prevalence": Support("`prevalence`", _A_CONTROL_GROUP | _MOMENTS),
    "compare": Support("`compare` and `pairwise`", _ONE_ITEM_AT_A_TIME | _TWO_POPULATIONS),
    "corrected": Support('`method="corrected"`', _MOMENTS),
    "t": Support('`method="t"`', _MOMENTS),
    "restricted": Support(
        '`method="restricted"`',
        {
            DOUBLE: _not_for_the_double_design("method='restricted'"),
            **_TWO_POPULATIONS,
            CAP: _cannot_honour_a_cap("the restricted test"),
            SAMPLING: _cannot_honour_sampling("method='restricted'"),
            NO_ZERO: _needs_zero("the restricted test"),
        },
    ),
    "likelihood-ratio": Support(
        '`method="likelihood-ratio"`',
        {
            DOUBLE: _not_for_the_double_design("method='likelihood-ratio'"),
            SAMPLING: _cannot_honour_sampling("method='likelihood-ratio'"),
            NO_ZERO: _LIKELIHOOD[NO_ZERO],
        },
    ),
    "homogeneity": Support("`homogeneity`", _ONE_ITEM_AT_A_TIME | _TWO_POPULATIONS | _MOMENTS),
    "compare_items": Support(
        "`compare_items`",
        {
            ONE_ITEM: (
                "the survey has one sensitive item. To compare items, name several with "
                "treated_value=[...]"
            ),
            CAP: _MOMENTS[CAP_OUTSIDE_CLASSIC],
        },
    ),
    "fit": Support("`fit`", _LIKELIHOOD),
    "em": Support('`algorithm="em"`', _LIKELIHOOD | {CAP: _cannot_honour_a_cap("EM")}),
    "bounds": Support(
        "`bounds`",
        {
            **_ONE_ITEM_AT_A_TIME,
            DOUBLE: "bounds are computed for one question, so choose one, as in survey.question(1)",
            NO_LAST_ANSWER: (
                "bounds need the largest possible answer. Build the survey with list_length= or "
                "top_code= (--list-length, --top-code)"
            ),
            **_A_CONTROL_GROUP,
            NO_ZERO: _needs_zero("bounds"),
        },
    ),
    "direct_gap": Support("`direct_gap`", _A_DIRECT_QUESTION | _A_CONTROL_GROUP),
    "combined": Support(
        "`combined`",
        {
            **_A_DIRECT_QUESTION,
            SHARED_CONTROL: (
                "the combined estimate needs each population's own control group, because the "
                "neutral mean of those who say no to the direct question may differ between "
                "populations. Leave out shared="
            ),
        },
    ),
    "linear": Support("`regress`", _REGRESSION | {CAP: _cannot_honour_a_cap("model='linear'")}),
    "logistic": Support(
        '`regress(model="logistic")`',
        _REGRESSION
        | {CAP: _cannot_honour_a_cap("model='logistic'"), NO_ZERO: _needs_zero("model='logistic'")},
    ),
    "ml": Support(
        '`regress(model="ml")`',
        _REGRESSION | {DOUBLE: _LIKELIHOOD[DOUBLE], NO_ZERO: _LIKELIHOOD[NO_ZERO]},
    ),
    "pairwise": Support('Planning with `method="pairwise"`', _TWO_POPULATIONS | _MOMENTS),
    "direct-gap": Support(
        'Planning with `method="direct-gap"`',
        {
            NO_DIRECT: (
                "method='direct-gap' needs the share of people with the sensitive trait who deny "
                "it when asked directly. Give it as Fieldwork(direct_liars=...) (--direct-liars)"
            ),
            CAP: _A_DIRECT_QUESTION[CAP],
            DOUBLE: _GAP_IN_THE_CLASSIC_DESIGN,
            SHARED_CONTROL: _GAP_IN_THE_CLASSIC_DESIGN,
        },
    ),
    "one item": Support("Planning for one item, such as `compare_designs`", _ONE_ITEM_AT_A_TIME),
}
