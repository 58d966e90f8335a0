"""Which method works with which design and feature, and the sentence that says why not.

Every guard reads this table. So do `analyze` and the planning functions, to leave out what cannot
be done, and the table of methods in the manual is tested against it.
"""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from .._base.checks import listing
from .._base.errors import InputError
from .layout import Layout


class Features(NamedTuple):
    """What decides whether a method can be used on a survey, or on a design in the field."""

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
        """What the reasons have in braces."""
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
        f"{method} is not for the double design: it would take a respondent's two answers as "
        "independent, and its variance is wrong when they correlate. Use a method that needs no "
        "family, or take one question alone, as survey.question(1) does"
    )


def _cannot_honour_a_cap(method: str) -> str:
    return (
        f"{method} cannot honour top_code=. The default method can for one question and one item, "
        "where each population has a control group; so can bounds, and the likelihood"
    )


def _cannot_honour_sampling(method: str) -> str:
    return f"{method} cannot honour the {{sampling}}; use the default method{{or_regress}}"


def _needs_zero(method: str) -> str:
    return f"{method} needs counts that start at 0, but {{doubt_about_origin}}"


_ONE_ITEM_AT_A_TIME = {
    ITEMS: "the {subject} has the items {items}; choose one, as in {subject}.item({first_item})"
}
_TWO_POPULATIONS = {
    ONE_POPULATION: "there is only one population, so nothing to compare; use prevalence"
}
_A_CONTROL_GROUP = {
    NO_CONTROL: "the shared design without a control group estimates only differences; add a "
    "control group, or use fit, which rests wholly on its family"
}
_MOMENTS = {CAP_OUTSIDE_CLASSIC: _cannot_honour_a_cap("the moment estimate in the {design}")}
_LIKELIHOOD = _ONE_ITEM_AT_A_TIME | {
    DOUBLE: _not_for_the_double_design("maximum likelihood"),
    SAMPLING: _cannot_honour_sampling("maximum likelihood"),
    NO_ZERO: _needs_zero("maximum likelihood"),
}
_A_DIRECT_QUESTION = _ONE_ITEM_AT_A_TIME | {
    CAP: _cannot_honour_a_cap("a direct question, which is put to everyone,"),
    NO_DIRECT: "the survey has no direct question; name it with Survey.from_frame(..., direct=...)",
}
_GAP_IN_THE_CLASSIC_DESIGN = (
    "method='direct-gap' plans for one neutral question and a control group in each population, "
    "which the {design} does not have; use the classic design"
)
_REGRESSION = {
    ITEMS: "a regression is of one sensitive item, not of {items}; name one at a time, with "
    "control_value= for the control group"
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
            ONE_ITEM: "the survey has one sensitive item; name several with treated_value=[...]",
            CAP: _MOMENTS[CAP_OUTSIDE_CLASSIC],
        },
    ),
    "fit": Support("`fit`", _LIKELIHOOD),
    "em": Support('`algorithm="em"`', _LIKELIHOOD | {CAP: _cannot_honour_a_cap("EM")}),
    "bounds": Support(
        "`bounds`",
        {
            **_ONE_ITEM_AT_A_TIME,
            DOUBLE: "bounds are for one question; choose one, as in survey.question(1)",
            NO_LAST_ANSWER: "bounds need to know where the answers end; build the survey with "
            "list_length= or top_code= (--list-length, --top-code)",
            **_A_CONTROL_GROUP,
            NO_ZERO: _needs_zero("bounds"),
        },
    ),
    "direct_gap": Support("`direct_gap`", _A_DIRECT_QUESTION | _A_CONTROL_GROUP),
    "combined": Support(
        "`combined`",
        {
            **_A_DIRECT_QUESTION,
            SHARED_CONTROL: "the combined estimate needs each population's own control group, "
            "since those who say no may have another neutral mean in each; leave out shared=",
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
            NO_DIRECT: "method='direct-gap' needs the share of yeses who deny it when asked "
            "directly; give it as Fieldwork(direct_liars=...) (--direct-liars)",
            CAP: _A_DIRECT_QUESTION[CAP],
            DOUBLE: _GAP_IN_THE_CLASSIC_DESIGN,
            SHARED_CONTROL: _GAP_IN_THE_CLASSIC_DESIGN,
        },
    ),
    "one item": Support("Planning for one item, such as `compare_designs`", _ONE_ITEM_AT_A_TIME),
}
