"""The test that all of a term's coefficients are zero."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from .. import _core
from .._analysis.estimate import estimate_from, shown_df
from .._base.checks import listing, show
from .._base.errors import InputError
from .._base.labels import canonical
from .._base.types import Floats, Label
from .._output.report import Report, Result, frozen
from .._output.table import Table
from .formula import Terms, variables_of


@frozen
class JointTest(Result):
    """The Wald test of the null hypothesis that all the coefficients of a term are zero.

    Attributes
    ----------
    term
        The term, as it was given to `Regression.joint_test`.
    coefficients
        The names of the coefficients that were tested.
    statistic
        The F statistic of the test.
    df
        The degrees of freedom of the numerator and of the denominator.
    pvalue
        The p-value for the null hypothesis that all the coefficients are zero.
    """

    term: str
    coefficients: tuple[Label, ...]
    statistic: float
    df: tuple[int, float]
    pvalue: float

    @property
    def table(self) -> Table:
        """The test as a table with one row."""
        names = ("term", "statistic", "df", "denominator_df", "pvalue")
        return Table(names, [(self.term, self.statistic, *self.df, self.pvalue)])

    def _report(self) -> Report:
        denominator_df = shown_df(self.df[1]) if self.df[1] < 1e12 else "infinite"
        df = f"{self.df[0]} and {denominator_df}"
        table = Table(("F", "df", "p-value"), [(self.statistic, df, self.pvalue)])
        return Report(
            f"Joint test that the coefficients of {listing(self.coefficients)} are zero", [table]
        )


def coefficients_of(terms: Terms, wanted: object) -> list[str]:
    """The coefficients of a term or, if no term matches, of all terms that use only that column."""

    def spelled(term: Any) -> list[str]:
        return sorted(canonical(term).replace(" ", "").split(":"))

    every = terms.side.terms
    matches = [term for term in every if spelled(term) == spelled(wanted)]
    matches = matches or [
        term for term in every if list(map(canonical, variables_of(term))) == [canonical(wanted)]
    ]
    if not matches:
        raise InputError(f"term must be one of {listing(map(str, every))}, not {show(wanted)}")
    return [terms.names[place] for term in matches for place in terms.positions(term)]


def joint_test(term: str, places: Mapping[Label, int], fit: _core.RegressionFit) -> JointTest:
    """Hotelling's F test of the coefficients at these `places` in the fit's covariance matrix.

    The coefficients are first transformed into uncorrelated contrasts. The contrasts' t statistics
    have different degrees of freedom, so each is converted to the t statistic that has the same
    tail probability at the mean degrees of freedom.
    """
    count, chosen, covariance = len(places), list(places.values()), _covariance(fit, for_tests=True)
    block = covariance[np.ix_(chosen, chosen)]
    too_few = InputError(
        f"{show(term)} has {count} coefficients, and there are too few clusters to test them "
        "together. Merge some categories, or use homogeneity if they are the populations"
    )
    if np.linalg.eigvalsh(_as_correlation(block))[0] < 1e-10:
        raise too_few
    multiples = np.zeros((count, len(covariance)))
    multiples[:, chosen] = np.linalg.inv(np.linalg.cholesky(block))
    contrasts = [estimate_from(fit.combination(row)) for row in multiples]
    t, dfs = np.array([(contrast.statistic, contrast.df) for contrast in contrasts]).T
    if (common_df := float(dfs.mean())) < count:
        raise too_few
    tail = special.stdtr(np.minimum(dfs, 1e9), -abs(t))
    t = np.where(
        (tail > 1e-200) & (dfs != common_df), special.stdtrit(min(common_df, 1e9), tail), t
    )
    statistic = float(t @ t) / count * (1 - (count - 1) / common_df)
    df = count, common_df - count + 1
    pvalue = float(special.fdtrc(count, min(df[1], 1e9), statistic))
    return JointTest(term, tuple(places), statistic, df, pvalue)


def correlation_of(fit: _core.RegressionFit) -> Floats:
    """The coefficients' correlation matrix, with the sensitive ones first."""
    return _as_correlation(_covariance(fit, for_tests=False))


def _covariance(fit: _core.RegressionFit, *, for_tests: bool) -> Floats:
    flat = fit.covariance(for_tests)
    covariance = flat.reshape(math.isqrt(len(flat)), -1)
    return (covariance + covariance.T) / 2


def _as_correlation(covariance: Floats) -> Floats:
    deviations = np.sqrt(covariance.diagonal())
    correlation: Floats = covariance / np.outer(deviations, deviations)
    return correlation
