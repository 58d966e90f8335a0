"""The table of methods, and a test whose options are checked.

Analysis, simulation and planning all take their tests from here.
"""

from typing import Any, NamedTuple

from .._base.checks import choice
from .._base.choices import ESTIMATORS, Alternative, Estimator
from .._base.core_arguments import HomogeneityTest, MomentTest, Quantity
from .._base.errors import InputError
from .._base.types import Label
from .._core import NeutralEstimator, Statistic
from .._model import families
from .._model.layout import Layout
from .._model.neutral import NEUTRAL_ESTIMATORS
from .estimate import side_of


class Procedure(NamedTuple):
    """What a method comes to for a given contrast."""

    title: str
    statistic: Statistic | None = None
    """None if it is not a test of one contrast of means."""
    needs_family: bool = False
    uses_t: bool = False
    """Whether it is referred to Student's distribution."""


WELCH = Procedure("Welch's t test", Statistic.Welch, uses_t=True)
CORRECTED = Procedure("Welch's t test", Statistic.Corrected, uses_t=True)
STUDENT = Procedure("Student's t test", Statistic.Student, uses_t=True)
RESTRICTED = Procedure("restricted test", Statistic.RestrictedClassic, needs_family=True)
RESTRICTED_SHARED = Procedure("restricted test (7)", Statistic.RestrictedShared)
LIKELIHOOD_RATIO = Procedure("likelihood-ratio test", needs_family=True)
HOMOGENEITY = Procedure("Alexander and Govern's test")


class MethodRow(NamedTuple):
    separate: Procedure
    """Where the populations have their own neutral questions, or there is only one population."""
    shared: Procedure
    takes_family: bool = False
    """Such a method cannot honour a sampling design either."""
    needs_two: bool = False


METHODS = {
    "corrected": MethodRow(CORRECTED, CORRECTED),
    "t": MethodRow(WELCH, STUDENT),
    "restricted": MethodRow(RESTRICTED, RESTRICTED_SHARED, takes_family=True, needs_two=True),
    "likelihood-ratio": MethodRow(LIKELIHOOD_RATIO, LIKELIHOOD_RATIO, takes_family=True),
    "homogeneity": MethodRow(HOMOGENEITY, HOMOGENEITY, needs_two=True),
}


class Test(NamedTuple):
    layout: Layout
    method: str
    quantity: Quantity
    alternative: Alternative = "two-sided"
    families: tuple[str, ...] = ()
    """Each question's, if the method was given any."""
    estimator: Estimator = "moments"

    @classmethod
    def of(
        cls,
        layout: Layout,
        method: str,
        *,
        population: Label = None,
        baseline: Label = None,
        alternative: Alternative = "two-sided",
        family: Any = None,
        estimator: Estimator = "moments",
    ) -> "Test":
        """From a user's options. The caller checks that it offers the `method`."""
        row, one_sided = METHODS[method], side_of(alternative) != 0
        if row.separate is HOMOGENEITY and (
            one_sided or population is not None or baseline is not None
        ):
            raise InputError("the test of homogeneity takes no alternative, population or baseline")
        if row.takes_family:
            layout.require_one_answer(f"method={method!r}")
        if row.needs_two:
            layout.require_several()
        if family is not None and not row.takes_family:
            raise InputError(
                f"method={method!r} assumes no family; leave it out, or choose method='restricted' "
                "or method='likelihood-ratio'"
            )
        assumed = () if family is None else families.by_question(layout, family)
        if row.separate is RESTRICTED:
            families.require_open(layout, assumed, "the restricted test")
        return cls(
            layout,
            method,
            layout.quantity(population, baseline),
            alternative,
            assumed,
            choice("estimator", estimator, ESTIMATORS),
        )

    @property
    def procedure(self) -> Procedure:
        row = METHODS[self.method]
        return row.shared if self.layout.shares_question(self.quantity) else row.separate

    @property
    def side(self) -> int:
        return side_of(self.alternative)

    @property
    def assumed(self) -> dict[int, str]:
        """By population, the families that the test rests on."""
        if not self.procedure.needs_family:
            return {}
        families.require_family(self.families or None, f"method={self.method!r}")
        question = self.layout.question
        return {index: self.families[question(index)] for index in self.quantity.populations}

    @property
    def by_moments(self) -> MomentTest:
        statistic = self.procedure.statistic
        assert statistic is not None
        estimators = [
            NEUTRAL_ESTIMATORS[self.estimator]
            if families.FAMILIES[name].dispersed
            else NeutralEstimator.Poisson
            for name in self.assumed.values()
        ]
        return MomentTest(statistic, self.layout.contrast(self.quantity), estimators)

    @property
    def core(self) -> MomentTest | Quantity | HomogeneityTest:
        if self.procedure is HOMOGENEITY:
            return HomogeneityTest(self.layout.levels())
        return self.quantity if self.procedure is LIKELIHOOD_RATIO else self.by_moments

    def title(self, *, skewed: bool) -> str:
        """The test's name, in words."""
        title = self.procedure.title
        assumed = list(reversed(self.assumed.values()))  # The baseline's first.
        if self.procedure is RESTRICTED:
            title += " (15)" if "negbin" in assumed else " (2)"
        if assumed:
            title += f", {families.phrase(assumed)}"
        return (
            f"{title}, corrected for skewness" if skewed and self.procedure is CORRECTED else title
        )
