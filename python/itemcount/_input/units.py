"""The columns of a sampling design: weights, strata and clusters."""

from typing import NamedTuple

import numpy as np

from .._checks import listing
from .._errors import InputError
from .._types import Floats, Ints
from .rows import Rows


class Clusters(NamedTuple):
    """The sampling units. Those whose rows are all left out were sampled too, and still count."""

    cluster: Ints
    """Each respondent's cluster. Without a column of clusters, everyone is their own."""
    stratum: Ints
    """Each cluster's stratum."""


def read_weights(rows: Rows) -> Floats:
    """Every row's weight. A row that has none to give is left out."""
    if rows.roles.weights is None:
        return np.ones(len(rows.in_use))
    weights = rows.checked(rows.roles.weights, 1e30, "a weight must be a number from 0 up")
    rows.drop(weights == 0, "zero weight")
    return weights


def read_clusters(rows: Rows, respondents: Ints) -> Clusters:
    roles = rows.roles
    sampled = np.concatenate([respondents, np.flatnonzero(~rows.in_use)])
    strata, units = np.zeros(len(sampled), np.int64), np.arange(len(sampled))
    if roles.strata is not None:
        strata = identifiers(rows, roles.strata, "stratum")[sampled]
    if roles.cluster is not None:
        units = identifiers(rows, roles.cluster, "cluster")[sampled]
    known = (strata >= 0) & (units >= 0)
    sampled, strata, units = sampled[known], renumbered(strata[known]), units[known]
    cluster = renumbered(units if roles.cluster is None else strata * (units.max() + 1) + units)
    stratum = np.empty(cluster.max() + 1, dtype=np.int64)
    stratum[cluster] = strata
    if len(stratum) == 1:
        raise InputError("the sample is a single cluster, which gives no variance")
    lonely = np.bincount(stratum) == 1
    if lonely.any() and roles.strata is not None:
        raise InputError(
            f"stratum {listing(rows.values(roles.strata, sampled[lonely[strata]]))} has only one "
            "cluster (sampling unit), which gives no variance; merge it with a similar stratum"
        )
    return Clusters(cluster[: len(respondents)], stratum)


def identifiers(rows: Rows, column: str, what: str) -> Ints:
    """Equal numbers for equal values. Only a row that is left out may have none, which is −1."""
    reader = rows.reader(column, general=False)
    found = reader._replace(in_use=np.ones_like(rows.in_use)).identifiers()
    if (found[rows.in_use] < 0).any():
        rule = f"a respondent needs a {what}; fill it in, or filter the row out"
        raise reader.error(found < 0, "", rule)
    return found


def renumbered(numbers: Ints) -> Ints:
    """0, 1, 2, ... without gaps."""
    if numbers.max() > 8 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]
