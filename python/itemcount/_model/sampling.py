"""Complex samples: weights, strata and clusters, by Taylor linearisation."""

from typing import Any, NamedTuple

import numpy as np

from .._input.rows import Rows
from .._input.units import read_clusters, read_weights
from .._types import Floats, Ints


class SamplingDesign(NamedTuple):
    """How the rows in use were sampled. Rows left out still count towards the clusters."""

    weights: Floats
    cluster: Ints
    """Each row's cluster. Without clusters, every row is its own."""
    stratum: Ints
    """Each cluster's stratum."""
    features: tuple[str, ...]
    """Which of weights, strata and clusters were declared."""

    @property
    def df(self) -> int:
        """Clusters less strata."""
        return len(self.stratum) - int(self.stratum.max()) - 1

    @property
    def description(self) -> str:
        return f"Sampling design: {', '.join(self.features)}; {self.df:,} degrees of freedom."

    def covariance(self, scores: Floats, column: Ints | None = None) -> Floats:
        """The covariance of the column totals of `scores`, which has a row for each respondent.

        With `column`, each respondent has one score, in that column. Clusters are taken to be
        drawn with replacement within strata, as in R's `survey` without a finite population
        correction.
        """
        from scipy import sparse

        def adder(into: Ints, count: int, values: Floats) -> Any:
            """The matrix that adds item i, times its value, to row `into[i]`."""
            return sparse.csc_array((values, into, np.arange(len(into) + 1)), (count, len(into)))

        clusters, per_stratum = len(self.stratum), np.bincount(self.stratum)
        inflation = np.sqrt(per_stratum / (per_stratum - 1))[self.stratum][self.cluster]
        matrix: Any = scores if column is None else adder(column, int(column.max()) + 1, scores).T
        totals = adder(self.cluster, clusters, inflation) @ matrix
        centring = (1 / np.sqrt(per_stratum))[self.stratum]
        means = adder(self.stratum, len(per_stratum), centring) @ totals
        covariance = totals.T @ totals - means.T @ means
        return np.asarray(covariance if column is None else covariance.toarray())


def read_design(rows: Rows) -> tuple[Ints, SamplingDesign]:
    """The respondents' rows, and how they were sampled."""
    weights = read_weights(rows)
    used = rows.respondents()
    relative = weights[used] / weights[used].mean()
    return used, SamplingDesign(relative, *read_clusters(rows, used), rows.roles.sampling_features)


def linearised_means(values: Floats, group: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Each group's weighted mean, and each row's contribution to the error of its group's mean."""
    totals = np.bincount(group, weights)
    means = np.bincount(group, weights * values) / totals
    return means, weights * (values - means[group]) / totals[group]


class Records(NamedTuple):
    """The respondents one by one, kept where frequency tables are not enough."""

    answers: Floats
    group: Ints
    population: Ints
    """Each respondent's population; −1 in a shared control group that did not say."""
    design: SamplingDesign
    direct: Floats | None
    """The direct question's 0 or 1; NaN where it was not answered."""
    means: Floats
    covariance: Floats
