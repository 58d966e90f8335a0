"""The table of methods, and `Test`, which is a method with its options checked.

Analysis, simulation and planning all take their tests from here.
"""

import itertools
import math
from typing import Any, NamedTuple

from .._base.checks import choice
from .._base.choices import ESTIMATORS, Alternative, Estimator
from .._base.errors import InputError
from .._base.labels import matching_label
from .._base.types import Label
from .._core import NeutralEstimator, Statistic
from .._model.families import (
    FAMILIES,
    NO_FAMILIES,
    Families,
    as_families,
    family_titles,
    require_count_families,
    require_family,
)
from .._model.layout import Layout, Quantity
from .._model.neutral import NEUTRAL_ESTIMATORS
from .._model.support import Features
from .._survey.data import SurveyData
from .estimate import SIDES, Estimate, estimate_from, side_of


class Procedure(NamedTuple):
    """The test that a method leads to in a given design."""

    title: str
    statistic: Statistic | None = None
    """None if the procedure is not a test of one contrast of means."""
    needs_family: bool = False
    uses_t: bool = False
    """Whether the statistic is referred to Student's distribution."""


WELCH = Procedure("Welch's t test", Statistic.Welch, uses_t=True)
CORRECTED = Procedure("Welch's t test", Statistic.Corrected, uses_t=True)
STUDENT = Procedure("Student's t test", Statistic.Student, uses_t=True)
RESTRICTED = Procedure("restricted test", Statistic.RestrictedClassic, needs_family=True)
RESTRICTED_SHARED = Procedure("restricted test (7)", Statistic.RestrictedShared)
LIKELIHOOD_RATIO = Procedure("likelihood-ratio test", needs_family=True)
HOMOGENEITY = Procedure("Alexander and Govern's test")


class Procedures(NamedTuple):
    separate: Procedure
    """For populations with their own neutral questions, and for a single prevalence."""
    shared: Procedure
    """For a difference from which the neutral mean cancels."""
    takes_family: bool = False


METHODS = {
    "corrected": Procedures(CORRECTED, CORRECTED),
    "t": Procedures(WELCH, STUDENT),
    "restricted": Procedures(RESTRICTED, RESTRICTED_SHARED, takes_family=True),
    "likelihood-ratio": Procedures(LIKELIHOOD_RATIO, LIKELIHOOD_RATIO, takes_family=True),
    "homogeneity": Procedures(HOMOGENEITY, HOMOGENEITY),
    "pairwise": Procedures(CORRECTED, CORRECTED),
    "direct-gap": Procedures(CORRECTED, CORRECTED),
}
_OF_ALL_POPULATIONS = {"homogeneity": "homogeneity", "pairwise": "all pairs"}
MAX_PLANNED_PAIRWISE = 25
RESTRICTED_IS_UNDEFINED = (
    "the restricted test is undefined for these answers: its variance is not positive, because an "
    "estimated prevalence lies far outside 0 to 1; use the default method"
)


