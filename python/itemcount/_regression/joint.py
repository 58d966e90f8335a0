"""The test that all of a term's coefficients are zero."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from .._analysis.estimate import Estimate, shown_df
from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import canonical
from .._base.types import Floats, Label
from .._output.result import Result, Summary, frozen
from .._output.table import Table
from .formula import variables_of
from .terms import Terms


@frozen
class JointTest(Result):
    """Wald's test that the `coefficients` of a `term` are all zero.

    Attributes
    ----------
    term
        As it was asked for.
    coefficients
        Their names.
    statistic
        An F statistic.
    df
        The degrees of freedom.
    pvalue
        That of the test.
    """

    term: str
    coefficients: tuple[Label, ...]
    statistic: float
    df: tuple[int, float]
    pvalue: float

    @property
    def table(self) -> Table:
        """One row."""
        names = ("term", "statistic", "df", "denominator_df", "pvalue")
        return Table(names, [(self.term, self.statistic, *self.df, self.pvalue)])

    def _summary(self) -> Summary:
        df = f"{self.df[0]} and {shown_df(min(self.df[1], 1e12))}"
        table = Table(("F", "df", "p-value"), [(self.statistic, df, self.pvalue)])
        return [f"Are all of {listing(self.coefficients)} zero?", table]


def coefficients_of(terms: Terms, wanted: object) -> list[str]:
    """Those of a term as it was written, or else of all the terms that have that column alone."""

    def spelled(term: Any) -> list[str]:
        return sorted(canonical(term).replace(" ", "").split(":"))

    every = terms.side.terms
    found = [term for term in every if spelled(term) == spelled(wanted)]
    found = found or [
        term for term in every if list(map(canonical, variables_of(term))) == [canonical(wanted)]
    ]
    if not found:
        raise InputError(f"term must be one of {listing(map(str, every))}, not {show(wanted)}")
    return [terms.names[place] for term in found for place in terms.positions(term)]


def joint_test(term: str, estimates: Mapping[Label, Estimate], correlation: Floats) -> JointTest:
    """Hotelling's F, on the fewest degrees of freedom that any of the coefficients has."""
    count, least = len(estimates), min(found.df for found in estimates.values())
    if least < count or np.linalg.eigvalsh(correlation)[0] < 1e-10:
        raise InputError(
            f"{show(term)} has {count} coefficients, but too few clusters to test them together; "
            "merge categories, or for populations use homogeneity"
        )
    t = np.array([found.statistic for found in estimates.values()])
    statistic = float(t @ np.linalg.solve(correlation, t)) / count * (1 - (count - 1) / least)
    df = count, least - count + 1
    pvalue = float(special.fdtrc(count, min(df[1], 1e9), statistic))
    return JointTest(term, tuple(estimates), statistic, df, pvalue)