class Test(NamedTuple):
    """A method applied to a quantity of a design with one sensitive item."""

    layout: Layout
    method: str
    quantity: Quantity
    alternative: Alternative = "two-sided"
    families: Families = NO_FAMILIES
    """The families that the user named. It is empty if none was named."""
    estimator: Estimator = "moments"
    several: tuple[Quantity, ...] = ()
    """All the quantities, if the method tests more than one. The first is the `quantity`."""

    @classmethod
    def from_options(
        cls,
        features: Features,
        method: str,
        *,
        population: Label = None,
        baseline: Label = None,
        alternative: Alternative = "two-sided",
        family: Any = None,
        estimator: Estimator = "moments",
    ) -> Test:
        """Checks a user's options. The caller has checked that it offers the `method`."""
        layout, is_one_sided = features.layout, side_of(alternative) != 0
        names_a_pair = population is not None or baseline is not None
        if method in _OF_ALL_POPULATIONS and (is_one_sided or names_a_pair):
            name = _OF_ALL_POPULATIONS[method]
            raise InputError(f"the test of {name} takes no alternative, population or baseline")
        features.require(method)
        if family is not None and not METHODS[method].takes_family:
            raise InputError(
                f"method={method!r} assumes no family; leave out family, or choose "
                "method='restricted' or method='likelihood-ratio'"
            )
        families = NO_FAMILIES if family is None else as_families(layout, family)
        if method == "restricted":
            require_count_families(families, "the restricted test")
        quantities = _quantities(layout, method, population, baseline)
        estimator = choice("estimator", estimator, ESTIMATORS)
        several = tuple(quantities) if len(quantities) > 1 else ()
        test = cls(layout, method, quantities[0], alternative, families, estimator, several)
        if estimator != "moments" and test.procedure is not RESTRICTED:
            raise InputError(
                f"estimator={estimator!r} applies only to the restricted test in the classic "
                "design; leave out estimator, or choose method='restricted' in that design"
            )
        return test

    @property
    def quantities(self) -> tuple[Quantity, ...]:
        return self.several or (self.quantity,)

    def of(self, quantity: Quantity) -> Test:
        """The same test, applied to one of its quantities only."""
        return self._replace(quantity=quantity, several=())

    @property
    def procedure(self) -> Procedure:
        separate, shared, _ = METHODS[self.method]
        return shared if self.layout.neutral_mean_cancels(self.quantity) else separate

    @property
    def side(self) -> int:
        return SIDES[self.alternative]

    @property
    def assumed_families(self) -> dict[Label, str]:
        """The families that the test rests on, by population."""
        if not self.procedure.needs_family:
            return {}
        require_family(self.families or None, f"method={self.method!r}")
        question_of = self.layout.question_of
        return {label: self.families[question_of(label)] for label in self.quantity.populations}

    @property
    def statistic(self) -> Statistic:
        statistic = self.procedure.statistic
        assert statistic is not None
        return statistic

    @property
    def neutral_estimators(self) -> list[NeutralEstimator]:
        """How the restricted test estimates each population's neutral variance."""
        return [
            NEUTRAL_ESTIMATORS[self.estimator]
            if FAMILIES[name].has_dispersion
            else NeutralEstimator.Poisson
            for name in self.assumed_families.values()
        ]

    def title(self, *, skewed: bool, technique: str | None = None) -> str:
        """The test's name, in words. Under a sampling design, name the variance `technique`."""
        procedure, title = self.procedure, self.procedure.title
        if technique and procedure.uses_t:
            corrected = ", corrected for the design" if procedure is CORRECTED else ""
            return f"t test with standard errors by {technique}{corrected}"
        families = list(reversed(self.assumed_families.values()))  # The baseline's comes first.
        if procedure is RESTRICTED:
            title += " (15)" if "negbin" in families else " (2)"
        if families:
            title += f", {family_titles(families)}"
        return f"{title}, corrected for skewness" if skewed and procedure is CORRECTED else title


def _quantities(layout: Layout, method: str, population: Label, baseline: Label) -> list[Quantity]:
    """What a method tests: every pair, each population's direct gap, or else one quantity."""
    labels = layout.populations
    if method == "pairwise":
        if len(labels) > MAX_PLANNED_PAIRWISE:
            raise InputError(
                f"method='pairwise' takes at most {MAX_PLANNED_PAIRWISE} populations, not "
                f"{len(labels):,}; use method='homogeneity'"
            )
        return [Quantity(second, first) for first, second in itertools.combinations(labels, 2)]
    if method != "direct-gap":
        return [layout.quantity(population, baseline)]
    if baseline is not None:
        raise InputError("the direct gap is tested within one population; leave out baseline")
    named = labels if population is None else [matching_label("population", population, labels)]
    return list(map(Quantity, named))


def by_moments(data: SurveyData, test: Test, level: float = 0.95) -> Estimate:
    """A prevalence or a difference, from the groups' means."""
    sample, contrast = data.sample, data.layout.contrast(test.quantity)
    inference = sample.infer(sample.contrast(contrast), test.statistic, test.neutral_estimators)
    if (
        math.isnan(inference["statistic"])
        and test.procedure is RESTRICTED
        and any(data.counts(group).variance > 0 for group in contrast)
    ):
        raise InputError(RESTRICTED_IS_UNDEFINED)
    return estimate_from(inference, level)


def by_moments_if_any(
    data: SurveyData, quantity: Quantity, method: str, level: float = 0.95
) -> Estimate | None:
    """The moment estimate, or None if the design has none or the answers do not vary."""
    try:
        data.features.require(method)
        return by_moments(data, Test(data.layout, method, quantity), level)
    except InputError:
        return None


def statistic_of(method: str) -> Statistic:
    """The statistic of `"corrected"` or `"t"`, for an estimate that is not a plain difference."""
    statistic = METHODS[method].separate.statistic
    assert statistic is not None
    return statistic
